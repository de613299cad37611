/* Reads what the descriptions of models and programs have in common. What these functions set is
 * to be freed even if they fail. */
#pragma once

#include "client/lib/reply.h"

#include <clmath/client.h>

clmath_status clmath_reply_number(const msgpack_object *map, const char *key, int32_t *out,
                                  clmath_error *err);

/* Blocks that lie in a theta of length `dim`; or, for CLMATH_NO_THETA, that have no offsets. */
#define CLMATH_NO_THETA INT64_MAX
clmath_status clmath_reply_blocks(const msgpack_object *map, const char *key, int64_t dim,
                                  const clmath_block **out, size_t *count, clmath_error *err);
void clmath_blocks_free(const clmath_block *blocks, size_t count);

clmath_status clmath_reply_names(const msgpack_object *map, const char *const **out, size_t *count,
                                 clmath_error *err);
void clmath_names_free(const char *const *names, size_t count);
