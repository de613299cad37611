/* From a sparse matrix as people build it to the one form in which it is stored. */
#pragma once

#include "daemon/store/operand.h"

/* As in SciPy. A line is a row or a column, and its entries may come in any order, and repeat. */
struct compressed {
    clmath_array type;
    bool is_by_columns;
    struct operand starts, indices, values;
};

void compressed_clear(struct compressed *given);

/* On the loop. Checks all that does not depend on the operands' values. */
clmath_status compressed_check(const struct compressed *given, clmath_error *err);

/* Rows on the host, and the memory that their owner is charged for them. It starts as zeros. */
struct canonical {
    struct sparse_rows rows;
    struct account *owner;
    uint64_t bytes;
};

/* Checks the rest. It runs on the bulk worker, which may be NULL if no operand is resident. */
clmath_status compressed_sort(const struct compressed *given, struct account *owner,
                              struct worker *worker, struct canonical *out, clmath_error *err);
void canonical_clear(struct canonical *canonical);
