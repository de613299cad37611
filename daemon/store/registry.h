/* The models, or the programs, that are bound. One lasts while there is a claim on it: that of a
 * connection, or that of a name. Each user has bindings and names of their own. */
#pragma once

#include "daemon/store/binding.h"
#include "daemon/store/store.h"

struct claim {
    struct binding *binding;
    uid_t uid;
    const struct caller *connection; /* NULL for a name's claim */
    char name[CLMATH_MAX_NAME_BYTES + 1];
    char *note; /* a name may have one */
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

clmath_status registry_find_number(const struct registry *registry, const struct caller *caller,
                                   int64_t number, struct binding **out, clmath_error *err);
clmath_status registry_find_name(const struct registry *registry, const struct caller *caller,
                                 const char *name, struct binding **out, clmath_error *err);

/* NULL unless the caller has this name, with a note. */
const char *registry_note(const struct registry *registry, const struct caller *caller,
                          const char *name);

/* What a bind asks for. */
struct bid {
    const struct caller *caller;
    char name[CLMATH_MAX_NAME_BYTES + 1]; /* may be empty */
    char *note;                           /* may be NULL */
    bool replace;
};

/* Refuses a binding whose number or name belongs to another. *equal is the equal one that is
 * bound already, or NULL. */
clmath_status registry_admit(const struct registry *registry, const struct bid *bid,
                             const struct binding *binding, struct binding **equal,
                             clmath_error *err);

/* For a binding that has just been admitted. On success it has taken the bid's note. */
clmath_status registry_claim(struct registry *registry, struct bid *bid, struct binding *binding,
                             clmath_error *err);

clmath_status registry_release(struct registry *registry, const struct caller *caller,
                               const struct binding *binding, clmath_error *err);
void registry_end_connection(struct registry *registry, const struct caller *caller);
void registry_end(struct registry *registry, const struct binding *binding);

int64_t registry_count(const struct registry *registry);
int64_t registry_count_users(const struct registry *registry, const struct matrix *matrix);
void registry_end_users(struct registry *registry, const struct matrix *matrix);
