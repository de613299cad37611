#include "daemon/methods/glm_parameters.h"

static bool has_parameter(const struct family *family, const char *name) {
    for (int i = 0; i < family_parameter_count(family); i++)
        if (strcmp(family->parameters[i], name) == 0)
            return true;
    return false;
}

static clmath_status check_presence(const struct call *call, const struct family *family,
                                    clmath_error *err) {
    const bool has_cuts = family->classes == CUTS_BETWEEN;
    CLMATH_TRY(family_check_argument(call, family, "cuts", has_cuts, err));
    if (has_cuts)
        CLMATH_TRY(family_check_argument(call, family, "alpha", false, err));
    for (const struct family *any = families; any->name; any++)
        for (int i = 0; i < family_parameter_count(any); i++)
            CLMATH_TRY(family_check_argument(call, family, any->parameters[i],
                                             has_parameter(family, any->parameters[i]), err));
    return CLMATH_OK;
}

static clmath_status read_operands(const struct call *call, const struct definition *definition,
                                   struct parameters *out, clmath_error *err) {
    const msgpack_object *map = call->arguments;
    CLMATH_TRY(operand_read_real(call, map, "alpha", "alpha", &out->alpha, err));
    CLMATH_TRY(operand_read_real(call, map, "beta", "beta", &out->beta, err));
    CLMATH_TRY(operand_read_real(call, map, "cuts", "cuts", &out->cuts, err));
    for (int i = 0; i < family_parameter_count(definition->family); i++) {
        const char *name = definition->family->parameters[i];
        CLMATH_TRY(operand_read_real(call, map, name, name, &out->own[i], err));
    }

    out->u = calloc((size_t)definition->group_count + 1, sizeof *out->u);
    if (!out->u)
        return out_of_memory(err);
    out->group_count = definition->group_count;
    for (int t = 0; t < out->group_count; t++)
        CLMATH_TRY(operand_read_real(call, &argument(map, "groups")->via.array.ptr[t], "u",
                                     term_name("u", t).text, &out->u[t], err));
    return CLMATH_OK;
}

static void hand_over(struct operand *from, struct operand *to) {
    *to = *from;
    *from = (struct operand){ 0 };
}

static bool is_empty_list(const struct operand *operand) {
    return operand->array.rank == 1 && operand->array.shape[0] == 0;
}

static int64_t count_classes(const struct family *family, const struct parameters *parameters) {
    switch (family->classes) {
    case PREDICTOR_FOR_EACH:
        return is_empty_list(&parameters->beta) ? clmath_array_rows(&parameters->alpha.array)
                                                : clmath_array_columns(&parameters->beta.array);
    case CUTS_BETWEEN:
        return clmath_array_rows(&parameters->cuts.array) + 1;
    default:
        return 0;
    }
}

clmath_status parameters_read(const struct call *call, struct definition *definition,
                              struct parameters *out, clmath_error *err) {
    const struct family *family = definition->family;
    CLMATH_TRY(check_presence(call, family, err));
    CLMATH_TRY(read_operands(call, definition, out, err));
    definition->classes = count_classes(family, out);

    if (family->classes == NO_CLASSES && operand_varies_by_row(&out->alpha))
        hand_over(&out->alpha, &definition->row_alpha);
    definition->has_intercept = out->alpha.is_given;
    if (operand_varies_by_row(&out->own[0]) || operand_varies_by_row(&out->own[1]))
        for (int i = 0; i < MAX_PARAMETERS; i++)
            hand_over(&out->own[i], &definition->row_parameters[i]);

    /* In JSON, a matrix without rows is [] however many columns it has. */
    if (is_empty_list(&definition->x) && is_empty_list(&definition->y) &&
        out->beta.array.rank > 0) {
        operand_clear(&definition->x);
        definition->x =
            (struct operand){ true,
                              .array = { .rank = 2, .shape = { 0, out->beta.array.shape[0] } } };
    }
    return CLMATH_OK;
}

void parameters_clear(struct parameters *parameters) {
    operand_clear(&parameters->alpha);
    operand_clear(&parameters->beta);
    operand_clear(&parameters->cuts);
    for (int i = 0; i < MAX_PARAMETERS; i++)
        operand_clear(&parameters->own[i]);
    for (int t = 0; t < parameters->group_count; t++)
        operand_clear(&parameters->u[t]);
    free(parameters->u);
}

struct operand *parameters_operand(struct parameters *parameters, const struct parameter *place) {
    switch (place->role) {
    case ALPHA:
        return &parameters->alpha;
    case BETA:
        return &parameters->beta;
    case GROUP_TERM:
        return &parameters->u[place->number];
    case FAMILYS_OWN:
        return &parameters->own[place->number];
    default:
        return &parameters->cuts;
    }
}

clmath_status parameters_check_sizes(struct parameters *parameters, const struct layout *layout,
                                     clmath_error *err) {
    static const char *const reasons[] = {
        [ALPHA] = ", with an entry for each column of beta",
        [BETA] = ", to match the columns of x",
        [GROUP_TERM] = ", to match the term's levels",
        [FAMILYS_OWN] = "",
        [CUTS] = "",
    };
    /* Backwards, since beta says how many classes alpha has to have. */
    for (int i = layout->count - 1; i >= 0; i--) {
        const struct parameter *place = &layout->parameters[i];
        const clmath_array *given = &parameters_operand(parameters, place)->array,
                           *wanted = &place->type;
        if (wanted->rank > 0 && !has_sizes(given, wanted->shape[0], clmath_array_columns(wanted)))
            return clmath_fail(err, CLMATH_E_SHAPE, "%s is %s, but must be %s%s", place->name,
                               clmath_shape_text(given).text, clmath_shape_text(wanted).text,
                               reasons[place->role]);
    }
    return CLMATH_OK;
}

clmath_status parameters_to_theta(struct parameters *parameters, const struct layout *layout,
                                  struct worker *worker, double *theta, clmath_error *err) {
    for (int i = 0; i < layout->count; i++) {
        const struct parameter *place = &layout->parameters[i];
        struct operand *operand = parameters_operand(parameters, place);
        CLMATH_TRY(operand_fetch(operand, worker, err));
        if (operand->is_given)
            operand_values(operand, 0, clmath_array_count(&place->type), theta + place->offset);
        else
            theta[place->offset] = 1; /* in the domain, and never read */
    }
    return layout_check(layout, theta, err);
}
