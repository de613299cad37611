#include "client/cli/output.h"
#include "client/cli/progress.h"
#include "client/common/handles.h"
#include "client/ctl/commands.h"
#include "client/ctl/writer.h"
#include "proto/array.h"
#include "proto/error.h"
#include "proto/macros.h"

enum { BLOCK_BYTES = 2 << 20 };

static clmath_status copy_rows(clmath_download *download, struct writer *writer,
                               const struct output *output, clmath_error *err) {
    const clmath_array *type = writer->type;
    const size_t row_bytes = (size_t)clmath_array_columns(type) * clmath_dtype_size(type->dtype);
    const int64_t rows = clmath_array_rows(type);
    const int64_t block_rows = (int64_t)MAX(BLOCK_BYTES / MAX(row_bytes, 1), 1);
    CLMATH_CLEANUP(clmath_freep) void *values = malloc(MAX(BLOCK_BYTES, row_bytes));
    if (!values)
        return clmath_fail(err, CLMATH_E_NO_MEMORY, "no memory for a block of rows");

    /* A bar would run into rows that reach the terminal, perhaps through a pipe. */
    CLMATH_CLEANUP(progress_finish)
    struct progress progress = progress_start(output->draft ? "Downloading" : NULL);
    for (int64_t first = 0; first < rows; first += block_rows) {
        const int64_t count = MIN(block_rows, rows - first);
        CLMATH_TRY(clmath_download_rows(download, first, count, CLMATH_ROW_MAJOR, values, err));
        writer_add_rows(writer, values, count);
        CLMATH_TRY(output_check(output, err));
        progress_update(&progress, (uint64_t)(first + count) * row_bytes, clmath_array_bytes(type));
    }
    return CLMATH_OK;
}

clmath_status run_download(clmath_client *client, const struct arguments *arguments,
                           clmath_error *err) {
    const char *name = arguments->operands[0];
    const char *path = arguments->operand_count > 1 ? arguments->operands[1] : "-";
    CLMATH_CLEANUP(clmath_download_freep) clmath_download *download = NULL;
    CLMATH_CLEANUP(output_close) struct output output = { 0 };
    CLMATH_TRY(clmath_download_begin(client, name, &download, err));
    struct writer writer = { .name = name, .type = clmath_download_type(download) };
    CLMATH_TRY(writer_choose(&writer, path, err));
    CLMATH_TRY(output_open(&output, path, err));
    writer.stream = output.stream;
    CLMATH_TRY(writer_start(&writer, err));
    CLMATH_TRY(copy_rows(download, &writer, &output, err));
    writer_finish(&writer);
    return output_commit(&output, err);
}
