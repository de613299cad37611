/* The methods for matrices. */
#include "daemon/methods/methods.h"
#include "daemon/methods/operands.h"
#include "daemon/store/intake.h"

/* ---- Uploads --------------------------------------------------------------------------------- */

/* A matrix on its way up. It belongs to a connection, and its user is charged for it. */
struct upload {
    struct listing listing;
    struct intake intake;
    uint64_t bytes; /* that the intake held after the last request */
    bool is_evicted, is_in_request;
    struct hashmap_link by_connection, by_user;
    LIST_ENTRY(upload) of_connection, of_user;
};

/* matrix.put is the steps of begin, append and commit in one request. An upload ends with the
 * request, unless that gets as far as go_on. */
struct transfer {
    struct call call;
    struct upload *upload;
    struct operand value;
    bool moves_rows;
};

/* One that any of the caller's user's connections has under way, or NULL. */
static struct upload *upload_of_user(const struct call *call, const char *name) {
    return HASHMAP_FIND(&call->service->uploads, text_key(call->caller->account, name),
                        struct upload, by_user);
}

/* Frees its memory, unless a request has yet to end. Its connection learns of that with the next
 * step. */
static void upload_evict(struct service *service, struct upload *upload) {
    hashmap_remove(&service->uploads, &upload->by_user);
    LIST_REMOVE(upload, of_user);
    upload->is_evicted = true;
    if (!upload->is_in_request)
        intake_clear(&upload->intake);
}

static void end_upload(struct client *client, struct upload *upload) {
    if (!upload->is_evicted)
        upload_evict(client->service, upload);
    intake_clear(&upload->intake);
    hashmap_remove(&client->service->uploads, &upload->by_connection);
    LIST_REMOVE(upload, of_connection);
    client->upload_count--;
    free(upload);
}

void uploads_abandon(struct client *client) {
    LIST_FOREACH_SAFE (upload, &client->uploads, of_connection)
        end_upload(client, upload);
}

static struct upload *named_upload(const struct call *call) {
    const struct text name = argument_text(call->arguments, "name");
    return HASHMAP_FIND(&call->service->uploads, text_key(call->client, name.text), struct upload,
                        by_connection);
}

static clmath_status find_upload(void *state, struct worker *worker, clmath_error *err) {
    struct transfer *it = state;
    it->call.task.job.is_brief = true;
    it->upload = named_upload(&it->call);
    if (!it->upload)
        return clmath_fail(err, CLMATH_E_NOT_FOUND, "this connection has no upload named '%s'",
                           argument_text(it->call.arguments, "name").text);
    it->upload->is_in_request = true;
    return CLMATH_OK;
}

static clmath_status check_alive(void *state, struct worker *worker, clmath_error *err) {
    const struct upload *upload = ((struct transfer *)state)->upload;
    if (upload->is_evicted)
        return clmath_fail(err, CLMATH_E_NOT_FOUND, "the upload of '%s' " CLMATH_BY_FORCE,
                           upload->listing.name);
    return CLMATH_OK;
}

static clmath_status read_value(void *state, struct worker *worker, clmath_error *err) {
    struct transfer *it = state;
    return operand_read(&it->call, argument(it->call.arguments, "value"), "value", &it->value, err);
}

static clmath_status read_type(void *state, struct worker *worker, clmath_error *err) {
    struct transfer *it = state;
    if (named_upload(&it->call))
        return clmath_fail(err, CLMATH_E_EXISTS, "this connection is already uploading '%s'",
                           argument_text(it->call.arguments, "name").text);
    return clmath_unpack_array_type(it->call.arguments, "the upload", &it->value.array, err);
}

static clmath_status check_count(const struct client *client, clmath_error *err) {
    if (client->upload_count == CLMATH_MAX_UPLOADS)
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "this connection has %d unfinished uploads, which is the limit",
                           client->upload_count);
    return CLMATH_OK;
}

static clmath_status reserve(void *state, struct worker *worker, clmath_error *err) {
    struct transfer *it = state;
    struct call *call = &it->call;
    call->task.job.is_brief = true;
    CLMATH_TRY(check_count(call->client, err));
    struct listing listing = listing_read(call->arguments);
    memcpy(listing.name, argument_text(call->arguments, "name").text, sizeof listing.name);
    CLMATH_TRY(store_admit(&call->service->store, call->caller, &listing, err));

    CLMATH_TRY(ALLOCATE(it->upload, 1, err));
    struct upload *upload = it->upload;
    struct account *user = call->caller->account;
    *upload = (struct upload){ listing, .is_in_request = true };
    struct hashmap *uploads = &call->service->uploads;
    hashmap_add(uploads, &upload->by_connection, text_key(call->client, upload->listing.name));
    hashmap_add(uploads, &upload->by_user, text_key(user, upload->listing.name));
    LIST_INSERT_HEAD(&call->client->uploads, upload, of_connection);
    LIST_INSERT_HEAD(&user->uploads, upload, of_user);
    call->client->upload_count++;
    CLMATH_TRY(intake_begin(&upload->intake, user, &it->value.array, listing.name, err));
    upload->bytes = intake_bytes(&upload->intake);
    return CLMATH_OK;
}

static clmath_status write_rows(void *state, struct worker *worker, clmath_error *err) {
    const struct transfer *it = state;
    return intake_write(&it->upload->intake, &it->value.array, worker, err);
}

/* Moving the earlier rows is no brief job, so that is left to a step of its own. */
static clmath_status take_rows(void *state, struct worker *worker, clmath_error *err) {
    struct transfer *it = state;
    CLMATH_TRY(intake_look(&it->upload->intake, &it->value.array, &it->moves_rows, err));
    it->call.task.job.is_brief = !it->moves_rows;
    return it->moves_rows ? CLMATH_OK : write_rows(it, worker, err);
}

static bool rows_are_written(const void *state) {
    return !((const struct transfer *)state)->moves_rows;
}

static clmath_status publish(void *state, struct worker *worker, clmath_error *err) {
    const struct transfer *it = state;
    const struct upload *upload = it->upload;
    const struct intake *intake = &upload->intake;
    const int64_t rows = clmath_array_rows(&intake->type);
    if (intake->rows < rows)
        return clmath_fail(err, CLMATH_E_SHAPE,
                           "the upload of '%s' has only %" PRId64 " of its %" PRId64 " rows",
                           upload->listing.name, intake->rows, rows);
    return store_put(&it->call.service->store, it->call.caller, &upload->listing, intake->matrix,
                     err);
}

static clmath_status go_on(void *state, struct worker *worker, clmath_error *err) {
    struct upload *upload = CLMATH_TAKE(((struct transfer *)state)->upload);
    upload->is_in_request = false;
    if (upload->is_evicted)
        intake_clear(&upload->intake);
    intake_tidy(&upload->intake);
    upload->bytes = intake_bytes(&upload->intake);
    return CLMATH_OK;
}

static void clear(void *state) {
    struct transfer *it = state;
    if (it->upload)
        end_upload(it->call.client, it->upload);
    operand_clear(&it->value);
}

#define TRANSFER(...)                                                                              \
    { STEPS(__VA_ARGS__), sizeof(struct transfer), clear }

const struct handler handle_matrix_put =
    TRANSFER({ ON_LOOP, read_value }, { ON_LOOP, reserve }, { ON_BULK, take_rows },
             { ON_LOOP, check_alive }, { ON_LOOP, publish });

const struct handler handle_matrix_begin =
    TRANSFER({ ON_LOOP, read_type }, { ON_LOOP, reserve }, { ON_LOOP, go_on });

const struct handler handle_matrix_append =
    TRANSFER({ ON_LOOP, find_upload }, { ON_LOOP, check_alive }, { ON_LOOP, read_value },
             { ON_BULK, take_rows }, { ON_BULK, write_rows, .unless = rows_are_written },
             { ON_LOOP, go_on });

const struct handler handle_matrix_commit =
    TRANSFER({ ON_LOOP, find_upload }, { ON_LOOP, check_alive }, { ON_LOOP, publish });

const struct handler handle_matrix_abort = TRANSFER({ ON_LOOP, find_upload });

/* ---- Matrices that are resident -------------------------------------------------------------- */

static clmath_status find(const struct call *call, struct entry **out, clmath_error *err) {
    return store_find(&call->service->store, call->caller,
                      argument_text(call->arguments, "name").text, out, err);
}

struct get {
    struct call call;
    struct matrix *matrix;
    int64_t first;
    clmath_array rows; /* in the reply */
    bool wants_part;
    enum sparse_part part;
};

static clmath_status choose_part(struct get *get, clmath_error *err) {
    static const char *const names[SPARSE_PARTS] = { "starts", "indices", "values" };
    const msgpack_object *name = argument(get->call.arguments, "part");
    if (!(get->wants_part = name))
        return CLMATH_OK;
    while (get->part < SPARSE_PARTS && !clmath_is_text(name, names[get->part]))
        get->part++;
    if (get->part == SPARSE_PARTS || !get->matrix->sparse)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "part must be starts, indices or values, of a sparse matrix");
    get->rows = sparse_part_type(get->matrix->sparse, get->part);
    return CLMATH_OK;
}

static clmath_status get_begin(void *state, struct worker *worker, clmath_error *err) {
    struct get *get = state;
    struct call *call = &get->call;
    struct entry *entry;
    CLMATH_TRY(find(call, &entry, err));
    get->matrix = matrix_ref(entry->matrix);
    get->rows = entry->matrix->type;
    CLMATH_TRY(choose_part(get, err));
    get->rows.order = CLMATH_COLUMN_MAJOR;
    CLMATH_TRY(range_read(call, clmath_array_rows(&get->rows),
                          get->wants_part ? "the part" : "the matrix", &get->first,
                          &get->rows.shape[0], err));
    if (get->rows.shape[0] == 0)
        get->rows.rank = MAX(get->rows.rank, 1);
    CLMATH_TRY(reply_check_size(clmath_array_bytes(&get->rows),
                                "fetch it in pieces, with first and count", err));

    call->task.job.is_brief = true;
    const struct sparse *sparse = get->matrix->sparse;
    msgpack_pack_map(call->result, sparse ? 4 : 3);
    if (sparse)
        clmath_pack_integer_field(call->result, "entries", sparse->entries);
    clmath_pack_integer_field(call->result, "serial", (int64_t)entry->matrix->serial);
    pack_shape_field(call->result, &entry->matrix->type);
    clmath_pack_text(call->result, "value");
    return reply_reserve_array(&call->client->reply, &get->rows, err);
}

static clmath_status get_rows(void *state, struct worker *worker, clmath_error *err) {
    const struct get *get = state;
    if (get->wants_part)
        return sparse_read_part(get->matrix->sparse, get->part, worker, get->first, &get->rows,
                                err);
    if (get->matrix->sparse)
        return sparse_read_dense(get->matrix->sparse, worker, get->first, &get->rows, err);
    return matrix_read(get->matrix, worker, get->first, &get->rows, err);
}

static void get_clear(void *state) {
    matrix_unref(((struct get *)state)->matrix);
}

const struct handler handle_matrix_get = { STEPS({ ON_LOOP, get_begin }, { ON_BULK, get_rows }),
                                           sizeof(struct get), get_clear };

/* The memory that it holds, without padding: neither the rows that fill its last panel, nor the
 * doubles that a small matrix of integers is stored in. */
static int64_t listed_bytes(const clmath_array *type, uint64_t held) {
    const int64_t rows = clmath_array_rows(type);
    const uint64_t row_bytes = held / (uint64_t)MAX(roundup(rows, PANEL_ROWS), 1);
    return (int64_t)MIN(row_bytes * (uint64_t)rows, clmath_array_bytes(type));
}

static void pack_matrix(const struct call *call, const char *name, const struct matrix *matrix,
                        uint64_t held, bool is_shared, bool is_temporary) {
    const struct sparse *sparse = matrix->sparse;
    msgpack_pack_map(call->result, sparse ? 9 : 8);
    clmath_pack_text_field(call->result, "name", name);
    clmath_pack_text_field(call->result, "dtype", clmath_dtype_name(matrix->type.dtype));
    pack_shape_field(call->result, &matrix->type);
    if (sparse)
        clmath_pack_integer_field(call->result, "entries", sparse->entries);
    clmath_pack_integer_field(call->result, "bytes",
                              sparse ? (int64_t)sparse->bytes : listed_bytes(&matrix->type, held));
    clmath_pack_bool_field(call->result, "shared", is_shared);
    clmath_pack_bool_field(call->result, "temporary", is_temporary);
    clmath_pack_integer_field(call->result, "models", matrix->use_counts[MODELS]);
    clmath_pack_integer_field(call->result, "programs", matrix->use_counts[PROGRAMS]);
}

static void pack_uploads(const struct call *call) {
    const struct upload *it;
    size_t count = 0;
    LIST_FOREACH (it, &call->caller->account->uploads, of_user)
        count++;
    pack_list_field(call->result, "uploads", count);
    LIST_FOREACH (it, &call->caller->account->uploads, of_user) {
        struct matrix planned = { .type = it->intake.type };
        planned.type.dtype = clmath_dtype_resident(planned.type.dtype);
        pack_matrix(call, it->listing.name, &planned, it->bytes, it->listing.is_shared,
                    it->listing.is_temporary);
    }
}

static clmath_status list(void *state, struct worker *worker, clmath_error *err) {
    const struct call *call = state;
    CLMATH_CLEANUP(clmath_freep) const struct entry **entries = NULL;
    size_t count;
    CLMATH_TRY(store_list(&call->service->store, call->caller, &entries, &count, err));
    const bool has_uploads = !LIST_EMPTY(&call->caller->account->uploads);
    msgpack_pack_map(call->result, 1 + has_uploads);
    pack_list_field(call->result, "matrices", count);
    for (size_t i = 0; i < count; i++)
        pack_matrix(call, name_for(&entries[i]->name, call->caller), entries[i]->matrix,
                    arena_bytes(entries[i]->matrix->arena), entries[i]->name.is_shared,
                    entries[i]->is_temporary);
    if (has_uploads)
        pack_uploads(call);
    return CLMATH_OK;
}

const struct handler handle_matrix_list = { AT_ONCE(list) };

static clmath_status check_unused(const struct service *service, const struct entry *entry,
                                  clmath_error *err) {
    char users[80] = "";
    for (int kind = 0; kind < BINDING_KINDS; kind++) {
        const int64_t count = entry->matrix->use_counts[kind];
        const size_t length = strlen(users);
        if (count > 0)
            snprintf(users + length, sizeof users - length, "%s%" PRId64 " %s%s",
                     length ? " and " : "", count, service->registries[kind].noun,
                     count == 1 ? "" : "s");
    }
    if (users[0])
        return clmath_fail(err, CLMATH_E_BUSY,
                           "the matrix '%s' is used by %s, which force would end",
                           path_text(entry->name.path), users);
    return CLMATH_OK;
}

static clmath_status evict_uploads(const struct call *call, const char *name, clmath_error *err) {
    if (!argument_flag(call->arguments, "force", false))
        return clmath_fail(err, CLMATH_E_BUSY,
                           "the matrix '%s' is being uploaded, which force would end", name);
    for (struct upload *upload; (upload = upload_of_user(call, name));)
        upload_evict(call->service, upload);
    return CLMATH_OK;
}

static clmath_status evict(void *state, struct worker *worker, clmath_error *err) {
    const struct call *call = state;
    struct service *service = call->service;
    const struct text name = argument_text(call->arguments, "name");
    if (!store_has(&service->store, call->caller, name.text) && upload_of_user(call, name.text))
        return evict_uploads(call, name.text, err);
    struct entry *entry;
    CLMATH_TRY(find(call, &entry, err));
    if (entry->name.owner != call->caller->account)
        return clmath_fail(err, CLMATH_E_DENIED, "the matrix '%s' belongs to %s",
                           path_text(entry->name.path), entry->name.owner->name);
    if (argument_flag(call->arguments, "force", false))
        registry_withdraw_matrix(entry->matrix, true);
    else
        CLMATH_TRY(check_unused(service, entry, err));
    store_remove(&service->store, entry);
    return CLMATH_OK;
}

const struct handler handle_matrix_evict = { AT_ONCE(evict) };
