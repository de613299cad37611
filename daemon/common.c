#include "daemon/common.h"

#include <errno.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

void list_append(char *list, size_t room, const char *item) {
    const size_t used = strlen(list);
    snprintf(list + used, room - used, "%s%s", used ? ", " : "", item);
}

/* Zero times a value is zero, unless the value is not finite. */
bool all_are_finite(const double *values, int64_t count) {
    enum { LANES = 8 };
    double sums[LANES] = { 0 };
    int64_t done = 0;
    for (; done + LANES <= count; done += LANES)
#pragma GCC unroll 8
        for (int lane = 0; lane < LANES; lane++)
            sums[lane] += values[done + lane] * 0;
    for (; done < count; done++)
        sums[0] += values[done] * 0;
    for (int lane = 1; lane < LANES; lane++)
        sums[0] += sums[lane];
    return sums[0] == 0;
}

struct number_text number_text(double value) {
    struct number_text out;
    snprintf(out.text, sizeof out.text, "%.15g", value);
    if (strtod(out.text, NULL) != value)
        snprintf(out.text, sizeof out.text, "%.17g", value);
    return out;
}

void prefer_huge_pages(void *start, size_t bytes) {
    enum { HUGE_PAGE = 2 << 20 };
    const size_t lead = -(uintptr_t)start % HUGE_PAGE;
    if (bytes >= lead + HUGE_PAGE)
        madvise((char *)start + lead, (bytes - lead) / HUGE_PAGE * HUGE_PAGE, MADV_HUGEPAGE);
}

bool folder_make(const char *path) {
    char above[PATH_MAX];
    for (const char *slash = path; *slash && (slash = strchr(slash + 1, '/'));) {
        snprintf(above, sizeof above, "%.*s", (int)(slash - path), path);
        mkdir(above, S_IRWXU);
    }
    return mkdir(path, S_IRWXU) == 0 || errno == EEXIST;
}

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
