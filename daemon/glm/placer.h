/* Remembers where models are fastest. The bits of a gradient depend on its placement, so a choice
 * has to outlast the model and the daemon. One choice serves all models of the same sizes. */
#pragma once

#include "daemon/glm/model.h"

enum placement { PLACED_BY_TRIAL, PLACED_ON_DEVICE, PLACED_ON_HOST };

/* "auto", "device" or "host". */
const char *placement_name(enum placement placement);
bool placement_read(const char *name, enum placement *out);

static inline enum purpose placement_purpose(enum placement placement) {
    return placement == PLACED_ON_HOST ? FOR_HOST : FOR_GRADIENTS;
}

struct placer {
    enum placement usual;  /* for a model that leaves it open */
    const char *state_dir; /* may be empty */

    /* The bulk worker's. These serve where the folder cannot be written. */
    struct choice {
        uint64_t key;
        enum placement placement;
    } recent[1024];
    bool has_complained;
};

/* Both on the bulk worker. PLACED_BY_TRIAL: there has been no choice. */
enum placement placer_recall(struct placer *placer, const struct model *model);

/* Returns the choice that counts, which is an earlier one if there is any. */
enum placement placer_remember(struct placer *placer, const struct model *model,
                               enum placement placement);
