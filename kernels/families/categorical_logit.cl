/* P(y = c) is proportional to exp(eta[c]). */

INLINE real family_classes(observation seen, predictors eta) {
    real top = PREDICTOR(eta, 0), observed = 0, sum = 0;
    for (int c = 1; c < PREDICTORS; c++)
        top = fmax(top, PREDICTOR(eta, c));
    for (int c = 0; c < PREDICTORS; c++) {
        observed = seen.y == c + 1 ? PREDICTOR(eta, c) - top : observed;
        PREDICTOR(eta, c) = exp_of_minus(top - PREDICTOR(eta, c));
        sum += PREDICTOR(eta, c);
    }
    for (int c = 0; c < PREDICTORS; c++)
        PREDICTOR(eta, c) = (seen.y == c + 1 ? (real)1 : (real)0) - PREDICTOR(eta, c) / sum;
    return observed - log(sum);
}
