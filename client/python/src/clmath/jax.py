"""A model's log likelihood as a JAX function, for NumPyro, BlackJAX and the like."""

from collections.abc import Callable
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np

from . import _adapter
from ._errors import InvalidError
from ._model import Model
from ._wire import Doubles

__all__ = ["log_likelihood"]


def log_likelihood(model: Model) -> Callable[..., jax.Array]:
    """A function of the model's parameters by name, such as `f(alpha=alpha, beta=beta)`.

    Its value and gradient take one request together, also for all the chains of a `vmap`. Outside
    the parameters' domain it is -inf, with a zero gradient.
    """
    of_theta = jax.jit(_differentiable(model))

    def of_parameters(**parameters: object) -> jax.Array:
        if not jax.config.read("jax_enable_x64"):  # type: ignore[no-untyped-call,unused-ignore]
            raise InvalidError(
                "clmath needs doubles, and JAX is in float32 mode: start the program with"
                ' jax.config.update("jax_enable_x64", True)'
            )
        arrays = _adapter.arrange(model, parameters, lambda it: jnp.asarray(it, jnp.float64))
        lp: jax.Array = of_theta(_adapter.join(arrays, jnp.concatenate))
        return lp

    return of_parameters


def _differentiable(model: Model) -> Callable[[jax.Array], jax.Array]:
    results = np.empty(()), np.empty(model.dim)

    def ask(theta: jax.Array) -> tuple[Any, Doubles]:
        return _adapter.grad_or_reject(model, np.asarray(theta))

    def evaluate(theta: jax.Array) -> object:
        # Each vmap adds a leading axis to theta, which makes it a batch.
        return jax.pure_callback(ask, results, theta, vmap_method="expand_dims")

    def refuse(primals: object, tangents: object) -> NoReturn:
        raise NotImplementedError(_adapter.NO_HESSIAN)

    value_and_grad: Any = jax.custom_jvp(evaluate)
    value_and_grad.defjvp(refuse)

    def push_forward(primals: tuple[jax.Array], tangents: tuple[jax.Array]) -> tuple[Any, Any]:
        lp, grad = value_and_grad(*primals)
        return lp, jnp.sum(grad * tangents[0])

    value: Any = jax.custom_jvp(lambda theta: value_and_grad(theta)[0])
    value.defjvp(push_forward)
    return value  # type: ignore[no-any-return]
