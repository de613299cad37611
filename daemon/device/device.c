#include "daemon/device/device.h"

#include "daemon/device/buffer.h"
#include "daemon/device/opencl.h"
#include "daemon/device/program.h"
#include "daemon/device/queue.h"
#include "daemon/log.h"
#include "daemon/machine.h"

/* ---- Finding one, and explaining what is there when none will do ----------------------------- */

enum { MAX_PLATFORMS = 16, MAX_DEVICES = 64 };

#define INSTALL_HINT "install your GPU's OpenCL driver, or pocl-opencl-icd to compute on the CPU"

struct census {
    int platforms, count;
    cl_device_id ids[MAX_DEVICES];
    struct device_facts facts[MAX_DEVICES];
    clmath_error failure; /* the last, for which a platform or a device was left out */
};

struct interview {
    cl_platform_id platform;
    cl_device_id id;
    cl_int failure;
};

/* A question that a driver does not know leaves zero, which rules the feature out. */
static void note(struct interview *it, cl_int code) {
    if (code != CL_SUCCESS && code != CL_INVALID_VALUE)
        it->failure = code;
}

#define ASK(it, question, type)                                                                    \
    __extension__({                                                                                \
        type answer_ = 0;                                                                          \
        note(it, clGetDeviceInfo((it)->id, question, sizeof(type), &answer_, NULL));               \
        answer_;                                                                                   \
    })

#define ASK_TEXT(it, call, object, question, out)                                                  \
    do {                                                                                           \
        char text_[1024] = "";                                                                     \
        note(it, call((it)->object, question, sizeof text_ - 1, text_, NULL));                     \
        snprintf(out, sizeof(out), "%.*s", (int)sizeof(out) - 1, text_);                           \
    } while (0)

static void ask_names(struct interview *it, struct device_facts *facts) {
    ASK_TEXT(it, clGetPlatformInfo, platform, CL_PLATFORM_NAME, facts->platform_name);
    ASK_TEXT(it, clGetPlatformInfo, platform, CL_PLATFORM_VERSION, facts->platform_version);
    ASK_TEXT(it, clGetDeviceInfo, id, CL_DEVICE_NAME, facts->name);
    ASK_TEXT(it, clGetDeviceInfo, id, CL_DEVICE_VERSION, facts->version);
    ASK_TEXT(it, clGetDeviceInfo, id, CL_DRIVER_VERSION, facts->driver_version);
}

enum { MAX_LOCAL_MEMORY_PER_SM_NV = 0x400B }; /* which the Khronos headers lack */

static void describe(struct interview *it, struct device_facts *facts) {
    ask_names(it, facts);
    size_t item_sizes[8] = { 1 };
    note(it, clGetDeviceInfo(it->id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof item_sizes, item_sizes,
                             NULL));
    const size_t group_size = ASK(it, CL_DEVICE_MAX_WORK_GROUP_SIZE, size_t);
    const cl_uint units = ASK(it, CL_DEVICE_MAX_COMPUTE_UNITS, cl_uint);
    facts->max_threads = (int)MAX(MIN(group_size, item_sizes[0]), 1);
    facts->compute_units = (int)MAX(units, 1);

    facts->is_gpu = !(ASK(it, CL_DEVICE_TYPE, cl_device_type) & CL_DEVICE_TYPE_CPU);
    facts->has_doubles = ASK(it, CL_DEVICE_DOUBLE_FP_CONFIG, cl_device_fp_config) != 0;
    facts->shares_host_memory = !facts->is_gpu || ASK(it, CL_DEVICE_HOST_UNIFIED_MEMORY, cl_bool);
    facts->is_pocl = strcmp(facts->platform_name, "Portable Computing Language") == 0;
    facts->is_pocl_cpu = facts->is_pocl && !facts->is_gpu;
    facts->memory = ASK(it, CL_DEVICE_GLOBAL_MEM_SIZE, cl_ulong);
    facts->max_buffer = ASK(it, CL_DEVICE_MAX_MEM_ALLOC_SIZE, cl_ulong);
    facts->argument_bytes = (int64_t)ASK(it, CL_DEVICE_MAX_PARAMETER_SIZE, size_t);
    facts->local_memory = ASK(it, CL_DEVICE_LOCAL_MEM_SIZE, cl_ulong);
    if (strcmp(facts->platform_name, "NVIDIA CUDA") == 0) {
        facts->nvidia_major = (int)ASK(it, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV, cl_uint);
        facts->nvidia_minor = (int)ASK(it, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV, cl_uint);
        facts->unit_local_memory = ASK(it, MAX_LOCAL_MEMORY_PER_SM_NV, cl_ulong);
    }
}

/* One driver's failure does not hide another's devices. */
static void visit_platform(struct census *census, cl_platform_id platform, int number) {
    cl_device_id ids[MAX_DEVICES];
    cl_uint count = 0;
    const cl_int code = clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, MAX_DEVICES, ids, &count);
    if (code == CL_DEVICE_NOT_FOUND ||
        CHECK_CL_CODE(&census->failure, code, "clGetDeviceIDs") != CLMATH_OK)
        return;
    for (int d = 0; d < (int)MIN(count, MAX_DEVICES) && census->count < MAX_DEVICES; d++) {
        struct interview it = { platform, ids[d] };
        census->facts[census->count] = (struct device_facts){ .platform = number, .device = d };
        describe(&it, &census->facts[census->count]);
        if (CHECK_CL_CODE(&census->failure, it.failure, "describing a device") == CLMATH_OK)
            census->ids[census->count++] = ids[d];
    }
}

static clmath_status take_census(struct census *census, clmath_error *err) {
    /* PoCL would otherwise swallow a division by zero anywhere in the process. */
    setenv("POCL_SIGFPE_HANDLER", "0", false);

    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint count = 0;
    if (clGetPlatformIDs(MAX_PLATFORMS, platforms, &count) != CL_SUCCESS || count == 0)
        return clmath_fail(err, CLMATH_E_DEVICE, "no OpenCL driver was found; " INSTALL_HINT);
    census->platforms = (int)MIN(count, MAX_PLATFORMS);
    census->count = 0;
    census->failure.code = CLMATH_OK;
    for (int p = 0; p < census->platforms; p++)
        visit_platform(census, platforms[p], p);

    if (census->failure.code != CLMATH_OK && census->count == 0)
        return clmath_fail(err, CLMATH_E_DEVICE, "an OpenCL driver failed: %s",
                           census->failure.message);
    if (census->failure.code != CLMATH_OK)
        log_line(LOG_WARNING, "a device is left out, since its driver failed: %s",
                 census->failure.message);
    if (census->count == 0)
        return clmath_fail(err, CLMATH_E_DEVICE,
                           "the OpenCL drivers report no device; " INSTALL_HINT
                           " (Mesa needs RUSTICL_ENABLE=radeonsi for AMD or iris for Intel; PoCL "
                           "needs a cache folder that it can write: see POCL_CACHE_DIR)");
    return CLMATH_OK;
}

clmath_status device_list(const struct device_options *options, FILE *out, clmath_error *err) {
    CLMATH_CLEANUP(cache_close) struct cache cache;
    cache_open(&cache, options->cache_dir);
    struct census census;
    CLMATH_TRY(take_census(&census, err));
    fprintf(out, "platform  device  type  %10s  doubles  name\n", "memory");
    for (const struct device_facts *it = census.facts; it < census.facts + census.count; it++)
        fprintf(out, "%8d  %6d  %-4s  %10s  %-7s  %s (%s)\n", it->platform, it->device,
                it->is_gpu ? "GPU" : "CPU", clmath_size_text(it->memory).text,
                it->has_doubles ? "yes" : "no", it->name, it->platform_name);
    return CLMATH_OK;
}

static bool is_better(const struct device_facts *a, const struct device_facts *b) {
    if (a->has_doubles != b->has_doubles)
        return a->has_doubles;
    if (a->is_gpu != b->is_gpu)
        return a->is_gpu;
    if (a->shares_host_memory != b->shares_host_memory)
        return b->shares_host_memory;
    return a->memory > b->memory;
}

static bool is_named(const struct device_facts *facts, const char *part) {
    return strcasestr(facts->name, part) || strcasestr(facts->platform_name, part);
}

static const struct device_facts *best(const struct census *census, int platform, int device,
                                       const char *name) {
    const struct device_facts *found = NULL;
    for (const struct device_facts *it = census->facts; it < census->facts + census->count; it++)
        if ((platform == ANY_NUMBER || platform == it->platform) &&
            (device == ANY_NUMBER || device == it->device) && is_named(it, name) &&
            (!found || is_better(it, found)))
            found = it;
    return found;
}

struct device_text {
    char text[176];
};

static struct device_text as_flags(const struct device_facts *facts) {
    struct device_text out;
    snprintf(out.text, sizeof out.text, "--platform %d --device %d (%s)", facts->platform,
             facts->device, facts->name);
    return out;
}

static clmath_status explain_absence(const struct census *census,
                                     const struct device_options *options, clmath_error *err) {
    char missing[128], present[360] = "";
    const bool has_numbers = options->platform != ANY_NUMBER || options->device != ANY_NUMBER;
    if (best(census, options->platform, options->device, ""))
        snprintf(missing, sizeof missing, "device named '%.64s'%s", options->name,
                 has_numbers ? " at those numbers" : "");
    else if (options->platform >= census->platforms)
        snprintf(missing, sizeof missing, "platform %d", options->platform);
    else if (options->platform == ANY_NUMBER)
        snprintf(missing, sizeof missing, "device %d", options->device);
    else
        snprintf(missing, sizeof missing, "device %d on platform %d", MAX(options->device, 0),
                 options->platform);
    for (int i = 0; i < census->count; i++)
        list_append(present, sizeof present, as_flags(&census->facts[i]).text);
    return clmath_fail(err, CLMATH_E_NOT_FOUND,
                       "there is no %s; this machine has %s; for another, install its OpenCL "
                       "driver (Mesa's needs RUSTICL_ENABLE) and see --list-devices",
                       missing, present);
}

static clmath_status explain_lack_of_doubles(const struct census *census,
                                             const struct device_facts *chosen, clmath_error *err) {
    const struct device_facts *other = best(census, ANY_NUMBER, ANY_NUMBER, "");
    return clmath_fail(
        err, CLMATH_E_DEVICE, "%s has no double precision, which clmath needs; %s%s%s",
        chosen->name,
        strcmp(chosen->platform_name, "rusticl") == 0 ? "set RUSTICL_FEATURES=fp64 for Mesa, or "
                                                      : "",
        other->has_doubles ? "use " : "install pocl-opencl-icd to compute on the CPU",
        other->has_doubles ? as_flags(other).text : "");
}

/* Finds the device that was asked for, or the best one. */
static clmath_status choose(const struct device_options *options, cl_device_id *id,
                            struct device_facts *facts, clmath_error *err) {
    struct census census;
    CLMATH_TRY(take_census(&census, err));
    const struct device_facts *chosen =
        best(&census, options->platform, options->device, options->name);
    if (!chosen)
        return explain_absence(&census, options, err);
    if (!chosen->has_doubles)
        return explain_lack_of_doubles(&census, chosen, err);
    *id = census.ids[chosen - census.facts];
    *facts = *chosen;
    return CLMATH_OK;
}

/* ---- Opening it ------------------------------------------------------------------------------ */

/* A GPU's driver needs some memory of its own. The host's also has to hold the samplers. */
static uint64_t spare_memory(const struct device_facts *facts) {
    const uint64_t on_device = facts->memory - facts->memory / 16;
    if (!facts->shares_host_memory)
        return on_device;
    return MIN(on_device, own_host_memory() / 4 * 3);
}

/* A kernel that needs many registers may be limited to fewer threads than the device is. */
static clmath_status try_crowd(struct device *device, clmath_error *err) {
    struct device_facts *facts = &device->facts;
    if (!facts_limit_kernels(facts))
        return CLMATH_OK;
    struct recipe trial = { .sources = { "real.cl", "crowd_trial.cl" }, .threads = 1 };
    recipe_define(&trial, "LANES", 1);
    CLMATH_CLEANUP(program_freep) struct program *program = NULL;
    CLMATH_TRY(program_build(device, &trial, &program, err));
    facts->max_threads = MIN(facts->max_threads, program_most_threads(program));
    return CLMATH_OK;
}

static clmath_status set_up(struct device *device, const struct device_options *options,
                            clmath_error *err) {
    struct device_facts *facts = &device->facts;
    CLMATH_TRY(choose(options, &device->id, facts, err));
    if (options->max_buffer)
        facts->max_buffer = MIN(facts->max_buffer, options->max_buffer);
    device->memory.limit =
        options->memory_limit ? MIN(options->memory_limit, facts->memory) : spare_memory(facts);
    cache_choose(&device->cache, facts->is_pocl, options->cache_dir);

    cl_int code;
    device->context = clCreateContext(NULL, 1, &device->id, NULL, NULL, &code);
    CLMATH_TRY(CHECK_CL_CODE(err, code, "clCreateContext"));
    /* Held from the start, since a dead driver may refuse it as a full one does. */
    device->probe_word = (struct buffer *)clCreateBuffer(device->context, CL_MEM_READ_WRITE,
                                                         sizeof(cl_int), NULL, &code);
    CLMATH_TRY(CHECK_CL_CODE(err, code, "clCreateBuffer"));
    return try_crowd(device, err);
}

DEFINE_CLEANUP(struct device, device_close)

clmath_status device_open(const struct device_options *options, struct device **out,
                          clmath_error *err) {
    CLMATH_CLEANUP(device_closep) struct device *device = NULL;
    CLMATH_TRY(ALLOCATE(device, 1, err));
    pthread_mutex_init(&device->spares_lock, NULL);
    pthread_mutex_init(&device->probe_lock, NULL);
    TAILQ_INIT(&device->spares);
    cache_open(&device->cache, options->cache_dir);
    CLMATH_TRY(set_up(device, options, err));
    *out = CLMATH_TAKE(device);
    return CLMATH_OK;
}

void device_close(struct device *device) {
    if (!device)
        return;
    spares_drop_all(device);
    program_free(device->probe);
    buffer_free(device->probe_word);
    if (device->context)
        clReleaseContext(device->context);
    cache_close(&device->cache);
    free(device);
}

const struct device_facts *device_facts(const struct device *device) {
    return &device->facts;
}

struct device_report device_report(const struct device *device) {
    return (struct device_report){ cache_folder(&device->cache), device->programs_built,
                                   device->programs_loaded, device->mailbox_results };
}

struct budget *device_memory(struct device *device) {
    return &device->memory;
}

/* ---- The shape of its kernels ---------------------------------------------------------------- */

enum { LEAST_GPU_THREADS = 4, LEAST_GPU_LOCAL_BYTES = 1024 };

/* Only the data-centre cards, of capability 8.0, 9.0 and 10.0, are fast at doubles. */
static bool has_tensor_cores(const struct device_facts *facts) {
    return facts->nvidia_major >= 8 && facts->nvidia_major <= 10 && facts->nvidia_minor == 0;
}

static bool runs_tensor_kernels(struct device *device, int64_t local_bytes) {
    enum { LEAST_LOCAL_BYTES = 160 << 10 };
    struct recipe trial = { .sources = { "real.cl", "tensor.cl", "tensor_trial.cl" },
                            .threads = 32 };
    recipe_define(&trial, "LANES", 1);
    recipe_define(&trial, "TENSOR", device->facts.nvidia_major);
    recipe_define(&trial, "LOCAL_BYTES", local_bytes);
    const struct buffer *none = NULL;
    const struct kernel_argument arguments[] = { BY_BUFFER(none), { 0 } };
    return local_bytes >= LEAST_LOCAL_BYTES && program_runs(device, &trial, arguments);
}

struct target target_for(struct device *device, enum skeleton wish) {
    const struct device_facts *facts = &device->facts;
    const bool wants_gpu = wish == BEST_SKELETON ? facts->is_gpu : wish == GPU_SKELETON;
    if (!wants_gpu || facts->max_threads < LEAST_GPU_THREADS ||
        facts->local_memory < LEAST_GPU_LOCAL_BYTES)
        return (struct target){ facts, .skeleton = CPU_SKELETON };
    if (has_tensor_cores(facts)) {
        /* The compiler takes a few bytes for itself. */
        const int64_t local_bytes = (int64_t)facts->unit_local_memory - RESERVED_LOCAL_BYTES - 64;
        if (runs_tensor_kernels(device, local_bytes))
            return (struct target){ facts, GPU_SKELETON, facts->nvidia_major, local_bytes };
        log_line(LOG_WARNING, "this driver does not run the kernels for tensor cores, so slower "
                              "ones serve; they are known to run with NVIDIA's driver 580");
    }
    return (struct target){ facts, GPU_SKELETON, .local_memory = facts->local_memory };
}

/* ---- Its health ------------------------------------------------------------------------------ */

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

void device_count_answers(atomic_uint *counter) {
    opencl_answers = counter;
}
