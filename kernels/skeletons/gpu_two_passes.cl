/* The GPU kernels for models with more columns or classes than a tile serves. The grid's second and
 * third dimensions count blocks of columns and of predictors.
 *
 * `scratch` holds x beta as [block of columns][predictor][row]. Its first block then takes the sum,
 * and in the end the derivatives. */

/* A program takes the runs of its BLOCK_TYPES. */
INLINE block my_block(const struct pass *pass, int column_block) {
    block b = { pass, get_group_id(2) * WIDTH };
    UNROLLED
    for (int type = 0; type < STORAGE_TYPES; type++) {
        if (!(BLOCK_TYPES >> type & 1))
            continue;
        const step_columns run = run_columns(pass, type);
        if (column_block >= 0 || BLOCK_TYPES == 1 << type)
            b.first = skip_columns(run, column_block * TILE_COLUMNS);
        column_block -= CEILING(run.left + (type == LAST_TYPE), TILE_COLUMNS);
    }
    return b;
}

INLINE global double *scratch_line(const struct pass *pass, global double *scratch,
                                   long column_block, int predictor) {
    return scratch + (column_block * pass->chains * PREDICTORS + predictor) * pass->rows;
}

GLM_KERNEL glm_predict(GLM_ARGUMENTS) {
    local double4 work[PARTS_ROOM];
    local double2 tile_room[TILE_ROOM];
    local double *parts = (local double *)work;
    const block b = my_block(&pass, get_group_id(1));
    const int rows = (int)pass.rows;
    tile t = tile_new(tile_room, b, x);
    coefficients beta;
    coefficients_load(&beta, &t, b, theta);

    for (int first = FIRST_ROW; first < rows; first += ROW_STRIDE) {
        tile_load(&t, b);
        barrier(CLK_LOCAL_MEM_FENCE);
        tile_predict(&t, b, &beta, parts);
        tile_release(&t, b);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = THREAD; i < block_width(b) * TILE_ROWS; i += THREADS) {
            const int w = i / TILE_ROWS, row = i % TILE_ROWS;
            if (first + row < rows)
                scratch_line(&pass, scratch, pass.first_block + get_group_id(1),
                             b.first_predictor + w)[first + row] = sum_slices(parts, w, row);
        }
    }
}

/* Several loads at a time, since each takes as long as all the rest. */
INLINE double sum_blocks(const struct pass *pass, global double *row, int predictor) {
    enum { IN_FLIGHT = 20 };
    const int blocks = pass->blocks;
    double sum = 0;
    for (int first = 0; first < blocks; first += IN_FLIGHT) {
        double parts[IN_FLIGHT];
        UNROLLED
        for (int i = 0; i < IN_FLIGHT; i++)
            parts[i] = first + i < blocks ? *scratch_line(pass, row, first + i, predictor) : 0;
        UNROLLED
        for (int i = 0; i < IN_FLIGHT; i++)
            sum += parts[i];
    }
    return sum;
}

/* The grid's second dimension counts chains. */
GLM_KERNEL glm_visit(GLM_ARGUMENTS) {
    local double4 work[THREADS];
    const int chain = get_group_id(1);
    const parameters prepared = chain_parameters(&pass, theta, chain);

    totals sums = { 0 };
    for (long row = get_global_id(0); row < pass.rows; row += get_global_size(0)) {
        const predictors eta = { scratch_line(&pass, scratch, 0, chain * PREDICTORS) + row,
                                 pass.rows };
        for (int c = 0; c < PREDICTORS; c++)
            PREDICTOR(eta, c) = sum_blocks(&pass, scratch + row, chain * PREDICTORS + c);
        const visit at = { &pass, table, theta, by_row, row, chain };
        row_visit(at, row_values(at, row_request(at)), prepared, eta, &sums);
    }

    UNROLLED
    for (int q = 0; q < TOTALS_QUADS; q++) {
        const double4 total = fold(work, totals_quad(sums, q), THREAD, THREADS, 0);
        if (THREAD == 0)
            vstore4(total, q,
                    group_partials(&pass, partials, get_group_id(0)) + chain * pass.summed_slots);
    }
}

GLM_KERNEL glm_accumulate(GLM_ARGUMENTS) {
    local double4 work[THREADS];
    local double2 tile_room[TILE_ROOM], d_eta_pairs[WIDTH * D_STRIDE / 2];
    local double *d_eta = (local double *)d_eta_pairs;
    /* Backwards, so that each pass starts on what the other has left in the cache. */
    const block b = my_block(&pass, get_num_groups(1) - 1 - get_group_id(1));
    const int rows = (int)pass.rows;
    tile t = tile_new(tile_room, b, x);

    gradient g = { 0 };
    for (int first = FIRST_ROW; first < rows; first += ROW_STRIDE) {
        tile_load(&t, b);
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = THREAD; i < block_width(b) * TILE_ROWS; i += THREADS) {
            const int w = i / TILE_ROWS, row = i % TILE_ROWS;
            const global double *line = scratch_line(&pass, scratch, 0, b.first_predictor + w);
            d_eta[w * D_STRIDE + row] = first + row < rows ? line[first + row] : 0;
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        tile_accumulate(&t, b, d_eta, &g);
    }
    gradient_store(&g, b, work, group_partials(&pass, partials, get_group_id(0)));
}
