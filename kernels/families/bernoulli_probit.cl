/* P(y = 1) = Phi(eta), the standard normal distribution function. */

NO_PARAMETERS

INLINE term family_term(family_row row, parameters none) {
    const real y = DATA(row, 0), eta = ETA(row, 0);
    const real sign = 2 * y - 1;
    const normal_chance observed = normal_chance_below(sign * eta);
    D_ETA(row, 0) = sign * observed.log_slope;
    return (term){ .lp = observed.log_p };
}
