#include "daemon/methods/arguments.h"

#include "daemon/family/family.h"
#include "daemon/text.h"
#include "proto/pack.h"

const char *argument_kind_text(enum argument_kind kind) {
    static const char *const texts[] = {
        [ARG_FLAG] = "true or false",
        [ARG_COUNT] = "a whole number from 0",
        [ARG_TEXT] = "text",
        [ARG_NAME] = "a name",
        [ARG_LONG_TEXT] = "text",
        [ARG_LIST] = "a list",
        [ARG_MAP] = "a map",
        [ARG_VALUE] = "an array, a number or a list",
        [ARG_OPERAND] = "a matrix's name, an array, a number or a list",
        [ARG_STACK] = "an array, or its place in the window",
        [ARG_FAMILY] = "text, or a map with a definition",
        [ARG_FAMILY_DATA] = "a matrix's name, an array, a number or a list",
        [ARG_PARAMETER] = "a matrix's name, an array, a number or a list",
    };
    return texts[kind];
}

static bool is_of_kind(const msgpack_object *value, enum argument_kind kind) {
    double number;
    int64_t count;
    switch (kind) {
    case ARG_FLAG:
        return value->type == MSGPACK_OBJECT_BOOLEAN;
    case ARG_COUNT:
        return clmath_unpack_integer(value, &count) && count >= 0;
    case ARG_TEXT:
    case ARG_NAME:
    case ARG_LONG_TEXT:
        return value->type == MSGPACK_OBJECT_STR;
    case ARG_FAMILY:
        return value->type == MSGPACK_OBJECT_STR || value->type == MSGPACK_OBJECT_MAP;
    case ARG_LIST:
        return value->type == MSGPACK_OBJECT_ARRAY;
    case ARG_MAP:
    case ARG_STACK:
        return value->type == MSGPACK_OBJECT_MAP;
    default:
        return value->type == MSGPACK_OBJECT_MAP || value->type == MSGPACK_OBJECT_ARRAY ||
               clmath_unpack_double(value, &number) ||
               (kind != ARG_VALUE && value->type == MSGPACK_OBJECT_STR);
    }
}

static clmath_status check_text(const msgpack_object *string, const char *what, size_t most_bytes,
                                clmath_error *err) {
    const msgpack_object_str *text = &string->via.str;
    if (string->type != MSGPACK_OBJECT_STR)
        return clmath_fail(err, CLMATH_E_INVALID, "%s must be text", what);
    if (text->size == 0 || text->size > most_bytes)
        return clmath_fail(err, CLMATH_E_INVALID, "%s has %u bytes, but must have 1 to %d", what,
                           text->size, CLMATH_MAX_NAME_BYTES);
    if (!text_is_printable(text->ptr, text->size))
        return clmath_fail(err, CLMATH_E_INVALID,
                           "%s is '%s', but must be UTF-8 without control characters", what,
                           quoted(string).text);
    return CLMATH_OK;
}

clmath_status text_read(const msgpack_object *string, const char *what, struct text *out,
                        clmath_error *err) {
    CLMATH_TRY(check_text(string, what, sizeof out->text - 1, err));
    memcpy(out->text, string->via.str.ptr, string->via.str.size);
    out->text[string->via.str.size] = '\0';
    return CLMATH_OK;
}

clmath_status name_read(const msgpack_object *string, const char *what, struct text *out,
                        clmath_error *err) {
    CLMATH_TRY(check_text(string, what, CLMATH_MAX_NAME_BYTES, err));
    if (memchr(string->via.str.ptr, '/', string->via.str.size))
        return clmath_fail(err, CLMATH_E_INVALID,
                           "the name '%s' has a '/', which is kept for user/name",
                           quoted(string).text);
    return text_read(string, what, out, err);
}

static clmath_status check_value(const msgpack_object_kv *field, enum argument_kind kind,
                                 const char *owner, clmath_error *err) {
    const msgpack_object *value = &field->val;
    if (value->type == MSGPACK_OBJECT_NIL)
        return CLMATH_OK;
    const struct quoted name = quoted(&field->key);
    if (!is_of_kind(value, kind))
        return clmath_fail(err, CLMATH_E_INVALID, "in %s, %s must be %s", owner, name.text,
                           argument_kind_text(kind));
    const bool names_family = kind == ARG_FAMILY && value->type == MSGPACK_OBJECT_STR;
    if (names_family && value->via.str.size && memchr(value->via.str.ptr, '=', value->via.str.size))
        return clmath_fail(err, CLMATH_E_INVALID,
                           "in %s, family is a name; give a definition as {\"definition\": TEXT}",
                           owner);
    if (kind == ARG_TEXT || names_family)
        return check_text(value, name.text, sizeof(struct text) - 1, err);
    struct text unused;
    return kind == ARG_NAME ? name_read(value, name.text, &unused, err) : CLMATH_OK;
}

/* Checking for repeats takes the square of the number of arguments. */
static bool may_be_declared(const msgpack_object *map) {
    enum { MOST_FIELDS = 128 };
    const msgpack_object *family = map->via.map.size > MOST_FIELDS ? NULL : argument(map, "family");
    return family && family->type == MSGPACK_OBJECT_MAP;
}

static bool answers_to(const struct argument *described, const msgpack_object *map,
                       const msgpack_object *key) {
    if (described->kind < ARG_FAMILY_DATA)
        return clmath_is_text(key, described->name);
    return may_be_declared(map) ||
           (described->kind == ARG_PARAMETER ? family_has_parameter
                                             : family_has_data)(NULL, quoted(key).text);
}

/* One of that very name comes before the family's, which may answer to any. */
static const struct argument *find_argument(const struct argument *described,
                                            const msgpack_object *map, const msgpack_object *key) {
    const struct argument *found = NULL;
    for (; described->name; described++)
        if ((!found || described->kind < ARG_FAMILY_DATA) && answers_to(described, map, key))
            found = described;
    return found;
}

static clmath_status refuse_unknown(const struct argument *described, const msgpack_object *key,
                                    const char *owner, clmath_error *err) {
    char known[256] = "";
    for (; described->name; described++)
        list_append(known, sizeof known, described->name);
    return clmath_fail(err, CLMATH_E_INVALID, "%s has no argument '%s'; it takes %s", owner,
                       quoted(key).text, known[0] ? known : "none");
}

static clmath_status check_field(const struct argument *described, const msgpack_object *map,
                                 const msgpack_object_kv *field, const char *owner,
                                 clmath_error *err) {
    if (field->key.type != MSGPACK_OBJECT_STR)
        return clmath_fail(err, CLMATH_E_INVALID, "in %s, the names of arguments must be text",
                           owner);
    const struct argument *it = find_argument(described, map, &field->key);
    if (!it)
        return refuse_unknown(described, &field->key, owner, err);
    for (const msgpack_object_kv *earlier = map->via.map.ptr; earlier < field; earlier++)
        if (msgpack_object_equal(earlier->key, field->key))
            return clmath_fail(err, CLMATH_E_INVALID, "in %s, %s is given twice", owner,
                               quoted(&field->key).text);
    return check_value(field, it->kind, owner, err);
}

clmath_status arguments_check(const struct argument *described, const msgpack_object *map,
                              const char *owner, clmath_error *err) {
    if (map && map->type != MSGPACK_OBJECT_MAP)
        return clmath_fail(err, CLMATH_E_INVALID, "%s must be a map", owner);
    for (uint32_t i = 0; map && i < map->via.map.size; i++)
        CLMATH_TRY(check_field(described, map, &map->via.map.ptr[i], owner, err));
    for (; described->name; described++)
        if (described->presence == REQUIRED && !argument(map, described->name))
            return clmath_fail(err, CLMATH_E_INVALID, "%s needs the argument %s", owner,
                               described->name);
    return CLMATH_OK;
}

const msgpack_object *argument(const msgpack_object *map, const char *name) {
    const msgpack_object *value = clmath_find_field(map, name);
    return value && value->type != MSGPACK_OBJECT_NIL ? value : NULL;
}

bool argument_flag(const msgpack_object *map, const char *name, bool otherwise) {
    const msgpack_object *value = argument(map, name);
    return value ? value->via.boolean : otherwise;
}

int64_t argument_count(const msgpack_object *map, const char *name, int64_t otherwise) {
    int64_t count;
    return clmath_unpack_integer(argument(map, name), &count) ? count : otherwise;
}

struct text argument_text(const msgpack_object *map, const char *name) {
    struct text out = { "" };
    const msgpack_object *value = argument(map, name);
    if (value)
        memcpy(out.text, value->via.str.ptr, value->via.str.size);
    return out;
}
