/* The models, or the programs, that are bound. One lasts while there is a claim on it: that of a
 * connection, or that of a name. Only its owner can name or end it. Other users reach it through a
 * name that is shared, and keep it for as long as their connection has a claim. */
#pragma once

#include "daemon/store/binding.h"
#include "daemon/store/path.h"

struct claim {
    struct binding *binding;
    const struct caller *connection; /* NULL for a name's claim */
    int variant;                     /* how it is to be served: a model's placement */
    char name[CLMATH_MAX_NAME_BYTES + 1];
    char *note; /* a name may have one */
    bool is_shared;
    TAILQ_ENTRY(claim) link;
};

struct registry {
    const char *noun;           /* "model" or "program" */
    TAILQ_HEAD(, claim) claims; /* those on one binding are neighbours */
};

void registry_init(struct registry *registry, const char *noun);
void registry_clear(struct registry *registry);

/* The first claim on the binding after that of `claim`, or on the first binding if it is NULL. */
struct claim *registry_next(const struct registry *registry, const struct claim *claim);

/* NULL after the last on its binding. */
const struct claim *claim_next_on_same(const struct claim *claim);

/* Of all claims on the binding of `first`, the one that serves the caller: the connection's, else a
 * name's, else that of another of its owner's connections. NULL if the caller may not see it. */
const struct claim *claim_for(const struct claim *first, const struct caller *caller);

clmath_status registry_find_number(const struct registry *registry, const struct caller *caller,
                                   int64_t number, const struct claim **out, clmath_error *err);
clmath_status registry_find_name(const struct registry *registry, const struct caller *caller,
                                 const char *path, const struct claim **out, clmath_error *err);

/* What a bind asks for. */
struct bid {
    const struct caller *caller;
    char name[CLMATH_MAX_NAME_BYTES + 1]; /* may be empty */
    char *note;                           /* may be NULL */
    bool replace, share;
    int variant;
};

/* Refuses a binding whose number or name belongs to another. *equal is the equal one that the
 * caller owns already, or NULL. */
clmath_status registry_admit(const struct registry *registry, const struct bid *bid,
                             const struct binding *binding, struct binding **equal,
                             clmath_error *err);

/* For a binding that has just been admitted. On success it has taken the bid's note, and *out is
 * the connection's claim. */
clmath_status registry_claim(struct registry *registry, struct bid *bid, struct binding *binding,
                             const struct claim **out, clmath_error *err);

clmath_status registry_release(struct registry *registry, const struct caller *caller,
                               const struct binding *binding, clmath_error *err);
void registry_end_connection(struct registry *registry, const struct caller *caller);
void registry_end(struct registry *registry, const struct binding *binding);

bool registry_holds(const struct registry *registry, const struct binding *binding);

/* Those of one owner, or all if that is NULL. */
int64_t registry_count(const struct registry *registry, const struct account *owner);
int64_t registry_count_users(const struct registry *registry, const struct matrix *matrix);
void registry_end_users(struct registry *registry, const struct matrix *matrix);
