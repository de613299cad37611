#include "daemon/store/operand.h"

#include "daemon/store/panels.h"
#include "proto/array.h"

#include <math.h>

void operand_clear(struct operand *operand) {
    matrix_unref(operand->matrix);
    free(operand->storage);
    *operand = (struct operand){ 0 };
}

bool has_sizes(const clmath_array *array, int64_t rows, int64_t columns) {
    /* A plain list without rows cannot say how many columns it has. */
    const bool is_empty = array->rank == 1 && array->shape[0] == 0;
    return array->rank > 0 && array->rank <= 2 && array->shape[0] == rows &&
           (is_empty || clmath_array_columns(array) == columns);
}

clmath_status operand_read_panels(const struct operand *operand, struct worker *worker,
                                  int64_t first, int64_t count, double *panels, clmath_error *err) {
    if (operand->matrix)
        return matrix_read_wide(operand->matrix, worker, first, count, panels, err);
    panels_widen(&operand->array, first, count, panels, 0);
    return CLMATH_OK;
}

clmath_status operand_read_rows(const struct operand *operand, struct worker *worker, int64_t first,
                                int64_t count, int64_t columns, double *panels, clmath_error *err) {
    if (operand->array.rank > 0)
        return operand_read_panels(operand, worker, first, count, panels, err);
    double number[PANEL_ROWS];
    CLMATH_TRY(operand_read_panels(operand, worker, 0, 1, number, err));
    for (int64_t i = 0; i < roundup(count, PANEL_ROWS) * columns; i++)
        panels[i] = number[0];
    return CLMATH_OK;
}

static void find_bad_value(const double *panels, int64_t first, int64_t columns,
                           struct survey *survey) {
    for (int64_t i = 0; survey->bad_row < 0; i++) {
        survey->bad_column = i % columns;
        survey->bad_value = panels[panel_index(i / columns, i % columns, columns)];
        if (!isfinite(survey->bad_value))
            survey->bad_row = first + i / columns;
    }
}

static bool holds_only_integers(const struct operand *operand) {
    return clmath_dtype_resident(operand->array.dtype) == CLMATH_I32 ||
           (operand->matrix && operand->matrix->form.first[AS_I32] == 0);
}

static clmath_status take_survey(const struct operand *operand, struct worker *worker,
                                 struct survey *survey, clmath_error *err) {
    const int64_t columns = clmath_array_columns(&operand->array);
    CLMATH_CLEANUP(wide_block_clear) struct wide_block it = { 0 };
    CLMATH_TRY(wide_block_init(&it, clmath_array_rows(&operand->array), columns, err));

    *survey = (struct survey){ .bad_row = -1 };
    while (survey->bad_row < 0 && wide_block_next(&it)) {
        const int64_t values = roundup(it.count, PANEL_ROWS) * columns;
        CLMATH_TRY(worker_pause(worker, err));
        CLMATH_TRY(operand_read_panels(operand, worker, it.first, it.count, it.panels, err));
        if (!holds_only_integers(operand) && !all_are_finite(it.panels, values))
            find_bad_value(it.panels, it.first, columns, survey);
        digest_add(&survey->digest, it.panels, (size_t)values * sizeof(double));
    }
    survey->is_done = true;
    return CLMATH_OK;
}

clmath_status operand_survey(const struct operand *operand, struct worker *worker,
                             struct survey *out, clmath_error *err) {
    if (operand->matrix && operand->matrix->survey.is_done) {
        *out = operand->matrix->survey;
        return CLMATH_OK;
    }
    CLMATH_TRY(take_survey(operand, worker, out, err));
    if (operand->matrix) {
        operand->matrix->survey = *out;
        operand->matrix->is_finite = out->bad_row < 0;
    }
    return CLMATH_OK;
}

/* The first rows usually show that a matrix needs doubles, so the blocks start small. */
clmath_status operand_sift(const struct operand *operand, int64_t matrix_rows, storage_set *sets,
                           struct worker *worker, clmath_error *err) {
    const int64_t columns = clmath_array_columns(&operand->array);
    CLMATH_CLEANUP(wide_block_clear) struct wide_block it = { 0 };
    CLMATH_TRY(wide_block_init(&it, clmath_array_rows(&operand->array), columns, err));
    while (narrowing_pays(sets, matrix_rows, columns) && wide_block_next(&it)) {
        it.count = MIN(it.count, PANEL_ROWS + 8 * it.first);
        if (worker)
            CLMATH_TRY(worker_pause(worker, err));
        CLMATH_TRY(operand_read_panels(operand, worker, it.first, it.count, it.panels, err));
        storage_sets_narrow_down(sets, columns, it.panels, howmany(it.count, PANEL_ROWS));
    }
    if (!narrowing_pays(sets, matrix_rows, columns))
        memset(sets, ONLY_DOUBLES, (size_t)columns);
    return CLMATH_OK;
}

clmath_status operand_fetch(struct operand *operand, struct worker *worker, clmath_error *err) {
    if (!operand->matrix)
        return CLMATH_OK;
    operand->storage = malloc(MAX(clmath_array_bytes(&operand->array), 1));
    CLMATH_TRY(ALLOCATED(operand->storage, err));
    operand->array.data = operand->storage;
    operand->array.order = CLMATH_COLUMN_MAJOR;
    return matrix_read(operand->matrix, worker, 0, &operand->array, err);
}

void operand_values(const struct operand *operand, int64_t first, int64_t count, double *out) {
    const clmath_array *array = &operand->array;
    const enum storage type = storage_of_dtype(array->dtype);
    const bool is_in_order = array->rank < 2 || array->order == CLMATH_COLUMN_MAJOR;
    const int64_t run = is_in_order ? count : 1;
    for (int64_t i = first; i < first + count; i += run, out += run) {
        const int64_t index =
            is_in_order ? i : i % array->shape[0] * array->shape[1] + i / array->shape[0];
        storage_decode(type, (const char *)array->data + index * STORAGE_BYTES(type), run, out);
    }
}

bool operand_is_finite(const struct operand *operand) {
    const struct operand in_order = { .array = { operand->array.data, 1, operand->array.dtype } };
    const int64_t count = clmath_array_count(&operand->array);
    double values[512];
    for (int64_t first = 0; first < count; first += (int64_t)COUNT_OF(values)) {
        const int64_t some = MIN(count - first, (int64_t)COUNT_OF(values));
        operand_values(&in_order, first, some, values);
        if (!all_are_finite(values, some))
            return false;
    }
    return true;
}
