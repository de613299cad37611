/* A model's sizes, and where each of its parameters lies: in theta, and in the kernels' slots (see
 * kernels/skeletons/pass.h). */
#pragma once

#include "daemon/family/family.h"
#include "kernels/skeletons/pass.h"

#include <clmath/types.h>

struct shape {
    const struct family *family;
    int64_t rows, columns;
    int64_t coefficients[MOST_PREDICTORS]; /* how many of those columns each predictor has */
    bool has_intercept[MOST_PREDICTORS];
    int64_t dense_columns;  /* those of them that x has */
    int64_t sparse_entries; /* those that the sparse block has */
    struct panel_form form; /* of the dense columns, once they have a place on the device */
    int classes;            /* 0 for a family without */
    int predictors;         /* of a row */
    int offsets;            /* those of them that make up the first: one, or one for each class */
    int group_count, factor_count;
    int lookup_values, lookup_step; /* of a block that rows look up by y; see block.h */
    int derivatives;                /* that the row function gives, beside those by eta */
    bool repeats_x, has_sparse;
    bool has_terms; /* weights or an offset */
    bool has_z;     /* that is not 1; known with the form */
    bool has_row_parameters;
};

static inline int64_t shape_coefficients(const struct shape *shape) {
    int64_t count = 0;
    for (int p = 0; p < shape->family->predictor_count; p++)
        count += shape->coefficients[p];
    return count;
}

static inline int shape_level_terms(const struct shape *shape) {
    return shape->group_count + shape->factor_count;
}

/* How many keyed slots a row adds to its eta, on average. */
static inline int64_t shape_row_keys(const struct shape *shape) {
    return shape_level_terms(shape) + howmany(shape->sparse_entries, MAX(shape->rows, 1));
}

/* What a written family's row costs, in values of x. The others' cost little. */
static inline int shape_row_cost(const struct shape *shape) {
    return shape->family->written ? shape->family->written->cost / 8 : 0;
}

static inline bool shape_is_by_class(const struct shape *shape) {
    return shape->family->response->classes == UNORDERED_CLASSES;
}

struct theta_block {
    struct block_name name;
    enum role role;
    const struct rule *rule;
    bool increases;
    int predictor; /* that it is a part of, or NOWHERE for one of the family's parameters */
    int number;    /* of the group term, or of that parameter */
    clmath_array type;
    int64_t offset;                      /* in theta */
    int64_t slot, row_step, column_step; /* in a chain's slots */
    /* Optional: fills the slots around its values, from those. */
    void (*complete)(double *first, int64_t count);
};

/* Neighbouring coefficients that lie in neighbouring slots. */
struct column_run {
    int64_t first, count;
    int64_t slot, predictor_step;
};

struct layout {
    struct theta_block *blocks;
    int count;
    int64_t dim;
    int64_t beta_slot, dense_slots, keyed_slot, keyed_slots, chain_slots;
    bool has_gaps; /* among the keyed slots, that no block fills */
    int offsets;
    struct column_runs {
        struct column_run *runs;
        int64_t count;
    } columns[MOST_PREDICTORS]; /* which stand for the slots of each block of coefficients */
    /* The slots after a chain's head are just as theta has them, from `tail_offset` on. */
    int64_t head_slots, tail_offset;
};

#define FOR_EACH_RUN(run, layout, predictor)                                                       \
    for (const struct column_run *(run) = (layout)->columns[predictor].runs;                       \
         (run) < (layout)->columns[predictor].runs + (layout)->columns[predictor].count; (run)++)

#define FOR_EACH_BLOCK(block, layout)                                                              \
    for (const struct theta_block *(block) = (layout)->blocks;                                     \
         (block) < (layout)->blocks + (layout)->count; (block)++)

/* Leaves room for a block of theta for each of the design's, and adds each alpha and beta. */
clmath_status layout_begin(struct layout *layout, const struct shape *shape, int design_blocks,
                           int64_t keys, clmath_error *err);

/* Gives it its offset. A missing rule is that of any finite value. */
const struct theta_block *layout_add(struct layout *layout, struct theta_block block);

/* Adds the family's own parameters. */
clmath_status layout_end(struct layout *layout, const struct shape *shape, clmath_error *err);
void layout_clear(struct layout *layout);

/* Says which slot each coefficient of a predictor would have, if that were the first. */
clmath_status layout_place_columns(struct layout *layout, int predictor, const int32_t *slots,
                                   int64_t count, clmath_error *err);

/* Refuses values outside the parameters' domains. */
clmath_status layout_check(const struct layout *layout, const double *theta, clmath_error *err);

/* Some theta that it accepts. */
void layout_fill(const struct layout *layout, double *theta);

/* These two take all of a chain's slots, or its head. If the slots fail a quick look, the first is
 * false and layout_check has to decide. */
bool layout_to_slots(const struct layout *layout, const double *theta, double *slots,
                     int64_t count);
void layout_from_slots(const struct layout *layout, const double *slots, int64_t count,
                       double *gradient);
