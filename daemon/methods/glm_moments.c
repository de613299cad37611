/* glm.moments: the scales of a model's data. */
#include "daemon/methods/bindings.h"
#include "daemon/methods/methods.h"
#include "daemon/pass/opencl/moments.h"

#include <math.h>

struct measurement {
    struct call call;
    struct model *model; /* a reference */
    struct moments_pass pass;
};

static struct moments_pass *pass_of(void *state) {
    return &((struct measurement *)state)->pass;
}

static clmath_status find_model(void *state, struct worker *worker, clmath_error *err) {
    struct call *call = state;
    struct claim *found;
    CLMATH_TRY(bindings_find(call, &found, err));
    struct model *model = ((struct measurement *)state)->model =
        model_ref(as_model(found->binding));
    call->task.job.is_brief = true;
    return moments_init(pass_of(state), &model->design, call->caller->account, err);
}

static clmath_status allocate(void *state, struct worker *worker, clmath_error *err) {
    return moments_allocate(pass_of(state), worker, err);
}

static clmath_status take_a_turn(void *state, struct worker *worker, clmath_error *err) {
    ((struct call *)state)->task.job.is_brief = design_is_small(pass_of(state)->design);
    return CLMATH_OK;
}

static bool has_program(const void *state) {
    return ((const struct measurement *)state)->pass.program;
}

static clmath_status compile(void *state, struct worker *worker, clmath_error *err) {
    return moments_compile(pass_of(state), worker, err);
}

static double mean(struct moments moments) {
    return moments.origin + moments.drift;
}

static double sd(struct moments moments) {
    return sqrt(moments.variance);
}

static double rms(struct moments moments) {
    return hypot(mean(moments), sd(moments));
}

static clmath_status pack_each(msgpack_packer *packer, const char *key,
                               double (*figure)(struct moments), const struct moments *moments,
                               int64_t count, clmath_error *err) {
    CLMATH_CLEANUP(clmath_freep) double *values = NULL;
    CLMATH_TRY(ALLOCATE(values, count, err));
    for (int64_t i = 0; i < count; i++)
        values[i] = figure(moments[i]);
    pack_doubles_field(packer, key, &(clmath_array){ .rank = 1, .shape = { count } }, values);
    return CLMATH_OK;
}

static clmath_status answer(void *state, struct worker *worker, clmath_error *err) {
    struct moments_pass *pass = pass_of(state);
    const struct shape *shape = &pass->design->shape;
    msgpack_packer *result = ((struct call *)state)->result;
    CLMATH_TRY(moments_run(pass, worker, err));
    for (int c = 1; c < shape->offsets; c++)
        *pass->offset = moments_join(*pass->offset, pass->offset[c]);

    msgpack_pack_map(result, 8);
    clmath_pack_double_field(result, "weight", pass->y.weight);
    CLMATH_TRY(pack_each(result, "x_mean", mean, pass->x, shape_coefficients(shape), err));
    CLMATH_TRY(pack_each(result, "x_sd", sd, pass->x, shape_coefficients(shape), err));
    clmath_pack_double_field(result, "y_mean", mean(pass->y));
    clmath_pack_double_field(result, "y_sd", sd(pass->y));
    clmath_pack_double_field(result, "offset_mean", mean(*pass->offset));
    CLMATH_TRY(
        pack_each(result, "offset_means", mean, pass->offset, shape->family->predictor_count, err));
    return pack_each(result, "z_rms", rms, pass->z, shape->group_count, err);
}

static void clear(void *state) {
    moments_clear(pass_of(state));
    model_unref(((struct measurement *)state)->model);
}

const struct handler handle_glm_moments = { STEPS({ ON_LOOP, find_model }, { ON_BULK, allocate },
                                                  { ON_COMPILER, compile, .unless = has_program },
                                                  { ON_LOOP, take_a_turn },
                                                  { ON_GRADIENTS, answer }),
                                            sizeof(struct measurement), clear, MODELS };
