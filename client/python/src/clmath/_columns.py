"""The columns of a model's predictors, as one pool that has each once.

The daemon takes one dense matrix, one sparse matrix and a list of factors. So the parts of each
kind are joined, and each predictor's `order` says which columns it has, in the user's order.
"""

import hashlib
import itertools
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from . import _sparse, _transfer, _values, _wire
from ._blocks import DENSE, FACTOR, SPARSE, Design, Part, Reader
from ._errors import InvalidError, LimitError, ShapeError
from ._expression import Operand
from ._transfer import Staging
from ._values import Values
from ._wire import F64, Array, Fields

# A name or a list of names; or a number from 0, a list of those, a slice or a mask.
Selection: TypeAlias = Any


class Chosen(NamedTuple):
    """One predictor's columns."""

    places: Array  # in the pool, from 0
    names: Sequence[str | None]


def _names(parts: Sequence[Part]) -> list[str | None]:
    return [name for it in parts for name in (*it.names, *[None] * (it.columns - len(it.names)))]


def _digest(*vectors: Array) -> bytes:
    """The same for equal values, whatever their type and strides."""
    digest = hashlib.sha256()
    for vector in vectors:
        digest.update(np.ascontiguousarray(vector, np.result_type(vector, F64)).data)
    return digest.digest()


def _keys(part: Part) -> Iterator[Hashable]:
    """One for each column. A factor or a resident matrix matches another as a whole."""
    content = part.content
    if isinstance(content, Values):
        return ((DENSE, _digest(column)) for it in _values.arrays_of(content) for column in it.T)
    if isinstance(content, _sparse.Compressed):
        return ((SPARSE, _digest(*entries)) for entries in _sparse.columns_of(content))
    if part.kind == FACTOR:
        content = tuple(
            _digest(it.whole()) if isinstance(it, Values) else it for it in content.values()
        )
    return ((content, column) for column in range(part.columns))


def _reduced(part: Part, kept: Array) -> Part:
    """With these of its columns. Dense ones are not copied."""
    if len(kept) == part.columns:
        return part
    if part.kind == SPARSE:
        return Part(SPARSE, _sparse.with_columns(part.content, kept), part.rows, len(kept))
    runs = np.split(kept, np.flatnonzero(np.diff(kept) > 1) + 1)
    views = [part.content.source[:, run[0] : run[-1] + 1] for run in runs]
    values = Values(views, (part.rows, len(kept)), part.content.dtype)
    return Part(DENSE, values, part.rows, len(kept))


class Columns:
    """Reads all columns, before any is sent. It starts with those of x."""

    def __init__(
        self, staging: Staging, resident: Callable[[Operand, str], object], x: Design
    ) -> None:
        self._staging, self._reader, self._x = staging, Reader(staging.pool, resident), x
        self.rows, self._parts = self._reader.read(x, "x")
        self._check_count("x has")
        self.of_x = Chosen(np.arange(self._count()), _names(self._parts))
        self._series = [it.series for it in self._parts for _ in range(it.columns)]

    def _count(self) -> int:
        return sum(part.columns for part in self._parts)

    def _check_count(self, subject: str) -> None:
        if self._count() > _wire.COLUMNS:
            raise LimitError(f"{subject} {self._count()} columns, and the limit is {_wire.COLUMNS}")

    def add(self, x: Design, argument: str) -> Chosen:
        """Another predictor's x. Of its columns, the pool takes those that it lacks."""
        if x is self._x:
            return self.of_x
        rows, parts = self._reader.read(x, argument)
        if rows != self.rows:
            raise ShapeError(f"{argument} has {rows} rows, and x has {self.rows}")
        kinds = {part.kind for part in parts}
        unused: dict[Hashable, int] = {}  # no predictor has one place twice
        count = 0
        for part in self._parts:
            if part.kind in kinds:
                unused.update(zip(_keys(part), itertools.count(count)))
            count += part.columns
        places: list[int] = []
        for part in parts:
            found = np.array([unused.pop(key, -1) for key in _keys(part)])
            if (new := np.flatnonzero(found < 0)).size:
                found[new] = range(count, count + new.size)
                count += new.size
                self._parts.append(_reduced(part, new))
            places.extend(found)
        self._check_count("the predictors together have")
        return Chosen(np.array(places, int), _names(parts))

    def _places_of(self, names: Sequence[str], argument: str) -> Array:
        """A categorical series stands for all its dummies."""
        by_name: dict[str | None, list[int]] = {}
        for place, labels in enumerate(zip(self.of_x.names, self._series, strict=True)):
            for label in set(labels):
                by_name.setdefault(label, []).append(place)
        if absent := [name for name in names if name not in by_name]:
            raise InvalidError(f"{argument} has {absent[0]!r}, and x has no column of that name")
        return np.array([place for name in names for place in by_name[name]], int)

    def select(self, columns: Selection, argument: str) -> Chosen:
        """Some of the columns of x."""
        index = columns if isinstance(columns, slice) else np.atleast_1d(columns)
        if not isinstance(index, slice) and all(isinstance(it, str) for it in index):
            index = self._places_of(index.tolist(), argument)
        try:
            places = self.of_x.places[index].ravel()
        except (IndexError, TypeError) as cause:
            raise InvalidError(f"{argument} must select among those of x: {cause}") from None
        if (twice := np.flatnonzero(np.bincount(places) > 1)).size:
            raise InvalidError(f"{argument} has column {twice[0]} (counting from 0) twice")
        return Chosen(places, [self.of_x.names[place] for place in places])

    def order(self, chosen: Chosen) -> object:
        """The operand for them, once all predictors' columns have been added."""
        counts = np.array([part.columns for part in self._parts], int)
        kinds = np.repeat([part.kind for part in self._parts], counts)
        order = np.argsort(np.argsort(kinds, kind="stable"))[chosen.places]
        if np.array_equal(order, np.arange(self._count())):
            return None
        return self._staging.place(_values.read(order + 1, "order"), "order")

    def _dense(self, contents: list[Values | str]) -> object:
        if len(contents) == 1 and isinstance(contents[0], str):
            return contents[0]
        parts = [self._reader.fetch(it) if isinstance(it, str) else it for it in contents]
        return self._staging.place(_values.side_by_side(parts, self.rows), "x")

    def _sparse(self, contents: list[_sparse.Compressed | str]) -> str:
        if len(contents) == 1 and isinstance(contents[0], str):
            return contents[0]
        pool, name = self._staging.pool, _transfer.temporary_name()
        parts = [_sparse.download(pool, it) if isinstance(it, str) else it for it in contents]
        matrix = _sparse.side_by_side(parts)
        _sparse.upload(pool, self._staging.connection, name, matrix, temporary=True)
        return name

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
            "order": self.order(self.of_x),
        }
