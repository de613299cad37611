#pragma once

#include "client/mpi/team.h"

struct clmath_team_model {
    clmath_team *team;
    clmath_model *part;
    size_t dim;
    uint64_t serial; /* tells it from the team's other models */
    int64_t rows;
    clmath_error *refusals; /* of this rank's part, for each chain */
    size_t room;            /* for so many chains */
};

/* All that a collective gradient adds to a rank's own: lp and grad go from the part's to the sums.
 * model->refusals are the part's before, and the team's afterwards. */
clmath_status team_model_sum(clmath_team_model *model, size_t chains, const double *theta,
                             unsigned flags, double *lp, double *grad, clmath_error *err);
