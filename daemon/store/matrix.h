/* A matrix on the device. Once written it never changes, and it lasts while anything refers to it.
 * References are counted on the loop; the functions that take a worker run on the bulk one. */
#pragma once

#include "daemon/store/sparse.h"
#include "daemon/store/storage.h"

/* What is learnt by reading all values once. */
struct survey {
    bool is_done;
    XXH128_hash_t digest;
    int64_t bad_row, bad_column; /* the first value that is not finite, if bad_row >= 0 */
    double bad_value;
};

/* Of a matrix that daemon/store/copy.h has made. */
struct copy_state {
    bool is_listed; /* among its owner's copies */
    XXH128_hash_t digest;
    struct hashmap_link by_digest;
    int64_t rows; /* that the bulk worker has written */
};

struct matrix {
    int references;
    clmath_array type;      /* without data */
    struct panel_form form; /* a complex column counts as two of doubles */
    int32_t *places;        /* of each column in a panel, or NULL if they are in order */
    uint64_t serial;        /* comes with its name, and no other matrix has had it */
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
    struct copy_state copy;
    struct buffer *segments[];
};

/* `what` names the matrix in a refusal. */
clmath_status matrix_check_type(const clmath_array *type, const char *what, clmath_error *err);

/* These two reserve the memory. The first stores all values in the matrix's dtype. */
clmath_status matrix_new(struct account *owner, const clmath_array *type, const char *what,
                         struct matrix **out, clmath_error *err);
clmath_status matrix_new_in_form(struct account *owner, const clmath_array *type,
                                 const struct panel_form *form, const char *what,
                                 struct matrix **out, clmath_error *err);
/* The same for a sparse one, which reserves the rest once it knows its entries. */
clmath_status matrix_new_sparse(struct account *owner, const clmath_array *type, const char *what,
                                struct matrix **out, clmath_error *err);
struct matrix *matrix_ref(struct matrix *matrix);
void matrix_unref(struct matrix *matrix);

/* A matrix that has no memory yet, so any thread may make or free it. Each column gets the best
 * type of its set that is allowed, unless that saves too little. A complex one has no sets. */
clmath_status matrix_draft(struct account *owner, const clmath_array *type, const storage_set *sets,
                           storage_set allowed, const char *what, struct matrix **out,
                           clmath_error *err);

/* Gives a draft its memory, or else frees it and sets it to NULL. */
clmath_status matrix_reserve(struct matrix **draft, const char *what, clmath_error *err);

/* Gives it that of an equal matrix whose panels are no smaller. That can still be read. */
void matrix_take_memory(struct matrix *draft, struct matrix *from);

/* Whether the draft of a matrix of this many rows would be anything but doubles. */
bool narrowing_pays(const storage_set *sets, int64_t rows, int64_t columns);

/* Whether it is like the draft in which all types are allowed. */
bool matrix_has_best_form(const struct matrix *matrix, const storage_set *sets);

static inline bool matrix_is_wide(const struct matrix *matrix) {
    return panel_form_is_all(&matrix->form, AS_F64);
}

static inline int matrix_place(const struct matrix *matrix, int64_t column) {
    return matrix->places ? matrix->places[column] : (int)column;
}

static inline enum storage matrix_column_type(const struct matrix *matrix, int column) {
    return panel_form_type(&matrix->form, matrix_place(matrix, column));
}

static inline int64_t matrix_row_bytes(const struct matrix *matrix) {
    return matrix->form.bytes / PANEL_ROWS;
}

/* The bytes of all its panels. */
uint64_t matrix_size(const struct matrix *matrix);

/* What a model or a program that keeps it answers for: nothing while the matrix has a name, and
 * then an equal share. */
static inline uint64_t matrix_kept_bytes(const struct matrix *matrix) {
    return matrix && !matrix->has_name ? arena_bytes(matrix->arena) / matrix->references : 0;
}

/* Allocates the buffers that it lacks. */
clmath_status matrix_allocate(struct matrix *matrix, struct worker *worker, clmath_error *err);

/* The buffer that holds the panel that starts at `row`, and the byte at which it starts. */
struct buffer *matrix_locate(const struct matrix *matrix, int64_t row, int64_t *start);
