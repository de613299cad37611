/* Matrix products. Operands are parts of panels, or their transposes; the result is a part of
 * panels, and overlaps neither. Bands spare the terms that are zero and the results not wanted. */
#pragma once

#include "daemon/dense/launcher.h"

/* out = a b, for each of `layers` layers. */
void launch_product(struct launcher *launcher, struct view out, enum rest rest, struct view a,
                    struct view b, int64_t layers);

/* out -= a b */
void launch_update(struct launcher *launcher, struct view out, struct view a, struct view b);

/* out = a b. If `out` has too few tiles to fill the device, the sums are cut into slices. That
 * takes this many doubles of scratch. */
int64_t product_scratch(const struct toolkit *toolkit, int64_t rows, int64_t columns,
                        int64_t terms);
void launch_sliced_product(struct launcher *launcher, struct view out, enum rest rest,
                           struct view a, struct view b, struct view scratch);
