/* P(y > c) = logistic(eta - cuts[c]). */

typedef struct {
    real lower, upper;
} parameters;

INLINE parameters family_prepare(real lower, real upper) {
    return (parameters){ lower, upper };
}

INLINE term family_term(observation seen, real eta, parameters cut) {
    const logistic above = logistic_at(eta - cut.lower), below = logistic_at(cut.upper - eta);
    const real gap = cut.upper - cut.lower, d_gap = 1 / expm1(gap);
    return (term){
        .lp = above.log_p + below.log_p + log(-expm1(-gap)),
        .d_eta = above.q - below.q,
        .d_parameter = { -above.q - d_gap, below.q + d_gap },
    };
}
