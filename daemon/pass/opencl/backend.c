/* A runner has the programs and the workspace for its plan. A pass sends the thetas, queues the
 * kernels for one span of rows after another, and waits once. */
#include "daemon/device/buffer.h"
#include "daemon/pass/opencl/level_index.h"
#include "daemon/pass/opencl/recipes.h"
#include "proto/array.h"

/* The arguments of every kernel: GLM_ARGUMENTS in kernels/skeletons/arguments.cl. */
struct launch {
    struct pass pass;
    struct buffer *x, *table, *index, *theta, *by_row, *scratch, *partials, *result;
};

#define LAUNCH_ARGUMENTS(launch, row_values)                                                       \
    ((const struct kernel_argument[]){ { &(launch).pass, PASS_BYTES(row_values) },                 \
                                       BY_BUFFER((launch).x),                                      \
                                       BY_BUFFER((launch).table),                                  \
                                       BY_BUFFER((launch).index),                                  \
                                       BY_BUFFER((launch).theta),                                  \
                                       BY_BUFFER((launch).by_row),                                 \
                                       BY_BUFFER((launch).scratch),                                \
                                       BY_BUFFER((launch).partials),                               \
                                       BY_BUFFER((launch).result),                                 \
                                       { 0 } })

struct opencl_runner {
    struct runner runner;
    struct plan plan;
    struct program *programs[PROGRAM_ROLES];
    struct arena *arena;
    struct level_index index;
    struct launch launch; /* what all its launches have in common */
};

/* ---- Setting up ------------------------------------------------------------------------------ */

static clmath_status open_runner(const struct design *design, enum purpose purpose, unsigned wants,
                                 struct runner **out, clmath_error *err) {
    CLMATH_CLEANUP(clmath_freep) struct opencl_runner *it = NULL;
    CLMATH_TRY(ALLOCATE(it, 1, err));
    const struct plan plan = plan_make(design, purpose, wants);
    *it = (struct opencl_runner){ { &opencl_backend, design, plan.chains, plan.span_rows },
                                  plan,
                                  .launch = { design_pass(design) } };
    CLMATH_TRY(arena_new(design->owner, 0, "the model's workspace", &it->arena, err));
    for (int role = 0; role < PROGRAM_ROLES; role++) {
        const struct recipe recipe = glm_recipe(design, &plan, role);
        it->programs[role] = program_cache_find(&design->owner->engine->program_cache, &recipe);
    }
    *out = &CLMATH_TAKE(it)->runner;
    return CLMATH_OK;
}

static void close_runner(struct runner *runner) {
    struct opencl_runner *it = (struct opencl_runner *)runner;
    for (int role = 0; role < PROGRAM_ROLES; role++)
        program_cache_release(&runner->design->owner->engine->program_cache, it->programs[role]);
    arena_free(it->arena);
    free(it->index.spans);
    free(it);
}

static uint64_t count_bytes(const struct runner *runner) {
    return arena_bytes(((const struct opencl_runner *)runner)->arena);
}

static bool is_compiled(const struct runner *runner) {
    for (int role = 0; role < PROGRAM_ROLES; role++)
        if (!((const struct opencl_runner *)runner)->programs[role])
            return false;
    return true;
}

/* The warm-up is a pass without rows, columns or chains. It reads a tile's coefficients, and writes
 * a few slots. */
static clmath_status compile_next(struct runner *runner, struct worker *worker, clmath_error *err) {
    enum { SPARE_SLOTS = 64 };
    struct opencl_runner *it = (struct opencl_runner *)runner;
    struct engine *engine = runner->design->owner->engine;
    struct queue *queue = worker_queue(worker);
    const size_t bytes = (size_t)(it->plan.tiling.columns + SPARE_SLOTS) * sizeof(double);
    CLMATH_CLEANUP(buffer_freep) struct buffer *in = NULL;
    CLMATH_CLEANUP(buffer_freep) struct buffer *out = NULL;
    CLMATH_TRY(buffer_new(engine->device, queue, bytes, BUFFER_ZEROED, &in, err));
    CLMATH_TRY(buffer_new(engine->device, queue, bytes, BUFFER_ZEROED, &out, err));
    const struct launch warm_up = { { 0 }, in, in, in, in, out, out, out, out };
    int role = 0;
    while (it->programs[role])
        role++;
    const struct recipe recipe = glm_recipe(runner->design, &it->plan, role);
    return program_cache_build(&engine->program_cache, &recipe, queue,
                               LAUNCH_ARGUMENTS(warm_up, glm_row_values(runner->design, role)),
                               &it->programs[role], err);
}

static clmath_status allocate(struct opencl_runner *it, struct worker *worker, int64_t doubles,
                              bool needs_zeros, struct buffer **out, clmath_error *err) {
    const size_t bytes = (size_t)doubles * sizeof(double);
    CLMATH_TRY(arena_allocate(it->arena, worker, bytes, out, err));
    return needs_zeros ? queue_zero(worker_queue(worker), *out, bytes, err) : CLMATH_OK;
}

static clmath_status load(struct runner *runner, struct worker *worker, clmath_error *err) {
    struct opencl_runner *it = (struct opencl_runner *)runner;
    const struct design *design = runner->design;
    CLMATH_TRY(level_index_load(&it->index, design, &it->plan, it->arena, worker, err));
    const struct plan *plan = &it->plan;
    struct launch *launch = &it->launch;
    const int64_t slots = plan->chains * design->layout.chain_slots;
    const int64_t width = (int64_t)plan->chains * design->shape.predictors;
    const int64_t carried = it->index.scratch_rows * width;
    const int64_t partials = design->layout.summed_slots * plan->groups * plan->chains;

    /* A tile reads coefficients for all its columns, also those that x lacks. */
    CLMATH_TRY(allocate(it, worker, slots + plan->tiling.columns, true, &launch->theta, err));
    CLMATH_TRY(allocate(it, worker, slots, true, &launch->result, err));
    CLMATH_TRY(allocate(it, worker, partials, true, &launch->partials, err));
    CLMATH_TRY(allocate(it, worker, plan->plane_count * plan->plane_rows * width, false,
                        &launch->by_row, err));
    CLMATH_TRY(allocate(it, worker, MAX(plan_scratch(plan, &design->shape), carried), false,
                        &launch->scratch, err));
    return queue_finish(worker_queue(worker), err);
}

/* ---- A span of rows -------------------------------------------------------------------------- */

static struct launch launch_for(const struct opencl_runner *it, int64_t first, int64_t rows,
                                int chains) {
    const struct design *design = it->runner.design;
    const struct plan *plan = &it->plan;
    struct launch launch = it->launch;
    struct pass *pass = &launch.pass;
    launch.x =
        matrix_locate(design->blocks->matrix, design->shape.repeats_x ? 0 : first, &pass->x_start);
    launch.table = matrix_locate(design->table.matrix, first, &pass->table_start);
    pass->x_start /= (int64_t)sizeof(double);
    pass->table_start /= (int64_t)sizeof(int32_t);
    if (it->index.spans)
        launch.index = it->index.spans[plan->sums_levels ? first / plan->span_rows : 0].buffer;
    pass->rows = rows;
    pass->chains = chains;
    pass->groups = plan_groups(plan, &design->shape, rows, chains);
    pass->continues = first > 0;

    struct planes *planes = &pass->planes;
    *planes = plan->planes;
    planes->size = plan->plane_rows * chains * design->shape.predictors;
    glm_index *each[] = { &planes->shift, &planes->d_eta,     &planes->d_parameter,
                          &planes->d_y,   &planes->pointwise, &planes->eta };
    for (size_t i = 0; i < COUNT_OF(each); i++)
        *each[i] *= *each[i] == NOWHERE ? 1 : planes->size;
    return launch;
}

static clmath_status queue_kernel(const struct opencl_runner *it, enum program_role role,
                                  const char *kernel, const struct launch *launch, struct grid grid,
                                  struct queue *queue, clmath_error *err) {
    return kernel_launch(program_kernel(it->programs[role], kernel), queue, grid,
                         LAUNCH_ARGUMENTS(*launch, glm_row_values(it->runner.design, role)), err);
}

/* The kernels for sums stride over their work. PoCL would compile anew for a larger grid. */
static int64_t groups_for(const struct opencl_runner *it, int64_t items, int items_in_group) {
    const struct device_facts *facts = it->runner.design->target->facts;
    return MIN(howmany(items, items_in_group),
               (int64_t)facts->compute_units * (facts->is_gpu ? 16 : 4));
}

static clmath_status queue_by_cell(const struct opencl_runner *it, const char *kernel,
                                   const struct launch *launch, int64_t rows, struct queue *queue,
                                   clmath_error *err) {
    const struct sum_threads threads = sum_threads(it->runner.design->target);
    const int64_t cells = rows * launch->pass.chains * it->runner.design->shape.predictors;
    const struct grid grid = { { groups_for(it, cells, threads.slots * threads.streams) } };
    return queue_kernel(it, FOR_SUMS, kernel, launch, grid, queue, err);
}

static clmath_status queue_skeleton(const struct opencl_runner *it, const struct launch *launch,
                                    struct queue *queue, clmath_error *err) {
    const struct shape *shape = &it->runner.design->shape;
    const int chains = launch->pass.chains, groups = launch->pass.groups;
    const enum program_role role = chains > 1 ? FOR_SEVERAL : FOR_ONE_CHAIN;
    const struct grid blocks = { { groups, plan_column_blocks(&it->plan, shape),
                                   plan_predictor_blocks(&it->plan, shape, chains) } };
    if (it->plan.tiling.kind != TWO_PASSES)
        return queue_kernel(it, role, "glm_pass", launch, blocks, queue, err);

    CLMATH_TRY(queue_kernel(it, role, "glm_predict", launch, blocks, queue, err));
    CLMATH_TRY(queue_kernel(it, role, "glm_visit", launch, (struct grid){ { groups, chains } },
                            queue, err));
    return queue_kernel(it, role, "glm_accumulate", launch, blocks, queue, err);
}

static clmath_status queue_sums(const struct opencl_runner *it, struct launch *launch,
                                int64_t first, struct queue *queue, clmath_error *err) {
    const int slots = sum_threads(it->runner.design->target).slots;
    const struct grid grid = { { groups_for(it, launch->pass.summed_slots, slots),
                                 launch->pass.chains } };
    CLMATH_TRY(queue_kernel(it, FOR_SUMS, "glm_sum", launch, grid, queue, err));
    if (!it->plan.sums_levels)
        return CLMATH_OK;

    const struct span_index *index = &it->index.spans[first / it->plan.span_rows];
    for (int i = 0; i < index->stage_count; i++) {
        launch->pass.stage = index->stages[i];
        CLMATH_TRY(queue_by_cell(it, "glm_sum_levels", launch, index->stages[i].count, queue, err));
    }
    return CLMATH_OK;
}

/* The launch's rows start a panel at `first`, and lie within one of the plan's spans. Where they
 * are that whole span, the result gains their sums. */
static clmath_status queue_span(const struct opencl_runner *it, struct launch *launch,
                                int64_t first, struct queue *queue, clmath_error *err) {
    if (launch->pass.group_terms > 0)
        CLMATH_TRY(queue_by_cell(it, "glm_shift", launch, launch->pass.rows, queue, err));
    CLMATH_TRY(queue_skeleton(it, launch, queue, err));
    return queue_sums(it, launch, first, queue, err);
}

/* ---- Results by row -------------------------------------------------------------------------- */

/* The rows that a launch and the results have in common. */
struct overlap {
    const struct launch *launch;
    struct queue *queue;
    int64_t skipped, rows; /* of the launch */
    int64_t place;         /* in the results */
    int predictors;
    const double *slots; /* of theta */
};

static clmath_status receive(const struct overlap *overlap, int64_t plane, const double **values,
                             clmath_error *err) {
    const size_t offset = (size_t)(plane + overlap->skipped * overlap->predictors);
    const size_t count = (size_t)(overlap->rows * overlap->predictors);
    return queue_receive(overlap->queue, overlap->launch->by_row, offset * sizeof(double),
                         count * sizeof(double), (void **)values, err);
}

/* With a step of 0, the rows are summed. */
static clmath_status take(const struct overlap *overlap, int64_t plane, double *into, int64_t step,
                          clmath_error *err) {
    const double *values;
    if (!into)
        return CLMATH_OK;
    CLMATH_TRY(receive(overlap, plane, &values, err));
    for (int64_t row = 0; row < overlap->rows; row++)
        into[(overlap->place + row) * step] += values[row * overlap->predictors];
    return CLMATH_OK;
}

static clmath_status take_eta(const struct overlap *overlap, struct row_results *results,
                              clmath_error *err) {
    const double *values;
    CLMATH_TRY(receive(overlap, overlap->launch->pass.planes.eta, &values, err));
    for (int64_t row = 0; row < overlap->rows; row++)
        for (int c = 0; c < overlap->predictors; c++)
            results->eta[c * results->count + overlap->place + row] = *values++;
    return CLMATH_OK;
}

static void add_to_repeated_d_x(const struct overlap *overlap, const double *d_eta,
                                const double *beta, int64_t columns, double *d_x) {
    double sum = 0;
    for (int64_t row = 0; row < overlap->rows; row++)
        sum += d_eta[row * overlap->predictors];
    for (int64_t k = 0; k < columns; k++)
        d_x[k] += sum * beta[k];
}

static clmath_status take_d_x(const struct overlap *overlap, const struct shape *shape,
                              struct row_results *results, clmath_error *err) {
    const double *d_eta;
    const struct pass *pass = &overlap->launch->pass;
    CLMATH_TRY(receive(overlap, pass->planes.d_eta, &d_eta, err));
    for (int c = 0; c < overlap->predictors; c++) {
        const double *beta = overlap->slots + pass->beta_slot + (int64_t)c * pass->predictor_slots;
        if (shape->repeats_x)
            add_to_repeated_d_x(overlap, d_eta + c, beta, shape->columns, results->d_x);
        else
            for (int64_t k = 0; k < shape->columns; k++) {
                double *column = results->d_x + k * results->count + overlap->place;
                for (int64_t row = 0; row < overlap->rows; row++)
                    column[row] += d_eta[row * overlap->predictors + c] * beta[k];
            }
    }
    return CLMATH_OK;
}

/* `launch` was for one chain, and for rows from `first` on. */
static clmath_status take_rows(struct row_results *results, const struct shape *shape,
                               const struct launch *launch, int64_t first, const double *slots,
                               struct queue *queue, clmath_error *err) {
    const struct planes *planes = &launch->pass.planes;
    const int64_t skipped = MAX(results->first - first, 0);
    const struct overlap overlap = { launch,
                                     queue,
                                     skipped,
                                     launch->pass.rows - skipped,
                                     first + skipped - results->first,
                                     shape->predictors,
                                     slots };
    CLMATH_TRY(take(&overlap, planes->pointwise, results->pointwise, 1, err));
    CLMATH_TRY(take(&overlap, planes->d_eta, results->d_alpha, 1, err));
    CLMATH_TRY(take(&overlap, planes->d_y, results->d_y, !results->repeats_y, err));
    for (int i = 0; i < shape->family->parameter_count; i++)
        CLMATH_TRY(take(&overlap, planes->d_parameter + i * planes->size, results->d_parameter[i],
                        1, err));
    if (results->eta)
        CLMATH_TRY(take_eta(&overlap, results, err));
    return results->d_x ? take_d_x(&overlap, shape, results, err) : CLMATH_OK;
}

/* ---- A pass ---------------------------------------------------------------------------------- */

static size_t slots_bytes(const struct opencl_runner *it, int chains) {
    return (size_t)(chains * it->runner.design->layout.chain_slots) * sizeof(double);
}

static clmath_status send_thetas(const struct opencl_runner *it, const double *const *thetas,
                                 int count, struct queue *queue, clmath_error *err) {
    const struct layout *layout = &it->runner.design->layout;
    double *slots;
    CLMATH_TRY(queue_stage(queue, slots_bytes(it, count), (void **)&slots, err));
    for (int i = 0; i < count; i++)
        layout_to_slots(layout, thetas[i], slots + i * layout->chain_slots);
    return queue_send(queue, slots, slots_bytes(it, count), it->launch.theta, 0, err);
}

/* Without rows nothing is launched, and the result keeps the zeros that it started with. */
static clmath_status run_spans(const struct opencl_runner *it, int64_t first, int64_t end,
                               const double *theta, int chains, struct row_results *by_row,
                               struct worker *worker, clmath_error *err) {
    const struct design *design = it->runner.design;
    struct queue *queue = worker_queue(worker);
    const int64_t span_rows = it->plan.span_rows;
    CLMATH_CLEANUP(clmath_freep) double *slots = NULL;
    if (by_row && by_row->d_x) {
        CLMATH_TRY(ALLOCATE(slots, design->layout.chain_slots, err));
        layout_to_slots(&design->layout, theta, slots);
    }
    for (int64_t row = first, rows; row < end; row += rows) {
        rows = MIN(span_rows - row % span_rows, end - row);
        if (row > first)
            CLMATH_TRY(worker_pause(worker, err));
        struct launch launch = launch_for(it, row, rows, chains);
        CLMATH_TRY(queue_span(it, &launch, row, queue, err));
        if (by_row)
            CLMATH_TRY(take_rows(by_row, &design->shape, &launch, row, slots, queue, err));
    }
    return CLMATH_OK;
}

/* Past the summed slots, the kernels write only those of theta's values. */
static bool read_chain(const struct mailbox *mailbox, const struct layout *layout, int64_t first,
                       double *slots) {
    bool is_fresh = mailbox_read(mailbox, first, 1, layout->summed_slots, slots);
    FOR_EACH_BLOCK (it, layout) {
        if (it->slot >= layout->summed_slots)
            is_fresh &=
                mailbox_read(mailbox, first + it->slot, it->type.rank == 2 ? 1 : it->row_step,
                             clmath_array_count(&it->type), slots);
    }
    return is_fresh;
}

/* For one span, where no kernel reads the result. Leaves *slots alone unless that is fresh. */
static clmath_status run_to_mailbox(const struct opencl_runner *it, int chains,
                                    struct mailbox *mailbox, struct queue *queue,
                                    const double **slots, clmath_error *err) {
    const struct design *design = it->runner.design;
    struct launch launch = launch_for(it, 0, design->shape.rows, chains);
    launch.result = mailbox->buffer;
    launch.pass.tick = (glm_index)mailbox_next_tick(mailbox);
    CLMATH_TRY(queue_span(it, &launch, 0, queue, err));
    CLMATH_TRY(queue_finish(queue, err));

    double *staged;
    CLMATH_TRY(queue_stage(queue, slots_bytes(it, chains), (void **)&staged, err));
    bool is_fresh = true;
    for (int chain = 0; chain < chains; chain++)
        is_fresh &=
            read_chain(mailbox, &design->layout, chain * design->layout.chain_slots, staged);
    queue_note_result(queue, is_fresh);
    if (is_fresh)
        *slots = staged;
    return CLMATH_OK;
}

static clmath_status run(struct runner *runner, const double *const *thetas, int chains,
                         struct row_results *by_row, const double **slots, struct worker *worker,
                         clmath_error *err) {
    const struct opencl_runner *it = (struct opencl_runner *)runner;
    const int64_t rows = runner->design->shape.rows;
    struct queue *queue = worker_queue(worker);
    CLMATH_TRY(send_thetas(it, thetas, chains, queue, err));
    if (!slots)
        return run_spans(it, by_row->first / PANEL_ROWS * PANEL_ROWS, by_row->first + by_row->count,
                         *thetas, 1, by_row, worker, err);

    struct mailbox *mailbox = queue_mailbox(queue, chains * runner->design->layout.chain_slots);
    *slots = NULL;
    if (mailbox && !by_row && rows > 0 && rows <= it->plan.span_rows)
        CLMATH_TRY(run_to_mailbox(it, chains, mailbox, queue, slots, err));
    if (*slots)
        return CLMATH_OK;
    CLMATH_TRY(run_spans(it, 0, rows, *thetas, chains, by_row, worker, err));
    return queue_receive(queue, it->launch.result, 0, slots_bytes(it, chains), (void **)slots, err);
}

const struct backend opencl_backend = {
    ON_GRADIENTS,
    .open = open_runner,
    .close = close_runner,
    .bytes = count_bytes,
    .takes_batches = plan_has_wider,
    .load = load,
    .is_compiled = is_compiled,
    .compile_next = compile_next,
    .run = run,
};
