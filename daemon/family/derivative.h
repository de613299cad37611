/* Derivatives of a row's graph, as further nodes. They are taken forwards, so that `?:` chooses
 * between its branches' derivatives, and nothing comes from the one that is not taken. */
#pragma once

#include "daemon/family/evaluator.h"

clmath_status differentiate(struct evaluator *evaluator, node_id of, node_id by, node_id *out,
                            clmath_error *err);
