#include "daemon/pass/opencl/moments.h"

#include "daemon/pass/opencl/recipes.h"

/* The work-items of a launch: enough to occupy a GPU, and few enough to join up on the host. */
enum { MAX_ITEMS = 1 << 15, MAX_SWEEP_COLUMNS = MAX_ITEMS / PANEL_ROWS };

static int group_threads(const struct design *design) {
    return (int)power_of_two_below(MIN(design->target->facts->max_threads, 64));
}

static struct recipe recipe_for(const struct design *design) {
    struct recipe recipe = { .sources = { GLM_SOURCES, "skeletons/moments.h",
                                          "skeletons/moments.cl" },
                             .threads = group_threads(design) };
    recipe_define(&recipe, "SENT_SLOTS", 1);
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
    CLMATH_TRY(
        ALLOCATE(it->x, shape_coefficients(shape) + shape->predictors + shape->group_count, err));
    it->offset = it->x + shape_coefficients(shape);
    it->z = it->offset + shape->predictors;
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
    return MIN(MAX_SWEEP_COLUMNS / columns, howmany(shape->rows, RUN_PANELS * PANEL_ROWS));
}

clmath_status moments_allocate(struct moments_pass *it, struct worker *worker, clmath_error *err) {
    const struct shape *shape = &it->design->shape;
    const int64_t widest = MAX(shape->dense_columns, shape->offsets);
    const int64_t items = MIN(count_runs(shape, 1) * widest * PANEL_ROWS, MAX_ITEMS);
    return arena_allocate(it->arena, worker, (size_t)items * sizeof(struct moments), &it->partials,
                          err);
}

struct sweep {
    struct pass pass;
    struct field field;
    struct buffer *values, *table, *partials;
};

#define SWEEP_ARGUMENTS(sweep)                                                                     \
    ((const struct kernel_argument[]){ { &(sweep).pass, PASS_BYTES(1) },                           \
                                       BY_VALUE((sweep).field),                                    \
                                       BY_BUFFER((sweep).values),                                  \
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

/* Neighbouring columns of one type, in x or in the row table. */
struct columns {
    const struct matrix *matrix;
    struct field first;
    int64_t count;
};

static struct sweep sweep_from(const struct moments_pass *it, struct columns columns, int64_t row) {
    const struct design *design = it->design;
    const struct shape *shape = &design->shape;
    const int64_t segment_rows = design->segment_rows;
    const int64_t in_runs = count_runs(shape, columns.count) * RUN_PANELS * PANEL_ROWS;
    const bool is_repeated = shape->repeats_x && columns.matrix != design->table.matrix;
    struct sweep sweep = { design_pass(design), columns.first, .partials = it->partials };
    sweep.pass.rows = MIN(MIN(in_runs, segment_rows - row % segment_rows), shape->rows - row);
    sweep.pass.columns = (int)columns.count;
    sweep.pass.x_stride = is_repeated ? 0 : columns.matrix->form.bytes;
    sweep.values = matrix_locate(columns.matrix, is_repeated ? 0 : row, &sweep.pass.x_start);
    sweep.table = matrix_locate(design->table.matrix, row, &sweep.pass.table_start);
    return sweep;
}

static clmath_status measure(const struct moments_pass *it, struct columns columns,
                             struct moments *out, struct worker *worker, clmath_error *err) {
    const struct design *design = it->design;
    struct queue *queue = worker_queue(worker);
    struct kernel *kernel = program_kernel(it->program, "glm_moments");
    const int64_t items = count_runs(&design->shape, columns.count) * columns.count * PANEL_ROWS;
    const size_t bytes = (size_t)items * sizeof *out;
    const struct grid grid = { { howmany(items, group_threads(design)) } };

    CLMATH_TRY(queue_zero(queue, it->partials, bytes, err));
    for (int64_t row = 0; row < design->shape.rows;) {
        const struct sweep sweep = sweep_from(it, columns, row);
        CLMATH_TRY(kernel_launch(kernel, queue, grid, SWEEP_ARGUMENTS(sweep), err));
        CLMATH_TRY(worker_pause(worker, err));
        row += sweep.pass.rows;
    }

    const struct moments *partials;
    CLMATH_TRY(queue_receive(queue, it->partials, 0, bytes, (void **)&partials, err));
    for (int64_t item = 0; item < items; item++) {
        struct moments *total = &out[item / PANEL_ROWS % columns.count];
        *total = moments_join(*total, partials[item]);
    }
    return CLMATH_OK;
}

static clmath_status measure_field(const struct moments_pass *it, int number, struct moments *out,
                                   struct worker *worker, clmath_error *err) {
    const struct design *design = it->design;
    const struct columns columns = { design->table.matrix, design->table.fields[number],
                                     field_columns(&design->shape, number) };
    return measure(it, columns, out, worker, err);
}

/* By their places. */
static clmath_status measure_dense(const struct moments_pass *it, struct moments *out,
                                   struct worker *worker, clmath_error *err) {
    const struct matrix *x = it->design->blocks->matrix;
    for (int type = 0; type < STORAGE_TYPES; type++) {
        const int first = x->form.first[type], count = x->form.first[type + 1] - first;
        for (int done = 0; done < count; done += MAX_SWEEP_COLUMNS) {
            const int offset = x->form.offset[type] + done * PANEL_ROWS * STORAGE_BYTES(type);
            const struct columns columns = { x,
                                             { type, offset },
                                             MIN(count - done, MAX_SWEEP_COLUMNS) };
            CLMATH_TRY(measure(it, columns, out + first + done, worker, err));
        }
    }
    return CLMATH_OK;
}

static void add_entries(const struct sparse_rows *rows, const double *weights, struct moments *out,
                        long double *taken) {
    for (int64_t row = 0; row < rows->count; row++)
        for (int32_t i = rows->starts[row]; i < rows->starts[row + 1]; i++) {
            const struct moments entry = { weights[row], rows->values ? rows->values[i] : 1 };
            struct moments *column = &out[rows->columns[i]];
            taken[rows->columns[i]] += entry.weight;
            if (column->origin == entry.origin && column->variance == 0 && column->drift == 0)
                column->weight += entry.weight;
            else
                *column = moments_join(*column, entry);
        }
}

/* By their keys, and on the host, since a column has few entries. Its zeros have the weight that is
 * left: none for a full column, since both sums are then taken in the same order. */
static clmath_status measure_keyed(const struct moments_pass *it, struct moments *out,
                                   struct worker *worker, clmath_error *err) {
    const struct design *design = it->design;
    const struct row_table *table = &design->table;
    const int64_t step = matrix_block_rows(table->row_bytes + (shape_row_keys(&design->shape) + 2) *
                                                                  (int64_t)sizeof(double));
    CLMATH_CLEANUP(row_reader_clear) struct row_reader reader = { 0 };
    CLMATH_CLEANUP(clmath_freep) double *weights = NULL;
    CLMATH_CLEANUP(clmath_freep) long double *taken = NULL; /* of the weight, by each key */
    CLMATH_TRY(row_reader_init(&reader, table, step, err));
    CLMATH_TRY(ALLOCATE(weights, step, err));
    CLMATH_TRY(ALLOCATE(taken, design->layout.keyed_slots, err));
    long double weight = 0;
    for (int64_t first = 0; first < design->shape.rows; first += step) {
        CLMATH_TRY(
            row_reader_seek(&reader, first, MIN(step, design->shape.rows - first), worker, err));
        row_table_unpack(table, table->fields[WEIGHT_FIELD], reader.panels, reader.count, weights);
        for (int64_t row = 0; row < reader.count; row++)
            weight += weights[row];
        FOR_EACH_DESIGN_BLOCK (block, design) {
            const struct sparse_rows *rows;
            if (!block->kind->has_columns || !block->kind->read)
                continue;
            CLMATH_TRY(block->kind->read(block, &reader, 0, &rows, worker, err));
            add_entries(rows, weights, out + block->first_key, taken + block->first_key);
        }
    }
    for (int64_t key = 0; key < design->layout.keyed_slots; key++)
        out[key] =
            moments_join(out[key], (struct moments){ (double)fmaxl(weight - taken[key], 0) });
    return CLMATH_OK;
}

static clmath_status measure_columns(const struct moments_pass *it, struct worker *worker,
                                     clmath_error *err) {
    const struct design *design = it->design;
    const struct layout *layout = &design->layout;
    const bool has_keyed = design->shape.columns > design->shape.dense_columns;
    CLMATH_CLEANUP(clmath_freep) struct moments *slots = NULL;
    CLMATH_TRY(ALLOCATE(slots, layout->keyed_slot + (has_keyed ? layout->keyed_slots : 0), err));
    CLMATH_TRY(measure_dense(it, slots + layout->beta_slot, worker, err));
    if (has_keyed)
        CLMATH_TRY(measure_keyed(it, slots + layout->keyed_slot, worker, err));
    struct moments *out = it->x;
    for (int p = 0; p < design->shape.family->predictor_count;
         out += design->shape.coefficients[p++])
        FOR_EACH_RUN (run, layout, p)
            memcpy(out + run->first, slots + run->slot, (size_t)run->count * sizeof *slots);
    return CLMATH_OK;
}

clmath_status moments_run(struct moments_pass *it, struct worker *worker, clmath_error *err) {
    const struct shape *shape = &it->design->shape;
    if (shape->rows == 0)
        return CLMATH_OK;
    CLMATH_TRY(measure_columns(it, worker, err));
    for (int t = 0; t < shape->group_count; t++)
        CLMATH_TRY(measure_field(it, level_field(shape->family, t) + 1, &it->z[t], worker, err));
    CLMATH_TRY(measure_field(it, OFFSET_FIELD, it->offset, worker, err));
    for (int p = 1; p <= shape->family->offset_count; p++)
        CLMATH_TRY(measure_field(it, Y_FIELD + family_later_offset(shape->family, p),
                                 &it->offset[p], worker, err));
    return measure_field(it, Y_FIELD, &it->y, worker, err);
}
