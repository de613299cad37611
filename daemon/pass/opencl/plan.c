#include "daemon/pass/opencl/plan.h"

/* ---- Chains, groups and spans ---------------------------------------------------------------- */

/* Four chains of two predictors are the usual case, and fill one tensor instruction. A program for
 * eight would have too many registers for all its groups to be resident. */
static int choose_chains(const struct design *design, const struct tiling *tiling, int wanted) {
    const int width = tiling->kind == ONE_PASS ? tiling->max_width : MAX_CHAINS;
    if (tiling->kind == ONE_PASS && tiling->uses_tensor && wanted == SHARED_CHAINS &&
        design->shape.family->predictor_count == 2)
        wanted /= 2;
    return runner_fit_chains(design, MIN(wanted, width / design->shape.predictors));
}

bool plan_has_wider(const struct design *design) {
    if (!design->target->tensor || design_has_keys(design))
        return false;
    const struct tiling tiling = tiling_for_batches(design->target, &design->shape);
    return tiling.uses_tensor && tiling.kind != TWO_PASSES &&
           choose_chains(design, &tiling, MAX_CHAINS) > SHARED_CHAINS;
}

int64_t plan_column_blocks(const struct plan *plan, const struct shape *shape) {
    return tiling_column_blocks(&plan->tiling, shape) +
           (plan->rest.types ? tiling_column_blocks(&plan->rest, shape) : 0);
}

/* Enough to fill the device, unless their partial sums would weigh as much as their rows. Each
 * block of columns has groups of its own, which fill it TURNS times until all have ample rows. */
static int choose_groups(const struct design *design, const struct plan *plan) {
    enum { LEAST_ROWS = 128, AMPLE_ROWS = 1024, TURNS = 6, LEAST_WORK_A_SUM = 8 };
    const struct tiling *tiling = &plan->tiling;
    const int64_t widened = tiling->kind == CPU_TILES ? widened_columns(&design->shape.form) : 0;
    const int64_t chain_values =
        MAX(plan->summed_slots, (int64_t)design->shape.predictors * tiling->rows);
    const int64_t group_bytes = MAX(plan->chains, choose_chains(design, tiling, SHARED_CHAINS)) *
                                    chain_values * (int64_t)sizeof(double) +
                                widened * tiling->rows * (int64_t)sizeof(double);
    int64_t groups = (int64_t)design->target->facts->compute_units * tiling->groups_per_unit;
    groups = MIN(groups, MAX(groups * TURNS / plan_column_blocks(plan, &design->shape),
                             design->shape.rows / AMPLE_ROWS));
    groups = MIN(groups, howmany(design->shape.rows, MAX(tiling->rows, LEAST_ROWS)));
    const int64_t work = MIN(design->shape.rows, plan->span_rows) * design_row_work(design);
    if (plan->summed_slots > design->layout.keyed_slot)
        groups = MIN(groups, work / LEAST_WORK_A_SUM / plan->summed_slots);
    return (int)MAX(MIN(groups, runner_buffer_budget(design) / group_bytes), 1);
}

static void number_planes(struct plan *plan, const struct shape *shape, unsigned wants) {
    const bool is_apart = plan->tiling.kind != CPU_TILES && plan->tiling.kind != STRIP_PASS;
    const bool has_shift = is_apart && (shape_level_terms(shape) > 0 || shape->has_sparse);
    if (plan->sums_keys && has_shift)
        wants |= WANT_D_ETA;
    if (plan->sums_keys && shape->lookup_values > 0)
        wants |= WANT_D_PARAMETERS;

    struct planes *planes = &plan->planes;
    int count = 0;
    /* A row reads its shift before it writes its derivative, so one plane holds both. */
    planes->shift = has_shift ? 0 : NOWHERE;
    planes->d_eta = wants & WANT_D_ETA ? 0 : NOWHERE;
    count += planes->shift != NOWHERE || planes->d_eta != NOWHERE;
    planes->d_parameter = wants & WANT_D_PARAMETERS ? count : NOWHERE;
    count += wants & WANT_D_PARAMETERS ? shape->derivatives : 0;
    planes->d_y = wants & WANT_D_Y ? count++ : NOWHERE;
    planes->pointwise = wants & WANT_POINTWISE ? count++ : NOWHERE;
    planes->eta = wants & WANT_ETA ? count++ : NOWHERE;
    planes->first_nan = NOWHERE;
    plan->plane_count = count;
}

/* A launch takes a few milliseconds at most, since other work cannot get past it. */
static int launch_mebivalues(const struct target *target) {
    if (target->tensor)
        return 2048;
    return target->facts->is_gpu ? 512 : 16;
}

static int64_t row_bytes(const struct design *design) {
    return design->shape.form.bytes / PANEL_ROWS + design->table.row_bytes;
}

/* Of a span. At worst an entry takes 24 bytes of the index, and two sums for each predictor. */
static int64_t most_strip_entries(const struct design *design) {
    const int64_t buffer = (int64_t)design->target->facts->max_buffer;
    return MIN(buffer / (16 * MAX(design->shape.predictors, 4)), 64 << 20);
}

static int64_t choose_span_rows(const struct design *design, const struct plan *plan,
                                bool is_read_back) {
    const struct shape *shape = &design->shape;
    const bool is_gpu = design->target->facts->is_gpu;
    const int64_t launch_values = (int64_t)launch_mebivalues(design->target) << 20;
    const int64_t row_values =
        (shape->dense_columns + 8 + (is_gpu ? 1 : 2) * shape_row_keys(shape)) *
            howmany(shape->predictors, is_gpu ? 8 : 1) +
        shape_row_cost(shape);

    const int64_t lines = plan->tiling.kind == TWO_PASSES ? plan_column_blocks(plan, shape) : 0;
    const int64_t width = (int64_t)plan->chains * shape->predictors;
    const int64_t row_room = MAX(lines, plan->plane_count) * width;
    const int64_t room =
        runner_buffer_budget(design) / (int64_t)sizeof(double) / (is_read_back ? 16 : 1);

    int64_t rows = MIN(launch_values / row_values, design->segment_rows);
    if (row_room > 0)
        rows = MIN(rows, room / row_room);
    if (plan->tiling.kind == STRIP_PASS) /* whose rows the host may have to sort */
        rows = MIN(rows, ((int64_t)1 << 30) / (row_bytes(design) + 1));
    if (plan->sums_keys)
        rows = MIN(rows,
                   most_strip_entries(design) / (shape_row_keys(shape) + shape->derivatives + 1));
    return power_of_two_below(MAX(rows, PANEL_ROWS));
}

/* ---- Strips ---------------------------------------------------------------------------------- */

/* Room for inputs comes in steps, so that like models have the same program. */
static int room_step(const struct target *target) {
    return (int)MIN(power_of_two_below((int64_t)(target->local_memory / sizeof(double))) / 2, 2048);
}

/* A strip leaves a sum for each key that it meets, so many keys call for few, long strips. Else
 * small groups are better, since they wait less at their barriers. */
static int strip_groups_per_unit(const struct design *design) {
    enum { MANY_KEYS = 8192 };
    if (design->target->tensor && design->sparse)
        return 1;
    return design->target->tensor && design->layout.keyed_slots > MANY_KEYS ? 2 : 4;
}

/* A thread that keeps the sums of many columns needs twice the registers. */
static int strip_threads(const struct design *design, const struct tiling *tiling) {
    enum { FEW_COLUMNS = 8, UNIT_THREADS = 1024, USUAL_THREADS = 256 };
    const bool is_wide = tiling->kind == STRIP_PASS && tiling->columns > FEW_COLUMNS;
    const int wanted =
        design->target->tensor ? UNIT_THREADS / strip_groups_per_unit(design) : USUAL_THREADS;
    return (int)power_of_two_below(MIN(target_threads(design->target), wanted >> is_wide));
}

/* Only the cards with tensor cores say how much local memory the groups of a unit share. */
static int most_strip_room(const struct design *design) {
    enum { MOST_ROOM = 24 << 10, OTHER_DOUBLES = 128 };
    const struct target *target = design->target;
    const int sharers = target->tensor ? strip_groups_per_unit(design) : 1;
    const int64_t room = (int64_t)(target->local_memory / sizeof(double)) / sharers - OTHER_DOUBLES;
    const int step = room_step(target);
    return (int)MIN(MAX(room / step, 1) * step, MOST_ROOM / sharers);
}

/* A span's strips fill the device a whole number of times. With many parts, a strip would load more
 * coefficients than it uses. */
static void choose_strips(const struct design *design, struct plan *plan) {
    enum { MOST_FORWARD_PARTS = 8 };
    const int per_unit = strip_groups_per_unit(design), most_room = most_strip_room(design);
    const int threads = strip_threads(design, &plan->tiling);
    const int64_t at_once = (int64_t)design->target->facts->compute_units * per_unit;
    const int64_t count = roundup(howmany(MAX(plan->plane_rows, 1), most_room), at_once);
    const int rows =
        (int)roundup(MAX(howmany(plan->plane_rows, count), threads), MIN(WARP, most_room));

    const int64_t columns = design->sparse && plan->sums_keys ? design->sparse->levels : 0;
    const int parts =
        columns <= (int64_t)MOST_FORWARD_PARTS * most_room ? (int)howmany(columns, most_room) : 0;
    const int inputs = MAX(rows, parts > 0 ? (int)howmany(columns, parts) : 0);
    plan->strips =
        (struct strip_plan){ threads, rows,
                             roundup(MAX(inputs, 4 * threads), room_step(design->target)), parts };
    if (plan->tiling.kind != STRIP_PASS)
        return;
    plan->tiling.threads = threads;
    plan->tiling.rows = rows;
    plan->tiling.groups_per_unit = per_unit;
}

/* Sorting pays where each thread has many rows, and a strip would repeat few levels. The copy has
 * to be a small part of all memory, since what happens to be free must not decide the bits. */
static const struct block *choose_sorting(const struct design *design, const struct plan *plan) {
    enum { LEAST_ROWS_A_LEVEL = 4, LEAST_ROWS_A_THREAD = 4, MEMORY_SHARE = 32 };
    const struct block *widest = NULL;
    FOR_EACH_DESIGN_BLOCK (it, design)
        if (it->term != NOWHERE && (!widest || it->levels > widest->levels))
            widest = it;
    const uint64_t bytes = (uint64_t)(design->shape.rows * row_bytes(design));
    const bool pays = widest && !design->sparse && bytes <= design->memory_limit / MEMORY_SHARE &&
                      plan->strips.rows >= LEAST_ROWS_A_THREAD * plan->strips.threads &&
                      plan->strips.rows < LEAST_ROWS_A_LEVEL * widest->levels;
    return pays ? widest : NULL;
}

/* ---- The plan -------------------------------------------------------------------------------- */

int sum_threads(const struct target *target) {
    return (int)power_of_two_below(target->skeleton == CPU_SKELETON
                                       ? MIN(target->facts->max_threads, 8)
                                       : MIN(target_threads(target), 256));
}

static int choose_streams(const struct target *target, const struct plan *plan) {
    enum { STREAM_GROUPS = 8, LEAST_LANES = 4 };
    if (target->skeleton == CPU_SKELETON)
        return 1;
    return (int)MIN(power_of_two_above(howmany(plan->groups, STREAM_GROUPS)),
                    MIN(sum_threads(target) / LEAST_LANES, plan->tiling.threads));
}

struct plan plan_make(const struct design *design, enum purpose purpose, unsigned wants) {
    static const int chains[PURPOSES] = {
        [FOR_GRADIENTS] = SHARED_CHAINS,
        [FOR_BATCHES] = MAX_CHAINS,
        [FOR_ROWS] = 1,
        [FOR_EVALUATION] = 1,
    };
    const struct shape *shape = &design->shape;
    const bool is_on_cpu = design->target->skeleton == CPU_SKELETON;
    struct plan plan = {
        .tiling = purpose == FOR_BATCHES ? tiling_for_batches(design->target, shape)
                                         : tiling_choose(design, purpose != FOR_ROWS),
        .summed_slots = is_on_cpu ? design->layout.chain_slots : design->layout.keyed_slot,
        .sums_keys = design_has_keys(design) && !is_on_cpu && purpose != FOR_ROWS,
    };
    plan.rest = tiling_for_the_rest(design, &plan.tiling);
    plan.chains = choose_chains(design, &plan.tiling, chains[purpose]);
    number_planes(&plan, shape, wants);
    plan.span_rows = choose_span_rows(design, &plan, wants != 0);
    plan.plane_rows = MIN(plan.span_rows, roundup(shape->rows, PANEL_ROWS));
    if (design_has_keys(design) && !is_on_cpu)
        choose_strips(design, &plan);
    if (plan.tiling.kind == STRIP_PASS && purpose == FOR_GRADIENTS)
        plan.sorted_by = choose_sorting(design, &plan);
    plan.groups = plan.tiling.kind == STRIP_PASS
                      ? (int)MAX(howmany(plan.plane_rows, plan.strips.rows), 1)
                      : choose_groups(design, &plan);
    plan.streams = choose_streams(design->target, &plan);
    return plan;
}

static bool is_one_launch(const struct plan *plan, const struct design *design) {
    return plan->tiling.kind == ONE_PASS && !design_has_keys(design) &&
           plan->chains <= SHARED_CHAINS;
}

/* By the tile's sizes, so that like models have the same program and no read passes the end. A
 * group reads them one by one, so a transfer is quicker for more. */
int plan_sent_slots(const struct plan *plan, const struct design *design, int chains) {
    enum { BUFFER_ARGUMENT_BYTES = 96 };
    const struct family *family = design->shape.family;
    const int64_t others =
        (int64_t)PASS_BYTES(family_data_columns(family) + family->parameter_count) +
        BUFFER_ARGUMENT_BYTES;
    const int64_t bytes = MIN(design->target->facts->argument_bytes - others,
                              MOST_SENT_SLOTS * (int64_t)sizeof(double));
    const int64_t chain =
        design->layout.beta_slot + design->shape.predictors * roundup(plan->tiling.columns, 2);
    const int64_t fit = MIN(bytes / (int64_t)sizeof(double) / chain, chains > 1 ? plan->chains : 1);
    return is_one_launch(plan, design) && fit >= MIN(chains, 2) ? (int)(fit * chain) : 0;
}

bool plan_may_end_with_sum(const struct plan *plan, const struct design *design) {
    return is_one_launch(plan, design) &&
           (design->target->tensor || design->target->facts->is_pocl_cpu);
}

/* One group takes the tasks in turn, so a few are quicker than a launch. */
bool plan_ends_with_sum(const struct plan *plan, const struct design *design, int chains) {
    return plan_may_end_with_sum(plan, design) &&
           chains * plan->summed_slots * plan->streams <= (int64_t)2 * plan->tiling.threads;
}

int plan_width(const struct plan *plan, const struct tiling *tiling, const struct shape *shape,
               int chains) {
    return MIN((chains > 1 ? plan->chains : 1) * shape->predictors, tiling->max_width);
}

int plan_predictor_blocks(const struct plan *plan, const struct tiling *tiling,
                          const struct shape *shape, int chains) {
    if (plan->tiling.kind == CPU_TILES)
        return 1;
    return howmany(chains * shape->predictors, plan_width(plan, tiling, shape, chains));
}

/* A batch's blocks are all resident together, so that one finds x where another left it cached. */
int plan_groups(const struct plan *plan, const struct shape *shape, int64_t rows, int chains) {
    const int blocks = plan->tiling.kind == BATCH_PASS
                           ? plan_predictor_blocks(plan, &plan->tiling, shape, chains)
                           : 1;
    return (int)MIN(howmany(plan->groups, blocks), howmany(rows, plan->tiling.rows));
}

int64_t plan_partials(const struct plan *plan, const struct design *design, int chains) {
    const int64_t sent =
        MAX(plan_sent_slots(plan, design, 1), plan_sent_slots(plan, design, chains));
    return MAX(chains * plan->summed_slots, 2 * sent) * plan->groups;
}

int64_t plan_scratch(const struct plan *plan, const struct design *design) {
    const struct shape *shape = &design->shape;

    switch (plan->tiling.kind) {
    case CPU_TILES:
        return (int64_t)plan->groups * plan->tiling.rows *
               (plan->chains * shape->predictors + widened_columns(&shape->form));
    case TWO_PASSES:
        return plan_column_blocks(plan, shape) * plan->chains * shape->predictors *
               plan->plane_rows;
    case ONE_PASS: /* a count of the groups */
        return 1;
    default:
        return 0;
    }
}
