/* Passes over a model. These run on the gradient worker, or the host worker for its runners. */
#pragma once

#include "daemon/glm/chain.h"
#include "daemon/glm/row_results.h"

/* One read of x for up to plan.chains chains. A failure of one is in its status alone. `by_row` is
 * optional, for a single chain. Nothing is read if every theta is refused. */
clmath_status evaluate_chains(const struct runner *runner, const struct chain *chains, int count,
                              struct row_results *by_row, bool *has_read_x, struct worker *worker,
                              clmath_error *err);

/* Reads only the rows that the results cover. */
clmath_status evaluate_rows(const struct runner *runner, const double *theta,
                            struct row_results *results, struct worker *worker, clmath_error *err);
