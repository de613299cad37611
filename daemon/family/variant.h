/* A family as one request wants it. Unless that is just a row of the table with a kernel of its
 * own, the daemon writes it: see struct written. */
#pragma once

#include "daemon/family/family.h"

struct variant {
    const struct family *base; /* NULL for a user's definition */
    char *text;                /* of that */
    /* Whether a request means something else by a name. */
    bool (*is_taken)(const char *name);

    struct family_name predictors[MOST_PREDICTORS - 1]; /* the parameters that have one */
    int predictor_count;
    bool has_offsets;  /* some of those do */
    unsigned optional; /* a bit for each of optional_data that is given */
    bool with_sigma;   /* beside se */
    bool wants_d_y;
};

static inline bool variant_is_plain(const struct variant *variant) {
    return variant->base && !variant->base->is_defined && variant->predictor_count == 0 &&
           variant->optional == 0;
}

/* A parameter's, from 1; or 0 if it has none. */
static inline int variant_predictor(const struct variant *variant, const char *name) {
    for (int p = 0; p < variant->predictor_count; p++)
        if (strcmp(variant->predictors[p].text, name) == 0)
            return p + 1;
    return 0;
}

/* On any thread. It takes some milliseconds at most. Release *out with family_unref. */
clmath_status variant_make(const struct variant *variant, const struct family **out,
                           clmath_error *err);
