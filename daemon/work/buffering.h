/* The host memory that one connection holds for messages: requests, replies and its window. Only
 * what the user's other connections hold counts against it. So a connection alone can send any
 * message, and a user's total stays below the limit plus one connection's. */
#pragma once

#include "daemon/budget.h"

/* Messages up to this size are served however much is held. */
enum { SMALL_MESSAGE_BYTES = 256 << 10 };

/* Any thread may use it. While `of_user` is NULL, nothing is counted. */
struct buffering {
    struct budget *of_user;
    _Atomic uint64_t bytes;
};

/* Notes that something which held `before` bytes now holds `after`. */
void buffering_change(struct buffering *buffering, uint64_t before, uint64_t after);

bool buffering_admits(const struct buffering *buffering, uint64_t bytes);
clmath_status buffering_refuse(const struct buffering *buffering, clmath_error *err);

/* The largest buffer to keep for the next message. */
size_t buffering_worth_keeping(const struct buffering *buffering);
