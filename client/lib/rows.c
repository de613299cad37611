/* A model's values by row, fetched in pieces. */
#include "client/common/check.h"
#include "client/lib/model.h"
#include "client/lib/pieces.h"
#include "proto/array.h"
#include "proto/cleanup.h"
#include "proto/macros.h"

/* Only the first reply tells how wide a row is. This many fit a message with 1,000 classes. */
#define FIRST_PIECE_ROWS 4096

static const char *const value_names[] = { [CLMATH_POINTWISE] = "pointwise", [CLMATH_ETA] = "eta" };

struct query {
    clmath_model *model;
    clmath_array theta;
    const char *what;
    int64_t first, count;
};

static clmath_status pack_query(struct clmath_message *message, const void *context,
                                clmath_error *err) {
    const struct query *query = context;
    clmath_message_text(message, "what", query->what);
    clmath_message_integer(message, "first", query->first);
    clmath_message_integer(message, "count", query->count);
    clmath_message_key(message, "theta");
    clmath_message_pack_array(message, &query->theta);
    return CLMATH_OK;
}

static clmath_status fetch_piece(const struct query *query, int64_t at, int64_t count,
                                 clmath_array *piece, clmath_error *err) {
    struct query part = *query;
    part.first += at;
    part.count = count;
    const msgpack_object *reply;
    CLMATH_TRY(clmath_hold_call(&query->model->hold, "glm.rows", pack_query, &part, &reply, err));
    return clmath_reply_array(reply, "value", piece, err);
}

static clmath_status fetch_all(const struct query *query, clmath_array *whole, clmath_error *err) {
    const int64_t rows = query->count;
    clmath_array piece;
    int64_t count = MIN(rows, FIRST_PIECE_ROWS);
    CLMATH_TRY(fetch_piece(query, 0, count, &piece, err));
    *whole = (clmath_array){ .rank = piece.rank > 1 ? 2 : 1, .shape = { rows, piece.shape[1] } };
    CLMATH_TRY(clmath_array_check(whole, query->what, err));
    CLMATH_TRY(clmath_array_allocate(whole, err));
    CLMATH_TRY(clmath_place_piece(&piece, count, whole, 0, err));

    for (int64_t at = count; at < rows; at += count) {
        count = MIN(rows - at, clmath_piece_rows(whole));
        CLMATH_TRY(fetch_piece(query, at, count, &piece, err));
        CLMATH_TRY(clmath_place_piece(&piece, count, whole, at, err));
    }
    return CLMATH_OK;
}

clmath_status clmath_glm_rows(clmath_model *model, const double *theta, clmath_row_value what,
                              int64_t first, int64_t count, clmath_array *out, clmath_error *err) {
    if ((size_t)what >= COUNT_OF(value_names))
        return clmath_fail(err, CLMATH_E_INVALID, "what must be CLMATH_POINTWISE or CLMATH_ETA");
    const struct query query = { .model = model,
                                 .theta = clmath_vector(theta, model->info->dim),
                                 .what = value_names[what],
                                 .first = first,
                                 .count = count };
    CLMATH_TRY(clmath_check_values(&query.theta, "theta", err));
    CLMATH_TRY(clmath_check_range(first, count, model->info->rows, err));

    CLMATH_CLEANUP(clmath_array_free) clmath_array whole = { 0 };
    CLMATH_TRY(fetch_all(&query, &whole, err));
    *out = whole;
    whole.data = NULL;
    return CLMATH_OK;
}
