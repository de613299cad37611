/* The GPU kernel for a large batch on a narrow x, where arithmetic sets the pace. A warp takes 16
 * chains through the whole tile, so x beta never leaves its registers: the first product yields a
 * fragment of chains by rows, which is what the second takes.
 *
 * A lane has two chains, LINE and LINE + 8, and two rows of each panel. The grid's third dimension
 * counts blocks of WIDTH chains. */

#define TILE_PANELS (TILE_ROWS / PANEL_ROWS)
#define WARP_CHAIN ((int)get_group_id(2) * WIDTH + WARP * 16)
#define FRAGMENTS WARP_FRAGMENTS /* there is one slice */

/* A lane's coefficients for a fragment: of its columns PAIR and PAIR + 4, for both chains. */
typedef local double2 warp_coefficients[FRAGMENTS][2][32];

/* Chains that the pass lacks repeat the last one, and nobody reads their results. */
INLINE int lane_chain(int which) {
    return WARP_CHAIN + which * 8 + LINE;
}

INLINE int lane_chain_or_last(const struct pass *pass, int which) {
    return min(lane_chain(which), pass->chains - 1);
}

INLINE void keep_coefficients(warp_coefficients beta, block b, const global double *theta) {
    const global double *first = block_beta(b, theta, lane_chain_or_last(b.pass, 0)) + PAIR;
    const global double *second = block_beta(b, theta, lane_chain_or_last(b.pass, 1)) + PAIR;
    UNROLLED
    for (int i = 0; i < 2 * FRAGMENTS; i++) {
        const int place = step_at(b, i / 2).place + i % 2 * 4;
        beta[i / 2][i % 2][LANE] = (double2)(first[place], second[place]);
    }
}

INLINE double element(const local uchar *panel, block b, int f, int column, int row) {
    if (step_at(b, f).type == AS_F64)
        return ((const local double *)(panel + cell(b, f, column, row / 2)))[row % 2];
    const double2 pair = cell_values(panel, b, f, column, row / 2);
    return row % 2 ? pair.y : pair.x;
}

INLINE void predict(const tile *t, block b, warp_coefficients beta, double2 (*eta)[2]) {
    UNROLLED
    for (int f = 0; f < FRAGMENTS; f++) {
        const double2 left = beta[f][0][LANE], right = beta[f][1][LANE];
        UNROLLED
        for (int p = 0; p < TILE_PANELS; p++) {
            const local uchar *panel = warp_panel(t, p, 0);
            multiply_fragments(
                &eta[p][0], &eta[p][1], (double2)(left.x, right.x), (double2)(left.y, right.y),
                (double2)(element(panel, b, f, PAIR, LINE), element(panel, b, f, PAIR + 4, LINE)));
        }
    }
}

/* Turns x beta into its derivative, for the two rows from `at` on. */
INLINE double2 visit_pair(visit at, const row_inputs *in, parameters prepared, double2 eta,
                          totals *sums) {
    double values[2] = { eta.x, eta.y };
    UNROLLED
    for (int r = 0; r < 2; r++, at.row++)
        row_visit(at, in[r], prepared, (predictors){ &values[r] }, sums);
    return (double2)(values[0], values[1]);
}

INLINE double sum_of_line(double value) {
    value += from_lane(value, LANE ^ 1);
    return value + from_lane(value, LANE ^ 2);
}

INLINE void chain_store(block b, int chain, totals sums, const double2 *gradient,
                        global double *partials) {
    const struct pass *pass = b.pass;
    UNROLLED
    for (int i = 0; i < BETA_SLOT; i++)
        sums.slot[i] = sum_of_line(sums.slot[i]);
    if (chain >= pass->chains)
        return;
    global double *slots =
        group_partials(pass, partials, get_group_id(0)) + chain * pass->summed_slots;
    UNROLLED
    for (int q = 0; q < TOTALS_QUADS; q++) {
        if (PAIR == 0)
            vstore4(totals_quad(sums, q), q, slots);
    }
    UNROLLED
    for (int f = 0; f < FRAGMENTS; f++) {
        block_store(b, slots, 0, step_at(b, f), 2 * PAIR, gradient[f].x);
        block_store(b, slots, 0, step_at(b, f), 2 * PAIR + 1, gradient[f].y);
    }
}

GLM_KERNEL glm_pass(GLM_ARGUMENTS) {
    local double2 tile_room[TILE_ROOM];
    warp_coefficients beta[THREADS / 32];
    const block whole = { &pass };
    const int rows = (int)pass.rows;
    tile t = tile_new(tile_room, whole, x);
    keep_coefficients(beta[WARP], whole, theta);
    const parameters prepared[2] = { chain_parameters(&pass, theta, lane_chain_or_last(&pass, 0)),
                                     chain_parameters(&pass, theta, lane_chain_or_last(&pass, 1)) };

    double2 gradient[2][FRAGMENTS] = { 0 };
    totals sums[2] = { 0 };
    for (int first = FIRST_ROW; first < rows; first += ROW_STRIDE) {
        row_inputs in[TILE_PANELS][2];
        UNROLLED
        for (int i = 0; i < 2 * TILE_PANELS; i++) {
            const int row = min(first + i / 2 * PANEL_ROWS + 2 * PAIR + i % 2, rows - 1);
            in[i / 2][i % 2] = row_request((visit){ &pass, table, theta, by_row, row });
        }
        await_copies(0);
        barrier(CLK_LOCAL_MEM_FENCE);
        /* Only now have all warps done with the last tile. */
        if (first > FIRST_ROW)
            tile_release(&t, whole);
        if (WARP_CHAIN >= pass.chains)
            continue;

        double2 eta[TILE_PANELS][2] = { 0 };
        predict(&t, whole, beta[WARP], eta);
        /* Its branches would keep the visits from overlapping. */
        UNROLLED
        for (int i = 0; i < 2 * TILE_PANELS; i++)
            in[i / 2][i % 2] =
                row_values((visit){ &pass, .row = 2 * PAIR + i % 2 }, in[i / 2][i % 2]);
        UNROLLED
        for (int p = 0; p < TILE_PANELS; p++) {
            const visit at = { &pass, table, theta, by_row, first + p * PANEL_ROWS + 2 * PAIR };
            const double2 d0 = visit_pair(at, in[p], prepared[0], eta[p][0], &sums[0]);
            const double2 d1 = visit_pair(at, in[p], prepared[1], eta[p][1], &sums[1]);
            UNROLLED
            for (int f = 0; f < FRAGMENTS; f++)
                multiply_fragments(&gradient[0][f], &gradient[1][f], d0, d1,
                                   cell_values(warp_panel(&t, p, 0), whole, f, LINE, PAIR));
        }
    }
    chain_store(whole, lane_chain(0), sums[0], gradient[0], partials);
    chain_store(whole, lane_chain(1), sums[1], gradient[1], partials);
}
