#pragma once

#include <stdint.h>

/* The machine's memory, or the lowest limit of the cgroups in the file `membership` and of their
 * ancestors, which are looked up under `mount`. libuv 1.44 sees only the root of version 1. */
uint64_t host_memory(const char *membership, const char *mount);

static inline uint64_t own_host_memory(void) {
    return host_memory("/proc/self/cgroup", "/sys/fs/cgroup");
}
