"""Lazy values that read as NumPy's arrays do."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _algebra, _graph, _run
from ._errors import InvalidError, ShapeError
from ._graph import Node, Shape
from ._wire import C128, F64, Array, Fields

Term: TypeAlias = "Expression | ArrayLike"

_OPERATIONS: dict[object, Callable[..., Node]] = {
    np.add: _algebra.broadcasting(_algebra.add),
    np.subtract: _algebra.broadcasting(_algebra.subtract),
    np.multiply: _algebra.broadcasting(_algebra.times),
    np.divide: _algebra.divide,
    np.power: _algebra.power,
    np.negative: _algebra.negative,
    np.positive: lambda a: a,
    np.matmul: _algebra.matmul,
    np.exp: _algebra.each("exp"),
    np.log: _algebra.each("log"),
    np.square: _algebra.each("square"),
}

_FUNCTIONS: dict[object, Callable[..., object]] = {
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a: a.size,
    np.sum: lambda a, axis=None: a.sum(axis),
    np.transpose: lambda a: a.T,
    np.diagonal: lambda a: a.diagonal(),
    np.trace: lambda a: a.diagonal().sum(),
    np.diag: lambda v: apply(_algebra.diag_matrix, v) if v.ndim == 1 else v.diagonal(),
    np.dot: lambda a, b: apply(_algebra.dot, a, b),
    np.linalg.cholesky: lambda a: apply(_algebra.cholesky, a),
}


def _refuse_on_host(what: str) -> InvalidError:
    return InvalidError(
        f"{what} does not run on the device; to compute on the host, fetch with np.asarray first"
    )


def _operator(ufunc: np.ufunc) -> Callable[["Expression", Term], "Expression"]:
    return lambda self, other: apply(_OPERATIONS[ufunc], self, other)


def _reflected(ufunc: np.ufunc) -> Callable[["Expression", Term], "Expression"]:
    return lambda self, other: apply(_OPERATIONS[ufunc], other, self)


class Expression:
    """A number, a vector or a matrix that the daemon has yet to compute.

    Operators and the functions of `clmath.linalg` check the shapes, and send nothing. `np.asarray`,
    `float` and the client's `evaluate`, `keep` and `grad` each make one request.
    """

    __pandas_priority__ = 5000  # or a frame on the left would fetch it

    dtype: np.dtype[Any] = F64

    def __init__(self, node: Node) -> None:
        self._node = node

    def __repr__(self) -> str:
        return f"<clmath.Expression: shape {self.shape}>"

    @property
    def shape(self) -> Shape:
        return self._node.shape

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def T(self) -> "Expression":
        return apply(_algebra.transpose, self)

    def sum(self, axis: int | None = None) -> "Expression":
        return Expression(_algebra.total(node_of(self), axis))

    def diagonal(self) -> "Expression":
        return apply(_algebra.diagonal, self)

    __add__, __radd__ = _operator(np.add), _reflected(np.add)
    __sub__, __rsub__ = _operator(np.subtract), _reflected(np.subtract)
    __mul__, __rmul__ = _operator(np.multiply), _reflected(np.multiply)
    __truediv__, __rtruediv__ = _operator(np.divide), _reflected(np.divide)
    __matmul__, __rmatmul__ = _operator(np.matmul), _reflected(np.matmul)
    __pow__, __rpow__ = _operator(np.power), _reflected(np.power)

    def __neg__(self) -> "Expression":
        return apply(_algebra.negative, self)

    def __pos__(self) -> "Expression":
        return self

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Term, **options: object
    ) -> "Expression":
        if ufunc not in _OPERATIONS or method != "__call__":
            raise _refuse_on_host(f"np.{ufunc.__name__}.{method}".removesuffix(".__call__"))
        if options:
            raise _refuse_on_host(f"np.{ufunc.__name__} with {', '.join(options)}=")
        return apply(_OPERATIONS[ufunc], *inputs)

    def __array_function__(
        self,
        function: Callable[..., object],
        types: object,
        args: Sequence[object],
        options: Fields,
    ) -> object:
        if function not in _FUNCTIONS:
            raise _refuse_on_host(f"NumPy's {function.__name__}")
        try:
            return _FUNCTIONS[function](*args, **options)
        except TypeError:
            raise _refuse_on_host(f"NumPy's {function.__name__} with these arguments") from None

    def _fetch(self) -> Array:
        if not self._node.pool:
            raise InvalidError(
                "the expression has no resident matrix to tell its daemon; use Client.evaluate"
            )
        return np.asarray(_run.evaluate(self._node.pool, [self._node], None)[0])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        if copy is False:
            raise InvalidError(f"{self!r} is on the device, and has to be copied")
        return np.asarray(self._fetch(), dtype)

    def __float__(self) -> float:
        if self.size != 1:
            raise ShapeError(f"a float has one element, and this has the shape {self.shape}")
        return float(self._fetch().item())

    def __bool__(self) -> bool:
        raise _refuse_on_host("a test for truth")


def _holds_expression(items: object, depth: int = 2) -> bool:
    if isinstance(items, list | tuple) and depth:
        return any(_holds_expression(item, depth - 1) for item in items)
    return isinstance(items, Expression)


def node_of(term: object, argument: str = "an operand") -> Node:
    if isinstance(term, Expression):
        if term.dtype == C128:
            raise InvalidError(f"{term!r} is complex, and must be real")
        return term._node
    if _holds_expression(term):
        raise _refuse_on_host("making an array from a list of expressions")
    return _graph.constant(term, argument)


def apply(operation: Callable[..., Node], *terms: object) -> Expression:
    return Expression(operation(*map(node_of, terms)))


def size_of(value: int, what: str) -> int:
    if not isinstance(value, int | np.integer) or value < 0:
        raise ShapeError(f"{what} is {value!r}, and must be a whole number, 0 or more")
    return operator.index(value)


def parameter(name: str, shape: int | Sequence[int] = ()) -> Expression:
    """A value that is given later, by its name: in `at`, or in each call of a stored program."""
    sizes = tuple(shape) if isinstance(shape, Sequence) else (shape,)
    if len(sizes) > 2:
        raise ShapeError(f"{name} has the shape {sizes}, and may have at most 2 axes")
    checked = tuple(size_of(size, f"a size of {name}") for size in sizes)
    return Expression(_graph.Parameter(checked, None, name))
