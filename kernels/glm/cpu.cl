/* The skeleton for CPUs: one work-item a group, no barriers, and vectors along a panel's rows.
 * A group takes a run of tiles. Each tile comes from memory once, and stays in the cache for both
 * products of every chain. */

typedef struct {
    const global real *panel[TILE_PANELS];
    const global real *next; /* the tile that follows, to be fetched meanwhile */
} tile;

/* The hardware's prefetcher stands still while we compute on a tile that has arrived. So each of
 * the two products asks for half of the next tile, a little with every column. */
INLINE void fetch_ahead(const tile *t, long step) {
#ifdef PREFETCH_BUILTIN
    UNROLLED
    for (int line = 0; line < TILE_PANELS / 2; line++)
        __builtin_prefetch((const void *)(size_t)(t->next + step * (TILE_PANELS / 2) + line), 0, 2);
#endif
}

INLINE double sum_lanes(real value) {
    const double4 four = value.lo + value.hi;
    const double2 two = four.lo + four.hi;
    return two.x + two.y;
}

/* Panels past the end repeat the last one. Their derivatives are zero. */
INLINE tile tile_at(const struct pass *pass, const global double *x, long first_row) {
    const long first = first_row / PANEL_ROWS, last = (pass->rows - 1) / PANEL_ROWS;
    const global real *panels = (const global real *)(x + pass->x_start);
    const long stride = pass->x_stride / PANEL_ROWS;
    tile t = { .next = panels + (first + TILE_PANELS) * stride };
    UNROLLED
    for (int p = 0; p < TILE_PANELS; p++)
        t.panel[p] = panels + min(first + p, last) * stride;
    return t;
}

INLINE void tile_predict(const tile *t, int columns, const global double *beta, global real *eta) {
    real sum[TILE_PANELS] = { 0 };
    for (int k = 0; k < columns; k++) {
        fetch_ahead(t, k);
        UNROLLED
        for (int p = 0; p < TILE_PANELS; p++)
            sum[p] = fma(t->panel[p][k], (real)beta[k], sum[p]);
    }
    UNROLLED
    for (int p = 0; p < TILE_PANELS; p++)
        eta[p] = sum[p] + beta[columns];
}

INLINE void tile_accumulate(const tile *t, int columns, const global real *d_eta,
                            global double *d_beta) {
    real d[TILE_PANELS], d_alpha = 0;
    UNROLLED
    for (int p = 0; p < TILE_PANELS; p++) {
        d[p] = d_eta[p];
        d_alpha += d[p];
    }
    for (int k = 0; k < columns; k++) {
        fetch_ahead(t, columns + k);
        real sum = t->panel[0][k] * d[0];
        UNROLLED
        for (int p = 1; p < TILE_PANELS; p++)
            sum = fma(t->panel[p][k], d[p], sum);
        d_beta[k] += sum_lanes(sum);
    }
    d_beta[columns] += sum_lanes(d_alpha);
}

INLINE void visit_tile(visit at, parameters prepared, global real *eta, totals *sums) {
    ROLLED
    for (int p = 0; p < TILE_PANELS; p++, at.row += PANEL_ROWS) {
        if (at.row < at.pass->rows)
            row_visit(at, row_load(at), prepared, (predictors){ eta + p, TILE_PANELS }, sums);
        else
            for (int c = 0; c < PREDICTORS; c++)
                eta[c * TILE_PANELS + p] = 0;
    }
}

GLM_KERNEL glm_pass(GLM_ARGUMENTS) {
    const long tile_rows = TILE_PANELS * PANEL_ROWS, group = get_group_id(0);
    const long tiles = (pass.rows + tile_rows - 1) / tile_rows, groups = get_num_groups(0);
    global real *eta = (global real *)scratch + group * PREDICTORS * TILE_PANELS;
    global double *mine = group_partials(&pass, partials);
    for (long slot = 0; slot < pass.chains * pass.summed_slots; slot++)
        mine[slot] = 0;

    parameters prepared[CHAINS];
    totals sums[CHAINS];
    for (int chain = 0; chain < pass.chains; chain++) {
        prepared[chain] = chain_parameters(&pass, theta, chain);
        sums[chain] = (totals){ 0 };
    }

    for (long i = tiles * group / groups; i < tiles * (group + 1) / groups; i++) {
        const tile t = tile_at(&pass, x, i * tile_rows);
        for (int chain = 0; chain < pass.chains; chain++) {
            const int first = chain * PREDICTORS;
            for (int c = 0; c < PREDICTORS; c++)
                tile_predict(&t, pass.columns,
                             theta + predictor_slot(&pass, first + c, pass.chain_slots),
                             eta + c * TILE_PANELS);
            visit_tile((visit){ &pass, table, theta, by_row, i * tile_rows, chain },
                       prepared[chain], eta, &sums[chain]);
            for (int c = 0; c < PREDICTORS; c++)
                tile_accumulate(&t, pass.columns, eta + c * TILE_PANELS,
                                mine + predictor_slot(&pass, first + c, pass.summed_slots));
        }
    }

    for (int chain = 0; chain < pass.chains; chain++, mine += pass.summed_slots) {
        mine[LP_SLOT] = sum_lanes(sums[chain].lp);
        mine[CENTRED_LP_SLOT] = sum_lanes(sums[chain].centred_lp);
        for (int i = 0; i < PARAMETERS; i++)
            mine[PARAMETER_SLOT + i] = sum_lanes(sums[chain].d_parameter[i]);
    }
}
