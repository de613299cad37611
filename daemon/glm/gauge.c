#include "daemon/glm/gauge.h"

/* The work-items of a launch: enough to occupy a GPU, and few enough to join up on the host. */
enum { MAX_ITEMS = 1 << 15, MAX_BLOCK_COLUMNS = MAX_ITEMS / PANEL_ROWS };

static int group_threads(const struct model *model) {
    return (int)power_of_two_below(MIN(model->target->facts->max_threads, 64));
}

static struct recipe recipe_for(const struct model *model) {
    struct recipe recipe = { .sources = { "real.cl", "glm/pass.h", "glm/arguments.cl",
                                          "glm/moments.h", "glm/moments.cl" },
                             .threads = group_threads(model) };
    recipe_define(&recipe, "LANES", 1);
    return recipe;
}

clmath_status gauge_init(struct gauge *gauge, struct model *model, struct account *payer,
                         clmath_error *err) {
    const struct shape *shape = &model->shape;
    const struct recipe recipe = recipe_for(model);
    gauge->model = model_ref(model);
    gauge->program = program_cache_find(&model->engine->program_cache, &recipe);
    gauge->x =
        calloc((size_t)(shape->columns + shape->predictors + shape->group_count), sizeof *gauge->x);
    if (!gauge->x)
        return out_of_memory(err);
    gauge->offset = gauge->x + shape->columns;
    gauge->z = gauge->offset + shape->predictors;
    return arena_new(payer, 0, "the workspace for moments", &gauge->arena, err);
}

void gauge_clear(struct gauge *gauge) {
    if (gauge->program)
        program_cache_release(&gauge->model->engine->program_cache, gauge->program);
    arena_free(gauge->arena);
    free(gauge->x);
    model_unref(gauge->model);
}

/* The runs of panels in a launch over this many columns. */
static int64_t count_runs(const struct shape *shape, int64_t columns) {
    return MIN(MAX_BLOCK_COLUMNS / columns, howmany(shape->rows, RUN_PANELS * PANEL_ROWS));
}

clmath_status gauge_allocate(struct gauge *gauge, struct worker *worker, clmath_error *err) {
    const struct shape *shape = &gauge->model->shape;
    const int64_t widest = MAX(shape->columns, shape->predictors);
    const int64_t items = MIN(count_runs(shape, 1) * widest * PANEL_ROWS, MAX_ITEMS);
    return arena_allocate(gauge->arena, worker, (size_t)items * sizeof(struct moments),
                          &gauge->partials, err);
}

struct sweep {
    struct pass pass;
    struct field field;
    struct buffer *x, *table, *partials;
};

#define SWEEP_ARGUMENTS(sweep)                                                                     \
    ((const struct kernel_argument[]){ BY_VALUE((sweep).pass),                                     \
                                       BY_VALUE((sweep).field),                                    \
                                       BY_BUFFER((sweep).x),                                       \
                                       BY_BUFFER((sweep).table),                                   \
                                       BY_BUFFER((sweep).partials),                                \
                                       { 0 } })

clmath_status gauge_compile(struct gauge *gauge, struct worker *worker, clmath_error *err) {
    const struct recipe recipe = recipe_for(gauge->model);
    const struct sweep of_nothing = { 0 };
    return program_cache_build(&gauge->model->engine->program_cache, &recipe, worker_queue(worker),
                               SWEEP_ARGUMENTS(of_nothing), &gauge->program, err);
}

/* Neighbouring columns: those of a field or, if that is NULL, those of x from `first` on. */
struct block {
    const struct field *field;
    int64_t first, columns;
};

static struct sweep sweep_from(const struct gauge *gauge, struct block block, int64_t row) {
    const struct model *model = gauge->model;
    const struct shape *shape = &model->shape;
    const int64_t segment_rows = model_premises(model).segment_rows;
    const int64_t in_runs = count_runs(shape, block.columns) * RUN_PANELS * PANEL_ROWS;
    struct sweep sweep = {
        .pass = { .rows = MIN(MIN(in_runs, segment_rows - row % segment_rows), shape->rows - row),
                  .x_start = NOWHERE,
                  .x_stride = shape->repeats_x ? 0 : shape->columns * PANEL_ROWS,
                  .table_stride = model->table.columns * PANEL_ROWS,
                  .columns = (int)block.columns,
                  .weight = model->table.fields[WEIGHT_FIELD] },
        .partials = gauge->partials,
    };
    sweep.table = matrix_locate(model->table.matrix, row, &sweep.pass.table_start);
    if (block.field) {
        sweep.field = *block.field;
    } else {
        sweep.x = matrix_locate(model->x, shape->repeats_x ? 0 : row, &sweep.pass.x_start);
        sweep.pass.x_start += block.first * PANEL_ROWS;
    }
    return sweep;
}

static clmath_status measure(const struct gauge *gauge, struct block block, struct moments *out,
                             struct worker *worker, clmath_error *err) {
    const struct model *model = gauge->model;
    struct queue *queue = worker_queue(worker);
    struct kernel *kernel = program_kernel(gauge->program, "glm_moments");
    const int64_t items = count_runs(&model->shape, block.columns) * block.columns * PANEL_ROWS;
    const size_t bytes = (size_t)items * sizeof *out;
    const struct grid grid = { { howmany(items, group_threads(model)) } };

    CLMATH_TRY(queue_zero(queue, gauge->partials, bytes, err));
    for (int64_t row = 0; row < model->shape.rows;) {
        const struct sweep sweep = sweep_from(gauge, block, row);
        CLMATH_TRY(kernel_launch(kernel, queue, grid, SWEEP_ARGUMENTS(sweep), err));
        CLMATH_TRY(worker_pause(worker, err));
        row += sweep.pass.rows;
    }

    const struct moments *partials;
    CLMATH_TRY(queue_receive(queue, gauge->partials, 0, bytes, (void **)&partials, err));
    for (int64_t item = 0; item < items; item++) {
        struct moments *total = &out[item / PANEL_ROWS % block.columns];
        *total = moments_join(*total, partials[item]);
    }
    return CLMATH_OK;
}

static clmath_status measure_field(const struct gauge *gauge, int number, struct moments *out,
                                   struct worker *worker, clmath_error *err) {
    const struct model *model = gauge->model;
    const struct block block = { &model->table.fields[number],
                                 .columns = field_columns(&model->shape, number) };
    return measure(gauge, block, out, worker, err);
}

clmath_status gauge_run(struct gauge *gauge, struct worker *worker, clmath_error *err) {
    const struct shape *shape = &gauge->model->shape;
    if (shape->rows == 0)
        return CLMATH_OK;
    for (int64_t first = 0; first < shape->columns; first += MAX_BLOCK_COLUMNS) {
        const struct block block = { NULL, first, MIN(shape->columns - first, MAX_BLOCK_COLUMNS) };
        CLMATH_TRY(measure(gauge, block, gauge->x + first, worker, err));
    }
    for (int t = 0; t < shape->group_count; t++)
        CLMATH_TRY(measure_field(gauge, z_field(t), &gauge->z[t], worker, err));
    CLMATH_TRY(measure_field(gauge, offset_field(shape), gauge->offset, worker, err));
    return measure_field(gauge, Y_FIELD, &gauge->y, worker, err);
}
