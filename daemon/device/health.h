/* Whether the device still works. A failed command may be that command's fault, or the first sign
 * of a context that is dead for good. */
#pragma once

#include "daemon/device/device.h"

#include <stdatomic.h>

/* Holds the examination's memory from the start: a dead driver may refuse it as a full one does. */
clmath_status health_open(struct device *device, clmath_error *err);
void health_close(struct device *device);

/* After a failure: runs a small kernel, and declares the device lost if that fails too. */
void device_examine(struct device *device, struct queue *queue, const clmath_error *failure);

/* Fails once the device is lost. Any thread may call it. */
clmath_status device_check_alive(const struct device *device, clmath_error *err);

/* Waits for the device to do the least that it can. */
clmath_status device_ping(struct device *device, struct queue *queue, clmath_error *err);

/* From now on, the calling thread counts here whenever the driver returns from a call. */
void device_count_answers(atomic_uint *counter);
