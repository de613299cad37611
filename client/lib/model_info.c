/* What the daemon says about its models. */
#include "client/lib/check.h"
#include "client/lib/model.h"
#include "proto/array.h"
#include "proto/cleanup.h"
#include "proto/pack.h"

#include <string.h>

static clmath_status read_block(const msgpack_object *map, int64_t dim, clmath_block *block,
                                clmath_error *err) {
    clmath_array type = { 0 };
    CLMATH_TRY(clmath_reply_text(map, "name", &block->name, err));
    CLMATH_TRY(clmath_reply_integer(map, "offset", &block->offset, err));
    CLMATH_TRY(clmath_reply_shape(map, &type, err));
    block->length = clmath_array_count(&type);
    block->rank = type.rank;
    memcpy(block->shape, type.shape, sizeof block->shape);
    return block->offset + block->length <= dim ? CLMATH_OK : clmath_reply_lacks(err, "layout");
}

static clmath_status read_layout(const msgpack_object *map, clmath_model_info *info,
                                 clmath_error *err) {
    msgpack_object_array list;
    CLMATH_TRY(clmath_reply_list(map, "layout", &list, err));
    clmath_block *blocks = calloc(list.size + 1, sizeof *blocks);
    if (!blocks)
        return clmath_out_of_memory(err, "a model");
    info->layout = blocks;
    info->block_count = list.size;
    for (uint32_t i = 0; i < list.size; i++)
        CLMATH_TRY(read_block(&list.ptr[i], info->dim, &blocks[i], err));
    return CLMATH_OK;
}

static clmath_status read_names(const msgpack_object *map, clmath_model_info *info,
                                clmath_error *err) {
    msgpack_object_array list;
    CLMATH_TRY(clmath_reply_list(map, "names", &list, err));
    const char **names = calloc(list.size + 1, sizeof *names);
    if (!names)
        return clmath_out_of_memory(err, "a model");
    info->names = names;
    info->name_count = list.size;
    for (uint32_t i = 0; i < list.size; i++)
        CLMATH_TRY(clmath_reply_copy_text(&list.ptr[i], "names", &names[i], err));
    return CLMATH_OK;
}

static void list_freep(clmath_model_info **first) {
    clmath_glm_list_free(*first);
}

clmath_status clmath_model_info_new(const msgpack_object *map, clmath_model_info **out,
                                    clmath_error *err) {
    CLMATH_CLEANUP(list_freep) clmath_model_info *info = calloc(1, sizeof *info);
    if (!info)
        return clmath_out_of_memory(err, "a model");
    int64_t number;
    CLMATH_TRY(clmath_reply_integer(map, "model", &number, err));
    if (number > INT32_MAX)
        return clmath_reply_lacks(err, "model");
    info->number = (int32_t)number;
    CLMATH_TRY(clmath_reply_text(map, "digest", &info->digest, err));
    CLMATH_TRY(clmath_reply_text(map, "family", &info->family, err));
    CLMATH_TRY(clmath_reply_integer(map, "rows", &info->rows, err));
    CLMATH_TRY(clmath_reply_integer(map, "columns", &info->columns, err));
    CLMATH_TRY(clmath_reply_integer(map, "dim", &info->dim, err));
    CLMATH_TRY(read_layout(map, info, err));
    if (clmath_find_field(map, "note"))
        CLMATH_TRY(clmath_reply_text(map, "note", &info->note, err));
    *out = CLMATH_TAKE(info);
    return CLMATH_OK;
}

clmath_status clmath_glm_list(clmath_client *client, clmath_model_info **out, clmath_error *err) {
    const msgpack_object *reply;
    msgpack_object_array models;
    CLMATH_TRY(clmath_client_ask(client, "glm.list", &reply, err));
    CLMATH_TRY(clmath_reply_list(reply, "models", &models, err));

    CLMATH_CLEANUP(list_freep) clmath_model_info *first = NULL;
    clmath_model_info **end = &first;
    for (uint32_t i = 0; i < models.size; i++, end = &(*end)->next) {
        CLMATH_TRY(clmath_model_info_new(&models.ptr[i], end, err));
        CLMATH_TRY(read_names(&models.ptr[i], *end, err));
    }
    *out = CLMATH_TAKE(first);
    return CLMATH_OK;
}

void clmath_glm_list_free(clmath_model_info *first) {
    for (clmath_model_info *next; first; first = next) {
        next = first->next;
        for (size_t i = 0; i < first->block_count; i++)
            free((char *)first->layout[i].name);
        for (size_t i = 0; i < first->name_count; i++)
            free((char *)first->names[i]);
        free((void *)first->layout);
        free((void *)first->names);
        free((char *)first->digest);
        free((char *)first->family);
        free((char *)first->note);
        free(first);
    }
}
