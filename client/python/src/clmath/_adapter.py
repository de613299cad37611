"""What the adapters share. Parameters by name may be NumPy's arrays, JAX's or PyTensor's."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from ._errors import DomainError, InvalidError, ShapeError
from ._layout import Block
from ._model import Model
from ._wire import Doubles

NO_HESSIAN = "a clmath model has no second derivatives"

Vector = TypeVar("Vector")


def group_terms(model: Model) -> list[str]:
    return [name for name in model.layout if name.startswith("u.")]


def check_shape(block: Block, shape: Sequence[int | None]) -> None:
    """A size of None is not known yet."""
    if len(shape) != len(block.shape) or any(
        size not in (None, wanted) for size, wanted in zip(shape, block.shape, strict=True)
    ):
        raise ShapeError(f"{block.name} has the shape {tuple(shape)}, and must have {block.shape}")


def _with_u_spread(model: Model, parameters: Mapping[str, Any]) -> dict[str, Any]:
    """`u` stands for `u.1`, or as a list for `u.1`, `u.2` and so on."""
    spread, terms = dict(parameters), group_terms(model)
    if "u" not in spread or not terms:
        return spread
    u = spread.pop("u")
    arrays = u if isinstance(u, list | tuple) else [u]
    if len(arrays) != len(terms):
        raise ShapeError(
            f"u must list an array for each group term: the model has {len(terms)}, and u has"
            f" {len(arrays)}"
        )
    if twice := [term for term in terms if term in spread]:
        raise InvalidError(f"{twice[0]} is given twice, also in u")
    return spread | dict(zip(terms, arrays, strict=True))


def arrange(model: Model, parameters: Mapping[str, Any], read: Callable[[Any], Any]) -> list[Any]:
    """Each parameter as `read` converts it, in the order of theta. Empty ones may be left out."""
    given = _with_u_spread(model, parameters)
    known = f"its parameters are {', '.join(model.layout)}"
    if unknown := [name for name in given if name not in model.layout]:
        raise InvalidError(f"the model has no parameter {unknown[0]!r}; {known}")
    arrays = []
    for name, block in model.layout.items():
        if block.size and given.get(name) is None:
            raise InvalidError(f"the model needs a value for {name}; {known}")
        array = read(given[name] if name in given else np.empty(block.shape))
        # A symbolic array's shape is symbolic too, but its type knows some of the sizes.
        check_shape(block, getattr(array, "type", array).shape)
        arrays.append(array)
    return arrays


def join(arrays: Sequence[Any], concatenate: Callable[[Any], Vector]) -> Vector:
    """Theta, from arranged parameters."""
    return concatenate([array.T.ravel() for array in arrays])


def grad_or_reject(model: Model, theta: Doubles) -> tuple[Any, Doubles]:
    """Treats a lone chain outside the domain as a batch does."""
    try:
        return model.grad(theta)
    except DomainError:
        return -np.inf, np.zeros(model.dim)
