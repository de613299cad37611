/* Decides which gradients share a pass.
 *
 * A model has one pass under way at a time, and a worker takes passes in turn, so no
 * model starves another. Samplers fall into step if a pass waits for those that the one before it
 * answered. It waits for a fraction of what a pass costs, and only for samplers that have lately
 * come back in time. A lone sampler is itself all that is expected, so it never waits.
 *
 * A brief pass on the host runs on the loop, unless it would have to queue there. */
#pragma once

#include "daemon/pass/pass.h"
#include "daemon/store/binding.h"

enum { METER_SECONDS = 10 };

struct tally {
    int64_t gradients, passes;
};

/* Counts the gradients that are answered, and the passes that they took. It starts as zeros, but
 * for the time. */
struct meter {
    uint64_t started_ns;
    struct tally total;
    struct meter_slot {
        uint64_t second;
        struct tally tally;
    } recent[METER_SECONDS];
};

/* Over the last METER_SECONDS. Zeros if nothing happened in them. */
struct rates {
    double gradients_per_second, chains_per_pass;
};
struct rates meter_rates(const struct meter *meter, uint64_t now_ns);

/* What is remembered of a connection. Starts as zeros. */
struct sampler {
    int32_t model;     /* that answered it last */
    uint64_t deadline; /* for coming back to that */
    int misses;        /* in a row */
    struct pass_queue *expected_at;
    LIST_ENTRY(sampler) link;
};

/* A request for the gradients of some chains. The task is resumed when all have been answered. */
struct gradient_request {
    struct task *task;
    struct sampler *sampler;
    struct runner *runner;
    const struct operand *theta; /* on the host */
    struct mapping *window;      /* where theta and the results lie as plain doubles, or NULL */
    bool propto;
    int64_t chains;
    double *lp, *gradients;
    clmath_error *statuses;

    int64_t started, answered;
    TAILQ_ENTRY(gradient_request) link;
};

/* Those who wait for a pass over one model, and the pass under way. */
struct pass_queue {
    struct binding *model;
    void (*on_passed)(struct binding *model);
    struct scheduler *scheduler;
    TAILQ_HEAD(, gradient_request) waiting;

    bool is_running;
    struct job job;
    struct runner *runner;
    int lane_count;
    bool has_read_x;
    struct pass_time {
        const struct runner *runner;
        int lanes;
        uint64_t ns;
    } last; /* of a pass that read x */
    struct chain chains[MAX_CHAINS];
    struct lane {
        struct gradient_request *request;
        int64_t chain;
    } lanes[MAX_CHAINS];

    /* The samplers that the last pass answered, and that are expected back by the deadline. */
    LIST_HEAD(, sampler) expected;
    uint64_t deadline;
    bool is_gathering;
    TAILQ_ENTRY(pass_queue) link;
};

struct scheduler {
    struct engine *engine;
    /* libuv's timers count milliseconds, which is longer than most passes on a GPU. A loop that
     * lingers watches the clock instead. */
    int timer;
    uv_poll_t timer_poll;
    struct watch clock;
    TAILQ_HEAD(pass_queues, pass_queue) gathering; /* the earliest deadline first */
    struct pass_queue *on_the_loop; /* whose pass the loop will run itself, or NULL */
    struct watch turn;
    struct meter meter;
};

clmath_status scheduler_start(struct scheduler *scheduler, struct engine *engine,
                              clmath_error *err);
void scheduler_stop(struct scheduler *scheduler);

void scheduler_submit(struct pass_queue *queue, struct gradient_request *request);

/* Whether a pass on this runner is under way, or is waited for. */
bool pass_queue_needs(const struct pass_queue *queue, const struct runner *runner);
void pass_queue_expect_nobody(struct pass_queue *queue);

/* No pass waits for this sampler any longer. */
void scheduler_withdraw(struct sampler *sampler);
