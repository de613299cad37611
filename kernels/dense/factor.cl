/* The Cholesky factor of one diagonal block of up to BLOCK rows, in place, by one work-group.
 *
 * The threads form a square, and each holds every SIDE-th row and column in registers. Registers
 * have no index, so once SIDE columns are done and written, all values move up by one. What moves
 * in, and what lies above the diagonal, is never used. Square roots wait until then too. */

#define HELD (BLOCK / SIDE)

/* A loop is unrolled only if its bounds are constants. A CPU's values are too many for that. */
#if SIDE > 1
#define IN_REGISTERS UNROLLED
#define FROM_DIAGONAL(p, q)                                                                        \
    UNROLLED                                                                                       \
    for (int p = 0; p < HELD; p++)                                                                 \
        if (p >= q)
#else
#define IN_REGISTERS
#define FROM_DIAGONAL(p, q) for (int p = q; p < HELD; p++)
#endif

DENSE_KERNEL(factor_block) {
    local double columns[2][BLOCK];
    const int size = (int)it.rows, down = THREAD % SIDE, across = THREAD / SIDE;

    double held[HELD][HELD];
    IN_REGISTERS
    for (int q = 0; q < HELD; q++)
        FROM_DIAGONAL (p, q) {
            const int row = p * SIDE + down, column = q * SIDE + across;
            held[q][p] = row < size && column <= row ? out[locate(it.out, row, column)] : 0;
        }

    int bad_row = NO_ROW;
    for (int first = 0; first < size; first += SIDE) {
        double pivot = 1;
        for (int k = 0; k < min(size - first, SIDE); k++) {
            local double *column = columns[k % 2];
            if (across == k) {
                IN_REGISTERS
                for (int p = 0; p < HELD; p++)
                    column[p * SIDE + down] = held[0][p];
            }
            barrier(CLK_LOCAL_MEM_FENCE);
            const double inverse = 1 / column[k];
            pivot = across == k ? column[k] : pivot;
            IN_REGISTERS
            for (int q = 0; q < HELD; q++) {
                const double share = column[q * SIDE + across] * inverse;
                FROM_DIAGONAL (p, q)
                    if (q > 0 || across > k)
                        held[q][p] = fma(-share, column[p * SIDE + down], held[q][p]);
            }
        }

        if (!(pivot > 0 && isfinite(pivot)))
            bad_row = min(bad_row, (int)it.first_term + first + across);
        const double root = sqrt(pivot), scale = 1 / root;
        IN_REGISTERS
        for (int p = 0; p < HELD; p++) {
            const int row = first + p * SIDE + down, column = first + across;
            if (row < size && row >= column)
                out[locate(it.out, row, column)] = row == column ? root : held[0][p] * scale;
        }
        IN_REGISTERS
        for (int q = 1; q < HELD; q++)
            FROM_DIAGONAL (p, q)
                held[q - 1][p - 1] = held[q][p];
    }
    report(faults, &it, bad_row);
}
