#include "daemon/server/watchdog.h"

#include "daemon/log.h"

#include <systemd/sd-daemon.h>

enum { ROUNDS = 4 }; /* in the time that systemd allows */

static void on_round(uv_timer_t *timer) {
    struct watchdog *watchdog = CONTAINER_OF(timer, struct watchdog, timer);
    watchdog->silent_rounds = engine_has_moved(watchdog->engine) ? 0 : watchdog->silent_rounds + 1;
    if (watchdog->silent_rounds == 0)
        sd_notify(false, "WATCHDOG=1");
    else if (watchdog->silent_rounds == ROUNDS / 2)
        log_line(LOG_WARNING, "the device has not answered for %.1f s",
                 1e-3 * (double)uv_timer_get_repeat(timer) * watchdog->silent_rounds);
    engine_prod(watchdog->engine);
}

void watchdog_start(struct watchdog *watchdog, struct engine *engine) {
    *watchdog = (struct watchdog){ engine };
    uv_timer_init(engine->loop, &watchdog->timer);
    uint64_t allowed_us;
    if (sd_watchdog_enabled(false, &allowed_us) > 0)
        uv_timer_start(&watchdog->timer, on_round, 0, MAX(allowed_us / 1000 / ROUNDS, 1));
}

void watchdog_stop(struct watchdog *watchdog) {
    uv_close((uv_handle_t *)&watchdog->timer, NULL);
}
