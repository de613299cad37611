/* How a caller reaches a name: its own as it is, and another user's as "user/name". */
#pragma once

#include "daemon/work/account.h"
#include "proto/wire.h"

/* A connection's identity. Its address stands for the connection. */
struct caller {
    struct account *account;
};

/* Without the user. */
const char *path_name(const char *path);
bool path_leads_to(const char *path, const struct caller *caller, const struct account *owner);

/* What the caller has to say to reach a name of the owner's. */
struct path {
    char text[USER_NAME_BYTES + CLMATH_MAX_NAME_BYTES + 1];
};
struct path path_to(const struct caller *caller, const struct account *owner, const char *name);

/* `sharer` may be NULL. Otherwise that user shares something with the name that is in `path`. */
clmath_status path_not_found(const char *noun, const char *path, const struct caller *caller,
                             const struct account *sharer, clmath_error *err);
