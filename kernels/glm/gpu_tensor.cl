/* The products with a tile, on tensor cores. Eight columns of a panel are one fragment as they lie
 * in memory. A warp looks after every SLICES-th of them in each of WARP_PANELS panels, and
 * multiplies by eight predictors at a time, which costs no more than one.
 *
 * gpu_tensor_local.cl or gpu_tensor_registers.cl supplies the tile itself, and the first product.
 */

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
#if TILE_IS_LOCAL
    local double2 *fragments; /* the warp's */
#else
    double2 x[WARP_PANELS][WARP_FRAGMENTS];
#endif
} tile;

/* The lane's two rows of its column. */
INLINE double2 tile_fragment(const tile *t, int p, int f);

typedef struct {
    double2 sum[OCTETS][EVEN(WARP_FRAGMENTS)];
} gradient;

INLINE int panel_row(int p) {
    return (BAND * WARP_PANELS + p) * PANEL_ROWS;
}

/* Where the lane's part of the warp's first fragment in a panel lies in x. */
INLINE const global double2 *lane_source(block b, const global double *x, int first_row, int p) {
    return panel_at(b.pass, x, (uint)(first_row + panel_row(p)) / PANEL_ROWS) +
           (b.first_column + FRAGMENT_COLUMN(0)) * 4 + LANE;
}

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

INLINE double2 read_coefficients(const coefficients *beta, int o, int f) {
    const global double *fragment = beta->line[o] + FRAGMENT_COLUMN(f);
    if (TILE_IS_LOCAL)
        return (double2)(fragment[PAIR], fragment[PAIR + 4]);
    return ((const global double2 *)fragment)[PAIR];
}

INLINE double2 coefficient_pair(const coefficients *beta, int o, int f) {
    return HOLDS_COEFFICIENTS ? beta->held[o][f] : read_coefficients(beta, o, f);
}

INLINE void coefficients_load(coefficients *beta, block b, const global double *theta) {
    UNROLLED
    for (int o = 0; o < OCTETS; o++) {
        beta->line[o] = block_beta(b, theta, line_predictor(b, o));
        UNROLLED
        for (int f = 0; HOLDS_COEFFICIENTS && f < WARP_FRAGMENTS; f++)
            beta->held[o][f] = read_coefficients(beta, o, f);
    }
}

INLINE void tile_accumulate(const tile *t, block b, const local double *d_eta, gradient *g) {
    UNROLLED
    for (int p = 0; p < WARP_PANELS; p++) {
        double2 d[OCTETS];
        UNROLLED
        for (int o = 0; o < OCTETS; o++)
            d[o] = *(const local double2
                         *)&d_eta[line_predictor(b, o) * D_STRIDE + panel_row(p) + 2 * PAIR];
        UNROLLED
        for (int f = 0; f < WARP_FRAGMENTS; f += 2) {
            const double2 first = tile_fragment(t, p, f);
            const double2 second = f + 1 < WARP_FRAGMENTS ? tile_fragment(t, p, f + 1) : (double2)0;
            UNROLLED
            for (int o = 0; o < OCTETS; o++)
                multiply_fragments(&g->sum[o][f], &g->sum[o][f + 1], first, second, d[o]);
        }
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
            block_store(b, partials, w, FRAGMENT_COLUMN(f) + LINE, sums.s0);
            block_store(b, partials, w + 1, FRAGMENT_COLUMN(f) + LINE, sums.s1);
        }
        if (BAND == 0 && f + 1 < WARP_FRAGMENTS) {
            block_store(b, partials, w, FRAGMENT_COLUMN(f + 1) + LINE, sums.s2);
            block_store(b, partials, w + 1, FRAGMENT_COLUMN(f + 1) + LINE, sums.s3);
        }
    }
}
