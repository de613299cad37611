/* Every GLM kernel takes the same arguments, so the host sets them in one way. */
typedef struct {
    double slot[SENT_SLOTS];
} sent_theta;

#define GLM_ARGUMENTS                                                                              \
    const struct pass pass, const sent_theta sent, const global uchar *restrict x,                 \
        const global uchar *restrict table, const global uchar *restrict sparse,                   \
        const global int *restrict index, const global double *theta, global double *by_row,       \
        global double *scratch, global double *partials, global double *result,                    \
        global long2 *mailbox

/* NVIDIA ignores a limit on registers for a kernel that declares its size. */
#ifdef LIMITS_REGISTERS
#define GLM_KERNEL kernel void
#else
#define GLM_KERNEL kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void
#endif

#define THREAD ((int)(get_local_id(0) % THREADS)) /* which tells the compiler its range */
#define CEILING(count, step) (((count) + (step)-1) / (step))

/* Brings what a work-group needs next to the L2 cache, on NVIDIA's data-centre cards. */
INLINE void prefetch_bytes(const global void *from, int bytes) {
#if TENSOR
    ROLLED
    for (int at = THREAD * 128; at < bytes; at += THREADS * 128)
        __asm__ volatile("prefetch.global.L2 [%0];" ::"l"((const global char *)from + at));
#endif
}

/* A field is of doubles, or of whole numbers: int32, uint16 or uint8. */
#if LANES == 1

INLINE uint field_byte(struct field field, long row) {
    return (uint)row % PANEL_ROWS * STORAGE_BYTES(field.type);
}

/* On a GPU an integer stays unconverted until field_value, and is loaded as a double is, in two
 * words. With any other step here, the thread would wait for the memory at once. */
INLINE real request_field(const struct pass *pass, const global uchar *table, struct field field,
                          long row) {
    if (field.type == FIELD_SAME)
        return field.value;
    const global int *word = (const global int *)(table_panel(pass, table, row) + field.offset +
                                                  field_byte(field, row) / 4 * 4);
    return as_double((int2)(word[0], word[field.type == AS_F64]));
}

INLINE real field_value(struct field field, long row, real requested) {
    if (field.type == AS_F64 || field.type == FIELD_SAME)
        return requested;
    const uint mask = 0xffffffff >> (32 - 8 * STORAGE_BYTES(field.type));
    return (int)(as_uint2(requested).x >> field_byte(field, row) % 4 * 8 & mask);
}

#else

INLINE real request_field(const struct pass *pass, const global uchar *table, struct field field,
                          long row) {
    const global uchar *column = table_panel(pass, table, row) + field.offset;
    return field.type == FIELD_SAME ? (real)field.value
           : field.type == AS_U8    ? load_vector(column)
           : field.type == AS_U16   ? load_vector((const global ushort *)column)
           : field.type == AS_I32   ? load_vector((const global int *)column)
                                    : load_vector((const global double *)column);
}

#define field_value(field, row, requested) (requested)

#endif

INLINE real load_field(const struct pass *pass, const global uchar *table, struct field field,
                       long row) {
    return field_value(field, row, request_field(pass, table, field, row));
}
