/* A matrix as CSV, .npy or Stan's JSON, a block of rows at a time. Write errors show in the
 * stream. */
#pragma once

#include <clmath/types.h>
#include <stdio.h>

/* Set `stream`, `name` and `type`, and zero the rest. */
struct writer {
    FILE *stream;
    const char *name;
    const clmath_array *type;

    const struct format *format;
    int64_t rows_written;
};

/* The path's ending chooses the format. This writes nothing. */
clmath_status writer_choose(struct writer *writer, const char *path, clmath_error *err);

clmath_status writer_start(struct writer *writer, clmath_error *err);

/* `values` is row-major. */
void writer_add_rows(struct writer *writer, const void *values, int64_t rows);

void writer_finish(struct writer *writer);
