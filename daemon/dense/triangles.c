#include "daemon/dense/triangles.h"

#include "daemon/dense/product.h"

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
