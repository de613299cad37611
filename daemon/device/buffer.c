#include "daemon/device/buffer.h"

#include "daemon/device/opencl.h"
#include "daemon/device/queue.h"

#include <sys/mman.h>

/* ---- Mappings -------------------------------------------------------------------------------- */

static void CL_CALLBACK unmap_pinned(cl_mem pin, void *mapping) {
    munmap(((struct mapping *)mapping)->memory, ((struct mapping *)mapping)->bytes);
    free(mapping);
}

/* No kernel uses the buffer, so it takes none of the device's memory. */
bool mapping_pin(struct mapping *mapping, struct device *device) {
    if (mapping->was_tried)
        return mapping->pin;
    mapping->was_tried = true;
    struct mapping *copy = malloc(sizeof *copy);
    cl_mem pin = copy ? clCreateBuffer(device->context, CL_MEM_USE_HOST_PTR, mapping->bytes,
                                       mapping->memory, NULL)
                      : NULL;
    if (pin && clSetMemObjectDestructorCallback(pin, unmap_pinned, copy) == CL_SUCCESS) {
        *copy = *mapping;
        mapping->pin = (struct buffer *)pin;
        return true;
    }
    buffer_free((struct buffer *)pin);
    free(copy);
    return false;
}

void mapping_end(struct mapping *mapping) {
    if (mapping->pin)
        buffer_free(mapping->pin);
    else
        munmap(mapping->memory, mapping->bytes);
}

/* ---- Spares ---------------------------------------------------------------------------------- */

enum { MOST_SPARES = 256 };

struct spare {
    struct buffer *buffer;
    size_t bytes;
    uid_t owner;
    bool was_swept;
    TAILQ_ENTRY(spare) link;
};

void spares_add(struct device *device, struct buffer *buffer, size_t bytes, uid_t owner) {
    struct spare *spare = malloc(sizeof *spare);
    if (!spare) {
        buffer_free(buffer);
        return;
    }
    *spare = (struct spare){ buffer, bytes, owner };
    pthread_mutex_lock(&device->spares_lock);
    TAILQ_INSERT_TAIL(&device->spares, spare, link);
    pthread_mutex_unlock(&device->spares_lock);
}

bool spares_exist(struct device *device) {
    pthread_mutex_lock(&device->spares_lock);
    const bool exist = !TAILQ_EMPTY(&device->spares);
    pthread_mutex_unlock(&device->spares_lock);
    return exist;
}

struct buffer *spares_take(struct device *device, size_t bytes, uid_t owner) {
    struct spare *spare;
    pthread_mutex_lock(&device->spares_lock);
    TAILQ_FOREACH_REVERSE (spare, &device->spares, spares, link)
        if (spare->bytes == bytes && spare->owner == owner) {
            TAILQ_REMOVE(&device->spares, spare, link);
            break;
        }
    pthread_mutex_unlock(&device->spares_lock);
    struct buffer *buffer = spare ? spare->buffer : NULL;
    free(spare);
    return buffer;
}

/* Keeps the newest that fit in `room`, and frees the rest outside the lock. */
static bool drop(struct device *device, uint64_t room, bool sweeps) {
    struct spares doomed = TAILQ_HEAD_INITIALIZER(doomed);
    size_t kept = 0;
    pthread_mutex_lock(&device->spares_lock);
    for (struct spare *spare = TAILQ_LAST(&device->spares, spares), *older; spare; spare = older) {
        older = TAILQ_PREV(spare, spares, link);
        if (spare->bytes > room || kept == MOST_SPARES || (sweeps && spare->was_swept)) {
            TAILQ_REMOVE(&device->spares, spare, link);
            TAILQ_INSERT_TAIL(&doomed, spare, link);
        } else {
            spare->was_swept |= sweeps;
            room -= spare->bytes;
            kept++;
        }
    }
    pthread_mutex_unlock(&device->spares_lock);

    const bool any = !TAILQ_EMPTY(&doomed);
    TAILQ_FOREACH_SAFE (spare, &doomed, link) {
        buffer_free(spare->buffer);
        free(spare);
    }
    return any;
}

void spares_sweep(struct device *device) {
    drop(device, UINT64_MAX, true);
}

bool spares_drop_all(struct device *device) {
    return drop(device, 0, false);
}

/* ---- New buffers ----------------------------------------------------------------------------- */

enum { HUGE_PAGE = 2 << 20 };

static void ask_for_huge_pages(struct queue *queue, cl_mem memory, size_t bytes) {
    char *start = clEnqueueMapBuffer(queue_handle(queue), memory, CL_TRUE,
                                     CL_MAP_WRITE_INVALIDATE_REGION, 0, bytes, 0, NULL, NULL, NULL);
    if (!start)
        return;
    prefer_huge_pages(start, bytes);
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
    drop(device, budget_room(&device->memory), false); /* spares give way to what is reserved */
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
