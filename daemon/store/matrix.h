/* A matrix on the device. Once written it never changes, and it lasts while anything refers to it.
 * References are counted on the loop; the functions that take a worker run on the bulk one. */
#pragma once

#include "daemon/store/sparse.h"

/* What is learnt by reading all values once. */
struct survey {
    bool is_done;
    XXH128_hash_t digest;
    int64_t bad_row, bad_column; /* the first value that is not finite, if bad_row >= 0 */
    double bad_value;
};

struct matrix {
    int references;
    clmath_array type; /* without data */
    uint64_t serial;   /* which no other matrix has had */
    struct account *owner;
    bool has_name;
    LIST_HEAD(, use) uses; /* by models and programs, while it has a name */
    int64_t use_counts[BINDING_KINDS];
    struct arena *arena;
    struct sparse *sparse; /* NULL unless it is. Its type is then f64, and it has no segments */
    /* The rows of each buffer. A power of two, so that aligned runs of rows lie in one buffer of
     * every matrix that a kernel reads. */
    int64_t segment_rows;
    _Atomic bool is_finite; /* known to be */
    struct survey survey;   /* the bulk worker's */
    struct buffer *segments[];
};

/* Reserves the memory. `what` names the matrix in a refusal. */
clmath_status matrix_new(struct account *owner, const clmath_array *type, const char *what,
                         struct matrix **out, clmath_error *err);
/* The same for a sparse one, which reserves the rest once it knows its entries. */
clmath_status matrix_new_sparse(struct account *owner, const clmath_array *type, const char *what,
                                struct matrix **out, clmath_error *err);
struct matrix *matrix_ref(struct matrix *matrix);
void matrix_unref(struct matrix *matrix);

/* What a model or a program that keeps it answers for: nothing, while the matrix has a name. */
static inline uint64_t matrix_kept_bytes(const struct matrix *matrix) {
    return matrix && !matrix->has_name ? arena_bytes(matrix->arena) : 0;
}

clmath_status matrix_allocate(struct matrix *matrix, struct worker *worker, clmath_error *err);

/* Writes the array's rows from row `first` on. All rows before it have been written. */
clmath_status matrix_write(struct matrix *matrix, struct worker *worker, int64_t first,
                           const clmath_array *rows, clmath_error *err);

/* Fills the data of `rows`, from row `first` on. */
clmath_status matrix_read(const struct matrix *matrix, struct worker *worker, int64_t first,
                          const clmath_array *rows, clmath_error *err);

/* Copies the whole panels that hold `count` rows from `first` on, which starts a panel. */
clmath_status matrix_write_panels(struct matrix *matrix, struct worker *worker, int64_t first,
                                  int64_t count, const void *panels, clmath_error *err);
clmath_status matrix_read_panels(const struct matrix *matrix, struct worker *worker, int64_t first,
                                 int64_t count, void *panels, clmath_error *err);

/* The buffer that holds the panel that starts at `row`, and the index of its first element. */
struct buffer *matrix_locate(const struct matrix *matrix, int64_t row, int64_t *start);

int64_t type_row_bytes(const clmath_array *type);

/* How many rows of this width to move at a time: whole panels, that fit in a core's cache. */
int64_t matrix_block_rows(int64_t width);
