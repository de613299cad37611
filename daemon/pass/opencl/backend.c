/* A runner has the programs and the workspace for its plan. A pass sends the thetas, queues the
 * kernels for one span of rows after another, and waits once. */
#include "daemon/pass/opencl/planes.h"
#include "daemon/pass/opencl/recipes.h"
#include "daemon/pass/opencl/sorted_rows.h"
#include "daemon/pass/opencl/strips.h"
#include "proto/array.h"

/* The arguments of every kernel: GLM_ARGUMENTS in kernels/skeletons/arguments.cl. */
struct launch {
    struct pass pass;
    const double *sent; /* as long as any program wants it */
    struct buffer *x, *table, *sparse, *index, *theta, *by_row, *scratch, *partials, *result,
        *mailbox;
};

#define LAUNCH_ARGUMENTS(launch, sizes)                                                            \
    ((const struct kernel_argument[]){                                                             \
        { &(launch).pass, PASS_BYTES((sizes).row_values) },                                        \
        { (launch).sent, (size_t)(sizes).sent_slots * sizeof(double) },                            \
        BY_BUFFER((launch).x),                                                                     \
        BY_BUFFER((launch).table),                                                                 \
        BY_BUFFER((launch).sparse),                                                                \
        BY_BUFFER((launch).index),                                                                 \
        BY_BUFFER((launch).theta),                                                                 \
        BY_BUFFER((launch).by_row),                                                                \
        BY_BUFFER((launch).scratch),                                                               \
        BY_BUFFER((launch).partials),                                                              \
        BY_BUFFER((launch).result),                                                                \
        BY_BUFFER((launch).mailbox),                                                               \
        { 0 } })

_Static_assert(sizeof(struct launch) <= 1024, "OpenCL promises no more for a kernel's arguments");

static const double nothing_sent[MOST_SENT_SLOTS];

struct opencl_runner {
    struct runner runner;
    struct plan plan;
    struct program *programs[PROGRAM_ROLES];
    struct argument_sizes sizes[PROGRAM_ROLES];
    struct arena *arena;
    struct sorted_rows sorted;
    const struct matrix *x, *table; /* those, or the design's */
    struct strip_index index;
    int launch_chains; /* that the strips' sums have room for */
    int64_t plane_values;
    struct launch launch; /* what all its launches have in common */
};

/* ---- Setting up ------------------------------------------------------------------------------ */

static void close_runner(struct runner *runner) {
    struct opencl_runner *it = (struct opencl_runner *)runner;
    for (int role = 0; role < PROGRAM_ROLES; role++)
        program_cache_release(&runner->design->owner->engine->program_cache, it->programs[role]);
    arena_free(it->arena);
    sorted_rows_clear(&it->sorted);
    free(it->index.spans);
    free(it);
}

static clmath_status open_runner(const struct design *design, enum purpose purpose, unsigned wants,
                                 struct runner **out, clmath_error *err) {
    CLMATH_CLEANUP(clmath_freep) struct opencl_runner *it = NULL;
    CLMATH_TRY(ALLOCATE(it, 1, err));
    const struct plan plan = plan_make(design, purpose, wants);
    *it = (struct opencl_runner){ { &opencl_backend, design, plan.chains, plan.span_rows },
                                  plan,
                                  .launch = { design_pass(design), nothing_sent } };
    CLMATH_TRY(arena_new(design->owner, 0, "the model's workspace", &it->arena, err));
    for (int role = 0; role < PROGRAM_ROLES; role++) {
        if (!glm_needs_program(&plan, role))
            continue;
        const struct recipe recipe = glm_recipe(design, &plan, role);
        it->sizes[role] = glm_argument_sizes(design, &plan, role);
        it->programs[role] = program_cache_find(&design->owner->engine->program_cache, &recipe);
    }
    const clmath_status status =
        plan.sorted_by ? sorted_rows_reserve(&it->sorted, design, err) : CLMATH_OK;
    it->x = it->sorted.x ? it->sorted.x : design->blocks->matrix;
    it->table = it->sorted.table ? it->sorted.table : design->table.matrix;
    if (status == CLMATH_OK)
        *out = &CLMATH_TAKE(it)->runner;
    else
        close_runner(&CLMATH_TAKE(it)->runner);
    return status;
}

static uint64_t count_bytes(const struct runner *runner) {
    const struct opencl_runner *it = (const struct opencl_runner *)runner;
    return arena_bytes(it->arena) + matrix_kept_bytes(it->sorted.x) +
           matrix_kept_bytes(it->sorted.table) + matrix_kept_bytes(it->sorted.origins);
}

/* PROGRAM_ROLES if it has them all. */
static int missing_program(const struct opencl_runner *it) {
    int role = 0;
    while (role < PROGRAM_ROLES && (it->programs[role] || !glm_needs_program(&it->plan, role)))
        role++;
    return role;
}

static bool is_compiled(const struct runner *runner) {
    return missing_program((const struct opencl_runner *)runner) == PROGRAM_ROLES;
}

/* The warm-up is a pass without rows, columns or chains. It reads a tile's coefficients, and writes
 * a few slots. */
static clmath_status compile_next(struct runner *runner, struct worker *worker, clmath_error *err) {
    enum { SPARE_SLOTS = 64 };
    struct opencl_runner *it = (struct opencl_runner *)runner;
    struct engine *engine = runner->design->owner->engine;
    struct queue *queue = worker_queue(worker);
    const size_t bytes = (size_t)(plan_most_columns(&it->plan) + SPARE_SLOTS) * sizeof(double);
    CLMATH_CLEANUP(buffer_freep) struct buffer *in = NULL;
    CLMATH_CLEANUP(buffer_freep) struct buffer *out = NULL;
    CLMATH_TRY(buffer_new(engine->device, queue, bytes, BUFFER_ZEROED, &in, err));
    CLMATH_TRY(buffer_new(engine->device, queue, bytes, BUFFER_ZEROED, &out, err));
    const struct launch warm_up = {
        { 0 }, nothing_sent, in, in, in, in, in, out, out, out, out, out
    };
    const int role = missing_program(it);
    const struct recipe recipe = glm_recipe(runner->design, &it->plan, role);
    return program_cache_build(&engine->program_cache, &recipe, queue,
                               LAUNCH_ARGUMENTS(warm_up, it->sizes[role]), &it->programs[role],
                               err);
}

static clmath_status allocate(struct opencl_runner *it, struct worker *worker, int64_t doubles,
                              bool needs_zeros, struct buffer **out, clmath_error *err) {
    const size_t bytes = (size_t)doubles * sizeof(double);
    CLMATH_TRY(arena_allocate(it->arena, worker, bytes, out, err));
    return needs_zeros ? queue_zero(worker_queue(worker), *out, bytes, err) : CLMATH_OK;
}

/* The strips' sums can take as much as the data. Where each chain has work-groups of its own, a few
 * at a time are no slower than all. Elsewhere fewer chains share a pass. Neither changes any bits.
 */
static void fit_sums(struct opencl_runner *it) {
    enum { AMPLE_BYTES = 64 << 20 };
    const struct design *design = it->runner.design;
    const bool has_own_groups = it->plan.tiling.kind == STRIP_PASS;
    const int64_t chain_bytes = it->index.sums * design->shape.predictors * (int64_t)sizeof(double);
    const int64_t room =
        MIN(runner_buffer_budget(design), has_own_groups ? AMPLE_BYTES : INT64_MAX);
    it->launch_chains = it->plan.chains;
    while (it->launch_chains > 1 && it->launch_chains * chain_bytes > room)
        it->launch_chains /= 2;
    it->runner.chains = has_own_groups ? it->plan.chains : it->launch_chains;
}

static clmath_status load(struct runner *runner, struct worker *worker, clmath_error *err) {
    struct opencl_runner *it = (struct opencl_runner *)runner;
    const struct design *design = runner->design;
    const struct plan *plan = &it->plan;
    if (plan->sorted_by)
        CLMATH_TRY(sorted_rows_load(&it->sorted, design, plan, worker, err));
    CLMATH_TRY(strip_index_load(&it->index, design, it->table, plan, it->arena, worker, err));
    fit_sums(it);
    struct launch *launch = &it->launch;
    const int64_t slots = runner->chains * design->layout.chain_slots;
    const int64_t width = (int64_t)it->launch_chains * design->shape.predictors;
    const int64_t partials = plan_partials(plan, design, it->launch_chains);
    launch->pass.summed_slots = plan->summed_slots;
    launch->pass.head_slots = design->layout.chain_slots;
    launch->pass.blocks = (int)plan_column_blocks(plan, &design->shape);
    launch->pass.streams = plan->streams;
    launch->sparse = design->sparse ? design->sparse->matrix->sparse->buffer : NULL;

    /* A tile reads coefficients for all its columns, also those that x lacks. */
    CLMATH_TRY(allocate(it, worker, slots + plan_most_columns(plan), true, &launch->theta, err));
    CLMATH_TRY(allocate(it, worker, slots, true, &launch->result, err));
    CLMATH_TRY(allocate(it, worker, partials, true, &launch->partials, err));
    it->plane_values = plan->plane_count * plan->plane_rows * width;
    CLMATH_TRY(allocate(it, worker, it->plane_values + family_is_users(design->shape.family), false,
                        &launch->by_row, err));
    CLMATH_TRY(allocate(it, worker, MAX(plan_scratch(plan, design), it->index.sums * width),
                        plan->tiling.kind == ONE_PASS, &launch->scratch, err));
    return queue_finish(worker_queue(worker), err);
}

/* ---- A span of rows -------------------------------------------------------------------------- */

/* Gives a launch that has its chains these rows. */
static void aim(const struct opencl_runner *it, int64_t first, int64_t rows,
                struct launch *launch) {
    const struct design *design = it->runner.design;
    const struct plan *plan = &it->plan;
    struct pass *pass = &launch->pass;
    launch->x = matrix_locate(it->x, design->shape.repeats_x ? 0 : first, &pass->x_start);
    launch->table = matrix_locate(it->table, first, &pass->table_start);
    pass->sparse.first_row = design->sparse ? (int)first : 0;
    if (it->index.spans) {
        const struct span_index *span =
            &it->index.spans[plan->sums_keys ? first / plan->span_rows : 0];
        launch->index = span->buffer;
        pass->strips = span->strips;
    }
    pass->rows = rows;
    pass->groups = plan_groups(plan, &design->shape, rows, pass->chains);
    pass->continues = first > 0;

    struct planes *planes = &pass->planes;
    *planes = plan->planes;
    planes->rows = plan->plane_rows;
    planes->size = plan->plane_rows * pass->chains * design->shape.predictors;
    glm_index *each[] = { &planes->shift, &planes->d_eta,     &planes->d_parameter,
                          &planes->d_y,   &planes->pointwise, &planes->eta };
    for (size_t i = 0; i < COUNT_OF(each); i++)
        *each[i] *= *each[i] == NOWHERE ? 1 : planes->size;
}

static clmath_status queue_kernel(const struct opencl_runner *it, enum program_role role,
                                  const char *kernel, const struct launch *launch, struct grid grid,
                                  struct queue *queue, clmath_error *err) {
    return kernel_launch(program_kernel(it->programs[role], kernel), queue, grid,
                         LAUNCH_ARGUMENTS(*launch, it->sizes[role]), err);
}

static struct grid grid_of_strips(const struct pass *pass) {
    return (struct grid){ { howmany(pass->rows, pass->strips.rows) * pass->chains *
                            pass->predictors } };
}

static clmath_status queue_tiles(const struct opencl_runner *it, const char *kernel,
                                 struct launch launch, struct queue *queue, clmath_error *err) {
    const struct shape *shape = &it->runner.design->shape;
    const int chains = launch.pass.chains;
    for (int is_rest = 0; is_rest <= !!it->plan.rest.types; is_rest++) {
        const struct tiling *tiling = is_rest ? &it->plan.rest : &it->plan.tiling;
        const struct grid grid = { { launch.pass.groups, tiling_column_blocks(tiling, shape),
                                     plan_predictor_blocks(&it->plan, tiling, shape, chains) } };
        CLMATH_TRY(queue_kernel(it, pass_role(chains, is_rest), kernel, &launch, grid, queue, err));
        launch.pass.first_block += (int)grid.groups[1];
    }
    return CLMATH_OK;
}

static clmath_status queue_skeleton(const struct opencl_runner *it, const struct launch *launch,
                                    struct queue *queue, clmath_error *err) {
    const struct pass *pass = &launch->pass;
    const enum program_role role = pass_role(pass->chains, false);
    if (it->plan.tiling.kind == STRIP_PASS)
        return queue_kernel(it, role, "glm_pass", launch, grid_of_strips(pass), queue, err);
    if (it->plan.tiling.kind != TWO_PASSES)
        return queue_tiles(it, "glm_pass", *launch, queue, err);

    CLMATH_TRY(queue_tiles(it, "glm_predict", *launch, queue, err));
    CLMATH_TRY(queue_kernel(it, role, "glm_visit", launch,
                            (struct grid){ { pass->groups, pass->chains } }, queue, err));
    return queue_tiles(it, "glm_accumulate", *launch, queue, err);
}

/* Its groups stride over the tasks. PoCL would compile anew for a larger grid. */
static clmath_status queue_sum(const struct opencl_runner *it, const struct launch *launch,
                               struct queue *queue, clmath_error *err) {
    const struct target *target = it->runner.design->target;
    const struct pass *pass = &launch->pass;
    const int64_t tasks =
        howmany(pass->summed_slots * pass->chains, sum_threads(target) / pass->streams) +
        (int64_t)pass->strips.task_count * pass->chains * pass->predictors;
    const int64_t most = (int64_t)target->facts->compute_units * (target->facts->is_gpu ? 64 : 4);
    return queue_kernel(it, FOR_SUMS, "glm_sum", launch, (struct grid){ { MIN(tasks, most) } },
                        queue, err);
}

/* The launch's rows start a panel, and lie within one of the plan's spans. Where they are that
 * whole span, the result gains their sums. */
static clmath_status queue_launch(const struct opencl_runner *it, const struct launch *launch,
                                  struct queue *queue, clmath_error *err) {
    const struct pass *pass = &launch->pass;
    if (pass->planes.shift != NOWHERE)
        CLMATH_TRY(
            queue_kernel(it, FOR_PLANES, "glm_shift", launch, grid_of_strips(pass), queue, err));
    CLMATH_TRY(queue_skeleton(it, launch, queue, err));
    if (it->plan.sums_keys && it->programs[FOR_PLANES])
        CLMATH_TRY(
            queue_kernel(it, FOR_PLANES, "glm_spread", launch, grid_of_strips(pass), queue, err));
    return pass->ends_with_sum ? CLMATH_OK : queue_sum(it, launch, queue, err);
}

static clmath_status queue_span(const struct opencl_runner *it, struct launch launch,
                                struct queue *queue, clmath_error *err) {
    struct pass *pass = &launch.pass;
    for (int left = pass->chains; left > 0; left -= pass->chains) {
        pass->chains = MIN(left, it->launch_chains);
        CLMATH_TRY(queue_launch(it, &launch, queue, err));
        pass->first_chain += pass->chains;
    }
    return CLMATH_OK;
}

/* ---- A pass ---------------------------------------------------------------------------------- */

static int64_t count_slots(const struct runner *runner, int chains) {
    return chains * runner->design->layout.chain_slots;
}

/* What the mailbox brings follows the thetas, which may have to be sent again. */
static clmath_status stage(struct runner *runner, int chains, double **thetas,
                           struct worker *worker, clmath_error *err) {
    const int64_t count = count_slots(runner, chains);
    const size_t bytes = (size_t)(count + MIN(count, MAILBOX_VALUES)) * sizeof(double);
    return queue_stage(worker_queue(worker), MAX(bytes, sizeof nothing_sent), (void **)thetas, err);
}

/* Without rows nothing is launched, and the result keeps the zeros that it started with. */
static clmath_status run_spans(const struct opencl_runner *it, struct launch launch, int64_t first,
                               int64_t end, const double *theta, struct row_results *by_row,
                               struct worker *worker, clmath_error *err) {
    const struct design *design = it->runner.design;
    struct queue *queue = worker_queue(worker);
    const int64_t span_rows = it->plan.span_rows;
    CLMATH_CLEANUP(clmath_freep) double *slots = NULL;
    if (by_row && by_row->d_x) {
        CLMATH_TRY(ALLOCATE(slots, design->layout.keyed_slot, err));
        memcpy(slots, theta, (size_t)design->layout.keyed_slot * sizeof *slots);
    }
    for (int64_t row = first, rows; row < end; row += rows) {
        rows = MIN(span_rows - row % span_rows, end - row);
        if (row > first)
            CLMATH_TRY(worker_pause(worker, err));
        aim(it, row, rows, &launch);
        CLMATH_TRY(queue_span(it, launch, queue, err));
        if (by_row)
            CLMATH_TRY(
                planes_read(by_row, design, &launch.pass, launch.by_row, row, slots, queue, err));
    }
    return CLMATH_OK;
}

/* For a model of one span. */
static clmath_status queue_to_mailbox(const struct opencl_runner *it, struct launch launch,
                                      struct mailbox *mailbox, struct queue *queue,
                                      clmath_error *err) {
    aim(it, 0, it->runner.design->shape.rows, &launch);
    launch.mailbox = mailbox->buffer;
    launch.pass.tick = (glm_index)mailbox_next_tick(mailbox);
    return queue_span(it, launch, queue, err);
}

/* Leaves *slots alone unless the result is fresh. */
static clmath_status read_mailbox(struct queue *queue, const double *staged, int64_t count,
                                  const double **slots, clmath_error *err) {
    bool is_fresh;
    CLMATH_TRY(queue_read_mailbox(queue, count, (double *)staged + count, &is_fresh, err));
    if (is_fresh)
        *slots = staged + count;
    return CLMATH_OK;
}

static bool has_one_span(const struct runner *runner) {
    return runner->design->shape.rows > 0 && runner->design->shape.rows <= runner->span_rows;
}

static clmath_status run(struct runner *runner, const double *thetas, int chains,
                         struct row_results *by_row, const double **slots, struct worker *worker,
                         clmath_error *err) {
    const struct opencl_runner *it = (struct opencl_runner *)runner;
    const int64_t rows = runner->design->shape.rows, count = count_slots(runner, chains);
    const size_t bytes = (size_t)count * sizeof *thetas;
    const bool is_one_span = !by_row && has_one_span(runner);
    struct queue *queue = worker_queue(worker);
    struct launch launch = it->launch;
    launch.pass.chains = chains;
    launch.pass.ends_with_sum = plan_ends_with_sum(&it->plan, runner->design, chains);
    if (is_one_span && count <= it->sizes[pass_role(chains, false)].sent_slots) {
        launch.sent = thetas;
        launch.pass.sent_slots = (int)count;
    } else {
        CLMATH_TRY(queue_send(queue, thetas, bytes, launch.theta, 0, err));
    }
    if (by_row && !slots)
        return run_spans(it, launch, by_row->first / PANEL_ROWS * PANEL_ROWS,
                         by_row->first + by_row->count, thetas, by_row, worker, err);

    struct mailbox *mailbox = is_one_span ? queue_mailbox(queue, count) : NULL;
    *slots = NULL;
    if (mailbox) {
        CLMATH_TRY(queue_to_mailbox(it, launch, mailbox, queue, err));
        CLMATH_TRY(read_mailbox(queue, thetas, count, slots, err));
    }
    if (*slots)
        return CLMATH_OK;
    CLMATH_TRY(run_spans(it, launch, 0, rows, thetas, by_row, worker, err));
    return queue_receive(queue, launch.result, 0, bytes, (void **)slots, err);
}

static clmath_status find_nan(struct runner *runner, const double *theta, struct nan_place *out,
                              struct worker *worker, clmath_error *err) {
    const struct opencl_runner *it = (struct opencl_runner *)runner;
    const int64_t rows = runner->design->shape.rows;
    const size_t place = (size_t)it->plane_values * sizeof(double);
    struct queue *queue = worker_queue(worker);
    struct launch launch = it->launch;
    launch.pass.chains = 1;
    CLMATH_TRY(queue_send(queue, theta, (size_t)count_slots(runner, 1) * sizeof *theta,
                          launch.theta, 0, err));
    CLMATH_TRY(queue_zero(queue, launch.by_row, place + sizeof(double), err));
    for (int64_t row = 0; row < rows && out->row == 0; row += runner->span_rows) {
        const uint32_t *word;
        aim(it, row, MIN(runner->span_rows, rows - row), &launch);
        launch.pass.planes.first_nan = it->plane_values;
        CLMATH_TRY(queue_span(it, launch, queue, err));
        CLMATH_TRY(queue_receive(queue, launch.by_row, place, sizeof *word, (void **)&word, err));
        if (*word) {
            *out = (struct nan_place){ row + ~*word / 2, ~*word % 2 };
            CLMATH_TRY(sorted_rows_trace(&it->sorted, &out->row, worker, err));
            out->row++;
        }
        CLMATH_TRY(worker_pause(worker, err));
    }
    return CLMATH_OK;
}

/* ---- A pass with long tails ------------------------------------------------------------------ */

static bool takes_tails(struct runner *runner, const struct chain *chains, int count,
                        struct worker *worker) {
    enum { LEAST_TAIL = 2048 };
    const struct layout *layout = &runner->design->layout;
    bool takes = ((struct opencl_runner *)runner)->plan.sums_keys &&
                 layout->chain_slots - layout->head_slots >= LEAST_TAIL && has_one_span(runner) &&
                 queue_mailbox(worker_queue(worker), count * layout->head_slots + 1);
    for (int i = 0; takes && i < count; i++)
        takes = chains[i].window &&
                mapping_pin(chains[i].window, runner->design->owner->engine->device);
    return takes;
}

/* The chains of one window are neighbours there, and take one transfer. */
static clmath_status move_tails(const struct opencl_runner *it, const struct chain *chains,
                                int count, bool are_results, struct queue *queue,
                                clmath_error *err) {
    const struct layout *layout = &it->runner.design->layout;
    for (int first = 0, end = 1; first < count; first = end++) {
        while (end < count && chains[end].window == chains[first].window)
            end++;
        const struct transfer_lines lines = {
            (are_results ? chains[first].gradient : chains[first].theta) + layout->tail_offset,
            layout->dim,
            are_results ? it->launch.result : it->launch.theta,
            first,
            layout->head_slots,
            layout->chain_slots,
            end - first,
            layout->chain_slots - layout->head_slots,
        };
        CLMATH_TRY((are_results ? queue_fetch_lines : queue_send_lines)(queue, lines, err));
    }
    return CLMATH_OK;
}

/* It is the device that checks the tails. Whatever one holds reaches only its own chain. */
static clmath_status run_with_tails(struct runner *runner, const double *heads,
                                    const struct chain *chains, int count, const double **slots,
                                    struct worker *worker, clmath_error *err) {
    const struct opencl_runner *it = (struct opencl_runner *)runner;
    const struct layout *layout = &runner->design->layout;
    const int64_t head = layout->head_slots;
    struct queue *queue = worker_queue(worker);
    struct mailbox *mailbox = queue_mailbox(queue, count * head + 1);
    struct launch launch = it->launch;
    launch.pass.chains = count;
    launch.pass.head_slots = head;
    launch.pass.alarm_slot = count * head;
    CLMATH_TRY(move_tails(it, chains, count, false, queue, err));
    const struct transfer_lines lines = { heads, head, launch.theta, 0, 0, layout->chain_slots,
                                          count, head };
    CLMATH_TRY(queue_send_lines(queue, lines, err));
    CLMATH_TRY(queue_to_mailbox(it, launch, mailbox, queue, err));
    CLMATH_TRY(move_tails(it, chains, count, true, queue, err));
    CLMATH_TRY(queue_finish(queue, err));
    *slots = NULL;
    if (mailbox->contents[count * head].bits == mailbox->tick)
        return CLMATH_OK;
    return read_mailbox(queue, heads, count * head, slots, err);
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
    .stage = stage,
    .run = run,
    .find_nan = find_nan,
    .takes_tails = takes_tails,
    .run_with_tails = run_with_tails,
};
