/* The special functions that families share. None branches, and each keeps its relative accuracy
 * where the textbook's formula cancels. The compiler drops the results that a family does not use.
 * The tables list coefficients from the constant up, and are Chebyshev fits unless they say. */

#define HALF_LOG_TWO_PI 0.9189385332046728
#define NORMAL_PEAK 0.3989422804014327 /* 1 / sqrt(2 pi) */

/* Four coefficients a step, which keeps the chain of dependent operations short. */
INLINE real polynomial(real x, constant double *c, int count) {
    const real x2 = x * x, x4 = x2 * x2;
    real sum = 0;
    UNROLLED
    for (int i = count - 4; i >= 0; i -= 4) {
        const real four = fma(x2, linear(x, c[i + 2], c[i + 3]), linear(x, c[i], c[i + 1]));
        sum = i == count - 4 ? four : fma(sum, x4, four);
    }
    return sum;
}

#define POLYNOMIAL(x, table) polynomial(x, table, sizeof table / sizeof *table)

/* A polynomial at one point, and the slope of its chord to another, however near that is. */
typedef struct {
    real value, slope;
} chord;

INLINE chord polynomial_chord(real x, real other, constant double *c, int count) {
    chord it = { c[count - 1], 0 };
    UNROLLED
    for (int i = count - 2; i >= 0; i--)
        it = (chord){ fma(it.value, x, (real)c[i]), fma(it.slope, other, it.value) };
    return it;
}

#define CHORD(x, other, table) polynomial_chord(x, other, table, sizeof table / sizeof *table)

/* Quicker than fmin and fmax, and a NaN in x stays. */
INLINE real at_most(real x, double limit) {
    return x > limit ? (real)limit : x;
}

INLINE real at_least(real x, double limit) {
    return x < limit ? (real)limit : x;
}

/* What was never seen adds nothing, even if it is impossible. */
INLINE real count_times(real count, real log_chance) {
    return count == 0 ? (real)0 : count * log_chance;
}

typedef struct {
    real value, minus_one;
    real excess;     /* exp(x) - 1 - x */
    real factors[2]; /* of the value; they stay finite up to x = 1416 */
} exponential;

/* Taylor's series of (exp(r) - 1 - r) / r^2. */
static constant double EXP_SERIES[] = { 1.0 / 2,        1.0 / 6,         1.0 / 24,
                                        1.0 / 120,      1.0 / 720,       1.0 / 5040,
                                        1.0 / 40320,    1.0 / 362880,    1.0 / 3628800,
                                        1.0 / 39916800, 1.0 / 479001600, 1.0 / 6227020800 };

INLINE exponential exponential_at(real x) {
    /* Adding this rounds to a whole number, and leaves that in the low bits. */
    const double shifter = 0x1.8p52;
    const real bounded = at_least(at_most(x, 1416), -1400);
    const real shifted = linear(bounded, shifter, M_LOG2E), n = shifted - shifter;
    const real r = fma(n, (real)-LN_2_REST, fma(n, (real)-LN_2, bounded));
    const real curve = r * r * POLYNOMIAL(r, EXP_SERIES), rise = r + curve;

    /* The two halves of 2^n. */
    const real low = real_from_bits((bits_of(shifted) + 2046) >> 1 << 52);
    const real high = real_from_bits((bits_of(shifted) + 2047) >> 1 << 52);
    const real first = fma(rise, low, low), value = first * high;
    return (exponential){
        .value = value,
        .minus_one = n == 0 ? rise : value - 1,
        .excess = n == 0 ? curve : value - 1 - at_most(x, 1416),
        .factors = { first, high },
    };
}

/* (2 atanh(s) - 2 s) / s^3, in s^2 from 0 to 0.03. */
static constant double ATANH_SERIES[] = { 0.6666666666666666,  0.40000000000001,
                                          0.2857142857072697,  0.22222222408922304,
                                          0.18181793818872904, 0.1538633782101013,
                                          0.13266170394807394, 0.1311358774746885 };

/* log(x) for a positive, finite x. Near 1, the caller's x - 1 supplies the digits that x lacks. */
INLINE real log_near_one(real x, real x_minus_one) {
    const truth is_subnormal = x < DBL_MIN;
    const real normal = is_subnormal ? x * 0x1p54 : x;
    /* x is 2^n m, with m from sqrt(1/2) to sqrt(2). */
    const ulong carry = as_ulong(1.0) - as_ulong(M_SQRT1_2);
    const real biased = real_from_bits((bits_of(normal) + carry) >> 52 | as_ulong(0x1p52));
    const real m = real_from_bits(bits_of(normal) - (bits_of(biased) << 52) + as_ulong(1.0));
    const real n = biased - (is_subnormal ? (real)(0x1p52 + 1023 + 54) : (real)(0x1p52 + 1023));

    /* 0 x passes on a NaN, which the bits alone would not. */
    const real f = n == 0 ? x_minus_one : m - 1, whole = fma(n, (real)LN_2, 0 * x);
    const real s = f * reciprocal(2 + f), w = s * s;
    return whole + fma(s, fma(w, POLYNOMIAL(w, ATANH_SERIES), -f), f);
}

INLINE real log_of(real x) {
    return log_near_one(x, x - 1);
}

INLINE real log1p_of(real f) {
    return log_near_one(1 + f, f);
}

/* size (f - log(1 + f)): what lp loses where a mean is (1 + f) times its best value. The caller
 * also gives change = size f and the logarithm, in forms that outlast an overflow of f. */
INLINE real misfit(real size, real f, real change, real log_ratio) {
    const real r = reciprocal(2 + f), s = f * r, w = s * s;
    const real near = change * fma(-w * r, POLYNOMIAL(w, ATANH_SERIES), s);
    return fabs(change) < 0.29 * size ? near : change - count_times(size, log_ratio);
}

/* What Stirling's formula leaves of the log-gamma and digamma functions:
 *
 *   lgamma(x)  = (x - 1/2) log x - x + log(2 pi) / 2 + rest
 *   digamma(x) = log x - (1/2 + slope) / x
 *
 * The large terms are left to the families, where they cancel on paper. */
typedef struct {
    real rest, slope;
} stirling;

/* x rest and x slope, in 2 / x - 1 from -1 to 1. */
static constant double STIRLING_REST[] = {
    0.08268139191081852,     -0.001230010064905799,   -0.0004851043880875526,
    0.00010076829934994699,  -1.2621647336972073e-06, -6.404041632691667e-06,
    2.547371385011552e-06,   -4.2741621038185554e-07, -1.1720304842753452e-07,
    1.300383161941492e-07,   -5.979141564678677e-08,  1.5198509711223306e-08,
    1.073595708038551e-09,   -3.8044986455293335e-09, 3.061785634477996e-09,
    -1.8712892424556697e-09, 4.844343265403512e-10,   3.2966455098509526e-10,
    -2.904037454548722e-10,  6.369347247253744e-11
};
static constant double STIRLING_SLOPE[] = {
    0.08145138184591266,     -0.003430228906013864,   -0.0011530082661812438,
    0.00039802454027158823,  -3.8331033551527993e-05, -2.3140056647298928e-05,
    1.483971832528072e-05,   -4.356643765479075e-06,  1.1522806243206014e-07,
    7.009922927850623e-07,   -4.890498685350736e-07,  1.9934652788397906e-07,
    -4.008057898437734e-08,  -1.6994893929508777e-08, 2.6893228420651078e-08,
    -1.6539989999568322e-08, 2.474803844964775e-09,   -4.759462398093762e-10,
    4.5226047177545574e-09,  -8.176689272841831e-10,  -3.8636091035697105e-09,
    1.782279895902338e-09,   7.282851284407976e-10,   -4.423466586733425e-10
};

/* For an x of at least 1, given as 1 / x. */
INLINE stirling stirling_from_one(real inverse) {
    const real t = linear(inverse, -1, 2);
    return (stirling){ .rest = inverse * POLYNOMIAL(t, STIRLING_REST),
                       .slope = inverse * POLYNOMIAL(t, STIRLING_SLOPE) };
}

/* Where x has underflowed, log_x still counts. */
INLINE stirling stirling_at(real x, real log_x) {
    const truth is_small = x < 1;
    const real inverse = reciprocal(is_small ? x + 1 : at_most(x, 1e300));
    const stirling at = stirling_from_one(inverse);
    /* Gamma(x) = Gamma(x + 1) / x */
    const real step = log1p_of_fraction(x) - log_x;
    return (stirling){
        .rest = is_small ? at.rest + fma(x + 0.5, step, (real)-1) : at.rest,
        .slope = is_small ? fma(x, fma(at.slope + 0.5, inverse, -step), (real)0.5) : at.slope,
    };
}

/* The standard normal distribution function Phi, its logarithm, and the logarithm's slope. */
typedef struct {
    real p, log_p, log_slope;
} normal_chance;

/* (a + 5) Phi(-a) exp(a^2 / 2), in (a - 5) / (a + 5) from -1 to 1. */
static constant double SCALED_TAIL[] = {
    0.769193049750063,      -0.6653825028900568,   0.49530561596998063,     -0.31353315667128584,
    0.16502036617018967,    -0.06911863870695671,  0.02079506680331947,     -0.002993376760347635,
    -0.0007978694284287862, 0.0005448989774454366, -5.9375585163440916e-05, -4.976236467507681e-05,
    1.6680843519640492e-05, 3.979457180792049e-06, -2.768861633372941e-06,  -3.337060350835977e-07,
    4.334561019475754e-07,  3.87533092243584e-08,  -6.740161179772032e-08,  -7.068045653980906e-09,
    9.268659037027118e-09,  1.322102962781694e-09, -7.842796363635921e-10,  -1.4191921893580604e-10
};

INLINE normal_chance normal_chance_below(real z) {
    const real a = fabs(z), half_square = 0.5 * a * a;
    const real inverse = reciprocal(at_most(a, 1e300) + 5);
    const real fit = POLYNOMIAL(linear(inverse, 1, -10), SCALED_TAIL), scaled = fit * inverse;
    const real bell = exp_of_minus(half_square), tail = scaled * bell;

    /* An unlikely outcome does without the bell, which underflows. */
    const truth is_likely = z > 0;
    const real chance = is_likely ? 1 - tail : scaled;
    return (normal_chance){
        .p = is_likely ? chance : tail,
        .log_p = log_near_one(chance, -tail) - (is_likely ? (real)0 : half_square),
        .log_slope =
            NORMAL_PEAK * reciprocal(is_likely ? chance : fit) * (is_likely ? bell : a + 5),
    };
}

/* The standard normal beyond an a >= 0. */
typedef struct {
    real mass;      /* times exp(a^2 / 2) */
    real overshoot; /* its mean, less a */
} normal_tail;

INLINE normal_tail normal_tail_from(real a) {
    const real inverse = reciprocal(at_most(a, 1e300) + 5), t = linear(inverse, 1, -10);
    const real fit = POLYNOMIAL(t, SCALED_TAIL), slope = CHORD(t, t, SCALED_TAIL).slope;
    return (normal_tail){ fit * inverse, inverse * (1 - 10 * inverse * slope * reciprocal(fit)) };
}

/* The means of exp(-x t - s t^2 / 2) and of t times that, over t from 0 to 1, by Taylor's series.
 * It serves while |x| + sqrt(s) is below 1/4. */
INLINE normal_tail normal_sliver(real x, real s) {
    real earlier = 0, hermite = 1, mass = 1, moment = 0.5;
    double factorial = 1;
    UNROLLED
    for (int n = 1; n <= 14; n++) {
        const real next = -fma(x, hermite, (n - 1) * s * earlier);
        earlier = hermite;
        hermite = next;
        factorial *= n;
        mass = fma(next, (real)(1 / (factorial * (n + 1))), mass);
        moment = fma(next, (real)(1 / (factorial * (n + 2))), moment);
    }
    return (normal_tail){ mass, moment * reciprocal(mass) };
}

/* The standard normal within an interval, where o is the interval's distance from 0. */
typedef struct {
    real log_mass;                  /* plus o^2 / 2 */
    real mean, overshoot;           /* the mean, and that less o */
    real near_density, far_density; /* at the ends, over the mass */
} normal_interval;

/* From `near` to near + width, which must be at least as far from 0. Either may be infinite. */
INLINE normal_interval normal_interval_from(real near, real width) {
    /* Past these limits the density has underflowed. A constant width also drops the far end. */
    const real a = at_least(near, -40), w = at_most(width, 100);
    const truth is_outside = a > 0, is_open = w == 100;
    const truth is_narrow = !is_open && w * (fabs(a) + 1) < 0.25;
    const exponential drop = exponential_at(-w * fma(w, (real)0.5, a));
    const real ratio = is_open ? (real)0 : drop.value, fall = is_open ? (real)1 : -drop.minus_one;
    const real bell = is_outside ? (real)1 : exp_of_minus(0.5 * a * a);

    const normal_tail first = normal_tail_from(fabs(a)), last = normal_tail_from(a + w);
    const normal_tail sliver = normal_sliver(a * w, w * w);
    const real beyond = is_open ? (real)0 : ratio * last.mass, tails = bell * (first.mass + beyond);
    const real wide = is_outside ? first.mass - beyond : 1 - tails;
    const real mass = is_narrow ? NORMAL_PEAK * bell * sliver.mass * w : wide, inverse = 1 / mass;
    const real log_mass = log_near_one(mass, is_narrow || is_outside ? mass - 1 : -tails);

    const real density = NORMAL_PEAK * bell * inverse;
    const real lost = is_open ? (real)0 : beyond * (last.overshoot + w);
    const real overshoot =
        is_narrow ? w * sliver.overshoot : (first.mass * first.overshoot - lost) * inverse;
    const real mean = is_narrow ? fma(w, sliver.overshoot, a) : density * fall;
    return (normal_interval){ .log_mass = w > 0 ? log_mass : (real)-INFINITY,
                              .mean = mean,
                              .overshoot = is_outside ? overshoot : mean,
                              .near_density = density,
                              .far_density = density * ratio };
}
