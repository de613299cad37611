#include "daemon/device/health.h"

#include "daemon/device/buffer.h"
#include "daemon/device/opencl.h"
#include "daemon/device/program.h"
#include "daemon/device/queue.h"

clmath_status health_open(struct device *device, clmath_error *err) {
    cl_int code;
    device->probe_word = (struct buffer *)clCreateBuffer(device->context, CL_MEM_READ_WRITE,
                                                         sizeof(cl_int), NULL, &code);
    return CHECK_CL_CODE(err, code, "clCreateBuffer");
}

void health_close(struct device *device) {
    program_free(device->probe);
    buffer_free(device->probe_word);
}

static clmath_status read_word(struct device *device, struct queue *queue, clmath_error *err) {
    return queue_receive(queue, device->probe_word, 0, sizeof(cl_int), &(void *){ NULL }, err);
}

clmath_status device_ping(struct device *device, struct queue *queue, clmath_error *err) {
    CLMATH_TRY(queue_zero(queue, device->probe_word, sizeof(cl_int), err));
    CLMATH_TRY(queue_finish(queue, err));
    return read_word(device, queue, err);
}

static clmath_status launch_probe(struct device *device, struct queue *queue, clmath_error *err) {
    const struct kernel_argument arguments[] = { BY_BUFFER(device->probe_word), { 0 } };
    CLMATH_TRY(kernel_launch(program_kernel(device->probe, "probe"), queue, (struct grid){ 0 },
                             arguments, err));
    return read_word(device, queue, err);
}

static clmath_status run_probe(struct device *device, struct queue *queue, clmath_error *err) {
    static const struct recipe probe = { .sources = { "probe.cl" }, .threads = 1 };
    CLMATH_TRY(device_ping(device, queue, err));
    pthread_mutex_lock(&device->probe_lock);
    clmath_status status = CLMATH_OK;
    /* A compiler that fails leaves the data, and the kernels that there are, as good as before. */
    if (device->probe || program_build(device, &probe, &device->probe, err) == CLMATH_OK)
        status = launch_probe(device, queue, err);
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
