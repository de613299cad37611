#include "client/lib/client.h"

#include "client/common/check.h"
#include "client/lib/hold.h"
#include "client/lib/restart.h"
#include "proto/cleanup.h"
#include "proto/macros.h"

#include <inttypes.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <sys/stat.h>

/* Enough for any reply but a long list, which then allocates. */
#define INITIAL_REPLY_VALUES 256

/* The forks that lie behind this process. Asking getpid() would cost each call a system call. */
static unsigned forks;
static bool counting_forks;

static void count_fork(void) {
    forks++;
}

static void start_counting_forks(void) {
    counting_forks = pthread_atfork(NULL, NULL, count_fork) == 0;
}

const char *clmath_version(void) {
    return CLMATH_VERSION;
}

const char *clmath_status_name(clmath_status status) {
    return clmath_code_name(status);
}

/* The daemon needs one CPU for its loop and one for the device; spinning must not take those. */
static bool has_cpu_to_spare(void) {
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 && CPU_COUNT(&cpus) > 2;
}

static ino_t socket_inode(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

/* Takes the descriptor from the link. A child may have closed it, and used its number again. */
static int take_descriptor(clmath_client *client) {
    const int fd = client->link.fd;
    client->link.fd = -1;
    return fd >= 0 && socket_inode(fd) == client->socket_inode ? fd : -1;
}

static clmath_status open_link(clmath_client *client, const char *path, clmath_error *err) {
    client->forks = forks;
    client->epoch++;
    CLMATH_TRY(clmath_link_open(&client->link, path, err));
    client->socket_inode = socket_inode(client->link.fd);
    return CLMATH_OK;
}

static clmath_status check_protocol(clmath_client *client, clmath_error *err) {
    const msgpack_object *hello;
    int64_t protocol;
    CLMATH_TRY(clmath_client_ask(client, "hello", &hello, err));
    CLMATH_TRY(clmath_reply_integer(hello, "protocol", &protocol, err));
    if (protocol != CLMATH_PROTOCOL)
        return clmath_fail(err, CLMATH_E_PROTOCOL,
                           "clmathd at %s speaks protocol %" PRId64 ", and this library speaks %d",
                           clmath_socket_path(client), protocol, CLMATH_PROTOCOL);
    return CLMATH_OK;
}

static clmath_status check_seconds(double seconds, const char *what, clmath_error *err) {
    if (!(seconds >= 0))
        return clmath_fail(err, CLMATH_E_INVALID, "%s is %g seconds, and must be 0 or more", what,
                           seconds);
    return CLMATH_OK;
}

static void client_closep(clmath_client **client) {
    clmath_close(*client);
}

static clmath_status meet_daemon(clmath_client *client, void *path, clmath_error *err) {
    clmath_closep(&client->link.fd);
    CLMATH_TRY(open_link(client, *(const char **)path, err));
    return check_protocol(client, err);
}

clmath_status clmath_connect(const clmath_connect_opts *opts, clmath_client **out,
                             clmath_error *err) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    clmath_connect_opts chosen;
    CLMATH_TRY(CLMATH_COPY_SIZED(opts, &chosen, err));
    CLMATH_TRY(check_seconds(chosen.timeout, "the timeout", err));
    CLMATH_TRY(check_seconds(chosen.wait_for_restart, "wait_for_restart", err));
    CLMATH_TRY(check_seconds(chosen.wait_for_start, "wait_for_start", err));
    const double timeout = chosen.timeout > 0 ? chosen.timeout : INFINITY;
    pthread_once(&once, start_counting_forks);

    CLMATH_CLEANUP(client_closep) clmath_client *client = calloc(1, sizeof *client);
    if (!client)
        return clmath_out_of_memory(err, "a client");
    client->references = 1;
    client->may_spin = !chosen.no_spin && has_cpu_to_spare();
    if (!clmath_link_init(&client->link, timeout) ||
        !clmath_unpacker_reserve(&client->unpacker, INITIAL_REPLY_VALUES) || !counting_forks)
        return clmath_out_of_memory(err, "a client");
    CLMATH_TRY(clmath_await_daemon(client, &chosen, meet_daemon, &chosen.socket_path, err));
    client->opts = chosen;
    client->opts.socket_path = NULL;
    *out = CLMATH_TAKE(client);
    return CLMATH_OK;
}

void clmath_close(clmath_client *client) {
    if (!client)
        return;
    client->closed = true;
    client->link.fd = take_descriptor(client);
    clmath_describe(&client->link.failure, CLMATH_E_CONNECTION, "the client has been closed");
    clmath_link_end(&client->link, NULL);
    clmath_client_unref(client);
}

clmath_client *clmath_client_ref(clmath_client *client) {
    client->references++;
    return client;
}

void clmath_client_unref(clmath_client *client) {
    if (--client->references > 0)
        return;
    clmath_call_release(&client->link, &client->call);
    clmath_unpacker_release(&client->unpacker);
    clmath_link_release(&client->link);
    free(client);
}

const char *clmath_socket_path(const clmath_client *client) {
    return client->link.address.sun_path;
}

int clmath_descriptor(clmath_client *client) {
    return clmath_client_claim(client, NULL) == CLMATH_OK ? client->link.fd : -1;
}

/* A daemon that turns a connection away says why just once, so the link has to remember that. */
static clmath_status open_again(clmath_client *client, double patience, clmath_error *err) {
    struct clmath_link *link = &client->link;
    const double timeout = link->timeout;
    link->timeout = MIN(timeout, patience);
    clmath_error failure;
    clmath_status status = open_link(client, clmath_socket_path(client), &failure);
    if (status == CLMATH_OK)
        status = check_protocol(client, &failure);
    link->timeout = timeout;
    /* After an ordinary timeout, the client is still usable. */
    if (status == CLMATH_OK || (status == CLMATH_E_TIMEOUT && link->fd >= 0 && timeout <= patience))
        return CLMATH_OK;
    link->failure = failure;
    return clmath_link_end(link, err);
}

clmath_status clmath_client_reconnect(clmath_client *client, double patience, clmath_error *err) {
    const bool was_retrying = client->is_retrying;
    client->is_retrying = true;
    client->restarts += client->link.fd < 0;
    /* Kept open for now: if the parent has exited, this alone keeps its unnamed models alive. */
    const int inherited = take_descriptor(client);
    const clmath_status status = open_again(client, patience, err);
    clmath_holds_restore(client);
    clmath_closep(&inherited);
    client->is_retrying = was_retrying;
    return status;
}

clmath_status clmath_client_claim(clmath_client *client, clmath_error *err) {
    const double wait = client->opts.wait_for_restart;
    if (client->closed)
        return CLMATH_OK;
    if (client->forks != forks)
        return clmath_client_reconnect(client, INFINITY, err);
    if (client->link.fd < 0 && wait > 0 && !client->is_retrying)
        return clmath_client_reconnect(client, wait, err);
    return CLMATH_OK;
}

bool clmath_client_is_on(const clmath_client *client, unsigned epoch) {
    return client->forks == forks && client->epoch == epoch && client->link.fd >= 0;
}

clmath_status clmath_client_compose(clmath_client *client, const char *method,
                                    struct clmath_message **out, clmath_error *err) {
    CLMATH_TRY(clmath_client_claim(client, err));
    *out = clmath_link_compose(&client->link, method);
    return CLMATH_OK;
}

clmath_status clmath_client_compose_for(clmath_client *client, const char *method, const char *name,
                                        struct clmath_message **out, clmath_error *err) {
    CLMATH_TRY(clmath_check_given(name, "the name", err));
    CLMATH_TRY(clmath_client_compose(client, method, out, err));
    clmath_message_text(*out, "name", name);
    return CLMATH_OK;
}

clmath_status clmath_client_finish(clmath_client *client, struct clmath_call *call,
                                   const msgpack_object **result, clmath_error *err) {
    CLMATH_TRY(clmath_link_wait(&client->link, call, err));
    clmath_link_forget(&client->link, call);
    return clmath_reply_unpack(&client->unpacker, &client->link, call, result, err);
}

clmath_status clmath_client_call(clmath_client *client, const msgpack_object **result,
                                 clmath_error *err) {
    CLMATH_TRY(clmath_link_send(&client->link, &client->call, err));
    return clmath_client_finish(client, &client->call, result, err);
}

clmath_status clmath_client_ask(clmath_client *client, const char *method,
                                const msgpack_object **result, clmath_error *err) {
    struct clmath_message *message;
    CLMATH_TRY(clmath_client_compose(client, method, &message, err));
    return clmath_client_call(client, result, err);
}
