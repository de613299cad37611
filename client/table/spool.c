#include "client/table/spool.h"

#include "proto/cleanup.h"
#include "proto/error.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>

enum { BUFFER_BYTES = 256 << 10 };

static const char *folder(void) {
    const char *chosen = getenv("TMPDIR");
    return chosen && *chosen ? chosen : "/var/tmp";
}

clmath_status spool_refuse(clmath_error *err) {
    return clmath_fail(err, CLMATH_E_NO_MEMORY,
                       "cannot write a temporary file in %s: %s; set TMPDIR to another folder",
                       folder(), strerror(errno));
}

clmath_status spool_open(struct spool *spool, clmath_error *err) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/clmath-XXXXXX", folder());
    const int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0 || unlink(path) != 0 || !(spool->file = fdopen(fd, "w"))) {
        clmath_closep(&fd);
        return spool_refuse(err);
    }
    /* Without this buffer, stdio's own small one serves. */
    spool->buffer = malloc(BUFFER_BYTES);
    setvbuf(spool->file, spool->buffer, _IOFBF, BUFFER_BYTES);
    return CLMATH_OK;
}

void spool_close(struct spool *spool) {
    if (spool->file)
        fclose(spool->file);
    free(spool->buffer);
}

clmath_status spool_write(struct spool *spool, const void *bytes, size_t size, clmath_error *err) {
    return fwrite_unlocked(bytes, 1, size, spool->file) == size ? CLMATH_OK : spool_refuse(err);
}

clmath_status spool_finish(struct spool *spool, int *fd, clmath_error *err) {
    if (fflush(spool->file) != 0 || (*fd = fcntl(fileno(spool->file), F_DUPFD_CLOEXEC, 0)) < 0)
        return spool_refuse(err);
    return CLMATH_OK;
}
