/* The names of resident matrices. Each user has names of their own. */
#pragma once

#include "daemon/store/matrix.h"
#include "daemon/store/path.h"

/* How a matrix is to be kept. */
struct listing {
    char name[CLMATH_MAX_NAME_BYTES + 1];
    bool replace, is_shared, is_temporary;
};

struct entry {
    struct listing listing;
    struct account *owner;
    const struct caller *connection; /* that a temporary matrix ends with */
    struct matrix *matrix;
};

/* Starts as zeros. */
struct store {
    struct entry **entries; /* sorted by name */
    int64_t count, capacity;
};

void store_clear(struct store *store);

/* Whether store_put would succeed now. */
clmath_status store_admit(const struct store *store, const struct caller *caller,
                          const struct listing *listing, clmath_error *err);

/* Whether the caller may have this many more names. */
clmath_status store_check_count(const struct caller *caller, int64_t more, clmath_error *err);
bool store_has(const struct store *store, const struct caller *caller, const char *name);

clmath_status store_put(struct store *store, const struct caller *caller,
                        const struct listing *listing, struct matrix *matrix, clmath_error *err);

clmath_status store_find(const struct store *store, const struct caller *caller, const char *path,
                         struct entry **out, clmath_error *err);
bool store_shows(const struct entry *entry, const struct caller *caller);

void store_remove(struct store *store, struct entry *entry);
void store_end_connection(struct store *store, const struct caller *caller);
