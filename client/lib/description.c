#include "client/lib/description.h"

#include "client/common/check.h"
#include "proto/array.h"

#include <stdlib.h>
#include <string.h>

clmath_status clmath_reply_number(const msgpack_object *map, const char *key, int32_t *out,
                                  clmath_error *err) {
    int64_t number;
    CLMATH_TRY(clmath_reply_integer(map, key, &number, err));
    if (number > INT32_MAX)
        return clmath_reply_lacks(err, key);
    *out = (int32_t)number;
    return CLMATH_OK;
}

static clmath_status read_block(const msgpack_object *map, int64_t dim, clmath_block *block,
                                clmath_error *err) {
    clmath_array type = { 0 };
    CLMATH_TRY(clmath_reply_text(map, "name", &block->name, err));
    if (dim != CLMATH_NO_THETA)
        CLMATH_TRY(clmath_reply_integer(map, "offset", &block->offset, err));
    CLMATH_TRY(clmath_reply_shape(map, &type, err));
    block->length = clmath_array_count(&type);
    block->rank = type.rank;
    memcpy(block->shape, type.shape, sizeof block->shape);
    return CLMATH_OK;
}

clmath_status clmath_reply_blocks(const msgpack_object *map, const char *key, int64_t dim,
                                  const clmath_block **out, size_t *count, clmath_error *err) {
    msgpack_object_array list;
    CLMATH_TRY(clmath_reply_list(map, key, &list, err));
    clmath_block *blocks = calloc(list.size + 1, sizeof *blocks);
    if (!blocks)
        return clmath_out_of_memory(err, "a reply");
    *out = blocks;
    *count = list.size;
    for (uint32_t i = 0; i < list.size; i++) {
        CLMATH_TRY(read_block(&list.ptr[i], dim, &blocks[i], err));
        if (blocks[i].length > dim - blocks[i].offset)
            return clmath_reply_lacks(err, key);
    }
    return CLMATH_OK;
}

void clmath_blocks_free(const clmath_block *blocks, size_t count) {
    for (size_t i = 0; i < count; i++)
        free((char *)blocks[i].name);
    free((void *)blocks);
}

clmath_status clmath_reply_names(const msgpack_object *map, const char *const **out, size_t *count,
                                 clmath_error *err) {
    msgpack_object_array list;
    CLMATH_TRY(clmath_reply_list(map, "names", &list, err));
    const char **names = calloc(list.size + 1, sizeof *names);
    if (!names)
        return clmath_out_of_memory(err, "a reply");
    *out = names;
    *count = list.size;
    for (uint32_t i = 0; i < list.size; i++)
        CLMATH_TRY(clmath_reply_copy_text(&list.ptr[i], "names", &names[i], err));
    return CLMATH_OK;
}

void clmath_names_free(const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        free((char *)names[i]);
    free((void *)names);
}
