/* The GPU kernel for models whose rows fit in a tile: x is read once. */

/* Between the products, threads share out the tile's rows, and then its chains. */
#define ROW_LANES (TILE_ROWS < THREADS ? TILE_ROWS : THREADS)
#define ROW_TURNS (TILE_ROWS / ROW_LANES)
#define CHAIN_LANES (THREADS / ROW_LANES)
#define CHAIN_TURNS CEILING(CHAINS, CHAIN_LANES)

/* A batch has few groups on a unit, so a thread has to overlap its chains. It therefore visits them
 * without a branch, also those that the pass lacks, whose results nobody reads. */
#define IS_BATCH (CHAINS > 8)

/* A short tile has work for few threads, and the whole group waits for them. So they find only the
 * derivative by eta, which for most families is the cheap part. The rest is put off until a round of
 * CHAIN_LANES tiles has a row for every thread. */
#ifndef PUTS_OFF
#define PUTS_OFF (CHAIN_LANES >= 4 && !PREDICTOR_PER_CLASS && !IS_BATCH)
#endif
#define TOTALS (PUTS_OFF ? CHAINS : CHAIN_TURNS)

#if CHAIN_TURNS <= (IS_BATCH ? 4 : 2)
#define EACH_TURN UNROLLED
#else
#define EACH_TURN ROLLED /* some families are long */
#endif

/* A work-group's local memory. */
typedef struct {
    local double *parts, *d_eta;
    local double *put_off; /* eta, for each chain and thread */
    local parameters *prepared;
} room;

#ifdef ROTATE
#define VISITOR ((THREAD + 32 * (int)((uint)get_group_id(0) * 4 / (uint)get_num_groups(0))) % THREADS)
#else
#define VISITOR THREAD
#endif
INLINE int turn_row(int turn) {
    return turn * ROW_LANES + VISITOR % ROW_LANES;
}

INLINE int turn_chain(int turn) {
    return turn * CHAIN_LANES + VISITOR / ROW_LANES;
}

INLINE bool takes_turn(const struct pass *pass, int turn) {
    return turn_chain(turn) < (IS_BATCH ? CHAINS : pass->chains);
}

/* Keeps the memory busy while the group computes, at no cost in registers. The loop also keeps
 * NVIDIA's compiler from moving a tile's loads down to their uses, which triples the time. */
INLINE void fetch_ahead(const global void *from, int bytes) {
#if TENSOR
    ROLLED for (int at = THREAD * 128; at < bytes; at += THREADS * 128) {
        __asm__ volatile("prefetch.global.L2 [%0];" ::"l"((const global char *)from + at));
    }
#endif
}

/* Here and below, `at` is a tile's first row. */
INLINE void fetch_tile_ahead(visit at, const global double *x) {
    const struct pass *pass = at.pass;
    const int first = (uint)at.row / PANEL_ROWS;
    const int panels = min(TILE_ROWS / PANEL_ROWS, CEILING((int)pass->rows, PANEL_ROWS) - first);
    if (panels <= 0)
        return;
    fetch_ahead(x + pass->x_start + first * pass->x_stride, panels * (int)pass->x_stride * sizeof *x);
    fetch_ahead(at.table + pass->table_start + first * pass->table_stride,
                panels * (int)pass->table_stride * sizeof *at.table);
    if (HAS_GROUPS)
        fetch_ahead(plane_cell(at, pass->planes.shift, 0),
                    panels * PANEL_ROWS * pass->chains * PREDICTORS * sizeof *at.by_row);
}

/* For the first chain that the thread visits. */
INLINE void load_inputs(visit at, row_inputs *in) {
    const int first_row = (int)at.row;
    at.chain = min(turn_chain(0), at.pass->chains - 1);
    UNROLLED for (int r = 0; r < ROW_TURNS; r++) {
        at.row = min(first_row + turn_row(r), (int)at.pass->rows - 1);
        in[r] = row_load(at);
    }
}

INLINE predictors row_predictors(room local_room, int chain, int tile_row) {
    return (predictors){ &local_room.d_eta[chain * PREDICTORS * D_STRIDE + tile_row], D_STRIDE };
}

/* All of this comes first, so that the visits need not wait for each other's local memory. */
INLINE void sum_parts(visit at, room local_room) {
    EACH_TURN for (int turn = 0; turn < CHAIN_TURNS; turn++) {
        UNROLLED for (int r = 0; r < ROW_TURNS; r++) {
            const int chain = turn_chain(turn), row = turn_row(r);
            const bool exists = (int)at.row + row < (int)at.pass->rows;
            for (int c = 0; takes_turn(at.pass, turn) && c < PREDICTORS; c++)
                PREDICTOR(row_predictors(local_room, chain, row), c) =
                    exists ? sum_slices(local_room.parts, chain * PREDICTORS + c, row) : 0;
        }
    }
}

INLINE void visit_tile(visit at, const row_inputs *inputs, room local_room, int in_round, totals *sums) {
    const int first_row = (int)at.row;
    EACH_TURN for (int turn = 0; turn < CHAIN_TURNS; turn++) {
        UNROLLED for (int r = 0; r < ROW_TURNS; r++) {
            at.chain = turn_chain(turn);
            at.row = first_row + turn_row(r);
            /* A row beyond the end would get no weight, but the planes have no room for it. */
            if (!takes_turn(at.pass, turn) || (HAS_TERMS && at.row >= at.pass->rows))
                continue;
            const predictors eta = row_predictors(local_room, at.chain, turn_row(r));
            row_inputs in = inputs[r];
            if (turn > 0)
                in.shift = row_shift(at, 0);
            row_add_terms(at, in, eta);
            if (PUTS_OFF)
                local_room.put_off[at.chain * THREADS + in_round * TILE_ROWS + turn_row(r)] = PREDICTOR(eta, 0);
            const term found = row_differentiate(at, in, local_room.prepared[at.chain], eta);
            if (!PUTS_OFF)
                row_account(at, in, found, &sums[turn]);
        }
    }
}

/* `at` is the first row of the round, whose tiles lie `stride` apart. */
INLINE void finish_round(visit at, int stride, room local_room, totals *sums) {
#if PUTS_OFF
    at.row += (long)(THREAD / TILE_ROWS) * stride + THREAD % TILE_ROWS;
    if (at.row >= at.pass->rows)
        return;
    const row_inputs in = row_load(at);
    ROLLED for (at.chain = 0; at.chain < (CHAINS > 1 ? at.pass->chains : 1); at.chain++) {
        const double eta = local_room.put_off[at.chain * THREADS + THREAD];
        row_account(at, in, row_term(at, in, local_room.prepared[at.chain], eta), &sums[at.chain]);
    }
#endif
}

INLINE void totals_store(const struct pass *pass, const totals *sums, local double4 *work, global double *partials) {
    /* A copy, since an array that is indexed at run time does not stay in registers. */
    double4 slots[TOTALS];
    UNROLLED for (int i = 0; i < TOTALS; i++)
        slots[i] = totals_in_slots(sums[i]);

    const int streams = PUTS_OFF ? THREADS : ROW_LANES, at_once = THREADS / streams;
    const int stream = (PUTS_OFF ? THREAD : VISITOR) % streams, sum = (PUTS_OFF ? THREAD : VISITOR) / streams;
    ROLLED for (int i = 0; i * at_once < pass->chains; i++) {
        const double4 total = fold(work, slots[i], stream, streams, sum);
        if (stream == 0 && i * at_once + sum < pass->chains)
            vstore4(total, 0, partials + (i * at_once + sum) * pass->summed_slots);
    }
}

GLM_KERNEL glm_pass(GLM_ARGUMENTS) {
    local double4 work[WORK_ROOM];
    local double2 d_eta_pairs[WIDTH * D_STRIDE / 2];
    local double put_off[PUTS_OFF ? CHAINS * THREADS : 1];
    local parameters prepared[CHAINS];
    const room local_room = { (local double *)work, (local double *)d_eta_pairs, put_off, prepared };
    const block whole = { &pass, 0, 0 };
    const int rows = (int)pass.rows, stride = get_num_groups(0) * TILE_ROWS;

    for (int chain = THREAD; chain < pass.chains; chain += THREADS)
        prepared[chain] = chain_parameters(&pass, theta, chain);

    coefficients beta;
    coefficients_load(&beta, whole, theta);
    gradient g = { 0 };
    totals sums[TOTALS] = { 0 };
    for (int first = get_group_id(0) * TILE_ROWS, in_round = 0; first < rows; first += stride) {
        const visit at = { &pass, table, theta, by_row, first };
        tile t;
        row_inputs in[ROW_TURNS];
        tile_load(&t, whole, x, first);
        fetch_tile_ahead((visit){ &pass, table, theta, by_row, first + stride }, x);
        load_inputs(at, in);
        tile_predict(&t, whole, &beta, local_room.parts);
        barrier(CLK_LOCAL_MEM_FENCE);
        sum_parts(at, local_room);
        visit_tile(at, in, local_room, in_round, sums);
        barrier(CLK_LOCAL_MEM_FENCE);
        tile_accumulate(&t, whole, local_room.d_eta, &g);

        if (in_round == CHAIN_LANES - 1 || first + stride >= rows)
            finish_round((visit){ &pass, table, theta, by_row, first - in_round * stride }, stride, local_room, sums);
        in_round = (in_round + 1) % CHAIN_LANES;
    }

    global double *mine = group_partials(&pass, partials);
    gradient_store(&g, whole, work, mine);
    totals_store(&pass, sums, work, mine);
}
