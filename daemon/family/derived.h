/* The costly parts of a row function that depend on the data alone, such as lgamma(y + 1). The host
 * computes them when a model is bound, and they become further columns. */
#pragma once

#include "daemon/family/row_graph.h"

enum { MOST_DERIVED = 4 };

struct derivation {
    int count, step_count;
    node_id nodes[MOST_DERIVED];   /* in the graph */
    node_id results[MOST_DERIVED]; /* the same, among the steps */
    struct row_node steps[];
};

/* Chooses up to `most` columns that help to compute the marked nodes. Free *out. */
clmath_status derivation_choose(const struct row_graph *graph, const bool *is_output, int most,
                                struct derivation **out, clmath_error *err);

/* Both have columns that lie `stride` apart. `data` starts with y. */
clmath_status derivation_run(const struct derivation *it, const double *data, int64_t rows,
                             int64_t stride, double *derived, clmath_error *err);
