/* Memory that the daemon shares with one connection. The daemon makes it and seals its size, so
 * nothing that the client does can make it fault. Its contents are never more than numbers. */
#pragma once

#include "daemon/work/engine.h"

struct window {
    char *memory;
    size_t bytes;
    struct job disposal;
};

/* The caller closes *descriptor, even after a failure. */
clmath_status window_new(size_t bytes, struct window **out, int *descriptor, clmath_error *err);

/* On the loop, which leaves the unmapping to the bulk worker. */
void window_free(struct engine *engine, struct window *window);

/* The place of these bytes, if they are inside. `window` may be NULL. */
clmath_status window_find(const struct window *window, int64_t offset, size_t bytes,
                          const char *what, char **out, clmath_error *err);
