/* The products with a tile, on tensor cores. Eight columns of a panel are one fragment as they lie
 * in memory. A warp holds WARP_FRAGMENTS of them from each of WARP_PANELS panels, and multiplies by
 * eight predictors at a time, which costs no more than one. */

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
#define SLICE_COLUMN (SLICE * WARP_FRAGMENTS * 8)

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

INLINE bool octet_is_used(block b, int octet) {
    return octet == 0 || octet * 8 < block_width(b);
}

INLINE void tile_load(tile *t, block b, const global double *x, int first_row) {
    UNROLLED for (int p = 0; p < EVEN(WARP_PANELS); p++) {
        const global double2 *panel = panel_at(b.pass, x, (first_row + panel_row(p)) / PANEL_ROWS);
        UNROLLED for (int f = 0; f < EVEN(WARP_FRAGMENTS); f++) {
            const int column = b.first_column + SLICE_COLUMN + f * 8 + LINE;
            const bool held = p < WARP_PANELS && f < WARP_FRAGMENTS;
            t->x[p][f] = held ? load_pair(b.pass, panel, column, PAIR) : (double2)0;
        }
    }
}

INLINE void tile_predict(const tile *t, block b, const global double *theta, local double *parts) {
    double2 sum[OCTETS][EVEN(WARP_PANELS)] = { 0 };
    UNROLLED for (int f = 0; f < WARP_FRAGMENTS; f++) {
        double2 by_row[EVEN(WARP_PANELS)] = { 0 };
        UNROLLED for (int p = 0; p < WARP_PANELS; p++) by_row[p] = transpose_fragment(t->x[p][f]);
        UNROLLED for (int o = 0; o < OCTETS; o++) {
            if (!octet_is_used(b, o))
                continue;
            const global double *beta = block_beta(b, theta, line_predictor(b, o)) + SLICE_COLUMN;
            const double2 coefficients = ((const global double2 *)beta)[f * 4 + PAIR];
            UNROLLED for (int p = 0; p < WARP_PANELS; p += 2) multiply_fragments(
                &sum[o][p], &sum[o][p + 1], by_row[p], by_row[p + 1], coefficients);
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
    UNROLLED for (int o = 0; o < OCTETS; o++) {
        if (!octet_is_used(b, o))
            continue;
        const local double *line = &d_eta[line_predictor(b, o) * D_STRIDE + 2 * PAIR];
        UNROLLED for (int p = 0; p < WARP_PANELS; p++) {
            const double2 d = *(const local double2 *)&line[panel_row(p)];
            UNROLLED for (int f = 0; f < WARP_FRAGMENTS; f += 2)
                multiply_fragments(&g->sum[o][f], &g->sum[o][f + 1], t->x[p][f], t->x[p][f + 1], d);
        }
    }
}

INLINE void gradient_store(const gradient *g, block b, local double4 *work,
                           global double *partials) {
    UNROLLED for (int o = 0; o < OCTETS; o++) UNROLLED for (int f = 0; f < WARP_FRAGMENTS; f += 2) {
        double4 sums = (double4)(g->sum[o][f], g->sum[o][f + 1]);
        if (BANDS > 1)
            sums = fold(work, sums, BAND, BANDS, THREAD % (32 * SLICES));
        const int w = o * 8 + 2 * PAIR, column = SLICE_COLUMN + f * 8 + LINE;
        if (BAND == 0) {
            block_store(b, partials, w, column, sums.s0);
            block_store(b, partials, w + 1, column, sums.s1);
        }
        if (BAND == 0 && f + 1 < WARP_FRAGMENTS) {
            block_store(b, partials, w, column + 8, sums.s2);
            block_store(b, partials, w + 1, column + 8, sums.s3);
        }
    }
}
