/* Bytes that are promised before they are allocated. Any thread may take or give them. */
#pragma once

#include "daemon/common.h"

struct budget {
    uint64_t limit;
    _Atomic uint64_t used;
};

static inline uint64_t budget_room(const struct budget *budget) {
    return budget->limit - budget->used;
}

/* A refusal reads: "WHAT needs 2 GiB of MEMORY, but only 1 GiB of LIMIT of 8 GiB is free". */
clmath_status budget_take(struct budget *budget, uint64_t bytes, const char *what,
                          const char *memory, const char *limit, clmath_error *err);
