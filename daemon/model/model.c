#include "daemon/model/model.h"

static const struct backend *const backends[PLACEMENTS] = {
    [PLACED_ON_DEVICE] = &opencl_backend,
    [PLACED_ON_HOST] = &host_backend,
};

static void destroy(struct binding *binding) {
    struct model *model = as_model(binding);
    for (int placement = 0; placement < PLACEMENTS; placement++)
        for (int purpose = 0; purpose < PURPOSES; purpose++)
            runner_free(model->runners[placement][purpose]);
    pass_queue_expect_nobody(&model->queue);
    design_clear(&model->design);
    free(model);
}

static uint64_t count_bytes(struct binding *binding) {
    const struct model *model = as_model(binding);
    uint64_t bytes = design_bytes(&model->design);
    for (int placement = 0; placement < PLACEMENTS; placement++)
        for (int purpose = 0; purpose < PURPOSES; purpose++) {
            const struct runner *runner = model->runners[placement][purpose];
            bytes += runner ? runner->backend->bytes(runner) : 0;
        }
    return bytes;
}

/* Frees the copies of the data that nobody holds, unless gradients are still waiting for them. */
static void trim(struct binding *binding) {
    struct model *model = as_model(binding);
    for (int placement = 0; placement < PLACEMENTS; placement++) {
        struct runner **runner = &model->runners[placement][FOR_GRADIENTS];
        if (model->is_unheld[placement] && *runner && (*runner)->backend->copies_data &&
            !pass_queue_needs(&model->queue, *runner))
            runner_free(CLMATH_TAKE(*runner));
    }
}

static void on_claim_ended(struct binding *binding) {
    for (int placement = 0; placement < PLACEMENTS; placement++)
        as_model(binding)->is_unheld[placement] = binding->claims_on_variant[placement] == 0;
    trim(binding);
}

clmath_status model_new(struct account *owner, const struct target *target,
                        struct scheduler *scheduler, struct definition *definition,
                        struct model **out, clmath_error *err) {
    struct model *model;
    CLMATH_TRY(ALLOCATE(model, 1, err));
    *model = (struct model){
        .binding = { .references = 1,
                     .destroy = destroy,
                     .bytes = count_bytes,
                     .on_claim_ended = on_claim_ended,
                     .owner = owner },
        .design = { owner, target, device_memory(owner->engine->device)->limit },
        .queue = { .scheduler = scheduler, .model = &model->binding, .on_passed = trim },
    };
    TAILQ_INIT(&model->queue.waiting);
    const clmath_status status = design_init(&model->design, definition, err);
    if (status == CLMATH_OK)
        *out = model;
    else
        model_unref(model);
    return status;
}

struct model *model_ref(struct model *model) {
    return as_model(binding_ref(&model->binding));
}

void model_unref(struct model *model) {
    if (model)
        binding_unref(&model->binding);
}

clmath_status model_inspect(struct model *model, const struct definition *definition,
                            struct worker *worker, clmath_error *err) {
    XXH128_hash_t digest = { 0 };
    CLMATH_TRY(design_inspect(&model->design, definition, &digest, worker, err));
    binding_identify(&model->binding, digest);
    return CLMATH_OK;
}

enum purpose model_purpose_for(const struct model *model, enum placement placement,
                               int64_t chains) {
    const struct backend *backend = backends[placement];
    return chains > SHARED_CHAINS && backend->takes_batches &&
                   backend->takes_batches(&model->design)
               ? FOR_BATCHES
               : FOR_GRADIENTS;
}

/* ---- Preparing ------------------------------------------------------------------------------- */

static clmath_status reserve_data(void *state, struct worker *worker, clmath_error *err) {
    const struct preparation *it = state;
    return design_reserve(&it->model->design, err);
}

static clmath_status load_data(void *state, struct worker *worker, clmath_error *err) {
    const struct preparation *it = state;
    return design_load(&it->model->design, it->definition, worker, err);
}

static clmath_status open_runner(void *state, struct worker *worker, clmath_error *err) {
    struct preparation *it = state;
    return backends[it->placement]->open(&it->model->design, it->purpose, it->wants, &it->runner,
                                         err);
}

static clmath_status load_runner(void *state, struct worker *worker, clmath_error *err) {
    struct runner *runner = ((struct preparation *)state)->runner;
    return runner->backend->load(runner, worker, err);
}

static bool is_compiled(const void *state) {
    const struct runner *runner = ((const struct preparation *)state)->runner;
    return !runner->backend->is_compiled || runner->backend->is_compiled(runner);
}

static clmath_status compile(void *state, struct worker *worker, clmath_error *err) {
    const struct preparation *it = state;
    while (!is_compiled(it)) {
        CLMATH_TRY(task_check_wanted(&it->task, err));
        CLMATH_TRY(it->runner->backend->compile_next(it->runner, worker, err));
    }
    return CLMATH_OK;
}

void prepare_install(struct preparation *it) {
    if (!prepared_runner(it))
        it->model->runners[it->placement][it->purpose] = CLMATH_TAKE(it->runner);
    runner_free(CLMATH_TAKE(it->runner));
}

static void on_done(struct task *task, const clmath_error *failure) {
    struct preparation *it = CONTAINER_OF(task, struct preparation, task);
    if (failure)
        runner_free(CLMATH_TAKE(it->runner));
    if (!it->is_trial)
        prepare_install(it);
    const bool is_excused = failure && it->is_trial && failure->code == CLMATH_E_NO_MEMORY;
    task_resume(it->caller, is_excused ? NULL : failure);
}

static void start(struct preparation *it, const struct step *steps, bool is_brief) {
    it->task = task_within(it->caller, steps, on_done, is_brief);
    task_resume(&it->task, NULL);
}

void prepare_data(struct preparation *it) {
    static const struct step steps[] = { { ON_LOOP, reserve_data }, { ON_BULK, load_data }, { 0 } };
    start(it, steps, design_is_small(&it->model->design));
}

/* Loading reads every row for a copy of the data, or for an index of levels. */
void prepare_runner(struct preparation *it) {
    static const struct step steps[] = { { ON_LOOP, open_runner },
                                         { ON_BULK, load_runner },
                                         { ON_COMPILER, compile, .unless = is_compiled },
                                         { 0 } };
    const struct design *design = &it->model->design;
    const bool reads_rows = backends[it->placement]->copies_data ||
                            (design_has_keys(design) && it->purpose != FOR_ROWS);
    start(it, steps, !reads_rows || design_is_small(design));
}
