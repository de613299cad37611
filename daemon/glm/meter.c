#include "daemon/glm/meter.h"

#define NS_IN_A_SECOND UINT64_C(1000000000)

static void tally_add(struct tally *tally, struct tally more) {
    tally->gradients += more.gradients;
    tally->passes += more.passes;
}

void meter_add(struct meter *meter, uint64_t now_ns, struct tally more) {
    const uint64_t second = (now_ns - meter->started_ns) / NS_IN_A_SECOND;
    struct meter_slot *slot = &meter->recent[second % METER_SECONDS];
    if (slot->second != second)
        slot->tally = (struct tally){ 0 };
    slot->second = second;
    tally_add(&slot->tally, more);
    tally_add(&meter->total, more);
}

struct rates meter_rates(const struct meter *meter, uint64_t now_ns) {
    const uint64_t age_ns = now_ns - meter->started_ns, second = age_ns / NS_IN_A_SECOND;
    const uint64_t first = second < METER_SECONDS ? 0 : second - METER_SECONDS + 1;
    struct tally sum = { 0 };
    for (int i = 0; i < METER_SECONDS; i++)
        if (meter->recent[i].second >= first)
            tally_add(&sum, meter->recent[i].tally);
    if (sum.passes == 0)
        return (struct rates){ 0 };
    const double seconds = 1e-9 * (double)(age_ns - first * NS_IN_A_SECOND);
    return (struct rates){ (double)sum.gradients / seconds,
                           (double)sum.gradients / (double)sum.passes };
}
