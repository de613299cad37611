/* A file that appears whole or not at all: it is written beside its place, and then renamed.
 * What cannot be renamed over, such as a pipe or a device, is written directly. */
#pragma once

#include <clmath/types.h>
#include <stdio.h>

/* Zero it first. Only one may be open at a time. */
struct output {
    FILE *stream;
    const char *name;
    char *target, *draft; /* paths; NULL when it is written directly */
};

/* The path "-" is standard output. */
clmath_status output_open(struct output *output, const char *path, clmath_error *err);

/* Fails if any write to the stream has. */
clmath_status output_check(const struct output *output, clmath_error *err);

clmath_status output_commit(struct output *output, clmath_error *err);

/* Removes the draft, unless it was committed. */
void output_close(struct output *output);
