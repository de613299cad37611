#include "daemon/work/engine.h"

#include <sched.h>

enum { LINGER_NS = 1000 * 1000, CORES_TO_LINGER = 6 };

static bool has_spare_cores(const struct device *device) {
    cpu_set_t cores;
    return device_facts(device)->is_gpu && sched_getaffinity(0, sizeof cores, &cores) == 0 &&
           CPU_COUNT(&cores) >= CORES_TO_LINGER;
}

clmath_status engine_start(struct engine *engine, uv_loop_t *loop, struct device *device,
                           clmath_error *err) {
    *engine = (struct engine){ .loop = loop, .device = device, .lingers = has_spare_cores(device) };
    programs_init(&engine->programs);
    uv_idle_init(loop, &engine->awake);
    const uint64_t linger_ns = engine->lingers ? LINGER_NS : 0;
    CLMATH_TRY(worker_start(loop, device, linger_ns, &engine->gradients, err));
    CLMATH_TRY(worker_start(loop, device, 0, &engine->bulk, err));
    return worker_start(loop, device, 0, &engine->compiler, err);
}

void engine_stop(struct engine *engine) {
    uv_close((uv_handle_t *)&engine->awake, NULL);
    uv_run(engine->loop, UV_RUN_DEFAULT);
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
