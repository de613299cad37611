/* The rules are RFC 4180's, and a quote is also text where it can be nothing else. A lax parser
 * would run on past a stray quote, and silently join rows. */
#include "client/table/splitter.h"

#include "proto/macros.h"
#include "proto/memory.h"
#include "proto/wire.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Row names and a trailing separator are no columns. */
enum { MAX_CELLS = CLMATH_MAX_COLUMNS + 2 };

static size_t count_of(char wanted, const char *text, size_t length) {
    size_t count = 0;
    for (size_t i = 0; i < length; i++)
        count += text[i] == wanted;
    return count;
}

int64_t record_cell_line(const struct record *record, size_t column) {
    return record->line + (int64_t)count_of('\n', record->text, record->starts[column]);
}

bool record_is_all_quoted(const struct record *record) {
    for (size_t column = 0; column < record->count; column++)
        if (!record_is_quoted(record, column))
            return false;
    return true;
}

void splitter_clear(struct splitter *splitter) {
    free(splitter->record.text);
    free(splitter->record.starts);
}

/* Makes room for whatever the record's lines may hold. */
static clmath_status reserve(struct splitter *splitter, clmath_error *err) {
    struct record *record = &splitter->record;
    if (splitter->bytes > INPUT_MAX_LINE_BYTES + 1)
        return clmath_fail(err, CLMATH_E_LIMIT,
                           "the row at line %" PRId64 " is longer than the limit of %d MiB; is a "
                           "quote left open?",
                           record->line, INPUT_MAX_LINE_BYTES >> 20);
    const size_t capacity = MIN(2 * splitter->bytes, INPUT_MAX_LINE_BYTES + 1),
                 cells = MIN(capacity, MAX_CELLS);
    char *text = realloc(record->text, capacity + cells);
    record->text = text ? text : record->text;
    uint32_t *starts = reallocarray(record->starts, cells + 1, sizeof *starts);
    record->starts = starts ? starts : record->starts;
    CLMATH_TRY(ALLOCATED(text && starts, err));
    starts[0] = 0;
    splitter->capacity = capacity;
    return CLMATH_OK;
}

static inline clmath_status next_line(struct splitter *splitter, struct input_line *out,
                                      clmath_error *err) {
    do
        CLMATH_TRY(input_read_line(splitter->input, ++splitter->lines_read, out, err));
    while (out->at && splitter->lines_read < splitter->header_line);
    splitter->bytes += out->at ? (size_t)(out->end - out->at) + 1 : 0;
    return splitter->bytes > splitter->capacity ? reserve(splitter, err) : CLMATH_OK;
}

static bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

static const char *skip_blanks(const char *at, const char *end, char separator) {
    while (at < end && is_blank(*at) && *at != separator)
        at++;
    return at;
}

/* These copy the cell to `cell`, stop at the separator that ends it, and give its length. */
static inline size_t copy_bare(struct input_line *rest, char separator, char *cell) {
    const char *at = rest->at, *const end = rest->end;
    char *to = cell;
    while (at < end && *at != separator)
        *to++ = *at++;
    while (to > cell && is_blank(to[-1]))
        to--;
    rest->at = at;
    return (size_t)(to - cell);
}

static clmath_status refuse_quote(const struct record *record, const char *cause,
                                  clmath_error *err) {
    return clmath_fail(err, CLMATH_E_DATA, "line %" PRId64 ", column %zu: %s",
                       record_cell_line(record, record->count), record->count + 1, cause);
}

/* In a cell such as "Big" Al, the quotes are text. That is certain where they hold no separator and
 * no line ending, since the cell then ends at the same place on any reading. */
static clmath_status copy_quoted(struct splitter *splitter, struct input_line *rest, size_t *out,
                                 clmath_error *err) {
    const struct record *record = &splitter->record;
    const char separator = splitter->separator, *at = rest->at + 1;
    char *cell = record->text + record->starts[record->count];
    size_t length = 0;
    while (*at == ' ')
        at++;
    for (;;) {
        for (const char *const end = rest->end; at < end && *at != '"';)
            cell[length++] = *at++;
        if (at < rest->end && *++at != '"')
            break;
        const char sign = at < rest->end ? *at++ : '\n';
        if (sign == '\n') {
            CLMATH_TRY(next_line(splitter, rest, err));
            if (!rest->at)
                return refuse_quote(record, "the quote is never closed", err);
            at = rest->at;
            cell = record->text + record->starts[record->count];
        }
        cell[length++] = sign;
    }
    at = skip_blanks(at, rest->end, separator);
    if (at == rest->end || *at == separator) {
        while (length > 0 && cell[length - 1] == ' ')
            length--;
        rest->at = at;
    } else if (*at == '"' || memchr(cell, '\n', length) ||
               memchr(rest->at, separator, (size_t)(at - rest->at))) {
        return refuse_quote(record,
                            "text follows the closing quote; give --separator, or within quotes "
                            "write a quote as \"\"",
                            err);
    } else {
        length = copy_bare(rest, separator, cell);
    }
    *out = length;
    return CLMATH_OK;
}

static clmath_status split(struct splitter *splitter, struct input_line rest, clmath_error *err) {
    struct record *record = &splitter->record;
    const char separator = splitter->separator;
    if (skip_blanks(rest.at, rest.end, separator) == rest.end)
        return CLMATH_OK;
    char *text = record->text;
    uint32_t *starts = record->starts;
    for (size_t count = 0, extent = 0, start = 0; count < MAX_CELLS; rest.at++) {
        rest.at = skip_blanks(rest.at, rest.end, separator);
        const bool is_quoted = rest.at < rest.end && *rest.at == '"';
        size_t length;
        if (is_quoted) {
            record->count = count;
            CLMATH_TRY(copy_quoted(splitter, &rest, &length, err));
            text = record->text;
            starts = record->starts;
        } else {
            length = copy_bare(&rest, separator, text + start);
        }
        start += length;
        text[start++] = '\0';
        text[start++] = (char)is_quoted;
        starts[++count] = (uint32_t)start;
        extent = length > 0 ? count : extent;
        if (rest.at == rest.end) {
            record->count = count;
            record->extent = extent;
            return CLMATH_OK;
        }
    }
    return clmath_fail(err, CLMATH_E_LIMIT,
                       "line %" PRId64 " has more than the limit of %d columns", record->line,
                       CLMATH_MAX_COLUMNS);
}

clmath_status splitter_next(struct splitter *splitter, const struct record **out,
                            clmath_error *err) {
    struct record *record = &splitter->record;
    struct input_line line;
    splitter->bytes = record->count = record->extent = 0;
    CLMATH_TRY(next_line(splitter, &line, err));
    *out = line.at ? record : NULL;
    if (!line.at)
        return CLMATH_OK;

    /* The space tells a comment from a cell such as #N/A or #ff0000. */
    const bool has_mark = line.at[0] == '#' && (line.at + 1 == line.end || line.at[1] == ' ');
    line.at += has_mark ? MIN(line.end - line.at, 2) : 0;
    record->line = splitter->lines_read;
    record->is_comment = has_mark && record->line != splitter->header_line;
    if (!record->is_comment)
        return split(splitter, line, err);
    record->count = 1 + count_of(splitter->separator, line.at, (size_t)(line.end - line.at));
    return CLMATH_OK;
}
