#include "client/sample/adaptation.h"

#include "proto/macros.h"

#include <math.h>
#include <stdlib.h>

enum { START = 75, FIRST_WINDOW = 25, END = 50 };

/* The old scales count for this many draws. */
#define PRIOR_DRAWS 10.0

/* Dual averaging that has just begun is noisy, and gives too short a step. So it goes on from one
 * window to the next, unless a scale has changed by more than this factor. */
#define MOST_DRIFT 1.25

static void restart_averaging(struct adaptation *adaptation, double log_step) {
    adaptation->steps = 0;
    adaptation->mean_shortfall = 0;
    adaptation->log_anchor = adaptation->mean_log_step = log_step;
}

/* A window takes in the rest, if the next would not fit there. */
static void open_window(struct adaptation *adaptation, int start, int length) {
    adaptation->window_start = start;
    adaptation->window_end =
        (adaptation->windows_end - start) / 3 < length ? adaptation->windows_end : start + length;
}

bool adaptation_init(struct adaptation *adaptation, struct nuts *nuts, int warmup, double target) {
    *adaptation = (struct adaptation){ .warmup = warmup,
                                       .target = target,
                                       .windows_end = warmup - MAX(END, warmup / 10),
                                       .positions = calloc(nuts->dim, sizeof(struct moments)),
                                       .gradients = calloc(nuts->dim, sizeof(struct moments)) };
    const int start = MIN(START, warmup / 5);
    if (adaptation->windows_end - start < FIRST_WINDOW)
        adaptation->windows_end = 0;
    open_window(adaptation, start, FIRST_WINDOW);

    nuts->step_size = pow((double)nuts->dim, -0.25); /* suits a standard normal */
    restart_averaging(adaptation, log(nuts->step_size));
    return adaptation->positions && adaptation->gradients;
}

void adaptation_clear(struct adaptation *adaptation) {
    free(adaptation->positions);
    free(adaptation->gradients);
}

/* Returns the logarithm of the step to try next. The constants are the paper's. */
static double average_step(struct adaptation *adaptation, double accepted) {
    const double steps = ++adaptation->steps;
    adaptation->mean_shortfall +=
        (adaptation->target - accepted - adaptation->mean_shortfall) / (steps + 10);
    const double log_step =
        adaptation->log_anchor - sqrt(steps) / 0.05 * adaptation->mean_shortfall;
    adaptation->mean_log_step += pow(steps, -0.75) * (log_step - adaptation->mean_log_step);
    return log_step;
}

static void add_moments(struct moments *moments, const double *values, size_t dim, int count) {
    for (size_t k = 0; k < dim; k++) {
        const double gap = values[k] - moments[k].mean;
        moments[k].mean += gap / count;
        moments[k].squares += gap * (values[k] - moments[k].mean);
    }
}

/* For a normal posterior, the positions' spread over the gradients' is its variance exactly, even
 * from a few draws. The positions' alone would add noise to scales that are nearly right. */
static void close_window(struct adaptation *adaptation, struct nuts *nuts, int count) {
    bool has_drifted = false;
    for (size_t k = 0; k < nuts->dim; k++) {
        const double scale =
            pow(adaptation->positions[k].squares / adaptation->gradients[k].squares, 0.25);
        const double factor =
            isnormal(scale) ? pow(scale / nuts->scales[k], count / (count + PRIOR_DRAWS)) : 1;
        nuts->scales[k] *= factor;
        has_drifted |= fmax(factor, 1 / factor) > MOST_DRIFT;
        adaptation->positions[k] = adaptation->gradients[k] = (struct moments){ 0 };
    }
    open_window(adaptation, adaptation->window_end, 2 * count);
    if (has_drifted)
        restart_averaging(adaptation, adaptation->mean_log_step);
}

void adaptation_learn(struct adaptation *adaptation, struct nuts *nuts, int iteration) {
    nuts->step_size = exp(average_step(adaptation, nuts->accept_sum / nuts->leapfrogs));
    if (iteration >= adaptation->window_start && iteration < adaptation->window_end) {
        const int count = iteration - adaptation->window_start + 1;
        add_moments(adaptation->positions, nuts_current(nuts)->position, nuts->dim, count);
        add_moments(adaptation->gradients, nuts_current(nuts)->gradient, nuts->dim, count);
        if (iteration + 1 == adaptation->window_end)
            close_window(adaptation, nuts, count);
    }
    if (adaptation->steps == 0 || iteration + 1 == adaptation->warmup)
        nuts->step_size = exp(adaptation->mean_log_step);
}
