/* The index by which a GPU multiplies by the keyed blocks, without two threads adding to one value.
 *
 * A span's rows are cut into strips, so that the inputs of a product fit in local memory: on the
 * way back the strip's derivatives, and on the way to eta a part of the sparse block's
 * coefficients. The entries for those inputs are sorted by the result that they belong to, a key or
 * a row, and each thread gets an equal run of them. So very uneven levels cost no more than even
 * ones. A thread leaves a sum wherever the result changes, and a last step adds up each result's
 * sums.
 *
 * A span's buffer begins with the model's struct level_terms, and then has what a struct strips of
 * kernels/skeletons/pass.h points to. */
#pragma once

#include "daemon/pass/opencl/plan.h"

struct span_index {
    struct buffer *buffer;
    struct strips strips;
};

struct strip_index {
    struct span_index *spans; /* one, with only the terms, where the plan sums no keys */
    int64_t sums;             /* the most that any span has */
};

/* On the bulk worker. `table` is the design's, or its sorted copy. The caller frees the spans, even
 * after a failure. */
clmath_status strip_index_load(struct strip_index *index, const struct design *design,
                               const struct matrix *table, const struct plan *plan,
                               struct arena *arena, struct worker *worker, clmath_error *err);
