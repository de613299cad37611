/* The special functions that families share. */

INLINE real digamma(real x) {
    real sum = 0;
    for (int i = 0; i < 12; i++)
        sum += 1 / (x + i);
    const real r = 1 / (x + 12), w = r * r;
    const real series = 1.0 / 12 - w * (1.0 / 120 - w * (1.0 / 252 - w * (1.0 / 240 - w / 132)));
    return log(x + 12) - 0.5 * r - w * series - sum;
}
