#include "daemon/pass/opencl/sorted_rows.h"

#include "daemon/store/transfer.h"

clmath_status sorted_rows_reserve(struct sorted_rows *it, const struct design *design,
                                  clmath_error *err) {
    const char *what = "the model's sorted copy of its rows";
    const struct matrix *x = design->blocks->matrix, *table = design->table.matrix;
    const clmath_array numbers = { .rank = 1,
                                   .dtype = CLMATH_I32,
                                   .shape = { design->shape.rows } };
    const struct panel_form whole = panel_form_of((int[STORAGE_TYPES]){ [AS_I32] = 1 });
    if (family_is_users(design->shape.family))
        CLMATH_TRY(matrix_new_in_form(design->owner, &numbers, &whole, what, &it->origins, err));
    if (!design->shape.repeats_x)
        CLMATH_TRY(matrix_new_in_form(design->owner, &x->type, &x->form, what, &it->x, err));
    return matrix_new_in_form(design->owner, &table->type, &table->form, what, &it->table, err);
}

void sorted_rows_clear(struct sorted_rows *it) {
    matrix_unref(it->x);
    matrix_unref(it->table);
    matrix_unref(it->origins);
}

/* The span in hand, and the room in which it is sorted. */
struct sorter {
    const struct design *design;
    struct worker *worker;
    int64_t first, rows;
    int32_t *places; /* to which its rows go */
    uint8_t *panels; /* of a matrix, sorted */
    struct column {
        int offset, bytes;
    } * columns;
    int column_count;
};

static void sorter_clear(struct sorter *it) {
    free(it->places);
    free(it->panels);
    free(it->columns);
}

/* A counting sort, which keeps each level's rows in order. */
static clmath_status find_places(const struct sorter *it, const struct block *term,
                                 clmath_error *err) {
    const struct row_table *table = &it->design->table;
    const int64_t step = matrix_block_rows(table->row_bytes + (int64_t)sizeof(double));
    CLMATH_CLEANUP(row_reader_clear) struct row_reader reader = { 0 };
    CLMATH_CLEANUP(clmath_freep) int32_t *starts = NULL;
    CLMATH_TRY(row_reader_init(&reader, table, step, err));
    CLMATH_TRY(ALLOCATE(starts, term->levels + 2, err));
    for (int64_t done = 0; done < it->rows; done += step) {
        CLMATH_TRY(row_reader_seek(&reader, it->first + done, MIN(step, it->rows - done),
                                   it->worker, err));
        row_table_unpack(table, table->fields[term->key_field], reader.panels, reader.count,
                         reader.levels);
        for (int64_t row = 0; row < reader.count; row++) {
            it->places[done + row] = (int32_t)reader.levels[row];
            starts[it->places[done + row] + 1]++;
        }
    }
    for (int64_t level = 0; level < term->levels; level++)
        starts[level + 1] += starts[level];
    for (int64_t row = 0; row < it->rows; row++)
        it->places[row] = starts[it->places[row]]++;
    return CLMATH_OK;
}

static void move_row(const struct sorter *it, const uint8_t *from, int64_t from_lane, uint8_t *to,
                     int64_t to_lane) {
    for (const struct column *c = it->columns; c < it->columns + it->column_count; c++) {
#define MOVE(bytes)                                                                                \
    memcpy(to + c->offset + to_lane * (bytes), from + c->offset + from_lane * (bytes), bytes)
        if (c->bytes == 8)
            MOVE(8);
        else if (c->bytes == 4)
            MOVE(4);
        else if (c->bytes == 2)
            MOVE(2);
        else
            MOVE(1);
#undef MOVE
    }
}

/* The padding is zeros, which no strip visits. */
static clmath_status sort_matrix(const struct sorter *it, const struct matrix *from,
                                 struct matrix *to, clmath_error *err) {
    const int64_t bytes = from->form.bytes, step = matrix_block_rows(bytes / PANEL_ROWS);
    CLMATH_CLEANUP(clmath_freep) uint8_t *block = NULL;
    CLMATH_TRY(ALLOCATE(block, step / PANEL_ROWS * bytes, err));
    memset(it->panels + (it->rows - 1) / PANEL_ROWS * bytes, 0, (size_t)bytes);
    for (int64_t done = 0; done < it->rows; done += step) {
        const int64_t count = MIN(step, it->rows - done);
        CLMATH_TRY(worker_pause(it->worker, err));
        CLMATH_TRY(matrix_read_panels(from, it->worker, it->first + done, count, block, err));
        for (int64_t row = 0; row < count; row++) {
            const int64_t place = it->places[done + row];
            move_row(it, block + row / PANEL_ROWS * bytes, row % PANEL_ROWS,
                     it->panels + place / PANEL_ROWS * bytes, place % PANEL_ROWS);
        }
    }
    for (int64_t done = 0; done < it->rows; done += 4 * step) {
        CLMATH_TRY(worker_pause(it->worker, err));
        CLMATH_TRY(matrix_write_panels(to, it->worker, it->first + done,
                                       MIN(4 * step, it->rows - done),
                                       it->panels + done / PANEL_ROWS * bytes, err));
    }
    return CLMATH_OK;
}

static clmath_status write_origins(const struct sorter *it, struct matrix *to, clmath_error *err) {
    CLMATH_CLEANUP(clmath_freep) int32_t *origins = NULL;
    CLMATH_TRY(ALLOCATE(origins, roundup(it->rows, PANEL_ROWS), err));
    for (int64_t row = 0; row < it->rows; row++)
        origins[it->places[row]] = (int32_t)(it->first + row);
    return matrix_write_panels(to, it->worker, it->first, it->rows, origins, err);
}

static void list_fields(struct sorter *it) {
    const struct row_table *table = &it->design->table;
    it->column_count = 0;
    for (const struct field *field = table->fields; field < table->fields + table->count; field++)
        if (field->type != FIELD_SAME)
            it->columns[it->column_count++] =
                (struct column){ field->offset, STORAGE_BYTES(field->type) };
}

static void list_columns(struct sorter *it, const struct panel_form *form) {
    it->column_count = 0;
    for (int type = 0; type < STORAGE_TYPES; type++)
        for (int k = 0; k < form->first[type + 1] - form->first[type]; k++)
            it->columns[it->column_count++] =
                (struct column){ form->offset[type] + k * PANEL_ROWS * STORAGE_BYTES(type),
                                 STORAGE_BYTES(type) };
}

clmath_status sorted_rows_load(const struct sorted_rows *it, const struct design *design,
                               const struct plan *plan, struct worker *worker, clmath_error *err) {
    const struct shape *shape = &design->shape;
    const size_t bytes =
        (size_t)(plan->plane_rows / PANEL_ROWS * MAX(shape->form.bytes, it->table->form.bytes));
    CLMATH_CLEANUP(sorter_clear) struct sorter sorter = { design, worker };
    CLMATH_TRY(ALLOCATE(sorter.places, plan->plane_rows, err));
    CLMATH_TRY(ALLOCATE(sorter.panels, bytes, err));
    CLMATH_TRY(ALLOCATE(sorter.columns, MAX(shape->dense_columns, design->table.count), err));
    prefer_huge_pages(sorter.panels, bytes);
    CLMATH_TRY(matrix_allocate(it->table, worker, err));
    if (it->x)
        CLMATH_TRY(matrix_allocate(it->x, worker, err));
    if (it->origins)
        CLMATH_TRY(matrix_allocate(it->origins, worker, err));

    for (; sorter.first < shape->rows; sorter.first += plan->span_rows) {
        sorter.rows = MIN(plan->span_rows, shape->rows - sorter.first);
        CLMATH_TRY(find_places(&sorter, plan->sorted_by, err));
        list_fields(&sorter);
        CLMATH_TRY(sort_matrix(&sorter, design->table.matrix, it->table, err));
        list_columns(&sorter, &shape->form);
        if (it->x)
            CLMATH_TRY(sort_matrix(&sorter, design->blocks->matrix, it->x, err));
        if (it->origins)
            CLMATH_TRY(write_origins(&sorter, it->origins, err));
    }
    return CLMATH_OK;
}

clmath_status sorted_rows_trace(const struct sorted_rows *it, int64_t *row, struct worker *worker,
                                clmath_error *err) {
    int32_t origins[PANEL_ROWS];
    if (!it->origins)
        return CLMATH_OK;
    CLMATH_TRY(matrix_read_panels(it->origins, worker, *row - *row % PANEL_ROWS, 1, origins, err));
    *row = origins[*row % PANEL_ROWS];
    return CLMATH_OK;
}
