"""One row of each family in mpmath: the textbook's formulas, with digits enough to cancel."""

import math
from collections.abc import Callable, Sequence
from typing import Any

from mpmath import mp

Real = Any  # mpmath's numbers have no annotations
Nested = Any  # a number, or lists or maps of numbers
# lp, lp_propto and the derivatives of lp. That by a list of numbers is a list.
Terms = dict[str, Any]
Density = Callable[..., Terms]

CHANCES, BOUNDS = ("zi", "hu"), ("censored", "lower", "upper")


def logistic(z: Real) -> Real:
    return 1 / (1 + mp.exp(-z))


def log_logistic(z: Real) -> Real:
    return -mp.log1p(mp.exp(-z))


def digamma(x: Real) -> Real:
    return mp.digamma(x + 1) - 1 / x


def rise(x: Real, count: Real) -> tuple[Real, Real]:
    """What lgamma and digamma gain from x to x + count."""
    if count <= 1:
        return count * mp.log(x), count / x
    return mp.loggamma(x + count) - mp.loggamma(x), digamma(x + count) - digamma(x)


def terms(propto: Real, constant: Real = 0, **derivatives: Nested) -> Terms:
    return {"lp": propto + constant, "lp_propto": propto, **derivatives}


def bernoulli_logit(y: Real, eta: Real) -> Terms:
    return binomial_logit(y, eta, 1)


def binomial_logit(y: Real, eta: Real, trials: Real) -> Terms:
    return terms(
        y * log_logistic(eta) + (trials - y) * log_logistic(-eta),
        mp.loggamma(trials + 1) - mp.loggamma(y + 1) - mp.loggamma(trials - y + 1),
        d_eta=y * logistic(-eta) - (trials - y) * logistic(eta),
    )


def poisson_log(y: Real, eta: Real) -> Terms:
    return terms(y * eta - mp.exp(eta), -mp.loggamma(y + 1), d_eta=y - mp.exp(eta))


def neg_binomial_2_log(y: Real, eta: Real, phi: Real) -> Terms:
    mu = mp.exp(eta)
    log_p, log_q = -mp.log1p(phi / mu), -mp.log1p(mu / phi)
    gammas, digammas = rise(phi, y)
    return terms(
        gammas + y * log_p + phi * log_q,
        -mp.loggamma(y + 1),
        d_eta=phi * (y - mu) / (mu + phi),
        d_phi=digammas + log_q + (mu - y) / (mu + phi),
    )


def categorical_logit(y: Real, eta: list[Real]) -> Terms:
    seen = int(y) - 1
    odds = [mp.exp(each - eta[seen]) for each in eta]
    others = mp.fsum(odds[:seen] + odds[seen + 1 :])
    d_eta = [(others if c == seen else -each) / (1 + others) for c, each in enumerate(odds)]
    return terms(-mp.log1p(others), d_eta=d_eta)


def ordered_logistic(y: Real, eta: Real, cuts: list[Real]) -> Terms:
    seen = int(y)
    lower, upper = [-mp.inf, *cuts, mp.inf][seen - 1 : seen + 1]
    less, more = logistic(lower - eta), logistic(eta - upper)
    chance = logistic(upper - eta) - less if eta > lower else logistic(eta - lower) - more
    d_edges = [mp.zero] * (len(cuts) + 2)
    d_edges[seen - 1] = -less * logistic(eta - lower) / chance
    d_edges[seen] = more * logistic(upper - eta) / chance
    return terms(mp.log(chance), d_eta=-mp.fsum(d_edges), d_cuts=d_edges[1:-1])


def normal_tail(z: Real) -> Real:
    """Phi(-|z|). mpmath's own ncdf fails beyond 1e154."""
    if abs(z) < 1e100:
        return mp.ncdf(-abs(z))
    return mp.zero if mp.isinf(z) else mp.gammainc(0.5, z * z / 2) / (2 * mp.sqrt(mp.pi))


def normal_log_mass(low: Real, high: Real) -> Real:
    if low < 0 < high:
        return mp.log1p(-normal_tail(low) - normal_tail(high))
    return mp.log(abs(normal_tail(low) - normal_tail(high)))


def bernoulli_probit(y: Real, eta: Real) -> Terms:
    sign = 2 * y - 1
    lp = normal_log_mass(-mp.inf, sign * eta)
    return terms(lp, d_eta=sign * mp.npdf(eta) / mp.exp(lp))


def ordered_probit(y: Real, eta: Real, cuts: list[Real]) -> Terms:
    seen = int(y)
    lower, upper = [-mp.inf, *cuts, mp.inf][seen - 1 : seen + 1]
    lp = normal_log_mass(lower - eta, upper - eta)
    d_edges = [mp.zero] * (len(cuts) + 2)
    d_edges[seen - 1] = -mp.npdf(lower - eta) / mp.exp(lp)
    d_edges[seen] = mp.npdf(upper - eta) / mp.exp(lp)
    return terms(lp, d_eta=-mp.fsum(d_edges), d_cuts=d_edges[1:-1])


def bernoulli_cloglog(y: Real, eta: Real) -> Terms:
    if y == 0:
        return terms(-mp.exp(eta), d_eta=-mp.exp(eta))
    # Beyond this both results round to 0, and exp(-rate) is too small even for mpmath.
    rate = mp.exp(min(eta, 10))
    lp = mp.log1p(-mp.exp(-rate)) if eta > 0 else mp.log(-mp.expm1(-rate))
    return terms(lp, d_eta=rate / mp.expm1(rate))


def student_t_id(y: Real, eta: Real, sigma: Real, nu: Real) -> Terms:
    z = (y - eta) / sigma
    pull, log_spread = (nu + 1) * z / (nu + z * z), mp.log1p(z * z / nu)
    peak = mp.loggamma((nu + 1) / 2) - mp.loggamma(nu / 2) - mp.log(nu) / 2 - mp.log(sigma)
    return terms(
        peak - (nu + 1) / 2 * log_spread,
        -mp.log(mp.pi) / 2,
        d_eta=pull / sigma,
        d_sigma=(pull * z - 1) / sigma,
        d_nu=(digamma((nu + 1) / 2) - digamma(nu / 2) - log_spread + (pull * z - 1) / nu) / 2,
        d_y=-pull / sigma,
    )


def gamma_log(y: Real, eta: Real, shape: Real) -> Terms:
    rate, log_rate = shape * mp.exp(-eta), mp.log(shape) - eta
    return terms(
        shape * log_rate - mp.loggamma(shape) + (shape - 1) * mp.log(y) - rate * y,
        d_eta=rate * y - shape,
        d_shape=log_rate + 1 - digamma(shape) + mp.log(y) - rate * y / shape,
        d_y=(shape - 1) / y - rate,
    )


def beta_logit(y: Real, eta: Real, phi: Real) -> Terms:
    p, q = logistic(eta), logistic(-eta)
    a, b, log_y, log_z = phi * p, phi * q, mp.log(y), mp.log1p(-y)
    d_a, d_b = log_y - digamma(a), log_z - digamma(b)
    return terms(
        mp.loggamma(phi) - mp.loggamma(a) - mp.loggamma(b) + (a - 1) * log_y + (b - 1) * log_z,
        d_eta=phi * p * q * (d_a - d_b),
        d_phi=digamma(phi) + p * d_a + q * d_b,
        d_y=(a - 1) / y - (b - 1) / (1 - y),
    )


def normal_id(y: Real, eta: Real, sigma: Real) -> Terms:
    z = (y - eta) / sigma
    return terms(
        -z * z / 2 - mp.log(sigma),
        -mp.log(2 * mp.pi) / 2,
        d_eta=z / sigma,
        d_sigma=(z * z - 1) / sigma,
        d_y=-z / sigma,
    )


def whole(found: Terms, **changes: Real) -> Terms:
    """For a family of which propto drops nothing."""
    found = found | changes
    return found | {"lp_propto": found["lp"]}


def lognormal_id(y: Real, eta: Real, sigma: Real) -> Terms:
    of_log = normal_id(mp.log(y), eta, sigma)
    return whole(of_log, lp=of_log["lp"] - mp.log(y), d_y=(of_log["d_y"] - 1) / y)


def weibull_risk(y: Real, eta: Real, shape: Real) -> Terms:
    """-log P(Y > y), and the derivatives of its logarithm."""
    log_ratio = mp.log(y) - eta + mp.loggamma(1 + 1 / shape)
    return {
        "risk": mp.exp(shape * log_ratio),
        "d_eta": -shape,
        "d_shape": log_ratio - mp.digamma(1 + 1 / shape) / shape,
        "d_y": shape / y,
    }


def weibull_log(y: Real, eta: Real, shape: Real) -> Terms:
    at = weibull_risk(y, eta, shape)
    return terms(
        mp.log(shape / y * at["risk"]) - at["risk"],
        d_eta=(1 - at["risk"]) * at["d_eta"],
        d_shape=(1 - at["risk"]) * at["d_shape"] + 1 / shape,
        d_y=(shape - 1 - shape * at["risk"]) / y,
    )


def exponential_log(y: Real, eta: Real) -> Terms:
    rate = mp.exp(-eta)
    return terms(-eta - rate * y, d_eta=rate * y - 1, d_y=-rate)


def beta_binomial_logit(y: Real, eta: Real, trials: Real, phi: Real) -> Terms:
    p, q = logistic(eta), logistic(-eta)
    (of_a, d_a), (of_b, d_b) = rise(phi * p, y), rise(phi * q, trials - y)
    of_phi, d_phi = rise(phi, trials)
    orders = mp.loggamma(trials + 1) - mp.loggamma(y + 1) - mp.loggamma(trials - y + 1)
    return terms(
        orders + of_a + of_b - of_phi,
        d_eta=phi * p * q * (d_a - d_b),
        d_phi=p * d_a + q * d_b - d_phi if trials > 1 else mp.zero,
    )


def chance(lp: Real) -> Real:
    """Nothing that a double holds brings back a smaller one, and mpmath would take for ever."""
    return mp.exp(lp) if lp > -1e4 else mp.zero


def complement(lp: Real) -> Real:
    return -mp.expm1(max(lp, -1e4))


def slopes(found: Terms, factor: Real = 1) -> Terms:
    return {name: factor * value for name, value in found.items() if name.startswith("d_")}


def zero_inflated(density: Density) -> Density:
    def inflated(y: Real, zi: Real, **others: Real) -> Terms:
        found = density(y, **others)
        if y != 0:
            return terms(mp.log1p(-zi) + found["lp"], **slopes(found), d_zi=-1 / (1 - zi))
        own, rest = (1 - zi) * chance(found["lp"]), complement(found["lp"])
        lp = mp.log(zi + own) if zi + own < 0.5 else mp.log1p((zi - 1) * rest)
        return terms(lp, **slopes(found, own / (zi + own)), d_zi=rest / (zi + own))

    return inflated


def above_zero(density: Density) -> Density:
    def truncated(y: Real, **others: Real) -> Terms:
        found, zero = density(y, **others), density(mp.zero, **others)
        rest = complement(zero["lp"])
        gains = slopes(zero, chance(zero["lp"]) / rest)
        return terms(found["lp"] - mp.log(rest), **{n: found[n] + gains[n] for n in gains})

    return truncated


def hurdle(density: Density, name: str = "hu", usual_y: float = 1) -> Density:
    def with_hurdle(y: Real, **others: Real) -> Terms:
        hu = others.pop(name)
        found = density(y or mp.mpf(usual_y), **others)
        if y == 0:
            return terms(mp.log(hu), **slopes(found, 0), **{f"d_{name}": 1 / hu})
        return terms(mp.log1p(-hu) + found["lp"], **slopes(found), **{f"d_{name}": -1 / (1 - hu)})

    return with_hurdle


def normal_between(lower: Real, upper: Real, eta: Real, sigma: Real) -> Terms:
    low, high = (lower - eta) / sigma, (upper - eta) / sigma
    lp = normal_log_mass(low, high)
    first, last = (mp.npdf(z) / mp.exp(lp) / sigma for z in (low, high))
    d_sigma = (first and first * low) - (last and last * high)
    return terms(lp, d_eta=first - last, d_sigma=d_sigma, d_lower=-first, d_upper=last)


def lognormal_between(lower: Real, upper: Real, eta: Real, sigma: Real) -> Terms:
    found = normal_between(mp.log(max(lower, 0)), mp.log(upper), eta, sigma)
    return whole(found, d_lower=found["d_lower"] / (lower or 1), d_upper=found["d_upper"] / upper)


def weibull_between(lower: Real, upper: Real, eta: Real, shape: Real) -> Terms:
    none = dict.fromkeys(("risk", "d_eta", "d_shape", "d_y"), mp.zero)
    first, last = (weibull_risk(y, eta, shape) if 0 < y < mp.inf else none for y in (lower, upper))
    survival = first["risk"] - last["risk"] if upper < mp.inf else -mp.inf
    ends = complement(survival)
    loss = slopes(first, -first["risk"] / ends)
    gain = slopes(last, last["risk"] * chance(survival) / ends)
    return terms(
        (mp.log(ends) if ends < 0.5 else mp.log1p(-chance(survival))) - first["risk"],
        d_eta=loss["d_eta"] + gain["d_eta"],
        d_shape=loss["d_shape"] + gain["d_shape"],
        d_lower=loss["d_y"],
        d_upper=gain["d_y"],
    )


def exponential_between(lower: Real, upper: Real, eta: Real) -> Terms:
    found = weibull_between(lower, upper, eta, mp.one)
    return {name: value for name, value in found.items() if name != "d_shape"}


MASSES: dict[str, Density] = {
    "normal_id": normal_between,
    "lognormal_id": lognormal_between,
    "exponential_log": exponential_between,
    "weibull_log": weibull_between,
}


def bounded(density: Density, between: Density) -> Density:
    def row(
        y: Real, censored: Real = 0, lower: Real = mp.ninf, upper: Real = mp.inf, **others: Real
    ) -> Terms:
        if censored == 0:
            found = density(y, **others)
        else:
            found = between(y, upper, **others) if censored > 0 else between(lower, y, **others)
            by_ends = found.pop("d_lower"), found.pop("d_upper")
            found["d_y"] = by_ends[censored < 0]
        mass = between(lower, upper, **others)
        return whole({name: value - mass.get(name, 0) for name, value in found.items()})

    return row


def within_bounds(between: Density) -> Density:
    def row(
        y: Real, censored: Real = 0, lower: Real = mp.ninf, upper: Real = mp.inf, **others: Real
    ) -> Terms:
        return between(lower, upper, **others)

    return row


def with_known_error(density: Density) -> Density:
    def row(se: Real, sigma: Real = None, **others: Real) -> Terms:
        scale = mp.hypot(se, sigma or 0)
        found = whole(density(sigma=scale, **others))
        d_scale = found.pop("d_sigma")
        return found | {"d_sigma": d_scale * sigma / scale} if sigma else found

    return row


def with_predictor(density: Density, name: str) -> Density:
    """The parameter is given, and differentiated, on the scale of its link."""

    def row(**others: Real) -> Terms:
        z = others[name]
        value = logistic(z) if name in CHANCES else mp.exp(z)
        found = density(**others | {name: value})
        slope = value * logistic(-z) if name in CHANCES else value
        return whole(found, **{f"d_{name}": found[f"d_{name}"] * slope})

    return row


DENSITIES: list[Density] = [
    normal_id,
    bernoulli_logit,
    binomial_logit,
    poisson_log,
    neg_binomial_2_log,
    categorical_logit,
    ordered_logistic,
    bernoulli_probit,
    bernoulli_cloglog,
    student_t_id,
    gamma_log,
    beta_logit,
    ordered_probit,
    beta_binomial_logit,
    lognormal_id,
    exponential_log,
    weibull_log,
]
BY_NAME = {density.__name__: density for density in DENSITIES} | {
    "zero_inflated_poisson_log": zero_inflated(poisson_log),
    "zero_inflated_neg_binomial_2_log": zero_inflated(neg_binomial_2_log),
    "zero_inflated_binomial_logit": zero_inflated(binomial_logit),
    "zero_inflated_beta_logit": hurdle(beta_logit, "zi", 0.5),
    "hurdle_poisson_log": hurdle(above_zero(poisson_log)),
    "hurdle_neg_binomial_2_log": hurdle(above_zero(neg_binomial_2_log)),
    "hurdle_gamma_log": hurdle(gamma_log),
    "hurdle_lognormal_id": hurdle(lognormal_id),
}


def listed(value: Nested) -> list[Real]:
    return value if isinstance(value, list) else [value]


def digits_for(row: dict[str, Any], predicted: Sequence[str]) -> int:
    """Terms cancel by the square of an input's size, and by exp(-|eta|)."""
    numbers = [n for value in row.values() for n in listed(value) if n and math.isfinite(n)]
    sizes = [abs(math.log10(abs(n))) for n in numbers]
    sizes += [abs(row[name]) / math.log(10) for name in predicted]
    reach = max(abs(n) for name in ("eta", "cuts") for n in listed(row.get(name, 0)))
    digits = 60 + 2 * max(sizes, default=0) + reach / math.log(10)
    # mpmath prepares tables for each precision. 700 digits span all doubles.
    return next((enough for enough in (100, 200, 400) if enough >= digits), 700)


def row_terms(
    family: str, row: dict[str, Any], predicted: Sequence[str] = (), of_mass: bool = False
) -> Terms:
    """The terms of a row that holds y, eta, and the family's other operands, or of its divisor."""
    density = BY_NAME[family]
    if row.keys() & BOUNDS:
        density = within_bounds(MASSES[family]) if of_mass else bounded(density, MASSES[family])
    if "se" in row:
        density = with_known_error(density)
    for name in predicted:
        density = with_predictor(density, name)
    with mp.workdps(digits_for(row, predicted)):
        operands = {
            name: [mp.mpf(n) for n in value] if isinstance(value, list) else mp.mpf(value)
            for name, value in row.items()
        }
        return density(**operands)
