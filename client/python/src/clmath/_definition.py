"""Turns a model's data into the arguments of glm.bind and glm.eval, and any operand into one."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np

from . import _run, _transfer, _values
from ._blocks import Design, has_parts
from ._columns import Chosen, Columns, Selection
from ._errors import InvalidError, NotFoundError, ShapeError
from ._expression import Expression, Matrix, Operand, name_of, node_of
from ._transfer import Staging, temporary_name
from ._values import Origin, series_column
from ._wire import Array, Fields

# A built-in one's name, or {"definition": text}.
Family: TypeAlias = str | Mapping[str, str]

# Of the operands of glm.eval, these are known to be data.
BY_ROW = ("trials", "weights", "offset", "censored", "lower", "upper", "se")


@dataclasses.dataclass(frozen=True, eq=False)
class Group:
    """A term z[n] u[level[n]] of a predictor.

    `level` counts from 1, or is a categorical series. `levels` defaults to the number of its
    categories, or else to its largest value. Without `z` the term is a varying intercept. `u` is
    for `Client.eval` only: a bound model has it in theta.
    """

    level: Operand
    levels: int | None = None
    z: Operand | None = None
    u: Operand | None = None


@dataclasses.dataclass(frozen=True, eq=False)
class Predictor:
    """Makes a parameter of the family, such as sigma, depend on the row as eta does.

    It has an `x` of its own, or those `columns` of the model's x, or neither. `columns` are names,
    or whatever indexes a NumPy vector. `intercept` is for `Client.bind` only.
    """

    x: Design = None
    _: dataclasses.KW_ONLY
    columns: Selection = None
    offset: Operand | None = None
    groups: Sequence[Group | Operand] = ()
    intercept: bool = True


def _read_predictors(given: Mapping[str, Predictor | Design] | None) -> dict[str, Predictor]:
    if not isinstance(given, Mapping | None):
        raise InvalidError('predictors must be a dict by parameter, such as {"sigma": x}')
    predictors = {}
    for name, it in (given or {}).items():
        if isinstance(it, Mapping):
            raise InvalidError(f"the predictor of {name} must be a clmath.Predictor, or its x")
        predictors[name] = it = it if isinstance(it, Predictor) else Predictor(it)
        if it.x is not None and it.columns is not None:
            raise InvalidError(f"the predictor of {name} has both x and columns; give only one")
    return predictors


def _choose(columns: Columns, name: str, predictor: Predictor) -> Chosen:
    if predictor.x is None:
        selection = () if predictor.columns is None else predictor.columns
        return columns.select(selection, f"columns of {name}")
    try:
        return columns.add(predictor.x, f"x of {name}")
    except NotFoundError as failure:
        advice = "for columns of x, give clmath.Predictor(columns=[...])"
        raise NotFoundError(f"in x of {name}, {failure}; {advice}") from None


def family_argument(family: Family) -> object:
    return dict(family) if isinstance(family, Mapping) else family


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

    def _design(
        self, x: Design, predictors: Mapping[str, Predictor], by_row: Mapping[str, Operand | None]
    ) -> Fields:
        if not predictors and not has_parts(x):
            return {"x": self.operand(x, "x")}
        columns = Columns(self, self.plain, x)
        offsets = {f"offset of {name}": it.offset for name, it in predictors.items()}
        # The daemon would speak of a factor or of the sparse matrix, where the user gave x.
        for argument, value in {**by_row, **offsets}.items():
            shape = () if value is None else self._shape(value)
            if len(shape) == 1 and shape[0] != columns.rows:
                raise ShapeError(f"{argument} has {shape[0]} rows, and x has {columns.rows}")
        chosen = {name: _choose(columns, name, it) for name, it in predictors.items()}
        names = tuple(name for it in (columns.of_x, *chosen.values()) for name in it.names)
        self.column_names = names if any(name is not None for name in names) else None
        described = [
            {
                "name": name,
                "order": columns.order(chosen[name]),
                "offset": self.operand(it.offset, f"offset of {name}"),
                **({} if it.intercept else {"intercept": False}),
            }
            for name, it in predictors.items()
        ]
        return columns.arguments() | {"predictors": described or None}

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

    def _groups(
        self, groups: Sequence[Group | Operand], predictors: Mapping[str, Predictor]
    ) -> list[Fields]:
        """They are numbered through all the predictors."""
        terms: list[Fields] = []
        for name, listed in [(None, groups), *((n, it.groups) for n, it in predictors.items())]:
            if not isinstance(listed, list | tuple):
                raise InvalidError("groups must be a list, with an item for each term")
            owner = {} if name is None else {"predictor": name}
            terms += [self._group(it, n) | owner for n, it in enumerate(listed, len(terms) + 1)]
        return terms

    def _shape(self, value: Operand) -> tuple[int, ...]:
        if isinstance(value, Matrix | str):
            return _transfer.describe(self.pool, name_of(value, self.pool)).shape
        return np.shape(value)

    def check_x_has_rows(self, x: Design, y: Operand) -> None:
        """The daemon takes a vector for the one row that all share: a parameter for each value."""
        shape = () if has_parts(x) else self._shape(x)
        if len(shape) == 1 and shape[0] > 1 and shape == self._shape(y)[:1]:
            raise ShapeError(
                f"x is a vector of {shape[0]}, which would serve as every row; for one predictor,"
                f" give it the shape ({shape[0]}, 1)"
            )

    def arguments(
        self,
        family: Family,
        x: Design,
        y: Operand,
        groups: Sequence[Group | Operand],
        predictors: Mapping[str, Predictor | Design] | None,
        operands: Mapping[str, Operand | None],
        classes: int | None = None,
        count: bool = False,
    ) -> Fields:
        """With `count`, they include `classes` for a family that has them."""
        further = _read_predictors(predictors)
        kind = self.pool.response_of(family) if isinstance(family, str) else None
        if kind in ("unordered", "ordered") and y is not None:
            classes = classes if count else 0  # then a resident y need not be fetched
            response, classes = self._codes(y, "y", "classes", classes, kind == "ordered")
        else:
            response = self.operand(y, "y")
        placed = {name: self.operand(value, name) for name, value in operands.items()}
        data = operands if count else {name: operands.get(name) for name in BY_ROW}
        arguments = {
            "family": family_argument(family),
            "y": response,
            "classes": classes if count else None,
            "groups": self._groups(groups, further) or None,
            **self._design(x, further, {"y": y, **data}),
        }
        if taken := [name for name in placed if arguments.get(name) is not None]:
            raise InvalidError(f"{taken[0]} follows from x, and cannot be given")
        return arguments | placed


def _count_codes(codes: Array, origin: Origin) -> int:
    """The largest. The daemon names any that is no code at all."""
    if (index := _values.find(codes, lambda piece: piece == 0)) is not None:
        advice = f", but {origin.codes_of} count from 1; add 1 to zero-based codes"
        raise origin.refuse("0", index, advice)
    return _values.largest_code(codes)
