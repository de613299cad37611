"""Times JAX on a Gaussian process's marginal likelihood and its gradient; prints a line of JSON.

The data stay on the device. The hyperparameters come from the host, and the results go back to it.
"""

import argparse
import json
import os
import statistics
import timeit

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.linalg import solve_triangular

from gp_problem import gp_problem

WARM_UP, REPEATS = 2, 11


def marginal_likelihood(theta: jax.Array, x: jax.Array, y: jax.Array) -> jax.Array:
    alpha, rho, sigma = theta
    squared_distance = jnp.sum((x[:, None] - x[None]) ** 2, axis=-1)
    covariance = alpha**2 * jnp.exp(-0.5 / rho**2 * squared_distance) + sigma**2 * jnp.eye(len(y))
    factor = jax.lax.linalg.cholesky(covariance, symmetrize_input=False)
    z = solve_triangular(factor, y, lower=True)
    return -0.5 * (z @ z + len(y) * jnp.log(2 * jnp.pi)) - jnp.sum(jnp.log(jnp.diagonal(factor)))


def lp_and_gradient(theta: jax.Array, x: jax.Array, y: jax.Array) -> jax.Array:
    """In one array, which takes one transfer."""
    lp, gradient = jax.value_and_grad(marginal_likelihood)(theta, x, y)
    return jnp.concatenate([lp[None], gradient])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("n", type=int, help="the number of points")
    n = parser.parse_args().n
    if n < 1:
        parser.error("n must be positive")

    # The daemon may be using the same device.
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    jax.config.update("jax_enable_x64", True)
    problem = gp_problem(n)
    x, y = jax.device_put((problem.x, problem.y))
    theta = np.array([problem.alpha, problem.rho, problem.sigma])
    compiled = jax.jit(lp_and_gradient)

    def evaluate() -> list[float]:
        return list(np.asarray(compiled(theta, x, y)))

    seconds = timeit.repeat(evaluate, number=1, repeat=WARM_UP + REPEATS)[WARM_UP:]
    lp, *gradient = evaluate()
    figures = {"call_us": round(1e6 * statistics.median(seconds), 1), "lp": lp, "grad": gradient}
    print(json.dumps({"peer": "jax", "device": jax.default_backend(), "n": n, **figures}))


if __name__ == "__main__":
    main()
