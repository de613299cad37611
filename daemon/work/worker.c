#include "daemon/work/worker.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdalign.h>

enum { CACHE_LINE = 64 };

TAILQ_HEAD(jobs, job);

/* Jobs on their way from one thread to another, the latest first. */
typedef _Atomic(struct job *) handover;

/* What one thread writes is kept off the cache lines that the other reads. */
struct worker { /* NOLINT(clang-analyzer-optin.performance.Padding) */
    struct device *device;
    struct queue *queues[WORKER_QUEUES];
    struct worker_options options;
    pthread_t thread;
    atomic_bool is_asleep, is_stopping;
    sem_t alarm;

    /* The thread's own. */
    alignas(CACHE_LINE) struct jobs waiting;
    bool in_pause;
    atomic_uint moves;

    /* The loop's own. */
    alignas(CACHE_LINE) uv_async_t returns;
    size_t jobs_out;
    unsigned moves_seen;
    bool has_been_idle; /* since those were seen */

    alignas(CACHE_LINE) handover submitted;
    alignas(CACHE_LINE) handover finished;
};

static void hand_over(handover *to, struct job *job) {
    job->earlier = NULL;
    while (!atomic_compare_exchange_weak(to, &job->earlier, job))
        continue;
}

/* Appends them in the order in which they were handed over. */
static void take_over(handover *from, struct jobs *jobs) {
    struct jobs taken = TAILQ_HEAD_INITIALIZER(taken);
    for (struct job *job = *from ? atomic_exchange(from, NULL) : NULL; job; job = job->earlier)
        TAILQ_INSERT_HEAD(&taken, job, link);
    TAILQ_CONCAT(jobs, &taken, link);
}

/* ---- On the thread --------------------------------------------------------------------------- */

static void run_job(struct worker *worker, struct job *job) {
    job->error.code = job->run(job, worker, &job->error);
    /* Nothing may still be running when the loop frees what a failed job used. */
    if (job->error.code != CLMATH_OK)
        for (int i = 0; i < WORKER_QUEUES; i++)
            if (worker->queues[i])
                queue_finish(worker->queues[i], NULL);
    if (job->error.code == CLMATH_E_DEVICE)
        device_examine(worker->device, worker->queues[0], &job->error);
    worker->moves++;
    hand_over(&worker->finished, job);
    if (!*worker->options.is_loop_awake)
        uv_async_send(&worker->returns);
}

/* Each side writes its own variable and then reads the other's, so one of them sees both. The
 * alarm may be a stale one. */
static void sleep_until_needed(struct worker *worker) {
    worker->is_asleep = true;
    if (!worker->submitted && !worker->is_stopping)
        sem_wait(&worker->alarm);
    worker->is_asleep = false;
}

static struct job *next_job(struct worker *worker) {
    const uint64_t deadline = uv_hrtime() + worker->options.linger_ns;
    while (TAILQ_EMPTY(&worker->waiting) && !worker->is_stopping) {
        if (!worker->submitted && uv_hrtime() >= deadline)
            sleep_until_needed(worker);
        take_over(&worker->submitted, &worker->waiting);
    }
    struct job *job = TAILQ_FIRST(&worker->waiting);
    if (job)
        TAILQ_REMOVE(&worker->waiting, job, link);
    return job;
}

static void send_to_the_back(struct worker *worker, const struct account *user) {
    struct jobs theirs = TAILQ_HEAD_INITIALIZER(theirs);
    take_over(&worker->submitted, &worker->waiting);
    TAILQ_FOREACH_SAFE (job, &worker->waiting, link)
        if (job->user == user) {
            TAILQ_REMOVE(&worker->waiting, job, link);
            TAILQ_INSERT_TAIL(&theirs, job, link);
        }
    TAILQ_CONCAT(&worker->waiting, &theirs, link);
}

static void *work(void *state) {
    struct worker *worker = state;
    device_count_answers(&worker->moves);
    for (struct job *job; (job = next_job(worker));) {
        const struct account *user = job->user; /* the loop may free a job that has run */
        run_job(worker, job);
        if (worker->options.is_fair)
            send_to_the_back(worker, user);
    }
    return NULL;
}

clmath_status worker_pause(struct worker *worker, clmath_error *err) {
    CLMATH_TRY(queue_finish(worker->queues[0], err));
    if (worker->in_pause)
        return CLMATH_OK;
    worker->in_pause = true;
    /* Only those that are there now, or a stream of them would starve the long job. */
    take_over(&worker->submitted, &worker->waiting);
    TAILQ_FOREACH_SAFE (job, &worker->waiting, link)
        if (job->is_brief) {
            TAILQ_REMOVE(&worker->waiting, job, link);
            run_job(worker, job);
        }
    worker->in_pause = false;
    return CLMATH_OK;
}

struct queue *worker_queue(const struct worker *worker) {
    return worker->queues[0];
}

clmath_status worker_other_queue(struct worker *worker, int number, struct queue **out,
                                 clmath_error *err) {
    if (!worker->queues[number])
        CLMATH_TRY(
            queue_new(worker->device, worker->options.is_timed, &worker->queues[number], err));
    *out = worker->queues[number];
    return CLMATH_OK;
}

/* ---- On the loop ----------------------------------------------------------------------------- */

static void wake(struct worker *worker) {
    if (worker->is_asleep && atomic_exchange(&worker->is_asleep, false))
        sem_post(&worker->alarm);
}

void worker_submit(struct worker *worker, struct job *job) {
    hand_over(&worker->submitted, job);
    wake(worker);
    if (worker->jobs_out++ == 0) {
        uv_ref((uv_handle_t *)&worker->returns);
        worker->has_been_idle = true;
    }
}

void worker_collect(struct worker *worker) {
    struct jobs finished = TAILQ_HEAD_INITIALIZER(finished);
    take_over(&worker->finished, &finished);
    TAILQ_FOREACH_SAFE (job, &finished, link) {
        if (--worker->jobs_out == 0)
            uv_unref((uv_handle_t *)&worker->returns);
        const clmath_error error = job->error;
        job->done(job, error.code == CLMATH_OK ? NULL : &error);
    }
}

static void on_returns(uv_async_t *async) {
    worker_collect(CONTAINER_OF(async, struct worker, returns));
}

bool worker_is_idle(const struct worker *worker) {
    return worker->jobs_out == 0;
}

bool worker_has_moved(struct worker *worker) {
    const unsigned moves = worker->moves;
    const bool has_moved = moves != worker->moves_seen || worker->has_been_idle;
    worker->moves_seen = moves;
    worker->has_been_idle = false;
    return has_moved || worker_is_idle(worker);
}

clmath_status worker_start(uv_loop_t *loop, struct device *device, struct worker_options options,
                           struct worker **out, clmath_error *err) {
    CLMATH_CLEANUP(clmath_freep) struct worker *worker = aligned_alloc(CACHE_LINE, sizeof *worker);
    CLMATH_TRY(ALLOCATED(worker, err));
    *worker = (struct worker){ .device = device,
                               .options = options,
                               .waiting = TAILQ_HEAD_INITIALIZER(worker->waiting) };
    sem_init(&worker->alarm, false, 0);
    CLMATH_TRY(queue_new(device, options.is_timed, &worker->queues[0], err));
    const int code = pthread_create(&worker->thread, NULL, work, worker);
    if (code != 0) {
        queue_free(worker->queues[0]);
        return clmath_fail(err, CLMATH_E_NO_MEMORY, "cannot start a thread: %s", strerror(code));
    }
    uv_async_init(loop, &worker->returns, on_returns);
    uv_unref((uv_handle_t *)&worker->returns);
    *out = CLMATH_TAKE(worker);
    return CLMATH_OK;
}

static void on_closed(uv_handle_t *handle) {
    free(CONTAINER_OF(handle, struct worker, returns));
}

void worker_stop(struct worker *worker) {
    if (!worker)
        return;
    worker->is_stopping = true;
    wake(worker);
    pthread_join(worker->thread, NULL);
    for (int i = 0; i < WORKER_QUEUES; i++)
        queue_free(worker->queues[i]);
    uv_close((uv_handle_t *)&worker->returns, on_closed);
}
