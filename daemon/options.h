/* The command line. */
#pragma once

#include "daemon/settings.h"

enum action { SERVE, LIST_DEVICES, SELF_TEST, SHOW_HELP, SHOW_VERSION };

struct options {
    enum action action;
    struct settings settings;
};

extern const char options_help[];

/* Reads the configuration file, then CLMATH_SOCKET, then the flags: each overrides the one before.
 * Call settings_clear even after a failure. */
clmath_status options_read(int argc, char **argv, struct options *out, clmath_error *err);
