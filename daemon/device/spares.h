/* Buffers that nobody uses, kept because allocating and freeing can take longer than a product, and
 * may stall the whole device. They are outside the budget, and give way to whatever is inside it.
 * Any thread may call these, but all that free memory belong on a worker. */
#pragma once

#include "daemon/device/device.h"

void spares_add(struct device *device, struct buffer *buffer, size_t bytes, uid_t owner);
bool spares_exist(struct device *device);

/* One of just this size, with what the same user left in it; or NULL. */
struct buffer *spares_take(struct device *device, size_t bytes, uid_t owner);

/* Frees those that do not fit beside what is reserved. */
void spares_make_room(struct device *device);

/* Frees those that were there at the last sweep. */
void spares_sweep(struct device *device);

/* Whether there were any. */
bool spares_drop_all(struct device *device);
