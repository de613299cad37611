/* The skeleton for the host: one thread takes the tiles in order. Each comes from memory once, and
 * stays in the cache for both products of all the pass's chains, which do not affect each other. */
#pragma once

#include "daemon/glm/host/copy.h"

/* Lets brief jobs through after every `span_rows`. *slots has the results of one chain after
 * another, and lasts until the next pass. */
clmath_status host_pass(struct host_copy *copy, int64_t span_rows, const double *const *thetas,
                        int chains, struct worker *worker, const double **slots, clmath_error *err);
