#include "daemon/dense/launcher.h"

enum { LEAST_LAUNCH_NS = 10 * 1000, USUAL_TILE_COLUMNS = 32, DIMENSIONS_AT_ONCE = 256 };

void launcher_clear(struct launcher *launcher) {
    event_free(CLMATH_TAKE(launcher->behind));
}

/* Waits for the batch before the one that has just been queued. */
static clmath_status keep_pace(struct launcher *launcher, clmath_error *err) {
    if (launcher->queued_ns < 1.5 * launcher->toolkit->launch_ns)
        return CLMATH_OK;
    launcher->queued_ns = 0;
    struct event *earlier = CLMATH_TAKE(launcher->behind);
    clmath_status status = queue_mark(launcher->queue, &launcher->behind, err);
    if (status == CLMATH_OK && earlier)
        status = event_wait(earlier, err);
    event_free(earlier);
    return status;
}

static clmath_status try_launch(struct launcher *launcher, const struct work *work,
                                int64_t first_group, int64_t groups, clmath_error *err) {
    CLMATH_TRY(keep_pace(launcher, err));
    if (*launcher->is_abandoned) /* a client that has gone reads no message */
        return clmath_fail(err, CLMATH_E_BUSY, "the daemon is stopping, and dropped the work");

    struct dense_launch launch = work->launch;
    launch.out = work->out.lattice;
    launch.a = work->a.lattice;
    launch.b = work->b.lattice;
    launch.c = work->c.lattice;
    launch.first_group = first_group;
    launch.fault = launcher->fault;
    const struct kernel_argument arguments[] = { BY_BUFFER(work->out.buffer),
                                                 BY_BUFFER(work->a.buffer),
                                                 BY_BUFFER(work->b.buffer),
                                                 BY_BUFFER(work->c.buffer),
                                                 BY_BUFFER(launcher->faults),
                                                 BY_VALUE(launch),
                                                 { 0 } };
    return toolkit_launch(launcher->toolkit, work->tool, work->kernel, launcher->queue, groups,
                          arguments, err);
}

/* One launch of some of the work-groups, which will take about `ns`. */
static void launch_once(struct launcher *launcher, const struct work *work, int64_t first_group,
                        int64_t groups, double ns) {
    if (launcher->error.code != CLMATH_OK)
        return;
    launcher->error.code = try_launch(launcher, work, first_group, groups, &launcher->error);
    launcher->queued_ns += MAX(ns, LEAST_LAUNCH_NS);
}

void launch_in_pieces(struct launcher *launcher, const struct work *work, int64_t groups,
                      double group_ns) {
    const struct toolkit *toolkit = launcher->toolkit;
    const int64_t most = toolkit->units * (int64_t)MAX(toolkit->launch_ns / (group_ns + 1), 1);
    for (int64_t first = 0; first < groups && launcher->error.code == CLMATH_OK; first += most) {
        const int64_t count = MIN(most, groups - first);
        launch_once(launcher, work, first, count, group_ns * (double)count / toolkit->units);
    }
}

/* ---- Kernels over tiles of elements ---------------------------------------------------------- */

/* Tiles are nearly square, unless the matrix is too narrow or too flat for that. */
static int64_t tile_columns(int64_t rows, int64_t columns) {
    const int64_t flat = TILE_ELEMENTS / power_of_two_above(MAX(rows, PANEL_ROWS));
    return MIN(power_of_two_above(columns), MAX(flat, USUAL_TILE_COLUMNS));
}

static int64_t count_tiles(int64_t rows, int64_t columns) {
    const int64_t width = tile_columns(rows, columns);
    return howmany(rows, TILE_ELEMENTS / width) * howmany(columns, width);
}

/* `passes` says how often each element is worked on. */
static void launch_tiles(struct launcher *launcher, struct work work, struct view over,
                         int64_t passes) {
    work.tool = TOOL_ELEMENTS;
    work.launch.rows = over.rows;
    work.launch.columns = over.columns;
    work.launch.tile_shift = __builtin_ctzll((uint64_t)tile_columns(over.rows, over.columns));
    launch_in_pieces(launcher, &work, count_tiles(over.rows, over.columns),
                     (double)passes * TILE_ELEMENTS / launcher->toolkit->elements_per_ns);
}

void launch_map(struct launcher *launcher, struct view out, enum rest rest, enum function function,
                double factor, struct view a, struct view b) {
    const struct dense_launch launch = { .function = function,
                                         .factor = factor,
                                         .clears_rest = rest == CLEAR_REST };
    launch_tiles(launcher, (struct work){ .kernel = "map", out, a, b, .launch = launch }, out, 1);
}

void launch_widen(struct launcher *launcher, struct view out, struct view a,
                  const struct panel_form *form, struct view places) {
    const struct work work = { .kernel = "widen", out, a, places, .launch = { .form = *form } };
    launch_tiles(launcher, work, out, 1);
}

static void launch_add_layers(struct launcher *launcher, struct view out, enum rest rest,
                              struct view a, int64_t layers) {
    const struct dense_launch launch = { .function = ADD_LAYERS,
                                         .depth = layers,
                                         .clears_rest = rest == CLEAR_REST };
    launch_tiles(launcher, (struct work){ .kernel = "map", out, a, .launch = launch }, out, layers);
}

int64_t sum_scratch(int64_t rows, int64_t columns) {
    const int64_t tiles = count_tiles(rows, columns);
    return tiles > 1 ? panels_size(tiles, 1) + sum_scratch(tiles, 1) : 0;
}

void launch_sum(struct launcher *launcher, struct view out, struct view a, struct view scratch) {
    const int64_t tiles = count_tiles(a.rows, a.columns);
    if (tiles == 0) {
        launch_map(launcher, out, LEAVE_REST, FILL, 0, (struct view){ 0 }, (struct view){ 0 });
        return;
    }
    const struct view sums =
        tiles > 1 ? view_panels(scratch.buffer, scratch.lattice.origin, tiles, 1) : out;
    launch_tiles(launcher, (struct work){ .kernel = "sum_tiles", sums, a }, a, 1);
    scratch.lattice.origin += panels_size(tiles, 1);
    if (tiles > 1)
        launch_sum(launcher, out, sums, scratch);
}

void launch_distances(struct launcher *launcher, struct view out, struct view a, struct view b,
                      struct view scales) {
    int64_t first = 0;
    do {
        const int64_t count = MIN(a.columns - first, DIMENSIONS_AT_ONCE);
        const struct work work = { .kernel = "square_distances",
                                   out,
                                   view_part(a, 0, a.rows, first, count),
                                   view_part(b, 0, b.rows, first, count),
                                   view_part(scales, first, count, 0, 1),
                                   .launch = { .depth = count, .accumulates = first > 0 } };
        launch_tiles(launcher, work, out, 1 + count / 2);
        first += count;
    } while (first < a.columns && launcher->error.code == CLMATH_OK);
}

void launch_gaps(struct launcher *launcher, struct view out, int power, struct view weights,
                 struct view a, struct view b) {
    const struct dense_launch launch = {
        .rows = out.rows, .columns = out.columns, .depth = b.rows, .factor = power
    };
    launch_in_pieces(launcher,
                     &(struct work){ TOOL_ELEMENTS, "weigh_gaps", out, weights, a, b, launch },
                     howmany(out.rows, PANEL_ROWS) * out.columns,
                     (double)(PANEL_ROWS * b.rows) / launcher->toolkit->elements_per_ns);
}

/* ---- Products -------------------------------------------------------------------------------- */

enum {
    LEAST_SLICE = 256,
    IDLE_TERMS = 48, /* starting and ending a tile takes as long as these do */
};

static int64_t product_tiles(const struct tile *tile, int64_t rows, int64_t columns) {
    return howmany(rows, tile->rows) * howmany(columns, tile->columns);
}

/* Large tiles are quicker, but only in waves that fill the device. */
static double guess_time(const struct toolkit *toolkit, const struct tile *tile,
                         const struct dense_launch *launch, int64_t layers) {
    int64_t busy = 0, total = 0, longest = 0;
    for (int64_t group = 0; group < product_tiles(tile, launch->rows, launch->columns); group++) {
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
    const int64_t groups = layers * product_tiles(tile, work->out.rows, work->out.columns);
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
        (a.lattice.across.step == 1) + 2 * (b.lattice.across.step == 1) + 4 * is_small;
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

/* out -= a b */
static void launch_update(struct launcher *launcher, struct view out, struct view a,
                          struct view b) {
    multiply(launcher, out, a, b, 1, (struct dense_launch){ .factor = -1, .accumulates = true });
}

static int64_t count_slices(const struct toolkit *toolkit, int64_t rows, int64_t columns,
                            int64_t terms) {
    const int64_t tiles = MAX(product_tiles(&toolkit->small, rows, columns), 1);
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

/* ---- Triangles ------------------------------------------------------------------------------- */

/* The Cholesky factor and triangular solves, in place. Each halves its triangle until one launch
 * can take it, which leaves nearly all the arithmetic to large products.
 *
 * The blocks are solved by substitution. A product with their inverses would be quicker, but breaks
 * down on covariance matrices that only a little jitter keeps positive definite. */

static int64_t first_half(int64_t size, int block) {
    return roundup(howmany(size, 2), block);
}

/* Solves one block for each row of `systems`. */
static void substitute(struct launcher *launcher, struct view triangle, bool is_upper,
                       struct view systems) {
    const struct toolkit *toolkit = launcher->toolkit;
    const struct dense_launch launch = { .rows = systems.rows,
                                         .columns = systems.columns,
                                         .is_upper = is_upper };
    const struct work work = { TOOL_SUBSTITUTE, "substitute", view_with_band(systems, WHOLE),
                               triangle, .launch = launch };
    const int terms = toolkit->systems * toolkit->solve_block * toolkit->solve_block;
    launch_in_pieces(launcher, &work, howmany(systems.rows, toolkit->systems),
                     2 * terms / toolkit->terms_per_ns);
}

/* `strip` is some columns, from the diagonal at `row` down. Whatever overflows on the way spoils a
 * later pivot, so only those are checked. */
static void factor(struct launcher *launcher, struct view strip, int64_t row, int fault) {
    const int64_t width = strip.columns;
    if (width <= launcher->toolkit->factor_block) {
        const struct view corner = view_part(strip, 0, width, 0, width);
        const struct work work = { TOOL_FACTOR, "factor_block", corner,
                                   .launch = { .rows = width, .first_term = row } };
        launcher->fault = fault;
        launch_once(launcher, &work, 0, 1, 0);
        launcher->fault = NO_FAULT;
        substitute(launcher, corner, false, view_part(strip, width, strip.rows - width, 0, width));
        return;
    }
    const int64_t half = first_half(width, launcher->toolkit->factor_block), rest = width - half;
    const struct view left = view_part(strip, half, strip.rows - half, 0, half);
    const struct view right = view_part(strip, half, strip.rows - half, half, rest);
    factor(launcher, view_part(strip, 0, strip.rows, 0, half), row, fault);
    launch_update(launcher, right, left, view_transpose(view_part(left, 0, rest, 0, half)));
    factor(launcher, right, row + half, fault);
}

void launch_cholesky(struct launcher *launcher, struct view a) {
    if (a.rows > 0)
        factor(launcher, view_with_band(a, LOWER), 0, launcher->fault);
}

/* Some rows of x, without the columns that its band leaves zero. */
static struct view rows_of(struct view x, int64_t first, int64_t count) {
    return view_part(x, first, count, 0, MAX(MIN(x.columns, first + count + x.lattice.highest), 0));
}

void launch_solve(struct launcher *launcher, struct view triangle, bool is_upper, struct view x) {
    const int64_t size = triangle.rows;
    if (size == 0 || x.columns == 0)
        return;
    if (size <= launcher->toolkit->solve_block) {
        substitute(launcher, triangle, is_upper, view_transpose(x));
        return;
    }
    /* An upper triangle is solved from the bottom. */
    const int64_t half = first_half(size, launcher->toolkit->solve_block);
    const int64_t early = is_upper ? half : 0, early_size = is_upper ? size - half : half;
    const int64_t late = is_upper ? 0 : half, late_size = size - early_size;
    const struct view known = rows_of(x, early, early_size);

    launch_solve(launcher, view_part(triangle, early, early_size, early, early_size), is_upper,
                 known);
    launch_update(launcher, view_part(x, late, late_size, 0, known.columns),
                  view_part(triangle, late, late_size, early, early_size), known);
    launch_solve(launcher, view_part(triangle, late, late_size, late, late_size), is_upper,
                 rows_of(x, late, late_size));
}
