"""Narrow arrays on the wire, and matrices that are stored in the narrowest exact types."""

import numpy as np
import pytest

from support.text import assert_mentions
from support.wire import NARROW_DTYPES, RemoteError, array, narrow

MIB = 1 << 20
R_MISSING = np.array([0x7FF00000000007A2], np.uint64).view(float)[0]
# Columns of zeros and ones with these values among them, and the bytes that each value takes.
EDGES = [
    ([255], 1),
    ([256], 2),
    ([0.1], 8),
    ([-128, 127], 1),
    ([-1, 128], 2),
    ([-0.0], 4),
    ([65535], 2),
    ([-32768, 32767], 2),
    ([-1, 32768], 4),
    ([2**31 - 1, -(2**31)], 4),
    ([2**31 + 1], 8),
    ([2**24 + 1, 0.5], 8),
    ([float(np.finfo(np.float32).max), 2.0**-126], 4),
    ([2.0**-127], 8),
    ([5e-324], 8),
]
NOT_FINITE = [([np.inf, -np.inf, np.nan], 4), ([R_MISSING], 8)]


def with_edges(rng, rows, edges):
    values = rng.integers(0, 2, (rows, len(edges))).astype(float)
    for column, (edge, _) in enumerate(edges):
        values[rng.choice(rows, len(edge), replace=False), column] = edge
    return values


def listed_bytes(client, name):
    return {it["name"]: it["bytes"] for it in client.call("matrix.list")["matrices"]}[name]


def assert_stored(client, name, values, row_bytes):
    got = client.get(name)
    assert (got.dtype, got.shape) == (values.dtype, values.shape)
    assert got.tobytes() == values.tobytes()
    assert listed_bytes(client, name) == len(values) * row_bytes


@pytest.fixture
def limited(shared_daemon):
    return shared_daemon("--memory-limit", "16M").connect()


def extremes(rng, dtype, shape):
    """Random values of a narrow dtype, among them its least and its greatest."""
    if dtype == "f32":
        return rng.normal(size=shape).astype(np.float32)
    limits = np.iinfo(NARROW_DTYPES[dtype])
    values = rng.integers(limits.min, limits.max, shape, endpoint=True)
    values.flat[:2] = limits.min, limits.max
    return values


@pytest.mark.parametrize("order", "FC")
@pytest.mark.parametrize("shape", [(13, 3), (4001, 7), (9001,)], ids=str)
@pytest.mark.parametrize("dtype", NARROW_DTYPES)
def test_a_narrow_array_comes_back_as_f64_or_i32(client, rng, dtype, shape, order):
    values = extremes(rng, dtype, shape)
    client.call("matrix.put", name="m", value=narrow(values, dtype, order))
    got = client.get("m")
    assert got.dtype == (np.float64 if dtype == "f32" else np.int32)
    np.testing.assert_array_equal(got, values)


@pytest.mark.parametrize("dtype", NARROW_DTYPES)
def test_an_upload_of_doubles_takes_narrow_rows(client, rng, dtype):
    top, bottom = extremes(rng, dtype, (3001, 3)), rng.normal(size=(2, 3))
    client.call("matrix.begin", name="m", dtype="f64", shape=[3003, 3])
    client.call("matrix.append", name="m", value=narrow(top, dtype))
    client.call("matrix.append", name="m", value=bottom)
    client.call("matrix.commit", name="m")
    np.testing.assert_array_equal(client.get("m"), np.vstack([top, bottom]))


def test_an_upload_of_integers_refuses_floats(client):
    client.call("matrix.begin", name="m", dtype="u8", shape=[2])
    with pytest.raises(RemoteError, match="value is f32, but the upload is u8"):
        client.call("matrix.append", name="m", value=narrow([1, 0.5], "f32"))


@pytest.mark.parametrize("order", "FC")
@pytest.mark.parametrize("dtype", NARROW_DTYPES)
def test_a_narrow_operand_of_run_is_its_values(client, rng, dtype, order):
    values = extremes(rng, dtype, (301, 5))
    steps = [{"op": "transpose", "args": [narrow(values, dtype, order)], "as": "t"}]
    result = client.call("run", steps=steps, **{"return": ["t"]})
    np.testing.assert_array_equal(result["t"], values.T)


@pytest.mark.parametrize("dtype", NARROW_DTYPES)
def test_narrow_data_and_coefficients_give_the_bits_of_doubles(client, rng, dtype):
    x, y, beta = rng.integers(0, 3, (41, 3)), rng.integers(0, 2, 41), np.array([1, 0, 2])

    def evaluate(form):
        operands = {"x": form(x), "y": form(y), "beta": form(beta), "alpha": form(np.array(1))}
        return client.call("glm.eval", family="bernoulli_logit", **operands)["lp"]

    assert evaluate(lambda a: narrow(a, dtype, "C")) == evaluate(lambda a: a.astype(float))


# ---- Storage


@pytest.mark.parametrize(("edge", "size"), EDGES + NOT_FINITE, ids=str)
def test_a_vector_takes_the_narrowest_type_that_gives_back_its_bits(client, rng, edge, size):
    values = with_edges(rng, 5003, [(edge, size)])[:, 0]
    assert_stored(client, client.put("m", values), values, size)


@pytest.mark.parametrize("order", "FC")
@pytest.mark.parametrize("chunk_rows", [None, 7, 501, 2002])
def test_a_mixed_matrix_is_stored_alike_however_it_is_cut(client, rng, chunk_rows, order):
    edges = EDGES + NOT_FINITE
    values = np.asarray(with_edges(rng, 2003, edges), order=order)
    if chunk_rows:
        client.upload("m", values, chunk_rows)
    else:
        client.put("m", array(values, order))
    row_bytes = sum(size for _, size in edges)
    assert_stored(client, "m", values, row_bytes)
    assert client.stat("memory_used") == 2008 * row_bytes
    assert client.get("m", first=1001, count=13).tobytes() == values[1001:1014].tobytes()


@pytest.mark.parametrize("rows", [3000, 3001])
def test_the_last_row_may_need_a_double(client, rng, rows):
    values = rng.integers(0, 3, (rows, 5)).astype(float)
    values[-1, 2] = 0.1
    assert_stored(client, client.upload("m", values, 1000), values, 4 + 8)


def test_integers_are_narrowed_too_and_stay_i32(client, rng):
    values = rng.integers(0, [2, 1000, 2**20, 2**31, 2], (3001, 5)).astype(np.int32)
    assert_stored(client, client.upload("m", values, 999), values, 1 + 2 + 4 + 4 + 1)


def test_floats_that_a_device_might_flush_become_doubles(client):
    values = np.full((9001, 2), 0.5)
    values[-1, 1] = 2.0**-140
    client.call("matrix.begin", name="m", dtype="f32", shape=[9001, 2])
    for part in np.array_split(values, 3):
        client.call("matrix.append", name="m", value=narrow(part, "f32"))
    client.call("matrix.commit", name="m")
    assert_stored(client, "m", values, 4 + 8)


def test_a_small_saving_is_not_taken(client, rng):
    with_intercept = np.column_stack([np.ones(5000), rng.normal(size=(5000, 9))])
    assert_stored(client, client.put("intercept", with_intercept), with_intercept, 80)
    assert_stored(client, client.put("tiny", np.ones((100, 10))), np.ones((100, 10)), 80)


def test_the_form_follows_from_the_values_alone(client, rng):
    for _ in range(30):
        edges = [EDGES[i] for i in rng.integers(len(EDGES), size=rng.integers(1, 12))]
        values = with_edges(rng, rng.integers(2, 3000), edges)
        client.put("whole", values, replace=True)
        client.upload("cut", values, int(rng.integers(30, 1000)), replace=True)
        assert_stored(client, "cut", values, listed_bytes(client, "whole") // len(values))


def test_rows_of_a_triangle_each_widen_a_column(client, rng):
    values = np.tril(rng.normal(size=(400, 600)))
    assert_stored(client, client.upload("m", values, 3), values, 400 * 8 + 200)


@pytest.mark.pocl
@pytest.mark.slow
def test_a_narrow_matrix_in_several_buffers_widens_at_its_end(start_daemon, rng):
    # PoCL then offers buffers of at most 256 MiB, which a matrix is cut by as if it were doubles.
    client = start_daemon(env={"POCL_MEMORY_LIMIT": 1}).connect()
    block, blocks = rng.integers(0, 256, (10_001, 100)), 36
    last = np.full((1, 100), 7.0)
    last[0, 3] = 0.1
    client.call("matrix.begin", name="m", dtype="f64", shape=[blocks * 10_001 + 1, 100])
    for i in range(blocks):
        client.call("matrix.append", name="m", value=narrow(block ^ i, "u8"))
    client.call("matrix.append", name="m", value=last)
    client.call("matrix.commit", name="m")
    for i in range(blocks):
        assert np.array_equal(client.get("m", first=i * 10_001, count=10_001), block ^ i)
    assert np.array_equal(client.get("m", first=blocks * 10_001), last)
    assert client.stat("memory_used") < 37 * MIB * 1.05


# ---- Tight memory


def test_doubles_four_times_the_limit_fit_if_they_are_zeros_and_ones(limited, rng):
    values = rng.integers(0, 2, (80_001, 100)).astype(float)
    limited.upload("m", values)
    assert limited.stat("memory_used") == 80_008 * 100
    assert np.array_equal(limited.get("m", first=70_000), values[70_000:])


def test_an_upload_that_starts_narrow_widens_if_there_is_room(limited, rng):
    values = rng.integers(0, 2, (30_001, 100)).astype(float)
    values[10_000, 5], values[20_000, 6], values[-1, 7] = -1, 300, 0.1
    assert_stored(limited, limited.upload("m", values), values, 98 + 2 + 8)


def test_many_late_counts_fit_although_their_columns_widen_one_by_one(limited):
    values = np.ones((30_000, 100))
    values[np.arange(10_000, 30_000, 400), np.arange(50)] = 300
    assert_stored(limited, limited.upload("m", values, 400), values, 50 * 2 + 50)


def test_an_upload_that_outgrows_the_memory_is_refused_and_leaves_nothing(limited):
    limited.call("matrix.begin", name="m", dtype="f64", shape=[30_000, 100])
    limited.call("matrix.append", name="m", value=np.ones((1000, 100)))
    message = limited.refusal("no_memory", "matrix.append", name="m", value=np.full((1, 100), 0.1))
    assert_mentions(message, "'m'", "22.9 MiB", "16.0 MiB", "after row 1000")
    limited.refusal("not_found", "matrix.commit", name="m")
    assert limited.stat("memory_used") == 0


@pytest.mark.parametrize("last", [0.1, 1.0])
@pytest.mark.parametrize("rows", [10_001, 20_001])
def test_what_fitted_as_declared_is_finished_when_the_memory_is_full(limited, rng, rows, last):
    values = rng.integers(0, 2, (rows, 100)).astype(float)
    values[-1, 1:] = last
    limited.begin("m", values)
    limited.call("matrix.append", name="m", value=values[:5001])
    free = limited.stat("memory_limit") - limited.stat("memory_used")
    limited.call("matrix.begin", name="filler", dtype="c128", shape=[free // 128 * 8])
    limited.call("matrix.append", name="m", value=values[5001:-1])
    limited.call("matrix.append", name="m", value=values[-1:])
    limited.call("matrix.commit", name="m")
    assert limited.get("m").tobytes() == values.tobytes()


# ---- Use


@pytest.mark.oclgrind
def test_the_device_widens_every_type(glm, rng):
    values = with_edges(rng, 301, EDGES)
    assert listed_bytes(glm, glm.put("m", values)) < values.nbytes
    assert glm.call("run", steps=[], **{"return": ["m"]})["m"].tobytes() == values.tobytes()


@pytest.mark.parametrize("edges", [EDGES, EDGES[2::-1], EDGES[:1] * 7], ids=len)
def test_linear_algebra_gives_the_bits_that_doubles_give(glm, rng, edges):
    values = with_edges(rng, 1403, edges)
    v = rng.normal(size=len(edges))
    glm.put("m", values)
    assert listed_bytes(glm, "m") < values.nbytes

    def run(m):
        steps = [
            {"op": "multiply", "args": ["x", v], "as": "product"},
            {"op": "sum", "args": ["product"], "as": "total"},
        ]
        grad = {"of": "total", "wrt": ["x"]}
        return glm.call("run", let={"x": m}, steps=steps, grad=grad, **{"return": ["x", "product"]})

    narrowed, wide = run("m"), run(values)
    assert narrowed["x"].tobytes() == values.tobytes()
    for name in ("product", "d_x"):
        assert narrowed[name].tobytes() == wide[name].tobytes()


def test_equal_values_make_one_model_however_they_are_stored(client, rng):
    x, y = rng.integers(0, 3, (3001, 3)), rng.integers(0, 2, 3001)
    weights = rng.integers(1, 300, 3001)

    def bind(form):
        data = {"x": form("x", x), "y": form("y", y), "weights": form("weights", weights)}
        return client.call("glm.bind", family="bernoulli_logit", **data)["model"]

    inline = bind(lambda name, values: values.astype(float))
    assert bind(lambda name, values: narrow(values, "u16")) == inline
    assert bind(client.put) == inline


def test_models_share_the_copy_of_an_equal_inline_x(client, rng):
    x = rng.normal(size=(20_001, 3))

    def bind(name, values):
        before, y = client.stat("memory_used"), rng.integers(0, 2, len(values))
        client.call("glm.bind", name=name, family="bernoulli_logit", x=values, y=y)
        return client.stat("memory_used") - before

    first = bind("first", x)
    assert bind("second", np.asfortranarray(x)) == first - 20_008 * 3 * 8
    models = client.call("glm.list")["models"]
    assert sum(model["bytes"] for model in models) == client.stat("memory_used")
    assert bind("with_a_row_of_zeros", np.vstack([x, np.zeros(3)])) == first
