#include "daemon/store/intake.h"

#include "daemon/store/operand.h"
#include "proto/array.h"

/* After it has moved this many times its rows, an intake widens all columns at once. */
enum { MOST_MOVES = 4 };

DEFINE_CLEANUP(struct matrix, matrix_unref)

static int64_t rows_of(const struct intake *it) {
    return clmath_array_rows(&it->type);
}

static storage_set declared_types(const struct intake *it) {
    return ONLY_DOUBLES | 1 << storage_of_dtype(it->type.dtype);
}

/* A matrix without memory, in the best of these types that hold the values so far. */
static clmath_status draft(const struct intake *it, storage_set allowed, struct matrix **out,
                           clmath_error *err) {
    matrix_unref(CLMATH_TAKE(*out));
    return matrix_draft(it->owner, &it->type, it->sets, allowed, it->what, out, err);
}

clmath_status intake_begin(struct intake *it, struct account *owner, const clmath_array *type,
                           const char *name, clmath_error *err) {
    *it = (struct intake){ owner, *type, .allowed = ANY_STORAGE };
    it->type.data = NULL;
    snprintf(it->what, sizeof it->what, "the matrix '%s'", name);
    if (clmath_array_count(type) == 0) /* so no rows need come */
        return matrix_new(owner, type, it->what, &it->matrix, err);
    CLMATH_TRY(matrix_check_type(type, it->what, err));
    if (type->dtype != CLMATH_C128)
        CLMATH_TRY(storage_sets_new(clmath_array_columns(type), &it->sets, err));

    CLMATH_CLEANUP(matrix_unrefp) struct matrix *matrix = NULL;
    CLMATH_TRY(draft(it, declared_types(it), &matrix, err));
    it->is_assured =
        arena_new(owner, matrix_size(matrix), it->what, &it->reserve, err) == CLMATH_OK;
    if (it->is_assured)
        return CLMATH_OK;
    CLMATH_TRY(draft(it, ANY_STORAGE, &matrix, err));
    const bool may_fit =
        arena_new(owner, matrix_size(matrix), it->what, &it->reserve, NULL) == CLMATH_OK;
    return may_fit ? CLMATH_OK : err->code; /* the refusal of the size that was declared */
}

void intake_tidy(struct intake *it) {
    matrix_unref(CLMATH_TAKE(it->vacated));
    if (it->rows == rows_of(it))
        arena_free(CLMATH_TAKE(it->reserve));
}

void intake_clear(struct intake *it) {
    matrix_unref(CLMATH_TAKE(it->vacated));
    matrix_unref(CLMATH_TAKE(it->matrix));
    arena_free(CLMATH_TAKE(it->reserve));
    free(CLMATH_TAKE(it->sets));
}

uint64_t intake_bytes(const struct intake *it) {
    return arena_bytes(it->reserve) + (it->matrix ? arena_bytes(it->matrix->arena) : 0);
}

/* ---- Looking at rows ------------------------------------------------------------------------- */

static clmath_status check_rows(const struct intake *it, const clmath_array *rows,
                                clmath_error *err) {
    const clmath_array *type = &it->type;
    const clmath_dtype wanted = clmath_dtype_resident(type->dtype);
    const clmath_dtype given = clmath_dtype_resident(rows->dtype);
    const bool is_narrow = given != rows->dtype;
    if (given != wanted && !(is_narrow && wanted == CLMATH_F64))
        return clmath_fail(err, CLMATH_E_INVALID, "value is %s, but the upload is %s",
                           clmath_dtype_name(rows->dtype), clmath_dtype_name(type->dtype));
    if (rows->rank != type->rank || clmath_array_columns(rows) != clmath_array_columns(type) ||
        it->rows + clmath_array_rows(rows) > rows_of(it))
        return clmath_fail(err, CLMATH_E_SHAPE,
                           "value is %s, which does not fit after row %" PRId64 " of %s",
                           clmath_shape_text(rows).text, it->rows, clmath_shape_text(type).text);
    return CLMATH_OK;
}

static bool are_last(const struct intake *it, const clmath_array *rows) {
    return it->rows + clmath_array_rows(rows) == rows_of(it);
}

/* The types that all columns which have outgrown theirs could take; ANY_STORAGE if none has. */
static storage_set types_for_outgrown(const struct intake *it) {
    storage_set types = ANY_STORAGE;
    for (int column = 0; it->sets && column < clmath_array_columns(&it->type); column++)
        if (!(it->sets[column] >> matrix_column_type(it->matrix, column) & 1))
            types &= it->sets[column];
    return types;
}

/* Whether the matrix can take the rows that have been looked at, and stay as it is. */
static bool will_do(const struct intake *it, const clmath_array *rows) {
    if (!it->matrix)
        return false;
    if (it->sets && are_last(it, rows))
        return matrix_has_best_form(it->matrix, it->sets);
    return types_for_outgrown(it) == ANY_STORAGE;
}

clmath_status intake_look(struct intake *it, const clmath_array *rows, bool *moves,
                          clmath_error *err) {
    CLMATH_TRY(check_rows(it, rows, err));
    const struct operand given = { .is_given = true, .array = *rows };
    if (it->sets)
        CLMATH_TRY(operand_sift(&given, rows_of(it), it->sets, NULL, err));
    *moves = it->rows > 0 && !will_do(it, rows);
    return CLMATH_OK;
}

/* ---- Changing the form ----------------------------------------------------------------------- */

static clmath_status reserve_beside(const struct intake *it, struct matrix *next,
                                    clmath_error *err) {
    return arena_new(it->owner, matrix_size(next), it->what, &next->arena, err);
}

/* Gives *next its form and its memory. Without an arena, it is to take the present matrix's.
 *
 * An assured reserve stays whole beside narrow forms. Once it is spent, on the declared form, only
 * the last rows bring a move, and that can be made in place. */
static clmath_status choose_next(struct intake *it, bool is_final, struct matrix **next,
                                 clmath_error *err) {
    if (it->rows_moved / MOST_MOVES >= rows_of(it))
        it->allowed &= types_for_outgrown(it);
    CLMATH_TRY(draft(it, is_final ? ANY_STORAGE : it->allowed, next, err));

    if (it->reserve && it->is_assured && !is_final) {
        const bool is_worth_trying =
            matrix_size(*next) < arena_bytes(it->reserve) && it->rows_moved <= rows_of(it) / 2;
        if (is_worth_trying && reserve_beside(it, *next, NULL) == CLMATH_OK)
            return CLMATH_OK;
        it->allowed = declared_types(it);
        CLMATH_TRY(draft(it, it->allowed, next, err));
    }
    if (it->reserve) {
        CLMATH_TRY(arena_resize(it->reserve, matrix_size(*next), err));
        (*next)->arena = CLMATH_TAKE(it->reserve);
        return CLMATH_OK;
    }
    const int growth = (*next)->form.bytes - it->matrix->form.bytes;
    if (growth == 0 || reserve_beside(it, *next, err) == CLMATH_OK || growth < 0)
        return CLMATH_OK;
    return clmath_fail(err, err->code,
                       "%s, beside the %s that it has; the rows after row %" PRId64
                       " need wider types",
                       err->message, clmath_size_text(intake_bytes(it)).text, it->rows);
}

/* In place too, since no row then moves towards the end. */
static clmath_status move_rows(const struct matrix *from, struct matrix *to, int64_t rows,
                               struct worker *worker, clmath_error *err) {
    CLMATH_CLEANUP(wide_block_clear) struct wide_block block = { 0 };
    CLMATH_TRY(wide_block_init(&block, rows, clmath_array_columns(&to->type), err));
    while (wide_block_next(&block)) {
        CLMATH_TRY(worker_pause(worker, err));
        CLMATH_TRY(matrix_read_wide(from, worker, block.first, block.count, block.panels, err));
        CLMATH_TRY(matrix_write_wide(to, worker, block.first, block.count, block.panels, err));
    }
    return CLMATH_OK;
}

static clmath_status change_form(struct intake *it, bool is_final, struct worker *worker,
                                 clmath_error *err) {
    CLMATH_CLEANUP(matrix_unrefp) struct matrix *next = NULL;
    CLMATH_TRY(choose_next(it, is_final, &next, err));
    it->vacated = it->matrix;
    it->matrix = CLMATH_TAKE(next);
    it->rows_moved += it->rows;
    if (it->matrix->arena) {
        arena_skip_zeroing(it->matrix->arena); /* nobody sees it until it has all its rows */
        CLMATH_TRY(matrix_allocate(it->matrix, worker, err));
    } else {
        matrix_take_memory(it->matrix, it->vacated);
    }
    return move_rows(it->vacated, it->matrix, it->rows, worker, err);
}

clmath_status intake_write(struct intake *it, const clmath_array *rows, struct worker *worker,
                           clmath_error *err) {
    if (!will_do(it, rows))
        CLMATH_TRY(change_form(it, are_last(it, rows), worker, err));
    CLMATH_TRY(matrix_write(it->matrix, worker, it->rows, rows, err));
    it->rows += clmath_array_rows(rows);
    return CLMATH_OK;
}
