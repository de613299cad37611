/* y is Poisson with mean exp(eta). */

INLINE term family_term(observation seen, real eta, parameters none) {
    const truth is_zero = seen.y == 0;
    const exponential ratio = exponential_at(eta - log_of(at_least(seen.y, 1)));
    const real mean = exponential_at(eta).value;
    return (term){
        .lp = count_times(seen.y, at_most(eta, 1000)) - mean,
        .centred_lp = is_zero ? -mean : -seen.y * ratio.excess,
        .d_eta = seen.y - mean,
    };
}
