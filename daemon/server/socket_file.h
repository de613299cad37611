/* The listening socket's place in the file system. */
#pragma once

#include "daemon/common.h"

#include <sys/stat.h>
#include <sys/un.h>

struct socket_file {
    struct sockaddr_un address;
    mode_t mode;
    int inherited; /* the descriptor from systemd, which then owns the file; or -1 */
    struct stat identity;
};

/* The socket that systemd has passed, else `path`, else the user's own if that is empty. */
clmath_status socket_file_choose(struct socket_file *file, const char *path, mode_t mode,
                                 clmath_error *err);

/* A socket that nobody listens at is replaced, and anything else there is left alone. */
clmath_status socket_file_listen(struct socket_file *file, int *descriptor, clmath_error *err);

/* Unless another daemon's has taken its place. */
void socket_file_remove(const struct socket_file *file);
