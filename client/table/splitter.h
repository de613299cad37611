/* Splits text into records and cells, with libcsv. It knows nothing of headers or numbers. */
#pragma once

#include "client/table/input.h"

#include <csv.h>

/* Cells have no quotes and no spaces around them. They last until the next record is read. */
struct record {
    int64_t line;    /* where it starts, counting from 1 */
    size_t count;    /* of cells; a blank line has none */
    size_t extent;   /* the count without the empty cells at the end */
    bool is_comment; /* "#" alone or before a space: it has a count, but no cells to read */
    char *text;
    uint32_t *starts; /* of each cell in `text`, and of what follows the last */

    const char *source; /* the line as it was written; empty if the record has several */
    size_t source_length;
};

static inline const char *record_cell(const struct record *record, size_t column) {
    return record->text + record->starts[column];
}

static inline size_t record_cell_length(const struct record *record, size_t column) {
    return record->starts[column + 1] - record->starts[column] - 1;
}

/* The line on which a cell starts, since quoted cells may span several. */
int64_t record_cell_line(const struct record *record, size_t column);

/* Whether the first cell is in quotes, and whether there are quotes enough for all. */
bool record_starts_quoted(const struct record *record);
bool record_is_all_quoted(const struct record *record);

struct splitter {
    struct input *input;
    struct csv_parser parser;
    int64_t lines_read;
    int64_t header_line;
    struct record record;
    size_t capacity; /* the bytes of input that the record has room for */
    bool record_ended, too_wide;
    bool owes_quote; /* the cell under way began with a quote that has turned out to be text */
};

/* Unless `header_line` is 0, the lines above it are passed over, and it is read even if it is a
 * comment, which is how numpy.savetxt writes a header. */
void splitter_init(struct splitter *splitter, struct input *input, char separator,
                   int64_t header_line);
void splitter_clear(struct splitter *splitter);

/* *out is NULL at the end of the input. */
clmath_status splitter_next(struct splitter *splitter, const struct record **out,
                            clmath_error *err);
