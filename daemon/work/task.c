#include "daemon/work/task.h"

static clmath_status run_on_worker(struct job *job, struct worker *worker, clmath_error *err) {
    struct task *task = CONTAINER_OF(job, struct task, job);
    return task->step++->run(task, worker, err);
}

static void on_returned(struct job *job, const clmath_error *failure) {
    task_resume(CONTAINER_OF(job, struct task, job), failure);
}

static struct worker *worker_at(const struct engine *engine, enum place place) {
    switch (place) {
    case ON_BULK:
        return engine->bulk;
    case ON_GRADIENTS:
        return engine->gradients;
    case ON_COMPILER:
        return engine->compiler;
    default:
        return NULL;
    }
}

void task_resume(struct task *task, const clmath_error *failure) {
    clmath_error error;
    while (!failure && task->step->run) {
        const struct step *step = task->step;
        struct worker *worker = worker_at(task->engine, step->place);
        if (step->unless && step->unless(task)) {
            task->step++;
        } else if (worker) {
            task->job.run = run_on_worker;
            task->job.done = on_returned;
            worker_submit(worker, &task->job);
            return;
        } else if (task->step++->run(task, NULL, &error) != CLMATH_OK) {
            failure = &error;
        } else if (step->place == HANDED_OVER) {
            return;
        }
    }
    task->done(task, failure);
}
