/* Reverse mode, as more nodes of the same graph. */
#pragma once

#include "daemon/dense/graph.h"

/* Gives each node that is marked as varied its `adjoint`: the gradient by it of the sum of `of`
 * times `weights`, element by element; or NULL, where that is zero. Once for a graph. */
clmath_status adjoint_build(struct graph *graph, struct node *of, struct node *weights,
                            clmath_error *err);
