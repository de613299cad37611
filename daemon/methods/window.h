/* Memory that the daemon shares with one connection. The daemon makes it and seals its size, so
 * nothing that the client does can make it fault. Its contents may change at any time. */
#pragma once

#include "daemon/device/buffer.h"
#include "daemon/methods/call.h"

struct window {
    struct mapping mapping;
    struct job disposal;
};

/* Puts a new one in the place of *window, and encloses its descriptor with the client's reply. */
clmath_status window_open(struct client *client, struct window **window, size_t bytes,
                          clmath_error *err);

/* *window may be NULL, and is afterwards. */
void window_close(struct client *client, struct window **window);
