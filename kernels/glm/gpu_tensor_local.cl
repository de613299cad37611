/* A tile in local memory, which holds more rows than the registers do, so that a unit has other
 * work while a family is evaluated. Each warp copies and reads its own fragments only. */

/* Every other pair of columns has its halves swapped, which keeps both products clear of bank
 * conflicts. */
INLINE local double2 *tile_cell(const tile *t, int p, int f, int column, int pair) {
    return &t->fragments[(p * WARP_FRAGMENTS + f) * 32 + column * 4 + (pair ^ (column & 2))];
}

/* The column of ones and the zeros after it are written once, and no copy touches them. */
INLINE tile tile_in(local double2 *room, block b) {
    const tile t = { room + THREAD / 32 * WARP_PANELS * WARP_FRAGMENTS * 32 };
    const int column = FRAGMENT_COLUMN(WARP_FRAGMENTS - 1) + LINE;
    for (int p = 0; p < WARP_PANELS && column >= b.pass->columns; p++)
        *tile_cell(&t, p, WARP_FRAGMENTS - 1, LINE, PAIR) = column == b.pass->columns ? 1.0 : 0.0;
    return t;
}

INLINE void tile_load(tile *t, block b, const global double *x, int first_row) {
    meet_in_warp();
    UNROLLED
    for (int p = 0; p < WARP_PANELS; p++) {
        const global double2 *mine = lane_source(b, x, first_row, p);
        UNROLLED
        for (int f = 0; f < WARP_FRAGMENTS; f++) {
            if (f < WARP_FRAGMENTS - 1 || FRAGMENT_COLUMN(f) + LINE < b.pass->columns)
                start_copy(tile_cell(t, p, f, LINE, PAIR), mine + f * SLICES * 32);
        }
    }
}

INLINE double2 tile_fragment(const tile *t, int p, int f) {
    return *tile_cell(t, p, f, LINE, PAIR);
}

/* A product takes the even and the odd rows of two panels, so a lane reads two rows at once. */
INLINE void tile_predict(const tile *t, block b, const coefficients *beta, local double *parts) {
    double2 even[OCTETS][WARP_PANELS / 2] = { 0 }, odd[OCTETS][WARP_PANELS / 2] = { 0 };
    finish_copies();
    UNROLLED
    for (int f = 0; f < WARP_FRAGMENTS; f++) {
        UNROLLED
        for (int i = 0; i < WARP_PANELS / 2; i++) {
            const double2 left = *tile_cell(t, 2 * i + LINE / 4, f, PAIR, LINE % 4);
            const double2 right = *tile_cell(t, 2 * i + LINE / 4, f, PAIR + 4, LINE % 4);
            UNROLLED
            for (int o = 0; o < OCTETS; o++)
                multiply_fragments(&even[o][i], &odd[o][i], (double2)(left.x, right.x),
                                   (double2)(left.y, right.y), coefficient_pair(beta, o, f));
        }
    }
    UNROLLED
    for (int o = 0; o < OCTETS; o++) {
        UNROLLED
        for (int i = 0; i < WARP_PANELS / 2; i++) {
            const int w = o * 8 + 2 * PAIR;
            local double *part =
                &parts[(SLICE * WIDTH + w) * ETA_STRIDE + panel_row(2 * i) + 2 * LINE];
            if (w < WIDTH)
                *(local double2 *)part = (double2)(even[o][i].x, odd[o][i].x);
            if (w + 1 < WIDTH)
                *(local double2 *)(part + ETA_STRIDE) = (double2)(even[o][i].y, odd[o][i].y);
        }
    }
}
