/* Finds the daemon's socket and connects to it. */
#pragma once

#include <clmath/types.h>
#include <sys/un.h>

/* `path` may be NULL. *address is the socket that answered, in a form that outlasts a change of
 * working directory where that fits. The descriptor blocks, and is closed on exec. */
clmath_status clmath_dial(const char *path, double deadline, struct sockaddr_un *address, int *fd,
                          clmath_error *err);
