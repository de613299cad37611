/* Device memory. Allocating and freeing can take long, so they belong on a worker. */
#pragma once

#include "daemon/device/target.h"

/* Drivers hand out memory with its old contents, which may be another user's. */
enum buffer_start { BUFFER_ZEROED, BUFFER_TO_BE_FILLED /* before any of it is read */ };

/* The memory is really there once this returns. `bytes` is a positive multiple of 4. */
clmath_status buffer_new(struct device *device, struct queue *queue, size_t bytes,
                         enum buffer_start start, struct buffer **out, clmath_error *err);
void buffer_free(struct buffer *buffer);
DEFINE_CLEANUP(struct buffer, buffer_free)

/* Memory from mmap. Once it is pinned, the device copies from and to it without the host's help. */
struct mapping {
    char *memory;
    size_t bytes;
    struct buffer *pin;
    bool was_tried;
};

/* Whether it is pinned. Only the first call tries. */
bool mapping_pin(struct mapping *mapping, struct device *device);

/* Unmaps it, once the driver has let go. */
void mapping_end(struct mapping *mapping);

/* Spares are buffers that nobody uses, kept because allocating and freeing can take longer than a
 * product, and may stall the whole device. They are outside the budget, and give way to whatever is
 * inside it. Any thread may call these. */
void spares_add(struct device *device, struct buffer *buffer, size_t bytes, uid_t owner);
bool spares_exist(struct device *device);

/* One of just this size, with what the same user left in it; or NULL. */
struct buffer *spares_take(struct device *device, size_t bytes, uid_t owner);

/* Frees those that were there at the last sweep. */
void spares_sweep(struct device *device);

/* Whether there were any. */
bool spares_drop_all(struct device *device);
