/* The files of this folder, embedded at build time. */
#pragma once

#include <string.h>

struct kernel_source {
    const char *name; /* such as "skeletons/cpu.cl" */
    const char *text;
};

/* Ends with a NULL name. */
extern const struct kernel_source kernel_sources[];

/* NULL if there is none. */
static inline const char *kernel_source(const char *name) {
    const struct kernel_source *source = kernel_sources;
    while (source->name && strcmp(source->name, name) != 0)
        source++;
    return source->text;
}
