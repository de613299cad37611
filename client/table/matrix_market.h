/* Matrix Market files: a banner, a line of sizes, and a line for each entry or value. */
#pragma once

#include "client/table/grid.h"

#include <clmath/client.h>

/* Whether the text starts with the banner. */
bool matrix_market_starts(const char *text);

/* An array is left in the grid. Coordinates go to *sparse, which starts as zeros and is to be
 * cleared even after a failure. */
clmath_status matrix_market_read(struct input *input, struct grid *grid, clmath_sparse *sparse,
                                 clmath_error *err);
void matrix_market_clear(clmath_sparse *sparse);
