"""Single rows from all over each family's range, against mpmath."""

import functools
import math
import os

import numpy as np
import pytest

from reference.exact import row_terms
from support.families import ALL_FAMILIES
from support.sweeps import exhaustive

ROWS = int(os.environ.get("CLMATH_TAIL_ROWS", "150"))
RTOL = 1e-12
# A result may also be off by as much as this many roundings of eta would move it.
ETA_ERROR = 16 * np.finfo(float).eps
UNDERFLOW = 1e-300


def one_of(rng, *choices):
    return choices[rng.integers(len(choices))]


def size(rng):
    """A positive number: mostly ordinary, often extreme, and sometimes at an edge of doubles."""
    reach = one_of(rng, *[1] * 6, *[3] * 5, *[9] * 4, 20, 20, 20, 60, 300)
    return one_of(rng, *[10 ** rng.uniform(-reach, reach)] * 12, 1.0, 2.0)


def signed(rng, value):
    return one_of(rng, -value, value)


def count(rng):
    return float(one_of(rng, 0, 1, 2, *np.floor(2 ** rng.uniform(0, [4, 4, 7, 12, 30, 53]))))


def predictor(rng, best=0.0):
    """Anywhere, or at any distance from the best fit."""
    anywhere = one_of(rng, *rng.uniform(0, [1, 3, 8, 45]), rng.uniform(690, 760), size(rng), 0.0)
    near = signed(rng, 10 ** one_of(rng, rng.uniform(-9, 0), rng.uniform(-1, 0.5)))
    return one_of(rng, signed(rng, anywhere), signed(rng, anywhere), best + near)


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


def gamma_row(rng):
    y = size(rng)
    return {"y": y, "eta": predictor(rng, math.log(y)), "shape": size(rng)}


def beta_row(rng):
    odds = size(rng)
    y = min(odds / (1 + odds), math.nextafter(1, 0))
    return {"y": y, "eta": predictor(rng, math.log(y / (1 - y))), "phi": size(rng)}


DRAWS = {
    "bernoulli_logit": binary_row,
    "binomial_logit": binomial_row,
    "poisson_log": poisson_row,
    "neg_binomial_2_log": lambda rng: poisson_row(rng) | {"phi": size(rng)},
    "categorical_logit": categorical_row,
    "ordered_logistic": ordered_row,
    "bernoulli_probit": binary_row,
    "bernoulli_cloglog": binary_row,
    "student_t_id": student_row,
    "gamma_log": gamma_row,
    "beta_logit": beta_row,
    "ordered_probit": ordered_row,
    "beta_binomial_logit": lambda rng: binomial_row(rng) | {"phi": size(rng)},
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
}


def rounded(family, row):
    return {name: np.array(value, float) for name, value in row_terms(family, row).items()}


@functools.cache
def solved_rows(family):
    """Each row with its exact results, and those for a slightly different eta."""
    rng = np.random.default_rng(list(family.encode()))
    solved = []
    for row in [*CORNERS.get(family, []), *(DRAWS[family](rng) for _ in range(ROWS))]:
        eta = np.array(row["eta"], float)
        nudge = ETA_ERROR * np.maximum(abs(eta), 1)
        # A shift that all classes share changes nothing.
        nudge *= np.arange(eta.size) == row["y"] - 1 if eta.ndim else 1
        moved = row | {"eta": (eta + nudge).tolist()}
        solved.append((row, rounded(family, row), rounded(family, moved)))
    return solved


def evaluate(client, family, row):
    others = {name: value for name, value in row.items() if name != "eta"}
    request = {"family": family, "x": [[1.0]], "beta": [row["eta"]], **others}
    if not ALL_FAMILIES[family].has_cuts:
        request["alpha"] = np.zeros(np.shape(row["eta"])).tolist()
    reply = client.call("glm.eval", **request, want=["d_y"] if ALL_FAMILIES[family].real_y else [])
    propto = client.call("glm.eval", **request, propto=True)["lp"]
    return reply | {"lp_propto": propto, "d_eta": reply["d_beta"][0]}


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


def test_every_family_but_the_normal_is_swept():
    assert set(DRAWS) == set(ALL_FAMILIES) - {"normal_id"}


# On PoCL, the default is the CPU skeleton.
@pytest.mark.parametrize("place", ["default", *exhaustive("cpu"), "host"])
@pytest.mark.parametrize("family", DRAWS)
def test_every_result_is_accurate_all_over_the_range(shared_daemon, place, family):
    client = shared_daemon(*(("--skeleton", "cpu") if place == "cpu" else ())).connect()
    wrong = []
    for row, exact, moved in solved_rows(family):
        got = (evaluate_on_host if place == "host" else evaluate)(client, family, row)
        names = exact.keys() - ({"d_y"} if place == "host" else set())
        # Where the density is 0 the gradient means nothing.
        for name in names if np.isfinite(exact["lp"]) else ["lp"]:
            with np.errstate(invalid="ignore"):
                allowed = RTOL * abs(exact[name]) + abs(moved[name] - exact[name]) + UNDERFLOW
                is_close = np.isfinite(allowed) & (abs(got[name] - exact[name]) <= allowed)
            if not np.all(is_close | (got[name] == exact[name])):
                wrong.append(f"{name} is {got[name]}, not {exact[name]}, for {row}")
    assert not wrong, "\n".join([f"{len(wrong)} results are wrong:", *wrong[:20]])
