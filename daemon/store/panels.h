/* The one form of matrices on the device: panels of 8 rows, column-major within a panel. The
 * last panel is padded with zeros, and a vector is simply its values in order.
 *
 * Each column is stored in a type of its own, as kernels/panel.h describes. The host works on wide
 * panels, which are all doubles and have the columns in the user's order. */
#pragma once

#include "daemon/store/storage.h"

/* Copies `count` rows of an array, from `first` on, into panels of its dtype, from row `to` on. */
void panels_pack(const clmath_array *from, int64_t first, int64_t count, void *panels, int64_t to);

/* The other way. `into` need not be aligned, and its data are written to. */
void panels_unpack(const void *panels, int64_t from, const clmath_array *into, int64_t first,
                   int64_t count);

/* Packs rows of a real array into wide panels, from row `to` of the first. Other rows are zeros. */
void panels_widen(const clmath_array *from, int64_t first, int64_t count, double *wide, int64_t to);

/* Between `count` wide panels and stored ones. `places` is NULL where the columns are in order. */
void panels_encode(const struct panel_form *form, const int32_t *places, const double *wide,
                   int64_t count, void *stored);
void panels_decode(const struct panel_form *form, const int32_t *places, const void *stored,
                   int64_t count, double *wide);

static inline int64_t panel_index(int64_t row, int64_t column, int64_t columns) {
    return (row / PANEL_ROWS * columns + column) * PANEL_ROWS + row % PANEL_ROWS;
}
