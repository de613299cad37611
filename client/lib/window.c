#include "client/lib/window.h"

#include "client/common/clock.h"

#include <sched.h>
#include <sys/mman.h>

/* After this, a client that spins lets others have its CPU: the daemon may be among them. */
#define SELFISH_SECONDS 100e-6

enum {
    /* Opening a window costs what about so many gradients gain from it. */
    WISHES_TO_OPEN = 16,
    /* For a client that does not spin, a smaller one spares too little copying. */
    LEAST_BYTES_WITHOUT_SPIN = 8 << 10,
    LEAST_BYTES = 4096,
};

clmath_status clmath_window_open(clmath_client *client, const char *method, size_t bytes,
                                 struct clmath_window *out, clmath_error *err) {
    CLMATH_CLEANUP(clmath_closep) int descriptor = -1;
    clmath_message_integer(clmath_client_compose(client, method), "bytes", (int64_t)bytes);
    client->connection.enclosure = &descriptor;
    const clmath_status status = clmath_client_call(client, NULL, err);
    client->connection.enclosure = NULL;
    CLMATH_TRY(status);
    if (descriptor < 0)
        return clmath_fail(err, CLMATH_E_CONNECTION,
                           "the descriptor of a window did not arrive: this process has too many "
                           "open files, or the socket is forwarded");
    void *memory =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_POPULATE, descriptor, 0);
    if (memory == MAP_FAILED)
        return out_of_memory(err);
    *out = (struct clmath_window){ memory, bytes };
    return CLMATH_OK;
}

static bool is_worth_opening(clmath_client *client, size_t bytes) {
    struct clmath_window *window = &client->connection.window;
    return (!window->refused || bytes < window->refused) &&
           (client->may_spin || bytes >= LEAST_BYTES_WITHOUT_SPIN) &&
           ++window->wishes >= WISHES_TO_OPEN;
}

/* The daemon keeps the old window if it will not make the new one. After anything else, only it
 * knows which one it has. */
static clmath_status enlarge(clmath_client *client, size_t bytes, clmath_error *err) {
    struct clmath_window *window = &client->connection.window, larger = { 0 };
    clmath_error failure;
    const clmath_status status =
        clmath_window_open(client, "glm.window", MAX(bytes, LEAST_BYTES), &larger, &failure);
    if (status != CLMATH_E_LIMIT) {
        clmath_window_release(window);
        *window = larger;
    }
    if (status == CLMATH_E_TIMEOUT)
        return clmath_fail(err, status, "%s", failure.message);
    if (status != CLMATH_OK)
        window->refused = status == CLMATH_E_LIMIT ? bytes : 1;
    return CLMATH_OK;
}

/* A request that has timed out may still be using the window. */
static bool is_quiet(const struct clmath_connection *connection) {
    return connection->fd >= 0 && connection->replies == connection->requests;
}

clmath_status clmath_window_find(clmath_client *client, size_t bytes, char **out,
                                 clmath_error *err) {
    const struct clmath_connection *connection = &client->connection;
    if (is_quiet(connection) && bytes > connection->window.bytes && is_worth_opening(client, bytes))
        CLMATH_TRY(enlarge(client, bytes, err));
    const bool serves = is_quiet(connection) && bytes <= connection->window.bytes;
    *out = serves ? connection->window.memory : NULL;
    return CLMATH_OK;
}

static bool change_state(struct clmath_window_head *head, uint32_t from, uint32_t to) {
    return atomic_compare_exchange_strong(&head->state, &from, to);
}

/* Whether the daemon has ended the request, and sends no reply. */
static bool see_the_end(struct clmath_window_head *head, double until) {
    const double selfish_until = clmath_now() + SELFISH_SECONDS;
    while (head->state == CLMATH_WINDOW_AWAITED) {
        const double now = clmath_now();
        if (now >= until && change_state(head, CLMATH_WINDOW_AWAITED, CLMATH_WINDOW_POSTED))
            return false;
        if (now >= selfish_until)
            sched_yield();
    }
    return !head->has_reply;
}

static clmath_status send_instead(struct clmath_connection *connection,
                                  struct clmath_window_request request, struct clmath_call *call,
                                  clmath_error *err) {
    struct clmath_message *message = clmath_connection_compose(connection, "glm.window_grad");
    clmath_message_integer(message, "model", request.model);
    clmath_message_integer(message, "dim", request.dim);
    clmath_message_integer(message, "chains", request.chains);
    clmath_message_flag(message, "propto", request.propto);
    return clmath_connection_send(connection, call, err);
}

clmath_status clmath_window_ask(struct clmath_connection *connection,
                                struct clmath_window_request request, double spin_until,
                                struct clmath_call *call, clmath_error *err) {
    struct clmath_window_head *head = (struct clmath_window_head *)connection->window.memory;
    const bool spins = spin_until != CLMATH_AT_ONCE;
    request.id = (uint32_t)(connection->requests + 1);
    head->request = request;
    if (!change_state(head, CLMATH_WINDOW_OPEN,
                      spins ? CLMATH_WINDOW_AWAITED : CLMATH_WINDOW_POSTED))
        return send_instead(connection, request, call, err);
    clmath_connection_expect(connection, call);
    if (spins && see_the_end(head, spin_until))
        clmath_connection_settle(connection, call);
    return CLMATH_OK;
}
