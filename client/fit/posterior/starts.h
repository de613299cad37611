/* Points to look for a definition's mode from. */
#pragma once

#include "client/fit/posterior/posterior.h"

enum { MOST_STARTS = 12 };

/* How many numbers a start has to guess: the predictors' levels and the constants. */
size_t starts_count_unknowns(const struct parameters *parameters);

/* Moves the origin to the start of this number. CLMATH_E_DOMAIN if the posterior is zero wherever
 * it tries, with the cause at the first of those points. */
clmath_status starts_place(struct posterior *posterior, int number, clmath_error *err);
