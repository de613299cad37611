/* The two products with a tile of x on a CPU. This file is compiled as OpenCL C for cpu.cl, and as
 * C for the host. A `vector` is VECTOR_ROWS neighbouring rows, and a predictor's values lie
 * ETA_VECTORS after those of the one before. A tile comes from memory once. The products take it a
 * bundle of columns at a time, which serves all the pass's predictors. */

#define BUNDLE 4
#define PANEL_VECTORS (PANEL_ROWS / VECTOR_ROWS)
#define TILE_VECTORS (CPU_TILE_PANELS * PANEL_VECTORS)

typedef struct {
    const global uchar *panel[CPU_TILE_PANELS];
    const global uchar *next; /* the tile that follows, to be fetched meanwhile */
    global vector *widened;
} tile;

/* Columns of one type. */
typedef struct {
    int type, width;
    long place, byte;
    global vector *widened; /* where whole numbers are as doubles */
} bundle;

/* Panels past the end repeat the last one. Their derivatives are zero. */
INLINE tile tile_at(const struct pass *pass, const global uchar *x, long first_row,
                    global vector *widened) {
    const long first = first_row / PANEL_ROWS, last = (pass->rows - 1) / PANEL_ROWS;
    tile t = { .next = x + pass->x_start + (first + CPU_TILE_PANELS) * pass->x_stride,
               .widened = widened };
    UNROLLED
    for (int p = 0; p < CPU_TILE_PANELS; p++)
        t.panel[p] = x + pass->x_start + (first + p < last ? first + p : last) * pass->x_stride;
    return t;
}

INLINE vector stored_vector(const tile *t, bundle s, int k, int v) {
    const int element = k * PANEL_ROWS + v % PANEL_VECTORS * VECTOR_ROWS;
    return x_read_vector(s.type,
                         t->panel[v / PANEL_VECTORS] + s.byte + element * STORAGE_BYTES(s.type));
}

/* The hardware's prefetcher stands still while we compute on a tile that has arrived. So each of
 * the two products asks for half of the next tile, a little with every bundle. */
INLINE void fetch_ahead(const tile *t, long done, bundle s) {
#ifdef PREFETCH_BUILTIN
    const global uchar *from = t->next + (done + s.byte) * (CPU_TILE_PANELS / 2);
    const int bytes = s.width * PANEL_ROWS * STORAGE_BYTES(s.type) * (CPU_TILE_PANELS / 2);
    UNROLLED
    for (int at = 0; at < bytes; at += 64)
        __builtin_prefetch((const void *)(size_t)(from + at), 0, 2);
#endif
}

/* Floating types are read once for all predictors, where the registers can hold a bundle. */
#define HOLDS(s) ((s).type < AS_I32 && BUNDLE * TILE_VECTORS <= 16)
#define BUNDLE_VECTOR(k, v)                                                                        \
    (HOLDS(s)          ? held[k][v]                                                                \
     : s.type < AS_I32 ? stored_vector(t, s, k, v)                                                 \
                       : s.widened[(k)*TILE_VECTORS + (v)])

INLINE void read_bundle(const tile *t, bundle s, bool widens, vector (*held)[TILE_VECTORS]) {
    if (s.type < AS_I32 ? !HOLDS(s) : !widens)
        return;
    UNROLLED
    for (int k = 0; k < s.width; k++) {
        UNROLLED
        for (int v = 0; v < TILE_VECTORS; v++) {
            if (HOLDS(s))
                held[k][v] = stored_vector(t, s, k, v);
            else
                s.widened[k * TILE_VECTORS + v] = stored_vector(t, s, k, v);
        }
    }
}

INLINE bool keeps_widened(const struct pass *pass) {
    return pass->columns - pass->x.first[AS_I32] <= MOST_WIDENED;
}

INLINE bundle first_bundle(const struct pass *pass, const tile *t, int type) {
    const int place = pass->x.first[type];
    const long before = type >= AS_I32 && keeps_widened(pass) ? place - pass->x.first[AS_I32] : 0;
    return (bundle){ type, BUNDLE, place, pass->x.offset[type],
                     t->widened + before * TILE_VECTORS };
}

INLINE bundle next_bundle(const struct pass *pass, bundle s) {
    s.place += s.width;
    s.byte += s.width * PANEL_ROWS * STORAGE_BYTES(s.type);
    s.widened += s.type >= AS_I32 && keeps_widened(pass) ? s.width * TILE_VECTORS : 0;
    return s;
}

/* Does `action` with each bundle `s` of the tile, whose type and width are constants there. */
#define FOR_EACH_BUNDLE(pass, t, action)                                                           \
    UNROLLED                                                                                       \
    for (int type = 0; type < STORAGE_TYPES; type++) {                                             \
        const int end = (pass)->x.first[type + 1];                                                 \
        bundle s = first_bundle(pass, t, type);                                                    \
        for (; X_HAS(type) && s.place + BUNDLE <= end; s = next_bundle(pass, s))                   \
            action;                                                                                \
        for (s.width = 1; X_HAS(type) && s.place < end; s = next_bundle(pass, s))                  \
            action;                                                                                \
    }

/* Runs through the pass's predictors, with `slot` at each one's first coefficient. */
#define FOR_EACH_PREDICTOR(pass, chain_slots, values)                                              \
    for (long chain = 0; chain < (pass)->chains; chain++)                                          \
        for (long c = 0, slot = chain * (chain_slots) + (pass)->beta_slot; c < PREDICTORS;         \
             c++, slot += (pass)->dense_slots, (values) += ETA_VECTORS)

INLINE void bundle_predict(const struct pass *pass, const tile *t, bundle s,
                           const global double *theta, global vector *eta) {
    vector held[BUNDLE][TILE_VECTORS];
    fetch_ahead(t, 0, s);
    read_bundle(t, s, true, held);
    FOR_EACH_PREDICTOR (pass, pass->chain_slots, eta) {
        vector beta[BUNDLE] = { 0 };
        UNROLLED
        for (int k = 0; k < s.width; k++)
            beta[k] = vector_of(theta[slot + s.place + k]);
        UNROLLED
        for (int v = 0; v < TILE_VECTORS; v++) {
            vector sum = eta[v];
            UNROLLED
            for (int k = 0; k < s.width; k++)
                sum = multiply_add(BUNDLE_VECTOR(k, v), beta[k], sum);
            eta[v] = sum;
        }
    }
}

INLINE void tile_predict(const struct pass *pass, const tile *t, const global double *theta,
                         global vector *eta) {
    global vector *each = eta;
    FOR_EACH_PREDICTOR (pass, pass->chain_slots, each) {
        const vector alpha = vector_of(theta[slot + pass->columns]);
        UNROLLED
        for (int v = 0; v < TILE_VECTORS; v++)
            each[v] = alpha;
    }
    FOR_EACH_BUNDLE (pass, t, bundle_predict(pass, t, s, theta, eta))
}

INLINE void bundle_accumulate(const struct pass *pass, const tile *t, bundle s,
                              const global vector *d_eta, global double *sums, long chain_slots) {
    vector held[BUNDLE][TILE_VECTORS];
    fetch_ahead(t, pass->x_stride, s);
    read_bundle(t, s, !keeps_widened(pass), held);
    FOR_EACH_PREDICTOR (pass, chain_slots, d_eta) {
        vector sum[BUNDLE];
        UNROLLED
        for (int v = 0; v < TILE_VECTORS; v++) {
            UNROLLED
            for (int k = 0; k < s.width; k++) {
                const vector x = BUNDLE_VECTOR(k, v);
                sum[k] = v == 0 ? x * d_eta[0] : multiply_add(x, d_eta[v], sum[k]);
            }
        }
        if (s.width == BUNDLE)
            add_four_sums(sum, sums + slot + s.place);
        else
            sums[slot + s.place] += sum_lanes(sum[0]);
    }
}

/* Adds to sums that have `chain_slots` for each chain. */
INLINE void tile_accumulate(const struct pass *pass, const tile *t, const global vector *d_eta,
                            global double *sums, long chain_slots) {
    FOR_EACH_BUNDLE (pass, t, bundle_accumulate(pass, t, s, d_eta, sums, chain_slots))
        FOR_EACH_PREDICTOR (pass, chain_slots, d_eta) {
            vector d_alpha = vector_of(0);
            UNROLLED
            for (int v = 0; v < TILE_VECTORS; v++)
                d_alpha += d_eta[v];
            sums[slot + pass->columns] += sum_lanes(d_alpha);
        }
}

/* The same rows, for one of the two products with the keyed blocks. A thread has sums of its own,
 * so it simply adds to them. */
typedef struct {
    const struct pass *pass;
    const global uchar *table, *sparse;
    const global struct level_term *terms;
    long first;
    int count;
    global double *eta;
    bool is_way_back;
    global double *slots; /* theta, which is only read; on the way back, the sums */
} keyed_rows;

INLINE global double *eta_of(const keyed_rows *rows, int predictor) {
    return rows->eta + (long)predictor * ETA_VECTORS * VECTOR_ROWS;
}

INLINE global double *keyed_of(const keyed_rows *rows, int predictor) {
    return rows->slots + keyed_slot(rows->pass, predictor);
}
