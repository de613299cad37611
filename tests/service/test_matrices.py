"""Resident matrices: what is stored comes back, under the rules for names."""

import numpy as np
import pytest

from support.daemon import wait_until
from support.text import assert_mentions
from support.wire import DTYPES, array

SHAPES = [(), (0,), (1,), (9,), (0, 0), (0, 3), (2, 0), (1, 1), (9, 1), (1, 9), (8, 3), (1031, 37)]


def random_bits(rng, dtype, shape):
    """Any bit pattern, so with subnormal numbers and NaNs of every payload."""
    count = int(np.prod(shape))
    return np.frombuffer(rng.bytes(count * DTYPES[dtype].itemsize), DTYPES[dtype]).reshape(shape)


def assert_identical(got, expected):
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    assert got.tobytes() == expected.tobytes()


@pytest.mark.oclgrind
@pytest.mark.parametrize("order", "FC")
@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_a_matrix_comes_back_with_its_type_its_shape_and_its_bits(client, rng, shape, dtype, order):
    value = random_bits(rng, dtype, shape)
    assert client.call("matrix.put", name="m", value=array(value, order)) == {}
    assert_identical(client.get("m"), value)
    [listed] = client.call("matrix.list")["matrices"]
    assert (listed["name"], listed["dtype"], listed["shape"]) == ("m", dtype, list(shape))
    assert listed["bytes"] == value.nbytes


@pytest.mark.parametrize(
    "value", [2.5, [], [[], []], [1, 2.5], [[1, 2, 3], [4, 5, 6]], [[3_000_000_000, 1], [2, -4]]]
)
def test_numbers_and_lists_of_rows_are_stored_with_their_values(client, value):
    assert client.get(client.put("m", value)).tolist() == value


def test_non_finite_values_can_be_stored(client):
    value = np.array([np.nan, np.inf, -np.inf, -0.0])
    assert_identical(client.get(client.put("m", value.tolist())), value)


@pytest.mark.parametrize("shape", [(29,), (29, 3)])
def test_any_range_of_rows_can_be_fetched(client, rng, shape):
    value = rng.random(shape)
    client.put("m", value)
    for first in range(30):
        assert_identical(client.get("m", first=first), value[first:])
        for count in range(30 - first):
            reply = client.call("matrix.get", name="m", first=first, count=count)
            assert_identical(reply["value"], value[first : first + count])
            assert reply["shape"] == list(shape)


@pytest.mark.parametrize(("first", "count"), [(0, 30), (29, 1), (30, 0), (2**52, 2**52)])
def test_rows_beyond_a_matrix_are_refused_with_their_number(client, first, count):
    client.put("m", np.ones((29, 3)))
    assert_mentions(client.refusal("shape", "matrix.get", name="m", first=first, count=count), 29)


@pytest.mark.parametrize("name", ["first", "count"])
@pytest.mark.parametrize("value", [-1, 0.5, 2**64 - 1])
def test_a_range_has_to_be_given_in_whole_numbers_from_zero(client, name, value):
    client.put("m", np.ones(9))
    assert_mentions(client.refusal("invalid", "matrix.get", name="m", **{name: value}), name)


def test_a_matrix_too_large_for_one_reply_is_fetched_in_pieces(client):
    value = np.arange(9_000_000.0).reshape(-1, 10)
    client.upload("m", value)
    client.refusal("limit", "matrix.get", name="m")
    pieces = [client.get("m", first=first, count=300_000) for first in (0, 300_000, 600_000)]
    assert np.array_equal(np.concatenate(pieces), value)


def test_matrices_outlast_their_connection_and_are_listed_by_name(daemon, client):
    with daemon.connect() as other:
        for name in ("b", "c", "a"):
            other.put(name, [ord(name)])
    wait_until(lambda: client.stat("clients") == 1, "the other client has gone")
    assert client.names() == ["a", "b", "c"]
    assert list(client.get("c")) == [ord("c")]


def test_a_temporary_matrix_ends_with_its_connection(daemon, client):
    with daemon.connect() as other:
        other.put("put", [1], temporary=True)
        other.upload("uploaded", np.ones(9), temporary=True)
        assert [m["temporary"] for m in client.call("matrix.list")["matrices"]] == [True, True]
    wait_until(lambda: client.names() == [], "the matrices have gone")


def test_a_lasting_matrix_that_replaced_a_temporary_one_stays(daemon, client):
    with daemon.connect() as other:
        other.put("m", [1], temporary=True)
        client.put("m", [2], replace=True)
    wait_until(lambda: client.stat("clients") == 1, "the other client has gone")
    assert list(client.get("m")) == [2]


def test_the_list_shows_what_is_shared(client):
    client.put("ours", [1], share=True)
    client.put("private", [1])
    assert [m["shared"] for m in client.call("matrix.list")["matrices"]] == [True, False]


def test_a_name_is_replaced_only_on_request_and_then_has_a_new_serial(client):
    first = client.call("matrix.get", name=client.put("m", [1]))
    assert_mentions(client.refusal("exists", "matrix.put", name="m", value=[2]), "m")
    kept = client.call("matrix.get", name="m")
    assert (list(kept["value"]), kept["serial"]) == ([1], first["serial"])

    replaced = client.call("matrix.get", name=client.put("m", [[3, 4]], replace=True))
    assert replaced["value"].tolist() == [[3, 4]]
    assert replaced["serial"] != first["serial"]


def test_an_evicted_matrix_is_not_found_and_its_memory_is_free(client):
    before = client.stat("memory_used")
    assert client.call("matrix.evict", name=client.put("gone", np.ones(100_000))) == {}
    for method in ("matrix.get", "matrix.evict"):
        assert_mentions(client.refusal("not_found", method, name="gone"), "gone")
    assert client.stat("memory_used") == before


@pytest.mark.parametrize("name", ["Sepal.Length", "two words", "größe", "%s%n", "..", "n" * 255])
def test_a_name_is_any_printable_text(client, name):
    client.put(name, [1])
    assert client.names() == [name]
    assert list(client.get(name)) == [1]


@pytest.mark.parametrize("name", ["", "a/b", "a\nb", "a\0b", "a\x7fb"])
def test_a_name_that_is_empty_or_has_a_slash_or_control_character_is_refused(client, name):
    client.refusal("invalid", "matrix.put", name=name, value=[1])
    client.refusal("invalid", "matrix.begin", name=name, dtype="f64", shape=[1])
    assert client.names() == []


def test_a_name_past_the_limit_is_refused_with_the_limit(client):
    client.send("matrix.put", name="é" * 128, value=[1])
    assert_mentions(client.receive().error["message"], 255)


@pytest.mark.parametrize(
    ("code", "changes"),
    [
        ("invalid", {"dtype": "f16"}),
        ("invalid", {"order": "K"}),
        ("invalid", {"shape": [-2, -3]}),
        ("invalid", {"shape": 6}),
        ("invalid", {"data": "text"}),
        ("invalid", {"strides": [8, 16]}),
        ("shape", {"data": bytes(47)}),
        ("shape", {"data": bytes(56)}),
        ("shape", {"shape": [1, 2, 3]}),
        ("shape", {"shape": [1] * 40}),
        ("limit", {"shape": [2**32, 2**32], "data": b""}),
        ("limit", {"shape": [0, 1_000_001], "data": b""}),
    ],
    ids=str,
)
def test_a_malformed_array_is_refused_and_replaces_nothing(client, code, changes):
    client.put("m", [1])
    value = array(np.ones((2, 3))) | changes
    client.refusal(code, "matrix.put", name="m", value=value, replace=True)
    assert list(client.get("m")) == [1]


def test_a_ragged_list_is_refused_with_the_row_and_both_lengths(client):
    value = [[1] * 5] * 6 + [[1] * 4]
    assert_mentions(client.refusal("shape", "matrix.put", name="m", value=value), 7, 4, 5)


@pytest.mark.parametrize("value", [[1, "NaN"], [1, None], [1, [2]], [[1], 2], [[[1]]]], ids=str)
def test_a_list_that_holds_anything_but_numbers_is_refused(client, value):
    client.send("matrix.put", name="m", value=value)
    assert client.receive().error["code"] in ("invalid", "shape")
    assert client.names() == []
