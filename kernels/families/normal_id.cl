/* y is normal with mean eta and standard deviation sigma. */

typedef struct {
    real log_sigma, inverse_sigma;
} parameters;

INLINE parameters family_prepare(const real *given) {
    const real sigma = given[0];
    return (parameters){ .log_sigma = log_of(sigma), .inverse_sigma = 1 / sigma };
}

INLINE term family_term(family_row row, parameters p) {
    const real y = DATA(row, 0), eta = ETA(row, 0);
    const real z = (y - eta) * p.inverse_sigma;
    D_ETA(row, 0) = z * p.inverse_sigma;
    D_PARAMETER(row, 0) = fma(z, z, (real)-1) * p.inverse_sigma;
    return (term){ .lp = -0.5 * (z * z) - p.log_sigma, .d_y = -z * p.inverse_sigma };
}
