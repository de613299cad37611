/* Where each parameter lies in theta, and in the kernels' slots (see kernels/glm/pass.h). */
#pragma once

#include "daemon/glm/definition.h"

enum role { ALPHA, BETA, GROUP_TERM, FAMILYS_OWN, CUTS };

struct parameter {
    char name[24];
    enum role role;
    int number; /* among those of its role */
    clmath_array type;
    int64_t offset;                      /* in theta */
    int64_t slot, row_step, column_step; /* in a chain's slots */
};

struct layout {
    struct parameter *parameters;
    int count;
    int64_t dim;
    int64_t predictor_slots, summed_slots, cuts_slot, chain_slots;
};

clmath_status layout_init(struct layout *layout, const struct shape *shape,
                          const struct group_definition *groups, clmath_error *err);
void layout_clear(struct layout *layout);

/* NULL if there is none. */
const struct parameter *layout_find(const struct layout *layout, enum role role, int number);

/* Refuses values outside the parameters' domains. */
clmath_status layout_check(const struct layout *layout, const double *theta, clmath_error *err);

/* Fills all of a chain's slots. */
void layout_to_slots(const struct layout *layout, const double *theta, double *slots);
void layout_from_slots(const struct layout *layout, const double *slots, double *gradient);
