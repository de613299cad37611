/* y is negative binomial with mean mu = exp(eta) and variance mu + mu^2 / phi. */

typedef struct {
    real phi;
} parameters;

INLINE parameters family_prepare(real phi, real unused) {
    return (parameters){ phi };
}

INLINE term family_term(observation seen, real eta, parameters p) {
    const logistic l = logistic_at(eta - log(p.phi));
    const real d_eta = seen.y * l.q - p.phi * l.p;
    return (term){
        .lp = lgamma(seen.y + p.phi) - lgamma(p.phi) + seen.y * l.log_p + p.phi * l.log_q,
        .d_eta = d_eta,
        .d_parameter = { digamma(seen.y + p.phi) - digamma(p.phi) + l.log_q - d_eta / p.phi },
    };
}
