#include "daemon/pass/opencl/plan.h"

/* ---- Tiles ----------------------------------------------------------------------------------- */

enum {
    PANEL_THREADS = 4, /* each holds two rows */
    WARP = 32,
    FRAGMENT_COLUMNS = 8,
    OCTET = 8, /* predictors in one tensor instruction */
    USUAL_THREADS = 128,
    UNIT_THREADS = 512, /* that a compute unit can hold, at 128 registers each */
};

/* The dense columns of each type. The last type has the column of ones too. */
struct columns {
    int count[STORAGE_TYPES];
};

unsigned x_types(const struct shape *shape) {
    unsigned types = 0;
    for (int type = 0; type < STORAGE_TYPES; type++)
        types |= (unsigned)(shape->form.first[type + 1] > shape->form.first[type]) << type;
    return types ? types : 1 << AS_F64;
}

static struct columns columns_of(const struct shape *shape) {
    struct columns columns;
    for (int type = 0; type < STORAGE_TYPES; type++)
        columns.count[type] =
            shape->form.first[type + 1] - shape->form.first[type] + (x_types(shape) >> type == 1);
    return columns;
}

static int count_steps(const struct columns *columns, int step_columns) {
    int steps = 0;
    for (int type = 0; type < STORAGE_TYPES; type++)
        steps += howmany(columns->count[type], step_columns);
    return steps;
}

/* Gives a tiling that has its slices as many of the columns as fit. Returns their steps. */
static int take_columns(struct tiling *tiling, const struct columns *columns, int most_steps) {
    const int step_columns = tiling_step_columns(tiling);
    int steps = 0;
    for (int type = 0; type < STORAGE_TYPES; type++) {
        tiling->steps[type] = MIN(howmany(columns->count[type], step_columns), most_steps - steps);
        steps += tiling->steps[type];
    }
    tiling->columns = steps * step_columns;
    tiling->is_too_narrow = steps < count_steps(columns, step_columns);
    return steps;
}

int tiling_warp_bytes(const struct tiling *tiling) {
    int bytes = 0;
    for (int type = 0; type < STORAGE_TYPES; type++)
        bytes += tiling->steps[type] * FRAGMENT_COLUMNS * PANEL_ROWS * STORAGE_BYTES(type);
    return bytes;
}

/* An upper bound on the local arrays of the kernels. */
static uint64_t local_bytes(const struct tiling *tiling, int width) {
    const int slot = tiling->threads / WARP * tiling_warp_bytes(tiling) / (int)sizeof(double);
    const int tiles = MAX(tiling->slots * slot, 2);
    if (tiling->kind == BATCH_PASS)
        return sizeof(double) * (uint64_t)(tiles + width * tiling->columns);
    const int parts = MAX(tiling->slices * width * (tiling->rows + 2), 4 * tiling->threads);
    const int d_eta = width * (tiling->rows + 8), parameters = 12 * width;
    return sizeof(double) * (uint64_t)(tiles + parts + d_eta + parameters);
}

static struct tiling within_local_memory(const struct target *target, struct tiling tiling) {
    while (tiling.max_width > 0 && local_bytes(&tiling, tiling.max_width) > target->local_memory)
        tiling.max_width /= 2;
    return tiling;
}

/* A thread's tile and sums have to stay in its registers. */
static struct tiling for_plain_arithmetic(const struct target *target,
                                          const struct columns *columns, int slices, int panels) {
    enum { FEW_STEPS = 4, MOST_STEPS = 16, MOST_SUMS = 96, MOST_THREADS = 256 };
    const int most_threads = (int)power_of_two_below(MIN(target_threads(target), MOST_THREADS));
    slices = MIN(slices, most_threads / PANEL_THREADS);
    const int threads = MIN(MAX(USUAL_THREADS, slices * PANEL_THREADS), most_threads);
    struct tiling tiling = { ONE_PASS, .threads = threads, .slices = slices,
                             .rows = threads / PANEL_THREADS / slices * panels * PANEL_ROWS };
    const int steps = take_columns(&tiling, columns, MOST_STEPS);
    tiling.max_width = (int)power_of_two_below(MOST_SUMS / steps);
    tiling.groups_per_unit = threads > USUAL_THREADS && steps > FEW_STEPS
                                 ? 1
                                 : UNIT_THREADS / MAX(threads, USUAL_THREADS);
    return tiling;
}

static int groups_in_local_memory(const struct target *target, const struct tiling *tiling,
                                  int width) {
    return (int)(target->facts->unit_local_memory /
                 (local_bytes(tiling, width) + RESERVED_LOCAL_BYTES));
}

/* The more fragments a warp has, the more registers it needs. */
static int threads_in_registers(int warp_fragments) {
    if (warp_fragments <= 6)
        return UNIT_THREADS;
    return warp_fragments <= 8 ? UNIT_THREADS * 3 / 4 : UNIT_THREADS / 2;
}

/* Narrow columns leave room for taller tiles, which keep more threads at work between the products.
 * The registers allow that for one octet of predictors. */
static int choose_panels(const struct tiling *tiling, int warp_fragments, int predictors) {
    const int MOST_PANELS = 8, MOST_CELLS = 64;
    int panels = warp_fragments <= 3 ? 4 : warp_fragments <= 24 ? 2 : 1;
    int bytes = tiling_warp_bytes(tiling);
    while (predictors == 1 && panels < MOST_PANELS && 2 * panels * warp_fragments <= MOST_CELLS &&
           (bytes *= 2) <= warp_fragments * FRAGMENT_COLUMNS * PANEL_ROWS * (int)sizeof(double))
        panels *= 2;
    return panels;
}

/* Two tiles' worth of slots hide the memory's delay. Where they do not fit, slots go first, then
 * groups, and then rows. */
static struct tiling in_slices(const struct target *target, const struct columns *columns,
                               int slices, int predictors) {
    enum { MOST_FRAGMENTS = 32, MOST_SUMS = 32, MOST_OCTETS = 4 };
    const int threads = MAX(USUAL_THREADS, slices * WARP);
    struct tiling tiling = { ONE_PASS, .uses_tensor = true, .threads = threads, .slices = slices };
    const int warp_fragments = take_columns(&tiling, columns, MOST_FRAGMENTS);
    int panels = choose_panels(&tiling, warp_fragments, predictors);
    tiling.slots = 2 * panels;
    tiling.rows = threads / WARP / slices * panels * PANEL_ROWS;
    tiling.max_width =
        OCTET * (int)power_of_two_below(MIN(MOST_SUMS / warp_fragments, MOST_OCTETS));
    tiling.groups_per_unit = threads_in_registers(warp_fragments) / threads;
    const int width = MIN(roundup(predictors, OCTET), tiling.max_width);
    while (groups_in_local_memory(target, &tiling, width) < tiling.groups_per_unit) {
        if (tiling.slots > panels) {
            tiling.slots--;
        } else if (tiling.groups_per_unit > 1) {
            tiling.groups_per_unit--;
        } else if (panels > 1) {
            panels /= 2;
            tiling.rows /= 2;
        } else {
            break;
        }
    }
    return tiling;
}

/* A group that is alone on its unit leaves it idle at each barrier, so two smaller ones are better
 * while they fit. */
static struct tiling for_tensor_cores(const struct target *target, const struct columns *columns,
                                      int predictors) {
    enum { MOST_SLICES = 8 };
    const int GOOD_FRAGMENTS = 8;
    const int slices = MIN(
        (int)power_of_two_above(howmany(count_steps(columns, FRAGMENT_COLUMNS), GOOD_FRAGMENTS)),
        MOST_SLICES);
    const struct tiling tiling = in_slices(target, columns, slices, predictors);
    if (slices < MOST_SLICES || tiling.groups_per_unit > 1)
        return tiling;
    const struct tiling halved = in_slices(target, columns, slices / 2, predictors);
    const bool is_better = !halved.is_too_narrow && halved.groups_per_unit > 1 &&
                           halved.rows == tiling.rows &&
                           halved.max_width >= MIN(predictors, tiling.max_width);
    return is_better ? halved : tiling;
}

/* Tensor cores pay only for many columns in one pass, for many predictors, or where their ring
 * brings more of a narrow x at a time. Their cards have the local memory for more slices than
 * others, which spares a thread's registers. */
static struct tiling for_gpu(const struct target *target, const struct columns *columns,
                             int predictors, bool is_block) {
    enum { GOOD_COLUMNS = 12, NARROW_COLUMNS = 14 };
    const int count = count_steps(columns, 1);
    if (!target->tensor) {
        const int slices = (int)power_of_two_above(howmany(count, GOOD_COLUMNS));
        return for_plain_arithmetic(target, columns, slices, is_block ? 2 : 1);
    }
    if (predictors <= 2 && is_block && columns->count[AS_F64] > 0)
        return for_plain_arithmetic(target, columns, 64, 4);
    if (predictors <= 2 && count <= NARROW_COLUMNS)
        return for_plain_arithmetic(target, columns, 2, 2);
    return for_tensor_cores(target, columns, predictors);
}

/* `predictors` are at least those of a row. A block of two passes has room for the widest type. */
static struct tiling in_tiles(const struct target *target, const struct shape *shape,
                              int predictors) {
    enum { BLOCK_COLUMNS = 256, BLOCK_WIDTH = 8 };
    const struct columns all = columns_of(shape);
    struct tiling tiling = within_local_memory(target, for_gpu(target, &all, predictors, false));
    if (!tiling.is_too_narrow && tiling.max_width >= shape->predictors)
        return tiling;
    struct columns block = { 0 };
    const int count = (int)MIN(shape->dense_columns + 1, BLOCK_COLUMNS);
    block.count[__builtin_ctz(x_types(shape))] = count;
    tiling = for_gpu(target, &block, MIN(predictors, BLOCK_WIDTH), count == BLOCK_COLUMNS);
    tiling = within_local_memory(target, tiling);
    tiling.kind = TWO_PASSES;
    tiling.max_width = MAX(MIN(tiling.max_width, BLOCK_WIDTH), 1);
    return tiling;
}

static bool has_keys(const struct design *design) {
    return design->block_count > 1;
}

/* A strip is a tile to the kernel, whose rows are settled with the span's. */
static struct tiling tiling_choose(const struct design *design, enum purpose purpose) {
    enum { MOST_STRIP_COLUMNS = 16 };
    const struct shape *shape = &design->shape;
    if (design->target->skeleton == CPU_SKELETON)
        return (struct tiling){ CPU_TILES, .rows = CPU_TILE_PANELS * PANEL_ROWS,
                                .groups_per_unit = 4 };
    struct tiling tiling = { STRIP_PASS, .slices = 1, .max_width = 1 };
    const struct columns columns = columns_of(shape);
    take_columns(&tiling, &columns, MOST_STRIP_COLUMNS);
    if (has_keys(design) && purpose != FOR_ROWS && !tiling.is_too_narrow &&
        shape->predictors == 1 && shape->lookup_values == 0)
        return tiling;
    return in_tiles(design->target, shape, shape->predictors);
}

/* For more chains than share a pass, whose order of summation is free. */
static struct tiling tiling_for_batches(const struct target *target, const struct shape *shape) {
    enum { MOST_FRAGMENTS = 16, WARPS = 2, WARP_CHAINS = 16, GROUPS = 4 };
    struct tiling tiling = { BATCH_PASS,
                             .uses_tensor = true,
                             .slots = 2,
                             .threads = WARPS * WARP,
                             .slices = 1,
                             .rows = WARPS * PANEL_ROWS,
                             .max_width = WARPS * WARP_CHAINS };
    const struct columns columns = columns_of(shape);
    take_columns(&tiling, &columns, MOST_FRAGMENTS);
    if (tiling.is_too_narrow || shape->predictors > 1 || shape->classes > 0) {
        tiling = in_tiles(target, shape, MAX(shape->predictors, 2));
        tiling.groups_per_unit = howmany(tiling.groups_per_unit, 2); /* see tiling_registers */
        return tiling;
    }
    tiling.groups_per_unit = MIN(GROUPS, groups_in_local_memory(target, &tiling, tiling.max_width));
    return tiling;
}

/* All groups have to be resident together, or the last few would run alone. A wide tile needs twice
 * the registers, and its groups take two even turns. */
int tiling_registers(const struct tiling *tiling, int width) {
    enum { UNIT_REGISTERS = 65536, MOST_REGISTERS = 255 };
    const int turns = width > (tiling->uses_tensor ? OCTET : 2) ? 2 : 1;
    return MIN(UNIT_REGISTERS / (tiling->threads * howmany(tiling->groups_per_unit, turns)) / 8 * 8,
               MOST_REGISTERS);
}

/* ---- Chains, groups and spans ---------------------------------------------------------------- */

static int choose_chains(const struct design *design, const struct tiling *tiling, int wanted) {
    const int width = tiling->kind == ONE_PASS ? tiling->max_width : MAX_CHAINS;
    return runner_fit_chains(design, MIN(wanted, width / design->shape.predictors));
}

bool plan_has_wider(const struct design *design) {
    if (!design->target->tensor || has_keys(design))
        return false;
    const struct tiling tiling = tiling_for_batches(design->target, &design->shape);
    return tiling.uses_tensor && tiling.kind != TWO_PASSES &&
           choose_chains(design, &tiling, MAX_CHAINS) > SHARED_CHAINS;
}

/* Enough to fill the device, unless their partial sums would weigh as much as their rows. Each
 * block of columns has groups of its own, which fill it TURNS times until all have ample rows. */
static int choose_groups(const struct design *design, const struct plan *plan) {
    enum { LEAST_ROWS = 128, AMPLE_ROWS = 1024, TURNS = 6 };
    const struct tiling *tiling = &plan->tiling;
    const int64_t chain_values =
        MAX(plan->summed_slots, (int64_t)design->shape.predictors * tiling->rows);
    const int64_t group_bytes = MAX(plan->chains, choose_chains(design, tiling, SHARED_CHAINS)) *
                                chain_values * (int64_t)sizeof(double);
    int64_t groups = (int64_t)design->target->facts->compute_units * tiling->groups_per_unit;
    groups = MIN(groups, MAX(groups * TURNS / plan_column_blocks(plan, &design->shape),
                             design->shape.rows / AMPLE_ROWS));
    groups = MIN(groups, howmany(design->shape.rows, MAX(tiling->rows, LEAST_ROWS)));
    if (plan->summed_slots > design->layout.keyed_slot) {
        const int64_t work = MIN(design->shape.rows, plan->span_rows) * design_row_work(design);
        groups = MIN(groups, work / 8 / plan->summed_slots);
    }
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
    plan->plane_count = count;
}

int64_t plan_column_blocks(const struct plan *plan, const struct shape *shape) {
    const struct columns columns = columns_of(shape);
    return plan->tiling.kind == TWO_PASSES ? count_steps(&columns, plan->tiling.columns) : 1;
}

/* A launch takes a few milliseconds at most, since other work cannot get past it. */
static int launch_mebivalues(const struct target *target) {
    if (target->tensor)
        return 2048;
    return target->facts->is_gpu ? 512 : 16;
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
        howmany(shape->predictors, is_gpu ? 8 : 1);

    const int64_t lines = plan->tiling.kind == TWO_PASSES ? plan_column_blocks(plan, shape) : 0;
    const int64_t width = (int64_t)plan->chains * shape->predictors;
    const int64_t row_room = MAX(lines, plan->plane_count) * width;
    const int64_t room =
        runner_buffer_budget(design) / (int64_t)sizeof(double) / (is_read_back ? 16 : 1);

    int64_t rows = MIN(launch_values / row_values, design->segment_rows);
    if (row_room > 0)
        rows = MIN(rows, room / row_room);
    if (plan->sums_keys)
        rows = MIN(rows,
                   most_strip_entries(design) / (shape_row_keys(shape) + shape->derivatives + 1));
    return power_of_two_below(MAX(rows, PANEL_ROWS));
}

/* A span's strips fill the device a whole number of times. */
static void choose_strips(const struct design *design, struct plan *plan) {
    enum { MOST_ROOM = 24 << 10, ROOM_STEP = 2048, MOST_FORWARD_PARTS = 8, RESERVED = 128 };
    const struct target *target = design->target;
    const struct shape *shape = &design->shape;
    struct strip_plan *strips = &plan->strips;
    const int per_unit = target->tensor ? (shape->has_sparse ? 1 : 2) : 4;
    const int64_t bytes = (int64_t)target->local_memory / (target->tensor ? per_unit : 1);
    const int most_room =
        (int)MIN((bytes / (int64_t)sizeof(double) - RESERVED) / ROOM_STEP * ROOM_STEP,
                 MIN(MOST_ROOM, MOST_ROOM / (target->tensor ? per_unit : 1)));
    strips->threads =
        target->tensor
            ? (plan->tiling.columns > 8 && plan->tiling.kind == STRIP_PASS ? 512 : 1024) / per_unit
            : (int)power_of_two_below(MIN(target_threads(target), 256));

    const int64_t at_once = (int64_t)target->facts->compute_units * per_unit;
    const int64_t count = roundup(howmany(MAX(plan->plane_rows, 1), most_room), at_once);
    strips->rows = (int)roundup(MAX(howmany(plan->plane_rows, count), strips->threads), WARP);
    const int64_t columns = design->sparse && plan->sums_keys ? design->sparse->levels : 0;
    const int parts = (int)howmany(columns, most_room);
    strips->forward_parts = parts <= MOST_FORWARD_PARTS ? parts : 0;
    const int64_t part_columns = strips->forward_parts ? howmany(columns, parts) : 0;
    strips->room =
        (int)roundup(MAX(MAX(strips->rows, part_columns), 4 * strips->threads), ROOM_STEP);
    if (plan->tiling.kind != STRIP_PASS)
        return;
    plan->tiling.threads = strips->threads;
    plan->tiling.rows = strips->rows;
    plan->tiling.groups_per_unit = per_unit;
}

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
                                         : tiling_choose(design, purpose),
        .summed_slots = is_on_cpu ? design->layout.chain_slots : design->layout.keyed_slot,
        .sums_keys = has_keys(design) && !is_on_cpu && purpose != FOR_ROWS,
    };
    plan.chains = choose_chains(design, &plan.tiling, chains[purpose]);
    number_planes(&plan, shape, wants);
    plan.span_rows = choose_span_rows(design, &plan, wants != 0);
    plan.plane_rows = MIN(plan.span_rows, roundup(shape->rows, PANEL_ROWS));
    if (has_keys(design) && !is_on_cpu)
        choose_strips(design, &plan);
    plan.groups = plan.tiling.kind == STRIP_PASS
                      ? (int)MAX(howmany(plan.plane_rows, plan.strips.rows), 1)
                      : choose_groups(design, &plan);
    plan.streams = choose_streams(design->target, &plan);
    return plan;
}

static bool is_one_launch(const struct plan *plan, const struct design *design) {
    return plan->tiling.kind == ONE_PASS && !has_keys(design);
}

/* By the tile's sizes, so that like models have the same program. */
int plan_sent_slots(const struct plan *plan, const struct design *design, int chains) {
    enum { OTHER_ARGUMENTS = 12 * 8 };
    const int64_t room = MIN(design->target->facts->argument_bytes -
                                 (int64_t)PASS_BYTES(family_data_columns(design->shape.family) +
                                                     design->shape.family->parameter_count) -
                                 OTHER_ARGUMENTS,
                             3072) /
                         (int64_t)sizeof(double);
    const int64_t chain =
        design->layout.beta_slot + design->shape.predictors * roundup(plan->tiling.columns, 2);
    const int64_t wanted = chains > 1 ? plan->chains : 1;
    if (!is_one_launch(plan, design) || plan->chains > SHARED_CHAINS ||
        MIN(wanted, 2) * chain > room)
        return 0;
    return (int)(MIN(wanted, room / chain) * chain);
}

bool plan_may_end_with_sum(const struct plan *plan, const struct design *design) {
    return is_one_launch(plan, design) && plan->chains <= SHARED_CHAINS &&
           (design->target->tensor || design->target->facts->is_pocl_cpu);
}

bool plan_ends_with_sum(const struct plan *plan, const struct design *design, int chains) {
    return plan_may_end_with_sum(plan, design) &&
           chains * plan->summed_slots * plan->streams <= (int64_t)4 * plan->tiling.threads;
}

int plan_width(const struct plan *plan, const struct shape *shape, int chains) {
    return MIN((chains > 1 ? plan->chains : 1) * shape->predictors, plan->tiling.max_width);
}

int plan_predictor_blocks(const struct plan *plan, const struct shape *shape, int chains) {
    if (plan->tiling.kind == CPU_TILES)
        return 1;
    return howmany(chains * shape->predictors, plan_width(plan, shape, chains));
}

/* A batch's blocks are all resident together, so that one finds x where another left it cached. */
int plan_groups(const struct plan *plan, const struct shape *shape, int64_t rows, int chains) {
    const int blocks =
        plan->tiling.kind == BATCH_PASS ? plan_predictor_blocks(plan, shape, chains) : 1;
    return (int)MIN(howmany(plan->groups, blocks), howmany(rows, plan->tiling.rows));
}

int64_t plan_scratch(const struct plan *plan, const struct design *design) {
    const struct shape *shape = &design->shape;
    const int sent =
        MAX(plan_sent_slots(plan, design, 1), plan_sent_slots(plan, design, plan->chains));
    switch (plan->tiling.kind) {
    case CPU_TILES:
        return (int64_t)plan->groups * plan->chains * shape->predictors * plan->tiling.rows;
    case TWO_PASSES:
        return plan_column_blocks(plan, shape) * plan->chains * shape->predictors *
               plan->plane_rows;
    case ONE_PASS: /* a count of the groups, and their copies of theta */
        return 2 + (sent > 0 ? (int64_t)plan->groups * (sent + plan->tiling.columns) : 0);
    default:
        return 0;
    }
}
