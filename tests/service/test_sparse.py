"""Sparse matrices: any form of one gives the same matrix, and a bad one leaves nothing."""

import numpy as np
import pytest
import scipy.sparse

from support.daemon import wait_until
from support.text import assert_mentions
from support.wire import narrow

GOOD = {"shape": [3, 4], "by": "rows", "starts": [0, 2, 2, 3], "indices": [1, 3, 0]}


def compress(client, name="s", **arguments):
    assert client.call("matrix.compress", name=name, **(GOOD | arguments)) == {}
    return name


def listed(client, name="s"):
    return next(it for it in client.call("matrix.list")["matrices"] if it["name"] == name)


def arguments_for(shape, rows, columns, values, by):
    """Entries keep their order within a line, and their repeats."""
    lines, indices = (rows, columns) if by == "rows" else (columns, rows)
    order = np.argsort(lines, kind="stable")
    starts = np.searchsorted(lines[order], np.arange(shape[by == "columns"] + 1))
    found = {"shape": list(shape), "by": by, "starts": starts, "indices": indices[order]}
    return found if values is None else found | {"values": values[order]}


def test_repeats_in_a_row_add_up(client):
    compress(client, shape=[1, 3], starts=[0, 3], indices=[2, 0, 2], values=[1, 5, 3])
    assert client.get("s").tolist() == [[5, 0, 4]]
    assert listed(client).items() >= {"dtype": "f64", "shape": [1, 3], "entries": 2}.items()


def test_the_parts_of_its_compressed_rows_are_fetched(client):
    for values in (None, [0.5, 2, -1]):
        compress(client, values=values, replace=True)
        parts = {
            part: GOOD.get(part, values or [1] * 3) for part in ("starts", "indices", "values")
        }
        for part, expected in parts.items():
            assert client.get("s", part=part).tolist() == expected
            assert client.get("s", part=part, first=1, count=2).tolist() == expected[1:3]
    assert client.call("matrix.get", name="s", count=0)["entries"] == 3
    assert_mentions(client.refusal("shape", "matrix.get", name="s", part="values", count=4), "3")
    client.refusal("invalid", "matrix.get", name="s", part="data")
    client.refusal("invalid", "matrix.get", name=client.put("dense", [1]), part="values")


@pytest.mark.parametrize("by", ["rows", "columns"])
@pytest.mark.parametrize("has_values", [False, True])
@pytest.mark.parametrize("is_sorted", [False, True])
@pytest.mark.parametrize(
    ("shape", "count"),
    [
        ((0, 0), 0),
        ((0, 3), 0),
        ((3, 0), 0),
        ((4, 5), 0),
        ((1, 1), 9),
        ((41, 13), 300),
        ((3, 65_536), 900),
        ((3, 65_537), 900),
        ((300_001, 2), 600_000),
    ],
    ids=str,
)
def test_any_form_gives_the_matrix(client, rng, shape, count, is_sorted, has_values, by):
    # Skewed towards the end, which leaves some lines empty and fills the last.
    rows, columns = (size - 1 - (size * rng.random(count) ** 3).astype(int) for size in shape)
    if is_sorted:
        order = np.lexsort((columns, rows))
        rows, columns = rows[order], columns[order]
    values = rng.integers(-2, 3, count) / 4 if has_values else None
    expected = np.zeros(shape)
    np.add.at(expected, (rows, columns), values if has_values else 1)
    compress(client, **arguments_for(shape, rows, columns, values, by))
    assert client.get("s").tobytes("C") == expected.tobytes()
    assert listed(client)["entries"] == np.count_nonzero(expected)
    assert client.stat("host_memory_used") == 0


def test_a_line_longer_than_a_stride_is_sorted_across_it(client):
    indices = np.arange(600_000)
    indices[[262_143, 262_144]] = 262_144, 262_143
    indices[-1] = 262_143
    compress(client, shape=[1, 600_000], starts=[0, 600_000], indices=indices)
    assert np.array_equal(client.get("s")[0], np.bincount(indices, minlength=600_000))
    assert listed(client)["entries"] == 599_999


def test_a_value_after_many_ones_keeps_them(client):
    values = np.ones(300_000)
    values[-1] = 0.1
    indices = np.arange(len(values))
    compress(
        client, shape=[1, len(values)], starts=[0, len(values)], indices=indices, values=values
    )
    assert np.array_equal(client.get("s")[0], values)


def test_the_order_of_repeats_leaves_no_trace_in_their_sum(client, rng):
    values = rng.normal(size=50) * 10.0 ** rng.integers(-8, 8, 50)
    sums = set()
    for by in ["rows", "columns"] * 5:
        form = {"shape": [1, 1], "by": by, "starts": [0, 50], "indices": [0] * 50}
        compress(client, **form, values=rng.permutation(values), replace=True)
        sums.add(client.get("s").item())
    assert list(sums) == [pytest.approx(values.sum(), rel=1e-12)]


@pytest.mark.on_host
def test_all_forms_of_a_matrix_give_one_model_and_no_other_matrix_does(client):
    def digest(**form):
        compress(client, **form, replace=True)
        return client.call("glm.bind", family="normal_id", x="s", y=[1, 2, 3])["digest"]

    same = [
        {},
        {"values": [1, 1, 1]},
        {"by": "columns", "starts": [0, 1, 2, 2, 3], "indices": [2, 0, 0]},
        {"starts": [0, 3, 4, 5], "indices": [3, 1, 3, 2, 0], "values": [0.25, 1, 0.75, 0, 1]},
    ]
    assert len({digest(**form) for form in same}) == 1
    # The bytes of the last two differ only by their type.
    others = [{}, {"shape": [3, 5]}, {"starts": [0, 2, 3, 3]}, {"indices": [1, 2, 0]}]
    others += [{"values": [1, 1, 255]}, {"values": [1, 1, -1]}]
    assert len({digest(**form) for form in others}) == len(others)


@pytest.mark.parametrize(
    ("value", "size"),
    [(1, 0), (255, 1), (-128, 1), (65_535, 2), (-300, 2), (0.5, 4), (2**24 + 1, 4), (0.1, 8)],
)
@pytest.mark.parametrize(("columns", "index_size"), [(65_536, 2), (65_537, 4)])
def test_indices_and_values_are_stored_as_narrow_as_is_exact(
    client, value, size, columns, index_size
):
    values = np.array([1.0] * 15 + [value])
    indices = np.arange(columns - 16, columns)
    compress(client, shape=[1, columns], starts=[0, 16], indices=indices, values=values)
    assert listed(client)["bytes"] == client.stat("memory_used") == 16 + 16 * (index_size + size)
    assert client.get("s")[0, -16:].tolist() == values.tolist()


@pytest.mark.parametrize("is_resident", [False, True])
@pytest.mark.parametrize("dtype", ["f32", "i16", "u16", "i8", "u8"])
def test_the_vectors_may_be_narrow_or_resident(client, dtype, is_resident):
    vectors = {"starts": GOOD["starts"], "indices": GOOD["indices"], "values": [7, 8, 9]}
    vectors = {key: narrow(vector, dtype) for key, vector in vectors.items()}
    if is_resident:
        vectors = {key: client.put(key, vector) for key, vector in vectors.items()}
    compress(client, **vectors)
    assert client.get("s").tolist() == [[0, 7, 0, 8], [0, 0, 0, 0], [9, 0, 0, 0]]


@pytest.mark.oclgrind
def test_any_range_of_rows_comes_back_dense(client):
    matrix = scipy.sparse.random(12, 5, 0.3, "csr", random_state=1)
    compress(
        client, shape=[12, 5], starts=matrix.indptr, indices=matrix.indices, values=matrix.data
    )
    for first in range(13):
        for count in range(13 - first):
            rows = client.get("s", first=first, count=count)
            assert np.array_equal(rows, matrix.toarray()[first : first + count])


@pytest.mark.parametrize(
    ("change", "code", "words"),
    [
        ({"starts": [0, 2, 1, 3]}, "data", ["starts[2] is 1", "falls"]),
        ({"starts": [0, 9, 2, 3]}, "data", ["starts[2] is 2", "falls"]),
        ({"starts": [1, 2, 2, 3]}, "data", ["starts[0] is 1", "from 0"]),
        ({"starts": [0, 2, 2, 2]}, "data", ["starts[3] is 2", "must be 3"]),
        ({"starts": [0, 2, 2, 4]}, "data", ["starts[3] is 4", "must be 3"]),
        ({"starts": [0, -1, 2, 3]}, "data", ["starts[1] is -1"]),
        ({"starts": [0, 1.5, 2, 3]}, "data", ["starts[1] is 1.5"]),
        ({"starts": [0, 2**32, 2, 3]}, "data", ["starts[1] is 4294967296"]),
        ({"indices": [1, 4, 0]}, "data", ["indices[1] is 4", "below 4", "columns"]),
        ({"indices": np.array([1, 3, -1])}, "data", ["indices[2] is -1"]),
        ({"indices": [1, 0.5, 0]}, "data", ["indices[1] is 0.5", "whole"]),
        ({"indices": [np.nan, 3, 0]}, "data", ["indices[0] is nan"]),
        ({"shape": [3, 3], "by": "columns"}, "data", ["indices[1] is 3", "below 3", "rows"]),
        ({"shape": [3, 0]}, "data", ["indices[0] is 1", "below 0"]),
        ({"values": [1, 1, np.inf]}, "data", ["values[2] is inf"]),
        ({"values": [1, np.nan, 1]}, "data", ["values[1] is nan"]),
        ({"indices": [3, 3, 0], "values": [1e308] * 3}, "data", ["row 1", "column 4", "inf"]),
        ({"starts": [0, 3]}, "shape", ["starts is a vector of 2", "vector of 4", "rows"]),
        ({"by": "columns"}, "shape", ["starts is a vector of 4", "vector of 5", "columns"]),
        ({"indices": [[1, 3, 0]]}, "shape", ["indices is a 1 by 3 matrix"]),
        ({"indices": 1}, "shape", ["indices is a number"]),
        ({"values": [1, 2]}, "shape", ["values is a vector of 2", "vector of 3"]),
        ({"shape": [3]}, "shape", ["rows and the columns"]),
        ({"shape": [3, -4]}, "invalid", ["negative"]),
        ({"values": np.ones(3, complex)}, "invalid", ["values is complex"]),
        ({"by": "row"}, "invalid", ["rows or columns"]),
        ({"indices": "absent"}, "not_found", ["absent"]),
        ({"shape": [3, 1_000_001]}, "limit", ["1000001 columns"]),
        ({"shape": [2**31, 3], "by": "columns"}, "limit", ["2147483648 rows", "2147483647"]),
    ],
    ids=str,
)
def test_a_bad_matrix_is_refused_with_its_place_and_changes_nothing(client, change, code, words):
    client.put("s", [5.5])
    used = client.stat("memory_used")
    message = client.refusal(code, "matrix.compress", name="s", replace=True, **(GOOD | change))
    assert_mentions(message, *words)
    assert client.get("s").tolist() == [5.5]
    assert (client.stat("memory_used"), client.stat("host_memory_used")) == (used, 0)


def test_a_bad_index_deep_in_a_resident_vector_is_found(client):
    indices = np.zeros(300_000, int)
    indices[299_998] = -7
    form = {"shape": [1, 1], "by": "rows", "starts": [0, len(indices)]}
    message = client.refusal(
        "data", "matrix.compress", name="s", **form, indices=client.put("i", indices)
    )
    assert_mentions(message, "indices[299998] is -7")


@pytest.mark.parametrize(
    ("flag", "code", "words"),
    [
        ("--max-buffer", "limit", "largest buffer"),
        ("--host-memory-limit", "no_memory", "host memory"),
        ("--quota", "no_memory", "quota"),
        ("--memory-limit", "no_memory", "device memory"),
    ],
)
def test_a_tiny_request_with_a_huge_shape_keeps_within_the_limits(shared_daemon, flag, code, words):
    with shared_daemon(flag, "8M").connect() as client:
        form = {"shape": [5_000_000, 3], "by": "columns", "indices": [0, 1, 2]}
        assert_mentions(client.refusal(code, "matrix.compress", name="s", **(GOOD | form)), words)
        assert (client.stat("memory_used"), client.stat("host_memory_used")) == (0, 0)
        compress(client)


def test_it_is_named_kept_and_evicted_as_any_matrix(daemon, client):
    compress(client, share=True)
    assert listed(client)["shared"]
    client.refusal("exists", "matrix.compress", name="s", **GOOD)
    client.call("matrix.evict", name="s")
    with daemon.connect() as other:
        compress(other, temporary=True)
        assert client.names() == ["s"]
    wait_until(lambda: client.names() == [] and client.stat("memory_used") == 0, "its end")


EVAL = {"family": "normal_id", "x": [[1], [2], [3]], "y": [1, 2, 3], "beta": [1], "sigma": 1}
TRANSPOSE = [{"op": "transpose", "args": ["a"], "as": "b"}]


@pytest.mark.parametrize(
    ("method", "arguments"),
    [("glm.eval", EVAL | {key: "s"}) for key in ("y", "weights", "offset", "beta", "sigma")]
    + [
        ("glm.eval", EVAL | {"groups": [{"level": "s", "levels": 1, "u": [1]}]}),
        ("matrix.compress", GOOD | {"name": "t", "values": "s"}),
        ("run", {"let": {"a": "s"}, "steps": TRANSPOSE, "return": ["b"]}),
        ("run", {"steps": [{"op": "transpose", "args": ["s"], "as": "b"}], "return": ["b"]}),
        ("program.bind", {"let": {"a": "s"}, "steps": TRANSPOSE, "return": ["b"]}),
    ],
    ids=str,
)
def test_where_a_dense_matrix_is_needed_it_is_refused_by_name(client, method, arguments):
    compress(client, shape=[3, 1], starts=[0, 1, 2, 3], indices=[0, 0, 0])
    assert_mentions(client.refusal("invalid", method, **arguments), "sparse matrix 's'", "dense")
