/* One thread's queue to the device. Commands run in order. Transfers go through the queue's pinned
 * staging memory, which is several times as fast as any other. */
#pragma once

#include "daemon/device/target.h"

/* The events of a timed queue know when they happened. */
clmath_status queue_new(struct device *device, bool is_timed, struct queue **out,
                        clmath_error *err);
void queue_free(struct queue *queue);

/* Lends the staging memory, after any transfer that still uses it. Only the latest loan counts. */
clmath_status queue_stage(struct queue *queue, size_t bytes, void **staged, clmath_error *err);

/* Starts to copy staged bytes to the device. */
clmath_status queue_send(struct queue *queue, const void *staged, size_t bytes, struct buffer *to,
                         size_t offset, clmath_error *err);

/* Waits for all that was queued, and lends the staging memory with these bytes in it. */
clmath_status queue_receive(struct queue *queue, struct buffer *from, size_t offset, size_t bytes,
                            void **staged, clmath_error *err);

/* Starts to copy from the device to staged memory, which may be another queue's. */
clmath_status queue_fetch(struct queue *queue, struct buffer *from, size_t offset, size_t bytes,
                          void *staged, clmath_error *err);

/* Lines of doubles, in pinned or staged memory and in a buffer. Steps lead from line to line. */
struct transfer_lines {
    const double *on_host;
    int64_t host_step;
    struct buffer *buffer;
    int64_t first_line, first, buffer_step;
    int64_t count, length;
};

/* These start to copy them. */
clmath_status queue_send_lines(struct queue *queue, struct transfer_lines lines, clmath_error *err);
clmath_status queue_fetch_lines(struct queue *queue, struct transfer_lines lines,
                                clmath_error *err);

/* Copies ordinary memory to the start of a buffer. */
clmath_status queue_write(struct queue *queue, const void *data, size_t bytes, struct buffer *to,
                          clmath_error *err);

clmath_status queue_zero(struct queue *queue, struct buffer *buffer, size_t bytes,
                         clmath_error *err);
clmath_status queue_finish(struct queue *queue, clmath_error *err);

/* The end of all that a queue held when it was marked. */
struct event;
clmath_status queue_mark(struct queue *queue, struct event **out, clmath_error *err);
void event_free(struct event *event);

/* Holds the queue's later commands back until the event. The host does not wait. */
clmath_status queue_follow(struct queue *queue, struct event *event, clmath_error *err);

clmath_status event_wait(struct event *event, clmath_error *err);

/* On the device's clock, for an event that has happened. */
clmath_status event_time(struct event *event, uint64_t *ns, clmath_error *err);

enum { MAILBOX_VALUES = 16 << 10 };

/* Host memory that kernels write to directly. It spares a short job the copy of its result, which
 * takes 6 microseconds. Only NVIDIA's driver has such memory.
 *
 * OpenCL does not promise that a mapping follows the device's writes, so every value proves itself.
 * A job has a tick of its own, and writes each value with a seal: its bits XOR the tick. A value or
 * a seal that an earlier job has left does not fit, unless the value is the same anyway. */
struct mailbox {
    struct buffer *buffer;
    struct sealed_value {
        uint64_t bits, seal;
    } * contents;
    uint64_t tick; /* the latest job's */
};

/* NULL unless it has one of that size. Timed queues have none. */
struct mailbox *queue_mailbox(struct queue *queue, int64_t values);

/* For a new job. It is never 0. */
uint64_t mailbox_next_tick(struct mailbox *mailbox);

/* Waits for the job that is queued, and copies its first values. It watches them arrive, which is
 * quicker than asking the driver. If they are stale when the job has ended, *is_fresh is false and
 * the queue has no mailbox any more. */
clmath_status queue_read_mailbox(struct queue *queue, int64_t count, double *values, bool *is_fresh,
                                 clmath_error *err);
