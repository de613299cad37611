#include "daemon/model/placement.h"

#include "daemon/log.h"

#include <errno.h>

enum {
    MOST_VALUES_IN_DOUBT = 16 << 20,
    /* No device takes theta, runs a kernel and returns the result in less. */
    UNBEATABLE_NS = 15 * 1000,
    LEAST_RUNS = 3,
    MOST_RUNS = 21,
    ENOUGH_NS = 20 * 1000 * 1000,
};

static bool is_in_doubt(const struct shape *shape) {
    const int64_t row_values =
        MAX(shape->dense_columns + shape_row_keys(shape), 1) * shape->predictors;
    return shape->rows <= MOST_VALUES_IN_DOUBT / row_values;
}

static const char *const names[] = {
    [PLACED_BY_TRIAL] = "auto", [PLACED_ON_DEVICE] = "device", [PLACED_ON_HOST] = "host"
};

const char *placement_name(enum placement placement) {
    return names[placement];
}

bool placement_read(const char *name, enum placement *out) {
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0) {
            *out = (enum placement)i;
            return true;
        }
    return false;
}

/* ---- Earlier choices ------------------------------------------------------------------------- */

/* What a pass's time depends on, in words. */
struct subject {
    char text[400];
    uint64_t key;
};

static struct subject subject_of(const struct model *model) {
    const struct shape *shape = &model->design.shape;
    const struct device_facts *facts = model->design.target->facts;
    struct subject out;
    snprintf(out.text, sizeof out.text,
             "%s, %" PRId64 " rows, %" PRId64 " dense columns in %d bytes, %" PRId64
             " keys a row, %" PRId64 " parameters; %s, %d units, %s skeleton",
             shape->family->name, shape->rows, shape->dense_columns, shape->form.bytes / PANEL_ROWS,
             shape_row_keys(shape), model->design.layout.dim, facts->name, facts->compute_units,
             model->design.target->skeleton == GPU_SKELETON ? "gpu" : "cpu");
    out.key = XXH3_64bits(out.text, strlen(out.text));
    return out;
}

/* A file holds the placement on its first line, and its subject for people on the second. */
static FILE *open_choice(const struct placer *placer, uint64_t key, bool to_write) {
    char path[PATH_MAX + 32];
    const int length = snprintf(path, sizeof path, "%s/placements", placer->state_dir);
    errno = ENOENT;
    if (!placer->state_dir[0] || (to_write && !folder_make(path)))
        return NULL;
    snprintf(path + length, sizeof path - (size_t)length, "/%016" PRIx64, key);
    return fopen(path, to_write ? "we" : "re");
}

/* On the bulk worker. PLACED_BY_TRIAL: there has been no choice. */
static enum placement placer_recall(struct placer *placer, const struct model *model) {
    const uint64_t key = subject_of(model).key;
    struct choice *choice = &placer->recent[key % COUNT_OF(placer->recent)];
    FILE *file = choice->key == key ? NULL : open_choice(placer, key, false);
    if (file) {
        char word[8];
        enum placement placement;
        if (fscanf(file, "%7s", word) == 1 && placement_read(word, &placement))
            *choice = (struct choice){ key, placement };
        fclose(file);
    }
    return choice->key == key ? choice->placement : PLACED_BY_TRIAL;
}

/* Returns the choice that counts, which is an earlier one if there is any. */
static enum placement placer_remember(struct placer *placer, const struct model *model,
                                      enum placement placement) {
    const enum placement earlier = placer_recall(placer, model);
    if (earlier != PLACED_BY_TRIAL)
        return earlier;
    const struct subject subject = subject_of(model);
    placer->recent[subject.key % COUNT_OF(placer->recent)] =
        (struct choice){ subject.key, placement };
    FILE *file = open_choice(placer, subject.key, true);
    if (file)
        fprintf(file, "%s\n%s\n", placement_name(placement), subject.text);
    if ((!file || fclose(file) != 0) && !placer->has_complained) {
        log_line(LOG_WARNING,
                 "placements will not outlast a restart: cannot write in '%s': %s; see --state-dir",
                 placer->state_dir, strerror(errno));
        placer->has_complained = true;
    }
    return placement;
}

/* ---- Timing ---------------------------------------------------------------------------------- */

static int by_size(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* The median pass for one chain. The first, which finds the caches cold, is left out. */
static clmath_status time_passes(struct candidate *candidate, struct worker *worker,
                                 clmath_error *err) {
    struct runner *runner = candidate->preparation.runner;
    const struct layout *layout = &runner->design->layout;
    CLMATH_CLEANUP(clmath_freep) double *theta = NULL;
    CLMATH_TRY(ALLOCATE(theta, layout->dim, err));
    const struct chain chain = { theta, theta, &(double){ 0 }, &(clmath_error){ 0 } };

    uint64_t ns[1 + MOST_RUNS], total = 0;
    size_t runs = 0;
    for (; runs <= MOST_RUNS && (runs <= LEAST_RUNS || total < ENOUGH_NS); runs++) {
        layout_fill(layout, theta);
        CLMATH_TRY(worker_pause(worker, err));
        const uint64_t start = uv_hrtime();
        CLMATH_TRY(pass_chains(runner, &chain, 1, NULL, &(bool){ false }, worker, err));
        ns[runs] = MAX(uv_hrtime() - start, 1);
        total += runs > 0 ? ns[runs] : 0;
    }
    qsort(ns + 1, runs - 1, sizeof *ns, by_size);
    candidate->ns = ns[runs / 2];
    return CLMATH_OK;
}

/* ---- The steps ------------------------------------------------------------------------------- */

static bool is_settled(const void *state) {
    return ((const struct placing *)state)->placement != PLACED_BY_TRIAL;
}

static clmath_status recall(void *state, struct worker *worker, clmath_error *err) {
    struct placing *it = state;
    it->placement = placer_recall(it->placer, it->model);
    return CLMATH_OK;
}

static bool lacks_nothing_on_host(const void *state) {
    const struct placing *it = state;
    return it->placement == PLACED_ON_DEVICE ||
           (it->placement == PLACED_ON_HOST && prepared_runner(&it->host.preparation));
}

static clmath_status prepare_host(void *state, struct worker *worker, clmath_error *err) {
    struct placing *it = state;
    it->host.preparation.is_trial = it->is_open;
    prepare_runner(&it->host.preparation);
    return CLMATH_OK;
}

/* Without room for a host copy a model goes to the device, and that is not remembered. */
static clmath_status check_host(void *state, struct worker *worker, clmath_error *err) {
    struct placing *it = state;
    if (!it->host.preparation.runner && !lacks_nothing_on_host(it))
        it->placement = PLACED_ON_DEVICE;
    it->task.job.is_brief = false;
    return CLMATH_OK;
}

static clmath_status time_host(void *state, struct worker *worker, clmath_error *err) {
    return time_passes(&((struct placing *)state)->host, worker, err);
}

static bool needs_no_device(const void *state) {
    const struct placing *it = state;
    if (!is_settled(it))
        return it->host.ns <= UNBEATABLE_NS;
    return it->placement == PLACED_ON_HOST || prepared_runner(&it->device.preparation);
}

static clmath_status prepare_device(void *state, struct worker *worker, clmath_error *err) {
    struct placing *it = state;
    it->device.preparation.is_trial = !is_settled(it);
    prepare_runner(&it->device.preparation);
    return CLMATH_OK;
}

static bool has_no_rival(const void *state) {
    return !((const struct placing *)state)->device.preparation.runner;
}

static bool needs_no_trial(const void *state) {
    return is_settled(state) || has_no_rival(state);
}

static clmath_status time_device(void *state, struct worker *worker, clmath_error *err) {
    return time_passes(&((struct placing *)state)->device, worker, err);
}

static clmath_status choose(void *state, struct worker *worker, clmath_error *err) {
    struct placing *it = state;
    it->placement = PLACED_ON_HOST;
    if (it->device.ns > 0 && it->device.ns < it->host.ns)
        it->placement = PLACED_ON_DEVICE;
    if (it->device.ns > 0 || it->host.ns <= UNBEATABLE_NS)
        it->placement = placer_remember(it->placer, it->model, it->placement);
    return CLMATH_OK;
}

static bool has_what_it_chose(const void *state) {
    return needs_no_device(state) || !has_no_rival(state);
}

static void on_done(struct task *task, const clmath_error *failure) {
    struct placing *it = CONTAINER_OF(task, struct placing, task);
    if (!failure)
        prepare_install(it->placement == PLACED_ON_HOST ? &it->host.preparation
                                                        : &it->device.preparation);
    runner_free(it->host.preparation.runner);
    runner_free(it->device.preparation.runner);
    task_resume(it->caller, failure);
}

void placing_start(struct placing *it, struct placer *placer, struct model *model,
                   struct task *caller) {
    static const struct step steps[] = {
        { ON_BULK, recall, .unless = is_settled },
        { HANDED_OVER, prepare_host, .unless = lacks_nothing_on_host },
        { ON_LOOP, check_host },
        { ON_HOST, time_host, .unless = is_settled },
        { HANDED_OVER, prepare_device, .unless = needs_no_device },
        { ON_GRADIENTS, time_device, .unless = needs_no_trial },
        { ON_BULK, choose, .unless = is_settled },
        /* Another bind may have chosen the device in the meantime, where this one did not try it.
         */
        { HANDED_OVER, prepare_device, .unless = has_what_it_chose },
        { 0 },
    };
    enum placement wish = it->placement != PLACED_BY_TRIAL ? it->placement : placer->usual;
    if (model->design.shape.family->written ||
        (wish == PLACED_BY_TRIAL && !is_in_doubt(&model->design.shape)))
        wish = PLACED_ON_DEVICE;
    *it = (struct placing){
        task_within(caller, steps, on_done, true),
        wish,
        placer,
        caller,
        model,
        .is_open = wish == PLACED_BY_TRIAL,
        .host = { { .caller = &it->task, .model = model, .placement = PLACED_ON_HOST } },
        .device = { { .caller = &it->task, .model = model, .placement = PLACED_ON_DEVICE } },
    };
    task_resume(&it->task, NULL);
}
