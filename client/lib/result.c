#include "client/lib/result.h"

#include "client/common/check.h"
#include "client/common/handles.h"
#include "client/lib/pieces.h"
#include "client/lib/reply.h"
#include "proto/array.h"
#include "proto/pack.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

struct entry {
    char *name;
    const char *text;   /* one of these two is set */
    clmath_array array; /* owns its data */
};

struct clmath_result {
    struct clmath_buffer entries;
};

static struct entry *entry_at(const clmath_result *result, size_t index) {
    return (struct entry *)result->entries.data + index;
}

static bool is_array(const msgpack_object *object) {
    const msgpack_object *data = clmath_find_field(object, "data");
    return data && data->type == MSGPACK_OBJECT_BIN;
}

static clmath_status fill_entry(struct entry *entry, const msgpack_object *value,
                                clmath_error *err) {
    if (value->type == MSGPACK_OBJECT_STR)
        return clmath_reply_copy_text(value, entry->name, &entry->text, err);

    double number;
    clmath_array array = { .data = &number };
    if (value->type == MSGPACK_OBJECT_BOOLEAN)
        number = value->via.boolean;
    else if (!clmath_unpack_double(value, &number) &&
             clmath_unpack_array(value, entry->name, &array, NULL) != CLMATH_OK)
        return clmath_reply_lacks(err, entry->name);
    entry->array = array;
    CLMATH_TRY(clmath_array_allocate(&entry->array, err));
    memcpy((void *)entry->array.data, array.data, clmath_array_bytes(&array));
    return CLMATH_OK;
}

static clmath_status add_entry(clmath_result *result, const char *name, const msgpack_object *value,
                               clmath_error *err) {
    if (!clmath_buffer_append(&result->entries, &(struct entry){ 0 }, sizeof(struct entry)))
        return clmath_out_of_memory(err, "a reply");
    struct entry *entry = entry_at(result, clmath_result_count(result) - 1);
    entry->name = strdup(name);
    return entry->name ? fill_entry(entry, value, err) : clmath_out_of_memory(err, "a reply");
}

static clmath_status add_value(clmath_result *result, const char *path, const msgpack_object *value,
                               clmath_error *err);

static clmath_status add_child(clmath_result *result, const char *path, msgpack_object_str key,
                               const msgpack_object *value, clmath_error *err) {
    char *joined;
    if (asprintf(&joined, "%s%s%.*s", path, *path ? "." : "", (int)key.size, key.ptr) < 0)
        return clmath_out_of_memory(err, "a reply");
    const clmath_status status = add_value(result, joined, value, err);
    free(joined);
    return status;
}

static clmath_status add_map(clmath_result *result, const char *path, msgpack_object_map map,
                             clmath_error *err) {
    for (uint32_t i = 0; i < map.size; i++) {
        if (map.ptr[i].key.type != MSGPACK_OBJECT_STR)
            return clmath_reply_lacks(err, "key");
        CLMATH_TRY(add_child(result, path, map.ptr[i].key.via.str, &map.ptr[i].val, err));
    }
    return CLMATH_OK;
}

static clmath_status add_list(clmath_result *result, const char *path, msgpack_object_array list,
                              clmath_error *err) {
    for (uint32_t i = 0; i < list.size; i++) {
        char digits[16];
        const uint32_t length = (uint32_t)snprintf(digits, sizeof digits, "%u", i + 1);
        const msgpack_object_str key = { .size = length, .ptr = digits };
        CLMATH_TRY(add_child(result, path, key, &list.ptr[i], err));
    }
    return CLMATH_OK;
}

/* The wire's limit on nesting bounds the recursion. */
static clmath_status add_value(clmath_result *result, const char *path, const msgpack_object *value,
                               clmath_error *err) {
    if (value->type == MSGPACK_OBJECT_NIL)
        return CLMATH_OK;
    if (value->type == MSGPACK_OBJECT_ARRAY)
        return add_list(result, path, value->via.array, err);
    if (value->type == MSGPACK_OBJECT_MAP && !is_array(value))
        return add_map(result, path, value->via.map, err);
    return add_entry(result, path, value, err);
}

clmath_status clmath_result_new(const msgpack_object *map, clmath_result **out, clmath_error *err) {
    CLMATH_CLEANUP(clmath_result_freep) clmath_result *result = calloc(1, sizeof *result);
    if (!result)
        return clmath_out_of_memory(err, "a reply");
    CLMATH_TRY(add_map(result, "", map->via.map, err));
    *out = CLMATH_TAKE(result);
    return CLMATH_OK;
}

void clmath_result_free(clmath_result *result) {
    if (!result)
        return;
    for (size_t i = 0; i < clmath_result_count(result); i++) {
        struct entry *entry = entry_at(result, i);
        free(entry->name);
        free((char *)entry->text);
        clmath_array_free(&entry->array);
    }
    clmath_buffer_release(&result->entries);
    free(result);
}

size_t clmath_result_count(const clmath_result *result) {
    return result->entries.size / sizeof(struct entry);
}

const char *clmath_result_name(const clmath_result *result, size_t index) {
    return index < clmath_result_count(result) ? entry_at(result, index)->name : NULL;
}

static const struct entry *find(const clmath_result *result, const char *name) {
    for (size_t i = 0; name && i < clmath_result_count(result); i++)
        if (strcmp(entry_at(result, i)->name, name) == 0)
            return entry_at(result, i);
    return NULL;
}

const char *clmath_result_text(const clmath_result *result, const char *name) {
    const struct entry *entry = find(result, name);
    return entry ? entry->text : NULL;
}

const clmath_array *clmath_result_array(const clmath_result *result, const char *name) {
    const struct entry *entry = find(result, name);
    return entry && !entry->text ? &entry->array : NULL;
}

double clmath_result_number(const clmath_result *result, const char *name) {
    const clmath_array *array = clmath_result_array(result, name);
    if (!array || array->rank != 0 || array->dtype != CLMATH_F64)
        return NAN;
    return *(const double *)array->data;
}
