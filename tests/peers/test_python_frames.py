"""The Python package with the frames and series of pandas and polars."""

import datetime
import pickle
import re
import tracemalloc
from decimal import Decimal

import clmath
import numpy as np
import pytest
from scipy import sparse

from support.package import check_columns, check_scale_model, dummies, refuses

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")

both = pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
X = np.arange(12.0).reshape(4, 3)
LABELS, ORDER = ["high", "low", "high", "mid"], ["low", "mid", "high", "top"]

pytestmark = pytest.mark.on_host


@both
def test_a_frame_of_mixed_columns_goes_up_in_pieces(py, library, rng, small_pieces):
    columns = {
        "real": rng.normal(size=500),
        "single": rng.normal(size=500).astype("f4"),
        "flag": rng.random(500) < 0.5,
        "large": rng.integers(0, 2**53, 500),
    }
    frame = library.DataFrame(columns)
    assert np.array_equal(py.get(py.put("all", frame)), np.column_stack(list(columns.values())))
    assert py.put("flags", frame[["flag"]]).dtype == np.int32
    assert np.array_equal(py.get(py.put("one", frame["real"])), columns["real"])


@pytest.mark.parametrize(
    "series",
    [
        *(pd.Series([1, 0], dtype=kind) for kind in ("Int64", "UInt8", "Float32", "boolean")),
        *(pd.Series([1, 0], dtype=kind) for kind in (object, "Sparse[int]")),
        pd.Index([1, 0]),
        pd.array([1, 0]),
        *(pl.Series([1, 0]).cast(kind) for kind in (pl.Boolean, pl.UInt64, pl.Int128)),
        pl.Series([Decimal(1), Decimal(0)]),
    ],
    ids=lambda series: str(series.dtype),
)
def test_a_column_of_any_numeric_type_is_taken(py, series):
    assert py.get(py.put("m", series)).tolist() == [1, 0]


@both
@pytest.mark.parametrize(
    ("column", "message"),
    [
        ([1.5, None], "has a missing value in row 2"),
        ([1.5, float("nan")], "has a missing value in row 2"),
        ([None, True], "has a missing value in row 1"),
        (["1", "2"], "has the text '1' in row 1"),
        ([1, 2**53 + 1], "has 9007199254740993, which a double would round, in row 2"),
        ([datetime.datetime(2020, 1, 1)] * 2, "holds datetime64"),
        ([[1], [2]], "has a value of type"),
    ],
)
def test_a_bad_column_is_refused_by_name_and_row(py, library, column, message):
    frame = library.DataFrame({"good": [0.5, 1.5], "bad": column})
    for x in (frame, frame.convert_dtypes() if library is pd else frame["bad"]):
        with pytest.raises(clmath.DataError, match=re.escape(f"column 'bad' of x {message}")):
            py.bind("normal_id", x=x, y=[1, 2])


@both
def test_a_series_as_x_is_one_column(py, library):
    frame = library.DataFrame({"a": X[:, 0], "y": [True, False, True, True]})
    model = py.bind("normal_id", x=frame["a"], y=frame["y"])
    assert model.digest == py.bind("normal_id", x=X[:, :1], y=[1, 0, 1, 1]).digest


@pytest.mark.parametrize(
    ("factor", "codes", "count"),
    [
        (pd.Series(LABELS, dtype="category"), [1, 2, 1, 3], 3),
        (pd.Categorical(LABELS, ORDER), [3, 1, 3, 2], 4),
        (pd.CategoricalIndex([30, 0, 30, 5]), [3, 1, 3, 2], 3),
        (pl.Series(LABELS[::-1], dtype=pl.Categorical), [3, 1, 2, 1], 3),
        (pl.Series(LABELS, dtype=pl.Enum(ORDER)), [3, 1, 3, 2], 4),
    ],
)
def test_categories_number_the_levels(py, factor, codes, count):
    by_codes = py.bind("normal_id", x=X, y=0, groups=[clmath.Group(codes, count)])
    assert py.bind("normal_id", x=X, y=0, groups=[factor]).digest == by_codes.digest
    with pytest.raises(clmath.DataError, match="y is categorical"):
        py.bind("normal_id", x=X, y=factor)


def test_an_ordered_response_needs_ordered_categories(py):
    by_codes = py.bind("ordered_logistic", x=X, y=[3, 1, 3, 2], classes=4)
    for y in (pd.Categorical(LABELS, ORDER, ordered=True), pl.Series(LABELS, dtype=pl.Enum(ORDER))):
        assert py.bind("ordered_logistic", x=X, y=y).digest == by_codes.digest
    for y in (pd.Categorical(LABELS), pl.Series(LABELS, dtype=pl.Categorical)):
        with pytest.raises(clmath.InvalidError, match="have no order"):
            py.bind("ordered_logistic", x=X, y=y)


def test_a_missing_category_is_refused(py):
    labels = ["low", "mid", None, "low"]
    in_polars = [pl.Series("g", labels, dtype=kind) for kind in (pl.Categorical, pl.Enum(ORDER))]
    for level in (pd.Series(labels, dtype="category", name="g"), *in_polars):
        with pytest.raises(clmath.DataError, match=r"column 'g' .* has a missing value in row 3"):
            py.bind("normal_id", x=X, y=0, groups=[level])


# ---- Categorical columns of x ----


@pytest.fixture
def columns(rng):
    return {
        "region": rng.choice(["north", "east", "south"], 200),
        "age": rng.integers(18, 90, 200),
        "id": rng.permutation(200).astype(str),
        "dose": rng.random(200, np.float32),
        "flag": rng.random(200) < 0.5,
    }


def with_categories(library, columns):
    frame = library.DataFrame(columns)
    if library is pd:
        return frame.astype({"region": "category", "id": "category"})
    return frame.cast({"region": pl.Categorical, "id": pl.Categorical})


def written_out(columns):
    """In the frame's order, which get_dummies does not keep."""
    frame = with_categories(pd, columns)
    return pd.concat([pd.get_dummies(frame[[it]], drop_first=True) for it in frame], axis=1)


@both
def test_categorical_columns_get_treatment_coding_in_their_place(py, library, columns, traffic):
    expected = written_out(columns)
    model = check_columns(py, with_categories(library, columns), expected)
    assert traffic() < expected.size / 3
    names = tuple(re.sub("_(.*)", r"[\1]", name) for name in expected)
    assert names[:4] == ("region[north]", "region[south]", "age", "id[1]")
    assert model.column_names == pickle.loads(pickle.dumps(model)).column_names == names
    assert py.find(model.number).column_names is None


@pytest.mark.parametrize(
    "series",
    [pd.Series(pd.Categorical(LABELS, ORDER), name="f"), pl.Series("f", LABELS, pl.Enum(ORDER))],
    ids=["pandas", "polars"],
)
def test_categories_keep_their_order_and_unused_ones_their_column(py, series):
    every = dummies([3, 1, 3, 2], 4)
    for x in (series, series.to_frame(), [series]):
        assert check_columns(py, x, every[:, 1:]).column_names == ("f[mid]", "f[high]", "f[top]")
    assert py.bind("normal_id", x=series, y=0, intercept=False).columns == 3
    assert check_columns(py, clmath.Factor(series), every).column_names[0] == "f[low]"

    slopes = clmath.Factor(series, z=pd.Series(X[:, 1], name="a"))
    model = check_columns(py, [X[:, 0], slopes], np.column_stack([X[:, 0], every * X[:, 1:2]]))
    assert model.column_names[:3] == (None, "a:f[low]", "a:f[mid]")


def test_a_column_of_one_category_has_no_dummy(py):
    frame = pd.DataFrame({"f": pd.Categorical(["a"] * 4), 7: X[:, 0]})
    assert check_columns(py, frame, X[:, :1]).column_names == ("7",)
    check_columns(py, frame[["f"]], X[:, :0])


@both
def test_frames_stand_beside_other_blocks(py, library, columns, small_pieces):
    counts = sparse.random(200, 6, 0.2, "csr", random_state=1)
    frame, expected = with_categories(library, columns), written_out(columns)
    blocks = [frame, counts, frame["age"]]
    model = check_columns(py, blocks, np.column_stack([expected, counts.toarray(), columns["age"]]))
    assert model.column_names[-8:] == ("flag", *[None] * 6, "age")
    with refuses(clmath.ShapeError, "block 2 of x has 5 rows, and block 1 has 200"):
        py.bind("normal_id", x=[counts, frame[:5]], y=0)


@both
def test_a_fault_beside_categories_is_refused_by_name_and_row(py, library):
    def frame(**changes):
        return with_categories(library, {"region": ["a", "b"], "id": ["1", "2"]} | changes)

    with refuses(clmath.DataError, "column 'id' of x has a missing value in row 2"):
        py.bind("normal_id", x=frame(id=["1", None]), y=0)
    with refuses(clmath.DataError, "column 'age' of x has inf in row 1"):
        py.bind("normal_id", x=frame(age=[np.inf, 1]), y=0)
    with refuses(clmath.DataError, "convert it to numbers, or make it categorical"):
        py.bind("normal_id", x=frame(sex=["f", "m"]), y=0)
    with refuses(clmath.DataError, "column 'region' of value is categorical"):
        py.put("m", frame())


@both
def test_a_list_of_series_is_columns_even_if_it_is_square(py, library):
    frame = library.DataFrame({"a": [1, 2], "b": [3.5, 4]})
    assert check_columns(py, [frame["a"], frame["b"]], [[1, 3.5], [2, 4]]).column_names == (
        "a",
        "b",
    )
    check_columns(py, (np.ones(2), frame["b"]), [[1, 3.5], [1, 4]])


@both
def test_a_frame_of_categories_with_other_rows_is_called_x(py, library, columns):
    with refuses(clmath.ShapeError, "y has 2 rows, and x has 200"):
        py.bind("normal_id", x=with_categories(library, columns)[["region"]], y=[1, 2])


# ---- Sparse columns of pandas ----


def test_sparse_columns_keep_their_place_and_names(py, columns, small_pieces):
    counts = sparse.random(200, 3, 0.2, "csr", random_state=1)
    frame = pd.get_dummies(columns["region"], sparse=True).assign(
        age=columns["age"],
        blocks=pd.arrays.SparseArray(columns["flag"] * -3, kind="block"),
        ones=pd.arrays.SparseArray(columns["flag"] * 2 + 1, fill_value=1),
        empty=pd.arrays.SparseArray(np.zeros(200), fill_value=0),
    )
    frame = frame.join(pd.DataFrame.sparse.from_spmatrix(counts))
    dense = np.column_stack([frame[name].to_numpy() for name in frame])
    assert check_columns(py, frame, dense).column_names == tuple(map(str, frame))
    check_columns(py, [counts, frame], np.hstack([counts.toarray(), dense]))
    check_columns(py, frame["east"], dense[:, :1])


def test_sparse_columns_are_never_written_out(py):
    rows, width = 100_000, 200
    frame = pd.get_dummies(np.arange(rows) % width, sparse=True)
    tracemalloc.start()
    model = py.bind("normal_id", x=frame, y=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (model.columns, peak < rows * width / 4) == (width, True)


@pytest.mark.parametrize(
    ("values", "fill", "message"),
    [
        ([0, 0, np.nan], 0, "a missing value in row 3"),
        ([1, np.nan, 2], np.nan, "a missing value in row 2"),
        ([0, 0, -np.inf], 0, "-inf in row 3"),
        ([0, 0, 2**53 + 1], 0, "9007199254740993, which a double would round, in row 3"),
    ],
)
def test_a_bad_sparse_column_is_refused_by_name_and_row(py, values, fill, message):
    frame = pd.DataFrame({"s": pd.arrays.SparseArray(values, fill_value=fill)})
    with refuses(clmath.DataError, f"column 's' of x has {message}"):
        py.bind("normal_id", x=frame, y=0)


@both
def test_a_predictor_shares_a_frames_columns_by_name_or_by_value(py, library):
    kind = pd.CategoricalDtype(ORDER) if library is pd else pl.Enum(ORDER)
    series = library.Series(LABELS, dtype=kind)
    frame = library.DataFrame({"a": X[:, 0], "f": series, "b": X[:, 1]})
    factor = dummies([2, 0, 2, 1], 3)
    written_out = np.column_stack([X[:, 0], factor, X[:, 1]]), np.column_stack([X[:, 1], factor])
    names = ("f[mid]", "f[high]", "f[top]")
    models = [
        check_scale_model(py, frame, sigma, *written_out)
        for sigma in [
            frame[["b", "f"]],
            clmath.Predictor(columns=["b", "f"]),
            clmath.Predictor(columns=["b", *names]),
        ]
    ]
    for model in models:
        assert model.labels == {"beta": ("a", *names, "b"), "sigma_beta": ("b", *names)}
        assert model.digest == models[0].digest
