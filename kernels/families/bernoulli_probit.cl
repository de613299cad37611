/* P(y = 1) = Phi(eta), the standard normal distribution function. */

INLINE term family_term(observation seen, real eta, parameters none) {
    const real sign = 2 * seen.y - 1, p = 0.5 * erfc(-sign * eta * M_SQRT1_2);
    return (term){ .lp = log(p), .d_eta = sign * 0.3989422804014327 * exp(-0.5 * eta * eta) / p };
}
