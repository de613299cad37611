#include "daemon/server/server.h"

#include "daemon/log.h"
#include "daemon/server/connection.h"
#include "daemon/server/watchdog.h"

#include <systemd/sd-daemon.h>

/* How long a stopping daemon waits for a client that does not read. */
enum { PATIENCE_MS = 1500 };

/* How long it waits for its driver: once the device is lost, and after a signal. */
enum { SECONDS_AFTER_LOSS = 20, SECONDS_AFTER_SIGNAL = 60 };

static const int stop_signals[] = { SIGTERM, SIGINT };

struct server {
    struct service *service;
    struct socket_file file;
    uv_pipe_t listener;
    uv_signal_t signals[COUNT_OF(stop_signals)];
    uv_timer_t patience;
    struct watchdog watchdog;
    struct connections connections;
    bool is_stopping;
};

static void on_connection(uv_stream_t *listener, int status) {
    struct server *server = CONTAINER_OF(listener, struct server, listener);
    if (status < 0)
        log_line(LOG_WARNING, "cannot accept a client: %s", uv_strerror(status));
    else
        connection_accept(listener, server->service, &server->connections);
}

static void on_patience_ended(uv_timer_t *timer) {
    connections_drop_stalled(&CONTAINER_OF(timer, struct server, patience)->connections);
}

/* A thread that hangs in the driver cannot be ended, and exit() would call the driver too. */
static void on_alarm(int number) {
    static const char line[] =
        "clmathd: the driver does not answer, so the daemon exits without it\n";
    (void)!write(STDERR_FILENO, line, sizeof line - 1);
    _exit(EXIT_FAILURE);
}

static void wind_up(struct server *server, unsigned seconds) {
    if (server->is_stopping)
        return;
    server->is_stopping = true;
    signal(SIGALRM, on_alarm);
    alarm(seconds);
    sd_notify(false, "STOPPING=1");
    socket_file_remove(&server->file);
    uv_close((uv_handle_t *)&server->listener, NULL);
    connections_wind_up(&server->connections);
    uv_timer_start(&server->patience, on_patience_ended, PATIENCE_MS, PATIENCE_MS);
}

static void on_signal(uv_signal_t *signal, int number) {
    wind_up(signal->data, SECONDS_AFTER_SIGNAL);
}

static clmath_status serve(struct server *server, uv_loop_t *loop, clmath_error *err) {
    int descriptor;
    CLMATH_TRY(socket_file_listen(&server->file, &descriptor, err));
    uv_pipe_init(loop, &server->listener, false);
    uv_pipe_open(&server->listener, descriptor);
    uv_listen((uv_stream_t *)&server->listener, SOMAXCONN, on_connection);

    const struct device_facts *facts = server->service->target.facts;
    log_line(LOG_INFO, "serving at %s with --platform %d --device %d, %s",
             server->file.address.sun_path, facts->platform, facts->device, facts->name);
    sd_notifyf(false, "READY=1\nSTATUS=Serving on %s", facts->name);

    struct device *device = server->service->engine.device;
    while (!server->is_stopping && device_check_alive(device, NULL) == CLMATH_OK)
        uv_run(loop, UV_RUN_ONCE);
    wind_up(server, SECONDS_AFTER_LOSS);
    while (!LIST_EMPTY(&server->connections.all))
        uv_run(loop, UV_RUN_ONCE);
    return device_check_alive(device, err);
}

clmath_status server_run(struct service *service, const struct socket_file *file,
                         clmath_error *err) {
    uv_loop_t *loop = service->engine.loop;
    struct server server = { .service = service, .file = *file };
    /* PoCL replaces signal handlers when it starts, so ours come after the device. */
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        uv_signal_init(loop, &server.signals[i]);
        server.signals[i].data = &server;
        uv_signal_start(&server.signals[i], on_signal, stop_signals[i]);
    }
    uv_timer_init(loop, &server.patience);
    watchdog_start(&server.watchdog, &service->engine);

    const clmath_status status = serve(&server, loop, err);

    watchdog_stop(&server.watchdog);
    uv_close((uv_handle_t *)&server.patience, NULL);
    for (size_t i = 0; i < COUNT_OF(stop_signals); i++) {
        uv_close((uv_handle_t *)&server.signals[i], NULL);
        signal(stop_signals[i], SIG_IGN);
    }
    uv_run(loop, UV_RUN_NOWAIT);
    return status;
}
