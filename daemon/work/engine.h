/* The device and the threads that drive it. */
#pragma once

#include "daemon/work/programs.h"
#include "daemon/work/worker.h"

enum { DENSE_WORKERS = 8 };

struct engine {
    uv_loop_t *loop;
    struct device *device;
    struct worker *gradients; /* runs every GLM kernel */
    struct worker *bulk;      /* allocates, frees, transfers and checks */
    struct worker *compiler;
    struct worker *dense[DENSE_WORKERS]; /* started as they are needed */
    TAILQ_HEAD(, job) dense_line;        /* for whichever of them is free first */
    struct programs programs;
    uint64_t matrices_made;

    bool lingers;
    uv_idle_t awake;
    uint64_t awake_until;

    uv_timer_t sweep_timer;
    struct job sweep;
};

/* Takes over the device. Call engine_stop even after a failure. */
clmath_status engine_start(struct engine *engine, uv_loop_t *loop, struct device *device,
                           clmath_error *err);

/* Waits for the jobs that are out. */
void engine_stop(struct engine *engine);

/* Waking a thread takes as long as a small gradient does on a GPU. So where cores are to spare, the
 * loop keeps polling for a moment when a sampler is at work. */
void engine_stay_awake(struct engine *engine);

/* An idle dense worker, or NULL if all are at work. */
clmath_status engine_dense_worker(struct engine *engine, struct worker **out, clmath_error *err);

/* Keeps a buffer as a spare, until it has lain unused for a second or two. */
void engine_recycle(struct engine *engine, struct buffer *buffer, size_t bytes);
