#include "daemon/store/panels.h"

#include "daemon/common.h"
#include "proto/array.h"

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* Rows on their way between an array and panels. Steps are in bytes of the array. */
struct copy {
    char *array, *panels;
    int64_t row_step, column_step, columns;
    int64_t panel_row, count;
    bool into_panels;
};

ALWAYS_INLINE void move(char *in_panel, char *in_array, size_t bytes, bool into_panels) {
    if (into_panels)
        memcpy(in_panel, in_array, bytes);
    else
        memcpy(in_array, in_panel, bytes);
}

/* Inlined with constant sizes, where it becomes plain vector moves. */
ALWAYS_INLINE void copy_panel(struct copy copy, char *array, char *panel, int64_t rows,
                              int64_t size) {
    for (int64_t column = 0; column < copy.columns; column++) {
        if (copy.row_step == size)
            move(panel, array, (size_t)(rows * size), copy.into_panels);
        else
#pragma GCC unroll 8
            for (int64_t row = 0; row < rows; row++)
                move(panel + row * size, array + row * copy.row_step, (size_t)size,
                     copy.into_panels);
        array += copy.column_step;
        panel += PANEL_ROWS * size;
    }
}

ALWAYS_INLINE void copy_rows(struct copy copy, int64_t size) {
    for (int64_t done = 0, rows; done < copy.count; done += rows) {
        const int64_t row = copy.panel_row + done;
        char *array = copy.array + done * copy.row_step;
        char *panel = copy.panels + panel_index(row, 0, copy.columns) * size;
        rows = MIN(PANEL_ROWS - row % PANEL_ROWS, copy.count - done);
        if (rows == PANEL_ROWS)
            copy_panel(copy, array, panel, PANEL_ROWS, size);
        else
            copy_panel(copy, array, panel, rows, size);
    }
}

ALWAYS_INLINE void copy_array(const clmath_array *array, int64_t first, struct copy copy) {
    const int64_t size = (int64_t)clmath_dtype_size(array->dtype);
    const bool by_rows = array->order == CLMATH_ROW_MAJOR;
    copy.columns = clmath_array_columns(array);
    if (copy.columns == 0 || copy.count == 0)
        return;
    copy.row_step = by_rows ? copy.columns * size : size;
    copy.column_step = by_rows ? size : clmath_array_rows(array) * size;
    copy.array = (char *)array->data + first * copy.row_step;
    if (size == 1)
        copy_rows(copy, 1);
    else if (size == 2)
        copy_rows(copy, 2);
    else if (size == 4)
        copy_rows(copy, 4);
    else if (size == 8)
        copy_rows(copy, 8);
    else
        copy_rows(copy, 16);
}

void panels_pack(const clmath_array *from, int64_t first, int64_t count, void *panels, int64_t to) {
    copy_array(
        from, first,
        (struct copy){ .panels = panels, .panel_row = to, .count = count, .into_panels = true });
}

void panels_unpack(const void *panels, int64_t from, const clmath_array *into, int64_t first,
                   int64_t count) {
    copy_array(into, first,
               (struct copy){ .panels = (char *)panels, .panel_row = from, .count = count });
}
