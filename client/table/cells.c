#include "client/table/cells.h"

#include "proto/macros.h"
#include "proto/memory.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* How programs write a missing value, and how people and spreadsheets in other languages may. */
static const char *const always_missing[] = { "", "NA", "NaN", "nan", "#N/A", "<NA>", "NaT", NULL };
static const char *const likely_missing[] = {
    "n/a", "N/A",  "na",   "null", "NULL", ".",      "?",
    "#NV", "#N/D", "#N/B", "#I/T", "#Н/Д", "\u00a0", NULL
};

clmath_status cells_open(struct cells *cells, struct sheet *sheet, size_t count,
                         clmath_error *err) {
    const struct table_options *options = sheet->options;
    *cells = (struct cells){ sheet, calloc(MAX(count, 1), sizeof *cells->columns), count };
    cells->totals.width = MIN(count, TOTALS_COLUMNS);
    cells->mark =
        options->decimal_mark ? options->decimal_mark : number_other_mark(options->thousands);
    return ALLOCATED(cells->columns, err);
}

void cells_clear(struct cells *cells) {
    free(cells->columns);
}

/* Semicolons separate cells in the countries where the comma is the decimal mark. */
char cells_mark(const struct cells *cells) {
    return cells->mark ? cells->mark : cells->sheet->dialect.separator == ';' ? ',' : '.';
}

static inline enum number_kind parse(const struct cells *cells, const struct record *row,
                                     size_t column, struct number *out) {
    const struct dialect *dialect = &cells->sheet->dialect;
    const bool is_grouped = dialect->grouped_columns >> MIN(column, 63) & 1;
    return number_parse_cell(record_cell(row, column), record_cell_length(row, column),
                             is_grouped ? dialect->thousands : '\0', out);
}

/* R quotes the text "NA" and not the missing value. That says nothing if all cells have quotes. */
bool cells_is_missing(const struct cells *cells, const struct record *row, size_t i) {
    const enum cell_use use = cells->columns[i].use;
    const size_t column = cells->columns[i].index;
    const char *cell = record_cell(row, column);
    if (*cell >= '0' && *cell <= '9')
        return false;
    if (use != CELL_NUMBER && record_is_quoted(row, column) && strcmp(cell, "NA") == 0)
        return use == CELL_LEVEL && record_is_all_quoted(row);
    const bool is_error = *cell == '#' && strchr("!?", cell[strlen(cell) - 1]); /* #REF! */
    struct number number;
    return text_is_among(cell, always_missing) ||
           (use != CELL_DECLARED_LEVEL && (is_error || text_is_among(cell, likely_missing))) ||
           (use == CELL_NUMBER &&
            (parse(cells, row, column, &number) == NUMBER_MISSING || isnan(number.value)));
}

static const char *advice_on_text(const struct cells *cells, const char *cell) {
    const struct sheet *sheet = cells->sheet;
    if (!text_is_utf8(cell))
        return "; " ENCODING_ADVICE;
    if (sheet->width == 1 && strchr(cell, ' ') && !cell[strspn(cell, "0123456789+-.,eE ")])
        return "; if single spaces separate the cells, give --separator ' ', and if they separate "
               "thousands, --thousands ' '";
    if (cells->has_columns_option && sheet->rows_read == 1 &&
        !(sheet->names && strpbrk(cell, "0123456789")))
        return "; leave out text with --columns, or if this is the header, give --header LINE";
    return "";
}

clmath_status cells_refuse(const struct cells *cells, const struct record *row, size_t i,
                           clmath_error *err) {
    const size_t column = cells->columns[i].index;
    const struct sheet_place place = sheet_place(cells->sheet, row, column);
    const char *cell = record_cell(row, column);
    if (!*cell)
        return clmath_fail(err, CLMATH_E_DATA,
                           "%s: the cell is empty, which is a missing value; " DROP_ADVICE,
                           place.text);
    const enum number_kind kind = parse(cells, row, column, &(struct number){ 0 });
    const bool is_missing = cells_is_missing(cells, row, i);
    return clmath_fail(err, CLMATH_E_DATA, "%s: '%s' %s%s", place.text, text_excerpt(cell).text,
                       number_complaint(is_missing ? NUMBER_MISSING : kind),
                       is_missing ? "; " DROP_ADVICE : advice_on_text(cells, cell));
}

static const char *mark_name(char mark) {
    return mark == ',' ? "comma" : "point";
}

static clmath_status check_mark(struct cells *cells, const struct record *row, size_t column,
                                char mark, clmath_error *err) {
    const struct dialect *dialect = &cells->sheet->dialect;
    const struct sheet_place place = sheet_place(cells->sheet, row, column);
    const struct text_excerpt cell = text_excerpt(record_cell(row, column));
    if (cells->mark)
        return clmath_fail(
            err, CLMATH_E_DATA,
            "%s: '%s' needs a decimal %s, but the decimal mark is a %s%s%s; use one, "
            "or if the other separates thousands, name it with --thousands",
            place.text, cell.text, mark_name(mark), mark_name(cells->mark),
            *cells->first_place.text ? " at " : "", cells->first_place.text);
    cells->in_doubt = mark != cells_mark(cells) ||
                      (mark == '.' ? dialect->point_may_group : dialect->comma_may_group);
    cells->mark = mark;
    cells->first_place = place;
    cells->first_text = cell;
    return CLMATH_OK;
}

static clmath_status read_any(struct cells *cells, const struct record *row, size_t i, double *out,
                              clmath_error *err) {
    const struct sheet *sheet = cells->sheet;
    struct cells_column *column = &cells->columns[i];
    struct number number;
    const enum number_kind kind = parse(cells, row, column->index, &number);
    *out = number.value;
    if (kind == NUMBER_NOT_FINITE && isinf(*out) && column->may_be_infinite)
        return CLMATH_OK;
    /* A line that is not split at its spaces may still hold several cells. */
    if (kind != NUMBER_OK || (number.thousands == ' ' && sheet->width == 1 && !sheet->names &&
                              !sheet->options->thousands))
        return cells_refuse(cells, row, i, err);
    if (column->form && column->form != number.form)
        return clmath_fail(err, CLMATH_E_DATA, "%s: '%s' is %s, but the first in its column is %s",
                           sheet_place(sheet, row, column->index).text,
                           text_excerpt(record_cell(row, column->index)).text,
                           number_form_names[number.form], number_form_names[column->form]);
    column->form = number.form;
    if (number.mark && number.mark != cells->mark)
        CLMATH_TRY(check_mark(cells, row, column->index, number.mark, err));
    cells->in_doubt &= !number.mark || number.may_be_grouped;
    cells->usual_mark =
        cells->in_doubt || cells->mark == sheet->dialect.thousands ? '\0' : cells->mark;
    return CLMATH_OK;
}

/* Most cells are a few digits, written as those above. One division converts them exactly. */
static bool read_usual(const struct cells *cells, const char *cell, size_t length, double *out) {
    if (length > DBL_DIG)
        return false;
    const bool is_negative = *cell == '-';
    const char *const first = cell + is_negative, *at = first;
    uint64_t digits = 0, scale = 1;
    for (; *at >= '0' && *at <= '9'; at++)
        digits = 10 * digits + (uint64_t)(*at - '0');
    if (at > first && *at && *at == cells->usual_mark)
        for (at++; *at >= '0' && *at <= '9'; at++, scale *= 10)
            digits = 10 * digits + (uint64_t)(*at - '0');
    const double size = (double)(int64_t)digits;
    *out = copysign(scale > 1 ? size / (double)(int64_t)scale : size, 0.5 - is_negative);
    return !*at && at > first;
}

clmath_status cells_number(struct cells *cells, const struct record *row, size_t i, double *out,
                           clmath_error *err) {
    const struct cells_column *column = &cells->columns[i];
    if (column->form != FORM_PLAIN || !read_usual(cells, record_cell(row, column->index),
                                                  record_cell_length(row, column->index), out))
        CLMATH_TRY(read_any(cells, row, i, out, err));
    if (i < TOTALS_COLUMNS && isfinite(*out))
        cells->latest->values[i] = *out;
    return CLMATH_OK;
}

enum number_form cells_peek(struct cells *cells, const struct record *row, size_t i) {
    struct number number;
    if (parse(cells, row, cells->columns[i].index, &number) == NUMBER_OK && i < TOTALS_COLUMNS)
        cells->latest->values[i] = number.value;
    return number.form;
}

/* A sheet's totals take in the rows that are dropped here. */
static bool drop_if_incomplete(struct cells *cells, const struct record *row) {
    bool is_incomplete = false;
    for (size_t i = 0; i < cells->count; i++)
        if (cells_is_missing(cells, row, i)) {
            cells->columns[i].missing++;
            is_incomplete = true;
        }
    for (size_t i = 0; is_incomplete && i < cells->count; i++)
        cells_peek(cells, row, i);
    cells->dropped += is_incomplete;
    return cells->latest->is_dropped = is_incomplete;
}

static clmath_status finish(struct cells *cells, clmath_error *err) {
    const struct sheet *sheet = cells->sheet;
    cells->dropped += sheet->blank_rows;
    cells->columns[0].missing += sheet->blank_rows;
    if (cells->in_doubt)
        return clmath_fail(err, CLMATH_E_DATA,
                           "%s: the %s in '%s' could mark decimals or thousands; give --decimal %c "
                           "or --thousands %c",
                           cells->first_place.text, mark_name(cells->mark), cells->first_text.text,
                           cells->mark, cells->mark);
    const int64_t line = sheet->options->keep_last_rows ? 0 : totals_find(&cells->totals);
    if (line)
        return clmath_fail(err, CLMATH_E_DATA,
                           "line %" PRId64 ": %s sums or means of the rows above; delete such a "
                           "summary, or if it is data, give --keep-last-rows",
                           line,
                           line == cells->latest->line ? "the last row holds"
                                                       : "the rows from here on hold");
    return CLMATH_OK;
}

clmath_status cells_next(struct cells *cells, const struct record **row, clmath_error *err) {
    do {
        CLMATH_TRY(sheet_next(cells->sheet, row, err));
        if (!*row)
            return finish(cells, err);
        cells->latest = totals_add(&cells->totals, *row);
    } while (cells->sheet->options->drop_incomplete && drop_if_incomplete(cells, *row));
    cells->kept++;
    return CLMATH_OK;
}

struct text_line cells_report(const struct cells *cells) {
    struct text_line out = { "" };
    if (cells->dropped == 0)
        return out;
    int length = snprintf(out.text, sizeof out.text,
                          "Dropped %" PRId64 " of %" PRId64 " rows for missing values",
                          cells->dropped, cells->dropped + cells->kept);
    for (size_t i = 0, shown = 0; i < cells->count && shown <= 8; i++) {
        const struct cells_column *column = &cells->columns[i];
        if (column->missing > 0)
            length += snprintf(
                out.text + length, sizeof out.text - (size_t)length,
                shown == 8 ? "%s and more" : "%s %" PRId64 " in '%s'", shown ? "," : ":",
                column->missing,
                text_excerpt(sheet_name(cells->sheet, column->index, (char[24]){ 0 })).text);
        shown += column->missing > 0;
    }
    out.text[length] = '.';
    return out;
}

clmath_status cells_check_has_rows(const struct cells *cells, clmath_error *err) {
    if (cells->kept > 0)
        return CLMATH_OK;
    if (cells->dropped > 0)
        return clmath_fail(err, CLMATH_E_DATA, "no rows are left. %s", cells_report(cells).text);
    return clmath_fail(err, CLMATH_E_DATA, "no rows follow the header on line %" PRId64,
                       cells->sheet->dialect.header_line);
}
