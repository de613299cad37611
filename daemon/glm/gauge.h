/* Measures the moments of a model's data. The model keeps nothing for this. */
#pragma once

#include "daemon/glm/model.h"
#include "kernels/glm/moments.h"

struct gauge {
    struct model *model; /* a reference */
    struct program *program;
    struct arena *arena;
    struct buffer *partials;

    struct moments y;
    struct moments *x, *offset, *z; /* for each column, predictor and group term */
};

/* These are its steps: on the loop, then on the bulk, compiling and gradient workers. */
clmath_status gauge_init(struct gauge *gauge, struct model *model, struct account *payer,
                         clmath_error *err);
clmath_status gauge_allocate(struct gauge *gauge, struct worker *worker, clmath_error *err);
clmath_status gauge_compile(struct gauge *gauge, struct worker *worker, clmath_error *err);
clmath_status gauge_run(struct gauge *gauge, struct worker *worker, clmath_error *err);

void gauge_clear(struct gauge *gauge);
