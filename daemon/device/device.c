#include "daemon/device/host_memory.h"
#include "daemon/device/opencl.h"
#include "daemon/device/spares.h"

/* A GPU's driver needs some memory of its own. The host's also has to hold the samplers. */
static uint64_t spare_memory(const struct device_facts *facts) {
    const uint64_t on_device = facts->memory - facts->memory / 16;
    if (!facts->shares_host_memory)
        return on_device;
    return MIN(on_device, own_host_memory() / 4 * 3);
}

static clmath_status set_up(struct device *device, const struct device_options *options,
                            clmath_error *err) {
    struct device_facts *facts = &device->facts;
    CLMATH_TRY(opencl_choose(options, &device->id, facts, err));
    if (options->max_buffer)
        facts->max_buffer = MIN(facts->max_buffer, options->max_buffer);
    device->memory.limit =
        options->memory_limit ? MIN(options->memory_limit, facts->memory) : spare_memory(facts);

    cl_int code;
    device->context = clCreateContext(NULL, 1, &device->id, NULL, NULL, &code);
    return CHECK_CL_CODE(err, code, "clCreateContext");
}

clmath_status device_open(const struct device_options *options, struct device **out,
                          clmath_error *err) {
    CLMATH_CLEANUP(clmath_freep) struct device *device = calloc(1, sizeof *device);
    if (!device)
        return out_of_memory(err);
    pthread_mutex_init(&device->spares_lock, NULL);
    TAILQ_INIT(&device->spares);
    CLMATH_TRY(set_up(device, options, err));
    *out = CLMATH_TAKE(device);
    return CLMATH_OK;
}

void device_close(struct device *device) {
    if (!device)
        return;
    spares_drop_all(device);
    clReleaseContext(device->context);
    free(device);
}

const struct device_facts *device_facts(const struct device *device) {
    return &device->facts;
}

clmath_status device_reserve(struct device *device, uint64_t bytes, const char *what,
                             clmath_error *err) {
    return budget_take(&device->memory, bytes, what, "device memory", "the limit", err);
}

void device_unreserve(struct device *device, uint64_t bytes) {
    device->memory.used -= bytes;
}

uint64_t device_memory_used(const struct device *device) {
    return device->memory.used;
}

uint64_t device_memory_limit(const struct device *device) {
    return device->memory.limit;
}
