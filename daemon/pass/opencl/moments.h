/* Measures the moments of a design's data. The design keeps nothing for this. */
#pragma once

#include "daemon/design/design.h"
#include "kernels/skeletons/moments.h"

struct moments_pass {
    const struct design *design;
    struct program *program;
    struct arena *arena;
    struct buffer *partials;

    struct moments y;
    struct moments *x, *offset, *z; /* for each coefficient, predictor and group term */
};

/* These are its steps: on the loop, then on the bulk, compiling and gradient workers. */
clmath_status moments_init(struct moments_pass *it, const struct design *design,
                           struct account *payer, clmath_error *err);
clmath_status moments_allocate(struct moments_pass *it, struct worker *worker, clmath_error *err);
clmath_status moments_compile(struct moments_pass *it, struct worker *worker, clmath_error *err);
clmath_status moments_run(struct moments_pass *it, struct worker *worker, clmath_error *err);

void moments_clear(struct moments_pass *it);
