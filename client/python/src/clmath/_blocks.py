"""Reads an x as users give it: frames with categories, sparse matrices, factors, or several such.

Its blocks are cut into parts of the daemon's three kinds. Since the daemon's count of columns is
then not the user's, bad values are looked for here.
"""

import dataclasses
import numbers
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import _sparse, _transfer, _values
from ._errors import ShapeError
from ._expression import Expression, Operand, size_of
from ._pool import Pool
from ._values import Column, Foreign, Origin, Values
from ._wire import Array, Fields


@dataclasses.dataclass(frozen=True, eq=False)
class Factor:
    """`levels` columns of x, held as one code a row.

    Row n has z[n], or 1, in column level[n], from 1, and zeros in the others. Level 0 has no
    column, so codes from 0 give treatment coding. A categorical series as `level` has a column for
    every category. `levels` defaults to the number of those, or else to the largest level.
    """

    level: Operand
    levels: int | None = None
    z: Operand | None = None


# An operand, a sparse matrix, a Factor, or a list of those.
Design: TypeAlias = Any

DENSE, SPARSE, FACTOR = range(3)  # in the daemon's order


class Part(NamedTuple):
    kind: int
    content: Any  # Values, Compressed or a resident matrix's name; for a factor, its map
    rows: int
    columns: int
    names: Sequence[str | None] = ()  # of its first columns
    series: str | None = None  # the name of the one that it comes from


def _marks_blocks(item: Foreign) -> bool:
    """Whether it is anything but a row. A series is a column wherever it stands in x."""
    if isinstance(item, list | tuple | numbers.Number):
        return False
    if isinstance(item, Factor | str) or len(getattr(item, "shape", ())) == 2:
        return True
    return not isinstance(item, np.ndarray) and _values.is_series(item)


def _is_blocks(x: Design) -> bool:
    if not isinstance(x, list | tuple) or not x or isinstance(x[0], numbers.Number):
        return False
    return any(map(_marks_blocks, x))


def _finite(values: Values, origin: Origin) -> Values:
    array = values.source
    if not isinstance(array, list) and (index := _values.find_not_finite(array)) is not None:
        raise origin.refuse(str(array[index]), index)
    return values


def _check_codes(codes: Array, levels: int, origin: Origin) -> None:
    def is_bad(piece: Array) -> Array:
        is_outside: Array = (piece < 0) | (piece > levels)
        return is_outside | (piece != np.trunc(piece)) if piece.dtype.kind == "f" else is_outside

    if (index := _values.find(codes, is_bad)) is not None:
        advice = f", and must have whole numbers from 0 to {levels}"
        raise origin.refuse(str(codes[index]), index, advice)


def _dummy_names(column: Column, first: int) -> list[str | None]:
    """As a formula's."""
    assert column.categories is not None
    stem = "" if column.name is None else column.name
    return [f"{stem}[{label}]" for label in column.categories[first:]]


def _from_series(series: Foreign, argument: str) -> Part:
    rows, name = len(series), _values.name_of_series(series)
    label = None if name is None else str(name)
    if (matrix := _sparse.read_series(series)) is not None:
        return Part(SPARSE, matrix, rows, 1, [label], label)
    column, origin = _values.column_of(series), Origin(argument, name, may_be_factor=True)
    values = _values.read_column(column, origin)
    if column.categories is None:
        return Part(DENSE, _finite(values, origin), rows, 1, [label], label)
    dummies = _dummy_names(column, 1)
    content = {"level": values, "levels": len(dummies)}
    return Part(FACTOR, content, rows, len(dummies), dummies, label)


def _size_of_block(shape: tuple[int, ...], argument: str) -> tuple[int, int]:
    """A vector is one column."""
    if len(shape) not in (1, 2):
        raise ShapeError(f"{argument} has the shape {shape}, and must be a matrix or a vector")
    return shape[0], shape[1] if len(shape) == 2 else 1


def has_parts(x: Design) -> bool:
    """Whether x is more than an operand that the daemon takes as it is."""
    is_table = _values.library_of(x) is not None
    return is_table or isinstance(x, Factor) or _sparse.is_sparse(x) or _is_blocks(x)


class Reader:
    """`resident` gives an expression a name."""

    def __init__(self, pool: Pool, resident: Callable[[Operand, str], object]) -> None:
        self._pool, self._resident = pool, resident

    def read(self, x: Design, argument: str) -> tuple[int, list[Part]]:
        """Its rows, and those of its parts that have columns."""
        blocks = {argument: x}
        if _is_blocks(x):
            blocks = {f"block {n} of {argument}": it for n, it in enumerate(x, 1)}
        parts: list[Part] = []
        for name, block in blocks.items():
            parts += self._read(block, name)
            if parts[-1].rows != parts[0].rows:
                raise ShapeError(
                    f"{name} has {parts[-1].rows} rows, and block 1 has {parts[0].rows}"
                )
        return parts[0].rows, [part for part in parts if part.columns]

    def _read(self, block: Foreign, argument: str) -> Iterator[Part]:
        """At least one part."""
        if isinstance(block, Factor):
            yield self._read_factor(block, argument)
        elif isinstance(block, Expression | str):
            name = str(self._resident(block, argument))
            known = _transfer.describe(self._pool, name)
            size = _size_of_block(known.shape, argument)
            if len(known.shape) == 1:  # the daemon would take it for the row that all share
                yield Part(DENSE, self.fetch(name), *size)
            else:
                yield Part(DENSE if known.entries is None else SPARSE, name, *size)
        elif _sparse.is_sparse(block):
            matrix = _sparse.read(block, argument)
            yield Part(SPARSE, matrix, *matrix.shape)
        elif _values.is_series(block):
            yield _from_series(block, argument)
        elif (series := _values.frame_series(block)) is not None:
            yield Part(DENSE, None, len(block), 0)
            yield from (_from_series(it, argument) for it in series)
        else:
            values = _values.read(block, argument)
            size = _size_of_block(values.shape, argument)
            yield Part(DENSE, _finite(values, Origin(argument)), *size)

    def _read_vector(
        self, value: Operand, argument: str, codes_of: str | None = None, rows: int | None = None
    ) -> tuple[Values | str, int]:
        """Its values or its name, and its length. Given `rows`, a number serves for them all."""
        content: Values | str
        if isinstance(value, Expression | str):
            content = str(self._resident(value, argument))
            shape = _transfer.describe(self._pool, content).shape
        else:
            content = _finite(_values.read(value, argument, codes_of), Origin(argument))
            shape = content.shape
        if not shape and rows is not None:
            number = self.fetch(content) if isinstance(content, str) else content
            return self._read_vector(np.broadcast_to(number.whole(), rows), argument)
        if not shape or shape[1:] not in ((), (1,)):
            raise ShapeError(
                f"{argument} has the shape {shape}, and must have a value for each row"
            )
        return content, shape[0]

    def _read_factor(self, factor: Factor, argument: str) -> Part:
        origin = Origin(f"level of {argument}")
        level, rows = self._read_vector(factor.level, origin.argument, "levels")
        column = _values.series_column(factor.level)
        names = _dummy_names(column, 0) if column and column.categories is not None else []
        if factor.levels is not None:
            levels = size_of(factor.levels, f"levels of {argument}")
        else:
            codes = self.fetch(level) if isinstance(level, str) else level
            levels = len(names) or _values.largest_code(codes.whole())
        if not isinstance(level, str):
            _check_codes(level.whole().real, levels, origin)
        content: Fields = {"level": level, "levels": levels}
        if factor.z is not None:
            content["z"], length = self._read_vector(factor.z, f"z of {argument}", rows=rows)
            if length != rows:
                raise ShapeError(f"z of {argument} has {length} rows, and its level has {rows}")
            if (slope := _values.series_column(factor.z)) and slope.name is not None:
                names = [f"{slope.name}:{name}" for name in names]
        return Part(FACTOR, content, rows, levels, names[:levels])

    def fetch(self, name: str) -> Values:
        return _values.read(_transfer.download(self._pool, name), name)
