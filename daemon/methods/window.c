#include "daemon/methods/window.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

static bool map_sealed(struct window *window, int fd) {
    if (fd < 0 || ftruncate(fd, (off_t)window->mapping.bytes) != 0 ||
        fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0)
        return false;
    window->mapping.memory =
        mmap(NULL, window->mapping.bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    return window->mapping.memory != MAP_FAILED;
}

clmath_status window_open(struct client *client, struct window **window, size_t bytes,
                          clmath_error *err) {
    if (!buffering_admits(&client->buffering, bytes))
        return buffering_refuse(&client->buffering, err);
    window_close(client, window);
    CLMATH_CLEANUP(clmath_freep) struct window *fresh = NULL;
    CLMATH_TRY(ALLOCATE(fresh, 1, err));
    fresh->mapping.bytes = bytes;
    client->enclosure = memfd_create("clmath-window", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (!map_sealed(fresh, client->enclosure))
        return clmath_fail(err, CLMATH_E_NO_MEMORY,
                           "the daemon cannot make a window of %zu bytes: %s", bytes,
                           strerror(errno));
    buffering_change(&client->buffering, 0, bytes);
    *window = CLMATH_TAKE(fresh);
    return CLMATH_OK;
}

static clmath_status unmap(struct job *job, struct worker *worker, clmath_error *err) {
    mapping_end(&CONTAINER_OF(job, struct window, disposal)->mapping);
    return CLMATH_OK;
}

static void on_unmapped(struct job *job, const clmath_error *failure) {
    free(CONTAINER_OF(job, struct window, disposal));
}

/* The bulk worker unmaps it. */
void window_close(struct client *client, struct window **window) {
    struct window *old = CLMATH_TAKE(*window);
    if (!old)
        return;
    buffering_change(&client->buffering, old->mapping.bytes, 0);
    old->disposal = (struct job){ .run = unmap, .done = on_unmapped, .is_brief = true };
    worker_submit(client->service->engine.workers[ON_BULK], &old->disposal);
}
