"""Party identification, as an ordered response. Needs a running clmathd."""

from pathlib import Path

import blackjax
import clmath
import clmath.jax
import jax
import jax.numpy as jnp
import numpy as np
from blackjax.mcmc.hmc import HMCState

jax.config.update("jax_enable_x64", True)  # type: ignore[no-untyped-call,unused-ignore]
data = np.loadtxt(Path(__file__).parents[2] / "data/anes96.csv", delimiter=",", skiprows=1)
model = clmath.connect().bind("ordered_logistic", x=data[:, 1:], y=data[:, 0])
log_likelihood = clmath.jax.log_likelihood(model)


def constrain(point: jax.Array) -> dict[str, jax.Array]:
    """A point is beta, the first cut, and the logarithms of the gaps between the cuts."""
    return {"beta": point[:5], "cuts": jnp.append(point[5], jnp.exp(point[6:])).cumsum()}


def log_density(point: jax.Array) -> jax.Array:
    values = constrain(point)
    log_prior = -0.5 * (jnp.sum((values["beta"] / 2.5) ** 2) + jnp.sum((values["cuts"] / 5) ** 2))
    return log_likelihood(**values) + log_prior + point[6:].sum()


def run_chain(key: jax.Array) -> dict[str, jax.Array]:
    warmup_key, key = jax.random.split(key)
    warmup = blackjax.window_adaptation(blackjax.nuts, log_density, max_num_doublings=4)
    (state, settings), _ = warmup.run(warmup_key, jnp.zeros(model.dim), num_steps=150)
    nuts = blackjax.nuts(log_density, **settings)

    def step(state: HMCState, key: jax.Array) -> tuple[HMCState, dict[str, jax.Array]]:
        state, _ = nuts.step(key, state)
        return state, constrain(state.position)

    chain: dict[str, jax.Array] = jax.lax.scan(step, state, jax.random.split(key, 300))[1]
    return chain


# The chains of a vmap reach the daemon as one batch. All wait for the deepest tree, which
# is why run_chain limits it.
draws = jax.jit(jax.vmap(run_chain))(jax.random.split(jax.random.key(1), 8))
for name, values in draws.items():
    print(name, "mean", values.mean(axis=(0, 1)), "sd", values.std(axis=(0, 1)))
