/* The products with a narrow tile in the ring, by plain arithmetic. The tensor cores take as long
 * for one predictor as for eight, which is several times what so few bytes take to arrive.
 *
 * A warp has eight panels. For the first product a lane takes two of their rows, and for the second
 * every 32nd of the warp's columns. */

#define WARP_COLUMNS (WARP_FRAGMENTS * 8)
#define LANE_COLUMNS CEILING(WARP_COLUMNS, 32)

typedef struct {
    double sum[WIDTH][LANE_COLUMNS];
} gradient;

typedef struct {
    const local double *by_column; /* WIDTH for each of the warp's */
} coefficients;

/* Does `action` with a constant `width` that is at least the block's, but seldom much more. */
#define WITH_WIDTH(b, action)                                                                      \
    UNROLLED                                                                                       \
    for (int width = min(WIDTH, 2); width < 2 * WIDTH; width *= 2) {                               \
        if (width >= block_width(b) && (width <= 2 || width / 2 < block_width(b)))                 \
            action;                                                                                \
    }

/* They follow the ring. */
INLINE void coefficients_load(coefficients *beta, const tile *t, block b,
                              const global double *theta) {
    local double *mine = (local double *)(t->room + RING_BYTES) + SLICE * WARP_COLUMNS * WIDTH;
    UNROLLED
    for (int f = 0; f < WARP_FRAGMENTS; f++)
        for (int i = LANE; BAND == 0 && i < 8 * WIDTH; i += 32)
            mine[f * 8 * WIDTH + i] = block_beta(
                b, theta,
                min(i % WIDTH, block_width(b) - 1))[step_at(b, f).place + FIRST_COLUMN + i / WIDTH];
    barrier(CLK_LOCAL_MEM_FENCE);
    beta->by_column = mine;
}

/* Even and odd columns have sums of their own, which need not wait for each other. */
INLINE void predict(const tile *t, block b, const coefficients *beta, int width,
                    local double *parts) {
    const local uchar *panel = warp_panel(t, WARP, LINE);
    double2 sums[WIDTH][2] = { 0 };
    UNROLLED
    for (int column = 0; column < WARP_COLUMNS; column++) {
        const double2 x = cell_values(panel, b, column / 8, column % 8, PAIR);
        UNROLLED
        for (int w = 0; w < width; w++) {
            const int at = column * WIDTH + w;
            const double2 two = ((const local double2 *)beta->by_column)[at / 2];
            sums[w][column % 2] = fma(x, (double2)(at % 2 ? two.y : two.x), sums[w][column % 2]);
        }
    }
    UNROLLED
    for (int w = 0; w < width; w++)
        *(local double2 *)&parts[(SLICE * WIDTH + w) * ETA_STRIDE + panel_row(0) + 2 * LANE] =
            sums[w][0] + sums[w][1];
}

INLINE void tile_predict(const tile *t, block b, const coefficients *beta, local double *parts){
    WITH_WIDTH(b, predict(t, b, beta, min(width, WIDTH), parts))
}

/* A lane that is past the warp's last fragment repeats that. */
INLINE void read_column(const local uchar *panel, block b, int j, double2 *pairs) {
    const int first = 4 * j, last = min(first + 3, WARP_FRAGMENTS - 1);
    const int mine = min(first + LANE / 8, last);
    UNROLLED
    for (int f = first; f <= last; f++) {
        const int type = step_at(b, f).type;
        const bool begins_type = f == first || (ONE_PASS && type != step_at(b, f - 1).type);
        if (!begins_type || mine < f || (ONE_PASS && mine >= run_step(type + 1)))
            continue;
        const local uchar *fragment = panel + (mine - f) * 64 * STORAGE_BYTES(type);
        if (STORAGE_BYTES(type) == 1) {
            x_read_local_bytes(type, fragment + cell(b, f, LANE % 8, 0), pairs);
            continue;
        }
        UNROLLED
        for (int pair = 0; pair < 4; pair++)
            pairs[pair] = cell_values(fragment, b, f, LANE % 8, pair);
    }
}

INLINE void accumulate(tile *t, block b, const local double *d_eta, int width, gradient *g) {
    UNROLLED
    for (int p = 0; p < WARP_PANELS; p++) {
        double2 x[LANE_COLUMNS][4];
        UNROLLED
        for (int j = 0; j < LANE_COLUMNS; j++)
            read_column(warp_panel(t, WARP, p), b, j, x[j]);
        UNROLLED
        for (int w = 0; w < width; w++) {
            UNROLLED
            for (int pair = 0; pair < 4; pair++) {
                const double2 d =
                    ((const local double2 *)&d_eta[w * D_STRIDE + panel_row(p)])[pair];
                UNROLLED
                for (int j = 0; j < LANE_COLUMNS; j++)
                    g->sum[w][j] = fma(x[j][pair].y, d.y, fma(x[j][pair].x, d.x, g->sum[w][j]));
            }
        }
        tile_release_panel(t, b, p);
    }
}

/* Also releases the tile. */
INLINE void tile_accumulate(tile *t, block b, const local double *d_eta, gradient *g){
    WITH_WIDTH(b, accumulate(t, b, d_eta, min(width, WIDTH), g))
}

INLINE
    void gradient_store(const gradient *g, block b, local double4 *work, global double *partials) {
    UNROLLED
    for (int w = 0; w < WIDTH; w++) {
        if (w >= block_width(b))
            continue;
        double sums[4] = { 0 };
        UNROLLED
        for (int j = 0; j < LANE_COLUMNS; j++)
            sums[j] = g->sum[w][j];
        if (BANDS > 1)
            vstore4(fold(work, vload4(0, sums), BAND, BANDS, THREAD % (32 * SLICES)), 0, sums);
        UNROLLED
        for (int f = 0; f < WARP_FRAGMENTS; f++)
            if (BAND == 0 && LANE / 8 == f % 4)
                block_store(b, partials, w, step_at(b, f), FIRST_COLUMN + LANE % 8, sums[f / 4]);
    }
}
