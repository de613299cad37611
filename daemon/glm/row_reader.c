#include "daemon/glm/row_reader.h"

#include "daemon/store/panels.h"
#include "proto/array.h"

#include <math.h>

/* What an operand's values have to be. */
struct rule {
    const char *must_be;
    bool (*accepts)(double value, double most);
    double most;
    bool most_is_trials;
    clmath_status code; /* 0: CLMATH_E_DATA */
};

static bool is_weight(double value, double most) {
    return isfinite(value) && value >= 0;
}

static const struct rule any_finite = { "finite", .accepts = is_finite };

/* The column after the offset's holds the trials, and later alpha. */
static double *spare_column(const struct row_reader *reader) {
    return row_reader_field(reader, offset_field(reader->shape) + reader->shape->predictors);
}

static void fill(struct row_reader *reader, int field, double value) {
    double *values = row_reader_field(reader, field);
    for (int64_t i = 0; i < reader->capacity; i++)
        values[i] = value;
}

clmath_status row_reader_init(struct row_reader *reader, const struct definition *definition,
                              const struct shape *shape, clmath_error *err) {
    const int64_t columns = offset_field(shape) + shape->predictors + 1;
    const int64_t capacity = MIN(matrix_block_rows(columns * (int64_t)sizeof(double)),
                                 roundup(MAX(shape->rows, 1), PANEL_ROWS));
    *reader = (struct row_reader){
        .definition = definition,
        .shape = shape,
        .capacity = capacity,
        .values = calloc((size_t)(columns * capacity), sizeof(double)),
    };
    if (!reader->values)
        return out_of_memory(err);
    fill(reader, WEIGHT_FIELD, 1);
    for (int t = 0; t < shape->group_count; t++)
        fill(reader, z_field(t), 1);
    return CLMATH_OK;
}

void row_reader_clear(struct row_reader *reader) {
    free(reader->values);
}

static clmath_status refuse(const struct operand *operand, const char *name, struct rule rule,
                            int64_t row, int64_t column, double value, clmath_error *err) {
    char place[64] = "", most[32] = "";
    if (clmath_array_columns(&operand->array) > 1)
        snprintf(place, sizeof place, " in row %" PRId64 ", column %" PRId64, row + 1, column + 1);
    else if (operand->array.rank > 0 || rule.most_is_trials)
        snprintf(place, sizeof place, " in row %" PRId64, row + 1);
    if (rule.most > 0 || rule.most_is_trials)
        snprintf(most, sizeof most, ", %.0f", rule.most);
    const clmath_status code = rule.code ? rule.code : CLMATH_E_DATA;
    return clmath_fail(err, code, "%s is %s%s, but must be %s%s", name, number_text(value).text,
                       place, rule.must_be, most);
}

static void add_to_digest(struct row_reader *reader, const double *values, int64_t columns) {
    const int64_t in_whole_panels = reader->count / PANEL_ROWS * PANEL_ROWS;
    digest_add(&reader->digest, values, (size_t)(in_whole_panels * columns) * sizeof *values);
    /* The padding depends on how the operand was given. */
    for (int64_t column = 0; column < columns; column++)
        digest_add(&reader->digest, values + panel_index(in_whole_panels, column, columns),
                   (size_t)(reader->count - in_whole_panels) * sizeof *values);
}

static clmath_status take(struct row_reader *reader, struct worker *worker,
                          const struct operand *operand, const char *name, struct rule rule,
                          double *values, clmath_error *err) {
    if (!operand->is_given)
        return CLMATH_OK;
    const int64_t columns = operand == &reader->definition->offset ? reader->shape->predictors : 1;
    /* A number is checked even where there is no row for it to stand for. */
    const int64_t count = operand->array.rank == 0 ? MAX(reader->count, 1) : reader->count;
    CLMATH_TRY(operand_read_rows(operand, worker, reader->first, count, columns, values, err));
    for (int64_t row = 0; row < count; row++) {
        if (rule.most_is_trials)
            rule.most = row < reader->count ? spare_column(reader)[row] : INFINITY;
        for (int64_t column = 0; column < columns; column++) {
            const double value = values[panel_index(row, column, columns)];
            if (!rule.accepts(value, rule.most))
                return refuse(operand, name, rule, reader->first + row, column, value, err);
        }
    }
    add_to_digest(reader, values, columns);
    return CLMATH_OK;
}

static clmath_status take_response(struct row_reader *reader, struct worker *worker,
                                   clmath_error *err) {
    const struct definition *definition = reader->definition;
    const struct family *family = definition->family;
    const struct response *response = family->response;
    double *y = row_reader_field(reader, Y_FIELD), *trials = spare_column(reader);
    const struct rule for_trials = { "a whole number from 0, below 2^53", .accepts = is_any_count };
    const struct rule for_y = { response->must_be, response->accepts, reader->shape->classes,
                                response->has_trials,
                                definition->wants_d_y ? CLMATH_E_DOMAIN : CLMATH_E_DATA };
    CLMATH_TRY(take(reader, worker, &definition->trials, "trials", for_trials, trials, err));
    CLMATH_TRY(take(reader, worker, &definition->y, "y", for_y, y, err));

    for (int64_t row = 0; family->constant_term && row < reader->count; row++)
        row_reader_field(reader, CONSTANT_FIELD)[row] = family->constant_term(y[row], trials[row]);
    for (int64_t row = 0; response->encode && row < reader->count; row++) {
        const struct observation seen = response->encode(y[row], trials[row]);
        y[row] = seen.y;
        row_reader_field(reader, EXTRA_FIELD)[row] = seen.extra;
    }
    return CLMATH_OK;
}

static clmath_status take_terms(struct row_reader *reader, struct worker *worker,
                                clmath_error *err) {
    const struct definition *definition = reader->definition;
    const struct rule for_weights = { "finite and not negative", .accepts = is_weight };
    CLMATH_TRY(take(reader, worker, &definition->weights, "weights", for_weights,
                    row_reader_field(reader, WEIGHT_FIELD), err));
    CLMATH_TRY(take(reader, worker, &definition->offset, "offset", any_finite,
                    row_reader_field(reader, offset_field(reader->shape)), err));
    for (int t = 0; t < definition->group_count; t++) {
        const struct group_definition *group = &definition->groups[t];
        const struct rule for_level = { "a whole number from 1 to the number of levels",
                                        is_from_one_to, .most = (double)group->levels };
        CLMATH_TRY(take(reader, worker, &group->level, term_name("level", t).text, for_level,
                        row_reader_field(reader, level_field(t)), err));
        CLMATH_TRY(take(reader, worker, &group->z, term_name("z", t).text, any_finite,
                        row_reader_field(reader, z_field(t)), err));
    }
    return CLMATH_OK;
}

static clmath_status take_parameters(struct row_reader *reader, struct worker *worker,
                                     clmath_error *err) {
    const struct definition *definition = reader->definition;
    const struct rule for_alpha = { "finite", is_finite, .code = CLMATH_E_DOMAIN };
    const struct rule positive = { "positive and finite", is_positive, .code = CLMATH_E_DOMAIN };
    double *alpha = spare_column(reader);
    double *offset = row_reader_field(reader, offset_field(reader->shape));
    CLMATH_TRY(take(reader, worker, &definition->row_alpha, "alpha", for_alpha, alpha, err));
    for (int64_t row = 0; definition->row_alpha.is_given && row < reader->count; row++)
        offset[row] = definition->offset.is_given ? offset[row] + alpha[row] : alpha[row];
    for (int i = 0; i < MAX_PARAMETERS; i++)
        CLMATH_TRY(take(reader, worker, &definition->row_parameters[i],
                        definition->family->parameters[i], positive,
                        row_reader_field(reader, PARAMETER_FIELD + i), err));
    return CLMATH_OK;
}

clmath_status row_reader_next(struct row_reader *reader, struct worker *worker, clmath_error *err) {
    reader->first += reader->count;
    reader->count = MIN(reader->capacity, reader->shape->rows - reader->first);
    CLMATH_TRY(worker_pause(worker, err));
    CLMATH_TRY(take_response(reader, worker, err));
    CLMATH_TRY(take_terms(reader, worker, err));
    return take_parameters(reader, worker, err);
}
