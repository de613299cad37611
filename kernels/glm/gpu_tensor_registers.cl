/* A tile in registers, for an x that is too wide for local memory. */

INLINE void tile_load(tile *t, block b, const global double *x, int first_row) {
    UNROLLED
    for (int p = 0; p < WARP_PANELS; p++) {
        const global double2 *mine = lane_source(b, x, first_row, p);
        UNROLLED
        for (int f = 0; f < WARP_FRAGMENTS; f++)
            t->x[p][f] =
                load_pair(b.pass, mine + f * SLICES * 32,
                          b.first_column + FRAGMENT_COLUMN(f) + LINE, f == WARP_FRAGMENTS - 1);
    }
}

INLINE double2 tile_fragment(const tile *t, int p, int f) {
    return t->x[p][f];
}

INLINE void tile_predict(const tile *t, block b, const coefficients *beta, local double *parts) {
    double2 sum[OCTETS][EVEN(WARP_PANELS)] = { 0 };
    UNROLLED
    for (int f = 0; f < WARP_FRAGMENTS; f++) {
        double2 by_row[EVEN(WARP_PANELS)] = { 0 };
        UNROLLED
        for (int p = 0; p < WARP_PANELS; p++)
            by_row[p] = transpose_fragment(t->x[p][f]);
        UNROLLED
        for (int o = 0; o < OCTETS; o++) {
            UNROLLED
            for (int p = 0; p < WARP_PANELS; p += 2)
                multiply_fragments(&sum[o][p], &sum[o][p + 1], by_row[p], by_row[p + 1],
                                   coefficient_pair(beta, o, f));
        }
    }
    UNROLLED
    for (int o = 0; o < OCTETS; o++) {
        UNROLLED
        for (int p = 0; p < WARP_PANELS; p++) {
            const int w = o * 8 + 2 * PAIR;
            local double *part = &parts[(SLICE * WIDTH + w) * ETA_STRIDE + panel_row(p) + LINE];
            if (w < WIDTH)
                part[0] = sum[o][p].x;
            if (w + 1 < WIDTH)
                part[ETA_STRIDE] = sum[o][p].y;
        }
    }
}
