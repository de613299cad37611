/* What a model and a stored program have in common: a definition that is bound to its data, and
 * known by their digest. References are counted on the loop. */
#pragma once

#include "daemon/store/matrix.h"

struct binding {
    int references;
    void (*destroy)(struct binding *binding); /* frees what it is a part of */
    /* May be NULL. Called when a claim has ended, with a bit for each variant that is left. */
    void (*keep_variants)(struct binding *binding, unsigned variants);
    struct account *owner;
    XXH128_canonical_t digest;
    int32_t number;
    uint64_t *residents; /* the serials of the matrices that its binds have named */
    size_t resident_count;
};

struct binding *binding_ref(struct binding *binding);
void binding_unref(struct binding *binding);

/* Settles the digest and the number. */
void binding_identify(struct binding *binding, XXH128_hash_t digest);

static inline bool bindings_are_equal(const struct binding *a, const struct binding *b) {
    return memcmp(&a->digest, &b->digest, sizeof a->digest) == 0;
}

/* Notes that a bind has named a resident matrix. `matrix` may be NULL. */
clmath_status binding_note(struct binding *binding, const struct matrix *matrix, clmath_error *err);

/* Notes all that an equal one has noted. */
clmath_status binding_note_all(struct binding *binding, const struct binding *other,
                               clmath_error *err);

bool binding_uses(const struct binding *binding, const struct matrix *matrix);
