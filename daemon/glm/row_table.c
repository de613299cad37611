#include "daemon/glm/row_table.h"

#include "daemon/store/panels.h"

#include <math.h>

static bool fits_an_integer(double value) {
    return fabs(value) <= INT32_MAX && value == (int32_t)value;
}

static void widen_to_hold(struct field *field, const double *values, int64_t rows, int columns) {
    for (int64_t row = 0; row < rows && field->encoding != FIELD_F64; row++)
        for (int column = 0; column < columns; column++) {
            const double value = values[panel_index(row, column, columns)];
            if (value == field->value)
                continue;
            const bool is_narrow =
                columns == 1 && fits_an_integer(value) && fits_an_integer(field->value);
            field->encoding = is_narrow ? FIELD_I32 : FIELD_F64;
        }
}

static void place_fields(struct row_table *table, const struct shape *shape) {
    for (int i = 0; i <= offset_field(shape); i++) {
        struct field *field = &table->fields[i];
        field->column = (int)table->columns;
        if (field->encoding != FIELD_SAME)
            table->columns += field->encoding == FIELD_F64 ? 2 * field_columns(shape, i) : 1;
    }
}

static long double sum_constants(const struct row_reader *reader) {
    const double *weight = row_reader_field(reader, WEIGHT_FIELD);
    const double *constant = row_reader_field(reader, CONSTANT_FIELD);
    long double sum = 0;
    for (int64_t row = 0; reader->shape->family->constant_term && row < reader->count; row++)
        sum += (long double)weight[row] * constant[row];
    return sum;
}

clmath_status row_table_inspect(struct row_table *table, const struct definition *definition,
                                const struct shape *shape, struct worker *worker,
                                clmath_error *err) {
    CLMATH_CLEANUP(row_reader_clear) struct row_reader reader = { 0 };
    CLMATH_TRY(row_reader_init(&reader, definition, shape, err));
    table->fields = calloc((size_t)offset_field(shape) + 1, sizeof *table->fields);
    if (!table->fields)
        return out_of_memory(err);

    long double constant = 0;
    do {
        CLMATH_TRY(row_reader_next(&reader, worker, err));
        constant += sum_constants(&reader);
        for (int i = 0; i <= offset_field(shape); i++) {
            const double *values = row_reader_field(&reader, i);
            if (reader.first == 0)
                table->fields[i].value = values[0];
            widen_to_hold(&table->fields[i], values, reader.count, field_columns(shape, i));
        }
    } while (row_reader_has_more(&reader));

    place_fields(table, shape);
    table->constant = (double)constant;
    table->digest = reader.digest;
    return CLMATH_OK;
}

/* The padding repeats the last row, so that its classes and levels are safe to look up. */
static void write_field(const struct row_table *table, const struct row_reader *reader, int number,
                        int32_t *panels) {
    const struct field field = table->fields[number];
    const int columns = field_columns(reader->shape, number);
    const double *values = row_reader_field(reader, number);
    for (int64_t row = 0; row < roundup(reader->count, PANEL_ROWS); row++) {
        const int64_t lane = row % PANEL_ROWS, source = MIN(row, reader->count - 1);
        int32_t *column = panels + panel_index(row - lane, field.column, table->columns);
        if (field.encoding == FIELD_I32)
            column[lane] = (int32_t)values[source];
        else
            for (int64_t c = 0; c < columns; c++)
                memcpy(column + 2 * (c * PANEL_ROWS + lane),
                       &values[panel_index(source, c, columns)], sizeof *values);
    }
}

clmath_status row_table_load(struct row_table *table, const struct definition *definition,
                             const struct shape *shape, struct worker *worker, clmath_error *err) {
    if (table->columns == 0)
        return CLMATH_OK;
    CLMATH_TRY(matrix_allocate(table->matrix, worker, err));
    CLMATH_CLEANUP(row_reader_clear) struct row_reader reader = { 0 };
    CLMATH_TRY(row_reader_init(&reader, definition, shape, err));
    CLMATH_CLEANUP(clmath_freep)
    int32_t *panels = calloc((size_t)(reader.capacity * table->columns), sizeof *panels);
    if (!panels)
        return out_of_memory(err);

    while (row_reader_has_more(&reader)) {
        CLMATH_TRY(row_reader_next(&reader, worker, err));
        for (int i = 0; i <= offset_field(shape); i++)
            if (table->fields[i].encoding != FIELD_SAME)
                write_field(table, &reader, i, panels);
        CLMATH_TRY(
            matrix_write_panels(table->matrix, worker, reader.first, reader.count, panels, err));
    }
    return CLMATH_OK;
}

void row_table_clear(struct row_table *table) {
    matrix_unref(table->matrix);
    free(table->fields);
    *table = (struct row_table){ 0 };
}
