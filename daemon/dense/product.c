#include "daemon/dense/product.h"

enum {
    LEAST_SLICE = 256,
    IDLE_TERMS = 48, /* starting and ending a tile takes as long as these do */
};

static int64_t count_tiles(const struct tile *tile, int64_t rows, int64_t columns) {
    return howmany(rows, tile->rows) * howmany(columns, tile->columns);
}

/* Large tiles are quicker, but only in waves that fill the device. */
static double guess_time(const struct toolkit *toolkit, const struct tile *tile,
                         const struct dense_launch *launch, int64_t layers) {
    int64_t busy = 0, total = 0, longest = 0;
    for (int64_t group = 0; group < count_tiles(tile, launch->rows, launch->columns); group++) {
        const struct product_tile it = product_tile(launch, group, tile->rows, tile->columns);
        const int64_t terms = it.end_term - it.first_term;
        busy += terms > 0;
        total += terms;
        longest = MAX(longest, terms);
    }
    const int64_t later_waves = howmany(layers * busy, toolkit->units) - 1;
    const int64_t terms =
        longest + later_waves * (total / MAX(busy, 1) + IDLE_TERMS / tile->per_unit);
    return (double)(terms + IDLE_TERMS) * tile->rows * tile->columns / tile->speed;
}

/* A launch ends only after a whole wave of the tiles that have work, so that few units idle. */
static void launch_waves(struct launcher *launcher, const struct work *work,
                         const struct tile *tile, int64_t layers) {
    const struct toolkit *toolkit = launcher->toolkit;
    const int64_t groups = layers * count_tiles(tile, work->out.rows, work->out.columns);
    const int64_t wave = (int64_t)toolkit->units * tile->per_unit;
    const double term_ns =
        tile->rows * tile->columns / (tile->speed * toolkit->terms_per_ns * toolkit->units);
    int64_t first = 0, busy = 0;
    double ns = 0;
    for (int64_t group = 0; group < groups && launcher->error.code == CLMATH_OK; group++) {
        const struct product_tile it =
            product_tile(&work->launch, group, tile->rows, tile->columns);
        const int64_t terms = it.end_term - it.first_term;
        ns += term_ns * (double)(terms + IDLE_TERMS);
        busy += terms > 0;
        const bool is_full =
            busy % wave == 0 && (terms > 0 || busy == 0) &&
            ns + (busy ? ns * (double)wave / (double)busy : 0) > toolkit->launch_ns;
        if (is_full || group + 1 == groups) {
            launch_once(launcher, work, first, group + 1 - first, ns);
            first = group + 1;
            busy = 0;
            ns = 0;
        }
    }
}

/* `launch` says how the result is written, and how long a slice is if the layers are slices. */
static void multiply(struct launcher *launcher, struct view out, struct view a, struct view b,
                     int64_t layers, struct dense_launch launch) {
    const struct toolkit *toolkit = launcher->toolkit;
    b = view_transpose(b);
    launch.out = out.lattice;
    launch.a = a.lattice;
    launch.b = b.lattice;
    launch.rows = out.rows;
    launch.columns = out.columns;
    launch.depth = a.columns;
    launch.slice = launch.slice_step ? launch.slice_step : MIN(a.columns, toolkit->most_terms);

    const bool is_small = guess_time(toolkit, &toolkit->small, &launch, layers) <
                          guess_time(toolkit, &toolkit->large, &launch, layers);
    const int variant =
        (a.lattice.across.line == 1) + 2 * (b.lattice.across.line == 1) + 4 * is_small;
    struct work work = { TOOL_PRODUCT + variant, "product", out, a, b, .launch = launch };
    do {
        launch_waves(launcher, &work, is_small ? &toolkit->small : &toolkit->large, layers);
        work.launch.first_term += launch.slice_step ? layers * launch.slice : launch.slice;
        work.launch.accumulates = true;
    } while (work.launch.first_term < launch.depth);
}

void launch_product(struct launcher *launcher, struct view out, enum rest rest, struct view a,
                    struct view b, int64_t layers) {
    multiply(launcher, out, a, b, layers,
             (struct dense_launch){ .factor = 1, .clears_rest = rest == CLEAR_REST });
}

void launch_update(struct launcher *launcher, struct view out, struct view a, struct view b) {
    multiply(launcher, out, a, b, 1, (struct dense_launch){ .factor = -1, .accumulates = true });
}

static int64_t count_slices(const struct toolkit *toolkit, int64_t rows, int64_t columns,
                            int64_t terms) {
    const int64_t tiles = MAX(count_tiles(&toolkit->small, rows, columns), 1);
    return MIN((int64_t)toolkit->units * toolkit->small.per_unit / tiles, terms / LEAST_SLICE);
}

int64_t product_scratch(const struct toolkit *toolkit, int64_t rows, int64_t columns,
                        int64_t terms) {
    const int64_t slices = count_slices(toolkit, rows, columns, terms);
    return slices > 1 ? slices * panels_size(rows, columns) : 0;
}

void launch_sliced_product(struct launcher *launcher, struct view out, enum rest rest,
                           struct view a, struct view b, struct view scratch) {
    const int64_t slices = count_slices(launcher->toolkit, out.rows, out.columns, a.columns);
    if (slices <= 1) {
        launch_product(launcher, out, rest, a, b, 1);
        return;
    }
    const int64_t slice =
        MIN(roundup(howmany(a.columns, slices), PANEL_ROWS), launcher->toolkit->most_terms);
    const struct view sums = view_with_band(
        view_panels(scratch.buffer, scratch.lattice.origin, out.rows, out.columns), view_band(out));
    a.lattice.layer = b.lattice.layer = 0;
    multiply(launcher, sums, a, b, slices,
             (struct dense_launch){ .factor = 1, .clears_rest = true, .slice_step = slice });
    launch_add_layers(launcher, out, rest, sums, slices);
}
