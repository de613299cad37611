/* From a sparse matrix as people build it to the one form in which it is stored. */
#pragma once

#include "daemon/store/operand.h"

/* As in SciPy. A line is a row or a column, and its entries may come in any order, and repeat. */
struct compressed {
    bool is_by_columns;
    struct operand starts, indices, values;
};

/* On the loop. Checks all that does not depend on the operands' values. */
clmath_status compressed_check(const struct compressed *given, const clmath_array *type,
                               clmath_error *err);

/* On the bulk worker. Checks the rest, and fills a matrix from matrix_new_sparse. */
clmath_status compressed_store(const struct compressed *given, struct matrix *matrix,
                               struct worker *worker, clmath_error *err);
