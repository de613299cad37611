#include "daemon/device/program.h"

#include "daemon/device/opencl.h"
#include "daemon/device/queue.h"
#include "daemon/log.h"
#include "kernels/sources.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

enum { MAX_KERNELS = 8 };

struct kernel {
    cl_kernel handle;
    char name[32];
    size_t threads;
};

struct program {
    struct device *device;
    cl_program handle;
    size_t most_threads;
    cl_uint kernel_count;
    struct kernel kernels[MAX_KERNELS];

    /* For one that is in a program_cache. */
    struct recipe recipe;
    int users;
    struct hashmap_link by_recipe;
    TAILQ_ENTRY(program) of_unused;
};

void recipe_add(struct recipe *recipe, const char *format, ...) {
    size_t count = 0;
    while (recipe->sources[count][0])
        count++;
    assert(count + 1 < MAX_SOURCES);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(recipe->sources[count], sizeof recipe->sources[count], format, arguments);
    va_end(arguments);
}

#define WRITTEN "(written)"

void recipe_add_written(struct recipe *recipe, const char *source) {
    recipe_add(recipe, WRITTEN);
    recipe->digest = XXH3_128bits(source, strlen(source));
    recipe->written = source;
}

void recipe_option(struct recipe *recipe, const char *format, ...) {
    const size_t used = strlen(recipe->options);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(recipe->options + used, sizeof recipe->options - used, format, arguments);
    va_end(arguments);
}

void recipe_define(struct recipe *recipe, const char *name, int64_t value) {
    recipe_option(recipe, " -D%s=%" PRId64, name, value);
}

static clmath_status find_source(const struct recipe *recipe, const char *name, const char **text,
                                 clmath_error *err) {
    *text = strcmp(name, WRITTEN) == 0 ? recipe->written : kernel_source(name);
    return *text ? CLMATH_OK : clmath_fail(err, CLMATH_E_DEVICE, "there is no kernels/%s", name);
}

/* What the compiler is given. */
struct program_text {
    const char *sources[MAX_SOURCES];
    cl_uint count;
    char options[sizeof((struct recipe *)NULL)->options + 32];
};

static clmath_status gather(const struct recipe *recipe, struct program_text *out,
                            clmath_error *err) {
    for (out->count = 0; recipe->sources[out->count][0]; out->count++)
        CLMATH_TRY(
            find_source(recipe, recipe->sources[out->count], &out->sources[out->count], err));
    snprintf(out->options, sizeof out->options, "-w -DTHREADS=%d%s", recipe->threads,
             recipe->options);
    return CLMATH_OK;
}

static clmath_status build(struct program *program, const struct program_text *text,
                           clmath_error *err) {
    const struct device *device = program->device;
    CLMATH_TRY(cache_prepare(&device->cache, err));
    return CHECK_CL(err,
                    clBuildProgram(program->handle, 1, &device->id, text->options, NULL, NULL));
}

static clmath_status compile(struct program *program, const struct program_text *text,
                             clmath_error *err) {
    cl_int code;
    program->handle = clCreateProgramWithSource(program->device->context, text->count,
                                                (const char **)text->sources, NULL, &code);
    CLMATH_TRY(CHECK_CL_CODE(err, code, "clCreateProgramWithSource"));
    return build(program, text, err);
}

static void log_build(struct device *device, const struct recipe *recipe, cl_program handle) {
    size_t bytes = 0;
    clGetProgramBuildInfo(handle, device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    CLMATH_CLEANUP(clmath_freep) char *text = calloc(bytes + 1, 1);
    if (text)
        clGetProgramBuildInfo(handle, device->id, CL_PROGRAM_BUILD_LOG, bytes, text, NULL);
    char sources[MAX_SOURCES * sizeof recipe->sources[0]] = "";
    for (size_t i = 0; recipe->sources[i][0]; i++)
        list_append(sources, sizeof sources, recipe->sources[i]);
    log_line(LOG_ERR, "a program did not build from %s with -DTHREADS=%d%s", sources,
             recipe->threads, recipe->options);
    for (char *rest = text, *line; rest && (line = strtok_r(rest, "\n", &rest));)
        log_line(LOG_INFO, "%s", line);
}

static clmath_status create_kernels(const struct recipe *recipe, struct program *program,
                                    clmath_error *err) {
    cl_kernel handles[MAX_KERNELS];
    cl_uint count;
    CLMATH_TRY(
        CHECK_CL(err, clCreateKernelsInProgram(program->handle, MAX_KERNELS, handles, &count)));
    for (; program->kernel_count < count; program->kernel_count++)
        program->kernels[program->kernel_count] =
            (struct kernel){ handles[program->kernel_count], .threads = (size_t)recipe->threads };
    for (struct kernel *kernel = program->kernels; kernel < program->kernels + count; kernel++)
        CLMATH_TRY(CHECK_CL(err, clGetKernelInfo(kernel->handle, CL_KERNEL_FUNCTION_NAME,
                                                 sizeof kernel->name, kernel->name, NULL)));
    return CLMATH_OK;
}

static clmath_status check_threads(const struct recipe *recipe, struct program *program,
                                   clmath_error *err) {
    const struct device *device = program->device;
    program->most_threads = (size_t)device->facts.max_threads;
    for (cl_uint i = 0; i < program->kernel_count && facts_limit_kernels(&device->facts); i++) {
        size_t most;
        CLMATH_TRY(CHECK_CL(err, clGetKernelWorkGroupInfo(program->kernels[i].handle, device->id,
                                                          CL_KERNEL_WORK_GROUP_SIZE, sizeof most,
                                                          &most, NULL)));
        if (most < (size_t)recipe->threads)
            return clmath_fail(err, CLMATH_E_DEVICE,
                               "the kernel %s needs work-groups of %d, but the driver allows it "
                               "%zu; start clmathd with --skeleton cpu",
                               program->kernels[i].name, recipe->threads, most);
        program->most_threads = MIN(program->most_threads, most);
    }
    return CLMATH_OK;
}

static void release(struct program *program) {
    for (cl_uint i = 0; i < program->kernel_count; i++)
        clReleaseKernel(program->kernels[i].handle);
    if (program->handle)
        clReleaseProgram(program->handle);
    *program = (struct program){ program->device };
}

static XXH128_hash_t key_of(const struct device *device, const struct program_text *text) {
    const struct device_facts *facts = &device->facts;
    const char *const parts[] = { facts->platform_name, facts->platform_version, facts->name,
                                  facts->version,       facts->driver_version,   text->options };
    XXH128_hash_t key = { 0 };
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        digest_add(&key, parts[i], strlen(parts[i]));
    for (cl_uint i = 0; i < text->count; i++)
        digest_add(&key, text->sources[i], strlen(text->sources[i]));
    return key;
}

/* A program that has yet to be built, or NULL. */
static cl_program load_binary(struct device *device, XXH128_hash_t key) {
    size_t bytes;
    CLMATH_CLEANUP(clmath_freep) struct binary *binary = cache_load(&device->cache, key, &bytes);
    if (!binary)
        return NULL;
    return clCreateProgramWithBinary(device->context, 1, &device->id, &bytes,
                                     &(const unsigned char *){ binary->code }, NULL, NULL);
}

static void store_binary(struct cache *cache, XXH128_hash_t key, cl_program handle) {
    size_t bytes = 0;
    if (!cache_takes_binaries(cache) ||
        clGetProgramInfo(handle, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL) || !bytes)
        return;
    CLMATH_CLEANUP(clmath_freep) struct binary *binary = calloc(1, sizeof *binary + bytes);
    unsigned char *code = binary ? binary->code : NULL;
    if (code &&
        clGetProgramInfo(handle, CL_PROGRAM_BINARIES, sizeof code, &code, NULL) == CL_SUCCESS)
        cache_store(cache, key, binary, bytes);
}

static clmath_status load_or_compile(struct program *program, const struct recipe *recipe,
                                     const struct program_text *text, clmath_error *err) {
    struct device *device = program->device;
    const XXH128_hash_t key = key_of(device, text);
    program->handle = load_binary(device, key);
    if (program->handle && build(program, text, NULL) == CLMATH_OK &&
        create_kernels(recipe, program, NULL) == CLMATH_OK && program->kernel_count > 0) {
        device->programs_loaded++;
        return CLMATH_OK;
    }
    release(program);
    const clmath_status status = compile(program, text, err);
    if (status != CLMATH_OK && program->handle)
        log_build(device, recipe, program->handle);
    CLMATH_TRY(status);
    CLMATH_TRY(create_kernels(recipe, program, err));
    store_binary(&device->cache, key, program->handle);
    cache_seal(&device->cache);
    return CLMATH_OK;
}

clmath_status program_build(struct device *device, const struct recipe *recipe,
                            struct program **out, clmath_error *err) {
    struct program_text text;
    CLMATH_TRY(gather(recipe, &text, err));
    CLMATH_CLEANUP(program_freep) struct program *program = NULL;
    CLMATH_TRY(ALLOCATE(program, 1, err));
    program->device = device;
    CLMATH_TRY(load_or_compile(program, recipe, &text, err));
    CLMATH_TRY(check_threads(recipe, program, err));
    device->programs_built++;
    *out = CLMATH_TAKE(program);
    return CLMATH_OK;
}

void program_free(struct program *program) {
    if (program)
        release(program);
    free(program);
}

int program_most_threads(const struct program *program) {
    return (int)program->most_threads;
}

struct kernel *program_kernel(const struct program *program, const char *name) {
    for (cl_uint i = 0; i < program->kernel_count; i++)
        if (strcmp(program->kernels[i].name, name) == 0)
            return (struct kernel *)&program->kernels[i];
    return NULL;
}

clmath_status kernel_launch(struct kernel *kernel, struct queue *queue, struct grid grid,
                            const struct kernel_argument *arguments, clmath_error *err) {
    for (cl_uint i = 0; arguments[i].value; i++)
        CLMATH_TRY(CHECK_CL(
            err, clSetKernelArg(kernel->handle, i, arguments[i].bytes, arguments[i].value)));
    const size_t local[3] = { kernel->threads, 1, 1 };
    size_t global[3];
    for (size_t i = 0; i < COUNT_OF(global); i++)
        global[i] = local[i] * (size_t)MAX(grid.groups[i], 1);
    return CHECK_CL(err, clEnqueueNDRangeKernel(queue_handle(queue), kernel->handle, 3, NULL,
                                                global, local, 0, NULL, NULL));
}

/* Runs one work-group of every kernel, since drivers put off part of their work until then. */
static clmath_status program_warm_up(struct program *program, struct queue *queue,
                                     const struct kernel_argument *arguments, clmath_error *err) {
    for (cl_uint i = 0; i < program->kernel_count; i++)
        CLMATH_TRY(kernel_launch(&program->kernels[i], queue, (struct grid){ 0 }, arguments, err));
    CLMATH_TRY(queue_finish(queue, err));
    cache_seal(&program->device->cache);
    return CLMATH_OK;
}

bool program_runs(struct device *device, const struct recipe *recipe,
                  const struct kernel_argument *arguments) {
    struct program_text text;
    struct queue *queue = NULL;
    CLMATH_CLEANUP(release) struct program program = { device };
    const bool runs = gather(recipe, &text, NULL) == CLMATH_OK &&
                      compile(&program, &text, NULL) == CLMATH_OK &&
                      create_kernels(recipe, &program, NULL) == CLMATH_OK &&
                      queue_new(device, false, &queue, NULL) == CLMATH_OK &&
                      program_warm_up(&program, queue, arguments, NULL) == CLMATH_OK;
    queue_free(queue);
    return runs;
}

/* ---- Programs that are shared ---------------------------------------------------------------- */

enum { MAX_UNUSED = 128 };

static struct key recipe_key(const struct recipe *recipe) {
    return (struct key){ .bytes = recipe, .size = offsetof(struct recipe, written) };
}

void program_cache_init(struct program_cache *cache, struct device *device) {
    *cache = (struct program_cache){ .device = device,
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .unused = TAILQ_HEAD_INITIALIZER(cache->unused) };
}

static struct program *take_surplus(struct program_cache *cache, int unused_to_keep) {
    pthread_mutex_lock(&cache->lock);
    struct program *kept =
        cache->unused_count > unused_to_keep ? TAILQ_FIRST(&cache->unused) : NULL;
    if (kept) {
        TAILQ_REMOVE(&cache->unused, kept, of_unused);
        cache->unused_count--;
        hashmap_remove(&cache->by_recipe, &kept->by_recipe);
    }
    pthread_mutex_unlock(&cache->lock);
    return kept;
}

static void trim(struct program_cache *cache, int unused_to_keep) {
    for (struct program *kept; (kept = take_surplus(cache, unused_to_keep));)
        program_free(kept);
}

void program_cache_clear(struct program_cache *cache) {
    trim(cache, 0);
}

struct program *program_cache_find(struct program_cache *cache, const struct recipe *recipe) {
    pthread_mutex_lock(&cache->lock);
    struct program *kept =
        HASHMAP_FIND(&cache->by_recipe, recipe_key(recipe), struct program, by_recipe);
    if (kept && kept->users++ == 0) {
        TAILQ_REMOVE(&cache->unused, kept, of_unused);
        cache->unused_count--;
    }
    pthread_mutex_unlock(&cache->lock);
    return kept;
}

void program_cache_release(struct program_cache *cache, struct program *program) {
    pthread_mutex_lock(&cache->lock);
    if (program && --program->users == 0) {
        TAILQ_INSERT_TAIL(&cache->unused, program, of_unused);
        cache->unused_count++;
    }
    pthread_mutex_unlock(&cache->lock);
}

clmath_status program_cache_build(struct program_cache *cache, const struct recipe *recipe,
                                  struct queue *queue, const struct kernel_argument *warm_up,
                                  struct program **out, clmath_error *err) {
    *out = program_cache_find(cache, recipe);
    if (*out)
        return CLMATH_OK;
    CLMATH_CLEANUP(program_freep) struct program *program = NULL;
    CLMATH_TRY(program_build(cache->device, recipe, &program, err));
    CLMATH_TRY(program_warm_up(program, queue, warm_up, err));
    trim(cache, MAX_UNUSED);
    program->recipe = *recipe;
    program->users = 1;
    pthread_mutex_lock(&cache->lock);
    hashmap_add(&cache->by_recipe, &program->by_recipe, recipe_key(&program->recipe));
    pthread_mutex_unlock(&cache->lock);
    *out = CLMATH_TAKE(program);
    return CLMATH_OK;
}
