#include "daemon/methods/operands.h"

#include "daemon/text.h"

static clmath_status read_resident(const struct call *call, const msgpack_object *string,
                                   const char *what, struct operand *out, clmath_error *err) {
    struct text name;
    struct entry *entry;
    CLMATH_TRY(text_read(string, what, &name, err));
    CLMATH_TRY(store_find(&call->service->store, call->caller, name.text, &entry, err));
    out->matrix = matrix_ref(entry->matrix);
    out->array = entry->matrix->type;
    return CLMATH_OK;
}

static bool is_list(const msgpack_object *object) {
    return object->type == MSGPACK_OBJECT_ARRAY;
}

/* The first row of a list says what all have to be. */
static clmath_status measure_list(const msgpack_object *object, const char *what,
                                  clmath_array *type, clmath_error *err) {
    if (!is_list(object))
        return CLMATH_OK;
    const msgpack_object_array *rows = &object->via.array;
    *type = (clmath_array){ .rank = 1, .order = CLMATH_ROW_MAJOR, .shape = { rows->size } };
    if (rows->size == 0 || !is_list(&rows->ptr[0]))
        return CLMATH_OK;
    type->rank = 2;
    type->shape[1] = rows->ptr[0].via.array.size;
    for (uint32_t i = 1; i < rows->size; i++) {
        if (!is_list(&rows->ptr[i]))
            return clmath_fail(err, CLMATH_E_INVALID, "row 1 of %s is a list, but row %u is not",
                               what, i + 1);
        if (rows->ptr[i].via.array.size != type->shape[1])
            return clmath_fail(err, CLMATH_E_SHAPE,
                               "row %u of %s has %u values, but row 1 has %" PRId64, i + 1, what,
                               rows->ptr[i].via.array.size, type->shape[1]);
    }
    return CLMATH_OK;
}

static clmath_status read_plain(const msgpack_object *object, const char *what, struct operand *out,
                                clmath_error *err) {
    clmath_array *array = &out->array;
    CLMATH_TRY(measure_list(object, what, array, err));
    double *values = malloc(MAX(clmath_array_bytes(array), sizeof *values));
    array->data = out->storage = values;
    CLMATH_TRY(ALLOCATED(values, err));

    for (int64_t row = 0; row < clmath_array_rows(array); row++) {
        const msgpack_object *cells = array->rank > 0 ? &object->via.array.ptr[row] : object;
        for (int64_t column = 0; column < clmath_array_columns(array); column++) {
            const msgpack_object *cell = array->rank > 1 ? &cells->via.array.ptr[column] : cells;
            if (!clmath_unpack_double(cell, values++))
                return clmath_fail(err, CLMATH_E_INVALID,
                                   "%s has something other than a number in row %" PRId64
                                   ", column %" PRId64,
                                   what, row + 1, column + 1);
        }
    }
    return CLMATH_OK;
}

static clmath_status read_any(const struct call *call, const msgpack_object *object,
                              const char *what, struct operand *out, clmath_error *err) {
    *out = (struct operand){ .is_given = object };
    if (!object)
        return CLMATH_OK;
    if (object->type == MSGPACK_OBJECT_STR)
        return read_resident(call, object, what, out, err);
    if (object->type == MSGPACK_OBJECT_MAP)
        return clmath_unpack_array(object, what, &out->array, err);
    return read_plain(object, what, out, err);
}

static clmath_status check_dense(const struct operand *operand, const msgpack_object *object,
                                 const char *what, clmath_error *err) {
    if (operand_sparse(operand))
        return clmath_fail(err, CLMATH_E_INVALID,
                           "%s is the sparse matrix '%s', but must be dense; a sparse one serves "
                           "only as the columns of a model",
                           what, quoted(object).text);
    return CLMATH_OK;
}

clmath_status operand_read(const struct call *call, const msgpack_object *object, const char *what,
                           struct operand *out, clmath_error *err) {
    CLMATH_TRY(read_any(call, object, what, out, err));
    return check_dense(out, object, what, err);
}

clmath_status operand_read_real_or_sparse(const struct call *call, const msgpack_object *map,
                                          const char *name, const char *what, struct operand *out,
                                          clmath_error *err) {
    CLMATH_TRY(read_any(call, argument(map, name), what, out, err));
    if (out->array.dtype == CLMATH_C128)
        return clmath_fail(err, CLMATH_E_INVALID, "%s is complex, but must be real", what);
    return CLMATH_OK;
}

clmath_status operand_read_real(const struct call *call, const msgpack_object *map,
                                const char *name, const char *what, struct operand *out,
                                clmath_error *err) {
    CLMATH_TRY(operand_read_real_or_sparse(call, map, name, what, out, err));
    return check_dense(out, argument(map, name), what, err);
}

clmath_status range_read(const struct call *call, int64_t rows, const char *whose, int64_t *first,
                         int64_t *count, clmath_error *err) {
    *first = argument_count(call->arguments, "first", 0);
    *count = argument_count(call->arguments, "count", MAX(rows - *first, 0));
    if (*first + *count > rows)
        return clmath_fail(err, CLMATH_E_SHAPE,
                           "first is %" PRId64 " and count is %" PRId64 ", but %s has %" PRId64
                           " rows",
                           *first, *count, whose, rows);
    return CLMATH_OK;
}

struct listing listing_read(const msgpack_object *arguments) {
    return (struct listing){ .replace = argument_flag(arguments, "replace", false),
                             .is_shared = argument_flag(arguments, "share", false),
                             .is_temporary = argument_flag(arguments, "temporary", false) };
}
