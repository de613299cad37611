#include "client/lib/dial.h"

#include "client/common/clock.h"
#include "proto/address.h"
#include "proto/cleanup.h"
#include "proto/error.h"
#include "proto/macros.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

/* Room for an upload to run ahead of the daemon. The kernel grants up to net.core.wmem_max. */
static const int send_buffer_bytes = 4 << 20;

/* A connect waits while the daemon's queue is full, and only the send timeout bounds that. */
static int connect_by(int fd, const struct sockaddr_un *address, double deadline) {
    for (;;) {
        const struct timespec left = clmath_time_left(deadline);
        const struct timeval limit = { left.tv_sec, MAX(left.tv_nsec / 1000, 1) };
        if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit) < 0)
            return errno;
        if (connect(fd, (const struct sockaddr *)address, sizeof *address) == 0)
            return 0;
        if (errno != EINTR && errno != EAGAIN)
            return errno;
        if (clmath_now() >= deadline)
            return ETIMEDOUT;
    }
}

/* Returns 0 or an errno. */
static int open_socket(const struct sockaddr_un *address, double deadline, int *out) {
    const int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return errno;
    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &send_buffer_bytes, sizeof send_buffer_bytes);
    const int cause = connect_by(fd, address, deadline);
    if (cause)
        close(fd);
    else
        *out = fd;
    return cause;
}

static bool means_no_daemon(int cause) {
    return cause == ENOENT || cause == ECONNREFUSED;
}

static clmath_status explain(int cause, const char *path, clmath_error *err) {
    if (cause == 0)
        return CLMATH_OK;
    if (means_no_daemon(cause))
        return clmath_fail(err, CLMATH_E_CONNECTION,
                           "no daemon is listening at %s; start one with: clmathd --socket %s",
                           path, path);
    const clmath_status code = cause == EACCES      ? CLMATH_E_DENIED
                               : cause == ETIMEDOUT ? CLMATH_E_TIMEOUT
                                                    : CLMATH_E_CONNECTION;
    return clmath_fail(err, code, "cannot connect to clmathd at %s: %s", path, strerror(cause));
}

static clmath_status dial_default(double deadline, struct sockaddr_un *address, int *fd,
                                  clmath_error *err) {
    const struct sockaddr_un system_socket = { AF_UNIX, CLMATH_SYSTEM_SOCKET };
    CLMATH_TRY(clmath_user_socket(false, address, err));
    int cause = open_socket(address, deadline, fd);
    if (!means_no_daemon(cause))
        return explain(cause, address->sun_path, err);

    cause = open_socket(&system_socket, deadline, fd);
    if (means_no_daemon(cause))
        return clmath_fail(err, CLMATH_E_CONNECTION,
                           "no daemon is listening at %s or %s; start one with: clmathd",
                           address->sun_path, system_socket.sun_path);
    *address = system_socket;
    return explain(cause, address->sun_path, err);
}

static void make_absolute(struct sockaddr_un *address) {
    char folder[sizeof address->sun_path], path[2 * sizeof folder];
    if (address->sun_path[0] == '/' || !getcwd(folder, sizeof folder))
        return;
    snprintf(path, sizeof path, "%s/%s", folder, address->sun_path);
    clmath_socket_address(path, address, NULL);
}

clmath_status clmath_dial(const char *path, double deadline, struct sockaddr_un *address, int *fd,
                          clmath_error *err) {
    path = clmath_chosen_socket(path);
    if (!path)
        return dial_default(deadline, address, fd, err);
    CLMATH_TRY(clmath_socket_address(path, address, err));
    CLMATH_TRY(explain(open_socket(address, deadline, fd), path, err));
    make_absolute(address);
    return CLMATH_OK;
}
