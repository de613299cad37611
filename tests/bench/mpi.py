"""Times one model on several daemons, each with one PoCL thread where the device is a CPU."""

import contextlib
import os
import statistics
from collections.abc import Iterator, Sequence

import numpy as np

from rig import WORKLOADS, Figures, Rig, figures_from, row, table
from support.cases import Case, simulate
from support.daemon import Daemon
from support.families import FAMILIES
from support.programs import built
from support.ranks import bind_parts, command_for, link_sockets

ROUNDS = 3


@contextlib.contextmanager
def split(rig: Rig, case: Case, ranks: int) -> Iterator[Sequence[Daemon]]:
    with contextlib.ExitStack() as stack:
        daemons = []
        for _rank in range(ranks):
            daemons.append(Daemon(*rig.flags, env={"POCL_MAX_PTHREAD_COUNT": 1}))
            stack.callback(daemons[-1].close)
        sizes = [len(part) for part in np.array_split(range(case.rows), ranks)]
        bind_parts([daemon.connect() for daemon in daemons], case, sizes)
        yield daemons


def time_team(daemons: Sequence[Daemon], chains: int, calls: int) -> Figures:
    env = {name: str(value) for name, value in link_sockets(daemons, daemons[0].folder).items()}
    command = command_for(*[[built("bench-team"), chains, calls]] * len(daemons))
    return figures_from(command, env={**os.environ, **env})[0]


def ranks(rig: Rig) -> None:
    rig.evict_all()
    large = simulate(FAMILIES["bernoulli_logit"], rig.rng, *WORKLOADS["large"])
    table("Batches of 8 on large", "Microseconds", "Gradients a second", "Over one")
    with split(rig, large, 1) as one, split(rig, large, 2) as two:
        # They take turns, since a shared machine drifts.
        rounds = [[time_team(each, 8, 11)["us"] for each in (one, two)] for _ in range(ROUNDS)]
    times = [statistics.median(each) for each in zip(*rounds, strict=True)]
    for label, us in zip(["1 rank", "2 ranks"], times, strict=True):
        row(label, f"{us:,.0f}", f"{8e6 / us:,.1f}", f"{times[0] / us:.2f}")

    table("100 parameters, microseconds", "The sum", "With the broadcast of theta")
    small = simulate(FAMILIES["bernoulli_logit"], rig.rng, 1000, 99)
    for count in (2, 8) if len(os.sched_getaffinity(0)) >= 8 else (2,):
        with split(rig, small, count) as daemons:
            for chains in (1, 8):
                us = time_team(daemons, chains, 11)
                row(
                    f"{count} ranks, a batch of {chains}",
                    f"{us['sum_us']:.1f}",
                    f"{us['step_us']:.1f}",
                )
