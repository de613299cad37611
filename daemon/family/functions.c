#include "daemon/family/functions.h"

#include "kernels/as_c.h"

#include <stddef.h>

/* clang-format off */
#include "kernels/math/elementary.cl"
#include "kernels/math/logistic.cl"
#include "kernels/math/special.cl"
#include "kernels/math/functions.cl"
/* clang-format on */

#define SLOPES(...) .slopes = { __VA_ARGS__ }
/* Its derivative is zero wherever it has one. */
#define FLAT SLOPES(NULL)
#define ONLY_IN_SLOPES .has_no_slopes = true

const struct function functions[] = {
#define FUNCTION(name, arity, cost, code, ...)                                                     \
    { name, arity, cost, #code, __VA_ARGS__, .line = __LINE__ },
#include "daemon/family/functions.inc"
#undef FUNCTION
    { NULL },
};

/* A constant such as 10^-3 has to be the double that 0.001 is. */
#define any_power pow

INLINE void apply(const struct application *to) {
    const struct application it = *to;
    switch (it.function->line) {
#define FUNCTION(name, arity, cost, code, ...)                                                     \
    case __LINE__:                                                                                 \
        _Pragma("GCC ivdep") for (int i = 0; i < RUN_ROWS; i++) {                                  \
            const real a = it.args[0][i], b = it.args[1][i], c = it.args[2][i];                    \
            it.values[i] = code;                                                                   \
        }                                                                                          \
        break;
#include "daemon/family/functions.inc"
#undef FUNCTION
    }
}

WITH_BEST_VECTORS(function_apply, apply, const struct application)
