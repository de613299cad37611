#include "daemon/device/buffer.h"

#include "daemon/device/opencl.h"
#include "daemon/device/queue.h"
#include "daemon/device/spares.h"
#include "proto/size.h"

#include <sys/mman.h>

enum { HUGE_PAGE = 2 << 20 };

/* Huge pages make an upload several times as fast, and spare a pass most of its TLB misses. */
static void ask_for_huge_pages(struct queue *queue, cl_mem memory, size_t bytes) {
    char *start = clEnqueueMapBuffer(queue_handle(queue), memory, CL_TRUE,
                                     CL_MAP_WRITE_INVALIDATE_REGION, 0, bytes, 0, NULL, NULL, NULL);
    if (!start)
        return;
    const size_t lead = -(uintptr_t)start % HUGE_PAGE;
    madvise(start + lead, (bytes - lead) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
    clEnqueueUnmapMemObject(queue_handle(queue), memory, start, 0, NULL, NULL);
}

/* Drivers allocate at first use, and a lack of memory should show now. */
static clmath_status touch(struct queue *queue, struct buffer *buffer, size_t bytes,
                           clmath_error *err) {
    CLMATH_TRY(queue_zero(queue, buffer, bytes, err));
    return queue_finish(queue, err);
}

static clmath_status allocate(struct device *device, struct queue *queue, size_t bytes,
                              enum buffer_start start, struct buffer **out, clmath_error *err) {
    cl_int code;
    cl_mem memory = clCreateBuffer(device->context, CL_MEM_READ_WRITE, bytes, NULL, &code);
    CLMATH_TRY(CHECK_CL_CODE(err, code, "clCreateBuffer"));
    if (device->facts.is_pocl_cpu && bytes >= 2 * (size_t)HUGE_PAGE)
        ask_for_huge_pages(queue, memory, bytes);

    const clmath_status status = touch(queue, (struct buffer *)memory,
                                       start == BUFFER_ZEROED ? bytes : sizeof(cl_uint), err);
    if (status == CLMATH_OK)
        *out = (struct buffer *)memory;
    else
        clReleaseMemObject(memory);
    return status;
}

clmath_status buffer_new(struct device *device, struct queue *queue, size_t bytes,
                         enum buffer_start start, struct buffer **out, clmath_error *err) {
    if (bytes > device->facts.max_buffer)
        return clmath_fail(err, CLMATH_E_NO_MEMORY,
                           "%s are needed in one piece, but the device's largest buffer is %s",
                           clmath_size_text(bytes).text,
                           clmath_size_text(device->facts.max_buffer).text);
    spares_make_room(device);
    clmath_status status = allocate(device, queue, bytes, start, out, err);
    if (status == CLMATH_E_NO_MEMORY && spares_drop_all(device))
        status = allocate(device, queue, bytes, start, out, err);
    if (status != CLMATH_E_NO_MEMORY)
        return status;
    return clmath_fail(err, status,
                       "the device refused %s with %s of its %s reserved by clmath; another "
                       "program may hold the rest (%s)",
                       clmath_size_text(bytes).text, clmath_size_text(device->memory.used).text,
                       clmath_size_text(device->facts.memory).text, err->message);
}

void buffer_free(struct buffer *buffer) {
    if (buffer)
        clReleaseMemObject(buffer_handle(buffer));
}
