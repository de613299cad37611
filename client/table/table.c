#include "client/table/table.h"

#include "client/table/cells.h"
#include "client/table/json_reader.h"
#include "client/table/matrix_market.h"
#include "proto/macros.h"
#include "proto/memory.h"

#include <string.h>

#define JSON_SPACE " \t\r\n"

enum { MAX_SHOWN_PATH = 160 };
enum format { FORMAT_CSV, FORMAT_JSON, FORMAT_NPY, FORMAT_MTX };

static const char *const format_names[] = {
    [FORMAT_CSV] = "CSV",
    [FORMAT_JSON] = "JSON",
    [FORMAT_NPY] = ".npy",
    [FORMAT_MTX] = "Matrix Market",
};

/* A title or a header may start with a bracket too, as in [mm]. */
static bool starts_as_json(const char *text) {
    text += strspn(text, JSON_SPACE);
    if (*text != '[')
        return *text == '{';
    text += 1 + strspn(text + 1, JSON_SPACE);
    const size_t length = strcspn(text, JSON_SPACE ",[]{\"");
    return number_parse(text, length, &(struct number){ 0 }) != NUMBER_TEXT;
}

/* Pipes have no ending, so the contents decide where the name does not. */
static enum format format_of(const char *path, const struct input *input) {
    if (text_starts_with(input_bytes(input), NPY_MAGIC) || text_ends_with(path, ".npy"))
        return FORMAT_NPY;
    if (matrix_market_starts(input_bytes(input)) || text_ends_with(path, ".mtx") ||
        text_ends_with(path, ".mtx.gz"))
        return FORMAT_MTX;
    if (text_ends_with(path, ".csv") || text_ends_with(path, ".tsv") ||
        text_ends_with(path, ".csv.gz") || text_ends_with(path, ".tsv.gz"))
        return FORMAT_CSV;
    return text_ends_with(path, ".json") || starts_as_json(input_bytes(input)) ? FORMAT_JSON
                                                                               : FORMAT_CSV;
}

/* The other formats have numbers in place of names, and none of the choices of CSV. */
static clmath_status pick_by_number(const struct table_options *options, enum format format,
                                    struct columns *picks, clmath_error *err) {
    if (options->separator || options->decimal_mark || options->thousands || options->header_line ||
        options->drop_incomplete)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "--header, --separator, --decimal, --thousands and --drop-incomplete "
                           "are for CSV, and this is a %s file",
                           format_names[format]);
    picks->count = options->column_count;
    CLMATH_TRY(ALLOCATE(picks->indices, MAX(picks->count, 1), err));
    for (size_t i = 0; i < picks->count; i++)
        if (!columns_parse_number(options->columns[i], &picks->indices[i]))
            return clmath_fail(err, CLMATH_E_NOT_FOUND,
                               "there is no column '%s': those of a %s file count from 1%s",
                               text_excerpt(options->columns[i]).text, format_names[format],
                               format == FORMAT_JSON ? ", and --key picks a variable" : "");
    return CLMATH_OK;
}

static const char *first_name(const struct table_options *options) {
    size_t index;
    for (size_t i = 0; i < options->column_count; i++)
        if (!columns_parse_number(options->columns[i], &index))
            return options->columns[i];
    return options->column_count > 0 ? options->columns[0] : NULL;
}

/* Those that were asked for, or else all but the row names. */
static clmath_status pick_columns(struct sheet *sheet, struct cells *cells, clmath_error *err) {
    const size_t named = sheet->options->column_count;
    CLMATH_TRY(cells_open(cells, sheet, named ? named : sheet->width - sheet->first_column, err));
    cells->has_columns_option = true;
    for (size_t i = 0; i < cells->count; i++)
        if (named)
            CLMATH_TRY(
                sheet_find(sheet, sheet->options->columns[i], &cells->columns[i].index, err));
        else
            cells->columns[i].index = sheet->first_column + i;
    return CLMATH_OK;
}

static clmath_status read_csv(struct input *input, const struct table_options *options,
                              struct table *table, clmath_error *err) {
    CLMATH_CLEANUP(sheet_clear) struct sheet sheet = { 0 };
    CLMATH_CLEANUP(cells_clear) struct cells cells = { 0 };
    CLMATH_TRY(sheet_open(&sheet, input, options, first_name(options), err));
    CLMATH_TRY(pick_columns(&sheet, &cells, err));
    CLMATH_TRY(grid_spool(&table->grid, cells.count, err));
    CLMATH_CLEANUP(clmath_freep) double *values = calloc(cells.count, sizeof *values);
    CLMATH_TRY(ALLOCATED(values, err));
    for (;;) {
        const struct record *row;
        CLMATH_TRY(cells_next(&cells, &row, err));
        if (!row)
            break;
        for (size_t i = 0; i < cells.count; i++)
            CLMATH_TRY(cells_number(&cells, row, i, &values[i], err));
        CLMATH_TRY(grid_add_row(&table->grid, values, err));
    }
    table->warning = cells_report(&cells);
    return cells_check_has_rows(&cells, err);
}

clmath_status table_open_csv(const char *path, const struct table_options *options,
                             struct input *input, clmath_error *err) {
    CLMATH_TRY(input_open(input, path, options, err));
    const enum format format = format_of(path, input);
    if (format != FORMAT_CSV)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "a formula needs CSV, and this is a %s file; upload its arrays with "
                           "clmath-ctl, and give --x and --y",
                           format_names[format]);
    return CLMATH_OK;
}

static clmath_status read_file(struct table *table, const struct table_options *options,
                               clmath_error *err) {
    CLMATH_CLEANUP(input_close) struct input input = { .fd = -1 };
    CLMATH_TRY(input_open(&input, table->path, options, err));

    struct grid *grid = &table->grid;
    const enum format format = format_of(table->path, &input);
    if (options->key && format != FORMAT_JSON)
        return clmath_fail(err, CLMATH_E_INVALID, "--key is for JSON, and this is a %s file",
                           format_names[format]);
    if (format != FORMAT_CSV)
        CLMATH_TRY(pick_by_number(options, format, &grid->picks, err));
    CLMATH_TRY(format == FORMAT_CSV    ? read_csv(&input, options, table, err)
               : format == FORMAT_JSON ? json_read(&input, options->key, grid, err)
               : format == FORMAT_MTX  ? matrix_market_read(&input, grid, &table->sparse, err)
                                       : grid_open_npy(grid, &input, err));
    return table_is_sparse(table) ? CLMATH_OK : grid_start(grid, &table->shape, err);
}

clmath_status table_name_the_file(const char *path, clmath_status status, clmath_error *err) {
    if (status == CLMATH_OK || !err)
        return status;
    /* A long path loses its start, so that the cause always fits. */
    const char *tail = path;
    while (strlen(tail) > MAX_SHOWN_PATH && strchr(tail + 1, '/'))
        tail = strchr(tail + 1, '/');
    return clmath_fail(err, status, "%s%s: %s", tail == path ? "" : "...",
                       strcmp(path, "-") == 0 ? "standard input" : text_line(tail).text,
                       err->message);
}

clmath_status table_open(struct table *table, const char *path, const struct table_options *options,
                         clmath_error *err) {
    *table = (struct table){ .path = path };
    return table_name_the_file(path, read_file(table, options, err), err);
}

void table_clear(struct table *table) {
    grid_clear(&table->grid);
    matrix_market_clear(&table->sparse);
}

clmath_status table_next(struct table *table, clmath_array *block, clmath_error *err) {
    const clmath_status status = grid_block(&table->grid, table->rows_read, block, err);
    if (status == CLMATH_OK)
        table->rows_read += block->shape[0];
    return table_name_the_file(table->path, status, err);
}
