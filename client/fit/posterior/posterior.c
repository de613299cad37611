#include "client/fit/posterior/posterior.h"

#include "client/fit/sampler/random.h"
#include "client/fit/sampler/vector.h"
#include "proto/macros.h"
#include "proto/memory.h"

#include <math.h>

clmath_status posterior_make_room(struct posterior *posterior, size_t batch, clmath_error *err) {
    const size_t values = posterior->parameters->value_count;
    const size_t theta = posterior->parameters->theta_length;
    double *room = posterior->points =
        vector_new(batch * (posterior->dim + values + 2 * theta) + values);
    CLMATH_TRY(ALLOCATED(room, err));
    room += batch * posterior->dim;
    posterior->values = vector_carve(&room, batch * values);
    posterior->d_values = vector_carve(&room, values);
    posterior->theta = vector_carve(&room, batch * theta);
    posterior->d_theta = room;
    return CLMATH_OK;
}

clmath_status posterior_init(struct posterior *posterior, const struct likelihood *likelihood,
                             struct priors *priors, clmath_error *err) {
    const size_t dim = priors->parameters->dim;
    *posterior = (struct posterior){ likelihood,
                                     priors->parameters,
                                     priors,
                                     .dim = dim,
                                     .origin = vector_new(dim),
                                     .widths = vector_new(dim),
                                     .start = vector_new(2 * dim),
                                     .first_sds = vector_new(priors->parameters->term_count) };
    CLMATH_TRY(ALLOCATED(
        posterior->origin && posterior->widths && posterior->start && posterior->first_sds, err));
    CLMATH_TRY(posterior_make_room(posterior, CLMATH_FIT_BATCH, err));
    CLMATH_TRY(transform_init(&posterior->transform, priors, err));
    posterior_guess(posterior);
    return CLMATH_OK;
}

void posterior_drop_stretches(struct posterior *posterior) {
    posterior->is_unresolved = false;
    for (size_t i = 0; i < MOST_STRETCHES; i++) {
        free(posterior->stretches[i].directions);
        free(posterior->stretches[i].gains);
        posterior->stretches[i] = (struct stretch){ 0 };
    }
}

void posterior_guess(struct posterior *posterior) {
    posterior_drop_stretches(posterior);
    transform_guess(&posterior->transform, posterior->origin, posterior->widths);
    FOR_EACH_BLOCK (block, posterior->parameters) {
        if (!posterior->has_start || block->role == ROLE_LEVELS || block->role == ROLE_SD)
            continue;
        const double *start = posterior->start + block->coordinate;
        vector_copy(posterior->origin + block->coordinate, start, block->count);
        vector_copy(posterior->widths + block->coordinate, start + posterior->dim, block->count);
    }
    transform_start_walls(&posterior->transform, posterior->origin, posterior->widths);
    for (size_t t = 0; t < posterior->parameters->term_count; t++)
        if (posterior->first_sds[t] > 0)
            posterior->origin[posterior->parameters->sd->coordinate + t] =
                centring_coordinate(&posterior->transform.terms[t], posterior->first_sds[t]);
}

void posterior_keep_start(struct posterior *posterior) {
    vector_copy(posterior->start, posterior->origin, posterior->dim);
    vector_copy(posterior->start + posterior->dim, posterior->widths, posterior->dim);
    posterior->has_start = true;
}

void posterior_clear(struct posterior *posterior) {
    posterior_drop_stretches(posterior);
    transform_clear(&posterior->transform);
    free(posterior->origin);
    free(posterior->widths);
    free(posterior->start);
    free(posterior->first_sds);
    free(posterior->points);
}

/* ---- Points ---------------------------------------------------------------------------------- */

static void clear_levels(const struct posterior *posterior, size_t count, double *theta) {
    const struct parameters *parameters = posterior->parameters;
    for (; posterior->is_pooled && count > 0; count--, theta += parameters->theta_length)
        for (size_t t = 0; t < parameters->term_count; t++)
            memset(theta + parameters->terms[t]->value, 0,
                   parameters->terms[t]->count * sizeof *theta);
}

static size_t count_terms(const struct parameters *parameters, const struct predictor *predictor) {
    size_t count = 0;
    for (size_t t = 0; t < parameters->term_count; t++)
        count += parameters->terms[t]->predictor == predictor;
    return count;
}

bool posterior_needs_blur(const struct posterior *posterior) {
    const struct parameters *parameters = posterior->parameters;
    for (size_t p = 1; !posterior->is_pooled && p < parameters->predictor_count; p++)
        if (parameters->predictors[p].given->link == CLMATH_LINK_LOG &&
            count_terms(parameters, &parameters->predictors[p]) > 0)
            return count_terms(parameters, parameters->predictors) > 0;
    return false;
}

/* Each term moves up and down in turn, and so much further that a quadratic comes out as if all
 * levels varied at once. For the normal, that is a step of EM. */
static clmath_status evaluate_blurred(struct posterior *posterior, size_t count, double *lp,
                                      clmath_error *err) {
    const struct parameters *parameters = posterior->parameters;
    const size_t length = parameters->theta_length, all = count * length;
    const double terms = (double)count_terms(parameters, parameters->predictors);
    CLMATH_CLEANUP(clmath_freep) double *theta = vector_new(2 * all);
    CLMATH_TRY(ALLOCATED(theta, err));
    double *d_theta = theta + all, moved_lp[CLMATH_FIT_BATCH];
    memset(lp, 0, count * sizeof *lp);
    memset(posterior->d_theta, 0, all * sizeof *d_theta);
    for (size_t move = 0; move < 2 * parameters->term_count; move++) {
        const struct block *block = parameters->terms[move / 2];
        if (block->predictor != parameters->predictors)
            continue;
        vector_copy(theta, posterior->theta, all);
        for (size_t at = block->value; at < all; at += length)
            vector_add(theta + at, move % 2 ? -sqrt(terms) : sqrt(terms),
                       posterior->blur + block->value, block->count);
        CLMATH_TRY(
            likelihood_evaluate(posterior->likelihood, count, theta, moved_lp, d_theta, err));
        vector_add(lp, 0.5 / terms, moved_lp, count);
        vector_add(posterior->d_theta, 0.5 / terms, d_theta, all);
    }
    return CLMATH_OK;
}

clmath_status posterior_evaluate_likelihood(struct posterior *posterior, size_t count, double *lp,
                                            clmath_error *err) {
    posterior->is_cancelled = posterior->cancelled && posterior->cancelled(posterior->context);
    if (posterior->is_cancelled)
        return clmath_fail(err, CLMATH_E_BUSY, "interrupted");
    if (posterior->blur)
        return evaluate_blurred(posterior, count, lp, err);
    clear_levels(posterior, count, posterior->theta);
    CLMATH_TRY(likelihood_evaluate(posterior->likelihood, count, posterior->theta, lp,
                                   posterior->d_theta, err));
    clear_levels(posterior, count, posterior->d_theta);
    return CLMATH_OK;
}

clmath_status posterior_evaluate_points(struct posterior *posterior, size_t count,
                                        const double *points, double *lp, double *gradients,
                                        clmath_error *err) {
    const struct transform *transform = &posterior->transform;
    const size_t dim = posterior->dim, length = posterior->parameters->theta_length;
    const size_t value_count = posterior->parameters->value_count;
    for (size_t i = 0; i < count; i++) {
        double *values = posterior->values + i * value_count;
        transform_to_values(transform, points + i * dim, values);
        vector_copy(posterior->theta + i * length, values, length);
    }
    CLMATH_TRY(posterior_evaluate_likelihood(posterior, count, lp, err));

    for (size_t i = 0; i < count; i++) {
        double *gradient = gradients + i * dim;
        vector_copy(posterior->d_values, posterior->d_theta + i * length, length);
        memset(posterior->d_values + length, 0, (value_count - length) * sizeof(double));
        lp[i] +=
            transform_pull_back(transform, points + i * dim, posterior->values + i * value_count,
                                posterior->d_values, gradient);
        bool finite = isfinite(lp[i]);
        for (size_t k = 0; k < dim; k++)
            finite &= isfinite(gradient[k]) != 0;
        if (!finite) {
            lp[i] = -INFINITY;
            memset(gradient, 0, dim * sizeof *gradient);
        }
    }
    return CLMATH_OK;
}

/* ---- Positions ------------------------------------------------------------------------------- */

/* Each direction's step is symmetric, so the steps in reverse order are exactly the transpose, even
 * though rounding leaves the directions not quite orthogonal. */
static void stretch_along(const struct stretch *stretch, size_t index, double *vector, size_t dim) {
    const double *direction = stretch->directions + index * dim;
    vector_add(vector, stretch->gains[index] * vector_dot(direction, vector, dim), direction, dim);
}

void posterior_to_point(const struct posterior *posterior, const double *position, double *point) {
    const size_t dim = posterior->dim;
    memmove(point, position, dim * sizeof *point);
    for (size_t i = MOST_STRETCHES; i-- > 0;)
        for (size_t index = posterior->stretches[i].rank; index-- > 0;)
            stretch_along(&posterior->stretches[i], index, point, dim);
    for (size_t k = 0; k < dim; k++)
        point[k] = posterior->origin[k] + posterior->widths[k] * point[k];
}

void posterior_pull_back(const struct posterior *posterior, double *gradient) {
    for (size_t k = 0; k < posterior->dim; k++)
        gradient[k] *= posterior->widths[k];
    for (size_t i = 0; i < MOST_STRETCHES; i++)
        for (size_t index = 0; index < posterior->stretches[i].rank; index++)
            stretch_along(&posterior->stretches[i], index, gradient, posterior->dim);
}

static void add_springs(const struct posterior *posterior, const double *point, double *lp,
                        double *gradient) {
    for (size_t k = posterior->first_tied; k < posterior->dim; k++) {
        const double stretch = point[k] - posterior->origin[k];
        const double force = posterior->stiffness[k - posterior->first_tied] * stretch;
        *lp -= force * stretch / 2;
        gradient[k] -= force;
    }
}

clmath_status posterior_evaluate(struct posterior *posterior, size_t count, const double *positions,
                                 double *lp, double *gradients, clmath_error *err) {
    const size_t dim = posterior->dim;
    for (size_t first = 0; first < count; first += CLMATH_FIT_BATCH) {
        const size_t batch = MIN(count - first, CLMATH_FIT_BATCH);
        for (size_t i = 0; i < batch; i++)
            posterior_to_point(posterior, positions + (first + i) * dim,
                               posterior->points + i * dim);
        CLMATH_TRY(posterior_evaluate_points(posterior, batch, posterior->points, lp + first,
                                             gradients + first * dim, err));
        for (size_t i = first; posterior->stiffness && i < first + batch; i++)
            add_springs(posterior, posterior->points + (i - first) * dim, lp + i,
                        gradients + i * dim);
    }
    for (size_t i = 0; i < count; i++)
        posterior_pull_back(posterior, gradients + i * dim);
    return CLMATH_OK;
}

enum { PROBES = 64 };

void posterior_estimate(const struct posterior *posterior, double *estimates, double *errors) {
    const struct transform *transform = &posterior->transform;
    const size_t count = transform->parameters->value_count;
    double *point = posterior->points, *values = posterior->values;
    transform_to_values(transform, posterior->origin, estimates);
    memset(errors, 0, count * sizeof *errors);
    struct random random = random_start(0, 0);
    for (int probe = 0; probe < PROBES; probe++) {
        for (size_t k = 0; k < posterior->dim; k++)
            point[k] = random_uniform(&random) < 0.5 ? -1 : 1;
        posterior_to_point(posterior, point, point);
        transform_to_values(transform, point, values);
        for (size_t i = 0; i < count; i++)
            errors[i] += (values[i] - estimates[i]) * (values[i] - estimates[i]) / PROBES;
    }
    for (size_t i = 0; i < count; i++)
        errors[i] = sqrt(errors[i]);
}

/* ---- The information in each level ----------------------------------------------------------- */

/* In units of the predictor, and in the logarithm of the family's spread. */
#define LEVEL_NUDGE 1e-4
#define SPREAD_NUDGE 1e-2

/* Where there may be kinks, it is as long as the level was last found to be wide. */
static double level_nudge(const struct posterior *posterior, size_t term, size_t j) {
    const struct parameters *parameters = posterior->parameters;
    const double unit = parameters_unit(parameters, parameters->sd, term);
    if (!posterior_may_have_kinks(posterior))
        return LEVEL_NUDGE * unit;
    const double sd = fmin(posterior->values[parameters->sd->value + term], unit);
    return 1 / sqrt(posterior->transform.terms[term].information[j] + 1 / (sd * sd));
}

/* A row has one level of a term, so nudging all levels at once shows each one's curvature. The
 * batch is: up and down as things are, then up and down with a greater spread. A spread's
 * intercept is left alone if it has group terms, since they may make up for it. */
static clmath_status measure_class(struct posterior *posterior, size_t term, size_t first,
                                   double totals[2], clmath_error *err) {
    const struct parameters *parameters = posterior->parameters;
    const struct block *block = parameters->terms[term];
    const size_t length = parameters->theta_length, at = block->value + first;
    for (size_t i = 0; i < 4; i++) {
        double *theta = posterior->theta + i * length;
        vector_copy(theta, posterior->values, length);
        for (size_t j = 0; j < block->rows; j++)
            theta[at + j] += (i % 2 ? -1 : 1) * level_nudge(posterior, term, first + j);
        const struct block *spread = parameters->spread;
        if (i >= 2 && spread && spread->role == ROLE_OWN)
            theta[spread->value] *= exp(SPREAD_NUDGE);
        else if (i >= 2 && spread && count_terms(parameters, spread->predictor) == 0)
            theta[spread->value] += SPREAD_NUDGE;
    }
    double lp[4];
    CLMATH_TRY(posterior_evaluate_likelihood(posterior, 4, lp, err));

    for (size_t j = 0; j < block->rows; j++) {
        const double nudge = level_nudge(posterior, term, first + j);
        double information[2];
        for (size_t pair = 0; pair < 2; pair++) {
            const double *up = posterior->d_theta + 2 * pair * length + at + j;
            const double curvature = (up[length] - up[0]) / (2 * nudge);
            information[pair] = isfinite(curvature) ? fmax(curvature, 0) : 0;
            totals[pair] += information[pair];
        }
        posterior->transform.terms[term].information[first + j] = information[0];
    }
    return CLMATH_OK;
}

static void fit_blur(struct posterior *posterior, size_t term) {
    const struct parameters *parameters = posterior->parameters;
    const struct block *block = parameters->terms[term];
    const double sd = fmin(posterior->values[parameters->sd->value + term],
                           parameters_unit(parameters, parameters->sd, term));
    for (size_t j = 0; posterior->blur && j < block->count; j++)
        posterior->blur[block->value + j] =
            1 / sqrt(posterior->transform.terms[term].information[j] + 1 / (sd * sd));
}

clmath_status posterior_fit_coordinates(struct posterior *posterior, clmath_error *err) {
    double *point = posterior->origin;
    struct transform *transform = &posterior->transform;
    transform_anchor_gaps(transform, point);
    transform_to_values(transform, point, posterior->values);
    for (size_t term = 0; term < posterior->parameters->term_count; term++) {
        const struct block *block = posterior->parameters->terms[term];
        double totals[2] = { 0 };
        for (size_t first = 0; first < block->count; first += block->rows)
            CLMATH_TRY(measure_class(posterior, term, first, totals, err));

        struct centring *centring = &transform->terms[term];
        const double power = log(totals[1] / totals[0]) / SPREAD_NUDGE;
        centring->power = isfinite(power) ? fmin(fmax(power, -2), 2) : 0;
        transform_anchor_term(transform, term, posterior->values, point);
        fit_blur(posterior, term);
    }
    return CLMATH_OK;
}
