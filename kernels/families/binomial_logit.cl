/* y successes and `extra` failures, each a success with probability logistic(eta). */

INLINE term family_term(observation seen, real eta, parameters none) {
    const logistic chance = logistic_at(eta);
    return (term){
        .lp = seen.y * chance.log_p + seen.extra * chance.log_q,
        .d_eta = seen.y * chance.q - seen.extra * chance.p,
    };
}
