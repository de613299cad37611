/* Values that a request names or carries. Those who read them need not know which. */
#pragma once

#include "daemon/store/transfer.h"

/* All zeros: absent. */
struct operand {
    bool is_given;
    clmath_array array;    /* its data are on the host, unless there is a matrix */
    struct matrix *matrix; /* a reference */
    void *storage;         /* the data, where they are not the request's own bytes */
};

void operand_clear(struct operand *operand);

static inline bool operand_varies_by_row(const struct operand *operand) {
    return operand->is_given && operand->array.rank > 0;
}

/* NULL unless it is a sparse matrix, which none of the functions below can read. */
static inline const struct sparse *operand_sparse(const struct operand *operand) {
    return operand->matrix ? operand->matrix->sparse : NULL;
}

/* Whether an array has these sizes, where a vector is a column. */
bool has_sizes(const clmath_array *array, int64_t rows, int64_t columns);

/* The rest is for real operands, and what takes a worker runs on the bulk one. */

/* Gives `count` rows from `first` on, which starts a panel, as padded panels of doubles. */
clmath_status operand_read_panels(const struct operand *operand, struct worker *worker,
                                  int64_t first, int64_t count, double *panels, clmath_error *err);

/* The same for an operand with `columns` values a row, or a number that stands for them all. */
clmath_status operand_read_rows(const struct operand *operand, struct worker *worker, int64_t first,
                                int64_t count, int64_t columns, double *panels, clmath_error *err);

/* Equal values in equal rows and columns have equal digests, however they are stored. */
clmath_status operand_survey(const struct operand *operand, struct worker *worker,
                             struct survey *out, clmath_error *err);

/* Narrows down each column's set by these rows of a matrix that has `matrix_rows` in all. Once
 * narrowing cannot pay, it looks no further and leaves only doubles. The worker may be NULL for
 * data on the host. */
clmath_status operand_sift(const struct operand *operand, int64_t matrix_rows, storage_set *sets,
                           struct worker *worker, clmath_error *err);

/* Brings a resident operand's data to the host. */
clmath_status operand_fetch(struct operand *operand, struct worker *worker, clmath_error *err);

/* For data on the host. `first` counts in column-major order. */
void operand_values(const struct operand *operand, int64_t first, int64_t count, double *out);

/* For data on the host. Quicker than a survey. */
bool operand_is_finite(const struct operand *operand);
