/* The code of the rows of daemon/family/functions.inc. A definition may pass any number, so each
 * function here also answers at zero, at the infinities and outside its domain, as Stan's does.
 * A value and its slope are made of the same steps where they can be, and the compiler does those
 * once. The tables are Chebyshev fits, as in special.cl. */

#define ENDLESS ((real)INFINITY)
#define UNDEFINED ((real)NAN)

INLINE real one_if(truth condition) {
    return condition ? (real)1 : (real)0;
}

/* In a fraction of the time that floor takes on PoCL. Infinities count as whole. */
INLINE truth is_whole(real x) {
    const real size = at_most(fabs(x), 0x1p52);
    return size + 0x1p52 - 0x1p52 == size;
}

/* Logarithms and powers */

INLINE real any_log_near_one(real x, real x_minus_one) {
    const real inside = x < ENDLESS ? log_near_one(x, x_minus_one) : x;
    return x > 0 ? inside : x == 0 ? -ENDLESS : UNDEFINED;
}

INLINE real any_log(real x) {
    return any_log_near_one(x, x - 1);
}

INLINE real log_one_minus_exp(real x) {
    const exponential at = exponential_at(x);
    return any_log_near_one(-at.minus_one, -at.value);
}

/* a - b, which is also 0 for equal infinities. */
INLINE real gap_between(real a, real b) {
    return a == b ? (real)0 : a - b;
}

INLINE real log_of_sum(real log_a, real log_b) {
    const real odds = exp_of_minus(fabs(gap_between(log_a, log_b)));
    return (log_a > log_b ? log_a : log_b) + log1p_of_fraction(odds);
}

/* A constant exponent leaves only its own case in the kernel. */
INLINE real any_power(real a, real b) {
    const real rough = fabs(a) == 1 ? (real)1 : exponential_at(b * any_log(fabs(a))).value;
    const truth is_countable = b > 0 && is_whole(b) && is_whole(a) && rough < 0x1p44;
    const real size = is_countable ? rough + 0x1p52 - 0x1p52 : rough;
    const real of_fraction = a == -ENDLESS ? size : UNDEFINED;
    const real of_negative = is_whole(0.5 * b) ? size : is_whole(b) ? -size : of_fraction;
    const real general = a < 0 ? of_negative : size, square = a * a;
    const real high = b == 3 ? square * a : b == 4 ? square * square : general;
    return b == 0 ? (real)1 : b == 1 ? a : b == 2 ? square : high;
}

INLINE real hypotenuse(real a, real b) {
    const real size = fabs(a) + fabs(b);
    const real down = size > 1e150 ? (real)0x1p-600 : size < 1e-150 ? (real)0x1p600 : (real)1;
    const real up = size > 1e150 ? (real)0x1p600 : size < 1e-150 ? (real)0x1p-600 : (real)1;
    const real x = a * down, y = b * down;
    return fabs(a) == ENDLESS || fabs(b) == ENDLESS ? ENDLESS : up * sqrt(fma(x, x, y * y));
}

INLINE real hyperbolic_tangent(real x) {
    const real fall = exponential_at(-2 * fabs(x)).minus_one;
    return copysign(fall * reciprocal(2 + fall), x);
}

/* The gamma function's kin */

/* sin(pi r) / (pi r), in r^2 from 0 to 1/4. */
static constant double SINE_RATIO[] = { 0.9999999999999999,     -1.6449340668481678,
                                        0.8117424252784269,     -0.19075182396433998,
                                        0.026147845336487233,   -0.002346059829910968,
                                        0.00014832827396380304, -6.7270425170826265e-06 };

/* sin(pi r) / pi, for r from -1/2 to 1/2. The reflections to negative arguments need it. */
INLINE real sine_over_pi(real r) {
    return r * POLYNOMIAL(r * r, SINE_RATIO);
}

INLINE stirling any_stirling(real x) {
    return stirling_at(x, any_log(x));
}

/* lgamma(2 + z) / z, for z from -1/4 to 1/4. */
static constant double LOG_GAMMA_NEAR_TWO[] = {
    0.4227843350984674,      0.3224670334241131,    -0.06735230105352767,   0.02058080842793736,
    -0.007385550967212261,   0.0028905103022442385, -0.0011927580990667387, 0.000509671466210951,
    -0.00022302604362098763, 9.939783665982956e-05, -4.674189776257024e-05, 2.1348935790978134e-05
};

INLINE real log_gamma(real x) {
    const real size = fabs(x), log_size = any_log(size);
    const real far =
        fma(size - 0.5, log_size - 1, any_stirling(size).rest + (HALF_LOG_TWO_PI - 0.5));
    /* Stirling's formula cancels at the two roots. */
    const truth is_low = size < 1.5;
    const real z = size - (is_low ? (real)1 : (real)2);
    const real near = fma(z, POLYNOMIAL(z, LOG_GAMMA_NEAR_TWO), is_low ? -log_size : (real)0);
    const real of_size = fabs(z) < 0.25 ? near : far;

    const real sine = fabs(sine_over_pi(x - rint(x)));
    const real reflected = sine == 0 ? ENDLESS : -log_of(sine) - log_size - of_size;
    return size == ENDLESS ? size : x > 0 ? of_size : reflected;
}

INLINE real digamma_of(real x) {
    const real size = fabs(x), r = x - rint(x);
    const real scaled = any_stirling(size).slope + (x > 0 ? (real)0.5 : (real)-0.5);
    const real cotangent = M_PI * sine_over_pi(0.5 - fabs(r)), sine = sine_over_pi(r);
    const real reflection = r == 0 ? UNDEFINED : cotangent / sine;
    return any_log(size) - scaled / size - (x > 0 ? (real)0 : reflection);
}

/* x^3 (trigamma(x) - 1 / x - 1 / (2 x^2)), in 2 / x - 1 from -1 to 1. */
static constant double TRIGAMMA_REST[] = {
    0.159472534785811,      -0.01259670325041714,    -0.0034179594437907745,
    0.0018367985683669153,  -0.00034568648971552274, -7.294211991103156e-05,
    8.82213269744362e-05,   -3.8287548280325954e-05, 7.460469039956203e-06,
    2.817466788158872e-06,  -3.6720982194369364e-06, 2.123136407066419e-06,
    -7.934427605096093e-07, 8.709010949439555e-08,   2.0466553281033682e-07,
    -1.797936885367144e-07, 8.036016153296025e-09,   3.143827247875873e-10,
    9.717007607489185e-08,  -4.177268865842753e-08,  -5.7394658203501627e-08,
    3.509898009254781e-08,  9.173140191517027e-09,   -7.099268829872678e-09
};

INLINE real trigamma_of(real x) {
    /* trigamma(x) is 1 / x^2 more than at x + 1, which is also where a reflection leads. */
    const real u = 1 / (fabs(x) + 1), rest = POLYNOMIAL(linear(u, -1, 2), TRIGAMMA_REST);
    const real next = fma(u * u, fma(u, rest, (real)0.5), u);
    const real pole = 1 / (x > 0 ? x : sine_over_pi(x - rint(x)));
    return fma(pole, pole, x > 0 ? next : -next);
}

/* Stirling's formula three times, with the large terms cancelled on paper. */
INLINE real log_beta(real a, real b) {
    const real log_a = any_log(a), log_b = any_log(b);
    const truth is_first = a > b;
    const real lesser = is_first ? b : a, greater = is_first ? a : b;
    const real log_greater = is_first ? log_a : log_b, step = log1p_of_fraction(lesser / greater);
    const real rests =
        any_stirling(a).rest + any_stirling(b).rest - stirling_at(a + b, log_greater + step).rest;
    const real large = fma(lesser - 0.5, -fabs(log_a - log_b) - step, -greater * step);
    const real inside = large + (fma(log_greater, (real)-0.5, rests) + HALF_LOG_TWO_PI);
    const real edge = lesser == 0 ? ENDLESS : -ENDLESS;
    return a >= 0 && b >= 0 ? (lesser == 0 || greater == ENDLESS ? edge : inside) : UNDEFINED;
}

/* What lgamma and digamma gain from x to x + n, both positive, however small n is beside x. */
typedef struct {
    real log_gamma, digamma;
} gamma_gain;

INLINE gamma_gain gamma_gain_from(real x, real n) {
    const real least = n < 0 ? x + n : x, step = fabs(n), greatest = n < 0 ? x : x + n;
    /* Gamma(x) = Gamma(x + 1) / x */
    const truth is_small = least < 1;
    const real low = is_small ? least + 1 : least, high = is_small ? greatest + 1 : greatest;
    const real log_shift =
        step < least ? log1p_of_fraction(step / least) : log_of(greatest) - log_of(least);
    const real digamma_shift = step / greatest / least;

    const real u = 1 / low, v = 1 / high, growth = any_log_near_one(high * u, step * u);
    const real fall = step * v * u; /* u - v */
    const chord rest = CHORD(linear(u, -1, 2), linear(v, -1, 2), STIRLING_REST);
    const chord slope = CHORD(linear(u, -1, 2), linear(v, -1, 2), STIRLING_SLOPE);
    const real large = (growth < 1e-100 ? step : low * growth) + step * (any_log(high) - 1);
    const real value = large - fma(fall, fma(2 * v, rest.slope, rest.value), 0.5 * growth);
    const real digamma = growth + fall * (0.5 + fma(u + v, slope.value, 2 * v * v * slope.slope));

    const real sign = least < 0 ? UNDEFINED : n < 0 ? (real)-1 : (real)1;
    return (gamma_gain){
        .log_gamma = sign * (is_small ? value - (least == 0 ? ENDLESS : log_shift) : value),
        .digamma = sign * (is_small ? digamma + digamma_shift : digamma),
    };
}

/* From the nearer end, where nothing cancels. */
INLINE real log_choose(real n, real k) {
    const real few = k > n - k ? n - k : k;
    return gamma_gain_from(n - few + 1, few).log_gamma - gamma_gain_from(1, few).log_gamma;
}

/* The normal's quantiles */

/* With w = -2 log p: -sqrt(w) inv_Phi(p) / -log(2 p), in (log w - 3.82) / 3.5 from -1 to 1. */
static constant double SCALED_QUANTILE[] = {
    1.9325223218998262,      0.16911338352230604,     -0.18846675652456749,
    0.11134957454995129,     -0.023049323359394643,   -0.0171057114080772,
    0.016270695466513278,    -0.004529977298959099,   -0.0018354625485986304,
    0.002253768451753159,    -0.0007887045120315775,  -0.00018248733459130014,
    0.00035335350401855784,  -0.00016101115899126505, -2.3971801123986212e-05,
    7.63897963300152e-05,    -3.6709553310673846e-05, -1.1653339356273996e-05,
    2.2854399456673514e-05,  -5.4353589438305585e-06, -8.335746774891452e-06,
    5.001911546718815e-06,   2.121499913368687e-06,   -2.120032317304124e-06,
    -3.5277654830432124e-07, 5.258752901593606e-07,   2.88554736059491e-08,
    -6.070428319969405e-08
};

INLINE real normal_quantile(real p) {
    const real tail = p > 0.5 ? 1 - p : p, depth = -any_log(2 * tail), w = 2 * (depth + LN_2);
    const real fit = POLYNOMIAL(linear(log_of(w), -3.82 / 3.5, 1 / 3.5), SCALED_QUANTILE);
    return copysign(tail == 0 ? ENDLESS : fit * depth / sqrt(w), p - 0.5);
}
