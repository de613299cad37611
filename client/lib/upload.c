/* Uploads. Pieces go out from the caller's memory, a few ahead of their replies, so that the socket
 * carries one while the daemon stores another. */
#include "client/common/check.h"
#include "client/common/handles.h"
#include "client/lib/client.h"
#include "client/lib/pieces.h"
#include "proto/array.h"
#include "proto/macros.h"

#include <string.h>

#define PIECES_IN_FLIGHT 8

struct clmath_upload {
    clmath_client *client;
    unsigned epoch, restarts;
    char *name;
    clmath_put_opts opts;

    bool in_daemon;     /* whether there may be something to abort */
    clmath_error ended; /* why it takes no more; its code is CLMATH_OK until then */

    int64_t rows_sent;
    size_t pieces_sent, pieces_settled;
    struct clmath_call calls[PIECES_IN_FLIGHT];
};

static void add_options(struct clmath_message *message, const clmath_put_opts *opts) {
    clmath_message_flag(message, "replace", opts->replace);
    clmath_message_flag(message, "share", opts->share);
    clmath_message_flag(message, "temporary", opts->temporary);
}

static void report_progress(const clmath_put_opts *opts, int64_t rows) {
    if (opts->progress)
        opts->progress(rows, opts->context);
}

static clmath_status announce(clmath_upload *upload, const clmath_array *type, clmath_error *err) {
    clmath_client *client = upload->client;
    struct clmath_message *message;
    CLMATH_TRY(clmath_client_compose_for(client, "matrix.begin", upload->name, &message, err));
    clmath_message_text(message, "dtype", clmath_dtype_name(type->dtype));
    clmath_pack_shape(clmath_message_key(message, "shape"), type);
    add_options(message, &upload->opts);
    const clmath_status status = clmath_client_call(client, NULL, err);
    upload->epoch = client->epoch;
    upload->restarts = client->restarts;
    upload->in_daemon = status == CLMATH_OK || status == CLMATH_E_TIMEOUT;
    return status;
}

clmath_status clmath_upload_begin(clmath_client *client, const char *name, const clmath_array *type,
                                  const clmath_put_opts *opts, clmath_upload **out,
                                  clmath_error *err) {
    CLMATH_TRY(clmath_check_given(name, "the name", err));
    CLMATH_TRY(clmath_check_given(type, "the type", err));
    CLMATH_TRY(clmath_array_check(type, "the matrix", err));

    CLMATH_CLEANUP(clmath_upload_freep) clmath_upload *upload = calloc(1, sizeof *upload);
    if (!upload)
        return clmath_out_of_memory(err, "an upload");
    upload->client = clmath_client_ref(client);
    upload->name = strdup(name);
    if (!upload->name)
        return clmath_out_of_memory(err, "an upload");
    CLMATH_TRY(CLMATH_COPY_SIZED(opts, &upload->opts, err));
    CLMATH_TRY(announce(upload, type, err));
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
        struct clmath_call *call = &upload->calls[upload->pieces_settled++ % PIECES_IN_FLIGHT];
        CLMATH_TRY(clmath_client_finish(upload->client, call, NULL, err));
    }
    return CLMATH_OK;
}

static clmath_status send_piece(clmath_upload *upload, const clmath_array *rows, int64_t first,
                                int64_t count, clmath_error *err) {
    clmath_client *client = upload->client;
    struct clmath_message *message;
    CLMATH_TRY(settle(upload, PIECES_IN_FLIGHT - 1, err));
    CLMATH_TRY(clmath_client_compose_for(client, "matrix.append", upload->name, &message, err));
    clmath_message_key(message, "value");
    clmath_message_pack_rows(message, rows, first, count);
    struct clmath_call *call = &upload->calls[upload->pieces_sent++ % PIECES_IN_FLIGHT];
    CLMATH_TRY(clmath_link_send(&client->link, call, err));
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
    struct clmath_message *message;
    CLMATH_TRY(check_owner(upload, err));
    CLMATH_TRY(settle(upload, 0, err));
    CLMATH_TRY(
        clmath_client_compose_for(upload->client, "matrix.commit", upload->name, &message, err));
    CLMATH_TRY(clmath_client_call(upload->client, NULL, err));
    upload->in_daemon = false;
    return CLMATH_OK;
}

static void abort_in_daemon(clmath_upload *upload) {
    struct clmath_link *link = &upload->client->link;
    if (upload->in_daemon && clmath_client_is_on(upload->client, upload->epoch)) {
        clmath_message_text(clmath_link_compose(link, "matrix.abort"), "name", upload->name);
        clmath_link_notify(link);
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
    for (size_t i = 0; i < PIECES_IN_FLIGHT; i++)
        clmath_call_release(&upload->client->link, &upload->calls[i]);
    abort_in_daemon(upload);
    clmath_client_unref(upload->client);
    free(upload->name);
    free(upload);
}

static clmath_status put_at_once(clmath_client *client, const char *name, const clmath_array *value,
                                 const clmath_put_opts *opts, clmath_error *err) {
    clmath_put_opts chosen;
    struct clmath_message *message;
    CLMATH_TRY(CLMATH_COPY_SIZED(opts, &chosen, err));
    CLMATH_TRY(clmath_client_compose_for(client, "matrix.put", name, &message, err));
    add_options(message, &chosen);
    clmath_message_key(message, "value");
    clmath_message_pack_array(message, value);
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
