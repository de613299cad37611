/* Memory that the daemon shares with one connection. The daemon makes it and seals its size, so
 * nothing that the client does can make it fault. Its contents are never more than numbers. */
#pragma once

#include "daemon/methods/client.h"

/* Gives up the client's window, if it has one. The bulk worker unmaps it. */
void window_close(struct client *client);

/* The place of these bytes, if they are inside. `window` may be NULL. */
clmath_status window_find(const struct window *window, int64_t offset, size_t bytes,
                          const char *what, char **out, clmath_error *err);
