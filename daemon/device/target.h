/* Which shape of kernels suits a device. */
#pragma once

#include "daemon/device/device.h"

enum skeleton { BEST_SKELETON, CPU_SKELETON, GPU_SKELETON };

/* What kernels are built for. */
struct target {
    const struct device_facts *facts;
    enum skeleton skeleton;
    int tensor; /* the compute capability, where the tensor instructions are to be used */
};

/* May compile a trial kernel. */
struct target target_for(struct device *device, enum skeleton wish);
