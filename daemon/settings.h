/* What the command line and the configuration file both can set, under the same names. */
#pragma once

#include "daemon/methods/service.h"

#include <limits.h>

/* An empty path is one that has not been set. */
struct settings {
    char socket[PATH_MAX];
    mode_t socket_mode;
    struct device_options device;
    struct service_options service;
};

struct setting {
    const char *name;
    const char *takes;
    bool (*read)(const char *text, void *out);
    size_t offset; /* in struct settings */
};

/* Ends with a NULL name. */
extern const struct setting known_settings[];

/* The defaults. Folders come from the environment, as systemd or the XDG conventions set it. */
void settings_init(struct settings *settings);
void settings_clear(struct settings *settings);

/* `dashes` is how the user began the setting's name. */
clmath_status settings_set(struct settings *settings, const struct setting *setting,
                           const char *dashes, const char *text, clmath_error *err);

/* `user` is a name or a number. */
clmath_status settings_set_quota(struct settings *settings, const char *user, const char *text,
                                 clmath_error *err);

/* Finds clmath's folder in the first of: the variable `of_service`, which names it; the variable
 * `of_user`; and `in_home`. `out` is left empty if none is set. */
void settings_find_folder(const char *of_service, const char *of_user, const char *in_home,
                          char out[static PATH_MAX]);
