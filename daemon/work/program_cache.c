#include "daemon/work/program_cache.h"

enum { MAX_UNUSED = 128 };

struct kept_program {
    struct recipe recipe;
    struct program *program;
    int users;
    TAILQ_ENTRY(kept_program) link;
};

void program_cache_init(struct program_cache *cache, struct device *device) {
    *cache = (struct program_cache){ .device = device,
                                     .lock = PTHREAD_MUTEX_INITIALIZER,
                                     .kept = TAILQ_HEAD_INITIALIZER(cache->kept) };
}

static struct kept_program *take_surplus(struct program_cache *cache, int unused_to_keep) {
    struct kept_program *kept;
    pthread_mutex_lock(&cache->lock);
    TAILQ_FOREACH_REVERSE (kept, &cache->kept, kept_programs, link)
        if (kept->users == 0 && unused_to_keep-- == 0) {
            TAILQ_REMOVE(&cache->kept, kept, link);
            break;
        }
    pthread_mutex_unlock(&cache->lock);
    return kept;
}

static void trim(struct program_cache *cache, int unused_to_keep) {
    for (struct kept_program *kept; (kept = take_surplus(cache, unused_to_keep));) {
        program_free(kept->program);
        free(kept);
    }
}

void program_cache_clear(struct program_cache *cache) {
    trim(cache, 0);
}

struct program *program_cache_find(struct program_cache *cache, const struct recipe *recipe) {
    struct kept_program *kept;
    pthread_mutex_lock(&cache->lock);
    TAILQ_FOREACH (kept, &cache->kept, link)
        if (memcmp(&kept->recipe, recipe, sizeof *recipe) == 0) {
            kept->users++;
            break;
        }
    pthread_mutex_unlock(&cache->lock);
    return kept ? kept->program : NULL;
}

void program_cache_release(struct program_cache *cache, const struct program *program) {
    struct kept_program *kept;
    pthread_mutex_lock(&cache->lock);
    TAILQ_FOREACH (kept, &cache->kept, link)
        if (kept->program == program) {
            kept->users--;
            TAILQ_REMOVE(&cache->kept, kept, link);
            TAILQ_INSERT_TAIL(&cache->kept, kept, link);
            break;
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
    struct kept_program *kept = malloc(sizeof *kept);
    if (!kept)
        return out_of_memory(err);
    *out = CLMATH_TAKE(program);
    *kept = (struct kept_program){ .recipe = *recipe, .program = *out, .users = 1 };
    pthread_mutex_lock(&cache->lock);
    TAILQ_INSERT_TAIL(&cache->kept, kept, link);
    pthread_mutex_unlock(&cache->lock);
    return CLMATH_OK;
}
