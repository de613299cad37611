/* The memory that a hot connection shares with the daemon, as docs/protocol.md describes it: a
 * head, theta, and then the log densities and the gradients. */
#pragma once

#include "proto/macros.h"

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

/* While the daemon watches the head, a request can be posted there in place of being sent. Each
 * change of state is one atomic step, so a request and its reply each go exactly one way. */
enum clmath_window_state {
    CLMATH_WINDOW_CLOSED,  /* requests go by the socket */
    CLMATH_WINDOW_OPEN,    /* the daemon watches */
    CLMATH_WINDOW_POSTED,  /* there is a request, and its reply will go by the socket */
    CLMATH_WINDOW_AWAITED, /* there is a request, and the client watches for the end of it */
};

struct clmath_window_request {
    uint32_t id, model, dim, chains, propto;
};

struct clmath_window_head {
    _Atomic uint32_t state;
    _Atomic uint32_t has_reply; /* the last request has one on the socket, even if it was awaited */
    volatile struct clmath_window_request request;
};

enum { CLMATH_WINDOW_LINE = 64 }; /* bytes. Each part starts a line, and the head takes one */

/* Places in bytes. The gradients follow the log densities at once. */
struct clmath_window_layout {
    size_t theta, lp, end;
};

static inline struct clmath_window_layout clmath_window_layout(size_t dim, size_t chains) {
    const size_t lp =
        CLMATH_WINDOW_LINE + roundup(dim * chains * sizeof(double), CLMATH_WINDOW_LINE);
    return (struct clmath_window_layout){ CLMATH_WINDOW_LINE, lp,
                                          lp + (1 + dim) * chains * sizeof(double) };
}
