"""The families, in NumPy. A row in FAMILIES puts a family through every numerical suite.

Those in FURTHER_FAMILIES ask nothing new of the skeletons. Each kernel takes seconds to compile, so
they go only through the suites that try their mathematics.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import betaln, digamma, gammaln, log_ndtr, log_softmax

HALF_LOG_TWO_PI = np.log(2 * np.pi) / 2


@dataclass(frozen=True)
class Family:
    name: str
    # (rng, eta, **others) -> y. The others are the family's own parameters, trials or cuts.
    draw: Callable
    # (y, eta, **others) -> for each row: lp, its propto form, and the derivatives of lp
    terms: Callable
    # The family's own parameters, in theta's order, each with an ordinary value.
    parameters: dict = field(default_factory=dict)
    # Finite values that are refused, by operand.
    outside: dict = field(default_factory=dict)
    real_y: bool = False
    has_trials: bool = False
    has_cuts: bool = False
    # Whether eta has a column for each class.
    by_class: bool = False
    # Whether it is in kernels/families.def, which the host cannot run.
    is_defined: bool = False

    @property
    def has_classes(self):
        return self.has_cuts or self.by_class

    def __str__(self):
        return self.name


def log_logistic(eta):
    return -np.logaddexp(0, -eta)


def logistic(eta):
    return np.exp(log_logistic(eta))


def row_terms(propto, constant=0, **derivatives):
    return {"lp": propto + constant, "lp_propto": propto, **derivatives}


def normal_id(y, eta, sigma):
    z = (y - eta) / sigma
    return row_terms(
        -z * z / 2 - np.log(sigma),
        -HALF_LOG_TWO_PI,
        d_eta=z / sigma,
        d_sigma=(z * z - 1) / sigma,
        d_y=-z / sigma,
    )


def bernoulli_logit(y, eta):
    sign = 2.0 * y - 1
    return row_terms(log_logistic(sign * eta), d_eta=sign * logistic(-sign * eta))


def binomial_logit(y, eta, trials):
    failures = trials - y
    return row_terms(
        y * log_logistic(eta) + failures * log_logistic(-eta),
        gammaln(trials + 1) - gammaln(y + 1) - gammaln(failures + 1),
        d_eta=y * logistic(-eta) - failures * logistic(eta),
    )


def poisson_log(y, eta):
    return row_terms(y * eta - np.exp(eta), -gammaln(y + 1), d_eta=y - np.exp(eta))


def neg_binomial_2_log(y, eta, phi):
    odds = eta - np.log(phi)
    d_eta = y * logistic(-odds) - phi * logistic(odds)
    return row_terms(
        gammaln(y + phi) - gammaln(phi) + y * log_logistic(odds) + phi * log_logistic(-odds),
        -gammaln(y + 1),
        d_eta=d_eta,
        d_phi=digamma(y + phi) - digamma(phi) + log_logistic(-odds) - d_eta / phi,
    )


def categorical_logit(y, eta):
    log_p = log_softmax(eta, axis=1)
    seen = np.arange(len(eta)), np.asarray(y, int) - 1
    d_eta = -np.exp(log_p)
    d_eta[seen] += 1
    return row_terms(log_p[seen], d_eta=d_eta)


def ordered_logistic(y, eta, cuts):
    """d_below and d_above are by the cut points on either side of the row's class."""
    edges, y = np.concatenate([[-np.inf], cuts, [np.inf]]), np.asarray(y, int)
    below, above = edges[y - 1], edges[y]
    squeeze = 1 / np.expm1(above - below)
    return row_terms(
        log_logistic(eta - below) + log_logistic(above - eta) + np.log(-np.expm1(below - above)),
        d_eta=logistic(below - eta) - logistic(eta - above),
        d_below=-logistic(below - eta) - squeeze,
        d_above=logistic(eta - above) + squeeze,
    )


def bernoulli_probit(y, eta):
    sign = 2.0 * y - 1
    lp = log_ndtr(sign * eta)
    return row_terms(lp, d_eta=sign * np.exp(-eta * eta / 2 - HALF_LOG_TWO_PI - lp))


def bernoulli_cloglog(y, eta):
    rate = np.exp(eta)
    success = -np.expm1(-rate)
    return row_terms(
        np.where(y, np.log(success), -rate), d_eta=np.where(y, np.exp(eta - rate) / success, -rate)
    )


def student_t_id(y, eta, sigma, nu):
    z = (y - eta) / sigma
    pull, log_spread = (nu + 1) * z / (nu + z * z), np.log1p(z * z / nu)
    scale = gammaln((nu + 1) / 2) - gammaln(nu / 2) - np.log(nu) / 2 - np.log(sigma)
    return row_terms(
        scale - (nu + 1) / 2 * log_spread,
        -np.log(np.pi) / 2,
        d_eta=pull / sigma,
        d_sigma=(pull * z - 1) / sigma,
        d_nu=(digamma((nu + 1) / 2) - digamma(nu / 2) - log_spread + (pull * z - 1) / nu) / 2,
        d_y=-pull / sigma,
    )


def gamma_log(y, eta, shape):
    ratio = y * np.exp(-eta)
    fit = np.log(shape * y) - eta - ratio
    return row_terms(
        shape * fit - gammaln(shape) - np.log(y),
        d_eta=shape * (ratio - 1),
        d_shape=fit + 1 - digamma(shape),
        d_y=(shape * (1 - ratio) - 1) / y,
    )


def beta_logit(y, eta, phi):
    mean, rest = logistic(eta), logistic(-eta)
    a, b = phi * mean, phi * rest
    d_a, d_b = np.log(y) - digamma(a), np.log1p(-y) - digamma(b)
    return row_terms(
        gammaln(phi) - gammaln(a) - gammaln(b) + (a - 1) * np.log(y) + (b - 1) * np.log1p(-y),
        d_eta=a * rest * (d_a - d_b),
        d_phi=digamma(phi) + mean * d_a + rest * d_b,
        d_y=(a - 1) / y - (b - 1) / (1 - y),
    )


def ordered_probit(y, eta, cuts):
    edges, y = np.concatenate([[-np.inf], cuts, [np.inf]]), np.asarray(y, int)
    ends = np.array([edges[y - 1] - eta, edges[y] - eta])
    least, most = np.sort(log_ndtr(np.where(ends[0] > 0, -ends, ends)), axis=0)
    lp = most + np.log(-np.expm1(least - most))
    below, above = np.exp(-ends * ends / 2 - HALF_LOG_TWO_PI - lp)
    return row_terms(lp, d_eta=below - above, d_below=-below, d_above=above)


def beta_binomial_logit(y, eta, trials, phi):
    mean, rest, failures = logistic(eta), logistic(-eta), trials - y
    a, b = phi * mean, phi * rest
    d_a, d_b = digamma(a + y) - digamma(a), digamma(b + failures) - digamma(b)
    orders = -np.log(trials + 1) - betaln(y + 1, failures + 1)
    return row_terms(
        orders + betaln(a + y, b + failures) - betaln(a, b),
        d_eta=a * rest * (d_a - d_b),
        d_phi=mean * d_a + rest * d_b + digamma(phi) - digamma(phi + trials),
    )


def slopes(terms):
    return {name: value for name, value in terms.items() if name.startswith("d_")}


def lognormal_id(y, eta, sigma):
    of_log = normal_id(np.log(y), eta, sigma)
    return row_terms(of_log["lp"] - np.log(y), **slopes(of_log) | {"d_y": (of_log["d_y"] - 1) / y})


def exponential_log(y, eta):
    rate = np.exp(-eta)
    return row_terms(-eta - rate * y, d_eta=rate * y - 1, d_y=-rate)


def weibull_log(y, eta, shape):
    log_ratio = np.log(y) - eta + gammaln(1 + 1 / shape)
    risk = np.exp(shape * log_ratio)
    return row_terms(
        np.log(shape / y) + shape * log_ratio - risk,
        d_eta=shape * (risk - 1),
        d_shape=1 / shape + (1 - risk) * (log_ratio - digamma(1 + 1 / shape) / shape),
        d_y=(shape * (1 - risk) - 1) / y,
    )


def with_zeros(family, name, chance):
    """The family in which a row is 0 with that chance, and else follows `family`."""

    def draw(rng, eta, **others):
        is_zero = rng.random(len(eta)) < others.pop(chance)
        return np.where(is_zero, 0, family.draw(rng, eta, **others))

    def terms(y, eta, **others):
        p, own = others.pop(chance), family.terms(y, eta, **others)
        own_lp = np.where((y == 0) & family.real_y, -np.inf, np.log1p(-p) + own["lp"])
        lp = np.where(y == 0, np.logaddexp(np.log(p), own_lp), own_lp)
        share = np.exp(own_lp - lp)
        derivatives = {name: np.where(share > 0, share * d, 0) for name, d in slopes(own).items()}
        return row_terms(lp, **derivatives, **{f"d_{chance}": (1 - share) / p - share / (1 - p)})

    outside = family.outside | {"y": [y for y in family.outside["y"] if y], chance: NOT_A_CHANCE}
    return replace(
        family,
        name=f"{name}_{family}",
        draw=draw,
        terms=terms,
        parameters=family.parameters | {chance: 0.3},
        outside=outside,
        is_defined=True,
    )


def above_zero(family):
    def draw(rng, eta, **others):
        y = np.zeros(len(eta), int)
        while not y.all():
            y = np.where(y, y, family.draw(rng, eta, **others))
        return y

    def terms(y, eta, **others):
        own, zero = family.terms(y, eta, **others), family.terms(0 * y, eta, **others)
        lp = np.where(y == 0, -np.inf, own["lp"] - np.log(-np.expm1(zero["lp"])))
        odds = 1 / np.expm1(-zero["lp"])
        return row_terms(lp, **{name: own[name] + odds * d for name, d in slopes(zero).items()})

    return replace(family, draw=draw, terms=terms)


NOT_BINARY, NOT_A_COUNT, NOT_A_CLASS = [-1, 2, 0.5], [-1, 0.5, 1e300], [0, -1, 1.5, 1001]
NOT_POSITIVE, NOT_A_CHANCE = [0.0, -1.0], [0.0, 1.0, -0.5, 1.5]

FAMILIES = {
    family.name: family
    for family in [
        Family(
            "normal_id",
            lambda rng, eta, sigma: rng.normal(eta, sigma),
            normal_id,
            parameters={"sigma": 1.3},
            outside={"sigma": NOT_POSITIVE},
            real_y=True,
        ),
        Family(
            "bernoulli_logit",
            lambda rng, eta: rng.logistic(eta) > 0,
            bernoulli_logit,
            outside={"y": NOT_BINARY},
        ),
        Family(
            "binomial_logit",
            lambda rng, eta, trials: rng.binomial(trials, logistic(eta)),
            binomial_logit,
            outside={"y": [*NOT_A_COUNT, 99], "trials": NOT_A_COUNT},
            has_trials=True,
        ),
        Family(
            "poisson_log",
            lambda rng, eta: rng.poisson(np.exp(eta)),
            poisson_log,
            outside={"y": NOT_A_COUNT},
        ),
        Family(
            "neg_binomial_2_log",
            lambda rng, eta, phi: rng.poisson(rng.gamma(phi, np.exp(eta) / phi)),
            neg_binomial_2_log,
            parameters={"phi": 2.7},
            outside={"y": NOT_A_COUNT, "phi": NOT_POSITIVE},
        ),
        Family(
            "categorical_logit",
            lambda rng, eta: rng.gumbel(eta).argmax(axis=1) + 1,
            categorical_logit,
            outside={"y": NOT_A_CLASS},
            by_class=True,
        ),
        Family(
            "ordered_logistic",
            lambda rng, eta, cuts: np.searchsorted(cuts, rng.logistic(eta)) + 1,
            ordered_logistic,
            outside={"y": NOT_A_CLASS},
            has_cuts=True,
        ),
        Family(
            "bernoulli_probit",
            lambda rng, eta: rng.normal(eta) > 0,
            bernoulli_probit,
            outside={"y": NOT_BINARY},
        ),
        Family(
            "bernoulli_cloglog",
            lambda rng, eta: rng.gumbel(eta) > 0,
            bernoulli_cloglog,
            outside={"y": NOT_BINARY},
        ),
        Family(
            "student_t_id",
            lambda rng, eta, sigma, nu: eta + sigma * rng.standard_t(nu, len(eta)),
            student_t_id,
            parameters={"sigma": 1.3, "nu": 4.5},
            outside={"sigma": NOT_POSITIVE, "nu": NOT_POSITIVE},
            real_y=True,
        ),
        Family(
            "gamma_log",
            lambda rng, eta, shape: rng.gamma(shape, np.exp(eta) / shape),
            gamma_log,
            parameters={"shape": 2.7},
            outside={"y": NOT_POSITIVE, "shape": NOT_POSITIVE},
            real_y=True,
        ),
        Family(
            "beta_logit",
            lambda rng, eta, phi: np.clip(
                rng.beta(phi * logistic(eta), phi * logistic(-eta)), 0.001, 0.999
            ),
            beta_logit,
            parameters={"phi": 6.5},
            outside={"y": [0.0, 1.0, -0.5, 1.5], "phi": NOT_POSITIVE},
            real_y=True,
        ),
    ]
}

LOGNORMAL = Family(
    "lognormal_id",
    lambda rng, eta, sigma: rng.lognormal(eta, sigma),
    lognormal_id,
    parameters={"sigma": 0.7},
    outside={"y": NOT_POSITIVE, "sigma": NOT_POSITIVE},
    real_y=True,
    is_defined=True,
)
FURTHER_FAMILIES = {
    family.name: family
    for family in [
        Family(
            "ordered_probit",
            lambda rng, eta, cuts: np.searchsorted(cuts, rng.normal(eta)) + 1,
            ordered_probit,
            outside={"y": NOT_A_CLASS},
            has_cuts=True,
        ),
        Family(
            "beta_binomial_logit",
            lambda rng, eta, trials, phi: rng.binomial(
                trials, rng.beta(phi * logistic(eta), phi * logistic(-eta))
            ),
            beta_binomial_logit,
            parameters={"phi": 6.5},
            outside={"y": [*NOT_A_COUNT, 99], "trials": NOT_A_COUNT, "phi": NOT_POSITIVE},
            has_trials=True,
        ),
        LOGNORMAL,
        Family(
            "exponential_log",
            lambda rng, eta: rng.exponential(np.exp(eta)),
            exponential_log,
            outside={"y": [-1.0]},
            real_y=True,
            is_defined=True,
        ),
        Family(
            "weibull_log",
            lambda rng, eta, shape: (
                rng.weibull(shape, len(eta)) * np.exp(eta - gammaln(1 + 1 / shape))
            ),
            weibull_log,
            parameters={"shape": 1.7},
            outside={"y": NOT_POSITIVE, "shape": NOT_POSITIVE},
            real_y=True,
            is_defined=True,
        ),
        *(
            with_zeros(FAMILIES[name], "zero_inflated", "zi")
            for name in ("poisson_log", "neg_binomial_2_log", "binomial_logit", "beta_logit")
        ),
        with_zeros(above_zero(FAMILIES["poisson_log"]), "hurdle", "hu"),
        with_zeros(above_zero(FAMILIES["neg_binomial_2_log"]), "hurdle", "hu"),
        with_zeros(FAMILIES["gamma_log"], "hurdle", "hu"),
        with_zeros(LOGNORMAL, "hurdle", "hu"),
    ]
}
ALL_FAMILIES = FAMILIES | FURTHER_FAMILIES
