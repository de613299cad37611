#include "client/sample/interrupt.h"

#include "client/cli/program.h"
#include "client/common/clock.h"
#include "proto/macros.h"

#include <stddef.h>

/* timeout(1) and other wrappers deliver one signal twice: to us, and to our process group. */
#define ECHO_SECONDS 0.1

static volatile sig_atomic_t interrupted;

static void on_signal(int number) {
    static double first_came;
    if (!interrupted) {
        interrupted = 1;
        first_came = clmath_now();
    } else if (clmath_now() - first_came > ECHO_SECONDS) {
        signal(number, SIG_DFL);
        raise(number);
    }
}

const volatile sig_atomic_t *interrupt_flag(void) {
    return &interrupted;
}

const volatile sig_atomic_t *interrupt_defer(void) {
    static const int deferred[] = { SIGHUP, SIGINT, SIGTERM };
    for (size_t i = 0; i < COUNT_OF(deferred); i++)
        program_catch(deferred[i], on_signal);
    return &interrupted;
}
