#include "daemon/pass/opencl/moments.h"

/* The work-items of a launch: enough to occupy a GPU, and few enough to join up on the host. */
enum { MAX_ITEMS = 1 << 15, MAX_STRIP_COLUMNS = MAX_ITEMS / PANEL_ROWS };

static int group_threads(const struct design *design) {
    return (int)power_of_two_below(MIN(design->target->facts->max_threads, 64));
}

static struct recipe recipe_for(const struct design *design) {
    struct recipe recipe = { .sources = { "real.cl", "panel.h", "skeletons/pass.h",
                                          "skeletons/arguments.cl", "skeletons/moments.h" },
                             .threads = group_threads(design) };
    recipe_add(&recipe, "blocks/%s.cl", design->blocks->kind->name);
    recipe_add(&recipe, "skeletons/moments.cl");
    recipe_define(&recipe, "LANES", 1);
    recipe_define(&recipe, "ROW_VALUES", 1);
    return recipe;
}

clmath_status moments_init(struct moments_pass *it, const struct design *design,
                           struct account *payer, clmath_error *err) {
    const struct shape *shape = &design->shape;
    const struct recipe recipe = recipe_for(design);
    it->design = design;
    it->program = program_cache_find(&design->owner->engine->program_cache, &recipe);
    CLMATH_TRY(ALLOCATE(it->x, shape->columns + shape->offsets + shape->group_count, err));
    it->offset = it->x + shape->columns;
    it->z = it->offset + shape->offsets;
    return arena_new(payer, 0, "the workspace for moments", &it->arena, err);
}

void moments_clear(struct moments_pass *it) {
    if (it->program)
        program_cache_release(&it->design->owner->engine->program_cache, it->program);
    arena_free(it->arena);
    free(it->x);
}

/* The runs of panels in a launch over this many columns. */
static int64_t count_runs(const struct shape *shape, int64_t columns) {
    return MIN(MAX_STRIP_COLUMNS / columns, howmany(shape->rows, RUN_PANELS * PANEL_ROWS));
}

clmath_status moments_allocate(struct moments_pass *it, struct worker *worker, clmath_error *err) {
    const struct shape *shape = &it->design->shape;
    const int64_t widest = MAX(shape->columns, shape->offsets);
    const int64_t items = MIN(count_runs(shape, 1) * widest * PANEL_ROWS, MAX_ITEMS);
    return arena_allocate(it->arena, worker, (size_t)items * sizeof(struct moments), &it->partials,
                          err);
}

struct sweep {
    struct pass pass;
    struct field field;
    struct buffer *x, *table, *partials;
};

#define SWEEP_ARGUMENTS(sweep)                                                                     \
    ((const struct kernel_argument[]){ { &(sweep).pass, PASS_BYTES(1) },                           \
                                       BY_VALUE((sweep).field),                                    \
                                       BY_BUFFER((sweep).x),                                       \
                                       BY_BUFFER((sweep).table),                                   \
                                       BY_BUFFER((sweep).partials),                                \
                                       { 0 } })

clmath_status moments_compile(struct moments_pass *it, struct worker *worker, clmath_error *err) {
    const struct recipe recipe = recipe_for(it->design);
    const struct sweep of_nothing = { 0 };
    return program_cache_build(&it->design->owner->engine->program_cache, &recipe,
                               worker_queue(worker), SWEEP_ARGUMENTS(of_nothing), &it->program,
                               err);
}

/* Neighbouring columns: those of a field or, if that is NULL, those of x from `first` on. */
struct strip {
    const struct field *field;
    int64_t first, columns;
};

static struct sweep sweep_from(const struct moments_pass *it, struct strip strip, int64_t row) {
    const struct design *design = it->design;
    const struct shape *shape = &design->shape;
    const int64_t segment_rows = design->segment_rows;
    const int64_t in_runs = count_runs(shape, strip.columns) * RUN_PANELS * PANEL_ROWS;
    struct sweep sweep = {
        .pass = design_pass(design),
        .partials = it->partials,
    };
    sweep.pass.rows = MIN(MIN(in_runs, segment_rows - row % segment_rows), shape->rows - row);
    sweep.pass.x_start = NOWHERE;
    sweep.pass.columns = (int)strip.columns;
    sweep.table = matrix_locate(design->table.matrix, row, &sweep.pass.table_start);
    sweep.pass.table_start /= (int64_t)sizeof(int32_t);
    if (strip.field) {
        sweep.field = *strip.field;
    } else {
        sweep.x =
            matrix_locate(design->blocks->matrix, shape->repeats_x ? 0 : row, &sweep.pass.x_start);
        sweep.pass.x_start =
            sweep.pass.x_start / (int64_t)sizeof(double) + strip.first * PANEL_ROWS;
    }
    return sweep;
}

static clmath_status measure(const struct moments_pass *it, struct strip strip, struct moments *out,
                             struct worker *worker, clmath_error *err) {
    const struct design *design = it->design;
    struct queue *queue = worker_queue(worker);
    struct kernel *kernel = program_kernel(it->program, "glm_moments");
    const int64_t items = count_runs(&design->shape, strip.columns) * strip.columns * PANEL_ROWS;
    const size_t bytes = (size_t)items * sizeof *out;
    const struct grid grid = { { howmany(items, group_threads(design)) } };

    CLMATH_TRY(queue_zero(queue, it->partials, bytes, err));
    for (int64_t row = 0; row < design->shape.rows;) {
        const struct sweep sweep = sweep_from(it, strip, row);
        CLMATH_TRY(kernel_launch(kernel, queue, grid, SWEEP_ARGUMENTS(sweep), err));
        CLMATH_TRY(worker_pause(worker, err));
        row += sweep.pass.rows;
    }

    const struct moments *partials;
    CLMATH_TRY(queue_receive(queue, it->partials, 0, bytes, (void **)&partials, err));
    for (int64_t item = 0; item < items; item++) {
        struct moments *total = &out[item / PANEL_ROWS % strip.columns];
        *total = moments_join(*total, partials[item]);
    }
    return CLMATH_OK;
}

static clmath_status measure_field(const struct moments_pass *it, int number, struct moments *out,
                                   struct worker *worker, clmath_error *err) {
    const struct design *design = it->design;
    const struct strip strip = { &design->table.fields[number],
                                 .columns = field_columns(&design->shape, number) };
    return measure(it, strip, out, worker, err);
}

clmath_status moments_run(struct moments_pass *it, struct worker *worker, clmath_error *err) {
    const struct shape *shape = &it->design->shape;
    if (shape->rows == 0)
        return CLMATH_OK;
    for (int64_t first = 0; first < shape->columns; first += MAX_STRIP_COLUMNS) {
        const struct strip strip = { NULL, first, MIN(shape->columns - first, MAX_STRIP_COLUMNS) };
        CLMATH_TRY(measure(it, strip, it->x + first, worker, err));
    }
    for (int t = 0; t < shape->group_count; t++)
        CLMATH_TRY(measure_field(it, level_field(shape->family, t) + 1, &it->z[t], worker, err));
    CLMATH_TRY(measure_field(it, OFFSET_FIELD, it->offset, worker, err));
    return measure_field(it, Y_FIELD, &it->y, worker, err);
}
