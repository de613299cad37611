"""A daemon with data on it, and the programs that time it and its peers."""

import contextlib
import copy
import functools
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from support.cases import Case, simulate
from support.daemon import Daemon
from support.families import FAMILIES
from support.programs import built

WORKLOADS = {
    "small": (10_240, 10),
    "medium": (102_400, 50),
    "large": (1_024_000, 100),
    "tall": (10_240_000, 10),
    "wide": (102_400, 1000),
}
SECONDS_OF_TIMING = 0.5

Figures = dict[str, Any]


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(*headings: str) -> None:
    print()
    row(*headings)
    print("|" + "---|" * len(headings))


def beside(peer_us: float | None, our_us: float) -> str:
    if not peer_us:
        return ""
    ratio = peer_us / our_us
    return f"{peer_us:,.0f} ({ratio:.{1 if ratio > 3 else 2}f} x)"


def megabytes(count: int) -> str:
    return f"{count / 1e6:,.1f}"


def figures_from(
    command: Sequence[object], stdin: bytes = b"", env: dict[str, str] | None = None
) -> list[Figures]:
    """Runs a program that prints lines of JSON."""
    words = list(map(str, command))
    output = subprocess.run(words, input=stdin, env=env, stdout=subprocess.PIPE, check=True)
    return [json.loads(line) for line in output.stdout.splitlines()]


def time_stan(rig: "Rig", workload: str) -> Figures:
    """Stan's times, if stan_peer is on the PATH."""
    if not (rig.has_peers and shutil.which("stan_peer")):
        return {}
    where = [] if rig.on_gpu else ["cpu"]
    return figures_from(["stan_peer", "glm", *WORKLOADS[workload], *where])[0]


@functools.cache
def all_times_of_jax() -> dict[tuple[str, int], Figures]:
    peer = shutil.which("jax_peer.py", os.R_OK)
    lines = figures_from([sys.executable, peer, "glm"]) if peer else []
    return {(line["workload"], line["chains"]): line for line in lines}


def time_jax(rig: "Rig", workload: str, chains: int) -> Figures:
    """JAX's times on a GPU, if jax_peer.py is on the PATH."""
    return all_times_of_jax().get((workload, chains), {}) if rig.has_peers and rig.on_gpu else {}


class Rig:
    def __init__(self, flags: Sequence[str], workloads: Sequence[str], has_peers: bool) -> None:
        self.workloads, self.has_peers = workloads, has_peers
        self.remarks: list[str] = []  # for below the table
        self.failures: list[str] = []
        floor = figures_from([built("bench-floor"), *flags])[0]
        self.bandwidth: float = floor["bytes_per_second"]
        self.on_gpu: bool = floor["is_gpu"]
        self.flags = flags
        self.daemon = Daemon("--placement", "auto", *flags)
        self.client = self.daemon.connect()
        self.rng = np.random.default_rng(1)

    def chosen(self, workloads: Iterable[str]) -> list[str]:
        return [name for name in workloads if name in self.workloads or not self.workloads]

    def baseline(self, stack: contextlib.ExitStack) -> "Rig | None":
        """The same around clmathd-baseline, if that is on the PATH. It ends with the stack."""
        if not (program := shutil.which("clmathd-baseline")):
            return None
        other = copy.copy(self)
        other.daemon = Daemon("--placement", "auto", *self.flags, program=program)
        stack.callback(other.daemon.close)
        other.client = other.daemon.connect()
        return other

    def floor_us(self, rows: int, columns: int) -> float:
        return 1e6 * (8 * columns + 4) * rows / self.bandwidth

    def evict_all(self) -> None:
        for name in self.client.names():
            self.client.call("matrix.evict", name=name, force=True)

    def upload(self, workload: str) -> Case:
        """Makes a logistic regression's data resident, as x and y, in place of all else."""
        self.evict_all()
        case: Case = simulate(FAMILIES["bernoulli_logit"], self.rng, *WORKLOADS[workload])
        for name, value in case.data.items():
            self.client.upload(name, value)
        return case

    def bind(self, case: Case, **operands: object) -> int:
        """Binds a case to the resident x, and checks its answer."""
        model: int = case.bind(self.client, x="x", **operands)["model"]
        case.check_grad(self.client, model)
        return model

    def simulate_like(self, like: Case, family: str, **options: object) -> Case:
        """Another model of the same x."""
        x = like.inputs["x"]
        rows, columns = x.shape
        case: Case = simulate(FAMILIES[family], self.rng, rows, columns, x=x, **options)
        return case

    def check_batch(self, case: Case, model: int, chains: int) -> None:
        reply = self.client.call("glm.grad", model=model, theta=np.tile(case.theta, (chains, 1)).T)
        for chain in range(chains):
            case.check_gradient(reply["lp"][chain], reply["grad"][:, chain])

    def run_client(self, *arguments: object, theta: bytes = b"") -> Figures:
        environment = {**os.environ, "CLMATH_SOCKET": str(self.daemon.socket)}
        return figures_from([built("bench-client"), *arguments], theta, environment)[0]

    def time(
        self, case: Case, model: int, chains: int = 1, processes: int = 1, calls: int = 0
    ) -> Figures:
        return self.time_thetas(np.tile(case.theta, (chains, 1)), model, processes, calls)

    def time_thetas(
        self,
        thetas: NDArray[np.float64],
        model: int,
        processes: int = 1,
        calls: int = 0,
        seconds: float = SECONDS_OF_TIMING,
    ) -> Figures:
        """The median `us` of a call, and the gradients `per_second` of all processes."""
        if not calls:
            pilot = self.time_thetas(thetas, model, processes, calls=5)
            calls = max(21, int(1e6 * seconds / pilot["us"]))
        arguments = model, len(thetas), processes, calls
        return self.run_client("gradients", *arguments, theta=thetas.tobytes())
