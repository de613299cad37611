"""clmath-sample with several predictors, and with the families' further data."""

import numpy as np
import pytest
from scipy import special, stats

from support.fits import assert_easy, assert_near_maximum, priors
from support.posteriors import Posterior
from support.programs import run
from support.text import assert_fails

pytestmark = [pytest.mark.long, pytest.mark.on_host, pytest.mark.slow]

ROWS = 400
YEAR = 1990.0 + np.arange(ROWS) % 31
ARM = np.arange(ROWS) // 31 % 2
TIME = (YEAR - 2005) / 9


def lines_of(draws):
    return {line.split()[0]: line for line in draws.printed.splitlines() if line}


@pytest.mark.parametrize("unit", [1e-6, 1e6])
def test_no_default_erases_an_effect_on_sigma(draws_of, model_of, rng, unit):
    z, o = rng.standard_normal(ROWS), rng.normal(20, 0.3, ROWS)
    y = unit * (50 + z + np.exp(TIME * (1 - 2 * ARM) + o - 20) * rng.standard_normal(ROWS))
    arguments = model_of("normal_id", "y ~ z", y=y, z=z, a=YEAR, b=ARM, o=o)
    draws = draws_of(*arguments, "--formula", "sigma ~ a*b + offset(o)", draws=400)
    columns = np.column_stack([YEAR**0, YEAR, ARM, YEAR * ARM])
    assert_near_maximum(
        draws,
        lambda v: stats.norm.logpdf(y, v[0] + v[1] * z, np.exp(o + columns @ v[2:])),
        ["alpha", "beta.1", "sigma_alpha", "sigma_beta.1", "sigma_beta.2", "sigma_beta.3"],
    )
    assert_easy(draws)
    assert "default priors" not in draws.warnings
    assert "sigma ~ a:b" in lines_of(draws)["sigma_beta.3"]


def test_each_predictor_has_its_own_aliases_labels_and_priors(draws_of, model_of, rng):
    a, g = rng.standard_normal(ROWS), np.arange(ROWS) % 8
    y = a + np.exp(a / 2 + (g - 3.5) / 4) * rng.standard_normal(ROWS)
    arguments = model_of("normal_id", "y ~ a", y=y, a=a, twin=2 * a, b=ARM, g=g)
    arguments += ["--formula", "sigma ~ b + a + twin + (1 | g)"]
    draws = draws_of(*arguments, *priors("sigma_beta.1=normal(0.3,0.001)"), draws=400)
    lines = lines_of(draws)
    assert [name for name in lines if "(aliased)" in lines[name]] == [
        "sigma_beta.2",
        "sigma_beta.3",
    ]
    assert draws["sigma_beta.1"].mean() == pytest.approx(0.3, abs=0.001)
    assert (draws["sigma_beta.2"] + 2 * draws["sigma_beta.3"]).mean() == pytest.approx(0.5, abs=0.1)
    assert draws["sd.1"].mean() == pytest.approx(0.7, abs=0.2)
    labels = {"beta.1": "  a  ", "sd.1": "sigma ~ g ", "u.1.2": "sigma ~ g[1]"}
    assert all(label in lines[name] for name, label in labels.items())
    assert_easy(draws, leapfrogs=24)


def test_levels_of_one_or_two_rows_may_vary_in_mean_and_in_spread(draws_of, model_of, rng):
    g = np.arange(100) % 60
    y = rng.normal(0, 0.5, 60)[g] + rng.standard_normal(100)
    arguments = model_of("normal_id", "y ~ 1 + (1 | g)", y=y, g=g)
    draws = draws_of(*arguments, "--formula", "sigma ~ (1 | g)", draws=400)
    for name, value in {"alpha": y.mean(), "sigma_alpha": 0, "sd.1": 0.5, "sd.2": 0}.items():
        assert abs(draws[name].mean() - value) < 3 * draws[name].std() < 1, name
    assert draws["n_leapfrog__"].mean() < 32


def test_an_exact_fit_is_named_also_where_sigma_has_a_predictor(daemon, model_of, rng):
    a = rng.standard_normal(ROWS)
    arguments = [*model_of("normal_id", "y ~ a", y=3 + 2 * a, a=a), "--formula", "sigma ~ a"]
    refused = run("clmath-sample", "--socket", daemon.socket, *arguments)
    assert refused.returncode == 1
    assert "sigma runs off to 0" in refused.stderr


@pytest.mark.parametrize(("family", "spread"), [("normal_id", "sigma"), ("weibull_log", "shape")])
@pytest.mark.parametrize(("lone", "cause"), [(2, "f[2] has one row"), (-1, "perhaps a level")])
def test_a_level_of_one_row_has_no_spread_of_its_own(
    daemon, model_of, rng, family, spread, lone, cause
):
    arguments = model_of(family, "y ~ factor(f)", y=rng.gamma(5, 10, ROWS), f=[lone, *ARM[1:]])
    arguments += ["--formula", f"{spread} ~ factor(f)"]
    refused = run("clmath-sample", "--socket", daemon.socket, *arguments)
    assert_fails(refused, 1, f"{spread} runs off in rows", cause)


def test_spreads_may_differ_by_many_orders(draws_of, model_of, rng):
    y = 50 + np.where(ARM, 1e-7, 1) * rng.standard_normal(ROWS)
    draws = draws_of(*model_of("normal_id", "y ~ a", y=y, a=ARM), "--formula", "sigma ~ a")
    ratio = y[ARM == 1].std() / y[ARM == 0].std()
    assert draws["sigma_beta.1"].mean() == pytest.approx(np.log(ratio), abs=0.02)
    assert_easy(draws)


def test_a_level_without_zeros_is_bounded_by_its_prior_alone(draws_of, model_of, rng):
    rare = np.arange(ROWS) < 12
    y = rng.gamma(2, 1e6, ROWS) * (rare | (rng.random(ROWS) < 0.5))
    arguments = [*model_of("hurdle_gamma_log", "y ~ 1", y=y, rare=rare), "--formula", "hu ~ rare"]
    draws = draws_of(*arguments, *priors("hu_alpha=normal(0,0.001)", "hu_beta=normal(0,30)"))
    beta = np.linspace(-200, 10, 4001)
    density = special.expit(-beta) ** 12 * stats.norm.pdf(beta, 0, 30)
    mean = np.average(beta, weights=density)
    sd = np.average((beta - mean) ** 2, weights=density) ** 0.5
    Posterior.exact(["hu_beta.1"], [mean], [sd]).check(draws)
    assert_easy(draws)


def test_studies_that_agree_by_chance_keep_their_standard_errors(draws_of, model_of):
    y, s = np.array([0.100, 0.101, 0.102]), np.array([0.5, 0.4, 0.6])
    draws = draws_of(*model_of("normal_id", "y | se(s) ~ 1", y=y, s=s))
    Posterior.exact(["alpha"], [np.average(y, weights=s**-2)], [np.sum(s**-2) ** -0.5]).check(draws)
