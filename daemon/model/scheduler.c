#include "daemon/model/scheduler.h"

#include <errno.h>
#include <sys/timerfd.h>

enum {
    LONGEST_WINDOW_NS = 10 * 1000 * 1000,
    LONGEST_ON_LOOP_NS = 50 * 1000,
    MISSES_TO_GIVE_UP = 2,
    NS_IN_A_SECOND = 1000 * 1000 * 1000
};

/* ---- The meter ------------------------------------------------------------------------------- */

static void tally_add(struct tally *tally, struct tally more) {
    tally->gradients += more.gradients;
    tally->passes += more.passes;
}

static void meter_add(struct meter *meter, uint64_t now_ns, struct tally more) {
    const uint64_t second = (now_ns - meter->started_ns) / NS_IN_A_SECOND;
    struct meter_slot *slot = &meter->recent[second % METER_SECONDS];
    if (slot->second != second)
        slot->tally = (struct tally){ 0 };
    slot->second = second;
    tally_add(&slot->tally, more);
    tally_add(&meter->total, more);
}

struct rates meter_rates(const struct meter *meter, uint64_t now_ns) {
    const uint64_t age_ns = now_ns - meter->started_ns, second = age_ns / NS_IN_A_SECOND;
    const uint64_t first = second < METER_SECONDS ? 0 : second - METER_SECONDS + 1;
    struct tally sum = { 0 };
    for (int i = 0; i < METER_SECONDS; i++)
        if (meter->recent[i].second >= first)
            tally_add(&sum, meter->recent[i].tally);
    if (sum.passes == 0)
        return (struct rates){ 0 };
    const double seconds = 1e-9 * (double)(age_ns - first * NS_IN_A_SECOND);
    return (struct rates){ (double)sum.gradients / seconds,
                           (double)sum.gradients / (double)sum.passes };
}

/* ---- Passes ---------------------------------------------------------------------------------- */

static void consider(struct pass_queue *queue);

void pass_queue_expect_nobody(struct pass_queue *queue) {
    struct sampler *sampler;
    LIST_FOREACH (sampler, &queue->expected, link)
        sampler->expected_at = NULL;
    LIST_INIT(&queue->expected);
}

static clmath_status run_pass(struct job *job, struct worker *worker, clmath_error *err) {
    struct pass_queue *queue = CONTAINER_OF(job, struct pass_queue, job);
    const int64_t dim = queue->runner->design->layout.dim;
    const uint64_t start = uv_hrtime();
    CLMATH_TRY(device_check_alive(queue->scheduler->engine->device, err));

    for (int i = 0; i < queue->lane_count; i++)
        if (queue->chains[i].theta == queue->chains[i].gradient)
            operand_values(queue->lanes[i].request->theta, queue->lanes[i].chain * dim, dim,
                           queue->chains[i].gradient);
    CLMATH_TRY(pass_chains(queue->runner, queue->chains, queue->lane_count, NULL,
                           &queue->has_read_x, worker, err));
    if (queue->has_read_x)
        queue->last = (struct pass_time){ queue->runner, queue->lane_count, uv_hrtime() - start };
    return CLMATH_OK;
}

static void answer(struct pass_queue *queue, struct gradient_request *request, uint64_t now_ns,
                   const clmath_error *failure) {
    struct sampler *sampler = request->sampler;
    if (request->started < request->chains)
        TAILQ_REMOVE(&queue->waiting, request, link);
    if (!failure)
        meter_add(&queue->scheduler->meter, now_ns, (struct tally){ .gradients = request->chains });
    sampler->model = queue->model->number;
    sampler->deadline = queue->deadline;
    if (sampler->misses < MISSES_TO_GIVE_UP) {
        sampler->expected_at = queue;
        LIST_INSERT_HEAD(&queue->expected, sampler, link);
    }
    task_resume(request->task, failure);
}

static void on_passed(struct job *job, const clmath_error *failure) {
    struct pass_queue *queue = CONTAINER_OF(job, struct pass_queue, job);
    struct binding *model = binding_ref(queue->model);
    const uint64_t now_ns = uv_hrtime();
    if (!failure && queue->has_read_x)
        meter_add(&queue->scheduler->meter, now_ns, (struct tally){ .passes = 1 });
    pass_queue_expect_nobody(queue);
    queue->deadline = now_ns + MIN(queue->last.ns / 2, LONGEST_WINDOW_NS);
    for (int i = 0; i < queue->lane_count; i++) {
        struct gradient_request *request = queue->lanes[i].request;
        clmath_error error;
        if (++request->answered < request->started)
            continue;
        if (failure || request->answered == request->chains)
            answer(queue, request, now_ns, failure);
        else if (task_check_wanted(request->task, &error) != CLMATH_OK)
            answer(queue, request, now_ns, &error);
    }
    queue->is_running = false;
    engine_stay_awake(queue->scheduler->engine);
    consider(queue);
    queue->on_passed(model);
    binding_unref(model);
}

static bool would_fill_a_pass(struct pass_queue *queue) {
    const struct runner *runner = TAILQ_FIRST(&queue->waiting)->runner;
    int64_t free_lanes = runner->chains;
    const struct gradient_request *request;
    TAILQ_FOREACH (request, &queue->waiting, link)
        if (request->runner == runner && (free_lanes -= request->chains - request->started) <= 0)
            return true;
    return false;
}

/* A theta that is not in a window is copied to where its gradient will be. */
static void add_lane(struct pass_queue *queue, struct gradient_request *request) {
    const int64_t chain = request->started++, first = chain * queue->runner->design->layout.dim;
    const double *thetas = request->window ? request->theta->array.data : request->gradients;
    queue->chains[queue->lane_count] =
        (struct chain){ thetas + first,      request->gradients + first,
                        &request->lp[chain], &request->statuses[chain],
                        request->propto,     request->window };
    queue->lanes[queue->lane_count++] = (struct lane){ request, chain };
}

/* Whether it is on the host, never pauses, and takes too little time to be worth handing over. */
static bool suits_the_loop(const struct pass_queue *queue) {
    const struct pass_time *last = &queue->last;
    return queue->runner->backend->place == ON_HOST && queue->job.is_brief &&
           last->runner == queue->runner &&
           last->ns * (uint64_t)howmany(queue->lane_count, last->lanes) < LONGEST_ON_LOOP_NS;
}

/* It has waited for its turn, so that a stream of such passes keeps nothing else from the loop. */
static void pass_on_the_loop(struct watch *turn, uint64_t now_ns) {
    struct scheduler *scheduler = CONTAINER_OF(turn, struct scheduler, turn);
    struct pass_queue *queue = CLMATH_TAKE(scheduler->on_the_loop);
    clmath_error error;
    engine_unwatch(scheduler->engine, turn);
    on_passed(&queue->job, run_pass(&queue->job, NULL, &error) == CLMATH_OK ? NULL : &error);
}

/* First come, first served. What is left of a long batch goes to the back, and so holds nobody up
 * for more than a pass. */
static void start_pass(struct pass_queue *queue) {
    const struct runner *runner = queue->runner = TAILQ_FIRST(&queue->waiting)->runner;
    queue->lane_count = 0;
    for (struct gradient_request *request = TAILQ_FIRST(&queue->waiting), *next;
         request && queue->lane_count < runner->chains; request = next) {
        next = TAILQ_NEXT(request, link);
        if (request->runner != runner)
            continue;
        while (request->started < request->chains && queue->lane_count < runner->chains)
            add_lane(queue, request);
        TAILQ_REMOVE(&queue->waiting, request, link);
        if (request->started < request->chains)
            TAILQ_INSERT_TAIL(&queue->waiting, request, link);
    }
    queue->is_running = true;
    queue->job.run = run_pass;
    queue->job.done = on_passed;
    queue->job.is_brief = runner->design->shape.rows <= runner->span_rows;
    struct scheduler *scheduler = queue->scheduler;
    struct worker *worker = scheduler->engine->workers[runner->backend->place];
    if (suits_the_loop(queue) && !scheduler->on_the_loop && worker_is_idle(worker)) {
        scheduler->on_the_loop = queue;
        engine_watch(scheduler->engine, &scheduler->turn, pass_on_the_loop);
    } else {
        worker_submit(worker, &queue->job);
    }
}

static void start_overdue_passes(struct scheduler *scheduler, uint64_t now_ns) {
    for (struct pass_queue *queue;
         (queue = TAILQ_FIRST(&scheduler->gathering)) && queue->deadline <= now_ns;)
        consider(queue);
}

static void look_at_the_clock(struct watch *clock, uint64_t now_ns) {
    struct scheduler *scheduler = CONTAINER_OF(clock, struct scheduler, clock);
    start_overdue_passes(scheduler, now_ns);
    if (TAILQ_EMPTY(&scheduler->gathering))
        engine_unwatch(scheduler->engine, clock);
}

static void set_timer(struct scheduler *scheduler) {
    if (TAILQ_EMPTY(&scheduler->gathering))
        return;
    if (scheduler->engine->lingers) {
        engine_watch(scheduler->engine, &scheduler->clock, look_at_the_clock);
        return;
    }
    const uint64_t earliest = TAILQ_FIRST(&scheduler->gathering)->deadline;
    const struct itimerspec when = { .it_value = { (time_t)(earliest / NS_IN_A_SECOND),
                                                   (long)(earliest % NS_IN_A_SECOND) } };
    timerfd_settime(scheduler->timer, TFD_TIMER_ABSTIME, &when, NULL);
}

/* A new deadline is nearly always the latest. */
static void start_gathering(struct pass_queue *queue) {
    struct pass_queues *gathering = &queue->scheduler->gathering;
    struct pass_queue *earlier = TAILQ_LAST(gathering, pass_queues);
    while (earlier && earlier->deadline > queue->deadline)
        earlier = TAILQ_PREV(earlier, pass_queues, link);
    if (earlier) {
        TAILQ_INSERT_AFTER(gathering, earlier, queue, link);
    } else {
        TAILQ_INSERT_HEAD(gathering, queue, link);
        set_timer(queue->scheduler);
    }
}

static void consider(struct pass_queue *queue) {
    if (queue->is_running || TAILQ_EMPTY(&queue->waiting))
        return;
    const bool waits =
        !LIST_EMPTY(&queue->expected) && uv_hrtime() < queue->deadline && !would_fill_a_pass(queue);
    if (waits && !queue->is_gathering)
        start_gathering(queue);
    else if (!waits && queue->is_gathering)
        TAILQ_REMOVE(&queue->scheduler->gathering, queue, link);
    queue->is_gathering = waits;
    if (!waits)
        start_pass(queue);
}

static void on_timer(uv_poll_t *poll, int status, int events) {
    struct scheduler *scheduler = CONTAINER_OF(poll, struct scheduler, timer_poll);
    uint64_t expirations;
    if (read(scheduler->timer, &expirations, sizeof expirations) < 0)
        return;
    start_overdue_passes(scheduler, uv_hrtime());
    set_timer(scheduler);
}

bool pass_queue_needs(const struct pass_queue *queue, const struct runner *runner) {
    const struct gradient_request *request;
    TAILQ_FOREACH (request, &queue->waiting, link)
        if (request->runner == runner)
            return true;
    return queue->is_running && queue->runner == runner;
}

void scheduler_withdraw(struct sampler *sampler) {
    struct pass_queue *queue = CLMATH_TAKE(sampler->expected_at);
    if (!queue)
        return;
    LIST_REMOVE(sampler, link);
    consider(queue);
}

void scheduler_submit(struct pass_queue *queue, struct gradient_request *request) {
    struct sampler *sampler = request->sampler;
    if (sampler->model == queue->model->number && uv_hrtime() <= sampler->deadline)
        sampler->misses = 0;
    else if (sampler->model)
        sampler->misses = MIN(sampler->misses + 1, MISSES_TO_GIVE_UP);

    TAILQ_INSERT_TAIL(&queue->waiting, request, link);
    scheduler_withdraw(sampler);
    consider(queue);
    engine_stay_awake(queue->scheduler->engine);
}

clmath_status scheduler_start(struct scheduler *scheduler, struct engine *engine,
                              clmath_error *err) {
    const int timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
    if (timer < 0)
        return clmath_fail(err, CLMATH_E_NO_MEMORY, "cannot make a timer: %s", strerror(errno));
    *scheduler = (struct scheduler){ .engine = engine, .timer = timer, .meter = { uv_hrtime() } };
    TAILQ_INIT(&scheduler->gathering);
    uv_poll_init(engine->loop, &scheduler->timer_poll, timer);
    uv_poll_start(&scheduler->timer_poll, UV_READABLE, on_timer);
    return CLMATH_OK;
}

void scheduler_stop(struct scheduler *scheduler) {
    if (!scheduler->engine)
        return;
    uv_close((uv_handle_t *)&scheduler->timer_poll, NULL);
    close(scheduler->timer);
}
