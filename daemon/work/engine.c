#include "daemon/work/engine.h"

#include "daemon/device/buffer.h"
#include "daemon/machine.h"

enum {
    CORES_TO_LINGER = 6,
    /* For so long a loop that is awake looks only at memory, and not at its sockets. */
    TURN_NS = 20 * 1000,
    SWEEP_MS = 1000,
};

/* ---- Staying awake --------------------------------------------------------------------------- */

static void collect_jobs(struct engine *engine) {
    for (int i = 0; i < WORKERS && engine->workers[i]; i++)
        if (!worker_is_idle(engine->workers[i]))
            worker_collect(engine->workers[i]);
}

/* Each goes to the back before its turn, since it may start or end any watch. */
static void look_around(struct engine *engine, uint64_t now_ns) {
    for (size_t turns = engine->watch_count; turns > 0 && engine->watch_count > 0; turns--) {
        struct watch *watch = TAILQ_FIRST(&engine->watches);
        TAILQ_REMOVE(&engine->watches, watch, link);
        TAILQ_INSERT_TAIL(&engine->watches, watch, link);
        watch->look(watch, now_ns);
    }
}

static void fall_asleep(struct engine *engine) {
    engine->is_awake = false;
    collect_jobs(engine);
}

/* The last turn does nothing, so that whoever runs the loop sees what happened before it blocks. */
static void on_turn(uv_idle_t *idle) {
    struct engine *engine = CONTAINER_OF(idle, struct engine, awake);
    if (!engine->is_awake) {
        uv_idle_stop(idle);
        return;
    }
    const uint64_t start = uv_hrtime();
    for (uint64_t now = start; now < start + TURN_NS; now = uv_hrtime()) {
        collect_jobs(engine);
        look_around(engine, now);
        if (engine->watch_count == 0 && now >= engine->awake_until)
            fall_asleep(engine);
        if (!engine->is_awake || now < engine->input_due_until)
            return;
    }
}

static void wake_up(struct engine *engine) {
    if (engine->is_awake)
        return;
    engine->is_awake = true;
    uv_idle_start(&engine->awake, on_turn);
}

void engine_stay_awake(struct engine *engine) {
    if (!engine->lingers)
        return;
    engine->awake_until = uv_hrtime() + LINGER_NS;
    wake_up(engine);
}

void engine_expect_input(struct engine *engine) {
    engine->input_due_until = uv_hrtime() + LINGER_NS;
}

void engine_watch(struct engine *engine, struct watch *watch,
                  void (*look)(struct watch *watch, uint64_t now_ns)) {
    engine_unwatch(engine, watch);
    watch->look = look;
    TAILQ_INSERT_TAIL(&engine->watches, watch, link);
    engine->watch_count++;
    wake_up(engine);
}

void engine_unwatch(struct engine *engine, struct watch *watch) {
    if (!CLMATH_TAKE(watch->look))
        return;
    TAILQ_REMOVE(&engine->watches, watch, link);
    engine->watch_count--;
}

/* ---- Workers --------------------------------------------------------------------------------- */

static bool has_spare_cores(const struct device *device) {
    return device_facts(device)->is_gpu && usable_cores() >= CORES_TO_LINGER;
}

static clmath_status start_worker(struct engine *engine, int number, clmath_error *err) {
    const bool lingers = engine->lingers && number != ON_BULK && number != ON_COMPILER;
    const struct worker_options options = { .linger_ns = lingers ? LINGER_NS : 0,
                                            .is_timed = number >= ON_DENSE,
                                            .is_fair = number == ON_COMPILER,
                                            .is_loop_awake = &engine->is_awake };
    return worker_start(engine->loop, engine->device, options, &engine->workers[number], err);
}

clmath_status engine_start(struct engine *engine, uv_loop_t *loop, struct device *device,
                           enum spinning spinning, clmath_error *err) {
    *engine = (struct engine){ .loop = loop, .device = device };
    engine->lingers =
        spinning == SPIN_ON_SPARE_CORES ? has_spare_cores(device) : spinning == SPIN_ALWAYS;
    TAILQ_INIT(&engine->dense_queue);
    TAILQ_INIT(&engine->watches);
    program_cache_init(&engine->program_cache, device);
    uv_idle_init(loop, &engine->awake);
    uv_timer_init(loop, &engine->sweep_timer);
    for (int place = 0; place < ON_DENSE; place++)
        CLMATH_TRY(start_worker(engine, place, err));
    return CLMATH_OK;
}

void engine_stop(struct engine *engine) {
    engine->lingers = false;
    fall_asleep(engine);
    uv_close((uv_handle_t *)&engine->awake, NULL);
    uv_close((uv_handle_t *)&engine->sweep_timer, NULL);
    uv_run(engine->loop, UV_RUN_DEFAULT);
    for (int i = 0; i < WORKERS; i++)
        worker_stop(engine->workers[i]);
    uv_run(engine->loop, UV_RUN_DEFAULT);
    program_cache_clear(&engine->program_cache);
    device_close(engine->device);
}

clmath_status engine_dense_worker(struct engine *engine, struct worker **out, clmath_error *err) {
    *out = NULL;
    for (int i = ON_DENSE; !*out && i < WORKERS; i++) {
        if (!engine->workers[i])
            CLMATH_TRY(start_worker(engine, i, err));
        if (worker_is_idle(engine->workers[i]))
            *out = engine->workers[i];
    }
    return CLMATH_OK;
}

/* ---- Housekeeping ---------------------------------------------------------------------------- */

static clmath_status sweep(struct job *job, struct worker *worker, clmath_error *err) {
    spares_sweep(CONTAINER_OF(job, struct engine, sweep)->device);
    return CLMATH_OK;
}

static void schedule_sweep(struct engine *engine);

static void on_swept(struct job *job, const clmath_error *failure) {
    job->run = NULL;
    schedule_sweep(CONTAINER_OF(job, struct engine, sweep));
}

static void on_sweep_due(uv_timer_t *timer) {
    struct engine *engine = CONTAINER_OF(timer, struct engine, sweep_timer);
    engine->sweep = (struct job){ .run = sweep, .done = on_swept, .is_brief = true };
    worker_submit(engine->workers[ON_BULK], &engine->sweep);
}

static void schedule_sweep(struct engine *engine) {
    uv_handle_t *timer = (uv_handle_t *)&engine->sweep_timer;
    if (engine->sweep.run || uv_is_active(timer) || !spares_exist(engine->device))
        return;
    uv_timer_start(&engine->sweep_timer, on_sweep_due, SWEEP_MS, 0);
    uv_unref(timer);
}

void engine_recycle(struct engine *engine, struct buffer *buffer, size_t bytes, uid_t owner) {
    spares_add(engine->device, buffer, bytes, owner);
    schedule_sweep(engine);
}

bool engine_has_moved(struct engine *engine) {
    bool have_all = true;
    for (int i = 0; i < WORKERS && engine->workers[i]; i++)
        have_all &= worker_has_moved(engine->workers[i]);
    return have_all;
}

static clmath_status ping(struct job *job, struct worker *worker, clmath_error *err) {
    return device_ping(CONTAINER_OF(job, struct engine, ping)->device, worker_queue(worker), err);
}

static void on_pinged(struct job *job, const clmath_error *failure) {
    job->run = NULL;
}

void engine_prod(struct engine *engine) {
    if (engine->ping.run)
        return;
    engine->ping = (struct job){ .run = ping, .done = on_pinged, .is_brief = true };
    worker_submit(engine->workers[ON_BULK], &engine->ping);
}
