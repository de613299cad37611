/* The coordinates of a group term, which are centred or not by the information in each level.
 *
 * If a level's log likelihood is about `pull` u - `information` u^2 / 2, then given the term's sd,
 * u is about normal with the precision P = information + 1 / sd^2 and the mean pull / P. The
 * sampler moves z in u = pull / P + z / sqrt(P), which is about standard normal whatever the sd.
 * A level without data has u = sd z, and one with plenty has a u that does not move with the sd.
 *
 * Information also depends on the family's spread, as 1 / sigma^2 for example. That is taken as a
 * power, so both numbers are multiplied by exp(`power` (log spread - `log_spread`)).
 * Any numbers give the right posterior; good ones make it easy to sample. */
#pragma once

#include <stddef.h>

struct levels {
    size_t count;
    double *information, *pull;
    double power, log_spread;
};

/* The two coordinates on which the others depend, or the derivatives by them. */
struct levels_scales {
    double log_sd, log_spread;
};

void levels_to_values(const struct levels *levels, struct levels_scales scales, const double *z,
                      double *u);

/* The log of the prior of u and of the Jacobian. `d_u` is the likelihood's gradient. It sets `d_z`
 * and *d_scales to the gradient of all three. */
double levels_pull_back(const struct levels *levels, struct levels_scales scales, const double *z,
                        const double *d_u, double *d_z, struct levels_scales *d_scales);

/* Takes the information as that at `scales`, and sets the pull so that z = 0 gives u. */
void levels_anchor(struct levels *levels, struct levels_scales scales, const double *u);
