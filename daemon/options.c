#include "daemon/options.h"

#include <ctype.h>
#include <getopt.h>
#include <limits.h>

const char options_help[] =
    "Usage: clmathd [OPTION]...\n"
    "Keeps matrices on an OpenCL device, and serves log densities and gradients over a socket.\n"
    "\n"
    "  --socket PATH        listen here (default: $CLMATH_SOCKET, else your own socket)\n"
    "  --platform N         choose a device, counted as --list-devices does\n"
    "  --device N             (default: the best with doubles, a GPU before a CPU)\n"
    "  --memory-limit SIZE  the most device memory to hold, such as 2G (units: K, M, G, T)\n"
    "  --list-devices       show the devices, and exit\n"
    "  --help, --version\n"
    "\n"
    "For tests and awkward drivers:\n"
    "  --skeleton gpu|cpu   the shape of the kernels (default: that of the device)\n"
    "  --max-buffer SIZE    split matrices into buffers of at most this size\n";

static clmath_status read_number(const char *flag, const char *text, int *out, clmath_error *err) {
    char *end;
    const long number = strtol(text, &end, 10);
    if (!isdigit((unsigned char)text[0]) || *end || number > INT_MAX)
        return clmath_fail(err, CLMATH_E_INVALID, "--%s takes a number from 0, not '%s'", flag,
                           text);
    *out = (int)number;
    return CLMATH_OK;
}

static clmath_status read_size(const char *flag, const char *text, uint64_t *out,
                               clmath_error *err) {
    static const char units[] = "KMGT";
    char *end;
    double bytes = strtod(text, &end);
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        bytes *= (double)((uint64_t)1 << 10 * (unit - units + 1));
        end++;
        end += strcasecmp(end, "iB") == 0 ? 2 : strcasecmp(end, "B") == 0;
    }
    if (!isdigit((unsigned char)text[0]) || *end || !(bytes >= 1 && bytes < 0x1p62))
        return clmath_fail(err, CLMATH_E_INVALID, "--%s takes a size such as 512M or 2G, not '%s'",
                           flag, text);
    *out = (uint64_t)bytes;
    return CLMATH_OK;
}

static clmath_status read_skeleton(const char *text, enum skeleton *out, clmath_error *err) {
    if (strcmp(text, "gpu") != 0 && strcmp(text, "cpu") != 0)
        return clmath_fail(err, CLMATH_E_INVALID, "--skeleton takes gpu or cpu, not '%s'", text);
    *out = text[0] == 'g' ? GPU_SKELETON : CPU_SKELETON;
    return CLMATH_OK;
}

static clmath_status read_option(const struct option *option, struct options *out,
                                 clmath_error *err) {
    switch (option->val) {
    case 's':
        out->socket = optarg;
        return CLMATH_OK;
    case 'p':
        return read_number(option->name, optarg, &out->device.platform, err);
    case 'd':
        return read_number(option->name, optarg, &out->device.device, err);
    case 'm':
        return read_size(option->name, optarg, &out->device.memory_limit, err);
    case 'b':
        return read_size(option->name, optarg, &out->device.max_buffer, err);
    case 'k':
        return read_skeleton(optarg, &out->skeleton, err);
    default:
        out->action = option->val == 'l'   ? LIST_DEVICES
                      : option->val == 'h' ? SHOW_HELP
                                           : SHOW_VERSION;
        return CLMATH_OK;
    }
}

clmath_status options_read(int argc, char **argv, struct options *out, clmath_error *err) {
    static const struct option known[] = {
        { "socket", required_argument, NULL, 's' },
        { "platform", required_argument, NULL, 'p' },
        { "device", required_argument, NULL, 'd' },
        { "memory-limit", required_argument, NULL, 'm' },
        { "max-buffer", required_argument, NULL, 'b' },
        { "skeleton", required_argument, NULL, 'k' },
        { "list-devices", no_argument, NULL, 'l' },
        { "help", no_argument, NULL, 'h' },
        { "version", no_argument, NULL, 'v' },
        { 0 },
    };
    *out = (struct options){ .device = { .platform = ANY_NUMBER, .device = ANY_NUMBER } };
    for (int at = optind, index, found;
         (found = getopt_long(argc, argv, "+:", known, &index)) != -1; at = optind) {
        if (found == ':')
            return clmath_fail(err, CLMATH_E_INVALID, "%s needs a value", argv[at]);
        if (found == '?')
            return clmath_fail(err, CLMATH_E_INVALID, "there is no option %s", argv[at]);
        CLMATH_TRY(read_option(&known[index], out, err));
    }
    if (optind < argc)
        return clmath_fail(err, CLMATH_E_INVALID, "'%s' is no option", argv[optind]);
    return CLMATH_OK;
}
