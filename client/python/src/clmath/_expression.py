"""Lazy values that read as NumPy's arrays do, and the handles to resident matrices among them."""

import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _graph, _run
from ._errors import InvalidError, ShapeError
from ._graph import Node, Resident, Shape
from ._pool import Pool
from ._transfer import download
from ._values import check_rank
from ._wire import C128, F64, Array, Fields

Term: TypeAlias = "Expression | ArrayLike"
Operator: TypeAlias = Callable[["Expression", Term], "Expression"]

_OPERATIONS: dict[object, Callable[..., Node]] = {
    np.add: _graph.broadcasting(_graph.add),
    np.subtract: _graph.broadcasting(_graph.subtract),
    np.multiply: _graph.broadcasting(_graph.times),
    np.divide: _graph.divide,
    np.power: _graph.power,
    np.negative: _graph.negative,
    np.positive: lambda a: a,
    np.matmul: _graph.matmul,
    np.exp: _graph.each("exp"),
    np.log: _graph.each("log"),
    np.square: _graph.each("square"),
}

_FUNCTIONS: dict[object, Callable[..., object]] = {
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
    np.size: lambda a: a.size,
    np.sum: lambda a, axis=None: a.sum(axis),
    np.transpose: lambda a: a.T,
    np.diagonal: lambda a: a.diagonal(),
    np.trace: lambda a: a.diagonal().sum(),
    np.diag: lambda v: apply(_graph.diag_matrix, v) if v.ndim == 1 else v.diagonal(),
    np.dot: lambda a, b: apply(_graph.dot, a, b),
    np.linalg.cholesky: lambda a: apply(_graph.cholesky, a),
}


def _refuse_on_host(what: str) -> InvalidError:
    return InvalidError(
        f"{what} does not run on the device; to compute on the host, fetch with np.asarray first"
    )


def _operators(ufunc: np.ufunc) -> tuple[Operator, Operator]:
    """The plain one and the reflected one."""
    operation = _OPERATIONS[ufunc]
    return lambda a, b: apply(operation, a, b), lambda a, b: apply(operation, b, a)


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
        return apply(_graph.transpose, self)

    def sum(self, axis: int | None = None) -> "Expression":
        return Expression(_graph.total(node_of(self), axis))

    def diagonal(self) -> "Expression":
        return apply(_graph.diagonal, self)

    __add__, __radd__ = _operators(np.add)
    __sub__, __rsub__ = _operators(np.subtract)
    __mul__, __rmul__ = _operators(np.multiply)
    __truediv__, __rtruediv__ = _operators(np.divide)
    __matmul__, __rmatmul__ = _operators(np.matmul)
    __pow__, __rpow__ = _operators(np.power)

    def __neg__(self) -> "Expression":
        return apply(_graph.negative, self)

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


Operand: TypeAlias = Expression | str | ArrayLike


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
    check_rank(sizes, name)
    checked = tuple(size_of(size, f"a size of {name}") for size in sizes)
    return Expression(_graph.Parameter(checked, None, name))


class Matrix(Expression):
    """A matrix that the daemon holds, from `Client.put`, `Client.keep` or `Client.matrix`.

    It serves as an operand, and `np.asarray` fetches it. It stands for its name, and follows a
    replacement. If another client made that, `Client.matrix` brings `shape` and `dtype` up to date.
    """

    def __init__(self, pool: Pool, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        super().__init__(Resident(shape, pool, name))
        self._pool = pool
        self.name = name
        self.dtype = dtype

    def __reduce__(self) -> tuple[object, ...]:
        return handle, (self._pool, self.name, self.shape, self.dtype)

    def __repr__(self) -> str:
        return f"<clmath.Matrix {self.name!r}: {self.dtype}, shape {self.shape}>"

    def _fetch(self) -> Array:
        return download(self._pool, self.name)


def handle(pool: Pool, name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Matrix:
    """A client has one for each name, so that all who hold it see a new shape."""
    fresh = Matrix(pool, name, shape, dtype)
    matrix: Matrix = pool.handles.setdefault(name, fresh)
    matrix._node, matrix.dtype = fresh._node, dtype
    return matrix


def name_of(matrix: Matrix | str, pool: Pool) -> str:
    """The name under which the pool's daemon knows it."""
    if isinstance(matrix, str):
        return matrix
    if not isinstance(matrix, Matrix):
        raise InvalidError(f"{matrix!r:.80} is neither a resident matrix nor the name of one")
    if matrix._pool.path != pool.path:
        raise InvalidError(
            f"the matrix {matrix.name!r} is at {matrix._pool.path}, and this client at {pool.path}"
        )
    return matrix.name
