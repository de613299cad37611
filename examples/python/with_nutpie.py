"""Party identification, as an ordered response. Needs a running clmathd."""

from pathlib import Path

import arviz
import clmath
import numpy as np
from clmath.nutpie import normal, sample

data = np.loadtxt(Path(__file__).parents[2] / "data/anes96.csv", delimiter=",", skiprows=1)

with clmath.connect() as client:
    model = client.bind("ordered_logistic", x=data[:, 1:], y=data[:, 0])
    priors = {"beta": normal(0, 2.5), "cuts": normal(0, 5)}
    draws = sample(model, priors, tune=200, draws=600, seed=1)["posterior"]

print(arviz.summary(draws))
