#include "daemon/store/matrix.h"

#include "daemon/store/panels.h"
#include "daemon/store/storage.h"
#include "proto/array.h"
#include "proto/wire.h"

enum { CHUNK_BYTES = 1 << 20 };

int64_t type_row_bytes(const clmath_array *type) {
    return clmath_array_columns(type) * (int64_t)clmath_dtype_size(type->dtype);
}

static int64_t padded_rows(const clmath_array *type) {
    return roundup(clmath_array_rows(type), PANEL_ROWS);
}

int64_t matrix_block_rows(int64_t width) {
    return power_of_two_below(MAX(CHUNK_BYTES / MAX(width, 1), PANEL_ROWS));
}

static int64_t choose_segment_rows(const clmath_array *type, int64_t max_buffer) {
    if (padded_rows(type) * type_row_bytes(type) <= max_buffer)
        return power_of_two_above(MAX(padded_rows(type), PANEL_ROWS));
    return power_of_two_below(MAX(max_buffer / type_row_bytes(type), PANEL_ROWS));
}

static clmath_status check_type(const clmath_array *type, const char *what, clmath_error *err) {
    if (type->rank > 2)
        return clmath_fail(err, CLMATH_E_SHAPE, "%s is %s, but at most 2 dimensions can be stored",
                           what, clmath_shape_text(type).text);
    if (clmath_array_columns(type) > CLMATH_MAX_COLUMNS)
        return clmath_fail(err, CLMATH_E_LIMIT, "%s has %" PRId64 " columns, and the limit is %d",
                           what, clmath_array_columns(type), CLMATH_MAX_COLUMNS);
    return CLMATH_OK;
}

clmath_status matrix_new(struct account *owner, const clmath_array *type, const char *what,
                         struct matrix **out, clmath_error *err) {
    clmath_array resident = *type;
    resident.dtype = clmath_dtype_resident(type->dtype);
    type = &resident;
    CLMATH_TRY(check_type(type, what, err));
    const uint64_t bytes = (uint64_t)(padded_rows(type) * type_row_bytes(type));
    const int64_t segment_rows =
        choose_segment_rows(type, (int64_t)device_facts(owner->engine->device)->max_buffer);
    struct arena *arena;
    CLMATH_TRY(arena_new(owner, bytes, what, &arena, err));

    const size_t segments = (size_t)(padded_rows(type) / segment_rows + 1);
    struct matrix *matrix = calloc(1, sizeof *matrix + segments * sizeof(struct buffer *));
    if (!matrix) {
        arena_free(arena);
        return out_of_memory(err);
    }
    matrix->references = 1;
    matrix->type = *type;
    matrix->type.data = NULL;
    matrix->serial = ++owner->engine->matrices_made;
    matrix->owner = owner;
    matrix->arena = arena;
    matrix->segment_rows = segment_rows;
    *out = matrix;
    return CLMATH_OK;
}

clmath_status matrix_new_sparse(struct account *owner, const clmath_array *type, const char *what,
                                struct matrix **out, clmath_error *err) {
    CLMATH_TRY(check_type(type, what, err));
    CLMATH_CLEANUP(clmath_freep) struct sparse *sparse = NULL;
    CLMATH_TRY(ALLOCATE(sparse, 1, err));
    CLMATH_TRY(sparse_init(sparse, type->shape[0], type->shape[1], owner->engine->device, err));
    CLMATH_TRY(matrix_new(owner, &(clmath_array){ .rank = 2 }, what, out, err));
    (*out)->type = *type;
    (*out)->sparse = CLMATH_TAKE(sparse);
    return CLMATH_OK;
}

struct matrix *matrix_ref(struct matrix *matrix) {
    if (matrix)
        matrix->references++;
    return matrix;
}

void matrix_unref(struct matrix *matrix) {
    if (!matrix || --matrix->references > 0)
        return;
    arena_free(matrix->arena);
    free(matrix->sparse);
    free(matrix);
}

clmath_status matrix_allocate(struct matrix *matrix, struct worker *worker, clmath_error *err) {
    const int64_t rows = padded_rows(&matrix->type);
    for (int64_t first = 0; first < rows; first += matrix->segment_rows) {
        const int64_t bytes =
            MIN(matrix->segment_rows, rows - first) * type_row_bytes(&matrix->type);
        CLMATH_TRY(arena_allocate(matrix->arena, worker, (size_t)bytes,
                                  &matrix->segments[first / matrix->segment_rows], err));
    }
    return CLMATH_OK;
}

struct buffer *matrix_locate(const struct matrix *matrix, int64_t row, int64_t *start) {
    *start = row % matrix->segment_rows * clmath_array_columns(&matrix->type);
    return matrix->segments[row / matrix->segment_rows];
}

/* Some rows, and the panels in one buffer that hold them. */
struct chunk {
    int64_t done, count; /* rows of the transfer: before this chunk, and in it */
    int64_t lead;        /* rows of the first panel that come before */
    struct buffer *buffer;
    size_t offset, bytes;
};

/* Starting from a chunk of zeros, steps through `count` rows from `first` on. */
static bool next_chunk(const struct matrix *matrix, int64_t first, int64_t count,
                       struct chunk *chunk) {
    const int64_t width = type_row_bytes(&matrix->type);
    const int64_t done = chunk->done + chunk->count, row = first + done;
    if (done == count || width == 0)
        return false;
    const int64_t lead = row % PANEL_ROWS, in_segment = row % matrix->segment_rows;
    const int64_t room =
        MIN(4 * matrix_block_rows(width) - lead, matrix->segment_rows - in_segment);
    const int64_t rows = MIN(count - done, room);
    *chunk = (struct chunk){
        .done = done,
        .count = rows,
        .lead = lead,
        .buffer = matrix->segments[row / matrix->segment_rows],
        .offset = (size_t)((in_segment - lead) * width),
        .bytes = (size_t)(roundup(lead + rows, PANEL_ROWS) * width),
    };
    return true;
}

/* Stages a chunk's panels with the rows that are not about to be written: earlier ones, and zeros
 * for the padding. */
static clmath_status stage_chunk(const struct matrix *matrix, struct queue *queue,
                                 const struct chunk *chunk, void **staged, clmath_error *err) {
    const size_t panel_bytes = (size_t)(PANEL_ROWS * type_row_bytes(&matrix->type));
    CLMATH_TRY(queue_stage(queue, chunk->bytes, staged, err));
    memset((char *)*staged + chunk->bytes - panel_bytes, 0, panel_bytes);
    if (chunk->lead == 0)
        return CLMATH_OK;
    return queue_receive(queue, chunk->buffer, chunk->offset, panel_bytes, staged, err);
}

clmath_status matrix_write(struct matrix *matrix, struct worker *worker, int64_t first,
                           const clmath_array *rows, clmath_error *err) {
    struct queue *queue = worker_queue(worker);
    CLMATH_CLEANUP(clmath_freep) char *values = NULL;
    clmath_array wide = *rows;
    if (rows->dtype != matrix->type.dtype) {
        wide.dtype = matrix->type.dtype;
        CLMATH_TRY(ALLOCATE(values, clmath_array_bytes(&wide), err));
        for (int64_t i = 0; i < clmath_array_count(rows); i++) {
            double value;
            storage_decode(storage_of_dtype(rows->dtype),
                           (const char *)rows->data + i * clmath_dtype_size(rows->dtype), 1,
                           &value);
            storage_encode(storage_of_dtype(wide.dtype), &value, 1,
                           values + i * clmath_dtype_size(wide.dtype));
        }
        wide.data = values;
        rows = &wide;
    }
    for (struct chunk chunk = { 0 }; next_chunk(matrix, first, clmath_array_rows(rows), &chunk);) {
        void *staged;
        CLMATH_TRY(stage_chunk(matrix, queue, &chunk, &staged, err));
        panels_pack(rows, chunk.done, chunk.count, staged, chunk.lead);
        CLMATH_TRY(queue_send(queue, staged, chunk.bytes, chunk.buffer, chunk.offset, err));
    }
    return queue_finish(queue, err);
}

clmath_status matrix_read(const struct matrix *matrix, struct worker *worker, int64_t first,
                          const clmath_array *rows, clmath_error *err) {
    for (struct chunk chunk = { 0 }; next_chunk(matrix, first, clmath_array_rows(rows), &chunk);) {
        void *staged;
        CLMATH_TRY(queue_receive(worker_queue(worker), chunk.buffer, chunk.offset, chunk.bytes,
                                 &staged, err));
        panels_unpack(staged, chunk.lead, rows, chunk.done, chunk.count);
    }
    return CLMATH_OK;
}

clmath_status matrix_write_panels(struct matrix *matrix, struct worker *worker, int64_t first,
                                  int64_t count, const void *panels, clmath_error *err) {
    struct queue *queue = worker_queue(worker);
    for (struct chunk chunk = { 0 }; next_chunk(matrix, first, count, &chunk);) {
        void *staged;
        CLMATH_TRY(queue_stage(queue, chunk.bytes, &staged, err));
        memcpy(staged, (const char *)panels + chunk.done * type_row_bytes(&matrix->type),
               chunk.bytes);
        CLMATH_TRY(queue_send(queue, staged, chunk.bytes, chunk.buffer, chunk.offset, err));
    }
    return queue_finish(queue, err);
}

clmath_status matrix_read_panels(const struct matrix *matrix, struct worker *worker, int64_t first,
                                 int64_t count, void *panels, clmath_error *err) {
    for (struct chunk chunk = { 0 }; next_chunk(matrix, first, count, &chunk);) {
        void *staged;
        CLMATH_TRY(queue_receive(worker_queue(worker), chunk.buffer, chunk.offset, chunk.bytes,
                                 &staged, err));
        memcpy((char *)panels + chunk.done * type_row_bytes(&matrix->type), staged, chunk.bytes);
    }
    return CLMATH_OK;
}
