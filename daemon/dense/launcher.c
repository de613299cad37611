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
    const struct launch_buffers buffers = { work->out.buffer, work->a.buffer, work->b.buffer,
                                            work->c.buffer, launcher->faults };
    launch.fault = launcher->fault;
    return toolkit_launch(launcher->toolkit, work->tool, work->kernel, launcher->queue, groups,
                          buffers, &launch, err);
}

void launch_once(struct launcher *launcher, const struct work *work, int64_t first_group,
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

void launch_add_layers(struct launcher *launcher, struct view out, enum rest rest, struct view a,
                       int64_t layers) {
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
