/* The configuration file, which config/clmathd.conf describes. */
#pragma once

#include "daemon/settings.h"

/* Without a path it reads the user's file, or else the system's, if there is one. */
clmath_status config_read(const char *path, struct settings *settings, clmath_error *err);
