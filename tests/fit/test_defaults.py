"""The default priors leave alone what the data determine, and own up to what they decide."""

import re

import numpy as np
import pytest
from scipy import optimize, special

from support.families import FAMILIES
from support.fits import assert_easy, priors
from support.posteriors import Posterior, flat_regression
from support.programs import run

pytestmark = [pytest.mark.long, pytest.mark.on_host, pytest.mark.slow]

ROWS = 300
YEAR = 1990.0 + np.arange(ROWS) % 31
ARM = np.arange(ROWS) // 31 % 2
TIME = (YEAR - 2005) / 9


def named(draws, phrase):
    """The parameters in the warning that has this phrase."""
    lines = [line for line in draws.warnings.splitlines() if phrase in line]
    return re.findall(r"\b(?:alpha|beta|cuts|sd|phi|nu|sigma|shape)(?:\.\d+)*", " ".join(lines))


def marked(draws):
    return [line.split()[0] for line in draws.printed.splitlines() if "(aliased)" in line]


# The columns, and a predictor of about unit size that needs huge coefficients.
HIDDEN_EFFECTS = {
    "an interaction": lambda z: ([YEAR, ARM, YEAR * ARM], TIME * (1 - 2 * ARM)),
    "a square": lambda z: ([YEAR, YEAR**2, z[0]], TIME**2 - 1),
    "a cube": lambda z: ([YEAR, YEAR**2, YEAR**3], TIME**3 / 2),
    "nearly equal": lambda z: ([z[0], z[0] + 1e-7 * z[1], z[2]], z[1]),
    "nearly a sum": lambda z: ([z[0], 1e6 * z[1], z[0] + z[1] + 1e-3 * z[2]], z[2]),
    "no effect at all": lambda z: ([z[0], z[0] + 1e-4 * z[1], z[2]], 0 * z[1]),
}


@pytest.mark.parametrize("kind", HIDDEN_EFFECTS)
def test_columns_that_others_nearly_explain_get_least_squares(draws_of, model_of, rng, kind):
    (a, b, c), eta = HIDDEN_EFFECTS[kind](rng.standard_normal((3, ROWS)))
    y = 10 * eta + rng.standard_normal(ROWS)
    draws = draws_of(*model_of("normal_id", "y ~ a + b + c", y=y, a=a, b=b, c=c))
    flat_regression(y, np.column_stack([a, b, c])).check(draws)
    assert (draws.warnings, marked(draws)) == ("", [])


@pytest.mark.parametrize("formula", ["y ~ a*b", "y ~ 0 + a*b + one + offset(o)"])
@pytest.mark.parametrize("family", FAMILIES.values(), ids=str)
def test_every_family_has_the_interaction_that_flat_priors_give(
    draws_of, model_of, rng, family, formula
):
    if family.has_classes and "one" in formula:
        formula = "y ~ a*b + (1 | g)"
    eta, others = TIME * (1 - 2 * ARM), dict(family.parameters)
    columns = {"a": YEAR, "b": ARM, "one": YEAR**0, "o": rng.normal(0, 0.3, ROWS)}
    columns |= {"g": np.arange(ROWS) % 20, "w": rng.uniform(2, 6, ROWS)}
    if family.has_trials:
        others["trials"] = columns["n"] = np.full(ROWS, 5)
    if family.has_cuts:
        others["cuts"] = np.array([-1.0, 1.0])
    y = family.draw(rng, np.outer(eta, [0, 1, -0.5]) if family.by_class else eta, **others)
    arguments = [*model_of(family.name, formula, y=y, **columns), "--chains", 2]
    location = [] if "one" in formula else ["cuts=flat" if family.has_cuts else "alpha=flat"]
    usual = draws_of(*arguments, warmup=100, draws=400)
    flat = draws_of(*arguments, *priors("beta=flat", *location), warmup=100, draws=400)
    for name in (name for name in flat if name.startswith("beta") and flat[name].any()):
        assert abs(usual[name].mean() - flat[name].mean()) < 0.25 * flat[name].std(), name
        assert usual[name].std() == pytest.approx(flat[name].std(), rel=0.2), name
    assert not [name for name in named(usual, "default priors") if name.startswith("beta")]


FAR_FROM_THE_USUAL_SCALE = {
    "a few huge values make the sd": lambda z: (np.exp(3 * z), 1, np.exp(3 * z) - 1),
    "a very strong effect": lambda z: (z, 20, 25 * z),
    "very rare events": lambda z: (z, 10**5, z / 2 - 14),
}


@pytest.mark.parametrize("kind", FAR_FROM_THE_USUAL_SCALE)
def test_a_clear_estimate_is_left_alone_however_large(draws_of, model_of, rng, kind):
    x, trials, eta = FAR_FROM_THE_USUAL_SCALE[kind](rng.standard_normal(2000))
    n = np.full(len(x), trials)
    y = rng.binomial(n, special.expit(eta))
    design = np.column_stack([x**0, x])
    best = optimize.root(
        lambda theta: design.T @ (y - n * special.expit(design @ theta)),
        np.polyfit(x, eta, 1)[::-1],
    )
    arguments = model_of("binomial_logit", "y ~ x", y=y, x=x, n=n)
    draws = draws_of(*arguments, "--chains", 2, warmup=100, draws=500)
    for name, value in zip(["alpha", "beta.1"], best.x, strict=True):
        assert abs(draws[name].mean() - value) < 0.25 * draws[name].std(), name
    assert not named(draws, "default priors")


@pytest.mark.parametrize("family", ["poisson_log", "binomial_logit"])
def test_a_table_with_a_coefficient_for_each_cell_keeps_its_interaction(draws_of, model_of, family):
    y, n = np.array([300, 330, 400, 390]), np.full(4, 1000)
    columns = {"y": y, "a": np.array([2019, 2020, 2019, 2020]), "b": np.array([0, 0, 1, 1])}
    eta, variance = np.log(y), 1 / y
    if family == "binomial_logit":
        eta, variance, columns["n"] = eta - np.log(n - y), variance + 1 / (n - y), n
    draws = draws_of(*model_of(family, "y ~ a*b", **columns))
    assert draws["beta.3"].mean() == pytest.approx(eta @ [1, -1, -1, 1], abs=0.02)
    assert draws["beta.3"].std() == pytest.approx(np.sqrt(variance.sum()), rel=0.1)
    assert draws.warnings == ""


def test_groups_that_differ_widely_keep_their_sd(draws_of, model_of, rng):
    u, g = np.linspace(-8, 8, 20), np.arange(ROWS) % 20
    y = rng.poisson(np.exp(10 + u[g]))
    draws = draws_of(*model_of("poisson_log", "y ~ 1 + (1 | g)", y=y, g=g))
    assert np.median(draws["sd.1"]) == pytest.approx(u.std(ddof=1), rel=0.06)
    assert not named(draws, "default priors")


def test_groups_of_only_zeros_or_ones_keep_the_usual_prior(draws_of, model_of):
    g = np.arange(ROWS) % 20
    draws = draws_of(*model_of("bernoulli_logit", "y ~ 1 + (1 | g)", y=g % 2, g=g), draws=300)
    assert "sd=exponential(1)" in draws.printed
    assert "sd.1" in named(draws, "default priors")


def test_an_offset_may_spread_the_rows_more_than_the_response(draws_of, model_of, rng):
    y, o = rng.standard_normal(ROWS), 100 * rng.standard_normal(ROWS)
    draws = draws_of(*model_of("normal_id", "y ~ 1 + offset(o)", y=y, o=o))
    assert draws["sigma"].mean() == pytest.approx(np.std(y - o), rel=0.02)


def test_a_large_shape_from_few_rows_is_not_blamed_on_its_prior(draws_of, model_of, rng):
    x = rng.standard_normal(30)
    draws = draws_of(*model_of("gamma_log", "y ~ x", y=rng.gamma(200, np.exp(x)), x=x))
    assert draws.warnings == ""


SEPARATED = {
    "by a column": ("bernoulli_logit", "y ~ a + z", lambda z, g: z > 0, ["beta.2"]),
    "a level of zeros": ("poisson_log", "y ~ factor(g)", lambda z, g: 3 * (g != 2), ["beta.2"]),
    "the reference has only zeros": (
        "poisson_log",
        "y ~ factor(g)",
        lambda z, g: 3 * (g != 0),
        ["alpha", "beta.1", "beta.2", "beta.3"],
    ),
}


@pytest.mark.parametrize("kind", SEPARATED)
def test_separation_is_tamed_and_its_parameters_are_named(draws_of, model_of, rng, kind):
    family, formula, response, expected = SEPARATED[kind]
    (a, z), g = rng.standard_normal((2, ROWS)), np.arange(ROWS) % 4
    draws = draws_of(*model_of(family, formula, y=response(z, g), a=a, z=z, g=g))
    assert named(draws, "default priors") == expected
    assert all(abs(draws[name]).max() < 50 for name in expected)
    assert "R-hat" not in draws.warnings


def small_levels():
    """Of its 60 levels, about a third have only zeros or only ones."""
    rng = np.random.default_rng(2)
    g, x = (60 * rng.random(600) ** 2.5).astype(int), rng.normal(size=600).round(3)
    eta = 0.5 * x + rng.normal(0, 1, 60)[g]
    return {"g": g, "x": x, "y": eta + rng.normal(size=600) > 0.5}


@pytest.mark.parametrize("family", ["bernoulli_probit", "poisson_log", "ordered_logistic"])
def test_levels_with_only_zeros_or_ones_keep_the_trees_short(draws_of, model_of, family):
    model = model_of(family, "y ~ x + factor(g)", **small_levels())
    assert_easy(draws_of(*model, warmup=200, draws=100), leapfrogs=20)


def test_the_slope_of_a_level_with_only_zeros_keeps_its_prior(draws_of, model_of):
    data = small_levels()
    assert data["y"][data["g"] == 52].tolist() == [0, 0, 0]
    draws = draws_of(
        *model_of("bernoulli_logit", "y ~ x * factor(g)", **data), warmup=100, draws=50
    )
    assert abs(draws["beta.112"]).max() < 500


@pytest.mark.parametrize(
    ("family", "prior"),
    [("bernoulli_logit", "beta.31=normal(0,17)"), ("poisson_log", "beta.39=normal(0,13)")],
)
def test_a_slope_on_a_plateau_keeps_its_prior(draws_of, model_of, tmp_path, family, prior):
    rng = np.random.default_rng(4)
    g, x = (25 * rng.random(250) ** 2.5).astype(int), rng.normal(size=250).round(3)
    y = 0.5 * x + rng.normal(0, 1, 25)[g] + rng.normal(size=250) > 0.5
    model = model_of(family, "y ~ x * factor(g)", y=y, x=x, g=g)
    draws_of(*model, "--chains", 1, warmup=0, draws=4)
    assert prior in next(tmp_path.glob("*/chain*.csv")).read_text()


def test_a_prior_that_the_user_chose_is_not_blamed(draws_of, model_of, rng):
    z = rng.standard_normal(ROWS)
    arguments = model_of("bernoulli_logit", "y ~ z", y=z > 0, z=z)
    assert draws_of(*arguments, *priors("beta=normal(0,3)")).warnings == ""


@pytest.mark.parametrize("columns", [28, 29, 60])
def test_about_as_many_columns_as_rows_or_more_keep_the_usual_scale(
    draws_of, model_of, rng, columns
):
    x = {f"x{k}": rng.standard_normal(30) for k in range(columns)}
    draws = draws_of(*model_of("bernoulli_logit", "y ~ .", y=np.arange(30) % 2, **x), draws=300)
    assert np.median([draws[f"beta.{k + 1}"].std() for k in range(columns)]) < 4
    assert re.search(r"priors decide.* and \d+ more|and \d+ more.*priors decide", draws.warnings)
    assert not draws["divergent__"].any()


ALIASES = {
    "y ~ a + zero": ["beta.2"],
    "y ~ a + z + tenfold": ["beta.1", "beta.3"],
    "y ~ a + z + other + total + year": ["beta.1", "beta.2", "beta.4"],
    "y ~ a + seven": ["alpha", "beta.2"],
    "y ~ 0 + a + seven": [],
    "y ~ year + age + a": ["alpha", "beta.1", "beta.2"],
    "y ~ a + weightless": ["beta.2"],
}


@pytest.mark.parametrize("family", ["normal_id", "bernoulli_logit"])
@pytest.mark.parametrize("formula", ALIASES)
def test_columns_that_say_nothing_are_marked_and_named(draws_of, model_of, rng, family, formula):
    a, z, other = np.round(rng.normal(170, 9, (3, ROWS)), 1)
    w = (np.arange(ROWS) % 9 > 0) * 1.0
    columns = {"a": a, "z": z, "other": other, "zero": 0 * a, "seven": 7 + 0 * a, "w": w}
    columns |= {"tenfold": np.round(10 * a), "total": np.round(a + z, 1), "weightless": 1 - w}
    columns |= {"year": YEAR, "age": 2030 - YEAR, "y": rng.integers(0, 2, ROWS)}
    draws = draws_of(*model_of(family, formula, **columns), "--chains", 1, warmup=50, draws=50)
    assert marked(draws) == named(draws, "do not determine") == ALIASES[formula]


def test_a_repeated_column_does_not_hide_an_effect_elsewhere(draws_of, model_of, rng):
    y = 10 * TIME**2 + rng.standard_normal(ROWS)
    draws = draws_of(*model_of("normal_id", "y ~ a + b + c", y=y, a=YEAR, b=2 * YEAR, c=YEAR**2))
    assert (marked(draws), "'a', beta.2 'b'" in draws.warnings) == (["beta.1", "beta.2"], True)
    merged = {**draws, "beta.1": draws["beta.1"] + 2 * draws["beta.2"], "beta.2": draws["beta.3"]}
    flat_regression(y, np.column_stack([YEAR, YEAR**2])).check(merged)


@pytest.mark.parametrize("levels", ["0,1,2,3", "-1,0,1,2,3", "1,2,3,4", "0,1,1.5,2,3,4"])
def test_a_class_without_rows_does_not_diverge(draws_of, model_of, rng, levels):
    x = rng.standard_normal(120)
    y = 1 + np.digitize(x + rng.logistic(size=120), [-1, 0.5])
    draws = draws_of(*model_of("ordered_logistic", "y ~ x", y=y, x=x), f"--levels={levels}")
    assert_easy(draws)
    outer = "cuts.3" if levels == "1,2,3,4" else "cuts.1"
    assert outer in named(draws, "default priors")
    assert "beta.1" not in named(draws, "default priors")


@pytest.mark.parametrize("family", ["poisson_log", "binomial_logit"])
def test_huge_counts_have_their_narrow_posterior(draws_of, model_of, rng, family):
    x = np.round(rng.standard_normal(50), 2)
    if family == "poisson_log":
        truth, trials = np.array([30, 0.5]), {}
        mean = variance = np.exp(30 + x / 2)
    else:
        truth, trials = np.array([-1, 0.5]), {"n": np.full(50, 1e14)}
        mean = 1e14 * special.expit(x / 2 - 1)
        variance = mean * (1 - mean / 1e14)
    y = np.round(rng.normal(mean, np.sqrt(variance)))
    design = np.column_stack([x**0, x])
    covariance = np.linalg.inv(design.T * variance @ design)
    mode = truth + covariance @ design.T @ (y - mean)
    draws = draws_of(*model_of(family, "y ~ x", y=y, x=x, **trials))
    Posterior.exact(["alpha", "beta.1"], mode, np.sqrt(np.diag(covariance))).check(draws)
    assert_easy(draws, leapfrogs=8)


def test_a_log_density_without_digits_is_refused_at_once(daemon, model_of, rng):
    arguments = model_of("poisson_log", "y ~ 1", y=np.round(rng.uniform(0, 4e15, ROWS)))
    refused = run("clmath-sample", "--socket", daemon.socket, *arguments)
    assert refused.returncode == 1
    assert "too large for doubles" in refused.stderr
