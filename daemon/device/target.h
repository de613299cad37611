/* What a device is like, and which shape of kernels suits it. */
#pragma once

#include "daemon/common.h"

struct device;
struct queue;
struct buffer;

enum { DEVICE_NAME_BYTES = 128 };

struct device_facts {
    int platform, device;
    char name[DEVICE_NAME_BYTES], platform_name[128];
    char version[128], platform_version[256], driver_version[128];
    bool is_gpu, has_doubles;
    bool shares_host_memory;
    bool is_pocl, is_pocl_cpu;
    int nvidia_major, nvidia_minor; /* the compute capability, or 0 */
    int compute_units;
    int max_threads; /* in a work-group of one dimension */
    uint64_t memory, max_buffer, local_memory;
    int64_t argument_bytes;     /* that a kernel may take */
    uint64_t unit_local_memory; /* that a compute unit's work-groups share; NVIDIA alone tells */
};

enum skeleton { BEST_SKELETON, CPU_SKELETON, GPU_SKELETON };

/* What kernels are built for. */
struct target {
    const struct device_facts *facts;
    enum skeleton skeleton;
    int tensor; /* the compute capability, where the tensor instructions are to be used */
    uint64_t local_memory; /* that a work-group may have */
};

/* What a unit of an NVIDIA card keeps back for each work-group. */
enum { RESERVED_LOCAL_BYTES = 1024 };

/* The most threads in a work-group of the GLM kernels for GPUs, which need local memory for each.
 */
static inline int target_threads(const struct target *target) {
    enum { THREAD_BYTES = 64 };
    return (int)MIN((uint64_t)target->facts->max_threads,
                    target->facts->local_memory / THREAD_BYTES);
}
