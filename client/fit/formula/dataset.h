/* The fields that a model uses, and their values in every row. A source is read once, and the
 * values wait, in memory or in the source's spool, until all the levels are known. */
#pragma once

#include "client/fit/formula/coding.h"

/* Where rows come from: columns in memory, or a file that a program reads. */
struct source {
    size_t width;
    size_t first_column; /* the first that '.' stands for */
    clmath_status (*find)(struct source *source, const char *name, size_t *column,
                          clmath_error *err);
    /* Refuses a column that a formula could not name. *out lasts until the next call. */
    clmath_status (*name)(struct source *source, size_t column, const char **out,
                          clmath_error *err);
    /* Passes every row through the fields, and sets the dataset's rows and where they wait. */
    clmath_status (*read)(struct source *source, clmath_dataset *dataset, clmath_error *err);
    /* Called once the fields have the values of all ranks. It sets `mark` and `dropped`, and
     * refuses data without rows. */
    clmath_status (*settle)(struct source *source, clmath_dataset *dataset, clmath_error *err);
};

struct clmath_dataset {
    struct pool pool;
    const clmath_coding *coding;
    struct field *fields;
    size_t field_count;
    size_t *field_of; /* each variable of the coding; NO_VARIABLE if it was not read */

    /* A row has a value for each field, and then its line. */
    const double *held;
    struct spool {
        /* One or more rows from `first` on, which last until the next call. */
        clmath_status (*read)(void *context, int64_t first, clmath_array *out, clmath_error *err);
        void *context;
    } spool;
    int64_t rows, all_rows; /* this rank's, and those of all */

    /* While it is read. */
    const clmath_communicator *communicator;
    char mark;                /* of decimals */
    struct text_line dropped; /* which rows were, if any */
    bool lacks_a_line;        /* that was asked for, since only other ranks have the value */
};
DEFINE_CLEANUP(clmath_dataset, clmath_dataset_free)

/* Reads the source. Afterwards each field has every value that any rank has seen in it, also on a
 * rank without rows, so all derive the same levels. */
clmath_status dataset_fill(clmath_dataset *dataset, struct source *source, clmath_error *err);

/* Passes over the rows from `next` on. Set that, and zero the rest. */
struct cursor {
    int64_t next;
    const double *row; /* the one before `next` */
    int64_t left;      /* behind it in memory */
};
clmath_status dataset_advance(clmath_dataset *dataset, struct cursor *cursor, clmath_error *err);

/* The first line on which a field has a code, or NO_LINE. */
clmath_status dataset_find_line(clmath_dataset *dataset, const struct field *field, size_t code,
                                int64_t *out, clmath_error *err);

/* Fails if field_match found more than the known levels, which are "in --levels" or the like. */
clmath_status dataset_refuse_new(clmath_dataset *dataset, const struct field *field,
                                 clmath_names known, const char *where, clmath_error *err);

/* NULL for NO_VARIABLE, and for one that was not read. */
static inline const struct field *dataset_field(const clmath_dataset *dataset, size_t variable) {
    const size_t index = variable == NO_VARIABLE ? variable : dataset->field_of[variable];
    return index == NO_VARIABLE ? NULL : &dataset->fields[index];
}

static inline double dataset_value(const clmath_dataset *dataset, const struct field *field,
                                   const double *row) {
    return field_value(field, row[field - dataset->fields]);
}

/* In a row, at most one of a term's columns is not zero. They count from 1, and 0 is none. */
struct entry {
    size_t column;
    double value;
};
struct entry dataset_entry(const clmath_dataset *dataset, const struct coded_term *term,
                           const double *row);

/* Writes a row's values in all columns of those terms that have no more than `widest`. */
void dataset_write_out(const clmath_dataset *dataset, const struct coded_term *terms, size_t count,
                       size_t widest, const double *row, double *x);
