/* P(y = 0) = exp(-exp(eta)). */

INLINE term family_term(observation seen, real eta, parameters none) {
    const real rate = exp(eta);
    return (term){ .lp = seen.y == 0 ? -rate : log(-expm1(-rate)),
                   .d_eta = seen.y == 0 ? -rate : rate / expm1(rate) };
}
