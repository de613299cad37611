/* The entries are gathered on the host, in memory that their owner is charged for. A transposition
 * is a counting sort, so it takes linear time and leaves each line in order: columns need one, and
 * rows that are out of order need two. */
#include "daemon/store/compress.h"

#include "daemon/store/sparse.h"
#include "proto/array.h"
#include "proto/wire.h"

#include <math.h>

/* So many values are read, or worked on, between two pauses. */
enum { STRIDE = 1 << 18 };

/* Compressed rows or columns on the host. */
struct lines {
    int64_t count, width, entries;
    int32_t *starts, *indices;
    double *values; /* NULL while all are 1 */
    struct account *owner;
    uint64_t bytes; /* that the owner is charged */
};

static void lines_clear(struct lines *lines) {
    free(lines->starts);
    free(lines->indices);
    free(lines->values);
    account_unreserve(lines->owner, HOST_MEMORY, lines->bytes);
}

/* `array` is the address of one of the three. There is room for the padding of a last panel. */
static clmath_status lines_allocate(struct lines *lines, void *array, int64_t count, size_t size,
                                    clmath_error *err) {
    const size_t bytes = (size_t)(count + PANEL_ROWS) * size;
    CLMATH_TRY(account_reserve(lines->owner, HOST_MEMORY, bytes, "compressing the matrix", err));
    lines->bytes += bytes;
    void *memory = calloc(bytes, 1);
    memcpy(array, &memory, sizeof memory);
    CLMATH_TRY(ALLOCATED(memory, err));
    prefer_huge_pages(memory, bytes);
    return CLMATH_OK;
}

#define LINES_ALLOCATE(lines, array, count, err)                                                   \
    lines_allocate((lines), &(lines)->array, (count), sizeof *(lines)->array, (err))

static clmath_status give_way(struct worker *worker, clmath_error *err) {
    return worker ? worker_pause(worker, err) : CLMATH_OK;
}

static clmath_status pause_at(int64_t step, struct worker *worker, clmath_error *err) {
    return step % STRIDE == STRIDE - 1 ? give_way(worker, err) : CLMATH_OK;
}

/* Gives values to lines that have none, with ones for the first `count` entries. */
static clmath_status spell_out_ones(struct lines *lines, int64_t count, struct worker *worker,
                                    clmath_error *err) {
    CLMATH_TRY(LINES_ALLOCATE(lines, values, lines->entries, err));
    for (int64_t at = 0; at < count; at++) {
        CLMATH_TRY(pause_at(at, worker, err));
        lines->values[at] = 1;
    }
    return CLMATH_OK;
}

/* ---- Reading and checking -------------------------------------------------------------------- */

static clmath_status check_length(const struct operand *operand, const char *what, int64_t length,
                                  const char *why, clmath_error *err) {
    if (!has_sizes(&operand->array, length, 1))
        return clmath_fail(err, CLMATH_E_SHAPE, "%s is %s, but must be a vector of %" PRId64 ", %s",
                           what, clmath_shape_text(&operand->array).text, length, why);
    return CLMATH_OK;
}

void compressed_clear(struct compressed *given) {
    operand_clear(&given->starts);
    operand_clear(&given->indices);
    operand_clear(&given->values);
}

clmath_status compressed_check(const struct compressed *given, clmath_error *err) {
    const clmath_array *type = &given->type;
    if (type->rank != 2)
        return clmath_fail(err, CLMATH_E_SHAPE,
                           "shape is that of %s, but must give the rows and the columns",
                           clmath_shape_text(type).text);
    const int64_t entries = clmath_array_count(&given->indices.array);
    if (MAX(entries, type->shape[0]) > CLMATH_MAX_ENTRIES)
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "the matrix has %" PRId64 " rows and %" PRId64
                           " entries, and the limit for each is %d",
                           type->shape[0], entries, CLMATH_MAX_ENTRIES);
    CLMATH_TRY(check_length(
        &given->starts, "starts", type->shape[given->is_by_columns] + 1,
        given->is_by_columns ? "one more than the columns" : "one more than the rows", err));
    CLMATH_TRY(check_length(&given->indices, "indices", entries, "one for each entry", err));
    if (!given->values.is_given)
        return CLMATH_OK;
    return check_length(&given->values, "values", entries, "one for each index", err);
}

/* Some values of a vector, on their way. */
struct piece {
    const struct operand *operand;
    int64_t first, count;
    double *doubles; /* room for STRIDE */
};

static bool next_piece(struct piece *piece) {
    piece->first += piece->count;
    piece->count = MIN(clmath_array_rows(&piece->operand->array) - piece->first, STRIDE);
    return piece->count > 0;
}

static clmath_status read_doubles(const struct piece *piece, struct worker *worker,
                                  clmath_error *err) {
    return operand_read_panels(piece->operand, worker, piece->first, piece->count, piece->doubles,
                               err);
}

/* What is not a whole number that fits comes as -1. */
static clmath_status read_integers(const struct piece *piece, struct worker *worker, int32_t *out,
                                   clmath_error *err) {
    const struct matrix *matrix = piece->operand->matrix;
    if (matrix && matrix->type.dtype == CLMATH_I32) {
        const clmath_array rows = { out, 1, CLMATH_I32, .shape = { piece->count } };
        return matrix_read(matrix, worker, piece->first, &rows, err);
    }
    CLMATH_TRY(read_doubles(piece, worker, err));
    for (int64_t i = 0; i < piece->count; i++) {
        const double value = piece->doubles[i];
        out[i] = value >= 0 && value <= INT32_MAX && value == (int32_t)value ? (int32_t)value : -1;
    }
    return CLMATH_OK;
}

/* The place of the first that is not from 0 to `most`, or `count`. */
static int64_t find_outside(const int32_t *values, int64_t count, int64_t most) {
    uint32_t largest = 0; /* a loop that never ends early becomes vector instructions */
    for (int64_t i = 0; i < count; i++)
        largest = MAX(largest, (uint32_t)values[i]);
    int64_t at = largest <= most ? count : 0;
    while (at < count && values[at] >= 0 && values[at] <= most)
        at++;
    return at;
}

/* Reads whole numbers from 0 to `most`. `why` says where that bound comes from. */
static clmath_status read_bounded(struct piece piece, const char *what, int64_t most,
                                  const char *why, struct worker *worker, int32_t *out,
                                  clmath_error *err) {
    while (next_piece(&piece)) {
        CLMATH_TRY(give_way(worker, err));
        CLMATH_TRY(read_integers(&piece, worker, out + piece.first, err));
        const int64_t at = find_outside(out + piece.first, piece.count, most);
        if (at == piece.count)
            continue;
        CLMATH_TRY(read_doubles(&piece, worker, err));
        return clmath_fail(err, CLMATH_E_DATA,
                           "%s[%" PRId64 "] is %s, but must be a whole number from 0 and %s", what,
                           piece.first + at, number_text(piece.doubles[at]).text, why);
    }
    return CLMATH_OK;
}

static clmath_status check_starts(const struct lines *lines, struct worker *worker,
                                  clmath_error *err) {
    const int32_t *starts = lines->starts;
    if (starts[0] != 0)
        return clmath_fail(err, CLMATH_E_DATA,
                           "starts[0] is %d, but must be 0: starts and indices count from 0",
                           starts[0]);
    for (int64_t line = 1; line <= lines->count; line++) {
        CLMATH_TRY(pause_at(line, worker, err));
        if (starts[line] < starts[line - 1])
            return clmath_fail(err, CLMATH_E_DATA,
                               "starts[%" PRId64 "] is %d, which falls from the %d before it", line,
                               starts[line], starts[line - 1]);
    }
    if (starts[lines->count] != lines->entries)
        return clmath_fail(err, CLMATH_E_DATA,
                           "starts[%" PRId64 "] is %d, but the last must be %" PRId64
                           ", the number of indices",
                           lines->count, starts[lines->count], lines->entries);
    return CLMATH_OK;
}

static bool all_are_one(const double *values, int64_t count) {
    int64_t at = 0;
    while (at < count && values[at] == 1)
        at++;
    return at == count;
}

static clmath_status read_values(struct piece piece, struct worker *worker, struct lines *lines,
                                 clmath_error *err) {
    while (next_piece(&piece)) {
        CLMATH_TRY(give_way(worker, err));
        CLMATH_TRY(read_doubles(&piece, worker, err));
        if (!lines->values && all_are_one(piece.doubles, piece.count))
            continue;
        if (!lines->values)
            CLMATH_TRY(spell_out_ones(lines, piece.first, worker, err));
        for (int64_t i = 0; i < piece.count; i++) {
            if (!isfinite(piece.doubles[i]))
                return clmath_fail(err, CLMATH_E_DATA,
                                   "values[%" PRId64 "] is %s, but must be finite", piece.first + i,
                                   number_text(piece.doubles[i]).text);
            lines->values[piece.first + i] = piece.doubles[i];
        }
    }
    return CLMATH_OK;
}

static clmath_status read_lines(const struct compressed *given, struct worker *worker,
                                struct lines *lines, clmath_error *err) {
    CLMATH_CLEANUP(clmath_freep) double *doubles = malloc(STRIDE * sizeof *doubles);
    CLMATH_TRY(ALLOCATED(doubles, err));
    CLMATH_TRY(LINES_ALLOCATE(lines, starts, lines->count + 1, err));
    CLMATH_TRY(LINES_ALLOCATE(lines, indices, lines->entries, err));

    char why[64];
    snprintf(why, sizeof why, "at most %" PRId64 ", the number of indices", lines->entries);
    CLMATH_TRY(read_bounded((struct piece){ &given->starts, .doubles = doubles }, "starts",
                            INT32_MAX, why, worker, lines->starts, err));
    CLMATH_TRY(check_starts(lines, worker, err));
    snprintf(why, sizeof why, "below %" PRId64 ", the number of %s", lines->width,
             given->is_by_columns ? "rows" : "columns");
    CLMATH_TRY(read_bounded((struct piece){ &given->indices, .doubles = doubles }, "indices",
                            lines->width - 1, why, worker, lines->indices, err));
    if (!given->values.is_given)
        return CLMATH_OK;
    return read_values((struct piece){ &given->values, .doubles = doubles }, worker, lines, err);
}

/* ---- Sorting --------------------------------------------------------------------------------- */

/* Steps through lines in runs of entries, so that neither a very full line nor a great many empty
 * ones keep the worker from pausing. It starts as zeros. */
struct run {
    int64_t line, first, end;
    int64_t work; /* since the last pause */
};

static inline bool next_run(const struct lines *lines, struct run *run) {
    if (run->line < lines->count && run->end == lines->starts[run->line + 1])
        run->line++;
    if (run->line == lines->count)
        return false;
    run->first = run->end;
    run->end = MIN(lines->starts[run->line + 1], run->first + STRIDE);
    run->work += 1 + run->end - run->first;
    return true;
}

static inline clmath_status pause_in(struct run *run, struct worker *worker, clmath_error *err) {
    if (run->work < STRIDE)
        return CLMATH_OK;
    run->work = 0;
    return give_way(worker, err);
}

enum disorder { NONE, REPEATS, OUT_OF_ORDER };

static clmath_status find_disorder(const struct lines *lines, struct worker *worker,
                                   enum disorder *out, clmath_error *err) {
    int32_t least_step = 1;
    for (struct run run = { 0 }; least_step >= 0 && next_run(lines, &run);) {
        CLMATH_TRY(pause_in(&run, worker, err));
        for (int64_t at = MAX(run.first, lines->starts[run.line] + (int64_t)1); at < run.end; at++)
            least_step = MIN(least_step, lines->indices[at] - lines->indices[at - 1]);
    }
    *out = least_step < 0 ? OUT_OF_ORDER : least_step == 0 ? REPEATS : NONE;
    return CLMATH_OK;
}

/* Leaves in starts[i + 1] where line i of the transpose starts. Placing its entries moves that on
 * to where it ends. */
static clmath_status count_transpose(const struct lines *from, struct worker *worker,
                                     int32_t *starts, clmath_error *err) {
    for (int64_t at = 0; at < from->entries; at++) {
        CLMATH_TRY(pause_at(at, worker, err));
        starts[from->indices[at] + (int64_t)2]++;
    }
    for (int64_t line = 1; line <= from->width; line++) {
        CLMATH_TRY(pause_at(line, worker, err));
        starts[line] += starts[line - 1];
    }
    return CLMATH_OK;
}

static clmath_status transpose(struct lines *lines, struct worker *worker, clmath_error *err) {
    CLMATH_CLEANUP(lines_clear)
    struct lines to = { lines->width, lines->count, lines->entries, .owner = lines->owner };
    CLMATH_TRY(LINES_ALLOCATE(&to, starts, to.count + 2, err));
    CLMATH_TRY(LINES_ALLOCATE(&to, indices, to.entries, err));
    if (lines->values)
        CLMATH_TRY(LINES_ALLOCATE(&to, values, to.entries, err));
    CLMATH_TRY(count_transpose(lines, worker, to.starts, err));

    const struct lines from = *lines;
    for (struct run run = { 0 }; next_run(&from, &run);) {
        CLMATH_TRY(pause_in(&run, worker, err));
        for (int64_t at = run.first; at < run.end; at++) {
            const int32_t place = to.starts[from.indices[at] + (int64_t)1]++;
            to.indices[place] = (int32_t)run.line;
            if (from.values)
                to.values[place] = from.values[at];
        }
    }
    *lines = to;
    to = from;
    return CLMATH_OK;
}

/* ---- Repeats and zeros ----------------------------------------------------------------------- */

static int by_size(const void *first, const void *second) {
    const double a = *(const double *)first, b = *(const double *)second;
    return fabs(a) != fabs(b) ? (fabs(a) > fabs(b)) - (fabs(a) < fabs(b)) : (a > b) - (a < b);
}

/* From the smallest on, so that the order in which they came leaves no trace in the sum. */
static double add_up(double *values, int64_t count) {
    if (count > 2)
        qsort(values, (size_t)count, sizeof *values, by_size);
    double sum = values[0];
    for (int64_t i = 1; i < count; i++)
        sum += values[i];
    return sum;
}

/* For sorted rows with values, in place. */
static clmath_status merge(struct lines *rows, struct worker *worker, clmath_error *err) {
    int32_t kept = 0;
    for (int64_t row = 0, at = 0, steps = 0; row < rows->count; row++) {
        CLMATH_TRY(pause_at(steps++, worker, err));
        for (const int64_t end = rows->starts[row + 1]; at < end;) {
            CLMATH_TRY(pause_at(steps++, worker, err));
            const int64_t first = at;
            const int32_t column = rows->indices[first];
            while (at < end && rows->indices[at] == column)
                at++;
            const double sum = add_up(rows->values + first, at - first);
            if (!isfinite(sum))
                return clmath_fail(err, CLMATH_E_DATA,
                                   "the entries of row %" PRId64
                                   " and column %d, counted from 1, add up to %s",
                                   row + 1, column + 1, number_text(sum).text);
            rows->indices[kept] = column;
            rows->values[kept] = sum;
            kept += sum != 0;
        }
        rows->starts[row + 1] = kept;
    }
    rows->entries = kept;
    return CLMATH_OK;
}

static clmath_status make_canonical(struct lines *lines, bool is_by_columns, struct worker *worker,
                                    clmath_error *err) {
    enum disorder disorder;
    if (is_by_columns)
        CLMATH_TRY(transpose(lines, worker, err));
    CLMATH_TRY(find_disorder(lines, worker, &disorder, err));
    if (disorder == OUT_OF_ORDER) {
        CLMATH_TRY(transpose(lines, worker, err));
        CLMATH_TRY(transpose(lines, worker, err));
        CLMATH_TRY(find_disorder(lines, worker, &disorder, err));
    }
    if (disorder == REPEATS && !lines->values)
        CLMATH_TRY(spell_out_ones(lines, lines->entries, worker, err));
    return lines->values ? merge(lines, worker, err) : CLMATH_OK;
}

clmath_status compressed_sort(const struct compressed *given, struct account *owner,
                              struct worker *worker, struct canonical *out, clmath_error *err) {
    CLMATH_CLEANUP(lines_clear)
    struct lines lines = { .count = given->type.shape[given->is_by_columns],
                           .width = given->type.shape[!given->is_by_columns],
                           .entries = clmath_array_rows(&given->indices.array),
                           .owner = owner };
    CLMATH_TRY(read_lines(given, worker, &lines, err));
    CLMATH_TRY(make_canonical(&lines, given->is_by_columns, worker, err));
    if (lines.values && all_are_one(lines.values, lines.entries))
        free(CLMATH_TAKE(lines.values));
    *out = (struct canonical){ { lines.count, lines.starts, lines.indices, lines.values },
                               owner,
                               lines.bytes };
    lines = (struct lines){ .owner = owner };
    return CLMATH_OK;
}

void canonical_clear(struct canonical *canonical) {
    sparse_rows_clear(&canonical->rows);
    if (canonical->owner)
        account_unreserve(canonical->owner, HOST_MEMORY, canonical->bytes);
}
