/* All that a posterior knows of a model: its description, the scales of its data, and a way to
 * evaluate it. The model may be one rank's part, and these are then of all parts together. */
#pragma once

#include <clmath/fit.h>

struct moment {
    double mean, sd;
};

/* Whether it is that of a column of zeros and ones. */
bool moment_is_dummy(struct moment x);

struct likelihood {
    clmath_posterior_opts source;
    const clmath_model_info *info;
    int64_t rows;
    double weight;
    struct moment *moments; /* holds the rest */
    /* Only each predictor's offset's mean, and each z's size, count. */
    const struct moment *y, *offsets, *x, *z;
    size_t term_count;
};

/* Clear it even after a failure. */
clmath_status likelihood_open(struct likelihood *likelihood, const clmath_posterior_opts *source,
                              clmath_error *err);
void likelihood_clear(struct likelihood *likelihood);

/* Up to a batch of points, in as few messages as hold them. Where the model refuses one, lp is -inf
 * and the gradient zero. lp has all its constants: without them, that of large counts is too large
 * to show its changes. */
clmath_status likelihood_evaluate(const struct likelihood *likelihood, size_t count,
                                  const double *theta, double *lp, double *gradients,
                                  clmath_error *err);

/* Fails with `summary`, and with the cause if the model refuses theta. */
clmath_status likelihood_explain(const struct likelihood *likelihood, const double *theta,
                                 const char *summary, clmath_error *err);
