/* A coefficient's default is scaled by the part of its column that the others do not explain. That
 * can still be too tight, as where a few huge values make a column's sd, or events are very rare.
 * Groups may likewise differ by more than the usual scale, and so may rows, after an offset.
 * So if a default weighs on the mode, the mode is also found without the defaults, and those that
 * an estimate clearly contradicts are widened to take it in. A separated response has no clear
 * estimates, and keeps its priors. */
#include "client/fit/posterior/defaults.h"

#include "client/fit/posterior/collinearity.h"
#include "client/fit/posterior/curvature.h"
#include "client/fit/posterior/mode.h"
#include "client/fit/posterior/survey.h"
#include "client/fit/posterior/walls.h"
#include "client/fit/sampler/vector.h"
#include "proto/memory.h"

#include <math.h>

/* A prior weighs if its share of the precision, or its pull in standard errors, is above this. */
#define WEIGHT 0.1

/* An estimate is clear at this many standard errors from the prior's peak. */
#define CLEAR 3

/* Under the prior that was widened for it, it keeps this share of its size, and this many errors.
 */
#define KEPT 0.75
#define STILL_CLEAR 2

/* Defaults that are this much wider are as good as none, but the posterior is proper. */
#define LOOSE 1e6

/* A dummy's is at least 5 units already. Less keeps dummies that are aliased from being flat, where
 * there are too many columns to know them. */
#define LOOSE_FOR_DUMMIES 30

/* Levels whose sd is this many units are as good as free of it. */
#define FREE 1e5

enum { MOST_REVIEWS = 3 };

/* The values at the mode, and their standard errors in the normal approximation. */
struct estimates {
    double *values, *errors;
};

/* Levels that are all zeros or all ones have next to no information, yet seem to have a clear sd.
 */
static bool has_sharp_levels(const struct transform *transform, size_t term) {
    const struct centring *levels = &transform->terms[term];
    const double unit = parameters_unit(transform->parameters, transform->parameters->sd, term);
    size_t sharp = 0;
    for (size_t j = 0; j < levels->count; j++)
        sharp += levels->information[j] * unit * unit > 1;
    return 2 * sharp > levels->count;
}

/* A value's prior, if that is a default that may be widened. */
static struct prior *widenable(const struct transform *transform, size_t value) {
    struct prior *prior = priors_of_value(transform->priors, value);
    const struct block *sd = transform->parameters->sd;
    if (!prior || prior->is_chosen || prior->is_aliased ||
        (sd && value >= sd->value && !has_sharp_levels(transform, value - sd->value)))
        return NULL;
    const enum density_kind kind = prior->usual.kind;
    return kind == DENSITY_NORMAL || kind == DENSITY_EXPONENTIAL ? prior : NULL;
}

/* An exponential is wide enough for all that lies below its mean. */
static bool weighs(const struct density *density, double value, double error) {
    if (density->kind == DENSITY_EXPONENTIAL)
        return value * density->arguments[0] > 1 && error * density->arguments[0] > WEIGHT;
    const double sd = density->arguments[1];
    return fmax(error, fabs(value - density_location(density))) * error > WEIGHT * sd * sd;
}

static void loosen(const struct posterior *posterior, size_t value, struct prior *prior) {
    const struct block *block = parameters_block_of(posterior->parameters, value);
    const bool is_dummy =
        block->role == ROLE_BETA &&
        moment_is_dummy(posterior->likelihood->x[parameters_column(block, value - block->value)]);
    prior->density = prior->usual;
    if (prior->usual.kind == DENSITY_NORMAL)
        prior->density.arguments[1] *= is_dummy ? LOOSE_FOR_DUMMIES : LOOSE;
    else
        prior->density.arguments[0] /= LOOSE;
}

static bool any_weighs(const struct transform *transform, const struct estimates *estimates) {
    for (size_t i = 0; i < transform->parameters->value_count; i++) {
        const struct prior *prior = widenable(transform, i);
        if (prior && !walls_include(transform, i) &&
            weighs(&prior->usual, estimates->values[i], estimates->errors[i]))
            return true;
    }
    return false;
}

/* Searches until a review drops no wall, or there have been `most`. */
static clmath_status review_walls(struct posterior *posterior, enum mode_accuracy accuracy,
                                  int most, bool *is_found, clmath_error *err) {
    *is_found = false;
    for (int reviews = 0; !*is_found && reviews < most && posterior->transform.wall_count > 0;
         reviews++) {
        bool has_dropped;
        CLMATH_TRY(mode_find(posterior, accuracy, err));
        CLMATH_TRY(walls_review(posterior, &has_dropped, err));
        *is_found = !has_dropped;
    }
    return CLMATH_OK;
}

static clmath_status find_near_mode(struct posterior *posterior, clmath_error *err) {
    CLMATH_TRY(walls_find(posterior, WALLS_OF_ALL, err));
    const bool is_costly = curvature_is_costly(posterior);
    bool is_found;
    if (is_costly)
        CLMATH_TRY(review_walls(posterior, MODE_SKETCH, MOST_REVIEWS - 1, &is_found, err));
    CLMATH_TRY(review_walls(posterior, MODE_NEAR, is_costly ? 1 : MOST_REVIEWS, &is_found, err));
    return is_found ? CLMATH_OK : mode_find(posterior, MODE_NEAR, err);
}

/* Under priors that were loosened or widened, which it then puts back. A wall under a prior that
 * was not would move the mode, and make an estimate seem clear. */
static clmath_status find_loose_mode(struct posterior *posterior, enum mode_accuracy accuracy,
                                     clmath_error *err) {
    clmath_status status = walls_find(posterior, WALLS_OF_DEFAULTS, err);
    if (status == CLMATH_OK)
        status = mode_find(posterior, accuracy, err);
    priors_set_defaults(posterior->priors);
    return status;
}

static clmath_status measure_fit(struct posterior *posterior, const double *values, double *out,
                                 clmath_error *err) {
    vector_copy(posterior->theta, values, posterior->parameters->theta_length);
    return posterior_evaluate_likelihood(posterior, 1, out, err);
}

/* ---- Widening -------------------------------------------------------------------------------- */

static bool is_clear(const struct transform *transform, const struct estimates *estimates,
                     size_t value, double errors) {
    const struct prior *prior = widenable(transform, value);
    return prior && !walls_include(transform, value) &&
           fabs(estimates->values[value] - density_location(&prior->usual)) >
               errors * estimates->errors[value];
}

static bool lacks_room(struct prior prior, double value) {
    return priors_make_room(&prior, value);
}

/* `wanted` gets each estimate that is clear and lacks room, and else NaN. Beyond an estimate that
 * the data make clear, they fit worse. */
static clmath_status propose(struct posterior *loose, struct estimates *estimates, double *wanted,
                             clmath_error *err) {
    const struct transform *transform = &loose->transform;
    double *values = estimates->values, fit;
    posterior_estimate(loose, estimates->values, estimates->errors);
    CLMATH_TRY(measure_fit(loose, values, &fit, err));
    for (size_t i = 0; i < transform->parameters->value_count; i++) {
        const struct prior *prior = widenable(transform, i);
        const double value = values[i];
        wanted[i] = NAN;
        if (!is_clear(transform, estimates, i, CLEAR) || !lacks_room(*prior, value))
            continue;
        double beyond = -INFINITY;
        values[i] += value - density_location(&prior->usual);
        if (prior->usual.kind == DENSITY_NORMAL)
            CLMATH_TRY(measure_fit(loose, values, &beyond, err));
        values[i] = value;
        if (beyond < fit - 1)
            wanted[i] = value;
    }
    return CLMATH_OK;
}

/* Returns whether any is wanted. */
static bool make_room(struct priors *priors, const double *wanted) {
    bool is_any = false;
    for (size_t i = 0; i < priors->parameters->value_count; i++) {
        if (isnan(wanted[i]))
            continue;
        priors_make_room(priors_of_value(priors, i), wanted[i]);
        is_any = true;
    }
    return is_any;
}

/* A search may end far out on a plateau along several coefficients, with too small an error. An
 * estimate that the data hold stays where it is under the widened priors, and any other slides
 * back. */
static clmath_status confirm(struct posterior *trial, struct estimates *estimates, double *wanted,
                             clmath_error *err) {
    if (!make_room(trial->priors, wanted))
        return CLMATH_OK;
    CLMATH_TRY(find_loose_mode(trial, MODE_EXACT, err));
    posterior_estimate(trial, estimates->values, estimates->errors);
    for (size_t i = 0; i < trial->parameters->value_count; i++) {
        if (isnan(wanted[i]))
            continue;
        const struct density *usual = &priors_of_value(trial->priors, i)->usual;
        const double kept = (estimates->values[i] - density_location(usual)) /
                            (wanted[i] - density_location(usual));
        if (usual->kind == DENSITY_NORMAL &&
            !(kept > KEPT && is_clear(&trial->transform, estimates, i, STILL_CLEAR)))
            wanted[i] = NAN;
    }
    return CLMATH_OK;
}

static void loosen_all(const struct posterior *posterior, const struct estimates *estimates) {
    for (size_t i = 0; i < posterior->parameters->value_count; i++) {
        struct prior *prior = widenable(&posterior->transform, i);
        /* The sd of a few levels would run off without its prior. */
        if (prior && (prior->usual.kind == DENSITY_NORMAL ||
                      weighs(&prior->usual, estimates->values[i], estimates->errors[i])))
            loosen(posterior, i, prior);
    }
}

/* It searches in a copy, so the posterior stays at its mode. `estimates` are spoilt. Where the data
 * leave no mode, there is nothing to learn. */
static clmath_status widen(struct posterior *posterior, struct estimates *estimates,
                           bool *has_widened, clmath_error *err) {
    CLMATH_CLEANUP(clmath_freep) double *wanted = vector_new(posterior->parameters->value_count);
    CLMATH_TRY(ALLOCATED(wanted, err));
    CLMATH_CLEANUP(posterior_clear) struct posterior trial;
    CLMATH_TRY(posterior_init(&trial, posterior->likelihood, posterior->priors, err));
    vector_copy(trial.first_sds, posterior->first_sds, posterior->parameters->term_count);
    trial.cancelled = posterior->cancelled;
    trial.context = posterior->context;

    loosen_all(posterior, estimates);
    clmath_status status = find_loose_mode(&trial, MODE_EXACT, err);
    if (status == CLMATH_OK)
        status = propose(&trial, estimates, wanted, err);
    if (status == CLMATH_OK)
        status = confirm(&trial, estimates, wanted, err);
    posterior->is_cancelled = trial.is_cancelled;
    *has_widened = status == CLMATH_OK && make_room(posterior->priors, wanted);
    return status == CLMATH_E_DOMAIN ? CLMATH_OK : status;
}

/* ---- A second mode, at large sds ------------------------------------------------------------- */

/* Levels may explain far more at an sd far above the usual scale, with a valley in between: an
 * intercept at the year 0 beside a slope for each group, or a column that acts only within groups
 * and varies mostly between them. Fitting the levels as if they were a factor's shows that. */

/* The log of the mass around the origin, with the constants of the priors that may be widened. */
static clmath_status measure_mass(struct posterior *posterior, double *out, clmath_error *err) {
    CLMATH_TRY(
        posterior_evaluate_points(posterior, 1, posterior->origin, out, posterior->points, err));
    for (size_t k = 0; k < posterior->dim; k++)
        *out += log(posterior->widths[k]);
    for (const struct stretch *it = posterior->stretches;
         it < posterior->stretches + MOST_STRETCHES; it++)
        for (size_t i = 0; i < it->rank; i++)
            *out += log1p(it->gains[i]);
    for (size_t i = 0; i < posterior->parameters->value_count; i++) {
        const struct prior *prior = priors_of_value(posterior->priors, i);
        if (prior && prior->density.kind == DENSITY_NORMAL)
            *out -= log(prior->density.arguments[1]);
        else if (prior && prior->density.kind == DENSITY_EXPONENTIAL)
            *out += log(prior->density.arguments[0]);
    }
    return CLMATH_OK;
}

/* Each sd's estimate is the spread of its levels. *fit stays as it is where there is no mode. */
static clmath_status fit_free_levels(struct posterior *posterior, struct estimates *out,
                                     double *fit, clmath_error *err) {
    const struct parameters *parameters = posterior->parameters;
    for (size_t i = 0; i < parameters->theta_length; i++) {
        struct prior *prior = widenable(&posterior->transform, i);
        if (prior && prior->usual.kind == DENSITY_NORMAL)
            loosen(posterior, i, prior);
    }
    for (size_t t = 0; t < parameters->term_count; t++)
        posterior->first_sds[t] = FREE * parameters_unit(parameters, parameters->sd, t);
    const clmath_status status = find_loose_mode(posterior, MODE_ROUGH, err);
    memset(posterior->first_sds, 0, parameters->term_count * sizeof *posterior->first_sds);
    if (status != CLMATH_OK)
        return status == CLMATH_E_DOMAIN ? CLMATH_OK : status;

    posterior_estimate(posterior, out->values, out->errors);
    for (size_t t = 0; t < parameters->term_count; t++) {
        const double *u = out->values + parameters->terms[t]->value;
        const size_t count = parameters->terms[t]->count, sd = parameters->sd->value + t;
        out->values[sd] = out->errors[sd] = sqrt(vector_dot(u, u, count) / (double)count);
    }
    return measure_fit(posterior, out->values, fit, err);
}

/* By chance, each free level gains a half. */
static bool suggests_far_mode(const struct parameters *parameters, const double *usual,
                              const double *alone, double gain) {
    bool is_far = false;
    for (size_t t = 0; t < parameters->term_count; t++) {
        const size_t sd = parameters->sd->value + t;
        gain -= (double)parameters->terms[t]->count;
        is_far |= alone[sd] > 2 * fmax(usual[sd], parameters_unit(parameters, parameters->sd, t));
    }
    return is_far && gain > CLEAR * CLEAR;
}

/* Starts at the usual mode. Unless the far one has more mass, the priors and starts end as usual.
 */
static clmath_status try_far_mode(struct posterior *posterior, struct estimates *alone,
                                  bool *is_better, clmath_error *err) {
    const struct parameters *parameters = posterior->parameters;
    double usual_mass, far_mass = -INFINITY;
    CLMATH_TRY(measure_mass(posterior, &usual_mass, err));
    vector_copy(posterior->first_sds, alone->values + parameters->sd->value,
                parameters->term_count);
    bool has_widened;
    CLMATH_TRY(widen(posterior, alone, &has_widened, err));
    const clmath_status status = find_near_mode(posterior, err);
    if (status != CLMATH_E_DOMAIN)
        CLMATH_TRY(status ? status : measure_mass(posterior, &far_mass, err));
    *is_better = far_mass > usual_mass;
    if (*is_better)
        return CLMATH_OK;
    memset(posterior->first_sds, 0, parameters->term_count * sizeof *posterior->first_sds);
    priors_set_defaults(posterior->priors);
    return find_near_mode(posterior, err);
}

/* ---- All together ---------------------------------------------------------------------------- */

/* A few rows may lie closer together than their known standard errors. Those show in the
 * intercept's curvature while sigma is next to nothing, unless the tails are heavy. */
static clmath_status allow_for_known_errors(struct posterior *posterior, clmath_error *err) {
    const struct parameters *parameters = posterior->parameters;
    struct predictor *first = parameters->predictors;
    const struct block *sigma =
        parameters_have(parameters, CLMATH_ROLE_SCALE) ? parameters->spread : NULL;
    if (first->given->link != CLMATH_LINK_IDENTITY || !first->alpha ||
        parameters_have(parameters, CLMATH_ROLE_LOG_SCALE) ||
        (sigma && parameters_have(parameters, CLMATH_ROLE_DEGREES)))
        return CLMATH_OK;
    const size_t length = parameters->theta_length, at = first->alpha->value;
    const double nudge = 1e-3 * first->unit;
    double *theta = posterior->theta, lp[2];
    transform_to_values(&posterior->transform, posterior->origin, posterior->values);
    vector_copy(theta, posterior->values, length);
    if (sigma)
        theta[sigma->value] = sigma->role == ROLE_OWN ? nudge : log(nudge);
    vector_copy(theta + length, theta, length);
    theta[length + at] += nudge;
    CLMATH_TRY(posterior_evaluate_likelihood(posterior, 2, lp, err));
    const double error = sqrt(posterior->likelihood->weight * nudge /
                              (posterior->d_theta[at] - posterior->d_theta[length + at]));
    if (isfinite(lp[0] + lp[1] + error))
        first->unit = fmax(first->unit, error);
    return CLMATH_OK;
}

clmath_status defaults_fit(struct posterior *posterior, clmath_error *err) {
    const struct parameters *parameters = posterior->parameters;
    if (parameters_are_of_definition(parameters)) {
        CLMATH_TRY(survey_run(posterior, err));
        return find_near_mode(posterior, err);
    }
    CLMATH_TRY(allow_for_known_errors(posterior, err));
    for (size_t p = 0; p < parameters->predictor_count; p++)
        CLMATH_TRY(collinearity_measure(posterior, &parameters->predictors[p], NULL, err));
    priors_set_defaults(posterior->priors);

    const size_t count = parameters->value_count;
    CLMATH_CLEANUP(clmath_freep) double *room = vector_new(4 * count);
    CLMATH_TRY(ALLOCATED(room, err));
    struct estimates usual = { room, room + count }, alone = { room + 2 * count, room + 3 * count };
    double usual_fit, free_fit = -INFINITY;
    if (parameters->term_count > 0)
        CLMATH_TRY(fit_free_levels(posterior, &alone, &free_fit, err));
    CLMATH_TRY(find_near_mode(posterior, err));
    posterior_estimate(posterior, usual.values, usual.errors);
    CLMATH_TRY(measure_fit(posterior, usual.values, &usual_fit, err));

    bool is_far = false;
    if (suggests_far_mode(parameters, usual.values, alone.values, free_fit - usual_fit))
        CLMATH_TRY(try_far_mode(posterior, &alone, &is_far, err));
    if (is_far || !any_weighs(&posterior->transform, &usual))
        return CLMATH_OK;
    bool has_widened;
    CLMATH_TRY(widen(posterior, &usual, &has_widened, err));
    return has_widened ? find_near_mode(posterior, err) : CLMATH_OK;
}
