/* The parameters of glm.eval. They come as operands and make up a theta, except for those with a
 * value for each row, which join the definition. */
#pragma once

#include "daemon/methods/glm_definition.h"

struct parameters {
    struct operand alpha, beta, cuts, own[MAX_PARAMETERS];
    struct operand *u;
    int group_count;
};

/* Completes a definition that has been read. */
clmath_status parameters_read(const struct call *call, struct definition *definition,
                              struct parameters *out, clmath_error *err);
void parameters_clear(struct parameters *parameters);

/* The operand for a place in the layout. It is absent if it has gone to the definition. */
struct operand *parameters_operand(struct parameters *parameters, const struct parameter *place);

clmath_status parameters_check_sizes(struct parameters *parameters, const struct layout *layout,
                                     clmath_error *err);

/* On the bulk worker. */
clmath_status parameters_to_theta(struct parameters *parameters, const struct layout *layout,
                                  struct worker *worker, double *theta, clmath_error *err);
