/* Which skeleton serves a design, and the tiles in which a work-group takes its dense columns. They
 * follow from the device's units, threads and local memory. */
#pragma once

#include "daemon/design/design.h"

enum { WARP = 32 };

struct tiling {
    enum { CPU_TILES, ONE_PASS, TWO_PASSES, BATCH_PASS, STRIP_PASS } kind;
    bool uses_tensor;
    int slots; /* the panels that a warp has in local memory at a time; none without a ring */
    int threads, slices;
    int rows, columns;
    int max_width; /* the predictors that a tile can serve at once */
    int prepared;  /* the doubles that a chain's parameters take */
    int groups_per_unit;
    int steps[STORAGE_TYPES]; /* that each type's columns take: see kernels/skeletons/gpu.cl */
    unsigned types;           /* a bit for each that it takes, with two passes */
    bool is_too_narrow;       /* for all the columns */
};

/* Where `wants_sums` is false, only results by row are wanted. */
struct tiling tiling_choose(const struct design *design, bool wants_sums);

/* Two passes take a type with many columns in blocks that suit it. This is for the types that are
 * left, and has none if there are none. */
struct tiling tiling_for_the_rest(const struct design *design, const struct tiling *first);

/* For more chains than share a pass, whose order of summation is free. It needs tensor cores. */
struct tiling tiling_for_batches(const struct target *target, const struct shape *shape);

static inline int tiling_step_columns(const struct tiling *tiling) {
    return tiling->slices * (tiling->slots > 0 ? 8 : 1);
}

/* What a warp's fragments of one panel take. */
int tiling_warp_bytes(const struct tiling *tiling);

int64_t tiling_column_blocks(const struct tiling *tiling, const struct shape *shape);

/* The registers that a thread of an NVIDIA card may take, to serve `width` predictors. */
int tiling_registers(const struct tiling *tiling, int width);

/* A bit for each type that has columns, and at least one. */
unsigned x_types(const struct shape *shape);
