/* A request on its way through a method's steps. */
#pragma once

#include "daemon/methods/arguments.h"
#include "daemon/methods/reply.h"
#include "daemon/methods/service.h"
#include "proto/window.h"

/* A connection as the methods see it. */
struct client {
    struct service *service;
    struct caller caller;
    /* It has hung up, or the daemon is stopping. Workers see this, and drop its long work. */
    atomic_bool is_abandoned;
    struct sampler sampler;
    LIST_HEAD(, upload) uploads;
    int upload_count;
    struct window *stack_window, *glm_window;
    /* What the call has left in glm_window. Its reply says nothing more if that is everything. */
    enum { NOT_IN_WINDOW, PARTLY_IN_WINDOW, ALL_IN_WINDOW } outcome;
    struct buffering buffering;
    struct reply reply;
    int enclosure; /* a descriptor that goes with the reply and is then closed, or -1 */
    void (*on_answered)(struct client *client, const clmath_error *failure);
};

/* A method's state begins with this, and the rest of it starts as zeros. */
struct call {
    struct task task;
    const struct handler *handler;
    struct service *service;
    struct client *client;
    struct caller *caller;
    struct registry *registry;                  /* of the handler's kind */
    const msgpack_object *arguments;            /* checked against the method's table row */
    const struct clmath_window_request *posted; /* in place of those */
    msgpack_packer *result;
};

struct handler {
    const struct step *steps;
    size_t state_size;
    /* Optional. On the loop, however far the steps got. */
    void (*clear)(void *state);
    enum binding_kind kind; /* that it works on, if on any */
};

#define STEPS(...) ((const struct step[]){ __VA_ARGS__, { 0 } })

/* For a method that is over in one step on the loop. */
#define AT_ONCE(function) STEPS({ ON_LOOP, (function) })
