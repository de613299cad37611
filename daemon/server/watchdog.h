/* Tells systemd that the daemon is alive, for as long as the loop turns and every worker that has a
 * job gets answers from the device. An idle device is asked for a sign of life. */
#pragma once

#include "daemon/work/engine.h"

struct watchdog {
    struct engine *engine;
    uv_timer_t timer;
    int silent_rounds;
};

/* Does nothing unless the unit has WatchdogSec. */
void watchdog_start(struct watchdog *watchdog, struct engine *engine);
void watchdog_stop(struct watchdog *watchdog);
