/* All that the methods work on, and the way in for the server. */
#pragma once

#include "daemon/dense/toolkit.h"
#include "daemon/glm/placement.h"
#include "daemon/glm/scheduler.h"
#include "daemon/methods/reply.h"
#include "daemon/store/registry.h"

struct service_options {
    enum skeleton skeleton;
    enum placement placement; /* of models that leave it open */
    char state_dir[PATH_MAX]; /* may be empty */
    struct allowances allowances;
    int max_connections; /* of a user */
};

struct service {
    struct engine engine;
    struct accounts accounts;
    struct placer placer;
    struct target target;
    struct toolkit toolkit;
    struct store store;
    struct registry models, programs;
    struct scheduler scheduler;
    TAILQ_HEAD(, bind) binds; /* that are being prepared, or wait for an equal one */
    struct {
        uint64_t bytes;                   /* that the pieces in work hold on the device */
        TAILQ_HEAD(, stack_call) waiting; /* for some of those */
    } stacks;
    uint64_t started_ns;
    int64_t clients, requests;
    int64_t max_clients, max_clients_of_user;
};

/* Takes over the device, and keeps using the options. Call service_stop even after a failure. */
clmath_status service_start(struct service *service, uv_loop_t *loop, struct device *device,
                            const struct service_options *options, clmath_error *err);
void service_stop(struct service *service);

/* A connection, as the methods see it. */
struct client {
    struct service *service;
    struct caller caller;
    struct sampler sampler;
    LIST_HEAD(, upload) uploads;
    struct window *window;
    struct buffering buffering;
    struct reply reply;
    int enclosure; /* a descriptor that goes with the reply and is then closed, or -1 */
    void (*on_answered)(struct client *client, const clmath_error *failure);
};

/* The rest of *client has been filled in, or is zero. One that is refused must make no call. */
clmath_status client_arrive(struct client *client, uid_t uid, clmath_error *err);

/* Packs a result into the client's reply and calls on_answered, perhaps before it returns. A client
 * makes one call at a time, and its message lasts until then. `arguments` may be NULL. */
void client_call(struct client *client, const msgpack_object *method,
                 const msgpack_object *arguments);

void client_close_window(struct client *client);

/* Between calls. Ends all that depended on the connection. */
void client_leave(struct client *client);
