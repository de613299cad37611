/* y is gamma with mean exp(eta). */

typedef struct {
    real shape;
} parameters;

INLINE parameters family_prepare(real shape, real unused) {
    return (parameters){ shape };
}

INLINE term family_term(observation seen, real eta, parameters p) {
    const real t = seen.extra - eta, ratio = exp(t);
    return (term){
        .lp = p.shape * (log(p.shape) + t - ratio) - lgamma(p.shape) - seen.extra,
        .d_eta = p.shape * (ratio - 1),
        .d_parameter = { log(p.shape) + 1 + t - ratio - digamma(p.shape) },
        .d_y = (p.shape * (1 - ratio) - 1) / seen.y,
    };
}
