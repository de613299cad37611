"""Times one model on several daemons, each with one PoCL thread where the device is a CPU."""

import contextlib
import os
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from rig import WORKLOADS, Figures, Rig, figures_from, row, table
from sampling import write_csv
from support.cases import Case, simulate
from support.daemon import Daemon, memory_of
from support.families import FAMILIES
from support.programs import built
from support.ranks import bind_parts, command_for, finish, launch, link_sockets, pid_of_rank

ROUNDS = 15


@contextlib.contextmanager
def daemons_for(rig: Rig, ranks: int) -> Iterator[Sequence[Daemon]]:
    with contextlib.ExitStack() as stack:
        daemons = []
        for _rank in range(ranks):
            daemons.append(Daemon(*rig.flags, env={"POCL_MAX_PTHREAD_COUNT": 1}))
            stack.callback(daemons[-1].close)
        yield daemons


@contextlib.contextmanager
def split(rig: Rig, case: Case, ranks: int) -> Iterator[Sequence[Daemon]]:
    with daemons_for(rig, ranks) as daemons:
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
    table("Batches of 8 on large", "Best round, microseconds", "Over one", "Median", "Over one")
    with split(rig, large, 1) as one, split(rig, large, 2) as two:
        # They take turns, since a shared machine drifts.
        rounds = [[time_team(each, 8, 11)["us"] for each in (one, two)] for _ in range(ROUNDS)]
    # A step waits for the slower core, so a machine's other guests hurt two ranks more than one.
    best, median = np.min(rounds, axis=0), np.median(rounds, axis=0)
    for i, label in enumerate(["1 rank", "2 ranks"]):
        cells = [(f"{us[i]:,.0f}", f"{us[0] / us[i]:.2f}") for us in (best, median)]
        row(label, *cells[0], *cells[1])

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


def peak_memory(daemons: Sequence[Daemon], data: Path) -> list[int]:
    """Of each rank's clmath-sample, and then of what each daemon holds."""
    command = [
        built("clmath-sample"),
        "--family=bernoulli_logit",
        "--formula=y ~ .",
        "--data",
        data,
    ]
    command += ["--warmup=20", "--draws=20", "--chains=1", "--seed=1"]
    clients, peaks = [daemon.connect() for daemon in daemons], np.zeros(2 * len(daemons), int)
    job = launch(*[command] * len(daemons), env=link_sockets(daemons, daemons[0].folder))
    while job.poll() is None:
        with contextlib.suppress(AssertionError, OSError):  # while ranks come and go
            now = [memory_of(pid_of_rank(job, rank), "VmHWM") for rank in range(len(daemons))]
            peaks = np.maximum(peaks, now + [client.stat("memory_used") for client in clients])
        time.sleep(0.01)
    finish(job).check_returncode()
    return list(peaks)


def rank_memory(rig: Rig, block: int = 100_000) -> None:
    table("Rows of 10 columns; peak memory, MB", "Rank 0", "Rank 1", "Daemon 0", "Daemon 1")
    columns = {f"x{k}": rig.rng.standard_normal(block) for k in range(10)}
    columns["y"] = 1.0 * (rig.rng.logistic(columns["x0"]) > 0)
    with tempfile.TemporaryDirectory() as name, daemons_for(rig, 2) as daemons:
        folder = Path(name)
        write_csv(folder / "1.csv", {key: values[::-1] for key, values in columns.items()})
        for copies in (1, 20):
            write_csv(folder / "0.csv", columns, copies)
            files = {f"{copies * block:,} and {block:,}": "{rank}.csv"}
            files[f"{copies * block:,} in one file"] = "0.csv"
            for label, file in files.items():
                row(label, *(f"{peak / 1e6:.1f}" for peak in peak_memory(daemons, folder / file)))
