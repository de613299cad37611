"""A model's x as users give it: frames with categories, sparse matrices, factors, or several such.

The daemon takes one dense matrix, one sparse matrix and a list of factors. So the blocks are cut
into parts of those kinds, each kind is joined, and `order` puts the coefficients back in place.
Since the daemon's count of columns is then not the user's, bad values are looked for here.
"""

import dataclasses
import itertools
import numbers
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import _sparse, _transfer, _values, _wire
from ._errors import LimitError, ShapeError
from ._expression import Expression, Operand, size_of
from ._transfer import Staging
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
    names = [] if name is None else [str(name)]
    if (matrix := _sparse.read_series(series)) is not None:
        return Part(SPARSE, matrix, rows, 1, names)
    column, origin = _values.column_of(series), Origin(argument, name, may_be_factor=True)
    values = _values.read_column(column, origin)
    if column.categories is None:
        return Part(DENSE, _finite(values, origin), rows, 1, names)
    dummies = _dummy_names(column, 1)
    return Part(FACTOR, {"level": values, "levels": len(dummies)}, rows, len(dummies), dummies)


def _size_of_block(shape: tuple[int, ...], argument: str) -> tuple[int, int]:
    """A vector is one column."""
    if len(shape) not in (1, 2):
        raise ShapeError(f"{argument} has the shape {shape}, and must be a matrix or a vector")
    return shape[0], shape[1] if len(shape) == 2 else 1


class Columns:
    """Reads all of x, before any of it is sent. `resident` gives an expression a name."""

    @staticmethod
    def are_in(x: Design) -> bool:
        """Whether x is more than an operand that the daemon takes as it is."""
        is_table = _values.library_of(x) is not None
        return is_table or isinstance(x, Factor) or _sparse.is_sparse(x) or _is_blocks(x)

    def __init__(
        self, staging: Staging, resident: Callable[[Operand, str], object], x: Design
    ) -> None:
        self._staging, self._resident = staging, resident
        blocks = {f"block {n} of x": it for n, it in enumerate(x, 1)} if _is_blocks(x) else {"x": x}
        rows: list[int] = []
        self._parts: list[Part] = []
        for argument, block in blocks.items():
            parts = list(self._read(block, argument))
            rows.append(parts[0].rows)
            if rows[-1] != rows[0]:
                raise ShapeError(f"{argument} has {rows[-1]} rows, and block 1 has {rows[0]}")
            self._parts += [part for part in parts if part.columns]
        self.rows = rows[0]
        if (columns := sum(part.columns for part in self._parts)) > _wire.COLUMNS:
            raise LimitError(f"x has {columns} columns, and the limit is {_wire.COLUMNS}")

    def _read(self, block: Foreign, argument: str) -> Iterator[Part]:
        """At least one part."""
        if isinstance(block, Factor):
            yield self._read_factor(block, argument)
        elif isinstance(block, Expression | str):
            name = str(self._resident(block, argument))
            known = _transfer.describe(self._staging.pool, name)
            size = _size_of_block(known.shape, argument)
            if len(known.shape) == 1:  # the daemon would take it for the row that all share
                yield Part(DENSE, self._fetch(name), *size)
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
            shape = _transfer.describe(self._staging.pool, content).shape
        else:
            content = _finite(_values.read(value, argument, codes_of), Origin(argument))
            shape = content.shape
        if not shape and rows is not None:
            number = self._fetch(content) if isinstance(content, str) else content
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
            codes = self._fetch(level) if isinstance(level, str) else level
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

    def _fetch(self, name: str) -> Values:
        return _values.read(_transfer.download(self._staging.pool, name), name)

    def names(self) -> tuple[str | None, ...] | None:
        if not any(part.names for part in self._parts):
            return None
        padded = ([*it.names, *[None] * (it.columns - len(it.names))] for it in self._parts)
        return tuple(itertools.chain.from_iterable(padded))

    def _dense(self, contents: list[Values | str]) -> object:
        if len(contents) == 1 and isinstance(contents[0], str):
            return contents[0]
        parts = [self._fetch(it) if isinstance(it, str) else it for it in contents]
        return self._staging.place(_values.side_by_side(parts, self.rows), "x")

    def _sparse(self, contents: list[_sparse.Compressed | str]) -> str:
        if len(contents) == 1 and isinstance(contents[0], str):
            return contents[0]
        pool, name = self._staging.pool, _transfer.temporary_name()
        parts = [_sparse.download(pool, it) if isinstance(it, str) else it for it in contents]
        matrix = _sparse.side_by_side(parts)
        _sparse.upload(pool, self._staging.connection, name, matrix, temporary=True)
        return name

    def _order(self) -> object:
        kinds = [part.kind for part in self._parts]
        if kinds == sorted(kinds):
            return None
        of_columns = np.repeat(kinds, [part.columns for part in self._parts])
        order = np.argsort(np.argsort(of_columns, kind="stable")) + 1
        return self._staging.place(_values.read(order, "order"), "order")

    def arguments(self) -> Fields:
        """Sends what is too large for a request."""
        dense, sparse, factors = (
            [part.content for part in self._parts if part.kind == kind]
            for kind in (DENSE, SPARSE, FACTOR)
        )
        place = self._staging.place
        return {
            "x": self._dense(dense) if dense or not self._parts else None,
            "sparse": self._sparse(sparse) if sparse else None,
            "factors": [{key: place(it[key], key) for key in it} for it in factors] or None,
            "order": self._order(),
        }
