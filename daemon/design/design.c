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

struct term_name definition_term_name(const struct definition *definition, int term) {
    struct term_name name;
    if (term < definition->group_count)
        snprintf(name.text, sizeof name.text, "group term %d", term + 1);
    else
        snprintf(name.text, sizeof name.text, "factor %d", term - definition->group_count + 1);
    return name;
}

clmath_status definition_init(struct definition *definition, const struct family *family,
                              int group_count, int factor_count, clmath_error *err) {
    static const struct rule weight = { "finite and not negative", -DBL_TRUE_MIN, INFINITY };
    static const struct rule level = { "a whole number from 1 to the number of levels", 0, 1,
                                       true };
    static const struct rule level_or_none = { "a whole number from 0 to the number of levels", -1,
                                               1, true };
    const int terms = group_count + factor_count, count = level_field(family, terms);
    *definition = (struct definition){ family_ref(family), .group_count = group_count,
                                       .factor_count = factor_count };
    CLMATH_TRY(ALLOCATE(definition->terms, terms, err));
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
    for (int t = 0; t < terms; t++) {
        struct row_input *key = &inputs[level_field(family, t)], *z = key + 1;
        const bool is_group = t < group_count;
        *key =
            (struct row_input){ .rule = is_group ? level : level_or_none, .code = CLMATH_E_DATA };
        *z = (struct row_input){ .rule = any_finite, .otherwise = 1, .code = CLMATH_E_DATA };
        const struct term_name name = definition_term_name(definition, t);
        snprintf(key->name, sizeof key->name, "level of %s", name.text);
        snprintf(z->name, sizeof z->name, "z of %s", name.text);
    }
    return CLMATH_OK;
}

void definition_clear(struct definition *definition) {
    operand_clear(&definition->x);
    operand_clear(&definition->sparse);
    for (int p = 0; p < MOST_PREDICTORS; p++)
        operand_clear(&definition->orders[p]);
    for (int i = 0; i < definition->input_count; i++)
        operand_clear(&definition->inputs[i].operand);
    free(definition->inputs);
    free(definition->terms);
    family_unref(definition->family);
    *definition = (struct definition){ 0 };
}

/* ---- Sizes ----------------------------------------------------------------------------------- */

/* Where x is one row that is repeated, the first input that is no number counts the rows. As in
 * Stan, parameters do not count, but for the alpha of a family with further data. */
static int64_t count_repeats(const struct definition *definition) {
    if (definition->sparse.is_given)
        return definition->sparse.array.shape[0];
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
                       !shape->repeats_x   ? "the rows of x"
                       : shape->has_sparse ? "the rows of the sparse matrix"
                                           : "y and the other operands",
                       columns > 1 ? " and the classes" : "");
}

static clmath_status count_columns(const struct definition *definition, struct shape *shape,
                                   clmath_error *err) {
    const clmath_array *sparse = &definition->sparse.array;
    shape->columns = shape->dense_columns + (shape->has_sparse ? sparse->shape[1] : 0);
    for (int i = 0; i < definition->factor_count; i++)
        shape->columns += definition->terms[definition->group_count + i].levels;
    if (shape->columns > CLMATH_MAX_COLUMNS)
        return clmath_fail(err, CLMATH_E_LIMIT, "%s has %" PRId64 " columns, and the limit is %d",
                           shape->columns > shape->dense_columns ? "the model" : "x",
                           shape->columns, CLMATH_MAX_COLUMNS);
    if (shape->has_sparse && sparse->shape[0] != shape->rows)
        return clmath_fail(err, CLMATH_E_SHAPE,
                           "the sparse matrix has %" PRId64 " rows, but x has %" PRId64,
                           sparse->shape[0], shape->rows);
    return CLMATH_OK;
}

static struct block_name order_name(const struct family *family, int predictor) {
    struct block_name name = { "order" };
    if (predictor > 0)
        snprintf(name.text, sizeof name.text, "order of %s", family->predictors[predictor].name);
    return name;
}

static clmath_status measure_predictor(const struct definition *definition, int p,
                                       struct shape *shape, clmath_error *err) {
    const struct operand *order = &definition->orders[p];
    const int64_t count = order->is_given ? clmath_array_rows(&order->array) : shape->columns;
    shape->coefficients[p] = count;
    shape->has_intercept[p] =
        definition->has_intercept[p] && shape->family->response->classes != ORDERED_CLASSES;
    if (order->is_given && (count > shape->columns || !has_sizes(&order->array, count, 1)))
        return clmath_fail(err, CLMATH_E_SHAPE,
                           "%s is %s, but must be a vector of at most %" PRId64
                           ", to match the columns",
                           order_name(shape->family, p).text, clmath_shape_text(&order->array).text,
                           shape->columns);
    return CLMATH_OK;
}

static clmath_status measure(const struct definition *definition, struct shape *out,
                             clmath_error *err) {
    const struct family *family = definition->family;
    const struct row_input *inputs = definition->inputs;
    const enum classes classes = family->response->classes;
    const clmath_array *x = &definition->x.array;
    const struct matrix *sparse = definition->sparse.matrix;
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
        .family = family_ref(family),
        .rows = x->rank == 2 ? x->shape[0] : count_repeats(definition),
        .dense_columns = x->shape[x->rank - 1],
        .sparse_entries = sparse ? sparse->sparse->entries : 0,
        .classes = (int)definition->classes,
        .predictors = offsets * family->predictor_count,
        .offsets = offsets,
        .group_count = definition->group_count,
        .factor_count = definition->factor_count,
        .has_sparse = sparse,
        .derivatives = family->parameter_count,
        .repeats_x = x->rank == 1,
        .has_terms = inputs[WEIGHT_FIELD].operand.is_given ||
                     inputs[OFFSET_FIELD].operand.is_given ||
                     inputs[ALPHA_FIELD].operand.is_given || family->offset_count > 0,
        .has_row_parameters =
            family->parameter_count > 0 && inputs[parameter_field(family, 0)].operand.is_given,
    };
    CLMATH_TRY(count_columns(definition, out, err));
    for (int p = 0; p < family->predictor_count; p++)
        CLMATH_TRY(measure_predictor(definition, p, out, err));
    for (int n = 0; n < definition->input_count; n++) {
        const int field = nth_field(definition->family, n);
        CLMATH_TRY(check_rows(out, &inputs[field], field_columns(out, field), err));
    }
    return CLMATH_OK;
}

static void bound(struct row_input *input, int64_t most) {
    input->most = most;
    input->rule.upper = (double)most + 1;
}

static void add_term(struct design *design, struct definition *definition, int kind, int term) {
    const int field = level_field(definition->family, term);
    definition->inputs[field].is_always_stored = true;
    bound(&definition->inputs[field], definition->terms[term].levels);
    design->blocks[design->block_count++] = (struct block){ &block_kinds[kind],
                                                            NULL,
                                                            definition->terms[term].levels,
                                                            term,
                                                            field,
                                                            definition->terms[term].predictor };
}

static clmath_status list_blocks(struct design *design, struct definition *definition,
                                 clmath_error *err) {
    const struct shape *shape = &design->shape;
    CLMATH_TRY(ALLOCATE(design->blocks, shape_level_terms(shape) + 3, err));
    design->blocks[design->block_count++] =
        (struct block){ &block_kinds[DENSE_BLOCK], &definition->x, shape->dense_columns, NOWHERE };
    if (shape->has_sparse) {
        design->sparse = &design->blocks[design->block_count];
        design->blocks[design->block_count++] =
            (struct block){ &block_kinds[SPARSE_BLOCK], &definition->sparse,
                            definition->sparse.array.shape[1], NOWHERE };
    }
    for (int i = 0; i < shape->factor_count; i++)
        add_term(design, definition, FACTOR_BLOCK, shape->group_count + i);
    for (int i = 0; i < shape->group_count; i++)
        add_term(design, definition, GROUP_BLOCK, i);
    if (shape->classes > 0)
        bound(&definition->inputs[Y_FIELD], shape->classes);
    if (shape->family->response->classes == ORDERED_CLASSES)
        design->blocks[design->block_count++] =
            (struct block){ &block_kinds[CUTS_BLOCK], NULL, shape->classes, NOWHERE, Y_FIELD };
    return CLMATH_OK;
}

static clmath_status lay_out(struct design *design, clmath_error *err) {
    struct shape *shape = &design->shape;
    int64_t keys = 0;
    FOR_EACH_DESIGN_BLOCK (it, design) {
        it->first_key = keys;
        keys += block_keys(it);
        shape->lookup_values += it->kind->lookup_values;
        shape->lookup_step += it->kind->lookup_values > 0 ? it->kind->keys_per_level : 0;
        shape->derivatives += it->kind->lookup_derivatives;
    }
    CLMATH_TRY(layout_begin(&design->layout, shape, design->block_count, keys, err));
    FOR_EACH_DESIGN_BLOCK (it, design) {
        design->layout.has_gaps |= it->kind->keys_before > 0;
        if (it->kind->lay_out)
            it->kind->lay_out(it, shape, &design->layout);
    }
    return layout_end(&design->layout, shape, err);
}

clmath_status design_init(struct design *design, struct definition *definition, clmath_error *err) {
    struct shape *shape = &design->shape;
    CLMATH_TRY(measure(definition, shape, err));
    /* Rows without columns take no memory, but they do take time. */
    const uint64_t most_rows = design->memory_limit / sizeof(int32_t);
    if ((uint64_t)shape->rows > most_rows)
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "the model has %" PRId64 " rows, and the limit is %" PRIu64
                           ": one for every 4 bytes of the memory limit",
                           shape->rows, most_rows);
    CLMATH_TRY(list_blocks(design, definition, err));
    return lay_out(design, err);
}

void design_clear(struct design *design) {
    for (int i = 0; i < design->block_count; i++) {
        matrix_unref(design->blocks[i].matrix);
        copy_plan_clear(&design->blocks[i].copy);
    }
    free(design->blocks);
    for (int p = 0; p < MOST_PREDICTORS; p++)
        free(design->orders[p]);
    family_unref(design->shape.family);
    row_table_clear(&design->table);
    layout_clear(&design->layout);
}

/* ---- Values ---------------------------------------------------------------------------------- */

/* Keeps none where the columns are in order, so that the digest is the same. */
static clmath_status read_order(struct design *design, int predictor, const struct operand *order,
                                struct worker *worker, clmath_error *err) {
    const int64_t columns = design->shape.columns, count = design->shape.coefficients[predictor];
    int32_t **out = &design->orders[predictor];
    const struct rule rule = { .upper = (double)columns + 1, .is_whole = true };
    CLMATH_CLEANUP(clmath_freep) double *values = NULL;
    CLMATH_CLEANUP(clmath_freep) bool *is_taken = NULL;
    CLMATH_TRY(ALLOCATE(values, roundup(count, PANEL_ROWS), err));
    CLMATH_TRY(ALLOCATE(is_taken, columns, err));
    CLMATH_TRY(ALLOCATE(*out, count, err));
    if (count > 0)
        CLMATH_TRY(operand_read_panels(order, worker, 0, count, values, err));
    bool is_in_order = count == columns;
    for (int64_t k = 0; k < count; k++) {
        if (!rule_accepts(&rule, values[k]) || is_taken[(int64_t)values[k] - 1])
            return clmath_fail(err, CLMATH_E_DATA,
                               "%s is %s in row %" PRId64
                               ", but must have whole numbers from 1 to %" PRId64
                               ", and none twice",
                               order_name(design->shape.family, predictor).text,
                               number_text(values[k]).text, k + 1, columns);
        (*out)[k] = (int32_t)values[k] - 1;
        is_taken[(*out)[k]] = true;
        is_in_order &= (*out)[k] == k;
    }
    if (is_in_order)
        free(CLMATH_TAKE(*out));
    return CLMATH_OK;
}

clmath_status design_inspect(struct design *design, const struct definition *definition,
                             XXH128_hash_t *digest, struct worker *worker, clmath_error *err) {
    const struct shape *shape = &design->shape;
    const clmath_status code = definition->x_is_parameter ? CLMATH_E_DOMAIN : CLMATH_E_DATA;
    const int64_t facts[] = { shape->rows, shape->columns, shape->classes, shape->repeats_x,
                              shape->factor_count };
    digest_add(digest, facts, sizeof facts);
    digest_add(digest, shape->family->name, strlen(shape->family->name));
    if (shape->family->written)
        digest_add(digest, &shape->family->written->digest, sizeof *digest);
    for (int p = 0; p < shape->family->predictor_count; p++) {
        digest_add(digest, &shape->has_intercept[p], sizeof(bool));
        if (definition->orders[p].is_given)
            CLMATH_TRY(read_order(design, p, &definition->orders[p], worker, err));
        if (design->orders[p])
            digest_add(digest, design->orders[p], (size_t)shape->coefficients[p] * sizeof(int32_t));
    }
    FOR_EACH_DESIGN_BLOCK (it, design) {
        digest_add(digest, (int64_t[]){ it->levels, it->predictor }, 2 * sizeof(int64_t));
        if (it->kind->inspect)
            CLMATH_TRY(it->kind->inspect(it, code, digest, worker, err));
    }
    for (int i = 0; i < definition->input_count; i++)
        digest_add(digest, &definition->inputs[i].operand.is_given, sizeof(bool));
    CLMATH_TRY(row_table_inspect(&design->table, definition->inputs, definition->input_count, shape,
                                 worker, err));
    digest_add(digest, &design->table.digest, sizeof design->table.digest);
    return CLMATH_OK;
}

static struct level_term describe_term(const struct design *design, const struct block *block) {
    const struct field level = design->table.fields[block->key_field];
    const struct field z = design->table.fields[block->key_field + 1];
    return (struct level_term){ level.offset,
                                STORAGE_BYTES(level.type),
                                (int)(block->first_key + block->kind->keys_before - 1),
                                (short)!field_is(z, 1),
                                (unsigned short)block->idle,
                                z };
}

clmath_status design_reserve(struct design *design, clmath_error *err) {
    FOR_EACH_DESIGN_BLOCK (it, design)
        if (it->kind->reserve)
            CLMATH_TRY(it->kind->reserve(it, design->owner, err));
    CLMATH_TRY(row_table_reserve(&design->table, &design->shape, design->owner, err));
    const struct matrix *x = design->blocks->matrix;
    design->shape.form = x->form;
    FOR_EACH_DESIGN_BLOCK (it, design)
        design->shape.has_z |= it->term != NOWHERE && describe_term(design, it).has_z;
    design->segment_rows = MIN(design->table.matrix->segment_rows,
                               design->shape.repeats_x ? INT64_MAX : x->segment_rows);
    return CLMATH_OK;
}

static int64_t column_slot(const struct layout *layout, const struct block *block, int64_t column) {
    if (block_keys(block) > 0)
        return layout->keyed_slot + block->first_key + block->kind->keys_before + column;
    return layout->beta_slot + matrix_place(block->matrix, column);
}

/* With one predictor, or one for each class, no block counts as idle. */
static clmath_status find_idle(struct design *design, clmath_error *err) {
    const struct shape *shape = &design->shape;
    const int predictors = shape->family->predictor_count;
    if (predictors == 1)
        return CLMATH_OK;
    CLMATH_CLEANUP(clmath_freep) unsigned *users = NULL; /* of each column */
    CLMATH_TRY(ALLOCATE(users, shape->columns, err));
    for (int p = 0; p < predictors; p++)
        for (int64_t k = 0; k < shape->coefficients[p]; k++)
            users[design->orders[p] ? design->orders[p][k] : k] |= 1U << p;
    const unsigned *next = users;
    design->without_keys = ~0U;
    FOR_EACH_DESIGN_BLOCK (it, design) {
        it->idle = it->kind->has_columns ? ~0U : ~(1U << it->predictor);
        for (int64_t k = 0; it->kind->has_columns && k < it->levels; k++)
            it->idle &= ~*next++;
        design->without_keys &= block_keys(it) > 0 ? it->idle : ~0U;
    }
    return CLMATH_OK;
}

static clmath_status place_columns(struct design *design, clmath_error *err) {
    CLMATH_CLEANUP(clmath_freep) int32_t *slots = NULL;
    CLMATH_TRY(ALLOCATE(slots, design->shape.columns, err));
    int32_t *next = slots;
    FOR_EACH_DESIGN_BLOCK (it, design)
        for (int64_t k = 0; it->kind->has_columns && k < it->levels; k++)
            *next++ = (int32_t)column_slot(&design->layout, it, k);
    for (int p = 0; p < design->shape.family->predictor_count; p++) {
        CLMATH_CLEANUP(clmath_freep) int32_t *order = CLMATH_TAKE(design->orders[p]);
        const int64_t count = design->shape.coefficients[p];
        for (int64_t k = 0; order && k < count; k++)
            order[k] = slots[order[k]];
        CLMATH_TRY(layout_place_columns(&design->layout, p, order ? order : slots, count, err));
    }
    return CLMATH_OK;
}

clmath_status design_load(struct design *design, const struct definition *definition,
                          struct worker *worker, clmath_error *err) {
    FOR_EACH_DESIGN_BLOCK (it, design) {
        if (it->kind->load)
            CLMATH_TRY(it->kind->load(it, worker, err));
        it->given = NULL;
    }
    CLMATH_TRY(find_idle(design, err));
    CLMATH_TRY(place_columns(design, err));
    return row_table_load(&design->table, definition->inputs, &design->shape, worker, err);
}

uint64_t design_bytes(const struct design *design) {
    uint64_t bytes = matrix_kept_bytes(design->table.matrix);
    FOR_EACH_DESIGN_BLOCK (it, design)
        bytes += matrix_kept_bytes(it->matrix);
    return bytes;
}

/* ---- What passes need to know ---------------------------------------------------------------- */

int64_t design_row_work(const struct design *design) {
    const struct shape *shape = &design->shape;
    return (shape->dense_columns + 16 + 8 * shape_row_keys(shape)) * shape->predictors +
           shape_row_cost(shape);
}

bool design_is_small(const struct design *design) {
    return design->shape.rows <= (4 << 20) / design_row_work(design);
}

static struct sparse_block describe_sparse(const struct block *block) {
    const struct sparse *sparse = block->matrix->sparse;
    return (struct sparse_block){
        .columns_at = (glm_index)sparse->columns_at,
        .values_at = (glm_index)sparse->values_at,
        .key = (int)block->first_key,
        .column_type = sparse->column_type,
        .value_type = sparse->has_values ? (int)sparse->value_type : FIELD_SAME,
    };
}

struct pass design_pass(const struct design *design) {
    const struct shape *shape = &design->shape;
    const struct layout *layout = &design->layout;
    const struct field *fields = design->table.fields;
    struct pass pass = {
        .x_stride = shape->repeats_x ? 0 : shape->form.bytes,
        .table_stride = design->table.row_bytes * PANEL_ROWS,
        .chain_slots = layout->chain_slots,
        .beta_slot = (int)layout->beta_slot,
        .dense_slots = (int)layout->dense_slots,
        .keyed_slot = (int)layout->keyed_slot,
        .keyed_slots = (int)layout->keyed_slots,
        .lookup_slot =
            (int)(layout->keyed_slot + design->blocks[design->block_count - 1].first_key),
        .predictors = shape->predictors,
        .without_keys = design->without_keys,
        .columns = (int)shape->dense_columns,
        .level_terms = shape_level_terms(shape),
        .x = shape->form,
        .weight = fields[WEIGHT_FIELD],
        .offset = fields[OFFSET_FIELD],
        .constant_term = fields[CONSTANT_FIELD],
    };
    if (design->sparse)
        pass.sparse = describe_sparse(design->sparse);
    const int values = level_field(shape->family, 0) - Y_FIELD;
    memcpy(pass.values, fields + Y_FIELD, (size_t)values * sizeof *fields);
    return pass;
}

void design_level_terms(const struct design *design, struct level_term *terms) {
    FOR_EACH_DESIGN_BLOCK (it, design)
        if (it->term != NOWHERE)
            terms[it->term] = describe_term(design, it);
}
