/* The Cholesky factor and triangular solves, in place. Each halves its triangle until one launch
 * can take it, which leaves nearly all the arithmetic to large products.
 *
 * The blocks are solved by substitution. A product with their inverses would be quicker, but breaks
 * down on covariance matrices that only a little jitter keeps positive definite. */
#pragma once

#include "daemon/dense/launcher.h"

/* Of the lower triangle; the upper is not touched. The fault is the first row without a positive
 * pivot. */
void launch_cholesky(struct launcher *launcher, struct view a);

/* x = triangle^-1 x. The other triangle may hold anything. If the triangle and x are both lower,
 * the band of x saves two thirds of the work. */
void launch_solve(struct launcher *launcher, struct view triangle, bool is_upper, struct view x);
