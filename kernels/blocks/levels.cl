/* Factors and group terms: a row adds its z times its level's coefficient. `keyed` is a predictor's
 * first keyed slot. This file is compiled as C and as OpenCL C. */

#ifdef VECTOR_ROWS

INLINE void read_levels(const keyed_rows *rows, struct field field, int *restrict out) {
    for (int row = 0; row < rows->count; row += PANEL_ROWS, out += PANEL_ROWS) {
        const global uchar *column =
            table_panel(rows->pass, rows->table, rows->first + row) + field.offset;
#define COPY(value)                                                                                \
    UNROLLED                                                                                       \
    for (int i = 0; i < PANEL_ROWS; i++)                                                           \
    out[i] = (value)
        if (field.type == AS_U8)
            COPY(column[i]);
        else if (field.type == AS_U16)
            COPY(((const global ushort *)column)[i]);
        else if (field.type == AS_I32)
            COPY(((const global int *)column)[i]);
        else
            COPY((int)field.value);
#undef COPY
    }
}

INLINE void read_z(const keyed_rows *rows, struct field field, double *restrict out) {
    for (int row = 0; row < rows->count; row++) {
        const global uchar *panel = table_panel(rows->pass, rows->table, rows->first + row);
        out[row] = field.type == FIELD_SAME
                       ? field.value
                       : read_stored(field.type, panel + field.offset, row % PANEL_ROWS);
    }
}

INLINE void multiply_term(const keyed_rows *rows, long key, const int *levels, const double *z,
                          bool has_z) {
    for (int w = 0; w < rows->pass->chains * rows->pass->predictors; w++) {
        global double *restrict u = keyed_of(rows, w) + key, *restrict eta = eta_of(rows, w);
        UNROLL(4)
        for (int row = 0; row < rows->count; row++) {
            if (rows->is_way_back)
                u[levels[row]] += has_z ? z[row] * eta[row] : eta[row];
            else
                eta[row] += has_z ? z[row] * u[levels[row]] : u[levels[row]];
        }
    }
}

INLINE void levels_multiply(const keyed_rows *rows) {
    for (int t = 0; t < rows->pass->level_terms; t++) {
        const struct level_term term = rows->terms[t];
        int levels[CPU_TILE_PANELS * PANEL_ROWS];
        double z[CPU_TILE_PANELS * PANEL_ROWS];
        read_levels(rows, term.level, levels);
        if (term.z.type == FIELD_SAME && term.z.value == 1) {
            multiply_term(rows, term.key, levels, z, false);
        } else {
            read_z(rows, term.z, z);
            multiply_term(rows, term.key, levels, z, true);
        }
    }
}

#else

INLINE int row_level(const struct pass *pass, const global uchar *table, struct field field,
                     int row) {
    if (field.type == FIELD_SAME)
        return (int)field.value;
    return field_integer(field, row, as_int2(request_field(pass, table, field, row)).x);
}

/* The index begins with the terms. Several are read at a time, since each waits twice. */
INLINE double levels_predict(const struct pass *pass, const global uchar *table,
                             const global int *index, const global double *keyed, int row) {
    const global struct level_term *terms = (const global struct level_term *)index;
    double sum = 0;
    UNROLL(2)
    for (int t = 0; t < pass->level_terms; t++) {
        const double u = keyed[terms[t].key + row_level(pass, table, terms[t].level, row)];
        sum = fma(load_field(pass, table, terms[t].z, row), u, sum);
    }
    return sum;
}

#endif
