/* A design is a list of blocks, and each kind of block is a row of one table. A pass reaches a
 * block's coefficients in one of three ways:
 *
 *   in tiles     the skeleton multiplies by its columns, which kernels/blocks/NAME.cl reads
 *   by level     a row adds its z times its level's coefficient to eta
 *   by y         the row function gets `lookup_values` slots as data, from its class's on
 *
 * The derivatives of the last two are summed by that key. */
#pragma once

#include "daemon/design/layout.h"
#include "daemon/store/copy.h"

struct block_kind;

struct block {
    const struct block_kind *kind;
    int64_t levels;
    int term;               /* from 0 */
    int key_field, z_field; /* in the row table, or NOWHERE */

    /* The kind's operations set these. */
    const struct theta_block *coefficients; /* of one that has a key */
    int64_t first_slot;                     /* of the key 1 */
    struct matrix *matrix;                  /* a resident one, or a copy */
    struct copy_plan copy;
};

/* `given` is a tiled block's operand. All but lay_out are optional. */
struct block_kind {
    const char *name;
    bool is_tiled;
    clmath_dtype dtype; /* of a resident matrix that it reads as it lies */
    int lookup_values, lookup_step, lookup_derivatives;

    void (*lay_out)(struct block *block, const struct shape *shape, struct layout *layout);
    /* On the bulk worker: checks its values, with this code, and adds them to the digest. */
    clmath_status (*inspect)(struct block *block, const struct operand *given, clmath_status code,
                             XXH128_hash_t *digest, struct worker *worker, clmath_error *err);
    /* On the loop, and then on the bulk worker: puts them on the device. */
    clmath_status (*reserve)(struct block *block, const struct operand *given,
                             const struct shape *shape, struct account *owner, clmath_error *err);
    clmath_status (*load)(struct block *block, const struct operand *given,
                          const struct shape *shape, struct worker *worker, clmath_error *err);
};

enum { DENSE_DOUBLES, GROUP_LEVELS, CUT_POINTS };
extern const struct block_kind block_kinds[];

/* The kind that reads x as it lies or, failing that, the one that takes a copy of any x. */
const struct block_kind *block_kind_for(const struct operand *x);
