/* Compiled kernels, kept from one daemon to the next. The files may be lost or damaged at any time,
 * and other daemons use them at the same time. Once it is open, any thread may use the cache.
 *
 * PoCL has a cache of its own. It holds machine code as well as programs, and asking PoCL for a
 * binary would make it generate more. But PoCL reports no device unless it can write there, and
 * kills the process if it reads a damaged file. So we choose the folder, put a checksum beside each
 * file, and check them all before PoCL starts. Of other drivers we keep the binaries. */
#pragma once

#include "daemon/common.h"

#include <limits.h>
#include <stdatomic.h>

struct cache {
    bool is_pocl;
    char of_pocl[PATH_MAX]; /* its folder; empty if PoCL is left to the one that the user chose */
    int lock;               /* shared by the daemons that use that folder */
    bool is_temporary;
    char trouble[320]; /* why */

    char binaries[PATH_MAX + 16]; /* their folder, or empty if none are kept */
    atomic_flag has_complained;   /* of that folder */
};

/* Before the first OpenCL call, and before any thread. Sets POCL_CACHE_DIR. */
void cache_open(struct cache *cache, const char *cache_dir);
void cache_close(struct cache *cache);

/* Once the driver is known. */
void cache_choose(struct cache *cache, bool is_pocl, const char *cache_dir);

/* Empty if nothing is kept. */
const char *cache_folder(const struct cache *cache);

/* Before compiling, since somebody may have cleared PoCL's folder. Fails under a limit on the size
 * of files, if it is so low that PoCL's compiler might meet it, which would end the process. */
clmath_status cache_prepare(const struct cache *cache, clmath_error *err);

/* Afterwards: vouches for PoCL's new files, and removes old ones if there are too many. */
void cache_seal(const struct cache *cache);

/* A file, which is named by a key: a digest of all that its program depends on. */
struct binary {
    XXH128_hash_t checksum; /* of the key and the code */
    unsigned char code[];
};

/* To be freed; or NULL. `bytes` are those of the code. */
struct binary *cache_load(const struct cache *cache, XXH128_hash_t key, size_t *bytes);

/* The first makes the folder, and says whether the second is of any use. */
bool cache_takes_binaries(struct cache *cache);
void cache_store(struct cache *cache, XXH128_hash_t key, struct binary *binary, size_t bytes);
