/* Finds the posterior's mode and its shape there, so that the warm-up need not. */
#pragma once

#include "client/sample/whitening.h"

/* Moves the whitening's origin to the mode, and fits the rest of it and the group terms'
 * coordinates there. It fails if the posterior is flat in some direction. */
clmath_status mode_find(struct whitening *whitening, clmath_error *err);
