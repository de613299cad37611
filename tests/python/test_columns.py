"""The Python package: sparse matrices, factors, and blocks that stand side by side."""

import itertools
import pickle
import subprocess
import sys
import tracemalloc

import clmath
import numpy as np
import pytest
from clmath import Factor, _wire
from scipy import sparse

from support.cases import simulate
from support.package import check_columns, dummies, refuses
from support.programs import PATIENCE, ROOT, environment
from support.restarts import Succession
from support.sweeps import CATEGORICAL, NORMAL, ORDERED, these_families

pytestmark = pytest.mark.on_host

ROWS = 301
RNG = np.random.default_rng(2)
X = RNG.normal(size=(ROWS, 2))
COUNTS = RNG.poisson(0.4, (ROWS, 9)) * (np.arange(9) != 4)
CODES = RNG.integers(0, 5, ROWS)


def test_a_sparse_matrix_of_any_format_and_type_is_stored(py, small_pieces):
    formats = ("csr", "csc", "coo", "lil", "dok", "bsr")
    for form, kind, dtype in itertools.product(formats, ("matrix", "array"), "?bQfd"):
        expected = COUNTS.astype(dtype)
        matrix = py.put("m", getattr(sparse, f"{form}_{kind}")(expected), replace=True)
        assert (matrix.shape, matrix.dtype) == (COUNTS.shape, np.float64)
        assert np.array_equal(np.asarray(matrix), expected)
    [entry] = py.matrices()
    assert entry["entries"] == np.count_nonzero(COUNTS)


@pytest.mark.parametrize(
    "value", [COUNTS, COUNTS > 0, COUNTS / 7, 0 * COUNTS, COUNTS[:0], COUNTS[:, :0], COUNTS.T]
)
def test_a_sparse_matrix_is_fetched_as_one(py, small_pieces, value):
    back = py.get(py.put("m", sparse.csc_matrix(value)))
    assert (type(back), back.dtype) == (sparse.csr_array, np.float64)
    assert np.array_equal(back.toarray(), value)


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
@pytest.mark.parametrize(
    ("values", "row"),
    [([1.0, 5, 3], [5, 0, 4]), (np.int8([100, 1, 100]), [1, 0, 200]), ([True] * 3, [1, 0, 1])],
    ids=["doubles", "bytes", "booleans"],
)
def test_repeats_add_up_and_the_callers_matrix_stays_as_it_is(py, form, values, row):
    matrix = sparse.csr_matrix((values, [2, 0, 2], [0, 3, 3, 3]), (3, 3))
    matrix = matrix.asformat(form)
    before = pickle.dumps(matrix)
    expected = np.array([row, [0] * 3, [0] * 3])
    assert np.array_equal(np.asarray(py.put("m", matrix)), expected)
    model = py.bind("normal_id", x=[matrix, matrix], y=0)
    theta = model.pack(alpha=0, beta=[1, 2, 3, 10, 20, 30], sigma=1)
    assert np.array_equal(model.eta(theta), expected @ [11, 22, 33])
    assert pickle.dumps(matrix) == before


def test_ones_are_not_sent_and_indices_go_narrow(py, traffic):
    matrix = sparse.csr_matrix(np.ones((10, 1000)))
    matrix.indices, matrix.indptr = matrix.indices.astype("i8"), matrix.indptr.astype("i8")
    py.put("ones", matrix)
    assert traffic() // matrix.nnz == 2
    matrix.data[-1] = 0.1
    py.put("values", matrix)
    assert traffic() // matrix.nnz == 10


def spoilt(part, at, value, form="csr"):
    matrix = sparse.csr_matrix(np.tri(3)).asformat(form)
    getattr(matrix, part)[at] = value
    return matrix


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (spoilt("indices", 2, 3), "block 2 of x has the index 3 in row 2"),
        (spoilt("indices", 5, -1, "csc"), "block 2 of x has the index -1 in column 3"),
        (spoilt("indptr", 1, 4), "the indptr of block 2 of x falls at row 2"),
        (spoilt("data", 4, np.inf), "block 2 of x has inf in row 3, column 2"),
        (spoilt("data", 1, np.nan, "csc"), "block 2 of x has nan in row 2, column 1"),
        (spoilt("data", 3, np.nan, "coo"), "block 2 of x has nan in row 3, column 1"),
        (sparse.eye(3, dtype=complex), "block 2 of x is sparse and holds complex128"),
        (sparse.eye(3, dtype="i8") * (2**53 + 1), "which a double would round"),
    ],
)
def test_a_bad_sparse_matrix_is_refused_with_its_place(py, small_pieces, matrix, message):
    with refuses(clmath.DataError, message):
        py.bind("normal_id", x=[sparse.eye(3), matrix], y=0)
    with refuses(clmath.DataError, message.replace("block 2 of x", "x")):
        py.bind("normal_id", x=matrix, y=0)
    with refuses(clmath.DataError, message.replace("block 2 of x", "value")):
        py.put("m", matrix)
    assert (py.matrices(), py.models()) == ([], [])


def test_the_package_does_not_import_scipy(daemon):
    script = "import clmath, sys; clmath.connect().put('m', [1]); assert 'scipy' not in sys.modules"
    settings = {"CLMATH_SOCKET": daemon.socket, "PYTHONPATH": ROOT / "client/python/src"}
    subprocess.run(
        [sys.executable, "-c", script], env=environment(settings), check=True, timeout=PATIENCE
    )


# ---- Blocks ----

# What a user gives, and the columns that it stands for.
BLOCKS = {
    "doubles": (X, X),
    "bytes": (COUNTS.astype("i1"), COUNTS),
    "sparse rows": (sparse.csr_matrix(COUNTS), COUNTS),
    "sparse columns": (sparse.csc_array(COUNTS > 1), COUNTS > 1),
    "factor": (Factor(CODES), dummies(CODES, 4)),
    "slopes": (Factor(CODES + 1.0, 7, X[:, 0]), dummies(CODES + 1, 7, X[:, 0])),
}


def together(*names):
    blocks, columns = zip(*map(BLOCKS.get, names), strict=True)
    return list(blocks), np.hstack(columns)


@pytest.mark.parametrize("name", BLOCKS)
def test_a_block_serves_alone(py, name):
    assert check_columns(py, *BLOCKS[name]).column_names is None


def test_blocks_keep_their_order(py, small_pieces, rng):
    for count in [*range(1, len(BLOCKS) + 1)] * 3:
        check_columns(py, *together(*rng.permutation(list(BLOCKS))[:count]))


@these_families(CATEGORICAL, ORDERED)
def test_blocks_serve_families_with_classes(py, family):
    check_columns(py, *together(*reversed(BLOCKS)), family)


def test_eval_takes_blocks(py, rng):
    x, written_out = together("factor", "doubles", "sparse rows")
    case = simulate(NORMAL, rng, *written_out.shape, x=written_out)
    for name, result in py.eval("normal_id", **case.inputs | {"x": x}).items():
        case.assert_close(name, result)
    d_x = py.eval("normal_id", **case.inputs | {"x": x}, want=["d_x"])["d_x"]
    np.testing.assert_allclose(d_x, case.expected["d_x"][:, 4:6], rtol=1e-10)
    assert py.matrices() == []


def test_resident_matrices_are_blocks_too(py):
    dense, counts = py.put("dense", X), py.put("counts", sparse.csr_matrix(COUNTS))
    factor = Factor(py.put("codes", CODES), z=py.put("z", X[:, 0]))
    slopes = dummies(CODES, 4, X[:, 0])
    check_columns(py, counts, COUNTS)
    with check_columns(py, (factor, "counts", dense), np.hstack([slopes, COUNTS, X])):
        assert [it["models"] for it in py.matrices() if it["name"] in ("dense", "counts")] == [1, 1]
    check_columns(py, [counts, "z"], np.column_stack([COUNTS, X[:, 0]]))
    joined = [counts, dense, CODES, sparse.coo_matrix(X), 2 * dense]
    check_columns(py, joined, np.column_stack([COUNTS, X, CODES, X, 2 * X]))


def test_a_number_as_z_serves_for_every_row(py):
    for z in (2.5, py.put("z", 2.5)):
        check_columns(py, Factor(CODES, z=z), 2.5 * dummies(CODES, 4))


@pytest.mark.parametrize("name", ["factor", "sparse rows"])
def test_rows_that_do_not_match_are_told_of_x(py, name):
    for argument in ("y", "weights", "offset"):
        with refuses(clmath.ShapeError, f"{argument} has 2 rows, and x has 301"):
            py.bind("normal_id", x=BLOCKS[name][0], **{"y": 0, argument: [1, 2]})


def test_a_list_of_vectors_is_still_rows(py):
    check_columns(py, list(X), X)
    check_columns(py, [tuple(row) for row in X], X)


def test_blocks_of_no_columns_still_have_their_rows(py):
    check_columns(py, [X[:, :0], Factor(0 * CODES, 0), sparse.csr_matrix((ROWS, 0))], X[:, :0])


def test_dense_blocks_are_joined_in_bounded_memory(py):
    wide = np.broadcast_to(np.int8(1), (40_000, 100))
    tracemalloc.start()
    model = py.bind("normal_id", x=[wide, np.full(40_000, 0.1)], y=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (model.columns, peak < 5 * _wire.PIECE_BYTES) == (101, True)


@pytest.mark.parametrize(
    ("block", "kind", "message"),
    [
        (X[1:], clmath.ShapeError, "block 3 of x has 300 rows, and block 1 has 301"),
        (X[1:, :0], clmath.ShapeError, "block 3 of x has 300 rows"),
        (sparse.eye(4), clmath.ShapeError, "block 3 of x has 4 rows"),
        (Factor(CODES[:9]), clmath.ShapeError, "block 3 of x has 9 rows"),
        (Factor(CODES, z=[1, 2]), clmath.ShapeError, "z of block 3 of x has 2 rows, and its level"),
        (Factor(COUNTS), clmath.ShapeError, "level of block 3 of x has the shape (301, 9)"),
        (Factor(CODES, -1), clmath.ShapeError, "levels of block 3 of x is -1"),
        (Factor(CODES, 10**12), clmath.LimitError, "and the limit is 1000000"),
        (1.5, clmath.ShapeError, "block 3 of x has the shape ()"),
        (Factor([1, 3], 2), clmath.DataError, "level of block 3 of x has 3 in row 2"),
        (Factor([-1, 1]), clmath.DataError, "has -1 in row 1 (counting from 1), and must have"),
        (Factor([1, 1.5]), clmath.DataError, "has 1.5 in row 2"),
        (Factor([1, np.nan]), clmath.DataError, "has nan in row 2"),
        (Factor(["a"]), clmath.DataError, "or give a categorical series"),
        (Factor([1, 1], z=[0, np.inf]), clmath.DataError, "z of block 3 of x has inf in row 2"),
        (np.array([[1, np.nan]]), clmath.DataError, "block 3 of x has nan in row 1, column 2"),
        ("absent", clmath.NotFoundError, "absent"),
    ],
)
def test_a_bad_block_is_refused_by_its_number(py, block, kind, message):
    with refuses(kind, message):
        py.bind("normal_id", x=[X, Factor(CODES), block], y=0)


def test_blocks_that_the_daemon_refuses_leave_nothing_behind(py, small_pieces):
    with pytest.raises(clmath.ShapeError):
        py.bind("normal_id", x=together(*BLOCKS)[0], y=0, groups=[[1, 2]])
    assert (py.matrices(), py.models(), py.stats()["memory_used"]) == ([], [], 0)


def test_a_model_of_blocks_binds_again_after_a_restart(start_daemon, socket_folder):
    line = Succession(start_daemon, socket_folder)
    with clmath.connect(line.socket, wait_for_restart=PATIENCE) as client:
        model = check_columns(client, *together(*BLOCKS))
        theta, copy = np.ones(model.dim), pickle.loads(pickle.dumps(model))
        before = model.grad(theta)[1]
        line.restart()
        assert np.array_equal(model.grad(theta)[1], before)
        assert np.array_equal(copy.grad(theta)[1], before)
        assert client.matrices() == []
