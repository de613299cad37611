#include "tests/fit/described.h"

#include "proto/macros.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const clmath_predictor eta = { sizeof eta, CLMATH_LINK_IDENTITY, "eta" };
static const clmath_predictor sigma = {
    sizeof sigma, CLMATH_LINK_LOG, "sigma", CLMATH_ROLE_SCALE, 0, INFINITY
};
static const clmath_predictor *const predictors[] = { &eta, &sigma };

static const struct kind {
    const char *pattern;
    clmath_role role;
    int rank;
    double lower, upper;
} kinds[] = {
    { "*alpha", CLMATH_ROLE_INTERCEPT, 0, -INFINITY, INFINITY },
    { "*beta", CLMATH_ROLE_COEFFICIENTS, 1, -INFINITY, INFINITY },
    { "*u.*", CLMATH_ROLE_GROUP, 1, -INFINITY, INFINITY },
    { "cuts", CLMATH_ROLE_CUTS, 1, -INFINITY, INFINITY },
    { "zi", CLMATH_ROLE_PROBABILITY, 0, 0, 1 },
    { "*", CLMATH_ROLE_SCALE, 0, 0, INFINITY },
};

void described_start(struct described *model) {
    *model = (struct described){
        .info = { .family = "made_up",
                  .digest = "0123abcd",
                  .rows = 100,
                  .layout = model->layout,
                  .predictors = predictors,
                  .predictor_count = COUNT_OF(predictors),
                  .block_info = model->block_info },
        .moments = { sizeof model->moments, .weight = 100, .y_mean = 2, .y_sd = 1,
                     .x_mean = model->means, .x_sd = model->sds, .z_rms = model->sds },
    };
    for (size_t k = 0; k < MOST_MOMENTS; k++) {
        model->means[k] = 0.7 - (double)(k % 3);
        model->sds[k] = 1;
    }
}

void described_add(struct described *model, char *text) {
    const size_t index = model->info.block_count++;
    clmath_block *block = &model->layout[index];
    *block = (clmath_block){ .name = strsep(&text, ":"), .offset = model->info.dim, .length = 1 };
    while (text)
        block->length *= block->shape[block->rank++] = strtol(strsep(&text, ":"), NULL, 10);
    const struct kind *kind = kinds;
    while (fnmatch(kind->pattern, block->name, 0) != 0)
        kind++;
    model->facts[index] = (clmath_block_info){
        sizeof(clmath_block_info),
        kind->role,
        block->rank > kind->rank,
        kind->lower,
        kind->upper,
        .predictor = fnmatch("sigma_*", block->name, 0) == 0,
        .term = kind->role == CLMATH_ROLE_GROUP ? model->terms++ : -1,
    };
    model->block_info[index] = &model->facts[index];
    model->info.dim += block->length;
    if (kind->role == CLMATH_ROLE_COEFFICIENTS)
        model->info.columns += block->shape[0];
    if (block->rank > kind->rank)
        model->info.classes = block->shape[block->rank - 1];
}

static clmath_status sines(void *context, size_t count, const double *theta, double *lp,
                           double *grad, clmath_error *err) {
    const size_t dim = (size_t)((const struct described *)context)->info.dim;
    memset(lp, 0, count * sizeof *lp);
    for (size_t i = 0; i < count * dim; i++) {
        lp[i / dim] += sin(theta[i]);
        grad[i] = cos(theta[i]);
    }
    return CLMATH_OK;
}

clmath_posterior_opts described_opts(struct described *model) {
    return *CLMATH_OPTS(clmath_posterior_opts, .description = &model->info,
                        .moments = &model->moments, .gradients = sines, .context = model);
}
