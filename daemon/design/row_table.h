/* All that the kernels read of a row beside x, in one matrix of panels. Each field takes the least
 * room that holds it exactly: none if it never varies, else 1, 2 or 4 bytes for whole numbers,
 * or a double's 8. */
#pragma once

#include "daemon/design/layout.h"
#include "daemon/store/operand.h"

/* After y come the family's other data columns, its parameters, and the blocks' fields. */
enum { WEIGHT_FIELD, OFFSET_FIELD, CONSTANT_FIELD, ALPHA_FIELD, Y_FIELD };

static inline int parameter_field(const struct family *family, int number) {
    return Y_FIELD + family_data_columns(family) + number;
}

/* The order in which faults are named: y and the further data, and then the other fields. */
static inline int nth_field(const struct family *family, int n) {
    const int data = 1 + family->data_count;
    return n < data ? Y_FIELD + n : n < data + Y_FIELD ? n - data : n;
}

/* What a request gives for a field. An alpha that varies by row is added to the offset. */
struct row_input {
    struct operand operand; /* may be absent */
    char name[48];
    struct rule rule;
    int64_t most;     /* if it is not 0, a further bound */
    double otherwise; /* for an absent one */
    bool is_always_stored;
    clmath_status code; /* of a refusal */
};

struct row_table {
    struct field *fields;
    int count;
    int64_t row_bytes;
    double constant; /* the weighted sum of the family's constant terms */
    XXH128_hash_t digest;
    struct matrix *matrix;
};

static inline bool field_is(struct field field, double value) {
    return field.type == FIELD_SAME && field.value == value;
}

static inline int field_columns(const struct shape *shape, int field) {
    return field == OFFSET_FIELD ? shape->offsets : 1;
}

/* On the bulk worker: checks the values, and settles all of the table but its matrix. */
clmath_status row_table_inspect(struct row_table *table, const struct row_input *inputs, int count,
                                const struct shape *shape, struct worker *worker,
                                clmath_error *err);

/* On the loop. */
clmath_status row_table_reserve(struct row_table *table, const struct shape *shape,
                                struct account *owner, clmath_error *err);

/* On the bulk worker: fills the matrix. It reads the operands again, since only all rows tell how
 * wide a field is, and whether an equal model makes the table needless. */
clmath_status row_table_load(struct row_table *table, const struct row_input *inputs,
                             const struct shape *shape, struct worker *worker, clmath_error *err);

void row_table_clear(struct row_table *table);

/* A field's values in whole panels of the table that are on the host. */
static inline __attribute__((always_inline)) void
row_table_unpack(const struct row_table *table, struct field field, const uint8_t *panels,
                 int64_t rows, double *restrict out) {
    const uint8_t *column = panels + field.offset;
#define UNPACK(value)                                                                              \
    for (int64_t row = 0; row < rows; row += PANEL_ROWS, column += table->row_bytes * PANEL_ROWS)  \
        for (int i = 0; i < PANEL_ROWS; i++)                                                       \
    out[row + i] = (value)
    if (field.type == AS_F64)
        UNPACK(((const double *)column)[i]);
    else if (field.type == AS_I32)
        UNPACK(((const int32_t *)column)[i]);
    else if (field.type == AS_U16)
        UNPACK(((const uint16_t *)column)[i]);
    else if (field.type == AS_U8)
        UNPACK(column[i]);
    else
        UNPACK(field.value);
#undef UNPACK
}
