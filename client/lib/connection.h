/* One connection: requests go out, and each reply is handed to the call that awaits it.
 *
 * The daemon answers every request once and in order, so the n-th reply belongs to the n-th
 * request. A reply that nobody awaits any more is dropped. A timeout keeps that count intact, even
 * in the middle of a message; any other fault ends the connection, and it fails alike from then on.
 */
#pragma once

#include "client/lib/message.h"
#include "proto/frame.h"
#include "proto/memory.h"

#include <sys/queue.h>
#include <sys/un.h>

enum clmath_call_state { CLMATH_CALL_IDLE, CLMATH_CALL_AWAITED, CLMATH_CALL_ANSWERED };

/* Zero it before the first use. It can serve one request after another. */
struct clmath_call {
    enum clmath_call_state state;
    uint64_t serial;
    struct clmath_buffer reply;
    TAILQ_ENTRY(clmath_call) in_queue;
};

struct clmath_connection {
    int fd; /* -1: ended, and `failure` says why */
    clmath_error failure;
    struct sockaddr_un address;
    double timeout; /* seconds, or INFINITY */
    bool stalled;   /* a wait has timed out, and no reply has come since */

    uint64_t requests, replies;
    TAILQ_HEAD(, clmath_call) awaited;

    struct clmath_message message;
    struct clmath_buffer unsent; /* goes out before the next message */
    struct clmath_buffer input;  /* starts with the reply that is arriving */
    struct clmath_frame frame;
    msgpack_zone *zone; /* holds the reply that was last finished */
    size_t zone_values; /* how many fit there without allocating */
    msgpack_object unpacked;
    int *enclosure; /* while it is set, a descriptor that comes with a reply goes there */

    struct clmath_window {
        char *memory; /* or NULL */
        size_t bytes;
        unsigned wishes; /* the gradients that it would have served, had it been there */
        size_t refused;  /* none of so many bytes or more is asked for again; or 0 */
    } window;            /* for gradients */
};

/* For a zeroed connection, which must not move afterwards. */
bool clmath_connection_init(struct clmath_connection *connection, double timeout);
void clmath_connection_release(struct clmath_connection *connection);

void clmath_window_release(struct clmath_window *window);

/* Makes room for a reply of this many bytes and values. The last result becomes invalid. */
bool clmath_connection_reserve(struct clmath_connection *connection, size_t bytes, size_t values);

/* Starts with no past: calls that were awaited become idle. The caller closes any earlier
 * descriptor. `path` may be NULL. */
clmath_status clmath_connection_open(struct clmath_connection *connection, const char *path,
                                     clmath_error *err);

/* Ends the connection, for the reason that connection->failure holds, and passes that on. */
clmath_status clmath_connection_end(struct clmath_connection *connection, clmath_error *err);

/* Starts connection->message as the next request. */
struct clmath_message *clmath_connection_compose(struct clmath_connection *connection,
                                                 const char *method);

/* Sends connection->message. On success the call is awaited or answered; otherwise it is idle. */
clmath_status clmath_connection_send(struct clmath_connection *connection, struct clmath_call *call,
                                     clmath_error *err);

/* For a request that goes, or has gone, another way than by the socket. The call becomes awaited.
 */
void clmath_connection_expect(struct clmath_connection *connection, struct clmath_call *call);

/* For the oldest request, if it turns out to have no reply on the socket. The call becomes idle. */
void clmath_connection_settle(struct clmath_connection *connection, struct clmath_call *call);

/* Sends connection->message to release something in the daemon: it is never dropped, its outcome is
 * of no interest, and a daemon that has stalled is not waited for again. */
void clmath_connection_notify(struct clmath_connection *connection);

/* Waits for the call's reply, and gives its result or its error. The call is then idle. `result`
 * may be NULL; *result lasts until the next reply is finished, or the call is used again. */
clmath_status clmath_connection_finish(struct clmath_connection *connection,
                                       struct clmath_call *call, const msgpack_object **result,
                                       clmath_error *err);

/* Takes in what has arrived, without sleeping. False if finishing would still sleep. */
bool clmath_connection_poll(struct clmath_connection *connection, const struct clmath_call *call);

/* Makes the call idle, so that its reply is dropped. */
void clmath_connection_forget(struct clmath_connection *connection, struct clmath_call *call);
void clmath_call_release(struct clmath_connection *connection, struct clmath_call *call);
