/* A copy of a reply, flattened into values by name. */
#pragma once

#include <clmath/client.h>
#include <msgpack.h>

clmath_status clmath_result_new(const msgpack_object *map, clmath_result **out, clmath_error *err);
