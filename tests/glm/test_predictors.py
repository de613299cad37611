"""Parameters with their own predictors, against NumPy on the same columns written out."""

from dataclasses import dataclass

import numpy as np
import pytest
import scipy.sparse

from support.families import FAMILIES
from support.text import assert_mentions

ROWS = 1003


@dataclass
class Model:
    """A model whose later predictors have the log link. It answers for any theta."""

    family: str
    arguments: dict
    designs: dict  # by predictor: a column for each entry of theta
    offsets: dict
    constants: dict  # by parameter: its place in theta

    @property
    def dim(self):
        return self.designs["eta"].shape[1]

    def etas(self, theta):
        return {name: x @ theta + self.offsets[name] for name, x in self.designs.items()}

    def answer(self, theta):
        values = {n: eta if n == "eta" else np.exp(eta) for n, eta in self.etas(theta).items()}
        constants = {name: theta[place] for name, place in self.constants.items()}
        rows = FAMILIES[self.family].terms(self.arguments["y"], **values, **constants)
        weights, grad = self.arguments.get("weights", 1), np.zeros(self.dim)
        for name, x in self.designs.items():
            grad += x.T @ (weights * rows[f"d_{name}"] * (1 if name == "eta" else values[name]))
        for name, place in self.constants.items():
            grad[place] = np.sum(weights * rows[f"d_{name}"])
        return weights * rows["lp"], grad

    def theta(self, rng):
        theta = rng.normal(0, 0.5 / np.sqrt(self.dim), self.dim)
        theta[list(self.constants.values())] = 3.5
        return theta


def dummies(level, levels, z=1):
    return ((level[:, None] == np.arange(1, levels + 1)).T * z).T


def assemble(family, arguments, pool, constants=()):
    own = [{"name": "eta", **arguments}, *arguments["predictors"]]
    blocks = []
    for it in own:
        blocks += [(it["name"], np.ones((ROWS, 1)))] * it.get("intercept", True)
        order = np.asarray(it.get("order", 1 + np.arange(pool.shape[1])), int)
        blocks.append((it["name"], pool[:, order - 1]))
    for term in arguments.get("groups", []):
        columns = dummies(term["level"], term["levels"], term.get("z", 1))
        blocks.append((term.get("predictor", "eta"), columns))
    blocks += [(None, np.zeros((ROWS, 1))) for _ in constants]
    designs = {it["name"]: np.hstack([x * (of == it["name"]) for of, x in blocks]) for it in own}
    first = designs["eta"].shape[1] - len(constants)
    return Model(
        family,
        {"family": family, **arguments},
        designs,
        {it["name"]: it.get("offset", 0) for it in own},
        {name: first + i for i, name in enumerate(constants)},
    )


def dense_normal(client, rng, columns=5):
    x = rng.normal(size=(ROWS, columns))
    arguments = {"y": rng.normal(size=ROWS), "x": x, "predictors": [{"name": "sigma"}]}
    return assemble("normal_id", arguments, x)


def wide_normal(client, rng):
    return dense_normal(client, rng, 1100)


def everything(client, rng):
    """Each predictor has some of every kind of column, in an order of its own."""
    x = np.column_stack([rng.normal(size=(ROWS, 3)), rng.integers(0, 3, (ROWS, 20))])
    sparse = scipy.sparse.random(ROWS, 6, 0.2, "csr", random_state=1)
    parts = {"starts": sparse.indptr, "indices": sparse.indices, "values": sparse.data}
    client.call("matrix.compress", name="s", shape=sparse.shape, by="rows", **parts)
    factor = {"level": rng.integers(0, 5, ROWS), "levels": 4}
    pool = np.hstack([x, sparse.toarray(), dummies(**factor)])

    def term(levels, **more):
        return {"level": rng.integers(1, levels + 1, ROWS), "levels": levels, **more}

    arguments = {
        "y": rng.normal(size=ROWS),
        "x": x,
        "sparse": "s",
        "factors": [factor],
        "order": [31, 2, 1, 24, 25, 30],
        "weights": rng.integers(0, 3, ROWS),
        "offset": rng.normal(size=ROWS),
        "predictors": [
            {"name": "nu", "order": [], "offset": rng.normal(1, 0.1, ROWS)},
            {"name": "sigma", "order": rng.permutation(33)[:25] + 1, "intercept": False},
        ],
        "groups": [
            term(7, predictor="sigma", z=rng.normal(size=ROWS)),
            term(40),
            term(3, predictor="nu"),
            term(2, predictor="eta"),
        ],
    }
    return assemble("student_t_id", arguments, pool)


def one_of_two(client, rng):
    x = rng.normal(size=(ROWS, 3))
    arguments = {
        "y": rng.normal(size=ROWS),
        "x": x,
        "predictors": [{"name": "sigma", "order": [2]}],
    }
    return assemble("student_t_id", arguments, x, ["nu"])


def groups_in_the_mean_alone(client, rng):
    x, factor = rng.normal(size=(ROWS, 3)), {"level": rng.integers(0, 3, ROWS), "levels": 2}
    arguments = {
        "y": rng.normal(size=ROWS),
        "x": x,
        "factors": [factor],
        "groups": [{"level": rng.integers(1, 31, ROWS), "levels": 30}],
        "predictors": [{"name": "sigma", "order": [1]}],
    }
    return assemble("normal_id", arguments, np.hstack([x, dummies(**factor)]))


def counts(client, rng):
    x = rng.normal(size=(ROWS, 3))
    arguments = {"y": rng.poisson(3, ROWS), "x": x, "order": [3], "predictors": [{"name": "phi"}]}
    return assemble("neg_binomial_2_log", arguments, x)


def close_to(expected):
    return pytest.approx(expected, rel=1e-10, abs=1e-10)


@pytest.mark.parametrize(
    "make",
    [
        dense_normal,
        pytest.param(everything, marks=pytest.mark.oclgrind),
        pytest.param(groups_in_the_mean_alone, marks=pytest.mark.oclgrind),
        pytest.param(wide_normal, marks=pytest.mark.slow),
        pytest.param(one_of_two, marks=pytest.mark.slow),
        pytest.param(counts, marks=pytest.mark.slow),
    ],
)
def test_gradients_are_right_and_have_the_same_bits_in_company(glm, rng, make):
    model = make(glm, rng)
    bound = glm.call("glm.bind", **model.arguments)
    assert bound["placement"] == "device"
    thetas = np.column_stack([model.theta(rng) for _ in range(5)])
    together = glm.call("glm.grad", model=bound["model"], theta=thetas)
    for chain, theta in enumerate(thetas.T):
        alone = glm.call("glm.grad", model=bound["model"], theta=theta)
        pointwise, grad = model.answer(theta)
        assert alone["lp"] == close_to(pointwise.sum())
        assert alone["grad"] == close_to(grad)
        assert alone["grad"].tobytes() == together["grad"][:, chain].tobytes()


def test_rows_moments_and_the_layout_cover_every_predictor(glm, rng):
    model = everything(glm, rng)
    bound, theta = glm.call("glm.bind", **model.arguments), model.theta(rng)
    assert [(it["name"], it["predictor"]) for it in bound["layout"]] == [
        *[("alpha", 0), ("beta", 0), ("nu_alpha", 1), ("nu_beta", 1), ("sigma_beta", 2)],
        *[("u.1", 2), ("u.2", 0), ("u.3", 1), ("u.4", 0)],
    ]
    assert bound["predictors"][2] == {
        "name": "sigma",
        "link": "log",
        "role": "scale",
        "lower": 0,
        "upper": np.inf,
    }
    request = {"model": bound["model"], "theta": theta}
    etas = np.column_stack(list(model.etas(theta).values()))
    assert glm.call("glm.rows", **request, what="eta")["value"] == close_to(etas)
    pointwise = glm.call("glm.rows", **request, what="pointwise")["value"]
    assert pointwise == close_to(model.answer(theta)[0])

    moments, weights = glm.call("glm.moments", model=bound["model"]), model.arguments["weights"]
    columns = np.hstack([model.designs["eta"][:, 1:7], model.designs["sigma"][:, 8:33]])
    assert bound["columns"] == 31
    assert moments["x_mean"] == close_to(np.average(columns, 0, weights))
    offsets = [np.average(it + np.zeros(ROWS), 0, weights) for it in model.offsets.values()]
    assert moments["offset_means"] == close_to(offsets)


def test_an_evaluation_takes_and_gives_the_blocks_by_name(client, rng):
    model = one_of_two(client, rng)
    theta = model.theta(rng)
    blocks = {"alpha": 0, "beta": slice(1, 4), "sigma_alpha": 4, "sigma_beta": slice(5, 6), "nu": 6}
    given = {name: theta[place] for name, place in blocks.items()}
    reply = client.call("glm.eval", **model.arguments, **given, want=["d_x"])
    pointwise, grad = model.answer(theta)
    assert reply["lp"] == close_to(pointwise.sum())
    for name, place in blocks.items():
        assert reply[f"d_{name}"] == close_to(grad[place])
    assert np.sum(reply["d_x"] * model.arguments["x"]) == close_to(
        grad[[1, 2, 3, 5]] @ theta[[1, 2, 3, 5]]
    )


def test_an_evaluation_refuses_what_its_predictor_rules_out(client):
    request = {"family": "normal_id", "x": [1], "y": 1, "beta": [0], "sigma_beta": [0]}
    request["predictors"] = [{"name": "sigma", "intercept": False}]
    assert_mentions(client.refusal("invalid", "glm.eval", **request, sigma=1), "sigma_beta")
    assert_mentions(client.refusal("invalid", "glm.eval", **request, sigma_alpha=1), "intercept")


def test_models_that_differ_only_in_their_predictors_are_not_equal(client, rng):
    model = dense_normal(client, rng)
    term = {"level": np.ones(ROWS), "levels": 1}
    changes = [
        {},
        {"predictors": []},
        {"predictors": [{"name": "sigma", "order": [1, 2]}]},
        {"predictors": [{"name": "sigma", "order": []}]},
        {"predictors": [{"name": "sigma", "intercept": False}]},
        {"order": [1, 2]},
        {"groups": [term]},
        {"groups": [term | {"predictor": "sigma"}]},
    ]
    digests = {client.call("glm.bind", **model.arguments | it)["digest"] for it in changes}
    assert len(digests) == len(changes)


@pytest.mark.parametrize(
    ("change", "code", "facts"),
    [
        ({"predictors": [{"name": "phi"}]}, "invalid", ["normal_id", "'phi'", "sigma"]),
        ({"predictors": [{"name": "sigma"}] * 2}, "invalid", ["sigma", "two predictors"]),
        ({"predictors": [{"name": "sigma"}] * 16}, "limit", ["16", "15"]),
        ({"predictors": ["sigma"]}, "invalid", ["a predictor", "map"]),
        ({"predictors": [{"name": "sigma", "order": [6]}]}, "data", ["order of sigma", "6", "5"]),
        ({"predictors": [{"name": "sigma", "order": [2, 2]}]}, "data", ["order of sigma", "row 2"]),
        ({"predictors": [{"name": "sigma", "offset": [1, 2]}]}, "shape", ["offset of sigma"]),
        ({"predictors": [{"name": "sigma", "offset": np.nan}]}, "data", ["offset of sigma"]),
        ({"groups": [{"level": 1, "levels": 1, "predictor": "nu"}]}, "invalid", ["'nu'", "sigma"]),
        ({"family": "ordered_logistic", "classes": 3}, "invalid", ["ordered_logistic"]),
    ],
)
def test_a_predictor_that_makes_no_sense_is_refused(client, rng, change, code, facts):
    arguments = dense_normal(client, rng).arguments | change
    assert_mentions(client.refusal(code, "glm.bind", **arguments), *facts)
