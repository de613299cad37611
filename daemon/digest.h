/* A digest of several pieces starts as zeros, and takes them in order. Where they are cut counts.
 * Models' numbers follow from it, so it must not change. */
#pragma once

#include <xxhash.h>

static inline void digest_add(XXH128_hash_t *digest, const void *bytes, size_t size) {
    const XXH128_hash_t chain[2] = { *digest, XXH3_128bits(bytes, size) };
    *digest = XXH3_128bits(chain, sizeof chain);
}
