#include "daemon/glm/host/copy.h"

#include "proto/array.h"

#define FAMILY(name) host_family host_##name;
FAMILIES
#undef FAMILY

static host_family *find_family(const char *wanted) {
#define FAMILY(name)                                                                               \
    if (strcmp(wanted, #name) == 0)                                                                \
        return host_##name;
    FAMILIES
#undef FAMILY
    return NULL;
}

/* Each part starts a cache line. */
static uint64_t place(uint64_t *end, int64_t count, size_t size) {
    const uint64_t start = *end;
    *end += roundup((uint64_t)count * size, 64);
    return start;
}

clmath_status host_copy_new(const struct model *model, int chains, struct host_copy **out,
                            clmath_error *err) {
    const struct shape *shape = &model->shape;
    host_family *family = find_family(shape->family->name);
    if (!family)
        return clmath_fail(err, CLMATH_E_INVALID, "the family %s was not built for the host",
                           shape->family->name);
    uint64_t bytes = 0;
    const int64_t x_rows = roundup(model->x->type.shape[0], HOST_STRIDE_ROWS);
    const int64_t table_rows = roundup(shape->rows, PANEL_ROWS);
    const uint64_t x = place(&bytes, x_rows * shape->columns, sizeof(double));
    const uint64_t table = place(&bytes, table_rows * model->table.columns, sizeof(int32_t));
    const uint64_t theta = place(&bytes, chains * model->layout.chain_slots, sizeof(double));
    const uint64_t result = place(&bytes, chains * model->layout.chain_slots, sizeof(double));
    const uint64_t eta = place(&bytes, chains * shape->predictors, sizeof(tile_column));

    struct account *owner = model->binding.owner;
    CLMATH_TRY(account_reserve(owner, HOST_MEMORY, bytes, "the model's host copy", err));
    struct host_copy *copy = malloc(sizeof *copy);
    char *memory = copy ? aligned_alloc(64, bytes) : NULL;
    if (!memory) {
        free(copy);
        account_unreserve(owner, HOST_MEMORY, bytes);
        return out_of_memory(err);
    }
    *copy = (struct host_copy){ model,
                                family,
                                bytes,
                                memory,
                                .x = (void *)(memory + x),
                                .table = (void *)(memory + table),
                                .theta = (void *)(memory + theta),
                                .result = (void *)(memory + result),
                                .eta = (void *)(memory + eta) };
    *out = copy;
    return CLMATH_OK;
}

void host_copy_free(struct host_copy *copy) {
    if (!copy)
        return;
    account_unreserve(copy->model->binding.owner, HOST_MEMORY, copy->bytes);
    free(copy->memory);
    free(copy);
}

static clmath_status fetch(const struct matrix *matrix, void *panels, struct worker *worker,
                           clmath_error *err) {
    const clmath_array *type = &matrix->type;
    const int64_t rows = type->shape[0];
    const int64_t row_bytes = type->shape[1] * (int64_t)clmath_dtype_size(type->dtype);
    const int64_t step = 4 * matrix_block_rows(row_bytes);
    for (int64_t first = 0; first < rows; first += step) {
        CLMATH_TRY(worker_pause(worker, err));
        CLMATH_TRY(matrix_read_panels(matrix, worker, first, MIN(step, rows - first),
                                      (char *)panels + first * row_bytes, err));
    }
    return CLMATH_OK;
}

clmath_status host_copy_load(struct host_copy *copy, struct worker *worker, clmath_error *err) {
    const struct model *model = copy->model;
    double *padding =
        copy->x + model->x->type.shape[0] / PANEL_ROWS * PANEL_ROWS * model->shape.columns;
    memset(padding, 0, (size_t)((char *)copy->table - (char *)padding));
    CLMATH_TRY(fetch(model->x, copy->x, worker, err));
    return fetch(model->table.matrix, copy->table, worker, err);
}
