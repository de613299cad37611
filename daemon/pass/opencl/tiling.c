#include "daemon/pass/opencl/tiling.h"

enum {
    PANEL_THREADS = 4, /* each holds two rows */
    FRAGMENT_COLUMNS = 8,
    OCTET = 8,        /* predictors in one tensor instruction */
    PLAIN_PANELS = 8, /* that a warp takes where a ring has plain products */
    BLOCK_COLUMNS = 256,
    USUAL_THREADS = 128,
    UNIT_THREADS = 512, /* that a compute unit can hold, at 128 registers each */
};

/* The dense columns of each type. The last type has the column of ones too. */
struct columns {
    int count[STORAGE_TYPES];
    int prepared; /* as in a tiling */
};

unsigned x_types(const struct shape *shape) {
    unsigned types = 0;
    for (int type = 0; type < STORAGE_TYPES; type++)
        types |= (unsigned)(shape->form.first[type + 1] > shape->form.first[type]) << type;
    return types ? types : 1 << AS_F64;
}

static struct columns columns_of(const struct shape *shape) {
    enum { USUAL_PREPARED = 12 };
    const struct written *written = shape->family->written;
    struct columns columns = { .prepared =
                                   MAX(written ? written->prepared_values : 0, USUAL_PREPARED) };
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
    tiling->prepared = columns->prepared;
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
    const int coefficients =
        tiling->slots > 0 && !tiling->uses_tensor ? width * tiling->columns + 2 * tiling->slots : 0;
    const int parts = MAX(tiling->slices * width * (tiling->rows + 2), 4 * tiling->threads);
    const int d_eta = width * (tiling->rows + 8), parameters = tiling->prepared * width;
    return sizeof(double) * (uint64_t)(tiles + coefficients + parts + d_eta + parameters);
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
 * The registers allow that for one octet of predictors. The narrowest get plain products. */
static int choose_panels(const struct tiling *tiling, int warp_fragments, int predictors) {
    enum { MOST_CELLS = 64, MOST_PLAIN_FRAGMENTS = 16 };
    const int as_doubles = warp_fragments * FRAGMENT_COLUMNS * PANEL_ROWS * (int)sizeof(double);
    int bytes = tiling_warp_bytes(tiling);
    if (predictors == 1 && 3 * bytes <= as_doubles && warp_fragments <= MOST_PLAIN_FRAGMENTS)
        return PLAIN_PANELS;
    int panels = warp_fragments <= 3 ? 4 : warp_fragments <= 24 ? 2 : 1;
    while (predictors == 1 && panels < 4 && 2 * panels * warp_fragments <= MOST_CELLS &&
           (bytes *= 2) <= as_doubles)
        panels *= 2;
    return panels;
}

/* Two tiles' worth of slots hide the memory's delay. Where they do not fit, slots go first, then
 * groups, and then rows. The longest rows get one slot, which leaves the first cache room for their
 * coefficients. */
static struct tiling in_slices(const struct target *target, const struct columns *columns,
                               int slices, int predictors) {
    enum { MOST_FRAGMENTS = 32, MOST_SUMS = 32, MOST_OCTETS = 4 };
    const int threads = MAX(USUAL_THREADS, slices * WARP);
    struct tiling tiling = { ONE_PASS, .slots = 1, .threads = threads, .slices = slices };
    const int warp_fragments = take_columns(&tiling, columns, MOST_FRAGMENTS);
    int panels = choose_panels(&tiling, warp_fragments, predictors);
    tiling.uses_tensor = panels < PLAIN_PANELS;
    tiling.slots = panels > 1 ? 2 * panels : 1;
    tiling.rows = threads / WARP / slices * panels * PANEL_ROWS;
    tiling.max_width =
        !tiling.uses_tensor
            ? OCTET
            : OCTET * (int)power_of_two_below(MIN(MOST_SUMS / warp_fragments, MOST_OCTETS));
    tiling.groups_per_unit = threads_in_registers(warp_fragments) / threads;
    const int width = MIN(roundup(predictors, OCTET), tiling.max_width);
    while (groups_in_local_memory(target, &tiling, width) < tiling.groups_per_unit) {
        if (tiling.slots > panels) {
            tiling.slots--;
        } else if (tiling.groups_per_unit > 1) {
            tiling.groups_per_unit--;
        } else if (panels > 1) {
            tiling.uses_tensor = true;
            panels /= 2;
            tiling.rows /= 2;
        } else {
            break;
        }
    }
    return tiling;
}

/* A group that is alone on its unit leaves it idle at each barrier, so two smaller ones are better
 * while they fit. Fewer slices also pad each type less. */
static struct tiling for_tensor_cores(const struct target *target, const struct columns *columns,
                                      int predictors) {
    enum { GOOD_FRAGMENTS = 8, MOST_SLICES = 8, MOST_LEAN_COLUMNS = 16 * FRAGMENT_COLUMNS };
    const int slices = MIN(
        (int)power_of_two_above(howmany(count_steps(columns, FRAGMENT_COLUMNS), GOOD_FRAGMENTS)),
        MOST_SLICES);
    const struct tiling tiling = in_slices(target, columns, slices, predictors);
    if (slices == 1)
        return tiling;
    const struct tiling halved = in_slices(target, columns, slices / 2, predictors);
    const bool is_mixed = count_steps(columns, count_steps(columns, 1)) > 1;
    const bool is_leaner = halved.columns <= MOST_LEAN_COLUMNS * halved.slices &&
                           8 * halved.columns <= 7 * tiling.columns && is_mixed;
    const bool shares_its_unit = slices == MOST_SLICES && tiling.groups_per_unit == 1 &&
                                 halved.groups_per_unit > 1 && halved.rows == tiling.rows;
    const bool is_better = (is_leaner || shares_its_unit) && !halved.is_too_narrow &&
                           halved.max_width >= MIN(predictors, tiling.max_width);
    return is_better ? halved : tiling;
}

/* Tensor cores pay only for many columns in one pass, for many predictors, or where their ring
 * brings more of a narrow x at a time. Their cards have the local memory for more slices than
 * others, which spares a thread's registers. */
static struct tiling for_gpu(const struct target *target, const struct columns *columns,
                             int predictors, bool is_block_of_doubles) {
    enum { GOOD_COLUMNS = 12, NARROW_COLUMNS = 14 };
    const int count = count_steps(columns, 1);
    if (!target->tensor) {
        const int slices = (int)power_of_two_above(howmany(count, GOOD_COLUMNS));
        return for_plain_arithmetic(target, columns, slices, is_block_of_doubles ? 2 : 1);
    }
    if (predictors <= 2 && is_block_of_doubles)
        return for_plain_arithmetic(target, columns, 64, 4);
    if (predictors <= 2 && count <= NARROW_COLUMNS)
        return for_plain_arithmetic(target, columns, 2, 2);
    return for_tensor_cores(target, columns, predictors);
}

static struct columns columns_of_types(const struct shape *shape, unsigned types) {
    struct columns columns = columns_of(shape);
    for (int type = 0; type < STORAGE_TYPES; type++)
        columns.count[type] *= (int)(types >> type & 1);
    return columns;
}

/* A block has room for the widest of the types. */
static struct tiling in_blocks(const struct target *target, const struct shape *shape,
                               unsigned types) {
    enum { BLOCK_WIDTH = 8 };
    const struct columns all = columns_of_types(shape, types);
    const int widest = __builtin_ctz(types), count = MIN(count_steps(&all, 1), BLOCK_COLUMNS);
    struct columns block = { .prepared = all.prepared };
    block.count[widest] = count;
    struct tiling tiling =
        within_local_memory(target, for_gpu(target, &block, MIN(shape->predictors, BLOCK_WIDTH),
                                            count == BLOCK_COLUMNS && widest == AS_F64));
    tiling.kind = TWO_PASSES;
    tiling.types = types;
    tiling.max_width = MAX(MIN(tiling.max_width, BLOCK_WIDTH), 1);
    return tiling;
}

/* `predictors` are at least those of a row. */
static struct tiling in_tiles(const struct target *target, const struct shape *shape,
                              int predictors) {
    const struct columns all = columns_of(shape);
    const struct tiling tiling =
        within_local_memory(target, for_gpu(target, &all, predictors, false));
    if (!tiling.is_too_narrow && tiling.max_width >= shape->predictors)
        return tiling;
    int commonest = 0;
    for (int type = 1; type < STORAGE_TYPES; type++)
        commonest = all.count[type] > all.count[commonest] ? type : commonest;
    return in_blocks(target, shape,
                     all.count[commonest] >= BLOCK_COLUMNS ? 1U << commonest : x_types(shape));
}

struct tiling tiling_for_the_rest(const struct design *design, const struct tiling *first) {
    const unsigned types = first->kind == TWO_PASSES ? x_types(&design->shape) & ~first->types : 0;
    return types ? in_blocks(design->target, &design->shape, types) : (struct tiling){ 0 };
}

/* A strip is a tile to the kernel, whose rows are settled with the span's. */
struct tiling tiling_choose(const struct design *design, bool wants_sums) {
    enum { MOST_STRIP_COLUMNS = 16 };
    const struct shape *shape = &design->shape;
    if (design->target->skeleton == CPU_SKELETON)
        return (struct tiling){ CPU_TILES, .rows = CPU_TILE_PANELS * PANEL_ROWS,
                                .groups_per_unit = 4 };
    struct tiling tiling = { STRIP_PASS, .slices = 1, .max_width = 1 };
    const struct columns columns = columns_of(shape);
    take_columns(&tiling, &columns, MOST_STRIP_COLUMNS);
    if (design_has_keys(design) && wants_sums && !tiling.is_too_narrow && shape->predictors == 1 &&
        shape->lookup_values == 0)
        return tiling;
    return in_tiles(design->target, shape, shape->predictors);
}

struct tiling tiling_for_batches(const struct target *target, const struct shape *shape) {
    enum { MOST_FRAGMENTS = 16, WARPS = 2, WARP_CHAINS = 16, GROUPS = 4, SHORT_COST = 500 };
    struct tiling tiling = { BATCH_PASS,
                             .uses_tensor = true,
                             .slots = 2,
                             .threads = WARPS * WARP,
                             .slices = 1,
                             .rows = WARPS * PANEL_ROWS,
                             .max_width = WARPS * WARP_CHAINS };
    const struct columns columns = columns_of(shape);
    take_columns(&tiling, &columns, MOST_FRAGMENTS);
    /* Its kernel has the row function eight times over. */
    const bool is_long = shape->family->written && shape->family->written->cost > SHORT_COST;
    if (tiling.is_too_narrow || shape->predictors > 1 || shape->classes > 0 || is_long) {
        tiling = in_tiles(target, shape, MAX(shape->predictors, 2));
        tiling.groups_per_unit = howmany(tiling.groups_per_unit, 2); /* see tiling_registers */
        return tiling;
    }
    tiling.groups_per_unit = MIN(GROUPS, groups_in_local_memory(target, &tiling, tiling.max_width));
    return tiling;
}

int64_t tiling_column_blocks(const struct tiling *tiling, const struct shape *shape) {
    const struct columns columns = columns_of_types(shape, tiling->types);
    return tiling->kind == TWO_PASSES ? count_steps(&columns, tiling->columns) : 1;
}

/* All groups have to be resident together, or the last few would run alone. A wide tile needs twice
 * the registers, and its groups take two even turns. */
int tiling_registers(const struct tiling *tiling, int width) {
    enum { UNIT_REGISTERS = 65536, MOST_REGISTERS = 255 };
    const int turns = width > (tiling->slots > 0 ? OCTET : 2) ? 2 : 1;
    return MIN(UNIT_REGISTERS / (tiling->threads * howmany(tiling->groups_per_unit, turns)) / 8 * 8,
               MOST_REGISTERS);
}
