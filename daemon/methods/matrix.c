/* The methods for matrices that are resident. */
#include "daemon/methods/methods.h"
#include "daemon/methods/operands.h"

static clmath_status find(const struct call *call, struct entry **out, clmath_error *err) {
    return store_find(&call->service->store, call->caller,
                      argument_text(call->arguments, "name").text, out, err);
}

struct get {
    struct call call;
    struct matrix *matrix;
    int64_t first;
    clmath_array rows; /* in the reply */
};

static clmath_status get_begin(void *state, struct worker *worker, clmath_error *err) {
    struct get *get = state;
    struct call *call = &get->call;
    struct entry *entry;
    CLMATH_TRY(find(call, &entry, err));
    get->matrix = matrix_ref(entry->matrix);
    get->rows = entry->matrix->type;
    get->rows.order = CLMATH_COLUMN_MAJOR;
    CLMATH_TRY(range_read(call, clmath_array_rows(&get->rows), "the matrix", &get->first,
                          &get->rows.shape[0], err));
    if (get->rows.shape[0] == 0)
        get->rows.rank = MAX(get->rows.rank, 1);
    CLMATH_TRY(reply_check_size(clmath_array_bytes(&get->rows),
                                "fetch it in pieces, with first and count", err));

    call->task.job.is_brief = true;
    msgpack_pack_map(call->result, 3);
    clmath_pack_integer_field(call->result, "serial", (int64_t)entry->matrix->serial);
    clmath_pack_text(call->result, "shape");
    clmath_pack_shape(call->result, &entry->matrix->type);
    clmath_pack_text(call->result, "value");
    return reply_reserve_array(&call->client->reply, &get->rows, err);
}

static clmath_status get_rows(void *state, struct worker *worker, clmath_error *err) {
    const struct get *get = state;
    return matrix_read(get->matrix, worker, get->first, &get->rows, err);
}

static void get_clear(void *state) {
    matrix_unref(((struct get *)state)->matrix);
}

const struct handler handle_matrix_get = { STEPS({ ON_LOOP, get_begin }, { ON_BULK, get_rows }),
                                           sizeof(struct get), get_clear };

static void pack_entry(const struct call *call, const struct entry *entry) {
    const struct matrix *matrix = entry->matrix;
    msgpack_pack_map(call->result, 8);
    clmath_pack_text_field(call->result, "name",
                           path_to(call->caller, entry->owner, entry->listing.name).text);
    clmath_pack_text_field(call->result, "dtype", clmath_dtype_name(matrix->type.dtype));
    clmath_pack_text(call->result, "shape");
    clmath_pack_shape(call->result, &matrix->type);
    clmath_pack_integer_field(call->result, "bytes", (int64_t)clmath_array_bytes(&matrix->type));
    clmath_pack_bool_field(call->result, "shared", entry->listing.is_shared);
    clmath_pack_bool_field(call->result, "temporary", entry->listing.is_temporary);
    clmath_pack_integer_field(call->result, "models",
                              registry_count_users(&call->service->models, matrix));
    clmath_pack_integer_field(call->result, "programs",
                              registry_count_users(&call->service->programs, matrix));
}

static clmath_status list(void *state, struct worker *worker, clmath_error *err) {
    const struct call *call = state;
    const struct store *store = &call->service->store;
    size_t count = 0;
    for (int64_t i = 0; i < store->count; i++)
        count += store_shows(store->entries[i], call->caller);
    msgpack_pack_map(call->result, 1);
    clmath_pack_text(call->result, "matrices");
    msgpack_pack_array(call->result, count);
    for (int64_t i = 0; i < store->count; i++)
        if (store_shows(store->entries[i], call->caller))
            pack_entry(call, store->entries[i]);
    return CLMATH_OK;
}

const struct handler handle_matrix_list = AT_ONCE(list);

static clmath_status check_unused(const struct service *service, const struct entry *entry,
                                  clmath_error *err) {
    const struct registry *registries[] = { &service->models, &service->programs };
    char users[80] = "";
    for (size_t i = 0; i < COUNT_OF(registries); i++) {
        const int64_t count = registry_count_users(registries[i], entry->matrix);
        const size_t length = strlen(users);
        if (count > 0)
            snprintf(users + length, sizeof users - length, "%s%" PRId64 " %s%s",
                     length ? " and " : "", count, registries[i]->noun, count == 1 ? "" : "s");
    }
    if (users[0])
        return clmath_fail(err, CLMATH_E_BUSY,
                           "the matrix '%s' is used by %s, which force would end",
                           entry->listing.name, users);
    return CLMATH_OK;
}

static clmath_status evict(void *state, struct worker *worker, clmath_error *err) {
    const struct call *call = state;
    struct service *service = call->service;
    struct entry *entry;
    CLMATH_TRY(find(call, &entry, err));
    if (entry->owner != call->caller->account)
        return clmath_fail(err, CLMATH_E_DENIED, "the matrix '%s' belongs to %s",
                           entry->listing.name, entry->owner->name);
    if (!argument_flag(call->arguments, "force", false))
        CLMATH_TRY(check_unused(service, entry, err));
    registry_end_users(&service->models, entry->matrix);
    registry_end_users(&service->programs, entry->matrix);
    store_remove(&service->store, entry);
    return call_return_nothing(call);
}

const struct handler handle_matrix_evict = AT_ONCE(evict);
