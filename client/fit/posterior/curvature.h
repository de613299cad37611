/* Fits a posterior's widths and stretches to its curvature at its origin, from differences of
 * gradients. */
#pragma once

#include "client/fit/posterior/posterior.h"

enum { CURVATURE_BATCH = CLMATH_FIT_BATCH / 2 };

/* Minus the Hessian times each of up to a batch of directions. NaN where the model refuses. */
clmath_status curvature_multiply(struct posterior *posterior, size_t count,
                                 const double *directions, double *products, clmath_error *err);

/* Whether there are so many coefficients that a thorough measurement is costly. */
bool curvature_is_costly(const struct posterior *posterior);

/* A brief measurement is good enough to climb with, but may miss some wide directions. */
enum effort { EFFORT_THOROUGH, EFFORT_BRIEF };

/* One call changes a width only so far. *is_flat says that some direction would have taken more. */
clmath_status curvature_fit(struct posterior *posterior, enum effort effort, bool *is_flat,
                            clmath_error *err);

/* Its first half: the widths alone. */
clmath_status curvature_fit_widths(struct posterior *posterior, enum effort effort, bool *is_flat,
                                   clmath_error *err);

/* Stretches one position as a whole fit of the curvature would, for some dozens of gradients. */
clmath_status curvature_spread(struct posterior *posterior, double *position, clmath_error *err);

/* Of a symmetric matrix. `diagonal` becomes the eigenvalues, in no order, and the n - 1 values
 * `beside` it are spoilt. Row i of the n by n `vectors` belongs to eigenvalue i. */
void tridiagonal_solve(size_t n, double *diagonal, double *beside, double *vectors);
