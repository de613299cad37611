/* Runs a graph on a dense worker. All is queued before the host waits, and the kernels leave their
 * faults on the device, to be read with the results. */
#pragma once

#include "daemon/dense/launcher.h"
#include "daemon/dense/schedule.h"

/* Set the first five, and zero the rest. */
struct execution {
    struct account *owner;
    struct toolkit *toolkit;
    const struct graph *graph;
    const atomic_bool *is_abandoned;
    bool is_timed;

    const struct node *culprit; /* of a fault */

    struct schedule schedule;
    struct arena *arena;
    double *staging;
    struct span_of_events {
        struct event *start, *end;
    } * events; /* by the nodes' numbers */
    struct event *header_sent;
};

/* The inputs have been found finite. */
clmath_status execution_run(struct execution *it, struct worker *worker, clmath_error *err);

/* On the loop. */
void execution_clear(struct execution *it);

/* These two serve until the worker's job ends. */

/* The panels of an output node. */
const double *execution_output(const struct execution *it, const struct node *output);

/* What a node of a timed execution did. `what` is NULL if it did nothing. */
struct timing {
    const char *what;
    int queue;
    double start, end; /* seconds */
};
clmath_status execution_timing(const struct execution *it, const struct node *node,
                               struct timing *out, clmath_error *err);
