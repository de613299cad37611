"""Predicts with a Gaussian process: the mean and the covariance come from one request.

Usage: python gp_prediction.py prediction.png   (with clmathd running)
"""

import sys

import clmath
import matplotlib.pyplot as plt
import numpy as np
from clmath import linalg

SIGMA, LENGTH_SCALE, NOISE = 1.0, 1.0, 0.2

# Noisy observations of a known curve, with a gap in the middle.
rng = np.random.default_rng(1)
x = np.concatenate([rng.uniform(0, 4, 40), rng.uniform(6.5, 10, 40)])
y = np.sin(x) + 0.4 * np.cos(2.3 * x) + NOISE * rng.normal(size=len(x))
grid = np.linspace(-1, 11, 200)

with clmath.connect() as client:
    points = client.put("gp_points", x, temporary=True)

    # These lines only check the shapes.
    k = linalg.gp_exp_quad_cov(points, SIGMA, LENGTH_SCALE)
    k_cross = linalg.gp_exp_quad_cov(points, grid, SIGMA, LENGTH_SCALE)
    k_grid = linalg.gp_exp_quad_cov(grid, SIGMA, LENGTH_SCALE)
    factor = linalg.cholesky_decompose(linalg.add_diag(k, NOISE**2))
    v = linalg.mdivide_left_tri_low(factor, k_cross)
    z = linalg.mdivide_left_tri_low(factor, y)

    mean, covariance = client.evaluate(v.T @ z, k_grid - v.T @ v)

band = 1.96 * np.sqrt(covariance.diagonal())
draws = rng.multivariate_normal(mean, covariance, size=3, method="eigh")

figure, axes = plt.subplots(figsize=(8, 4), layout="constrained")
axes.fill_between(grid, mean - band, mean + band, alpha=0.2, linewidth=0, label="95% interval")
axes.plot(grid, draws.T, color="C0", alpha=0.5, linewidth=0.7)[0].set_label("Draws")
axes.plot(grid, mean, color="C0", linewidth=2, label="Mean")
axes.plot(x, y, "k.", markersize=4, label="Observations")
axes.set(xlabel="x", ylabel="f(x)", xlim=(grid[0], grid[-1]), title="Gaussian process prediction")
axes.legend(ncols=4, loc="lower center", frameon=False)
axes.margins(y=0.15)
figure.savefig(sys.argv[1], dpi=120)
print(f"Predicted {len(grid)} points from {len(x)}, and drew {sys.argv[1]}")
