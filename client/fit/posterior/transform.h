/* From coordinates, which may be any real numbers, to the model's values; and the priors.
 *
 *   bounded values   the logarithm of the distance from one bound, or the logit between two
 *   alpha            the predictor at the columns' centres, which may be far from 0
 *   cuts             the middle one, from those centres too, since an outer one may have no rows
 *                    beyond it. And the gaps, as knee softplus(t): in its logarithm, the gap of a
 *                    class without rows has a wall on one side, at which trajectories diverge
 *   u and sd         see below, as for a coefficient that has a wall */
#pragma once

#include "client/fit/posterior/priors.h"

/* The coordinates of a group term, which are centred or not by the information in each level.
 *
 * If a level's log likelihood is about `pull` u - `information` u^2 / 2, then given the term's sd,
 * u is about normal with the precision P = information + 1 / sd^2 and the mean pull / P. The
 * sampler moves z in u = pull / P + z / sqrt(P), which is about standard normal whatever the sd.
 * A level without data has u = sd z, and one with plenty has a u that does not move with the sd.
 *
 * Information also depends on the family's spread, as 1 / sigma^2 for example. That is taken as a
 * power, so both numbers are multiplied by exp(`power` (log spread - `log_spread`)).
 *
 * Few rows a level leave the sd's posterior a plateau down to 0, which a logarithm would draw out
 * into a long tail. So sd = `knee` (exp(`bend` softplus(t)) - 1): a logarithm of the sd above the
 * knee, where levels are centred, and nearly the sd itself below. A bend of 1 is a plain logarithm.
 *
 * Any numbers give the right posterior; good ones make it easy to sample. */
struct centring {
    size_t count;
    double *information, *pull;
    double power, log_spread;
    double knee, bend;
    struct bounds bounds; /* of the sd */
};

/* The t of an sd, and how fast log sd grows with t there. */
double centring_coordinate(const struct centring *centring, double sd);
double centring_log_rate(const struct centring *centring, double sd);

/* The data say of a level with only zeros that its coefficient is below some place, and no more.
 * Its prior may reach hundreds of times as far as that wall is thick, and steps that are short
 * enough for the wall would never cross it. So the value moves with its coordinate t at the rate
 * `thickness` + `reach` logistic(t) / 2: slowly at the wall, and fast away from it. */
struct wall {
    size_t value, coordinate;
    double side; /* -1 if the values are below it, and 1 if above */
    double place, thickness, reach;
};

struct transform {
    const struct parameters *parameters;
    const struct priors *priors;
    struct centring *terms;
    double *knees; /* one for each cut point */
    struct wall *walls;
    size_t wall_count;
    double *centres; /* by the place of each coefficient among the values */
};

#define FOR_EACH_WALL(it, transform)                                                               \
    for (struct wall * (it) = (transform)->walls;                                                  \
         (size_t)((it) - (transform)->walls) < (transform)->wall_count; (it)++)

/* Clear it even after a failure. */
clmath_status transform_init(struct transform *transform, const struct priors *priors,
                             clmath_error *err);
void transform_clear(struct transform *transform);

/* A point that the data's moments suggest, and a guess at the posterior's width in each
 * coordinate. Call it first: it also makes the group terms non-centred. */
void transform_guess(struct transform *transform, double *point, double *widths);

/* Call it next: it puts each coefficient that has a wall a little way from that. */
void transform_start_walls(struct transform *transform, double *point, double *widths);

/* Values that are fixed are not written. */
void transform_to_values(const struct transform *transform, const double *point, double *values);

/* The log of the prior and the Jacobian. `d_values` comes with the likelihood's gradient, and is
 * spoilt. `gradient` gets that of all three. */
double transform_pull_back(const struct transform *transform, const double *point,
                           const double *values, double *d_values, double *gradient);

/* Puts the gaps' knees near their present sizes, and changes `point` so that it keeps those. */
void transform_anchor_gaps(struct transform *transform, double *point);

/* After a term's information has changed, changes `point` so that it keeps its `values`. */
void transform_anchor_term(struct transform *transform, size_t term, const double *values,
                           double *point);
