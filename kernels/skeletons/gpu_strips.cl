/* The GPU kernel for keyed blocks beside a few dense columns. A thread takes whole rows, and their
 * derivatives never leave the chip. A step is one column here. */

#define SLOT_QUADS (TOTALS_QUADS + CEILING(STEPS, 4))

INLINE void prefetch_rows(strip s, const global uchar *x, int done) {
    const struct pass *pass = s.pass;
    const int panels = CEILING(min(THREADS, s.rows - done), PANEL_ROWS);
    if (panels <= 0)
        return;
    prefetch_bytes(panel_at(pass, x, (s.first + done) / PANEL_ROWS), panels * (int)pass->x_stride);
    prefetch_bytes(table_panel(pass, s.table, s.first + done), panels * (int)pass->table_stride);
}

GLM_KERNEL glm_pass(GLM_ARGUMENTS) {
    local double4 work[STRIP_ROOM / 4];
    local double beta[STEPS];
    local double *room = (local double *)work;
    theta += pass.first_chain * pass.chain_slots;
    const strip s = strip_of_group(&pass, table, sparse, index, theta, scratch);
    const block whole = { &pass };
    const int chain = s.predictor;
    prefetch_rows(s, x, 0);
    for (int i = THREAD; i < STEPS; i += THREADS)
        beta[i] = theta[predictor_slot(&pass, chain, pass.chain_slots) + i];
    const parameters prepared = chain_parameters(&pass, theta, chain);
    barrier(CLK_LOCAL_MEM_FENCE);
    strip_predict(s, room);

    totals sums = { 0 };
    double gradient[CEILING(STEPS, 4) * 4] = { 0 };
    for (int done = 0; done < s.rows; done += THREADS) {
        prefetch_rows(s, x, done + THREADS);
        if (done + THREAD >= s.rows)
            continue;
        const int row = s.first + done + THREAD;
        const visit at = { &pass, table, theta, by_row, row, chain };
        const global uchar *panel = panel_at(&pass, x, row / PANEL_ROWS);
        const row_inputs in = row_request(at);
        double values[STEPS];
        UNROLLED
        for (int j = 0; j < STEPS; j++) {
            const step_columns column = step_at(whole, j);
            values[j] = j == STEPS - 1
                            ? 1
                            : read_stored(column.type, panel + column.byte, row % PANEL_ROWS);
        }
        double eta = strip_shift(s, row);
        UNROLLED
        for (int j = 0; j < STEPS; j++)
            eta = fma(values[j], beta[j], eta);
        row_visit(at, row_values(at, in), prepared, (predictors){ &eta }, &sums);
        room[INPUT_PLACE(done + THREAD)] = eta;
        UNROLLED
        for (int j = 0; j < STEPS; j++)
            gradient[j] = fma(values[j], eta, gradient[j]);
    }
    for (int i = 0; i < pass.strips.backward_parts; i++)
        multiply_part(s, part_of(s, pass.strips.forward_parts + i), room);

    global double *mine = group_partials(&pass, partials, s.number) + chain * pass.summed_slots;
    UNROLLED
    for (int q = 0; q < SLOT_QUADS; q++) {
        const double4 own =
            q < TOTALS_QUADS ? totals_quad(sums, q) : vload4(q - TOTALS_QUADS, gradient);
        const double4 total = fold(work, own, THREAD, THREADS, 0);
        if (THREAD == 0)
            vstore2(total.lo, 2 * q, mine);
        if (THREAD == 0 && 4 * q + 2 < pass.summed_slots)
            vstore2(total.hi, 2 * q + 1, mine);
    }
}
