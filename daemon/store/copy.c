#include "daemon/store/copy.h"

#include "proto/array.h"

static bool is_one_row(const struct operand *x) {
    return x->array.rank == 1;
}

static clmath_array type_of_copy(const struct operand *x) {
    const int64_t *shape = x->array.shape;
    return is_one_row(x) ? (clmath_array){ .rank = 2, .shape = { PANEL_ROWS, shape[0] } }
                         : (clmath_array){ .rank = 2, .shape = { shape[0], shape[1] } };
}

/* A wide panel that holds the vector as each of its rows. */
static clmath_status read_repeated(const struct operand *x, struct worker *worker, double *panel,
                                   clmath_error *err) {
    const int64_t columns = x->array.shape[0];
    CLMATH_TRY(operand_read_panels(x, worker, 0, columns, panel, err));
    for (int64_t i = columns * PANEL_ROWS - 1; i >= 0; i--)
        panel[i] = panel[i / PANEL_ROWS];
    return CLMATH_OK;
}

clmath_status copy_plan_make(struct copy_plan *plan, const struct operand *x,
                             const struct survey *survey, struct worker *worker,
                             clmath_error *err) {
    const clmath_array type = type_of_copy(x);
    const int64_t columns = type.shape[1], facts[] = { x->array.rank, type.shape[0], columns };
    plan->digest = survey->digest;
    digest_add(&plan->digest, facts, sizeof facts);
    CLMATH_TRY(storage_sets_new(columns, &plan->sets, err));
    if (!is_one_row(x))
        return operand_sift(x, type.shape[0], plan->sets, worker, err);

    CLMATH_CLEANUP(clmath_freep) double *panel = NULL;
    CLMATH_TRY(ALLOCATE(panel, PANEL_ROWS * columns, err));
    CLMATH_TRY(read_repeated(x, worker, panel, err));
    storage_sets_narrow_down(plan->sets, columns, panel, 1);
    return CLMATH_OK;
}

void copy_plan_clear(struct copy_plan *plan) {
    free(CLMATH_TAKE(plan->sets));
}

clmath_status copy_reserve(const struct copy_plan *plan, const struct operand *x,
                           struct account *owner, struct matrix **out, clmath_error *err) {
    *out = matrix_ref(
        HASHMAP_FIND(&owner->copies, KEY_OF(NULL, plan->digest), struct matrix, copy.by_digest));
    if (*out)
        return CLMATH_OK;
    const clmath_array type = type_of_copy(x);
    CLMATH_TRY(matrix_draft(owner, &type, plan->sets, ANY_STORAGE, "x", out, err));
    CLMATH_TRY(matrix_reserve(out, "x", err));
    struct matrix *matrix = *out;
    matrix->copy = (struct copy_state){ .is_listed = true, plan->digest };
    hashmap_add(&owner->copies, &matrix->copy.by_digest, KEY_OF(NULL, matrix->copy.digest));
    return CLMATH_OK;
}

/* Another model may take the work over in any pause, or have left it unfinished. */
clmath_status copy_load(struct matrix *copy, const struct operand *x, struct worker *worker,
                        clmath_error *err) {
    CLMATH_CLEANUP(wide_block_clear) struct wide_block block = { 0 };
    CLMATH_TRY(wide_block_init(&block, copy->type.shape[0], copy->type.shape[1], err));
    CLMATH_TRY(matrix_allocate(copy, worker, err));
    while (wide_block_next(&block)) {
        if (block.first < copy->copy.rows)
            continue;
        CLMATH_TRY(is_one_row(x) ? read_repeated(x, worker, block.panels, err)
                                 : operand_read_panels(x, worker, block.first, block.count,
                                                       block.panels, err));
        CLMATH_TRY(matrix_write_wide(copy, worker, block.first, block.count, block.panels, err));
        copy->copy.rows = block.first + block.count;
        CLMATH_TRY(worker_pause(worker, err));
    }
    return CLMATH_OK;
}
