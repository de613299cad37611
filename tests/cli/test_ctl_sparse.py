"""Matrix Market files through clmath-ctl and back, with SciPy as the reference.
Their many spellings are in tests/table."""

import gzip
import json

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from support.text import assert_fails, assert_mentions, output_of

BANNER = "%%MatrixMarket matrix coordinate real general\n"


@pytest.fixture
def matrix():
    return scipy.sparse.random(150, 150, 0.3, random_state=3)


@pytest.mark.parametrize("is_dense", [False, True])
@pytest.mark.parametrize("mirror", [0, 1, -1])
@pytest.mark.parametrize("dtype", [float, int])
def test_what_scipy_writes_is_read(ctl, client, tmp_path, matrix, dtype, mirror, is_dense):
    matrix = (100 * matrix).astype(dtype)
    matrix = matrix + mirror * matrix.T
    path = tmp_path / "m.mtx"
    scipy.io.mmwrite(path, matrix.toarray() if is_dense else matrix, "a comment", precision=17)
    assert ("general" in path.read_text()) == (mirror == 0)
    output_of(ctl("upload", "m", path))
    assert np.array_equal(client.get("m"), matrix.toarray())
    [listed] = json.loads(output_of(ctl("list", "--json")))
    assert listed.get("entries") == (None if is_dense else matrix.count_nonzero())


def test_a_packed_pattern_is_read_unless_it_is_cut_short(ctl, client, tmp_path, matrix):
    scipy.io.mmwrite(tmp_path / "m.mtx", matrix, field="pattern")
    packed = gzip.compress((tmp_path / "m.mtx").read_bytes())
    path = tmp_path / "matrix.mtx.gz"
    path.write_bytes(packed[:-20])
    assert_fails(ctl("upload", "m", path), 1, "matrix.mtx.gz", "cut short")
    path.write_bytes(packed)
    output_of(ctl("upload", "m", path))
    assert np.array_equal(client.get("m"), matrix.toarray() != 0)


def test_it_is_stored_and_listed_with_the_entries_that_remain(ctl):
    text = BANNER + "2 3 4\n1 1 1\n1 1 2\n2 2 0\n2 3 5\n"
    stored = output_of(ctl("upload", "m", "-", "--share", input=text))
    assert_mentions(stored, "2 by 3 matrix", "sparse with 2 entries")
    assert_mentions(output_of(ctl("list")), "2 x 3", "shared", "sparse, 2 entries")
    assert output_of(ctl("download", "m")) == "3,0,0\n0,0,5\n"
    assert_fails(ctl("upload", "m", "-", input=text), 1, "--replace")
    assert_fails(ctl("run", "m * m'"), 1, "sparse matrix 'm'")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("2 2 1\n1 1 5\n", ["line 1", "banner"]),
        (BANNER + "2 2 2\n2 1 1e308\n2 1 1e308\n", ["row 2", "column 1", "inf"]),
    ],
)
def test_a_bad_file_is_named_and_replaces_nothing(ctl, client, tmp_path, text, words):
    client.put("m", [1.5])
    (tmp_path / "bad.mtx").write_text(text)
    assert_fails(ctl("upload", "m", tmp_path / "bad.mtx", "--replace"), 1, "bad.mtx", *words)
    assert client.get("m").tolist() == [1.5]


@pytest.mark.parametrize("is_dense", [False, True])
def test_scipy_reads_what_is_downloaded(ctl, tmp_path, matrix, is_dense):
    path = tmp_path / "m.mtx"
    scipy.io.mmwrite(path, matrix.toarray() if is_dense else matrix, precision=17)
    output_of(ctl("upload", "m", path))
    output_of(ctl("download", "m", path))
    back = scipy.io.mmread(path)
    assert np.array_equal(back.toarray(), matrix.toarray())
    assert back.nnz == (150 * 150 if is_dense else matrix.nnz)


@pytest.mark.on_host
def test_it_serves_as_a_models_x_and_cannot_then_be_evicted(ctl, client):
    output_of(ctl("upload", "x", "-", input=BANNER + "3 2 2\n1 1 2\n3 2 -1\n"))
    client.put("y", [1, 0, 1])
    shown = output_of(ctl("model", "m", "--family", "bernoulli_logit", "--x", "x", "--y", "y"))
    assert_mentions(shown, "N = 3", "K = 2")
    model = client.call("glm.bind", name="m")["model"]
    assert client.call("glm.grad", model=model, theta=[0, 0, 0])["grad"].tolist() == [0.5, 1, -0.5]
    assert_fails(ctl("evict", "x"), 1, "1 model")
