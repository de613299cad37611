/* Writes a graph as a family's OpenCL source: see kernels/family.cl. It has only numbers and our
 * own tables to go by, so no text of a user's can reach a compiler. */
#pragma once

#include "daemon/family/row_graph.h"

enum { MOST_COST = 12000 };

/* The nodes that a row function gives. */
struct row_outputs {
    node_id lp, d_y;
    node_id d_eta[MOST_PREDICTORS], d_parameter[MAX_ROW_VALUES];
};

/* Sets the source, the derived columns, the cost and the prepared values of `out`. */
clmath_status write_source(const struct row_graph *graph, const struct row_outputs *outputs,
                           const struct family *family, struct written *out, clmath_error *err);
