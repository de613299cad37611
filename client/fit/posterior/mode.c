/* Rounds of measuring the curvature and climbing with L-BFGS in the coordinates that it whitens.
 * The group terms' sds are held during a climb, and move between climbs towards their marginal
 * mode. Nothing here depends on the seed. */
#include "client/fit/posterior/mode.h"

#include "client/common/locale.h"
#include "client/common/text.h"
#include "client/fit/posterior/curvature.h"
#include "client/fit/posterior/walls.h"
#include "client/fit/sampler/random.h"
#include "client/fit/sampler/vector.h"
#include "proto/macros.h"
#include "proto/memory.h"

#include <float.h>
#include <math.h>

enum { MOST_STEPS = 60, MOST_HALVINGS = 60, MEMORY = 8 };

struct aim {
    double near; /* the squared distance from the mode, in widths, that is near enough */
    int most_rounds;
    bool moves_sds;
    double sds_below; /* by how many widths they stay under their marginal mode */
    /* Where the curvature is costly, there are brief rounds, and then these thorough ones. */
    int most_brief_rounds, most_costly_rounds;
};

/* The intercept narrows with a term's sd. Coordinates that suit a low sd only slow the sampler at a
 * high one, whereas the reverse makes it diverge. */
static const struct aim aims[] = {
    [MODE_NEAR] = { 0.05, 30, true, 2, 20, 3 },    [MODE_SKETCH] = { 0.05, 30, true, 2, 20, 0 },
    [MODE_EXACT] = { 1e-4, 30, true, 0, 6, 0 },    [MODE_ROUGH] = { 10, 4, false, 0, 4, 0 },
    [MODE_SURVEY] = { 0.05, 20, false, 0, 10, 0 },
};

/* Among many coordinates, this squared distance for each is near enough to measure at. */
#define NEAR_FOR_EACH 1e-3

/* At a kink the gradient never gets small, so a climb that gains less than this has arrived. */
#define GAIN_AT_KINKS 0.02

/* The stiffness of a spring that holds its coordinate still. */
#define RIGID 1e12

/* Residuals this much smaller than the response are rounding errors. */
#define ROUNDING 1e-14

/* Rows that are fitted exactly pin a coefficient down to this, in what a usual row tells of it. A
 * search may lose its way before that, from the second on. */
#define PINNED 1e-11
#define NEARLY_PINNED 1e-3

/* ---- Climbing -------------------------------------------------------------------------------- */

struct climb {
    size_t dim;
    double lp;
    double least_gain; /* that a step is tried for */
    double *position, *gradient, *direction, *trial, *trial_gradient;
    double *moves, *turns; /* the last steps, and by how much each lessened the gradient */
    size_t pairs;          /* how many there have been */
};

static double *pair_of(const struct climb *climb, double *vectors, size_t age) {
    return vectors + (climb->pairs - 1 - age) % MEMORY * climb->dim;
}

static void choose_direction(struct climb *climb) {
    const size_t dim = climb->dim, remembered = MIN(climb->pairs, MEMORY);
    double *direction = climb->direction, shares[MEMORY], overlaps[MEMORY];
    vector_copy(direction, climb->gradient, dim);
    for (size_t age = 0; age < remembered; age++) {
        const double *move = pair_of(climb, climb->moves, age);
        const double *turn = pair_of(climb, climb->turns, age);
        overlaps[age] = vector_dot(move, turn, dim);
        shares[age] = vector_dot(move, direction, dim) / overlaps[age];
        vector_add(direction, -shares[age], turn, dim);
    }
    if (remembered > 0) {
        const double *turn = pair_of(climb, climb->turns, 0);
        vector_scale(direction, overlaps[0] / vector_dot(turn, turn, dim), direction, dim);
    }
    for (size_t age = remembered; age-- > 0;) {
        const double back = vector_dot(pair_of(climb, climb->turns, age), direction, dim);
        vector_add(direction, shares[age] - back / overlaps[age], pair_of(climb, climb->moves, age),
                   dim);
    }
}

static void move_to_trial(struct climb *climb, double lp) {
    const size_t dim = climb->dim;
    double *move = climb->direction, *turn = climb->gradient;
    vector_add(turn, -1, climb->trial_gradient, dim);
    if (vector_dot(move, turn, dim) > 0) {
        climb->pairs++;
        vector_copy(pair_of(climb, climb->moves, 0), move, dim);
        vector_copy(pair_of(climb, climb->turns, 0), turn, dim);
    }
    vector_copy(climb->position, climb->trial, dim);
    vector_copy(climb->gradient, climb->trial_gradient, dim);
    climb->lp = lp;
}

/* Halves the step until it gains a fair part of what the slope promises. */
static clmath_status take_step(struct climb *climb, struct posterior *posterior, bool *moved,
                               clmath_error *err) {
    const size_t dim = climb->dim;
    choose_direction(climb);
    *moved = false;
    for (int halvings = 0; !*moved && halvings < MOST_HALVINGS; halvings++) {
        const double promise = vector_dot(climb->gradient, climb->direction, dim);
        if (promise < climb->least_gain)
            break;
        double lp;
        vector_copy(climb->trial, climb->position, dim);
        vector_add(climb->trial, 1, climb->direction, dim);
        CLMATH_TRY(posterior_evaluate(posterior, 1, climb->trial, &lp, climb->trial_gradient, err));
        *moved = lp - climb->lp > 0.1 * promise;
        if (*moved)
            move_to_trial(climb, lp);
        else
            vector_scale(climb->direction, 0.5, climb->direction, dim);
    }
    return CLMATH_OK;
}

static bool is_near(const struct climb *climb, double squared_distance) {
    return vector_dot(climb->gradient, climb->gradient, climb->dim) < squared_distance;
}

/* *moved is false if the origin was near the mode already, or no step leads up from it. */
static clmath_status move_origin(struct posterior *posterior, double near, bool *moved,
                                 clmath_error *err) {
    const size_t dim = posterior->dim;
    *moved = false;
    CLMATH_CLEANUP(clmath_freep) double *room = vector_new((5 + 2 * MEMORY) * dim);
    CLMATH_TRY(ALLOCATED(room, err));
    const bool has_kinks = posterior_may_have_kinks(posterior);
    struct climb climb = { .dim = dim,
                           .least_gain = has_kinks ? GAIN_AT_KINKS / 100 : -INFINITY,
                           .position = room,
                           .gradient = room + dim,
                           .direction = room + 2 * dim,
                           .trial = room + 3 * dim,
                           .trial_gradient = room + 4 * dim,
                           .moves = room + 5 * dim,
                           .turns = room + (5 + MEMORY) * dim };
    CLMATH_TRY(posterior_evaluate(posterior, 1, climb.position, &climb.lp, climb.gradient, err));
    if (!isfinite(climb.lp))
        return likelihood_explain(posterior->likelihood, posterior->theta,
                                  "the posterior is zero where the data suggest starting", err);

    const double first_lp = climb.lp;
    bool rising = !is_near(&climb, near);
    for (int steps = 0; rising && steps < MOST_STEPS && !is_near(&climb, near / 100); steps++) {
        CLMATH_TRY(take_step(&climb, posterior, &rising, err));
        *moved |= rising;
    }
    *moved &= !has_kinks || climb.lp - first_lp > GAIN_AT_KINKS;
    posterior_to_point(posterior, climb.position, climb.trial);
    vector_copy(posterior->origin, climb.trial, dim);
    return CLMATH_OK;
}

/* ---- The group terms' sds -------------------------------------------------------------------- */

/* The joint posterior is no guide to these. Its mode is in the neck of the funnel, the more surely
 * the more rows there are, or the more of a term another term or a column could stand in for.
 *
 * In Laplace's approximation, the marginal posterior's slope in log sd is the prior's, plus the sum
 * of (u / sd)^2 at the mode, less the number of levels that the data determine (MacKay, 1992). A
 * level counts for 1 less its posterior variance over sd^2. That needs the inverse of the Hessian,
 * whose trace is estimated from random signs and conjugate gradients. */

enum { PROBES = CURVATURE_BATCH, MOST_ITERATIONS = 200, BISECTIONS = 30 };

/* Of a squared residual, in levels. */
#define SOLVED 1e-3

/* Beyond this many levels, an sd varies too little for its low side to matter much. */
#define FEW_LEVELS 16

/* The most that one move multiplies an sd by. */
#define LONGEST_MOVE 10.0

/* The sum of b' H^-1 b over the probes b, which are the first residuals and are spoilt. */
static clmath_status solve(struct posterior *posterior, double *residuals, double *sum,
                           clmath_error *err) {
    const size_t dim = posterior->dim;
    CLMATH_CLEANUP(clmath_freep) double *directions = vector_new(2 * PROBES * dim);
    CLMATH_TRY(ALLOCATED(directions, err));
    double *products = directions + PROBES * dim;
    vector_copy(directions, residuals, PROBES * dim);
    *sum = 0;
    for (int i = 0, unsolved = PROBES; unsolved > 0 && i < MOST_ITERATIONS; i++) {
        CLMATH_TRY(curvature_multiply(posterior, PROBES, directions, products, err));
        unsolved = 0;
        for (size_t at = 0; at < PROBES * dim; at += dim) {
            const double before = vector_dot(residuals + at, residuals + at, dim);
            const double length = before / vector_dot(directions + at, products + at, dim);
            if (!(length > 0 && isfinite(length)))
                continue;
            *sum += length * before;
            vector_add(residuals + at, -length, products + at, dim);
            const double after = vector_dot(residuals + at, residuals + at, dim);
            vector_scale(directions + at, after / before, directions + at, dim);
            vector_add(directions + at, 1, residuals + at, dim);
            unsolved += after > SOLVED;
        }
    }
    return CLMATH_OK;
}

/* What the data say of a term's sd. */
struct evidence {
    struct posterior *posterior; /* whose values are those of the origin, but for this sd */
    size_t value;
    double sd;
    double squares;    /* of u / sd */
    double determined; /* levels */
    double alone;      /* as many as would be, if all else were known */
    double share;      /* how far a typical one is determined, from 0 to 1 */
};

static clmath_status weigh(struct posterior *posterior, size_t term, struct evidence *out,
                           clmath_error *err) {
    const struct transform *transform = &posterior->transform;
    const struct parameters *parameters = transform->parameters;
    const struct block *block = parameters->terms[term];
    const size_t dim = posterior->dim;
    CLMATH_CLEANUP(clmath_freep) double *probes = vector_new(PROBES * dim);
    CLMATH_TRY(ALLOCATED(probes, err));

    transform_to_values(transform, posterior->origin, posterior->values);
    const double *u = posterior->values + block->value;
    const double sd = posterior->values[parameters->sd->value + term];
    *out = (struct evidence){ posterior, parameters->sd->value + term, sd,
                              vector_dot(u, u, block->count) / (sd * sd) };
    struct random random = random_start(0, (uint32_t)term);
    for (size_t j = 0; j < block->count; j++) {
        const double odds = transform->terms[term].information[j] * sd * sd;
        const double share = odds / (1 + odds), du_over_sd = 1 / sqrt(1 + odds);
        out->alone += share;
        out->share += share * share;
        for (size_t i = 0; i < PROBES; i++)
            probes[i * dim + block->coordinate + j] =
                random_uniform(&random) < 0.5 ? -du_over_sd : du_over_sd;
    }
    out->share = out->alone > 0 ? out->share / out->alone : 0;

    for (size_t i = 0; i < PROBES; i++)
        posterior_pull_back(posterior, probes + i * dim);
    double undetermined;
    CLMATH_TRY(solve(posterior, probes, &undetermined, err));
    out->determined = fmin(fmax((double)block->count - undetermined / PROBES, 0), out->alone);
    return CLMATH_OK;
}

/* By log sd, after that has moved. Away from the present sd, it takes all levels to be alike. */
static double slope_after(const struct evidence *evidence, double move) {
    const double sd = evidence->sd * exp(move), growth = exp(2 * move);
    const double damping = 1 / (1 + evidence->share * (growth - 1));
    const struct posterior *posterior = evidence->posterior;
    const struct bounds bounds = priors_of_value(posterior->priors, evidence->value)->bounds;
    if (sd <= bounds.lower || sd >= bounds.upper)
        return sd <= bounds.lower ? 1 : -1;
    posterior->values[evidence->value] = sd;
    posterior->d_values[evidence->value] = 0;
    priors_log(posterior->priors, posterior->values, posterior->d_values);
    return growth * damping * (evidence->squares * damping - evidence->determined) + 1 +
           sd * posterior->d_values[evidence->value];
}

/* The move of log sd to `below` widths under the summit, or 0 if it is about there. */
static double choose_move(const struct evidence *evidence, double below) {
    double low = -log(LONGEST_MOVE), high = -low;
    for (int i = 0; i < BISECTIONS; i++)
        *(slope_after(evidence, (low + high) / 2) > 0 ? &low : &high) = (low + high) / 2;
    const double width = 1 / sqrt(2 * evidence->share * evidence->determined + 2);
    const double move = low - below * width;
    return fabs(move) > 0.5 * width + 0.01 ? move : 0;
}

/* The origin has to be the mode given the sds, with the coordinates fitted there. Moves each sd
 * that is not yet near `below` widths under its mode, and says whether there was one. `stiffness`
 * gets, for each sd's coordinate, the curvature that the posterior has on average but lacks at the
 * origin. */
static clmath_status move_sds(struct posterior *posterior, double below, double *stiffness,
                              bool *moved, clmath_error *err) {
    const struct transform *transform = &posterior->transform;
    const size_t terms = transform->parameters->term_count;
    CLMATH_CLEANUP(clmath_freep) double *targets = vector_new(terms);
    CLMATH_TRY(ALLOCATED(targets, err));
    double *coordinates = posterior->origin + posterior->dim - terms;
    *moved = false;
    for (size_t term = 0; term < terms; term++) {
        struct evidence evidence;
        CLMATH_TRY(weigh(posterior, term, &evidence, err));
        const struct centring *centring = &transform->terms[term];
        const double move =
            choose_move(&evidence, below * fmin(FEW_LEVELS / (double)centring->count, 1));
        const double rate = centring_log_rate(centring, evidence.sd);
        targets[term] = centring_coordinate(centring, evidence.sd * exp(move));
        stiffness[term] = 2 * (evidence.alone - evidence.determined) * rate * rate;
        /* A bound may leave it nowhere to go. */
        *moved |= move != 0 && fabs(targets[term] - coordinates[term]) > 1e-9;
    }
    if (*moved)
        vector_copy(coordinates, targets, terms);
    return CLMATH_OK;
}

/* ---- Rounds ---------------------------------------------------------------------------------- */

/* Without a summit, the family's parameters run on until rounding stops them. */
static clmath_status check_own_parameters(const struct posterior *posterior, clmath_error *err) {
    const struct parameters *parameters = posterior->parameters;
    FOR_EACH_BLOCK (block, parameters) {
        const clmath_predictor *given = block->predictor->given;
        const bool is_log_scale = block->role == ROLE_ALPHA && given->role == CLMATH_ROLE_SCALE;
        if (!(is_log_scale || (block->role == ROLE_OWN && isfinite(block->bounds.lower))) ||
            bounds_count(priors_at(posterior->priors, block, 0)->bounds) != !is_log_scale)
            continue;
        const struct predictor *first = parameters->predictors;
        const double size =
            hypot(is_log_scale ? first->unit : parameters_unit(parameters, block, 0),
                  block->meaning == CLMATH_ROLE_OTHER ? 0 : first->centre);
        const double offset =
            is_log_scale ? posterior->likelihood->offsets[block->predictor - first].mean : 0;
        const double ratio = exp(posterior->origin[block->coordinate] + offset) / size;
        const char *name = is_log_scale ? given->name : block->name;
        if (ratio < ROUNDING || ratio > 1 / (ROUNDING * ROUNDING))
            return clmath_fail(err, CLMATH_E_DOMAIN,
                               "%s runs off to %s: the model fits the response exactly, as when "
                               "that is constant or a column repeats it, or else %s needs a "
                               "tighter prior",
                               name, ratio < 1 ? number_format(block->centre).text : "infinity",
                               block->name);
    }
    return CLMATH_OK;
}

/* A definition's units are not known yet, so only rounding counts there. */
static bool is_pinned(const struct posterior *posterior, double limit) {
    const struct parameters *parameters = posterior->parameters;
    const double share =
        parameters_are_of_definition(parameters) ? 0 : limit / sqrt(parameters->weight);
    FOR_EACH_BLOCK (block, parameters) {
        if (block->predictor != parameters->predictors ||
            (block->role != ROLE_ALPHA && block->role != ROLE_BETA))
            continue;
        for (size_t i = 0, k = block->coordinate; i < block->count; i++, k++)
            if (posterior->widths[k] < fmax(share * parameters_unit(parameters, block, i),
                                            DBL_EPSILON * fabs(posterior->origin[k])))
                return true;
    }
    return false;
}

/* The name of a dummy that has a single row, or NULL. */
static const char *find_lone_level(const struct posterior *posterior, const struct block *beta) {
    const struct likelihood *likelihood = posterior->likelihood;
    for (size_t k = 0; k < beta->rows; k++) {
        const struct moment x = likelihood->x[parameters_column(beta, k)];
        if (moment_is_dummy(x) && round(x.mean * (double)likelihood->rows) == 1)
            return parameters_row_label(posterior->parameters, beta, k);
    }
    return NULL;
}

/* The first predictor of a scale or a precision that has columns, or NULL. */
static const struct predictor *find_varying_spread(const struct parameters *parameters) {
    for (size_t p = 1; p < parameters->predictor_count; p++) {
        const struct predictor *it = &parameters->predictors[p];
        if (it->beta->rows > 0 && it->given->link == CLMATH_LINK_LOG &&
            it->given->role != CLMATH_ROLE_DEGREES)
            return it;
    }
    return NULL;
}

/* Whether the density overflows within a small part of a width. */
static clmath_status is_at_cliff(struct posterior *posterior, bool *out, clmath_error *err) {
    const size_t dim = posterior->dim;
    CLMATH_CLEANUP(clmath_freep) double *direction = vector_new(2 * dim);
    CLMATH_TRY(ALLOCATED(direction, err));
    for (size_t k = 0; k < dim; k++)
        direction[k] = 1;
    CLMATH_TRY(curvature_multiply(posterior, 1, direction, direction + dim, err));
    *out = !isfinite(vector_dot(direction, direction + dim, dim));
    return CLMATH_OK;
}

/* A spread may run off in a few rows alone, into a funnel that no chain can leave. */
static clmath_status check_exact_rows(struct posterior *posterior, bool is_flat,
                                      clmath_error *err) {
    const struct predictor *spread = find_varying_spread(posterior->parameters);
    if (!spread || !is_pinned(posterior, NEARLY_PINNED))
        return CLMATH_OK;
    bool is_stuck = is_flat || is_pinned(posterior, PINNED);
    if (!is_stuck)
        CLMATH_TRY(is_at_cliff(posterior, &is_stuck, err));
    if (!is_stuck)
        return CLMATH_OK;
    const char *name = spread->given->name, *level = find_lone_level(posterior, spread->beta);
    return clmath_fail(err, CLMATH_E_DOMAIN,
                       "%s runs off in rows that the model fits exactly: %s has one row%s. "
                       "Merge such levels, or give %s a simpler formula or tighter priors",
                       name, level ? text_excerpt(level).text : "perhaps a level",
                       level ? "" : ", or equal responses", name);
}

/* The sampler compares log densities that differ by about 1. */
static clmath_status check_digits(struct posterior *posterior, clmath_error *err) {
    double lp;
    CLMATH_TRY(
        posterior_evaluate_points(posterior, 1, posterior->origin, &lp, posterior->points, err));
    IN_PLAIN_LOCALE;
    if (fabs(lp) * DBL_EPSILON > 1)
        return clmath_fail(err, CLMATH_E_DOMAIN,
                           "the log density is %.2g at the mode, too large for doubles to show its "
                           "changes: the weights are huge, or huge counts vary far more than the "
                           "family allows",
                           lp);
    return CLMATH_OK;
}

/* The sds' coordinates come last, after the family's own. */
struct springs {
    struct posterior *posterior;
    double *tied; /* the posterior's stiffness while it climbs */
    double *last; /* and for the last measurement */
};

static void springs_clear(struct springs *springs) {
    springs->posterior->stiffness = NULL;
    free(CLMATH_TAKE(springs->posterior->blur));
    free(springs->tied);
    free(springs->last);
}

static void tie(struct springs *springs, size_t coordinate) {
    springs->tied[coordinate - springs->posterior->first_tied] = RIGID;
    springs->posterior->widths[coordinate] = 1 / sqrt(RIGID);
}

/* The next measurement starts from the width that the posterior may have at the least. */
static void release(struct springs *springs) {
    struct posterior *posterior = springs->posterior;
    for (size_t k = posterior->first_tied; k < posterior->dim; k++)
        if (springs->tied[k - posterior->first_tied] > 0)
            posterior->widths[k] = 0.1;
    posterior->stiffness = springs->last;
}

static clmath_status climb_rounds(struct posterior *posterior, struct aim aim, enum effort effort,
                                  bool are_sds_fitted, double *sd_stiffness, bool *is_flat,
                                  clmath_error *err) {
    /* The first blurs are too wide, and hide the differences between the spread's levels. */
    const int early_rounds = posterior->blur ? 3 : 1;
    for (int round = 1;; round++) {
        const bool are_sds_due = aim.moves_sds && (round > early_rounds || are_sds_fitted);
        bool sds_moved = !are_sds_due && aim.moves_sds && posterior->parameters->sd, moved;
        CLMATH_TRY(walls_place(posterior, err));
        CLMATH_TRY(posterior_fit_coordinates(posterior, err));
        CLMATH_TRY(curvature_fit(posterior, effort, is_flat, err));
        if (round == aim.most_rounds)
            return CLMATH_OK;
        if (are_sds_due)
            CLMATH_TRY(move_sds(posterior, aim.sds_below, sd_stiffness, &sds_moved, err));
        CLMATH_TRY(move_origin(posterior, aim.near, &moved, err));
        CLMATH_TRY(check_own_parameters(posterior, err));
        if (!moved && !sds_moved && !*is_flat)
            return CLMATH_OK;
    }
}

/* *effort becomes that of the last round. */
static clmath_status climb_to_mode(struct posterior *posterior, struct aim aim,
                                   double *sd_stiffness, enum effort *effort, bool *is_flat,
                                   clmath_error *err) {
    const bool is_costly = curvature_is_costly(posterior);
    if (is_costly) {
        *effort = EFFORT_BRIEF;
        aim.most_rounds = aim.most_brief_rounds;
        CLMATH_TRY(climb_rounds(posterior, aim, *effort, false, sd_stiffness, is_flat, err));
        *is_flat = false; /* it cannot tell */
        if (aim.most_costly_rounds == 0)
            return CLMATH_OK;
        aim.most_rounds = aim.most_costly_rounds;
        aim.near = NEAR_FOR_EACH * (double)posterior->dim;
    }
    *effort = EFFORT_THOROUGH;
    return climb_rounds(posterior, aim, *effort, is_costly, sd_stiffness, is_flat, err);
}

/* `held` is one of the family's parameters that stays at its guess, or NULL. */
static clmath_status search(struct posterior *posterior, struct aim aim, const struct block *held,
                            clmath_error *err) {
    const size_t dim = posterior->dim;
    const size_t first_sd = dim - posterior->parameters->term_count;
    const size_t first = held ? held->coordinate : first_sd;
    CLMATH_CLEANUP(springs_clear)
    struct springs springs = { posterior, vector_new(dim - first), vector_new(dim - first) };
    CLMATH_TRY(ALLOCATED(springs.tied && springs.last, err));
    if (posterior_needs_blur(posterior))
        CLMATH_TRY(ALLOCATE(posterior->blur, posterior->parameters->theta_length, err));

    posterior_guess(posterior);
    posterior->first_tied = first;
    posterior->stiffness = springs.tied;
    for (size_t k = first; k < dim; k++)
        if (k == first || k >= first_sd)
            tie(&springs, k);
    bool is_flat;
    enum effort effort;
    CLMATH_TRY(
        climb_to_mode(posterior, aim, springs.last + (first_sd - first), &effort, &is_flat, err));
    if (first < dim && !is_flat && aim.moves_sds) {
        release(&springs);
        CLMATH_TRY(curvature_fit(posterior, effort, &is_flat, err));
    }
    CLMATH_TRY(check_exact_rows(posterior, is_flat, err));
    CLMATH_TRY(check_digits(posterior, err));
    if (is_flat)
        return clmath_fail(err, CLMATH_E_DOMAIN,
                           "the posterior is flat in some direction, as when columns are "
                           "collinear or constant: drop one, or choose priors that are not flat");
    return CLMATH_OK;
}

static bool is_saturated(const struct posterior *posterior) {
    const struct predictor *first = posterior->parameters->predictors;
    const size_t coefficients = first->beta->count + (first->alpha ? 1 : 0);
    return (int64_t)coefficients >= posterior->likelihood->rows;
}

/* With a coefficient for every row, an exact fit is no fault. It is the tip of a funnel in the
 * family's spread, where little of the posterior lies. */
clmath_status mode_find(struct posterior *posterior, enum mode_accuracy accuracy,
                        clmath_error *err) {
    const struct block *spread = posterior->parameters->spread;
    const clmath_status status = search(posterior, aims[accuracy], NULL, err);
    if (status == CLMATH_E_DOMAIN && spread && is_saturated(posterior))
        return search(posterior, aims[accuracy], spread, err);
    return status;
}
