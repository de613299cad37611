#include "daemon/design/block.h"

#include "proto/array.h"

#include <float.h>

/* A block of theta with a column for each class, where predictors are by class. */
static clmath_array type_of(const struct shape *shape, int64_t rows) {
    return (clmath_array){ .rank = 1 + shape_is_by_class(shape),
                           .shape = { rows, shape->offsets } };
}

/* ---- Dense columns --------------------------------------------------------------------------- */

/* The intercept is the coefficient of a column of ones after the last. */
static void dense_lay_out(struct block *block, const struct shape *shape, struct layout *layout) {
    for (int p = 0; p < shape->family->predictor_count; p++) {
        const int64_t slot = layout->beta_slot + p * layout->predictor_slots;
        if (shape->has_intercept || p > 0)
            layout_add(layout, (struct theta_block){ family_block_name(shape->family, p, "alpha"),
                                                     ROLE_INTERCEPT, .predictor = p,
                                                     .type = { .rank = shape_is_by_class(shape),
                                                               .shape = { shape->offsets } },
                                                     .slot = slot + shape->columns,
                                                     .row_step = layout->predictor_slots });
        layout_add(layout, (struct theta_block){
                               family_block_name(shape->family, p, "beta"), ROLE_COEFFICIENTS,
                               .predictor = p, .type = type_of(shape, shape->columns), .slot = slot,
                               .row_step = 1, .column_step = layout->predictor_slots });
    }
}

static bool reads_in_place(const struct block_kind *kind, const struct operand *x) {
    return kind->is_tiled && x->matrix && x->array.rank == 2 && matrix_is_wide(x->matrix);
}

static clmath_status dense_inspect(struct block *block, const struct operand *x, clmath_status code,
                                   XXH128_hash_t *digest, struct worker *worker,
                                   clmath_error *err) {
    struct survey survey;
    CLMATH_TRY(operand_survey(x, worker, &survey, err));
    digest_add(digest, &survey.digest, sizeof survey.digest);
    if (survey.bad_row < 0)
        return reads_in_place(block->kind, x)
                   ? CLMATH_OK
                   : copy_plan_make(&block->copy, x, &survey, worker, err);
    if (x->array.rank == 1)
        return clmath_fail(err, code, "x is %g in column %" PRId64 ", but must be finite",
                           survey.bad_value, survey.bad_row + 1);
    return clmath_fail(err, code,
                       "x is %g in row %" PRId64 ", column %" PRId64 ", but must be finite",
                       survey.bad_value, survey.bad_row + 1, survey.bad_column + 1);
}

static clmath_status dense_reserve(struct block *block, const struct operand *x,
                                   const struct shape *shape, struct account *owner,
                                   clmath_error *err) {
    if (!reads_in_place(block->kind, x))
        return copy_reserve(&block->copy, x, ONLY_DOUBLES, owner, &block->matrix, err);
    block->matrix = matrix_ref(x->matrix);
    return CLMATH_OK;
}

static clmath_status dense_load(struct block *block, const struct operand *x,
                                const struct shape *shape, struct worker *worker,
                                clmath_error *err) {
    return reads_in_place(block->kind, x) ? CLMATH_OK : copy_load(block->matrix, x, worker, err);
}

/* ---- Group terms ----------------------------------------------------------------------------- */

/* A level has a slot for each predictor, and they lie together since a row reads them together. */
static void group_lay_out(struct block *block, const struct shape *shape, struct layout *layout) {
    struct theta_block u = { .role = ROLE_GROUP_TERM,
                             .number = block->term,
                             .type = type_of(shape, block->levels),
                             .slot = layout->chain_slots,
                             .row_step = shape->predictors,
                             .column_step = 1 };
    snprintf(u.name.text, sizeof u.name.text, "u.%d", block->term + 1);
    block->coefficients = layout_add(layout, u);
    block->first_slot = u.slot;
    layout->chain_slots += block->levels * shape->predictors;
    layout->has_gaps |= shape->offsets < shape->predictors;
}

/* ---- Cut points ------------------------------------------------------------------------------ */

/* A class has the cut point below it, two functions of its gap, and the cut point above, which is
 * the next class's first slot. All slots are finite, so DBL_MAX stands for infinity. */
enum { CLASS_VALUES = 4, CLASS_STEP = CLASS_VALUES - 1 };

/* Works out once what all rows of a class would: log(1 - exp(-gap)), and its derivative. */
static void complete_classes(double *first_cut, int64_t cuts) {
    double *const lowest = first_cut - CLASS_STEP, *const highest = first_cut + cuts * CLASS_STEP;
    *lowest = -DBL_MAX;
    *highest = DBL_MAX;
    for (double *it = lowest; it < highest; it += CLASS_STEP) {
        const double gap = it[CLASS_STEP] - it[0], overlap = exp(-gap), width = -expm1(-gap);
        it[1] = overlap < 0.5 ? log1p(-overlap) : log(width);
        it[2] = fmin(overlap / width, DBL_MAX);
    }
}

static void cuts_lay_out(struct block *block, const struct shape *shape, struct layout *layout) {
    block->first_slot = layout->chain_slots;
    block->coefficients = layout_add(
        layout, (struct theta_block){ { "cuts" },
                                      ROLE_CUTS,
                                      .increases = true,
                                      .type = { .rank = 1, .shape = { shape->classes - 1 } },
                                      .slot = block->first_slot + CLASS_STEP,
                                      .row_step = CLASS_STEP,
                                      .complete = complete_classes });
    layout->chain_slots += (int64_t)shape->classes * CLASS_STEP + 1;
}

/* ---- The table ------------------------------------------------------------------------------- */

#define DENSE(type)                                                                                \
    .is_tiled = true, .dtype = (type), .lay_out = dense_lay_out, .inspect = dense_inspect,         \
    .reserve = dense_reserve, .load = dense_load

const struct block_kind block_kinds[] = {
    [DENSE_DOUBLES] = { "dense_doubles", DENSE(CLMATH_F64) },
    [GROUP_LEVELS] = { "group_term", .lay_out = group_lay_out },
    [CUT_POINTS] = { "cut_points", .lookup_values = CLASS_VALUES, .lookup_step = CLASS_STEP,
                     .lookup_derivatives = 2, .lay_out = cuts_lay_out },
};

const struct block_kind *block_kind_for(const struct operand *x) {
    for (size_t i = 0; i < COUNT_OF(block_kinds); i++)
        if (reads_in_place(&block_kinds[i], x))
            return &block_kinds[i];
    return &block_kinds[DENSE_DOUBLES];
}
