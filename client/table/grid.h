/* An array of binary numbers in a file that can seek. Every reader ends in one, and blocks of rows
 * are taken from there. It is a .npy file as it is, or a spool: a file without a name, for values
 * whose number is not known until all have been read. */
#pragma once

#include "client/table/input.h"

#include <stdio.h>

struct element {
    const char *code; /* NumPy's, without the byte order: "f8" */
    size_t size;
    size_t parts; /* the doubles that it makes: 2 if it is complex */
    /* Converts `count` parts, which need no alignment. An integer that a double cannot hold
     * exactly becomes NaN. */
    void (*convert)(const char *bytes, size_t count, double *out);
    /* Turns those doubles, in place, into a narrow dtype that holds them. NULL if there is none. */
    void (*narrow)(double *values, size_t count);
    clmath_dtype narrow_dtype;
};

static inline bool element_is_integer(const struct element *element) {
    return element->code[0] == 'i' || element->code[0] == 'u';
}

/* Columns that were picked, in the order in which they were asked for. */
struct columns {
    size_t *indices; /* from 0 */
    size_t count;
};

/* Zero it first. */
struct grid {
    FILE *file;
    int64_t offset; /* of the first element */
    const struct element *element;
    bool big_endian;
    bool is_checked;      /* already, so that it may hold infinities */
    clmath_array array;   /* the rank, shape and order in the file */
    struct columns picks; /* if there are none, all columns are read */

    int64_t block_rows;
    char *bytes, *spool_buffer;
    double *values;
};

void grid_clear(struct grid *grid);

/* Takes over a regular file, and copies anything else to a spool. */
clmath_status grid_open_npy(struct grid *grid, struct input *input, clmath_error *err);

/* Starts a spool of doubles with no rows of `width`. It lies in TMPDIR, or else in /var/tmp: /tmp
 * is often held in memory. */
clmath_status grid_spool(struct grid *grid, size_t width, clmath_error *err);
clmath_status grid_add_row(struct grid *grid, const double *row, clmath_error *err);
/* The caller then sets the type and shape. */
clmath_status grid_write(struct grid *grid, const void *bytes, size_t size, clmath_error *err);
/* Describes a write that has just failed, by errno. */
clmath_status grid_refuse_write(clmath_error *err);

/* Ends the writing, checks the shape and the picks, and describes all the blocks together. */
clmath_status grid_start(struct grid *grid, clmath_array *whole, clmath_error *err);

/* Reads `count` elements from the `first` on, as they are stored but little-endian. It needs no
 * grid_start. */
clmath_status grid_read(const struct grid *grid, int64_t first, size_t count, char *bytes,
                        clmath_error *err);

/* Rows from `first` on, as doubles that are finite unless `is_checked`. They last until the next
 * call. A number is one row. */
clmath_status grid_block(struct grid *grid, int64_t first, clmath_array *block, clmath_error *err);

/* Gives the latest block a narrow dtype, if the file has one. */
void grid_narrow(struct grid *grid, clmath_array *block);
