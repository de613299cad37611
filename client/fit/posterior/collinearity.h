/* What the other columns of a predictor leave of each. */
#pragma once

#include "client/fit/posterior/posterior.h"

/* Gives the priors each column's residual, and marks the coefficients that are aliased. It
 * measures at `theta` or, if that is NULL, in a model without effects. */
clmath_status collinearity_measure(struct posterior *posterior, const struct predictor *predictor,
                                   const double *theta, clmath_error *err);
