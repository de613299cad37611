/* A connection's hold on a model or a program, which is taken again on the next connection. */
#pragma once

#include "client/lib/client.h"

struct clmath_hold;

struct clmath_hold_kind {
    const char *noun; /* also the argument that takes its number */
    const char *bind, *unbind;
    void (*on_restored)(struct clmath_hold *hold); /* optional */
};

struct clmath_hold {
    const struct clmath_hold_kind *kind;
    clmath_client *client;
    LIST_ENTRY(clmath_hold) of_client;
    unsigned epoch; /* of the connection that has it */
    int32_t number;
    const char *digest;
};

/* Starts a request about whatever has this number. */
clmath_status clmath_compose_for_number(clmath_client *client, const struct clmath_hold_kind *kind,
                                        const char *method, int32_t number,
                                        struct clmath_message **out, clmath_error *err);

/* For a zeroed hold, which keeps the client until it is released. */
void clmath_hold_init(struct clmath_hold *hold, const struct clmath_hold_kind *kind,
                      clmath_client *client);
void clmath_hold_release(struct clmath_hold *hold);

/* Notes what the daemon has just granted. The digest has to outlast the hold. */
void clmath_hold_granted(struct clmath_hold *hold, int32_t number, const char *digest);

/* Starts a request about what is held, after making sure that this connection holds it. */
clmath_status clmath_hold_compose(struct clmath_hold *hold, const char *method,
                                  struct clmath_message **out, clmath_error *err);

/* Carries the hold over to a new connection. A failure shows when it is used. */
void clmath_hold_restore(struct clmath_hold *hold);
