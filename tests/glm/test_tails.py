"""Single rows from all over each family's range, against mpmath."""

import functools
import math

import numpy as np
import pytest

from reference.exact import CHANCES
from support.families import ALL_FAMILIES, FAMILIES, FURTHER_FAMILIES
from support.sweeps import exhaustive_on_gpu
from support.tails import (
    ROWS,
    assert_accurate,
    chance,
    count,
    evaluate,
    on_link_scale,
    one_of,
    predictor,
    signed,
    size,
    solve_row,
)


def binary_row(rng):
    return {"y": one_of(rng, 0, 1), "eta": predictor(rng)}


def binomial_row(rng):
    y, failures = min(count(rng), 2.0**52), min(count(rng), 2.0**52)
    best = math.log((y + 0.01) / (failures + 0.01))
    return {"y": y, "trials": y + failures, "eta": predictor(rng, best)}


def poisson_row(rng):
    y = count(rng)
    return {"y": y, "eta": predictor(rng, math.log(max(y, 1)))}


def categorical_row(rng):
    shift = one_of(rng, 0, predictor(rng))
    return {"y": one_of(rng, 1, 2, 3), "eta": [shift + predictor(rng) for _ in range(3)]}


def ordered_row(rng):
    lower = signed(rng, one_of(rng, rng.uniform(0, 3), rng.uniform(0, 300)))
    gap = one_of(rng, 0, min(size(rng), 300), rng.uniform(0, 3))
    upper = max(lower + gap, math.nextafter(lower, math.inf))
    return {"y": one_of(rng, 1, 2, 2, 3), "eta": predictor(rng, lower), "cuts": [lower, upper]}


def student_row(rng):
    eta, sigma = predictor(rng), size(rng)
    y = one_of(rng, eta + sigma * rng.normal(0, 2), signed(rng, size(rng)))
    return {"y": y, "eta": eta, "sigma": sigma, "nu": size(rng)}


def positive_row(rng):
    y = size(rng)
    return {"y": y, "eta": predictor(rng, math.log(y))}


def beta_row(rng):
    y = chance(rng)
    return {"y": y, "eta": predictor(rng, math.log(y / (1 - y))), "phi": size(rng)}


def normal_row(rng):
    eta, sigma = signed(rng, size(rng, 20)), size(rng, 20)
    return {"y": eta + sigma * rng.normal(0, size(rng, 20)), "eta": eta, "sigma": sigma}


def having(draw, name, most=300):
    return lambda rng: draw(rng) | {name: size(rng, most)}


def with_zeros(family, name):
    def draw(rng):
        row = DRAWS[family](rng) | {name: chance(rng)}
        return one_of(rng, row, row, row | {"y": 0})

    return draw


DRAWS = {
    "normal_id": normal_row,
    "bernoulli_logit": binary_row,
    "binomial_logit": binomial_row,
    "poisson_log": poisson_row,
    "neg_binomial_2_log": having(poisson_row, "phi"),
    "categorical_logit": categorical_row,
    "ordered_logistic": ordered_row,
    "bernoulli_probit": binary_row,
    "bernoulli_cloglog": binary_row,
    "student_t_id": student_row,
    "gamma_log": having(positive_row, "shape"),
    "beta_logit": beta_row,
    "ordered_probit": ordered_row,
    "beta_binomial_logit": having(binomial_row, "phi"),
    "lognormal_id": having(positive_row, "sigma"),
    "exponential_log": positive_row,
    "weibull_log": having(positive_row, "shape", 150),  # below that, d_shape overflows
    "zero_inflated_poisson_log": with_zeros("poisson_log", "zi"),
    "zero_inflated_neg_binomial_2_log": with_zeros("neg_binomial_2_log", "zi"),
    "zero_inflated_binomial_logit": with_zeros("binomial_logit", "zi"),
    "zero_inflated_beta_logit": with_zeros("beta_logit", "zi"),
    "hurdle_poisson_log": with_zeros("poisson_log", "hu"),
    "hurdle_neg_binomial_2_log": with_zeros("neg_binomial_2_log", "hu"),
    "hurdle_gamma_log": with_zeros("gamma_log", "hu"),
    "hurdle_lognormal_id": with_zeros("lognormal_id", "hu"),
}

# Where one step of a formula overflows, underflows or cancels, and chance would seldom lead.
CORNERS = {
    "binomial_logit": [{"y": 0, "trials": 0, "eta": -1e308}, {"y": 5, "trials": 5, "eta": 1e308}],
    "poisson_log": [{"y": 1e15, "eta": 1e308}, {"y": 1e15, "eta": 0}, {"y": 3, "eta": 709.7}],
    "neg_binomial_2_log": [
        {"y": 0, "eta": -40, "phi": 1e300},
        {"y": 1, "eta": -60, "phi": 0.5},
        {"y": 7, "eta": 705, "phi": 1.7e308},
        {"y": 7, "eta": 712, "phi": 1e305},
        {"y": 1e15, "eta": 1e300, "phi": 1e-300},
        {"y": 0, "eta": 1, "phi": 5e-324},
    ],
    "categorical_logit": [{"y": 1, "eta": [1e308, -1e308, 0]}, {"y": 2, "eta": [0, 700, 1]}],
    "ordered_logistic": [{"y": 2, "eta": 1, "cuts": [0, 1e-305]}],
    "bernoulli_probit": [{"y": 1, "eta": eta} for eta in (-1.5e154, -38.5, 37, 1e308)],
    "bernoulli_cloglog": [{"y": 1, "eta": eta} for eta in (-1e308, -39.9, 6.5, 1e308)],
    "student_t_id": [
        {"y": 1.5e308, "eta": -1.5e308, "sigma": 1e-300, "nu": 3},
        {"y": 1.5e308, "eta": -1.5e308, "sigma": 1e308, "nu": 3},
        {"y": 0.5, "eta": 0, "sigma": 1, "nu": 1e-295},
        {"y": 2, "eta": 2, "sigma": 1e-310, "nu": 3},
        {"y": 3, "eta": 1, "sigma": 1, "nu": 1.7e308},
        {"y": 3, "eta": 1, "sigma": 1e300, "nu": 1e-300},
    ],
    "gamma_log": [
        {"y": 1, "eta": -715, "shape": 1e-10},
        {"y": 1e-300, "eta": 100, "shape": 1},
        {"y": 5e-324, "eta": -744, "shape": 2},
    ],
    "beta_logit": [
        {"y": 0.5, "eta": 2, "phi": 1e-60},
        {"y": 1e-17, "eta": 28, "phi": 1},
        {"y": 0.3, "eta": -1e6, "phi": 5},
        {"y": 1e-310, "eta": -713.9, "phi": 1e300},
        {"y": 0.5, "eta": 0, "phi": 1.7e308},
    ],
    "ordered_probit": [
        *({"y": y, "eta": eta, "cuts": [0, 1]} for y in (1, 2, 3) for eta in (-1e150, -37, 38)),
        *({"y": 2, "eta": eta, "cuts": [0, 1e-305]} for eta in (0, 1, -1e100)),
        *({"y": 2, "eta": 0, "cuts": [a, a + 0.2499 / (abs(a) + 1)]} for a in (-0.1, 0, 1, 30)),
        {"y": 2, "eta": 0, "cuts": [-9, 8]},
        {"y": 2, "eta": 0, "cuts": [-1e308, 1e308]},
    ],
    "beta_binomial_logit": [
        *({"y": y, "trials": 9, "eta": -800, "phi": 5} for y in (0, 1, 2, 9)),
        *({"y": y, "trials": 1e9, "eta": -45, "phi": 1e12} for y in (0, 1, 2)),
        *({"y": y, "trials": 7, "eta": 0.5, "phi": phi} for y in (0, 3) for phi in (1e-300, 1e12)),
        {"y": 0, "trials": 0, "eta": 1, "phi": 2},
        {"y": 1, "trials": 1, "eta": 30, "phi": 2},
        {"y": 2e15, "trials": 6e15, "eta": 1, "phi": 1.7e308},
    ],
    "exponential_log": [{"y": y, "eta": eta} for y in (0, 1e-300) for eta in (-720, 100)],
    "weibull_log": [
        {"y": 1e-10, "eta": 100, "shape": 1},
        {"y": 1, "eta": 0, "shape": 1e12},
        {"y": 3, "eta": 1, "shape": 1e-4},  # whose gamma function overflows
    ],
    "zero_inflated_poisson_log": [
        {"y": 0, "eta": eta, "zi": zi} for eta in (-40, 4, 800) for zi in (1e-300, 0.3, 1 - 1e-12)
    ],
    "zero_inflated_binomial_logit": [{"y": 0, "trials": 0, "eta": 1, "zi": 0.3}],
    "hurdle_poisson_log": [
        {"y": y, "eta": eta, "hu": 1e-100} for y in (1, 2) for eta in (-800, -40, -3.01, -2.99, 800)
    ],
    "hurdle_neg_binomial_2_log": [
        {"y": y, "eta": eta, "phi": phi, "hu": 1e-100}
        for y in (1, 3)
        for eta in (-800, -40, 0, 710)
        for phi in (1e-12, 2, 1e12)
    ],
}


@functools.cache
def solved_rows(family):
    rng = np.random.default_rng(list(family.encode()))
    rows = [*CORNERS.get(family, []), *(DRAWS[family](rng) for _ in range(ROWS))]
    return [solve_row(family, row) for row in rows]


@functools.cache
def solved_rows_with_predictors(family):
    """A chance may round to 0 or 1. Other parameters stay where their squares are doubles."""
    rng, names = np.random.default_rng(list(family.encode())), ALL_FAMILIES[family].parameters
    rows = [on_link_scale(DRAWS[family](rng), names) for _ in range(ROWS // 3)]
    for row in rows:
        for name in names:
            value, reach = (predictor(rng), 800) if name in CHANCES else (row[name], 140)
            row[name] = np.clip(value, -reach, reach)
    return [solve_row(family, row, tuple(names)) for row in rows]


def evaluate_on_host(client, family, row):
    given = {"beta": [row["eta"]], "alpha": np.zeros(np.shape(row["eta"])), **row}
    data = {name: row[name] for name in ("y", "trials") if name in row}
    if "cuts" in row or np.ndim(row["eta"]):
        data["classes"] = len(row["cuts"]) + 1 if "cuts" in row else len(row["eta"])
    bound = client.call("glm.bind", family=family, x=[[1.0]], **data, placement="host")
    theta = np.concatenate([np.ravel(given[block["name"]]) for block in bound["layout"]])
    request = {"model": bound["model"], "theta": theta.astype(float)}
    reply = client.call("glm.grad", **request)
    reply["lp_propto"] = client.call("glm.grad", **request, propto=True)["lp"]
    client.call("glm.unbind", model=bound["model"])
    for block in bound["layout"]:
        values = reply["grad"][block["offset"] :][: np.size(given[block["name"]])]
        reply[f"d_{block['name']}"] = values.reshape(block["shape"])
    return reply | {"d_eta": reply["d_beta"][0]}


def test_every_family_is_swept():
    assert set(DRAWS) == set(ALL_FAMILIES)


# The reference files take the others through the GPU skeleton.
@pytest.mark.parametrize("family", [*FURTHER_FAMILIES, *exhaustive_on_gpu(*FAMILIES)])
def test_every_result_is_accurate_all_over_the_range(glm, family):
    assert_accurate(solved_rows(family), functools.partial(evaluate, glm, family))


@pytest.mark.parametrize("family", [name for name, it in ALL_FAMILIES.items() if not it.is_defined])
def test_so_it_is_on_the_host(client, family):
    answer = functools.partial(evaluate_on_host, client, family)
    assert_accurate(solved_rows(family), answer, without=["d_y"])


@pytest.mark.slow
@pytest.mark.long
@pytest.mark.parametrize(
    "family", exhaustive_on_gpu(*(name for name, it in ALL_FAMILIES.items() if it.parameters))
)
def test_so_it_is_where_every_parameter_has_a_predictor(glm, family):
    answer = functools.partial(evaluate, glm, family, predicted=ALL_FAMILIES[family].parameters)
    assert_accurate(solved_rows_with_predictors(family), answer)
