/* One thread takes the tiles in order, from a copy of the data that counts in the owner's quota.
 * Each comes from memory once, and stays in the cache for both products of all the pass's chains,
 * which do not affect each other. */
#include "daemon/pass/pass.h"

#include "daemon/pass/host/tile.h"
#include "proto/array.h"

struct host_runner {
    struct runner runner;
    host_family *family;
    struct pass pass;

    uint64_t bytes;
    char *memory; /* holds the rest */
    uint8_t *x, *table, *sparse;
    struct level_term *terms;
    double *widened;
    double *theta, *result; /* the slots of each chain */
    struct columns {
        tile_column weight; /* 0 in the padding */
        tile_column offset;
        tile_column lp, centred_lp;
    } * columns;
    tile_column *data, *d_parameter;
    tile_column *eta; /* for each predictor of each chain */

    int64_t first;    /* of the tile in hand */
    int rows, padded; /* in it */
    bool is_weighted; /* some of its weights are not 1 */
};

/* ---- Setting up ------------------------------------------------------------------------------ */

#define EACH(name) host_family host_##name;
FAMILIES
#undef EACH

#define EACH(name)                                                                                 \
    if (strcmp(wanted, #name) == 0)                                                                \
        return host_##name;

static host_family *find_family(const char *wanted) {
    FAMILIES
    return NULL;
}

/* Each part starts a cache line. Before there is memory, this only counts. */
static void *carve(struct host_runner *it, int64_t count, int64_t size) {
    const uint64_t start = it->bytes;
    it->bytes += roundup((uint64_t)(count * size), 64);
    return it->memory ? it->memory + start : NULL;
}

static void carve_all(struct host_runner *it) {
    const struct design *design = it->runner.design;
    const struct shape *shape = &design->shape;
    const int64_t chains = it->runner.chains, column = sizeof(tile_column);
    it->bytes = 0;
    it->x = carve(it, (int64_t)matrix_size(design->blocks->matrix), 1);
    it->table = carve(it, (int64_t)matrix_size(design->table.matrix), 1);
    it->sparse =
        design->sparse ? carve(it, (int64_t)design->sparse->matrix->sparse->bytes, 1) : NULL;
    it->terms = carve(it, shape_level_terms(shape), sizeof *it->terms);
    it->theta = carve(it, chains * design->layout.chain_slots, sizeof(double));
    it->result = carve(it, chains * design->layout.chain_slots, sizeof(double));
    it->widened = carve(it, widened_columns(&shape->form), column);
    it->columns = carve(it, 1, sizeof *it->columns);
    it->data = carve(it, family_data_columns(shape->family) + shape->lookup_values, column);
    it->d_parameter = carve(it, shape->derivatives, column);
    it->eta = carve(it, chains * shape->predictors, column);
}

static void close_runner(struct runner *runner) {
    struct host_runner *it = (struct host_runner *)runner;
    account_unreserve(runner->design->owner, HOST_MEMORY, it->bytes);
    free(it->memory);
    free(it);
}

/* A span takes about a millisecond. */
static clmath_status open_runner(const struct design *design, enum purpose purpose, unsigned wants,
                                 struct runner **out, clmath_error *err) {
    const struct shape *shape = &design->shape;
    CLMATH_CLEANUP(clmath_freep) struct host_runner *it = NULL;
    CLMATH_TRY(ALLOCATE(it, 1, err));
    *it = (struct host_runner){
        { &host_backend, design,
          runner_fit_chains(design, MIN(SHARED_CHAINS, MAX_CHAINS / shape->predictors)),
          power_of_two_below(MAX((2 << 20) / design_row_work(design), HOST_TILE_ROWS)) },
        find_family(shape->family->name),
        design_pass(design),
    };
    if (!it->family)
        return clmath_fail(err, CLMATH_E_INVALID, "%s was not built for the host",
                           shape->family->name);
    it->pass.rows = shape->rows;
    carve_all(it);
    CLMATH_TRY(
        account_reserve(design->owner, HOST_MEMORY, it->bytes, "the model's host copy", err));
    it->memory = aligned_alloc(64, it->bytes);
    if (!it->memory) {
        close_runner(&CLMATH_TAKE(it)->runner);
        return out_of_memory(err);
    }
    carve_all(it);
    *out = &CLMATH_TAKE(it)->runner;
    return CLMATH_OK;
}

static uint64_t count_bytes(const struct runner *runner) {
    return ((const struct host_runner *)runner)->bytes;
}

static clmath_status fetch(const struct matrix *matrix, uint8_t *panels, struct worker *worker,
                           clmath_error *err) {
    const int64_t rows = matrix->type.shape[0], row_bytes = matrix_row_bytes(matrix);
    const int64_t step = 4 * matrix_block_rows(row_bytes);
    for (int64_t first = 0; first < rows; first += step) {
        CLMATH_TRY(worker_pause(worker, err));
        CLMATH_TRY(matrix_read_panels(matrix, worker, first, MIN(step, rows - first),
                                      panels + first * row_bytes, err));
    }
    return CLMATH_OK;
}

static clmath_status load(struct runner *runner, struct worker *worker, clmath_error *err) {
    struct host_runner *it = (struct host_runner *)runner;
    const struct design *design = runner->design;
    design_level_terms(design, it->terms);
    if (design->sparse) {
        const struct sparse *sparse = design->sparse->matrix->sparse;
        CLMATH_TRY(sparse_copy(sparse, worker, 0, sparse->bytes, it->sparse, err));
    }
    CLMATH_TRY(fetch(design->blocks->matrix, it->x, worker, err));
    return fetch(design->table.matrix, it->table, worker, err);
}

/* ---- A tile ---------------------------------------------------------------------------------- */

/* The padding repeats the first row. */
INLINE void load_field(const struct host_runner *it, struct field field, double *restrict out) {
    const uint8_t *panels = it->table + it->first / PANEL_ROWS * it->pass.table_stride;
    row_table_unpack(&it->runner.design->table, field, panels, it->rows, out);
    for (int row = roundup(it->rows, PANEL_ROWS); row < it->padded; row++)
        out[row] = out[0];
}

/* A row without weight is dropped even if its terms are not finite. Returns the sum. */
INLINE double weigh(const struct host_runner *it, double *restrict values) {
    typedef int64_t quad_bits __attribute__((vector_size(sizeof(quad))));
    const quad *weight = (const quad *)it->columns->weight, *end = weight + it->padded / 4;
    const bool is_weighted = it->is_weighted;
    quad sums[4] = { 0 };
    for (quad *value = (quad *)values; weight < end; weight += 4, value += 4) {
        UNROLLED
        for (int i = 0; i < 4; i++) {
            if (is_weighted)
                value[i] = (quad)((quad_bits)(weight[i] * value[i]) & (quad_bits)(weight[i] != 0));
            sums[i] += value[i];
        }
    }
    const quad all = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    return (all[0] + all[2]) + (all[1] + all[3]);
}

INLINE void add_offset(struct host_runner *it) {
    struct field offset = it->pass.offset;
    const double *restrict values = it->columns->offset;
    for (int c = 0; c < it->runner.design->shape.offsets;
         c++, offset.offset += PANEL_ROWS * sizeof(double)) {
        load_field(it, offset, it->columns->offset);
        for (int chain = 0; chain < it->pass.chains; chain++) {
            double *restrict eta = it->eta[chain * it->pass.predictors + c];
            for (int row = 0, end = it->padded; row < end; row++)
                eta[row] += values[row];
        }
    }
}

INLINE int64_t lookup_slot(const struct host_runner *it, int row) {
    const int64_t y = (int64_t)it->data[0][row];
    return it->pass.lookup_slot + (y - 1) * it->runner.design->shape.lookup_step;
}

/* As row_visit in kernels/skeletons/row.cl, a column at a time. */
INLINE void visit_chain(struct host_runner *it, int chain) {
    const struct shape *shape = &it->runner.design->shape;
    const double *theta = it->theta + chain * it->pass.chain_slots;
    double *result = it->result + chain * it->pass.chain_slots, *restrict lp = it->columns->lp;
    tile_column *eta = &it->eta[chain * shape->predictors];
    tile_column *looked_up = &it->data[family_data_columns(shape->family)];
    const int padded = it->padded, parameters = shape->family->parameter_count;

    for (int row = 0; shape->lookup_values > 0 && row < padded; row++)
        for (int i = 0; i < shape->lookup_values; i++)
            looked_up[i][row] = theta[lookup_slot(it, row) + i];
    /* The family's loop refuses a first predictor that has overflowed. */
    for (int c = 1; c < shape->predictors; c++)
        for (int row = 0; row < padded; row++)
            eta[0][row] += 0 * eta[c][row];
    it->family(&(struct host_rows){ padded, shape->predictors, theta + PARAMETER_SLOT, it->data,
                                    eta, it->d_parameter, lp, it->columns->centred_lp });

    result[LP_SLOT] += weigh(it, lp);
    if (shape->family->is_centred)
        result[CENTRED_LP_SLOT] += weigh(it, it->columns->centred_lp);
    for (int c = 0; it->is_weighted && c < shape->predictors; c++)
        weigh(it, eta[c]);
    for (int i = 0; i < parameters; i++)
        result[PARAMETER_SLOT + i] += weigh(it, it->d_parameter[i]);
    for (int i = parameters; i < shape->derivatives; i++) {
        double *slots = result + (int64_t)(i - parameters) * shape->lookup_step;
        weigh(it, it->d_parameter[i]);
        for (int row = 0; row < it->rows; row++)
            slots[lookup_slot(it, row)] += it->d_parameter[i][row];
    }
}

INLINE void visit_tile(struct host_runner *it) {
    const struct shape *shape = &it->runner.design->shape;
    for (int i = 0; i < family_data_columns(shape->family); i++)
        load_field(it, it->pass.values[i], it->data[i]);
    it->is_weighted = !field_is(it->pass.weight, 1) || it->rows < it->padded;
    if (it->is_weighted)
        load_field(it, it->pass.weight, it->columns->weight);
    for (int row = it->rows; row < it->padded; row++)
        it->columns->weight[row] = 0;

    struct host_product product = { &it->pass, it->x,       it->table, it->sparse, it->terms,
                                    it->theta, it->widened, it->eta,   it->first,  it->rows };
    host_multiply(&product);
    if (!field_is(it->pass.offset, 0))
        add_offset(it);
    for (int chain = 0; chain < it->pass.chains; chain++)
        visit_chain(it, chain);
    product.sums = it->result;
    host_multiply(&product);
}

static void take_tile(struct host_runner *it);
WITH_BEST_VECTORS(take_tile, visit_tile, struct host_runner)

static clmath_status stage(struct runner *runner, int chains, double **thetas,
                           struct worker *worker, clmath_error *err) {
    *thetas = ((struct host_runner *)runner)->theta;
    return CLMATH_OK;
}

static clmath_status run(struct runner *runner, const double *thetas, int chains,
                         struct row_results *by_row, const double **slots, struct worker *worker,
                         clmath_error *err) {
    struct host_runner *it = (struct host_runner *)runner;
    const struct layout *layout = &runner->design->layout;
    *slots = memset(it->result, 0, (size_t)(chains * layout->chain_slots) * sizeof(double));

    it->pass.chains = chains;
    for (it->first = 0; it->first < it->pass.rows; it->first += HOST_TILE_ROWS) {
        if (it->first > 0 && it->first % runner->span_rows == 0)
            CLMATH_TRY(worker_pause(worker, err));
        it->rows = (int)MIN(it->pass.rows - it->first, HOST_TILE_ROWS);
        it->padded = roundup(it->rows, HOST_STRIDE_ROWS);
        take_tile(it);
    }
    return CLMATH_OK;
}

const struct backend host_backend = { ON_HOST,
                                      .copies_data = true,
                                      .open = open_runner,
                                      .close = close_runner,
                                      .bytes = count_bytes,
                                      .load = load,
                                      .stage = stage,
                                      .run = run };
