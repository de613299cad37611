/* Coefficients that the data bound on one side only, as those of levels with only zeros. */
#pragma once

#include "client/fit/posterior/posterior.h"

enum wall_choice { WALLS_OF_ALL, WALLS_OF_DEFAULTS };

/* Gives the transform a wall for each that its prior lets go far. Call it before a search for
 * the mode. */
clmath_status walls_find(struct posterior *posterior, enum wall_choice choice, clmath_error *err);

/* Moves each wall to where it is while all other values are those of the origin. */
clmath_status walls_place(struct posterior *posterior, clmath_error *err);

bool walls_include(const struct transform *transform, size_t value);

/* Call it at the mode. A wall sways with the other values, and is as thick as it sways far. Those
 * that are then of no use are dropped, and the coordinates have to be fitted again. */
clmath_status walls_review(struct posterior *posterior, bool *has_dropped, clmath_error *err);
