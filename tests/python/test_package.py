"""The Python package: matrices, models and errors."""

import copy
import pickle
import re
import subprocess
import sys
import tracemalloc
from decimal import Decimal

import clmath
import numpy as np
import pytest
from clmath import _wire
from scipy.special import expit

from support.cases import flattened, nearby, simulate, simulate_with_terms, term_numbers
from support.daemon import wait_until
from support.package import refuses
from support.programs import DATA, PATIENCE, ROOT, environment
from support.sweeps import CATEGORICAL, NORMAL, ORDERED, these_families


def operands(case, inputs):
    """A case's operands as a user would give them, with all sizes left to be inferred."""
    groups = [
        clmath.Group(**{key: inputs.get(f"{key}.{t}") for key in ("level", "z", "u")})
        for t in term_numbers(case.inputs)
    ]
    return {name: value for name, value in inputs.items() if "." not in name} | {"groups": groups}


def bind(py, case, **changes):
    return py.bind(case.family.name, **operands(case, case.data) | changes)


def test_the_package_agrees_with_the_daemon_on_version_and_limits(py):
    hello = py.hello()
    assert hello["version"] == clmath.__version__
    assert hello["limits"]["message_bytes"] == _wire.MESSAGE_BYTES
    assert hello["limits"]["batch"] == _wire.BATCH_CHAINS
    assert hello["limits"]["columns"] == _wire.COLUMNS


@pytest.mark.tools
def test_every_status_of_the_c_client_has_an_exception_that_pickles():
    header = (ROOT / "include/clmath/types.h").read_text()
    codes = [code.lower() for code in re.findall(r"CLMATH_E_(\w+) =", header)]
    assert codes == [kind.code for kind in clmath.Error.__subclasses__()]
    for code in codes:
        kind = getattr(clmath, code.title().replace("_", "") + "Error")
        error = pickle.loads(pickle.dumps(kind("why")))
        assert (type(error), error.code, str(error)) == (kind, code, "why")
        assert kind.__bases__[1].__module__ == "builtins"


# ---- Matrices ----

ARRANGEMENTS = {
    "row-major": lambda a: a,
    "column-major": np.asfortranarray,
    "strided": lambda a: a[::2, 1::2],
    "reversed": lambda a: np.asfortranarray(a)[::-1, ::-1],
    "column": lambda a: a[:, 2],
    "broadcast": lambda a: np.broadcast_to(a[0], a.shape),
    "wider than a piece": lambda a: a.T,
    "no rows": lambda a: a[:0],
    "no columns": lambda a: a[:, :0],
    "number": lambda a: a[1, 1],
}


@pytest.mark.parametrize("arrange", ARRANGEMENTS.values(), ids=ARRANGEMENTS)
def test_an_array_of_any_type_and_arrangement_comes_back(py, small_pieces, rng, arrange):
    kept_as = {"f8": "f8", ">f8": "f8", "f2": "f8", "g": "f8", "?": "i4", "u1": "i4", "i8": "i4"}
    kept_as |= {">f4": "f8", "i1": "i4", ">u2": "i4", ">i4": "i4", "u8": "i4", "c8": "c16"}
    for given, kept in kept_as.items():
        value = arrange(rng.uniform(0, 127, (301, 7)).astype(given))
        matrix = py.put("m", value, replace=True)
        back = np.asarray(matrix)
        assert (matrix.shape, matrix.dtype) == (back.shape, back.dtype) == (value.shape, kept)
        assert np.array_equal(back, value.astype(kept))
        assert back.flags.writeable


@pytest.mark.parametrize(
    ("given", "ends", "size"),
    [
        *[("?", (0, 1), 1), ("i1", (-128, 127), 1), ("u2", (0, 65535), 2), ("f2", (-0.5, 9), 4)],
        *[("f4", (0.1, 1e30), 4), ("i8", (0, 255), 1), ("i8", (-128, 127), 1), ("u4", (0, 256), 2)],
        *[("i4", (-1, 128), 2), ("i8", (0, 65535), 2), ("i8", (-1, 32768), 4)],
        *[("u8", (0, 65536), 4), ("i8", (-(2**31), 0), 4), ("u4", (0, 2**31), 8)],
    ],
    ids=str,
)
def test_values_travel_in_the_narrowest_type_that_holds_them(py, traffic, given, ends, size):
    value = np.resize(np.array(ends, given), (5000, 3))
    matrix = py.put("m", value)
    assert traffic() // value.size == size
    assert np.array_equal(py.get(matrix), value)
    model = py.bind("normal_id", x=value, y=0, placement="host")
    assert traffic() // value.size == size
    assert np.array_equal(model.eta(model.pack(alpha=0, beta=[0, 1, 0], sigma=1)), value[:, 1])


def test_a_matrix_larger_than_a_message_goes_up_in_bounded_memory(py):
    value = np.broadcast_to(np.arange(90_000, dtype=np.float32)[:, None], (90_000, 200))
    tracemalloc.start()
    matrix = py.put("m", value)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * _wire.PIECE_BYTES < _wire.MESSAGE_BYTES < value.nbytes
    assert np.array_equal(py.get(matrix), value)


@pytest.mark.parametrize(
    "value",
    [[2**31, 1], [-(2**63), 2**53, 2**60], [[2**64, 0.5]], [Decimal("0.5"), True], [np.inf, 1]],
    ids=str,
)
def test_numbers_that_a_double_holds_are_kept(py, value):
    assert py.get(py.put("m", value)).tolist() == value


@pytest.mark.parametrize(
    ("value", "kind", "message"),
    [
        (np.array([[1, 2**53 + 1]]), clmath.DataError, "would round, in row 1, column 2"),
        (np.array([0, 2**63 - 1]), clmath.DataError, "would round, in row 2"),
        (np.array([2**64 - 1], "u8"), clmath.DataError, "18446744073709551615, which a double"),
        ([0.5, 2**53 + 1], clmath.DataError, "9007199254740993, which a double would round"),
        ([10**400], clmath.DataError, "too large for a double in row 1"),
        ([[1, 2], [3, "4"]], clmath.DataError, "the text '4' in row 2, column 2"),
        (np.array(["1"]), clmath.DataError, "the text '1' in row 1"),
        ([1, None], clmath.DataError, "a missing value in row 2"),
        (np.ma.masked_equal([[1, 2], [3, 4]], 3), clmath.DataError, "masked value in row 2, col"),
        ([[1, 2], np.ma.masked_equal([3, 4], 4)], clmath.DataError, "in row 2, column 2"),
        ([[1, np.ma.masked]], clmath.DataError, "masked value in row 1, column 2"),
        (np.array(["2020-01-01"], "M8[D]"), clmath.DataError, "holds datetime64[D]"),
        ([[1, 2], [3]], clmath.ShapeError, "the rows of value differ in length"),
        (np.zeros((2, 2, 2)), clmath.ShapeError, "at most 2 axes"),
        ({"a": [1]}, clmath.InvalidError, "value is a dict"),
    ],
)
def test_what_is_not_numbers_is_refused_with_its_place(py, value, kind, message):
    with refuses(kind, message):
        py.put("m", value)
    assert py.matrices() == []


def test_matrices_are_found_listed_replaced_and_evicted(py):
    py.put("m", np.ma.masked_equal([[1.0, 2.0]], 9), share=True)
    with pytest.raises(clmath.ExistsError):
        py.put("m", [1])
    [entry] = py.matrices()
    assert (entry["name"], entry["shape"], entry["shared"]) == ("m", (1, 2), True)
    matrix = pickle.loads(pickle.dumps(py.matrix("m")))
    assert np.asarray(matrix, np.float32).tolist() == [[1, 2]]
    py.evict(matrix)
    with pytest.raises(LookupError):
        py.get("m")
    for name in (object(), np.zeros(2, "f4"), "\ud800", "a/b", None):
        with pytest.raises(clmath.InvalidError):
            py.put(name, [1])
    with refuses(clmath.InvalidError, "7 is neither a resident matrix nor the name of one"):
        py.evict(7)


def test_a_handle_follows_the_replacement_of_its_matrix(py, client):
    matrix = py.put("m", [1, 2])
    py.put("m", np.ones((3, 2)), replace=True)
    assert (matrix.shape, matrix.dtype, matrix.T.shape) == ((3, 2), np.float64, (2, 3))
    py.put("m", matrix.T, replace=True)
    assert matrix.shape == (2, 3)
    py.run([{"op": "transpose", "args": [np.ones((1, 4))], "as": "m"}], keep=["m"], replace=True)
    assert matrix.shape == (4, 1)
    client.call("matrix.put", name="m", value=[1.5], replace=True)
    assert py.matrix("m").shape == matrix.shape == (1,)


def test_text_as_levels_or_classes_is_refused_with_the_remedy(py):
    x, words = np.ones((2, 1)), np.array(["a", "b"])
    with refuses(clmath.DataError, "number the levels from 1, or give a categorical series"):
        py.bind("normal_id", x=x, y=[0, 1], groups=[words])
    with refuses(clmath.DataError, "number the classes from 1"):
        py.bind("categorical_logit", x=x, y=words)


def test_a_temporary_matrix_ends_with_its_client(py, daemon):
    with clmath.connect(daemon.socket) as other:
        other.put("m", [1], temporary=True)
        other.put("m", [2], temporary=True, replace=True)
        assert py.get("m").tolist() == [2]
    assert py.matrices() == []
    with refuses(clmath.ConnectionError, "the client is closed"):
        other.hello()


def test_rows_of_two_matrices_never_mix(py, client, monkeypatch):
    py.put("m", [1, 2])

    def replace_it_first(shape, dtype):
        client.call("matrix.put", name="m", value=[3, 4], replace=True)
        return [slice(0, shape[0])]

    monkeypatch.setattr(_wire, "pieces", replace_it_first)
    with refuses(clmath.NotFoundError, "was replaced while it was being read"):
        py.get("m")


def test_an_upload_that_cannot_fit_is_a_memory_error(py):
    with pytest.raises(clmath.NoMemoryError):
        py.put("m", np.broadcast_to(0.0, (10**9, 10**4)))


# ---- Models ----


@these_families(NORMAL, CATEGORICAL, ORDERED)
def test_a_model_is_right_with_its_sizes_inferred(py, client, small_pieces, rng, family):
    case = simulate_with_terms(family, rng, rows=1031, columns=3)
    model = bind(py, case)
    assert py.matrices() == []
    assert model.digest == case.bind(client)["digest"]
    assert (model.family, model.rows, model.columns) == (family.name, 1031, 3)

    parameters = {name: case.inputs[name] for name in case.parameter_names}
    assert list(model.layout) == list(parameters)
    assert np.array_equal(model.pack(parameters), case.theta)
    for propto in (False, True):
        case.check_gradient(*model.grad(case.theta, propto=propto), propto=propto)
    for name, part in model.unpack(model.grad(case.theta)[1]).items():
        case.assert_close(f"d_{name}", part)
    for what in ("pointwise", "eta"):
        whole = getattr(model, what)(case.theta)
        case.assert_close(what, whole)
        assert np.array_equal(getattr(model, what)([case.theta] * 2, 7, 500), [whole[7:507]] * 2)

    thetas = np.array([case.theta, nearby(case, rng).theta])
    assert np.array_equal(model.unpack(thetas)["beta"][0], case.inputs["beta"])
    assert np.array_equal(model.pack(model.unpack(thetas)), thetas)

    results = py.eval(family.name, **operands(case, case.inputs), want=["d_x"])
    assert set(flattened(results)) == {"lp", "d_x", *(f"d_{name}" for name in parameters)}
    for name, result in flattened(results).items():
        case.assert_close(name, result)

    resident = {name: py.put(name, value) for name, value in case.data.items()}
    assert py.bind(family.name, **operands(case, resident) | {"y": "y"}).digest == model.digest


@pytest.fixture
def case(rng):
    return simulate(NORMAL, rng, rows=50, columns=3)


def test_a_bad_chain_raises_alone_and_fails_alone_in_a_batch(py, case):
    model = bind(py, case)
    bad = model.pack(alpha=0, beta=0, sigma=-1)
    with refuses(clmath.DomainError, "sigma"):
        model.grad(bad)
    lp, grad = model.grad([bad, case.theta, case.theta * np.nan])
    assert lp.tolist() == [-np.inf, model.grad(case.theta)[0], -np.inf]
    assert np.array_equal(grad, [np.zeros(5), model.grad(case.theta)[1], np.zeros(5)])


def test_a_batch_may_have_any_axes_and_size(py, case, rng, monkeypatch):
    monkeypatch.setattr(_wire, "BATCH_CHAINS", 4)
    model = bind(py, case)
    thetas = rng.uniform(1, 2, (5, 5, 2)).T
    lp, grad = model.grad(thetas)
    for chain in np.ndindex(2, 5):
        alone = model.grad(thetas[chain])
        assert lp[chain] == alone[0]
        assert np.array_equal(grad[chain], alone[1])
        assert alone[1].flags.writeable and alone[1].flags.aligned
    assert [part.shape for part in model.grad(np.zeros((0, 5)))] == [(0,), (0, 5)]


def test_u_stands_for_the_group_terms_in_pack(py):
    def model(*groups):
        return py.bind("poisson_log", x=np.ones((2, 0)), y=[0, 1], groups=groups, intercept=False)

    assert model([1, 2]).pack(u=3).tolist() == [3, 3]
    assert model([1, 2], [1, 1]).pack(u=[[3, 4], 5]).tolist() == [3, 4, 5]


def test_parameters_that_do_not_fit_are_refused_by_name(py, case):
    model = bind(py, case)
    with refuses(clmath.ShapeError, "theta has the shape (5, 2), and must have (5,) or"):
        model.grad(np.ones((5, 2)))
    with refuses(clmath.InvalidError, "theta is complex"):
        model.grad(case.theta + 1j)
    with refuses(clmath.InvalidError, "needs a value for sigma"):
        model.pack(alpha=0, beta=0)
    with refuses(clmath.InvalidError, "no parameter 'phi'; its parameters are alpha, beta, sigma"):
        model.pack(alpha=0, beta=0, phi=1)
    with refuses(clmath.ShapeError, "beta has the shape (1,), and must have (3,)"):
        model.pack(alpha=0, beta=[1], sigma=1)
    with refuses(clmath.ShapeError, "differ in their chains: alpha has (2,), beta has ()"):
        model.pack(alpha=[0, 1], beta=0, sigma=[1, 2, 3])
    with refuses(clmath.ShapeError, "rows 40:51 are not among the model's 50"):
        model.eta(case.theta, 40, 11)


def test_data_that_would_fit_another_model_are_refused(py, case):
    codes = np.arange(50) % 3
    for level in (codes, clmath.Group(codes, 3), py.put("codes", codes)):
        with refuses(clmath.DataError, "levels count from 1"):
            bind(py, case, groups=[level])
    with refuses(clmath.DataError, "y has 0 in row 1 (counting from 1), but classes count from 1"):
        py.bind("categorical_logit", x=case.inputs["x"], y=codes)
    with refuses(clmath.InvalidError, "group term 1 must be a clmath.Group"):
        bind(py, case, groups=list(codes + 1))
    with refuses(clmath.InvalidError, "groups must be a list"):
        bind(py, case, groups=codes + 1)
    with refuses(clmath.ShapeError, "for one predictor, give it the shape (50, 1)"):
        bind(py, case, x=case.inputs["x"][:, 0])


def test_a_refused_bind_leaves_nothing_behind(py, small_pieces, case):
    with pytest.raises(clmath.DataError, match="50"):
        bind(py, case.spoilt("x", (49, 1), np.nan))
    assert (py.matrices(), py.models()) == ([], [])


def test_a_model_lasts_while_a_handle_or_its_name_does(py, case):
    x = py.put("x", case.inputs["x"])
    first, second = bind(py, case, x=x), copy.deepcopy(bind(py, case, x=x))
    first.grad(case.theta)
    first.close()
    with refuses(clmath.InvalidError, "is closed"):
        first.grad(case.theta)
    case.check_gradient(*second.grad(case.theta))
    with pytest.raises(clmath.BusyError):
        py.evict(x)
    del second
    wait_until(lambda: not py.models(), "the model has ended")

    with bind(py, case, name="fit", note="größe") as named:
        assert named.note == "größe"
    assert [entry["names"] for entry in py.models()] == [["fit"]]
    found = py.find("fit")
    assert (found.note, py.find(np.int64(named.number)).digest) == ("größe", named.digest)
    py.evict_model("fit", force=True)
    with pytest.raises(clmath.NotFoundError):
        found.grad(case.theta)


def test_a_model_may_have_no_columns_or_no_rows(py):
    bare = py.bind("normal_id", x=np.zeros((2, 0)), y=[1, 2], intercept=False)
    assert bare.grad(bare.pack(sigma=1), propto=True)[0] == -2.5
    empty = py.bind("normal_id", x=np.zeros((0, 3)), y=[])
    assert empty.grad(np.ones(5))[0] == 0
    assert empty.pointwise(np.ones(5)).shape == (0,)


def test_moments_are_those_of_the_data(py, case):
    moments = bind(py, case).moments()
    assert moments["weight"] == 50
    np.testing.assert_allclose(moments["x_sd"], case.inputs["x"].std(axis=0), rtol=1e-12)


def test_the_example_finds_the_maximum(daemon):
    settings = {"CLMATH_SOCKET": daemon.socket, "PYTHONPATH": ROOT / "client/python/src"}
    command = [sys.executable, ROOT / "examples/python/logistic_fit.py", DATA / "anes96.csv"]
    output = subprocess.check_output(
        command, env=environment(settings), text=True, timeout=PATIENCE
    )
    estimates, errors = np.array(re.findall(r"(\S+) \+- (\S+)", output), float).T

    table = np.genfromtxt(DATA / "anes96.csv", delimiter=",", names=True)
    x = np.column_stack([np.ones(len(table)), table["selfLR_z"], table["age_z"], table["income_z"]])
    p = expit(x @ estimates)
    covariance = np.linalg.inv(x.T * (p * (1 - p)) @ x)
    assert abs(covariance @ x.T @ ((table["party"] > 4) - p)).max() < 1e-6
    np.testing.assert_allclose(errors, np.sqrt(np.diag(covariance)), rtol=1e-3)


def test_a_model_describes_its_response_and_each_block(py):
    x, y = np.arange(8.0).reshape(4, 2), [1, 2, 3, 1]
    model = py.bind("categorical_logit", x=x, y=y, groups=[y, y])
    assert (model.response, model.classes, model.predictors) == ("unordered", 3, {"eta": "softmax"})
    described = [(it.role, it.predictor, it.term, it.by_class) for it in model.layout.values()]
    roles = [("intercept", None), ("coefficients", None), ("group", 0), ("group", 1)]
    assert described == [(role, 0, term, True) for role, term in roles]
    sigma = py.bind("normal_id", x=x, y=y).layout["sigma"]
    assert (sigma.role, sigma.lower, sigma.upper, sigma.predictor) == ("scale", 0, np.inf, None)
    assert sigma == clmath.Block("sigma", 3, ())
    assert {it["name"]: it["response"] for it in py.families()}[model.family] == model.response
