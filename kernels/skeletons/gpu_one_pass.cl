/* The GPU kernel for models whose rows fit in a tile: x is read once. */

/* Between the products, threads share out the tile's rows, and then its chains. */
#define ROW_LANES (TILE_ROWS < THREADS ? TILE_ROWS : THREADS)
#define ROW_TURNS (TILE_ROWS / ROW_LANES)
#define CHAIN_LANES (THREADS / ROW_LANES)
#define CHAIN_TURNS CEILING(CHAINS, CHAIN_LANES)

/* A batch has few groups on a unit, so a thread has to overlap its chains. It therefore visits them
 * without a branch, also those that the pass lacks, whose results nobody reads. */
#define IS_BATCH (CHAINS > 8)

#if CHAIN_TURNS <= (IS_BATCH ? 4 : 2)
#define EACH_TURN UNROLLED
#else
#define EACH_TURN ROLLED /* some families are long */
#endif

INLINE int turn_row(int turn) {
    return turn * ROW_LANES + THREAD % ROW_LANES;
}

INLINE int turn_chain(int turn) {
    return turn * CHAIN_LANES + THREAD / ROW_LANES;
}

INLINE bool takes_turn(const struct pass *pass, int turn) {
    return turn_chain(turn) < (IS_BATCH || CHAINS == 1 ? CHAINS : pass->chains);
}

/* A row beyond the end gets no weight, so it need not be skipped, except that the planes have no
 * room for it. */
INLINE bool is_visited(visit at) {
    return !HAS_TERMS || at.row < at.pass->rows;
}

/* For the first chain that the thread visits. Here and below, `at` is a tile's first row. */
INLINE void load_inputs(visit at, row_inputs *in) {
    const int first_row = (int)at.row;
    at.chain = CHAINS == 1 ? 0 : turn_chain(0);
    UNROLLED
    for (int r = 0; r < ROW_TURNS; r++) {
        at.row = first_row + turn_row(r);
        if (!HAS_TERMS)
            at.row = min((int)at.row, (int)at.pass->rows - 1);
        if (is_visited(at))
            in[r] = row_request(at);
    }
}

INLINE predictors row_predictors(local double *d_eta, int chain, int tile_row) {
    return (predictors){ &d_eta[chain * PREDICTORS * D_STRIDE + tile_row], D_STRIDE };
}

/* All of this comes first, so that the visits need not wait for each other's local memory. */
INLINE void sum_parts(visit at, const local double *parts, local double *d_eta) {
    EACH_TURN
    for (int turn = 0; turn < CHAIN_TURNS; turn++) {
        UNROLLED
        for (int r = 0; r < ROW_TURNS; r++) {
            const int chain = turn_chain(turn), row = turn_row(r);
            const bool exists = (int)at.row + row < (int)at.pass->rows;
            for (int c = 0; takes_turn(at.pass, turn) && c < PREDICTORS; c++)
                PREDICTOR(row_predictors(d_eta, chain, row), c) =
                    exists ? sum_slices(parts, chain * PREDICTORS + c, row) : 0;
        }
    }
}

INLINE void visit_tile(visit at, const row_inputs *inputs, const local parameters *prepared,
                       local double *d_eta, totals *sums) {
    const int first_row = (int)at.row;
    EACH_TURN
    for (int turn = 0; turn < CHAIN_TURNS; turn++) {
        UNROLLED
        for (int r = 0; r < ROW_TURNS; r++) {
            at.chain = CHAINS == 1 ? 0 : turn_chain(turn);
            at.row = first_row + turn_row(r);
            if (!takes_turn(at.pass, turn) || !is_visited(at))
                continue;
            row_inputs in = row_values(at, inputs[r]);
            if (turn > 0)
                in.shift = row_shift(at, 0);
            row_visit(at, in, prepared[at.chain], row_predictors(d_eta, at.chain, turn_row(r)),
                      &sums[turn]);
        }
    }
}

INLINE void totals_store(const struct pass *pass, const totals *sums, local double4 *work,
                         global double *partials) {
    /* A copy, since an array that is indexed at run time does not stay in registers. */
    double4 quads[CHAIN_TURNS * TOTALS_QUADS];
    UNROLLED
    for (int i = 0; i < CHAIN_TURNS * TOTALS_QUADS; i++)
        quads[i] = totals_quad(sums[i / TOTALS_QUADS], i % TOTALS_QUADS);
    ROLLED
    for (int i = 0; i / TOTALS_QUADS * CHAIN_LANES < pass->chains; i++) {
        const int chain = turn_chain(i / TOTALS_QUADS);
        const double4 total = fold(work, quads[i], turn_row(0), ROW_LANES, turn_chain(0));
        if (turn_row(0) == 0 && chain < pass->chains)
            vstore4(total, i % TOTALS_QUADS, partials + chain * pass->summed_slots);
    }
}

/* `at` is the tile's first row. A memory that is asked for too much at once slows down, so x is
 * left alone unless nothing else overlaps its reads with the arithmetic. */
INLINE void prefetch_tile(visit at, const global uchar *x) {
    const struct pass *pass = at.pass;
    const int first = (uint)at.row / PANEL_ROWS;
    const int panels = min(TILE_ROWS / PANEL_ROWS, CEILING((int)pass->rows, PANEL_ROWS) - first);
    if (panels <= 0)
        return;
    if (SLOTS == 1)
        prefetch_bytes(x + pass->x_start + first * pass->x_stride, panels * (int)pass->x_stride);
    prefetch_bytes(at.table + pass->table_start + first * pass->table_stride,
                   panels * (int)pass->table_stride);
    for (int w = 0; HAS_SHIFT && w < pass->chains * PREDICTORS; w++)
        prefetch_bytes(plane_cell(at, pass->planes.shift, w), panels * PANEL_ROWS * sizeof(double));
}

/* A short theta comes with the launch, which spares a transfer. Each group makes its own copy,
 * after the launch's partial sums. */
INLINE const global double *receive_theta(const struct pass *pass, const sent_theta *sent,
                                          global double *partials) {
    global double *copy =
        group_partials(pass, partials, get_num_groups(0)) + get_group_id(0) * SENT_SLOTS;
    for (int slot = THREAD; slot < SENT_SLOTS; slot += THREADS)
        copy[slot] = slot < pass->sent_slots ? sent->slot[slot] : 0;
    barrier(CLK_GLOBAL_MEM_FENCE);
    return copy;
}

GLM_KERNEL glm_pass(GLM_ARGUMENTS) {
    local double4 work[WORK_ROOM];
    local double2 tile_room[TILE_ROOM], d_eta_pairs[WIDTH * D_STRIDE / 2];
    local parameters prepared[CHAINS];
    local double *parts = (local double *)work, *d_eta = (local double *)d_eta_pairs;
    const block whole = { &pass };
    tile t = tile_new(tile_room, whole, x);
    if (SENT_SLOTS > 1 && pass.sent_slots > 0)
        theta = receive_theta(&pass, &sent, partials);

    for (int chain = THREAD; chain < pass.chains; chain += THREADS)
        prepared[chain] = chain_parameters(&pass, theta, chain);
    coefficients beta;
    coefficients_load(&beta, &t, whole, theta);

    gradient g = { 0 };
    totals sums[CHAIN_TURNS] = { 0 };
    for (int first = FIRST_ROW; first < (int)pass.rows; first += ROW_STRIDE) {
        const visit at = { &pass, table, theta, by_row, first };
        row_inputs in[ROW_TURNS];
        tile_load(&t, whole);
        prefetch_tile((visit){ &pass, table, theta, by_row, first + ROW_STRIDE }, x);
        if (takes_turn(&pass, 0))
            load_inputs(at, in);
        tile_predict(&t, whole, &beta, parts);
        barrier(CLK_LOCAL_MEM_FENCE);
        sum_parts(at, parts, d_eta);
        visit_tile(at, in, prepared, d_eta, sums);
        barrier(CLK_LOCAL_MEM_FENCE);
        tile_accumulate(&t, whole, d_eta, &g);
    }

    global double *mine = group_partials(&pass, partials, get_group_id(0));
    gradient_store(&g, whole, work, mine);
    totals_store(&pass, sums, work, mine);
#if MAY_END_WITH_SUM
    if (pass.ends_with_sum && is_last_to_arrive((global int *)scratch, (local int *)d_eta))
        for (int task = 0; task < dense_tasks(&pass); task++)
            sum_dense(&pass, task, partials, parts, (outlet){ result, mailbox });
#endif
}
