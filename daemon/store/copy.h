/* A model's x, where it cannot be read as it lies: it came with the request, or is a vector that
 * serves as every row. A user's models with equal values share one copy. */
#pragma once

#include "daemon/store/operand.h"

/* Starts as zeros. */
struct copy_plan {
    XXH128_hash_t digest; /* of the values and their shape */
    storage_set *sets;
};

/* On the bulk worker, after the survey of x. */
clmath_status copy_plan_make(struct copy_plan *plan, const struct operand *x,
                             const struct survey *survey, struct worker *worker, clmath_error *err);
void copy_plan_clear(struct copy_plan *plan);

/* On the loop: a reference to the owner's copy, or to a new one. That of a vector has one panel. */
clmath_status copy_reserve(const struct copy_plan *plan, const struct operand *x,
                           struct account *owner, struct matrix **out, clmath_error *err);

/* On the bulk worker: writes the rows that no other model has. */
clmath_status copy_load(struct matrix *copy, const struct operand *x, struct worker *worker,
                        clmath_error *err);
