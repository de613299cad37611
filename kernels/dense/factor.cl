/* The Cholesky factor of one diagonal block of up to BLOCK rows, in place, by one work-group.
 *
 * The threads form a square, and each holds every SIDE-th row and column in registers. Registers
 * have no index, so after SIDE columns all values move up by one. What moves in, and what lies
 * above the diagonal, is never used. Square roots wait until the end, off the path of the steps. */

#define HELD (BLOCK / SIDE)

DENSE_KERNEL(factor_block) {
    local double columns[BLOCK][BLOCK]; /* column k, from row k / SIDE * SIDE on */
    const int size = (int)it.rows, down = THREAD % SIDE, across = THREAD / SIDE;

    double held[HELD][HELD];
    for (int q = 0; q < HELD; q++)
        for (int p = 0; p < HELD; p++) {
            const int row = p * SIDE + down, column = q * SIDE + across;
            held[q][p] = row < size && column <= row ? out[locate(it.out, row, column)] : 0;
        }

    for (int k = 0; k < size; k++) {
        if (across == k % SIDE)
            for (int p = 0; p < HELD; p++)
                columns[k][p * SIDE + down] = held[0][p];
        barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
        const double inverse = 1 / columns[k][k % SIDE];
        for (int q = 0; q < HELD; q++) {
            const double share = columns[k][q * SIDE + across] * inverse;
            for (int p = q; p < HELD; p++)
                held[q][p] = fma(-share, columns[k][p * SIDE + down], held[q][p]);
        }
        if (k % SIDE == SIDE - 1)
            for (int q = 1; q < HELD; q++)
                for (int p = q; p < HELD; p++)
                    held[q - 1][p - 1] = held[q][p];
    }

    int bad_row = NO_ROW;
    for (int column = across; column < size; column += SIDE) {
        const double pivot = columns[column][across], root = sqrt(pivot), inverse = 1 / root;
        if (!(pivot > 0 && isfinite(pivot)))
            bad_row = min(bad_row, (int)it.first_term + column);
        for (int row = column - across + down; row < size; row += SIDE)
            if (row >= column)
                out[locate(it.out, row, column)] =
                    row == column ? root : columns[column][row - column + across] * inverse;
    }
    report(faults, &it, bad_row);
}
