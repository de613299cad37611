/* P(y > c) = logistic(eta - cuts[c]). The difference of two such cancels, so a class's probability
 * is taken as logistic(eta - lower) logistic(upper - eta) (1 - exp(lower - upper)). */

typedef struct {
    real lower, upper;
    real log_width, d_gap; /* the last factor's logarithm, and its derivative by upper - lower */
} parameters;

INLINE parameters family_prepare(real lower, real upper) {
    const exponential overlap = exponential_at(lower - upper);
    const real width = -overlap.minus_one;
    return (parameters){ lower, upper, log_near_one(width, -overlap.value), overlap.value / width };
}

INLINE term family_term(observation seen, real eta, parameters cut) {
    const logistic above = logistic_at(cut.lower == -DBL_MAX ? (real)INFINITY : eta - cut.lower);
    const logistic below = logistic_at(cut.upper == DBL_MAX ? (real)INFINITY : cut.upper - eta);
    return (term){
        .lp = above.log_p + below.log_p + cut.log_width,
        .d_eta = above.q - below.q,
        .d_parameter = { -above.q - cut.d_gap, below.q + cut.d_gap },
    };
}
