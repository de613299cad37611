/* The kernels that memory limits: maps, sums, and distances between points. A work-group takes a
 * tile of whole 8 by 8 blocks, so a transposed operand is read in whole lines of the cache too. */

struct corner {
    long row, column;
};

INLINE struct corner tile_corner(const struct dense_launch *it, long group) {
    const long across = ((it->columns - 1) >> it->tile_shift) + 1;
    return (struct corner){ group / across * (TILE_ELEMENTS >> it->tile_shift),
                            group % across << it->tile_shift };
}

/* Declares `row` and `column`, in the order of panels. */
#define FOR_EACH_ELEMENT(corner)                                                                   \
    for (long i_ = THREAD * LANES, row, column;                                                    \
         row = (corner).row + (i_ >> it.tile_shift & ~7) + (i_ & 7),                               \
              column = (corner).column + (i_ >> 3 & (1 << it.tile_shift) - 1),                     \
              i_ < TILE_ELEMENTS && (row & ~7) < it.rows;                                          \
         i_ += THREADS * LANES)                                                                    \
        if (row < it.rows && column < it.columns)

INLINE real add_layers(const global double *a, const struct dense_launch *it, long row,
                       long column) {
    real total = 0;
    for (long layer = 0; layer < it->depth; layer++)
        total += read_rows(a + layer * it->a.layer, it->a, row, column, it->rows);
    return total;
}

/* An element's scale is the geometric mean of the diagonal in its row and its column, which bounds
 * it in a positive definite matrix. So the verdict does not depend on any variable's unit. */
INLINE real test_symmetry(const global double *a, const global double *b,
                          const struct dense_launch *it, long row, long column) {
    struct lattice diagonal = it->a;
    diagonal.down.block += diagonal.across.block;
    diagonal.down.step += diagonal.across.step;
    const real scale = sqrt(fabs(read_rows(a, diagonal, row, 0, it->rows))) *
                       sqrt(fabs(a[locate(diagonal, column, 0)]));
    const real gap =
        read_rows(a, it->a, row, column, it->rows) - read_rows(b, it->b, row, column, it->rows);
    return fabs(gap) <= it->factor * scale ? (real)0 : (real)NAN;
}

DENSE_KERNEL(map) {
    const struct corner corner = tile_corner(&it, GROUP);
    int bad_row = NO_ROW;
    FOR_EACH_ELEMENT (corner) {
        real value = 0;
        if (!band_meets(it.out, row, LANES, column, 1))
            value = 0;
        else if (it.function == ADD_LAYERS)
            value = add_layers(a, &it, row, column);
        else if (it.function == IS_SYMMETRIC)
            value = test_symmetry(a, b, &it, row, column);
        else
            value = apply(it.function, it.factor,
                          a ? read_rows(a, it.a, row, column, it.rows) : (real)0,
                          b ? read_rows(b, it.b, row, column, it.rows) : (real)0,
                          LANE_NUMBERS == (lane_number)clamp(column - row, -1L, 8L));
        write_rows(value, out, &it, row, column, &bad_row);
    }
    report(faults, &it, bad_row);
}

/* Whole vectors are read, since a resident matrix is padded. */
INLINE real read_place(const global uchar *panel, const struct panel_form *form, int place,
                       int lane) {
#define READ_IF(storage, type)                                                                     \
    if (place < form->first[(storage) + 1])                                                        \
    return load_integers((const global type *)(panel + form->offset[storage]) +                    \
                         (place - form->first[storage]) * PANEL_ROWS + lane)
    READ_IF(AS_F64, double);
    READ_IF(AS_F32, float);
    READ_IF(AS_I32, int);
    READ_IF(AS_I16, short);
    READ_IF(AS_U16, ushort);
    READ_IF(AS_I8, char);
    READ_IF(AS_U8, uchar);
    return 0;
}

/* a is a resident matrix in it.form. b, if it is given, has the place of each column. */
DENSE_KERNEL(widen) {
    const struct corner corner = tile_corner(&it, GROUP);
    int bad_row = NO_ROW;
    FOR_EACH_ELEMENT (corner) {
        const int place = b ? (int)b[locate(it.b, column, 0)] : (int)column;
        const global uchar *panel = (const global uchar *)a + row / PANEL_ROWS * it.form.bytes;
        write_rows(read_place(panel, &it.form, place, (int)(row % PANEL_ROWS)), out, &it, row,
                   column, &bad_row);
    }
}

/* Adds the values of all threads and lanes in a fixed order, down to the first `left` totals. */
INLINE void add_up(local double *totals, real mine, int left) {
    store_doubles(mine, totals + THREAD * LANES);
    for (int count = THREADS * LANES / 2; count >= left; count /= 2) {
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int i = THREAD; i < count; i += THREADS)
            totals[i] += totals[i + count];
    }
    barrier(CLK_LOCAL_MEM_FENCE);
}

/* Row GROUP of out is the sum of a tile of a. */
DENSE_KERNEL(sum_tiles) {
    local double totals[THREADS * LANES];
    const struct corner corner = tile_corner(&it, GROUP);
    real mine = 0;
    FOR_EACH_ELEMENT (corner) {
        const real value = read_rows(a, it.a, row, column, it.rows);
        mine += LANE_NUMBERS < (lane_number)min(it.rows - row, 8L) ? value : (real)0;
    }
    add_up(totals, mine, 1);
    if (THREAD == 0) {
        out[locate(it.out, GROUP, 0)] = totals[0];
        report(faults, &it, isfinite(totals[0]) ? NO_ROW : 0);
    }
}

/* The squared distances between the rows of a and of b, in the length scales c. Differences come
 * first, so points far from the origin lose nothing. */
DENSE_KERNEL(square_distances) {
    const struct corner corner = tile_corner(&it, GROUP);
    int bad_row = NO_ROW;
    FOR_EACH_ELEMENT (corner) {
        real total = it.accumulates ? read_rows(out, it.out, row, column, it.rows) : (real)0;
        for (long d = 0; d < it.depth; d++) {
            const real gap = (read_rows(a, it.a, row, d, it.rows) - b[locate(it.b, column, d)]) /
                             c[locate(it.c, d, 0)];
            total = fma(gap, gap, total);
        }
        /* Every correlation is 0 long before. */
        write_rows(fmin(total, (real)1e300), out, &it, row, column, &bad_row);
    }
}

/* out[i, d] is the sum over j of a[i, j] (b[i, d] - c[j, d])^factor, for a factor of 1 or 2.
 * A work-group takes one column of one panel. */
DENSE_KERNEL(weigh_gaps) {
    local double totals[THREADS * LANES];
    const long top = GROUP / it.columns * 8, d = GROUP % it.columns;
    const long row = top + THREAD * LANES % 8, end = min(it.depth, top + 8 + it.a.highest);
    real mine = 0;
    if (row < it.rows) {
        const real point = read_rows(b, it.b, row, d, it.rows);
        for (long j = THREAD * LANES / 8; j < end; j += THREADS * LANES / 8) {
            const real gap = point - c[locate(it.c, j, d)];
            mine = fma(read_rows(a, it.a, row, j, it.rows), it.factor == 2 ? gap * gap : gap, mine);
        }
    }
    add_up(totals, mine, 8);
    int bad_row = NO_ROW;
    if (THREAD * LANES < 8)
        write_rows(load_doubles(totals + THREAD * LANES), out, &it, row, d, &bad_row);
    report(faults, &it, bad_row);
}
