/* Brings results by row from the planes that a launch has written to the request's arrays. */
#pragma once

#include "daemon/pass/pass.h"

/* The launch was for one chain, and for rows from `first` on. d_x needs the dense `slots` of theta.
 */
clmath_status planes_read(struct row_results *results, const struct design *design,
                          const struct pass *pass, struct buffer *by_row, int64_t first,
                          const double *slots, struct queue *queue, clmath_error *err);
