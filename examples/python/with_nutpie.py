"""Doctor visits, with an intercept for each level of chronic disease. Needs a running clmathd."""

from pathlib import Path

import arviz
import clmath
import numpy as np
from clmath.nutpie import exponential, normal, sample

COLUMNS = ["lncoins", "idp", "lpi", "fmde", "physlm", "hlthg", "hlthf", "hlthp"]
data = np.genfromtxt(Path(__file__).parents[2] / "data/randhie.csv", delimiter=",", names=True)
x = np.column_stack([data[name] for name in COLUMNS])
disease = np.unique(data["disea"], return_inverse=True)[1] + 1

with clmath.connect() as client:
    model = client.bind("neg_binomial_2_log", x=x, y=data["mdvis"], groups=[disease])
    priors = {
        "alpha": normal(0, 5),
        "beta": normal(0, 2.5),
        "sd": exponential(1),
        "phi": exponential(1),
    }
    trace = sample(model, priors, tune=400, draws=1000, seed=1, low_rank_modified_mass_matrix=True)

draws = trace.posterior
print(arviz.summary(draws, var_names=["alpha", "beta", "sd.1", "phi"]))
