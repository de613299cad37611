/* Device memory. Both calls can take long, so they belong on a worker. */
#pragma once

#include "daemon/device/device.h"

/* Drivers hand out memory with its old contents, which may be another user's. */
enum buffer_start { BUFFER_ZEROED, BUFFER_TO_BE_FILLED /* before any of it is read */ };

/* The memory is really there once this returns. `bytes` is a positive multiple of 4. */
clmath_status buffer_new(struct device *device, struct queue *queue, size_t bytes,
                         enum buffer_start start, struct buffer **out, clmath_error *err);
void buffer_free(struct buffer *buffer);

static inline void buffer_freep(struct buffer **buffer) {
    buffer_free(*buffer);
}
