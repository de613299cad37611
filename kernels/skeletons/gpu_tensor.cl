/* The products with a tile, on tensor cores. A warp multiplies the fragments that it has copied by
 * eight predictors at a time, which costs no more than one. */

#define OCTETS CEILING(WIDTH, 8)
/* Fragments are multiplied in twos. */
#define TWOS(count) CEILING(count, 2)

typedef struct {
    double2 sum[OCTETS][2 * TWOS(WARP_FRAGMENTS)];
} gradient;

/* Lines without a predictor of their own repeat the last one, and nobody reads their results. */
INLINE int line_predictor(block b, int octet) {
    return min(octet * 8 + LINE, block_width(b) - 1);
}

/* Two for each fragment, of the columns that the lane brings to the first product. They stay in
 * registers where there is room. */
#define HOLDS_COEFFICIENTS (OCTETS * WARP_FRAGMENTS <= 16)
typedef struct {
    const global double *line[OCTETS];
    double2 held[OCTETS][WARP_FRAGMENTS];
} coefficients;

INLINE double2 read_coefficients(const coefficients *beta, block b, int o, int f) {
    const global double *fragment = beta->line[o] + step_at(b, f).place + FIRST_COLUMN;
    return (double2)(fragment[PAIR], fragment[PAIR + 4]);
}

INLINE double2 coefficient_pair(const coefficients *beta, block b, int o, int f) {
    return HOLDS_COEFFICIENTS ? beta->held[o][f] : read_coefficients(beta, b, o, f);
}

INLINE void coefficients_load(coefficients *beta, const tile *t, block b,
                              const global double *theta) {
    UNROLLED
    for (int o = 0; o < OCTETS; o++) {
        beta->line[o] = block_beta(b, theta, line_predictor(b, o));
        UNROLLED
        for (int f = 0; HOLDS_COEFFICIENTS && f < WARP_FRAGMENTS; f++)
            beta->held[o][f] = read_coefficients(beta, b, o, f);
    }
}

/* A product takes the even and the odd rows of two panels, so a lane reads two rows at once. A
 * lone panel is taken twice, and its many fragments go to several sums in turn, which need not wait
 * for each other. */
#define STRANDS (WARP_PANELS == 1 ? 4 : 1)
#define PRODUCTS (TWOS(WARP_PANELS) * STRANDS)

INLINE void tile_predict(const tile *t, block b, const coefficients *beta, local double *parts) {
    double2 even[OCTETS][PRODUCTS] = { 0 }, odd[OCTETS][PRODUCTS] = { 0 };
    UNROLLED
    for (int f = 0; f < WARP_FRAGMENTS; f++) {
        UNROLLED
        for (int i = 0; i < TWOS(WARP_PANELS); i++) {
            const local uchar *panel = warp_panel(t, WARP, WARP_PANELS > 1 ? 2 * i + LINE / 4 : 0);
            const double2 left = cell_values(panel, b, f, PAIR, LINE % 4);
            const double2 right = cell_values(panel, b, f, PAIR + 4, LINE % 4);
            UNROLLED
            for (int o = 0; o < OCTETS; o++)
                multiply_fragments(&even[o][i + f % STRANDS], &odd[o][i + f % STRANDS],
                                   (double2)(left.x, right.x), (double2)(left.y, right.y),
                                   coefficient_pair(beta, b, o, f));
        }
    }
    if (WARP_PANELS == 1 && LINE >= 4)
        return;
    UNROLLED
    for (int o = 0; o < OCTETS; o++) {
        UNROLLED
        for (int strand = 1; strand < STRANDS; strand++) {
            even[o][0] += even[o][strand];
            odd[o][0] += odd[o][strand];
        }
        UNROLLED
        for (int i = 0; i < TWOS(WARP_PANELS); i++) {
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

INLINE double2 by_column(const local uchar *panel, block b, int f) {
    return f < WARP_FRAGMENTS ? cell_values(panel, b, f, LINE, PAIR) : (double2)0;
}

/* Also releases the tile. */
INLINE void tile_accumulate(tile *t, block b, const local double *d_eta, gradient *g) {
    UNROLLED
    for (int p = 0; p < WARP_PANELS; p++) {
        const local uchar *panel = warp_panel(t, WARP, p);
        double2 d[OCTETS];
        UNROLLED
        for (int o = 0; o < OCTETS; o++) {
            const local double *line = &d_eta[line_predictor(b, o) * D_STRIDE + panel_row(p)];
            d[o] = ((const local double2 *)line)[PAIR];
        }
        UNROLLED
        for (int f = 0; f < WARP_FRAGMENTS; f += 2) {
            const double2 first = by_column(panel, b, f), second = by_column(panel, b, f + 1);
            UNROLLED
            for (int o = 0; o < OCTETS; o++)
                multiply_fragments(&g->sum[o][f], &g->sum[o][f + 1], first, second, d[o]);
        }
        tile_release_panel(t, b, p);
    }
}

INLINE void gradient_store(const gradient *g, block b, local double4 *work,
                           global double *partials) {
    UNROLLED
    for (int o = 0; o < OCTETS; o++)
        UNROLLED
    for (int f = 0; f < WARP_FRAGMENTS; f += 2) {
        double4 sums = (double4)(g->sum[o][f], g->sum[o][f + 1]);
        if (BANDS > 1)
            sums = fold(work, sums, BAND, BANDS, THREAD % (32 * SLICES));
        const int w = o * 8 + 2 * PAIR;
        if (BAND == 0) {
            block_store(b, partials, w, step_at(b, f), FIRST_COLUMN + LINE, sums.s0);
            block_store(b, partials, w + 1, step_at(b, f), FIRST_COLUMN + LINE, sums.s1);
        }
        if (BAND == 0 && f + 1 < WARP_FRAGMENTS) {
            block_store(b, partials, w, step_at(b, f + 1), FIRST_COLUMN + LINE, sums.s2);
            block_store(b, partials, w + 1, step_at(b, f + 1), FIRST_COLUMN + LINE, sums.s3);
        }
    }
}
