/* A design is a list of blocks, and each kind of block is a row of one table. A pass reaches a
 * block's coefficients in one of three ways:
 *
 *   in tiles     the skeleton multiplies by its dense columns
 *   by key       a row adds a few of them to eta, each times a value
 *   by y         the row function gets `lookup_values` slots as data, from its class's on
 *
 * The last two lie in the keyed slots, and their derivatives are summed by key. */
#pragma once

#include "daemon/design/row_table.h"
#include "daemon/store/copy.h"
#include "daemon/store/sparse.h"

struct block_kind;

struct block {
    const struct block_kind *kind;
    const struct operand *given; /* until the design is loaded; NULL if it is in the row table */
    int64_t levels;              /* or columns */
    int term;                    /* from 0 */
    int key_field;               /* in the row table; that of z is the next */
    int predictor;               /* of a group term */
    int64_t first_key;

    unsigned idle; /* as in a struct level_term, once the design is loaded */

    /* The kind's operations set these. */
    struct matrix *matrix; /* a resident one, or a copy */
    struct copy_plan copy;
};

/* Some rows of a design on the host, for those who want the entries of its keyed blocks. */
struct row_reader {
    const struct row_table *table;
    const struct matrix *matrix; /* the table's, unless it is set to a copy */
    int64_t first, count;
    uint8_t *panels; /* of the table */
    double *levels, *z;
    struct sparse_rows by_level, of_sparse;
};

clmath_status row_reader_init(struct row_reader *reader, const struct row_table *table,
                              int64_t most_rows, clmath_error *err);
void row_reader_clear(struct row_reader *reader);

/* `first` starts a panel. */
clmath_status row_reader_seek(struct row_reader *reader, int64_t first, int64_t count,
                              struct worker *worker, clmath_error *err);

/* The operations are optional. */
struct block_kind {
    bool has_columns; /* so its coefficients are part of beta */
    int keys_before, keys_per_level, keys_after;
    int lookup_values, lookup_derivatives;

    /* Adds its own block of theta. */
    void (*lay_out)(const struct block *block, const struct shape *shape, struct layout *layout);
    /* On the bulk worker: checks its values, with this code, and adds them to the digest. */
    clmath_status (*inspect)(struct block *block, clmath_status code, XXH128_hash_t *digest,
                             struct worker *worker, clmath_error *err);
    /* On the loop, and then on the bulk worker: puts them on the device. */
    clmath_status (*reserve)(struct block *block, struct account *owner, clmath_error *err);
    clmath_status (*load)(struct block *block, struct worker *worker, clmath_error *err);
    /* On a worker: the reader's rows as a sparse matrix, whose columns are the block's keys. It is
     * the one whose transpose takes this derivative of a lookup, or else that of eta. */
    clmath_status (*read)(const struct block *block, struct row_reader *reader, int derivative,
                          const struct sparse_rows **out, struct worker *worker, clmath_error *err);
};

enum { DENSE_BLOCK, SPARSE_BLOCK, FACTOR_BLOCK, GROUP_BLOCK, CUTS_BLOCK };
extern const struct block_kind block_kinds[];

static inline int64_t block_keys(const struct block *block) {
    const struct block_kind *kind = block->kind;
    return kind->keys_before + block->levels * kind->keys_per_level + kind->keys_after;
}
