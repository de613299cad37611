#include "daemon/store/store.h"

void store_init(struct store *store) {
    *store = (struct store){ .entries = TAILQ_HEAD_INITIALIZER(store->entries) };
}

void store_clear(struct store *store) {
    for (struct entry *entry = TAILQ_FIRST(&store->entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        store_remove(store, entry);
    }
}

bool store_shows(const struct entry *entry, const struct caller *caller) {
    return entry->owner.uid == caller->uid || entry->listing.is_shared;
}

static bool answers_to(const struct entry *entry, const struct caller *caller, const char *name) {
    const char *slash = strchr(name, '/');
    if (!slash)
        return entry->owner.uid == caller->uid && strcmp(entry->listing.name, name) == 0;
    const size_t length = (size_t)(slash - name);
    return store_shows(entry, caller) && strlen(entry->owner.user) == length &&
           memcmp(entry->owner.user, name, length) == 0 &&
           strcmp(entry->listing.name, slash + 1) == 0;
}

static struct entry *lookup(const struct store *store, const struct caller *caller,
                            const char *name) {
    struct entry *entry;
    TAILQ_FOREACH (entry, &store->entries, link)
        if (answers_to(entry, caller, name))
            break;
    return entry;
}

clmath_status store_find(const struct store *store, const struct caller *caller, const char *name,
                         struct entry **out, clmath_error *err) {
    *out = lookup(store, caller, name);
    if (!*out)
        return clmath_fail(err, CLMATH_E_NOT_FOUND, "there is no matrix named '%s'", name);
    return CLMATH_OK;
}

clmath_status store_admit(const struct store *store, const struct caller *caller,
                          const struct listing *listing, clmath_error *err) {
    if (!listing->replace && lookup(store, caller, listing->name))
        return clmath_fail(
            err, CLMATH_E_EXISTS,
            "a matrix named '%s' exists; replace or evict it, or choose another name",
            listing->name);
    return CLMATH_OK;
}

static void insert_in_order(struct store *store, struct entry *entry) {
    struct entry *next;
    store->count++;
    TAILQ_FOREACH (next, &store->entries, link)
        if (strcmp(next->listing.name, entry->listing.name) > 0) {
            TAILQ_INSERT_BEFORE(next, entry, link);
            return;
        }
    TAILQ_INSERT_TAIL(&store->entries, entry, link);
}

clmath_status store_put(struct store *store, const struct caller *caller,
                        const struct listing *listing, struct matrix *matrix, clmath_error *err) {
    CLMATH_TRY(store_admit(store, caller, listing, err));
    struct entry *old = lookup(store, caller, listing->name), *entry = malloc(sizeof *entry);
    if (!entry)
        return out_of_memory(err);
    *entry = (struct entry){
        .listing = *listing,
        .owner = *caller,
        .connection = listing->is_temporary ? caller : NULL,
        .matrix = matrix_ref(matrix),

    };
    insert_in_order(store, entry);
    if (old)
        store_remove(store, old);
    return CLMATH_OK;
}

void store_remove(struct store *store, struct entry *entry) {
    TAILQ_REMOVE(&store->entries, entry, link);
    store->count--;
    matrix_unref(entry->matrix);
    free(entry);
}

void store_end_connection(struct store *store, const struct caller *caller) {
    for (struct entry *entry = TAILQ_FIRST(&store->entries), *next; entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        if (entry->connection == caller)
            store_remove(store, entry);
    }
}
