#include "daemon/methods/glm_definition.h"

clmath_status family_check_argument(const struct call *call, const struct family *family,
                                    const char *name, bool is_needed, clmath_error *err) {
    if (is_needed == !!argument(call->arguments, name))
        return CLMATH_OK;
    for (int p = 1; p < family->predictor_count; p++)
        if (strcmp(family->predictors[p].name, name) == 0)
            return clmath_fail(err, CLMATH_E_INVALID, "%s has a predictor, so %s takes its place",
                               name, family_block_name(family, p, "beta").text);
    return clmath_fail(err, CLMATH_E_INVALID, "the %s%s %s %s",
                       family_is_users(family) ? "" : "family ", family->name,
                       is_needed ? "needs the argument" : "takes no", name);
}

static clmath_status find_predictor(const struct family *family, const msgpack_object *map,
                                    const char *owner, int *out, clmath_error *err) {
    const struct text name = argument_text(map, "predictor");
    char known[200] = "";
    for (*out = 0; name.text[0] && *out < family->predictor_count; ++*out) {
        if (strcmp(family->predictors[*out].name, name.text) == 0)
            return CLMATH_OK;
        list_append(known, sizeof known, family->predictors[*out].name);
    }
    if (!name.text[0])
        return CLMATH_OK;
    return clmath_fail(err, CLMATH_E_INVALID,
                       "%s is for the predictor '%.64s', but the model has %s", owner, name.text,
                       known);
}

/* A group term or a factor. */
static clmath_status read_term(const struct call *call, const msgpack_object *map, int term,
                               bool with_u, struct definition *out, clmath_error *err) {
    const struct argument fields[] = {
        { "level", ARG_OPERAND, .presence = REQUIRED },
        { "levels", ARG_COUNT, .presence = REQUIRED },
        { "z", ARG_OPERAND, .presence = OPTIONAL },
        { term < out->group_count ? "predictor" : NULL, ARG_TEXT, .presence = OPTIONAL },
        { with_u ? "u" : NULL, ARG_OPERAND, .presence = REQUIRED },
        { 0 },
    };
    struct row_input *level = &out->inputs[level_field(out->family, term)], *z = level + 1;
    const struct term_name owner = definition_term_name(out, term);
    CLMATH_TRY(arguments_check(fields, map, owner.text, err));
    const int64_t levels = out->terms[term].levels = argument_count(map, "levels", 0);
    if (levels > CLMATH_MAX_DIM)
        return clmath_fail(err, CLMATH_E_LIMIT, "%s has %" PRId64 " levels, and the limit is %d",
                           owner.text, levels, CLMATH_MAX_DIM);
    CLMATH_TRY(find_predictor(out->family, map, owner.text, &out->terms[term].predictor, err));
    CLMATH_TRY(operand_read_real(call, map, "level", level->name, &level->operand, err));
    return operand_read_real(call, map, "z", z->name, &z->operand, err);
}

/* The table of methods lets through the names of any family's data and parameters. */
static clmath_status refuse_others(const struct call *call, const struct family *family,
                                   bool with_parameters, clmath_error *err) {
    const msgpack_object_map *map = &call->arguments->via.map;
    for (const msgpack_object_kv *field = map->ptr; field < map->ptr + map->size; field++) {
        struct text name;
        CLMATH_TRY(text_read(&field->key, "an argument's name", &name, err));
        if (!is_general_argument(name.text) && !family_has_data(family, name.text) &&
            !(with_parameters && family_has_parameter(family, name.text)))
            CLMATH_TRY(family_check_argument(call, family, name.text, false, err));
    }
    return CLMATH_OK;
}

static clmath_status count_terms(const msgpack_object *list, const char *noun, int *out,
                                 clmath_error *err) {
    const uint32_t count = list ? list->via.array.size : 0;
    if (count > CLMATH_MAX_GROUP_TERMS)
        return clmath_fail(err, CLMATH_E_LIMIT, "there are %u %s, and the limit is %d", count, noun,
                           CLMATH_MAX_GROUP_TERMS);
    *out = (int)count;
    return CLMATH_OK;
}

/* Without dense columns, x is a row of none. */
static clmath_status read_matrices(const struct call *call, struct definition *out,
                                   clmath_error *err) {
    const msgpack_object *map = call->arguments;
    CLMATH_TRY(operand_read_real_or_sparse(call, map, "x", "x", &out->x, err));
    CLMATH_TRY(operand_read_real_or_sparse(call, map, "sparse", "sparse", &out->sparse, err));
    if (out->sparse.is_given && !(out->sparse.matrix && out->sparse.matrix->sparse))
        return clmath_fail(err, CLMATH_E_INVALID, "sparse must be the name of a sparse matrix");
    if (out->x.matrix && out->x.matrix->sparse) {
        if (out->sparse.is_given)
            return clmath_fail(err, CLMATH_E_INVALID,
                               "x is sparse too, but a model takes only one sparse matrix");
        out->sparse = out->x;
        out->x.is_given = false;
    }
    if (!out->x.is_given)
        out->x = (struct operand){ .array = { .rank = 1 } };
    return CLMATH_OK;
}

/* The first has its arguments beside the model's. */
static clmath_status read_predictor(const struct call *call, int p, struct definition *out,
                                    clmath_error *err) {
    const struct family *family = out->family;
    const msgpack_object *map =
        p ? &argument(call->arguments, "predictors")->via.array.ptr[p - 1] : call->arguments;
    out->has_intercept[p] = argument_flag(map, "intercept", true);
    CLMATH_TRY(operand_read_real(call, map, "order", "order", &out->orders[p], err));
    if (p > 0 && family->offset_count == 0)
        return CLMATH_OK;
    struct row_input *offset =
        &out->inputs[p ? Y_FIELD + family_later_offset(family, p) : OFFSET_FIELD];
    return operand_read_real(call, map, "offset", offset->name, &offset->operand, err);
}

static clmath_status read_by_name(const struct call *call, struct row_input *input,
                                  clmath_error *err) {
    return operand_read_real(call, call->arguments, input->name, input->name, &input->operand, err);
}

clmath_status definition_read(const struct call *call, const struct family *family,
                              bool with_parameters, struct definition *out, clmath_error *err) {
    const msgpack_object *map = call->arguments, *groups = argument(map, "groups");
    const msgpack_object *factors = argument(map, "factors");
    const int named_data = family->data_count - family->offset_count;
    CLMATH_TRY(family_check_argument(call, family, "y", true, err));
    if (!factors && !argument(map, "sparse"))
        CLMATH_TRY(family_check_argument(call, family, "x", true, err));
    for (int i = 0; i < named_data; i++)
        CLMATH_TRY(family_check_argument(call, family, family->data[i].name, true, err));
    CLMATH_TRY(refuse_others(call, family, with_parameters, err));
    int group_count, factor_count;
    CLMATH_TRY(count_terms(groups, "group terms", &group_count, err));
    CLMATH_TRY(count_terms(factors, "factors", &factor_count, err));

    CLMATH_TRY(definition_init(out, family, group_count, factor_count, err));
    CLMATH_TRY(read_by_name(call, &out->inputs[Y_FIELD], err));
    CLMATH_TRY(read_matrices(call, out, err));
    for (int i = 1; i <= named_data; i++)
        CLMATH_TRY(read_by_name(call, &out->inputs[Y_FIELD + i], err));
    CLMATH_TRY(read_by_name(call, &out->inputs[WEIGHT_FIELD], err));
    for (int p = 0; p < family->predictor_count; p++)
        CLMATH_TRY(read_predictor(call, p, out, err));
    for (int t = 0; t < group_count; t++)
        CLMATH_TRY(read_term(call, &groups->via.array.ptr[t], t, with_parameters, out, err));
    for (int t = 0; t < factor_count; t++)
        CLMATH_TRY(read_term(call, &factors->via.array.ptr[t], group_count + t, false, out, err));
    return CLMATH_OK;
}
