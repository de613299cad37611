/* Solves a x = b in place for each row b of out, where a is a triangle of up to BLOCK rows.
 *
 * This is plain substitution. A product with the block's inverse would be quicker, but breaks down
 * on covariance matrices that only a little jitter keeps positive definite.
 *
 * A thread holds its unknowns in registers, which move up by one with each that is solved. An upper
 * triangle is a lower one with its rows and columns reversed. */

DENSE_KERNEL(substitute) {
    /* Column k from the diagonal down, with the diagonal's reciprocal, and zeros past the end. */
    local double columns[BLOCK][BLOCK] __attribute__((aligned(16)));
    const int size = (int)it.columns, start = it.is_upper ? size - 1 : 0;
    const int step = it.is_upper ? -1 : 1;

    _Pragma("unroll 8") for (int i = THREAD; i < BLOCK * BLOCK; i += THREADS) {
        const int k = i / BLOCK, row = k + i % BLOCK;
        columns[k][row - k] =
            row < size ? a[locate(it.a, start + step * row, start + step * k)] : 0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = THREAD; k < size; k += THREADS)
        columns[k][0] = 1 / columns[k][0];
    barrier(CLK_LOCAL_MEM_FENCE);

    int bad_row = NO_ROW;
    for (int turn = 0; turn < SYSTEMS / (THREADS * LANES); turn++) {
        const long row = GROUP * SYSTEMS + (turn * THREADS + THREAD) * LANES;
        if (row >= it.rows)
            break;
        real unknowns[BLOCK];
        UNROLLED
        for (int i = 0; i < BLOCK; i++)
            unknowns[i] = read_rows(out, it.out, row, start + step * min(i, size - 1), it.rows);
        ROLLED
        for (int k = 0; k < size; k++) {
            const real solved = unknowns[0] * columns[k][0];
            UNROLLED
            for (int i = 1; i < BLOCK; i++)
                unknowns[i - 1] = fma(-solved, (real)columns[k][i], unknowns[i]);
            write_rows(solved, out, &it, row, start + step * k, &bad_row);
        }
    }
    report(faults, &it, bad_row);
}
