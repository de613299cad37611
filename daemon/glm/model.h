/* A family bound to its data. Once it is prepared, all that a pass reads of it stays as it is.
 * References are counted on the loop. */
#pragma once

#include "daemon/glm/level_index.h"
#include "daemon/glm/line.h"

struct runner;

struct model {
    int references;
    struct engine *engine;
    const struct target *target;
    struct shape shape;
    struct layout layout;

    XXH128_canonical_t digest;
    int32_t number;

    struct matrix *x; /* a resident matrix, or a copy of the model's own */
    struct row_table table;
    struct level_index index;
    uint64_t *residents; /* the serials of the matrices that its binds have named */
    size_t resident_count;

    struct runner *runners[PURPOSES];
    struct line line;
};

/* Checks the definition's sizes. */
clmath_status model_new(struct engine *engine, const struct target *target,
                        const struct definition *definition, struct model **out, clmath_error *err);
struct model *model_ref(struct model *model);
void model_unref(struct model *model);

/* On the bulk worker: checks the definition's values, and settles the digest and the number. */
clmath_status model_inspect(struct model *model, const struct definition *definition,
                            struct worker *worker, clmath_error *err);

static inline bool models_are_equal(const struct model *a, const struct model *b) {
    return memcmp(&a->digest, &b->digest, sizeof a->digest) == 0;
}

/* Notes the resident matrices that a bind names. */
clmath_status model_note_residents(struct model *model, const struct definition *definition,
                                   clmath_error *err);
bool model_uses(const struct model *model, const struct matrix *matrix);

/* Whether any work on it takes a few milliseconds at most. */
bool model_is_small(const struct model *model);

/* For a model that has its matrices. */
struct premises model_premises(const struct model *model);
