/* Unless a variant is just a row of the table with a kernel of its own, the daemon writes its
 * family: see struct written. */
#pragma once

#include "daemon/family/family.h"

static inline bool variant_is_plain(const struct variant *variant) {
    return variant->base && !variant->base->is_defined && variant->predictor_count == 0 &&
           variant->optional == 0;
}

/* On any thread. It takes some milliseconds at most. Release *out with family_unref. */
clmath_status variant_make(const struct variant *variant, const struct family **out,
                           clmath_error *err);
