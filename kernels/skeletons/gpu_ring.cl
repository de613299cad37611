/* A tile in local memory, for cards with tensor cores. Eight columns of a panel are one fragment as
 * they lie in x, and in its type. A warp has every SLICES-th of them, in each of WARP_PANELS panels
 * of a tile.
 *
 * Its panels go round a ring of SLOTS. As soon as it is done with one, it starts to copy a later
 * one into that slot, so x keeps arriving while the group computes. */

#define WARP (THREAD / 32)
#define WARP_FRAGMENTS STEPS
#define BANDS (THREADS / (32 * SLICES))
#define WARP_PANELS (TILE_ROWS / PANEL_ROWS / BANDS)
/* A warp's part of a panel takes WARP_BYTES. Plain products read all slots at once, so there each
 * begins in another bank. They also keep their coefficients here. */
#define SLOT_BYTES (THREADS / 32 * WARP_BYTES + (PLAIN_PRODUCTS ? 16 : 0))
#define RING_BYTES (SLOTS * SLOT_BYTES)
#define TILE_ROOM (RING_BYTES / 16 + (PLAIN_PRODUCTS ? TILE_COLUMNS * WIDTH / 2 : 0))

#define PAIR (LANE % 4)
#define LINE (LANE / 4)
#define SLICE (WARP % SLICES)
#define BAND (WARP / SLICES)
#define FIRST_COLUMN (SLICE * 8) /* of the warp, in each step */

typedef struct {
    local uchar *room;
    const global uchar *x;
    int first_row, first_slot;
} tile;

INLINE int panel_row(int p) {
    return (BAND * WARP_PANELS + p) * PANEL_ROWS;
}

INLINE int slot_after(int slot, int steps) {
    return slot + steps < SLOTS ? slot + steps : slot + steps - SLOTS;
}

INLINE local uchar *warp_panel(const tile *t, int warp, int p) {
    const int slot = SLOTS == WARP_PANELS ? p : slot_after(t->first_slot, p);
    return t->room + slot * SLOT_BYTES + warp * WARP_BYTES;
}

/* The byte at which two rows of a column lie. Every other pair of columns of doubles has its halves
 * swapped, which keeps both products clear of bank conflicts. */
INLINE int cell(block b, int f, int column, int pair) {
    const int type = step_at(b, f).type;
    int sizes = ONE_PASS ? 0 : f * STORAGE_BYTES(type);
    UNROLLED
    for (int t = 0; ONE_PASS && t < STORAGE_TYPES; t++)
        sizes += (min(f, run_step(t + 1)) - min(f, run_step(t))) * STORAGE_BYTES(t);
    return sizes * 64 +
           (column * 4 + (type == AS_F64 ? pair ^ (column & 2) : pair)) * 2 * STORAGE_BYTES(type);
}

INLINE double2 cell_values(const local uchar *panel, block b, int f, int column, int pair) {
    return x_read_local_pair(step_at(b, f).type, panel + cell(b, f, column, pair));
}

/* A lane copies 16 bytes, or a column of 8. So the warp takes several narrow fragments at once. */
INLINE void start_fragments(const global uchar *panel, block b, int f, local uchar *slot) {
    const step_columns s = step_at(b, f);
    const int size = STORAGE_BYTES(s.type), column_lanes = max(size / 2, 1);
    const int together = 4 / column_lanes, end = ONE_PASS ? run_step(s.type + 1) : STEPS;
    if ((ONE_PASS ? f - run_step(s.type) : f) & (together - 1))
        return;
    const int later = LANE * together / 32, line = LANE * together / 4 % 8;
    const int pair = LANE * together % 4, column = later * STEP_COLUMNS + FIRST_COLUMN + line;
    const global uchar *from = panel + s.byte + (column * 4 + pair) * 2 * size;
    local uchar *to = slot + cell(b, f, line, pair) + later * 64 * size;
    if (!(ONE_PASS && f + together < end) && (f + later >= end || column >= s.left))
        return;
    if (size == 1)
        start_short_copy(to, from);
    else
        start_copy((local double2 *)to, (const global double2 *)from);
}

/* Panels are counted on from this tile's through those of the group's later tiles. */
INLINE void start_panel(const tile *t, block b, int panel, local uchar *slot) {
    const int first_row = t->first_row + panel / WARP_PANELS * ROW_STRIDE;
    const global uchar *from =
        panel_at(b.pass, t->x, (uint)(first_row + panel_row(panel % WARP_PANELS)) / PANEL_ROWS);
    if (first_row < (int)b.pass->rows) {
        UNROLLED
        for (int f = 0; f < WARP_FRAGMENTS; f++)
            start_fragments(from, b, f, slot);
    }
    close_copies();
}

/* The column of ones and the zeros are written once, and no copy touches them. */
INLINE tile tile_new(local double2 *room, block b, const global uchar *x) {
    const tile t = { (local uchar *)room, x, FIRST_ROW };
    ROLLED
    for (int p = 0; p < SLOTS; p++) {
        local uchar *slot = warp_panel(&t, WARP, p);
        start_panel(&t, b, p, slot);
        UNROLLED
        for (int f = 0; f < WARP_FRAGMENTS; f++) {
            const step_columns s = step_at(b, f);
            if (!is_in_x(s, FIRST_COLUMN + LINE))
                x_fill_local_pair(s.type, slot + cell(b, f, LINE, PAIR),
                                  is_column_of_ones(s, FIRST_COLUMN + LINE));
        }
    }
    return t;
}

INLINE void tile_load(tile *t, block b) {
    await_copies(SLOTS - WARP_PANELS);
    meet_in_warp();
}

/* With its last panel, the group's next tile takes its place. */
INLINE void tile_release_panel(tile *t, block b, int p) {
    meet_in_warp();
    start_panel(t, b, p + SLOTS, warp_panel(t, WARP, p));
    if (p < WARP_PANELS - 1)
        return;
    t->first_row += ROW_STRIDE;
    t->first_slot = slot_after(t->first_slot, WARP_PANELS);
}

INLINE void tile_release(tile *t, block b) {
    UNROLLED
    for (int p = 0; p < WARP_PANELS; p++)
        tile_release_panel(t, b, p);
}
