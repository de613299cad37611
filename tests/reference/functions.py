"""The functions of definitions in mpmath, with where to try each, and their slopes."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from mpmath import mp
from numpy.random import Generator
from scipy.special import ndtri

from .exact import Real, log_logistic, logistic

Draw = Callable[[Generator], Any]  # a number, or several


def one_of(*draws: Draw) -> Draw:
    return lambda rng: draws[rng.integers(len(draws))](rng)


def between(low: float, high: float) -> Draw:
    return lambda rng: rng.uniform(low, high)


def decades(low: float, high: float) -> Draw:
    return lambda rng: 10 ** rng.uniform(low, high)


def whole(draw: Draw) -> Draw:
    return lambda rng: float(math.floor(draw(rng)))


def signed(draw: Draw) -> Draw:
    return lambda rng: draw(rng) * rng.choice([-1, 1])


def shifted(start: float, draw: Draw, sign: int = 1) -> Draw:
    return lambda rng: start + sign * draw(rng)


def joined(rule: Callable[..., Any], *draws: Draw) -> Draw:
    return lambda rng: rule(*(draw(rng) for draw in draws))


TINY = one_of(decades(-17, 0), decades(-300, 0))
POSITIVE = one_of(between(0, 4), decades(-3, 3), decades(-20, 20), decades(-300, 300))
MODERATE = one_of(between(0, 4), decades(-3, 3), decades(-20, 20))
ANY = signed(POSITIVE)
ORDINARY = between(-4, 4)
EXPONENT = signed(one_of(between(0, 4), between(0, 45), between(0, 700), TINY))
CHANCE = one_of(between(0, 1), TINY, shifted(1, decades(-15, 0), -1))
NEAR_ONE = shifted(1, signed(decades(-15, -0.3)))
NEAR_HALF = joined(lambda a: a / 2, NEAR_ONE)
SCORE = signed(one_of(between(0, 4), between(0, 37), TINY))
GAMMA_RANGE = one_of(
    POSITIVE, NEAR_ONE, shifted(1, NEAR_ONE), between(-30, 3), joined(float.__neg__, TINY)
)
DESCENDING = joined(lambda a, gap: (a + gap, a), between(-50, 50), decades(-12, 2.5))
COUNT = whole(one_of(between(0, 4), decades(0, 4), decades(0, 15)))


def log_normal_chance(z: Real) -> Real:
    return mp.log1p(-mp.ncdf(-z)) if z > 0 else mp.log(mp.ncdf(z))


def normal_quantile(p: Real) -> Real:
    if p > 0.5:
        return -normal_quantile(1 - p)
    z = mp.mpf(ndtri(float(p)))
    for _ in range(3):
        z -= (mp.ncdf(z) - p) / mp.npdf(z)
    return z


def log_gamma(x: Real) -> Real:
    return mp.loggamma(x).real


def log_beta(a: Real, b: Real) -> Real:
    return log_gamma(a) + log_gamma(b) - log_gamma(a + b)


def log_sum(a: Real, b: Real) -> Real:
    return max(a, b) + mp.log1p(mp.exp(-abs(a - b)))


def log1m_exp(x: Real) -> Real:
    return mp.log1p(-mp.exp(x)) if x < -1 else mp.log(-mp.expm1(x))


def stirling_rest(x: Real) -> Real:
    return log_gamma(x) - (x - 0.5) * mp.log(x) + x - mp.log(2 * mp.pi) / 2


class Function(NamedTuple):
    exact: Callable[..., Real]
    arguments: Sequence[Draw]

    def draw(self, rng: Generator) -> list[float]:
        drawn = [draw(rng) for draw in self.arguments]
        return [float(x) for part in drawn for x in (part if isinstance(part, tuple) else [part])]


def function(exact: Callable[..., Real], *arguments: Draw) -> Function:
    return Function(exact, arguments)


FEW = whole(between(-1, 2))
# Each is an expression in a, b and c.
FUNCTIONS = {
    "a + b": function(mp.fadd, ANY, ANY),
    "a - b": function(mp.fsub, ANY, ANY),
    "-a": function(mp.fneg, ANY),
    "a * b": function(mp.fmul, ANY, ANY),
    "a / b": function(mp.fdiv, signed(MODERATE), ANY),
    "a ^ b": function(mp.power, POSITIVE, one_of(ORDINARY, whole(between(-2, 6)), signed(TINY))),
    "a ^ 2": function(lambda a: a**2, ANY),
    "a ^ -3": function(lambda a: a**-3, ANY),
    "pow(a, b)": function(mp.power, NEAR_ONE, signed(decades(0, 3))),
    "c * pi()": function(lambda a, b, c: c * mp.pi, FEW, FEW, ANY),
    "a * e() + b * sqrt2()": function(lambda a, b: a * mp.e + b * mp.sqrt(2), ANY, ANY),
    "fabs(a)": function(abs, ANY),
    "abs(a)": function(abs, ANY),
    "fmin(a, b)": function(min, ANY, ANY),
    "fmax(a, b)": function(max, ANY, ANY),
    "fdim(a, b)": function(lambda a, b: max(a - b, 0), ANY, ANY),
    "floor(a)": function(mp.floor, ORDINARY),
    "ceil(a)": function(mp.ceil, ORDINARY),
    "round(a)": function(mp.nint, ORDINARY),
    "trunc(a)": function(int, ORDINARY),
    "step(a)": function(lambda a: a > 0, ANY),
    "square(a)": function(lambda a: a * a, ANY),
    "sqrt(a)": function(mp.sqrt, POSITIVE),
    "cbrt(a)": function(lambda a: mp.sign(a) * mp.cbrt(abs(a)), ANY),
    "inv(a)": function(lambda a: 1 / a, ANY),
    "inv_sqrt(a)": function(lambda a: 1 / mp.sqrt(a), POSITIVE),
    "inv_square(a)": function(lambda a: a**-2, ANY),
    "hypot(a, b)": function(mp.hypot, ANY, ANY),
    "exp(a)": function(mp.exp, EXPONENT),
    "expm1(a)": function(mp.expm1, EXPONENT),
    "exp2(a)": function(lambda a: 2**a, EXPONENT),
    "log(a)": function(mp.log, one_of(POSITIVE, NEAR_ONE)),
    "log2(a)": function(lambda a: mp.log(a, 2), one_of(POSITIVE, NEAR_ONE)),
    "log10(a)": function(mp.log10, one_of(POSITIVE, NEAR_ONE)),
    "log1p(a)": function(mp.log1p, one_of(POSITIVE, shifted(0, CHANCE, -1))),
    "log1m(a)": function(lambda a: mp.log1p(-a), one_of(CHANCE, shifted(0, POSITIVE, -1))),
    "lmultiply(a, b)": function(lambda a, b: a * mp.log(b), ANY, POSITIVE),
    "multiply_log(a, b)": function(lambda a, b: a * mp.log(b), ANY, POSITIVE),
    "log1p_exp(a)": function(lambda a: -log_logistic(-a), EXPONENT),
    "log1m_exp(a)": function(log1m_exp, joined(lambda a: -abs(a), EXPONENT)),
    "log_sum_exp(a, b)": function(log_sum, one_of(EXPONENT, signed(MODERATE)), EXPONENT),
    "log_diff_exp(a, b)": function(lambda a, b: a + log1m_exp(b - a), DESCENDING),
    "log_mix(a, b, c)": function(
        lambda a, b, c: log_sum(mp.log(a) + b, mp.log1p(-a) + c),
        CHANCE,
        between(-50, -1),
        between(-50, -1),
    ),
    "logit(a)": function(lambda a: mp.log(a / (1 - a)), one_of(CHANCE, NEAR_HALF)),
    "inv_logit(a)": function(logistic, EXPONENT),
    "log_inv_logit(a)": function(log_logistic, EXPONENT),
    "log1m_inv_logit(a)": function(lambda a: log_logistic(-a), EXPONENT),
    "log_inv_logit_diff(a, b)": function(
        lambda a, b: mp.log(logistic(a) - logistic(b)), DESCENDING
    ),
    "inv_cloglog(a)": function(lambda a: -mp.expm1(-mp.exp(a)), one_of(ORDINARY, between(-700, 6))),
    "sin(a)": function(mp.sin, ANY),
    "cos(a)": function(mp.cos, ANY),
    "tan(a)": function(mp.tan, ANY),
    "asin(a)": function(mp.asin, signed(CHANCE)),
    "acos(a)": function(mp.acos, signed(CHANCE)),
    "atan(a)": function(mp.atan, ANY),
    "atan2(a, b)": function(mp.atan2, ANY, ANY),
    "sinh(a)": function(mp.sinh, EXPONENT),
    "cosh(a)": function(mp.cosh, EXPONENT),
    "tanh(a)": function(mp.tanh, EXPONENT),
    "asinh(a)": function(mp.asinh, ANY),
    "acosh(a)": function(mp.acosh, shifted(1, one_of(decades(-15, 3), decades(0, 300)))),
    "atanh(a)": function(mp.atanh, signed(CHANCE)),
    "erf(a)": function(mp.erf, SCORE),
    "erfc(a)": function(mp.erfc, SCORE),
    "Phi(a)": function(mp.ncdf, SCORE),
    "Phi_approx(a)": function(lambda a: logistic(0.07056 * a**3 + 1.5976 * a), between(-20, 20)),
    "inv_Phi(a)": function(normal_quantile, one_of(CHANCE, NEAR_HALF)),
    "std_normal_lcdf(a)": function(
        log_normal_chance, one_of(SCORE, shifted(0, decades(0, 20), -1))
    ),
    "std_normal_lccdf(a)": function(lambda a: log_normal_chance(-a), one_of(SCORE, decades(0, 20))),
    "normal_lcdf(a | b, c)": function(
        lambda a, b, c: log_normal_chance((a - b) / c), between(-1e3, 10), ORDINARY, between(1, 3)
    ),
    "normal_lccdf(a | b, c)": function(
        lambda a, b, c: log_normal_chance((b - a) / c), between(-10, 1e3), ORDINARY, between(1, 3)
    ),
    "tgamma(a)": function(mp.gamma, one_of(ORDINARY, between(-150, 165), decades(-100, 0))),
    "lgamma(a)": function(log_gamma, GAMMA_RANGE),
    "digamma(a)": function(lambda a: mp.digamma(a + 1) - 1 / a, GAMMA_RANGE),
    "lbeta(a, b)": function(log_beta, POSITIVE, POSITIVE),
    "log_rising_factorial(a, b)": function(
        lambda a, b: log_gamma(a + b) - log_gamma(a),
        one_of(
            joined(lambda a, b: (a, b), POSITIVE, POSITIVE),
            joined(lambda a, share: (a, -a * share), MODERATE, CHANCE),
        ),
    ),
    "lchoose(a, b)": function(
        lambda n, k: -mp.log1p(n) - log_beta(n - k + 1, k + 1),
        one_of(
            joined(lambda k, rest: (k + rest, k), COUNT, COUNT),
            joined(lambda n, share: (n + 1, n * share), POSITIVE, CHANCE),
        ),
    ),
}
# The manual leaves these out. The daemon's own definitions and rewritings call them.
INNER_FUNCTIONS = {
    "is_whole(a)": function(lambda a: a == mp.floor(a), ORDINARY),
    "inv_logit_complement(a)": function(lambda a: logistic(-a), EXPONENT),
    "stirling_rest(a)": function(stirling_rest, POSITIVE),
    "normal_log_mass(a, b)": function(
        lambda a, b: mp.log(mp.ncdf(-a) - mp.ncdf(-a - b)) + max(a, 0) ** 2 / 2,
        one_of(
            joined(lambda a, b: (a, b), decades(-3, 4), decades(-12, 1)),
            joined(lambda b, share: (-b * share, b), decades(-12, 1.5), between(0, 0.45)),
        ),
    ),
}


def differences(exact: Callable[..., Real], point: Sequence[float], digits: int) -> list[float]:
    with mp.workdps(digits):
        at = [mp.mpf(x) for x in point]
        results = [exact(*at)]
        for i, x in enumerate(at):
            step = mp.ldexp(min(abs(x), 1) or 1, -80)
            above, below = (exact(*at[:i], x + it, *at[i + 1 :]) for it in (step, -step))
            results.append((above - below) / (2 * step))
        return [float(result) for result in results]


def value_and_slopes(exact: Callable[..., Real], point: Sequence[float]) -> list[float]:
    """The slopes are differences over so short a step that they are exact as doubles."""
    # 700 digits span all doubles, but are slow. Numbers of ordinary size cancel by far less.
    if all(1e-20 < abs(x) < 1e20 for x in point):
        results = differences(exact, point, 120)
        if all(1e-25 < abs(x) < 1e25 for x in results):
            return results
    return differences(exact, point, 700)
