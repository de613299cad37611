#include "daemon/work/task.h"

#include "daemon/machine.h"
#include "daemon/work/account.h"

/* A client that has gone reads no message. */
clmath_status task_check_wanted(const struct task *task, clmath_error *err) {
    return *task->is_abandoned ? clmath_fail(err, CLMATH_E_BUSY, "the daemon is stopping")
                               : CLMATH_OK;
}

/* PoCL 3.1 loads each kernel as a library and never unloads it. Linux has mappings for about 20,000
 * of them, and then PoCL ends the process. */
static clmath_status run_on_compiler(struct task *task, struct worker *worker, clmath_error *err) {
    struct account *user = task->job.user;
    CLMATH_TRY(task_check_wanted(task, err));
    if (user->kernels_loaded >= MOST_KERNELS_LOADED)
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "the driver cannot unload kernels, and has the limit of %d from you; "
                           "nothing more is compiled for you until clmathd is restarted",
                           MOST_KERNELS_LOADED);
    const int64_t before = loaded_libraries();
    const clmath_status status = task->step++->run(task, worker, err);
    user->kernels_loaded += loaded_libraries() - before;
    return status;
}

static clmath_status run_on_worker(struct job *job, struct worker *worker, clmath_error *err) {
    struct task *task = CONTAINER_OF(job, struct task, job);
    return task->step->place == ON_COMPILER ? run_on_compiler(task, worker, err)
                                            : task->step++->run(task, worker, err);
}

static void on_returned(struct job *job, const clmath_error *failure) {
    task_resume(CONTAINER_OF(job, struct task, job), failure);
}

static void on_dense_returned(struct job *job, const clmath_error *failure) {
    struct engine *engine = CONTAINER_OF(job, struct task, job)->engine;
    struct worker *idle;
    for (struct job *next; (next = TAILQ_FIRST(&engine->dense_queue)) &&
                           engine_dense_worker(engine, &idle, NULL) == CLMATH_OK && idle;) {
        TAILQ_REMOVE(&engine->dense_queue, next, link);
        task_resume(CONTAINER_OF(next, struct task, job), NULL);
    }
    on_returned(job, failure);
}

/* *out is NULL for the loop, and when no dense worker is idle. */
static clmath_status find_worker(struct engine *engine, enum place place, struct worker **out,
                                 clmath_error *err) {
    CLMATH_TRY(device_check_alive(engine->device, err));
    if (place == ON_DENSE)
        return engine_dense_worker(engine, out, err);
    *out = place < ON_DENSE ? engine->workers[place] : NULL;
    return CLMATH_OK;
}

void task_resume(struct task *task, const clmath_error *failure) {
    clmath_error error;
    while (!failure && task->step->run) {
        const struct step *step = task->step;
        if (step->unless && step->unless(task)) {
            task->step++;
            continue;
        }
        struct worker *worker;
        clmath_status status = find_worker(task->engine, step->place, &worker, &error);
        if (status == CLMATH_OK && worker) {
            task->job.run = run_on_worker;
            task->job.done = step->place == ON_DENSE ? on_dense_returned : on_returned;
            worker_submit(worker, &task->job);
            return;
        }
        if (status == CLMATH_OK && step->place == ON_DENSE) {
            TAILQ_INSERT_TAIL(&task->engine->dense_queue, &task->job, link);
            return;
        }
        if (status == CLMATH_OK)
            status = task->step++->run(task, NULL, &error);
        if (status != CLMATH_OK)
            failure = &error;
        else if (step->place == HANDED_OVER)
            return;
    }
    task->done(task, failure);
}
