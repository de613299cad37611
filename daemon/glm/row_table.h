/* All that the kernels read of a row beside x, in one matrix of panels. Each field takes the least
 * room that holds it exactly: none if it never varies, else an integer's or a double's. */
#pragma once

#include "daemon/glm/row_reader.h"

struct row_table {
    struct field *fields; /* numbered as in row_reader.h */
    int64_t columns;      /* of integers */
    double constant;      /* the weighted sum of the family's constant terms */
    XXH128_hash_t digest;
    struct matrix *matrix;
};

/* On the bulk worker: checks the values, and settles all of the table but its matrix. */
clmath_status row_table_inspect(struct row_table *table, const struct definition *definition,
                                const struct shape *shape, struct worker *worker,
                                clmath_error *err);

/* On the bulk worker: fills the matrix. It reads the operands again, since only all rows tell how
 * wide a field is, and whether an equal model makes the table needless. */
clmath_status row_table_load(struct row_table *table, const struct definition *definition,
                             const struct shape *shape, struct worker *worker, clmath_error *err);

void row_table_clear(struct row_table *table);
