/* Results with a value for each row, gathered from the planes of one span after another. */
#pragma once

#include "daemon/glm/runner.h"

/* Each array is column-major and starts as zeros, or is NULL if it is not wanted. */
struct row_results {
    int64_t first, count; /* the rows that the arrays cover */
    double *pointwise, *eta, *d_alpha, *d_parameter[MAX_PARAMETERS];
    double *d_x; /* one row, if x is repeated */
    double *d_y; /* one value, if y is */
    bool repeats_y;
    const double *beta; /* for d_x */
};

/* The planes that a runner needs for these results. */
unsigned row_results_wants(const struct row_results *results);

/* `launch` was for one chain, and for rows from `first` on. */
clmath_status row_results_take(struct row_results *results, const struct shape *shape,
                               const struct launch *launch, int64_t first, struct queue *queue,
                               clmath_error *err);

void row_results_clear(struct row_results *results);
