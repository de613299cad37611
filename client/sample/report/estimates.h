/* What the draws say of one parameter. R-hat and ESS are the rank-normalised ones of split chains,
 * from Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), with ArviZ's conventions. */
#pragma once

#include "client/sample/report/draws.h"

enum {
    FEWEST_TO_DIAGNOSE = 4,        /* draws in a chain */
    ESTIMATOR_BYTES_PER_DRAW = 128 /* at most */
};

/* NaN where there are too few draws to tell. */
struct estimates {
    double mean, sd;
    double least, q5, q25, median, q75, q95, most;
    double rhat, ess_bulk, ess_tail;
};

struct estimator;

/* For draws of this extent, of which there is at least one. NULL if memory is short. */
struct estimator *estimator_new(struct extent extent);
void estimator_freep(struct estimator **estimator);

/* `values` holds one chain after another. */
struct estimates estimator_run(struct estimator *estimator, const double *values);
