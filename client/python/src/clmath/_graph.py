"""The graph behind expressions, and the lets and steps that compute it.

A node's shape is the one that the daemon gives its value. Nothing here recurses, since a loop in
the user's program makes a graph of any depth.
"""

import dataclasses
import itertools
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import TypeAlias

import numpy as np

from . import _values, _wire
from ._errors import InvalidError, ShapeError
from ._pool import Pool
from ._values import Values
from ._wire import F64, Fields

Shape: TypeAlias = tuple[int, ...]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Node:
    shape: Shape
    pool: Pool | None  # that of the resident matrices below it


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Resident(Node):
    name: str


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Parameter(Node):
    name: str


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Constant(Node):
    """A copy, so that a later change to the user's array does not reach back."""

    data: bytes
    is_column_major: bool

    def values(self) -> Values:
        flat = np.frombuffer(self.data, F64)
        return Values(
            flat.reshape(self.shape, order="F" if self.is_column_major else "C"), self.shape, F64
        )


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Step(Node):
    op: str
    args: tuple[Node, ...]


def constant(value: object, argument: str) -> Constant:
    array = _values.read_doubles(value, argument)
    if array.ndim > 2:
        raise ShapeError(f"{argument} has the shape {array.shape}, and may have at most 2 axes")
    order = _wire.order_of(array)
    return Constant(array.shape, None, array.tobytes(order), order == "F")


def common_pool(pools: Iterable[Pool | None]) -> Pool | None:
    first = None
    for pool in filter(None, pools):
        first = first or pool
        if pool.path != first.path:
            raise InvalidError(f"one computation cannot span {first.path} and {pool.path}")
    return first


def step(op: str, shape: Shape, *args: Node) -> Step:
    return Step(shape, common_pool(arg.pool for arg in args), op, args)


def in_order(roots: Iterable[Node]) -> Iterator[Node]:
    """Each node once, after its arguments."""
    seen: set[Node] = set()
    stack = [(root, False) for root in roots][::-1]
    while stack:
        node, is_ready = stack.pop()
        if is_ready:
            yield node
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            if isinstance(node, Step):
                stack.extend((arg, False) for arg in reversed(node.args))


class Listing:
    """The lets and steps for some nodes, with equal ones merged.

    `outputs` get the names given, and `named` some name. Those in `distinct` are merged with no
    other step, so that a gradient by one is by that alone. `bound` has the parameters' values; a
    parameter whose value is None is left open, for a stored program.
    """

    def __init__(
        self,
        bound: Mapping[str, Values | None],
        outputs: Mapping[str, Node],
        named: Iterable[Node] = (),
        distinct: Iterable[Node] = (),
    ) -> None:
        self._bound = bound
        self._distinct = set(distinct)
        self._lets: Fields = {}
        self._steps: list[Fields] = []
        self._names: dict[Node, str] = {}
        self._by_content: dict[Hashable, str] = {}
        self._numbers: dict[str, Values] = {}  # they go in the steps, unless a name is asked for

        nodes = list(in_order([*outputs.values(), *named]))
        self._reserved = {*outputs, *(name for name, value in bound.items() if value is None)}
        taken = self._reserved | {node.name for node in nodes if isinstance(node, Resident)}
        self._fresh = (name for n in itertools.count(1) if (name := f"#{n}") not in taken)
        self._wished = {node: name for name, node in outputs.items()}
        for node in nodes:
            self._names[node] = self._merged(node)
        for name, node in outputs.items():
            if self._names[node] != name:
                self._steps.append({"op": "multiply", "args": [self.name(node), 1], "as": name})

    def name(self, node: Node) -> str:
        name = self._names[node]
        if name in self._numbers:
            self._lets[name] = self._numbers[name]
        return name

    def request(self) -> Fields:
        """Its arrays are still Values."""
        return {"let": self._lets, "steps": self._steps}

    def _content(self, node: Node) -> Hashable:
        if isinstance(node, Resident | Parameter):
            return type(node).__name__, node.name, node.shape
        if isinstance(node, Constant):
            return node.shape, node.is_column_major, node.data
        if isinstance(node, Step) and node not in self._distinct:
            return node.op, *(self._names[arg] for arg in node.args)
        return node

    def _merged(self, node: Node) -> str:
        content = self._content(node)
        if content not in self._by_content:
            self._by_content[content] = self._add(node)
        return self._by_content[content]

    def _add(self, node: Node) -> str:
        if isinstance(node, Step):
            name = self._wished[node] if node in self._wished else next(self._fresh)
            args = [self._numbers.get(self._names[arg], self._names[arg]) for arg in node.args]
            self._steps.append({"op": node.op, "args": args, "as": name})
            return name
        if isinstance(node, Resident):
            return self._add_resident(node.name)
        if isinstance(node, Parameter):
            return self._add_parameter(node)
        assert isinstance(node, Constant)
        name = next(self._fresh)
        (self._lets if node.shape else self._numbers)[name] = node.values()
        return name

    def _add_resident(self, name: str) -> str:
        if name not in self._reserved:
            return name
        if name in self._bound and self._bound[name] is None:
            raise InvalidError(f"a parameter and a matrix are both named {name!r}")
        return self._let(name)  # an output will hide it

    def _add_parameter(self, node: Parameter) -> str:
        if node.name not in self._bound:
            raise InvalidError(
                f"the parameter {node.name!r} is not given: it needs a value in `at`, or a place"
                " among a program's parameters"
            )
        value = self._bound[node.name]
        if value is not None and value.shape != node.shape:
            raise ShapeError(f"{node.name} has the shape {value.shape}, and must have {node.shape}")
        return node.name if value is None else self._let(value)

    def _let(self, operand: Values | str) -> str:
        name = next(self._fresh)
        self._lets[name] = operand
        return name
