/* The two products with the keyed blocks on a GPU. A work-group takes a strip of rows for one
 * predictor, with the inputs of a product in local memory. daemon/pass/opencl/strips.h describes
 * the index that it follows. Groups that are neighbours share a strip, and so its way through the
 * cache.
 */

typedef struct {
    const struct pass *pass;
    const global uchar *table, *sparse;
    const global int *index;
    int number, predictor;
    int first, rows;
    const global double *keyed; /* the predictor's slots of theta */
    global double *sums;        /* and its sums */
} strip;

INLINE strip strip_of_group(const struct pass *pass, const global uchar *table,
                            const global uchar *sparse, const global int *index,
                            const global double *theta, global double *scratch) {
    const int width = max(pass->chains * pass->predictors, 1);
    const int number = get_group_id(0) / width, predictor = get_group_id(0) % width;
    const int first = number * pass->strips.rows;
    return (strip){ pass,
                    table,
                    sparse,
                    index,
                    number,
                    predictor,
                    first,
                    min(pass->strips.rows, (int)pass->rows - first),
                    theta + (pass->rows ? keyed_slot(pass, predictor) : 0),
                    scratch + (long)predictor * pass->strips.sums };
}

/* Those for the way to eta come first. */
INLINE const global struct strip_part *part_of(strip s, int number) {
    const struct strips *all = &s.pass->strips;
    return (const global struct strip_part *)(s.index + all->parts) +
           s.number * (all->forward_parts + all->backward_parts) + number;
}

INLINE double8 pack_values(const global int *values, int type, int pack) {
    if (type == AS_F32)
        return convert_double8(((const global float8 *)values)[pack]);
    return ((const global double8 *)values)[pack];
}

/* A thread has a run of the entries, which are sorted by their result. The threads' packs
 * alternate, so that neighbours read neighbouring memory. Sums are written in pairs, since
 * their writes are scattered and take much of the time. */
INLINE void multiply_list(strip s, struct entry_list list, bool has_values,
                          const local double *inputs) {
    if (THREAD >= list.threads)
        return;
    const global uint4 *packs = (const global uint4 *)(s.index + list.entries);
    const int end = list.packs * list.threads;
    uint next_sum = s.index[list.firsts + THREAD];
    uint4 next = packs[THREAD];
    double sum = 0, held = 0;
    for (int pack = THREAD; pack < end; pack += list.threads) {
        const uint words[4] = { next.x, next.y, next.z, next.w };
        next = packs[min(pack + list.threads, end - 1)];
        double terms[PACK_ENTRIES], values[PACK_ENTRIES];
        if (has_values)
            vstore8(pack_values(s.index + list.values, list.value_type, pack), 0, values);
        UNROLLED
        for (int i = 0; i < PACK_ENTRIES; i++)
            terms[i] = inputs[words[i / 2] >> i % 2 * 16 & (ENDS_SUM - 1)];
        UNROLLED
        for (int i = 0; i < PACK_ENTRIES; i++) {
            sum = has_values ? fma(values[i], terms[i], sum) : sum + terms[i];
            const bool ends = words[i / 2] >> i % 2 * 16 & ENDS_SUM;
            if (ends && next_sum % 2)
                ((global double2 *)s.sums)[next_sum / 2] = (double2)(held, sum);
            next_sum += ends;
            held = ends ? sum : held;
            sum = ends ? 0 : sum;
        }
    }
    if (next_sum % 2)
        s.sums[next_sum - 1] = held;
}

/* Once all threads have written their inputs, and until all have done with them. */
INLINE void multiply_part(strip s, const global struct strip_part *part,
                          const local double *inputs) {
    barrier(CLK_LOCAL_MEM_FENCE);
    multiply_list(s, part->ones, false, inputs);
    multiply_list(s, part->others, true, inputs);
    barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE);
}

INLINE void load_inputs(local double *room, const global double *from, int count) {
    UNROLL(8)
    for (int i = THREAD; i < count; i += THREADS)
        room[INPUT_PLACE(i)] = from[i];
}

INLINE const global int *row_starts(strip s) {
    return s.index + s.pass->strips.starts + s.pass->keyed_slots;
}

/* Comes before strip_shift. */
INLINE void strip_predict(strip s, local double *room) {
    if (!HAS_SPARSE || s.pass->strips.forward_parts == 0)
        return;
    const global int *starts = row_starts(s) + s.first;
    prefetch_bytes(starts, s.rows * sizeof *starts);
    prefetch_bytes(s.index + s.pass->strips.sources + starts[0],
                   (starts[s.rows] - starts[0]) * sizeof *starts);
    for (int i = 0; i < s.pass->strips.forward_parts; i++) {
        const global struct strip_part *part = part_of(s, i);
        load_inputs(room, s.keyed + part->first, part->count);
        multiply_part(s, part, room);
    }
}

/* What the keyed blocks add to the eta of a row. */
INLINE double strip_shift(strip s, int row) {
    const struct pass *pass = s.pass;
    double sum = LEVEL_TERMS ? levels_predict(pass, s.table, s.index, s.keyed, row) : 0;
    if (!HAS_SPARSE)
        return sum;
    if (pass->strips.forward_parts == 0)
        return sum + sparse_predict(pass->sparse, s.sparse, s.keyed, row);
    const global int *starts = row_starts(s);
    for (int at = starts[row]; at < starts[row + 1]; at++)
        sum += s.sums[s.index[pass->strips.sources + at]];
    return sum;
}
