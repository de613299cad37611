"""Fits a logistic regression by Newton's method. Each step is one batch of gradients.

Usage: python logistic_fit.py data/anes96.csv   (with clmathd running)
"""

import sys

import clmath
import numpy as np

PREDICTORS = ["selfLR_z", "age_z", "income_z"]
NUDGE = 1e-6

table = np.genfromtxt(sys.argv[1], delimiter=",", names=True)
x = np.column_stack([table[name] for name in PREDICTORS])

with clmath.connect() as client:
    model = client.bind("bernoulli_logit", x=x, y=table["party"] > 4)
    theta = model.pack(alpha=0, beta=0)
    # The first chain stays at theta. Each other one nudges a parameter, for a row of the Hessian.
    nudges = np.vstack([np.zeros(model.dim), NUDGE * np.eye(model.dim)])
    for _ in range(10):
        lp, grad = model.grad(theta + nudges)
        information = (grad[0] - grad[1:]) / NUDGE
        theta += np.linalg.solve(information, grad[0])

errors = np.sqrt(np.diag(np.linalg.inv(information)))
for name, estimate, error in zip(["intercept", *PREDICTORS], theta, errors, strict=True):
    print(f"{name:10} {estimate:10.6f} +- {error:.6f}")
print(f"log likelihood {lp[0]:.6f}")
