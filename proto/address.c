#include "proto/address.h"

#include "proto/error.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#define SOCKET_NAME "/clmath.sock"

static const char *setting(const char *name) {
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

const char *clmath_chosen_socket(const char *option) {
    return option ? option : setting("CLMATH_SOCKET");
}

clmath_status clmath_socket_address(const char *path, struct sockaddr_un *out, clmath_error *err) {
    const size_t length = strlen(path);
    if (length == 0)
        return clmath_fail(err, CLMATH_E_INVALID, "the socket path is empty");
    if (length >= sizeof out->sun_path)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "the socket path is too long: %zu bytes, and the limit is %zu: %s",
                           length, sizeof out->sun_path - 1, path);
    *out = (struct sockaddr_un){ .sun_family = AF_UNIX };
    memcpy(out->sun_path, path, length);
    return CLMATH_OK;
}

static bool is_private_folder(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid() &&
           !(status.st_mode & (S_IWGRP | S_IWOTH));
}

/* Cron and batch jobs lack the variable, yet should find the daemon of a login. */
static clmath_status folder_without_setting(bool create, char *folder, size_t size,
                                            clmath_error *err) {
    snprintf(folder, size, "/run/user/%u", geteuid());
    if (is_private_folder(folder))
        return CLMATH_OK;

    snprintf(folder, size, "/tmp/clmath-%u", geteuid());
    if (create && mkdir(folder, S_IRWXU) < 0 && errno != EEXIST)
        return clmath_fail(err, CLMATH_E_DENIED, "cannot make %s: %s", folder, strerror(errno));
    /* Anyone can make this folder first, and collect the data that are sent there. */
    if (access(folder, F_OK) == 0 && !is_private_folder(folder))
        return clmath_fail(err, CLMATH_E_DENIED,
                           "%s is not your private folder; choose a socket with CLMATH_SOCKET",
                           folder);
    return CLMATH_OK;
}

clmath_status clmath_user_socket(bool create, struct sockaddr_un *out, clmath_error *err) {
    char found[32], path[PATH_MAX];
    const char *folder = setting("XDG_RUNTIME_DIR");
    if (!folder) {
        CLMATH_TRY(folder_without_setting(create, found, sizeof found, err));
        folder = found;
    }
    snprintf(path, sizeof path, "%s" SOCKET_NAME, folder);
    return clmath_socket_address(path, out, err);
}
