/* P(y = 0) = exp(-exp(eta)). */

INLINE term family_term(observation seen, real eta, parameters none) {
    const real rate = exponential_at(eta).value, bounded = at_most(rate, 1000);
    const exponential failure = exponential_at(-bounded);
    const real success = -failure.minus_one;

    /* Below this P(y = 1) is the rate, to rounding, and that may underflow. */
    const truth is_rare = eta < -40;
    const real lp = is_rare ? eta : log_near_one(success, -failure.value);
    const real d_eta = is_rare ? (real)1 : bounded * failure.value * reciprocal(success);
    return (term){ .lp = seen.y == 0 ? -rate : lp, .d_eta = seen.y == 0 ? -rate : d_eta };
}
