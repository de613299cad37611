/* The rows of the table in functions.h: name, arity, cost, code and slopes. functions.c reads each
 * code twice, as text for the kernels and as C for the host.
 *
 * OpenCL's own functions serve where they are exact, or seldom wanted and have a bound on their
 * error. The others are in kernels/math. */

FUNCTION("+", 2, 1, a + b, SLOPES("1", "1"))
FUNCTION("-", 2, 1, a - b, SLOPES("1", "-1"))
FUNCTION("-", 1, 1, -a, SLOPES("-1"))
FUNCTION("*", 2, 1, a * b, SLOPES("b", "a"))
FUNCTION("/", 2, 10, a / b, SLOPES("1 / b", "-f * (1 / b)"))
FUNCTION("^", 2, 80, any_power(a, b),
         SLOPES("b == 0 ? 0 : b * a ^ (b - 1)", "f == 0 ? 0 : f * log(a)"))
FUNCTION("<", 2, 1, one_if(a < b), FLAT)
FUNCTION("<=", 2, 1, one_if(a <= b), FLAT)
FUNCTION(">", 2, 1, one_if(a > b), FLAT)
FUNCTION(">=", 2, 1, one_if(a >= b), FLAT)
FUNCTION("==", 2, 1, one_if(a == b), FLAT)
FUNCTION("!=", 2, 1, one_if(a != b), FLAT)
FUNCTION("&&", 2, 1, one_if(a != 0 && b != 0), FLAT)
FUNCTION("||", 2, 1, one_if(a != 0 || b != 0), FLAT)
FUNCTION("!", 1, 1, one_if(a == 0), FLAT)
FUNCTION("?:", 3, 1, a != 0 ? b : c, SLOPES(NULL, "a != 0", "a == 0"))

FUNCTION("not_a_number", 0, 0, UNDEFINED, FLAT)
FUNCTION("positive_infinity", 0, 0, ENDLESS, FLAT)
FUNCTION("is_certain", 1, 2, one_if(a == 0 || a == 1), FLAT)
FUNCTION("is_whole", 1, 5, one_if(is_whole(a)), FLAT)
FUNCTION("floor", 1, 1, floor(a), FLAT)
FUNCTION("ceil", 1, 1, ceil(a), FLAT)
FUNCTION("round", 1, 5, round(a), FLAT)
FUNCTION("trunc", 1, 1, trunc(a), FLAT)
FUNCTION("fabs", 1, 1, fabs(a), SLOPES("(a > 0) - (a < 0)"))
FUNCTION("fmin", 2, 2, fmin(a, b), SLOPES("f == a", "f != a"))
FUNCTION("fmax", 2, 2, fmax(a, b), SLOPES("f == a", "f != a"))

FUNCTION("square", 1, 1, a * a, SLOPES("2 * a"))
FUNCTION("sqrt", 1, 10, sqrt(a), SLOPES("0.5 / f"))
FUNCTION("cbrt", 1, 60, cbrt(a), SLOPES("1 / (3 * square(f))"))
FUNCTION("hypot", 2, 25, hypotenuse(a, b), SLOPES("f == 0 ? 0 : a / f", "f == 0 ? 0 : b / f"))

FUNCTION("exp", 1, 30, exponential_at(a).value, SLOPES("f"))
FUNCTION("expm1", 1, 30, exponential_at(a).minus_one, SLOPES("exp(a)"))
FUNCTION("exp2", 1, 40, exp2(a), SLOPES("f * 0.6931471805599453"))
FUNCTION("log", 1, 40, any_log(a), SLOPES("1 / a"))
FUNCTION("log1p", 1, 40, any_log_near_one(1 + a, a), SLOPES("1 / (1 + a)"))
FUNCTION("log2", 1, 60, log2(a), SLOPES("1.4426950408889634 / a"))
FUNCTION("log10", 1, 60, log10(a), SLOPES("0.4342944819032518 / a"))
FUNCTION("log1m_exp", 1, 70, log_one_minus_exp(a), SLOPES("-exp(a) / fabs(expm1(a))"))
FUNCTION("inv_logit", 1, 30, logistic_at(a).p, SLOPES("f * inv_logit(-a)"), "inv_logit_complement")
FUNCTION("inv_logit_complement", 1, 30, logistic_at(a).q, SLOPES("-f * inv_logit(a)"), "inv_logit")
FUNCTION("log_inv_logit", 1, 45, logistic_at(a).log_p, SLOPES("inv_logit(-a)"), "log1m_inv_logit")
FUNCTION("log1m_inv_logit", 1, 45, logistic_at(a).log_q, SLOPES("-inv_logit(a)"), "log_inv_logit")
FUNCTION("log_sum_exp", 2, 50, log_of_sum(a, b),
         SLOPES("inv_logit(gap_between(a, b))", "inv_logit(-gap_between(a, b))"))
FUNCTION("gap_between", 2, 2, gap_between(a, b), ONLY_IN_SLOPES)

FUNCTION("sin", 1, 80, sin(a), SLOPES("cos(a)"))
FUNCTION("cos", 1, 80, cos(a), SLOPES("-sin(a)"))
FUNCTION("tan", 1, 100, tan(a), SLOPES("1 + square(f)"))
FUNCTION("asin", 1, 60, asin(a), SLOPES("inv_sqrt((1 - a) * (1 + a))"))
FUNCTION("acos", 1, 60, acos(a), SLOPES("-inv_sqrt((1 - a) * (1 + a))"))
FUNCTION("atan", 1, 60, atan(a), SLOPES("1 / (1 + square(a))"))
FUNCTION("atan2", 2, 80, atan2(a, b),
         SLOPES("b / hypot(a, b) / hypot(a, b)", "-a / hypot(a, b) / hypot(a, b)"))
FUNCTION("sinh", 1, 80, sinh(a), SLOPES("cosh(a)"))
FUNCTION("cosh", 1, 80, cosh(a), SLOPES("sinh(a)"))
FUNCTION("tanh", 1, 40, hyperbolic_tangent(a), SLOPES("4 * inv_logit(2 * a) * inv_logit(-(2 * a))"))
FUNCTION("asinh", 1, 100, asinh(a), SLOPES("1 / hypot(a, 1)"))
FUNCTION("acosh", 1, 100, acosh(a), SLOPES("1 / (sqrt(a - 1) * sqrt(a + 1))"))
FUNCTION("atanh", 1, 100, atanh(a), SLOPES("1 / ((1 - a) * (1 + a))"))

FUNCTION("erf", 1, 100, erf(a), SLOPES("1.1283791670955126 * exp(-square(a))"))
FUNCTION("erfc", 1, 100, erfc(a), SLOPES("-1.1283791670955126 * exp(-square(a))"))
FUNCTION("Phi", 1, 65, normal_chance_below(a).p, SLOPES("exp(std_normal_lpdf(a))"))
FUNCTION("inv_Phi", 1, 130, normal_quantile(a), SLOPES("exp(-std_normal_lpdf(f))"))
FUNCTION("std_normal_lcdf", 1, 100, normal_chance_below(a).log_p,
         SLOPES("std_normal_lcdf_slope(a)"))
FUNCTION("std_normal_lcdf_slope", 1, 75, normal_chance_below(a).log_slope, ONLY_IN_SLOPES)
FUNCTION("normal_log_mass", 2, 270, normal_interval_from(a, b).log_mass,
         SLOPES("-normal_overshoot(a, b)", "normal_far_density(a, b)"))
FUNCTION("normal_overshoot", 2, 150, normal_interval_from(a, b).overshoot, ONLY_IN_SLOPES)
FUNCTION("normal_far_density", 2, 5, normal_interval_from(a, b).far_density, ONLY_IN_SLOPES)

FUNCTION("tgamma", 1, 200, tgamma(a), SLOPES("f * digamma(a)"))
FUNCTION("lgamma", 1, 160, log_gamma(a), SLOPES("digamma(a)"))
FUNCTION("digamma", 1, 140, digamma_of(a), SLOPES("trigamma(a)"))
FUNCTION("trigamma", 1, 60, trigamma_of(a), ONLY_IN_SLOPES)
FUNCTION("stirling_rest", 1, 90, any_stirling(a).rest, SLOPES("-stirling_slope(a) / a"))
FUNCTION("stirling_slope", 1, 90, any_stirling(a).slope, ONLY_IN_SLOPES)
FUNCTION("lbeta", 2, 270, log_beta(a, b), SLOPES("-digamma_gain(a, b)", "-digamma_gain(b, a)"))
FUNCTION("log_rising_factorial", 2, 240, gamma_gain_from(a, b).log_gamma,
         SLOPES("digamma_gain(a, b)", "digamma(a + b)"))
FUNCTION("lchoose", 2, 400, log_choose(a, b),
         SLOPES("digamma_gain(a - b + 1, b)",
                "(2 * b > a ? -1 : 1) * digamma_gain(fmin(b, a - b) + 1, fabs(a - 2 * b))"))
FUNCTION("digamma_gain", 2, 130, gamma_gain_from(a, b).digamma, ONLY_IN_SLOPES)
