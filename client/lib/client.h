/* A client is a link that belongs to one process, and what is held over it. */
#pragma once

#include "client/lib/link.h"
#include "client/lib/reply.h"

#include <clmath/client.h>
#include <sys/types.h>

struct clmath_client {
    struct clmath_link link;
    struct clmath_unpacker unpacker;
    struct clmath_call call; /* for the calls that wait at once */
    LIST_HEAD(, clmath_hold) holds;

    size_t references; /* the caller's own, and one for each handle */
    bool closed;
    bool may_spin;

    clmath_connect_opts opts; /* without its path */
    bool is_retrying;         /* a call further out sees to restarts */
    unsigned restarts;        /* connections that took the place of a lost one */
    unsigned waits_in_vain;

    /* Counts connections. What the daemon ties to one is gone once this has changed. */
    unsigned epoch;
    unsigned forks; /* how many lay behind the process that made the connection */
    ino_t socket_inode;
};

clmath_client *clmath_client_ref(clmath_client *client);
void clmath_client_unref(clmath_client *client);

/* Makes sure that the link is this process's own, and for a client that outlives its daemon, tries
 * once to replace a lost one. Nothing may use the link before this. */
clmath_status clmath_client_claim(clmath_client *client, clmath_error *err);

/* Opens a new connection, and takes over it what was held. The daemon has `patience` seconds to
 * greet it. After a failure, the link has ended. */
clmath_status clmath_client_reconnect(clmath_client *client, double patience, clmath_error *err);

/* Whether the connection of that epoch is still open, and this process's own. */
bool clmath_client_is_on(const clmath_client *client, unsigned epoch);

/* Claims the link and starts a request. */
clmath_status clmath_client_compose(clmath_client *client, const char *method,
                                    struct clmath_message **out, clmath_error *err);

/* The same, for a request about whatever has this name. */
clmath_status clmath_client_compose_for(clmath_client *client, const char *method, const char *name,
                                        struct clmath_message **out, clmath_error *err);

/* Waits for a call that was sent. `result` may be NULL; *result lasts until the next call. */
clmath_status clmath_client_finish(clmath_client *client, struct clmath_call *call,
                                   const msgpack_object **result, clmath_error *err);

/* Sends the request that was composed, and finishes it. */
clmath_status clmath_client_call(clmath_client *client, const msgpack_object **result,
                                 clmath_error *err);

/* Calls a method that has no arguments. */
clmath_status clmath_client_ask(clmath_client *client, const char *method,
                                const msgpack_object **result, clmath_error *err);
