/* From a source to a dataset, with a coding that is learnt on the way, or was before. */
#pragma once

#include "client/fit/formula/dataset.h"
#include "client/fit/formula/regression.h"

/* The regression has passed regression_check. */
clmath_status coder_learn(struct source *source, const struct regression *regression,
                          clmath_dataset **dataset, clmath_coding **coding, clmath_error *err);

clmath_status coder_apply(struct source *source, const clmath_coding *coding, unsigned flags,
                          clmath_dataset **out, clmath_error *err);
