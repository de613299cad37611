#include "client/fit/posterior/transform.h"

#include "client/fit/sampler/vector.h"
#include "proto/memory.h"

#include <math.h>

static double softplus(double t) {
    return fmax(t, 0) + log1p(exp(-fabs(t)));
}

/* ---- Bounds ---------------------------------------------------------------------------------- */

static const struct bounds unbounded = { -INFINITY, INFINITY };

/* A value that rises or falls with its coordinate, and the derivatives by that. */
struct bounded {
    double value, slope, log_slope, d_log_slope;
};

static struct bounded bound(struct bounds bounds, double t) {
    if (!bounds_count(bounds))
        return (struct bounded){ t, 1 };
    if (isinf(bounds.upper))
        return (struct bounded){ bounds.lower + exp(t), exp(t), t, 1 };
    if (isinf(bounds.lower))
        return (struct bounded){ bounds.upper - exp(-t), exp(-t), -t, -1 };
    const double width = bounds.upper - bounds.lower;
    const double below = 1 / (1 + exp(-t)), above = 1 / (1 + exp(t));
    return (struct bounded){ t < 0 ? bounds.lower + width * below : bounds.upper - width * above,
                             width * below * above, -softplus(t) - softplus(-t), above - below };
}

static double unbound(struct bounds bounds, double value) {
    if (!bounds_count(bounds))
        return value;
    return (isinf(bounds.lower) ? 0 : log(value - bounds.lower)) -
           (isinf(bounds.upper) ? 0 : log(bounds.upper - value));
}

/* Turns a derivative by the value into one by t, with the log Jacobian's, and returns that log. */
static double pull_back(struct bounded bounded, double *derivative) {
    *derivative = *derivative * bounded.slope + bounded.d_log_slope;
    return bounded.log_slope;
}

/* ---- Walls ----------------------------------------------------------------------------------- */

static struct bounded along_wall(const struct wall *wall, double t) {
    const double fast = wall->reach / 2, logistic = 1 / (1 + exp(-t));
    const double slope = wall->thickness + fast * logistic;
    const double distance =
        wall->thickness * (t + log(fast / wall->thickness)) + fast * softplus(t);
    return (struct bounded){ wall->place + wall->side * distance, wall->side * slope, log(slope),
                             fast * logistic * (1 - logistic) / slope };
}

/* ---- Group terms ----------------------------------------------------------------------------- */

/* The two coordinates on which the others depend, or the derivatives by them. */
struct centring_scales {
    double t, log_spread;
};

/* As if no level had data, with the logarithm of the sd. */
static void centring_reset(struct centring *centring) {
    for (size_t j = 0; j < centring->count; j++)
        centring->information[j] = centring->pull[j] = 0;
    centring->power = 0;
    centring->knee = centring->bend = 1;
}

/* A prior may bound an sd further, which then has the usual coordinate of such a value. */
static bool has_knee(const struct centring *centring) {
    return centring->bounds.lower == 0 && isinf(centring->bounds.upper);
}

static double sd_at(const struct centring *centring, struct centring_scales scales) {
    if (!has_knee(centring))
        return bound(centring->bounds, scales.t).value;
    return centring->knee * expm1(centring->bend * softplus(scales.t));
}

double centring_coordinate(const struct centring *centring, double sd) {
    if (!has_knee(centring))
        return unbound(centring->bounds, bounds_inside(centring->bounds, sd, sd / 100));
    const double softened = log1p(sd / centring->knee) / centring->bend;
    return softened + log(-expm1(-softened));
}

double centring_log_rate(const struct centring *centring, double sd) {
    if (!has_knee(centring))
        return bound(centring->bounds, centring_coordinate(centring, sd)).slope / sd;
    const double logistic = exp(-softplus(-centring_coordinate(centring, sd)));
    return (centring->knee + sd) / sd * centring->bend * logistic;
}

static double gain_at(const struct centring *centring, struct centring_scales scales) {
    return exp(centring->power * (scales.log_spread - centring->log_spread));
}

/* Returns the sd. */
static double centring_to_values(const struct centring *centring, struct centring_scales scales,
                                 const double *z, double *u) {
    const double gain = gain_at(centring, scales), sd = sd_at(centring, scales),
                 prior = 1 / (sd * sd);
    for (size_t j = 0; j < centring->count; j++) {
        const double variance = 1 / (gain * centring->information[j] + prior);
        u[j] = gain * centring->pull[j] * variance + sqrt(variance) * z[j];
    }
    return sd;
}

/* The log of the prior of u and of the Jacobian. `d_u` and `d_sd` are the gradient of the rest of
 * the posterior. It sets `d_z` and *d_scales to that of the whole. */
static double centring_pull_back(const struct centring *centring, struct centring_scales scales,
                                 const double *z, const double *d_u, double d_sd, double *d_z,
                                 struct centring_scales *d_scales) {
    const double gain = gain_at(centring, scales), sd = sd_at(centring, scales),
                 prior = 1 / (sd * sd);
    double lp = 0, d_log_sd = 0, d_log_gain = 0;
    for (size_t j = 0; j < centring->count; j++) {
        const double information = gain * centring->information[j];
        const double variance = 1 / (information + prior), width = sqrt(variance);
        const double mean = gain * centring->pull[j] * variance, u = mean + width * z[j];
        lp += (log(variance * prior) - u * u * prior) / 2;

        const double slope = d_u[j] - u * prior;
        const double d_precision = -variance * (slope * (mean + width * z[j] / 2) + 0.5);
        d_z[j] = slope * width;
        d_log_sd += prior * (u * u - 2 * d_precision) - 1;
        d_log_gain += d_precision * information + slope * mean;
    }

    d_scales->log_spread = centring->power * d_log_gain;
    if (!has_knee(centring)) {
        d_scales->t = d_sd + d_log_sd / sd;
        return lp + pull_back(bound(centring->bounds, scales.t), &d_scales->t);
    }
    /* The sd grows with t at the rate (knee + sd) bend logistic(t). */
    const double logistic = exp(-softplus(-scales.t)), rate = centring->bend * logistic;
    d_scales->t = (d_sd + d_log_sd / sd) * (centring->knee + sd) * rate + rate + (1 - logistic);
    return lp + log((centring->knee + sd) * rate);
}

/* Fits the rest to the information and its power, which were measured at these values. Returns
 * their t, and their z is 0. */
static double centring_anchor(struct centring *centring, const double *u, double sd,
                              double log_spread) {
    double sum = 0, squares = 0;
    for (size_t j = 0; j < centring->count; j++) {
        centring->pull[j] = u[j] * (centring->information[j] + 1 / (sd * sd));
        sum += centring->information[j];
        squares += centring->information[j] * centring->information[j];
    }
    centring->log_spread = log_spread;
    /* A move of the intercept is made up for by all u together. Where that takes z further than its
     * own spread does, a width that followed the family's spread would bend this long ridge. */
    const double count = (double)centring->count, ridge = sum * sd * sd / count;
    centring->power *= fmin(2 * count / ridge, 1);
    /* The data cannot tell an sd below squares^(-1/4) from 0. The tail starts at half of that. */
    const bool is_informed = isnormal(squares);
    centring->knee = is_informed ? sqrt(sum / squares) : 1;
    centring->bend = is_informed ? pow(squares, -0.25) / 2 / centring->knee : 1;
    return centring_coordinate(centring, sd);
}

static struct centring_scales term_scales(const struct transform *transform, size_t term,
                                          const double *point) {
    const struct block *spread = transform->parameters->spread;
    return (struct centring_scales){ point[transform->parameters->sd->coordinate + term],
                                     spread ? point[spread->coordinate] : 0 };
}

static double pull_back_terms(const struct transform *transform, const double *point,
                              const double *d_values, double *gradient) {
    const struct parameters *parameters = transform->parameters;
    double lp = 0;
    for (size_t term = 0; term < parameters->term_count; term++) {
        const struct block *block = parameters->terms[term];
        struct centring_scales d_scales;
        lp += centring_pull_back(&transform->terms[term], term_scales(transform, term, point),
                                 point + block->coordinate, d_values + block->value,
                                 d_values[parameters->sd->value + term],
                                 gradient + block->coordinate, &d_scales);
        gradient[parameters->sd->coordinate + term] = d_scales.t;
        if (parameters->spread)
            gradient[parameters->spread->coordinate] += d_scales.log_spread;
    }
    return lp;
}

void transform_anchor_term(struct transform *transform, size_t term, const double *values,
                           double *point) {
    const struct block *block = transform->parameters->terms[term], *sd = transform->parameters->sd;
    point[sd->coordinate + term] =
        centring_anchor(&transform->terms[term], values + block->value, values[sd->value + term],
                        term_scales(transform, term, point).log_spread);
    memset(point + block->coordinate, 0, block->count * sizeof *point);
}

/* ---- Cut points ------------------------------------------------------------------------------ */

/* Their bounds apply last, and so keep their order. */
static struct bounds cut_bounds(const struct transform *transform) {
    const struct block *cuts = transform->parameters->cuts;
    return cuts->count ? priors_at(transform->priors, cuts, 0)->bounds : unbounded;
}

/* The cut points come with the gaps' coordinates in their places. */
static void add_up_gaps(const struct transform *transform, double *cuts) {
    const struct parameters *parameters = transform->parameters;
    for (size_t i = parameters->middle_cut + 1; i < parameters->cuts->count; i++)
        cuts[i] = cuts[i - 1] + transform->knees[i] * softplus(cuts[i]);
    for (size_t i = parameters->middle_cut; i-- > 0;)
        cuts[i] = cuts[i + 1] - transform->knees[i] * softplus(cuts[i]);
    for (size_t i = 0; i < parameters->cuts->count; i++)
        cuts[i] = bound(cut_bounds(transform), cuts[i]).value;
}

/* Turns the gradient by the cut points into that by their coordinates. Returns the log Jacobian. */
static double pull_back_gaps(const struct transform *transform, const double *t, const double *cuts,
                             double *d_cuts) {
    const size_t count = transform->parameters->cuts->count;
    const size_t middle = transform->parameters->middle_cut;
    const struct bounds bounds = cut_bounds(transform);
    double lp = 0;
    for (size_t i = 0; i < count; i++)
        lp += pull_back(bound(bounds, unbound(bounds, cuts[i])), &d_cuts[i]);
    for (size_t i = count; i > middle + 1; i--)
        d_cuts[i - 2] += d_cuts[i - 1];
    for (size_t i = 0; i < middle; i++)
        d_cuts[i + 1] += d_cuts[i];
    for (size_t i = 0; i < count; i++) {
        if (i == middle)
            continue;
        const double log_logistic = -softplus(-t[i]), logistic = exp(log_logistic);
        d_cuts[i] *= (i < middle ? -1 : 1) * transform->knees[i] * logistic;
        d_cuts[i] += 1 - logistic;
        lp += log_logistic;
    }
    return lp;
}

void transform_anchor_gaps(struct transform *transform, double *point) {
    const struct parameters *parameters = transform->parameters;
    for (size_t i = 0; parameters->cuts && i < parameters->cuts->count; i++) {
        if (i == parameters->middle_cut)
            continue;
        transform->knees[i] *= softplus(point[parameters->cuts->coordinate + i]) / M_LN2;
        point[parameters->cuts->coordinate + i] = 0;
    }
}

/* ---- All blocks ------------------------------------------------------------------------------ */

clmath_status transform_init(struct transform *transform, const struct priors *priors,
                             clmath_error *err) {
    const struct parameters *parameters = priors->parameters;
    *transform = (struct transform){ parameters, priors,
                                     calloc(parameters->term_count + 1, sizeof(struct centring)),
                                     vector_new(parameters->cuts ? parameters->cuts->count : 0),
                                     .centres = vector_new(parameters->theta_length) };
    bool allocated = transform->terms && transform->knees && transform->centres;
    for (size_t term = 0; allocated && term < parameters->term_count; term++) {
        const size_t count = parameters->terms[term]->count;
        transform->terms[term] =
            (struct centring){ count, vector_new(count), vector_new(count),
                               .bounds = priors_at(priors, parameters->sd, term)->bounds };
        allocated = transform->terms[term].information && transform->terms[term].pull;
    }
    return ALLOCATED(allocated, err);
}

void transform_clear(struct transform *transform) {
    for (size_t term = 0; transform->terms && term < transform->parameters->term_count; term++) {
        free(transform->terms[term].information);
        free(transform->terms[term].pull);
    }
    free(transform->terms);
    free(transform->knees);
    free(transform->walls);
    free(transform->centres);
}

/* Whether a block's values each follow from one coordinate, but for a shift or the gaps. */
static bool is_plain(const struct block *block) {
    return block->role != ROLE_LEVELS && block->role != ROLE_SD;
}

static struct bounds bounds_at(const struct transform *transform, const struct block *block,
                               size_t i) {
    return block->role == ROLE_LEVELS ? unbounded : priors_at(transform->priors, block, i)->bounds;
}

static struct bounds own_bounds(const struct transform *transform, const struct block *block,
                                size_t i) {
    return block->role == ROLE_CUTS ? unbounded : bounds_at(transform, block, i);
}

/* The values that make up for the columns' centres: one for each class, added with this sign. */
struct shifted {
    size_t value, count;
    double sign;
    size_t first, columns; /* of the coefficients, which each class has after the one before */
};

static struct shifted shifted_values(const struct transform *transform, size_t number) {
    const struct parameters *parameters = transform->parameters;
    const struct predictor *it = &parameters->predictors[number];
    const struct block *block = it->cuts && it->cuts->count > 0 ? it->cuts : it->alpha;
    if (!block || bounds_count(bounds_at(transform, block, 0)))
        return (struct shifted){ 0 };
    if (block == it->cuts)
        return (struct shifted){ block->value + parameters->middle_cut, 1, 1, it->beta->value,
                                 it->beta->rows };
    return (struct shifted){ block->value, block->count, -1, it->beta->value, it->beta->rows };
}

static double guess_value(const struct transform *transform, const struct block *block, size_t i,
                          double unit) {
    const struct bounds bounds = bounds_at(transform, block, i);
    switch (block->role) {
    case ROLE_ALPHA:
        return bounds_inside(bounds, block->predictor->centre, unit);
    case ROLE_CUTS:
        return bounds_inside(bounds, parameters_even_cut(transform->parameters, i), unit);
    case ROLE_BETA:
        return bounds_inside(bounds, 0, unit / 10);
    case ROLE_LEVELS:
        return 0;
    default:
        return bounds_inside(bounds, unit, unit);
    }
}

void transform_guess(struct transform *transform, double *point, double *widths) {
    const struct parameters *parameters = transform->parameters;
    for (size_t term = 0; term < parameters->term_count; term++)
        centring_reset(&transform->terms[term]);
    FOR_EACH_BLOCK (block, parameters) {
        for (size_t i = 0; i < block->count; i++) {
            const struct bounds bounds = bounds_at(transform, block, i);
            const double unit = parameters_unit(parameters, block, i % block->rows);
            point[block->coordinate + i] = unbound(bounds, guess_value(transform, block, i, unit));
            widths[block->coordinate + i] =
                block->role == ROLE_LEVELS
                    ? 1
                    : (bounds_count(bounds) ? 1 : unit) / sqrt(parameters->weight);
            if (block->role == ROLE_BETA)
                transform->centres[block->value + i] =
                    parameters->x_centre[parameters_column(block, i)];
        }
    }
    for (size_t i = 0; parameters->cuts && i < parameters->cuts->count; i++) {
        if (i == parameters->middle_cut)
            continue;
        const size_t inner = i < parameters->middle_cut ? i + 1 : i - 1;
        transform->knees[i] =
            fabs(parameters_even_cut(parameters, i) - parameters_even_cut(parameters, inner)) /
            M_LN2;
        point[parameters->cuts->coordinate + i] = 0;
    }
}

void transform_start_walls(struct transform *transform, double *point, double *widths) {
    /* The rows behind a wall tell nothing of the intercept. */
    FOR_EACH_WALL (wall, transform) {
        point[wall->coordinate] = widths[wall->coordinate] = 1;
        transform->centres[wall->value] = 0;
    }
}

void transform_to_values(const struct transform *transform, const double *point, double *values) {
    const struct parameters *parameters = transform->parameters;
    FOR_EACH_BLOCK (block, parameters) {
        for (size_t i = 0; is_plain(block) && i < block->count; i++)
            values[block->value + i] =
                bound(own_bounds(transform, block, i), point[block->coordinate + i]).value;
    }
    FOR_EACH_WALL (wall, transform)
        values[wall->value] = along_wall(wall, point[wall->coordinate]).value;
    for (size_t p = 0; p < parameters->predictor_count; p++) {
        const struct shifted it = shifted_values(transform, p);
        for (size_t c = 0, at = it.first; c < it.count; c++, at += it.columns)
            values[it.value + c] +=
                it.sign * vector_dot(transform->centres + at, values + at, it.columns);
    }
    if (parameters->cuts)
        add_up_gaps(transform, values + parameters->cuts->value);
    for (size_t term = 0; term < parameters->term_count; term++)
        values[parameters->sd->value + term] = centring_to_values(
            &transform->terms[term], term_scales(transform, term, point),
            point + parameters->terms[term]->coordinate, values + parameters->terms[term]->value);
}

double transform_pull_back(const struct transform *transform, const double *point,
                           const double *values, double *d_values, double *gradient) {
    const struct parameters *parameters = transform->parameters;
    const struct block *cuts = parameters->cuts;
    double lp = priors_log(transform->priors, values, d_values);
    if (cuts)
        lp += pull_back_gaps(transform, point + cuts->coordinate, values + cuts->value,
                             d_values + cuts->value);
    for (size_t p = 0; p < parameters->predictor_count; p++) {
        const struct shifted it = shifted_values(transform, p);
        for (size_t c = 0, at = it.first; c < it.count; c++, at += it.columns)
            vector_add(d_values + at, it.sign * d_values[it.value + c], transform->centres + at,
                       it.columns);
    }
    FOR_EACH_WALL (wall, transform)
        lp += pull_back(along_wall(wall, point[wall->coordinate]), &d_values[wall->value]);
    FOR_EACH_BLOCK (block, parameters) {
        for (size_t i = 0; is_plain(block) && i < block->count; i++) {
            const size_t at = block->coordinate + i;
            gradient[at] = d_values[block->value + i];
            lp += pull_back(bound(own_bounds(transform, block, i), point[at]), &gradient[at]);
        }
    }
    return lp + pull_back_terms(transform, point, d_values, gradient);
}
