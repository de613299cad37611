/* What msgpack-c lacks for maps with text keys. Packers write through a callback; one that can
 * fail should remember so, since these functions do not report it. */
#pragma once

#include <msgpack.h>
#include <stdbool.h>

void clmath_pack_text(msgpack_packer *packer, const char *text);

/* A map's key and its value. */
void clmath_pack_text_field(msgpack_packer *packer, const char *key, const char *text);
void clmath_pack_integer_field(msgpack_packer *packer, const char *key, int64_t value);
void clmath_pack_double_field(msgpack_packer *packer, const char *key, double value);
void clmath_pack_bool_field(msgpack_packer *packer, const char *key, bool value);

bool clmath_is_text(const msgpack_object *object, const char *text);

/* NULL if the key is not there, or if `map` is NULL or no map. */
const msgpack_object *clmath_find_field(const msgpack_object *map, const char *key);

/* These are false if the object is NULL or of another kind. Whole doubles serve as integers. */
bool clmath_unpack_double(const msgpack_object *object, double *out);
bool clmath_unpack_integer(const msgpack_object *object, int64_t *out);
