/* The log posterior: the likelihood, the priors and the Jacobian. A point has the transform's
 * coordinates. The sampler moves positions, in which the posterior is about a standard normal:
 *
 *     point = origin + widths * (stretch 1 (stretch 2 (... position)))
 *
 * A stretch scales a few orthonormal directions and leaves all others alone. So this does the work
 * of a dense metric, but costs only as much as there are correlations to undo. */
#pragma once

#include "client/fit/posterior/transform.h"

enum { MOST_STRETCHES = 10 };

struct stretch {
    size_t rank;
    double *directions; /* one after another */
    double *gains;      /* each direction's factor, less 1 */
};

struct posterior {
    const struct likelihood *likelihood;
    const struct parameters *parameters;
    struct priors *priors;
    struct transform transform;
    size_t dim;
    double *origin, *widths;
    double *start; /* an origin, and then its widths */
    bool has_start;
    bool is_pooled;    /* the likelihood sees no group terms */
    double *first_sds; /* where each group term starts, or 0 for its usual scale */
    struct stretch stretches[MOST_STRETCHES];
    bool is_unresolved; /* there are more very wide directions than the stretches could take */
    /* Optional, for the coordinates from `first_tied` on: springs that tie them to the origin. */
    const double *stiffness;
    size_t first_tied;
    /* Optional, by value: the likelihood is averaged over moves this long of the first predictor's
     * levels. posterior_fit_coordinates sets them to the levels' widths. */
    double *blur;

    /* Optional. If it says so, an evaluation fails and sets `is_cancelled`. */
    bool (*cancelled)(void *context);
    void *context;
    bool is_cancelled;

    double *points, *values, *d_values, *theta, *d_theta; /* room, all in that of `points` */
};

/* Clear it even after a failure. */
clmath_status posterior_init(struct posterior *posterior, const struct likelihood *likelihood,
                             struct priors *priors, clmath_error *err);
void posterior_clear(struct posterior *posterior);

/* An evaluation writes only to the room and the flag. So a copy of the struct with new room, for
 * `batch` points at a time, can be used beside the original. Free its `points`. */
clmath_status posterior_make_room(struct posterior *posterior, size_t batch, clmath_error *err);

static inline bool posterior_may_have_kinks(const struct posterior *posterior) {
    return parameters_are_of_definition(posterior->parameters);
}

/* Where both the mean and the spread have group terms, the mode is no guide without a blur: a level
 * of the mean fits a few rows exactly, and one of the spread then runs off. */
bool posterior_needs_blur(const struct posterior *posterior);

/* Goes back to the coordinates that the data's moments suggest, as at first, or to the origin and
 * widths that were kept as the start. Either way, the levels are 0. */
void posterior_guess(struct posterior *posterior);
void posterior_keep_start(struct posterior *posterior);
void posterior_drop_stretches(struct posterior *posterior);

/* The likelihood alone, from `count` rows of theta to d_theta. */
clmath_status posterior_evaluate_likelihood(struct posterior *posterior, size_t count, double *lp,
                                            clmath_error *err);

/* Up to a batch of points, or any count of positions. Where the model refuses one, or anything is
 * not finite, lp is -inf and the gradient zero. */
clmath_status posterior_evaluate_points(struct posterior *posterior, size_t count,
                                        const double *points, double *lp, double *gradients,
                                        clmath_error *err);
clmath_status posterior_evaluate(struct posterior *posterior, size_t count, const double *positions,
                                 double *lp, double *gradients, clmath_error *err);

/* `point` may be `position`. */
void posterior_to_point(const struct posterior *posterior, const double *position, double *point);

/* From a gradient by the point to that by the position. */
void posterior_pull_back(const struct posterior *posterior, double *gradient);

/* The values at the origin, and their standard errors in the normal approximation. */
void posterior_estimate(const struct posterior *posterior, double *estimates, double *errors);

/* Measures the information in each level at the origin, and fits the coordinates of the group
 * terms and the cut points there. The origin is changed so as to keep its values. */
clmath_status posterior_fit_coordinates(struct posterior *posterior, clmath_error *err);
