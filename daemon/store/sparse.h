/* A sparse matrix on the device. It has one form, however it arrived: compressed rows, each with
 * its columns increasing, without repeats and without zeros. What takes a worker runs on the bulk
 * one. */
#pragma once

#include "daemon/work/arena.h"
#include "kernels/panel.h"

enum { SPARSE_ALIGNMENT = 16 };

/* The buffer has three parts, each padded with zeros to SPARSE_ALIGNMENT. At byte 0 are rows + 1
 * starts, as int32: row i has the entries from starts[i] up to starts[i + 1]. */
struct sparse {
    int64_t rows, columns, entries;
    struct buffer *buffer;
    size_t columns_at, values_at, bytes;
    enum storage column_type; /* AS_U16 for at most 65,536 columns, or else AS_I32 */
    enum storage value_type;  /* the narrowest that is exact */
    bool has_values;          /* or else all are 1, and the third part is empty */
    XXH128_hash_t digest;     /* of the shape and the entries */
};

/* Rows in that form on the host. */
struct sparse_rows {
    int64_t count;
    int32_t *starts; /* count + 1, from 0 */
    int32_t *columns;
    double *values; /* NULL if all are 1 */
};

void sparse_rows_clear(struct sparse_rows *rows);

/* A matrix without entries or a buffer yet. It runs anywhere. */
clmath_status sparse_init(struct sparse *sparse, int64_t rows, int64_t columns,
                          const struct device *device, clmath_error *err);

/* Gives it both. These two refuse what is above the device's largest buffer. */
clmath_status sparse_write(struct sparse *sparse, const struct sparse_rows *rows,
                           struct arena *arena, const struct device *device, struct worker *worker,
                           clmath_error *err);

/* Reads `count` rows from `first` on. *rows starts as zeros, and serves for one read after another
 * of this matrix, until it is cleared. */
clmath_status sparse_read(const struct sparse *sparse, struct worker *worker, int64_t first,
                          int64_t count, struct sparse_rows *rows, clmath_error *err);

/* Fills the data of a column-major array of doubles, from row `first` on. */
clmath_status sparse_read_dense(const struct sparse *sparse, struct worker *worker, int64_t first,
                                const clmath_array *into, clmath_error *err);

enum sparse_part { SPARSE_STARTS, SPARSE_INDICES, SPARSE_VALUES, SPARSE_PARTS };

/* A part as a vector, which is of doubles for the values, also where they are all 1. */
clmath_array sparse_part_type(const struct sparse *sparse, enum sparse_part which);

/* Fills the data of such a vector, from item `first` on. */
clmath_status sparse_read_part(const struct sparse *sparse, enum sparse_part which,
                               struct worker *worker, int64_t first, const clmath_array *into,
                               clmath_error *err);

/* Copies bytes of the buffer as they are. */
clmath_status sparse_copy(const struct sparse *sparse, struct worker *worker, size_t offset,
                          size_t bytes, void *into, clmath_error *err);
