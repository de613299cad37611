/* Device memory. Both calls can take long, so they belong on a worker. */
#pragma once

#include "daemon/device/device.h"

/* The memory is really there once this returns. `bytes` is a positive multiple of 4. */
clmath_status buffer_new(struct device *device, struct queue *queue, size_t bytes,
                         struct buffer **out, clmath_error *err);
void buffer_free(struct buffer *buffer);
