/* The listening socket's place in the file system. */
#pragma once

#include "daemon/common.h"

#include <sys/stat.h>
#include <sys/un.h>

struct socket_file {
    struct sockaddr_un address;
    struct stat identity;
};

/* Listens at file->address, for this user alone. A socket that nobody listens at is replaced, and
 * anything else there is left alone. */
clmath_status socket_file_listen(struct socket_file *file, int *descriptor, clmath_error *err);

/* Unless another daemon's has taken its place. */
void socket_file_remove(const struct socket_file *file);
