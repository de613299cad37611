#include "daemon/design/block.h"

#include "proto/array.h"

#include <float.h>

/* ---- Reading rows back ----------------------------------------------------------------------- */

clmath_status row_reader_init(struct row_reader *reader, const struct row_table *table,
                              int64_t most_rows, clmath_error *err) {
    const int64_t rows = roundup(most_rows, PANEL_ROWS);
    *reader = (struct row_reader){ table, table->matrix };
    CLMATH_TRY(ALLOCATE(reader->panels, rows * table->row_bytes, err));
    CLMATH_TRY(ALLOCATE(reader->levels, rows, err));
    CLMATH_TRY(ALLOCATE(reader->z, rows, err));
    CLMATH_TRY(ALLOCATE(reader->by_level.starts, rows + 1, err));
    return ALLOCATE(reader->by_level.columns, rows, err);
}

void row_reader_clear(struct row_reader *reader) {
    free(reader->panels);
    free(reader->levels);
    free(reader->z);
    free(reader->by_level.starts);
    free(reader->by_level.columns);
    sparse_rows_clear(&reader->of_sparse);
}

clmath_status row_reader_seek(struct row_reader *reader, int64_t first, int64_t count,
                              struct worker *worker, clmath_error *err) {
    reader->first = first;
    reader->count = count;
    CLMATH_TRY(worker_pause(worker, err));
    return matrix_read_panels(reader->matrix, worker, first, count, reader->panels, err);
}

/* Each row has `z` in the key that lies `shift` levels after its own, unless its level is 0. */
static const struct sparse_rows *read_keys(const struct block *block, struct row_reader *reader,
                                           struct field z, int shift) {
    const struct row_table *table = reader->table;
    const bool has_values = !field_is(z, 1);
    struct sparse_rows *rows = &reader->by_level;
    rows->count = reader->count;
    rows->values = has_values ? reader->z : NULL;
    row_table_unpack(table, table->fields[block->key_field], reader->panels, rows->count,
                     reader->levels);
    if (has_values)
        row_table_unpack(table, z, reader->panels, rows->count, reader->z);

    const int step = block->kind->keys_per_level;
    const int key_of_zero = block->kind->keys_before + (shift - 1) * step;
    int32_t count = 0;
    for (int64_t row = 0; row < rows->count; row++) {
        const int32_t level = (int32_t)reader->levels[row];
        rows->columns[count] = key_of_zero + level * step;
        reader->z[count] = reader->z[row];
        count += level > 0 && (!has_values || reader->z[row] != 0);
        rows->starts[row + 1] = count;
    }
    return rows;
}

/* ---- Dense columns --------------------------------------------------------------------------- */

static bool reads_in_place(const struct block *block) {
    return block->given->matrix && block->given->array.rank == 2;
}

static clmath_status dense_inspect(struct block *block, clmath_status code, XXH128_hash_t *digest,
                                   struct worker *worker, clmath_error *err) {
    const struct operand *x = block->given;
    struct survey survey;
    CLMATH_TRY(operand_survey(x, worker, &survey, err));
    digest_add(digest, &survey.digest, sizeof survey.digest);
    if (survey.bad_row < 0)
        return reads_in_place(block) ? CLMATH_OK
                                     : copy_plan_make(&block->copy, x, &survey, worker, err);
    if (x->array.rank == 1)
        return clmath_fail(err, code, "x is %g in column %" PRId64 ", but must be finite",
                           survey.bad_value, survey.bad_row + 1);
    return clmath_fail(err, code,
                       "x is %g in row %" PRId64 ", column %" PRId64 ", but must be finite",
                       survey.bad_value, survey.bad_row + 1, survey.bad_column + 1);
}

static clmath_status share_matrix(struct block *block, struct account *owner, clmath_error *err) {
    block->matrix = matrix_ref(block->given->matrix);
    return CLMATH_OK;
}

static clmath_status dense_reserve(struct block *block, struct account *owner, clmath_error *err) {
    if (reads_in_place(block))
        return share_matrix(block, owner, err);
    return copy_reserve(&block->copy, block->given, owner, &block->matrix, err);
}

static clmath_status dense_load(struct block *block, struct worker *worker, clmath_error *err) {
    return reads_in_place(block) ? CLMATH_OK : copy_load(block->matrix, block->given, worker, err);
}

/* ---- A sparse matrix ------------------------------------------------------------------------- */

/* Its values were checked when it was stored. */
static clmath_status sparse_inspect(struct block *block, clmath_status code, XXH128_hash_t *digest,
                                    struct worker *worker, clmath_error *err) {
    digest_add(digest, &block->given->matrix->sparse->digest, sizeof *digest);
    return CLMATH_OK;
}

static clmath_status read_sparse(const struct block *block, struct row_reader *reader,
                                 int derivative, const struct sparse_rows **out,
                                 struct worker *worker, clmath_error *err) {
    *out = &reader->of_sparse;
    return sparse_read(block->matrix->sparse, worker, reader->first, reader->count,
                       &reader->of_sparse, err);
}

/* ---- Factors and group terms ----------------------------------------------------------------- */

static clmath_status read_levels(const struct block *block, struct row_reader *reader,
                                 int derivative, const struct sparse_rows **out,
                                 struct worker *worker, clmath_error *err) {
    *out = read_keys(block, reader, reader->table->fields[block->key_field + 1], 0);
    return CLMATH_OK;
}

static void group_lay_out(const struct block *block, const struct shape *shape,
                          struct layout *layout) {
    struct theta_block u = { .role = ROLE_GROUP_TERM,
                             .predictor = block->predictor,
                             .number = block->term,
                             .type = { .rank = 1 + shape_is_by_class(shape),
                                       .shape = { block->levels, shape->offsets } },
                             .slot = layout->keyed_slot + block->predictor * layout->keyed_slots +
                                     block->first_key,
                             .row_step = 1,
                             .column_step = layout->keyed_slots };
    snprintf(u.name.text, sizeof u.name.text, "u.%d", block->term + 1);
    layout_add(layout, u);
}

/* ---- Cut points ------------------------------------------------------------------------------ */

/* A class has the cut point below it, two functions of its gap, and the cut point above, which is
 * the next class's first slot. All slots are finite, so DBL_MAX stands for infinity. */
enum { CLASS_VALUES = 4, CLASS_STEP = CLASS_VALUES - 1 };

/* Works out once what all rows of a class would: log(1 - exp(-gap)), and its derivative. */
static void complete_classes(double *first_cut, int64_t cuts) {
    double *const lowest = first_cut - CLASS_STEP, *const highest = first_cut + cuts * CLASS_STEP;
    *lowest = -DBL_MAX;
    *highest = DBL_MAX;
    for (double *it = lowest; it < highest; it += CLASS_STEP) {
        const double gap = it[CLASS_STEP] - it[0], overlap = exp(-gap), width = -expm1(-gap);
        it[1] = overlap < 0.5 ? log1p(-overlap) : log(width);
        it[2] = fmin(overlap / width, DBL_MAX);
    }
}

static void cuts_lay_out(const struct block *block, const struct shape *shape,
                         struct layout *layout) {
    layout_add(layout,
               (struct theta_block){ { "cuts" },
                                     ROLE_CUTS,
                                     .increases = true,
                                     .type = { .rank = 1, .shape = { shape->classes - 1 } },
                                     .slot = layout->keyed_slot + block->first_key + CLASS_STEP,
                                     .row_step = CLASS_STEP,
                                     .complete = complete_classes });
}

/* A row has a derivative for its class's first slot, and one for the next's. */
static clmath_status read_classes(const struct block *block, struct row_reader *reader,
                                  int derivative, const struct sparse_rows **out,
                                  struct worker *worker, clmath_error *err) {
    *out = read_keys(block, reader, (struct field){ FIELD_SAME, .value = 1 }, derivative);
    return CLMATH_OK;
}

/* ---- The table ------------------------------------------------------------------------------- */

const struct block_kind block_kinds[] = {
    [DENSE_BLOCK] = { .has_columns = true,
                      .inspect = dense_inspect,
                      .reserve = dense_reserve,
                      .load = dense_load },
    [SPARSE_BLOCK] = { .has_columns = true,
                       .keys_per_level = 1,
                       .inspect = sparse_inspect,
                       .reserve = share_matrix,
                       .read = read_sparse },
    /* The level 0 has a slot that is zero, so a pass need not tell it from the others. */
    [FACTOR_BLOCK] = { .has_columns = true,
                       .keys_before = 1,
                       .keys_per_level = 1,
                       .read = read_levels },
    [GROUP_BLOCK] = { .keys_per_level = 1, .lay_out = group_lay_out, .read = read_levels },
    [CUTS_BLOCK] = { .keys_per_level = CLASS_STEP,
                     .keys_after = 1,
                     .lookup_values = CLASS_VALUES,
                     .lookup_derivatives = 2,
                     .lay_out = cuts_lay_out,
                     .read = read_classes },
};
