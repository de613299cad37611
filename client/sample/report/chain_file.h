/* A chain's .csv file. Each draw is one write, so a run that is killed leaves whole rows. The file
 * is completed in place, which needs no room for a copy. */
#pragma once

#include "client/sample/report/cmdstan.h"

#include <sys/types.h>

/* Set `facts`, and zero the rest. */
struct chain_file {
    struct chain_facts facts;
    bool is_open;
    int fd;
    int rows;
    off_t *ends; /* ends[n]: the size of the file with n rows */
};

/* The first draw creates the file. After a failure it is as it was. */
clmath_status chain_file_append(struct chain_file *file, const struct draw *draw,
                                clmath_error *err);

/* Leaves the first `length` of the chain's `draws` as rows, and adds the JSON files. */
clmath_status chain_file_finish(struct chain_file *file, const struct draw *draws, int length,
                                clmath_error *err);

void chain_file_clear(struct chain_file *file);
