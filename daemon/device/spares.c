#include "daemon/device/spares.h"

#include "daemon/device/buffer.h"
#include "daemon/device/opencl.h"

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
    for (struct spare *spare = TAILQ_FIRST(&doomed), *next; spare; spare = next) {
        next = TAILQ_NEXT(spare, link);
        buffer_free(spare->buffer);
        free(spare);
    }
    return any;
}

void spares_make_room(struct device *device) {
    drop(device, budget_room(&device->memory), false);
}

void spares_sweep(struct device *device) {
    drop(device, UINT64_MAX, true);
}

bool spares_drop_all(struct device *device) {
    return drop(device, 0, false);
}
