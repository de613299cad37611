/* The rows of a matrix, on their way to or from the device. All of this runs on a worker. */
#pragma once

#include "daemon/store/matrix.h"

/* Writes the array's rows from row `first` on. All rows before it have been written, and the
 * form holds the values. */
clmath_status matrix_write(struct matrix *matrix, struct worker *worker, int64_t first,
                           const clmath_array *rows, clmath_error *err);

/* Fills the data of `rows`, from row `first` on. */
clmath_status matrix_read(const struct matrix *matrix, struct worker *worker, int64_t first,
                          const clmath_array *rows, clmath_error *err);

/* Copies the whole panels that hold `count` rows from `first` on, which starts a panel, as they are
 * stored. */
clmath_status matrix_write_panels(struct matrix *matrix, struct worker *worker, int64_t first,
                                  int64_t count, const void *panels, clmath_error *err);
clmath_status matrix_read_panels(const struct matrix *matrix, struct worker *worker, int64_t first,
                                 int64_t count, void *panels, clmath_error *err);

/* The same for wide panels. */
clmath_status matrix_write_wide(struct matrix *matrix, struct worker *worker, int64_t first,
                                int64_t count, const double *wide, clmath_error *err);
clmath_status matrix_read_wide(const struct matrix *matrix, struct worker *worker, int64_t first,
                               int64_t count, double *wide, clmath_error *err);

/* How many rows of this width to move at a time: whole panels, that fit in a core's cache. */
int64_t matrix_block_rows(int64_t width);

/* Room for that many rows as wide panels, which steps through the rows of a matrix. */
struct wide_block {
    double *panels;
    int64_t first, count; /* the rows that it stands for */
    int64_t step, rows;
};

clmath_status wide_block_init(struct wide_block *block, int64_t rows, int64_t columns,
                              clmath_error *err);
bool wide_block_next(struct wide_block *block);
void wide_block_clear(struct wide_block *block);
