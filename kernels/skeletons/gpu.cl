/* What the parts of the GPU skeleton share.
 *
 * A work-group strides over tiles of TILE_ROWS by TILE_COLUMNS, which it holds on the chip. The
 * columns are dealt to SLICES, so x beta arrives in that many parts. A tile serves WIDTH predictors
 * at once. Only WIDTH and CHAINS differ between a model's programs, and neither changes the order
 * of any sum: that is why a chain's bits do not depend on its company.
 *
 * gpu_fma.cl supplies a tile and the products with it, or gpu_ring.cl does with
 * gpu_tensor.cl or gpu_ring_fma.cl.
 * The kernels are in gpu_one_pass.cl, gpu_two_passes.cl, gpu_batch.cl and gpu_strips.cl. */

#define FIRST_ROW ((int)get_group_id(0) * TILE_ROWS)
#define ROW_STRIDE ((int)get_num_groups(0) * TILE_ROWS)

/* Rows of the two local arrays, padded so that predictors fall into different banks. */
#define ETA_STRIDE (TILE_ROWS + 2)
#define D_STRIDE (TILE_ROWS | 8)

/* One local array holds the parts of x beta during the pass, and serves `fold` after it. */
#define PARTS_ROOM CEILING(SLICES *WIDTH *ETA_STRIDE, 4)
#define WORK_ROOM (PARTS_ROOM > THREADS ? PARTS_ROOM : THREADS)

/* The threads that share a row take its columns in steps, and all of a step's have one type. So
 * each type's run begins a step. Byte t of RUN_STEPS says which, and the byte after the last counts
 * all. With two passes, each run begins a block of columns instead. */
#define STEPS (TILE_COLUMNS / STEP_COLUMNS)
#define LAST_TYPE (31 - __builtin_clz(X_TYPES))

typedef struct {
    int type;
    int place, byte; /* of its first column */
    int left;        /* the run's columns from there on */
    bool is_full;    /* known to be */
} step_columns;

/* The columns and predictors that a work-group looks after. */
typedef struct {
    const struct pass *pass;
    int first_predictor;
    step_columns first; /* with two passes */
} block;

INLINE int run_step(int type) {
    return (ulong)RUN_STEPS >> 8 * type & 255;
}

INLINE step_columns run_columns(const struct pass *pass, int type) {
    const bool is_first = (X_TYPES & ((1 << type) - 1)) == 0;
    const int place = is_first ? 0 : pass->x.first[type];
    return (step_columns){ type, place, is_first ? 0 : pass->x.offset[type],
                           pass->x.first[type + 1] - place };
}

INLINE step_columns skip_columns(step_columns it, int count) {
    return (step_columns){ it.type, it.place + count,
                           it.byte + count * PANEL_ROWS * STORAGE_BYTES(it.type), it.left - count };
}

/* All but the pass's sizes is worked out by the compiler. */
INLINE step_columns step_at(block b, int step) {
    if (!ONE_PASS)
        return skip_columns(b.first, step * STEP_COLUMNS);
    int type = 0;
    UNROLLED
    for (int t = 1; t < STORAGE_TYPES; t++)
        type += step >= run_step(t);
    step_columns it =
        skip_columns(run_columns(b.pass, type), (step - run_step(type)) * STEP_COLUMNS);
    it.is_full = step + 1 < run_step(type + 1);
    return it;
}

INLINE bool is_in_x(step_columns s, int column) {
    return s.is_full || column < s.left;
}

/* It follows the last of x. Other columns that are not in x are zeros. */
INLINE bool is_column_of_ones(step_columns s, int column) {
    return !s.is_full && s.type == LAST_TYPE && column == s.left;
}

INLINE int block_width(block b) {
    return WIDTH == 1 ? 1 : min(WIDTH, b.pass->chains * PREDICTORS - b.first_predictor);
}

/* By place. Reads run past a run's last column, into finite values that meet zeros of x. */
INLINE const global double *block_beta(block b, const global double *theta, int w) {
    return theta + predictor_slot(b.pass, b.first_predictor + w, b.pass->chain_slots);
}

INLINE void block_store(block b, global double *partials, int w, step_columns s, int column,
                        double sum) {
    if (w < block_width(b) && (is_in_x(s, column) || is_column_of_ones(s, column)))
        partials[predictor_slot(b.pass, b.first_predictor + w, b.pass->summed_slots) + s.place +
                 column] = sum;
}

/* Panels past the end repeat the last one. Their derivatives are zero. */
INLINE const global uchar *panel_at(const struct pass *pass, const global uchar *x, uint panel) {
    const uint last = ((uint)pass->rows - 1) / PANEL_ROWS;
    return x + pass->x_start + (ulong)min(panel, last) * (uint)pass->x_stride;
}

INLINE double sum_slices(const local double *parts, int w, int row) {
    double sum[4] = { 0 };
    UNROLLED
    for (int slice = 0; slice < SLICES; slice++) {
        const double part = parts[(slice * WIDTH + w) * ETA_STRIDE + row];
        sum[slice % 4] = slice < 4 ? part : sum[slice % 4] + part;
    }
    return SLICES == 1 ? sum[0] : SLICES == 2 ? sum[0] + sum[1] : sum[0] + sum[1] + sum[2] + sum[3];
}

/* Each thread holds one of `streams` parts of one of THREADS / streams sums. Stream 0 gets them. */
INLINE double4 fold(local double4 *work, double4 value, int stream, int streams, int sum) {
    const int sums = THREADS / streams, mine = stream * sums + sum;
    barrier(CLK_LOCAL_MEM_FENCE);
    work[mine] = value;
    ROLLED
    for (int distance = THREADS / 2; distance >= sums; distance /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        if (mine < distance)
            work[mine] += work[mine + distance];
    }
    return work[mine];
}

#define TOTALS_QUADS (BETA_SLOT / 4)

INLINE double4 totals_quad(totals sums, int q) {
    return (double4)(sums.slot[4 * q], sums.slot[4 * q + 1], sums.slot[4 * q + 2],
                     sums.slot[4 * q + 3]);
}
