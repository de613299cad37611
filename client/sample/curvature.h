/* Fits a whitening to the posterior's curvature at its origin, from differences of gradients. */
#pragma once

#include "client/sample/whitening.h"

/* One call changes a width only so far. *is_flat says that some direction would have taken more. */
clmath_status curvature_fit(struct whitening *whitening, bool *is_flat, clmath_error *err);
