/* y successes in some trials, whose chance of success is beta with shapes phi p and phi (1 - p),
 * where p = logistic(eta).
 *
 * The first success and the first failure are taken out. What remains is beta-binomial too, with
 * shapes that are larger by 1, and so cannot underflow. Stirling's formula turns its log-gammas
 * into the misfits of its two counts and its two shapes. */

typedef struct {
    real phi;
    real lp, d_phi; /* of phi / (phi + 1) */
} parameters;

INLINE parameters family_prepare(const real *given) {
    const real phi = given[0];
    return (parameters){ phi, log_of(phi / (phi + 1)), 1 / phi / (phi + 1) };
}

typedef struct {
    stirling at, fall;
} stirling_pair;

/* At an x of at least 1, and how much less at x + gap. Both are given by their inverses. */
INLINE stirling_pair stirling_across(real inverse, real gap, real next_inverse) {
    const real t = linear(inverse, -1, 2), next = linear(next_inverse, -1, 2);
    const chord rest = CHORD(t, next, STIRLING_REST), slope = CHORD(t, next, STIRLING_SLOPE);
    const real step = gap * next_inverse * inverse;
    return (stirling_pair){ { inverse * rest.value, inverse * slope.value },
                            { step * fma(2 * next_inverse, rest.slope, rest.value),
                              step * fma(2 * next_inverse, slope.slope, slope.value) } };
}

typedef struct {
    real lp;       /* less that of a binomial at its best fit */
    real d_odds;   /* by log(a / b) with a + b fixed, over a */
    real d_shapes; /* by a + b, with a / b fixed */
} urn;

/* Counts y and f, with shapes a and b. b is at least 1, and so is a unless y is 0. */
INLINE urn urn_at(real y, real f, real a, real b) {
    const real n = y + f, phi = a + b, inverse = 1 / (n + phi), prior_share = phi * inverse;
    const real inverse_a = 1 / at_least(a, 1), inverse_b = 1 / b, inverse_phi = 1 / phi;
    const real inverse_y = reciprocal(at_least(y, 1)), inverse_f = reciprocal(at_least(f, 1));
    const real inverse_ay = 1 / at_least(a + y, 1), inverse_bf = 1 / (b + f);

    /* The mean after the counts is (a + y) / (phi + n). It moves `change` from y to a. */
    const real a_rise = y * inverse_a * (b * inverse) - f * inverse, change = a * a_rise;
    const real b_rise = -change * inverse_b;
    const real log_a_ratio = log_near_one((1 + y * inverse_a) * prior_share, a_rise);
    const real log_b_ratio = log_near_one((1 + f * inverse_b) * prior_share, b_rise);
    const real shape_misfit =
        misfit(a, a_rise, change, log_a_ratio) + misfit(b, b_rise, -change, log_b_ratio);
    const real count_misfit =
        misfit(y, -change * inverse_y, -change, log_of((a + y) * inverse * (n * inverse_y))) +
        misfit(f, change * inverse_f, change, log_of((b + f) * inverse * (n * inverse_f)));

    /* Where y is 0 and a is small, all that is left of lp is the small falls from b to phi. */
    const stirling_pair of_a = stirling_across(inverse_a, y, inverse_ay);
    const stirling_pair before = stirling_across(inverse_b, a, inverse_phi);
    const stirling_pair after = stirling_across(inverse_bf, a + y, inverse);
    const real gammas = after.fall.rest - before.fall.rest - of_a.fall.rest -
                        0.5 * (log1p_of(y * inverse_a) + log_b_ratio);

    /* x (digamma(x + count) - digamma(x)) is x log(1 + count / x) and a gain. */
    const real a_gain = (y * (0.5 + of_a.at.slope) + a * of_a.fall.slope) * inverse_ay;
    const real b_gain = before.at.slope + (0.5 * f - after.at.slope * b) * inverse_bf;
    const real b_gain_over_phis = before.fall.slope - b / (b + f) * after.fall.slope -
                                  (0.5 + after.at.slope - after.fall.slope) * change * inverse_bf;
    return (urn){
        .lp = gammas - shape_misfit - count_misfit,
        .d_odds = b * inverse_phi * (log_a_ratio - log_b_ratio + a_gain * inverse_a) -
                  b_gain * inverse_phi,
        .d_shapes = (a_gain + b_gain_over_phis - shape_misfit) * inverse_phi,
    };
}

INLINE real stirling_rest(real count) {
    return stirling_from_one(reciprocal(count)).rest;
}

/* For counts of at least 1: the ways to place the two that are taken out, times the best that a
 * binomial can do for the others. */
INLINE real log_orders(real few, real many) {
    const real n = few + many, ways = n * (n - 1) / (few * many);
    const real y = at_least(few - 1, 1), f = at_least(many - 1, 1);
    const real peak = stirling_rest(y + f) - stirling_rest(y) - stirling_rest(f) - HALF_LOG_TWO_PI;
    const truth is_mixed = few > 1;
    return 0.5 * log_of(ways * ways * (is_mixed ? (y + f) / (y * f) : (real)1)) +
           (is_mixed ? peak : (real)0);
}

INLINE term family_term(family_row row, parameters p) {
    const real successes = DATA(row, 0), trials = DATA(row, 1), failures = trials - successes;
    /* From here on, a success is the outcome that was seen less often. */
    const real sign = failures < successes ? (real)-1 : (real)1;
    const real few = failures < successes ? failures : successes, many = trials - few;
    const logistic mean = logistic_at(sign * ETA(row, 0));

    const real first = at_most(few, 1);
    const real a = fma(p.phi, mean.p, first), b = fma(p.phi, mean.q, (real)1);
    const urn others = urn_at(few - first, many - 1, a, b);
    const real lead = first * mean.q - mean.p, pull = others.d_odds / b;
    const real lp =
        mean.log_q + others.lp + (few > 0 ? mean.log_p + p.lp + log_orders(few, many) : (real)0);
    const real d_eta = lead + others.d_odds * (p.phi * mean.p) * (mean.q * (a + b) / b);
    const real d_phi = count_times(first, p.d_phi) + others.d_shapes - pull * lead;
    D_ETA(row, 0) = trials > 0 ? sign * d_eta : (real)0;
    D_PARAMETER(row, 0) = trials > 1 ? d_phi : (real)0;
    return (term){ .lp = trials > 0 ? lp : (real)0 };
}
