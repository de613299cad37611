"""A Gaussian process's marginal likelihood, as a stored program and in NumPy."""

import numpy as np

from .dense import step

NAMES = ("sigma", "rho", "noise")
STEPS = [
    step("K", "gp_exp_quad_cov", "x", "sigma", "rho"),
    step("variance", "square", "noise"),
    step("A", "add_diag", "K", "variance"),
    step("L", "cholesky_decompose", "A"),
    step("lp", "multi_normal_cholesky_lpdf", "y", 0, "L"),
]


def declare(**shapes):
    return [{"name": name, "shape": shape} for name, shape in shapes.items()]


def definition(**changes):
    """The arguments of program.bind, for the data `x` and `y`."""
    parameters = declare(sigma=[], rho=[], noise=[])
    return {"parameters": parameters, "steps": STEPS, "grad": {"of": "lp"}} | changes


def simulate(rng, n):
    x = rng.uniform(-3, 3, (n, 2))
    return {"x": x, "y": np.sin(x[:, 0]) * np.cos(x[:, 1]) + 0.3 * rng.normal(size=n)}


def simulate_resident(client, rng, n):
    data = simulate(rng, n)
    for name, value in data.items():
        client.put(name, value)
    return data


def log_likelihood(x, y, sigma, rho, noise):
    """`sigma` and `noise` may be arrays, which one eigendecomposition serves."""
    distances = ((x[:, None] - x) ** 2).sum(axis=2)
    values, vectors = np.linalg.eigh(np.exp(-distances / (2 * rho**2)))
    variances = np.square(sigma)[..., None] * values + np.square(noise)[..., None]
    return -0.5 * ((y @ vectors) ** 2 / variances + np.log(2 * np.pi * variances)).sum(axis=-1)
