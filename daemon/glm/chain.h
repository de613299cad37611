#pragma once

#include <clmath/types.h>
#include <stdbool.h>

/* One chain's part in a pass. If it fails, its lp is -inf and its gradient zero. */
struct chain {
    double *values; /* theta on the way in, and its gradient on the way out */
    double *lp;
    clmath_error *status;
    bool propto;
};
