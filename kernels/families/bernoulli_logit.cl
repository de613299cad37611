/* P(y = 1) = logistic(eta). */

INLINE term family_term(observation seen, real eta, parameters none) {
    const real sign = 2 * seen.y - 1;
    const logistic observed = logistic_at(sign * eta);
    return (term){ .lp = observed.log_p, .d_eta = sign * observed.q };
}
