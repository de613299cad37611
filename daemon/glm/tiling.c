#include "daemon/glm/tiling.h"

enum {
    PANEL_THREADS = 4, /* each holds two rows */
    WARP = 32,
    FRAGMENT_COLUMNS = 8,
    USUAL_THREADS = 128,
    UNIT_THREADS = 512, /* that a compute unit can hold, at 128 registers each */
    GOOD_COLUMNS = 12,  /* for a thread that uses plain arithmetic */
};

/* An upper bound on the local arrays of kernels/glm/gpu_one_pass.cl. */
static uint64_t local_bytes(const struct tiling *tiling, int width) {
    const int parts = MAX(tiling->slices * width * (tiling->rows + 2), 4 * tiling->threads);
    const int d_eta = width * (tiling->rows + 8), parameters = 12 * width;
    const int tile = tiling->is_local ? tiling->rows * tiling->columns : 0;

    return sizeof(double) * (uint64_t)(parts + d_eta + parameters + tile);
}

static struct tiling within_local_memory(const struct target *target, struct tiling tiling) {
    while (tiling.max_width > 0 &&
           local_bytes(&tiling, tiling.max_width) > target->facts->local_memory)
        tiling.max_width /= 2;
    return tiling;
}

/* A thread's tile and sums have to stay in its registers. */
static struct tiling for_plain_arithmetic(const struct target *target, int columns, int panels) {
    enum { MOST_COLUMNS = 16, MOST_SUMS = 96, MOST_THREADS = 256 };
    const int most_threads = (int)power_of_two_below(MIN(target_threads(target), MOST_THREADS));
    const int slices =
        MIN((int)power_of_two_above(howmany(columns, GOOD_COLUMNS)), most_threads / PANEL_THREADS);
    const int threads = MIN(MAX(USUAL_THREADS, slices * PANEL_THREADS), most_threads);
    const int thread_columns = MIN(howmany(columns, slices), MOST_COLUMNS);
    return (struct tiling){
        .threads = threads,
        .slices = slices,
        .rows = threads / PANEL_THREADS / slices * panels * PANEL_ROWS,
        .columns = thread_columns * slices,
        .max_width = (int)power_of_two_below(MOST_SUMS / thread_columns),
        .groups_per_unit = threads > USUAL_THREADS ? 1 : UNIT_THREADS / USUAL_THREADS,
    };
}

/* Small warps' tiles let more groups share a unit, so that some compute while others wait. */
static struct tiling for_tensor_cores(int columns) {
    enum {
        GOOD_FRAGMENTS = 4,
        MOST_FRAGMENTS = 16,
        MOST_SLICES = 8,
        MOST_SUMS = 32,
        MOST_OCTETS = 4
    };
    const int fragments = howmany(columns, FRAGMENT_COLUMNS);
    const int slices =
        MIN((int)power_of_two_above(howmany(fragments, GOOD_FRAGMENTS)), MOST_SLICES);
    const int warp_fragments = MIN(howmany(fragments, slices), MOST_FRAGMENTS);
    const int panels = warp_fragments <= 2 ? 4 : warp_fragments <= 8 ? 2 : 1;
    const int threads = MAX(USUAL_THREADS, slices * WARP);
    return (struct tiling){
        .uses_tensor = true,
        .threads = threads,
        .slices = slices,
        .rows = threads / WARP / slices * panels * PANEL_ROWS,
        .columns = warp_fragments * slices * FRAGMENT_COLUMNS,
        .max_width = 8 * (int)power_of_two_below(MIN(MOST_SUMS / warp_fragments, MOST_OCTETS)),
        .groups_per_unit = warp_fragments <= GOOD_FRAGMENTS ? UNIT_THREADS / threads : 1,
    };
}

/* As many rows as leave room for the predictors of a shared pass, or of a wide one. */
static struct tiling in_local_memory(const struct target *target, struct tiling tiling,
                                     bool is_wide) {
    enum { MOST_PANELS = 4, LEAST_PANELS = 2, MOST_WIDTH = 32, GROUPS = 4 };
    const int panel_rows = tiling.threads / WARP / tiling.slices * PANEL_ROWS;
    tiling.is_local = true;
    tiling.groups_per_unit = GROUPS;
    tiling.max_width = MOST_WIDTH;
    tiling.rows = MOST_PANELS * panel_rows;
    if (local_bytes(&tiling, is_wide ? MOST_WIDTH : 8) > target->facts->local_memory)
        tiling.rows = LEAST_PANELS * panel_rows;
    return within_local_memory(target, tiling);
}

/* A thread that holds whole rows is faster without tensor cores, unless a row has many predictors.
 */
static struct tiling for_gpu(const struct target *target, const struct shape *shape, int columns,
                             int panels) {
    const bool uses_tensor = target->tensor && (columns > GOOD_COLUMNS || shape->predictors > 2);
    return within_local_memory(target, uses_tensor ? for_tensor_cores(columns)
                                                   : for_plain_arithmetic(target, columns, panels));
}

struct tiling tiling_choose(const struct target *target, const struct shape *shape,
                            bool for_batches) {
    enum { BLOCK_COLUMNS = 256, BLOCK_WIDTH = 8 };
    if (target->skeleton == CPU_SKELETON)
        return (struct tiling){ CPU_TILES, .rows = CPU_TILE_PANELS * PANEL_ROWS,
                                .groups_per_unit = 4 };

    const int columns = (int)shape->columns + 1;
    struct tiling tiling = for_gpu(target, shape, columns, 1);
    if (tiling.uses_tensor && tiling.threads == USUAL_THREADS)
        tiling = in_local_memory(target, tiling, for_batches || shape->predictors > 1);
    if (tiling.columns >= columns && tiling.max_width >= shape->predictors) {
        tiling.kind = ONE_PASS;
        return tiling;
    }
    tiling = for_gpu(target, shape, MIN(columns, BLOCK_COLUMNS), columns < BLOCK_COLUMNS ? 1 : 2);
    tiling.kind = TWO_PASSES;
    tiling.max_width = MAX(MIN(tiling.max_width, BLOCK_WIDTH), 1);
    return tiling;
}

/* All groups have to be resident together, or the last few would run alone. A wide tile needs twice
 * the registers, and its groups take two even turns. */
int tiling_registers(const struct tiling *tiling, int width) {
    enum { UNIT_REGISTERS = 65536, MOST_REGISTERS = 255 };
    const int turns = width > (tiling->uses_tensor ? 8 : 2) ? 2 : 1;
    return MIN(UNIT_REGISTERS / (tiling->threads * howmany(tiling->groups_per_unit, turns)) / 8 * 8,
               MOST_REGISTERS);
}
