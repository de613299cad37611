/* Columns in memory as a source of rows. */
#include "client/common/check.h"
#include "client/common/handles.h"
#include "client/common/locale.h"
#include "client/fit/formula/coder.h"
#include "client/fit/formula/communicator.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

struct column_source {
    struct source source;
    clmath_data data;
    int64_t dropped;
};

static const clmath_column *columns_of(struct source *source) {
    return CONTAINER_OF(source, struct column_source, source)->data.columns;
}

static clmath_status find(struct source *source, const char *name, size_t *out, clmath_error *err) {
    struct text_nearest nearest = { .wanted = name };
    size_t found = 0;
    for (size_t i = 0; i < source->width; i++) {
        if (strcmp(columns_of(source)[i].name, name) != 0)
            continue;
        if (found++)
            return clmath_fail(err, CLMATH_E_INVALID,
                               "'%s' could be column %zu or column %zu; rename one",
                               text_excerpt(name).text, *out + 1, i + 1);
        *out = i;
    }
    for (size_t i = 0; !found && i < source->width; i++)
        text_nearest_offer(&nearest, columns_of(source)[i].name);
    return found ? CLMATH_OK
                 : clmath_fail(err, CLMATH_E_NOT_FOUND,
                               "the data have no column '%s'; the nearest is '%s'",
                               text_excerpt(name).text, nearest.name.text);
}

static clmath_status name_of(struct source *source, size_t column, const char **out,
                             clmath_error *err) {
    *out = columns_of(source)[column].name;
    if (!**out || !text_is_utf8(*out))
        return clmath_fail(err, CLMATH_E_INVALID, "the name of column %zu is empty or not UTF-8",
                           column + 1);
    return find(source, *out, &column, err);
}

static clmath_status prepare(struct field *field, const clmath_column *column, int64_t rows,
                             clmath_error *err) {
    char what[sizeof(struct text_excerpt) + 16];
    snprintf(what, sizeof what, "the column '%s'", text_excerpt(column->name).text);
    field->in_memory = true;
    if (column->type > CLMATH_ORDERED_CODES || (!column->values && rows > 0))
        return clmath_fail(err, CLMATH_E_INVALID, "%s has an unknown type, or no values", what);
    if (column->type < CLMATH_CODES || field->variable.role == FIELD_PAIR)
        return CLMATH_OK;
    field->is_ordered = column->type == CLMATH_ORDERED_CODES;
    return levels_index(column->levels, what, &field->order, err);
}

/* NaN where it is missing, and 0 for any text that is not. */
static double number_at(const clmath_column *column, int64_t row) {
    if (column->type == CLMATH_NUMBERS)
        return ((const double *)column->values)[row];
    if (column->type == CLMATH_TEXT) {
        const char *text = ((const char *const *)column->values)[row];
        return text && *text ? 0 : NAN;
    }
    const int32_t code = ((const int32_t *)column->values)[row];
    return code < 0 ? NAN : (double)code;
}

static const char *text_at(const clmath_column *column, int64_t row, struct number_text *room) {
    const double number = number_at(column, row);
    if (column->type == CLMATH_NUMBERS)
        *room = number_format(number + 0.0);
    return column->type == CLMATH_NUMBERS    ? room->text
           : column->type == CLMATH_TEXT     ? ((const char *const *)column->values)[row]
           : column->type == CLMATH_LOGICALS ? (number ? "TRUE" : "FALSE")
                                             : column->levels.items[(size_t)number];
}

static clmath_status check_value(const struct field *field, const clmath_column *column,
                                 int64_t row, double number, clmath_error *err) {
    const double end = column->type == CLMATH_LOGICALS ? 2
                       : column->type >= CLMATH_CODES  ? (double)column->levels.count
                                                       : INFINITY;
    if (fabs(number) < end || (isinf(number) && field->variable.role == FIELD_BOUND))
        return CLMATH_OK;
    const struct text_line place = field_place(field, row + 1);
    if (isnan(number))
        return clmath_fail(err, CLMATH_E_DATA,
                           "%s: the value is missing; fill it in, or give --drop-incomplete to "
                           "leave out such rows",
                           place.text);
    return clmath_fail(err, CLMATH_E_DATA, "%s: %s is %s", place.text, number_format(number).text,
                       isinf(end) ? "not a finite number"
                       : column->type == CLMATH_LOGICALS
                           ? "neither 0 nor 1"
                           : "the code of no level; they count from 0");
}

static clmath_status start(struct field *field, const clmath_column *column, int64_t row,
                           clmath_error *err) {
    /* For a binary response, TRUE is just 1. */
    const bool is_logical = column->type == CLMATH_LOGICALS && field->variable.role != FIELD_BINARY;
    const enum number_form form = column->type < CLMATH_TEXT ? FORM_PLAIN : FORM_TEXT;
    struct number_text room;
    const struct first_cell first = { row + 1, is_logical ? FORM_LOGICAL : form,
                                      text_excerpt(text_at(column, row, &room)) };
    if (first.form != FORM_TEXT || rules_of(field)->use != FOR_OPERAND ||
        field->variable.role == FIELD_CENSORING)
        return field_start(field, first, err);
    clmath_describe(err, CLMATH_E_DATA, "%s: '%s' is text, and not a number",
                    field_place(field, first.line).text, first.text.text);
    return field_advise(field, err);
}

static clmath_status read_value(struct field *field, const clmath_column *column, int64_t row,
                                const double *values, double *out, clmath_error *err) {
    *out = number_at(column, row);
    CLMATH_TRY(check_value(field, column, row, *out, err));
    if (!field->first.line)
        CLMATH_TRY(start(field, column, row, err));
    if (field->variable.role == FIELD_PAIR)
        return field_encode_pair(field, row + 1, values, out, err);
    struct number_text room;
    if (field->variable.role == FIELD_CENSORING)
        return field_check_censoring(field, row + 1, text_at(column, row, &room), out, err);
    if (!field_takes_text(field))
        return CLMATH_OK;
    const size_t known = field->values.count;
    size_t code = known;
    if (column->type != CLMATH_TEXT)
        CLMATH_TRY(
            dictionary_add(&field->numbers, &(double){ *out + 0.0 }, sizeof *out, &code, err));
    *out = (double)code;
    if (code < known)
        return CLMATH_OK;
    const char *text = text_at(column, row, &room);
    CLMATH_TRY(field_encode(field, row + 1, text, strlen(text) + 1, out, err));
    if (field->values.count > known && !text_is_utf8(text))
        return clmath_fail(err, CLMATH_E_DATA, "%s: '%s' is not UTF-8 text",
                           field_place(field, row + 1).text, text_excerpt(text).text);
    return CLMATH_OK;
}

static clmath_status read_rows(struct source *source, clmath_dataset *dataset, clmath_error *err) {
    struct column_source *own = CONTAINER_OF(source, struct column_source, source);
    const clmath_data *data = &own->data;
    struct field *const fields = dataset->fields;
    const size_t count = dataset->field_count;
    for (size_t i = 0; i < count; i++)
        CLMATH_TRY(prepare(&fields[i], &data->columns[fields[i].column], data->rows, err));
    double *values =
        pool_allocate(&dataset->pool, (size_t)data->rows, (count + 1) * sizeof *values);
    CLMATH_TRY(ALLOCATED(values, err));
    dataset->held = values;
    for (int64_t row = 0; row < data->rows; row++) {
        bool is_dropped = false;
        for (size_t i = 0; data->drop_incomplete && i < count; i++)
            is_dropped |= isnan(number_at(&data->columns[fields[i].column], row)) != 0;
        own->dropped += is_dropped;
        if (is_dropped)
            continue;
        for (size_t i = 0; i < count; i++)
            CLMATH_TRY(read_value(&fields[i], &data->columns[fields[i].column], row, values,
                                  &values[i], err));
        values[count] = (double)row + 1;
        values += count + 1;
        dataset->rows++;
    }
    return CLMATH_OK;
}

static clmath_status settle(struct source *source, clmath_dataset *dataset, clmath_error *err) {
    int64_t dropped = CONTAINER_OF(source, struct column_source, source)->dropped;
    CLMATH_TRY(communicator_reduce(dataset->communicator, REDUCE_SUM, &dropped, err));
    dataset->mark = '.';
    if (dropped > 0)
        snprintf(dataset->dropped.text, sizeof dataset->dropped.text,
                 "Dropped %" PRId64 " of %" PRId64 " rows for missing values.", dropped,
                 dropped + dataset->all_rows);
    if (dataset->all_rows > 0)
        return CLMATH_OK;
    return clmath_fail(err, CLMATH_E_DATA, "%s%s",
                       dropped ? "no rows are left. " : "the data have no rows",
                       dataset->dropped.text);
}

static clmath_status open_columns(const clmath_data *data, struct column_source *out,
                                  clmath_error *err) {
    *out = (struct column_source){
        { .find = find, .name = name_of, .read = read_rows, .settle = settle }
    };
    CLMATH_TRY(CLMATH_COPY_SIZED(data, &out->data, err));
    if (out->data.rows < 0 || !out->data.columns || out->data.column_count == 0)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "the data lack their columns, or their rows are negative");
    out->source.width = out->data.column_count;
    for (size_t i = 0; i < out->source.width; i++)
        CLMATH_TRY(clmath_check_given(out->data.columns[i].name, "a column's name", err));
    return CLMATH_OK;
}

clmath_status clmath_dataset_read(clmath_client *client, const clmath_formula *formula,
                                  const clmath_data *data, clmath_dataset **dataset,
                                  clmath_coding **coding, clmath_error *err) {
    IN_PLAIN_LOCALE;
    CLMATH_CLEANUP(regression_clear) struct regression regression = { 0 };
    CLMATH_CLEANUP(clmath_family_list_freep) clmath_family_info *families = NULL;
    struct column_source source;
    CLMATH_TRY(clmath_check_given(client, "the client", err));
    CLMATH_TRY(regression_parse(formula, &regression, err));
    CLMATH_TRY(open_columns(data, &source, err));
    CLMATH_TRY(regression_ask(client, &regression, &families, err));
    CLMATH_TRY(regression_check(&regression, families, err));
    return coder_learn(&source.source, &regression, dataset, coding, err);
}

clmath_status clmath_coding_apply(const clmath_coding *coding, const clmath_data *data,
                                  unsigned flags, clmath_dataset **out, clmath_error *err) {
    IN_PLAIN_LOCALE;
    struct column_source source;
    CLMATH_TRY(clmath_check_given(coding, "the coding", err));
    CLMATH_TRY(open_columns(data, &source, err));
    return coder_apply(&source.source, coding, flags, out, err);
}
