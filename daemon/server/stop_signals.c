#include "daemon/server/stop_signals.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

enum { SECONDS_AFTER_SIGNAL = 60 };

static sigset_t stop_signals;
static int arrival;

/* A thread that hangs in the driver cannot be ended, and exit() would call the driver too. */
static void on_alarm(int number) {
    static const char line[] =
        "clmathd: the driver does not answer, so the daemon exits without it\n";
    (void)!write(STDERR_FILENO, line, sizeof line - 1);
    _exit(EXIT_FAILURE);
}

void stop_within(unsigned seconds) {
    signal(SIGALRM, on_alarm);
    alarm(seconds);
}

static void *await_signal(void *unused) {
    sigwait(&stop_signals, &(int){ 0 });
    stop_within(SECONDS_AFTER_SIGNAL);
    eventfd_write(arrival, 1);
    return NULL;
}

clmath_status stop_signals_catch(int *descriptor, clmath_error *err) {
    sigemptyset(&stop_signals);
    sigaddset(&stop_signals, SIGTERM);
    sigaddset(&stop_signals, SIGINT);
    pthread_sigmask(SIG_BLOCK, &stop_signals, NULL);
    *descriptor = arrival = eventfd(0, EFD_CLOEXEC);
    pthread_t thread = 0;
    const int cause = arrival < 0 ? errno : pthread_create(&thread, NULL, await_signal, NULL);
    if (cause)
        return clmath_fail(err, CLMATH_E_NO_MEMORY, "cannot wait for signals: %s", strerror(cause));
    pthread_detach(thread);
    return CLMATH_OK;
}
