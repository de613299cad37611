#include "daemon/device/target.h"

#include "daemon/device/program.h"

enum { LEAST_GPU_THREADS = 4, LEAST_GPU_LOCAL_BYTES = 1024 };

/* Only the data-centre cards, whose capability is x.0, are fast at doubles. */
static int try_tensor_instructions(struct device *device) {
    const struct device_facts *facts = device_facts(device);
    if (facts->nvidia_major < 8 || facts->nvidia_minor != 0)
        return 0;
    struct recipe trial = { .sources = { "real.cl", "tensor.cl", "tensor_trial.cl" } };
    recipe_define(&trial, "LANES", 1);
    recipe_define(&trial, "TENSOR", facts->nvidia_major);
    return program_builds(device, &trial) ? facts->nvidia_major : 0;
}

struct target target_for(struct device *device, enum skeleton wish) {
    const struct device_facts *facts = device_facts(device);
    const bool wants_gpu = wish == BEST_SKELETON ? facts->is_gpu : wish == GPU_SKELETON;
    if (!wants_gpu || facts->max_threads < LEAST_GPU_THREADS ||
        facts->local_memory < LEAST_GPU_LOCAL_BYTES)
        return (struct target){ facts, .skeleton = CPU_SKELETON };
    return (struct target){ facts, GPU_SKELETON, try_tensor_instructions(device) };
}
