#include "daemon/server/socket_file.h"

#include "proto/address.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <systemd/sd-daemon.h>

clmath_status socket_file_choose(struct socket_file *file, const char *path, mode_t mode,
                                 clmath_error *err) {
    const int passed = sd_listen_fds(true);
    *file = (struct socket_file){ .mode = mode, .inherited = -1 };
    if (passed <= 0)
        return path[0] ? clmath_socket_address(path, &file->address, err)
                       : clmath_user_socket(true, &file->address, err);

    /* On any other kind of socket, nothing would tell who the clients are. */
    file->inherited = SD_LISTEN_FDS_START;
    if (passed > 1 || sd_is_socket_unix(file->inherited, SOCK_STREAM, true, NULL, 0) <= 0)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "the socket unit must have one ListenStream, a path, and Accept=no");
    getsockname(file->inherited, (struct sockaddr *)&file->address,
                &(socklen_t){ sizeof file->address - 1 });
    return CLMATH_OK;
}

static clmath_status cannot_listen(const struct sockaddr_un *address, clmath_error *err) {
    return clmath_fail(err, CLMATH_E_CONNECTION, "cannot listen at %s: %s", address->sun_path,
                       strerror(errno));
}

static int new_socket(void) {
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

static clmath_status clear_the_way(const struct sockaddr_un *address, clmath_error *err) {
    struct stat found;
    if (lstat(address->sun_path, &found) < 0)
        return CLMATH_OK;
    if (!S_ISSOCK(found.st_mode))
        return clmath_fail(err, CLMATH_E_EXISTS,
                           "%s exists and is no socket; choose another path with --socket",
                           address->sun_path);
    CLMATH_CLEANUP(clmath_closep) const int probe = new_socket();
    if (probe < 0)
        return cannot_listen(address, err);
    if (connect(probe, (const struct sockaddr *)address, sizeof *address) == 0 || errno == EAGAIN)
        return clmath_fail(err, CLMATH_E_EXISTS, "a daemon is already listening at %s",
                           address->sun_path);
    if (errno != ECONNREFUSED || unlink(address->sun_path) < 0)
        return cannot_listen(address, err);
    return CLMATH_OK;
}

clmath_status socket_file_listen(struct socket_file *file, int *descriptor, clmath_error *err) {
    const struct sockaddr_un *address = &file->address;
    *descriptor = file->inherited;
    if (*descriptor >= 0)
        return CLMATH_OK;

    /* Two daemons that start together must not take each other's new socket for a stale one. */
    struct sockaddr_un copy = *address;
    CLMATH_CLEANUP(clmath_closep)
    const int folder = open(dirname(copy.sun_path), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0 || flock(folder, LOCK_EX) < 0)
        return cannot_listen(address, err);
    CLMATH_TRY(clear_the_way(address, err));

    /* Nobody can connect before listen(), so the mode is set in time. */
    *descriptor = new_socket();
    if (*descriptor >= 0 &&
        bind(*descriptor, (const struct sockaddr *)address, sizeof *address) == 0 &&
        chmod(address->sun_path, file->mode) == 0 &&
        lstat(address->sun_path, &file->identity) == 0 && listen(*descriptor, SOMAXCONN) == 0)
        return CLMATH_OK;
    const clmath_status status = cannot_listen(address, err);
    clmath_closep(descriptor);
    return status;
}

void socket_file_remove(const struct socket_file *file) {
    struct stat found;
    if (file->inherited < 0 && lstat(file->address.sun_path, &found) == 0 &&
        found.st_dev == file->identity.st_dev && found.st_ino == file->identity.st_ino)
        unlink(file->address.sun_path);
}
