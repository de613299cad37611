#include "daemon/methods/window.h"

#include "daemon/methods/methods.h"
#include "proto/size.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

struct window {
    char *memory;
    size_t bytes;
    struct job disposal;
};

static bool map_sealed(struct window *window, int fd) {
    if (fd < 0 || ftruncate(fd, (off_t)window->bytes) != 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return false;
    window->memory = mmap(NULL, window->bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return window->memory != MAP_FAILED;
}

/* The caller closes *descriptor, even after a failure. */
static clmath_status window_new(size_t bytes, struct window **out, int *descriptor,
                                clmath_error *err) {
    CLMATH_CLEANUP(clmath_freep) struct window *window = calloc(1, sizeof *window);
    if (!window)
        return out_of_memory(err);
    window->bytes = bytes;
    *descriptor = memfd_create("clmath-window", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (!map_sealed(window, *descriptor))
        return clmath_fail(err, CLMATH_E_NO_MEMORY,
                           "the daemon cannot make a window of %zu bytes: %s", bytes,
                           strerror(errno));
    *out = CLMATH_TAKE(window);
    return CLMATH_OK;
}

static clmath_status unmap(struct job *job, struct worker *worker, clmath_error *err) {
    const struct window *window = CONTAINER_OF(job, struct window, disposal);
    munmap(window->memory, window->bytes);
    return CLMATH_OK;
}

static void on_unmapped(struct job *job, const clmath_error *failure) {
    free(CONTAINER_OF(job, struct window, disposal));
}

void window_close(struct client *client) {
    struct window *window = CLMATH_TAKE(client->window);
    if (!window)
        return;
    buffering_change(&client->buffering, window->bytes, 0);
    window->disposal = (struct job){ .run = unmap, .done = on_unmapped, .is_brief = true };
    worker_submit(client->service->engine.workers[BULK_WORKER], &window->disposal);
}

static clmath_status open_window(void *state, struct worker *worker, clmath_error *err) {
    const struct call *call = state;
    struct client *client = call->client;
    const int64_t bytes = argument_count(call->arguments, "bytes", 0);
    if (bytes == 0 || bytes > CLMATH_MAX_MESSAGE_BYTES)
        return clmath_fail(err, CLMATH_E_LIMIT, "a window has from 1 byte to %s, not %" PRId64,
                           clmath_size_text(CLMATH_MAX_MESSAGE_BYTES).text, bytes);
    if (!buffering_admits(&client->buffering, (uint64_t)bytes))
        return buffering_refuse(&client->buffering, err);
    window_close(client);
    CLMATH_TRY(window_new((size_t)bytes, &client->window, &client->enclosure, err));
    buffering_change(&client->buffering, 0, (uint64_t)bytes);
    return call_return_nothing(call);
}

const struct handler handle_stack_window = AT_ONCE(open_window);

clmath_status window_find(const struct window *window, int64_t offset, size_t bytes,
                          const char *what, char **out, clmath_error *err) {
    if (!window)
        return clmath_fail(err, CLMATH_E_NOT_FOUND,
                           "%s lies in a window, but this connection has none; call stack.window",
                           what);
    if (offset % (int64_t)sizeof(double) != 0)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "%s starts at byte %" PRId64 " of the window, which is no multiple of 8",
                           what, offset);
    if (bytes > window->bytes || (uint64_t)offset > window->bytes - bytes)
        return clmath_fail(err, CLMATH_E_SHAPE,
                           "%s takes %zu bytes from byte %" PRId64 " on, but the window has %zu",
                           what, bytes, offset, window->bytes);
    *out = window->memory + offset;
    return CLMATH_OK;
}
