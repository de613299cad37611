/* A CSV, .npy or Stan JSON file as an array of finite doubles: first its shape, then blocks of its
 * rows. Memory does not grow with the number of rows, for a pipe as for a file, because text is
 * parsed once into a temporary file. A Matrix Market file is such an array too, or else a sparse
 * matrix, which is held whole. Messages start with the file's name. */
#pragma once

#include "client/common/text.h"
#include "client/table/grid.h"
#include "proto/array.h"

#include <clmath/client.h>

struct table {
    clmath_array shape;       /* of the whole, without data */
    struct text_line warning; /* which rows were dropped; empty if none was */
    clmath_sparse sparse;     /* in place of the shape and the rows; or zeros */
    int64_t rows_read;
    const char *path;
    struct grid grid;
};

/* The path "-" is standard input. It has to outlast the table. Clear that even after a failure. */
clmath_status table_open(struct table *table, const char *path, const struct table_options *options,
                         clmath_error *err);
void table_clear(struct table *table);

static inline bool table_is_sparse(const struct table *table) {
    return table->sparse.size > 0;
}

static inline bool table_has_more(const struct table *table) {
    return !table_is_sparse(table) && table->rows_read < clmath_array_rows(&table->shape);
}

/* The next rows, which last until the next call. A .npy file's values are checked only here. */
clmath_status table_next(struct table *table, clmath_array *block, clmath_error *err);

/* For those who read the cells themselves. Close the input even after a failure. */
clmath_status table_open_csv(const char *path, const struct table_options *options,
                             struct input *input, clmath_error *err);

/* Starts the message of a failure with the file's name. Yields `status`. */
clmath_status table_name_the_file(const char *path, clmath_status status, clmath_error *err);
