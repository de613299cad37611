/* A definition says nothing of its parameters' units, so no default prior can be chosen before the
 * data have spoken. The model is first fitted from several starts, without its group terms, under
 * priors that are as good as none. The best fit gives each predictor and constant a centre, and as
 * its unit what one row could tell of it. The usual defaults follow from those, and are widened to
 * take in each estimate with its error. */
#include "client/fit/posterior/survey.h"

#include "client/fit/posterior/collinearity.h"
#include "client/fit/posterior/curvature.h"
#include "client/fit/posterior/mode.h"
#include "client/fit/posterior/starts.h"
#include "client/fit/sampler/vector.h"
#include "proto/macros.h"
#include "proto/memory.h"

#include <float.h>
#include <math.h>

/* No unit is larger than this, times the size of the response if that is above 1. */
#define LARGEST_UNIT 1e9

/* Widths are sought from below: too long a step may land on a plateau, as beyond a mixture's data.
 */
#define NARROW 1e-12

/* A default that is this much wider leaves the data alone. */
#define LOOSE 1e3

/* A default has room for this many standard errors beyond an estimate. */
#define ERRORS 4

/* Modes whose log densities are this close are as good as each other. */
#define SAME_HEIGHT 1.0

enum { MOST_STAGES = 4, FEW_UNKNOWNS = 3 };

/* ---- Units ----------------------------------------------------------------------------------- */

/* A log or a logit has a unit of 1, whatever it is of. */
static bool has_own_units(const struct predictor *predictor) {
    return predictor->given->link == CLMATH_LINK_NONE ||
           predictor->given->link == CLMATH_LINK_IDENTITY;
}

static void forget_units(const struct parameters *parameters, double unit) {
    for (struct predictor *it = parameters->predictors;
         it < parameters->predictors + parameters->predictor_count; it++) {
        it->centre = 0;
        it->unit = has_own_units(it) ? unit : 1;
    }
    for (struct block *it = parameters->blocks; it < parameters->blocks + parameters->block_count;
         it++) {
        it->centre = bounds_count(it->bounds) ? it->centre : 0;
        it->unit = bounds_count(it->bounds) ? 1 : unit;
    }
}

static double largest_unit(const struct posterior *posterior) {
    const struct moment y = *posterior->likelihood->y;
    return LARGEST_UNIT * fmax(hypot(y.mean, y.sd), 1);
}

/* The sd that one row would leave a value with, if all others were known. */
static double width_for_a_row(const struct posterior *posterior, const struct block *block,
                              size_t i) {
    if (bounds_count(priors_at(posterior->priors, block, i)->bounds))
        return fabs(posterior->values[block->value + i]);
    return fmin(posterior->widths[block->coordinate + i] * sqrt(posterior->parameters->weight),
                largest_unit(posterior));
}

static void learn_predictor(const struct posterior *posterior, struct predictor *predictor) {
    const struct parameters *parameters = posterior->parameters;
    const struct block *beta = predictor->beta;
    double unit = predictor->alpha ? width_for_a_row(posterior, predictor->alpha, 0) : INFINITY;
    for (size_t k = 0; k < beta->rows; k++)
        unit = fmin(unit, width_for_a_row(posterior, beta, k) *
                              parameters->x_unit[parameters_column(beta, k)]);
    if (has_own_units(predictor))
        predictor->unit = isnormal(unit) ? unit : fmax(posterior->likelihood->y->sd, DBL_EPSILON);
    if (predictor->alpha)
        predictor->centre = posterior->values[predictor->alpha->value] +
                            vector_dot(parameters->x_centre + predictor->column,
                                       posterior->values + beta->value, beta->rows);
}

static void learn_constant(struct block *block, double value, double width) {
    if (bounds_count(block->bounds) == 0)
        block->centre = value;
    block->unit = bounds_count(block->bounds) ? fabs(value - block->centre) : width;
}

/* From the origin and the widths. Leaves the origin's values in the posterior. */
static void learn_units(struct posterior *posterior) {
    const struct parameters *parameters = posterior->parameters;
    transform_to_values(&posterior->transform, posterior->origin, posterior->values);
    for (size_t p = 0; p < parameters->predictor_count; p++)
        learn_predictor(posterior, &parameters->predictors[p]);
    for (struct block *it = parameters->blocks; it < parameters->blocks + parameters->block_count;
         it++)
        if (it->role == ROLE_OWN)
            learn_constant(it, posterior->values[it->value], width_for_a_row(posterior, it, 0));
}

/* ---- Fits without priors --------------------------------------------------------------------- */

/* Makes the defaults far wider than the units and `values`. Returns whether that has changed one by
 * much. An sd's has a tail that keeps that of a few levels from running off. */
static bool loosen(struct posterior *posterior, const double *values, double *sds) {
    const struct parameters *parameters = posterior->parameters;
    priors_set_defaults(posterior->priors);
    bool has_changed = false;
    FOR_EACH_BLOCK (block, parameters) {
        for (size_t i = 0; block->role != ROLE_LEVELS && i < block->count; i++) {
            struct prior *prior = priors_at(posterior->priors, block, i);
            double *arguments = prior->density.arguments, *sd = &sds[block->value + i];
            if (prior->is_chosen || prior->is_aliased)
                continue;
            if (block->role == ROLE_SD) {
                prior->density = (struct density){ DENSITY_CAUCHY,
                                                   { 0, parameters_unit(parameters, block, i) } };
            } else if (prior->usual.kind == DENSITY_CAUCHY) {
                prior->density = (struct density){ DENSITY_ANY_SIZE, { block->centre } };
            } else if (prior->usual.kind == DENSITY_NORMAL) {
                arguments[1] = LOOSE * hypot(arguments[1], values[block->value + i] - arguments[0]);
                has_changed |= fabs(log10(arguments[1] / *sd)) > 1;
                *sd = arguments[1];
            }
        }
    }
    return has_changed;
}

struct survey {
    struct posterior *posterior;
    double *loose_sds;                 /* by value, of the last fit's priors */
    double *best_origin, *best_widths; /* of the best start's mode */
    double *values, *errors;
};

/* Climbs from the origin until the priors that its end calls for are those that it had. */
static clmath_status fit_pooled(struct survey *survey, double *lp, clmath_error *err) {
    struct posterior *posterior = survey->posterior;
    for (int stage = 0; stage < MOST_STAGES; stage++) {
        learn_units(posterior);
        if (!loosen(posterior, posterior->values, survey->loose_sds) && stage > 0)
            break;
        posterior_keep_start(posterior);
        CLMATH_TRY(mode_find(posterior, MODE_SURVEY, err));
    }
    for (size_t k = 0; k < posterior->dim; k++)
        if (posterior->widths[k] < 4 * DBL_EPSILON * fabs(posterior->origin[k]))
            return clmath_fail(
                err, CLMATH_E_DOMAIN,
                "the posterior is too narrow for doubles to show: the model fits the response "
                "exactly, as when that is constant or a column repeats it");
    return posterior_evaluate_points(posterior, 1, posterior->origin, lp, posterior->points, err);
}

static clmath_status try_start(struct survey *survey, int number, bool *has_begun, double *lp,
                               clmath_error *err) {
    struct posterior *posterior = survey->posterior;
    forget_units(posterior->parameters, 1);
    posterior->has_start = false;
    posterior_guess(posterior);
    forget_units(posterior->parameters, largest_unit(posterior));
    memset(survey->values, 0, posterior->parameters->value_count * sizeof *survey->values);
    loosen(posterior, survey->values, survey->loose_sds);

    CLMATH_TRY(starts_place(posterior, number, err));
    *has_begun = true;
    vector_scale(posterior->widths, NARROW, posterior->widths, posterior->dim);
    bool is_flat;
    CLMATH_TRY(curvature_fit_widths(posterior, EFFORT_BRIEF, &is_flat, err));
    return fit_pooled(survey, lp, err);
}

/* Of modes that are as good, such as an angle's, it takes the nearest to 0.
 * With few unknowns, it stops once several starts have reached the highest mode so far. If none
 * reaches any, the cause is that of the first which could climb at all. */
static clmath_status try_starts(struct survey *survey, clmath_error *err) {
    struct posterior *posterior = survey->posterior;
    const size_t unknowns = starts_count_unknowns(posterior->parameters);
    const size_t enough = unknowns <= FEW_UNKNOWNS ? 1 + unknowns : MOST_STARTS;
    size_t agreeing = 0;
    double best = -INFINITY, chosen_lp = -INFINITY, chosen_distance = INFINITY;
    clmath_error cause = { CLMATH_OK };
    bool any_has_begun = false;
    for (int number = 0; number < MOST_STARTS && agreeing < enough; number++) {
        clmath_error failure;
        bool has_begun = false;
        double lp = -INFINITY;
        const clmath_status status = try_start(survey, number, &has_begun, &lp, &failure);
        if (status != CLMATH_OK && status != CLMATH_E_DOMAIN)
            return clmath_fail(err, status, "%s", failure.message);
        if (status != CLMATH_OK && (number == 0 || (has_begun && !any_has_begun)))
            cause = failure;
        any_has_begun |= has_begun;
        agreeing = lp > best + SAME_HEIGHT ? 1 : agreeing + (lp > best - SAME_HEIGHT);
        const double distance = vector_dot(posterior->origin, posterior->origin, posterior->dim);
        const bool is_chosen =
            lp > chosen_lp + SAME_HEIGHT || (lp > best - SAME_HEIGHT && distance < chosen_distance);
        best = fmax(best, lp);
        if (is_chosen) {
            chosen_lp = lp;
            chosen_distance = distance;
            vector_copy(survey->best_origin, posterior->origin, posterior->dim);
            vector_copy(survey->best_widths, posterior->widths, posterior->dim);
        }
    }
    if (agreeing == 0)
        return clmath_fail(err, CLMATH_E_DOMAIN, "%s",
                           cause.code ? cause.message : "no search for the mode has found one");
    vector_copy(posterior->origin, survey->best_origin, posterior->dim);
    vector_copy(posterior->widths, survey->best_widths, posterior->dim);
    return CLMATH_OK;
}

/* ---- The defaults ---------------------------------------------------------------------------- */

/* Where the unit is known, an estimate has to be clear, as for any family. Elsewhere it is enough
 * that the data have decided it, and not its loose prior. */
static double room_for(const struct survey *survey, const struct block *block, size_t value,
                       double peak) {
    const double distance = fabs(survey->values[value] - peak), error = survey->errors[value];
    if (priors_of_value(survey->posterior->priors, value)->is_aliased)
        return distance;
    if (block->role != ROLE_OWN && !has_own_units(block->predictor))
        return distance > ERRORS * error ? distance : 0;
    return error < survey->loose_sds[value] / 10 ? distance + ERRORS * error : distance;
}

static void set_defaults(const struct survey *survey) {
    struct posterior *posterior = survey->posterior;
    const struct parameters *parameters = posterior->parameters;
    for (struct block *it = parameters->blocks; it < parameters->blocks + parameters->block_count;
         it++) {
        if (it->role != ROLE_OWN)
            continue;
        learn_constant(it, survey->values[it->value], it->unit);
        it->unit = fmax(it->unit, bounds_count(it->bounds) ? survey->errors[it->value] : 0);
    }
    priors_set_defaults(posterior->priors);
    for (size_t i = 0; i < parameters->value_count; i++) {
        struct prior *prior = priors_of_value(posterior->priors, i);
        if (!prior || prior->is_chosen)
            continue;
        const struct block *block = parameters_block_of(parameters, i);
        const double peak = density_location(&prior->usual);
        if (block->role == ROLE_SD)
            priors_make_room(prior, survey->values[i]);
        else if (prior->usual.kind == DENSITY_NORMAL)
            priors_make_room(prior, peak + room_for(survey, block, i, peak));
    }
}

/* Aliased coefficients have wandered under their loose priors. The usual ones draw them back, and
 * then get room for what the data need of them. */
static clmath_status recall_aliased(struct posterior *posterior, clmath_error *err) {
    bool lacks_room = false;
    for (size_t i = 0; i < posterior->parameters->prior_count; i++)
        lacks_room |= posterior->priors->items[i].is_aliased;
    for (int stage = 0; lacks_room && stage < MOST_STAGES; stage++) {
        CLMATH_TRY(mode_find(posterior, MODE_SURVEY, err));
        posterior_keep_start(posterior);
        transform_to_values(&posterior->transform, posterior->origin, posterior->values);
        lacks_room = false;
        for (size_t i = 0; i < posterior->parameters->theta_length; i++) {
            struct prior *prior = priors_of_value(posterior->priors, i);
            if (prior && prior->is_aliased && !prior->is_chosen)
                lacks_room |= priors_make_room(prior, posterior->values[i]);
        }
    }
    return CLMATH_OK;
}

static clmath_status fit_whole(struct survey *survey, clmath_error *err) {
    struct posterior *posterior = survey->posterior;
    const struct parameters *parameters = posterior->parameters;
    learn_units(posterior);
    posterior_keep_start(posterior);
    vector_copy(survey->values, posterior->values, parameters->value_count);
    for (size_t p = 0; p < parameters->predictor_count; p++)
        CLMATH_TRY(
            collinearity_measure(posterior, &parameters->predictors[p], survey->values, err));
    loosen(posterior, survey->values, survey->loose_sds);
    CLMATH_TRY(recall_aliased(posterior, err));
    posterior->is_pooled = false;
    CLMATH_TRY(mode_find(posterior, MODE_EXACT, err));
    posterior_estimate(posterior, survey->values, survey->errors);
    set_defaults(survey);
    return CLMATH_OK;
}

clmath_status survey_run(struct posterior *posterior, clmath_error *err) {
    const size_t count = posterior->parameters->value_count, dim = posterior->dim;
    CLMATH_CLEANUP(clmath_freep) double *room = vector_new(3 * count + 2 * dim);
    CLMATH_TRY(ALLOCATED(room, err));
    struct survey survey = { .posterior = posterior,
                             .loose_sds = room,
                             .values = room + count,
                             .errors = room + 2 * count,
                             .best_origin = room + 3 * count,
                             .best_widths = room + 3 * count + dim };
    posterior->is_pooled = true;
    clmath_status status = try_starts(&survey, err);
    if (status == CLMATH_OK)
        status = fit_whole(&survey, err);
    if (status != CLMATH_OK) {
        posterior->is_pooled = posterior->has_start = false;
        forget_units(posterior->parameters, 1);
        priors_set_defaults(posterior->priors);
    }
    return status;
}
