/* Solves a x = b in place for each row b of out, where a is a triangle of up to THREADS rows. An
 * upper triangle is a lower one with its rows and columns reversed.
 *
 * A thread holds one unknown of each of the group's SYSTEMS. The unknowns are solved STRIDE at a
 * time: their threads lay them out in local memory, a thread for each system solves that small
 * triangle, and all the threads below subtract the outcome. */

#define STRIDE 16

/* The thread's part of the next columns. It reads nothing right of the diagonal. */
INLINE void fetch_entries(double *entries, const global double *row, const struct dense_launch *it,
                          int first) {
    const int size = (int)it->columns;
    UNROLLED
    for (int k = 0; k < STRIDE; k++) {
        const int column = it->is_upper ? size - 1 - (first + k) : first + k;
        const bool exists = first + k <= THREAD && THREAD < size;
        entries[k] = exists ? row[axis_offset(it->a.across, column)] : 0;
    }
}

INLINE void solve_stride(local double (*triangle)[STRIDE + 1], local double (*unknowns)[SYSTEMS]) {
    double x[STRIDE];
    UNROLLED
    for (int k = 0; k < STRIDE; k++)
        x[k] = unknowns[k][THREAD];
    UNROLLED
    for (int k = 0; k < STRIDE; k++) {
        x[k] *= triangle[k][STRIDE];
        UNROLLED
        for (int i = 0; i < STRIDE; i++)
            if (i > k)
                x[i] = fma(-x[k], triangle[i][k], x[i]);
    }
    UNROLLED
    for (int k = 0; k < STRIDE; k++)
        unknowns[k][THREAD] = x[k];
}

DENSE_KERNEL(substitute) {
    local double triangle[STRIDE][STRIDE + 1]; /* each row ends in its diagonal's reciprocal */
    local double outcomes[2][STRIDE][SYSTEMS] __attribute__((aligned(16)));
    const int size = (int)it.columns, systems = (int)min(it.rows - GROUP * SYSTEMS, (long)SYSTEMS);
    const bool exists = THREAD < size;
    const int mine = !exists ? 0 : it.is_upper ? size - 1 - THREAD : THREAD;
    const global double *row = a + locate(it.a, mine, 0);
    out += locate(it.out, GROUP * SYSTEMS, mine);

    double held[SYSTEMS], next[STRIDE];
    UNROLLED
    for (int s = 0; s < SYSTEMS; s++)
        held[s] = exists && s < systems ? out[axis_offset(it.out.down, s)] : 0;
    fetch_entries(next, row, &it, 0);
    const double inverse = exists ? 1 / a[locate(it.a, mine, mine)] : 0;

    for (int first = 0; first < size; first += STRIDE) {
        local double(*unknowns)[SYSTEMS] = outcomes[first / STRIDE % 2];
        const bool is_due = THREAD / STRIDE == first / STRIDE;
        double entries[STRIDE];
        UNROLLED
        for (int k = 0; k < STRIDE; k++)
            entries[k] = next[k];
        if (is_due) {
            UNROLLED
            for (int k = 0; k < STRIDE; k++)
                triangle[THREAD % STRIDE][k] = entries[k];
            triangle[THREAD % STRIDE][STRIDE] = inverse;
            UNROLLED
            for (int s = 0; s < SYSTEMS; s++)
                unknowns[THREAD % STRIDE][s] = held[s];
        }
        barrier(CLK_LOCAL_MEM_FENCE);
        if (THREAD >= first + STRIDE)
            fetch_entries(next, row, &it, first + STRIDE);
        if (THREAD < SYSTEMS)
            solve_stride(triangle, unknowns);
        barrier(CLK_LOCAL_MEM_FENCE);
        if (is_due) {
            UNROLLED
            for (int s = 0; s < SYSTEMS; s++)
                held[s] = unknowns[THREAD % STRIDE][s];
        } else if (THREAD > first && exists) {
            UNROLLED
            for (int i = 0; i < STRIDE * SYSTEMS; i++)
                held[i % SYSTEMS] = fma(-entries[i / SYSTEMS], unknowns[i / SYSTEMS][i % SYSTEMS],
                                        held[i % SYSTEMS]);
        }
    }

    int bad_row = NO_ROW;
    UNROLLED
    for (int s = 0; s < SYSTEMS; s++)
        if (exists && s < systems) {
            out[axis_offset(it.out.down, s)] = held[s];
            bad_row = isfinite(held[s]) ? bad_row : mine;
        }
    report(faults, &it, bad_row);
}
