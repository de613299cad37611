/* The daemon's side of the head of a window, where a client may post its next request for gradients
 * instead of sending it. The head is open from the answer to one such request until a message comes
 * or the loop has lingered enough. What state it is in is known here, never believed from there. */
#pragma once

#include "daemon/work/engine.h"
#include "proto/window.h"

/* Starts as zeros, but for the first two. */
struct hot {
    struct engine *engine;
    void (*on_posted)(struct hot *hot);

    enum { HOT_CLOSED, HOT_OPEN, HOT_POSTED, HOT_TAKEN } state;
    struct clmath_window_head *head;
    struct watch watch;
    uint64_t open_until;
    struct clmath_window_request request; /* as it was taken */
};

/* Nothing can be posted afterwards, but something may have been. Does not call on_posted. */
void hot_close(struct hot *hot);

/* The request that has been posted, or NULL. It lasts until hot_answer. */
const struct clmath_window_request *hot_take(struct hot *hot);

/* Ends a request, posted or not, and opens `next` for another unless that is NULL. Returns whether
 * the reply has to be sent: one that `says_nothing` need not, if the client is watching. */
bool hot_answer(struct hot *hot, bool says_nothing, struct clmath_window_head *next);
