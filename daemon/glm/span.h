/* The launches for one span of a model's rows. They are queued, and not waited for. */
#pragma once

#include "daemon/glm/runner.h"

/* `first` starts a panel, and the rows lie within one of the plan's spans. Where they are that
 * whole span, the runner's result gains their sums. *launch tells where the planes are. */
clmath_status span_run(const struct runner *runner, int64_t first, int64_t rows, int chains,
                       struct queue *queue, struct launch *launch, clmath_error *err);
