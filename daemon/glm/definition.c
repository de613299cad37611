#include "daemon/glm/definition.h"

#include "proto/array.h"
#include "proto/wire.h"

void definition_clear(struct definition *definition) {
    struct operand *operands[] = {
        &definition->y,
        &definition->x,
        &definition->trials,
        &definition->weights,
        &definition->offset,
        &definition->row_alpha,
        &definition->row_parameters[0],
        &definition->row_parameters[1],
    };
    for (size_t i = 0; i < COUNT_OF(operands); i++)
        operand_clear(operands[i]);
    for (int t = 0; t < definition->group_count; t++) {
        operand_clear(&definition->groups[t].level);
        operand_clear(&definition->groups[t].z);
    }
    free(definition->groups);
    *definition = (struct definition){ 0 };
}

struct term_name term_name(const char *operand, int term) {
    struct term_name name;
    snprintf(name.text, sizeof name.text, "%s of group term %d", operand, term + 1);
    return name;
}

/* Where x is one row that is repeated, the first operand that is no number counts the rows. Stan
 * lets only the binomial look beyond y. */
static int64_t count_repeats(const struct definition *definition) {
    const bool has_trials = definition->family->response->has_trials;
    const struct operand *candidates[] = {
        &definition->y,
        &definition->trials,
        has_trials ? &definition->row_alpha : &definition->y,
        &definition->weights,
        &definition->offset,
    };
    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (operand_varies_by_row(candidates[i]))
            return candidates[i]->array.shape[0];
    for (int t = 0; t < definition->group_count; t++) {
        const struct group_definition *group = &definition->groups[t];
        if (operand_varies_by_row(&group->level) || operand_varies_by_row(&group->z))
            return (operand_varies_by_row(&group->level) ? &group->level : &group->z)
                ->array.shape[0];
    }
    return 1;
}

static clmath_status check_rows(const struct shape *shape, const struct operand *operand,
                                const char *name, int columns, clmath_error *err) {
    if (!operand_varies_by_row(operand) || has_sizes(&operand->array, shape->rows, columns))
        return CLMATH_OK;
    const clmath_array wanted = { .rank = columns > 1 ? 2 : 1, .shape = { shape->rows, columns } };
    return clmath_fail(err, CLMATH_E_SHAPE, "%s is %s, but must be a number or %s, to match %s%s",
                       name, clmath_shape_text(&operand->array).text,
                       clmath_shape_text(&wanted).text,
                       shape->repeats_x ? "y and the other operands" : "the rows of x",
                       columns > 1 ? " and the classes" : "");
}

static clmath_status check_operands(const struct definition *definition, const struct shape *shape,
                                    clmath_error *err) {
    CLMATH_TRY(check_rows(shape, &definition->y, "y", 1, err));
    CLMATH_TRY(check_rows(shape, &definition->trials, "trials", 1, err));
    CLMATH_TRY(check_rows(shape, &definition->weights, "weights", 1, err));
    CLMATH_TRY(check_rows(shape, &definition->offset, "offset", shape->predictors, err));
    CLMATH_TRY(check_rows(shape, &definition->row_alpha, "alpha", 1, err));
    for (int i = 0; i < MAX_PARAMETERS; i++)
        CLMATH_TRY(check_rows(shape, &definition->row_parameters[i], shape->family->parameters[i],
                              1, err));
    for (int t = 0; t < definition->group_count; t++) {
        const struct group_definition *group = &definition->groups[t];
        CLMATH_TRY(check_rows(shape, &group->level, term_name("level", t).text, 1, err));
        CLMATH_TRY(check_rows(shape, &group->z, term_name("z", t).text, 1, err));
    }
    return CLMATH_OK;
}

static clmath_status check_classes(const struct definition *definition, clmath_error *err) {
    if (definition->family->classes != NO_CLASSES && definition->classes == 0)
        return clmath_fail(err, CLMATH_E_SHAPE, "%s needs at least 1 class, but has 0",
                           definition->family->name);
    if (definition->classes > CLMATH_MAX_CLASSES)
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "there are %" PRId64 " classes, and the limit is %d",
                           definition->classes, CLMATH_MAX_CLASSES);
    return CLMATH_OK;
}

clmath_status definition_shape(const struct definition *definition, struct shape *out,
                               clmath_error *err) {
    const struct family *family = definition->family;
    const clmath_array *x = &definition->x.array;
    if (x->rank != 1 && x->rank != 2)
        return clmath_fail(err, CLMATH_E_SHAPE,
                           "x is %s, but must be a matrix, or a vector to serve as every row",
                           clmath_shape_text(x).text);
    CLMATH_TRY(check_classes(definition, err));
    *out = (struct shape){
        .family = family,
        .rows = x->rank == 2 ? x->shape[0] : count_repeats(definition),
        .columns = x->shape[x->rank - 1],
        .classes = (int)definition->classes,
        .predictors = family->classes == PREDICTOR_FOR_EACH ? (int)definition->classes : 1,
        .group_count = definition->group_count,
        .repeats_x = x->rank == 1,
        .has_intercept = definition->has_intercept && family->classes != CUTS_BETWEEN,
        .has_terms = definition->weights.is_given || definition->offset.is_given ||
                     definition->row_alpha.is_given || definition->group_count > 0,
        .has_row_parameters =
            definition->row_parameters[0].is_given || definition->row_parameters[1].is_given,
    };
    if (out->columns > CLMATH_MAX_COLUMNS)
        return clmath_fail(err, CLMATH_E_LIMIT, "x has %" PRId64 " columns, and the limit is %d",
                           out->columns, CLMATH_MAX_COLUMNS);
    return check_operands(definition, out, err);
}
