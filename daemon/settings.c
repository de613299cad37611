#include "daemon/settings.h"

#include "daemon/log.h"

#include <ctype.h>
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

#define AT(member) offsetof(struct settings, member)
#define A_SIZE "a size such as 512M or 2G"
#define A_QUOTA A_SIZE ", or none"

const struct setting known_settings[] = {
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
    { "cache-dir", "a path", read_path, AT(device.cache_dir) },
    { "state-dir", "a path", read_path, AT(service.state_dir) },
    { "skeleton", "gpu or cpu", read_skeleton, AT(service.skeleton) },
    { "max-buffer", A_SIZE, read_size, AT(device.max_buffer) },
    { 0 },
};

void settings_find_folder(const char *of_service, const char *of_user, const char *in_home,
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

void settings_init(struct settings *settings) {
    *settings = (struct settings){
        .socket_mode = S_IRUSR | S_IWUSR,
        .device = { .platform = ANY_NUMBER, .device = ANY_NUMBER },
        .service = { .allowances = { .quota = NO_QUOTA }, .max_connections = DEFAULT_CONNECTIONS },
    };
    settings_find_folder("CACHE_DIRECTORY", "XDG_CACHE_HOME", ".cache", settings->device.cache_dir);
    settings_find_folder("STATE_DIRECTORY", "XDG_STATE_HOME", ".local/state",
                         settings->service.state_dir);
}

void settings_clear(struct settings *settings) {
    free(settings->service.allowances.exceptions);
}

clmath_status settings_set(struct settings *settings, const struct setting *setting,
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

clmath_status settings_set_quota(struct settings *settings, const char *user, const char *text,
                                 clmath_error *err) {
    struct quota quota;
    if (!read_quota(text, &quota.bytes))
        return clmath_fail(err, CLMATH_E_INVALID, "a quota is " A_QUOTA ", not '%s'", text);
    identify(user, &quota);

    struct allowances *allowances = &settings->service.allowances;
    struct quota *grown =
        reallocarray(allowances->exceptions, allowances->exception_count + 1, sizeof *grown);
    if (!grown)
        return out_of_memory(err);
    allowances->exceptions = grown;
    grown[allowances->exception_count++] = quota;
    return CLMATH_OK;
}
