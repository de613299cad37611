/* A chain's warm-up. The step size follows dual averaging (Hoffman and Gelman, 2014) throughout.
 * In between a start and an end that tune only that, windows that double in length each give a
 * new diagonal metric. */
#pragma once

#include "client/sample/nuts.h"

struct adaptation {
    int warmup;
    double target;

    int steps; /* since the averaging last started */
    double log_anchor, mean_shortfall, mean_log_step;

    int window_start, window_end, windows_end;
    struct moments {
        double mean, squares;
    } * positions, *gradients;
};

/* Sets the first step size. False without memory; clear it even then. */
bool adaptation_init(struct adaptation *adaptation, struct nuts *nuts, int warmup, double target);
void adaptation_clear(struct adaptation *adaptation);

/* Learns from the transition that has just ended, which is that of `iteration`, from 0. */
void adaptation_learn(struct adaptation *adaptation, struct nuts *nuts, int iteration);
