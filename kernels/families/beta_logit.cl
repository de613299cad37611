/* y is beta with mean logistic(eta) and precision phi. */

typedef struct {
    real phi;
} parameters;

INLINE parameters family_prepare(real phi, real unused) {
    return (parameters){ phi };
}

INLINE term family_term(observation seen, real eta, parameters p) {
    const logistic m = logistic_at(eta);
    const real a = m.p * p.phi, b = m.q * p.phi, log_y = log(seen.y), log_z = log1p(-seen.y);
    const real d_a = log_y - digamma(a), d_b = log_z - digamma(b);
    return (term){
        .lp = lgamma(p.phi) - lgamma(a) - lgamma(b) + (a - 1) * log_y + (b - 1) * log_z,
        .d_eta = a * m.q * (d_a - d_b),
        .d_parameter = { digamma(p.phi) + m.p * d_a + m.q * d_b },
        .d_y = (a - 1) / seen.y - (b - 1) / (1 - seen.y),
    };
}
