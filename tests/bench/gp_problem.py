"""The Gaussian process whose marginal likelihood is timed, for the daemon and for its peer."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Problem(NamedTuple):
    """y is normal, with mean 0 and covariance gp_exp_quad_cov(x, alpha, rho) + sigma^2 I."""

    x: NDArray[np.float64]
    y: NDArray[np.float64]
    alpha: float
    rho: float
    sigma: float


def gp_problem(n: int) -> Problem:
    """Noisy values of a smooth surface at n points of a square."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-5, 5, (n, 2))
    y = np.sin(x[:, 0]) * np.cos(x[:, 1]) + rng.normal(0, 0.25, n)
    return Problem(x, y, alpha=1.2, rho=0.8, sigma=0.3)
