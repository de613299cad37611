/* The models that are bound. A model lasts while there is a claim on it: that of a connection, or
 * that of a name. Each user has models and names of their own. */
#pragma once

#include "daemon/glm/model.h"
#include "daemon/store/store.h"

struct claim {
    struct model *model;
    uid_t uid;
    const struct caller *connection; /* NULL for a name's claim */
    char name[CLMATH_MAX_NAME_BYTES + 1];
    char *note; /* a name may have one */
    TAILQ_ENTRY(claim) link;
};

struct registry {
    TAILQ_HEAD(, claim) claims; /* those on one model are neighbours */
};

void registry_init(struct registry *registry);
void registry_clear(struct registry *registry);

/* The first claim on the model after that of `claim`, or on the first model if it is NULL. */
struct claim *registry_next_model(const struct registry *registry, const struct claim *claim);

clmath_status registry_find_number(const struct registry *registry, const struct caller *caller,
                                   int64_t number, struct model **out, clmath_error *err);
clmath_status registry_find_name(const struct registry *registry, const struct caller *caller,
                                 const char *name, struct model **out, clmath_error *err);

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

/* Refuses a model whose number or name belongs to another. If an equal one is bound already, that
 * takes the place of *model, which is a reference. */
clmath_status registry_admit(const struct registry *registry, const struct bid *bid,
                             struct model **model, bool *is_bound, clmath_error *err);

/* For a model that has just been admitted. On success it has taken the bid's note. */
clmath_status registry_claim(struct registry *registry, struct bid *bid, struct model *model,
                             clmath_error *err);

clmath_status registry_release(struct registry *registry, const struct caller *caller,
                               const struct model *model, clmath_error *err);
void registry_end_connection(struct registry *registry, const struct caller *caller);
void registry_end_model(struct registry *registry, const struct model *model);

int64_t registry_count_users(const struct registry *registry, const struct matrix *matrix);
void registry_end_users(struct registry *registry, const struct matrix *matrix);
