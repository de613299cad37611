/* The device and the threads that drive it. */
#pragma once

#include "daemon/device/program.h"
#include "daemon/work/worker.h"

/* Where work is done. Each place up to ON_DENSE is the number of its worker. */
enum place {
    ON_GRADIENTS, /* runs every GLM kernel */
    ON_HOST,      /* runs the passes of models that are placed on the host */
    ON_BULK,      /* allocates, frees, transfers and checks */
    ON_COMPILER,  /* users take turns there, and the step of an abandoned task fails unrun */
    ON_DENSE,     /* any of several, which are started as they are needed */
    ON_LOOP,
    HANDED_OVER, /* starts on the loop and, unless it fails there, lasts until task_resume */
};

enum { DENSE_WORKERS = 8, WORKERS = ON_DENSE + DENSE_WORKERS };

/* Waking a thread takes as long as a small gradient does on a GPU. So the loop and the workers may
 * linger: keep polling for a moment, when a sampler is at work. */
enum spinning { SPIN_ON_SPARE_CORES, SPIN_ALWAYS, SPIN_NEVER };
enum { LINGER_NS = 1500 * 1000 };

/* Something in memory that the loop looks at again and again. It stays awake while there is any. */
struct watch {
    void (*look)(struct watch *watch, uint64_t now_ns); /* NULL while it is not watched */
    TAILQ_ENTRY(watch) link;
};

struct engine {
    uv_loop_t *loop;
    struct device *device;
    struct worker *workers[WORKERS];
    TAILQ_HEAD(, job) dense_queue; /* for whichever dense worker is free first */
    struct program_cache program_cache;
    uint64_t matrices_made;

    bool lingers;
    uv_idle_t awake;
    uint64_t awake_until;
    uint64_t input_due_until; /* a message is expected on some socket */
    TAILQ_HEAD(, watch) watches;
    size_t watch_count;

    uv_timer_t sweep_timer;
    struct job sweep, ping;
    atomic_bool is_awake; /* workers read it, so it lies apart from what the loop keeps writing */
};

/* Takes over the device. Call engine_stop even after a failure. */
clmath_status engine_start(struct engine *engine, uv_loop_t *loop, struct device *device,
                           enum spinning spinning, clmath_error *err);

/* Waits for the jobs that are out. */
void engine_stop(struct engine *engine);

/* Lets the loop linger from now on, if it ever does. */
void engine_stay_awake(struct engine *engine);

/* A loop that is awake then polls its sockets without a break, for as long as it would linger. */
void engine_expect_input(struct engine *engine);

/* Neither calls `look`, and either may be called from one. Repeating them does no harm. */
void engine_watch(struct engine *engine, struct watch *watch,
                  void (*look)(struct watch *watch, uint64_t now_ns));
void engine_unwatch(struct engine *engine, struct watch *watch);

/* An idle dense worker, or NULL if all are at work. */
clmath_status engine_dense_worker(struct engine *engine, struct worker **out, clmath_error *err);

/* Keeps a buffer as a spare for its owner, until it has lain unused for a second or two. */
void engine_recycle(struct engine *engine, struct buffer *buffer, size_t bytes, uid_t owner);

/* Whether every worker that has a job has got anywhere since this was last asked. */
bool engine_has_moved(struct engine *engine);

/* Gives a worker a job that needs the device, unless it still has the last one. */
void engine_prod(struct engine *engine);
