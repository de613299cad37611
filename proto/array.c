#include "proto/array.h"

#include "proto/error.h"
#include "proto/macros.h"
#include "proto/pack.h"

#include <inttypes.h>
#include <stdio.h>

/* Far above any memory, and far enough below 2^63 for padding and element sizes. */
#define MAX_ELEMENTS ((int64_t)1 << 50)

static const struct {
    const char *name;
    size_t size;
    clmath_dtype resident;
} dtypes[] = {
    [CLMATH_F64] = { "f64", sizeof(double), CLMATH_F64 },
    [CLMATH_I32] = { "i32", sizeof(int32_t), CLMATH_I32 },
    [CLMATH_C128] = { "c128", 2 * sizeof(double), CLMATH_C128 },
    [CLMATH_F32] = { "f32", sizeof(float), CLMATH_F64 },
    [CLMATH_I8] = { "i8", sizeof(int8_t), CLMATH_I32 },
    [CLMATH_U8] = { "u8", sizeof(uint8_t), CLMATH_I32 },
    [CLMATH_I16] = { "i16", sizeof(int16_t), CLMATH_I32 },
    [CLMATH_U16] = { "u16", sizeof(uint16_t), CLMATH_I32 },
};

static const char *const order_names[] = { [CLMATH_COLUMN_MAJOR] = "F", [CLMATH_ROW_MAJOR] = "C" };

size_t clmath_dtype_size(clmath_dtype dtype) {
    return dtypes[dtype].size;
}

const char *clmath_dtype_name(clmath_dtype dtype) {
    return dtypes[dtype].name;
}

clmath_dtype clmath_dtype_resident(clmath_dtype dtype) {
    return dtypes[dtype].resident;
}

int64_t clmath_array_count(const clmath_array *array) {
    int64_t count = 1;
    for (int i = 0; i < array->rank; i++)
        count *= array->shape[i];
    return count;
}

size_t clmath_array_bytes(const clmath_array *array) {
    return (size_t)clmath_array_count(array) * clmath_dtype_size(array->dtype);
}

clmath_status clmath_array_check(const clmath_array *array, const char *what, clmath_error *err) {
    if ((size_t)array->dtype >= COUNT_OF(dtypes))
        return clmath_fail(err, CLMATH_E_INVALID,
                           "the dtype of %s must be f64, f32, i32, i16, u16, i8, u8 or c128", what);
    if ((size_t)array->order >= COUNT_OF(order_names))
        return clmath_fail(err, CLMATH_E_INVALID, "the order of %s must be F or C", what);
    if (array->rank < 0 || array->rank > CLMATH_MAX_RANK)
        return clmath_fail(err, CLMATH_E_SHAPE, "%s has %d dimensions, and the limit is %d", what,
                           array->rank, CLMATH_MAX_RANK);
    int64_t extent = 1;
    for (int i = 0; i < array->rank; i++) {
        if (array->shape[i] < 0)
            return clmath_fail(err, CLMATH_E_INVALID, "%s has the negative size %" PRId64, what,
                               array->shape[i]);
        if (array->shape[i] > MAX_ELEMENTS / extent)
            return clmath_fail(err, CLMATH_E_LIMIT, "%s is %s, and the limit is 2^50 elements",
                               what, clmath_shape_text(array).text);
        extent *= MAX(array->shape[i], 1);
    }
    return CLMATH_OK;
}

struct clmath_shape_text clmath_shape_text(const clmath_array *array) {
    struct clmath_shape_text out = { "a number" };
    const int64_t *shape = array->shape;
    if (array->rank == 1)
        snprintf(out.text, sizeof out.text, "a vector of %" PRId64, shape[0]);
    else if (array->rank == 2)
        snprintf(out.text, sizeof out.text, "a %" PRId64 " by %" PRId64 " matrix", shape[0],
                 shape[1]);
    else if (array->rank == 3)
        snprintf(out.text, sizeof out.text, "a %" PRId64 " by %" PRId64 " by %" PRId64 " array",
                 shape[0], shape[1], shape[2]);
    return out;
}

void clmath_pack_shape(msgpack_packer *packer, const clmath_array *array) {
    msgpack_pack_array(packer, (size_t)array->rank);
    for (int i = 0; i < array->rank; i++)
        msgpack_pack_int64(packer, array->shape[i]);
}

void clmath_pack_array_header(msgpack_packer *packer, const clmath_array *array) {
    msgpack_pack_map(packer, 4);
    clmath_pack_text_field(packer, "dtype", clmath_dtype_name(array->dtype));
    clmath_pack_text(packer, "shape");
    clmath_pack_shape(packer, array);
    clmath_pack_text_field(packer, "order", order_names[array->order]);
    clmath_pack_text(packer, "data");
    msgpack_pack_bin(packer, clmath_array_bytes(array));
}

void clmath_pack_array(msgpack_packer *packer, const clmath_array *array) {
    clmath_pack_array_header(packer, array);
    if (clmath_array_count(array) > 0)
        msgpack_pack_bin_body(packer, array->data, clmath_array_bytes(array));
}

clmath_status clmath_unpack_shape(const msgpack_object *map, clmath_dtype dtype, const char *what,
                                  clmath_array *out, clmath_error *err) {
    const msgpack_object *shape = clmath_find_field(map, "shape");
    if (!shape || shape->type != MSGPACK_OBJECT_ARRAY)
        return clmath_fail(err, CLMATH_E_INVALID, "%s needs a shape: a list of sizes", what);

    clmath_array array = { .rank = (int)shape->via.array.size, .dtype = dtype };
    for (int i = 0; i < MIN(array.rank, CLMATH_MAX_RANK); i++)
        if (!clmath_unpack_integer(&shape->via.array.ptr[i], &array.shape[i]))
            return clmath_fail(err, CLMATH_E_INVALID,
                               "the shape of %s must hold whole numbers below 2^53", what);
    CLMATH_TRY(clmath_array_check(&array, what, err));
    *out = array;
    return CLMATH_OK;
}

clmath_status clmath_unpack_array_type(const msgpack_object *map, const char *what,
                                       clmath_array *out, clmath_error *err) {
    const msgpack_object *name = clmath_find_field(map, "dtype");
    clmath_dtype dtype = 0;
    while (dtype < COUNT_OF(dtypes) && !clmath_is_text(name, dtypes[dtype].name))
        dtype++;
    return clmath_unpack_shape(map, dtype, what, out, err);
}

clmath_status clmath_unpack_array(const msgpack_object *object, const char *what, clmath_array *out,
                                  clmath_error *err) {
    const msgpack_object *order = clmath_find_field(object, "order");
    const msgpack_object *data = clmath_find_field(object, "data");
    if (!order || !data || data->type != MSGPACK_OBJECT_BIN || object->via.map.size != 4)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "%s is not an array: a map of dtype, shape, order and binary data",
                           what);

    clmath_array array;
    CLMATH_TRY(clmath_unpack_array_type(object, what, &array, err));
    while (array.order < COUNT_OF(order_names) && !clmath_is_text(order, order_names[array.order]))
        array.order++;
    CLMATH_TRY(clmath_array_check(&array, what, err));
    if (data->via.bin.size != clmath_array_bytes(&array))
        return clmath_fail(err, CLMATH_E_SHAPE, "%s has %u bytes of data, but %s in %s takes %zu",
                           what, data->via.bin.size, clmath_shape_text(&array).text,
                           clmath_dtype_name(array.dtype), clmath_array_bytes(&array));
    array.data = data->via.bin.ptr;
    *out = array;
    return CLMATH_OK;
}
