#include "daemon/store/store.h"

static void entry_free(struct entry *entry) {
    entry->owner->matrices--;
    matrix_unref(entry->matrix);
    free(entry);
}

void store_clear(struct store *store) {
    for (int64_t i = 0; i < store->count; i++)
        entry_free(store->entries[i]);
    free(store->entries);
}

bool store_shows(const struct entry *entry, const struct caller *caller) {
    return entry->owner == caller->account || entry->listing.is_shared;
}

/* Of the first entry whose name does not come before this one. */
static int64_t place_of(const struct store *store, const char *name) {
    int64_t low = 0;
    for (int64_t high = store->count; low < high;) {
        const int64_t middle = (low + high) / 2;
        if (strcmp(store->entries[middle]->listing.name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static struct entry **lookup(const struct store *store, const struct caller *caller,
                             const char *path) {
    const char *name = path_name(path);
    for (int64_t i = place_of(store, name);
         i < store->count && strcmp(store->entries[i]->listing.name, name) == 0; i++)
        if (store_shows(store->entries[i], caller) &&
            path_leads_to(path, caller, store->entries[i]->owner))
            return &store->entries[i];
    return NULL;
}

bool store_has(const struct store *store, const struct caller *caller, const char *name) {
    return lookup(store, caller, name);
}

static const struct account *sharer_of(const struct store *store, const char *name) {
    for (int64_t i = place_of(store, name);
         i < store->count && strcmp(store->entries[i]->listing.name, name) == 0; i++)
        if (store->entries[i]->listing.is_shared)
            return store->entries[i]->owner;
    return NULL;
}

clmath_status store_find(const struct store *store, const struct caller *caller, const char *path,
                         struct entry **out, clmath_error *err) {
    struct entry **place = lookup(store, caller, path);
    if (!place)
        return path_not_found("matrix", path, caller, sharer_of(store, path_name(path)), err);
    *out = *place;
    return CLMATH_OK;
}

clmath_status store_check_count(const struct caller *caller, int64_t more, clmath_error *err) {
    if (caller->account->matrices + more > CLMATH_MAX_MATRICES)
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "you have %" PRId64 " matrices, and the limit is %d; evict some",
                           caller->account->matrices, CLMATH_MAX_MATRICES);
    return CLMATH_OK;
}

clmath_status store_admit(const struct store *store, const struct caller *caller,
                          const struct listing *listing, clmath_error *err) {
    if (!store_has(store, caller, listing->name))
        return store_check_count(caller, 1, err);
    if (!listing->replace)
        return clmath_fail(
            err, CLMATH_E_EXISTS,
            "a matrix named '%s' exists; replace or evict it, or choose another name",
            listing->name);
    return CLMATH_OK;
}

static clmath_status open_place(struct store *store, const char *name, struct entry ***out,
                                clmath_error *err) {
    if (store->count == store->capacity) {
        const int64_t capacity = 2 * store->capacity + 16;
        struct entry **grown = reallocarray(store->entries, (size_t)capacity, sizeof(void *));
        if (!grown)
            return out_of_memory(err);
        *store = (struct store){ grown, store->count, capacity };
    }
    const int64_t place = place_of(store, name);
    *out = &store->entries[place];
    memmove(*out + 1, *out, (size_t)(store->count++ - place) * sizeof(void *));
    return CLMATH_OK;
}

clmath_status store_put(struct store *store, const struct caller *caller,
                        const struct listing *listing, struct matrix *matrix, clmath_error *err) {
    CLMATH_TRY(store_admit(store, caller, listing, err));
    CLMATH_CLEANUP(clmath_freep) struct entry *entry = malloc(sizeof *entry);
    if (!entry)
        return out_of_memory(err);
    struct entry **place = lookup(store, caller, listing->name), *old = place ? *place : NULL;
    if (!place)
        CLMATH_TRY(open_place(store, listing->name, &place, err));
    *entry = (struct entry){
        .listing = *listing,
        .owner = caller->account,
        .connection = listing->is_temporary ? caller : NULL,
        .matrix = matrix_ref(matrix),
    };
    caller->account->matrices++;
    *place = CLMATH_TAKE(entry);
    if (old)
        entry_free(old);
    return CLMATH_OK;
}

void store_remove(struct store *store, struct entry *entry) {
    struct entry **place = lookup(store, &(struct caller){ entry->owner }, entry->listing.name);
    memmove(place, place + 1, (size_t)(store->entries + --store->count - place) * sizeof(void *));
    entry_free(entry);
}

void store_end_connection(struct store *store, const struct caller *caller) {
    int64_t kept = 0;
    for (int64_t i = 0; i < store->count; i++)
        if (store->entries[i]->connection == caller)
            entry_free(store->entries[i]);
        else
            store->entries[kept++] = store->entries[i];
    store->count = kept;
}
