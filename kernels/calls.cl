/* How a family that the daemon has written calls one of the others: see daemon/family/writer.c. */

/* Like a family_row, but all of it is private. */
typedef struct {
    const real *data;
    struct {
        real *first;
        long stride;
    } eta;
    real *d_parameter;
} called_row;

typedef struct {
    real part[6];
} called;

#define DEFINE_CALLS(name)                                                                         \
    INLINE parameters name##_prepare(real first, real second) {                                    \
        const real given[] = { first, second };                                                    \
        return family_prepare(given);                                                              \
    }                                                                                              \
    INLINE called name##_call(real y, real other, real eta, parameters p) {                        \
        const real data[] = { y, other };                                                          \
        real d[2] = { 0 };                                                                         \
        const term it = family_term((called_row){ data, { &eta }, d }, p);                         \
        return (called){ { it.lp, it.centred_lp, it.d_y, eta, d[0], d[1] } };                      \
    }
