#include "daemon/options.h"

#include "daemon/config.h"
#include "proto/address.h"

#include <getopt.h>

const char options_help[] =
    "Usage: clmathd [OPTION]...\n"
    "Keeps matrices on an OpenCL device, and serves log densities and gradients over a socket.\n"
    "\n"
    "Options:\n"
    "  --config FILE             read settings from it; the options below override them\n"
    "  --socket PATH             listen here (default: $CLMATH_SOCKET, else your own socket)\n"
    "  --socket-mode MODE        who may connect, such as 0666 for all users (default: 0600)\n"
    "  --platform N              choose a platform, counted as --list-devices does\n"
    "  --device N                choose a device (default: the best with doubles, a GPU first)\n"
    "  --device-name TEXT        accept only a device with this in its name or its platform's\n"
    "  --memory-limit SIZE       the most device memory to hold, such as 2G (units: K, M, G, T)\n"
    "  --host-memory-limit SIZE  the most host memory for models (default: 1/8 of the machine's)\n"
    "  --quota SIZE              the most memory for each user (default: none)\n"
    "  --message-memory SIZE     the most for each user's messages (default: 1/4 of the "
    "machine's)\n"
    "  --max-connections N       the most connections for each user (default: 2048)\n"
    "  --placement WHERE         device or host: what a bind's 'auto' means (default: try both)\n"
    "  --cache-dir DIR           for compiled kernels (default: ~/.cache/clmath)\n"
    "  --state-dir DIR           for chosen placements (default: ~/.local/state/clmath)\n"
    "  --list-devices            show the devices, and exit\n"
    "  --self-test               check every family and operation on the device, and exit\n"
    "  --help                    show this, and exit\n"
    "  --version                 show the release, and exit\n"
    "\n"
    "For tests and awkward drivers:\n"
    "  --skeleton SHAPE          gpu or cpu: the shape of the kernels (default: the device's)\n"
    "  --max-buffer SIZE         split matrices into buffers of at most this size\n";

/* getopt's values. Each is distinct, or an ambiguous abbreviation would be accepted. */
enum { CONFIG = SHOW_VERSION + 1, FIRST_SETTING = 128, MOST_FLAGS = 32 };

static void list_flags(struct option flags[static MOST_FLAGS]) {
    static const struct option own[] = {
        { "list-devices", no_argument, NULL, LIST_DEVICES },
        { "self-test", no_argument, NULL, SELF_TEST },
        { "help", no_argument, NULL, SHOW_HELP },
        { "version", no_argument, NULL, SHOW_VERSION },
        { "config", required_argument, NULL, CONFIG },
    };
    flags = mempcpy(flags, own, sizeof own);
    for (int i = 0; known_settings[i].name; i++)
        *flags++ =
            (struct option){ known_settings[i].name, required_argument, NULL, FIRST_SETTING + i };
    *flags = (struct option){ 0 };
}

static clmath_status read_flags(int argc, char **argv, struct options *out, const char **config,
                                clmath_error *err) {
    struct option flags[MOST_FLAGS];
    list_flags(flags);
    optind = 1;
    for (int at = optind, found; (found = getopt_long(argc, argv, "+:", flags, NULL)) != -1;
         at = optind) {
        if (found == ':')
            return clmath_fail(err, CLMATH_E_INVALID, "%s needs a value", argv[at]);
        if (found == '?')
            return clmath_fail(err, CLMATH_E_INVALID, "there is no option %s", argv[at]);
        if (found >= FIRST_SETTING)
            CLMATH_TRY(settings_set(&out->settings, &known_settings[found - FIRST_SETTING], "--",
                                    optarg, err));
        else if (found == CONFIG)
            *config = optarg;
        else
            out->action = (enum action)found;
    }
    if (optind < argc)
        return clmath_fail(err, CLMATH_E_INVALID, "'%s' is no option", argv[optind]);
    return CLMATH_OK;
}

clmath_status options_read(int argc, char **argv, struct options *out, clmath_error *err) {
    const char *config = NULL, *socket = clmath_chosen_socket(NULL);
    out->action = SERVE;
    settings_init(&out->settings);
    if (read_flags(argc, argv, out, &config, err) != CLMATH_OK)
        return clmath_fail(err, err->code, "%s; see --help", err->message);
    if (out->action == SHOW_HELP || out->action == SHOW_VERSION)
        return CLMATH_OK;
    CLMATH_TRY(config_read(config, &out->settings, err));
    if (socket)
        snprintf(out->settings.socket, sizeof out->settings.socket, "%s", socket);
    return read_flags(argc, argv, out, &config, err);
}
