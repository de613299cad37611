#include "daemon/work/programs.h"

enum { MAX_UNUSED = 128 };

struct kept_program {
    struct recipe recipe;
    struct program *program;
    int users;
    TAILQ_ENTRY(kept_program) link;
};

void programs_init(struct programs *programs) {
    *programs = (struct programs){ .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .kept = TAILQ_HEAD_INITIALIZER(programs->kept) };
}

static struct kept_program *take_surplus(struct programs *programs, int unused_to_keep) {
    struct kept_program *kept;
    pthread_mutex_lock(&programs->lock);
    TAILQ_FOREACH_REVERSE (kept, &programs->kept, kept_programs, link)
        if (kept->users == 0 && unused_to_keep-- == 0) {
            TAILQ_REMOVE(&programs->kept, kept, link);
            break;
        }
    pthread_mutex_unlock(&programs->lock);
    return kept;
}

static void trim(struct programs *programs, int unused_to_keep) {
    for (struct kept_program *kept; (kept = take_surplus(programs, unused_to_keep));) {
        program_free(kept->program);
        free(kept);
    }
}

void programs_clear(struct programs *programs) {
    trim(programs, 0);
}

struct program *programs_find(struct programs *programs, const struct recipe *recipe) {
    struct kept_program *kept;
    pthread_mutex_lock(&programs->lock);
    TAILQ_FOREACH (kept, &programs->kept, link)
        if (memcmp(&kept->recipe, recipe, sizeof *recipe) == 0) {
            kept->users++;
            break;
        }
    pthread_mutex_unlock(&programs->lock);
    return kept ? kept->program : NULL;
}

void programs_release(struct programs *programs, const struct program *program) {
    struct kept_program *kept;
    pthread_mutex_lock(&programs->lock);
    TAILQ_FOREACH (kept, &programs->kept, link)
        if (kept->program == program) {
            kept->users--;
            TAILQ_REMOVE(&programs->kept, kept, link);
            TAILQ_INSERT_TAIL(&programs->kept, kept, link);
            break;
        }
    pthread_mutex_unlock(&programs->lock);
}

clmath_status programs_add(struct programs *programs, const struct recipe *recipe,
                           struct program *program, clmath_error *err) {
    trim(programs, MAX_UNUSED);
    struct kept_program *kept = malloc(sizeof *kept);
    if (!kept)
        return out_of_memory(err);
    *kept = (struct kept_program){ .recipe = *recipe, .program = program, .users = 1 };
    pthread_mutex_lock(&programs->lock);
    TAILQ_INSERT_TAIL(&programs->kept, kept, link);
    pthread_mutex_unlock(&programs->lock);
    return CLMATH_OK;
}
