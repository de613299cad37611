#include "daemon/store/store.h"

#include "daemon/store/registry.h"

bool store_has(const struct store *store, const struct caller *caller, const char *name) {
    return names_of(&store->names, caller->account, name);
}

clmath_status store_find(const struct store *store, const struct caller *caller, const char *path,
                         struct entry **out, clmath_error *err) {
    struct name *name;
    CLMATH_TRY(names_find(&store->names, "matrix", caller, path, &name, err));
    *out = CONTAINER_OF(name, struct entry, name);
    return CLMATH_OK;
}

static int by_name(const void *a, const void *b) {
    const char *first = (*(const struct entry *const *)a)->name.path;
    const char *second = (*(const struct entry *const *)b)->name.path;
    const int order = strcmp(path_text(first), path_text(second));
    return order ? order : strcmp(first, second);
}

clmath_status store_list(const struct store *store, const struct caller *caller,
                         const struct entry ***out, size_t *count, clmath_error *err) {
    const size_t most = (size_t)caller->account->matrices + store->names.by_path.count;
    const struct entry *entry, **entries = *out = calloc(most + 1, sizeof(void *));
    CLMATH_TRY(ALLOCATED(entries, err));
    *count = 0;
    LIST_FOREACH (entry, &caller->account->entries, of_owner)
        entries[(*count)++] = entry;
    LIST_FOREACH (entry, &store->shared, of_shared)
        if (entry->name.owner != caller->account)
            entries[(*count)++] = entry;
    qsort(entries, *count, sizeof(void *), by_name);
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

clmath_status store_put(struct store *store, struct caller *caller, const struct listing *listing,
                        struct matrix *matrix, clmath_error *err) {
    struct account *owner = caller->account;
    CLMATH_TRY(store_admit(store, caller, listing, err));
    struct entry *entry;
    CLMATH_TRY(ALLOCATE(entry, 1, err));
    struct name *old = names_of(&store->names, owner, listing->name);
    if (old)
        store_remove(store, CONTAINER_OF(old, struct entry, name));

    *entry = (struct entry){ .is_temporary = listing->is_temporary, .matrix = matrix_ref(matrix) };
    matrix->has_name = true;
    matrix->serial = ++owner->engine->matrices_made;
    owner->matrices++;
    names_add(&store->names, &entry->name, owner, listing->name, listing->is_shared);
    LIST_INSERT_HEAD(&owner->entries, entry, of_owner);
    if (listing->is_temporary)
        LIST_INSERT_HEAD(&caller->temporaries, entry, of_connection);
    if (listing->is_shared)
        LIST_INSERT_HEAD(&store->shared, entry, of_shared);
    return CLMATH_OK;
}

void store_remove(struct store *store, struct entry *entry) {
    registry_withdraw_matrix(entry->matrix, false);
    entry->matrix->has_name = false;
    entry->name.owner->matrices--;
    names_remove(&store->names, &entry->name);
    LIST_REMOVE(entry, of_owner);
    if (entry->is_temporary)
        LIST_REMOVE(entry, of_connection);
    if (entry->name.is_shared)
        LIST_REMOVE(entry, of_shared);
    matrix_unref(entry->matrix);
    free(entry);
}

void store_end_connection(struct store *store, struct caller *caller) {
    LIST_FOREACH_SAFE (entry, &caller->temporaries, of_connection)
        store_remove(store, entry);
}

void store_end_account(struct store *store, struct account *account) {
    LIST_FOREACH_SAFE (entry, &account->entries, of_owner)
        store_remove(store, entry);
}
