"""The 36 univariate densities of Stan's OpenCL back end, each written as a definition, and those
that definitions may call, against SciPy."""

from typing import NamedTuple

import numpy as np
import pytest
from scipy import special, stats

from support.definitions import Menu

pytestmark = [pytest.mark.slow, pytest.mark.long, pytest.mark.exhaustive("gpu")]

ROWS, TRIALS = 25, 12
RANGES = {"real": (-3, 3), "positive": (0.3, 6), "chance": (0.05, 0.95)}
RANGES |= {"below": (-3, -0.5), "above": (0.5, 3)}


class Density(NamedTuple):
    parameters: str  # such as "mu:real sigma:positive"
    text: str
    scipy: object  # gives the distribution for the parameters

    @property
    def names(self):
        return [each.split(":")[0] for each in self.parameters.split()]

    def draw(self, rng):
        kinds = [each.split(":")[1] for each in self.parameters.split()]
        return np.array([rng.uniform(*RANGES[kind], ROWS) for kind in kinds]).reshape(-1, ROWS)

    def logpdf(self, y, parameters):
        law = self.scipy(*parameters)
        return law.logpmf(y) if hasattr(law.dist, "pmf") else law.logpdf(y)


class OrderedLogistic(stats.rv_discrete):
    def _argcheck(self, eta, low, high):
        return low < high

    def _cdf(self, k, eta, low, high):
        return stats.logistic.cdf(
            np.select([k < 1, k < 2, k < 3], [-np.inf, low, high], np.inf), eta
        )


def skew_double_exponential(mu, sigma, tau):
    balance = np.sqrt(tau * (1 - tau))
    return stats.laplace_asymmetric(np.sqrt(tau / (1 - tau)), mu, sigma / (2 * balance))


LOCATION_SCALE = "mu:real sigma:positive"
DENSITIES = {
    "bernoulli": Density("p:chance", "y ? log(p) : log1m(p)", stats.bernoulli),
    "bernoulli_logit": Density(
        "u:real", "y * u - log1p_exp(u)", lambda u: stats.bernoulli(special.expit(u))
    ),
    "beta": Density(
        "p:positive q:positive", "(p - 1) * log(y) + (q - 1) * log1m(y) - lbeta(p, q)", stats.beta
    ),
    "beta_binomial": Density(
        "p:positive q:positive",
        "lchoose(n, y) + lbeta(y + p, n - y + q) - lbeta(p, q)",
        lambda p, q: stats.betabinom(TRIALS, p, q),
    ),
    "beta_proportion": Density(
        "mu:chance kappa:positive",
        "(mu * kappa - 1) * log(y) + ((1 - mu) * kappa - 1) * log1m(y)"
        " - lbeta(mu * kappa, (1 - mu) * kappa)",
        lambda mu, kappa: stats.beta(mu * kappa, (1 - mu) * kappa),
    ),
    "binomial": Density(
        "p:chance",
        "lchoose(n, y) + lmultiply(y, p) + (n - y) * log1m(p)",
        lambda p: stats.binom(TRIALS, p),
    ),
    "binomial_logit": Density(
        "u:real",
        "lchoose(n, y) + y * log_inv_logit(u) + (n - y) * log1m_inv_logit(u)",
        lambda u: stats.binom(TRIALS, special.expit(u)),
    ),
    "cauchy": Density(
        LOCATION_SCALE, "-log(pi() * sigma) - log1p(((y - mu) / sigma) ^ 2)", stats.cauchy
    ),
    "chi_square": Density(
        "nu:positive",
        "(nu / 2 - 1) * log(y) - y / 2 - nu / 2 * log(2) - lgamma(nu / 2)",
        stats.chi2,
    ),
    "double_exponential": Density(
        LOCATION_SCALE, "-log(2 * sigma) - fabs(y - mu) / sigma", stats.laplace
    ),
    "exp_mod_normal": Density(
        "mu:real sigma:positive rate:chance",
        "log(rate) + rate * (mu - y + rate * sigma ^ 2 / 2)"
        " + std_normal_lcdf((y - mu) / sigma - rate * sigma)",
        lambda mu, sigma, rate: stats.exponnorm(1 / (sigma * rate), mu, sigma),
    ),
    "exponential": Density(
        "rate:positive", "log(rate) - rate * y", lambda rate: stats.expon(0, 1 / rate)
    ),
    "frechet": Density(
        "k:positive s:positive",
        "log(k / s) - (k + 1) * log(y / s) - (y / s) ^ -k",
        lambda k, s: stats.invweibull(k, 0, s),
    ),
    "gamma": Density(
        "k:positive rate:positive",
        "k * log(rate) - lgamma(k) + (k - 1) * log(y) - rate * y",
        lambda k, rate: stats.gamma(k, 0, 1 / rate),
    ),
    "gumbel": Density(
        LOCATION_SCALE, "-log(sigma) - (y - mu) / sigma - exp((mu - y) / sigma)", stats.gumbel_r
    ),
    "inv_chi_square": Density(
        "nu:positive",
        "-nu / 2 * log(2) - lgamma(nu / 2) - (nu / 2 + 1) * log(y) - 0.5 / y",
        lambda nu: stats.invgamma(nu / 2, 0, 0.5),
    ),
    "inv_gamma": Density(
        "k:positive s:positive",
        "k * log(s) - lgamma(k) - (k + 1) * log(y) - s / y",
        lambda k, s: stats.invgamma(k, 0, s),
    ),
    "logistic": Density(
        LOCATION_SCALE,
        "(mu - y) / sigma - log(sigma) - 2 * log1p_exp((mu - y) / sigma)",
        stats.logistic,
    ),
    "lognormal": Density(
        LOCATION_SCALE,
        "-log(sqrt(2 * pi()) * sigma * y) - square((log(y) - mu) / sigma) / 2",
        lambda mu, sigma: stats.lognorm(sigma, 0, np.exp(mu)),
    ),
    "neg_binomial": Density(
        "k:positive rate:positive",
        "lchoose(y + k - 1, y) - k * log1p(1 / rate) - y * log1p(rate)",
        lambda k, rate: stats.nbinom(k, rate / (1 + rate)),
    ),
    "neg_binomial_2": Density(
        "mu:positive phi:positive",
        "log_rising_factorial(phi, y) - lgamma(y + 1)"
        " - phi * log1p(mu / phi) - y * log1p(phi / mu)",
        lambda mu, phi: stats.nbinom(phi, phi / (mu + phi)),
    ),
    "neg_binomial_2_log": Density(
        "u:real phi:positive",
        "lgamma(y + phi) - lgamma(phi) - lgamma(y + 1) + y * u + phi * log(phi)"
        " - (y + phi) * log_sum_exp(u, log(phi))",
        lambda u, phi: stats.nbinom(phi, phi / (np.exp(u) + phi)),
    ),
    "normal": Density(
        LOCATION_SCALE, "-((y - mu) / sigma) ^ 2 / 2 - log(sigma) - log(2 * pi()) / 2", stats.norm
    ),
    "ordered_logistic": Density(
        "u:real low:below high:above",
        "y == 1 ? log_inv_logit(low - u) : y == 2 ? log_inv_logit_diff(u - low, u - high)"
        " : log_inv_logit(u - high)",
        OrderedLogistic(a=1, b=3),
    ),
    "pareto": Density(
        "least:positive k:positive",
        "y < least ? negative_infinity() : log(k) + k * log(least) - (k + 1) * log(y)",
        lambda least, k: stats.pareto(k, 0, least),
    ),
    "pareto_type_2": Density(
        "mu:real s:positive k:positive",
        "y < mu ? negative_infinity() : log(k / s) - (k + 1) * log1p((y - mu) / s)",
        lambda mu, s, k: stats.lomax(k, mu, s),
    ),
    "poisson": Density("mu:positive", "lmultiply(y, mu) - mu - lgamma(y + 1)", stats.poisson),
    "poisson_log": Density(
        "u:real", "y * u - exp(u) - lgamma(y + 1)", lambda u: stats.poisson(np.exp(u))
    ),
    "rayleigh": Density(
        "s:positive", "log(y) - 2 * log(s) - (y / s) ^ 2 / 2", lambda s: stats.rayleigh(0, s)
    ),
    "scaled_inv_chi_square": Density(
        "nu:positive s:positive",
        "nu / 2 * log(nu / 2 * s ^ 2 / y) - lgamma(nu / 2) - log(y) - nu * s ^ 2 / (2 * y)",
        lambda nu, s: stats.invgamma(nu / 2, 0, nu * s**2 / 2),
    ),
    "skew_double_exponential": Density(
        "mu:real sigma:positive tau:chance",
        "log(2 * tau * (1 - tau) / sigma) - 2 * (y < mu ? tau - 1 : tau) * (y - mu) / sigma",
        skew_double_exponential,
    ),
    "skew_normal": Density(
        "mu:real sigma:positive k:real",
        "log(erfc(-k * (y - mu) / sigma / sqrt2()) / sigma) + std_normal_lpdf((y - mu) / sigma)",
        lambda mu, sigma, k: stats.skewnorm(k, mu, sigma),
    ),
    # It has no parameter, so the slope is that of a shift.
    "std_normal": Density("mu:real", "-square(y - mu) / 2 - log(2 * pi()) / 2", stats.norm),
    "student_t": Density(
        "nu:positive mu:real sigma:positive",
        "-lbeta(nu / 2, 0.5) - log(sigma * sqrt(nu))"
        " - (nu + 1) / 2 * log1p(((y - mu) / sigma) ^ 2 / nu)",
        stats.t,
    ),
    "uniform": Density(
        "low:below high:above",
        "y >= low && y <= high ? -log(high - low) : negative_infinity()",
        lambda low, high: stats.uniform(low, high - low),
    ),
    "weibull": Density(
        "k:positive s:positive",
        "log(k / s) + (k - 1) * log(y / s) - pow(y / s, k)",
        lambda k, s: stats.weibull_min(k, 0, s),
    ),
}

CALLS = {
    "bernoulli": "bernoulli_lpmf(y | a)",
    "bernoulli_logit": "bernoulli_logit_lpmf(y | a)",
    "beta": "beta_lpdf(y | a, b)",
    "binomial": "binomial_lpmf(y | n, a)",
    "binomial_logit": "binomial_logit_lpmf(y | n, a)",
    "cauchy": "cauchy_lpdf(y | a, b)",
    "double_exponential": "double_exponential_lpdf(y | a, b)",
    "exponential": "exponential_lpdf(y | a)",
    "gamma": "gamma_lpdf(y | a, b)",
    "logistic": "logistic_lpdf(y | a, b)",
    "lognormal": "lognormal_lpdf(y | a, b)",
    "neg_binomial_2": "neg_binomial_2_lpmf(y | a, b)",
    "neg_binomial_2_log": "neg_binomial_2_log_lpmf(y | a, b)",
    "normal": "normal_lpdf(y | a, b)",
    "poisson": "poisson_lpmf(y | a)",
    "poisson_log": "poisson_log_lpmf(y | a)",
    "std_normal": "std_normal_lpdf(y - a)",
    "student_t": "student_t_lpdf(y | a, b, c)",
    "weibull": "weibull_lpdf(y | a, b)",
}
WRITTEN = {
    name: f"my_{name}({', '.join('abc'[: len(it.names)])})" for name, it in DENSITIES.items()
}
FUNCTIONS = [f"my_{name}({', '.join(it.names)}) = {it.text}" for name, it in DENSITIES.items()]
WRITTEN_MENU = Menu(WRITTEN.values(), before="\n".join(["data int n", *FUNCTIONS]))
CALLS_MENU = Menu(CALLS.values(), before="data int n")


def slopes(function, point, step=2e-4):
    """By differences of the fourth order."""

    def difference(shift):
        return function(point + shift) - function(point - shift)

    shifts = step * np.eye(len(point))[:, :, None]
    return [(8 * difference(shift) - difference(2 * shift)) / (12 * step) for shift in shifts]


def check(optimised, menu, expression, name):
    density, rng = DENSITIES[name], np.random.default_rng(list(name.encode()))
    parameters = density.draw(rng)
    y = density.scipy(*parameters).ppf(rng.uniform(0.03, 0.97, ROWS))
    expected = slopes(lambda moved: density.logpdf(y, moved), parameters)
    got = menu.at(optimised, expression, parameters.T, y=y, n=np.full(ROWS, TRIALS)).T
    np.testing.assert_allclose(got[0], density.logpdf(y, parameters), rtol=1e-12, atol=1e-13)
    np.testing.assert_allclose(got[1:], expected, rtol=1e-8, atol=1e-9)


@pytest.mark.parametrize("name", WRITTEN)
def test_a_density_that_is_written_agrees_with_scipy(optimised, name):
    check(optimised, WRITTEN_MENU, WRITTEN[name], name)


@pytest.mark.parametrize("name", CALLS)
def test_a_density_that_is_called_agrees_with_scipy(optimised, name):
    check(optimised, CALLS_MENU, CALLS[name], name)


@pytest.mark.parametrize(
    ("name", "y", "parameters", "lp"),
    [
        ("bernoulli", 1, [1], 0),
        ("bernoulli", 1, [0], -np.inf),
        ("bernoulli", 1, [1.5], np.nan),
        ("bernoulli", 2, [0.5], np.nan),
        ("beta", 0, [1, 2], np.log(2)),
        ("beta", 1, [2, 1], np.log(2)),
        ("beta", 1.5, [2, 1], np.nan),
        ("binomial", 0, [0], 0),
        ("binomial", TRIALS, [1], 0),
        ("binomial", 3, [0], -np.inf),
        ("binomial", TRIALS + 1, [0.5], np.nan),
        ("cauchy", 1e200, [0, 1], -np.log(np.pi) - 400 * np.log(10)),
        ("exponential", -1, [1], np.nan),
        ("gamma", 1, [-1, 1], np.nan),
        ("lognormal", 0, [0, 1], -np.inf),
        ("lognormal", -1, [0, 1], np.nan),
        ("normal", 0, [0, -1], np.nan),
        ("poisson", 0, [0], 0),
        ("poisson", 2, [0], -np.inf),
        ("poisson", 0, [-1], np.nan),
        ("poisson", 0.5, [1], np.nan),
        ("student_t", 0, [-1, 0, 1], np.nan),
        ("weibull", 0, [1, 2], -np.log(2)),
        ("weibull", -1, [2, 2], np.nan),
    ],
)
def test_a_density_that_is_called_knows_its_domain(optimised, name, y, parameters, lp):
    got = CALLS_MENU.at(optimised, CALLS[name], [parameters], is_fixed=True, y=[y], n=[TRIALS])
    np.testing.assert_allclose(got[0, 0], lp, rtol=1e-12)
