/* Work that moves between the loop and the workers, written as a list of steps. The first failure
 * ends it, and so does the loss of the device. Only one step runs at a time, so a step may use its
 * task's state wherever it runs. */
#pragma once

#include "daemon/work/engine.h"

/* `state` is the struct that begins with the task. `worker` is NULL on the loop. */
struct step {
    enum place place;
    clmath_status (*run)(void *state, struct worker *worker, clmath_error *err);
    bool (*unless)(const void *state); /* optional, and asked on the loop */
};

struct task {
    struct engine *engine;
    const struct step *step; /* the list ends with an empty one */
    void (*done)(struct task *task, const clmath_error *failure);
    const atomic_bool *is_abandoned; /* nobody waits for it any longer */
    struct job job;                  /* a step may set is_brief for those that follow */
};

/* A task that does a part of another's work, for the same client. */
static inline struct task task_within(const struct task *caller, const struct step *steps,
                                      void (*done)(struct task *task, const clmath_error *failure),
                                      bool is_brief) {
    return (struct task){ caller->engine,
                          steps,
                          done,
                          caller->is_abandoned,
                          { .is_brief = is_brief, .user = caller->job.user } };
}

/* For a step that does several long things, between them. */
clmath_status task_check_wanted(const struct task *task, clmath_error *err);

/* Starts a task, or goes on after a step that was handed over. `done` may run before it returns. */
void task_resume(struct task *task, const clmath_error *failure);
