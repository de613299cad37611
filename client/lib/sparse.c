/* Sparse matrices. Small vectors travel with matrix.compress, and large ones go ahead of it as
 * temporary matrices. */
#include "client/common/check.h"
#include "client/lib/client.h"
#include "proto/array.h"
#include "proto/macros.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { STARTS, INDICES, VALUES, VECTORS };

static const char *const keys[VECTORS] = { "starts", "indices", "values" };

struct transfer {
    clmath_client *client;
    clmath_sparse matrix;
    clmath_put_opts opts;
    clmath_operand vectors[VECTORS];
    char names[VECTORS][48];
    int64_t items, items_sent; /* of all three; the second without the one that is under way */
};

/* An eviction is in order even after a failure, since the daemon may have gone on past a timeout.
 */
static void transfer_clear(struct transfer *it) {
    for (int i = 0; i < VECTORS; i++)
        if (it->vectors[i].kind == CLMATH_OPERAND_RESIDENT)
            clmath_matrix_evict(it->client, it->names[i], false, NULL);
}

static clmath_status take_vectors(struct transfer *it, clmath_error *err) {
    const clmath_array *arrays[] = { &it->matrix.starts, &it->matrix.indices, &it->matrix.values };
    const bool has_values = it->matrix.values.rank != 0 || it->matrix.values.data;
    for (int i = 0; i < (has_values ? VECTORS : VALUES); i++) {
        CLMATH_TRY(clmath_check_values(arrays[i], keys[i], err));
        it->vectors[i] = clmath_inline(*arrays[i]);
        it->items += clmath_array_rows(arrays[i]);
    }
    return CLMATH_OK;
}

/* The caller counts in rows, so it is told the same share of those. */
static void report_progress(int64_t items, void *context) {
    const struct transfer *it = context;
    const double share = (double)(it->items_sent + items) / (double)MAX(it->items, 1);
    if (it->opts.progress)
        it->opts.progress((int64_t)(share * (double)it->matrix.rows), it->opts.context);
}

/* All of a user's connections share their names, so each takes one at random. */
static clmath_status send_ahead(struct transfer *it, int which, clmath_error *err) {
    const clmath_array array = it->vectors[which].array;
    if (clmath_array_rows(&array) <= clmath_piece_rows(&array))
        return CLMATH_OK;
    uint64_t tag;
    if (getentropy(&tag, sizeof tag) != 0)
        return clmath_fail(err, CLMATH_E_DENIED, "cannot get random bytes: %s", strerror(errno));
    snprintf(it->names[which], sizeof it->names[which], "%s.%016" PRIx64, keys[which], tag);
    it->vectors[which] = clmath_resident(it->names[which]);
    const clmath_put_opts *opts =
        CLMATH_OPTS(clmath_put_opts, .temporary = true, .progress = report_progress, .context = it);
    CLMATH_TRY(clmath_matrix_put(it->client, it->names[which], &array, opts, err));
    it->items_sent += clmath_array_rows(&array);
    return CLMATH_OK;
}

static clmath_status compress(const struct transfer *it, const char *name, clmath_error *err) {
    const clmath_sparse *matrix = &it->matrix;
    struct clmath_message *message = clmath_client_compose_for(it->client, "matrix.compress", name);
    clmath_pack_shape(clmath_message_key(message, "shape"),
                      &(clmath_array){ .rank = 2, .shape = { matrix->rows, matrix->columns } });
    clmath_message_text(message, "by", matrix->order == CLMATH_ROW_MAJOR ? "rows" : "columns");
    for (int i = 0; i < VECTORS; i++)
        clmath_message_operand(message, keys[i], &it->vectors[i]);
    clmath_message_put_opts(message, &it->opts);
    return clmath_client_call(it->client, NULL, err);
}

clmath_status clmath_sparse_put(clmath_client *client, const char *name,
                                const clmath_sparse *matrix, const clmath_put_opts *opts,
                                clmath_error *err) {
    CLMATH_CLEANUP(transfer_clear) struct transfer it = { client };
    CLMATH_TRY(clmath_check_given(name, "the name", err));
    CLMATH_TRY(clmath_check_given(matrix, "the matrix", err));
    CLMATH_TRY(CLMATH_COPY_SIZED(matrix, &it.matrix, err));
    CLMATH_TRY(CLMATH_COPY_SIZED(opts, &it.opts, err));
    CLMATH_TRY(clmath_check_order(it.matrix.order, err));
    CLMATH_TRY(take_vectors(&it, err));
    for (int i = 0; i < VECTORS; i++)
        CLMATH_TRY(send_ahead(&it, i, err));
    CLMATH_TRY(compress(&it, name, err));
    report_progress(it.items - it.items_sent, &it);
    return CLMATH_OK;
}
