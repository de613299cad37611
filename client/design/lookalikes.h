/* Levels such as "north", "North" and "north." are usually one level that was typed in several
 * ways. They could be meant, as genotypes are, so they cost a warning and stay apart. */
#pragma once

#include "client/design/frame.h"

/* A warning for each field that has such levels, unless the user has declared it a factor. */
clmath_status lookalikes_find(const struct frame *frame, struct names *warnings, clmath_error *err);
