"""Narrow columns, factors and sparse matrices, against NumPy on the same columns written out."""

import numpy as np
import pytest
import scipy.sparse

from support.cases import bits, nearby, simulate
from support.chains import EXACT_BATCH, chain_of, grad
from support.sweeps import (
    BERNOULLI,
    CATEGORICAL,
    NORMAL,
    ORDERED,
    every_family_but_kinds_on_gpu,
    every_kind_of_family,
    these_families,
)
from support.text import assert_mentions

# The ends of each type, between which a column needs no wider one and fits no narrower.
RANGES = {
    "u8": (0, 255),
    "i8": (-128, 127),
    "u16": (0, 65535),
    "i16": (-32768, 32767),
    "i32": (-(2**31), 2**31 - 1),
}
TYPES = [*RANGES, "f32", "f64"]


def column_of(kind, rng, rows):
    if kind in RANGES:
        column = rng.integers(*RANGES[kind], rows, endpoint=True)
        column[-2:] = RANGES[kind][: len(column)]
        return column.astype(float)
    return rng.standard_normal(rows).astype(kind.replace("f", "float")).astype(float)


def dense(rng, rows, **counts):
    kinds = rng.permutation([kind for kind, count in counts.items() for _ in range(count)])
    return np.column_stack([np.empty((rows, 0)), *(column_of(kind, rng, rows) for kind in kinds)])


def factor(rng, rows, levels, with_z=False):
    z = {"z": rng.normal(size=rows) * (rng.random(rows) < 0.9)} if with_z else {}
    return {"level": np.minimum(rng.zipf(1.3, rows) - 1, levels), "levels": levels, **z}


def dummies(level, levels, z=1):
    return ((np.reshape(level, (-1, 1)) == np.arange(1, levels + 1)).T * z).T


def sparse(rng, rows, columns, values=None):
    """About six entries a row, but for an empty and a full row and column."""
    x = 1.0 * (rng.random((rows, columns)) < 6 / max(columns, 1))
    x[rows // 2 : rows // 2 + 1], x[:, -1:] = 1, 1
    x[1:2], x[:, 1:2] = 0, 0
    return x * column_of(values, rng, x.size).reshape(x.shape) if values else x


def put_sparse(client, x):
    csr = scipy.sparse.csr_matrix(x)
    arrays = {"starts": csr.indptr, "indices": csr.indices, "values": csr.data}
    client.call("matrix.compress", name="s", shape=x.shape, by="rows", replace=True, **arrays)
    return "s"


def model_of(client, family, rng, x=None, sparse=None, factors=(), order=None, **terms):
    """A case with all columns written out, and the operands that stand for its x."""
    parts = [it for it in (x, sparse) if it is not None] + [dummies(**it) for it in factors]
    whole = np.hstack(parts)[:, slice(None) if order is None else order - 1]
    scales = np.maximum(abs(whole).max(axis=0, initial=0), 1)
    case = simulate(family, rng, *whole.shape, x=whole / scales, **terms)
    operands = {
        "x": x if x is None else client.upload("x", x, replace=True),
        "sparse": sparse if sparse is None else put_sparse(client, sparse),
        "factors": list(factors) or None,
        "order": order,
    }
    return case.solved(x=whole, beta=(case.inputs["beta"].T / scales).T), operands


def check(client, rng, case, operands, sizes=(3,)):
    case.check_results(client, ["pointwise"], propto=False, **operands)
    model = case.check_model(client, **operands)
    chains = [nearby(case, rng) for _ in range(max(sizes))]
    for size in sizes:
        batch = grad(client, model, np.column_stack([it.theta for it in chains[:size]]))
        for place, chain in enumerate(chains[:size]):
            chain.check_gradient(**chain_of(batch, place))
            if size <= EXACT_BATCH:
                assert bits(chain_of(batch, place)) == bits(grad(client, model, chain.theta))

    moments, x = client.call("glm.moments", model=model), case.inputs["x"]
    if x.size:
        mean = np.average(x, 0, case.inputs.get("weights"))
        sd = np.sqrt(np.average((x - mean) ** 2, 0, case.inputs.get("weights")))
        assert np.all(abs(moments["x_mean"] - mean) <= 1e-12 * (abs(mean) + sd))
        assert np.all(abs(moments["x_sd"] - sd) <= 1e-12 * (abs(mean) + sd))
    return model


def assert_is_narrow(client, x):
    (listed,) = (it for it in client.call("matrix.list")["matrices"] if it["name"] == "x")
    assert listed["bytes"] < 0.9 * x.nbytes


EVERY_TYPE = dict.fromkeys(TYPES, 1)
MIXES = [
    pytest.param(1031, EVERY_TYPE, id="one of each"),
    pytest.param(1031, {"u8": 100}, id="bytes"),
    pytest.param(1031, {"f64": 9, "f32": 17, "i16": 3, "i8": 33}, id="a mix"),
    pytest.param(
        203, {"i16": 513, "u8": 3}, id="more than a CPU keeps", marks=pytest.mark.exhaustive("gpu")
    ),
    pytest.param(67, {"f32": 300, "u16": 1, "u8": 2048}, id="a mix in two passes"),
    *(
        pytest.param(rows, counts, id=f"{counts}", marks=pytest.mark.exhaustive())
        for rows, counts in [
            *((1031, {kind: count}) for kind in TYPES[:-1] for count in (5, 64)),
            (40_009, {"f32": 100}),
            (40_009, {"u8": 23}),
            (2003, {"f64": 16, "i32": 32, "u8": 15}),
            (203, dict.fromkeys(TYPES, 90)),
            (203, {"i8": 1500}),
            (203, {"u8": 4096}),
            (203, {"f64": 256, "i16": 2048}),
        ]
    ),
]


@pytest.mark.parametrize(("rows", "counts"), MIXES)
@pytest.mark.binds
def test_narrow_columns_are_right(glm, rng, rows, counts):
    x = dense(rng, rows, **counts)
    case, operands = model_of(glm, BERNOULLI, rng, x)
    assert_is_narrow(glm, x)
    check(glm, rng, case, operands, [3, EXACT_BATCH, 19])
    case.check_results(glm, ["d_x"], propto=False, **operands)


@these_families(CATEGORICAL, ORDERED)
@pytest.mark.binds
@pytest.mark.slow
def test_narrow_columns_are_right_with_classes(glm, rng, family):
    x = dense(rng, 1031, f64=2, f32=9, u8=20)
    check(glm, rng, *model_of(glm, family, rng, x, weights=True, groups=[5]))


def everything(client, family, rng, rows, columns=3):
    factors = [factor(rng, rows, 3), factor(rng, rows, 300, with_z=True), factor(rng, rows, 1)]
    blocks = dense(rng, rows, f64=1, u8=columns - 1), sparse(rng, rows, 70), factors
    terms = {"weights": True, "offset": True, "groups": [7], "slopes": [40]}
    return model_of(client, family, rng, *blocks, 1 + rng.permutation(columns + 374), **terms)


@every_family_but_kinds_on_gpu
@pytest.mark.binds
def test_all_blocks_are_right_together(glm, rng, family):
    check(glm, rng, *everything(glm, family, rng, 1531))


@every_kind_of_family
@pytest.mark.parametrize(("rows", "columns"), [(0, 3), (1, 3), (1531, 40), (67, 2500)])
@pytest.mark.binds
@pytest.mark.slow
def test_all_blocks_are_right_at_any_size(glm, rng, family, rows, columns):
    check(glm, rng, *everything(glm, family, rng, rows, columns))


@pytest.mark.oclgrind
@pytest.mark.parametrize(("family", "columns"), [(NORMAL, 3), (NORMAL, 19), (ORDERED, 3)], ids=str)
def test_all_blocks_are_right_in_a_ragged_last_strip(glm, rng, family, columns):
    case, operands = everything(glm, family, rng, 275, columns)
    case.check_model(glm, **operands)


@pytest.mark.oclgrind
def test_every_type_is_right_in_a_ragged_last_tile(glm, rng):
    x = dense(rng, 275, **EVERY_TYPE | {"u8": 6})
    case, operands = model_of(glm, NORMAL, rng, x)
    assert_is_narrow(glm, x)
    case.check_grad(glm, case.bind(glm, **operands)["model"])


@every_kind_of_family
@pytest.mark.binds
@pytest.mark.slow
def test_all_blocks_are_right_in_several_buffers(shared_daemon, skeleton_flags, rng, family):
    client = shared_daemon(*skeleton_flags, "--max-buffer", "256K").connect()
    check(client, rng, *everything(client, family, rng, 9001, 30))


@pytest.mark.parametrize(
    ("rows", "columns", "values"),
    [
        *((1531, 70, values) for values in (None, "u8", "i16", "f32", "f64")),
        (9, 0, None),
        (203, 30_000, None),
        (35, 250_000, "f64"),
    ],
)
@pytest.mark.binds
def test_a_sparse_matrix_is_right_alone(glm, rng, rows, columns, values):
    case, operands = model_of(glm, NORMAL, rng, sparse=sparse(rng, rows, columns, values))
    assert check(glm, rng, case, operands) == case.bind(glm, x="s")["model"]


@pytest.mark.parametrize("levels", [[2], [0, 5], [255, 256, 70_000], range(2, 42)], ids=str)
@pytest.mark.binds
def test_factors_are_right_alone(glm, rng, levels):
    factors = [factor(rng, 131, count) for count in levels]
    factors[-1]["level"][7] = levels[-1]
    check(glm, rng, *model_of(glm, NORMAL, rng, factors=factors))


@pytest.mark.binds
def test_a_level_may_be_minus_zero_or_the_same_in_every_row(glm, rng):
    level = np.where(rng.random(99) < 0.5, -0.0, 2)
    factors = [{"level": it, "levels": 2} for it in (level, np.zeros(99), np.full(99, 2))]
    model = check(glm, rng, *model_of(glm, NORMAL, rng, factors=factors, weights=True))
    assert not glm.call("glm.moments", model=model)["x_sd"][2:].any()


@pytest.mark.parametrize("flags", [(), ("--max-buffer", "2M")], ids=["one span", "several"])
@pytest.mark.cold
@pytest.mark.slow
def test_rows_that_a_gpu_sorts_are_right_and_keep_their_order(shared_daemon, rng, flags):
    client = shared_daemon("--skeleton", "gpu", *flags).connect()
    rows, groups = 70_001, [3, 20_000]
    x = dense(rng, rows, f64=1, i16=1, u8=1)
    case, operands = model_of(client, NORMAL, rng, x, weights=True, groups=groups, slopes=[300])
    check(client, rng, case, operands)


@pytest.mark.cold
@pytest.mark.slow
def test_a_nan_among_sorted_rows_is_named_by_the_users_row(shared_daemon, rng):
    client = shared_daemon("--skeleton", "gpu", "--max-buffer", "2M").connect()
    rows, levels = 150_001, 20_000
    y, level = rng.uniform(10, 11, rows), rng.integers(1, levels + 1, rows)
    nan_rows = {1: rows, 2: 40_123, 3: 1}
    y[np.array(list(nan_rows.values())) - 1] = [1, 2, 3]
    data = {"family": {"definition": "lp = log((y - eta) ^ 2 - 0.25)"}, "x": [], "y": y}
    data["groups"] = [{"level": level, "levels": levels}]
    request = {"model": client.call("glm.bind", **data)["model"]}
    reply = client.call("glm.grad", **request, theta=np.zeros(1 + levels))
    assert reply["grad"][1:] == pytest.approx(np.bincount(level - 1, -2 * y / (y * y - 0.25)))
    for alpha, row in nan_rows.items():
        theta = np.append(alpha, np.zeros(levels))
        assert f"row {row} " in client.refusal("domain", "glm.grad", **request, theta=theta)


def test_a_heavy_level_leaves_its_column_a_spread(client):
    level, weights = np.array([1, 1, 0, 2]), [1e12, 1e12, 0.3, 0.4]
    data = {"family": "normal_id", "y": np.arange(4.0), "weights": weights}
    forms = {"factors": [{"level": level, "levels": 2}]}, {"x": 1.0 * dummies(level, 2)}
    models = [client.call("glm.bind", **data, **form)["model"] for form in forms]
    coded, written_out = (client.call("glm.moments", model=it)["x_sd"] for it in models)
    assert coded == pytest.approx(written_out, rel=1e-7)


def test_rows_keep_their_order_in_any_range(glm, rng):
    case, operands = everything(glm, NORMAL, rng, 1531)
    request = {"model": case.bind(glm, **operands)["model"], "theta": case.theta, "what": "eta"}
    whole = glm.call("glm.rows", **request)["value"]
    case.assert_close("eta", whole)
    for first, count in [(0, 1), (13, 700), (1530, 1)]:
        piece = glm.call("glm.rows", **request, first=first, count=count)["value"]
        assert np.array_equal(piece, whole[first : first + count])


def test_an_order_counts_in_a_models_identity_unless_it_is_the_usual_one(client, rng):
    case = simulate(NORMAL, rng, 9, 3)
    orders = None, [1, 2, 3], [2, 1, 3]
    plain, usual, other = (case.bind(client, order=it)["digest"] for it in orders)
    assert plain == usual != other


def test_a_model_keeps_its_sparse_matrix_busy(client, rng):
    case, operands = model_of(client, NORMAL, rng, sparse=sparse(rng, 9, 4))
    case.bind(client, **operands)
    assert_mentions(client.refusal("busy", "matrix.evict", name="s"), "1 model")


def one_factor(**changes):
    return {"factors": [{"level": [0, 1, 2], "levels": 2} | changes]}


@pytest.mark.parametrize(
    ("code", "arguments", "words"),
    [
        ("data", one_factor(level=[0, 3, 1]), ["level of factor 1", "3 in row 2", "from 0"]),
        ("data", one_factor(level=[0, 1, -1]), ["level of factor 1", "-1 in row 3"]),
        ("data", one_factor(level=[0.5, 1, 1]), ["0.5 in row 1"]),
        ("data", one_factor(z=[1, np.inf, 1]), ["z of factor 1", "row 2"]),
        ("shape", one_factor(level=[0, 1]), ["level of factor 1", "vector of 2", "vector of 3"]),
        ("limit", one_factor(levels=1_000_000), ["1000001 columns"]),
        ("invalid", one_factor(u=[1, 2]), ["factor 1", "u"]),
        ("limit", {"factors": one_factor()["factors"] * 10_001}, ["10001 factors"]),
        ("shape", {"sparse": "s"}, ["sparse matrix has 4 rows", "x has 3"]),
        ("shape", {"x": "s"}, ["y", "vector of 3", "rows of the sparse matrix"]),
        ("invalid", {"x": "s", "sparse": "s"}, ["one sparse matrix"]),
        ("invalid", {"sparse": [[1], [2], [3]]}, ["name of a sparse matrix"]),
        ("invalid", {"x": None}, ["x"]),
        ("shape", one_factor() | {"order": [1, 2, 3, 4]}, ["order", "vector of 4", "3"]),
        ("data", one_factor() | {"order": [1, 2, 2]}, ["order is 2 in row 3"]),
        ("data", one_factor() | {"order": [0, 1, 2]}, ["order is 0 in row 1"]),
        ("data", one_factor() | {"order": [1, 2, np.nan]}, ["row 3"]),
    ],
)
def test_bad_columns_are_refused_with_their_place(client, code, arguments, words):
    put_sparse(client, np.eye(4))
    used = client.stat("memory_used")
    sound = {"family": "normal_id", "x": [[1], [2], [3]], "y": [1, 2, 4]}
    assert_mentions(client.refusal(code, "glm.bind", **sound | arguments), *words)
    assert (client.stat("models"), client.stat("memory_used")) == (0, used)


def test_a_sparse_x_has_no_gradient(client, rng):
    case = simulate(NORMAL, rng, 4, 4, x=np.eye(4))
    message = case.refusal(client, "invalid", x=put_sparse(client, np.eye(4)), want=["d_x"])
    assert_mentions(message, "d_x", "dense")
