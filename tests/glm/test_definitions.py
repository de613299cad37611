"""Users' own families as models. Their functions and their errors have suites of their own."""

import re

import numpy as np
import pytest

from support.programs import ROOT
from support.text import assert_mentions

QUANTILE = """
real<lower=0> sigma
data real tau
r = (y - eta) / sigma
lp = log(tau * (1 - tau) / sigma) - r * (r < 0 ? tau - 1 : tau)
"""


def own(text):
    return {"definition": text}


def close_to(expected):
    return pytest.approx(expected, rel=1e-10, abs=1e-10)


def test_a_quantile_regression_has_all_its_derivatives(glm, rng):
    x, y, tau = rng.normal(size=(50, 2)), rng.normal(size=50), rng.uniform(0.1, 0.9, 50)
    beta, sigma = np.array([0.3, -0.2]), rng.uniform(1, 2, 50)
    r = (y - x @ beta) / sigma
    slope = np.where(r < 0, tau - 1, tau)
    reply = glm.call(
        "glm.eval",
        family=own(QUANTILE),
        x=x,
        y=y,
        tau=tau,
        beta=beta,
        sigma=sigma,
        want=["pointwise", "d_y"],
    )
    assert reply["pointwise"] == close_to(np.log(tau * (1 - tau) / sigma) - r * slope)
    assert reply["d_beta"] == close_to(x.T @ (slope / sigma))
    assert reply["d_sigma"] == close_to((r * slope - 1) / sigma)
    assert reply["d_y"] == close_to(-slope / sigma)


@pytest.mark.oclgrind
def test_the_logistic_as_a_definition_is_the_built_in_one_with_all_its_terms(glm, rng):
    rows = 700
    data = {
        "x": rng.normal(size=(rows, 3)),
        "y": rng.integers(0, 2, rows),
        "weights": rng.integers(0, 3, rows),
        "offset": rng.normal(size=rows),
        "factors": [{"level": rng.integers(0, 4, rows), "levels": 3}],
        "groups": [{"level": rng.integers(1, 21, rows), "levels": 20}],
    }
    thetas = rng.normal(size=(27, 3))
    built_in, defined = (
        glm.call("glm.grad", model=glm.call("glm.bind", family=it, **data)["model"], theta=thetas)
        for it in ("bernoulli_logit", own("lp = y * eta - log1p_exp(eta)"))
    )
    assert defined["lp"] == close_to(built_in["lp"])
    assert defined["grad"] == close_to(built_in["grad"])


def test_every_kind_of_bounds_has_its_link(client):
    text = """
        real free
        real<lower=1> high
        real<upper=-1> low
        real<lower=-1, upper=2 * pi()> between
        lp = y * eta + free + 2 * high + 3 * low + 4 * between
    """
    predictors = [{"name": it, "order": []} for it in ("free", "high", "low", "between")]
    bound = client.call("glm.bind", family=own(text), x=[], y=1, predictors=predictors)
    assert [it["link"] for it in bound["predictors"]] == ["none", "identity", "log", "log", "logit"]
    reply = client.call("glm.grad", model=bound["model"], theta=[1, 1, 1, 1, 0])
    width = 2 * np.pi + 1
    assert reply["lp"] == close_to(2 + 2 * (1 + np.e) - 3 * (1 + np.e) + 4 * (width / 2 - 1))
    assert reply["grad"] == close_to([1, 1, 2 * np.e, -3 * np.e, width])


def test_more_common_values_than_a_chain_can_keep_are_worked_out_by_row(glm):
    terms = " + ".join(f"y * (a + {k}) * eta" for k in range(40))
    reply = glm.call(
        "glm.eval", family=own(f"real a\nlp = {terms}"), x=[1], y=[1, 2], beta=[2], a=3
    )
    assert (reply["lp"], reply["d_a"], *reply["d_beta"]) == (6 * 900, 6 * 40, 3 * 900)


@pytest.mark.oclgrind
def test_a_nan_is_a_domain_error_with_its_row_and_fails_its_chain_alone(glm):
    y, weights = np.full(900, 5.0), np.ones(900)
    y[[99, 399, 700, 801]], weights[99] = [-9, 3, 1, 1], 0
    text = "real a\nlp = log(y - eta) + (y == 3 ? sqrt(a) * (1 - sqrt(a)) ^ 2 : 0)"
    model = glm.call("glm.bind", family=own(text), x=[], y=y, weights=weights)["model"]
    thetas = np.array([[0, 2, 4, 0], [1, 1, 1, -1]], float)
    reply = glm.call("glm.grad", model=model, theta=thetas)
    assert reply["status"][0] is None
    for status, row in zip(reply["status"][1:], [701, 400, 400], strict=True):
        assert status["code"] == "domain"
        assert_mentions(status["message"], "NaN", f"row {row}")
    alone = glm.call("glm.grad", model=model, theta=thetas[:, 0])
    assert alone["grad"].tobytes() == reply["grad"][:, 0].tobytes()
    request = {"model": model, "theta": thetas[:, 1], "what": "pointwise", "first": 500}
    assert "row 701 " in glm.refusal("domain", "glm.rows", **request)


@pytest.mark.parametrize("spare", [0, 29], ids=["with room for some", "with room for one"])
def test_more_costly_functions_of_data_than_become_columns(client, rng, spare):
    x, y, shifts = rng.normal(size=(20_001, 1)), rng.poisson(4, 20_001), np.arange(2, 8)
    data = {f"unused{i}": 0 for i in range(spare)}
    terms = " + ".join(f"log(y + {it}) * sin({it} * eta)" for it in shifts)
    text = "".join(f"data real {name}\n" for name in data) + f"real a\nlp = a * y + {terms}"
    model = client.call("glm.bind", family=own(text), x=x, y=y, intercept=False, **data)["model"]
    logs, angles = np.log(y[:, None] + shifts), 0.3 * x * shifts
    pointwise = 0.5 * y + (logs * np.sin(angles)).sum(axis=1)
    reply = client.call("glm.grad", model=model, theta=[0.3, 0.5])
    assert reply["lp"] == close_to(pointwise.sum())
    assert reply["grad"] == close_to([(x * shifts * logs * np.cos(angles)).sum(), y.sum()])


def test_a_bound_may_be_any_function_of_numbers(client):
    text = "real<lower=-log(2), upper=sqrt(pi())> a; lp = a * eta"
    (a,) = client.call("glm.families", family=own(text))["families"][0]["parameters"]
    assert [a["lower"], a["upper"]] == close_to([-np.log(2), np.sqrt(np.pi)])
    text = "real<lower=10^-3, upper=10^15> a; lp = a * eta"
    (a,) = client.call("glm.families", family=own(text))["families"][0]["parameters"]
    assert [a["lower"], a["upper"]] == [0.001, 1e15]


def test_a_nan_in_a_derivative_alone_has_its_row_too(client):
    arguments = {"x": [1], "y": [1, 1, 0], "beta": [0]}
    text = "lp = sqrt(y + eta) - sqrt(y + 2 * eta)"
    message = client.refusal("domain", "glm.eval", family=own(text), **arguments)
    assert_mentions(message, "derivative", "row 3")


@pytest.mark.parametrize(
    ("text", "more"),
    [
        ("sqrt(y) - sqrt(2 * y)", {"want": ["d_y"]}),
        ("sqrt(eta) - sqrt(2 * eta)", {"alpha": [1, 0]}),
    ],
    ids=["d_y", "d_alpha"],
)
def test_so_has_one_in_a_derivative_that_goes_by_row(client, text, more):
    request = {"family": own(f"lp = {text}"), "x": np.ones((2, 0)), "y": [1, 0], "beta": []}
    assert_mentions(client.refusal("domain", "glm.eval", **request, **more), "derivative", "row 2")


def test_an_infinite_density_has_its_row_too(client):
    request = {"family": own("lp = eta - log(y)"), "x": [1], "y": [1, 0, 1], "beta": [0]}
    assert_mentions(client.refusal("domain", "glm.eval", **request), "inf", "row 2")


def test_a_family_that_the_host_cannot_run_is_placed_on_the_device(client):
    arguments = {"family": own(QUANTILE), "x": [1], "y": [1, 2], "tau": 0.5}
    assert client.call("glm.bind", **arguments, placement="host")["placement"] == "device"


def test_definitions_that_differ_only_in_a_name_or_a_bound_are_different_models(client):
    texts = [QUANTILE, QUANTILE.replace("sigma", "s"), QUANTILE.replace("lower=0", "lower=1")]
    bound = [client.call("glm.bind", family=own(it), x=[1], y=[1, 2], tau=0.5) for it in texts]
    assert [(it["layout"][-1]["name"], it["layout"][-1]["lower"]) for it in bound] == [
        *[("sigma", 0), ("s", 0), ("sigma", 1)]
    ]


def test_coefficients_that_the_density_ignores_are_refused(client):
    message = client.refusal("invalid", "glm.bind", family=own("real a; lp = -a * a"), x=[1], y=1)
    assert_mentions(message, "eta", "alpha")


def test_no_declared_name_can_stand_for_another_argument(client):
    page = (ROOT / "docs/methods.md").read_text()
    sections = "".join(re.findall(r"## `?glm\.(?:eval|bind)\b.*?(?=\n## )", page, re.DOTALL))
    names = set(re.findall(r"^\| `(\w+)`", sections, re.MULTILINE))
    assert {"weights", "placement", "cuts"} < names
    for name in names - {"y", "trials", "censored", "lower", "upper", "se"}:
        family = own(f"data real {name}\nlp = eta * {name}")
        assert "choose another" in client.refusal("invalid", "glm.families", family=family)
