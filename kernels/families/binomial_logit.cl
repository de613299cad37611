/* y successes and `extra` failures, each a success with probability logistic(eta). */

/* Of one outcome, which is expected `change` more often than it was counted. */
INLINE real outcome_misfit(real count, real trials, real change, real log_chance) {
    const real inverse = reciprocal(at_least(count, 1));
    return misfit(count, change * inverse, change, log_chance + log_of(trials * inverse));
}

INLINE term family_term(observation seen, real eta, parameters none) {
    const logistic chance = logistic_at(eta);
    const real successes = seen.y, failures = seen.extra, trials = successes + failures;
    const real surplus = successes * chance.q - failures * chance.p;
    return (term){
        .lp = count_times(successes, chance.log_p) + count_times(failures, chance.log_q),
        .centred_lp = -outcome_misfit(successes, trials, -surplus, chance.log_p) -
                      outcome_misfit(failures, trials, surplus, chance.log_q),
        .d_eta = surplus,
    };
}
