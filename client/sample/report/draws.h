/* The draws after warm-up, in memory. */
#pragma once

#include "client/sample/sampler.h"

/* Zero it first. */
struct draws {
    int chains, capacity;
    size_t width; /* values in a draw */
    int *lengths;
    struct draw *rows;
    double *values;
};

/* Refuses draws that, with `spare` bytes for each, exceed the machine's memory. */
clmath_status draws_init(struct draws *draws, int chains, int capacity, size_t width, size_t spare,
                         clmath_error *err);
void draws_clear(struct draws *draws);

void draws_add(struct draws *draws, int chain, const struct draw *draw);
const struct draw *draws_of(const struct draws *draws, int chain);

/* What readers and diagnostics can use: the chains that have draws, up to the shortest's length. */
struct extent {
    int chains, length;
};
struct extent draws_common(const struct draws *draws);

/* One value from each of the common draws, chain after chain. */
void draws_gather(const struct draws *draws, size_t value, double *out);
