/* The cells of a sheet's columns that are used: which are missing, and what numbers they hold. A
 * file has one decimal mark, and a column has numbers of one form. */
#pragma once

#include "client/common/number.h"
#include "client/table/sheet.h"
#include "client/table/totals.h"

/* Each takes fewer words for a missing value than the one before it. */
enum cell_use { CELL_NUMBER, CELL_LEVEL, CELL_DECLARED_LEVEL };

struct cells {
    struct sheet *sheet;
    struct cells_column {
        size_t index;
        enum cell_use use;
        bool may_be_infinite;
        enum number_form form; /* of its first number */
        int64_t missing;       /* in the rows that were dropped */
    } * columns;
    size_t count;
    int64_t kept, dropped;
    bool has_columns_option; /* whether messages may advise --columns */

    char mark;                      /* of decimals, once the user or a number has shown it */
    bool in_doubt;                  /* so far, it could be a separator of thousands */
    char usual_mark;                /* the same, once it is certain */
    struct sheet_place first_place; /* the first number that had it */
    struct text_excerpt first_text;
    struct totals totals;
    struct totals_row *latest;
};

/* The caller then sets each column's index and use. Clear the cells even after a failure. */
clmath_status cells_open(struct cells *cells, struct sheet *sheet, size_t count, clmath_error *err);
void cells_clear(struct cells *cells);

/* The next row that is not dropped. After the last, *row is NULL and the whole has been checked. */
clmath_status cells_next(struct cells *cells, const struct record **row, clmath_error *err);

/* In these, `i` counts the columns that are used. */
bool cells_is_missing(const struct cells *cells, const struct record *row, size_t i);
clmath_status cells_number(struct cells *cells, const struct record *row, size_t i, double *out,
                           clmath_error *err);
/* Says why the cell is missing, or else is no number. */
clmath_status cells_refuse(const struct cells *cells, const struct record *row, size_t i,
                           clmath_error *err);
/* The cell's form. If it is a number, it counts towards the totals, though it is not read. */
enum number_form cells_peek(struct cells *cells, const struct record *row, size_t i);

/* The decimal mark that the numbers so far have had, or else the usual one. */
char cells_mark(const struct cells *cells);

clmath_status cells_check_has_rows(const struct cells *cells, clmath_error *err);

/* "Dropped 3 of 24 rows ...", or nothing if none was. */
struct text_line cells_report(const struct cells *cells);
