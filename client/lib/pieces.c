#include "client/lib/pieces.h"

#include "client/common/check.h"
#include "proto/array.h"
#include "proto/macros.h"
#include "proto/size.h"
#include "proto/wire.h"

#include <clmath/client.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* Large enough to hide the cost of a request, small enough for the daemon to find in cache. */
    PIECE_BYTES = 2 << 20,
    /* The daemon stores rows in panels of this many, and is fastest with whole ones. */
    PANEL_ROWS = 8,
};

size_t clmath_row_bytes(const clmath_array *array) {
    size_t bytes = clmath_dtype_size(array->dtype);
    for (int i = 1; i < array->rank; i++)
        bytes *= (size_t)array->shape[i];
    return bytes;
}

int64_t clmath_piece_rows(const clmath_array *array) {
    const size_t panel_bytes = PANEL_ROWS * clmath_row_bytes(array);
    if (panel_bytes == 0)
        return INT64_MAX;
    if (panel_bytes > CLMATH_MAX_MESSAGE_BYTES / 2)
        return 1;
    return PANEL_ROWS * (int64_t)MAX(PIECE_BYTES / panel_bytes, 1);
}

clmath_status clmath_array_allocate(clmath_array *array, clmath_error *err) {
    const size_t bytes = clmath_array_bytes(array);
    array->data = malloc(MAX(bytes, 1));
    return array->data ? CLMATH_OK : clmath_out_of_memory(err, clmath_size_text(bytes).text);
}

void clmath_array_free(clmath_array *array) {
    if (!array)
        return;
    free((void *)array->data);
    *array = (clmath_array){ 0 };
}

/* Inlined for each size, so that the memcpy becomes a move. */
static inline void transpose(char *to, const char *from, int64_t rows, int64_t columns,
                             size_t size) {
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = 0; column < columns; column++, to += size)
            memcpy(to, from + (column * rows + row) * size, size);
}

static void copy_rows(const clmath_array *piece, clmath_array *whole, int64_t at) {
    const int64_t rows = clmath_array_rows(piece), columns = clmath_array_columns(piece);
    const size_t size = clmath_dtype_size(piece->dtype);
    const char *from = piece->data;
    char *to = (char *)whole->data;
    if (whole->order == CLMATH_COLUMN_MAJOR || columns == 1)
        for (int64_t column = 0; column < columns; column++)
            memcpy(to + (column * clmath_array_rows(whole) + at) * size,
                   from + column * rows * size, rows * size);
    else if (size == sizeof(double))
        transpose(to + at * columns * size, from, rows, columns, sizeof(double));
    else
        transpose(to + at * columns * size, from, rows, columns, size);
}

clmath_status clmath_place_piece(const clmath_array *piece, int64_t count, clmath_array *whole,
                                 int64_t at, clmath_error *err) {
    if (piece->dtype != whole->dtype || piece->order != CLMATH_COLUMN_MAJOR || piece->rank > 2 ||
        piece->rank != whole->rank || clmath_array_rows(piece) != count ||
        clmath_array_columns(piece) != clmath_array_columns(whole))
        return clmath_fail(err, CLMATH_E_PROTOCOL, "clmathd sent %s, which is no piece of %s",
                           clmath_shape_text(piece).text, clmath_shape_text(whole).text);
    if (clmath_array_count(piece) > 0)
        copy_rows(piece, whole, at);
    return CLMATH_OK;
}
