/* The scheduler's part of a model: those who wait for a pass over it, and the pass under way. */
#pragma once

#include "daemon/glm/plan.h"
#include "daemon/work/worker.h"

struct demand;

struct seat {
    struct demand *demand;
    int64_t chain;
};

struct line {
    struct scheduler *scheduler;
    TAILQ_HEAD(, demand) waiting;

    bool is_running;
    struct job job;
    enum purpose purpose;
    struct seat seats[MAX_CHAINS];
    int seat_count;
    uint64_t pass_ns;

    /* The samplers that the last pass answered, and that are expected back by the deadline. */
    int expected;
    uint64_t deadline;
    bool is_gathering;
    LIST_ENTRY(line) link;
};
