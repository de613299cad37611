/* Compiled programs, kept for all who ask for the same recipe. Any thread may call these. */
#pragma once

#include "daemon/device/program.h"

#include <pthread.h>
#include <sys/queue.h>

struct programs {
    pthread_mutex_t lock;
    TAILQ_HEAD(kept_programs, kept_program) kept; /* the longest unused first */
};

void programs_init(struct programs *programs);
void programs_clear(struct programs *programs);

/* NULL if it has not been built. Give it back with programs_release. */
struct program *programs_find(struct programs *programs, const struct recipe *recipe);
void programs_release(struct programs *programs, const struct program *program);

/* On success the program is kept, as if it had then been found. May free others, which is slow. */
clmath_status programs_add(struct programs *programs, const struct recipe *recipe,
                           struct program *program, clmath_error *err);
