/* The products with a tile, on tensor cores. Eight columns of a panel are one fragment as they lie
 * in memory. A warp holds every SLICES-th of them from each of WARP_PANELS panels, and multiplies
 * by eight predictors at a time, which costs no more than one. */

#define WARP_FRAGMENTS (TILE_COLUMNS / SLICES / 8)
#define BANDS (THREADS / (32 * SLICES))
#define WARP_PANELS (TILE_ROWS / PANEL_ROWS / BANDS)
#define OCTETS CEILING(WIDTH, 8)
/* Fragments are multiplied in twos. */
#define EVEN(count) (CEILING(count, 2) * 2)

#define PAIR (LANE % 4)
#define LINE (LANE / 4)
#define SLICE (THREAD / 32 % SLICES)
#define BAND (THREAD / 32 / SLICES)
#define FRAGMENT_COLUMN(f) (((f)*SLICES + SLICE) * 8)

typedef struct {
    double2 x[EVEN(WARP_PANELS)][EVEN(WARP_FRAGMENTS)];
} tile;

typedef struct {
    double2 sum[OCTETS][EVEN(WARP_FRAGMENTS)];
} gradient;

INLINE int panel_row(int p) {
    return (BAND * WARP_PANELS + p) * PANEL_ROWS;
}

/* Lines without a predictor of their own repeat the last one, and nobody reads their results. */
INLINE int line_predictor(block b, int octet) {
    return min(octet * 8 + LINE, block_width(b) - 1);
}

/* They stay in registers where there is room. */
#define HOLDS_COEFFICIENTS (OCTETS * WARP_FRAGMENTS <= 16)
typedef struct {
    const global double2 *mine[OCTETS];
    double2 held[OCTETS][WARP_FRAGMENTS];
} coefficients;

INLINE void coefficients_load(coefficients *beta, block b, const global double *theta) {
    UNROLLED for (int o = 0; o < OCTETS; o++) {
        const global double *line = block_beta(b, theta, line_predictor(b, o));
        beta->mine[o] = (const global double2 *)(line + FRAGMENT_COLUMN(0)) + PAIR;
        UNROLLED for (int f = 0; HOLDS_COEFFICIENTS && f < WARP_FRAGMENTS; f++) beta->held[o][f] =
            beta->mine[o][f * SLICES * 4];
    }
}

INLINE void tile_load(tile *t, block b, const global double *x, int first_row) {
    const int column = b.first_column + FRAGMENT_COLUMN(0) + LINE;
    *t = (tile){ 0 };
    UNROLLED for (int p = 0; p < WARP_PANELS; p++) {
        const global double2 *mine =
            panel_at(b.pass, x, (uint)(first_row + panel_row(p)) / PANEL_ROWS) + column * 4 + PAIR;
        UNROLLED for (int f = 0; f < WARP_FRAGMENTS; f++) t->x[p][f] = load_pair(
            b.pass, mine + f * SLICES * 32, column + f * SLICES * 8, f == WARP_FRAGMENTS - 1);
    }
}

INLINE void tile_predict(const tile *t, block b, const coefficients *beta, local double *parts) {
    double2 sum[OCTETS][EVEN(WARP_PANELS)] = { 0 };
    UNROLLED for (int f = 0; f < WARP_FRAGMENTS; f++) {
        double2 by_row[EVEN(WARP_PANELS)] = { 0 };
        UNROLLED for (int p = 0; p < WARP_PANELS; p++) by_row[p] = transpose_fragment(t->x[p][f]);
        UNROLLED for (int o = 0; o < OCTETS; o++) {
            const double2 pair =
                HOLDS_COEFFICIENTS ? beta->held[o][f] : beta->mine[o][f * SLICES * 4];
            UNROLLED for (int p = 0; p < WARP_PANELS; p += 2)
                multiply_fragments(&sum[o][p], &sum[o][p + 1], by_row[p], by_row[p + 1], pair);
        }
    }
    UNROLLED for (int o = 0; o < OCTETS; o++) UNROLLED for (int p = 0; p < WARP_PANELS; p++) {
        const int w = o * 8 + 2 * PAIR;
        local double *part = &parts[(SLICE * WIDTH + w) * ETA_STRIDE + panel_row(p) + LINE];
        if (w < WIDTH)
            part[0] = sum[o][p].x;
        if (w + 1 < WIDTH)
            part[ETA_STRIDE] = sum[o][p].y;
    }
}

INLINE void tile_accumulate(const tile *t, block b, const local double *d_eta, gradient *g) {
    UNROLLED for (int p = 0; p < WARP_PANELS; p++) {
        double2 d[OCTETS];
        UNROLLED for (int o = 0; o < OCTETS; o++) d[o] = *(
            const local double2 *)&d_eta[line_predictor(b, o) * D_STRIDE + panel_row(p) + 2 * PAIR];
        UNROLLED for (int f = 0; f < WARP_FRAGMENTS; f += 2) UNROLLED for (int o = 0; o < OCTETS;
                                                                           o++)
            multiply_fragments(&g->sum[o][f], &g->sum[o][f + 1], t->x[p][f], t->x[p][f + 1], d[o]);
    }
}

INLINE void gradient_store(const gradient *g, block b, local double4 *work,
                           global double *partials) {
    UNROLLED for (int o = 0; o < OCTETS; o++) UNROLLED for (int f = 0; f < WARP_FRAGMENTS; f += 2) {
        double4 sums = (double4)(g->sum[o][f], g->sum[o][f + 1]);
        if (BANDS > 1)
            sums = fold(work, sums, BAND, BANDS, THREAD % (32 * SLICES));
        const int w = o * 8 + 2 * PAIR;
        if (BAND == 0) {
            block_store(b, partials, w, FRAGMENT_COLUMN(f) + LINE, sums.s0);
            block_store(b, partials, w + 1, FRAGMENT_COLUMN(f) + LINE, sums.s1);
        }
        if (BAND == 0 && f + 1 < WARP_FRAGMENTS) {
            block_store(b, partials, w, FRAGMENT_COLUMN(f + 1) + LINE, sums.s2);
            block_store(b, partials, w + 1, FRAGMENT_COLUMN(f + 1) + LINE, sums.s3);
        }
    }
}
