#include "client/lib/run.h"

#include "client/common/check.h"
#include "client/lib/client.h"
#include "client/lib/operand.h"
#include "client/lib/result.h"
#include "proto/pack.h"

static void pack_names(msgpack_packer *packer, const char *const *names) {
    size_t count = 0;
    while (names[count])
        count++;
    msgpack_pack_array(packer, count);
    for (size_t i = 0; i < count; i++)
        clmath_pack_text(packer, names[i]);
}

static void add_names(struct clmath_message *message, const char *key, const char *const *names) {
    if (names)
        pack_names(clmath_message_key(message, key), names);
}

static clmath_status add_lets(struct clmath_message *message, const clmath_computation *given,
                              clmath_error *err) {
    if (given->let_count == 0)
        return CLMATH_OK;
    CLMATH_TRY(clmath_check_given(given->lets, "the list of lets", err));
    msgpack_pack_map(clmath_message_key(message, "let"), given->let_count);
    for (size_t i = 0; i < given->let_count; i++) {
        const clmath_named_operand *let = &given->lets[i];
        CLMATH_TRY(clmath_check_given(let->name, "a let's name", err));
        CLMATH_TRY(clmath_message_pack_field(message, let->name, &let->value, err));
    }
    return CLMATH_OK;
}

static clmath_status pack_step(struct clmath_message *message, const clmath_step *step,
                               clmath_error *err) {
    msgpack_packer *packer = &message->packer;
    CLMATH_TRY(clmath_check_given(step->op, "op", err));
    CLMATH_TRY(clmath_check_given(step->as, "as", err));
    msgpack_pack_map(packer, 3);
    clmath_pack_text_field(packer, "op", step->op);
    clmath_pack_text_field(packer, "as", step->as);
    clmath_pack_text(packer, "args");
    msgpack_pack_array(packer, step->arg_count);
    for (size_t i = 0; i < step->arg_count; i++) {
        CLMATH_TRY(clmath_check_given(step->args, "args", err));
        CLMATH_TRY(clmath_message_pack_operand(message, "an argument", &step->args[i], err));
    }
    return CLMATH_OK;
}

static clmath_status add_steps(struct clmath_message *message, const clmath_computation *given,
                               clmath_error *err) {
    msgpack_pack_array(clmath_message_key(message, "steps"), given->step_count);
    for (size_t i = 0; i < given->step_count; i++) {
        CLMATH_TRY(clmath_check_given(given->steps, "the list of steps", err));
        clmath_error cause;
        const clmath_status status = pack_step(message, &given->steps[i], &cause);
        if (status != CLMATH_OK)
            return clmath_fail(err, status, "step %zu: %s", i + 1, cause.message);
    }
    return CLMATH_OK;
}

static clmath_status add_grad(struct clmath_message *message, const clmath_computation *given,
                              clmath_error *err) {
    const bool has_adjoint = clmath_operand_is_present(&given->adjoint);
    if (!given->grad_of && !given->wrt && !has_adjoint)
        return CLMATH_OK;
    CLMATH_TRY(clmath_check_given(given->grad_of, "grad_of", err));
    msgpack_packer *packer = clmath_message_key(message, "grad");
    msgpack_pack_map(packer, 1 + (given->wrt != NULL) + has_adjoint);
    clmath_pack_text_field(packer, "of", given->grad_of);
    if (given->wrt) {
        clmath_pack_text(packer, "wrt");
        pack_names(packer, given->wrt);
    }
    if (has_adjoint)
        CLMATH_TRY(clmath_message_pack_field(message, "adjoint", &given->adjoint, err));
    return CLMATH_OK;
}

clmath_status clmath_message_computation(struct clmath_message *message,
                                         const clmath_computation *computation, clmath_error *err) {
    clmath_computation given;
    CLMATH_TRY(clmath_check_given(computation, "the computation", err));
    CLMATH_TRY(CLMATH_COPY_SIZED(computation, &given, err));
    CLMATH_TRY(add_lets(message, &given, err));
    CLMATH_TRY(add_steps(message, &given, err));
    add_names(message, "return", given.returns);
    return add_grad(message, &given, err);
}

clmath_status clmath_run(clmath_client *client, const clmath_computation *computation,
                         const clmath_run_opts *opts, clmath_result **out, clmath_error *err) {
    clmath_run_opts chosen;
    struct clmath_message *message;
    const msgpack_object *reply;
    CLMATH_TRY(CLMATH_COPY_SIZED(opts, &chosen, err));
    CLMATH_TRY(clmath_client_compose(client, "run", &message, err));
    CLMATH_TRY(clmath_message_computation(message, computation, err));
    add_names(message, "keep", chosen.keep);
    clmath_message_flag(message, "replace", chosen.replace);
    clmath_message_flag(message, "share", chosen.share);
    clmath_message_flag(message, "temporary", chosen.temporary);
    clmath_message_flag(message, "profile", chosen.profile);
    CLMATH_TRY(clmath_client_call(client, &reply, err));
    return clmath_result_new(reply, out, err);
}
