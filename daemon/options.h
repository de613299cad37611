/* The command line. */
#pragma once

#include "daemon/glm/tiling.h"

struct options {
    enum { SERVE, LIST_DEVICES, SHOW_HELP, SHOW_VERSION } action;
    const char *socket;
    struct device_options device;
    enum skeleton skeleton;
};

extern const char options_help[];

clmath_status options_read(int argc, char **argv, struct options *out, clmath_error *err);
