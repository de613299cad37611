/* The replies on their way to one client. What the socket does not take at once waits here, and
 * still counts in the client's buffering. */
#pragma once

#include "daemon/methods/reply.h"

#include <uv.h>

/* Set the first three, and zero the rest. It has to outlast the stream. */
struct outbox {
    uv_stream_t *stream;
    struct buffering *buffering;
    /* A reply that had to wait has gone out, or never will. */
    void (*on_written)(struct outbox *outbox, bool has_failed);

    size_t held;        /* the memory of the replies that wait */
    size_t unsent_seen; /* by outbox_is_stalled */
};

/* Ends the reply and sends it, together with the descriptor `enclosure` unless that is -1. False if
 * the stream is of no further use. */
bool outbox_send(struct outbox *outbox, struct reply *reply, int enclosure,
                 const clmath_error *failure);

/* Whether so much waits that no further request should be served. */
bool outbox_is_full(const struct outbox *outbox);

/* Whether replies wait, and have not moved since this was last asked. */
bool outbox_is_stalled(struct outbox *outbox);
