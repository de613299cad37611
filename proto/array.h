/* Arrays on the wire: {dtype, shape, order, data}. */
#pragma once

#include <clmath/types.h>
#include <msgpack.h>

size_t clmath_dtype_size(clmath_dtype dtype);
const char *clmath_dtype_name(clmath_dtype dtype);

/* The dtype of a resident matrix that came as this one: f64, i32 or c128. */
clmath_dtype clmath_dtype_resident(clmath_dtype dtype);

/* A number has one row and one column, and a vector is a column. */
static inline int64_t clmath_array_rows(const clmath_array *array) {
    return array->rank > 0 ? array->shape[0] : 1;
}

static inline int64_t clmath_array_columns(const clmath_array *array) {
    return array->rank > 1 ? array->shape[1] : 1;
}

/* These two are for an array whose shape has been checked. */
int64_t clmath_array_count(const clmath_array *array);
size_t clmath_array_bytes(const clmath_array *array);

/* Refuses an unknown dtype, order or rank, a negative size, and sizes that could overflow.
 * `what` names the array in messages. */
clmath_status clmath_array_check(const clmath_array *array, const char *what, clmath_error *err);

/* "a number", "a vector of 3" or "a 3 by 2 matrix". Use it as clmath_shape_text(a).text. */
struct clmath_shape_text {
    char text[80];
};
struct clmath_shape_text clmath_shape_text(const clmath_array *array);

void clmath_pack_shape(msgpack_packer *packer, const clmath_array *array);

/* Packs all but the bytes of the data, which are to follow at once. */
void clmath_pack_array_header(msgpack_packer *packer, const clmath_array *array);
void clmath_pack_array(msgpack_packer *packer, const clmath_array *array);

/* These read the field `shape` of any map, and the second also `dtype`. */
clmath_status clmath_unpack_shape(const msgpack_object *map, clmath_dtype dtype, const char *what,
                                  clmath_array *out, clmath_error *err);
clmath_status clmath_unpack_array_type(const msgpack_object *map, const char *what,
                                       clmath_array *out, clmath_error *err);

/* out->data points into the message, and is not aligned. */
clmath_status clmath_unpack_array(const msgpack_object *object, const char *what, clmath_array *out,
                                  clmath_error *err);
