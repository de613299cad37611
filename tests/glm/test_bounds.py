"""Censoring, truncation and known standard errors."""

import functools
import math

import numpy as np
import pytest
from scipy import special, stats

from reference.exact import BOUNDS, MASSES
from support.families import ALL_FAMILIES
from support.sweeps import exhaustive_on_gpu
from support.tails import (
    ROWS,
    assert_accurate,
    evaluate,
    on_link_scale,
    one_of,
    signed,
    solve_row,
)
from support.text import assert_mentions

INF = math.inf
WITH_ERRORS = ("normal_id", "student_t_id")


def distance(rng):
    """In units of the distribution's scale: from a sliver to the far end of a tail."""
    return 10 ** one_of(rng, *rng.uniform([-12, -3, -1, -1, 0, 1], [-3, 0, 0.5, 1, 1.7, 7]))


def draw_row(rng, family, given):
    """A row with all that the family may take, of which it keeps what is `given`."""
    eta, scale = rng.normal(0, one_of(rng, 1, 10)), 10 ** rng.normal(0, one_of(rng, 0.3, 1))
    own = {"sigma": scale, "shape": 1 / scale, "nu": 10 ** rng.normal(1)}
    row = {name: own[name] for name in ALL_FAMILIES[family].parameters} | {"eta": eta}
    if "se" in given:
        row["se"] = scale * 10 ** rng.normal(0, one_of(rng, 0.3, 3))
        scale = math.hypot(row["se"], row["sigma"]) if "sigma" in given else row["se"]
        row = {name: value for name, value in row.items() if name != "sigma" or name in given}

    is_positive = family not in WITH_ERRORS
    reach = min(1e7 * scale, 200) if is_positive else INF
    at = eta + signed(rng, min(scale * distance(rng), reach))
    before, after = (min(scale * distance(rng), reach) + 1e-14 * max(abs(at), 1) for _ in "ab")
    lower, y, upper = (
        np.exp([at - before, at, at + after]) if is_positive else (at - before, at, at + after)
    )
    bounds = {
        "censored": one_of(rng, -1, 0, 1),
        "lower": one_of(rng, lower, lower, lower, -INF, *[0, -1] * is_positive),
        "upper": one_of(rng, upper, upper, INF),
    }
    return row | {"y": y} | {name: bounds[name] for name in BOUNDS if name in given}


@functools.cache
def solved_rows(family, given, predicted):
    rng = np.random.default_rng(list(f"{family}{given}".encode()))
    rows = [draw_row(rng, family, given) for _ in range(ROWS if given == BOUNDS else ROWS // 3)]
    return [solve_row(family, on_link_scale(row, predicted), predicted) for row in rows]


def form(family, *given, predicted=(), on_gpu=False):
    marks = [] if on_gpu else [pytest.mark.exhaustive("gpu"), pytest.mark.long, pytest.mark.slow]
    name = "-".join([family, *given, *(f"{it}_predicted" for it in predicted)])
    return pytest.param(family, given, predicted, marks=marks, id=name)


@pytest.mark.parametrize(
    ("family", "given", "predicted"),
    [
        *(form(family, *BOUNDS, on_gpu=True) for family in MASSES),
        *(form(family, "censored") for family in MASSES),
        form("normal_id", "lower", predicted=("sigma",)),
        form("lognormal_id", "censored", "upper", predicted=("sigma",)),
        form("weibull_log", "censored", "lower", predicted=("shape",)),
        form("normal_id", "se"),
        form("normal_id", "se", "sigma", *BOUNDS),
        form("student_t_id", "se"),
        form("student_t_id", "se", "sigma", predicted=("sigma",)),
    ],
)
def test_every_result_is_accurate_all_over_the_range(glm, family, given, predicted):
    answer = functools.partial(evaluate, glm, family, predicted=predicted)
    assert_accurate(solved_rows(family, given, predicted), answer)


def scipy_distribution(family, eta, own):
    if family == "normal_id":
        return stats.norm(eta, own["sigma"])
    if family == "lognormal_id":
        return stats.lognorm(own["sigma"], scale=np.exp(eta))
    shape = own.get("shape", 1)
    return stats.weibull_min(shape, scale=np.exp(eta) / special.gamma(1 + 1 / shape))


@pytest.mark.parametrize(
    "family", ["exponential_log", *exhaustive_on_gpu("normal_id", "lognormal_id", "weibull_log")]
)
def test_a_model_of_rows_of_every_kind_agrees_with_scipy(glm, rng, family):
    rows, own = 1031, ALL_FAMILIES[family].parameters
    x, weights = rng.standard_normal((rows, 1)), rng.uniform(0.2, 2, rows)
    lower, y, upper = np.sort(rng.uniform(0.1, 3, (3, rows)), axis=0)
    lower[rng.random(rows) < 0.4], upper[rng.random(rows) < 0.4] = -INF, INF
    censored = rng.integers(-1, 2, rows, np.int32)

    def pointwise(theta):
        it = scipy_distribution(
            family, theta[0] + x @ theta[1:2], dict(zip(own, theta[2:], strict=True))
        )
        sides = np.where(censored < 0, it.cdf(y) - it.cdf(lower), it.sf(y) - it.sf(upper))
        seen = np.where(censored == 0, it.pdf(y), sides)
        return weights * np.log(seen / (it.sf(lower) - it.sf(upper)))

    data = {"x": x, "y": y, "censored": censored, "lower": lower, "upper": upper}
    model = glm.call("glm.bind", family=family, **data, weights=weights)["model"]
    theta = np.array([0.3, 0.2, *own.values()])
    by_row = glm.call("glm.rows", model=model, theta=theta, what="pointwise")["value"]
    assert by_row == pytest.approx(pointwise(theta), rel=1e-9, abs=1e-9)
    reply = glm.call("glm.grad", model=model, theta=theta)
    assert reply["lp"] == pytest.approx(by_row.sum(), rel=1e-12)
    steps = 1e-5 * np.eye(len(theta))
    slopes = [(pointwise(theta + step) - pointwise(theta - step)).sum() / 2e-5 for step in steps]
    assert reply["grad"] == pytest.approx(slopes, rel=1e-6)


def ordinary(family):
    """A request of glm.eval, and that of glm.bind for the same data."""
    data = {"family": family, "x": np.ones((3, 1)), "y": [0.5, 0.5, 0.5]}
    if not ALL_FAMILIES[family].real_y:
        data |= {"y": [1, 1, 1]} | ({"trials": 2} if ALL_FAMILIES[family].has_trials else {})
    return data | {"alpha": 0, "beta": [0.1], **ALL_FAMILIES[family].parameters}, data


def refusals(client, code, family, **changes):
    for method, request in zip(("glm.eval", "glm.bind"), ordinary(family), strict=True):
        yield client.refusal(code, method, **request | changes)


@pytest.mark.parametrize("family", MASSES)
@pytest.mark.parametrize(
    ("operand", "usual", "bad"),
    [
        *(("censored", 0, bad) for bad in (2, -2, 0.5, np.nan, INF)),
        *(("lower", 0.1, bad) for bad in (0.6, np.nan, INF)),
        *(("upper", 0.9, bad) for bad in (0.4, np.nan, -INF)),
    ],
)
def test_a_bad_code_or_bound_is_refused_with_its_row(client, family, operand, usual, bad):
    for message in refusals(client, "data", family, **{operand: [usual, bad, usual]}):
        assert_mentions(message, operand, 2)


@pytest.mark.parametrize("family", MASSES)
def test_bounds_with_nothing_between_them_are_refused(client, family):
    for message in refusals(client, "data", family, lower=[0, 0.5, 0], upper=[1, 0.5, 1]):
        assert_mentions(message, "upper", 2)


def test_no_lifetime_is_censored_below_zero(client):
    for message in refusals(client, "data", "exponential_log", y=[1, 0, 1], censored=-1):
        assert_mentions(message, "row 2", "below")


def test_a_standard_error_may_be_zero_only_beside_sigma(client):
    data = {"family": "normal_id", "x": np.ones((2, 1)), "y": [1, 2], "se": [0, 4]}
    assert_mentions(client.refusal("data", "glm.bind", **data), "se", "row 1")
    reply = client.call("glm.eval", **data, alpha=0, beta=[0], sigma=3)
    assert reply["lp"] == pytest.approx(stats.norm.logpdf([1, 2], 0, [3, 5]).sum())


@pytest.mark.parametrize("family", WITH_ERRORS)
@pytest.mark.parametrize("bad", [-1, np.nan, INF])
def test_a_bad_standard_error_is_refused_with_its_row(client, family, bad):
    for message in refusals(client, "data", family, se=[1, bad, 1]):
        assert_mentions(message, "se", 2)


@pytest.mark.parametrize(
    "family", [name for name, it in ALL_FAMILIES.items() if not it.has_classes]
)
def test_other_pairs_are_refused_by_name(client, family):
    taken = [*BOUNDS] * (family in MASSES) + ["se"] * (family in WITH_ERRORS)
    (described,) = client.call("glm.families", family=family)["families"]
    assert sorted(described["optional_data"]) == sorted(taken)
    for operand in {*BOUNDS, "se"} - set(taken):
        for message in refusals(client, "invalid", family, **{operand: 1}):
            assert_mentions(message, family, operand)


@pytest.mark.parametrize("family", MASSES)
def test_a_response_may_lie_on_its_bound(glm, family):
    row = {"y": 0.5, "eta": 0.1, "censored": 0, **ALL_FAMILIES[family].parameters}
    rows = [row | {"lower": 0.5, "upper": 2}, row | {"lower": 0.1, "upper": 0.5}]
    # Censored on that side it is impossible, and on the other it is certain.
    for side, bound, word in [(-1, "lower", "below"), (1, "upper", "above")]:
        for message in refusals(glm, "data", family, censored=[0, side, 0], **{bound: 0.5}):
            assert_mentions(message, "row 2", "censored", word)
    assert evaluate(glm, family, rows[0] | {"censored": 1})["lp"] == 0
    assert evaluate(glm, family, rows[1] | {"censored": -1})["lp"] == pytest.approx(0, abs=1e-15)
    solved = [solve_row(family, row) for row in rows]
    assert_accurate(solved, functools.partial(evaluate, glm, family))
