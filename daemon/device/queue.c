#include "daemon/device/queue.h"

#include "daemon/device/opencl.h"
#include "daemon/log.h"

#include <uv.h>

enum { LEAST_STAGING = 1 << 20, STAGING_ALIGNMENT = 128 };

struct queue {
    struct device *device;
    cl_command_queue handle;
    cl_mem pinned;
    void *staging;
    size_t staging_bytes;
    bool sending;
    struct mailbox mailbox;
};

/* ---- The mailbox ----------------------------------------------------------------------------- */

/* From cl_nv_create_buffer, which the Khronos headers lack. */
typedef cl_mem create_buffer_nv(cl_context, cl_mem_flags, cl_bitfield, size_t, void *, cl_int *);
enum { MEM_LOCATION_HOST_NV = 1, MAILBOX_BYTES = MAILBOX_VALUES * sizeof(struct sealed_value) };

static cl_mem create_on_host(struct device *device) {
    cl_platform_id platform = NULL;
    clGetDeviceInfo(device->id, CL_DEVICE_PLATFORM, sizeof(cl_platform_id), &platform, NULL);
    create_buffer_nv *create = __extension__(create_buffer_nv *)
        clGetExtensionFunctionAddressForPlatform(platform, "clCreateBufferNV");
    if (!create)
        return NULL;
    return create(device->context, CL_MEM_READ_WRITE, MEM_LOCATION_HOST_NV, MAILBOX_BYTES, NULL,
                  NULL);
}

static void close_mailbox(struct queue *queue) {
    const struct mailbox *mailbox = &queue->mailbox;
    if (mailbox->contents)
        clEnqueueUnmapMemObject(queue->handle, buffer_handle(mailbox->buffer), mailbox->contents, 0,
                                NULL, NULL);
    if (mailbox->buffer)
        clReleaseMemObject(buffer_handle(mailbox->buffer));
    queue->mailbox = (struct mailbox){ 0 };
}

/* Leaves it empty where the driver has none. */
static void open_mailbox(struct queue *queue) {
    cl_mem memory = queue->device->facts.nvidia_major ? create_on_host(queue->device) : NULL;
    /* The memory may have been another mailbox, so each starts from a tick of its own. */
    queue->mailbox = (struct mailbox){ (struct buffer *)memory, .tick = uv_hrtime() * 2 + 1 };
    if (memory)
        queue->mailbox.contents =
            clEnqueueMapBuffer(queue->handle, memory, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 0,
                               MAILBOX_BYTES, 0, NULL, NULL, NULL);
    if (!queue->mailbox.contents)
        close_mailbox(queue);
}

/* An odd factor keeps ticks odd, and makes one differ from the next in many bits. */
uint64_t mailbox_next_tick(struct mailbox *mailbox) {
    return mailbox->tick *= 0x9e3779b97f4a7c15;
}

/* Goes on from `done` as far as the values have arrived. */
static int64_t read_sealed(const struct mailbox *mailbox, int64_t done, int64_t count,
                           double *values) {
    /* Read once, so that the bits which are checked are those which are kept. */
    const volatile struct sealed_value *contents = mailbox->contents;
    const uint64_t tick = mailbox->tick;
    for (; done < count; done++) {
        const uint64_t bits = contents[done].bits;
        if ((bits ^ contents[done].seal) != tick)
            break;
        memcpy(&values[done], &bits, sizeof bits);
    }
    return done;
}

struct mailbox *queue_mailbox(struct queue *queue, int64_t values) {
    return queue->mailbox.buffer && values <= MAILBOX_VALUES ? &queue->mailbox : NULL;
}

clmath_status queue_read_mailbox(struct queue *queue, int64_t count, double *values, bool *is_fresh,
                                 clmath_error *err) {
    enum { WATCH_NS = 2 * 1000 * 1000 };
    CLMATH_TRY(CHECK_CL(err, clFlush(queue->handle)));
    int64_t done = 0;
    for (const uint64_t deadline = uv_hrtime() + WATCH_NS; done < count && uv_hrtime() < deadline;)
        done = read_sealed(&queue->mailbox, done, count, values);
    if (done < count)
        CLMATH_TRY(queue_finish(queue, err));
    queue->sending = false;
    *is_fresh = read_sealed(&queue->mailbox, done, count, values) == count;
    if (*is_fresh) {
        queue->device->mailbox_results++;
        return CLMATH_OK;
    }
    log_line(LOG_WARNING, "the driver left a stale result in mapped memory; it was not used, and "
                          "results are copied from now on, which is a little slower");
    close_mailbox(queue);
    return CLMATH_OK;
}

/* ---- Commands -------------------------------------------------------------------------------- */

clmath_status queue_new(struct device *device, bool is_timed, struct queue **out,
                        clmath_error *err) {
    CLMATH_CLEANUP(clmath_freep) struct queue *queue = NULL;
    CLMATH_TRY(ALLOCATE(queue, 1, err));
    cl_int code;
    queue->device = device;
    queue->handle = clCreateCommandQueue(device->context, device->id,
                                         is_timed ? CL_QUEUE_PROFILING_ENABLE : 0, &code);
    CLMATH_TRY(CHECK_CL_CODE(err, code, "clCreateCommandQueue"));
    if (!is_timed)
        open_mailbox(queue);
    *out = CLMATH_TAKE(queue);
    return CLMATH_OK;
}

static void drop_staging(struct queue *queue) {
    if (queue->staging && queue->pinned)
        clEnqueueUnmapMemObject(queue->handle, queue->pinned, queue->staging, 0, NULL, NULL);
    clFinish(queue->handle);
    if (queue->pinned)
        clReleaseMemObject(queue->pinned);
    else
        free(queue->staging);
    queue->pinned = NULL;
    queue->staging = NULL;
    queue->staging_bytes = 0;
    queue->sending = false;
}

void queue_free(struct queue *queue) {
    if (!queue)
        return;
    close_mailbox(queue);
    drop_staging(queue);
    clReleaseCommandQueue(queue->handle);
    free(queue);
}

cl_command_queue queue_handle(const struct queue *queue) {
    return queue->handle;
}

static clmath_status make_room(struct queue *queue, size_t bytes, clmath_error *err) {
    if (queue->staging && bytes <= queue->staging_bytes)
        return CLMATH_OK;
    drop_staging(queue);
    bytes = roundup(MAX(bytes, 1), LEAST_STAGING);
    queue->staging_bytes = bytes;
    /* Pinned memory is a buffer too. Ordinary memory is slower, but may have any size. */
    if (bytes > queue->device->facts.max_buffer) {
        queue->staging = aligned_alloc(STAGING_ALIGNMENT, bytes);
        return ALLOCATED(queue->staging, err);
    }

    cl_int code;
    queue->pinned =
        clCreateBuffer(queue->device->context, CL_MEM_ALLOC_HOST_PTR, bytes, NULL, &code);
    CLMATH_TRY(CHECK_CL_CODE(err, code, "clCreateBuffer"));
    queue->staging = clEnqueueMapBuffer(queue->handle, queue->pinned, CL_TRUE,
                                        CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, NULL, NULL, &code);
    return CHECK_CL_CODE(err, code, "clEnqueueMapBuffer");
}

clmath_status queue_stage(struct queue *queue, size_t bytes, void **staged, clmath_error *err) {
    if (queue->sending)
        CLMATH_TRY(queue_finish(queue, err));
    CLMATH_TRY(make_room(queue, bytes, err));
    *staged = queue->staging;
    return CLMATH_OK;
}

clmath_status queue_send(struct queue *queue, const void *staged, size_t bytes, struct buffer *to,
                         size_t offset, clmath_error *err) {
    if (bytes == 0)
        return CLMATH_OK;
    queue->sending = true;
    return CHECK_CL(err, clEnqueueWriteBuffer(queue->handle, buffer_handle(to), CL_FALSE, offset,
                                              bytes, staged, 0, NULL, NULL));
}

clmath_status queue_receive(struct queue *queue, struct buffer *from, size_t offset, size_t bytes,
                            void **staged, clmath_error *err) {
    CLMATH_TRY(make_room(queue, bytes, err));
    *staged = queue->staging;
    /* A blocking read is the quickest way to learn that a short job has ended. */
    CLMATH_TRY(CHECK_CL(err, clEnqueueReadBuffer(queue->handle, buffer_handle(from), CL_TRUE,
                                                 offset, bytes, *staged, 0, NULL, NULL)));
    queue->sending = false;
    return CLMATH_OK;
}

clmath_status queue_fetch(struct queue *queue, struct buffer *from, size_t offset, size_t bytes,
                          void *staged, clmath_error *err) {
    if (bytes == 0)
        return CLMATH_OK;
    return CHECK_CL(err, clEnqueueReadBuffer(queue->handle, buffer_handle(from), CL_FALSE, offset,
                                             bytes, staged, 0, NULL, NULL));
}

#define BYTES(doubles) ((size_t)(doubles) * sizeof(double))
#define COPY_LINES(call, queue, lines)                                                             \
    call((queue)->handle, buffer_handle((lines).buffer), CL_FALSE,                                 \
         (size_t[3]){ BYTES((lines).first), (size_t)(lines).first_line }, (size_t[3]){ 0 },        \
         (size_t[3]){ BYTES((lines).length), (size_t)(lines).count, 1 },                           \
         BYTES((lines).buffer_step), 0, BYTES((lines).host_step), 0, (double *)(lines).on_host, 0, \
         NULL, NULL)

/* A single line is quicker as a plain transfer. */
static size_t first_byte(struct transfer_lines lines) {
    return BYTES(lines.first_line * lines.buffer_step + lines.first);
}

clmath_status queue_send_lines(struct queue *queue, struct transfer_lines lines,
                               clmath_error *err) {
    if (lines.count == 1)
        return queue_send(queue, lines.on_host, BYTES(lines.length), lines.buffer,
                          first_byte(lines), err);
    queue->sending = true;
    const cl_int code = COPY_LINES(clEnqueueWriteBufferRect, queue, lines);
    return CHECK_CL_CODE(err, code, "clEnqueueWriteBufferRect");
}

clmath_status queue_fetch_lines(struct queue *queue, struct transfer_lines lines,
                                clmath_error *err) {
    if (lines.count == 1)
        return queue_fetch(queue, lines.buffer, first_byte(lines), BYTES(lines.length),
                           (double *)lines.on_host, err);
    const cl_int code = COPY_LINES(clEnqueueReadBufferRect, queue, lines);
    return CHECK_CL_CODE(err, code, "clEnqueueReadBufferRect");
}

clmath_status queue_write(struct queue *queue, const void *data, size_t bytes, struct buffer *to,
                          clmath_error *err) {
    return CHECK_CL(err, clEnqueueWriteBuffer(queue->handle, buffer_handle(to), CL_TRUE, 0, bytes,
                                              data, 0, NULL, NULL));
}

clmath_status queue_zero(struct queue *queue, struct buffer *buffer, size_t bytes,
                         clmath_error *err) {
    const cl_uint zero = 0;
    return CHECK_CL(err, clEnqueueFillBuffer(queue->handle, buffer_handle(buffer), &zero,
                                             sizeof zero, 0, bytes, 0, NULL, NULL));
}

clmath_status queue_finish(struct queue *queue, clmath_error *err) {
    queue->sending = false;
    return CHECK_CL(err, clFinish(queue->handle));
}

/* Another queue may wait only for what has been flushed. */
clmath_status queue_mark(struct queue *queue, struct event **out, clmath_error *err) {
    cl_event handle;
    CLMATH_TRY(CHECK_CL(err, clEnqueueMarkerWithWaitList(queue->handle, 0, NULL, &handle)));
    *out = (struct event *)handle;
    return CHECK_CL(err, clFlush(queue->handle));
}

void event_free(struct event *event) {
    if (event)
        clReleaseEvent((cl_event)event);
}

clmath_status queue_follow(struct queue *queue, struct event *event, clmath_error *err) {
    cl_event handle = (cl_event)event;
    return CHECK_CL(err, clEnqueueBarrierWithWaitList(queue->handle, 1, &handle, NULL));
}

clmath_status event_wait(struct event *event, clmath_error *err) {
    cl_event handle = (cl_event)event;
    return CHECK_CL(err, clWaitForEvents(1, &handle));
}

clmath_status event_time(struct event *event, uint64_t *ns, clmath_error *err) {
    return CHECK_CL(err, clGetEventProfilingInfo((cl_event)event, CL_PROFILING_COMMAND_END,
                                                 sizeof *ns, ns, NULL));
}
