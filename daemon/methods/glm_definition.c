#include "daemon/methods/glm_definition.h"

clmath_status family_check_argument(const struct call *call, const struct family *family,
                                    const char *name, bool is_needed, clmath_error *err) {
    if (is_needed == !!argument(call->arguments, name))
        return CLMATH_OK;
    return clmath_fail(err, CLMATH_E_INVALID, "the family %s %s %s", family->name,
                       is_needed ? "needs the argument" : "takes no", name);
}

static clmath_status read_group(const struct call *call, const msgpack_object *map, int term,
                                bool with_u, struct group_definition *out, clmath_error *err) {
    const struct argument fields[] = {
        { "level", ARG_OPERAND, .presence = REQUIRED },
        { "levels", ARG_COUNT, .presence = REQUIRED },
        { "z", ARG_OPERAND, .presence = OPTIONAL },
        { with_u ? "u" : NULL, ARG_OPERAND, .presence = REQUIRED },
        { 0 },
    };
    char owner[32];
    snprintf(owner, sizeof owner, "group term %d", term + 1);
    CLMATH_TRY(arguments_check(fields, map, owner, err));
    out->levels = argument_count(map, "levels", 0);
    if (out->levels > CLMATH_MAX_DIM)
        return clmath_fail(err, CLMATH_E_LIMIT, "%s has %" PRId64 " levels, and the limit is %d",
                           owner, out->levels, CLMATH_MAX_DIM);
    CLMATH_TRY(
        operand_read_real(call, map, "level", term_name("level", term).text, &out->level, err));
    return operand_read_real(call, map, "z", term_name("z", term).text, &out->z, err);
}

static clmath_status read_groups(const struct call *call, bool with_u, struct definition *out,
                                 clmath_error *err) {
    const msgpack_object *list = argument(call->arguments, "groups");
    if (!list || list->via.array.size == 0)
        return CLMATH_OK;
    if (list->via.array.size > CLMATH_MAX_GROUP_TERMS)
        return clmath_fail(err, CLMATH_E_LIMIT, "there are %u group terms, and the limit is %d",
                           list->via.array.size, CLMATH_MAX_GROUP_TERMS);
    out->groups = calloc(list->via.array.size, sizeof *out->groups);
    if (!out->groups)
        return out_of_memory(err);
    out->group_count = (int)list->via.array.size;
    for (int t = 0; t < out->group_count; t++)
        CLMATH_TRY(read_group(call, &list->via.array.ptr[t], t, with_u, &out->groups[t], err));
    return CLMATH_OK;
}

clmath_status definition_read(const struct call *call, bool with_u, struct definition *out,
                              clmath_error *err) {
    const msgpack_object *map = call->arguments;
    CLMATH_TRY(family_find(argument_text(map, "family").text, &out->family, err));
    CLMATH_TRY(family_check_argument(call, out->family, "y", true, err));
    CLMATH_TRY(family_check_argument(call, out->family, "x", true, err));
    CLMATH_TRY(
        family_check_argument(call, out->family, "trials", out->family->response->has_trials, err));

    const struct {
        const char *name;
        struct operand *operand;
    } operands[] = { { "y", &out->y },
                     { "x", &out->x },
                     { "trials", &out->trials },
                     { "weights", &out->weights },
                     { "offset", &out->offset } };
    for (size_t i = 0; i < COUNT_OF(operands); i++)
        CLMATH_TRY(operand_read_real(call, map, operands[i].name, operands[i].name,
                                     operands[i].operand, err));
    return read_groups(call, with_u, out, err);
}
