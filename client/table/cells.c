#include "client/table/cells.h"

#include "client/table/number.h"
#include "proto/error.h"

#include <string.h>

static const char *mark_name(char mark) {
    return mark == ',' ? "comma" : "point";
}

/* Semicolons separate cells in the countries where the comma is the decimal mark. */
static char usual_mark(const struct sheet *sheet) {
    return sheet->layout.separator == ';' ? ',' : '.';
}

static const char *advice_on_text(const struct cells *cells, const char *cell) {
    const struct sheet *sheet = cells->sheet;
    const bool only_digits = cell[strspn(cell, "0123456789+-.,'eE \u00a0\u202f")] == '\0';
    if (only_digits && sheet->width == 1 && strchr(cell, ' '))
        return "; if single spaces separate the cells, give --separator ' '";
    if (only_digits && strlen(cell) > 4 && !strpbrk(cell + 1, "+-eE"))
        return "; write numbers without separators of thousands";
    if (cells->has_columns_option && sheet->rows_read == 1 &&
        !(sheet->names && strpbrk(cell, "0123456789")))
        return "; leave out text with --columns, or if this is the header, give --header LINE";
    return "";
}

static clmath_status refuse(const struct cells *cells, const struct record *row, size_t column,
                            enum number_kind kind, clmath_error *err) {
    const struct sheet_place place = sheet_place(cells->sheet, row, column);
    const char *cell = record_cell(row, column);
    if (kind == NUMBER_EMPTY)
        return clmath_fail(err, CLMATH_E_DATA, "%s: the cell is empty", place.text);
    return clmath_fail(err, CLMATH_E_DATA, "%s: '%s' %s%s", place.text, text_excerpt(cell).text,
                       number_complaint(kind),
                       kind == NUMBER_TEXT ? advice_on_text(cells, cell) : "");
}

static clmath_status refuse_mark(const struct cells *cells, const struct record *row, size_t column,
                                 char mark, clmath_error *err) {
    const struct sheet_place place = sheet_place(cells->sheet, row, column);
    const struct text_excerpt cell = text_excerpt(record_cell(row, column));
    if (!*cells->first_text.text)
        return clmath_fail(err, CLMATH_E_DATA, "%s: '%s' has a %s, but the decimal mark is a %s",
                           place.text, cell.text, mark_name(mark), mark_name(cells->mark));
    return clmath_fail(err, CLMATH_E_DATA,
                       "%s: '%s' has a %s, but '%s' at %s has a %s; use one decimal mark, and no "
                       "separators of thousands",
                       place.text, cell.text, mark_name(mark), cells->first_text.text,
                       cells->first_place.text, mark_name(cells->mark));
}

static void adopt_mark(struct cells *cells, const struct record *row, size_t column, char mark) {
    const struct layout *layout = &cells->sheet->layout;
    cells->mark = mark;
    cells->in_doubt = mark != usual_mark(cells->sheet) ||
                      (mark == '.' ? layout->point_may_group : layout->comma_may_group);
    cells->first_place = sheet_place(cells->sheet, row, column);
    cells->first_text = text_excerpt(record_cell(row, column));
}

clmath_status cells_number(struct cells *cells, const struct record *row, size_t column,
                           double *out, clmath_error *err) {
    struct number number;
    const enum number_kind kind =
        number_parse(record_cell(row, column), record_cell_length(row, column), &number);
    if (kind != NUMBER_OK)
        return refuse(cells, row, column, kind, err);
    *out = number.value;
    if (!number.mark)
        return CLMATH_OK;
    if (!cells->mark)
        adopt_mark(cells, row, column, number.mark);
    if (number.mark != cells->mark)
        return refuse_mark(cells, row, column, number.mark, err);
    cells->in_doubt &= number.may_be_grouped;
    return CLMATH_OK;
}

char cells_mark(const struct cells *cells) {
    return cells->mark ? cells->mark : usual_mark(cells->sheet);
}

clmath_status cells_finish(const struct cells *cells, clmath_error *err) {
    if (!cells->in_doubt)
        return CLMATH_OK;
    return clmath_fail(err, CLMATH_E_DATA,
                       "%s: the %s in '%s' could mark decimals or thousands; give --decimal %c "
                       "for decimals, or write thousands without it",
                       cells->first_place.text, mark_name(cells->mark), cells->first_text.text,
                       cells->mark);
}
