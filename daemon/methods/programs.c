/* The methods that begin, list and end stored programs. run.c has the one that calls them. */
#include "daemon/methods/bindings.h"
#include "daemon/methods/methods.h"
#include "daemon/methods/run.h"
#include "daemon/text.h"

/* ---- Describing ------------------------------------------------------------------------------ */

static void pack_parameters(msgpack_packer *packer, const struct stored_program *program) {
    int64_t offset = 0;
    pack_list_field(packer, "layout", (size_t)program->script.parameter_count);
    for (int i = 0; i < program->script.parameter_count; i++) {
        pack_block(packer, program->script.values[i].name, offset, &program->types[i], 0);
        offset += clmath_array_count(&program->types[i]);
    }
}

static void pack_outputs(msgpack_packer *packer, const struct stored_program *program) {
    const struct script *script = &program->script;
    size_t count = 0;
    FOR_EACH_VALUE (value, script)
        count += value->is_returned;
    pack_list_field(packer, "outputs", count);
    for (int i = 0; i < script->count; i++) {
        if (!script->values[i].is_returned)
            continue;
        msgpack_pack_map(packer, 2);
        clmath_pack_text_field(packer, "name", script->values[i].name);
        pack_shape_field(packer, &program->types[i]);
    }
}

/* The name of the number whose gradient it takes by all its parameters, or NULL. */
static const char *density_of(const struct stored_program *program) {
    const struct script *script = &program->script;
    int varied = 0;
    FOR_EACH_VALUE (value, script)
        varied += value->kind == VALUE_GRADIENT && value->args[0] < script->parameter_count;
    if (script->of == NO_VALUE || script->adjoint != NO_VALUE || varied < script->parameter_count)
        return NULL;
    return script->values[script->of].name;
}

static void describe(msgpack_packer *packer, const struct claim *claim, size_t more) {
    struct binding *binding = claim->binding;
    const struct stored_program *program = as_stored_program(binding);
    const char *density = density_of(program);
    msgpack_pack_map(packer, 6 + (density != NULL) + more);
    pack_identity(packer, "program", binding);
    clmath_pack_integer_field(packer, "dim", program->dim);
    pack_parameters(packer, program);
    pack_outputs(packer, program);
    if (density)
        clmath_pack_text_field(packer, "density", density);
}

/* ---- Binding --------------------------------------------------------------------------------- */

static void destroy(struct binding *binding) {
    struct stored_program *program = as_stored_program(binding);
    script_clear(&program->script);
    free(program->types);
    free(program);
}

static uint64_t count_bytes(struct binding *binding) {
    uint64_t bytes = 0;
    FOR_EACH_VALUE (value, &as_stored_program(binding)->script)
        bytes += matrix_kept_bytes(value->operand.matrix);
    return bytes;
}

static clmath_status measure_theta(struct stored_program *program, clmath_error *err) {
    for (int i = 0; i < program->script.parameter_count; i++) {
        const clmath_array *type = &program->script.values[i].operand.array;
        program->dim += clmath_array_count(type);
        if (program->dim > CLMATH_MAX_DIM)
            return clmath_fail(err, CLMATH_E_LIMIT,
                               "the parameters have %" PRId64
                               " values or more, and the limit is %d",
                               program->dim, CLMATH_MAX_DIM);
    }
    return CLMATH_OK;
}

static clmath_status find_types(struct stored_program *program, const struct call *call,
                                clmath_error *err) {
    CLMATH_CLEANUP(instance_clear) struct instance trial = { call, &program->script };
    CLMATH_TRY(instance_make(&trial, err));
    CLMATH_TRY(ALLOCATE(program->types, program->script.count, err));
    for (int i = 0; i < program->script.count; i++)
        program->types[i] = trial.fates[i].type;
    return CLMATH_OK;
}

/* Until it is loaded, it borrows data from the request. Release *out even after a failure. */
static clmath_status make_program(const struct call *call, struct binding **out,
                                  clmath_error *err) {
    struct stored_program *program;
    CLMATH_TRY(ALLOCATE(program, 1, err));
    *program = (struct stored_program){ { .references = 1,
                                          .destroy = destroy,
                                          .bytes = count_bytes,
                                          .owner = call->caller->account } };
    *out = &program->binding;
    CLMATH_TRY(script_read(&program->script, call, TO_STORE, err));
    CLMATH_TRY(measure_theta(program, err));
    return find_types(program, call, err);
}

struct program_bind {
    struct call call;
    struct bid bid;
    struct binding *made;  /* from this request; a reference */
    struct binding *found; /* or an equal one that is bound already, which the next step claims */
};

static struct stored_program *made_by(void *state) {
    return as_stored_program(((struct program_bind *)state)->made);
}

static bool is_found(const void *state) {
    return ((const struct program_bind *)state)->found;
}

static clmath_status read_bind(void *state, struct worker *worker, clmath_error *err) {
    struct program_bind *bind = state;
    const struct call *call = &bind->call;
    if (bindings_is_lookup(call)) {
        struct claim *claim;
        CLMATH_TRY(bid_look_up(call, &bind->bid, &claim, err));
        bind->found = claim->binding;
        return CLMATH_OK;
    }
    if (!argument(call->arguments, "steps"))
        return clmath_fail(
            err, CLMATH_E_INVALID,
            "program.bind needs the argument steps, unless it has name or program alone");
    if (argument(call->arguments, "program"))
        return clmath_fail(err, CLMATH_E_INVALID,
                           "program.bind takes either steps or program, since a program's number "
                           "follows from its definition");
    CLMATH_TRY(bid_read(call, &bind->bid, err));
    return make_program(call, &bind->made, err);
}

static void digest_text(XXH128_hash_t *digest, const char *text) {
    digest_add(digest, text ? text : "", text ? strlen(text) : 0);
}

/* Checks the values of its data, and settles the digest and the number. */
static clmath_status inspect(void *state, struct worker *worker, clmath_error *err) {
    struct stored_program *program = made_by(state);
    const struct script *script = &program->script;
    XXH128_hash_t digest = { 0 };
    digest_add(&digest, (const int[]){ script->of, script->adjoint }, 2 * sizeof(int));
    for (int i = 0; i < script->count; i++) {
        const struct value *value = &script->values[i];
        const clmath_array *type = &program->types[i];
        const int64_t facts[] = {
            value->kind, value->is_returned,      (int64_t)value->arg_count,
            type->rank,  clmath_array_rows(type), clmath_array_columns(type)
        };
        struct survey survey = { 0 };
        if (value->operand.is_given)
            CLMATH_TRY(script_survey(script, i, &value->operand, worker, &survey, err));
        digest_add(&digest, facts, sizeof facts);
        digest_add(&digest, value->args, sizeof value->args);
        digest_add(&digest, &survey.digest, sizeof survey.digest);
        digest_text(&digest, value->name);
        digest_text(&digest, value->operation ? value->operation->name : NULL);
    }
    binding_identify(&program->binding, digest);
    return CLMATH_OK;
}

static clmath_status admit(void *state, struct worker *worker, clmath_error *err) {
    struct program_bind *bind = state;
    return registry_admit(bind->call.registry, &bind->bid, bind->made, &bind->found, err);
}

/* A number stays on the host, since it may be a size. */
static clmath_status copy_number(struct operand *operand, clmath_error *err) {
    double *number;
    CLMATH_TRY(ALLOCATE(number, 1, err));
    operand_values(operand, 0, 1, number);
    operand_clear(operand);
    *operand = (struct operand){ true, { .data = number }, .storage = number };
    return CLMATH_OK;
}

static clmath_status reserve(void *state, struct worker *worker, clmath_error *err) {
    const struct call *call = state;
    FOR_EACH_VALUE (value, &made_by(state)->script) {
        struct operand *operand = &value->operand;
        if (!operand->is_given || operand->matrix)
            continue;
        if (operand->array.rank == 0) {
            CLMATH_TRY(copy_number(operand, err));
            continue;
        }
        const struct text what = value_text(value);
        clmath_array doubles = operand->array; /* which no call has to widen */
        doubles.dtype = CLMATH_F64;
        CLMATH_TRY(matrix_new(call->caller->account, &doubles, what.text, &operand->matrix, err));
        CLMATH_TRY(input_check_matrix(call, operand->matrix, what.text, err));
    }
    return CLMATH_OK;
}

static clmath_status load(void *state, struct worker *worker, clmath_error *err) {
    FOR_EACH_VALUE (value, &made_by(state)->script) {
        struct operand *operand = &value->operand;
        struct matrix *matrix = operand->matrix;
        if (!matrix || !operand->array.data) /* a resident has no data on the host */
            continue;
        CLMATH_TRY(matrix_allocate(matrix, worker, err));
        CLMATH_TRY(matrix_write(matrix, worker, 0, &operand->array, err));
        matrix->is_finite = true;
        free(operand->storage);
        *operand = (struct operand){ true, matrix->type, matrix };
    }
    return CLMATH_OK;
}

static clmath_status claim(void *state, struct worker *worker, clmath_error *err) {
    struct program_bind *bind = state;
    struct binding *binding = bind->found ? bind->found : bind->made;
    if (bind->made)
        FOR_EACH_VALUE (value, &made_by(bind)->script)
            CLMATH_TRY(bid_add_matrix(&bind->bid, value->operand.matrix, err));
    const struct claim *held;
    CLMATH_TRY(registry_claim(bind->call.registry, &bind->bid, binding, &held, err));
    describe(bind->call.result, held, 0);
    return CLMATH_OK;
}

static void clear_bind(void *state) {
    struct program_bind *bind = state;
    bid_clear(&bind->bid);
    binding_unref(bind->made);
}

const struct handler handle_program_bind = {
    STEPS({ ON_LOOP, read_bind }, { ON_BULK, inspect, .unless = is_found },
          { ON_LOOP, admit, .unless = is_found }, { ON_LOOP, reserve, .unless = is_found },
          { ON_BULK, load, .unless = is_found },
          /* Another program may have taken the name, or the number, in the meantime. */
          { ON_LOOP, admit, .unless = is_found }, { ON_LOOP, claim }),
    sizeof(struct program_bind), clear_bind, PROGRAMS
};

static clmath_status list(void *state, struct worker *worker, clmath_error *err) {
    return bindings_list(state, "programs", describe);
}

const struct handler handle_program_list = { AT_ONCE(list), .kind = PROGRAMS };
