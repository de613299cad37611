/* All that the methods work on. */
#pragma once

#include "daemon/dense/toolkit.h"
#include "daemon/model/placement.h"
#include "daemon/store/registry.h"
#include "daemon/store/store.h"

struct service_options {
    enum skeleton skeleton;
    enum placement placement; /* of models that leave it open */
    enum spinning spinning;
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
    struct registry registries[BINDING_KINDS];
    struct scheduler scheduler;
    struct hashmap binds;   /* of models that are being prepared, by owner and digest */
    struct hashmap uploads; /* that are unfinished, by name and connection or user */
    struct {
        uint64_t bytes;                   /* that the pieces in work hold on the device */
        TAILQ_HEAD(, stack_call) waiting; /* for some of those */
    } stacks;
    uint64_t started_ns;
    int64_t clients, requests;
    int64_t max_clients, max_clients_of_user;
};

/* Takes over the device and the default loop, and keeps using the options. Call service_stop even
 * after a failure. */
clmath_status service_start(struct service *service, struct device *device,
                            const struct service_options *options, clmath_error *err);
void service_stop(struct service *service);
