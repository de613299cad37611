#include "proto/pack.h"

#include <string.h>

void clmath_pack_text(msgpack_packer *packer, const char *text) {
    const size_t length = strlen(text);
    msgpack_pack_str(packer, length);
    msgpack_pack_str_body(packer, text, length);
}

void clmath_pack_text_field(msgpack_packer *packer, const char *key, const char *text) {
    clmath_pack_text(packer, key);
    clmath_pack_text(packer, text);
}

void clmath_pack_integer_field(msgpack_packer *packer, const char *key, int64_t value) {
    clmath_pack_text(packer, key);
    msgpack_pack_int64(packer, value);
}

void clmath_pack_double_field(msgpack_packer *packer, const char *key, double value) {
    clmath_pack_text(packer, key);
    msgpack_pack_double(packer, value);
}

void clmath_pack_bool_field(msgpack_packer *packer, const char *key, bool value) {
    clmath_pack_text(packer, key);
    if (value)
        msgpack_pack_true(packer);
    else
        msgpack_pack_false(packer);
}

bool clmath_is_text(const msgpack_object *object, const char *text) {
    return object && object->type == MSGPACK_OBJECT_STR && object->via.str.size == strlen(text) &&
           memcmp(object->via.str.ptr, text, object->via.str.size) == 0;
}

const msgpack_object *clmath_find_field(const msgpack_object *map, const char *key) {
    if (!map || map->type != MSGPACK_OBJECT_MAP)
        return NULL;
    for (uint32_t i = 0; i < map->via.map.size; i++)
        if (clmath_is_text(&map->via.map.ptr[i].key, key))
            return &map->via.map.ptr[i].val;
    return NULL;
}

bool clmath_unpack_double(const msgpack_object *object, double *out) {
    switch (object ? object->type : MSGPACK_OBJECT_NIL) {
    case MSGPACK_OBJECT_POSITIVE_INTEGER:
        *out = (double)object->via.u64;
        return true;
    case MSGPACK_OBJECT_NEGATIVE_INTEGER:
        *out = (double)object->via.i64;
        return true;
    case MSGPACK_OBJECT_FLOAT32:
    case MSGPACK_OBJECT_FLOAT64:
        *out = object->via.f64;
        return true;
    default:
        return false;
    }
}

bool clmath_unpack_integer(const msgpack_object *object, int64_t *out) {
    const double exact_up_to = 0x1p53;
    double value;
    if (!clmath_unpack_double(object, &value) || !(value > -exact_up_to && value < exact_up_to))
        return false;
    *out = (int64_t)value;
    return (double)*out == value;
}
