/* Solves a x = b in place for each row b of out, where a is a triangle of up to BLOCK rows. An
 * upper triangle is a lower one with its rows and columns reversed.
 *
 * A vector holds one unknown of eight systems. Registers have no index, so the vectors move up by
 * one with each unknown that is solved. */

DENSE_KERNEL(substitute) {
    /* Column k from the diagonal down, with the diagonal's reciprocal, and zeros past the end. */
    double columns[BLOCK][BLOCK];
    const int size = (int)it.columns, start = it.is_upper ? size - 1 : 0;
    const int step = it.is_upper ? -1 : 1;
    for (int k = 0; k < size; k++) {
        for (int row = k; row < k + BLOCK; row++)
            columns[k][row - k] =
                row < size ? a[locate(it.a, start + step * row, start + step * k)] : 0;
        columns[k][0] = 1 / columns[k][0];
    }

    int bad_row = NO_ROW;
    for (long row = GROUP * SYSTEMS; row < min((GROUP + 1) * SYSTEMS, it.rows); row += LANES) {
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
