"""Checks that compare chains in a batch with the same chains alone."""

import numpy as np

from .cases import bits, nearby, upload_data

# The largest batch whose chains keep the bits that they have alone.
EXACT_BATCH = 8


def grad(client, model, theta):
    return client.call("glm.grad", model=model, theta=theta)


def chain_of(batch, index):
    return {"lp": batch["lp"][index], "grad": batch["grad"][:, index]}


def check_batches(client, rng, case, sizes):
    model = case.bind(client, **upload_data(client, case))["model"]
    chains = [nearby(case, rng) for _ in range(max(sizes))]
    alone = [grad(client, model, chain.theta) for chain in chains]
    for chain, reply in zip(chains, alone, strict=True):
        chain.check_gradient(**reply)

    for size in sizes:
        chosen = rng.permutation(len(chains))[:size]
        batch = grad(client, model, np.column_stack([chains[i].theta for i in chosen]))
        assert batch["status"] == [None] * size
        assert batch["lp"].shape == (size,)
        for place, i in enumerate(chosen):
            if size <= EXACT_BATCH:
                assert bits(chain_of(batch, place)) == bits(alone[i]), f"chain {place} of {size}"
            else:
                chains[i].check_gradient(**chain_of(batch, place))


def check_bad_chain(client, rng, case, bad_theta):
    """Returns the bad chain's message."""
    model = case.bind(client)["model"]
    first, last = nearby(case, rng).theta, nearby(case, rng).theta
    batch = grad(client, model, np.column_stack([first, bad_theta, last]))

    assert [status and status["code"] for status in batch["status"]] == [None, "domain", None]
    assert batch["lp"][1] == -np.inf
    assert not batch["grad"][:, 1].any()
    assert bits(chain_of(batch, 0)) == bits(grad(client, model, first))
    assert bits(chain_of(batch, 2)) == bits(grad(client, model, last))
    return batch["status"][1]["message"]
