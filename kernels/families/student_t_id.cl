/* (y - eta) / sigma follows Student's t with nu degrees of freedom. */

typedef struct {
    real sigma, nu;
} parameters;

INLINE parameters family_prepare(real sigma, real nu) {
    return (parameters){ sigma, nu };
}

INLINE term family_term(observation seen, real eta, parameters p) {
    const real z = (seen.y - eta) / p.sigma, h = p.nu / 2, l = log1p(z * z / p.nu);
    const real pull = (p.nu + 1) * z / (p.nu + z * z);
    return (term){
        .lp = lgamma(h + 0.5) - lgamma(h) - 0.5 * log(p.nu) - log(p.sigma) - (h + 0.5) * l,
        .d_eta = pull / p.sigma,
        .d_parameter = { (pull * z - 1) / p.sigma,
                         0.5 * (digamma(h + 0.5) - digamma(h) - l + (pull * z - 1) / p.nu) },
        .d_y = -pull / p.sigma,
    };
}
