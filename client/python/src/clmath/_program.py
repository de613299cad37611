"""A computation that the daemon keeps, to be called with new parameters."""

from collections.abc import Mapping, Sequence
from contextlib import closing, suppress
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _wire
from ._binding import Binding
from ._definition import Definition
from ._errors import DomainError, InvalidError
from ._expression import Expression, Operand, node_of
from ._graph import Parameter, in_order
from ._pool import Pool
from ._run import Listing
from ._wire import Doubles, Fields


def program_request(
    pool: Pool, outputs: Expression | Mapping[str, Expression], parameters: Sequence[Expression]
) -> Fields:
    """The arguments of program.bind, with its arrays still Values."""
    declared = [node for node in map(node_of, parameters) if isinstance(node, Parameter)]
    if len(declared) < len(parameters):
        raise InvalidError("a program's parameters must come from clmath.parameter")
    named = outputs if isinstance(outputs, Mapping) else {"value": outputs}
    nodes = {name: node_of(output, name) for name, output in named.items()}
    shapes = {node.name: node.shape for node in declared}
    for node in in_order(nodes.values()):
        if isinstance(node, Parameter) and shapes.get(node.name, node.shape) != node.shape:
            raise InvalidError(f"two parameters of different shapes are named {node.name!r}")
    request = Listing(pool, None, nodes, left_open=shapes).request() | {"return": [*nodes]}
    if declared and isinstance(outputs, Expression) and outputs.size == 1:
        request["grad"] = {"of": "value"}
    return request | {"parameters": [{"name": node.name, "shape": node.shape} for node in declared]}


class Program(Binding):
    """A stored computation, from `Client.bind_program` or `Client.find_program`.

    It is shared, pickled and closed as a Model is.
    """

    _kind = _methods = "program"

    def __init__(self, pool: Pool, description: Fields) -> None:
        super().__init__(pool, description)
        self.density: str | None = description.get("density")
        self.outputs: Mapping[str, tuple[int, ...]] = {
            output["name"]: tuple(output["shape"]) for output in description["outputs"]
        }

    def __repr__(self) -> str:
        return f"<clmath.Program {self.number}({', '.join(self.layout)})>"

    def call(
        self, values: Mapping[str, Operand] | None = None, /, *, grad: bool = True, **more: Operand
    ) -> dict[str, Any]:
        """The outputs by name, for a value of each parameter; with `grad`, any gradients too."""
        with closing(Definition(self._pool)) as definition:
            given = {**(values or {}), **more}
            operands = {name: definition.plain(value, name) for name, value in given.items()}
            arguments = {"program": self.number, "parameters": operands, "grad": bool(grad)}
            return _wire.decode_values(self._exchange(_wire.request("program.call", arguments)))

    def grad(self, theta: ArrayLike) -> tuple[Any, Doubles]:
        """The value of `density` and its gradient, as from `Model.grad`."""
        if self.density is None:
            raise InvalidError(f"program {self.number} has no one number with a whole gradient")
        theta = self._read_theta(theta)
        if theta.ndim == 1:
            return self._grad(self.density, theta)
        lp, grad = np.full(theta.shape[:-1], -np.inf), np.zeros(theta.shape)
        for chain in np.ndindex(lp.shape):
            with suppress(DomainError):
                lp[chain], grad[chain] = self._grad(self.density, theta[chain])
        return lp, grad

    def _grad(self, density: str, theta: Doubles) -> tuple[float, Doubles]:
        outputs = self.call(self.unpack(theta))
        parts = [np.ravel(outputs[f"d_{name}"], "F") for name in self.layout]
        return np.asarray(outputs[density]).item(), np.concatenate([np.empty(0), *parts])
