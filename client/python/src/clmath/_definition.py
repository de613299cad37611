"""Turns a model's data into the arguments of glm.bind and glm.eval, and any operand into one."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from . import _run, _transfer, _values
from ._columns import Columns, Design
from ._errors import InvalidError, ShapeError
from ._expression import Expression, Matrix, Operand, name_of, node_of
from ._transfer import Staging, temporary_name
from ._values import Origin, series_column
from ._wire import Array, Fields


@dataclasses.dataclass(frozen=True, eq=False)
class Group:
    """A term z[n] u[level[n]] of the predictor.

    `level` counts from 1, or is a categorical series. `levels` defaults to the number of its
    categories, or else to its largest value. Without `z` the term is a varying intercept. `u` is
    for `Client.eval` only: a bound model has it in theta.
    """

    level: Operand
    levels: int | None = None
    z: Operand | None = None
    u: Operand | None = None


class Definition(Staging):
    """The operands of one request, as users give them."""

    column_names: tuple[str | None, ...] | None = None

    def plain(self, value: Operand, argument: str) -> object:
        if isinstance(value, Matrix | str):
            return name_of(value, self.pool)
        if not isinstance(value, Expression):
            return self.place(_values.read(value, argument), argument)
        name = temporary_name()
        _run.keep(self.pool, self.connection, {name: node_of(value)}, temporary=True)
        return name

    def operand(self, value: Operand | None, argument: str) -> object:
        return None if value is None else self.plain(value, argument)

    def _columns(self, x: Design, by_row: Mapping[str, Operand | None]) -> Fields:
        if not Columns.are_in(x):
            return {"x": self.operand(x, "x")}
        columns = Columns(self, self.plain, x)
        # The daemon would speak of a factor or of the sparse matrix, where the user gave x.
        for argument, value in by_row.items():
            shape = () if value is None else self._shape(value)
            if len(shape) == 1 and shape[0] != columns.rows:
                raise ShapeError(f"{argument} has {shape[0]} rows, and x has {columns.rows}")
        self.column_names = columns.names()
        return columns.arguments()

    def _codes(
        self, value: Operand, argument: str, noun: str, count: int | None, ordered: bool = False
    ) -> tuple[object, int | None]:
        """An operand that numbers classes or levels, and `count` or else how many there are."""
        if isinstance(value, Matrix | str):
            name = name_of(value, self.pool)
            if count is None:
                codes = _transfer.download(self.pool, name)
                count = _count_codes(codes, Origin(argument, codes_of=noun))
            return name, count
        column = series_column(value)
        origin = Origin(argument, column and column.name, noun)
        values = _values.read(value, argument, noun)
        categories = len(column.categories) if column and column.categories is not None else 0
        if ordered and column and categories and not column.is_ordered:
            raise InvalidError(
                f"the categories of {origin} have no order; make it an ordered Categorical in"
                " pandas, or an Enum in polars"
            )
        largest = _count_codes(values.whole(), origin)
        return self.place(values, argument), (categories or largest) if count is None else count

    def _group(self, group: Group | Operand, term: int) -> Fields:
        if not isinstance(group, Group):
            if isinstance(group, Mapping | int | float | np.number):
                raise InvalidError(
                    f"group term {term} must be a clmath.Group, or have a level for each row"
                )
            group = Group(group)
        levels, u = group.levels, self.operand(group.u, f"u of group term {term}")
        if levels is None and group.u is not None:
            levels = next(iter(self._shape(group.u)), None)
        level, levels = self._codes(group.level, f"level of group term {term}", "levels", levels)
        z = self.operand(group.z, f"z of group term {term}")
        return {"level": level, "levels": levels, "z": z} | ({} if u is None else {"u": u})

    def _shape(self, value: Operand) -> tuple[int, ...]:
        if isinstance(value, Matrix | str):
            return _transfer.describe(self.pool, name_of(value, self.pool)).shape
        return np.shape(value)

    def check_x_has_rows(self, x: Design, y: Operand) -> None:
        """The daemon takes a vector for the one row that all share: a parameter for each value."""
        shape = () if Columns.are_in(x) else self._shape(x)
        if len(shape) == 1 and shape[0] > 1 and shape == self._shape(y)[:1]:
            raise ShapeError(
                f"x is a vector of {shape[0]}, which would serve as every row; for one predictor,"
                f" give it the shape ({shape[0]}, 1)"
            )

    def arguments(
        self,
        family: str,
        x: Design,
        y: Operand,
        groups: Sequence[Group | Operand],
        operands: Mapping[str, Operand | None],
        classes: int | None = None,
        count: bool = False,
    ) -> Fields:
        """With `count`, they include `classes` for a family that has them."""
        if not isinstance(groups, list | tuple):
            raise InvalidError("groups must be a list, with an item for each term")
        kind = self.pool.response_of(str(family))
        if kind in ("unordered", "ordered") and y is not None:
            classes = classes if count else 0  # then a resident y need not be fetched
            response, classes = self._codes(y, "y", "classes", classes, kind == "ordered")
        else:
            response = self.operand(y, "y")
        placed = {name: self.operand(value, name) for name, value in operands.items()}
        by_row = {"y": y} | {name: operands.get(name) for name in ("trials", "weights", "offset")}
        return {
            "family": family,
            "y": response,
            "classes": classes if count else None,
            "groups": [self._group(group, term) for term, group in enumerate(groups, 1)] or None,
            **self._columns(x, by_row),
            **placed,
        }


def _count_codes(codes: Array, origin: Origin) -> int:
    """The largest. The daemon names any that is no code at all."""
    if (index := _values.find(codes, lambda piece: piece == 0)) is not None:
        advice = f", but {origin.codes_of} count from 1; add 1 to zero-based codes"
        raise origin.refuse("0", index, advice)
    return _values.largest_code(codes)
