/* y is Poisson with mean exp(eta). */

INLINE term family_term(observation seen, real eta, parameters none) {
    const real mean = exp(eta);
    return (term){ .lp = seen.y * eta - mean, .d_eta = seen.y - mean };
}
