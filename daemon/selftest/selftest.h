#pragma once

#include "daemon/settings.h"

/* Runs every check on the chosen device, and prints a report. Fails if any check does. */
clmath_status self_test(const struct settings *settings, clmath_error *err);
