/* upload and download: matrices from and to files. */
#include "client/cli/model_options.h"
#include "client/cli/output.h"
#include "client/cli/progress.h"
#include "client/common/handles.h"
#include "client/common/json_writer.h"
#include "client/common/number.h"
#include "client/common/text.h"
#include "client/ctl/commands.h"
#include "client/table/dialect.h"
#include "proto/array.h"
#include "proto/macros.h"
#include "proto/memory.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* ---- Uploading ------------------------------------------------------------------------------- */

clmath_status read_upload(struct arguments *arguments, clmath_error *err) {
    struct options *options = &arguments->options;
    struct table_options *table = &arguments->table;
    CLMATH_TRY(options_split(options, OPTION_COLUMNS, err));
    table->columns = options->lists[OPTION_COLUMNS].items;
    table->column_count = options->lists[OPTION_COLUMNS].count;
    table->key = options->given[OPTION_KEY];
    return table_options_read(options, table, err);
}

static clmath_put_opts put_opts(const struct arguments *arguments) {
    return *CLMATH_OPTS(clmath_put_opts, .replace = arguments->options.given[OPTION_REPLACE],
                        .share = arguments->options.given[OPTION_SHARE]);
}

static clmath_status begin(clmath_client *client, const struct arguments *arguments,
                           const clmath_array *type, clmath_upload **out, clmath_error *err) {
    const char *name = arguments->operands[0];
    const clmath_put_opts opts = put_opts(arguments);
    const clmath_status status = clmath_upload_begin(client, name, type, &opts, out, err);
    if (status == CLMATH_E_EXISTS && !opts.replace)
        return clmath_fail(err, status, "a matrix named '%s' exists; give --replace to replace it",
                           name);
    return status;
}

/* An empty upload that is abandoned, so that a bad name fails before a large file is parsed. */
static clmath_status try_name(clmath_client *client, const struct arguments *arguments,
                              clmath_error *err) {
    CLMATH_CLEANUP(clmath_upload_freep) clmath_upload *upload = NULL;
    const clmath_array nothing = clmath_vector(NULL, 0);
    return begin(client, arguments, &nothing, &upload, err);
}

static clmath_status open_file(const struct arguments *arguments, struct table *out,
                               clmath_error *err) {
    CLMATH_CLEANUP(progress_finish) struct progress progress = progress_start("Reading");
    struct table_options options = arguments->table;
    options.observer = progress_observer(&progress);
    return table_open(out, arguments->operands[1], &options, err);
}

static clmath_status send_rows(struct table *table, clmath_upload *upload, clmath_error *err) {
    CLMATH_CLEANUP(progress_finish) struct progress progress = progress_start("Uploading");
    for (uint64_t sent = 0; table_has_more(table);) {
        clmath_array block;
        CLMATH_TRY(table_next(table, &block, err));
        sent += clmath_array_bytes(&block);
        grid_narrow(&table->grid, &block);
        CLMATH_TRY(clmath_upload_append(upload, &block, err));
        progress_update(&progress, sent, clmath_array_bytes(&table->shape));
    }
    return clmath_upload_commit(upload, err);
}

void print_stored(FILE *stream, const char *name, const clmath_array *type) {
    fprintf(stream, "Stored '%s': %s, %s\n", text_line(name).text, clmath_shape_text(type).text,
            clmath_size_text(clmath_array_bytes(type)).text);
}

static clmath_status send_sparse(clmath_client *client, const struct arguments *arguments,
                                 const struct table *table, clmath_error *err) {
    CLMATH_CLEANUP(progress_finish) struct progress progress = progress_start("Uploading");
    progress_wait(&progress, "Uploading");
    const clmath_put_opts opts = put_opts(arguments);
    const clmath_status status =
        clmath_sparse_put(client, arguments->operands[0], &table->sparse, &opts, err);
    return status == CLMATH_E_DATA ? table_name_the_file(table->path, status, err) : status;
}

static clmath_status upload_sparse(clmath_client *client, const struct arguments *arguments,
                                   const struct table *table, clmath_error *err) {
    const char *name = arguments->operands[0];
    CLMATH_CLEANUP(clmath_matrix_list_freep) clmath_matrix_info *all = NULL;
    CLMATH_TRY(send_sparse(client, arguments, table, err));
    CLMATH_TRY(clmath_matrix_list(client, &all, err));
    for (const clmath_matrix_info *it = all; it; it = it->next)
        if (strcmp(it->name, name) == 0)
            printf("Stored '%s': %s, sparse with %s, %s\n", text_line(name).text,
                   clmath_shape_text(&it->type).text, entries_text(it->entries).text,
                   clmath_size_text((uint64_t)it->bytes).text);
    return CLMATH_OK;
}

clmath_status run_upload(clmath_client *client, const struct arguments *arguments,
                         clmath_error *err) {
    CLMATH_CLEANUP(table_clear) struct table table = { 0 };
    CLMATH_CLEANUP(clmath_upload_freep) clmath_upload *upload = NULL;
    CLMATH_TRY(try_name(client, arguments, err));
    CLMATH_TRY(open_file(arguments, &table, err));
    if (table_is_sparse(&table))
        return upload_sparse(client, arguments, &table, err);
    const clmath_array *type = &table.shape;
    CLMATH_TRY(begin(client, arguments, type, &upload, err));
    CLMATH_TRY(send_rows(&table, upload, err));
    if (*table.warning.text)
        fprintf(stderr, "warning: %s\n", table.warning.text);
    print_stored(stdout, arguments->operands[0], type);
    return CLMATH_OK;
}

/* ---- CSV, Stan's JSON, .npy and Matrix Market ------------------------------------------------ */

/* Writes a block of rows at a time. Errors show in the stream. */
struct writer {
    FILE *stream;
    const char *name;
    const clmath_array *type;
    char separator;
    int64_t rows_written;
};

static int64_t width_of(const struct writer *writer) {
    return clmath_array_columns(writer->type);
}

static size_t row_bytes(const struct writer *writer) {
    return (size_t)width_of(writer) * clmath_dtype_size(writer->type->dtype);
}

static double value_at(const struct writer *writer, const void *row, int64_t column) {
    return writer->type->dtype == CLMATH_I32 ? ((const int32_t *)row)[column]
                                             : ((const double *)row)[column];
}

static bool is_year(double value) {
    return value >= FIRST_YEAR && value <= LAST_YEAR && value == trunc(value);
}

/* A first row of years, or of 0,1,2 as pandas writes it, could be taken for a header, and many rows
 * such as 1,5 for one column. A first block has the second row too, if the rows are so narrow. */
static bool needs_marks(const struct writer *writer, const void *row) {
    const int64_t width = width_of(writer), rows = clmath_array_rows(writer->type);
    if (writer->rows_written > 0)
        return false;
    if (width == 1)
        return rows > 1 && value_at(writer, row, 0) == 0 && fmod(value_at(writer, row, 1), 1) != 0;
    bool counts_up = writer->type->dtype == CLMATH_F64 || rows >= MANY_ROWS, lists_years = true;
    bool is_whole_pair = width == 2 && rows >= MANY_ROWS;
    for (int64_t column = 0; column < width; column++) {
        const double value = value_at(writer, row, column);
        counts_up &= value == (double)column;
        lists_years &= is_year(value);
        is_whole_pair &= value == trunc(value) && fabs(value) < 1e15;
    }
    return counts_up || lists_years || is_whole_pair;
}

static void add_separated_row(const struct writer *writer, const void *row) {
    const char *const suffix = needs_marks(writer, row) ? ".0" : "";
    for (int64_t column = 0; column < width_of(writer); column++)
        fprintf(writer->stream, "%s%s%c", number_format(value_at(writer, row, column)).text, suffix,
                column + 1 < width_of(writer) ? writer->separator : '\n');
}

static clmath_status start_json(const struct writer *writer, clmath_error *err) {
    CLMATH_CLEANUP(json_closep) yajl_gen json = NULL;
    CLMATH_TRY(json_open(writer->stream, &json, err));
    fputs("{", writer->stream);
    json_text(json, writer->name);
    fputs(writer->type->rank > 0 ? ": [" : ": ", writer->stream);
    return CLMATH_OK;
}

/* Stan reads a number without a point as an integer, which has 32 bits and no negative zero. */
static void write_json_number(FILE *stream, double value) {
    const struct number_text number = number_format(value);
    const bool fits_an_integer = fabs(value) <= INT32_MAX && !(value == 0 && signbit(value));
    if (!isfinite(value))
        fprintf(stream, "\"%s\"", number.text);
    else
        fprintf(stream, "%s%s", number.text,
                fits_an_integer || strpbrk(number.text, ".e") ? "" : ".0");
}

static void add_json_row(const struct writer *writer, const void *row) {
    const bool is_list = writer->type->rank == 2;
    fprintf(writer->stream, "%s%s%s", writer->rows_written > 0 ? "," : "",
            writer->type->rank > 0 ? "\n  " : "", is_list ? "[" : "");
    for (int64_t column = 0; column < width_of(writer); column++) {
        fputs(column > 0 ? ", " : "", writer->stream);
        write_json_number(writer->stream, value_at(writer, row, column));
    }
    fputs(is_list ? "]" : "", writer->stream);
}

static void finish_json(const struct writer *writer) {
    fputs(writer->type->rank > 0 ? "\n]}\n" : "}\n", writer->stream);
}

/* Version 1.0. The header is padded so that the data start at byte 128. */
void write_npy_header(FILE *stream, const clmath_array *type) {
    enum { PREFIX_BYTES = 10, HEADER_BYTES = 128 - PREFIX_BYTES };
    static const char prefix[PREFIX_BYTES] = {
        '\x93', 'N', 'U', 'M', 'P', 'Y', 1, 0, HEADER_BYTES
    };
    static const char *const codes[] = {
        [CLMATH_F64] = "<f8", [CLMATH_I32] = "<i4", [CLMATH_C128] = "<c16"
    };
    fwrite(prefix, 1, sizeof prefix, stream);
    int length =
        fprintf(stream, "{'descr': '%s', 'fortran_order': False, 'shape': (", codes[type->dtype]);
    for (int i = 0; i < type->rank; i++)
        length += fprintf(stream, "%" PRId64 ",", type->shape[i]);
    fprintf(stream, "%-*s\n", HEADER_BYTES - length - 1, ")}");
}

static clmath_status start_npy(const struct writer *writer, clmath_error *err) {
    write_npy_header(writer->stream, writer->type);
    return CLMATH_OK;
}

static void add_npy_row(const struct writer *writer, const void *row) {
    fwrite_unlocked(row, 1, row_bytes(writer), writer->stream);
}

static void write_mtx_head(FILE *stream, int64_t rows, int64_t columns, int64_t entries) {
    fputs("%%MatrixMarket matrix coordinate real general\n", stream);
    fprintf(stream, "%" PRId64 " %" PRId64 " %" PRId64 "\n", rows, columns, entries);
}

static void write_mtx_entry(FILE *stream, int64_t row, int64_t column, double value) {
    fprintf(stream, "%" PRId64 " %" PRId64 " %s\n", row + 1, column + 1, number_format(value).text);
}

/* Rows come one by one, and an array would need columns. So all values are written as entries. */
static clmath_status start_mtx(const struct writer *writer, clmath_error *err) {
    write_mtx_head(writer->stream, clmath_array_rows(writer->type), width_of(writer),
                   clmath_array_count(writer->type));
    return CLMATH_OK;
}

static void add_mtx_row(const struct writer *writer, const void *row) {
    for (int64_t column = 0; column < width_of(writer); column++)
        write_mtx_entry(writer->stream, writer->rows_written, column,
                        value_at(writer, row, column));
}

/* The last one fits any path. */
static const struct format {
    const char *ending;
    bool holds_complex;
    char separator;
    clmath_status (*start)(const struct writer *writer, clmath_error *err); /* optional */
    void (*add_row)(const struct writer *writer, const void *row);
    void (*finish)(const struct writer *writer); /* optional */
} formats[] = {
    { .ending = ".npy", .holds_complex = true, .start = start_npy, .add_row = add_npy_row },
    { .ending = ".json", .start = start_json, .add_row = add_json_row, .finish = finish_json },
    { .ending = ".mtx", .start = start_mtx, .add_row = add_mtx_row },
    { .ending = ".tsv", .separator = '\t', .add_row = add_separated_row },
    { .ending = "", .separator = ',', .add_row = add_separated_row },
};

/* ---- Downloading ----------------------------------------------------------------------------- */

enum { BLOCK_BYTES = 2 << 20 };

static clmath_status copy_rows(clmath_download *download, const struct format *format,
                               struct writer *writer, const struct output *output,
                               clmath_error *err) {
    const clmath_array *type = writer->type;
    const size_t bytes = row_bytes(writer);
    const int64_t rows = clmath_array_rows(type);
    const int64_t block_rows = (int64_t)MAX(BLOCK_BYTES / MAX(bytes, 1), 1);
    CLMATH_CLEANUP(clmath_freep) char *values = malloc(MAX(BLOCK_BYTES, bytes));
    CLMATH_TRY(ALLOCATED(values, err));

    /* A bar would run into rows that reach the terminal, perhaps through a pipe. */
    CLMATH_CLEANUP(progress_finish)
    struct progress progress = progress_start(output->draft ? "Downloading" : NULL);
    for (int64_t first = 0; first < rows; first += block_rows) {
        const int64_t count = MIN(block_rows, rows - first);
        CLMATH_TRY(clmath_download_rows(download, first, count, CLMATH_ROW_MAJOR, values, err));
        for (int64_t row = 0; row < count; row++, writer->rows_written++)
            format->add_row(writer, values + (size_t)row * bytes);
        CLMATH_TRY(output_check(output, err));
        progress_update(&progress, (uint64_t)(first + count) * bytes, clmath_array_bytes(type));
    }
    return CLMATH_OK;
}

static clmath_status save_rows(clmath_client *client, const char *name, const char *path,
                               clmath_error *err) {
    CLMATH_CLEANUP(clmath_download_freep) clmath_download *download = NULL;
    CLMATH_CLEANUP(output_close) struct output output = { 0 };
    CLMATH_TRY(clmath_download_begin(client, name, &download, err));
    struct writer writer = { .name = name, .type = clmath_download_type(download) };
    const struct format *format = formats;
    while (!text_ends_with(path, format->ending))
        format++;
    if (writer.type->dtype == CLMATH_C128 && !format->holds_complex)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "'%s' holds complex numbers; download it to a .npy file", name);
    CLMATH_TRY(output_open(&output, path, err));
    writer.stream = output.stream;
    writer.separator = format->separator;
    if (format->start)
        CLMATH_TRY(format->start(&writer, err));
    CLMATH_TRY(copy_rows(download, format, &writer, &output, err));
    if (format->finish)
        format->finish(&writer);
    return output_commit(&output, err);
}

static clmath_status save_entries(const clmath_sparse *matrix, const char *path,
                                  clmath_error *err) {
    const int32_t *starts = matrix->starts.data, *columns = matrix->indices.data;
    const double *values = matrix->values.data;
    CLMATH_CLEANUP(output_close) struct output output = { 0 };
    CLMATH_TRY(output_open(&output, path, err));
    write_mtx_head(output.stream, matrix->rows, matrix->columns, starts[matrix->rows]);
    for (int64_t row = 0; row < matrix->rows; row++) {
        for (int32_t at = starts[row]; at < starts[row + 1]; at++)
            write_mtx_entry(output.stream, row, columns[at], values[at]);
        CLMATH_TRY(output_check(&output, err));
    }
    return output_commit(&output, err);
}

clmath_status run_download(clmath_client *client, const struct arguments *arguments,
                           clmath_error *err) {
    const char *name = arguments->operands[0];
    const char *path = arguments->operand_count > 1 ? arguments->operands[1] : "-";
    CLMATH_CLEANUP(clmath_sparse_freep) clmath_sparse *sparse = NULL;
    if (text_ends_with(path, ".mtx")) {
        const clmath_status status = clmath_sparse_get(client, name, &sparse, err);
        if (status != CLMATH_OK && status != CLMATH_E_INVALID) /* or it is dense */
            return status;
    }
    return sparse ? save_entries(sparse, path, err) : save_rows(client, name, path, err);
}
