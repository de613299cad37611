/* Reads all that a model has for each row, apart from x, a block of rows at a time. It checks the
 * values, and turns them into the fields that the kernels read. */
#pragma once

#include "daemon/glm/definition.h"

enum {
    Y_FIELD,
    EXTRA_FIELD,
    WEIGHT_FIELD,
    CONSTANT_FIELD,
    PARAMETER_FIELD,
    /* A level and a z for each group term. The offset comes last: it alone has a column for each
     * predictor. */
    GROUP_FIELD = PARAMETER_FIELD + MAX_PARAMETERS,
};

static inline int level_field(int term) {
    return GROUP_FIELD + 2 * term;
}

static inline int z_field(int term) {
    return level_field(term) + 1;
}

static inline int offset_field(const struct shape *shape) {
    return GROUP_FIELD + 2 * shape->group_count;
}

static inline int field_columns(const struct shape *shape, int field) {
    return field == offset_field(shape) ? shape->predictors : 1;
}

struct row_reader {
    const struct definition *definition;
    const struct shape *shape;
    int64_t capacity;
    int64_t first, count; /* the block that was read */
    XXH128_hash_t digest; /* of the values so far, as they were given */
    double *values;
};

clmath_status row_reader_init(struct row_reader *reader, const struct definition *definition,
                              const struct shape *shape, clmath_error *err);
void row_reader_clear(struct row_reader *reader);

static inline bool row_reader_has_more(const struct row_reader *reader) {
    return reader->first + reader->count < reader->shape->rows;
}

/* On the bulk worker. */
clmath_status row_reader_next(struct row_reader *reader, struct worker *worker, clmath_error *err);

/* The block's values of a field, as panels. */
static inline double *row_reader_field(const struct row_reader *reader, int field) {
    return reader->values + field * reader->capacity;
}
