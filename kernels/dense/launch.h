/* What the host tells the dense kernels. This file is compiled as C and as OpenCL C. */

#ifdef __OPENCL_VERSION__
typedef long dense_index;
#else
#pragma once
#include "kernels/panel.h"

#include <stdint.h>
typedef int64_t dense_index;
#endif

/* The elements that a work-group of elements.cl serves. */
#define TILE_ELEMENTS 2048
/* And one of stack.cl. */
#define STACK_ELEMENTS 256

/* How an index moves an element: by `block` for every 8, and by `step` for each one more. */
struct axis {
    dense_index block, step;
};

/* Where a matrix's elements lie in a buffer. Panels, their transposes, their diagonals and repeated
 * values are all cases of this. */
struct lattice {
    dense_index origin;
    struct axis down, across;
    dense_index layer; /* the step to the next matrix of a stack */
    /* Of column - row. An operand is zero outside this band, and a result is not wanted there. */
    dense_index lowest, highest;
};

/* What becomes of the elements a and b, with the number f. */
enum function {
    FILL,     /* f */
    SCALE,    /* f a */
    SHIFT,    /* a + f */
    ADD,      /* a + f b */
    MULTIPLY, /* f a b */
    DIVIDE,   /* f a / b */
    EXP,
    LOG,
    ADD_LAYERS, /* of a, `depth` of them */
    HALVE_DIAGONAL,
    /* b times a correlation at the squared distance a; then b times its derivative by a. */
    EXP_QUAD,
    MATERN_32,
    MATERN_52,
    EXPONENTIAL,
    EXP_QUAD_SLOPE,
    MATERN_32_SLOPE,
    MATERN_52_SLOPE,
    EXPONENTIAL_SLOPE,
    /* These give 0, or else NaN, which is a fault. */
    IS_POSITIVE,
    IS_ZERO,
    IS_SYMMETRIC, /* to within f of its scale, where b is its transpose */
};

#define NO_FAULT (-1)
#define NO_ROW 0x7fffffff

struct dense_launch {
    struct lattice out, a, b, c;
    dense_index rows, columns, depth;
    dense_index first_group;
    /* Layer i of a product sums `slice` terms, from first_term + i slice_step on. */
    dense_index first_term, slice, slice_step;
    double factor;
    int function;
    int tile_shift;  /* the log of the columns in a tile of elements */
    int clears_rest; /* whether zeros are written outside the result's band */
    int accumulates;
    int is_upper;
    int fault; /* which of the faults takes the first row that is not finite, or NO_FAULT */
    /* For stack.cl. */
    int layers, is_complex;
    int a_sign, b_sign;     /* of an operand's imaginary parts; 0 if it has none */
    struct panel_form form; /* of what is widened */
};

static inline dense_index index_min(dense_index a, dense_index b) {
    return a < b ? a : b;
}

static inline dense_index index_max(dense_index a, dense_index b) {
    return a > b ? a : b;
}

static inline dense_index axis_offset(struct axis axis, dense_index index) {
    return (index >> 3) * axis.block + (index & 7) * axis.step;
}

static inline int band_meets(struct lattice lattice, dense_index row, dense_index rows,
                             dense_index column, dense_index columns) {
    return column - (row + rows - 1) <= lattice.highest &&
           column + columns - 1 - row >= lattice.lowest;
}

/* A work-group's part of out = a b', and the terms of its sums that can be other than zero. */
struct product_tile {
    dense_index layer, row, column, first_term, end_term;
};

static inline struct product_tile product_tile(const struct dense_launch *it, dense_index group,
                                               int rows, int columns) {
    const dense_index down = (it->rows + rows - 1) / rows;
    const dense_index across = (it->columns + columns - 1) / columns;
    /* Groups that run together make a squarish block, so the cache serves most of their reads. */
    const dense_index place = group % (down * across), band = 8;
    const dense_index top = place / (band * across) * band, height = index_min(band, down - top);
    const dense_index in_band = place - top * across;
    struct product_tile tile = { group / (down * across), (top + in_band % height) * rows,
                                 in_band / height * columns };
    const dense_index first = it->first_term + tile.layer * it->slice_step;
    tile.first_term =
        index_max(first, index_max(tile.row + it->a.lowest, tile.column + it->b.lowest)) & ~7;
    tile.end_term = index_min(
        index_min(it->depth, first + it->slice),
        index_min(tile.row + rows + it->a.highest, tile.column + columns + it->b.highest));
    if (tile.end_term < tile.first_term ||
        !band_meets(it->out, tile.row, rows, tile.column, columns))
        tile.end_term = tile.first_term;
    return tile;
}
