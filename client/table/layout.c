#include "client/table/layout.h"

#include "client/table/number.h"
#include "client/table/splitter.h"
#include "client/table/text.h"
#include "proto/cleanup.h"
#include "proto/error.h"
#include "proto/macros.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { SAMPLE_ROWS = 200, SAMPLE_BYTES = 2 << 20, LEAST_SAMPLE_ROWS = 3 };

/* In the order of preference: "1,5;2,5" is two numbers, not three cells. */
static const char separators[] = { '\t', ';', ',' };

/* What a row that is not blank is made of. */
struct outline {
    int64_t line;
    size_t count, extent;
    size_t values;    /* numbers */
    size_t fractions; /* values that are not whole */
    size_t words;     /* cells that could be names */
    bool starts_with_word, starts_with_zero;
    bool follows_gap;
    bool starts_quoted, is_all_quoted;
    bool starts_with_digits;
    bool may_be_one_number; /* 1,5 or 1,234,567, if commas separate the cells */
    bool has_name;          /* the one in the hints */
    bool counts_up;         /* 0,1,2 or ,0,1,2: how pandas heads columns that have no names */
};

struct sample {
    const struct layout_hints *hints;
    char separator;
    struct outline rows[SAMPLE_ROWS];
    size_t row_count;
    size_t width, run; /* the longest run of rows with one number of cells */
    size_t values;     /* in that run */
    bool has_header;   /* above numbers, and of that width */
};

/* Text such as 12%, $5 or #DIV/0! is a spoilt value rather than a name. */
static bool is_word(const char *cell) {
    return !strchr("0123456789+-.,$#", *cell);
}

static bool counts_up(const struct record *record) {
    const size_t first = record_cell_length(record, 0) == 0;
    for (size_t column = first; column < record->count; column++) {
        char name[24];
        snprintf(name, sizeof name, "%zu", column - first);
        if (strcmp(record_cell(record, column), name) != 0)
            return false;
    }
    return record->count > 1;
}

static bool has_name(const struct record *record, const char *name) {
    for (size_t column = 0; name && column < record->extent; column++)
        if (text_equal_in_any_case(record_cell(record, column), name))
            return true;
    return false;
}

static size_t leading_digits(const struct record *record, size_t column) {
    return strspn(record_cell(record, column), "0123456789");
}

static bool may_be_one_number(const struct record *record) {
    const size_t digits = record->count > 1 ? leading_digits(record, 1) : 0;
    return digits == 3 ||
           (digits > 0 && record->count == 2 && record_cell(record, 1)[digits] != '.');
}

static void count_cells(const struct record *record, struct outline *row) {
    size_t stand_ins = 0;
    for (size_t column = 0; column < record->extent; column++) {
        const char *cell = record_cell(record, column);
        struct number number;
        const enum number_kind kind =
            number_parse(cell, record_cell_length(record, column), &number);
        if (kind == NUMBER_MISSING || kind == NUMBER_NOT_FINITE)
            stand_ins++;
        else if (kind == NUMBER_TEXT)
            row->words += is_word(cell);
        else
            row->values += kind != NUMBER_EMPTY;
        row->fractions += number.value != trunc(number.value);
        if (column == 0)
            row->starts_with_word = row->words > 0;
    }
    /* Among names, Na is sodium and NA is North America. */
    if (row->words == 0)
        row->values += stand_ins;
}

static void add_row(struct sample *sample, const struct record *record, bool follows_gap) {
    struct outline *row = &sample->rows[sample->row_count++];
    *row = (struct outline){ .line = record->line,
                             .count = record->count,
                             .extent = record->extent,
                             .starts_with_zero = strcmp(record_cell(record, 0), "0") == 0,
                             .follows_gap = follows_gap,
                             .starts_quoted = record_starts_quoted(record),
                             .is_all_quoted = record_is_all_quoted(record),
                             .starts_with_digits = leading_digits(record, 0) > 0,
                             .may_be_one_number = may_be_one_number(record),
                             .has_name = has_name(record, sample->hints->name),
                             .counts_up = counts_up(record) };
    count_cells(record, row);
}

static bool has_enough(const struct sample *sample, const struct input *input) {
    return sample->row_count == SAMPLE_ROWS ||
           (sample->row_count >= LEAST_SAMPLE_ROWS && input->start - input->mark > SAMPLE_BYTES);
}

/* A fault just ends the sample: under the wrong separator, quotes are often out of place. */
static void outline_rows(struct sample *sample, struct input *input) {
    CLMATH_CLEANUP(splitter_clear) struct splitter splitter;
    splitter_init(&splitter, input, sample->separator, MAX(sample->hints->header_line, 0));
    input_hold(input);
    const struct record *record;
    bool follows_gap = false;
    while (!has_enough(sample, input) && splitter_next(&splitter, &record, NULL) == CLMATH_OK &&
           record) {
        if (record->extent > 0)
            add_row(sample, record, follows_gap);
        follows_gap = record->extent == 0;
    }
    input_rewind(input);
}

/* Of equally long runs the later wins, since titles come first; but a lone cell is no run. */
static void find_longest_run(struct sample *sample) {
    size_t run = 0, values = 0;
    for (size_t i = 0; i < sample->row_count; i++) {
        const struct outline *row = &sample->rows[i];
        if (i > 0 && row->count != row[-1].count)
            run = values = 0;
        run++;
        values += row->values;
        if (run > sample->run || (run == sample->run && row->count > 1)) {
            sample->width = row->count;
            sample->run = run;
            sample->values = values;
        }
    }
}

/* A line such as "Rows,120" above the table holds a number, but does not fill the table's width. */
static bool is_data(const struct outline *row, size_t width) {
    const bool is_note =
        row->starts_with_word && (row->count != width || (row->extent <= 2 && width > 2));
    return row->values > 0 && !is_note;
}

/* The line ,0,1 above rows that are numbered from 0. */
static bool is_indexed_by_pandas(const struct outline *row) {
    return row->counts_up && row->values < row->count && row[1].starts_with_zero;
}

/* The first column does not count: a title fills it, and above row names it is empty. */
static size_t names_in(const struct outline *row) {
    return row->words - row->starts_with_word;
}

/* `data` is the first row of data, or NULL. */
static bool heads_better(const struct outline *row, const struct outline *earlier,
                         const struct outline *data, size_t width) {
    if (earlier->count != width || row->count != width)
        return earlier->count != width;
    if (names_in(row) != names_in(earlier))
        return names_in(row) > names_in(earlier);
    /* Two rows of names: only a blank line shows that the second is not spoilt data. */
    return row->follows_gap && row + 1 == data && !data->follows_gap;
}

static const struct outline *find_header(const struct sample *sample) {
    const struct outline *const end = sample->rows + sample->row_count, *data = sample->rows;
    while (data < end && !is_data(data, sample->width))
        data++;
    const struct outline *header = NULL;
    for (const struct outline *row = sample->rows; row < data; row++)
        if (row->values == 0 && row->words > 0 &&
            (!header || heads_better(row, header, data < end ? data : NULL, sample->width)))
            header = row;
    if (end - data > 1 && is_indexed_by_pandas(data) && (!header || names_in(header) == 0))
        return data;
    return header;
}

/* A name settles what looks cannot: the header "id,2023,2024", or one below "Rows,120". The name
 * could also be a value in the data, but then it would not be in a row with the most words. */
static const struct outline *find_named_header(const struct sample *sample) {
    size_t most_words = 0;
    for (size_t i = 0; i + 1 < sample->row_count; i++) {
        const struct outline *row = &sample->rows[i];
        if (row->count != sample->width)
            continue;
        if (row->has_name && row->words >= most_words && row[1].values > 0)
            return row;
        most_words = MAX(most_words, row->words);
    }
    return NULL;
}

/* A ragged row cuts the right separator's run short, so a header that fits counts for more. */
static bool splits_better(const struct sample *a, const struct sample *b) {
    if (a->width <= 1 || b->width <= 1)
        return b->width <= 1;
    if (a->has_header != b->has_header)
        return a->has_header;
    return a->run != b->run ? a->run > b->run : a->values > b->values;
}

static void take_sample(struct sample *sample, struct input *input, char separator,
                        const struct layout_hints *hints) {
    *sample = (struct sample){ .hints = hints, .separator = separator };
    outline_rows(sample, input);
    find_longest_run(sample);
    const struct outline *header = find_header(sample);
    sample->has_header = header && header->count == sample->width && sample->values > 0 &&
                         header + 1 < sample->rows + sample->row_count && header[1].values > 0;
}

static void take_best_sample(struct sample *best, struct input *input, char known,
                             const struct layout_hints *hints) {
    take_sample(best, input, known ? known : separators[0], hints);
    for (size_t i = 1; i < COUNT_OF(separators) && !known; i++) {
        struct sample other;
        take_sample(&other, input, separators[i], hints);
        if (splits_better(&other, best))
            *best = other;
    }
}

static clmath_status choose_header(const struct sample *sample, int64_t *line, clmath_error *err) {
    const struct outline *header = find_header(sample), *first = sample->rows;
    if (!(header && header->has_name) && find_named_header(sample))
        header = find_named_header(sample);
    *line = header ? header->line : 0;
    if (!header && sample->row_count > 1 && first->counts_up && first[1].fractions == first->count)
        return clmath_fail(err, CLMATH_E_DATA,
                           "line %" PRId64 ", column 1: 0, 1, ... above fractions could be names "
                           "or data; give --header %" PRId64 " or --header none",
                           first->line, first->line);
    return CLMATH_OK;
}

/* Lines of one cell above several columns of data name none of them. Yields the last such line. */
static int64_t find_lone_title(const struct sample *sample) {
    const struct outline *const end = sample->rows + sample->row_count, *row = sample->rows;
    while (row < end && row->extent == 1 && row->values == 0 && !row->has_name)
        row++;
    if (row == sample->rows || row == end || row->extent == 1 || !is_data(row, sample->width))
        return 0;
    const struct outline *title = row - 1;
    const bool may_head_one_column =
        title->count == 1 && sample->separator == ',' && row->may_be_one_number;
    const bool may_be_spoilt_data = title->words == 0 && title->count > 1;
    return may_head_one_column || may_be_spoilt_data ? 0 : title->line;
}

/* write.table quotes names and no numbers. Between commas "Ann",1,5 could have a decimal comma, so
 * there only R's own row names count, which are numbers. */
static bool lacks_cell_above_row_names(const struct sample *sample, int64_t header_line) {
    for (size_t i = 0; i + 1 < sample->row_count; i++) {
        const struct outline *header = &sample->rows[i], *row = header + 1;
        if (header->line == header_line)
            return header->is_all_quoted && sample->width == header->count + 1 &&
                   row->extent == sample->width && row->starts_quoted && !row->is_all_quoted &&
                   (sample->separator != ',' || row->starts_with_digits);
    }
    return false;
}

/* Excel's first line "sep=;". From here on it passes for a title. */
static char declared_separator(const struct input *input) {
    if (!input_starts_with(input, "sep="))
        return '\0';
    const char *rest = input_bytes(input) + strlen("sep=");
    return strcspn(rest, "\r\n") == 1 && *rest != '"' ? *rest : '\0';
}

clmath_status layout_find(struct input *input, const struct layout_hints *hints, struct layout *out,
                          clmath_error *err) {
    *out = (struct layout){ .header_line = MAX(hints->header_line, 0) };
    struct sample sample;
    take_best_sample(&sample, input,
                     hints->separator ? hints->separator : declared_separator(input), hints);
    out->separator = sample.separator;
    if (hints->header_line == 0)
        CLMATH_TRY(choose_header(&sample, &out->header_line, err));
    out->has_row_names = lacks_cell_above_row_names(&sample, out->header_line);
    if (hints->header_line == 0 && !out->has_row_names)
        out->title_line = find_lone_title(&sample);
    if (out->header_line <= out->title_line)
        out->header_line = 0;
    for (size_t i = 0; i < sample.row_count; i++)
        if (sample.rows[i].line >= out->header_line)
            out->extent = MAX(out->extent, sample.rows[i].extent);
    return CLMATH_OK;
}
