#include "daemon/design/row_table.h"

#include "daemon/family/derived.h"
#include "daemon/store/panels.h"
#include "proto/array.h"

/* ---- Reading the inputs ---------------------------------------------------------------------- */

/* Takes a run of rows at a time, checks their values, and turns them into the fields'. */
struct reader {
    const struct row_input *inputs;
    int input_count;
    const struct shape *shape;
    int64_t capacity;
    int64_t first, count; /* the run that was read */
    XXH128_hash_t digest; /* of the values so far, as they were given */
    double *values;
};

/* As panels. */
static double *values_of(const struct reader *reader, int field) {
    const int columns_before = field + (field > OFFSET_FIELD ? reader->shape->offsets - 1 : 0);
    return reader->values + columns_before * reader->capacity;
}

/* A parameter or a z that is not given. Only its first value is ever looked at. */
static bool is_idle(const struct reader *reader, int field) {
    return field >= parameter_field(reader->shape->family, 0) &&
           !reader->inputs[field].operand.is_given;
}

/* A run stays in the cache, unless it would then be too short to be worth a read of each operand.
 */
static clmath_status reader_init(struct reader *reader, const struct row_input *inputs, int count,
                                 const struct shape *shape, clmath_error *err) {
    enum { GOOD_ROWS = 8192, MOST_BYTES = 128 << 20 };
    const int64_t columns = count + shape->offsets - 1, width = columns * (int64_t)sizeof(double);
    const int64_t rows =
        MAX(matrix_block_rows(width), MIN(GOOD_ROWS, power_of_two_below(MOST_BYTES / width)));
    const int64_t capacity = MIN(rows, roundup(MAX(shape->rows, 1), PANEL_ROWS));
    *reader = (struct reader){ inputs, count, shape, capacity };
    CLMATH_TRY(ALLOCATE(reader->values, columns * capacity, err));
    for (int field = 0; field < count; field++)
        for (int64_t i = 0;
             inputs[field].otherwise != 0 && i < (is_idle(reader, field) ? 1 : capacity); i++)
            values_of(reader, field)[i] = inputs[field].otherwise;
    return CLMATH_OK;
}

static void reader_clear(struct reader *reader) {
    free(reader->values);
}

static bool has_more(const struct reader *reader) {
    return reader->first + reader->count < reader->shape->rows;
}

/* `limit` is the row's own bound, or NULL. */
static clmath_status refuse(const struct row_input *input, int64_t row, int64_t column,
                            double value, const double *limit, clmath_error *err) {
    char place[64] = "", most[32] = "";
    if (clmath_array_columns(&input->operand.array) > 1)
        snprintf(place, sizeof place, " in row %" PRId64 ", column %" PRId64, row + 1, column + 1);
    else if (input->operand.array.rank > 0 || limit)
        snprintf(place, sizeof place, " in row %" PRId64, row + 1);
    if (input->most > 0 || limit)
        snprintf(most, sizeof most, ", %.0f", limit ? *limit : (double)input->most);
    return clmath_fail(err, input->code, "%s is %s%s, but must be %s%s", input->name,
                       number_text(value).text, place, input->rule.must_be, most);
}

static void add_to_digest(struct reader *reader, const double *values, int64_t columns) {
    const int64_t in_whole_panels = reader->count / PANEL_ROWS * PANEL_ROWS;
    digest_add(&reader->digest, values, (size_t)(in_whole_panels * columns) * sizeof *values);
    /* The padding depends on how the operand was given. */
    for (int64_t column = 0; column < columns; column++)
        digest_add(&reader->digest, values + panel_index(in_whole_panels, column, columns),
                   (size_t)(reader->count - in_whole_panels) * sizeof *values);
}

static clmath_status take(struct reader *reader, int field, struct worker *worker,
                          clmath_error *err) {
    const struct row_input *input = &reader->inputs[field];
    if (!input->operand.is_given)
        return CLMATH_OK;
    const int64_t columns = field_columns(reader->shape, field);
    const bool has_limits = field == Y_FIELD && reader->shape->family->response->is_out_of_data;
    /* A number is checked even where there is no row for it to stand for. */
    const int64_t count = input->operand.array.rank == 0 ? MAX(reader->count, 1) : reader->count;
    double *values = values_of(reader, field);
    CLMATH_TRY(
        operand_read_rows(&input->operand, worker, reader->first, count, columns, values, err));
    for (int64_t row = 0; row < count; row++) {
        const double *limit =
            has_limits && row < reader->count ? &values_of(reader, Y_FIELD + 1)[row] : NULL;
        for (int64_t column = 0; column < columns; column++) {
            const double value = values[panel_index(row, column, columns)];
            if (!rule_accepts(&input->rule, value) || (limit && value > *limit))
                return refuse(input, reader->first + row, column, value, limit, err);
        }
    }
    for (int64_t row = 0; input->rule.is_whole && row < count; row++)
        values[row] += 0.0; /* no integer type holds -0.0 */
    add_to_digest(reader, values, columns);
    return CLMATH_OK;
}

static double optional_value(const struct reader *reader, int which, int64_t row,
                             double otherwise) {
    const struct family *family = reader->shape->family;
    for (int i = 0; i < family->data_count; i++)
        if (family->data[i].name == optional_data[which].name)
            return values_of(reader, Y_FIELD + 1 + i)[row];
    return otherwise;
}

static clmath_status check_row_bounds(const struct reader *reader, int64_t row, clmath_error *err) {
    const double y = values_of(reader, Y_FIELD)[row];
    const double side = optional_value(reader, CENSORING, row, 0);
    const double lower = optional_value(reader, LOWER_BOUND, row, -INFINITY);
    const double upper = optional_value(reader, UPPER_BOUND, row, INFINITY);
    const double start = reader->shape->family->response->rule->lower;
    const double least = fmax(lower, isinf(start) ? start : 0);
    const int64_t place = reader->first + row + 1;
    if (y < lower || y > upper)
        return clmath_fail(err, reader->inputs[Y_FIELD].code,
                           "y is %s in row %" PRId64 ", but its %s bound is %s",
                           number_text(y).text, place, y < lower ? "lower" : "upper",
                           number_text(y < lower ? lower : upper).text);
    if (upper <= least)
        return clmath_fail(err, CLMATH_E_DATA,
                           "upper is %s in row %" PRId64 ", which leaves y no room",
                           number_text(upper).text, place);
    if (side != 0 && y == (side < 0 ? least : upper))
        return clmath_fail(err, reader->inputs[Y_FIELD].code,
                           "y is %s in row %" PRId64 ", and censored, but no value can lie %s that",
                           number_text(y).text, place, side < 0 ? "below" : "above");
    return CLMATH_OK;
}

static clmath_status check_bounds(const struct reader *reader, clmath_error *err) {
    for (int64_t row = 0; reader->shape->family->is_bounded && row < reader->count; row++)
        CLMATH_TRY(check_row_bounds(reader, row, err));
    return CLMATH_OK;
}

static clmath_status derive(struct reader *reader, clmath_error *err) {
    const struct family *family = reader->shape->family;
    double *y = values_of(reader, Y_FIELD), *constant = values_of(reader, CONSTANT_FIELD);
    double *derived = values_of(reader, Y_FIELD + 1 + family->data_count), data[MAX_ROW_VALUES];
    if (family->written)
        CLMATH_TRY(derivation_run(family->written->derivation, y, reader->count, reader->capacity,
                                  derived, err));
    for (int64_t row = 0; family->response->derive && row < reader->count; row++)
        derived[row] = family->response->derive(y[row]);
    for (int64_t row = 0; family->constant_term && row < reader->count; row++) {
        for (int i = 0; i <= family->data_count; i++)
            data[i] = y[i * reader->capacity + row];
        constant[row] = family->constant_term(data);
    }
    return CLMATH_OK;
}

static void add_alpha_to_offset(struct reader *reader) {
    double *alpha = values_of(reader, ALPHA_FIELD), *offset = values_of(reader, OFFSET_FIELD);
    const bool has_offset = reader->inputs[OFFSET_FIELD].operand.is_given;
    if (!reader->inputs[ALPHA_FIELD].operand.is_given)
        return;
    for (int64_t row = 0; row < reader->count; row++) {
        offset[row] = has_offset ? offset[row] + alpha[row] : alpha[row];
        alpha[row] = 0;
    }
}

/* The further data come first, since they may bound y. Parameters come last: a sampler goes on
 * after a domain error, so none may hide a fault in the data. */
static clmath_status read_next(struct reader *reader, struct worker *worker, clmath_error *err) {
    const struct family *family = reader->shape->family;
    reader->first += reader->count;
    reader->count = MIN(reader->capacity, reader->shape->rows - reader->first);
    CLMATH_TRY(worker_pause(worker, err));
    for (int field = Y_FIELD + family->data_count; field >= Y_FIELD; field--)
        CLMATH_TRY(take(reader, field, worker, err));
    CLMATH_TRY(check_bounds(reader, err));
    for (int is_parameter = 0; is_parameter <= 1; is_parameter++)
        for (int n = 1 + family->data_count; n < reader->input_count; n++)
            if ((reader->inputs[nth_field(family, n)].code == CLMATH_E_DOMAIN) == is_parameter)
                CLMATH_TRY(take(reader, nth_field(family, n), worker, err));
    add_alpha_to_offset(reader);
    return derive(reader, err);
}

/* ---- The table ------------------------------------------------------------------------------- */

/* What all of a field's values so far have in common. */
struct likeness {
    storage_set types;
    bool varies;
};

static void compare_run(struct likeness *it, struct field *field, const struct reader *reader,
                        int number) {
    enum { FIELD_TYPES = 1 << AS_F64 | 1 << AS_I32 | 1 << AS_U16 | 1 << AS_U8 };
    const double *values = values_of(reader, number);
    const int columns = field_columns(reader->shape, number);
    if (reader->first == 0) {
        field->value = values[0];
        it->types = columns == 1 ? FIELD_TYPES : ONLY_DOUBLES;
        it->varies = reader->inputs[number].is_always_stored;
    }
    if (is_idle(reader, number))
        return;
    it->types = storage_narrow_down(it->types, values, reader->count);
    for (int64_t row = 0; row < reader->count && !it->varies; row++)
        for (int column = 0; column < columns; column++)
            it->varies |= values[panel_index(row, column, columns)] != field->value;
}

static void place_fields(struct row_table *table, const struct likeness *likeness,
                         const struct shape *shape) {
    for (int i = 0; i < table->count; i++) {
        struct field *field = &table->fields[i];
        field->type = likeness[i].varies ? (int)storage_best(likeness[i].types) : FIELD_SAME;
        field->offset = (int)table->row_bytes * PANEL_ROWS;
        if (likeness[i].varies)
            table->row_bytes += (int64_t)STORAGE_BYTES(field->type) * field_columns(shape, i);
    }
}

static long double sum_constants(const struct reader *reader) {
    const double *weight = values_of(reader, WEIGHT_FIELD);
    const double *constant = values_of(reader, CONSTANT_FIELD);
    long double sum = 0;
    for (int64_t row = 0; reader->shape->family->constant_term && row < reader->count; row++)
        sum += (long double)weight[row] * constant[row];
    return sum;
}

clmath_status row_table_inspect(struct row_table *table, const struct row_input *inputs, int count,
                                const struct shape *shape, struct worker *worker,
                                clmath_error *err) {
    CLMATH_CLEANUP(reader_clear) struct reader reader = { 0 };
    CLMATH_TRY(reader_init(&reader, inputs, count, shape, err));
    table->count = count;
    CLMATH_TRY(ALLOCATE(table->fields, count, err));
    CLMATH_CLEANUP(clmath_freep) struct likeness *likeness = NULL;
    CLMATH_TRY(ALLOCATE(likeness, count, err));

    long double constant = 0;
    do {
        CLMATH_TRY(read_next(&reader, worker, err));
        constant += sum_constants(&reader);
        for (int i = 0; i < table->count; i++)
            compare_run(&likeness[i], &table->fields[i], &reader, i);
    } while (has_more(&reader));

    place_fields(table, likeness, shape);
    table->constant = (double)constant;
    table->digest = reader.digest;
    return CLMATH_OK;
}

/* To the store, it is a matrix of bytes. */
clmath_status row_table_reserve(struct row_table *table, const struct shape *shape,
                                struct account *owner, clmath_error *err) {
    const clmath_array type = { .rank = 2,
                                .dtype = CLMATH_I32,
                                .shape = { shape->rows, table->row_bytes } };
    const struct panel_form form =
        panel_form_of((int[STORAGE_TYPES]){ [AS_U8] = (int)table->row_bytes });
    return matrix_new_in_form(owner, &type, &form, "the model's copy of y and its terms",
                              &table->matrix, err);
}

/* The padding repeats the last row, so that its classes and levels are safe to look up. */
static void write_field(const struct row_table *table, const struct reader *reader, int number,
                        uint8_t *panels) {
    const struct field field = table->fields[number];
    const int columns = field_columns(reader->shape, number);
    double *values = values_of(reader, number);
    for (int64_t row = reader->count; row % PANEL_ROWS != 0; row++)
        for (int column = 0; column < columns; column++)
            values[panel_index(row, column, columns)] =
                values[panel_index(row - 1, column, columns)];
    for (int64_t row = 0; row < reader->count; row += PANEL_ROWS)
        storage_encode(field.type, values + row * columns, (int64_t)PANEL_ROWS * columns,
                       panels + row * table->row_bytes + field.offset);
}

clmath_status row_table_load(struct row_table *table, const struct row_input *inputs,
                             const struct shape *shape, struct worker *worker, clmath_error *err) {
    if (table->row_bytes == 0)
        return CLMATH_OK;
    CLMATH_TRY(matrix_allocate(table->matrix, worker, err));
    CLMATH_CLEANUP(reader_clear) struct reader reader = { 0 };
    CLMATH_TRY(reader_init(&reader, inputs, table->count, shape, err));
    CLMATH_CLEANUP(clmath_freep) uint8_t *panels = NULL;
    CLMATH_TRY(ALLOCATE(panels, reader.capacity * table->row_bytes, err));

    while (has_more(&reader)) {
        CLMATH_TRY(read_next(&reader, worker, err));
        for (int i = 0; i < table->count; i++)
            if (table->fields[i].type != FIELD_SAME)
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
