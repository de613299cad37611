/* The CPU skeleton's products with the blocks, compiled as C. */
#include "daemon/pass/host/tile.h"

#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

/* The words of kernels/real.cl. The compiler may fuse what it finds here. */
typedef uint8_t uchar;
typedef int8_t schar;
typedef quad vector;
#define X_TYPES ((1 << STORAGE_TYPES) - 1)
#define HAS_Z 1
#define VECTOR_ROWS 4
#define ETA_VECTORS (HOST_TILE_ROWS / VECTOR_ROWS)
#define PREDICTORS (pass->predictors)
#define vector_of(value) ((vector){ value, value, value, value })
#define load_vector(from)                                                                          \
    __extension__({                                                                                \
        typedef __typeof__(+*(from)) promoted __attribute__((vector_size(4 * sizeof(+*(from)))));  \
        __builtin_convertvector((promoted){ (from)[0], (from)[1], (from)[2], (from)[3] }, vector); \
    })
typedef uint64_t vector_bits __attribute__((vector_size(sizeof(vector))));
typedef uint32_t vector_words __attribute__((vector_size(sizeof(vector))));
#define vector_from_bits (vector)
#define BYTE_SHIFTS ((vector_bits){ 0, 8, 16, 24 })
#define spread_words(from) ((vector_bits)((vector_words){ 0 } + *(const uint32_t *)(from)))
#define multiply_add(a, b, c) ((a) * (b) + (c))
#define sum_lanes(v) (((v)[0] + (v)[2]) + ((v)[1] + (v)[3]))

INLINE void add_four_sums(const vector *v, double *to) {
    const vector first = __builtin_shufflevector(v[0], v[1], 0, 4, 2, 6) +
                         __builtin_shufflevector(v[0], v[1], 1, 5, 3, 7);
    const vector second = __builtin_shufflevector(v[2], v[3], 0, 4, 2, 6) +
                          __builtin_shufflevector(v[2], v[3], 1, 5, 3, 7);
    const vector sums = load_vector(to) + (__builtin_shufflevector(first, second, 0, 1, 4, 5) +
                                           __builtin_shufflevector(first, second, 2, 3, 6, 7));
    memcpy(to, &sums, sizeof sums);
}

/* clang-format off */
#include "kernels/stored.cl"
#include "kernels/blocks/dense.cl"
#include "kernels/skeletons/cpu_products.cl"
#include "kernels/blocks/levels.cl"
#include "kernels/blocks/sparse.cl"
/* clang-format on */

INLINE void multiply_rows_of(struct host_product *product, bool has_only_doubles) {
    const struct host_product it = *product;
    struct pass pass = *it.pass; /* a copy, which no store to a vector can change */
    for (int type = AS_F64 + 1; has_only_doubles && type <= STORAGE_TYPES; type++)
        pass.x.first[type] = pass.columns;
    for (int row = 0; row < it.count; row += HOST_STRIDE_ROWS) {
        const tile t = tile_at(&pass, it.x, it.first_row + row,
                               (vector *)(it.widened + (long)row * widened_columns(&pass.x)));
        vector *eta = (vector *)&it.eta[0][row];
        if (it.sums)
            tile_accumulate(&pass, &t, eta, it.sums, pass.chain_slots);
        else
            tile_predict(&pass, &t, it.theta, eta);
        const keyed_rows rows = { &pass,
                                  it.table,
                                  it.sparse,
                                  it.terms,
                                  it.first_row + row,
                                  MIN(it.count - row, HOST_STRIDE_ROWS),
                                  (double *)eta,
                                  it.sums,
                                  it.sums ? it.sums : it.theta };
        levels_multiply(&rows);
        if (it.sparse)
            sparse_multiply(&rows);
    }
}

/* The compiler drops the other types' loops from the first, which a small model would notice. */
INLINE void multiply(struct host_product *product) {
    if (product->pass->x.first[AS_F64 + 1] == product->pass->columns)
        multiply_rows_of(product, true);
    else
        multiply_rows_of(product, false);
}

WITH_BEST_VECTORS(host_multiply, multiply, struct host_product)
