/* A progress bar on standard error, if that is a terminal. It leaves nothing behind. */
#pragma once

#include "client/table/input.h"

#include <stdbool.h>
#include <stdint.h>

struct progress {
    const char *label;     /* NULL: nothing is drawn */
    double started, drawn; /* in seconds */
    uint64_t head_start;   /* what was done when it started */
    bool visible;
};

struct progress progress_start(const char *label);

/* Amounts are bytes, and `total` is 0 where it is not known. */
void progress_update(struct progress *progress, uint64_t done, uint64_t total);

/* Shows the reading of a file. */
struct input_observer progress_observer(struct progress *progress);

/* Amounts are steps. */
void progress_count(struct progress *progress, uint64_t done, uint64_t total);

/* Shows a new label alone, for work that cannot be measured. */
void progress_wait(struct progress *progress, const char *label);

/* Takes a new label, and judges the pace anew from here. */
void progress_next_stage(struct progress *progress, const char *label, uint64_t done);

void progress_finish(struct progress *progress);
