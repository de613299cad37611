/* Programs, built from the embedded sources, and their kernels. */
#pragma once

#include "daemon/device/target.h"
#include "daemon/hashmap.h"

#include <pthread.h>

struct program;
struct kernel;

enum { MAX_SOURCES = 28 };

/* Two equal recipes give the same program. Start from zeros, so that they compare as bytes. */
struct recipe {
    char sources[MAX_SOURCES][48]; /* names in kernels/, joined in this order */
    char options[764];
    int threads;          /* in a work-group of any of its kernels, which see this as THREADS */
    XXH128_hash_t digest; /* of the next, which is not compared itself */
    const char *written;
};

/* Adds a source that the daemon has written, once at most. It has to last until the build. */
void recipe_add_written(struct recipe *recipe, const char *source);

__attribute__((format(printf, 2, 3))) void recipe_add(struct recipe *recipe, const char *format,
                                                      ...);
void recipe_define(struct recipe *recipe, const char *name, int64_t value);
__attribute__((format(printf, 2, 3))) void recipe_option(struct recipe *recipe, const char *format,
                                                         ...);

/* Takes seconds, unless it is in the cache. What the compiler says of a failure is logged. */
clmath_status program_build(struct device *device, const struct recipe *recipe,
                            struct program **out, clmath_error *err);
void program_free(struct program *program);
DEFINE_CLEANUP(struct program, program_free)

/* The most threads that the driver allows in a work-group of each of its kernels. */
int program_most_threads(const struct program *program);

/* NULL if there is none. It belongs to the program, and to one thread at a time. */
struct kernel *program_kernel(const struct program *program, const char *name);

struct kernel_argument {
    const void *value;
    size_t bytes;
};
#define BY_VALUE(variable)                                                                         \
    { &(variable), sizeof(variable) }
#define BY_BUFFER(variable)                                                                        \
    { &(variable), sizeof(struct buffer *) } /* which may be NULL */

/* How many work-groups; 0 counts as 1. */
struct grid {
    int64_t groups[3];
};

/* `arguments` ends with an empty one. */
clmath_status kernel_launch(struct kernel *kernel, struct queue *queue, struct grid grid,
                            const struct kernel_argument *arguments, clmath_error *err);

/* Whether the driver builds and launches a recipe, without a word in the log if it does not. */
bool program_runs(struct device *device, const struct recipe *recipe,
                  const struct kernel_argument *arguments);

/* Compiled programs, kept for all who ask for the same recipe. */
struct program_cache {
    struct device *device;
    pthread_mutex_t lock;
    struct hashmap by_recipe;
    TAILQ_HEAD(, program) unused; /* the longest so first */
    int unused_count;
};

void program_cache_init(struct program_cache *cache, struct device *device);
void program_cache_clear(struct program_cache *cache);

/* Any thread may call these. The first gives NULL if the recipe has not been built. */
struct program *program_cache_find(struct program_cache *cache, const struct recipe *recipe);
void program_cache_release(struct program_cache *cache, struct program *program);

/* On the compiling worker. Finds the program, or else builds it and runs each kernel once with the
 * arguments `warm_up`. Either way it has to be released. */
clmath_status program_cache_build(struct program_cache *cache, const struct recipe *recipe,
                                  struct queue *queue, const struct kernel_argument *warm_up,
                                  struct program **out, clmath_error *err);
