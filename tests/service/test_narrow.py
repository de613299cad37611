"""Narrow arrays on the wire, and matrices that are stored in the narrowest exact types."""

import numpy as np
import pytest

from support.wire import NARROW_DTYPES, RemoteError, narrow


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
    with pytest.raises(RemoteError, match="value is f32, but the upload is i32"):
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
