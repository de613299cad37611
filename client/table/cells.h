/* Reads a sheet's cells as numbers, and holds the file to one decimal mark. */
#pragma once

#include "client/table/sheet.h"

/* Set the first three fields, and zero the rest. */
struct cells {
    const struct sheet *sheet;
    char mark;               /* if the user named one */
    bool has_columns_option; /* whether messages may advise --columns */

    bool in_doubt;                  /* so far, the mark could be a separator of thousands */
    struct sheet_place first_place; /* the first number that had the mark */
    struct text_excerpt first_text;
};

clmath_status cells_number(struct cells *cells, const struct record *row, size_t column,
                           double *out, clmath_error *err);

/* The decimal mark that the numbers so far have had, or else the usual one. */
char cells_mark(const struct cells *cells);

/* Call it after the last row. Refuses a file whose numbers, such as 1,234, all read both ways. */
clmath_status cells_finish(const struct cells *cells, clmath_error *err);
