/* P(y = c) is proportional to exp(eta[c]). */

INLINE real family_classes(observation seen, predictors eta) {
    real top = PREDICTOR(eta, 0);
    for (int c = 1; c < PREDICTORS; c++)
        top = PREDICTOR(eta, c) > top ? PREDICTOR(eta, c) : top;

    /* The other classes are summed apart, since 1 - P(y) is lost where P(y) is near 1. */
    real own_deficit = 0, own = 0, others = 0;
#pragma unroll 4
    for (int c = 0; c < PREDICTORS; c++) {
        const truth is_seen = seen.y == c + 1;
        const real deficit = top - PREDICTOR(eta, c), odds = exp_of_minus(deficit);
        own_deficit = is_seen ? deficit : own_deficit;
        own = is_seen ? odds : own;
        others += is_seen ? (real)0 : odds;
        PREDICTOR(eta, c) = odds;
    }

    const real total = own + others, inverse = reciprocal(total);
    for (int c = 0; c < PREDICTORS; c++)
        PREDICTOR(eta, c) = (seen.y == c + 1 ? others : -PREDICTOR(eta, c)) * inverse;
    return -own_deficit - log_near_one(total, own - 1 + others);
}
