"""Party identification, as an ordered response. Needs a running clmathd."""

from pathlib import Path

import clmath
import clmath.pymc
import numpy as np
import pymc as pm

if __name__ == "__main__":  # PyMC's worker processes may import this file
    data = np.loadtxt(Path(__file__).parents[2] / "data/anes96.csv", delimiter=",", skiprows=1)

    with clmath.connect() as client, pm.Model():
        model = client.bind("ordered_logistic", x=data[:, 1:], y=data[:, 0])
        beta = pm.Normal("beta", 0, 2.5, shape=5)
        ordered = pm.distributions.transforms.ordered
        cuts = pm.Normal("cuts", 0, 5, shape=6, transform=ordered, initval=np.linspace(-2, 2, 6))
        clmath.pymc.observe("party", model, beta=beta, cuts=cuts)
        draws = pm.sample(1000, tune=300, chains=2, cores=2, random_seed=1).posterior

    print(pm.stats.summary(draws))
