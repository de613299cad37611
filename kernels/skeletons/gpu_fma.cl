/* The products with a tile, for any GPU. A thread holds two rows of each of THREAD_PANELS panels,
 * in every SLICES-th column, so that neighbours read neighbouring memory. */

#define BANDS (THREADS / (4 * SLICES))
#define THREAD_PANELS (TILE_ROWS / PANEL_ROWS / BANDS)

#define PAIR (THREAD % 4)
#define SLICE (THREAD / 4 % SLICES)
#define BAND (THREAD / 4 / SLICES)

/* The tile is in registers. */
#define TILE_ROOM 1

typedef struct {
    const global uchar *x;
    int first_row;
    double2 pairs[THREAD_PANELS][STEPS];
} tile;

typedef struct {
    double sum[WIDTH][STEPS];
} gradient;

INLINE int pair_row(int p) {
    return (p * BANDS + BAND) * PANEL_ROWS + 2 * PAIR;
}

/* Those of a single predictor stay in registers. */
typedef struct {
    const global double *theta;
    double held[STEPS];
} coefficients;

INLINE void coefficients_load(coefficients *beta, const tile *t, block b,
                              const global double *theta) {
    beta->theta = theta;
    UNROLLED
    for (int j = 0; WIDTH == 1 && j < STEPS; j++)
        beta->held[j] = block_beta(b, theta, 0)[step_at(b, j).place + SLICE];
}

INLINE double2 load_pair(const global uchar *panel, step_columns s) {
    double2 value = is_column_of_ones(s, SLICE) ? 1.0 : 0.0;
    if (is_in_x(s, SLICE))
        value =
            x_read_pair(s.type, panel + s.byte + (SLICE * 4 + PAIR) * 2 * STORAGE_BYTES(s.type));
    return value;
}

INLINE tile tile_new(local double2 *room, block b, const global uchar *x) {
    return (tile){ x, FIRST_ROW };
}

INLINE void tile_load(tile *t, block b) {
    UNROLLED
    for (int p = 0; p < THREAD_PANELS; p++) {
        const global uchar *panel =
            panel_at(b.pass, t->x, t->first_row / PANEL_ROWS + p * BANDS + BAND);
        UNROLLED
        for (int j = 0; j < STEPS; j++)
            t->pairs[p][j] = load_pair(panel, step_at(b, j));
    }
}

INLINE void tile_release(tile *t, block b) {
    t->first_row += ROW_STRIDE;
}

INLINE void tile_predict(const tile *t, block b, const coefficients *beta, local double *parts) {
    ROLLED
    for (int w = 0; w < block_width(b); w++) {
        const global double *mine = block_beta(b, beta->theta, w) + SLICE;
        double2 sum[THREAD_PANELS] = { 0 };
        UNROLLED
        for (int j = 0; j < STEPS; j++) {
            const double2 coefficient = WIDTH == 1 ? beta->held[j] : mine[step_at(b, j).place];
            UNROLLED
            for (int p = 0; p < THREAD_PANELS; p++)
                sum[p] = fma(t->pairs[p][j], coefficient, sum[p]);
        }
        UNROLLED
        for (int p = 0; p < THREAD_PANELS; p++)
            *(local double2 *)&parts[(SLICE * WIDTH + w) * ETA_STRIDE + pair_row(p)] = sum[p];
    }
}

/* Also releases the tile. */
INLINE void tile_accumulate(tile *t, block b, const local double *d_eta, gradient *g) {
    UNROLLED
    for (int w = 0; w < WIDTH; w++) {
        if (w >= block_width(b))
            continue;
        UNROLLED
        for (int p = 0; p < THREAD_PANELS; p++) {
            const double2 d = *(const local double2 *)&d_eta[w * D_STRIDE + pair_row(p)];
            UNROLLED
            for (int j = 0; j < STEPS; j++)
                g->sum[w][j] = fma(t->pairs[p][j].y, d.y, fma(t->pairs[p][j].x, d.x, g->sum[w][j]));
        }
    }
    tile_release(t, b);
}

INLINE void gradient_store(const gradient *g, block b, local double4 *work,
                           global double *partials) {
    /* A copy, since an array that is indexed at run time does not stay in registers. */
    double sums[CEILING(WIDTH * STEPS, 4) * 4] = { 0 };
    UNROLLED
    for (int i = 0; i < WIDTH * STEPS; i++)
        sums[i] = g->sum[i / STEPS][i % STEPS];

    const int stream = BAND * 4 + PAIR;
    ROLLED
    for (int first = 0; first < block_width(b) * STEPS; first += 4)
        vstore4(fold(work, vload4(0, sums + first), stream, 4 * BANDS, SLICE), 0, sums + first);
    ROLLED
    for (int w = 0; stream == 0 && w < block_width(b); w++) {
        UNROLLED
        for (int j = 0; j < STEPS; j++)
            block_store(b, partials, w, step_at(b, j), SLICE, sums[w * STEPS + j]);
    }
}
