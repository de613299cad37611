/* y is normal with mean eta and standard deviation sigma. */

typedef struct {
    real log_sigma, inverse_sigma;
} parameters;

INLINE parameters family_prepare(real sigma, real unused) {
    return (parameters){ .log_sigma = log(sigma), .inverse_sigma = 1 / sigma };
}

INLINE term family_term(observation seen, real eta, parameters p) {
    const real z = (seen.y - eta) * p.inverse_sigma;
    return (term){
        .lp = -0.5 * (z * z) - p.log_sigma,
        .d_eta = z * p.inverse_sigma,
        .d_parameter = { fma(z, z, (real)-1) * p.inverse_sigma },
        .d_y = -z * p.inverse_sigma,
    };
}
