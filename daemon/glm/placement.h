/* Settles whether a model's gradients are computed on the device or on the host, and makes it ready
 * for them. A model that leaves it open, and is small enough to be in doubt, is timed on both. */
#pragma once

#include "daemon/glm/placer.h"
#include "daemon/glm/prepare.h"

struct placing {
    struct task task;
    enum placement placement; /* the wish and, once the caller is resumed, the outcome */

    struct placer *placer;
    struct task *caller;
    struct model *model;
    bool is_open; /* it was left to us */
    struct candidate {
        struct preparation preparation;
        uint64_t ns; /* of a pass; 0 until it has been timed */
    } host, device;
};

/* For a model whose data are prepared. All of *it but the wish is overwritten. */
void placing_start(struct placing *it, struct placer *placer, struct model *model,
                   struct task *caller);
