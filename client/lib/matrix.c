/* Resident matrices, which go up and come down in pieces. */
#include "client/common/check.h"
#include "client/common/handles.h"
#include "client/lib/client.h"
#include "proto/array.h"
#include "proto/macros.h"

#include <string.h>

/* How many are in flight at once. */
enum { PIECES_GOING = 8, PIECES_COMING = 3 };

clmath_status clmath_matrix_evict(clmath_client *client, const char *name, bool force,
                                  clmath_error *err) {
    struct clmath_message *message = clmath_client_compose_for(client, "matrix.evict", name);
    clmath_message_flag(message, "force", force);
    return clmath_client_call(client, NULL, err);
}

/* ---- Uploads --------------------------------------------------------------------------------- */

/* Pieces go out from the caller's memory, a few ahead of their replies, so that the socket
 * carries one while the daemon stores another. */
struct clmath_upload {
    clmath_client *client;
    unsigned epoch, restarts;
    char *name;
    clmath_put_opts opts;

    bool in_daemon;     /* whether there may be something to abort */
    clmath_error ended; /* why it takes no more; its code is CLMATH_OK until then */

    int64_t rows_sent;
    size_t pieces_sent, pieces_settled;
    struct clmath_call calls[PIECES_GOING];
};

static void report_progress(const clmath_put_opts *opts, int64_t rows) {
    if (opts->progress)
        opts->progress(rows, opts->context);
}

clmath_status clmath_upload_begin(clmath_client *client, const char *name, const clmath_array *type,
                                  const clmath_put_opts *opts, clmath_upload **out,
                                  clmath_error *err) {
    CLMATH_TRY(clmath_check_given(name, "the name", err));
    CLMATH_TRY(clmath_check_given(type, "the type", err));
    CLMATH_TRY(clmath_array_check(type, "the matrix", err));

    CLMATH_CLEANUP(clmath_upload_freep) clmath_upload *upload = calloc(1, sizeof *upload);
    CLMATH_TRY(ALLOCATED(upload, err));
    upload->client = clmath_client_ref(client);
    CLMATH_TRY(ALLOCATED(upload->name = strdup(name), err));
    CLMATH_TRY(CLMATH_COPY_SIZED(opts, &upload->opts, err));

    struct clmath_message *message = clmath_client_compose_for(client, "matrix.begin", name);
    clmath_message_text(message, "dtype", clmath_dtype_name(type->dtype));
    clmath_pack_shape(clmath_message_key(message, "shape"), type);
    clmath_message_put_opts(message, &upload->opts);
    const clmath_status status = clmath_client_call(client, NULL, err);
    upload->epoch = client->epoch;
    upload->restarts = client->restarts;
    upload->in_daemon = status == CLMATH_OK || status == CLMATH_E_TIMEOUT;
    CLMATH_TRY(status);
    *out = CLMATH_TAKE(upload);
    return CLMATH_OK;
}

static clmath_status check_owner(clmath_upload *upload, clmath_error *err) {
    CLMATH_TRY(clmath_client_claim(upload->client, err));
    if (upload->restarts != upload->client->restarts)
        return clmath_fail(err, CLMATH_E_CONNECTION, "clmathd was lost during the upload of '%s'",
                           upload->name);
    if (upload->epoch != upload->client->epoch)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "the upload of '%s' belongs to the process that began it", upload->name);
    return CLMATH_OK;
}

/* Reads replies, oldest first, until no more than `left` pieces are in flight. */
static clmath_status settle(clmath_upload *upload, size_t left, clmath_error *err) {
    while (upload->pieces_sent - upload->pieces_settled > left) {
        struct clmath_call *call = &upload->calls[upload->pieces_settled++ % PIECES_GOING];
        CLMATH_TRY(clmath_connection_finish(&upload->client->connection, call, NULL, err));
    }
    return CLMATH_OK;
}

static clmath_status send_piece(clmath_upload *upload, const clmath_array *rows, int64_t first,
                                int64_t count, clmath_error *err) {
    clmath_client *client = upload->client;
    CLMATH_TRY(settle(upload, PIECES_GOING - 1, err));
    struct clmath_message *message =
        clmath_client_compose_for(client, "matrix.append", upload->name);
    clmath_message_key(message, "value");
    clmath_message_pack_rows(message, rows, first, count);
    struct clmath_call *call = &upload->calls[upload->pieces_sent++ % PIECES_GOING];
    CLMATH_TRY(clmath_connection_send(&client->connection, call, err));
    upload->rows_sent += count;
    report_progress(&upload->opts, upload->rows_sent);
    return CLMATH_OK;
}

static clmath_status append(clmath_upload *upload, const clmath_array *rows, clmath_error *err) {
    CLMATH_TRY(check_owner(upload, err));
    CLMATH_TRY(clmath_check_values(rows, "the block of rows", err));
    const int64_t total = clmath_array_rows(rows), most = clmath_piece_rows(rows);
    for (int64_t first = 0, count; first < total; first += count) {
        count = MIN(total - first, most);
        CLMATH_TRY(send_piece(upload, rows, first, count, err));
    }
    return CLMATH_OK;
}

static clmath_status commit(clmath_upload *upload, clmath_error *err) {
    CLMATH_TRY(check_owner(upload, err));
    CLMATH_TRY(settle(upload, 0, err));
    clmath_client_compose_for(upload->client, "matrix.commit", upload->name);
    CLMATH_TRY(clmath_client_call(upload->client, NULL, err));
    upload->in_daemon = false;
    return CLMATH_OK;
}

static void abort_in_daemon(clmath_upload *upload) {
    struct clmath_connection *connection = &upload->client->connection;
    if (upload->in_daemon && clmath_client_is_on(upload->client, upload->epoch)) {
        clmath_message_text(clmath_connection_compose(connection, "matrix.abort"), "name",
                            upload->name);
        clmath_connection_notify(connection);
    }
    upload->in_daemon = false;
}

/* Aborts at once: by the time that the handle is freed, the name may be another upload's. */
static clmath_status fail(clmath_upload *upload, clmath_error *err) {
    abort_in_daemon(upload);
    if (err)
        *err = upload->ended;
    return upload->ended.code;
}

clmath_status clmath_upload_append(clmath_upload *upload, const clmath_array *rows,
                                   clmath_error *err) {
    if (upload->ended.code != CLMATH_OK || append(upload, rows, &upload->ended) != CLMATH_OK)
        return fail(upload, err);
    return CLMATH_OK;
}

clmath_status clmath_upload_commit(clmath_upload *upload, clmath_error *err) {
    if (upload->ended.code != CLMATH_OK || commit(upload, &upload->ended) != CLMATH_OK)
        return fail(upload, err);
    clmath_describe(&upload->ended, CLMATH_E_INVALID, "the upload of '%s' has been committed",
                    upload->name);
    return CLMATH_OK;
}

void clmath_upload_free(clmath_upload *upload) {
    if (!upload)
        return;
    for (size_t i = 0; i < PIECES_GOING; i++)
        clmath_call_release(&upload->client->connection, &upload->calls[i]);
    abort_in_daemon(upload);
    clmath_client_unref(upload->client);
    free(upload->name);
    free(upload);
}

static clmath_status put_at_once(clmath_client *client, const char *name, const clmath_array *value,
                                 const clmath_put_opts *opts, clmath_error *err) {
    clmath_put_opts chosen;
    CLMATH_TRY(CLMATH_COPY_SIZED(opts, &chosen, err));
    struct clmath_message *message = clmath_client_compose_for(client, "matrix.put", name);
    clmath_message_put_opts(message, &chosen);
    clmath_message_array(message, "value", value);
    CLMATH_TRY(clmath_client_call(client, NULL, err));
    report_progress(&chosen, clmath_array_rows(value));
    return CLMATH_OK;
}

clmath_status clmath_matrix_put(clmath_client *client, const char *name, const clmath_array *value,
                                const clmath_put_opts *opts, clmath_error *err) {
    CLMATH_TRY(clmath_check_values(value, "the matrix", err));
    if (clmath_array_rows(value) <= clmath_piece_rows(value))
        return put_at_once(client, name, value, opts, err);

    CLMATH_CLEANUP(clmath_upload_freep) clmath_upload *upload = NULL;
    CLMATH_TRY(clmath_upload_begin(client, name, value, opts, &upload, err));
    CLMATH_TRY(clmath_upload_append(upload, value, err));
    return clmath_upload_commit(upload, err);
}

/* ---- Downloads ------------------------------------------------------------------------------- */

/* The daemon keeps nothing for one: each piece carries the serial of the matrix that it
 * came from, and that has to stay the same. */
struct clmath_download {
    clmath_client *client;
    char *name;
    clmath_array type;
    int64_t serial;
    const char *part;  /* of a sparse matrix, which is fetched in place of its rows; or NULL */
    unsigned restarts; /* a new daemon gives out the same serials again */
    struct clmath_call calls[PIECES_COMING];
};

static void compose_get(clmath_client *client, const char *name, const char *part, int64_t first,
                        int64_t count) {
    struct clmath_message *message = clmath_client_compose_for(client, "matrix.get", name);
    clmath_message_text(message, "part", part);
    clmath_message_integer(message, "first", first);
    clmath_message_integer(message, "count", count);
}

static clmath_status fetch_facts(clmath_client *client, const char *name, clmath_array *type,
                                 int64_t *serial, clmath_error *err) {
    const msgpack_object *reply;
    compose_get(client, name, NULL, 0, 0);
    CLMATH_TRY(clmath_client_call(client, &reply, err));
    CLMATH_TRY(clmath_reply_integer(reply, "serial", serial, err));
    clmath_array facts;
    CLMATH_TRY(clmath_reply_array(reply, "value", &facts, err));
    CLMATH_TRY(clmath_reply_shape(reply, &facts, err));
    *type = facts;
    return CLMATH_OK;
}

clmath_status clmath_matrix_type(clmath_client *client, const char *name, clmath_array *out,
                                 clmath_error *err) {
    int64_t serial;
    return fetch_facts(client, name, out, &serial, err);
}

clmath_status clmath_download_begin(clmath_client *client, const char *name, clmath_download **out,
                                    clmath_error *err) {
    CLMATH_CLEANUP(clmath_download_freep) clmath_download *download = calloc(1, sizeof *download);
    CLMATH_TRY(ALLOCATED(download, err));
    download->client = clmath_client_ref(client);
    CLMATH_TRY(fetch_facts(client, name, &download->type, &download->serial, err));
    download->restarts = client->restarts;
    CLMATH_TRY(ALLOCATED(download->name = strdup(name), err));
    *out = CLMATH_TAKE(download);
    return CLMATH_OK;
}

void clmath_download_free(clmath_download *download) {
    if (!download)
        return;
    for (size_t i = 0; i < PIECES_COMING; i++)
        clmath_call_release(&download->client->connection, &download->calls[i]);
    clmath_client_unref(download->client);
    free(download->name);
    free(download);
}

const clmath_array *clmath_download_type(const clmath_download *download) {
    return &download->type;
}

static clmath_status check_serial(const clmath_download *download, int64_t serial,
                                  clmath_error *err) {
    if (download->restarts != download->client->restarts)
        return clmath_fail(err, CLMATH_E_CONNECTION,
                           "clmathd was lost while matrix '%s' was being read", download->name);
    if (serial != download->serial)
        return clmath_fail(err, CLMATH_E_NOT_FOUND,
                           "matrix '%s' was replaced while it was being read", download->name);
    return CLMATH_OK;
}

static clmath_status take_piece(clmath_download *download, struct clmath_call *call, int64_t count,
                                clmath_array *target, int64_t at, clmath_error *err) {
    const msgpack_object *reply;
    int64_t serial;
    clmath_array piece;
    CLMATH_TRY(clmath_connection_finish(&download->client->connection, call, &reply, err));
    CLMATH_TRY(clmath_reply_integer(reply, "serial", &serial, err));
    CLMATH_TRY(check_serial(download, serial, err));
    CLMATH_TRY(clmath_reply_array(reply, "value", &piece, err));
    return clmath_place_piece(&piece, count, target, at, err);
}

static clmath_status fetch_rows(clmath_download *download, int64_t first, clmath_array *target,
                                clmath_error *err) {
    clmath_client *client = download->client;
    const int64_t rows = clmath_array_rows(target), most = MIN(clmath_piece_rows(target), rows);
    for (int64_t asked = 0, taken = 0; taken < rows; taken += most) {
        for (; asked < MIN(rows, taken + PIECES_COMING * most); asked += most) {
            struct clmath_call *call = &download->calls[asked / most % PIECES_COMING];
            compose_get(client, download->name, download->part, first + asked,
                        MIN(rows - asked, most));
            CLMATH_TRY(clmath_connection_send(&client->connection, call, err));
        }
        struct clmath_call *call = &download->calls[taken / most % PIECES_COMING];
        CLMATH_TRY(take_piece(download, call, MIN(rows - taken, most), target, taken, err));
    }
    return CLMATH_OK;
}

/* A matrix of another shape gets our range refused, and a refusal carries no serial. */
static clmath_status explain_refusal(clmath_download *download, clmath_status status,
                                     clmath_error *err) {
    clmath_array type;
    int64_t serial;
    if ((status == CLMATH_E_SHAPE || status == CLMATH_E_INVALID || status == CLMATH_E_LIMIT) &&
        fetch_facts(download->client, download->name, &type, &serial, NULL) == CLMATH_OK)
        CLMATH_TRY(check_serial(download, serial, err));
    return status;
}

clmath_status clmath_download_rows(clmath_download *download, int64_t first, int64_t count,
                                   clmath_order order, void *values, clmath_error *err) {
    CLMATH_TRY(clmath_check_range(first, count, clmath_array_rows(&download->type), err));
    if (count == 0)
        return CLMATH_OK;
    clmath_array target = download->type;
    target.data = values;
    target.order = order;
    target.shape[0] = count;
    CLMATH_TRY(clmath_check_values(&target, "the destination", err));
    return explain_refusal(download, fetch_rows(download, first, &target, err), err);
}

clmath_status clmath_matrix_get(clmath_client *client, const char *name, clmath_order order,
                                clmath_array *out, clmath_error *err) {
    CLMATH_CLEANUP(clmath_download_freep) clmath_download *download = NULL;
    CLMATH_TRY(clmath_check_order(order, err));
    CLMATH_TRY(clmath_download_begin(client, name, &download, err));

    CLMATH_CLEANUP(clmath_array_free) clmath_array whole = download->type;
    whole.order = order;
    CLMATH_TRY(clmath_array_allocate(&whole, err));
    CLMATH_TRY(clmath_download_rows(download, 0, clmath_array_rows(&whole), order,
                                    (void *)whole.data, err));
    *out = whole;
    whole.data = NULL;
    return CLMATH_OK;
}

static clmath_status fetch_part(clmath_download *download, const char *part, clmath_dtype dtype,
                                int64_t length, clmath_array *out, clmath_error *err) {
    *out = (clmath_array){ .rank = 1, .dtype = dtype, .shape = { length } };
    CLMATH_TRY(clmath_array_check(out, part, err));
    CLMATH_TRY(clmath_array_allocate(out, err));
    download->part = part;
    return explain_refusal(download, fetch_rows(download, 0, out, err), err);
}

clmath_status clmath_sparse_get(clmath_client *client, const char *name, clmath_sparse **out,
                                clmath_error *err) {
    CLMATH_CLEANUP(clmath_download_freep) clmath_download *download = NULL;
    CLMATH_CLEANUP(clmath_sparse_freep) clmath_sparse *matrix = NULL;
    CLMATH_TRY(clmath_download_begin(client, name, &download, err));
    CLMATH_TRY(ALLOCATE(matrix, 1, err));
    const int64_t rows = clmath_array_rows(&download->type);
    *matrix =
        *CLMATH_OPTS(clmath_sparse, .rows = rows, .columns = clmath_array_columns(&download->type),
                     .order = CLMATH_ROW_MAJOR);
    const msgpack_object *reply;
    int64_t entries;
    compose_get(client, name, NULL, 0, 0);
    CLMATH_TRY(clmath_client_call(client, &reply, err));
    if (clmath_reply_integer(reply, "entries", &entries, NULL) != CLMATH_OK)
        return clmath_fail(err, CLMATH_E_INVALID, "the matrix '%s' is not sparse", name);
    CLMATH_TRY(fetch_part(download, "starts", CLMATH_I32, rows + 1, &matrix->starts, err));
    CLMATH_TRY(fetch_part(download, "indices", CLMATH_I32, entries, &matrix->indices, err));
    CLMATH_TRY(fetch_part(download, "values", CLMATH_F64, entries, &matrix->values, err));
    *out = CLMATH_TAKE(matrix);
    return CLMATH_OK;
}

void clmath_sparse_free(clmath_sparse *matrix) {
    if (!matrix)
        return;
    clmath_array_free(&matrix->starts);
    clmath_array_free(&matrix->indices);
    clmath_array_free(&matrix->values);
    free(matrix);
}
