/* OpenCL's own functions serve where they are exact, or seldom wanted and have a bound on their
 * error. The others are in kernels/math. */
#include "daemon/family/functions.h"

#include <stddef.h>

#define SLOPES(...) .slopes = { __VA_ARGS__ }
/* Its derivative is zero wherever it has one. */
#define FLAT SLOPES(NULL)
#define ONLY_IN_SLOPES .has_no_slopes = true

const struct function functions[] = {
    { "+", 2, 1, "a + b", SLOPES("1", "1") },
    { "-", 2, 1, "a - b", SLOPES("1", "-1") },
    { "-", 1, 1, "-a", SLOPES("-1") },
    { "*", 2, 1, "a * b", SLOPES("b", "a") },
    { "/", 2, 10, "a / b", SLOPES("1 / b", "-f * (1 / b)") },
    { "^", 2, 80, "any_power(a, b)",
      SLOPES("b == 0 ? 0 : b * a ^ (b - 1)", "f == 0 ? 0 : f * log(a)") },
    { "<", 2, 1, "one_if(a < b)", FLAT },
    { "<=", 2, 1, "one_if(a <= b)", FLAT },
    { ">", 2, 1, "one_if(a > b)", FLAT },
    { ">=", 2, 1, "one_if(a >= b)", FLAT },
    { "==", 2, 1, "one_if(a == b)", FLAT },
    { "!=", 2, 1, "one_if(a != b)", FLAT },
    { "&&", 2, 1, "one_if(a != 0 && b != 0)", FLAT },
    { "||", 2, 1, "one_if(a != 0 || b != 0)", FLAT },
    { "!", 1, 1, "one_if(a == 0)", FLAT },
    { "?:", 3, 1, "a != 0 ? b : c", SLOPES(NULL, "a != 0", "a == 0") },

    { "not_a_number", 0, 0, "UNDEFINED", FLAT },
    { "positive_infinity", 0, 0, "ENDLESS", FLAT },
    { "floor", 1, 1, "floor(a)", FLAT },
    { "ceil", 1, 1, "ceil(a)", FLAT },
    { "round", 1, 5, "round(a)", FLAT },
    { "trunc", 1, 1, "trunc(a)", FLAT },
    { "fabs", 1, 1, "fabs(a)", SLOPES("(a > 0) - (a < 0)") },
    { "fmin", 2, 2, "fmin(a, b)", SLOPES("f == a", "f != a") },
    { "fmax", 2, 2, "fmax(a, b)", SLOPES("f == a", "f != a") },

    { "square", 1, 1, "a * a", SLOPES("2 * a") },
    { "sqrt", 1, 10, "sqrt(a)", SLOPES("0.5 / f") },
    { "cbrt", 1, 60, "cbrt(a)", SLOPES("1 / (3 * square(f))") },
    { "hypot", 2, 25, "hypotenuse(a, b)", SLOPES("f == 0 ? 0 : a / f", "f == 0 ? 0 : b / f") },

    { "exp", 1, 30, "exponential_at(a).value", SLOPES("f") },
    { "expm1", 1, 30, "exponential_at(a).minus_one", SLOPES("exp(a)") },
    { "exp2", 1, 40, "exp2(a)", SLOPES("f * 0.6931471805599453") },
    { "log", 1, 40, "any_log(a)", SLOPES("1 / a") },
    { "log1p", 1, 40, "any_log_near_one(1 + a, a)", SLOPES("1 / (1 + a)") },
    { "log2", 1, 60, "log2(a)", SLOPES("1.4426950408889634 / a") },
    { "log10", 1, 60, "log10(a)", SLOPES("0.4342944819032518 / a") },
    { "log1m_exp", 1, 70, "log_one_minus_exp(a)", SLOPES("-exp(a) / fabs(expm1(a))") },
    { "inv_logit", 1, 30, "logistic_at(a).p", SLOPES("f * inv_logit(-a)") },
    { "log_inv_logit", 1, 45, "logistic_at(a).log_p", SLOPES("inv_logit(-a)") },
    { "log_sum_exp", 2, 50, "log_of_sum(a, b)",
      SLOPES("share_of_sum(a, b)", "share_of_sum(b, a)") },
    { "share_of_sum", 2, 30, "logistic_at(gap_between(a, b)).p", ONLY_IN_SLOPES },

    { "sin", 1, 80, "sin(a)", SLOPES("cos(a)") },
    { "cos", 1, 80, "cos(a)", SLOPES("-sin(a)") },
    { "tan", 1, 100, "tan(a)", SLOPES("1 + square(f)") },
    { "asin", 1, 60, "asin(a)", SLOPES("inv_sqrt((1 - a) * (1 + a))") },
    { "acos", 1, 60, "acos(a)", SLOPES("-inv_sqrt((1 - a) * (1 + a))") },
    { "atan", 1, 60, "atan(a)", SLOPES("1 / (1 + square(a))") },
    { "atan2", 2, 80, "atan2(a, b)",
      SLOPES("b / hypot(a, b) / hypot(a, b)", "-a / hypot(a, b) / hypot(a, b)") },
    { "sinh", 1, 80, "sinh(a)", SLOPES("cosh(a)") },
    { "cosh", 1, 80, "cosh(a)", SLOPES("sinh(a)") },
    { "tanh", 1, 40, "hyperbolic_tangent(a)",
      SLOPES("4 * inv_logit(2 * a) * inv_logit(-(2 * a))") },
    { "asinh", 1, 100, "asinh(a)", SLOPES("1 / hypot(a, 1)") },
    { "acosh", 1, 100, "acosh(a)", SLOPES("1 / (sqrt(a - 1) * sqrt(a + 1))") },
    { "atanh", 1, 100, "atanh(a)", SLOPES("1 / ((1 - a) * (1 + a))") },

    { "erf", 1, 100, "erf(a)", SLOPES("1.1283791670955126 * exp(-square(a))") },
    { "erfc", 1, 100, "erfc(a)", SLOPES("-1.1283791670955126 * exp(-square(a))") },
    { "Phi", 1, 65, "normal_chance_below(a).p", SLOPES("exp(std_normal_lpdf(a))") },
    { "inv_Phi", 1, 130, "normal_quantile(a)", SLOPES("exp(-std_normal_lpdf(f))") },
    { "std_normal_lcdf", 1, 100, "normal_chance_below(a).log_p",
      SLOPES("std_normal_lcdf_slope(a)") },
    { "std_normal_lcdf_slope", 1, 75, "normal_chance_below(a).log_slope", ONLY_IN_SLOPES },
    { "normal_log_mass", 2, 270, "normal_interval_from(a, b).log_mass",
      SLOPES("-normal_overshoot(a, b)", "normal_far_density(a, b)") },
    { "normal_overshoot", 2, 150, "normal_interval_from(a, b).overshoot", ONLY_IN_SLOPES },
    { "normal_far_density", 2, 5, "normal_interval_from(a, b).far_density", ONLY_IN_SLOPES },

    { "tgamma", 1, 200, "tgamma(a)", SLOPES("f * digamma(a)") },
    { "lgamma", 1, 160, "log_gamma(a)", SLOPES("digamma(a)") },
    { "digamma", 1, 140, "digamma_of(a)", SLOPES("trigamma(a)") },
    { "trigamma", 1, 60, "trigamma_of(a)", ONLY_IN_SLOPES },
    { "stirling_rest", 1, 90, "any_stirling(a).rest", SLOPES("-stirling_slope(a) / a") },
    { "stirling_slope", 1, 90, "any_stirling(a).slope", ONLY_IN_SLOPES },
    { "lbeta", 2, 270, "log_beta(a, b)", SLOPES("-digamma_gain(a, b)", "-digamma_gain(b, a)") },
    { "log_rising_factorial", 2, 240, "gamma_gain_from(a, b).log_gamma",
      SLOPES("digamma_gain(a, b)", "digamma(a + b)") },
    { "digamma_gain", 2, 130, "gamma_gain_from(a, b).digamma", ONLY_IN_SLOPES },
    { NULL },
};
