/* What the parts of the host's back end know of each other. The build compiles family.c once for
 * each family. */
#pragma once

#include "kernels/as_c.h"
#include "kernels/skeletons/pass.h"

/* A tile's rows are padded to whole strides, each of which is a tile to the CPU's products. */
enum { HOST_STRIDE_ROWS = CPU_TILE_PANELS * PANEL_ROWS, HOST_TILE_ROWS = 4 * HOST_STRIDE_ROWS };

typedef double tile_column[HOST_TILE_ROWS];

/* Wider vectors compile badly where the processor lacks them. */
typedef double quad __attribute__((vector_size(4 * sizeof(double)), may_alias));

/* Some rows of one chain, for its family. Nothing in it is weighted. */
struct host_rows {
    int count, predictors;
    const double *parameters;
    tile_column *data, *eta, *d_parameter;
    double *lp, *centred_lp;
};
typedef void host_family(struct host_rows *rows);

/* The same rows of all chains, for one of the two products with the blocks. */
struct host_product {
    const struct pass *pass;
    const uint8_t *x, *table, *sparse;
    const struct level_term *terms;
    double *theta, *widened;
    tile_column *eta;
    int64_t first_row;
    int count;
    double *sums; /* NULL on the way to eta */
};
void host_multiply(struct host_product *it);
