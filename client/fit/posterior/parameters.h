/* What is sampled: the model's blocks and the group terms' standard deviations, with their names
 * and the sizes that the data lead one to expect of them. The values are theta and then those
 * deviations. Each value has a coordinate, but for those of a first class, which are 0. A survey
 * gives a definition its centres and units later. */
#pragma once

#include "client/fit/posterior/density.h"
#include "client/fit/posterior/likelihood.h"

/* The median and the mean of their default priors. */
#define USUAL_PRECISION 5.0
#define USUAL_DEGREES 20.0

/* The model's roles, as far as they are sampled differently, and ours. */
enum role { ROLE_ALPHA, ROLE_BETA, ROLE_LEVELS, ROLE_OWN, ROLE_CUTS, ROLE_SD };

struct predictor {
    const clmath_predictor *given;
    const struct block *alpha, *cuts; /* each may be NULL */
    const struct block *beta;         /* may be empty */
    size_t column;                    /* where its own start, among those of all predictors */
    double centre, unit;              /* where it should lie, give or take */
};

struct block {
    const char *name;
    enum role role;
    clmath_role meaning;
    struct bounds bounds;
    const struct predictor *predictor; /* the first, for a block that is part of none */
    bool has_rows;                     /* so its values are numbered */
    size_t rows, classes;              /* 0 classes, unless each has its own values */
    size_t count;                      /* the rows, times the classes that are free */
    size_t value, coordinate;          /* where the first of those lies */
    size_t prior;                      /* the first row's, if it has priors */
    double centre, unit;               /* of a definition's constant; a lone bound is its centre */
};

struct parameters {
    struct block *blocks;
    struct predictor *predictors;
    const struct block **terms;
    size_t block_count, predictor_count, term_count;
    const struct block *cuts, *sd; /* each may be NULL */
    /* The family's first positive parameter, or the intercept of its predictor, or NULL. */
    const struct block *spread;
    size_t theta_length, value_count, dim, prior_count;
    size_t middle_cut; /* it has rows on both sides */

    double weight;             /* of all rows together, and at least 1 */
    double *x_centre, *x_unit; /* the centres are 0 if no parameter can make up for a shift */
    double *z_unit;

    const clmath_labels *labels;
    clmath_variable *variables; /* one for each value */
};

#define FOR_EACH_BLOCK(block, parameters)                                                          \
    for (const struct block *(block) = (parameters)->blocks;                                       \
         (block) < (parameters)->blocks + (parameters)->block_count; (block)++)

/* Clear them even after a failure. */
clmath_status parameters_read(struct parameters *parameters, const struct likelihood *likelihood,
                              clmath_error *err);
void parameters_clear(struct parameters *parameters);

/* NULL for a value that is fixed. */
const struct block *parameters_block_of(const struct parameters *parameters, size_t value);

/* That of a block's coefficient i, among the columns of all predictors. */
static inline size_t parameters_column(const struct block *beta, size_t i) {
    return beta->predictor->column + i % beta->rows;
}

static inline bool parameters_are_of_definition(const struct parameters *parameters) {
    return parameters->predictors->given->link == CLMATH_LINK_NONE;
}

/* Whether the family has a parameter of this role, with a predictor or without. */
bool parameters_have(const struct parameters *parameters, clmath_role meaning);

/* The size of a change in one value that would matter to a row. */
double parameters_unit(const struct parameters *parameters, const struct block *block, size_t row);

/* A cut point of a model without effects, where all classes are equally likely. */
double parameters_even_cut(const struct parameters *parameters, size_t i);

/* The user's name for a coefficient's column or an sd's group, or NULL. */
const char *parameters_row_label(const struct parameters *parameters, const struct block *block,
                                 size_t row);

/* The nearest value that is `margin` away from both bounds, or else midway. */
double bounds_inside(struct bounds bounds, double value, double margin);
