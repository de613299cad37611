"""The Python package with the frames and series of pandas and polars."""

import datetime
import re
from decimal import Decimal

import clmath
import numpy as np
import pytest
from clmath import _wire

pd = pytest.importorskip("pandas")
pl = pytest.importorskip("polars")

both = pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
X = np.arange(12.0).reshape(4, 3)
LABELS, ORDER = ["high", "low", "high", "mid"], ["low", "mid", "high", "top"]

pytestmark = pytest.mark.on_host


@both
def test_a_frame_of_mixed_columns_goes_up_in_pieces(py, library, rng, monkeypatch):
    monkeypatch.setattr(_wire, "PIECE_BYTES", 1000)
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
