"""clmath-sample reaches posteriors that are known, and takes few gradients to do so."""

import re

import numpy as np
import pytest
from scipy import stats

from support.cases import simulate
from support.families import FAMILIES
from support.fits import assert_easy, priors
from support.mixed import exact_posterior
from support.posteriors import POSTERIORS, Posterior, effective_size, flat_regression
from support.programs import run

pytestmark = [pytest.mark.long, pytest.mark.on_host]


@pytest.mark.parametrize("reference", POSTERIORS.values(), ids=POSTERIORS)
def test_a_reference_posterior_is_reached(draws_of, reference):
    draws = draws_of(*reference.arguments())
    reference.check(draws)
    assert_easy(draws)


AWKWARD_COLUMNS = {
    "wild scales": lambda z: z * [1e-9, 1e12, 3] + [0, 5e12, 1.7e9],
    "powers of the year": lambda z: (2000 + 5 * z[:, :1]) ** [1, 2, 3],
    "nearly equal": lambda z: z[:, :1] + z * [0, 1e-7, 1e-4],
}


@pytest.mark.parametrize("y_unit", [1e-8, 1e9])
@pytest.mark.parametrize("kind", AWKWARD_COLUMNS)
@pytest.mark.slow
def test_awkward_columns_are_as_easy_as_any(draws_of, model_of, rng, kind, y_unit):
    z = rng.standard_normal((200, 3))
    x, y = AWKWARD_COLUMNS[kind](z), y_unit * (1000 + 30 * z[:, 0] + rng.standard_normal(200))
    arguments = model_of("normal_id", "y ~ .", y=y, a=x[:, 0], b=x[:, 1], c=x[:, 2])
    draws = draws_of(*arguments, *priors("alpha=flat", "beta=flat", "sigma=flat"))
    flat_regression(y, x).check(draws)
    assert_easy(draws, leapfrogs=8)


def test_default_priors_follow_the_scale_of_the_data(draws_of, model_of, rng):
    z = rng.standard_normal((2000, 3))
    x, y = AWKWARD_COLUMNS["wild scales"](z), 1e7 * (50 + z.sum(axis=1) + rng.standard_normal(2000))
    draws = draws_of(*model_of("normal_id", "y ~ .", y=y, a=x[:, 0], b=x[:, 1], c=x[:, 2]))
    flat_regression(y, x).check(draws)


@pytest.mark.parametrize(
    ("counts", "sd", "weight"),
    [
        pytest.param([3] * 60, 0.7, 1, id="a few rows a level"),
        pytest.param([3] * 60, 0, 1, id="no differences between levels"),
        pytest.param([1, 1, 1, 2, 5] * 20 + [200] * 3, 1, 1, id="uneven levels"),
        pytest.param([10] * 50, 0.7, 10_000, id="the weight of 5 million rows in 50 levels"),
    ],
)
@pytest.mark.slow
def test_a_varying_intercept_is_right_and_easy(draws_of, model_of, rng, counts, sd, weight):
    g = np.repeat(np.arange(len(counts)), counts)
    x = np.column_stack([rng.standard_normal(len(g)), rng.standard_normal(len(counts))[g]])
    y = 3 + x.sum(axis=1) + rng.normal(0, sd, len(counts))[g] + rng.standard_normal(len(g))
    columns = {"y": y, "a": x[:, 0], "b": x[:, 1], "g": g, "w": np.full(len(g), weight)}
    draws = draws_of(
        *model_of("normal_id", "y ~ a + b + (1 | g)", **columns),
        *priors("alpha=flat", "beta=flat", "sigma=exponential(1)", "sd=exponential(1)"),
    )
    exact_posterior(y, x, [(g, 1)], weight).check(draws)
    assert_easy(draws)


@pytest.mark.parametrize("sd", [10, 1e4])
@pytest.mark.slow
def test_levels_that_differ_far_more_than_their_rows_are_easy(draws_of, model_of, rng, sd):
    g = np.arange(120) % 12
    y = rng.normal(0, sd, 12)[g] + rng.standard_normal(120)
    draws = draws_of(*model_of("normal_id", "y ~ (1 | g)", y=y, g=g), *priors("sigma=flat"))
    within = y - y.reshape(-1, 12).mean(axis=0)[g]
    variance = stats.invgamma((120 - 12 - 1) / 2, scale=np.sum(within**2) / 2)
    assert_follows(draws["sigma"] ** 2, variance)
    assert min(effective_size(draws[name]) for name in ("alpha", "sigma", "sd.1")) > 1000
    assert_easy(draws)


@pytest.mark.parametrize("weight", [1, 10_000])
@pytest.mark.parametrize("kind", ["crossed", "nested", "slope"])
@pytest.mark.slow
def test_two_group_terms_are_right_and_easy(draws_of, model_of, rng, kind, weight):
    h, a = np.arange(600) % 60, rng.normal(1, 1, 600)
    g = {"crossed": rng.permutation(600) % 20, "nested": h // 3, "slope": h}[kind]
    z, formula = (a, "(0 + a | h)") if kind == "slope" else (1, "(1 | h)")
    y = a + rng.standard_normal(60)[g] + z * rng.normal(0, 0.7, 60)[h] + rng.standard_normal(600)
    columns = {"y": y, "a": a, "g": g, "h": h, "w": np.full(600, weight)}
    draws = draws_of(
        *model_of("normal_id", f"y ~ a + (1 | g) + {formula}", **columns),
        *priors("alpha=flat", "beta=flat", "sigma=exponential(1)", "sd=exponential(1)"),
    )
    exact_posterior(y, a[:, None], [(g, 1), (h, z)], weight).check(draws)
    assert_easy(draws, leapfrogs=24)


@pytest.mark.parametrize("family", FAMILIES.values(), ids=str)
def test_every_family_finds_the_values_that_made_its_data(draws_of, model_of, rng, family):
    truth = simulate(family, rng, 600, 3, classes=3, offset=not family.by_class, groups=[30]).inputs
    names = {"y": "y", "g": "level.1", "o": "offset", "n": "trials"}
    columns = {column: truth[name] for column, name in names.items() if name in truth}
    columns |= dict(zip("abc", truth["x"].T, strict=True))
    formula = "y ~ a + b + c + (1 | g)" + " + offset(o)" * ("o" in columns)
    draws = draws_of(*model_of(family.name, formula, **columns), "--chains", 2, draws=300)

    for block in {"alpha", "beta", "cuts", *family.parameters} & truth.keys():
        values = np.asarray(truth[block])
        values = values - values[..., :1] if family.by_class else values
        for index, value in np.ndenumerate(values):
            got = draws[".".join([block, *(str(i + 1) for i in index)])]
            assert abs(got.mean() - value) <= 4 * got.std(), (block, index)
    assert effective_size(draws["sd.1"]) > 150
    assert_easy(draws, leapfrogs=24)


def assert_follows(values, distribution):
    for share in (0.05, 0.25, 0.5, 0.75, 0.95):
        below = (values < distribution.ppf(share)).astype(float)
        error = np.sqrt(share * (1 - share) / effective_size(below))
        assert abs(below.mean() - share) < 4.5 * error < 0.1, share


@pytest.fixture
def no_information(model_of, rng):
    columns = dict(zip("abc", rng.standard_normal((3, 8)), strict=True))
    return lambda family, formula: model_of(
        family, formula, y=np.arange(8) % 3 + 1, g=np.arange(8) % 2, w=np.full(8, 1e-30), **columns
    )


@pytest.mark.slow
def test_without_information_the_posterior_is_the_prior(draws_of, no_information):
    expected = {
        "alpha=normal(3, 0.5)": stats.norm(3, 0.5),
        "beta.1=student_t(4, -1, 20)": stats.t(4, -1, 20),
        "beta.2=cauchy(2, 0.1)": stats.cauchy(2, 0.1),
        "beta.3=exponential(4)": stats.expon(scale=1 / 4),
        "sigma=normal(0, 7)": stats.halfnorm(scale=7),
        "nu=gamma(3, 0.2)": stats.gamma(3, scale=5),
        "sd.1=gamma(5, 2)": stats.gamma(5, scale=1 / 2),
    }
    arguments = no_information("student_t_id", "y ~ a + b + c + (1 | g)")
    draws = draws_of(*arguments, *priors(*expected), "--chains", 8, draws=1500)
    for choice, distribution in expected.items():
        assert_follows(draws[choice.split("=")[0]], distribution)
    assert_follows(draws["u.1.2"] / draws["sd.1"], stats.norm())


@pytest.mark.slow
def test_without_information_bounded_priors_are_followed_too(draws_of, no_information):
    expected = {
        "alpha=logistic(1, 2)": stats.logistic(1, 2),
        "beta.1=uniform(-3, 7)": stats.uniform(-3, 10),
        "beta.2=beta(2, 5)": stats.beta(2, 5),
        "beta.3=lognormal(-1, 0.7)": stats.lognorm(0.7, scale=np.exp(-1)),
        "sigma=inv_gamma(3, 2)": stats.invgamma(3, scale=2),
    }
    draws = draws_of(*no_information("normal_id", "y ~ a + b + c"), *priors(*expected), draws=1500)
    for choice, distribution in expected.items():
        assert_follows(draws[choice.split("=")[0]], distribution)


def test_cut_points_without_information_are_their_prior_in_order(draws_of, no_information):
    arguments = no_information("ordered_logistic", "y ~ a + b + c")
    draws = draws_of(*arguments, *priors("cuts=normal(1, 2)"), draws=2000)
    assert_follows(stats.norm(1, 2).cdf(draws["cuts.1"]), stats.beta(1, 2))
    assert_follows(stats.norm(1, 2).cdf(draws["cuts.2"]), stats.beta(2, 1))


def test_a_separated_response_has_the_posterior_that_its_prior_leaves(draws_of, model_of):
    x = np.linspace(-1, 1, 40)
    arguments = model_of("bernoulli_logit", "y ~ 0 + a", y=x > 0, a=x)
    draws = draws_of(*arguments, *priors("beta=normal(0, 30)"), draws=2000)
    beta = np.linspace(0, 200, 4001)
    density = np.exp(-np.logaddexp(0, -np.outer(beta, abs(x))).sum(axis=1) - (beta / 30) ** 2 / 2)
    mean = np.average(beta, weights=density)
    sd = np.average((beta - mean) ** 2, weights=density) ** 0.5
    Posterior.exact(["beta.1"], [mean], [sd]).check(draws)


@pytest.mark.parametrize(
    ("family", "formula", "prior", "drifter"),
    [
        ("bernoulli_logit", "positive ~ a", "flat", "beta.1"),
        ("poisson_log", "count ~ a + rare", "flat", "beta.2"),
        ("bernoulli_logit", "positive ~ a", "cauchy(0,1000)", None),
        ("poisson_log", "count ~ a + twin", "flat", None),
    ],
)
@pytest.mark.slow
def test_only_a_coefficient_that_nothing_bounds_is_said_to_drift(
    daemon, model_of, rng, family, formula, prior, drifter
):
    a, rare = rng.standard_normal(60), np.arange(60) < 6
    columns = {"positive": a > 0, "count": rng.poisson(3, 60) * ~rare}
    arguments = model_of(family, formula, a=a, rare=rare, twin=a + 1e-6 * a**2, **columns)
    brief = ["--warmup", 60, "--draws", 200, "--chains", 2, "--max-depth", 5, "--seed", 1]
    finished = run(
        "clmath-sample", "--socket", daemon.socket, *arguments, *brief, *priors(f"beta={prior}")
    )
    assert finished.returncode == 0
    named = re.findall(r"warning: (\S+) drifts .* separate the response", finished.stderr)
    assert named == ([drifter] if drifter else [])


@pytest.mark.parametrize("copy", [lambda a: 2 * a, np.zeros_like, np.ones_like])
def test_a_flat_direction_is_refused_unless_a_prior_bounds_it(
    daemon, draws_of, model_of, rng, copy
):
    a = rng.standard_normal(100)
    arguments = model_of("normal_id", "y ~ a + b", y=a + rng.standard_normal(100), a=a, b=copy(a))
    flat = priors("alpha=flat", "beta=flat")
    refused = run("clmath-sample", "--socket", daemon.socket, *arguments, *flat)
    assert refused.returncode == 1
    assert "flat in some direction" in refused.stderr
    assert_easy(draws_of(*arguments, draws=200))


@pytest.mark.parametrize(
    ("family", "formula", "choices", "cause"),
    [
        ("normal_id", "five ~ a", [], "sigma runs off to 0"),
        ("normal_id", "late ~ a", [], "sigma runs off to 0"),
        ("normal_id", "g ~ (1 | h)", [], "sigma runs off to 0"),
        ("gamma_log", "five ~ a", [], "shape runs off to infinity"),
        ("neg_binomial_2_log", "five ~ a", ["phi=flat"], "phi runs off to infinity"),
    ],
)
@pytest.mark.slow
def test_a_spread_without_a_posterior_is_named(
    daemon, model_of, rng, family, formula, choices, cause
):
    a, g = rng.standard_normal(60), np.arange(60) % 10
    arguments = model_of(family, formula, a=a, g=g, h=g, five=np.full(60, 5), late=1.7e9 + a)
    refused = run("clmath-sample", "--socket", daemon.socket, *arguments, *priors(*choices))
    assert refused.returncode == 1
    assert cause in refused.stderr


@pytest.mark.parametrize("formula", ["y ~ .", "y ~ . + (1 | g)"])
@pytest.mark.slow
def test_more_columns_than_rows_do_not_draw_sigma_to_zero(draws_of, model_of, rng, formula):
    columns = {f"x{k}": rng.standard_normal(8) for k in range(12)}
    arguments = model_of(
        "normal_id", formula, y=rng.standard_normal(8), g=np.arange(8) % 4, **columns
    )
    draws = draws_of(*arguments, *priors("sigma=gamma(4, 4)"), "--max-depth", 7, draws=300)
    assert 0.6 < np.median(draws["sigma"]) < 1.2


def test_the_default_prior_of_sigma_allows_for_a_missing_intercept(draws_of, model_of, rng):
    y = rng.normal(1000, 1, 100)
    draws = draws_of(*model_of("normal_id", "y ~ 0", y=y), draws=300)
    assert draws["sigma"].mean() == pytest.approx(1000, rel=0.03)


def test_a_higher_target_gives_smaller_steps_and_the_depth_is_a_limit(draws_of):
    arguments = POSTERIORS["peregrine_poisson"].arguments()
    usual, careful = (draws_of(*arguments, "--adapt-delta", d, draws=300) for d in (0.8, 0.99))
    assert 0.75 < usual["accept_stat__"].mean() < 0.95 < 0.98 < careful["accept_stat__"].mean()
    assert careful["stepsize__"].max() < usual["stepsize__"].min()
    shallow = draws_of(*arguments, "--adapt-delta", 0.99, "--max-depth", 2, draws=100)
    assert (shallow["treedepth__"].max(), shallow["n_leapfrog__"].max()) == (2, 3)


@pytest.mark.slow
def test_a_settled_metric_gives_the_step_that_was_asked_for_and_short_trees(
    draws_of, model_of, rng
):
    columns = {f"x{k}": rng.standard_normal(2000) for k in range(100)}
    arguments = model_of("normal_id", "y ~ .", y=rng.standard_normal(2000), **columns)
    draws = draws_of(*arguments, warmup=500, draws=250)
    assert draws["accept_stat__"].mean() == pytest.approx(0.8, abs=0.04)
    assert_easy(draws, leapfrogs=7.5)


def test_chains_share_passes_without_waiting_for_each_others_trees(draws_of, client):
    def passes_for(draws):
        before = client.stat("glm_passes")
        arguments = POSTERIORS["peregrine_poisson"].arguments()
        leapfrogs = draws_of(*arguments, warmup=0, draws=draws)["n_leapfrog__"]
        return client.stat("glm_passes") - before - leapfrogs.sum(axis=1).max()

    assert passes_for(10) == passes_for(1000)
