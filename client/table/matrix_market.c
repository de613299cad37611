/* No memory is taken on the word of the line of sizes. Entries go to a spool and are counted by
 * column on the way, and are then sorted into columns, whose number has a small limit. */
#include "client/table/matrix_market.h"

#include "client/common/number.h"
#include "client/common/text.h"
#include "proto/array.h"
#include "proto/memory.h"
#include "proto/wire.h"

#include <inttypes.h>
#include <string.h>

#define BANNER "MatrixMarket"

enum { MAX_WORDS = 5 };

struct reader {
    struct input *input;
    int64_t line;
    struct word {
        const char *text; /* not terminated */
        size_t length;
    } words[MAX_WORDS];
    size_t word_count; /* may be more than were kept, and is 0 at the end of the file */

    bool is_array, is_pattern;
    int mirror; /* what a value is multiplied by across the diagonal, or 0 if it is not mirrored */
    int64_t rows, columns;
    int64_t promised, size_line; /* how many lines are to follow that one */
    int64_t side_lines[2];       /* the latest with an entry below the diagonal, and above */
};

#define refuse(reader, err, format, ...)                                                           \
    clmath_fail((err), CLMATH_E_DATA, "line %" PRId64 format, (reader)->line, __VA_ARGS__)

/* ---- Words ----------------------------------------------------------------------------------- */

static bool is_blank(char c) {
    return c == ' ' || c == '\t';
}

static void split(struct reader *reader, struct input_line line, char comment) {
    for (const char *at = line.at; at < line.end && *at != comment;) {
        const char *const start = at;
        while (at < line.end && !is_blank(*at) && *at != comment)
            at++;
        if (at > start && reader->word_count++ < MAX_WORDS)
            reader->words[reader->word_count - 1] = (struct word){ start, (size_t)(at - start) };
        at += at == start;
    }
}

/* The next that has any words before the character that starts a comment. */
static clmath_status next_line(struct reader *reader, char comment, clmath_error *err) {
    for (reader->word_count = 0; reader->word_count == 0; reader->line++) {
        struct input_line line;
        CLMATH_TRY(input_read_line(reader->input, reader->line + 1, &line, err));
        if (!line.at)
            break;
        split(reader, line, comment);
    }
    return CLMATH_OK;
}

static struct text_excerpt excerpt(struct word word) {
    char text[2 * sizeof(struct text_excerpt)] = "";
    memcpy(text, word.text, MIN(word.length, sizeof text - 1));
    return text_excerpt(text);
}

static clmath_status check_word_count(const struct reader *reader, size_t count, const char *what,
                                      clmath_error *err) {
    if (reader->word_count != count)
        return refuse(reader, err, " has %zu word%s, but must have %s", reader->word_count,
                      text_plural(reader->word_count), what);
    return CLMATH_OK;
}

/* Fortran writes 1.5D+00, and leaves the letter out of 1.5-100. */
static enum number_kind parse_fortran(struct word word, struct number *out) {
    char text[64] = "";
    if (word.length >= sizeof text - 1)
        return NUMBER_TEXT;
    memcpy(text, word.text, word.length);
    const size_t at = 1 + strcspn(text + 1, "dD+-");
    if (text[at] == '+' || text[at] == '-') {
        if (word.length != at + 4 || !strchr(text, '.'))
            return NUMBER_TEXT;
        memmove(text + at + 1, text + at, 4);
    }
    text[at] = 'e';
    return number_parse(text, strlen(text), out);
}

static enum number_kind parse(struct word word, double *out) {
    struct number number;
    enum number_kind kind = number_parse(word.text, word.length, &number);
    if (kind == NUMBER_TEXT)
        kind = parse_fortran(word, &number);
    *out = number.value;
    const bool is_plain = number.form == FORM_PLAIN && number.mark != ',';
    return kind == NUMBER_OK && !is_plain ? NUMBER_TEXT : kind;
}

static clmath_status read_value(const struct reader *reader, size_t index, double *out,
                                clmath_error *err) {
    const enum number_kind kind = parse(reader->words[index], out);
    if (kind != NUMBER_OK)
        return refuse(reader, err, ": '%s' %s", excerpt(reader->words[index]).text,
                      number_complaint(kind));
    return CLMATH_OK;
}

/* R's write.table has 1e+05 for a whole number. */
static clmath_status read_whole(const struct reader *reader, size_t index, const char *what,
                                int64_t least, int64_t most, int64_t *out, clmath_error *err) {
    double value;
    if (parse(reader->words[index], &value) != NUMBER_OK || value < (double)least ||
        value > (double)most || value != (double)(int64_t)value)
        return refuse(reader, err,
                      ": the %s is '%s', but must be a whole number from %" PRId64 " to %" PRId64,
                      what, excerpt(reader->words[index]).text, least, most);
    *out = (int64_t)value;
    return CLMATH_OK;
}

/* ---- The head -------------------------------------------------------------------------------- */

/* Some collections have a single % before it. */
bool matrix_market_starts(const char *text) {
    text += strspn(text, " \t\r\n");
    return *text == '%' && strncasecmp(text + strspn(text, "%"), BANNER, strlen(BANNER)) == 0;
}

/* Finds a word of the banner in a list that ends with NULL. */
static clmath_status choose(const struct reader *reader, size_t index, const char *const *choices,
                            const char *expected, size_t *out, clmath_error *err) {
    const struct text_excerpt word = excerpt(reader->words[index]);
    for (*out = 0; choices[*out]; ++*out)
        if (strcasecmp(word.text, choices[*out]) == 0)
            return CLMATH_OK;
    return refuse(reader, err, ": the banner has '%s', where clmath reads %s", word.text, expected);
}

#define CHOICES(...) ((const char *const[]){ __VA_ARGS__, NULL })

static clmath_status read_banner(struct reader *reader, clmath_error *err) {
    CLMATH_TRY(next_line(reader, '\0', err));
    if (reader->word_count != 5 || !matrix_market_starts(reader->words[0].text))
        return refuse(reader, err, " must be a banner such as %s",
                      "%%" BANNER " matrix coordinate real general");
    size_t object, format, field, symmetry;
    CLMATH_TRY(choose(reader, 1, CHOICES("matrix"), "matrix", &object, err));
    CLMATH_TRY(
        choose(reader, 2, CHOICES("coordinate", "array"), "coordinate or array", &format, err));
    CLMATH_TRY(choose(reader, 3,
                      CHOICES("pattern", "real", "double", "integer", "unsigned-integer"),
                      "real, integer or pattern", &field, err));
    CLMATH_TRY(choose(reader, 4, CHOICES("general", "skew-symmetric", "symmetric", "hermitian"),
                      "general, symmetric or skew-symmetric", &symmetry, err));
    reader->is_array = format == 1;
    reader->is_pattern = field == 0;
    reader->mirror = symmetry == 0 ? 0 : symmetry == 1 ? -1 : 1;
    if (reader->is_pattern && (reader->is_array || reader->mirror < 0))
        return refuse(reader, err, ": a pattern has no values, so it cannot be %s",
                      reader->is_array ? "an array" : "skew-symmetric");
    return CLMATH_OK;
}

/* A mirrored array has its lower triangle, and its diagonal unless that has to be zero. */
static int64_t values_before_column(const struct reader *reader, int64_t column) {
    const int64_t all = reader->rows * column;
    return reader->mirror ? all - column * (column - reader->mirror) / 2 : all;
}

static clmath_status read_sizes(struct reader *reader, clmath_error *err) {
    CLMATH_TRY(next_line(reader, '%', err));
    if (reader->word_count == 0)
        return refuse(reader, err, " is the last, so it is cut short before %s", "its sizes");
    reader->size_line = reader->line;
    CLMATH_TRY(reader->is_array
                   ? check_word_count(reader, 2, "the numbers of rows and columns", err)
                   : check_word_count(reader, 3, "the numbers of rows, columns and entries", err));
    CLMATH_TRY(read_whole(reader, 0, "number of rows", 0, CLMATH_MAX_ENTRIES, &reader->rows, err));
    CLMATH_TRY(
        read_whole(reader, 1, "number of columns", 0, CLMATH_MAX_COLUMNS, &reader->columns, err));
    if (reader->mirror && reader->rows != reader->columns)
        return refuse(reader, err, ": it is %" PRId64 " by %" PRId64 ", so it cannot be symmetric",
                      reader->rows, reader->columns);
    reader->promised = values_before_column(reader, reader->columns);
    if (reader->is_array)
        return CLMATH_OK;
    return read_whole(reader, 2, "number of entries", 0, CLMATH_MAX_ENTRIES, &reader->promised,
                      err);
}

/* Moves on after `done` entries. If those are all, the file has to end. */
static clmath_status next_entry(struct reader *reader, int64_t done, clmath_error *err) {
    CLMATH_TRY(next_line(reader, '%', err));
    if (reader->word_count == 0 && done < reader->promised)
        return refuse(reader, err,
                      " is the last, so it is cut short: line %" PRId64 " promises %" PRId64
                      " entries, and it has %" PRId64,
                      reader->size_line, reader->promised, done);
    if (reader->word_count > 0 && done == reader->promised)
        return refuse(reader, err,
                      " is past the %" PRId64 " entries that line %" PRId64 " promises",
                      reader->promised, reader->size_line);
    return CLMATH_OK;
}

/* ---- Arrays ---------------------------------------------------------------------------------- */

static clmath_status write_mirrored(const struct reader *reader, const double *triangle,
                                    struct grid *grid, clmath_error *err) {
    const bool is_skew = reader->mirror < 0;
    for (int64_t column = 0; column < reader->columns; column++)
        for (int64_t row = 0; row < reader->rows; row++) {
            const int64_t left = MIN(row, column), down = MAX(row, column) - left - is_skew;
            double value = down < 0 ? 0 : triangle[values_before_column(reader, left) + down];
            if (is_skew && row < column)
                value = 0 - value; /* which leaves a zero without a sign */
            CLMATH_TRY(grid_write(grid, &value, sizeof value, err));
        }
    return CLMATH_OK;
}

static clmath_status read_array(struct reader *reader, struct grid *grid, clmath_error *err) {
    CLMATH_CLEANUP(clmath_buffer_release) struct clmath_buffer triangle = { 0 };
    CLMATH_TRY(ALLOCATED(clmath_buffer_reserve(&triangle, sizeof(double)), err));
    grid->array = clmath_matrix(NULL, reader->rows, reader->columns, CLMATH_COLUMN_MAJOR);
    for (int64_t done = 0; done < reader->promised; done++) {
        double value;
        CLMATH_TRY(next_entry(reader, done, err));
        CLMATH_TRY(check_word_count(reader, 1, "one value", err));
        CLMATH_TRY(read_value(reader, 0, &value, err));
        CLMATH_TRY(reader->mirror
                       ? ALLOCATED(clmath_buffer_append(&triangle, &value, sizeof value), err)
                       : grid_write(grid, &value, sizeof value, err));
    }
    CLMATH_TRY(next_entry(reader, reader->promised, err));
    return reader->mirror ? write_mirrored(reader, (const double *)triangle.data, grid, err)
                          : CLMATH_OK;
}

/* ---- Coordinates ----------------------------------------------------------------------------- */

struct entry {
    int32_t row, column; /* from 0 */
    double value;
};

/* Either triangle will do. With both, mirroring would double the values. */
static clmath_status check_side(struct reader *reader, struct entry entry, clmath_error *err) {
    if (entry.row == entry.column && reader->mirror < 0 && entry.value != 0)
        return refuse(reader, err, ": a skew-symmetric matrix has %s", "zeros on its diagonal");
    if (entry.row == entry.column)
        return CLMATH_OK;
    const bool is_above = entry.row < entry.column;
    reader->side_lines[is_above] = reader->line;
    if (reader->side_lines[!is_above])
        return refuse(reader, err,
                      " and line %" PRId64 " lie on both sides of the diagonal, but a symmetric "
                      "file has one; if it has both, write general in its banner",
                      reader->side_lines[!is_above]);
    return CLMATH_OK;
}

static clmath_status read_entry(struct reader *reader, struct entry *out, clmath_error *err) {
    int64_t row, column;
    CLMATH_TRY(reader->is_pattern
                   ? check_word_count(reader, 2, "a row and a column, as it is a pattern", err)
                   : check_word_count(reader, 3, "a row, a column and a value", err));
    CLMATH_TRY(read_whole(reader, 0, "row", 1, reader->rows, &row, err));
    CLMATH_TRY(read_whole(reader, 1, "column", 1, reader->columns, &column, err));
    *out = (struct entry){ (int32_t)(row - 1), (int32_t)(column - 1), 1 };
    if (!reader->is_pattern)
        CLMATH_TRY(read_value(reader, 2, &out->value, err));
    return reader->mirror ? check_side(reader, *out, err) : CLMATH_OK;
}

/* The entries so far. Column j has its count in starts[j + 2], so that adding those up leaves its
 * start in starts[j + 1], which placing its entries then moves on to its end. */
struct tally {
    struct grid *spool;
    int32_t *starts;
    int64_t count;
    bool has_values; /* other than 1 */
};

static clmath_status add_entry(const struct reader *reader, struct tally *tally, struct entry entry,
                               clmath_error *err) {
    if (tally->count++ == CLMATH_MAX_ENTRIES)
        return refuse(reader, err, ": with their mirror images, its entries pass the limit of %d",
                      CLMATH_MAX_ENTRIES);
    tally->starts[entry.column + 2]++;
    tally->has_values |= entry.value != 1;
    return grid_write(tally->spool, &entry, sizeof entry, err);
}

static clmath_status spool_entries(struct reader *reader, struct tally *tally, clmath_error *err) {
    for (int64_t done = 0; done < reader->promised; done++) {
        struct entry entry;
        CLMATH_TRY(next_entry(reader, done, err));
        CLMATH_TRY(read_entry(reader, &entry, err));
        CLMATH_TRY(add_entry(reader, tally, entry, err));
        const struct entry image = { entry.column, entry.row, reader->mirror * entry.value };
        if (reader->mirror && entry.row != entry.column)
            CLMATH_TRY(add_entry(reader, tally, image, err));
    }
    CLMATH_TRY(next_entry(reader, reader->promised, err));
    return fflush(tally->spool->file) == 0 ? CLMATH_OK : grid_refuse_write(err);
}

static clmath_status place_entries(const struct tally *tally, int32_t *rows, double *values,
                                   clmath_error *err) {
    enum { BLOCK = 4096, DOUBLES = sizeof(struct entry) / sizeof(double) };
    struct entry block[BLOCK];
    for (int64_t first = 0; first < tally->count; first += BLOCK) {
        const size_t count = (size_t)MIN(tally->count - first, BLOCK);
        CLMATH_TRY(grid_read(tally->spool, first * DOUBLES, count * DOUBLES, (char *)block, err));
        for (const struct entry *entry = block; entry < block + count; entry++) {
            const int32_t place = tally->starts[entry->column + 1]++;
            rows[place] = entry->row;
            if (values)
                values[place] = entry->value;
        }
    }
    return CLMATH_OK;
}

static clmath_status read_coordinates(struct reader *reader, struct grid *spool, clmath_sparse *out,
                                      clmath_error *err) {
    struct tally tally = { spool };
    CLMATH_TRY(ALLOCATE(tally.starts, reader->columns + 2, err));
    *out = *CLMATH_OPTS(clmath_sparse, .rows = reader->rows, .columns = reader->columns,
                        .order = CLMATH_COLUMN_MAJOR,
                        .starts = clmath_int_vector(tally.starts, reader->columns + 1));
    CLMATH_TRY(spool_entries(reader, &tally, err));
    for (int64_t column = 1; column <= reader->columns; column++)
        tally.starts[column] += tally.starts[column - 1];

    int32_t *rows;
    double *values = NULL;
    CLMATH_TRY(ALLOCATE(rows, tally.count, err));
    out->indices = clmath_int_vector(rows, tally.count);
    if (tally.has_values) {
        CLMATH_TRY(ALLOCATE(values, tally.count, err));
        out->values = clmath_vector(values, tally.count);
    }
    return place_entries(&tally, rows, values, err);
}

clmath_status matrix_market_read(struct input *input, struct grid *grid, clmath_sparse *sparse,
                                 clmath_error *err) {
    struct reader reader = { input };
    CLMATH_TRY(read_banner(&reader, err));
    CLMATH_TRY(read_sizes(&reader, err));
    if (!reader.is_array && grid->picks.count > 0)
        return clmath_fail(err, CLMATH_E_INVALID,
                           "--columns is for dense files, and this one is sparse");
    CLMATH_TRY(grid_spool(grid, 0, err));
    return reader.is_array ? read_array(&reader, grid, err)
                           : read_coordinates(&reader, grid, sparse, err);
}

void matrix_market_clear(clmath_sparse *sparse) {
    free((void *)sparse->starts.data);
    free((void *)sparse->indices.data);
    free((void *)sparse->values.data);
}
