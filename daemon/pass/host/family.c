/* The family SOURCE, compiled as C into FUNCTION. */
#include "daemon/pass/host/tile.h"

#define PREDICTOR_SPACE
#define VALUE_STRIDE ((long)HOST_TILE_ROWS)

/* clang-format off */
#include "kernels/math/elementary.cl"
#include "kernels/math/logistic.cl"
#include "kernels/math/special.cl"
#include "kernels/family.cl"
#include SOURCE
/* clang-format on */

INLINE void visit(struct host_rows *rows) {
    const struct host_rows it = *rows;
    const parameters prepared = family_prepare(it.parameters);
    /* Rounded, so that no remainder is coded. */
    const int count = it.count / HOST_STRIDE_ROWS * HOST_STRIDE_ROWS;
#pragma GCC ivdep
    for (int i = 0; i < count; i++) {
        const family_row row = { (double *)it.data + i,
                                 { (double *)it.eta + i, HOST_TILE_ROWS },
                                 (double *)it.d_parameter + i,
                                 it.predictors };
        const real flaw = ETA(row, 0); /* see row_term in kernels/skeletons/row.cl */
        const term found = family_term(row, prepared);
        it.centred_lp[i] = fma(flaw, 0, found.centred_lp);
        it.lp[i] = fma(flaw, 0, found.lp);
    }
}

host_family FUNCTION;
WITH_BEST_VECTORS(FUNCTION, visit, struct host_rows)
