/* matrix.compress, which makes a sparse matrix. */
#include "daemon/methods/methods.h"
#include "daemon/methods/operands.h"
#include "daemon/store/compress.h"

struct compression {
    struct call call;
    struct listing listing;
    struct compressed given;
    struct matrix *matrix;
};

static clmath_status read_given(const struct call *call, struct compressed *out,
                                clmath_error *err) {
    const msgpack_object *map = call->arguments;
    const struct text by = argument_text(map, "by");
    out->is_by_columns = strcmp(by.text, "columns") == 0;
    if (!out->is_by_columns && strcmp(by.text, "rows") != 0)
        return clmath_fail(err, CLMATH_E_INVALID, "by is '%s', but must be rows or columns",
                           by.text);
    CLMATH_TRY(operand_read_real(call, map, "starts", "starts", &out->starts, err));
    CLMATH_TRY(operand_read_real(call, map, "indices", "indices", &out->indices, err));
    return operand_read_real(call, map, "values", "values", &out->values, err);
}

static clmath_status begin(void *state, struct worker *worker, clmath_error *err) {
    struct compression *it = state;
    const struct call *call = &it->call;
    it->listing = listing_read(call->arguments);
    memcpy(it->listing.name, argument_text(call->arguments, "name").text, sizeof it->listing.name);
    CLMATH_TRY(store_admit(&call->service->store, call->caller, &it->listing, err));

    struct text what;
    clmath_array type;
    snprintf(what.text, sizeof what.text, "the matrix '%s'", it->listing.name);
    CLMATH_TRY(clmath_unpack_shape(call->arguments, CLMATH_F64, what.text, &type, err));
    if (type.rank != 2)
        return clmath_fail(err, CLMATH_E_SHAPE,
                           "shape is that of %s, but must give the rows and the columns",
                           clmath_shape_text(&type).text);
    CLMATH_TRY(read_given(call, &it->given, err));
    CLMATH_TRY(compressed_check(&it->given, &type, err));
    return matrix_new_sparse(call->caller->account, &type, what.text, &it->matrix, err);
}

static clmath_status fill(void *state, struct worker *worker, clmath_error *err) {
    const struct compression *it = state;
    return compressed_store(&it->given, it->matrix, worker, err);
}

static clmath_status publish(void *state, struct worker *worker, clmath_error *err) {
    const struct compression *it = state;
    return store_put(&it->call.service->store, it->call.caller, &it->listing, it->matrix, err);
}

static void clear(void *state) {
    struct compression *it = state;
    operand_clear(&it->given.starts);
    operand_clear(&it->given.indices);
    operand_clear(&it->given.values);
    matrix_unref(it->matrix);
}

const struct handler handle_matrix_compress = {
    STEPS({ ON_LOOP, begin }, { ON_BULK, fill }, { ON_LOOP, publish }),
    sizeof(struct compression),
    clear,
};
