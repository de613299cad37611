"""The Python package: expressions, gradients and stored programs."""

import pickle
import re

import clmath
import numpy as np
import pytest
from clmath import _wire, linalg
from scipy.stats import multivariate_normal

from support.package import refuses


@pytest.fixture
def sent(monkeypatch):
    """The method and the arguments of each request."""
    requests, encode = [], _wire.request
    monkeypatch.setattr(_wire, "request", lambda *call: requests.append(call) or encode(*call))
    return requests


@pytest.fixture
def host(rng):
    shapes = {"A": (5, 3), "B": (3, 4), "C": (5, 3), "v": 3, "w": 5, "col": (3, 1), "row": (1, 3)}
    arrays = {name: rng.normal(size=shape) for name, shape in shapes.items()}
    return arrays | {
        "K": np.cov(rng.normal(size=(3, 9))),
        "s": np.array(-1.7),
        "one": np.array([0.3]),
        "counts": np.arange(6).reshape(2, 3),
        "empty": np.empty((0, 3)),
    }


@pytest.fixture
def device(py, host):
    return {name: py.put(name, array) for name, array in host.items()}


def assert_close(got, wanted):
    assert np.shape(got) == np.shape(wanted)
    np.testing.assert_allclose(got, wanted, rtol=1e-11, atol=1e-12)


def steps_of(sent):
    ((method, arguments),) = sent
    assert method == "run"
    return [step["op"] for step in arguments["steps"]]


AS_IN_NUMPY = """
A @ B; A @ v; w @ A; v @ v; v.T @ v.T; w @ A @ v; A.T @ A; row @ v; v @ col; col @ row; row @ col
(row @ v) @ row; one @ row; col @ one; col.T @ v; row.T.T; (row @ col).T; counts @ v; counts * 0.5
empty @ B; empty.T @ empty; empty.sum(); A + C; A - C; -A; +A; A * C; 2 * A; A * s; s * s; 1 - A
v + 2; A / 3; A / s; 2 / s; A ** 2; s ** 2; A.sum(); s.sum(); A.sum(0); A.sum(axis=-1); v.sum(0)
col.sum(1); row.sum(0); A.diagonal(); B.diagonal(); s.T; np.exp(A); np.log(A * A); np.square(v)
np.float64(2) * A; [1, 2, 3] @ B; A @ [1, 2, 3]; np.sum(A, axis=1); np.transpose(A); np.trace(K)
np.diag(v); np.diag(K); np.diagonal(A); np.dot(w, A); np.dot(s, A); np.linalg.cholesky(K)
A + v; v - A; A * row; B - col; v - col; col * row; row + v; one * A; v + one; (row @ col) - v
one + row @ col; empty + v; empty.T * col; row - empty; A * [1, 2, 3]; A - A.sum(0) / 5
"""


def test_expressions_mean_what_they_do_in_numpy(py, host, device, sent):
    # In the mixed cases, every other operand is a NumPy array.
    mixes = [device] + [device | dict(list(host.items())[first::2]) for first in (0, 1)]
    for text in re.split(r"; |\n", AS_IN_NUMPY.strip()):
        wanted = eval(text, {"np": np}, host)
        for operands in mixes:
            sent.clear()
            expression = eval(text, {"np": np}, operands)
            assert (sent, np.shape(expression)) == ([], wanted.shape), text
            assert isinstance(expression, clmath.Expression) or operands is not device, text
            assert_close(py.evaluate(expression), wanted)


def distances(a, b, scale):
    a, b = (np.reshape(points, (len(points), -1)) / scale for points in (a, b))
    return np.linalg.norm(a[:, None] - b, axis=-1)


AS_IN_STAN = {
    "add(A, 1)": "A + 1",
    "subtract(A, C)": "A - C",
    "elt_multiply(A, C)": "A * C",
    "multiply(A, v)": "A @ v",
    "multiply(v, 2)": "2 * v",
    "multiply(v, transpose(w))": "np.outer(v, w)",
    "multiply(transpose(v), v)": "v[None] @ v",
    "transpose(transpose(v))": "v[:, None]",
    "crossprod(A)": "A.T @ A",
    "crossprod(v)": "[[v @ v]]",
    "tcrossprod(v)": "np.outer(v, v)",
    "diag_matrix(col)": "np.diag(col[:, 0])",
    "diagonal(A)": "A.diagonal()",
    "add_diag(A, v)": "A + np.eye(5, 3) * v",
    "add_diag(K, s)": "K + s * np.eye(3)",
    "rep_vector(s, 4)": "np.full(4, s)",
    "rep_matrix(2, 4, 1)": "np.full((4, 1), 2)",
    "rep_matrix(v, 2)": "np.tile(v, (2, 1)).T",
    "rep_matrix(row, 2)": "np.tile(row, (2, 1))",
    "rep_matrix(transpose(one), 2)": "np.tile(one, (2, 1))",
    "sum(log(exp(square(A))))": "np.sum(A**2)",
    "cholesky_decompose(K)": "np.linalg.cholesky(K)",
    "mdivide_left_tri_low(K)": "np.linalg.inv(np.tril(K))",
    "mdivide_left_tri_low(K, v)": "np.linalg.solve(np.tril(K), v)",
    "mdivide_right_tri_low(A, K)": "A @ np.linalg.inv(np.tril(K))",
    "mdivide_right_tri_low(v, K)": "v @ np.linalg.inv(np.tril(K))",
    "multi_normal_cholesky_lpdf(v, col, cholesky_decompose(K))": "logpdf(v, col[:, 0], K)",
    "gp_exp_quad_cov(w, 2, 3)": "4 * np.exp(-distances(w, w, 3) ** 2 / 2)",
    "gp_exponential_cov(A, row, 2, v * v)": "4 * np.exp(-distances(A, row, v * v))",
    "gp_matern32_cov(v, w, 1, 2)": "(1 + (r := 3**0.5 * distances(v, w, 2))) * np.exp(-r)",
    "gp_matern52_cov(A, 1, 2)": "(1 + (r := 5**0.5 * distances(A, A, 2)) + r * r / 3) / np.exp(r)",
}


def test_every_operation_is_there_under_stans_name(py, host, device):
    assert set(re.findall(r"(\w+)\(", " ".join(AS_IN_STAN))) == set(linalg.__all__)
    tools = {"np": np, "distances": distances, "logpdf": multivariate_normal.logpdf}
    for text, plain in AS_IN_STAN.items():
        expression, wanted = eval(text, dict(vars(linalg)), device), eval(plain, tools | host)
        assert expression.shape == np.shape(wanted), text
        assert_close(py.evaluate(expression), wanted)


REFUSED = {
    clmath.ShapeError: {
        "A + w": "(5, 3) and (5,)",
        "v - w": "broadcast",
        "np.ones((1, 5)) * A": "(1, 5) and (5, 3)",
        "linalg.add(A, v)": "equal shapes",
        "A @ A": "(5, 3) and (5, 3)",
        "A @ 2": "(5, 3) and ()",
        "1 / A": "a number to divide by",
        "A + np.ones((5, 3, 1))": "at most 2 axes",
        "A.sum(2)": "no axis 2",
        "v.diagonal()": "a matrix",
        "float(A)": "(5, 3)",
        "linalg.multiply(v, v)": "(3, 1) and (3,)",
        "linalg.cholesky_decompose(A)": "square",
        "linalg.add_diag(K, w)": "(3, 3) and (5,)",
        "linalg.rep_vector(1, -1)": "-1",
        "linalg.mdivide_left_tri_low(K, w)": "(3, 3) and (5,)",
        "linalg.multi_normal_cholesky_lpdf(w, 0, K)": "(5,) and () and (3, 3)",
        "linalg.gp_exp_quad_cov(A, B, 1, 1)": "(5, 3) and (3, 4)",
        "linalg.gp_exp_quad_cov(A, 1, w)": "one for each dimension",
        "clmath.parameter('p', (1, 2, 3))": "at most 2 axes",
    },
    clmath.InvalidError: {
        "A ** 3": "** 2",
        "2 ** A": "** 2",
        "A * 1j": "complex",
        "np.sin(A)": "np.sin does not run on the device",
        "np.add.reduce(A)": "np.add.reduce",
        "np.ones(3).__iadd__(v)": "out=",
        "np.linalg.solve(K, v)": "solve",
        "np.concatenate([v, w])": "concatenate",
        "np.sum(A, keepdims=True)": "these arguments",
        "A @ [s, s, s]": "list",
        "bool(s)": "truth",
        "np.asarray(linalg.exp([1, 2]))": "Client.evaluate",
        "float(s * clmath.parameter('p'))": "'p'",
    },
    clmath.DataError: {"A + 'K'": "the text 'K'"},
    clmath.DomainError: {"A / 0": "zero"},
}


def test_what_cannot_be_done_is_refused_at_once_and_nothing_is_fetched(device, sent):
    for kind, cases in REFUSED.items():
        for text, message in cases.items():
            with refuses(kind, message):
                eval(text, {"np": np, "linalg": linalg, "clmath": clmath}, device)
    assert sent == []


def test_a_row_is_repeated_more_often_than_a_matrix_may_have_columns(py, host, device):
    rows, v = 1_000_001, device["v"]
    tall = linalg.rep_matrix(device["row"], rows)
    value, gradient = py.grad((tall * v).sum(), v)
    assert value == pytest.approx(rows * (host["row"][0] @ host["v"]), rel=1e-9)
    assert gradient == pytest.approx(rows * host["row"][0], rel=1e-9)


def test_equal_parts_are_sent_once_and_come_back_as_separate_arrays(py, host, device, sent):
    a, b = device["A"], host["B"]
    first, second, total, number = py.evaluate(a @ b, a @ b.copy(), (a @ b + a @ b).sum(), 3)
    assert steps_of(sent) == ["multiply", "add", "sum"]
    assert len(sent[0][1]["let"]) == 2
    assert not np.shares_memory(first, second)
    assert_close(second, host["A"] @ b)
    assert (total, number) == (pytest.approx(2 * first.sum()), 3)


def test_an_array_is_taken_as_it_was_when_the_line_ran(host, device):
    v = host["v"].copy()
    product = device["A"] @ v
    v[:] = 0
    assert_close(np.asarray(product), host["A"] @ host["v"])
    assert float(device["v"] @ device["v"]) == pytest.approx(host["v"] @ host["v"])


def test_a_chain_of_thousands_needs_no_stack(py):
    chain = doubled = py.put("x", [1.0, 2.0])
    for _ in range(3000):
        chain = chain + 1
    for _ in range(100):
        doubled = doubled + doubled
    assert_close(py.evaluate(chain, doubled), [[3001, 3002], [2.0**100, 2.0**101]])
    for _ in range(2000):
        chain = -chain
    with refuses(clmath.LimitError, "4096"):
        np.asarray(chain)


def test_kept_results_are_matrices_even_under_the_names_of_their_operands(py, host, device):
    a, c = device["A"], device["C"]
    kept = py.keep({"A": c, "C": a + 1, "#1": a + 1, "v": 2 * (a + 1) @ device["v"]}, replace=True)
    wanted = [host["C"], host["A"] + 1, host["A"] + 1, 2 * (host["A"] + 1) @ host["v"]]
    for matrix, value in zip(kept.values(), wanted, strict=True):
        assert matrix.shape == value.shape
        assert_close(py.get(matrix), value)


def test_a_failure_keeps_nothing_and_temporary_results_end_with_the_client(py, client, daemon):
    k = py.put("K", -np.eye(2))
    with refuses(clmath.DomainError, "positive definite"):
        py.keep({"M": k + 1, "L": np.linalg.cholesky(k)})
    with pytest.raises(clmath.ExistsError):
        py.put("K", k + 1)
    with clmath.connect(daemon.socket) as other:
        other.keep({"M": k + 1, "N": k + 2}, temporary=True)
        other.evict("M")
        assert client.names() == ["K", "N"]
    assert client.names() == ["K"]


def test_an_expression_becomes_the_x_of_a_glm_without_leaving_the_device(py, host, device, sent):
    y, theta, x = [0, 1, 1, 0, 1], np.full(4, 0.1), device["A"] @ device["K"]
    models = [py.bind("bernoulli_logit", x=each, y=y) for each in (py.put("x", x), x)]
    assert all(arguments["count"] == 0 for method, arguments in sent if method == "matrix.get")
    wanted = py.bind("bernoulli_logit", x=host["A"] @ host["K"], y=y).grad(theta)
    for model in models:
        assert_close(model.grad(theta)[1], wanted[1])
    assert {matrix["name"] for matrix in py.matrices()} == {*host, "x"}


def test_gradients_are_by_matrices_parameters_and_parts(py, host, device):
    a, v, t = device["A"], device["v"], clmath.parameter("t")
    part, r = a @ v, host["A"] @ host["v"]
    wrt = [a, t, part, device["B"], a]
    value, gradients = py.grad((part @ (a @ v)) / t, wrt, at={"t": 2})
    by_a = np.outer(r, host["v"])
    wanted = [by_a, -r @ r / 4, r / 2, np.zeros((3, 4)), by_a]
    for got, each in zip([value, *gradients], [r @ r / 2, *wanted], strict=True):
        assert_close(got, each)
    assert_close(py.grad(part, v, adjoint=device["w"])[1], host["w"] @ host["A"])
    with refuses(clmath.ShapeError, "adjoint"):
        py.grad(part, v)
    with refuses(clmath.InvalidError, "very object"):
        py.grad(part.sum(), a @ v)
    with refuses(clmath.InvalidError, "not an array"):
        py.grad(part.sum(), host["v"])
    with refuses(clmath.ShapeError, "t has the shape (2,)"):
        py.evaluate(t, at={"t": [1, 2]})


def test_operands_and_results_may_be_larger_than_a_message(py, rng):
    big, t = rng.random((2900, 2900)), clmath.parameter("t", (2900, 2900))
    assert big.nbytes > _wire.MESSAGE_BYTES
    value, gradient = py.grad((t**2).sum(), t, at={"t": big})
    assert value == pytest.approx(np.vdot(big, big), rel=1e-12)
    assert np.array_equal(gradient, 2 * big)
    with pytest.raises(clmath.DomainError):
        py.evaluate(linalg.rep_matrix(linalg.log(-1), 2900, 2900))
    assert py.matrices() == []


def test_a_raw_request_takes_any_operand_and_gives_results_of_any_size(py, host, device):
    steps = [
        {"op": "multiply", "args": [device["A"], "u"], "as": "shape"},
        {"op": "multiply", "args": ["shape", 2], "as": "A"},
        {"op": "sum", "args": ["A"], "as": "data"},
        {"op": "rep_matrix", "args": ["s", 2900, 2900], "as": "big"},
    ]
    request = {"let": {"u": device["v"] + 1}, "grad": {"of": "data", "wrt": ["u", "K"]}}
    r = host["A"] @ (host["v"] + 1)
    wanted = {"shape": r, "A": 2 * r, "K": host["K"], "d_u": 2 * host["A"].sum(0)}
    for count, more in [(3, []), (4, ["big"])]:
        got = py.run(steps[:count], returns=["shape", "A", "K", *more], **request)
        assert list(got) == ["shape", "A", "K", *more, "d_u", "d_K"]
        for name, value in wanted.items():
            assert_close(got[name], value)
    assert (got["big"] == host["s"]).all()
    py.run(steps[:1], let={"u": [1, 0, 0]}, keep=["shape"], temporary=True)
    assert_close(py.get("shape"), host["A"][:, 0])
    assert {matrix["name"] for matrix in py.matrices()} == {*host, "shape"}


@pytest.fixture
def quadratic(py, host, device):
    """t |A M - 1|^2, where A is resident."""
    t, m = clmath.parameter("t"), clmath.parameter("M", (3, 4))
    return py.bind_program(t * ((device["A"] @ m - np.ones((5, 4))) ** 2).sum(), [m, t], name="q")


def test_a_program_gives_values_and_gradients_by_name_or_by_theta(quadratic, host, device):
    r = host["A"] @ host["B"] - 1
    wanted = {"value": 3 * np.sum(r**2), "d_M": 6 * host["A"].T @ r, "d_t": np.sum(r**2)}
    assert quadratic.call(t=3, M=device["B"], grad=False) == {
        "value": pytest.approx(wanted["value"])
    }
    got = quadratic.call({"t": 3}, M=host["B"])
    assert quadratic.outputs == {name: np.shape(value) for name, value in got.items()}
    theta = quadratic.pack(t=3, M=host["B"])
    lp, grad = quadratic.grad([theta, np.full(13, np.nan)])
    assert (lp[1], grad[1].any()) == (-np.inf, False)
    for each in got, {"value": lp[0]} | {f"d_{k}": v for k, v in quadratic.unpack(grad[0]).items()}:
        for name, value in wanted.items():
            assert_close(each[name], value)
    with pytest.raises(clmath.DomainError):
        quadratic.grad(np.full(13, np.nan))
    with refuses(clmath.InvalidError, "M"):
        quadratic.call(t=1)


def test_a_program_is_found_listed_pickled_and_evicted(py, quadratic):
    theta = np.arange(13.0)
    copies = [py.find_program("q"), py.find_program(quadratic.number)]
    for copy in *copies, pickle.loads(pickle.dumps(quadratic)):
        assert copy.grad(theta)[0] == quadratic.grad(theta)[0]
    assert [(p["program"], p["names"]) for p in py.programs()] == [(quadratic.number, ["q"])]
    py.evict_program(quadratic)
    with pytest.raises(clmath.NotFoundError):
        quadratic.grad(theta)
    copies[0].grad(theta)
    py.evict_program(copies[1], force=True)
    with pytest.raises(clmath.NotFoundError, match="by force"):
        copies[0].grad(theta)


def test_a_program_keeps_large_arrays_and_may_have_several_outputs(py, rng, monkeypatch):
    monkeypatch.setattr(_wire, "PIECE_BYTES", 100)
    x, v = rng.normal(size=(20, 3)), clmath.parameter("v", 3)
    outputs = {"product": x @ v, "copy": v}
    with py.bind_program(outputs, [v]) as program, py.bind_program(outputs, [v]) as again:
        assert (py.matrices(), again.number) == ([], program.number)
        got = program.call(v=[1, 2, 3])
        assert_close(got["product"], x @ [1, 2, 3])
        assert_close(got["copy"], [1, 2, 3])
        with refuses(clmath.InvalidError, "gradient"):
            program.grad([1, 2, 3])
    assert py.programs() == []
    with refuses(clmath.InvalidError, "'v'"):
        py.bind_program(x @ v)
    with refuses(clmath.InvalidError, "both named 'v'"):
        py.bind_program(v + py.put("v", [1, 2, 3]), [v])
