#include "daemon/settings.h"

#include "daemon/log.h"
#include "proto/address.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <ini.h>
#include <pwd.h>

enum { DEFAULT_CONNECTIONS = 2048 };

static bool read_in_base(const char *text, int base, long most, long *out) {
    char *end;
    *out = strtol(text, &end, base);
    return isdigit((unsigned char)text[0]) && !*end && *out <= most;
}

static bool read_number(const char *text, void *out) {
    long number;
    const bool is_number = read_in_base(text, 10, INT_MAX, &number);
    *(int *)out = (int)number;
    return is_number;
}

static bool read_positive(const char *text, void *out) {
    return read_number(text, out) && *(int *)out > 0;
}

static bool read_mode(const char *text, void *out) {
    long mode;
    const bool is_mode = read_in_base(text, 8, 0777, &mode);
    *(mode_t *)out = (mode_t)mode;
    return is_mode;
}

static bool read_size(const char *text, void *out) {
    static const char units[] = "KMGT";
    char *end;
    double bytes = strtod(text, &end);
    end += strspn(end, " ");
    const char *unit = *end ? strchr(units, toupper((unsigned char)*end)) : NULL;
    if (unit) {
        bytes *= (double)((uint64_t)1 << 10 * (unit - units + 1));
        end++;
        end += strcasecmp(end, "iB") == 0 ? 2 : strcasecmp(end, "B") == 0;
    }
    if (!isdigit((unsigned char)text[0]) || *end || !(bytes >= 1 && bytes < 0x1p62))
        return false;
    *(uint64_t *)out = (uint64_t)bytes;
    return true;
}

static bool read_quota(const char *text, void *out) {
    *(uint64_t *)out = NO_QUOTA;
    return strcmp(text, "none") == 0 || read_size(text, out);
}

/* No shell expands the ~ in a file, or after --option=. */
static bool read_path(const char *text, void *out) {
    const bool is_in_home = text[0] == '~' && (!text[1] || text[1] == '/');
    const char *home = is_in_home ? getenv("HOME") : "";
    return text[0] && home && snprintf(out, PATH_MAX, "%s%s", home, text + is_in_home) < PATH_MAX;
}

static bool read_device_name(const char *text, void *out) {
    return text[0] && snprintf(out, DEVICE_NAME_BYTES, "%s", text) < DEVICE_NAME_BYTES;
}

static bool read_skeleton(const char *text, void *out) {
    *(enum skeleton *)out = text[0] == 'g' ? GPU_SKELETON : CPU_SKELETON;
    return strcmp(text, "gpu") == 0 || strcmp(text, "cpu") == 0;
}

static bool read_placement(const char *text, void *out) {
    return placement_read(text, out);
}

static bool read_spinning(const char *text, void *out) {
    static const char *const names[] = {
        [SPIN_ON_SPARE_CORES] = "auto", [SPIN_ALWAYS] = "yes", [SPIN_NEVER] = "no"
    };
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(text, names[i]) == 0) {
            *(enum spinning *)out = (enum spinning)i;
            return true;
        }
    return false;
}

#define AT(member) offsetof(struct settings, member)
#define A_SIZE "a size such as 512M or 2G"
#define A_QUOTA A_SIZE ", or none"

/* Ends with a NULL name. */
static const struct setting {
    const char *name;
    const char *takes;
    bool (*read)(const char *text, void *out);
    size_t offset; /* in struct settings */
} known_settings[] = {
    { "socket", "a path", read_path, AT(socket) },
    { "socket-mode", "permissions such as 0660", read_mode, AT(socket_mode) },
    { "platform", "a number from 0", read_number, AT(device.platform) },
    { "device", "a number from 0", read_number, AT(device.device) },
    { "device-name", "a part of a name", read_device_name, AT(device.name) },
    { "memory-limit", A_SIZE, read_size, AT(device.memory_limit) },
    { "host-memory-limit", A_SIZE, read_size, AT(service.allowances.host_memory) },
    { "quota", A_QUOTA, read_quota, AT(service.allowances.quota) },
    { "message-memory", A_SIZE, read_size, AT(service.allowances.messages) },
    { "max-connections", "a number from 1", read_positive, AT(service.max_connections) },
    { "placement", "auto, device or host", read_placement, AT(service.placement) },
    { "spin", "auto, yes or no", read_spinning, AT(service.spinning) },
    { "cache-dir", "a path", read_path, AT(device.cache_dir) },
    { "state-dir", "a path", read_path, AT(service.state_dir) },
    { "skeleton", "gpu or cpu", read_skeleton, AT(service.skeleton) },
    { "max-buffer", A_SIZE, read_size, AT(device.max_buffer) },
    { 0 },
};

/* Finds clmath's folder in the first of: the variable `of_service`, which names it; the variable
 * `of_user`; and `in_home`. `out` is left empty if none is set. */
static void find_folder(const char *of_service, const char *of_user, const char *in_home,
                        char out[static PATH_MAX]) {
    const char *service = getenv(of_service), *user = getenv(of_user), *home = getenv("HOME");
    out[0] = '\0';
    if (service && *service)
        snprintf(out, PATH_MAX, "%s", service);
    else if (user && *user)
        snprintf(out, PATH_MAX, "%s/clmath", user);
    else if (home && *home)
        snprintf(out, PATH_MAX, "%s/%s/clmath", home, in_home);
}

/* Folders come from the environment, as systemd or the XDG conventions set it. */
static void set_defaults(struct settings *settings) {
    *settings = (struct settings){
        .socket_mode = S_IRUSR | S_IWUSR,
        .device = { .platform = ANY_NUMBER, .device = ANY_NUMBER },
        .service = { .allowances = { .quota = NO_QUOTA }, .max_connections = DEFAULT_CONNECTIONS },
    };
    find_folder("CACHE_DIRECTORY", "XDG_CACHE_HOME", ".cache", settings->device.cache_dir);
    find_folder("STATE_DIRECTORY", "XDG_STATE_HOME", ".local/state", settings->service.state_dir);
}

void settings_clear(struct settings *settings) {
    free(settings->service.allowances.exceptions);
}

/* `dashes` is how the user began the setting's name. */
static clmath_status settings_set(struct settings *settings, const struct setting *setting,
                                  const char *dashes, const char *text, clmath_error *err) {
    if (!setting->read(text, (char *)settings + setting->offset))
        return clmath_fail(err, CLMATH_E_INVALID, "%s%s takes %s, not '%.200s'", dashes,
                           setting->name, setting->takes, text);
    return CLMATH_OK;
}

/* A user who has left, or a directory that is down, must not keep the daemon from starting. */
static void identify(const char *user, struct quota *quota) {
    const struct passwd *known = getpwnam(user);
    long uid = known ? known->pw_uid : 0;
    if (known || read_in_base(user, 10, UINT32_MAX, &uid)) {
        snprintf(quota->user, sizeof quota->user, "%ld", uid);
        return;
    }
    snprintf(quota->user, sizeof quota->user, "%s", user);
    log_line(LOG_WARNING, "[quotas] names '%s', but there is no such user now", user);
}

/* `user` is a name or a number. */
static clmath_status set_quota(struct settings *settings, const char *user, const char *text,
                               clmath_error *err) {
    struct quota quota;
    if (!read_quota(text, &quota.bytes))
        return clmath_fail(err, CLMATH_E_INVALID, "a quota is " A_QUOTA ", not '%s'", text);
    identify(user, &quota);

    struct allowances *allowances = &settings->service.allowances;
    struct quota *grown =
        reallocarray(allowances->exceptions, allowances->exception_count + 1, sizeof *grown);
    CLMATH_TRY(ALLOCATED(grown, err));
    allowances->exceptions = grown;
    grown[allowances->exception_count++] = quota;
    return CLMATH_OK;
}

/* ---- The file, which config/clmathd.conf describes ------------------------------------------- */

#define FILE_NAME "clmathd.conf"

struct reading {
    FILE *file;
    int line;
    struct settings *settings;
    clmath_error error; /* ends the reading */
};

/* inih would split a long line in two, and join an indented one to the line before. */
static char *next_line(char *line, int room, void *context) {
    struct reading *it = context;
    if (it->error.code != CLMATH_OK || !fgets(line, room, it->file))
        return NULL;
    it->line++;
    const size_t indent = strspn(line, " \t");
    const bool is_whole = strchr(line, '\n') || feof(it->file);
    memmove(line, line + indent, strlen(line + indent) + 1);
    const char *carriage_return = strchr(line, '\r');
    if (carriage_return && carriage_return[strspn(carriage_return, "\r\n")])
        clmath_describe(&it->error, CLMATH_E_INVALID, "lines have to end in LF or CRLF, not in CR");
    else if (!is_whole)
        clmath_describe(&it->error, CLMATH_E_INVALID, "it is no text of up to %d bytes", room - 2);
    else
        return line;
    return NULL;
}

static const struct setting *find_setting(const char *key) {
    for (const struct setting *setting = known_settings; setting->name; setting++)
        if (strcmp(setting->name, key) == 0)
            return setting;
    return NULL;
}

static clmath_status set(struct settings *settings, const char *section, const char *key,
                         const char *value, clmath_error *err) {
    const struct setting *setting = find_setting(key);
    if (setting && section[0])
        return clmath_fail(err, CLMATH_E_INVALID, "the setting '%s' has to stand above [%s]", key,
                           section);
    if (setting)
        return settings_set(settings, setting, "", value, err);
    if (strcmp(section, "quotas") == 0)
        return set_quota(settings, key, value, err);
    if (section[0])
        return clmath_fail(err, CLMATH_E_INVALID,
                           "'%s' stands in [%s], but the only section is [quotas]", key, section);
    char known[256] = "";
    for (setting = known_settings; setting->name; setting++)
        list_append(known, sizeof known, setting->name);
    return clmath_fail(err, CLMATH_E_INVALID, "there is no key '%s'; the keys are %s", key, known);
}

/* inih ends a value at " ;" alone, but whole lines are comments with either sign. */
static int on_key(void *context, const char *section, const char *key, const char *value) {
    struct reading *it = context;
    char bare[INI_MAX_LINE];
    size_t length = strlen(value);
    for (size_t i = length; i-- > 1;)
        if (strchr(" \t", value[i - 1]) && (value[i] == '#' || i == length))
            length = i - 1;
    snprintf(bare, sizeof bare, "%.*s", (int)length, value);
    return set(it->settings, section, key, bare, &it->error) == CLMATH_OK;
}

static clmath_status read_file(const char *path, struct settings *settings, clmath_error *err) {
    struct reading it = { fopen(path, "re"), .settings = settings };
    const int bad_line = it.file ? ini_parse_stream(next_line, &it, on_key, &it) : 0;
    const int cause = !it.file || ferror(it.file) ? errno : 0;
    if (it.file)
        fclose(it.file);
    if (cause)
        return clmath_fail(err, CLMATH_E_INVALID, "cannot read %s: %s", path, strerror(cause));
    if (bad_line && (bad_line < it.line || it.error.code == CLMATH_OK))
        return clmath_fail(err, CLMATH_E_INVALID, "%s, line %d: expected KEY = VALUE", path,
                           bad_line);
    if (it.error.code != CLMATH_OK)
        return clmath_fail(err, it.error.code, "%s, line %d: %s", path, it.line, it.error.message);
    return CLMATH_OK;
}

/* Without a path it reads the user's file, or else the system's, if there is one. */
static clmath_status config_read(const char *path, struct settings *settings, clmath_error *err) {
    if (path)
        return read_file(path, settings, err);
    char folder[PATH_MAX], own[PATH_MAX + sizeof FILE_NAME];
    find_folder("CONFIGURATION_DIRECTORY", "XDG_CONFIG_HOME", ".config", folder);
    snprintf(own, sizeof own, "%s/" FILE_NAME, folder);
    if (folder[0] && access(own, F_OK) == 0)
        return read_file(own, settings, err);
    path = CLMATH_CONFIG_DIR "/" FILE_NAME;
    return access(path, F_OK) == 0 ? read_file(path, settings, err) : CLMATH_OK;
}

/* ---- The command line ------------------------------------------------------------------------ */

const char settings_help[] =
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
    "  --spin WHETHER            poll between gradients: yes or no (default: with a GPU, 6 CPUs)\n"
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

static clmath_status read_flags(int argc, char **argv, struct settings *out, const char **config,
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
            CLMATH_TRY(
                settings_set(out, &known_settings[found - FIRST_SETTING], "--", optarg, err));
        else if (found == CONFIG)
            *config = optarg;
        else
            out->action = (enum action)found;
    }
    if (optind < argc)
        return clmath_fail(err, CLMATH_E_INVALID, "'%s' is no option", argv[optind]);
    return CLMATH_OK;
}

clmath_status settings_read(int argc, char **argv, struct settings *out, clmath_error *err) {
    const char *config = NULL, *socket = clmath_chosen_socket(NULL);
    set_defaults(out);
    if (read_flags(argc, argv, out, &config, err) != CLMATH_OK)
        return clmath_fail(err, err->code, "%s; see --help", err->message);
    if (out->action == SHOW_HELP || out->action == SHOW_VERSION)
        return CLMATH_OK;
    CLMATH_TRY(config_read(config, out, err));
    if (socket)
        snprintf(out->socket, sizeof out->socket, "%s", socket);
    return read_flags(argc, argv, out, &config, err);
}
