#include "client/table/json_value.h"

#include "client/table/number.h"
#include "proto/error.h"
#include "proto/macros.h"

#include <inttypes.h>

struct place {
    char text[sizeof(struct text_excerpt) + 80];
};

/* "'X', row 2, column 3", down to the item at `depth`. */
static struct place place_of(const struct json_value *value, int depth) {
    struct place out;
    const char *name = value->name.text;
    int length = *name ? snprintf(out.text, sizeof out.text, "'%s'", name)
                       : snprintf(out.text, sizeof out.text, "the data");
    for (int i = 0; i < depth; i++)
        length += snprintf(out.text + length, sizeof out.text - (size_t)length, ", %s %" PRId64,
                           i == 0 ? "row" : "column", value->index[i]);
    return out;
}

static bool is_used(const struct json_value *value, int depth) {
    return depth < 2 || value->picks->count == 0 ||
           columns_include(value->picks, (size_t)value->index[1] - 1);
}

static clmath_status refuse_scalar(const struct json_value *value, const struct json_event *event,
                                   int depth, enum number_kind kind, clmath_error *err) {
    char text[2 * sizeof(struct text_excerpt)];
    snprintf(text, sizeof text, "%.*s", (int)MIN(event->length, sizeof text), event->text);
    return clmath_fail(
        err, CLMATH_E_DATA, "%s: '%s' %s", place_of(value, depth).text, text_excerpt(text).text,
        kind == NUMBER_OK ? "is text; write numbers without quotes" : number_complaint(kind));
}

static clmath_status add_scalar(struct json_value *value, const struct json_event *event, int depth,
                                clmath_error *err) {
    if (depth < value->array.rank)
        return clmath_fail(err, CLMATH_E_SHAPE, "%s: this is a single value, but row 1 is a list",
                           place_of(value, depth).text);
    struct number number;
    const enum number_kind kind = number_parse(event->text, event->length, &number);
    if ((kind != NUMBER_OK || event->kind == JSON_STRING) && is_used(value, depth))
        return refuse_scalar(value, event, depth, kind, err);
    return spool_write(value->spool, &number.value, sizeof number.value, err);
}

static clmath_status open_list(struct json_value *value, int depth, clmath_error *err) {
    if (depth == 2)
        return clmath_fail(err, CLMATH_E_SHAPE,
                           "%s: this is a list, and a matrix has 2 dimensions at most",
                           place_of(value, depth).text);
    if (depth == 1 && value->index[0] > 1 && value->array.rank < 2)
        return clmath_fail(err, CLMATH_E_SHAPE, "%s: this is a list, but row 1 is a single value",
                           place_of(value, depth).text);
    value->array.rank = depth + 1;
    value->index[depth] = 0;
    return CLMATH_OK;
}

static clmath_status close_list(struct json_value *value, int depth, clmath_error *err) {
    const int64_t length = value->index[depth], first = value->array.shape[1];
    if (depth == 1 && value->index[0] > 1 && length != first)
        return clmath_fail(err, CLMATH_E_SHAPE,
                           "%s: it has %" PRId64 " value%s, but row 1 has %" PRId64,
                           place_of(value, depth).text, length, length == 1 ? "" : "s", first);
    value->array.shape[depth] = length;
    return CLMATH_OK;
}

clmath_status json_value_add(struct json_value *value, const struct json_event *event, int depth,
                             clmath_error *err) {
    if (event->kind == JSON_END)
        return close_list(value, depth, err);
    if (depth > 0)
        value->index[depth - 1]++;
    if (event->kind == JSON_OBJECT)
        return clmath_fail(err, CLMATH_E_DATA,
                           "%s: this is an object, but a matrix is a list of lists of numbers",
                           place_of(value, depth).text);
    if (event->kind == JSON_ARRAY)
        return open_list(value, depth, err);
    return add_scalar(value, event, depth, err);
}
