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
    if (copy.columns == 1)
        move(copy.panels + copy.panel_row * size, copy.array, (size_t)(copy.count * size),
             copy.into_panels);
    else if (size == 1)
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

/* ---- Wide panels ----------------------------------------------------------------------------- */

/* Backwards, so that no value is overwritten before it is read. */
static void widen_in_place(enum storage type, double *values, int64_t count) {
    enum { AT_ONCE = 512 };
    const int64_t size = STORAGE_BYTES(type);
    char narrow[AT_ONCE * sizeof(float)];
    while (type != AS_F64 && count > 0) {
        const int64_t some = MIN(count, AT_ONCE);
        count -= some;
        memcpy(narrow, (char *)values + count * size, (size_t)(some * size));
        storage_decode(type, narrow, some, values + count);
    }
}

void panels_widen(const clmath_array *from, int64_t first, int64_t count, double *wide,
                  int64_t to) {
    const int64_t values = PANEL_ROWS * clmath_array_columns(from), end = to + count;
    const size_t bytes = (size_t)values * clmath_dtype_size(from->dtype);
    if (to > 0)
        memset(wide, 0, bytes);
    if (end % PANEL_ROWS > 0)
        memset((char *)wide + end / PANEL_ROWS * bytes, 0, bytes);
    panels_pack(from, first, count, wide, to);
    widen_in_place(storage_of_dtype(from->dtype), wide, howmany(end, PANEL_ROWS) * values);
}

/* Columns of one type that are neighbours, in a wide panel and so in a stored one too. */
struct stretch {
    int first, end;
    enum storage type;
    int offset; /* in the stored panel */
};

/* Starting from zeros, steps through the columns. */
static bool next_stretch(const struct panel_form *form, const int32_t *places, struct stretch *it) {
    const int first = it->end, columns = form->first[STORAGE_TYPES];
    if (first == columns)
        return false;
    const int place = places ? places[first] : first;
    const enum storage type = panel_form_type(form, place);
    const int most = first + form->first[type + 1] - place;
    int end = places ? first + 1 : most;
    while (end < most && places[end] == place + end - first)
        end++;
    const int within = (place - form->first[type]) * PANEL_ROWS * STORAGE_BYTES(type);
    *it = (struct stretch){ first, end, type, form->offset[type] + within };
    return true;
}

/* Panels of one type, without padding, are converted in one go. */
static int64_t panels_at_once(const struct panel_form *form, int64_t count) {
    return panel_form_is_all(form, panel_form_type(form, 0)) ? count : 1;
}

void panels_encode(const struct panel_form *form, const int32_t *places, const double *wide,
                   int64_t count, void *stored) {
    const int64_t columns = form->first[STORAGE_TYPES], step = panels_at_once(form, count);
    for (int64_t end = step; form->bytes > 0 && count > 0 && end <= count; end += step)
        memset((char *)stored + end * form->bytes - PANEL_ROWS, 0, PANEL_ROWS); /* any padding */
    for (struct stretch it = { 0 }; next_stretch(form, places, &it);)
        for (int64_t panel = 0; panel < count; panel += step)
            storage_encode(it.type, wide + (panel * columns + it.first) * PANEL_ROWS,
                           step * (it.end - it.first) * PANEL_ROWS,
                           (char *)stored + panel * form->bytes + it.offset);
}

void panels_decode(const struct panel_form *form, const int32_t *places, const void *stored,
                   int64_t count, double *wide) {
    const int64_t columns = form->first[STORAGE_TYPES], step = panels_at_once(form, count);
    for (struct stretch it = { 0 }; next_stretch(form, places, &it);)
        for (int64_t panel = 0; panel < count; panel += step)
            storage_decode(it.type, (const char *)stored + panel * form->bytes + it.offset,
                           step * (it.end - it.first) * PANEL_ROWS,
                           wide + (panel * columns + it.first) * PANEL_ROWS);
}
