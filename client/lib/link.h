/* One connection: requests go out, and each reply is handed to the call that awaits it.
 *
 * The daemon answers every request once and in order, so the n-th reply belongs to the n-th
 * request. A reply that nobody awaits any more is dropped. A timeout keeps that count intact, even
 * in the middle of a message; any other fault ends the link, and it fails alike from then on. */
#pragma once

#include "client/lib/message.h"
#include "proto/buffer.h"
#include "proto/frame.h"

#include <sys/queue.h>
#include <sys/un.h>

enum clmath_call_state { CLMATH_CALL_IDLE, CLMATH_CALL_AWAITED, CLMATH_CALL_ANSWERED };

/* Zero it before the first use. It can serve one request after another. */
struct clmath_call {
    enum clmath_call_state state;
    uint64_t serial;
    struct clmath_buffer reply;
    TAILQ_ENTRY(clmath_call) in_line;
};

struct clmath_link {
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
    int *enclosure; /* while it is set, a descriptor that comes with a reply goes there */
};

/* For a zeroed link, which must not move afterwards. */
bool clmath_link_init(struct clmath_link *link, double timeout);
void clmath_link_release(struct clmath_link *link);

/* Starts a connection with no past: calls that were awaited become idle. The caller closes any
 * earlier descriptor. */
clmath_status clmath_link_open(struct clmath_link *link, const char *path, clmath_error *err);

/* Ends the link, for the reason that link->failure holds, and passes that on. */
clmath_status clmath_link_end(struct clmath_link *link, clmath_error *err);

/* Ends the link because what came over it is no reply. */
clmath_status clmath_link_reject(struct clmath_link *link, clmath_error *err);

/* Starts link->message as the next request. */
struct clmath_message *clmath_link_compose(struct clmath_link *link, const char *method);

/* Sends link->message. On success the call is awaited or answered; otherwise it is idle. */
clmath_status clmath_link_send(struct clmath_link *link, struct clmath_call *call,
                               clmath_error *err);

/* Sends link->message to release something in the daemon: it is never dropped, its outcome is of
 * no interest, and a daemon that has stalled is not waited for again. */
void clmath_link_notify(struct clmath_link *link);

/* Waits for the call's reply. On failure the call is idle. */
clmath_status clmath_link_wait(struct clmath_link *link, struct clmath_call *call,
                               clmath_error *err);

/* Takes in what has arrived, without sleeping. False if clmath_link_wait would still sleep. */
bool clmath_link_poll(struct clmath_link *link, const struct clmath_call *call);

/* Makes the call idle, so that its reply is dropped. */
void clmath_link_forget(struct clmath_link *link, struct clmath_call *call);
void clmath_call_release(struct clmath_link *link, struct clmath_call *call);
