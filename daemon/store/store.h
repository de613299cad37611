/* The names of resident matrices. Each user has names of their own. */
#pragma once

#include "daemon/store/matrix.h"
#include "proto/wire.h"

#include <limits.h>
#include <sys/types.h>

/* A connection's identity. Its address stands for the connection. */
struct caller {
    uid_t uid;
    char user[64];
};

/* How a matrix is to be kept. */
struct listing {
    char name[CLMATH_MAX_NAME_BYTES + 1];
    bool replace, is_shared, is_temporary;
};

struct entry {
    struct listing listing;
    struct caller owner;
    const struct caller *connection; /* that a temporary matrix ends with */
    struct matrix *matrix;
    TAILQ_ENTRY(entry) link;
};

struct store {
    TAILQ_HEAD(, entry) entries; /* sorted by name */
    int64_t count;
};

void store_init(struct store *store);
void store_clear(struct store *store);

/* Whether store_put would succeed now. */
clmath_status store_admit(const struct store *store, const struct caller *caller,
                          const struct listing *listing, clmath_error *err);
clmath_status store_put(struct store *store, const struct caller *caller,
                        const struct listing *listing, struct matrix *matrix, clmath_error *err);

/* `name` is the caller's own, or "user/name" for one that is shared. */
clmath_status store_find(const struct store *store, const struct caller *caller, const char *name,
                         struct entry **out, clmath_error *err);
bool store_shows(const struct entry *entry, const struct caller *caller);

void store_remove(struct store *store, struct entry *entry);
void store_end_connection(struct store *store, const struct caller *caller);
