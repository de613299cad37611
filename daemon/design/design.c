#include "daemon/design/design.h"

#include "proto/array.h"
#include "proto/wire.h"

#include <float.h>

/* ---- The definition -------------------------------------------------------------------------- */

static struct row_input input_called(const char *name, const struct rule *rule,
                                     clmath_status code) {
    struct row_input input = { .rule = *rule, .code = code };
    snprintf(input.name, sizeof input.name, "%s", name);
    return input;
}

clmath_status definition_init(struct definition *definition, const struct family *family,
                              int group_count, clmath_error *err) {
    static const struct rule weight = { "finite and not negative", -DBL_TRUE_MIN, INFINITY };
    static const struct rule level = { "a whole number from 1 to the number of levels", 0, 1,
                                       true };
    const int count = level_field(family, group_count);
    *definition = (struct definition){ family, .group_count = group_count };
    CLMATH_TRY(ALLOCATE(definition->levels, group_count, err));
    CLMATH_TRY(ALLOCATE(definition->inputs, count, err));
    definition->input_count = count;

    struct row_input *inputs = definition->inputs;
    inputs[WEIGHT_FIELD] = input_called("weights", &weight, CLMATH_E_DATA);
    inputs[WEIGHT_FIELD].otherwise = 1;
    inputs[ALPHA_FIELD] = input_called("alpha", &any_finite, CLMATH_E_DOMAIN);
    inputs[OFFSET_FIELD] = input_called("offset", &any_finite, CLMATH_E_DATA);
    inputs[Y_FIELD] = input_called("y", family->response->rule, CLMATH_E_DATA);
    for (int i = 0; i < family->data_count; i++)
        inputs[Y_FIELD + 1 + i] =
            input_called(family->data[i].name, family->data[i].rule, CLMATH_E_DATA);
    for (int i = 0; i < family->parameter_count; i++)
        inputs[parameter_field(family, i)] =
            input_called(family->parameters[i].name, family->parameters[i].rule, CLMATH_E_DOMAIN);
    for (int t = 0; t < group_count; t++) {
        struct row_input *key = &inputs[level_field(family, t)], *z = key + 1;
        *key = (struct row_input){ .rule = level, .code = CLMATH_E_DATA };
        *z = (struct row_input){ .rule = any_finite, .otherwise = 1, .code = CLMATH_E_DATA };
        snprintf(key->name, sizeof key->name, "level of group term %d", t + 1);
        snprintf(z->name, sizeof z->name, "z of group term %d", t + 1);
    }
    return CLMATH_OK;
}

void definition_clear(struct definition *definition) {
    operand_clear(&definition->x);
    for (int i = 0; i < definition->input_count; i++)
        operand_clear(&definition->inputs[i].operand);
    free(definition->inputs);
    free(definition->levels);
    *definition = (struct definition){ 0 };
}

/* ---- Sizes ----------------------------------------------------------------------------------- */

/* Where x is one row that is repeated, the first input that is no number counts the rows. As in
 * Stan, parameters do not count, but for the alpha of a family with further data. */
static int64_t count_repeats(const struct definition *definition) {
    for (int n = 0; n < definition->input_count; n++) {
        const int field = nth_field(definition->family, n);
        const struct row_input *input = &definition->inputs[field];
        const bool counts = field == Y_FIELD || input->code == CLMATH_E_DATA ||
                            (field == ALPHA_FIELD && definition->family->data_count > 0);
        if (counts && operand_varies_by_row(&input->operand))
            return input->operand.array.shape[0];
    }
    return 1;
}

static clmath_status check_rows(const struct shape *shape, const struct row_input *input,
                                int columns, clmath_error *err) {
    const clmath_array *given = &input->operand.array;
    if (!operand_varies_by_row(&input->operand) || has_sizes(given, shape->rows, columns))
        return CLMATH_OK;
    const clmath_array wanted = { .rank = columns > 1 ? 2 : 1, .shape = { shape->rows, columns } };
    return clmath_fail(err, CLMATH_E_SHAPE, "%s is %s, but must be a number or %s, to match %s%s",
                       input->name, clmath_shape_text(given).text, clmath_shape_text(&wanted).text,
                       shape->repeats_x ? "y and the other operands" : "the rows of x",
                       columns > 1 ? " and the classes" : "");
}

static clmath_status measure(const struct definition *definition, struct shape *out,
                             clmath_error *err) {
    const struct family *family = definition->family;
    const struct row_input *inputs = definition->inputs;
    const enum classes classes = family->response->classes;
    const clmath_array *x = &definition->x.array;
    if (x->rank != 1 && x->rank != 2)
        return clmath_fail(err, CLMATH_E_SHAPE,
                           "x is %s, but must be a matrix, or a vector to serve as every row",
                           clmath_shape_text(x).text);
    if (classes != NO_CLASSES && definition->classes == 0)
        return clmath_fail(err, CLMATH_E_SHAPE, "%s needs at least 1 class, but has 0",
                           family->name);
    if (definition->classes > CLMATH_MAX_CLASSES)
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "there are %" PRId64 " classes, and the limit is %d",
                           definition->classes, CLMATH_MAX_CLASSES);
    const int offsets = classes == UNORDERED_CLASSES ? (int)definition->classes : 1;
    *out = (struct shape){
        .family = family,
        .rows = x->rank == 2 ? x->shape[0] : count_repeats(definition),
        .columns = x->shape[x->rank - 1],
        .classes = (int)definition->classes,
        .predictors = offsets * family->predictor_count,
        .offsets = offsets,
        .group_count = definition->group_count,
        .derivatives = family->parameter_count,
        .repeats_x = x->rank == 1,
        .has_intercept = definition->has_intercept && classes != ORDERED_CLASSES,
        .has_terms = inputs[WEIGHT_FIELD].operand.is_given ||
                     inputs[OFFSET_FIELD].operand.is_given ||
                     inputs[ALPHA_FIELD].operand.is_given || definition->group_count > 0,
        .has_row_parameters =
            family->parameter_count > 0 && inputs[parameter_field(family, 0)].operand.is_given,
    };
    if (out->columns > CLMATH_MAX_COLUMNS)
        return clmath_fail(err, CLMATH_E_LIMIT, "x has %" PRId64 " columns, and the limit is %d",
                           out->columns, CLMATH_MAX_COLUMNS);
    for (int n = 0; n < definition->input_count; n++) {
        const int field = nth_field(definition->family, n);
        CLMATH_TRY(check_rows(out, &inputs[field], field_columns(out, field), err));
    }
    return CLMATH_OK;
}

static void add_block(struct design *design, struct block block) {
    struct shape *shape = &design->shape;
    struct block *added = &design->blocks[design->block_count++];
    *added = block;
    block.kind->lay_out(added, shape, &design->layout);
    shape->lookup_values += block.kind->lookup_values;
    shape->lookup_step += block.kind->lookup_step;
    shape->derivatives += block.kind->lookup_derivatives;
}

static void bound(struct row_input *input, int64_t most) {
    input->most = most;
    input->rule.upper = (double)most + 1;
}

clmath_status design_init(struct design *design, struct definition *definition, clmath_error *err) {
    const struct family *family = definition->family;
    struct shape *shape = &design->shape;
    CLMATH_TRY(measure(definition, shape, err));
    /* Rows without columns take no memory, but they do take time. */
    const uint64_t most_rows = design->memory_limit / sizeof(int32_t);
    if ((uint64_t)shape->rows > most_rows)
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "the model has %" PRId64 " rows, and the limit is %" PRIu64
                           ": one for every 4 bytes of the memory limit",
                           shape->rows, most_rows);

    const int most_blocks = shape->group_count + 2;
    CLMATH_TRY(ALLOCATE(design->blocks, most_blocks, err));
    CLMATH_TRY(layout_begin(&design->layout, shape, most_blocks, err));
    add_block(design, (struct block){ block_kind_for(&definition->x), .key_field = NOWHERE });
    for (int t = 0; t < shape->group_count && design->layout.dim <= CLMATH_MAX_DIM; t++) {
        const int key = level_field(family, t);
        bound(&definition->inputs[key], definition->levels[t]);
        add_block(design, (struct block){ &block_kinds[GROUP_LEVELS], definition->levels[t], t, key,
                                          key + 1 });
    }
    if (shape->classes > 0)
        bound(&definition->inputs[Y_FIELD], shape->classes);
    if (family->response->classes == ORDERED_CLASSES)
        add_block(design, (struct block){ &block_kinds[CUT_POINTS], shape->classes, NOWHERE,
                                          Y_FIELD, NOWHERE });
    return layout_end(&design->layout, shape, err);
}

void design_clear(struct design *design) {
    for (int i = 0; i < design->block_count; i++) {
        matrix_unref(design->blocks[i].matrix);
        copy_plan_clear(&design->blocks[i].copy);
    }
    free(design->blocks);
    row_table_clear(&design->table);
    layout_clear(&design->layout);
}

/* ---- Values ---------------------------------------------------------------------------------- */

clmath_status design_inspect(struct design *design, const struct definition *definition,
                             XXH128_hash_t *digest, struct worker *worker, clmath_error *err) {
    const struct shape *shape = &design->shape;
    const clmath_status code = definition->x_is_parameter ? CLMATH_E_DOMAIN : CLMATH_E_DATA;
    const int64_t facts[] = { shape->rows, shape->columns, shape->classes, shape->repeats_x,
                              shape->has_intercept };
    digest_add(digest, facts, sizeof facts);
    digest_add(digest, shape->family->name, strlen(shape->family->name));
    for (struct block *it = design->blocks; it < design->blocks + design->block_count; it++) {
        digest_add(digest, &it->levels, sizeof it->levels);
        if (it->kind->inspect)
            CLMATH_TRY(it->kind->inspect(it, &definition->x, code, digest, worker, err));
    }
    for (int i = 0; i < definition->input_count; i++)
        digest_add(digest, &definition->inputs[i].operand.is_given, sizeof(bool));
    CLMATH_TRY(row_table_inspect(&design->table, definition->inputs, definition->input_count, shape,
                                 worker, err));
    digest_add(digest, &design->table.digest, sizeof design->table.digest);
    return CLMATH_OK;
}

clmath_status design_reserve(struct design *design, const struct definition *definition,
                             clmath_error *err) {
    const struct shape *shape = &design->shape;
    design->segment_rows = INT64_MAX;
    for (struct block *it = design->blocks; it < design->blocks + design->block_count; it++) {
        if (it->kind->reserve)
            CLMATH_TRY(it->kind->reserve(it, &definition->x, shape, design->owner, err));
        if (it->matrix && !shape->repeats_x)
            design->segment_rows = MIN(design->segment_rows, it->matrix->segment_rows);
    }
    const clmath_array table = { .rank = 2,
                                 .dtype = CLMATH_I32,
                                 .shape = { shape->rows, design->table.columns } };
    CLMATH_TRY(matrix_new(design->owner, &table, "the model's copy of y and its terms",
                          &design->table.matrix, err));
    design->segment_rows = MIN(design->segment_rows, design->table.matrix->segment_rows);
    return CLMATH_OK;
}

clmath_status design_load(struct design *design, const struct definition *definition,
                          struct worker *worker, clmath_error *err) {
    for (struct block *it = design->blocks; it < design->blocks + design->block_count; it++)
        if (it->kind->load)
            CLMATH_TRY(it->kind->load(it, &definition->x, &design->shape, worker, err));
    return row_table_load(&design->table, definition->inputs, &design->shape, worker, err);
}

uint64_t design_bytes(const struct design *design) {
    uint64_t bytes = matrix_kept_bytes(design->table.matrix);
    for (int i = 0; i < design->block_count; i++)
        bytes += matrix_kept_bytes(design->blocks[i].matrix);
    return bytes;
}

bool design_is_small(const struct design *design) {
    const struct shape *shape = &design->shape;
    const int64_t row_values =
        (shape->columns + 16 + 16 * (int64_t)shape->group_count) * shape->predictors;
    return shape->rows <= (4 << 20) / row_values;
}

struct pass design_pass(const struct design *design) {
    const struct shape *shape = &design->shape;
    const struct field *fields = design->table.fields;
    struct pass pass = {
        .x_stride = shape->repeats_x ? 0 : shape->columns * PANEL_ROWS,
        .table_stride = design->table.columns * PANEL_ROWS,
        .chain_slots = design->layout.chain_slots,
        .summed_slots = design->layout.summed_slots,
        .lookup_slot = design->blocks[design->block_count - 1].first_slot,
        .beta_slot = (int)design->layout.beta_slot,
        .predictor_slots = (int)design->layout.predictor_slots,
        .predictors = shape->predictors,
        .columns = (int)shape->columns,
        .group_terms = shape->group_count,
        .weight = fields[WEIGHT_FIELD],
        .offset = fields[OFFSET_FIELD],
        .constant_term = fields[CONSTANT_FIELD],
    };
    const int values = level_field(shape->family, 0) - Y_FIELD;
    memcpy(pass.values, fields + Y_FIELD, (size_t)values * sizeof *fields);
    return pass;
}
