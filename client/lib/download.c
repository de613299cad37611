/* Downloads. The daemon keeps nothing for one: each piece carries the serial of the matrix that it
 * came from, and that has to stay the same. */
#include "client/common/check.h"
#include "client/common/handles.h"
#include "client/lib/client.h"
#include "client/lib/pieces.h"
#include "proto/array.h"
#include "proto/macros.h"

#include <string.h>

#define PIECES_IN_FLIGHT 3

struct clmath_download {
    clmath_client *client;
    char *name;
    clmath_array type;
    int64_t serial;
    unsigned restarts; /* a new daemon gives out the same serials again */
    struct clmath_call calls[PIECES_IN_FLIGHT];
};

static clmath_status compose_get(clmath_client *client, const char *name, int64_t first,
                                 int64_t count, clmath_error *err) {
    struct clmath_message *message;
    CLMATH_TRY(clmath_client_compose_for(client, "matrix.get", name, &message, err));
    clmath_message_integer(message, "first", first);
    clmath_message_integer(message, "count", count);
    return CLMATH_OK;
}

static clmath_status fetch_facts(clmath_client *client, const char *name, clmath_array *type,
                                 int64_t *serial, clmath_error *err) {
    const msgpack_object *reply;
    clmath_array facts;
    CLMATH_TRY(compose_get(client, name, 0, 0, err));
    CLMATH_TRY(clmath_client_call(client, &reply, err));
    CLMATH_TRY(clmath_reply_integer(reply, "serial", serial, err));
    CLMATH_TRY(clmath_reply_array(reply, "value", &facts, err));
    CLMATH_TRY(clmath_reply_shape(reply, &facts, err));
    facts.data = NULL;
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
    if (!download)
        return clmath_out_of_memory(err, "a download");
    download->client = clmath_client_ref(client);
    CLMATH_TRY(fetch_facts(client, name, &download->type, &download->serial, err));
    download->restarts = client->restarts;
    download->name = strdup(name);
    if (!download->name)
        return clmath_out_of_memory(err, "a download");
    *out = CLMATH_TAKE(download);
    return CLMATH_OK;
}

void clmath_download_free(clmath_download *download) {
    if (!download)
        return;
    for (size_t i = 0; i < PIECES_IN_FLIGHT; i++)
        clmath_call_release(&download->client->link, &download->calls[i]);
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
    CLMATH_TRY(clmath_client_finish(download->client, call, &reply, err));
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
        for (; asked < MIN(rows, taken + PIECES_IN_FLIGHT * most); asked += most) {
            struct clmath_call *call = &download->calls[asked / most % PIECES_IN_FLIGHT];
            CLMATH_TRY(
                compose_get(client, download->name, first + asked, MIN(rows - asked, most), err));
            CLMATH_TRY(clmath_link_send(&client->link, call, err));
        }
        struct clmath_call *call = &download->calls[taken / most % PIECES_IN_FLIGHT];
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
