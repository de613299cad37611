/* A sparse matrix, read by rows as it is stored. `keyed` is a predictor's first keyed slot. This
 * file is compiled as C and as OpenCL C. */

INLINE int sparse_start(struct sparse_block it, const global uchar *sparse, long row) {
    return ((const global int *)sparse)[it.first_row + row];
}

INLINE int sparse_column(struct sparse_block it, const global uchar *sparse, int entry) {
    if (it.column_type == AS_U16)
        return ((const global ushort *)(sparse + it.columns_at))[entry];
    return ((const global int *)(sparse + it.columns_at))[entry];
}

INLINE double sparse_times(struct sparse_block it, const global uchar *sparse, int entry,
                           double value) {
    if (it.value_type == FIELD_SAME)
        return value;
    return read_stored(it.value_type, sparse + it.values_at, entry) * value;
}

/* Two sums, which need not wait for each other. */
INLINE double sparse_predict(struct sparse_block it, const global uchar *sparse,
                             const global double *keyed, long row) {
    const global double *beta = keyed + it.key;
    const int end = sparse_start(it, sparse, row + 1);
    double even = 0, odd = 0;
    int i = sparse_start(it, sparse, row);
    for (; i < end - 1; i += 2) {
        even += sparse_times(it, sparse, i, beta[sparse_column(it, sparse, i)]);
        odd += sparse_times(it, sparse, i + 1, beta[sparse_column(it, sparse, i + 1)]);
    }
    if (i < end)
        even += sparse_times(it, sparse, i, beta[sparse_column(it, sparse, i)]);
    return even + odd;
}

#ifdef VECTOR_ROWS

INLINE void multiply_rows(const keyed_rows *rows, struct sparse_block it) {
    const global uchar *sparse = rows->sparse;
    for (int w = 0; w < rows->pass->chains * rows->pass->predictors; w++) {
        if (is_among(rows->pass, rows->pass->without_keys, w))
            continue;
        global double *keyed = keyed_of(rows, w), *eta = eta_of(rows, w), *sums = keyed + it.key;
        for (int row = 0; !rows->is_way_back && row < rows->count; row++)
            eta[row] += sparse_predict(it, sparse, keyed, rows->first + row);
        for (int row = 0; rows->is_way_back && row < rows->count; row++) {
            const double d_eta = eta[row];
            const int end = sparse_start(it, sparse, rows->first + row + 1);
            for (int i = sparse_start(it, sparse, rows->first + row); i < end; i++)
                sums[sparse_column(it, sparse, i)] += sparse_times(it, sparse, i, d_eta);
        }
    }
}

/* The usual types get loops of their own. */
INLINE void sparse_multiply(const keyed_rows *rows) {
    const struct sparse_block it = rows->pass->sparse;
#define WITH_TYPES(column, value)                                                                  \
    multiply_rows(rows, (struct sparse_block){ it.columns_at, it.values_at, it.first_row, it.key,  \
                                               column, value })
    if (it.column_type == AS_U16 && it.value_type == FIELD_SAME)
        WITH_TYPES(AS_U16, FIELD_SAME);
    else if (it.column_type == AS_U16 && it.value_type == AS_F64)
        WITH_TYPES(AS_U16, AS_F64);
    else
        WITH_TYPES(it.column_type, it.value_type);
#undef WITH_TYPES
}

#endif
