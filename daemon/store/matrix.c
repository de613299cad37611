#include "daemon/store/matrix.h"

#include "proto/array.h"
#include "proto/wire.h"

enum { LEAST_SAVING = 16 << 10 };

static int64_t padded_rows(const clmath_array *type) {
    return roundup(clmath_array_rows(type), PANEL_ROWS);
}

uint64_t matrix_size(const struct matrix *matrix) {
    return (uint64_t)(padded_rows(&matrix->type) * matrix_row_bytes(matrix));
}

/* ---- Forms ----------------------------------------------------------------------------------- */

static struct panel_form uniform_form(enum storage type, int64_t columns) {
    int counts[STORAGE_TYPES] = { 0 };
    counts[type] = (int)columns;
    return panel_form_of(counts);
}

/* Narrow columns need kernels of their own, and widening before linear algebra. So they have to
 * save a tenth, and LEAST_SAVING bytes. */
static struct panel_form choose_form(const storage_set *sets, storage_set allowed, int64_t rows,
                                     int64_t columns) {
    int counts[STORAGE_TYPES] = { 0 };
    for (int64_t column = 0; column < columns; column++)
        counts[storage_best(sets[column] & allowed)]++;
    const struct panel_form narrow = panel_form_of(counts), wide = uniform_form(AS_F64, columns);
    const int64_t saved = wide.bytes - narrow.bytes;
    const bool pays = 10 * saved >= wide.bytes && howmany(rows, PANEL_ROWS) * saved >= LEAST_SAVING;
    return pays ? narrow : wide;
}

bool narrowing_pays(const storage_set *sets, int64_t rows, int64_t columns) {
    return choose_form(sets, ANY_STORAGE, rows, columns).first[AS_F32] < columns;
}

bool matrix_has_best_form(const struct matrix *matrix, const storage_set *sets) {
    const int64_t columns = clmath_array_columns(&matrix->type);
    if (!narrowing_pays(sets, clmath_array_rows(&matrix->type), columns))
        return matrix_is_wide(matrix);
    for (int column = 0; column < columns; column++)
        if (matrix_column_type(matrix, column) != storage_best(sets[column]))
            return false;
    return true;
}

static clmath_status place_columns(struct matrix *matrix, const storage_set *sets,
                                   storage_set allowed, clmath_error *err) {
    struct panel_form next = matrix->form;
    const int columns = next.first[STORAGE_TYPES];
    bool is_in_order = true;
    CLMATH_TRY(ALLOCATE(matrix->places, columns, err));
    for (int column = 0; column < columns; column++) {
        matrix->places[column] = next.first[storage_best(sets[column] & allowed)]++;
        is_in_order &= matrix->places[column] == column;
    }
    if (is_in_order)
        free(CLMATH_TAKE(matrix->places));
    return CLMATH_OK;
}

/* ---- Making and freeing ---------------------------------------------------------------------- */

clmath_status matrix_check_type(const clmath_array *type, const char *what, clmath_error *err) {
    if (type->rank > 2)
        return clmath_fail(err, CLMATH_E_SHAPE, "%s is %s, but at most 2 dimensions can be stored",
                           what, clmath_shape_text(type).text);
    if (clmath_array_columns(type) > CLMATH_MAX_COLUMNS)
        return clmath_fail(err, CLMATH_E_LIMIT, "%s has %" PRId64 " columns, and the limit is %d",
                           what, clmath_array_columns(type), CLMATH_MAX_COLUMNS);
    return CLMATH_OK;
}

static size_t count_segments(const clmath_array *type, int64_t segment_rows) {
    return (size_t)howmany(padded_rows(type), segment_rows);
}

/* Its buffers are cut as if a row took `width` bytes. */
static clmath_status draft_in_form(struct account *owner, const clmath_array *type,
                                   const struct panel_form *form, int64_t width,
                                   struct matrix **out, clmath_error *err) {
    const int64_t max_buffer = (int64_t)device_facts(owner->engine->device)->max_buffer;
    const int64_t segment_rows = padded_rows(type) * width <= max_buffer
                                     ? power_of_two_above(MAX(padded_rows(type), PANEL_ROWS))
                                     : power_of_two_below(MAX(max_buffer / width, PANEL_ROWS));
    const size_t segments = count_segments(type, segment_rows) + 1;
    struct matrix *matrix = *out = calloc(1, sizeof *matrix + segments * sizeof(struct buffer *));
    CLMATH_TRY(ALLOCATED(matrix, err));
    matrix->references = 1;
    matrix->type = *type;
    matrix->type.data = NULL;
    matrix->type.dtype = clmath_dtype_resident(type->dtype);
    matrix->form = *form;
    matrix->owner = owner;
    matrix->segment_rows = segment_rows;
    return CLMATH_OK;
}

static struct panel_form form_of_dtype(const clmath_array *type) {
    const int64_t columns = clmath_array_columns(type);
    return type->dtype == CLMATH_C128
               ? uniform_form(AS_F64, 2 * columns)
               : uniform_form(storage_of_dtype(clmath_dtype_resident(type->dtype)), columns);
}

/* All drafts of a matrix are cut alike, so that one can take the place of another. */
clmath_status matrix_draft(struct account *owner, const clmath_array *type, const storage_set *sets,
                           storage_set allowed, const char *what, struct matrix **out,
                           clmath_error *err) {
    CLMATH_TRY(matrix_check_type(type, what, err));
    const int64_t columns = clmath_array_columns(type);
    const struct panel_form form =
        sets ? choose_form(sets, allowed, clmath_array_rows(type), columns) : form_of_dtype(type);
    const int64_t width = MAX(wide_row_bytes(columns), form.bytes / PANEL_ROWS);
    CLMATH_TRY(draft_in_form(owner, type, &form, width, out, err));
    return !sets || matrix_is_wide(*out) ? CLMATH_OK : place_columns(*out, sets, allowed, err);
}

clmath_status matrix_reserve(struct matrix **draft, const char *what, clmath_error *err) {
    struct matrix *it = *draft;
    const clmath_status status = arena_new(it->owner, matrix_size(it), what, &it->arena, err);
    if (status != CLMATH_OK)
        matrix_unref(CLMATH_TAKE(*draft));
    return status;
}

void matrix_take_memory(struct matrix *draft, struct matrix *from) {
    draft->arena = CLMATH_TAKE(from->arena);
    memcpy(draft->segments, from->segments,
           count_segments(&from->type, from->segment_rows) * sizeof(struct buffer *));
}

clmath_status matrix_new_in_form(struct account *owner, const clmath_array *type,
                                 const struct panel_form *form, const char *what,
                                 struct matrix **out, clmath_error *err) {
    CLMATH_TRY(draft_in_form(owner, type, form, form->bytes / PANEL_ROWS, out, err));
    return matrix_reserve(out, what, err);
}

clmath_status matrix_new(struct account *owner, const clmath_array *type, const char *what,
                         struct matrix **out, clmath_error *err) {
    CLMATH_TRY(matrix_check_type(type, what, err));
    const struct panel_form form = form_of_dtype(type);
    return matrix_new_in_form(owner, type, &form, what, out, err);
}

clmath_status matrix_new_sparse(struct account *owner, const clmath_array *type, const char *what,
                                struct matrix **out, clmath_error *err) {
    CLMATH_TRY(matrix_check_type(type, what, err));
    CLMATH_CLEANUP(clmath_freep) struct sparse *sparse = NULL;
    CLMATH_TRY(ALLOCATE(sparse, 1, err));
    CLMATH_TRY(sparse_init(sparse, type->shape[0], type->shape[1], owner->engine->device, err));
    CLMATH_TRY(matrix_new(owner, &(clmath_array){ .rank = 2 }, what, out, err));
    (*out)->type = *type;
    (*out)->sparse = CLMATH_TAKE(sparse);
    return CLMATH_OK;
}

struct matrix *matrix_ref(struct matrix *matrix) {
    if (matrix)
        matrix->references++;
    return matrix;
}

void matrix_unref(struct matrix *matrix) {
    if (!matrix || --matrix->references > 0)
        return;
    if (matrix->copy.is_listed)
        hashmap_remove(&matrix->owner->copies, &matrix->copy.by_digest);
    arena_free(matrix->arena);
    free(matrix->sparse);
    free(matrix->places);
    free(matrix);
}

clmath_status matrix_allocate(struct matrix *matrix, struct worker *worker, clmath_error *err) {
    const int64_t rows = padded_rows(&matrix->type);
    for (int64_t first = 0; first < rows && matrix_row_bytes(matrix) > 0;
         first += matrix->segment_rows) {
        struct buffer **segment = &matrix->segments[first / matrix->segment_rows];
        const int64_t bytes = MIN(matrix->segment_rows, rows - first) * matrix_row_bytes(matrix);
        if (!*segment)
            CLMATH_TRY(arena_allocate(matrix->arena, worker, (size_t)bytes, segment, err));
    }
    return CLMATH_OK;
}

struct buffer *matrix_locate(const struct matrix *matrix, int64_t row, int64_t *start) {
    *start = row % matrix->segment_rows * matrix_row_bytes(matrix);
    return matrix->segments[row / matrix->segment_rows];
}
