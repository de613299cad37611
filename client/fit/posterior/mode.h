/* Finds the posterior's mode and its shape there, so that the warm-up need not. */
#pragma once

#include "client/fit/posterior/posterior.h"

/* Near is enough to sample from, and leaves the sds on their low side. Exact also follows a slope
 * that levels off without a summit, until the posterior's width shows that. Rough leaves the sds
 * where they start, and soon gives up. Where the curvature is costly, only near measures it
 * thoroughly, and a sketch is near without that. A survey's is a sketch that leaves the sds. */
enum mode_accuracy { MODE_NEAR, MODE_SKETCH, MODE_EXACT, MODE_ROUGH, MODE_SURVEY };

/* Moves the posterior's origin to the mode, and fits all its coordinates there. It fails
 * if the posterior is flat in some direction. */
clmath_status mode_find(struct posterior *posterior, enum mode_accuracy accuracy,
                        clmath_error *err);
