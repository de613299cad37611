"""Checks what a user gives as numbers, and converts it to the wire's types a piece at a time.

It reads the frames and series of pandas and polars, and imports neither.
"""

import dataclasses
import decimal
import math
import numbers
import sys
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import _wire
from ._errors import DataError, InvalidError, ShapeError
from ._wire import C128, F32, F64, I32, Array, Doubles

# An object of a library that may not be installed.
Foreign: TypeAlias = Any


class Column(NamedTuple):
    name: object  # None if it has none
    values: Array  # for a categorical, its codes, from 0
    missing: int | None  # the first row without a value, from 0
    categories: Sequence[object] | None = None
    is_ordered: bool = False


def library_of(value: object) -> str | None:
    roots = {kind.__module__.partition(".")[0] for kind in type(value).__mro__}
    return next(iter(roots & {"pandas", "polars"}), None)


def _first(flags: Array) -> int | None:
    return int(flags.argmax()) if flags.any() else None


def name_of_series(series: Foreign) -> object:
    """None if it has none, which polars writes as an empty name."""
    name = getattr(series, "name", None)
    return None if library_of(series) == "polars" and not name else name


def _from_pandas(series: Foreign) -> Column:
    name, missing = name_of_series(series), _first(np.asarray(series.isna()))
    if series.dtype.name != "category":
        return Column(name, series.to_numpy(), missing)
    factor = series.array if hasattr(series, "array") else series
    return Column(name, factor.codes, missing, factor.categories, bool(factor.ordered))


def _from_polars(series: Foreign) -> Column:
    name, kind = name_of_series(series), type(series.dtype).__name__
    present = series.fill_nan(None) if series.dtype.is_float() else series
    missing = _first(present.is_null().to_numpy()) if present.null_count() else None
    if kind == "Categorical":
        # Its own codes depend on what else the process has read, so number the sorted labels.
        labels = series.unique().drop_nulls().cast(str).sort()
        series = series.cast(sys.modules["polars"].Enum(labels))
    if kind in ("Enum", "Categorical"):
        codes = series.to_physical().fill_null(0).to_numpy()
        return Column(name, codes, missing, series.dtype.categories, is_ordered=kind == "Enum")
    if kind in ("Int128", "UInt128"):  # NumPy has no such type
        return Column(name, np.array(series.to_list(), dtype=object), missing)
    return Column(name, series.to_numpy(), missing)


def is_series(value: Foreign) -> bool:
    return library_of(value) is not None and hasattr(value, "dtype") and len(value.shape) == 1


def column_of(series: Foreign) -> Column:
    return _from_pandas(series) if library_of(series) == "pandas" else _from_polars(series)


def series_column(value: Foreign) -> Column | None:
    """None unless it is a series."""
    return column_of(value) if is_series(value) else None


def frame_series(value: Foreign) -> list[Foreign] | None:
    """None unless it is a frame."""
    library = library_of(value)
    if library == "pandas" and hasattr(type(value), "columns"):
        return [it for _, it in value.items()]
    if library == "polars" and hasattr(value, "get_columns"):
        return list(value.get_columns())
    return None


EXACT_UP_TO = 2**53


@dataclasses.dataclass(frozen=True)
class Values:
    """Checked numbers, still in the user's memory: one array, or matrices that stand side by side.

    `dtype` is the one that they travel in.
    """

    source: Array | list[Array]
    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def rows(self, piece: slice) -> Array:
        if not isinstance(self.source, list):
            return self.source[piece].astype(self.dtype, copy=False)
        if not self.source:
            return np.empty((piece.stop - piece.start, 0), self.dtype)
        # Stacked as columns, since a piece is then filled in long runs.
        columns = [part[piece].T for part in self.source]
        rows = np.empty((self.shape[1], piece.stop - piece.start), self.dtype)
        return np.concatenate(columns, out=rows, casting="unsafe").T

    def whole(self) -> Array:
        if isinstance(self.source, list):
            return self.rows(slice(0, self.shape[0]))
        return self.source.astype(self.dtype, copy=False)

    def as_doubles(self) -> "Values":
        return dataclasses.replace(self, dtype=F64) if self.dtype != C128 else self


def side_by_side(parts: Sequence[Values], rows: int) -> Values:
    """One matrix of vectors and matrices, in a type that holds them all. Nothing is copied yet."""
    if len(parts) == 1 and len(parts[0].shape) == 2:
        return parts[0]
    arrays = [it for part in parts for it in arrays_of(part)]
    dtype = np.result_type(*{part.dtype for part in parts}) if parts else F64
    return Values(arrays, (rows, sum(array.shape[1] for array in arrays)), dtype)


def arrays_of(values: Values) -> list[Array]:
    if isinstance(values.source, list):
        return values.source
    return [values.source if values.source.ndim == 2 else values.source[:, np.newaxis]]


@dataclasses.dataclass(frozen=True)
class Origin:
    """Where values come from. `codes_of` is "levels" or "classes" if they number those.

    `may_be_factor` says that a categorical column would do in their place.
    """

    argument: str
    column: object = None
    codes_of: str | None = None
    may_be_factor: bool = False

    def __str__(self) -> str:
        if self.column is None:
            return self.argument
        return f"column {self.column!r} of {self.argument}"

    def refuse(self, fault: str, index: tuple[int, ...], advice: str = "") -> DataError:
        axes = ("row", "column") if len(index) <= 2 else ("index",) * len(index)
        place = ", ".join(f"{axis} {at + 1}" for axis, at in zip(axes, index, strict=False))
        return DataError(f"{self} has {fault}{place and f' in {place} (counting from 1)'}{advice}")

    def refuse_text(self, text: object, index: tuple[int, ...]) -> DataError:
        remedy = "; convert it to numbers, or make it categorical" if self.may_be_factor else ""
        if self.codes_of:
            remedy = f"; number the {self.codes_of} from 1, or give a categorical series"
        return self.refuse(f"the text {text!r:.40}", index, remedy)


def find(array: Array, test: Callable[[Array], Array]) -> tuple[int, ...] | None:
    """The index of the first value that passes the test."""
    rows = np.atleast_1d(array)
    for piece in _wire.pieces(rows.shape, rows.dtype):
        if (hits := test(rows[piece])).any():
            row, *rest = map(int, np.unravel_index(hits.argmax(), hits.shape))
            return (piece.start + row, *rest)[: array.ndim]
    return None


def find_not_finite(array: Array) -> tuple[int, ...] | None:
    return find(array, lambda piece: ~np.isfinite(piece)) if array.dtype.kind == "f" else None


def _would_round(integers: Array) -> Array:
    doubles = integers.astype(F64)
    overflows = doubles >= float(np.iinfo(integers.dtype).max)
    rounds: Array = np.where(overflows, 0, doubles).astype(integers.dtype) != integers
    return rounds


def _integer_dtype(array: Array, origin: Origin) -> np.dtype[Any]:
    """The narrowest that holds them. Those of one or two bytes are not worth a search."""
    if array.itemsize <= 2:
        return next(it for it in _wire.INTEGERS.values() if np.can_cast(array.dtype, it))
    if array.size == 0:
        return I32
    least, most = int(array.min()), int(array.max())
    for dtype in _wire.INTEGERS.values():
        if np.iinfo(dtype).min <= least and most <= np.iinfo(dtype).max:
            return dtype
    if max(-least, most) > EXACT_UP_TO and (index := find(array, _would_round)) is not None:
        raise origin.refuse(f"{array[index]}, which a double would round,", index)
    return F64


def _fault_of(item: object) -> str | None:
    if isinstance(item, numbers.Integral):
        whole = int(item)
        if whole.bit_length() > 1023:
            return "an integer too large for a double"
        return None if float(whole) == whole else f"{whole}, which a double would round,"
    if isinstance(item, numbers.Complex | decimal.Decimal | np.bool_):
        return None
    if item is None or item is np.ma.masked or type(item).__name__ == "NAType":
        return "a missing value"
    return f"a value of type {type(item).__name__}"


def _from_objects(array: Array, origin: Origin) -> Array:
    for index, item in np.ndenumerate(array):
        if isinstance(item, str | bytes):
            raise origin.refuse_text(item, index)
        if fault := _fault_of(item):
            raise origin.refuse(fault, index)
    kinds = set(map(type, array.flat))
    if any(issubclass(kind, complex | np.complexfloating) for kind in kinds):
        return array.astype(C128)
    return array.astype(F64)


def _checked(array: Array, origin: Origin) -> Values:
    if array.dtype.kind in "SUT" and array.size:
        raise origin.refuse_text(array.item(0), (0,) * array.ndim)
    if array.dtype.kind == "O":
        array = _from_objects(array, origin)
    if array.dtype.kind in "biu":
        return Values(array, array.shape, _integer_dtype(array, origin))
    if array.dtype.kind == "f":
        return Values(array, array.shape, F32 if array.itemsize <= F32.itemsize else F64)
    if array.dtype.kind == "c":
        return Values(array, array.shape, C128)
    raise DataError(f"{origin} holds {array.dtype}, and must hold numbers")


def _check_mask(value: object, origin: Origin, within: tuple[int, ...] = ()) -> None:
    """np.asarray would drop the mask, and keep whatever lies under it."""
    if isinstance(value, np.ma.MaskedArray) and value.dtype.names is None:
        if (index := find(np.asarray(value.mask), lambda mask: mask)) is not None:
            raise origin.refuse("a masked value", within + index)
    elif isinstance(value, list | tuple) and len(within) < 2:
        for at, item in enumerate(value):
            if not isinstance(item, float | int):
                _check_mask(item, origin, (*within, at))


def _as_array(value: object, origin: Origin) -> Array:
    _check_mask(value, origin)
    is_list = isinstance(value, list | tuple)
    try:
        array = np.asarray(value)
    except ValueError:
        raise ShapeError(f"the rows of {origin} differ in length") from None
    if array.ndim == 0 and array.dtype.kind == "O" and not isinstance(value, numbers.Number):
        raise InvalidError(f"{origin} is a {type(value).__name__}, and must be an array or a frame")
    # NumPy gives a list one type, which turns numbers beside text into text, and rounds integers.
    kind = array.dtype.kind
    if is_list and (kind in "SU" or (kind in "fc" and (abs(array) >= EXACT_UP_TO).any())):
        return np.array(value, dtype=object)
    return array


def read_column(column: Column, origin: Origin) -> Values:
    """Of a categorical, the codes from 0."""
    if column.missing is not None:
        raise origin.refuse("a missing value", (column.missing,))
    if column.values.ndim != 1:
        raise DataError(f"{origin} has several values in each row")
    return _checked(column.values, origin)


def _read_series(column: Column, argument: str, codes_of: str | None = None) -> Values:
    origin = Origin(argument, column.name, codes_of)
    if column.categories is None:
        return read_column(column, origin)
    if not codes_of:
        raise DataError(
            f"{origin} is categorical, which suits only a model's x, a level or a response with"
            " classes; convert it to numbers or to indicator columns"
        )
    return read_column(column._replace(values=column.values.astype(I32) + 1), origin)


def read(value: Foreign, argument: str, codes_of: str | None = None) -> Values:
    """An array, a number, a list, a series or a frame."""
    if (column := series_column(value)) is not None:
        return _read_series(column, argument, codes_of)
    if (series := frame_series(value)) is not None:
        return side_by_side([_read_series(column_of(it), argument) for it in series], len(value))
    origin = Origin(argument, codes_of=codes_of)
    return _checked(_as_array(value, origin), origin)


def largest_code(codes: Array) -> int:
    """At least 1, and never one that is no number at all."""
    codes = codes.real
    return int(codes.max(initial=1, where=codes.dtype.kind != "f" or codes < EXACT_UP_TO))


def check_rank(shape: tuple[int, ...], argument: str) -> None:
    if len(shape) > 2:
        raise ShapeError(f"{argument} has the shape {shape}, and may have at most 2 axes")


def read_doubles(value: object, argument: str) -> Doubles:
    if type(value) is np.ndarray and value.dtype == F64:
        return value
    values = read(value, argument).as_doubles()
    if values.dtype != F64:
        raise InvalidError(f"{argument} is complex, and must be real")
    return values.whole()
