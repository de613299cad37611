/* A thread with its own queue to the device. The loop owns all state and never waits: it hands a
 * job over, leaves alone all that the job uses, and gets it back. */
#pragma once

#include "daemon/device/device.h"
#include "daemon/device/queue.h"

#include <uv.h>

struct account;
struct worker;

struct job {
    /* On the worker. */
    clmath_status (*run)(struct job *job, struct worker *worker, clmath_error *err);
    /* On the loop, afterwards. `failure` is NULL if all went well. May free or resubmit the job. */
    void (*done)(struct job *job, const clmath_error *failure);
    /* It takes milliseconds at most, so it may run in a pause of a long job. */
    bool is_brief;
    struct account *user; /* who asked for it; may be NULL, but not for the compiler */

    struct job *earlier; /* on its way between threads */
    TAILQ_ENTRY(job) link;
    clmath_error error;
};

struct worker_options {
    uint64_t linger_ns; /* for which it watches for the next job, before it sleeps */
    bool is_timed;      /* its queues */
    bool is_fair;       /* users take turns, however many jobs each has waiting */
    /* While this is set, it leaves the loop to call worker_collect, and does not wake it. The loop
     * collects once more after clearing it. */
    const atomic_bool *is_loop_awake;
};

clmath_status worker_start(uv_loop_t *loop, struct device *device, struct worker_options options,
                           struct worker **out, clmath_error *err);

/* For an idle worker. It is freed in the loop's next turn. */
void worker_stop(struct worker *worker);

/* The loop keeps running while any job is out. */
void worker_submit(struct worker *worker, struct job *job);

/* Calls `done` for the jobs that have finished. */
void worker_collect(struct worker *worker);

bool worker_is_idle(const struct worker *worker);

/* Whether it is idle, or has got anywhere since this was last asked. */
bool worker_has_moved(struct worker *worker);

struct queue *worker_queue(const struct worker *worker);

/* On the worker. Further queues are made when they are first wanted; number 0 is the usual one. */
enum { WORKER_QUEUES = 4 };
clmath_status worker_other_queue(struct worker *worker, int number, struct queue **out,
                                 clmath_error *err);

/* A long job calls this between its launches, to let the brief jobs that are waiting through. The
 * staging memory does not survive it. */
clmath_status worker_pause(struct worker *worker, clmath_error *err);
