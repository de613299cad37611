#include "daemon/work/engine.h"

#include "daemon/device/spares.h"

#include <sched.h>

enum { LINGER_NS = 1000 * 1000, CORES_TO_LINGER = 6, SWEEP_MS = 1000 };

static bool has_spare_cores(const struct device *device) {
    cpu_set_t cores;
    return device_facts(device)->is_gpu && sched_getaffinity(0, sizeof cores, &cores) == 0 &&
           CPU_COUNT(&cores) >= CORES_TO_LINGER;
}

static uint64_t linger_ns(const struct engine *engine) {
    return engine->lingers ? LINGER_NS : 0;
}

clmath_status engine_start(struct engine *engine, uv_loop_t *loop, struct device *device,
                           clmath_error *err) {
    *engine = (struct engine){ .loop = loop, .device = device, .lingers = has_spare_cores(device) };
    TAILQ_INIT(&engine->dense_line);
    programs_init(&engine->programs);
    uv_idle_init(loop, &engine->awake);
    uv_timer_init(loop, &engine->sweep_timer);
    CLMATH_TRY(worker_start(loop, device, linger_ns(engine), false, &engine->gradients, err));
    CLMATH_TRY(worker_start(loop, device, 0, false, &engine->bulk, err));
    return worker_start(loop, device, 0, false, &engine->compiler, err);
}

void engine_stop(struct engine *engine) {
    uv_close((uv_handle_t *)&engine->awake, NULL);
    uv_close((uv_handle_t *)&engine->sweep_timer, NULL);
    uv_run(engine->loop, UV_RUN_DEFAULT);
    for (int i = 0; i < DENSE_WORKERS; i++)
        worker_stop(engine->dense[i]);
    worker_stop(engine->gradients);
    worker_stop(engine->bulk);
    worker_stop(engine->compiler);
    uv_run(engine->loop, UV_RUN_DEFAULT);
    programs_clear(&engine->programs);
    device_close(engine->device);
}

static void on_turn(uv_idle_t *idle) {
    if (uv_hrtime() >= CONTAINER_OF(idle, struct engine, awake)->awake_until)
        uv_idle_stop(idle);
}

void engine_stay_awake(struct engine *engine) {
    if (!engine->lingers)
        return;
    engine->awake_until = uv_hrtime() + LINGER_NS;
    uv_idle_start(&engine->awake, on_turn);
}

clmath_status engine_dense_worker(struct engine *engine, struct worker **out, clmath_error *err) {
    *out = NULL;
    for (struct worker **it = engine->dense; !*out && it < engine->dense + DENSE_WORKERS; it++) {
        if (!*it)
            CLMATH_TRY(
                worker_start(engine->loop, engine->device, linger_ns(engine), true, it, err));
        if (worker_is_idle(*it))
            *out = *it;
    }
    return CLMATH_OK;
}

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
    worker_submit(engine->bulk, &engine->sweep);
}

static void schedule_sweep(struct engine *engine) {
    uv_handle_t *timer = (uv_handle_t *)&engine->sweep_timer;
    if (engine->sweep.run || uv_is_active(timer) || !spares_exist(engine->device))
        return;
    uv_timer_start(&engine->sweep_timer, on_sweep_due, SWEEP_MS, 0);
    uv_unref(timer);
}

void engine_recycle(struct engine *engine, struct buffer *buffer, size_t bytes) {
    spares_add(engine->device, buffer, bytes);
    schedule_sweep(engine);
}
