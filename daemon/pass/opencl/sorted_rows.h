/* A copy of a design's x and row table, in which each span's rows are in the order of one term's
 * levels. A strip then meets only a few of those, where else nearly every row would have a
 * coefficient to fetch and a sum to leave. */
#pragma once

#include "daemon/pass/opencl/plan.h"

struct sorted_rows {
    struct matrix *x, *table;
    struct matrix *origins; /* each row's place in the design, where a NaN has to be traced */
};

/* On the loop. Clear it even after a failure. */
clmath_status sorted_rows_reserve(struct sorted_rows *it, const struct design *design,
                                  clmath_error *err);
void sorted_rows_clear(struct sorted_rows *it);

/* On the bulk worker. */
clmath_status sorted_rows_load(const struct sorted_rows *it, const struct design *design,
                               const struct plan *plan, struct worker *worker, clmath_error *err);

/* Turns a row of the copy, if there is one, into the design's. */
clmath_status sorted_rows_trace(const struct sorted_rows *it, int64_t *row, struct worker *worker,
                                clmath_error *err);
