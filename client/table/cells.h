/* Reads a sheet's cells as numbers, and holds the file to one decimal mark. */
#pragma once

#include "client/table/sheet.h"

/* Set `sheet`, and `mark` if the user named one; zero the rest. */
struct cells {
    const struct sheet *sheet;
    char mark;

    bool in_doubt;                  /* so far, the mark could be a separator of thousands */
    struct sheet_place first_place; /* the first number that had the mark */
    struct text_excerpt first_text;
};

clmath_status cells_number(struct cells *cells, const struct record *row, size_t column,
                           double *out, clmath_error *err);

/* Call it after the last row. Refuses a file whose numbers, such as 1,234, all read both ways. */
clmath_status cells_finish(const struct cells *cells, clmath_error *err);
