/* How the device runs passes over a design: in what tiles and spans of rows, by how many
 * work-groups, and for how many chains. This fixes the order of summation, so it follows from the
 * device and the design's sizes alone. */
#pragma once

#include "daemon/pass/pass.h"

struct tiling {
    enum { CPU_TILES, ONE_PASS, TWO_PASSES, BATCH_PASS, STRIP_PASS } kind;
    bool uses_tensor;
    int slots; /* the panels that a warp has in local memory at a time; none without tensor cores */
    int threads, slices;
    int rows, columns;
    int max_width; /* the predictors that a tile can serve at once */
    int groups_per_unit;
    int steps[STORAGE_TYPES]; /* that each type's columns take: see kernels/skeletons/gpu.cl */
    bool is_too_narrow;       /* for all the columns */
};

static inline int tiling_step_columns(const struct tiling *tiling) {
    return tiling->slices * (tiling->uses_tensor ? 8 : 1);
}

/* What a warp's fragments of one panel take. */
int tiling_warp_bytes(const struct tiling *tiling);

/* How a GPU takes the keyed blocks: see strips.h. All zeros where it has none. */
struct strip_plan {
    int threads, rows;
    int room;          /* the inputs that local memory holds */
    int forward_parts; /* none where a row reads the sparse block as it is stored */
};

struct plan {
    struct tiling tiling;
    struct strip_plan strips;
    int chains, groups;
    int streams;          /* that add up the groups' sums */
    int64_t summed_slots; /* of which each group leaves sums */
    int64_t span_rows;    /* a power of two */
    int64_t plane_rows;   /* of the longest span, padded */
    int plane_count;
    struct planes planes; /* their numbers */
    bool sums_keys;       /* by strips */
};

/* In a work-group of the kernel that adds up. */
int sum_threads(const struct target *target);

/* A bit for each type that has columns, and at least one. */
unsigned x_types(const struct shape *shape);

struct plan plan_make(const struct design *design, enum purpose purpose, unsigned wants);

/* Whether a plan for batches would take more chains in a pass than one for gradients. */
bool plan_has_wider(const struct design *design);

/* The predictors in a block of the program that serves this many chains. */
int plan_width(const struct plan *plan, const struct shape *shape, int chains);

/* How many such blocks a pass for this many chains has. */
int plan_predictor_blocks(const struct plan *plan, const struct shape *shape, int chains);

/* The work-groups that share out the rows, for each block. */
int plan_groups(const struct plan *plan, const struct shape *shape, int64_t rows, int chains);

/* The most slots of theta that a launch of that program takes with it, or 0. */
int plan_sent_slots(const struct plan *plan, const struct design *design, int chains);

/* Whether the last group of the pass can add up the sums, and then whether that is quicker. */
bool plan_may_end_with_sum(const struct plan *plan, const struct design *design);
bool plan_ends_with_sum(const struct plan *plan, const struct design *design, int chains);

int64_t plan_column_blocks(const struct plan *plan, const struct shape *shape);

/* How many doubles the skeleton needs in `scratch`. */
int64_t plan_scratch(const struct plan *plan, const struct design *design);

/* The registers that a thread of an NVIDIA card may take, to serve `width` predictors. */
int tiling_registers(const struct tiling *tiling, int width);
