"""The manual's page on definitions: its examples are fitted, and its functions are those tested."""

import re

import numpy as np
import pytest
from scipy import optimize, special, stats

from reference.functions import FUNCTIONS
from support.manual import Terminal, example
from support.posteriors import read_draws
from support.programs import DATA, ROOT

pytestmark = pytest.mark.tools

PAGE = "docs/definitions.md"
VISITS = np.genfromtxt(DATA / "randhie.csv", delimiter=",", names=True)
Y, COINS, LIMITED, DISEASE = (VISITS[it] for it in ("mdvis", "lncoins", "physlm", "disea"))


def quantile(alpha, beta, sigma):
    kappa = np.sqrt(0.9 / 0.1)
    return stats.laplace_asymmetric.logpdf(Y, kappa, alpha + beta * DISEASE, sigma / 0.3)


def additive(alpha, beta, rise_alpha, rise_beta, phi):
    mean = np.exp(alpha + beta * COINS) + np.exp(rise_alpha + rise_beta * LIMITED) * DISEASE
    return stats.nbinom.logpmf(Y, phi, phi / (phi + mean))


def mixture(alpha, beta, frequent_alpha, frequent_beta, gap):
    share = special.expit(frequent_alpha + frequent_beta * DISEASE)
    rare, frequent = (stats.poisson.pmf(Y, np.exp(alpha + beta * COINS + it)) for it in (0, gap))
    return np.log(share * frequent + (1 - share) * rare)


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.parametrize(
    ("density", "names"),
    [
        (quantile, "alpha beta.1 sigma"),
        (additive, "alpha beta.1 rise_alpha rise_beta.1 phi"),
        (mixture, "alpha beta.1 frequent_alpha frequent_beta.1 gap"),
    ],
)
def test_an_examples_posterior_lies_around_scipys_best_fit(daemon, tmp_path, density, names):
    terminal = Terminal(tmp_path, daemon)
    script = example(PAGE, f"{density.__name__}.def").rstrip()
    terminal.run(script + " --chains 2 --warmup 200 --draws 200 --seed 1 --output fit")
    saved = read_draws(tmp_path / "fit")
    draws = np.array([saved[name].ravel() for name in names.split()])
    mean, sd = draws.mean(axis=1), draws.std(axis=1)

    def loss(z):
        return -density(*(mean + sd * z)).sum()

    best = optimize.minimize(loss, np.ones(len(mean)), method="Nelder-Mead")
    assert best.success
    assert abs(best.x).max() < 1
    # On average, a draw falls short of the best fit by a half for each parameter.
    shortfall = np.mean([-density(*draw).sum() for draw in draws.T]) - best.fun
    assert shortfall == pytest.approx(len(mean) / 2, rel=0.4)


def test_the_table_of_functions_has_those_that_are_tested():
    table = (ROOT / PAGE).read_text().partition("| Kind | Functions |")[2].partition("\n\n")[0]
    tested = set(re.findall(r"(\w+)\(", " ".join(FUNCTIONS)))
    of_edges = {"positive_infinity", "negative_infinity", "not_a_number", "is_inf", "is_nan"}
    assert set(re.findall(r"`(\w+)", table)) == tested | of_edges
