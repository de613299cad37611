/* Where the daemon's socket is. */
#pragma once

#include <clmath/types.h>
#include <stdbool.h>
#include <sys/un.h>

#define CLMATH_SYSTEM_SOCKET "/run/clmath/clmath.sock"

/* `option` if there is one, else CLMATH_SOCKET, else NULL: the default sockets apply. */
const char *clmath_chosen_socket(const char *option);

/* Refuses a path that is too long for a socket, which would otherwise be cut silently. */
clmath_status clmath_socket_address(const char *path, struct sockaddr_un *out, clmath_error *err);

/* The user's own socket: $XDG_RUNTIME_DIR/clmath.sock, or without that variable in /run/user/UID
 * or else /tmp/clmath-UID. The last is made if `create` is set, and is refused unless private. */
clmath_status clmath_user_socket(bool create, struct sockaddr_un *out, clmath_error *err);
