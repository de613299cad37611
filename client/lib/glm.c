/* Puts a GLM's definition on the wire, to evaluate it once or to bind it. Families are the
 * daemon's business: nothing here knows one from another. */
#include "client/common/check.h"
#include "client/lib/client.h"
#include "client/lib/model.h"
#include "client/lib/operand.h"
#include "client/lib/result.h"
#include "proto/pack.h"

static clmath_status pack_group(struct clmath_message *message, const clmath_group *group,
                                clmath_error *err) {
    msgpack_pack_map(&message->packer, 2 + clmath_operand_is_present(&group->z) +
                                           clmath_operand_is_present(&group->u));
    CLMATH_TRY(clmath_message_pack_field(message, "level", &group->level, err));
    clmath_pack_integer_field(&message->packer, "levels", group->levels);
    if (clmath_operand_is_present(&group->z))
        CLMATH_TRY(clmath_message_pack_field(message, "z", &group->z, err));
    if (clmath_operand_is_present(&group->u))
        CLMATH_TRY(clmath_message_pack_field(message, "u", &group->u, err));
    return CLMATH_OK;
}

static clmath_status add_groups(struct clmath_message *message, const clmath_glm *glm,
                                clmath_error *err) {
    if (glm->group_count == 0)
        return CLMATH_OK;
    CLMATH_TRY(clmath_check_given(glm->groups, "the list of groups", err));
    msgpack_pack_array(clmath_message_key(message, "groups"), glm->group_count);
    for (size_t i = 0; i < glm->group_count; i++)
        CLMATH_TRY(pack_group(message, &glm->groups[i], err));
    return CLMATH_OK;
}

static clmath_status add_definition(struct clmath_message *message, const clmath_glm *glm,
                                    clmath_error *err) {
    clmath_glm given;
    CLMATH_TRY(CLMATH_COPY_SIZED(glm, &given, err));
    CLMATH_TRY(clmath_check_given(given.family, "the family", err));
    clmath_message_text(message, "family", given.family);
    CLMATH_TRY(clmath_message_operand(message, "y", &given.y, err));
    CLMATH_TRY(clmath_message_operand(message, "x", &given.x, err));
    CLMATH_TRY(clmath_message_operand(message, "trials", &given.trials, err));
    CLMATH_TRY(clmath_message_operand(message, "weights", &given.weights, err));
    CLMATH_TRY(clmath_message_operand(message, "offset", &given.offset, err));
    return add_groups(message, &given, err);
}

static clmath_status add_parameters(struct clmath_message *message, const clmath_eval_args *args,
                                    clmath_error *err) {
    for (size_t i = 0; i < args->parameter_count; i++) {
        CLMATH_TRY(clmath_check_given(args->parameters, "the list of parameters", err));
        const clmath_named_operand *parameter = &args->parameters[i];
        CLMATH_TRY(clmath_check_given(parameter->name, "a parameter's name", err));
        CLMATH_TRY(clmath_message_operand(message, parameter->name, &parameter->value, err));
    }
    return CLMATH_OK;
}

static void add_wants(struct clmath_message *message, const clmath_eval_args *args) {
    msgpack_packer *packer = clmath_message_key(message, "want");
    msgpack_pack_array(packer, args->want_d_x + args->want_d_y + args->want_pointwise);
    if (args->want_d_x)
        clmath_pack_text(packer, "d_x");
    if (args->want_d_y)
        clmath_pack_text(packer, "d_y");
    if (args->want_pointwise)
        clmath_pack_text(packer, "pointwise");
}

clmath_status clmath_glm_eval(clmath_client *client, const clmath_glm *glm,
                              const clmath_eval_args *args, clmath_result **out,
                              clmath_error *err) {
    clmath_eval_args given;
    struct clmath_message *message;
    const msgpack_object *reply;
    CLMATH_TRY(CLMATH_COPY_SIZED(args, &given, err));
    CLMATH_TRY(clmath_client_compose(client, "glm.eval", &message, err));
    CLMATH_TRY(add_definition(message, glm, err));
    CLMATH_TRY(add_parameters(message, &given, err));
    clmath_message_flag(message, "propto", given.propto);
    add_wants(message, &given);
    CLMATH_TRY(clmath_client_call(client, &reply, err));
    return clmath_result_new(reply, out, err);
}

clmath_status clmath_glm_bind(clmath_client *client, const clmath_glm *glm,
                              const clmath_bind_opts *opts, clmath_model **out, clmath_error *err) {
    clmath_bind_opts chosen;
    struct clmath_message *message;
    CLMATH_TRY(CLMATH_COPY_SIZED(opts, &chosen, err));
    CLMATH_TRY(clmath_check_placement(chosen.placement, err));
    CLMATH_TRY(clmath_client_compose(client, "glm.bind", &message, err));
    CLMATH_TRY(add_definition(message, glm, err));
    if (chosen.no_intercept)
        msgpack_pack_false(clmath_message_key(message, "intercept"));
    if (chosen.classes)
        clmath_message_integer(message, "classes", chosen.classes);
    if (chosen.name)
        clmath_message_text(message, "name", chosen.name);
    if (chosen.note)
        clmath_message_text(message, "note", chosen.note);
    clmath_message_flag(message, "replace", chosen.replace);
    clmath_message_flag(message, "share", chosen.share);
    if (chosen.placement != CLMATH_PLACEMENT_AUTO)
        clmath_message_text(message, "placement", clmath_placement_name(chosen.placement));
    return clmath_model_acquire(client, out, err);
}
