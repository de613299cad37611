/* What nearly every file of the daemon uses. */
#pragma once

#include "proto/memory.h"

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>
#include <sys/queue.h>
#include <xxhash.h>

/* These declare `it`, which the loop's body may remove or free. */
#define LIST_FOREACH_SAFE(it, head, link) FOREACH_FROM(it, LIST_FIRST(head), LIST_NEXT(it, link))
#define TAILQ_FOREACH_SAFE(it, head, link) FOREACH_FROM(it, TAILQ_FIRST(head), TAILQ_NEXT(it, link))
#define FOREACH_FROM(it, first, next)                                                              \
    for (__typeof__(*(first)) *(it) = (first), *next_; (it) && (next_ = (next), true); (it) = next_)

/* The greatest power of two that is at most `limit`, which is positive. */
static inline int64_t power_of_two_below(int64_t limit) {
    return (int64_t)1 << (63 - __builtin_clzll((uint64_t)limit));
}

static inline int64_t power_of_two_above(int64_t least) {
    return least <= 1 ? 1 : 2 * power_of_two_below(least - 1);
}

/* Appends to a list for people, "a, b, c", and cuts it where the room ends. */
void list_append(char *list, size_t room, const char *item);

/* Several times as fast as asking each. */
bool all_are_finite(const double *values, int64_t count);

/* A number that reads back as itself, for messages. Use it as number_text(value).text. */
struct number_text {
    char text[32];
};
struct number_text number_text(double value);

/* For memory that is about to be filled. Huge pages make that several times as fast, and spare its
 * readers most of their TLB misses. */
void prefer_huge_pages(void *start, size_t bytes);

/* Makes a private folder and those above it, unless they exist. If it fails, errno says why. */
bool folder_make(const char *path);

/* A digest of several pieces starts as zeros, and takes them in order. Where they are cut counts.
 * Models' numbers follow from it, so it must not change. */
static inline void digest_add(XXH128_hash_t *digest, const void *bytes, size_t size) {
    const XXH128_hash_t chain[2] = { *digest, XXH3_128bits(bytes, size) };
    *digest = XXH3_128bits(chain, sizeof chain);
}

/* Bytes that are promised before they are allocated. Any thread may take or give them. */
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
