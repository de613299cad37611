#include "daemon/store/path.h"

const char *path_name(const char *path) {
    const char *slash = strchr(path, '/');
    return slash ? slash + 1 : path;
}

bool path_leads_to(const char *path, const struct caller *caller, const struct account *owner) {
    const size_t length = strcspn(path, "/");
    if (!path[length])
        return owner == caller->account;
    return strlen(owner->name) == length && memcmp(owner->name, path, length) == 0;
}

struct path path_to(const struct caller *caller, const struct account *owner, const char *name) {
    struct path out;
    const bool is_own = owner == caller->account;
    snprintf(out.text, sizeof out.text, "%s%s%s", is_own ? "" : owner->name, is_own ? "" : "/",
             name);
    return out;
}

clmath_status path_not_found(const char *noun, const char *path, const struct caller *caller,
                             const struct account *sharer, clmath_error *err) {
    if (!sharer)
        return clmath_fail(err, CLMATH_E_NOT_FOUND, "there is no %s named '%s'", noun, path);
    return clmath_fail(err, CLMATH_E_NOT_FOUND, "there is no %s named '%s', but '%s' is shared",
                       noun, path, path_to(caller, sharer, path_name(path)).text);
}
