/* A dummy's gradient is a sum over its own rows, so one evaluation asks about all dummies at once.
 * They are known by their moments, however the model holds them. */
#include "client/fit/posterior/walls.h"

#include "client/fit/posterior/curvature.h"
#include "client/fit/sampler/random.h"
#include "client/fit/sampler/vector.h"
#include "proto/memory.h"

#include <math.h>

/* A predictor that has moved this far has a mean at the end of its range. */
#define FAR 40.0

/* A share of a sum that is as good as none of it. */
#define NOTHING 1e-9

/* A prior with fewer of a wall's thicknesses in its scale is no trouble to sample. */
#define LEAST_REACH 10

/* At a wall, the log likelihood falls by this much over its thickness. */
#define FALL 0.25

/* The bisection cannot follow a wall that sways further. */
#define LONGEST_SWAY (LONGEST_MOVE / 2.0)

enum { HIDING_TRIALS = 64, SWAYING_TRIALS = 16, LONGEST_MOVE = 16, BISECTIONS = 7 };

/* On these scales, FAR is far, whatever the units of the data. */
static bool may_have_walls(const struct posterior *posterior, const struct predictor *predictor) {
    const clmath_link link = predictor->given->link;
    const clmath_response response = posterior->likelihood->info->response;
    const bool has_units = link == CLMATH_LINK_IDENTITY
                               ? !parameters_have(posterior->parameters, CLMATH_ROLE_LOG_SCALE)
                               : link == CLMATH_LINK_NONE && response != CLMATH_RESPONSE_COUNT &&
                                     response != CLMATH_RESPONSE_BINARY;
    bool has_dummies = false;
    for (size_t k = 0; k < predictor->beta->rows; k++)
        has_dummies |= moment_is_dummy(posterior->likelihood->x[predictor->column + k]);
    return has_dummies && !has_units;
}

/* Starts theta at the origin's values. */
static void reset_theta(struct posterior *posterior) {
    vector_copy(posterior->theta, posterior->values, posterior->parameters->theta_length);
}

/* ---- Which there are ------------------------------------------------------------------------- */

/* Adds the dummies whose likelihood has levelled off far out on one side. That of zero inflation
 * always does, but may come down to that level from a summit. */
static clmath_status add_side(struct posterior *posterior, const struct block *beta, double side,
                              enum wall_choice choice, clmath_error *err) {
    const struct likelihood *likelihood = posterior->likelihood;
    struct transform *transform = &posterior->transform;
    reset_theta(posterior);
    for (size_t i = 0; i < beta->count; i++)
        if (moment_is_dummy(likelihood->x[parameters_column(beta, i)]))
            posterior->theta[beta->value + i] += side * FAR;
    double lp;
    CLMATH_TRY(posterior_evaluate_likelihood(posterior, 1, &lp, err));

    for (size_t i = 0; isfinite(lp) && i < beta->count; i++) {
        const struct moment x = likelihood->x[parameters_column(beta, i)];
        const struct prior *prior = priors_at(posterior->priors, beta, i);
        const double weight = x.mean * likelihood->weight;
        const double rise = side * posterior->d_theta[beta->value + i];
        if (moment_is_dummy(x) && (choice == WALLS_OF_ALL || !prior->is_chosen) && rise >= 0 &&
            rise < NOTHING * weight)
            transform->walls[transform->wall_count++] =
                (struct wall){ beta->value + i, beta->coordinate + i, side,
                               .thickness = fmax(1, 1 / weight),
                               .reach = density_scale(&prior->density) };
    }
    return CLMATH_OK;
}

static void drop_short_walls(struct transform *transform) {
    size_t kept = 0;
    FOR_EACH_WALL (wall, transform)
        if (wall->reach >= LEAST_REACH * wall->thickness)
            transform->walls[kept++] = *wall;
    transform->wall_count = kept;
}

/* Where all of a dummy's rows are in other such levels too, as in an interaction, it meets no wall
 * while those are far out. Each trial sends three in four of them there, and looks at the rest. */
static clmath_status drop_hidden_walls(struct posterior *posterior, clmath_error *err) {
    struct transform *transform = &posterior->transform;
    struct random random = random_start(0, 0);
    for (int trial = 0; transform->wall_count > 1 && trial < HIDING_TRIALS; trial++) {
        reset_theta(posterior);
        FOR_EACH_WALL (wall, transform)
            if (random_uniform(&random) < 0.75)
                posterior->theta[wall->value] += wall->side * FAR;
        double lp;
        CLMATH_TRY(posterior_evaluate_likelihood(posterior, 1, &lp, err));
        FOR_EACH_WALL (wall, transform)
            if (posterior->theta[wall->value] == posterior->values[wall->value] &&
                fabs(posterior->d_theta[wall->value]) * wall->thickness < NOTHING)
                wall->reach = 0;
    }
    drop_short_walls(transform);
    return CLMATH_OK;
}

static int by_value(const void *a, const void *b) {
    const struct wall *x = a, *y = b;
    return (x->value > y->value) - (x->value < y->value);
}

clmath_status walls_find(struct posterior *posterior, enum wall_choice choice, clmath_error *err) {
    struct transform *transform = &posterior->transform;
    const struct parameters *parameters = posterior->parameters;
    free(transform->walls);
    transform->wall_count = 0;
    CLMATH_TRY(ALLOCATE(transform->walls, 2 * parameters->theta_length, err));
    posterior_guess(posterior);
    transform_to_values(transform, posterior->origin, posterior->values);
    FOR_EACH_BLOCK (block, parameters) {
        if (block->role != ROLE_BETA || !may_have_walls(posterior, block->predictor))
            continue;
        CLMATH_TRY(add_side(posterior, block, -1, choice, err));
        if (!block->classes) /* they cannot all be likely at once */
            CLMATH_TRY(add_side(posterior, block, 1, choice, err));
    }
    qsort(transform->walls, transform->wall_count, sizeof(struct wall), by_value);
    drop_short_walls(transform);
    return drop_hidden_walls(posterior, err);
}

bool walls_include(const struct transform *transform, size_t value) {
    return transform->wall_count > 0 &&
           bsearch(&(struct wall){ value }, transform->walls, transform->wall_count,
                   sizeof(struct wall), by_value);
}

/* ---- Where they are -------------------------------------------------------------------------- */

/* Leaves their places in theta, for the other values of a point. */
static clmath_status bisect(struct posterior *posterior, const double *point, clmath_error *err) {
    const struct transform *transform = &posterior->transform;
    double *theta = posterior->theta;
    transform_to_values(transform, point, posterior->values);
    reset_theta(posterior);
    FOR_EACH_WALL (wall, transform)
        theta[wall->value] = 0;
    for (int i = 0; i < BISECTIONS; i++) {
        double lp;
        CLMATH_TRY(posterior_evaluate_likelihood(posterior, 1, &lp, err));
        FOR_EACH_WALL (wall, transform) {
            const double fall = fabs(posterior->d_theta[wall->value]) * wall->thickness;
            const bool is_beyond = fall > FALL || !isfinite(lp);
            theta[wall->value] += ldexp(is_beyond ? wall->side : -wall->side, -i) * LONGEST_MOVE;
        }
    }
    return CLMATH_OK;
}

clmath_status walls_place(struct posterior *posterior, clmath_error *err) {
    const struct transform *transform = &posterior->transform;
    if (transform->wall_count > 0)
        CLMATH_TRY(bisect(posterior, posterior->origin, err));
    FOR_EACH_WALL (wall, transform)
        wall->place = posterior->theta[wall->value];
    return CLMATH_OK;
}

clmath_status walls_review(struct posterior *posterior, bool *has_dropped, clmath_error *err) {
    struct transform *transform = &posterior->transform;
    const size_t count = transform->wall_count;
    CLMATH_CLEANUP(clmath_freep) double *sways = vector_new(count + posterior->dim);
    CLMATH_TRY(ALLOCATED(sways, err));
    double *point = sways + count;
    struct random random = random_start(0, 0);
    for (int trial = 0; count > 0 && trial < SWAYING_TRIALS; trial++) {
        for (size_t k = 0; k < posterior->dim; k++)
            point[k] = random_uniform(&random) < 0.5 ? -1 : 1;
        if (posterior->is_unresolved)
            CLMATH_TRY(curvature_spread(posterior, point, err));
        posterior_to_point(posterior, point, point);
        CLMATH_TRY(bisect(posterior, point, err));
        for (size_t i = 0; i < count; i++) {
            const struct wall *wall = &transform->walls[i];
            sways[i] = hypot(sways[i], posterior->theta[wall->value] - wall->place);
        }
    }
    for (size_t i = 0; i < count; i++) {
        const double sway = sways[i] / sqrt(SWAYING_TRIALS);
        transform->walls[i].thickness =
            sway < LONGEST_SWAY ? fmax(transform->walls[i].thickness, sway) : INFINITY;
    }
    drop_short_walls(transform);
    *has_dropped = transform->wall_count < count;
    return CLMATH_OK;
}
