/* Factors and group terms: a row adds its z times its level's coefficient. `keyed` is a predictor's
 * first keyed slot. This file is compiled as C and as OpenCL C. */

#ifdef VECTOR_ROWS

INLINE void read_z(const keyed_rows *rows, struct field field, double *out) {
    for (int row = 0; row < rows->count; row++) {
        const global uchar *panel = table_panel(rows->pass, rows->table, rows->first + row);
        out[row] = field.type == FIELD_SAME
                       ? field.value
                       : read_stored(field.type, panel + field.offset, row % PANEL_ROWS);
    }
}

/* It takes whole panels. A row of the padding has a true level, and no derivative. */
INLINE void multiply_term(const keyed_rows *rows, struct level_term term, int bytes,
                          const double *z) {
    const global uchar *first = table_panel(rows->pass, rows->table, rows->first) + term.offset;
    for (int w = 0; w < rows->pass->chains * rows->pass->predictors; w++) {
        if (is_among(rows->pass, term.idle, w))
            continue;
        global double *restrict u = keyed_of(rows, w) + term.key, *restrict eta = eta_of(rows, w);
        const global uchar *levels = first;
        for (int row = 0; row < rows->count;
             row += PANEL_ROWS, levels += rows->pass->table_stride) {
            UNROLLED
            for (int i = 0; i < PANEL_ROWS; i++) {
                const uint level = bytes == 1   ? levels[i]
                                   : bytes == 2 ? ((const global ushort *)levels)[i]
                                                : ((const global uint *)levels)[i];
                if (rows->is_way_back)
                    u[level] += z ? z[row + i] * eta[row + i] : eta[row + i];
                else
                    eta[row + i] += z ? z[row + i] * u[level] : u[level];
            }
        }
    }
}

INLINE void levels_multiply(const keyed_rows *rows) {
    for (int t = 0; t < rows->pass->level_terms; t++) {
        const struct level_term term = rows->terms[t];
        if (HAS_Z && term.has_z) {
            double z[CPU_TILE_PANELS * PANEL_ROWS] = { 0 };
            read_z(rows, term.z, z);
            multiply_term(rows, term, term.bytes, z);
        } else if (term.bytes == 1) {
            multiply_term(rows, term, 1, 0);
        } else if (term.bytes == 2) {
            multiply_term(rows, term, 2, 0);
        } else {
            multiply_term(rows, term, 4, 0);
        }
    }
}

#else

/* A thread waits twice for each term, so it takes several at a time. Past the last term it takes
 * that again, and drops it. */
#define TERMS_IN_FLIGHT (LEVEL_TERMS < 4 ? LEVEL_TERMS : 4)

/* The index begins with the terms. */
INLINE double levels_predict(const struct pass *pass, const global uchar *table,
                             const global int *index, const global double *keyed, int row) {
    const global struct level_term *terms = (const global struct level_term *)index;
    const global uchar *panel = table_panel(pass, table, row);
    const int count = LEVEL_TERMS < 4 ? LEVEL_TERMS : pass->level_terms;
    double sum = 0;
    for (int first = 0; first < count; first += TERMS_IN_FLIGHT) {
        double u[TERMS_IN_FLIGHT + 1];
        UNROLLED
        for (int i = 0; i < TERMS_IN_FLIGHT; i++) {
            const global struct level_term *term = &terms[min(first + i, count - 1)];
            const int4 it = *(const global int4 *)term;
            const uint byte = it.s0 + (uint)row % PANEL_ROWS * it.s1;
            const uint word = *(const global uint *)(panel + byte / 4 * 4) >> byte % 4 * 8;
            u[i] = keyed[it.s2 + (int)(word & 0xffffffff >> (32 - 8 * it.s1))];
            if (HAS_Z && (short)it.s3)
                u[i] *= load_field(pass, table, term->z, row);
        }
        UNROLLED
        for (int i = 0; i < TERMS_IN_FLIGHT; i++)
            sum += first + i < count ? u[i] : 0;
    }
    return sum;
}

#endif
