#include "daemon/budget.h"

#include "proto/size.h"

#include <stdatomic.h>

clmath_status budget_take(struct budget *budget, uint64_t bytes, const char *what,
                          const char *memory, const char *limit, clmath_error *err) {
    uint64_t used = budget->used;
    while (bytes <= budget->limit - used)
        if (atomic_compare_exchange_weak(&budget->used, &used, used + bytes))
            return CLMATH_OK;
    return clmath_fail(err, CLMATH_E_NO_MEMORY,
                       "%s needs %s (%" PRIu64 " bytes) of %s, but only %s of %s of %s (%" PRIu64
                       " bytes) is free",
                       what, clmath_size_text(bytes).text, bytes, memory,
                       clmath_size_text(budget->limit - used).text, limit,
                       clmath_size_text(budget->limit).text, budget->limit);
}
