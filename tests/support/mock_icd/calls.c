/* The calls that PoCL carries out: those that clmathd makes, and no others. A call that fails does
 * nothing, except that waits still wait and releases still release, since PoCL is not really dead.
 */
#include "mock.h"

#include <unistd.h>

#include <dlfcn.h>
#include <math.h>

static const cl_icd_dispatch *real;
static cl_device_id real_device;

static void load_pocl(void) {
    void *library = dlopen(panel->wrapped, RTLD_NOW);
    void *(*find)(const char *) = library ? dlsym(library, "clGetExtensionFunctionAddress") : NULL;
    clIcdGetPlatformIDsKHR_fn list = find ? find("clIcdGetPlatformIDsKHR") : NULL;
    cl_platform_id platform;
    if (!list || list(1, &platform, NULL) != CL_SUCCESS)
        abort();
    real = *(const cl_icd_dispatch **)platform;
    if (real->clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &real_device, NULL) != CL_SUCCESS)
        abort();
}

static void *adopt(void *object, enum kind kind) {
    if (object) {
        *(const cl_icd_dispatch **)object = &dispatch;
        panel->live[kind]++;
        races_forget(object, kind);
    }
    return object;
}

static void *nothing(cl_int *status, cl_int code) {
    if (status)
        *status = code;
    return NULL;
}

/* For what the posed device could not do. */
static cl_int refuse(cl_int code) {
    panel->refusals++;
    return code;
}

#define FAILS(call) call_fails(#call)
#define FORWARD(call, ...) (FAILS(call) ? CL_OUT_OF_RESOURCES : real->call(__VA_ARGS__))
#define ENQUEUE(call, ...)                                                                         \
    (command_fails(#call) ? CL_OUT_OF_RESOURCES : with_event(real->call(__VA_ARGS__, event), event))
#define REGARDLESS(fails, call, ...) or_failure(real->call(__VA_ARGS__), fails(#call))
#define RELEASE(kind, call, object)                                                                \
    ((void)panel->live[kind]--, REGARDLESS(call_fails, call, object))
#define AFTER cl_uint waits, const cl_event *wait_list, cl_event *event

static cl_int or_failure(cl_int code, bool fails) {
    return fails ? CL_OUT_OF_RESOURCES : code;
}

static cl_int with_event(cl_int code, cl_event *event) {
    if (code == CL_SUCCESS && event)
        adopt(*event, EVENTS);
    return code;
}

/* ---- Contexts, queues and events ------------------------------------------------------------- */

static cl_context create_context(const cl_context_properties *properties, cl_uint count,
                                 const cl_device_id *devices,
                                 void (*notify)(const char *, const void *, size_t, void *),
                                 void *data, cl_int *status) {
    snprintf(panel->opened, sizeof panel->opened, "%s", devices[0]->name);
    if (FAILS(clCreateContext))
        return nothing(status, CL_DEVICE_NOT_AVAILABLE);
    if (!real)
        load_pocl();
    return adopt(real->clCreateContext(NULL, 1, &real_device, notify, data, status), CONTEXTS);
}

static cl_int release_context(cl_context context) {
    return RELEASE(CONTEXTS, clReleaseContext, context);
}

static cl_command_queue create_queue(cl_context context, cl_device_id device,
                                     cl_command_queue_properties properties, cl_int *status) {
    if (FAILS(clCreateCommandQueue))
        return nothing(status, CL_OUT_OF_HOST_MEMORY);
    return adopt(real->clCreateCommandQueue(context, real_device, properties, status), QUEUES);
}

static cl_int release_queue(cl_command_queue queue) {
    return RELEASE(QUEUES, clReleaseCommandQueue, queue);
}

static cl_int flush(cl_command_queue queue) {
    return REGARDLESS(command_fails, clFlush, queue);
}

static cl_int finish(cl_command_queue queue) {
    const cl_int code = REGARDLESS(command_fails, clFinish, queue);
    races_order(queue, NULL);
    stale_follow(queue);
    return code;
}

static cl_int mark(cl_command_queue queue, AFTER) {
    const cl_int code = ENQUEUE(clEnqueueMarkerWithWaitList, queue, waits, wait_list);
    if (code == CL_SUCCESS)
        races_order(queue, *event);
    return code;
}

static cl_int bar(cl_command_queue queue, AFTER) {
    panel->crossings += waits;
    for (cl_uint i = 0; i < waits; i++)
        races_order(wait_list[i], queue);
    return ENQUEUE(clEnqueueBarrierWithWaitList, queue, waits, wait_list);
}

static cl_int wait_for_events(cl_uint count, const cl_event *events) {
    for (cl_uint i = 0; i < count; i++)
        races_order(events[i], NULL);
    return REGARDLESS(command_fails, clWaitForEvents, count, events);
}

static cl_int get_event_time(cl_event event, cl_profiling_info name, size_t capacity, void *value,
                             size_t *size) {
    return FORWARD(clGetEventProfilingInfo, event, name, capacity, value, size);
}

static cl_int release_event(cl_event event) {
    return RELEASE(EVENTS, clReleaseEvent, event);
}

/* ---- Buffers --------------------------------------------------------------------------------- */

/* Pinned memory is the host's. */
static int64_t bytes_on_device(cl_mem buffer) {
    size_t bytes;
    cl_mem_flags flags;
    real->clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof bytes, &bytes, NULL);
    real->clGetMemObjectInfo(buffer, CL_MEM_FLAGS, sizeof flags, &flags, NULL);
    return flags & (CL_MEM_ALLOC_HOST_PTR | CL_MEM_USE_HOST_PTR) ? 0 : (int64_t)bytes;
}

static cl_mem create_poisoned(cl_context context, cl_mem_flags flags, size_t bytes,
                              cl_int *status) {
    const size_t words = bytes / sizeof(uint64_t) + 1;
    uint64_t *poison = calloc(words, sizeof *poison);
    if (!poison)
        return nothing(status, CL_OUT_OF_HOST_MEMORY);
    for (size_t i = 0; i < words; i++)
        poison[i] = panel->poison;
    cl_mem buffer =
        real->clCreateBuffer(context, flags | CL_MEM_COPY_HOST_PTR, bytes, poison, status);
    free(poison);
    return buffer;
}

static cl_mem create_buffer(cl_context context, cl_mem_flags flags, size_t bytes, void *host,
                            cl_int *status) {
    if (FAILS(clCreateBuffer))
        return nothing(status, CL_MEM_OBJECT_ALLOCATION_FAILURE);
    if (bytes > (size_t)panel->max_buffer)
        return nothing(status, refuse(CL_INVALID_BUFFER_SIZE));
    if (!(flags & CL_MEM_ALLOC_HOST_PTR) && panel->buffer_bytes + (int64_t)bytes > panel->memory)
        return nothing(status, refuse(CL_MEM_OBJECT_ALLOCATION_FAILURE));
    cl_mem buffer = panel->poison && !host
                        ? create_poisoned(context, flags, bytes, status)
                        : real->clCreateBuffer(context, flags, bytes, host, status);
    if (buffer)
        panel->buffer_bytes += bytes_on_device(buffer);
    return adopt(buffer, BUFFERS);
}

/* The thread maps it next. */
static _Thread_local cl_mem new_on_host;

static cl_mem create_buffer_nv(cl_context context, cl_mem_flags flags, cl_bitfield location,
                               size_t bytes, void *host, cl_int *status) {
    if (FAILS(clCreateBufferNV))
        return nothing(status, CL_MEM_OBJECT_ALLOCATION_FAILURE);
    new_on_host = create_buffer(context, flags | CL_MEM_ALLOC_HOST_PTR, bytes, host, status);
    return new_on_host;
}

static void *find_extension(cl_platform_id platform, const char *name) {
    return strcmp(name, "clCreateBufferNV") == 0 ? (void *)create_buffer_nv : NULL;
}

static cl_int release_buffer(cl_mem buffer) {
    panel->buffer_bytes -= bytes_on_device(buffer);
    return RELEASE(BUFFERS, clReleaseMemObject, buffer);
}

static cl_int call_at_release(cl_mem buffer, void (*notify)(cl_mem, void *), void *data) {
    return FORWARD(clSetMemObjectDestructorCallback, buffer, notify, data);
}

#define RECTANGLE_CALL(name, call, pointer, writes)                                                \
    static cl_int name(cl_command_queue queue, cl_mem buffer, cl_bool blocks,                      \
                       const size_t *origin, const size_t *host_origin, const size_t *region,      \
                       size_t row, size_t slice, size_t host_row, size_t host_slice, pointer host, \
                       AFTER) {                                                                    \
        races_transfer(queue, buffer, writes);                                                     \
        return ENQUEUE(call, queue, buffer, blocks, origin, host_origin, region, row, slice,       \
                       host_row, host_slice, host, waits, wait_list);                              \
    }
RECTANGLE_CALL(read_rectangle, clEnqueueReadBufferRect, void *, false)
RECTANGLE_CALL(write_rectangle, clEnqueueWriteBufferRect, const void *, true)

/* Corruption changes each double of an ordinary size by a part in a million. Eight small codes look
 * like a tiny double, and are spared, since the host takes them as indices. */
static cl_int read_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                          size_t bytes, void *to, AFTER) {
    const bool corrupts = panel->corrupts_reads;
    const cl_int code = ENQUEUE(clEnqueueReadBuffer, queue, buffer, blocks || corrupts, offset,
                                bytes, to, waits, wait_list);
    races_transfer(queue, buffer, false);
    if (blocks)
        races_order(queue, NULL);
    for (size_t i = 0; code == CL_SUCCESS && corrupts && i < bytes / sizeof(double); i++)
        if (fabs(((double *)to)[i]) > 1e-12 && fabs(((double *)to)[i]) < 1e12)
            ((double *)to)[i] *= 1 + 1e-6;
    return code;
}

static cl_int write_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                           size_t bytes, const void *from, AFTER) {
    races_transfer(queue, buffer, true);
    if (blocks)
        races_order(queue, NULL);
    return ENQUEUE(clEnqueueWriteBuffer, queue, buffer, blocks, offset, bytes, from, waits,
                   wait_list);
}

static cl_int fill_buffer(cl_command_queue queue, cl_mem buffer, const void *pattern,
                          size_t pattern_bytes, size_t offset, size_t bytes, AFTER) {
    races_transfer(queue, buffer, true);
    return ENQUEUE(clEnqueueFillBuffer, queue, buffer, pattern, pattern_bytes, offset, bytes, waits,
                   wait_list);
}

static void *map_buffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, cl_map_flags flags,
                        size_t offset, size_t bytes, AFTER, cl_int *status) {
    const bool is_on_host = buffer == new_on_host;
    new_on_host = NULL;
    if (command_fails("clEnqueueMapBuffer"))
        return nothing(status, CL_MAP_FAILURE);
    void *mapped = real->clEnqueueMapBuffer(queue, buffer, blocks, flags, offset, bytes, waits,
                                            wait_list, event, status);
    if (mapped && event)
        adopt(*event, EVENTS);
    return mapped && is_on_host ? stale_map(queue, mapped, bytes) : mapped;
}

static cl_int unmap_buffer(cl_command_queue queue, cl_mem buffer, void *mapped, AFTER) {
    return with_event(REGARDLESS(command_fails, clEnqueueUnmapMemObject, queue, buffer,
                                 stale_unmap(mapped), waits, wait_list, event),
                      event);
}

/* ---- Programs and kernels -------------------------------------------------------------------- */

static _Thread_local bool was_build_spoilt;

static cl_program from_source(cl_context context, cl_uint count, const char **texts,
                              const size_t *lengths, cl_int *status) {
    if (FAILS(clCreateProgramWithSource))
        return nothing(status, CL_OUT_OF_HOST_MEMORY);
    for (const int64_t number = ++panel->source_programs; number == panel->held_program;)
        usleep(2000);
    return adopt(real->clCreateProgramWithSource(context, count, texts, lengths, status), PROGRAMS);
}

static cl_program from_binary(cl_context context, cl_uint count, const cl_device_id *devices,
                              const size_t *lengths, const unsigned char **binaries,
                              cl_int *statuses, cl_int *status) {
    if (FAILS(clCreateProgramWithBinary))
        return nothing(status, CL_INVALID_BINARY);
    panel->binary_programs++;
    return adopt(real->clCreateProgramWithBinary(context, 1, &real_device, lengths, binaries,
                                                 statuses, status),
                 PROGRAMS);
}

static cl_int build(cl_program program, cl_uint count, const cl_device_id *devices,
                    const char *options, void (*notify)(cl_program, void *), void *data) {
    was_build_spoilt = FAILS(clBuildProgram);
    char all[1024];
    const char *own = strstr(options, " -cl-nv-"); /* NVIDIA's option, which comes last */
    snprintf(all, sizeof all, "%.*s%s", (int)(own ? (size_t)(own - options) : strlen(options)),
             options, panel->finds_races ? " -cl-kernel-arg-info" : "");
    return was_build_spoilt ? CL_BUILD_PROGRAM_FAILURE
                            : real->clBuildProgram(program, 1, &real_device, all, notify, data);
}

static cl_int get_build_info(cl_program program, cl_device_id device, cl_program_build_info name,
                             size_t capacity, void *value, size_t *size) {
    if (was_build_spoilt && name == CL_PROGRAM_BUILD_LOG)
        return answer_text((struct query){ capacity, value, size }, "error: the mock's compiler\n");
    return FORWARD(clGetProgramBuildInfo, program, real_device, name, capacity, value, size);
}

static cl_int get_program_info(cl_program program, cl_program_info name, size_t capacity,
                               void *value, size_t *size) {
    return FORWARD(clGetProgramInfo, program, name, capacity, value, size);
}

static cl_int release_program(cl_program program) {
    return RELEASE(PROGRAMS, clReleaseProgram, program);
}

static cl_int create_kernels(cl_program program, cl_uint capacity, cl_kernel *kernels,
                             cl_uint *count) {
    const cl_int code = FORWARD(clCreateKernelsInProgram, program, capacity, kernels, count);
    for (cl_uint i = 0; code == CL_SUCCESS && kernels && i < *count; i++)
        adopt(kernels[i], KERNELS);
    return code;
}

static cl_int release_kernel(cl_kernel kernel) {
    return RELEASE(KERNELS, clReleaseKernel, kernel);
}

static cl_int get_kernel_info(cl_kernel kernel, cl_kernel_info name, size_t capacity, void *value,
                              size_t *size) {
    return FORWARD(clGetKernelInfo, kernel, name, capacity, value, size);
}

static size_t most_threads(cl_kernel kernel) {
    char name[64];
    real->clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
    const bool is_limited = !panel->limited_kernel[0] || strcmp(name, panel->limited_kernel) == 0;
    return (size_t)(is_limited && panel->kernel_threads ? panel->kernel_threads : panel->threads);
}

static cl_int get_group_info(cl_kernel kernel, cl_device_id device, cl_kernel_work_group_info name,
                             size_t capacity, void *value, size_t *size) {
    const struct query query = { capacity, value, size };
    const cl_int code =
        FORWARD(clGetKernelWorkGroupInfo, kernel, real_device, name, capacity, value, size);
    if (code == CL_SUCCESS && name == CL_KERNEL_WORK_GROUP_SIZE)
        return ANSWER(query, size_t, most_threads(kernel));
    return code;
}

/* PoCL tells this only of programs that were built to. */
static void note_argument(cl_kernel kernel, cl_uint index, const void *value) {
    cl_kernel_arg_address_qualifier space;
    cl_kernel_arg_type_qualifier type;
    if (real->clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_ADDRESS_QUALIFIER, sizeof space,
                                 &space, NULL) != CL_SUCCESS ||
        real->clGetKernelArgInfo(kernel, index, CL_KERNEL_ARG_TYPE_QUALIFIER, sizeof type, &type,
                                 NULL) != CL_SUCCESS)
        abort();
    if (space == CL_KERNEL_ARG_ADDRESS_GLOBAL)
        races_argument(kernel, index, *(const cl_mem *)value, !(type & CL_KERNEL_ARG_TYPE_CONST));
}

/* A kernel's arguments count as one call, or they would be most of a sweep. */
static cl_int set_argument(cl_kernel kernel, cl_uint index, size_t bytes, const void *value) {
    if (panel->finds_races)
        note_argument(kernel, index, value);
    return index == 0 ? FORWARD(clSetKernelArg, kernel, index, bytes, value)
                      : real->clSetKernelArg(kernel, index, bytes, value);
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                     const size_t *offset, const size_t *global, const size_t *local, AFTER) {
    size_t threads = 1;
    for (cl_uint i = 0; local && i < dimensions; i++) {
        if (local[i] > (size_t)panel->item_sizes[i])
            return refuse(CL_INVALID_WORK_ITEM_SIZE);
        threads *= local[i];
    }
    if (threads > most_threads(kernel))
        return refuse(CL_INVALID_WORK_GROUP_SIZE);
    cl_ulong local_bytes = 0;
    real->clGetKernelWorkGroupInfo(kernel, real_device, CL_KERNEL_LOCAL_MEM_SIZE,
                                   sizeof local_bytes, &local_bytes, NULL);
    if (local_bytes > (cl_ulong)panel->local_memory)
        return refuse(CL_OUT_OF_RESOURCES);
    races_launch(queue, kernel);
    return ENQUEUE(clEnqueueNDRangeKernel, queue, kernel, dimensions, offset, global, local, waits,
                   wait_list);
}

void add_wrapped_calls(void) {
    dispatch.clCreateContext = create_context;
    dispatch.clReleaseContext = release_context;
    dispatch.clCreateCommandQueue = create_queue;
    dispatch.clReleaseCommandQueue = release_queue;
    dispatch.clFlush = flush;
    dispatch.clFinish = finish;
    dispatch.clEnqueueMarkerWithWaitList = mark;
    dispatch.clEnqueueBarrierWithWaitList = bar;
    dispatch.clWaitForEvents = wait_for_events;
    dispatch.clGetEventProfilingInfo = get_event_time;
    dispatch.clReleaseEvent = release_event;
    dispatch.clCreateBuffer = create_buffer;
    dispatch.clGetExtensionFunctionAddressForPlatform = find_extension;
    dispatch.clReleaseMemObject = release_buffer;
    dispatch.clEnqueueReadBuffer = read_buffer;
    dispatch.clEnqueueWriteBuffer = write_buffer;
    dispatch.clEnqueueReadBufferRect = read_rectangle;
    dispatch.clEnqueueWriteBufferRect = write_rectangle;
    dispatch.clSetMemObjectDestructorCallback = call_at_release;
    dispatch.clEnqueueFillBuffer = fill_buffer;
    dispatch.clEnqueueMapBuffer = map_buffer;
    dispatch.clEnqueueUnmapMemObject = unmap_buffer;
    dispatch.clCreateProgramWithSource = from_source;
    dispatch.clCreateProgramWithBinary = from_binary;
    dispatch.clBuildProgram = build;
    dispatch.clGetProgramBuildInfo = get_build_info;
    dispatch.clGetProgramInfo = get_program_info;
    dispatch.clReleaseProgram = release_program;
    dispatch.clCreateKernelsInProgram = create_kernels;
    dispatch.clReleaseKernel = release_kernel;
    dispatch.clGetKernelInfo = get_kernel_info;
    dispatch.clGetKernelWorkGroupInfo = get_group_info;
    dispatch.clSetKernelArg = set_argument;
    dispatch.clEnqueueNDRangeKernel = launch;
}
