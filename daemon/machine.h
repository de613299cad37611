/* The memory and the cores of the host. */
#pragma once

#include <stdint.h>

/* Those that the process may run on. */
int usable_cores(void);

/* The machine's memory, or the lowest limit of the cgroups in the file `membership` and of their
 * ancestors, which are looked up under `mount`. libuv 1.44 sees only the root of version 1. */
uint64_t host_memory(const char *membership, const char *mount);

static inline uint64_t own_host_memory(void) {
    return host_memory("/proc/self/cgroup", "/sys/fs/cgroup");
}

/* How many shared objects the process has loaded now. */
int64_t loaded_libraries(void);

/* PoCL learns the size of the memory from hwloc, which reads /sys. Where that is not mounted, as in
 * a chroot, PoCL finds no memory and aborts. This describes the machine to hwloc in that case.
 * Call it before the first OpenCL call, and before any thread. */
void topology_supply(void);
