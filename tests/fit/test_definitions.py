"""clmath-sample finds a definition's posterior, whatever its units, with the default priors."""

import numpy as np
import pytest
from scipy import optimize, stats

from support.fits import assert_easy, assert_near_maximum, priors
from support.programs import run

pytestmark = [pytest.mark.long, pytest.mark.slow]
in_any_units = pytest.mark.parametrize("unit", [1e-6, 1e6])

ROWS = 300

QUANTILE = """
real<lower=0> sigma
r = (y - eta) / sigma
lp = log(0.16 / sigma) - r * (r < 0 ? -0.2 : 0.8)
"""

DECAY = """
real rate
real floor
real<lower=0> sigma
data real t
lp = normal_id_lpdf(y | floor + exp(eta - rate * sqrt(t)), sigma)
"""

MIXTURE = """
real other
real<lower=0> s1
real<lower=0> s2
real<lower=0, upper=1> p
lp = log_sum_exp(log(p) + normal_id_lpdf(y | eta, s1), log1m(p) + normal_id_lpdf(y | other, s2))
"""

COSINOR = """
real<lower=0> height, sigma
real phase
data real t
lp = normal_lpdf(y | eta + height * cos(2 * pi() * t / 24 - phase), sigma)
"""

# Only a start below the least y has a density.
SHIFTED = """
real<upper=0> minus_rate
lp = 2 * log(-minus_rate) + log(y - eta) + minus_rate * (y - eta)
"""


@pytest.fixture
def defined(model_of, tmp_path):
    def arguments(definition, formula, **columns):
        (tmp_path / "family").write_text(definition)
        return ["--family-file", tmp_path / "family", *model_of("", formula, **columns)[2:]]

    return arguments


@in_any_units
def test_a_quantile_regression_is_that_of_the_linear_program(draws_of, defined, rng, unit):
    year, arm = 1990.0 + np.arange(ROWS) % 31, np.arange(ROWS) // 31 % 2
    y = 100 + (year - 2005) * (1 - 2 * arm) + rng.standard_normal(ROWS)
    draws = draws_of(*defined(QUANTILE, "y ~ a*b", y=unit * y, a=year, b=arm), draws=400)
    columns = np.column_stack([year**0, year, arm, year * arm])
    dual = optimize.linprog(-y, A_eq=columns.T, b_eq=np.zeros(4), bounds=(-0.2, 0.8))
    names = ["alpha", "beta.1", "beta.2", "beta.3"]
    for name, value in zip(names, -unit * dual.eqlin.marginals, strict=True):
        assert abs(draws[name].mean() - value) < 0.6 * draws[name].std(), name
    assert draws["sigma"].mean() == pytest.approx(-unit * dual.fun / ROWS, rel=0.03)
    assert_easy(draws)
    assert "default priors" not in draws.warnings


@in_any_units
def test_a_non_linear_model_has_a_log_link_and_a_rate_of_any_size(draws_of, defined, rng, unit):
    t, x = rng.uniform(0, unit, ROWS), rng.standard_normal(ROWS)
    y = unit * (20 + 50 * np.exp(x / 3 - 4 * t / unit) + rng.standard_normal(ROWS))
    draws = draws_of(*defined(DECAY, "y ~ x", y=y, x=x, t=t**2), draws=400)
    assert draws["rate"].mean() == pytest.approx(4 / unit, rel=0.05)
    assert_near_maximum(
        draws,
        lambda v: stats.norm.logpdf(y, v[3] + np.exp(v[0] + v[1] * x - v[2] * t), v[4]),
        ["alpha", "beta.1", "rate", "floor", "sigma"],
    )
    assert_easy(draws)


@in_any_units
def test_a_mixtures_components_part(draws_of, defined, rng, unit):
    y = unit * (50 + 5 * (np.arange(ROWS) < 100) + rng.standard_normal(ROWS))
    draws = draws_of(*defined(MIXTURE, "y ~ 1", y=y), *priors("p=beta(2,2)"), draws=400)
    means = sorted(draws[name].mean() / unit for name in ("alpha", "other"))
    assert means == pytest.approx([50, 55], abs=0.3)
    assert_near_maximum(
        draws,
        lambda v: np.log(
            v[4] * stats.norm.pdf(y, v[0], v[2]) + (1 - v[4]) * stats.norm.pdf(y, v[1], v[3])
        ),
        ["alpha", "other", "s1", "s2", "p"],
    )
    assert_easy(draws)


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("real<lower=0> s; lp = normal_lpdf(y | eta, s)", "do not determine beta.1 'x', beta.2"),
        (QUANTILE, "default priors"),  # kinks have no curvature by which to tell an alias
    ],
    ids=["smooth", "with a kink"],
)
def test_groups_and_aliases_need_no_known_units(draws_of, defined, rng, text, warning):
    x, g, u = rng.standard_normal(ROWS), np.arange(ROWS) % 30, np.linspace(-2, 2, 30)
    y = 1e6 * (50 * x + u[g] + rng.standard_normal(ROWS))
    arguments = defined(text, "y ~ x + twin + (1 | g)", y=y, x=x, twin=2 * x, g=g)
    draws = draws_of(*arguments, "--chains", 2, warmup=200, draws=300)
    assert (draws["beta.1"] + 2 * draws["beta.2"]).mean() == pytest.approx(5e7, rel=0.005)
    assert abs(draws["sd.1"].mean() - 1e6 * u.std()) < 2 * draws["sd.1"].std() < 5e5
    assert warning in draws.warnings


def test_of_equal_modes_the_nearest_to_zero_is_taken(draws_of, defined, rng):
    t = rng.uniform(0, 24, ROWS)
    y = 5 + 2 * np.cos(2 * np.pi * t / 24 - 1) + rng.normal(0, 0.5, ROWS)
    draws = draws_of(*defined(COSINOR, "y ~ 1", y=y, t=t), warmup=200, draws=200)
    assert abs(draws["phase"].mean() - 1) < 4 * draws["phase"].std() < 0.2


def test_a_start_is_found_within_a_domain(draws_of, defined, rng):
    y = 1e4 + rng.gamma(2, 50, ROWS)
    draws = draws_of(*defined(SHIFTED, "y ~ 1", y=y), "--adapt-delta", 0.95, draws=500)
    # Under a flat prior the rate is a gamma, and integrates out.
    shift = y.min() - np.linspace(1e-3, 40, 4000)
    gaps = y[:, None] - shift
    density = np.log(gaps).sum(axis=0) - (2 * ROWS + 1) * np.log(gaps.sum(axis=0))
    mean = np.average(shift, weights=np.exp(density - density.max()))
    assert abs(draws["alpha"].mean() - mean) < 0.2 * draws["alpha"].std()


def test_a_row_without_a_density_at_any_start_is_named(daemon, defined, rng):
    y, x, t = rng.random((3, ROWS))
    t[16] = -1
    refused = run(
        "clmath-sample", "--socket", daemon.socket, *defined(DECAY, "y ~ x", y=y, x=x, t=t)
    )
    assert refused.returncode == 1
    assert "NaN or +inf in row 17" in refused.stderr
