#include "daemon/work/arena.h"

#include "daemon/device/buffer.h"
#include "proto/wire.h"

struct arena {
    struct account *owner;
    char what[CLMATH_MAX_NAME_BYTES + 32];
    uint64_t reserved, allocated;
    struct piece {
        struct buffer *buffer;
        size_t bytes;
    } * pieces;
    size_t count;
    bool is_recycled;
    enum buffer_start start;
    struct job disposal;
};

static clmath_status reserve(struct arena *arena, uint64_t total, clmath_error *err) {
    if (total <= arena->reserved)
        return CLMATH_OK;
    CLMATH_TRY(
        account_reserve(arena->owner, DEVICE_MEMORY, total - arena->reserved, arena->what, err));
    arena->reserved = total;
    return CLMATH_OK;
}

clmath_status arena_new(struct account *owner, uint64_t bytes, const char *what, struct arena **out,
                        clmath_error *err) {
    CLMATH_CLEANUP(clmath_freep) struct arena *arena = NULL;
    CLMATH_TRY(ALLOCATE(arena, 1, err));
    arena->owner = owner;
    snprintf(arena->what, sizeof arena->what, "%s", what);
    CLMATH_TRY(reserve(arena, bytes, err));
    *out = CLMATH_TAKE(arena);
    return CLMATH_OK;
}

/* It grows from nothing, so that a refusal names the whole need. */
clmath_status arena_resize(struct arena *arena, uint64_t bytes, clmath_error *err) {
    const uint64_t kept = bytes <= arena->reserved ? bytes : 0;
    account_unreserve(arena->owner, DEVICE_MEMORY, arena->reserved - kept);
    arena->reserved = kept;
    return reserve(arena, bytes, err);
}

uint64_t arena_bytes(const struct arena *arena) {
    return arena ? arena->reserved : 0;
}

void arena_recycle(struct arena *arena) {
    arena->is_recycled = true;
}

void arena_skip_zeroing(struct arena *arena) {
    arena->start = BUFFER_TO_BE_FILLED;
}

clmath_status arena_allocate(struct arena *arena, struct worker *worker, size_t bytes,
                             struct buffer **out, clmath_error *err) {
    *out = NULL;
    if (bytes == 0)
        return CLMATH_OK;
    struct piece *pieces = reallocarray(arena->pieces, arena->count + 1, sizeof *pieces);
    CLMATH_TRY(ALLOCATED(pieces, err));
    arena->pieces = pieces;
    CLMATH_TRY(reserve(arena, arena->allocated + bytes, err));
    struct device *device = arena->owner->engine->device;
    *out = spares_take(device, bytes, arena->owner->uid);
    if (!*out)
        CLMATH_TRY(buffer_new(device, worker_queue(worker), bytes, arena->start, out, err));
    pieces[arena->count++] = (struct piece){ *out, bytes };
    arena->allocated += bytes;
    return CLMATH_OK;
}

static clmath_status free_buffers(struct job *job, struct worker *worker, clmath_error *err) {
    const struct arena *arena = CONTAINER_OF(job, struct arena, disposal);
    for (size_t i = 0; i < arena->count; i++)
        buffer_free(arena->pieces[i].buffer);
    return CLMATH_OK;
}

static void on_freed(struct job *job, const clmath_error *failure) {
    struct arena *arena = CONTAINER_OF(job, struct arena, disposal);
    free(arena->pieces);
    free(arena);
}

void arena_free(struct arena *arena) {
    if (!arena)
        return;
    account_unreserve(arena->owner, DEVICE_MEMORY, arena->reserved);
    arena->disposal = (struct job){ .run = free_buffers, .done = on_freed, .is_brief = true };
    if (!arena->is_recycled) {
        worker_submit(arena->owner->engine->workers[ON_BULK], &arena->disposal);
        return;
    }
    for (size_t i = 0; i < arena->count; i++)
        engine_recycle(arena->owner->engine, arena->pieces[i].buffer, arena->pieces[i].bytes,
                       arena->owner->uid);
    on_freed(&arena->disposal, NULL);
}
