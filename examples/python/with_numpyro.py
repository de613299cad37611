"""Party identification, as an ordered response. Needs a running clmathd."""

from pathlib import Path

import clmath
import clmath.jax
import jax
import numpy as np
import numpyro
from numpyro.distributions import ImproperUniform, Normal, constraints
from numpyro.infer import MCMC, NUTS

numpyro.enable_x64()
data = np.loadtxt(Path(__file__).parents[2] / "data/anes96.csv", delimiter=",", skiprows=1)
model = clmath.connect().bind("ordered_logistic", x=data[:, 1:], y=data[:, 0])
log_likelihood = clmath.jax.log_likelihood(model)


def party() -> None:
    beta = numpyro.sample("beta", Normal(0, 2.5).expand([5]))
    cuts = numpyro.sample("cuts", ImproperUniform(constraints.ordered_vector, (), (6,)))
    numpyro.factor("cuts_prior", Normal(0, 5).log_prob(cuts))
    numpyro.factor("party", log_likelihood(beta=beta, cuts=cuts))


# Vectorized chains reach the daemon as one batch. All wait for the deepest tree, so it is limited.
mcmc = MCMC(
    NUTS(party, max_tree_depth=4),
    num_warmup=150,
    num_samples=300,
    num_chains=8,
    chain_method="vectorized",
    progress_bar=False,
)
mcmc.run(jax.random.key(1))
draws = mcmc.get_samples(group_by_chain=True)
mcmc.print_summary()
