/* Where values lie, and how they are read. This file is compiled as C and as OpenCL C. */

#define EACH_STORAGE(CASE)                                                                         \
    CASE(AS_F64, double)                                                                           \
    CASE(AS_F32, float)                                                                            \
    CASE(AS_I32, int)                                                                              \
    CASE(AS_I16, short)                                                                            \
    CASE(AS_U16, ushort)                                                                           \
    CASE(AS_I8, schar)                                                                             \
    CASE(AS_U8, uchar)

#ifdef __OPENCL_VERSION__
#define schar char
#endif

INLINE double read_stored(int type, const global uchar *values, long i) {
#define CASE(name, scalar)                                                                         \
    if (type == (name))                                                                            \
        return ((const global scalar *)values)[i];
    EACH_STORAGE(CASE)
#undef CASE
    return 0;
}

/* The panel of the row table that holds a row. */
INLINE const global uchar *table_panel(const struct pass *pass, const global uchar *table,
                                       long row) {
    return table + pass->table_start + (ulong)((uint)row / PANEL_ROWS) * (uint)pass->table_stride;
}

INLINE bool is_among(const struct pass *pass, unsigned bits, int predictor) {
    return bits && bits >> predictor % pass->predictors & 1;
}

/* Predictors are numbered through the classes of one chain, then of the next. */
INLINE long keyed_slot(const struct pass *pass, int predictor) {
    return predictor / pass->predictors * pass->chain_slots + pass->keyed_slot +
           (long)(predictor % pass->predictors) * pass->keyed_slots;
}
