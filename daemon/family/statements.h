/* The statements of a user's definition: what they may declare, and what they have to give. */
#pragma once

#include "daemon/family/maker.h"

/* Adds the variant's data and parameters, and sets lp. */
clmath_status follow_definition(struct maker *it, clmath_error *err);
