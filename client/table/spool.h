/* A file without a name, for values whose number is not known until all have been read. */
#pragma once

#include <clmath/types.h>
#include <stdio.h>

/* Zero it first. */
struct spool {
    FILE *file;
    char *buffer;
};

/* It lies in TMPDIR, or else in /var/tmp: /tmp is often held in memory. */
clmath_status spool_open(struct spool *spool, clmath_error *err);
void spool_close(struct spool *spool);

clmath_status spool_write(struct spool *spool, const void *bytes, size_t size, clmath_error *err);

/* Describes a write that has just failed, by errno. */
clmath_status spool_refuse(clmath_error *err);

/* Gives a descriptor of all that was written, which the caller closes. */
clmath_status spool_finish(struct spool *spool, int *fd, clmath_error *err);
