#include "daemon/store/transfer.h"

#include "daemon/store/panels.h"
#include "proto/array.h"

enum { BLOCK_BYTES = 1 << 20 };

int64_t matrix_block_rows(int64_t width) {
    return power_of_two_below(MAX(BLOCK_BYTES / MAX(width, 1), PANEL_ROWS));
}

clmath_status wide_block_init(struct wide_block *block, int64_t rows, int64_t columns,
                              clmath_error *err) {
    const int64_t width = wide_row_bytes(columns), step = matrix_block_rows(width);
    *block = (struct wide_block){ .step = step, .rows = columns > 0 ? rows : 0 };
    block->panels = malloc((size_t)MAX(MIN(step, roundup(rows, PANEL_ROWS)) * width, 1));
    return ALLOCATED(block->panels, err);
}

bool wide_block_next(struct wide_block *block) {
    block->first += block->count;
    block->count = MIN(block->step, block->rows - block->first);
    return block->count > 0;
}

void wide_block_clear(struct wide_block *block) {
    free(block->panels);
}

/* ---- Chunks ---------------------------------------------------------------------------------- */

/* Some rows, and the panels in one buffer that hold them. */
struct chunk {
    int64_t most;        /* rows in its panels */
    int64_t done, count; /* rows of the transfer: before this chunk, and in it */
    int64_t lead;        /* rows of the first panel that come before */
    int64_t panels;
    struct buffer *buffer;
    size_t offset, bytes;
};

static struct chunk first_chunk(const struct matrix *matrix) {
    return (struct chunk){ 4 * matrix_block_rows(matrix_row_bytes(matrix)) };
}

/* Steps through `count` rows from `first` on. */
static bool next_chunk(const struct matrix *matrix, int64_t first, int64_t count,
                       struct chunk *chunk) {
    const int64_t width = matrix_row_bytes(matrix);
    const int64_t done = chunk->done + chunk->count, row = first + done;
    if (done == count || width == 0)
        return false;
    const int64_t lead = row % PANEL_ROWS, in_segment = row % matrix->segment_rows;
    const int64_t room = MIN(chunk->most - lead, matrix->segment_rows - in_segment);
    const int64_t rows = MIN(count - done, room);
    *chunk = (struct chunk){
        .most = chunk->most,
        .done = done,
        .count = rows,
        .lead = lead,
        .panels = howmany(lead + rows, PANEL_ROWS),
        .buffer = matrix->segments[row / matrix->segment_rows],
        .offset = (size_t)((in_segment - lead) * width),
        .bytes = (size_t)(roundup(lead + rows, PANEL_ROWS) * width),
    };
    return true;
}

static clmath_status receive(struct worker *worker, const struct chunk *chunk, void **staged,
                             clmath_error *err) {
    return queue_receive(worker_queue(worker), chunk->buffer, chunk->offset, chunk->bytes, staged,
                         err);
}

static clmath_status send_staged(struct worker *worker, const struct chunk *chunk,
                                 const void *staged, clmath_error *err) {
    return queue_send(worker_queue(worker), staged, chunk->bytes, chunk->buffer, chunk->offset,
                      err);
}

/* ---- Arrays ---------------------------------------------------------------------------------- */

/* Stages a chunk's panels with the rows that are not about to be written: earlier ones, and zeros
 * for the padding. */
static clmath_status stage_chunk(const struct matrix *matrix, struct queue *queue,
                                 const struct chunk *chunk, void **staged, clmath_error *err) {
    const size_t panel_bytes = (size_t)matrix->form.bytes;
    CLMATH_TRY(queue_stage(queue, chunk->bytes, staged, err));
    memset((char *)*staged + chunk->bytes - panel_bytes, 0, panel_bytes);
    if (chunk->lead == 0)
        return CLMATH_OK;
    return queue_receive(queue, chunk->buffer, chunk->offset, panel_bytes, staged, err);
}

/* For rows of another type than the matrix stores. They pass through wide panels. */
struct conversion {
    struct chunk chunk;
    double *wide, *scratch;
};

static void conversion_clear(struct conversion *it) {
    free(it->wide);
}

/* Leaves `wide` NULL where the rows can be copied as they are. Else that and `scratch` each have
 * room for a chunk's wide panels. */
static clmath_status conversion_init(struct conversion *it, const struct matrix *matrix,
                                     const clmath_array *rows, clmath_error *err) {
    it->chunk = first_chunk(matrix);
    if (rows->dtype == CLMATH_C128 ||
        panel_form_is_all(&matrix->form, storage_of_dtype(rows->dtype)))
        return CLMATH_OK;
    const int64_t columns = clmath_array_columns(rows);
    it->chunk.most = MIN(matrix_block_rows(wide_row_bytes(columns)),
                         roundup(clmath_array_rows(rows), PANEL_ROWS) + PANEL_ROWS);
    it->wide = malloc((size_t)(2 * it->chunk.most * wide_row_bytes(columns)));
    CLMATH_TRY(ALLOCATED(it->wide, err));
    it->scratch = it->wide + it->chunk.most * columns;
    return CLMATH_OK;
}

static void encode_chunk(const struct conversion *it, const struct matrix *matrix,
                         const clmath_array *rows, void *staged) {
    const struct chunk *chunk = &it->chunk;
    panels_widen(rows, chunk->done, chunk->count, it->wide, chunk->lead);
    if (chunk->lead > 0) {
        panels_decode(&matrix->form, matrix->places, staged, 1, it->scratch);
        for (int64_t i = 0; i < clmath_array_columns(rows) * PANEL_ROWS; i += PANEL_ROWS)
            memcpy(it->wide + i, it->scratch + i, (size_t)chunk->lead * sizeof(double));
    }
    panels_encode(&matrix->form, matrix->places, it->wide, chunk->panels, staged);
}

/* Returns the chunk's panels in the dtype of the rows. */
static void *decode_chunk(const struct conversion *it, const struct matrix *matrix,
                          const clmath_array *rows, const void *staged) {
    panels_decode(&matrix->form, matrix->places, staged, it->chunk.panels, it->wide);
    if (rows->dtype == CLMATH_F64)
        return it->wide;
    storage_encode(storage_of_dtype(rows->dtype), it->wide,
                   it->chunk.panels * PANEL_ROWS * clmath_array_columns(rows), it->scratch);
    return it->scratch;
}

clmath_status matrix_write(struct matrix *matrix, struct worker *worker, int64_t first,
                           const clmath_array *rows, clmath_error *err) {
    CLMATH_CLEANUP(conversion_clear) struct conversion it = { 0 };
    CLMATH_TRY(conversion_init(&it, matrix, rows, err));
    while (next_chunk(matrix, first, clmath_array_rows(rows), &it.chunk)) {
        void *staged;
        CLMATH_TRY(stage_chunk(matrix, worker_queue(worker), &it.chunk, &staged, err));
        if (it.wide)
            encode_chunk(&it, matrix, rows, staged);
        else
            panels_pack(rows, it.chunk.done, it.chunk.count, staged, it.chunk.lead);
        CLMATH_TRY(send_staged(worker, &it.chunk, staged, err));
    }
    return queue_finish(worker_queue(worker), err);
}

clmath_status matrix_read(const struct matrix *matrix, struct worker *worker, int64_t first,
                          const clmath_array *rows, clmath_error *err) {
    CLMATH_CLEANUP(conversion_clear) struct conversion it = { 0 };
    CLMATH_TRY(conversion_init(&it, matrix, rows, err));
    while (next_chunk(matrix, first, clmath_array_rows(rows), &it.chunk)) {
        void *staged;
        CLMATH_TRY(receive(worker, &it.chunk, &staged, err));
        panels_unpack(it.wide ? decode_chunk(&it, matrix, rows, staged) : staged, it.chunk.lead,
                      rows, it.chunk.done, it.chunk.count);
    }
    return CLMATH_OK;
}

/* ---- Panels ---------------------------------------------------------------------------------- */

static clmath_status write_panels(struct matrix *matrix, struct worker *worker, int64_t first,
                                  int64_t count, const void *panels, bool are_wide,
                                  clmath_error *err) {
    for (struct chunk it = first_chunk(matrix); next_chunk(matrix, first, count, &it);) {
        void *staged;
        CLMATH_TRY(queue_stage(worker_queue(worker), it.bytes, &staged, err));
        if (are_wide)
            panels_encode(&matrix->form, matrix->places,
                          (const double *)panels + it.done * clmath_array_columns(&matrix->type),
                          it.panels, staged);
        else
            memcpy(staged, (const char *)panels + it.done * matrix_row_bytes(matrix), it.bytes);
        CLMATH_TRY(send_staged(worker, &it, staged, err));
    }
    return queue_finish(worker_queue(worker), err);
}

static clmath_status read_panels(const struct matrix *matrix, struct worker *worker, int64_t first,
                                 int64_t count, void *panels, bool are_wide, clmath_error *err) {
    for (struct chunk it = first_chunk(matrix); next_chunk(matrix, first, count, &it);) {
        void *staged;
        CLMATH_TRY(receive(worker, &it, &staged, err));
        if (are_wide)
            panels_decode(&matrix->form, matrix->places, staged, it.panels,
                          (double *)panels + it.done * clmath_array_columns(&matrix->type));
        else
            memcpy((char *)panels + it.done * matrix_row_bytes(matrix), staged, it.bytes);
    }
    return CLMATH_OK;
}

clmath_status matrix_write_panels(struct matrix *matrix, struct worker *worker, int64_t first,
                                  int64_t count, const void *panels, clmath_error *err) {
    return write_panels(matrix, worker, first, count, panels, false, err);
}

clmath_status matrix_read_panels(const struct matrix *matrix, struct worker *worker, int64_t first,
                                 int64_t count, void *panels, clmath_error *err) {
    return read_panels(matrix, worker, first, count, panels, false, err);
}

clmath_status matrix_write_wide(struct matrix *matrix, struct worker *worker, int64_t first,
                                int64_t count, const double *wide, clmath_error *err) {
    return write_panels(matrix, worker, first, count, wide, true, err);
}

clmath_status matrix_read_wide(const struct matrix *matrix, struct worker *worker, int64_t first,
                               int64_t count, double *wide, clmath_error *err) {
    return read_panels(matrix, worker, first, count, wide, true, err);
}
