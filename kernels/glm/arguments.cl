/* Every GLM kernel takes the same arguments, so the host sets them in one way. */
#define GLM_ARGUMENTS                                                                              \
    const struct pass pass, const global double *restrict x, const global int *restrict table,     \
        const global int *restrict index, const global double *theta, global double *by_row,       \
        global double *scratch, global double *partials, global double *result

/* NVIDIA ignores a limit on registers for a kernel that declares its size. */
#ifdef LIMITS_REGISTERS
#define GLM_KERNEL kernel void
#else
#define GLM_KERNEL kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void
#endif

INLINE real load_field(const struct pass *pass, const global int *table, struct field field,
                       long row) {
    if (field.encoding == FIELD_SAME)
        return field.value;
    const global int *column = table + pass->table_start +
                               (ulong)row / PANEL_ROWS * pass->table_stride +
                               field.column * PANEL_ROWS;
    if (field.encoding == FIELD_I32)
        return load_integers(column + (row & (PANEL_ROWS - 1)));
    return load_doubles((const global double *)column + (row & (PANEL_ROWS - 1)));
}
