"""Reads SciPy's sparse matrices and pandas' sparse series, and moves them in compressed form.

Many of SciPy's methods sort a matrix or add up its repeats in place, `astype` among them, and most
trust its indices. So those are only called on a checked copy. SciPy is imported once it is needed.
"""

import itertools
import numbers
import sys
from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from . import _transfer, _values
from ._connection import Connection
from ._errors import DataError, ShapeError
from ._pool import Pool
from ._values import Foreign, Origin
from ._wire import F64, I32, Array


class Compressed(NamedTuple):
    """The arguments of matrix.compress, still in the user's memory."""

    shape: tuple[int, int]
    by: str
    starts: Array
    indices: Array
    values: Array


def is_sparse(value: object) -> bool:
    module = sys.modules.get("scipy.sparse")
    return module is not None and module.issparse(value)


def _parts_of(matrix: Foreign) -> Compressed:
    entries = slice(matrix.indptr[-1])  # its arrays may have room to spare
    by = "rows" if matrix.format == "csr" else "columns"
    return Compressed(
        matrix.shape, by, matrix.indptr, matrix.indices[entries], matrix.data[entries]
    )


def _copy_in_scipy(matrix: Compressed, dtype: np.dtype[np.generic]) -> Foreign:
    import scipy.sparse

    kind = scipy.sparse.csr_matrix if matrix.by == "rows" else scipy.sparse.csc_matrix
    return kind((matrix.values, matrix.indices, matrix.starts), matrix.shape, dtype, copy=True)


def _check(matrix: Compressed, argument: str) -> None:
    """The daemon would too, but it may not see the matrix as the user gave it, nor its name."""
    line, across = ("row", "column") if matrix.by == "rows" else ("column", "row")
    if (index := _values.find(np.diff(matrix.starts), lambda steps: steps < 0)) is not None:
        raise DataError(
            f"the indptr of {argument} falls at {line} {index[0] + 1} (counting from 1)"
        )

    def line_of(entry: int) -> int:
        return int(np.searchsorted(matrix.starts, entry, side="right")) - 1

    size = matrix.shape[matrix.by == "rows"]
    if (index := _values.find(matrix.indices, lambda it: (it < 0) | (it >= size))) is not None:
        raise DataError(
            f"{argument} has the index {matrix.indices[index]} in {line} {line_of(*index) + 1}"
            f" (counting from 1), and only {size} {across}s"
        )
    if (index := _values.find_not_finite(matrix.values)) is not None:
        place = line_of(*index), int(matrix.indices[index])
        raise Origin(argument).refuse(
            str(matrix.values[index]), place[:: 1 if line == "row" else -1]
        )


def read(matrix: Foreign, argument: str) -> Compressed:
    if len(matrix.shape) != 2:
        raise ShapeError(f"{argument} is sparse with the shape {matrix.shape}, and needs 2 axes")
    if matrix.dtype.kind not in "biuf":
        raise DataError(f"{argument} is sparse and holds {matrix.dtype}, and must be real")
    if matrix.format not in ("csr", "csc"):
        # SciPy would add up repeats in their own type, where they may overflow.
        entries = matrix.tocoo()
        _values.read(entries.data, f"the data of {argument}")
        values = entries.data if entries.dtype == bool else entries.data.astype(F64)
        matrix = type(entries)((values, (entries.row, entries.col)), matrix.shape).tocsr()
    parts = _parts_of(matrix)
    _check(parts, argument)
    if matrix.dtype != bool:
        _values.read(parts.values, f"the data of {argument}")
        return parts
    # True twice is true, where the daemon would count 2.
    copy = _copy_in_scipy(parts, matrix.dtype)
    copy.sum_duplicates()
    return _parts_of(copy)


def read_series(series: Foreign) -> Compressed | None:
    """One column, if pandas holds it without its zeros.

    One with a doubtful value is None too: read densely, it is refused by its name and row.
    """
    dtype = series.dtype
    if type(dtype).__name__ != "SparseDtype" or dtype.subtype.kind not in "biuf":
        return None
    if not isinstance(dtype.fill_value, numbers.Real | np.bool_) or dtype.fill_value != 0:
        return None
    array: Foreign = getattr(series, "array", series)
    rows, values = array.sp_index.to_int_index().indices, array.sp_values
    bound = np.inf if values.dtype.kind == "f" else _values.EXACT_UP_TO
    if not (abs(values.astype(F64)) < bound).all():
        return None
    return Compressed((len(array), 1), "columns", np.array([0, len(rows)]), rows, values)


def _by_columns(matrix: Compressed) -> Compressed:
    return matrix if matrix.by == "columns" else _parts_of(_copy_in_scipy(matrix, F64).tocsc())


def columns_of(matrix: Compressed) -> Iterator[tuple[Array, Array]]:
    """The rows and the values of each column's entries."""
    _, _, starts, rows, values = _by_columns(matrix)
    return ((rows[start:stop], values[start:stop]) for start, stop in itertools.pairwise(starts))


def with_columns(matrix: Compressed, columns: Array) -> Compressed:
    """Only one of SciPy's has more than one."""
    return _parts_of(_copy_in_scipy(matrix, F64)[:, columns])


def side_by_side(matrices: Sequence[Compressed]) -> Compressed:
    """Of checked ones. Columns are joined without SciPy, which a user of pandas may not have."""
    if len(matrices) == 1:
        return matrices[0]
    parts = [_by_columns(it) for it in matrices]
    starts = np.concatenate([[0], *(np.diff(it.starts) for it in parts)]).cumsum()
    indices = np.concatenate([it.indices for it in parts])
    values = np.concatenate([it.values for it in parts])
    return Compressed((parts[0].shape[0], len(starts) - 1), "columns", starts, indices, values)


def upload(
    pool: Pool, connection: Connection, name: str, matrix: Compressed, **flags: bool
) -> None:
    arrays = {"starts": matrix.starts, "indices": matrix.indices}
    if _values.find(matrix.values, lambda values: values != 1) is not None:
        arrays["values"] = matrix.values
    with closing(_transfer.Staging(pool)) as staging:
        operands = {key: staging.place(_values.read(it, key), key) for key, it in arrays.items()}
        connection.call(
            "matrix.compress", name=name, shape=matrix.shape, by=matrix.by, **operands, **flags
        )


def download(pool: Pool, name: str) -> Compressed:
    (rows, columns), _, serial, entries = _transfer.describe(pool, name)

    def fetch(part: str, length: int | None, dtype: np.dtype[np.generic]) -> Array:
        return _transfer.fetch(pool, name, serial, np.empty(length or 0, dtype), part)

    parts = fetch("starts", rows + 1, I32), fetch("indices", entries, I32)
    return Compressed((rows, columns), "rows", *parts, fetch("values", entries, F64))


def as_scipy(matrix: Compressed) -> Foreign:
    import scipy.sparse

    return scipy.sparse.csr_array((matrix.values, matrix.indices, matrix.starts), matrix.shape)
