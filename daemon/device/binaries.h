/* The driver's binaries of our programs, kept from one daemon to the next. A file is named for all
 * that its program depends on, and begins with a checksum of that name and the binary. Any thread
 * may call these, and none of them can fail. */
#pragma once

#include "daemon/device/opencl.h"

#include <xxhash.h>

/* What the compiler is given. */
struct program_text {
    const char **sources;
    cl_uint count;
    const char *options;
};

XXH128_hash_t binaries_key(const struct device *device, const struct program_text *text);

/* A program that has yet to be built, or NULL. */
cl_program binaries_load(struct device *device, XXH128_hash_t key);

void binaries_store(struct device *device, XXH128_hash_t key, cl_program program);
