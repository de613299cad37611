#include "daemon/pass/opencl/strips.h"

enum {
    STREAM_SUMS = 16,    /* that a thread of the last step adds, if the streams suffice */
    WORD_ALIGNMENT = 64, /* in bytes: a pack of doubles */
};

/* Entries that are sorted by their result. */
struct sorted {
    struct clmath_buffer inputs, values, runs;
};

struct run {
    int32_t result, end;
};

struct builder {
    const struct design *design;
    const struct plan *plan;
    struct row_reader reader;
    int64_t first;          /* of the span */
    struct sorted lists[2]; /* of ones, and with values */
    int32_t *counts;        /* for each key; zeros between uses */
    uint64_t *seen;         /* a bit for each key; the same */
    struct clmath_buffer index, parts;
    struct clmath_buffer results; /* that each sum belongs to: a key, or after those a row */
};

#define ITEMS(buffer, type) ((type *)(buffer).data)
#define ITEM_COUNT(buffer, type) ((int64_t)((buffer).size / sizeof(type)))

static void builder_clear(struct builder *it) {
    row_reader_clear(&it->reader);
    for (size_t i = 0; i < COUNT_OF(it->lists); i++) {
        clmath_buffer_release(&it->lists[i].inputs);
        clmath_buffer_release(&it->lists[i].values);
        clmath_buffer_release(&it->lists[i].runs);
    }
    free(it->counts);
    free(it->seen);
    clmath_buffer_release(&it->index);
    clmath_buffer_release(&it->parts);
    clmath_buffer_release(&it->results);
}

/* Makes room for so many more bytes, without taking them. */
static clmath_status make_room(struct clmath_buffer *buffer, size_t bytes, clmath_error *err) {
    const size_t size = buffer->size + bytes + WORD_ALIGNMENT;
    return ALLOCATED(size <= buffer->capacity || clmath_buffer_reserve(buffer, 2 * size), err);
}

/* Takes zeroed room in the index, and tells its place. Earlier pointers into it no longer hold. */
static clmath_status add_to_index(struct builder *it, size_t bytes, int *place, clmath_error *err) {
    bytes = roundup(bytes, WORD_ALIGNMENT);
    if (it->index.size + bytes >
        MIN(it->design->target->facts->max_buffer, (uint64_t)INT32_MAX * 4))
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "the rows from %" PRId64 " on have too many entries for the device's "
                           "largest buffer; mix them with the emptier rows",
                           it->first + 1);
    CLMATH_TRY(make_room(&it->index, bytes, err));
    memset(it->index.data + it->index.size, 0, bytes);
    *place = (int)(it->index.size / sizeof(int));
    it->index.size += bytes;
    return CLMATH_OK;
}

static clmath_status copy_to_index(struct builder *it, const struct clmath_buffer *bytes,
                                   int *place, clmath_error *err) {
    CLMATH_TRY(add_to_index(it, bytes->size, place, err));
    if (bytes->size > 0)
        memcpy(ITEMS(it->index, int) + *place, bytes->data, bytes->size);
    return CLMATH_OK;
}

/* ---- Sorting --------------------------------------------------------------------------------- */

static clmath_status make_room_for(struct sorted *list, const struct sparse_rows *rows,
                                   clmath_error *err) {
    const size_t entries = (size_t)rows->starts[rows->count];
    CLMATH_TRY(make_room(&list->inputs, entries * sizeof(uint16_t), err));
    CLMATH_TRY(make_room(&list->values, rows->values ? entries * sizeof(double) : 0, err));
    return make_room(&list->runs, entries * sizeof(struct run), err);
}

static void add_run(struct sorted *list, int64_t result, int32_t count, bool has_values) {
    list->inputs.size += (size_t)count * sizeof(uint16_t);
    list->values.size += has_values ? (size_t)count * sizeof(double) : 0;
    struct run *runs = ITEMS(list->runs, struct run);
    runs[ITEM_COUNT(list->runs, struct run)] =
        (struct run){ (int32_t)result, (int32_t)ITEM_COUNT(list->inputs, uint16_t) };
    list->runs.size += sizeof(struct run);
}

/* A counting sort, which keeps each key's rows in order. */
static clmath_status sort_by_key(struct builder *it, const struct block *block,
                                 const struct sparse_rows *rows, clmath_error *err) {
    struct sorted *list = &it->lists[rows->values != NULL];
    const int32_t *keys = rows->columns, *starts = rows->starts;
    int32_t *counts = it->counts;
    CLMATH_TRY(make_room_for(list, rows, err));
    for (int32_t i = 0; i < starts[rows->count]; i++) {
        counts[keys[i]]++;
        it->seen[keys[i] / 64] |= (uint64_t)1 << keys[i] % 64;
    }

    const int64_t first_run = ITEM_COUNT(list->runs, struct run);
    for (int64_t word = 0; word < howmany(block_keys(block), 64); word++)
        for (uint64_t *bits = &it->seen[word]; *bits; *bits &= *bits - 1) {
            const int64_t key = word * 64 + __builtin_ctzll(*bits);
            const int32_t start = (int32_t)ITEM_COUNT(list->inputs, uint16_t);
            add_run(list, block->first_key + key, counts[key], rows->values);
            counts[key] = start;
        }

    for (int64_t row = 0; row < rows->count; row++)
        for (int32_t i = starts[row]; i < starts[row + 1]; i++) {
            const int32_t at = counts[keys[i]]++;
            ITEMS(list->inputs, uint16_t)[at] = (uint16_t)INPUT_PLACE(row);
            if (rows->values)
                ITEMS(list->values, double)[at] = rows->values[i];
        }
    for (int64_t run = first_run; run < ITEM_COUNT(list->runs, struct run); run++)
        counts[ITEMS(list->runs, struct run)[run].result - block->first_key] = 0;
    return CLMATH_OK;
}

/* Takes the entries of some columns, which are in order already. */
static clmath_status sort_by_row(struct builder *it, const struct sparse_rows *rows, int32_t first,
                                 int32_t count, clmath_error *err) {
    struct sorted *list = &it->lists[rows->values != NULL];
    const int64_t first_result = it->design->layout.keyed_slots + it->reader.first - it->first;
    CLMATH_TRY(make_room_for(list, rows, err));
    uint16_t *inputs = ITEMS(list->inputs, uint16_t);
    for (int64_t row = 0; row < rows->count; row++) {
        const int64_t at = ITEM_COUNT(list->inputs, uint16_t);
        int32_t start = rows->starts[row], end = rows->starts[row + 1];
        while (start < end && rows->columns[start] < first)
            start++;
        while (start < end && rows->columns[end - 1] >= first + count)
            end--;
        for (int32_t i = start; i < end; i++)
            inputs[at + i - start] = (uint16_t)INPUT_PLACE(rows->columns[i] - first);
        if (rows->values)
            memcpy(ITEMS(list->values, double) + at, rows->values + start,
                   (size_t)(end - start) * sizeof(double));
        if (start < end)
            add_run(list, first_result + row, end - start, rows->values);
    }
    return CLMATH_OK;
}

/* ---- Dealing entries to threads -------------------------------------------------------------- */

/* Each thread's sums begin a pair. */
static int32_t complete_pair(struct builder *it, int32_t sums) {
    if (sums % 2)
        ITEMS(it->results, int32_t)[sums++] = NOWHERE;
    return sums;
}

/* A sum ends with its run, or with its thread's share. */
static clmath_status mark_sums(struct builder *it, struct sorted *sorted,
                               const struct entry_list *list, clmath_error *err) {
    const int64_t runs = ITEM_COUNT(sorted->runs, struct run);
    const int32_t share = list->packs * PACK_ENTRIES;
    CLMATH_TRY(make_room(&it->results, (size_t)(runs + 2 * list->threads) * sizeof(int32_t), err));
    int *firsts = ITEMS(it->index, int) + list->firsts;
    int32_t sums = (int32_t)ITEM_COUNT(it->results, int32_t), done = 0, share_end = 0;
    for (const struct run *run = ITEMS(sorted->runs, struct run), *end = run + runs; run < end;
         run++)
        while (done < run->end) {
            if (done == share_end) {
                sums = complete_pair(it, sums);
                *firsts++ = sums;
                share_end += share;
            }
            done = MIN(run->end, share_end);
            ITEMS(sorted->inputs, uint16_t)[done - 1] |= ENDS_SUM;
            ITEMS(it->results, int32_t)[sums++] = run->result;
        }
    it->results.size = (size_t)complete_pair(it, sums) * sizeof(int32_t);
    return CLMATH_OK;
}

/* The entries after the last end no sum, so they count for nothing. */
static void deal_packs(struct builder *it, const struct sorted *sorted,
                       const struct entry_list *list) {
    const int64_t count = ITEM_COUNT(sorted->inputs, uint16_t);
    uint16_t *entries = (uint16_t *)(ITEMS(it->index, int) + list->entries);
    char *values = (char *)(ITEMS(it->index, int) + list->values);
    for (int64_t thread = 0, from = 0; thread < list->threads; thread++)
        for (int64_t pack = 0; pack < list->packs && from < count; pack++, from += PACK_ENTRIES) {
            const int64_t to = (pack * list->threads + thread) * PACK_ENTRIES;
            const int64_t some = MIN(count - from, PACK_ENTRIES);
            memcpy(entries + to, ITEMS(sorted->inputs, uint16_t) + from,
                   (size_t)some * sizeof *entries);
            if (list->value_type != FIELD_SAME)
                storage_encode(list->value_type, ITEMS(sorted->values, double) + from, some,
                               values + to * STORAGE_BYTES(list->value_type));
        }
}

/* A thread's packs follow each other, and so do the sums of a key that has many. So where one key
 * has much of the span, fewer threads take more packs each. */
static int choose_packs(const struct builder *it, const struct sorted *sorted) {
    enum { LEAST_PACKS = 2, MOST_PACKS = 8, BALANCE = 4096 };
    const struct plan *plan = it->plan;
    const struct run *runs = ITEMS(sorted->runs, struct run);
    int64_t longest = 0;
    for (int64_t i = 0; i < ITEM_COUNT(sorted->runs, struct run); i++)
        longest = MAX(longest, runs[i].end - (i > 0 ? runs[i - 1].end : 0));
    const int64_t in_span = longest * howmany(plan->plane_rows, plan->strips.rows);
    const int64_t packs =
        howmany(ITEM_COUNT(sorted->inputs, uint16_t), (int64_t)plan->strips.threads * PACK_ENTRIES);
    const int64_t for_sums =
        plan->sorted_by ? 0 : MIN((int64_t)sqrt((double)in_span / BALANCE), MOST_PACKS);
    return (int)MAX(MAX(packs, for_sums), LEAST_PACKS);
}

static clmath_status add_list(struct builder *it, struct sorted *sorted, struct entry_list *list,
                              clmath_error *err) {
    const int64_t count = ITEM_COUNT(sorted->inputs, uint16_t);
    const int packs = choose_packs(it, sorted);
    *list = (struct entry_list){ .threads = (int)howmany(count, packs * PACK_ENTRIES),
                                 .packs = packs,
                                 .value_type = FIELD_SAME };
    const size_t room = (size_t)list->threads * (size_t)packs * PACK_ENTRIES;
    if (sorted->values.size > 0) {
        list->value_type = storage_best(
            storage_narrow_down(ONLY_DOUBLES | 1 << AS_F32, ITEMS(sorted->values, double), count));
        CLMATH_TRY(add_to_index(it, room * STORAGE_BYTES(list->value_type), &list->values, err));
    }
    CLMATH_TRY(add_to_index(it, (size_t)list->threads * sizeof(int), &list->firsts, err));
    CLMATH_TRY(add_to_index(it, room * sizeof(uint16_t), &list->entries, err));
    CLMATH_TRY(mark_sums(it, sorted, list, err));
    deal_packs(it, sorted, list);
    sorted->inputs.size = sorted->values.size = sorted->runs.size = 0;
    return CLMATH_OK;
}

/* Of all that has been sorted since the last. */
static clmath_status add_part(struct builder *it, int64_t first, int64_t count, clmath_error *err) {
    struct strip_part part = { (int)first, (int)count };
    CLMATH_TRY(add_list(it, &it->lists[0], &part.ones, err));
    CLMATH_TRY(add_list(it, &it->lists[1], &part.others, err));
    return ALLOCATED(clmath_buffer_append(&it->parts, &part, sizeof part), err);
}

static clmath_status add_forward_parts(struct builder *it, const struct block *block,
                                       const struct sparse_rows *rows, clmath_error *err) {
    const int parts = it->plan->strips.forward_parts;
    for (int part = 0; part < parts; part++) {
        const int32_t first = (int32_t)(block->levels * part / parts);
        const int32_t count = (int32_t)(block->levels * (part + 1) / parts) - first;
        CLMATH_TRY(sort_by_row(it, rows, first, count, err));
        CLMATH_TRY(add_part(it, block->first_key + first, count, err));
    }
    return CLMATH_OK;
}

/* The sparse block comes before all others, so the lists are still empty for its forward parts. */
static clmath_status add_strip(struct builder *it, struct worker *worker, clmath_error *err) {
    const struct design *design = it->design;
    const struct shape *shape = &design->shape;
    const struct sparse_rows *rows;
    FOR_EACH_DESIGN_BLOCK (block, design) {
        if (!block->kind->read || block->kind->lookup_values > 0)
            continue;
        CLMATH_TRY(block->kind->read(block, &it->reader, 0, &rows, worker, err));
        if (block == design->sparse)
            CLMATH_TRY(add_forward_parts(it, block, rows, err));
        CLMATH_TRY(sort_by_key(it, block, rows, err));
    }
    if (shape->has_sparse || shape_level_terms(shape) > 0)
        CLMATH_TRY(add_part(it, it->plan->planes.d_eta, 0, err));

    int64_t plane = it->plan->planes.d_parameter + shape->family->parameter_count;
    FOR_EACH_DESIGN_BLOCK (block, design)
        for (int i = 0; i < block->kind->lookup_derivatives; i++) {
            CLMATH_TRY(block->kind->read(block, &it->reader, i, &rows, worker, err));
            CLMATH_TRY(sort_by_key(it, block, rows, err));
            CLMATH_TRY(add_part(it, plane++, 0, err));
        }
    return CLMATH_OK;
}

/* ---- The last step --------------------------------------------------------------------------- */

/* Another counting sort. It leaves each start where the next was, so it begins one further on. */
static clmath_status index_sums(struct builder *it, int64_t result_count, struct strips *strips,
                                clmath_error *err) {
    const int32_t *results = ITEMS(it->results, int32_t);
    strips->sums = (int)ITEM_COUNT(it->results, int32_t);
    CLMATH_TRY(add_to_index(it, (size_t)(result_count + 2) * sizeof(int), &strips->starts, err));
    CLMATH_TRY(add_to_index(it, it->results.size, &strips->sources, err));
    int *starts = ITEMS(it->index, int) + strips->starts;
    int *sources = ITEMS(it->index, int) + strips->sources;
    for (int sum = 0; sum < strips->sums; sum++)
        starts[results[sum] + 2] += results[sum] != NOWHERE;
    for (int64_t result = 0; result < result_count; result++)
        starts[result + 2] += starts[result + 1];
    for (int sum = 0; sum < strips->sums; sum++)
        if (results[sum] != NOWHERE)
            sources[starts[results[sum] + 1]++] = sum;
    return CLMATH_OK;
}

/* As many keys as leave each of them streams enough. */
static struct sum_task next_task(const int *starts, int first, int keys, int threads) {
    struct sum_task task = { first, 0, 1 };
    for (; first + task.count < keys; task.count++) {
        const int sums = starts[first + task.count + 1] - starts[first + task.count];
        const int wanted = (int)MIN(power_of_two_above(howmany(sums, STREAM_SUMS)), threads);
        if ((task.count + 1) * MAX(task.streams, wanted) > threads)
            break;
        task.streams = MAX(task.streams, wanted);
    }
    task.streams = (int)power_of_two_below(threads / MAX(task.count, 1));
    return task;
}

static clmath_status add_tasks(struct builder *it, struct strips *strips, clmath_error *err) {
    const int keys = (int)it->design->layout.keyed_slots, threads = sum_threads(it->design->target);
    CLMATH_CLEANUP(clmath_buffer_release) struct clmath_buffer tasks = { 0 };
    for (struct sum_task task = { 0 }; task.first + task.count < keys; strips->task_count++) {
        task = next_task(ITEMS(it->index, int) + strips->starts, task.first + task.count, keys,
                         threads);
        CLMATH_TRY(ALLOCATED(clmath_buffer_append(&tasks, &task, sizeof task), err));
    }
    return copy_to_index(it, &tasks, &strips->tasks, err);
}

/* ---- A span ---------------------------------------------------------------------------------- */

static clmath_status index_span(struct builder *it, struct strips *strips, struct worker *worker,
                                clmath_error *err) {
    const int64_t rows = MIN(it->plan->span_rows, it->design->shape.rows - it->first);
    it->parts.size = it->results.size = 0;
    for (int64_t row = 0; row < rows; row += strips->rows) {
        CLMATH_TRY(row_reader_seek(&it->reader, it->first + row, MIN(strips->rows, rows - row),
                                   worker, err));
        CLMATH_TRY(add_strip(it, worker, err));
    }
    strips->forward_parts = it->plan->strips.forward_parts;
    strips->backward_parts =
        (int)(ITEM_COUNT(it->parts, struct strip_part) / howmany(rows, strips->rows)) -
        strips->forward_parts;
    CLMATH_TRY(copy_to_index(it, &it->parts, &strips->parts, err));
    CLMATH_TRY(index_sums(it, it->design->layout.keyed_slots + (strips->forward_parts ? rows : 0),
                          strips, err));
    return add_tasks(it, strips, err);
}

static clmath_status load_span(struct builder *it, struct span_index *span, struct arena *arena,
                               struct worker *worker, clmath_error *err) {
    const int terms = shape_level_terms(&it->design->shape);
    it->index.size = 0;
    CLMATH_TRY(
        add_to_index(it, (size_t)MAX(terms, 1) * sizeof(struct level_term), &(int){ 0 }, err));
    design_level_terms(it->design, ITEMS(it->index, struct level_term));
    span->strips.rows = it->plan->strips.rows;
    if (it->plan->sums_keys)
        CLMATH_TRY(index_span(it, &span->strips, worker, err));
    CLMATH_TRY(arena_allocate(arena, worker, it->index.size, &span->buffer, err));
    return queue_write(worker_queue(worker), it->index.data, it->index.size, span->buffer, err);
}

clmath_status strip_index_load(struct strip_index *index, const struct design *design,
                               const struct matrix *table, const struct plan *plan,
                               struct arena *arena, struct worker *worker, clmath_error *err) {
    if (!design_has_keys(design) || design->shape.rows == 0)
        return CLMATH_OK;
    const int64_t spans = plan->sums_keys ? howmany(design->shape.rows, plan->span_rows) : 1;
    const int64_t keys = plan->sums_keys ? design->layout.keyed_slots : 0;
    CLMATH_CLEANUP(builder_clear) struct builder builder = { design, plan };
    CLMATH_TRY(row_reader_init(&builder.reader, &design->table,
                               MIN(plan->strips.rows, design->shape.rows), err));
    builder.reader.matrix = table;
    CLMATH_TRY(ALLOCATE(builder.counts, keys, err));
    CLMATH_TRY(ALLOCATE(builder.seen, howmany(keys, 64), err));
    CLMATH_TRY(ALLOCATE(index->spans, spans, err));
    for (int64_t i = 0; i < spans; i++, builder.first += plan->span_rows) {
        CLMATH_TRY(load_span(&builder, &index->spans[i], arena, worker, err));
        index->sums = MAX(index->sums, index->spans[i].strips.sums);
    }
    return CLMATH_OK;
}
