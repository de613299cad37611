/* The methods that make a matrix resident. matrix.put is the steps of begin, append and commit in
 * one request. An upload ends when one of its steps fails. */
#include "daemon/methods/methods.h"
#include "daemon/methods/operands.h"

struct upload {
    struct listing listing;
    struct matrix *matrix;
    int64_t rows; /* so far */
    LIST_ENTRY(upload) link;
};

struct transfer {
    struct call call;
    struct upload *upload;
    struct operand value;
};

static void end_upload(struct upload *upload) {
    LIST_REMOVE(upload, link);
    matrix_unref(upload->matrix);
    free(upload);
}

void uploads_abandon(struct client *client) {
    for (struct upload *upload = LIST_FIRST(&client->uploads), *next; upload; upload = next) {
        next = LIST_NEXT(upload, link);
        end_upload(upload);
    }
}

static struct upload *named_upload(const struct call *call) {
    const struct text name = argument_text(call->arguments, "name");
    struct upload *upload;
    LIST_FOREACH (upload, &call->client->uploads, link)
        if (strcmp(upload->listing.name, name.text) == 0)
            break;
    return upload;
}

static clmath_status find(void *state, struct worker *worker, clmath_error *err) {
    struct transfer *it = state;
    it->call.task.job.is_brief = true;
    it->upload = named_upload(&it->call);
    if (!it->upload)
        return clmath_fail(err, CLMATH_E_NOT_FOUND, "this connection has no upload named '%s'",
                           argument_text(it->call.arguments, "name").text);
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
    int count = 0;
    const struct upload *upload;
    LIST_FOREACH (upload, &client->uploads, link)
        count++;
    if (count == CLMATH_MAX_UPLOADS)
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "this connection has %d unfinished uploads, which is the limit", count);
    return CLMATH_OK;
}

static clmath_status reserve(void *state, struct worker *worker, clmath_error *err) {
    struct transfer *it = state;
    struct call *call = &it->call;
    call->task.job.is_brief = true;
    CLMATH_TRY(check_count(call->client, err));
    it->upload = calloc(1, sizeof *it->upload);
    if (!it->upload)
        return out_of_memory(err);
    LIST_INSERT_HEAD(&call->client->uploads, it->upload, link);

    struct listing *listing = &it->upload->listing;
    *listing = listing_read(call->arguments);
    memcpy(listing->name, argument_text(call->arguments, "name").text, sizeof listing->name);
    CLMATH_TRY(store_admit(&call->service->store, call->caller, listing, err));

    struct text what;
    snprintf(what.text, sizeof what.text, "the matrix '%s'", listing->name);
    return matrix_new(call->caller->account, &it->value.array, what.text, &it->upload->matrix, err);
}

static clmath_status allocate(void *state, struct worker *worker, clmath_error *err) {
    struct matrix *matrix = ((struct transfer *)state)->upload->matrix;
    arena_skip_zeroing(matrix->arena); /* nobody sees it until it has all its rows */
    return matrix_allocate(matrix, worker, err);
}

static clmath_status check_rows(const struct upload *upload, const clmath_array *rows,
                                clmath_error *err) {
    const clmath_array *type = &upload->matrix->type;
    if (rows->dtype != type->dtype)
        return clmath_fail(err, CLMATH_E_INVALID, "value is %s, but the upload is %s",
                           clmath_dtype_name(rows->dtype), clmath_dtype_name(type->dtype));
    if (rows->rank != type->rank || clmath_array_columns(rows) != clmath_array_columns(type) ||
        upload->rows + clmath_array_rows(rows) > clmath_array_rows(type))
        return clmath_fail(
            err, CLMATH_E_SHAPE, "value is %s, which does not fit after row %" PRId64 " of %s",
            clmath_shape_text(rows).text, upload->rows, clmath_shape_text(type).text);
    return CLMATH_OK;
}

static clmath_status write_rows(void *state, struct worker *worker, clmath_error *err) {
    const struct transfer *it = state;
    struct upload *upload = it->upload;
    CLMATH_TRY(check_rows(upload, &it->value.array, err));
    CLMATH_TRY(matrix_write(upload->matrix, worker, upload->rows, &it->value.array, err));
    upload->rows += clmath_array_rows(&it->value.array);
    return CLMATH_OK;
}

static clmath_status publish(void *state, struct worker *worker, clmath_error *err) {
    const struct transfer *it = state;
    const struct upload *upload = it->upload;
    const int64_t rows = clmath_array_rows(&upload->matrix->type);
    if (upload->rows < rows)
        return clmath_fail(err, CLMATH_E_SHAPE,
                           "the upload of '%s' has only %" PRId64 " of its %" PRId64 " rows",
                           upload->listing.name, upload->rows, rows);
    return store_put(&it->call.service->store, it->call.caller, &upload->listing, upload->matrix,
                     err);
}

static clmath_status go_on(void *state, struct worker *worker, clmath_error *err) {
    struct transfer *it = state;
    it->upload = NULL;
    return call_return_nothing(&it->call);
}

static clmath_status finish(void *state, struct worker *worker, clmath_error *err) {
    return call_return_nothing(state);
}

static void clear(void *state) {
    struct transfer *it = state;
    if (it->upload)
        end_upload(it->upload);
    operand_clear(&it->value);
}

#define TRANSFER(...)                                                                              \
    { STEPS(__VA_ARGS__), sizeof(struct transfer), clear }

const struct handler handle_matrix_put =
    TRANSFER({ ON_LOOP, read_value }, { ON_LOOP, reserve }, { ON_BULK, allocate },
             { ON_BULK, write_rows }, { ON_LOOP, publish }, { ON_LOOP, finish });

const struct handler handle_matrix_begin = TRANSFER({ ON_LOOP, read_type }, { ON_LOOP, reserve },
                                                    { ON_BULK, allocate }, { ON_LOOP, go_on });

const struct handler handle_matrix_append = TRANSFER({ ON_LOOP, find }, { ON_LOOP, read_value },
                                                     { ON_BULK, write_rows }, { ON_LOOP, go_on });

const struct handler handle_matrix_commit =
    TRANSFER({ ON_LOOP, find }, { ON_LOOP, publish }, { ON_LOOP, finish });

const struct handler handle_matrix_abort = TRANSFER({ ON_LOOP, find }, { ON_LOOP, finish });
