/* Counts the gradients that are answered, and the passes that they took. */
#pragma once

#include <stdint.h>

enum { METER_SECONDS = 10 };

struct tally {
    int64_t gradients, passes;
};

/* Starts as zeros, but for the time. */
struct meter {
    uint64_t started_ns;
    struct tally total;
    struct meter_slot {
        uint64_t second;
        struct tally tally;
    } recent[METER_SECONDS];
};

void meter_add(struct meter *meter, uint64_t now_ns, struct tally more);

/* Over the last METER_SECONDS. Zeros if nothing happened in them. */
struct rates {
    double gradients_per_second, chains_per_pass;
};
struct rates meter_rates(const struct meter *meter, uint64_t now_ns);
