#include "daemon/device/health.h"

#include "daemon/device/buffer.h"
#include "daemon/device/opencl.h"
#include "daemon/device/program.h"
#include "daemon/device/queue.h"

static clmath_status exercise(struct device *device, struct queue *queue, struct kernel *kernel,
                              clmath_error *err) {
    CLMATH_CLEANUP(buffer_freep) struct buffer *buffer = NULL;
    CLMATH_TRY(buffer_new(device, queue, sizeof(cl_int), BUFFER_ZEROED, &buffer, err));
    const struct kernel_argument arguments[] = { BY_BUFFER(buffer), { 0 } };
    if (kernel)
        CLMATH_TRY(kernel_launch(kernel, queue, (struct grid){ 0 }, arguments, err));
    return queue_receive(queue, buffer, 0, sizeof(cl_int), &(void *){ NULL }, err);
}

clmath_status device_ping(struct device *device, struct queue *queue, clmath_error *err) {
    return exercise(device, queue, NULL, err);
}

static clmath_status run_probe(struct device *device, struct queue *queue, clmath_error *err) {
    static const struct recipe probe = { .sources = { "probe.cl" }, .threads = 1 };
    CLMATH_TRY(device_ping(device, queue, err));
    pthread_mutex_lock(&device->probe_lock);
    clmath_status status = CLMATH_OK;
    /* A compiler that fails leaves the data, and the kernels that there are, as good as before. */
    if (device->probe || program_build(device, &probe, &device->probe, err) == CLMATH_OK)
        status = exercise(device, queue, program_kernel(device->probe, "probe"), err);
    pthread_mutex_unlock(&device->probe_lock);
    return status;
}

void device_examine(struct device *device, struct queue *queue, const clmath_error *failure) {
    clmath_error error;
    if (device->is_lost || run_probe(device, queue, &error) != CLMATH_E_DEVICE ||
        atomic_flag_test_and_set(&device->has_cause))
        return;
    clmath_describe(&device->loss, CLMATH_E_DEVICE, "the device is lost, so the daemon stops: %s",
                    failure->message);
    device->is_lost = true;
}

clmath_status device_check_alive(const struct device *device, clmath_error *err) {
    return device->is_lost ? clmath_fail(err, CLMATH_E_DEVICE, "%s", device->loss.message)
                           : CLMATH_OK;
}
