/* matrix.compress, which makes a sparse matrix. */
#include "daemon/methods/sparse.h"

#include "daemon/methods/methods.h"
#include "daemon/methods/operands.h"

struct compression {
    struct call call;
    struct listing listing;
    struct compressed given;
    struct matrix *matrix;
};

clmath_status compressed_read(const struct call *call, struct compressed *out, clmath_error *err) {
    const msgpack_object *map = call->arguments;
    const struct text by = argument_text(map, "by");
    out->is_by_columns = strcmp(by.text, "columns") == 0;
    if (!out->is_by_columns && strcmp(by.text, "rows") != 0)
        return clmath_fail(err, CLMATH_E_INVALID, "by is '%s', but must be rows or columns",
                           by.text);
    CLMATH_TRY(operand_read_real(call, map, "starts", "starts", &out->starts, err));
    CLMATH_TRY(operand_read_real(call, map, "indices", "indices", &out->indices, err));
    CLMATH_TRY(operand_read_real(call, map, "values", "values", &out->values, err));
    CLMATH_TRY(clmath_unpack_shape(map, CLMATH_F64, "the matrix", &out->type, err));
    return compressed_check(out, err);
}

static clmath_status begin(void *state, struct worker *worker, clmath_error *err) {
    struct compression *it = state;
    const struct call *call = &it->call;
    it->listing = listing_read(call->arguments);
    memcpy(it->listing.name, argument_text(call->arguments, "name").text, sizeof it->listing.name);
    CLMATH_TRY(store_admit(&call->service->store, call->caller, &it->listing, err));
    CLMATH_TRY(compressed_read(call, &it->given, err));

    struct text what;
    snprintf(what.text, sizeof what.text, "the matrix '%s'", it->listing.name);
    return matrix_new_sparse(call->caller->account, &it->given.type, what.text, &it->matrix, err);
}

static clmath_status fill(void *state, struct worker *worker, clmath_error *err) {
    const struct compression *it = state;
    struct matrix *matrix = it->matrix;
    CLMATH_CLEANUP(canonical_clear) struct canonical sorted = { 0 };
    CLMATH_TRY(compressed_sort(&it->given, matrix->owner, worker, &sorted, err));
    return sparse_write(matrix->sparse, &sorted.rows, matrix->arena, matrix->owner->engine->device,
                        worker, err);
}

static clmath_status publish(void *state, struct worker *worker, clmath_error *err) {
    const struct compression *it = state;
    return store_put(&it->call.service->store, it->call.caller, &it->listing, it->matrix, err);
}

static void clear(void *state) {
    struct compression *it = state;
    compressed_clear(&it->given);
    matrix_unref(it->matrix);
}

const struct handler handle_matrix_compress = {
    STEPS({ ON_LOOP, begin }, { ON_BULK, fill }, { ON_LOOP, publish }),
    sizeof(struct compression),
    clear,
};
