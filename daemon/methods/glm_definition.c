#include "daemon/methods/glm_definition.h"

clmath_status family_check_argument(const struct call *call, const struct family *family,
                                    const char *name, bool is_needed, clmath_error *err) {
    if (is_needed == !!argument(call->arguments, name))
        return CLMATH_OK;
    return clmath_fail(err, CLMATH_E_INVALID, "the family %s %s %s", family->name,
                       is_needed ? "needs the argument" : "takes no", name);
}

/* A group term or a factor. */
static clmath_status read_term(const struct call *call, const msgpack_object *map, int term,
                               bool with_u, struct definition *out, clmath_error *err) {
    const struct argument fields[] = {
        { "level", ARG_OPERAND, .presence = REQUIRED },
        { "levels", ARG_COUNT, .presence = REQUIRED },
        { "z", ARG_OPERAND, .presence = OPTIONAL },
        { with_u ? "u" : NULL, ARG_OPERAND, .presence = REQUIRED },
        { 0 },
    };
    struct row_input *level = &out->inputs[level_field(out->family, term)], *z = level + 1;
    const struct term_name owner = definition_term_name(out, term);
    CLMATH_TRY(arguments_check(fields, map, owner.text, err));
    const int64_t levels = out->levels[term] = argument_count(map, "levels", 0);
    if (levels > CLMATH_MAX_DIM)
        return clmath_fail(err, CLMATH_E_LIMIT, "%s has %" PRId64 " levels, and the limit is %d",
                           owner.text, levels, CLMATH_MAX_DIM);
    CLMATH_TRY(operand_read_real(call, map, "level", level->name, &level->operand, err));
    return operand_read_real(call, map, "z", z->name, &z->operand, err);
}

/* The table of methods lets through the names of any family's data and parameters. */
static clmath_status refuse_others(const struct call *call, const struct family *family,
                                   clmath_error *err) {
    const msgpack_object_map *map = &call->arguments->via.map;
    for (const msgpack_object_kv *field = map->ptr; field < map->ptr + map->size; field++) {
        struct text name;
        CLMATH_TRY(text_read(&field->key, "an argument's name", &name, err));
        if ((family_has_data(NULL, name.text) || family_has_parameter(NULL, name.text)) &&
            !family_has_data(family, name.text) && !family_has_parameter(family, name.text))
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
    return operand_read_real(call, map, "order", "order", &out->order, err);
}

clmath_status definition_read(const struct call *call, bool with_u, struct definition *out,
                              clmath_error *err) {
    const msgpack_object *map = call->arguments, *groups = argument(map, "groups");
    const msgpack_object *factors = argument(map, "factors");
    const struct family *family;
    CLMATH_TRY(family_find(argument_text(map, "family").text, &family, err));
    CLMATH_TRY(family_check_argument(call, family, "y", true, err));
    if (!factors && !argument(map, "sparse"))
        CLMATH_TRY(family_check_argument(call, family, "x", true, err));
    for (int i = 0; i < family->data_count; i++)
        CLMATH_TRY(family_check_argument(call, family, family->data[i].name, true, err));
    CLMATH_TRY(refuse_others(call, family, err));
    int group_count, factor_count;
    CLMATH_TRY(count_terms(groups, "group terms", &group_count, err));
    CLMATH_TRY(count_terms(factors, "factors", &factor_count, err));

    CLMATH_TRY(definition_init(out, family, group_count, factor_count, err));
    CLMATH_TRY(operand_read_real(call, map, "y", "y", &out->inputs[Y_FIELD].operand, err));
    CLMATH_TRY(read_matrices(call, out, err));
    for (int n = 1; n <= Y_FIELD + family->data_count; n++) {
        struct row_input *it = &out->inputs[nth_field(family, n)];
        if (it->code == CLMATH_E_DATA)
            CLMATH_TRY(operand_read_real(call, map, it->name, it->name, &it->operand, err));
    }
    for (int t = 0; t < group_count; t++)
        CLMATH_TRY(read_term(call, &groups->via.array.ptr[t], t, with_u, out, err));
    for (int t = 0; t < factor_count; t++)
        CLMATH_TRY(read_term(call, &factors->via.array.ptr[t], group_count + t, false, out, err));
    return CLMATH_OK;
}
