#include "daemon/store/sparse.h"

#include "daemon/store/storage.h"
#include "proto/array.h"

/* So many items go through the staging memory at a time. */
enum { CHUNK_ITEMS = 1 << 18 };

void sparse_rows_clear(struct sparse_rows *rows) {
    free(rows->starts);
    free(rows->columns);
    free(rows->values);
    *rows = (struct sparse_rows){ 0 };
}

static size_t part_bytes(int64_t count, enum storage type) {
    return roundup((size_t)count * STORAGE_BYTES(type), SPARSE_ALIGNMENT);
}

/* Places the parts, given their lengths and types. */
static clmath_status lay_out(struct sparse *sparse, const struct device *device,
                             clmath_error *err) {
    sparse->columns_at = part_bytes(sparse->rows + 1, AS_I32);
    sparse->values_at = sparse->columns_at + part_bytes(sparse->entries, sparse->column_type);
    sparse->bytes = sparse->values_at +
                    (sparse->has_values ? part_bytes(sparse->entries, sparse->value_type) : 0);
    const uint64_t largest = device_facts(device)->max_buffer;
    if (sparse->bytes > largest)
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "the sparse matrix takes at least %s, and the limit is the device's "
                           "largest buffer of %s",
                           clmath_size_text(sparse->bytes).text, clmath_size_text(largest).text);
    return CLMATH_OK;
}

clmath_status sparse_init(struct sparse *sparse, int64_t rows, int64_t columns,
                          const struct device *device, clmath_error *err) {
    *sparse = (struct sparse){ .rows = rows,
                               .columns = columns,
                               .column_type = columns <= UINT16_MAX + 1 ? AS_U16 : AS_I32 };
    return lay_out(sparse, device, err);
}

/* ---- Writing --------------------------------------------------------------------------------- */

/* One of the three, and what it is on the host: either integers or doubles. */
struct part {
    size_t offset;
    enum storage type;
    int32_t *integers;
    double *doubles;
};

static void encode(const struct part *part, int64_t first, int64_t count, void *to) {
    if (part->doubles)
        storage_encode(part->type, part->doubles + first, count, to);
    else if (part->type == AS_I32)
        memcpy(to, part->integers + first, (size_t)count * sizeof(int32_t));
    else
        for (int64_t i = 0; i < count; i++)
            ((uint16_t *)to)[i] = (uint16_t)part->integers[first + i];
}

static clmath_status write_part(struct sparse *sparse, struct part part, int64_t total,
                                struct worker *worker, clmath_error *err) {
    struct queue *queue = worker_queue(worker);
    for (int64_t first = 0; first < total; first += CHUNK_ITEMS) {
        const int64_t count = MIN(total - first, CHUNK_ITEMS);
        const size_t bytes = part_bytes(count, part.type);
        void *staged;
        CLMATH_TRY(worker_pause(worker, err));
        CLMATH_TRY(queue_stage(queue, bytes, &staged, err));
        memset((char *)staged + bytes - SPARSE_ALIGNMENT, 0, SPARSE_ALIGNMENT);
        encode(&part, first, count, staged);
        digest_add(&sparse->digest, staged, bytes);
        CLMATH_TRY(queue_send(queue, staged, bytes, sparse->buffer, part.offset, err));
        part.offset += bytes;
    }
    return queue_finish(queue, err);
}

static clmath_status choose_value_type(struct sparse *sparse, const double *values,
                                       struct worker *worker, clmath_error *err) {
    storage_set set = ANY_STORAGE;
    for (int64_t first = 0; values && first < sparse->entries; first += CHUNK_ITEMS) {
        CLMATH_TRY(worker_pause(worker, err));
        set = storage_narrow_down(set, values + first, MIN(sparse->entries - first, CHUNK_ITEMS));
    }
    sparse->has_values = values;
    sparse->value_type = storage_best(set);
    return CLMATH_OK;
}

clmath_status sparse_write(struct sparse *sparse, const struct sparse_rows *rows,
                           struct arena *arena, const struct device *device, struct worker *worker,
                           clmath_error *err) {
    const int64_t entries = sparse->entries = rows->starts[rows->count];
    CLMATH_TRY(choose_value_type(sparse, rows->values, worker, err));
    CLMATH_TRY(lay_out(sparse, device, err));
    arena_skip_zeroing(arena);
    CLMATH_TRY(arena_allocate(arena, worker, sparse->bytes, &sparse->buffer, err));

    const int64_t facts[] = { sparse->rows, sparse->columns, sparse->value_type };
    digest_add(&sparse->digest, facts, sizeof facts);
    const struct part starts = { 0, AS_I32, rows->starts };
    const struct part columns = { sparse->columns_at, sparse->column_type, rows->columns };
    const struct part values = { sparse->values_at, sparse->value_type, .doubles = rows->values };
    CLMATH_TRY(write_part(sparse, starts, sparse->rows + 1, worker, err));
    CLMATH_TRY(write_part(sparse, columns, entries, worker, err));
    return values.doubles ? write_part(sparse, values, entries, worker, err) : CLMATH_OK;
}

/* ---- Reading --------------------------------------------------------------------------------- */

static void decode(const struct part *part, const void *from, int64_t first, int64_t count) {
    if (part->doubles)
        storage_decode(part->type, from, count, part->doubles + first);
    else if (part->type == AS_I32)
        memcpy(part->integers + first, from, (size_t)count * sizeof(int32_t));
    else
        for (int64_t i = 0; i < count; i++)
            part->integers[first + i] = ((const uint16_t *)from)[i];
}

/* Reads `total` items, from item `skipped` on. */
static clmath_status read_part(const struct sparse *sparse, struct part part, int64_t skipped,
                               int64_t total, struct worker *worker, clmath_error *err) {
    const size_t size = STORAGE_BYTES(part.type);
    for (int64_t first = 0; first < total; first += CHUNK_ITEMS) {
        const int64_t count = MIN(total - first, CHUNK_ITEMS);
        void *staged;
        CLMATH_TRY(queue_receive(worker_queue(worker), sparse->buffer,
                                 part.offset + (size_t)(skipped + first) * size,
                                 (size_t)count * size, &staged, err));
        decode(&part, staged, first, count);
    }
    return CLMATH_OK;
}

/* `array` is the address of a pointer. */
static clmath_status resize(void *array, int64_t count, size_t size, clmath_error *err) {
    void *resized = reallocarray(*(void **)array, (size_t)MAX(count, 1), size);
    CLMATH_TRY(ALLOCATED(resized, err));
    *(void **)array = resized;
    return CLMATH_OK;
}

clmath_status sparse_read(const struct sparse *sparse, struct worker *worker, int64_t first,
                          int64_t count, struct sparse_rows *rows, clmath_error *err) {
    rows->count = count;
    CLMATH_TRY(resize(&rows->starts, count + 1, sizeof *rows->starts, err));
    const struct part starts = { 0, AS_I32, rows->starts };
    CLMATH_TRY(read_part(sparse, starts, first, count + 1, worker, err));
    const int32_t skipped = rows->starts[0], entries = rows->starts[count] - skipped;
    for (int64_t row = 0; row <= count; row++)
        rows->starts[row] -= skipped;

    CLMATH_TRY(resize(&rows->columns, entries, sizeof *rows->columns, err));
    const struct part columns = { sparse->columns_at, sparse->column_type, rows->columns };
    CLMATH_TRY(read_part(sparse, columns, skipped, entries, worker, err));
    if (!sparse->has_values)
        return CLMATH_OK;
    CLMATH_TRY(resize(&rows->values, entries, sizeof *rows->values, err));
    const struct part values = { sparse->values_at, sparse->value_type, .doubles = rows->values };
    return read_part(sparse, values, skipped, entries, worker, err);
}

clmath_status sparse_read_dense(const struct sparse *sparse, struct worker *worker, int64_t first,
                                const clmath_array *into, clmath_error *err) {
    const int64_t total = clmath_array_rows(into);
    if (total == 0 || sparse->columns == 0)
        return CLMATH_OK;
    char *data = (char *)into->data; /* not aligned */
    memset(data, 0, clmath_array_bytes(into));
    CLMATH_CLEANUP(sparse_rows_clear) struct sparse_rows rows = { 0 };
    const int64_t step = howmany(CHUNK_ITEMS, sparse->columns);
    for (int64_t done = 0; done < total; done += step) {
        CLMATH_TRY(sparse_read(sparse, worker, first + done, MIN(total - done, step), &rows, err));
        for (int64_t row = 0; row < rows.count; row++)
            for (int32_t at = rows.starts[row]; at < rows.starts[row + 1]; at++) {
                const double value = rows.values ? rows.values[at] : 1;
                const size_t place = (size_t)(rows.columns[at] * total + done + row);
                memcpy(data + place * sizeof value, &value, sizeof value);
            }
    }
    return CLMATH_OK;
}

clmath_array sparse_part_type(const struct sparse *sparse, enum sparse_part which) {
    return (clmath_array){
        .dtype = which == SPARSE_VALUES ? CLMATH_F64 : CLMATH_I32,
        .rank = 1,
        .shape = { which == SPARSE_STARTS ? sparse->rows + 1 : sparse->entries },
    };
}

clmath_status sparse_read_part(const struct sparse *sparse, enum sparse_part which,
                               struct worker *worker, int64_t first, const clmath_array *into,
                               clmath_error *err) {
    const int64_t count = into->shape[0];
    if (count == 0)
        return CLMATH_OK;
    CLMATH_CLEANUP(clmath_freep) void *aligned = malloc(clmath_array_bytes(into));
    CLMATH_TRY(ALLOCATED(aligned, err));
    const struct part parts[SPARSE_PARTS] = {
        { 0, AS_I32, aligned },
        { sparse->columns_at, sparse->column_type, aligned },
        { sparse->values_at, sparse->value_type, .doubles = aligned },
    };
    if (which != SPARSE_VALUES || sparse->has_values)
        CLMATH_TRY(read_part(sparse, parts[which], first, count, worker, err));
    else
        for (int64_t i = 0; i < count; i++)
            parts[which].doubles[i] = 1;
    memcpy((void *)into->data, aligned, clmath_array_bytes(into));
    return CLMATH_OK;
}

clmath_status sparse_copy(const struct sparse *sparse, struct worker *worker, size_t offset,
                          size_t bytes, void *into, clmath_error *err) {
    for (size_t done = 0, some; done < bytes; done += some) {
        some = MIN(bytes - done, CHUNK_ITEMS * sizeof(double));
        void *staged;
        CLMATH_TRY(
            queue_receive(worker_queue(worker), sparse->buffer, offset + done, some, &staged, err));
        memcpy((char *)into + done, staged, some);
    }
    return CLMATH_OK;
}
