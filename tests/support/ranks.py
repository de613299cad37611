"""Jobs under mpirun, with a daemon for each rank."""

import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from .programs import BUILD, PATIENCE, environment

# What Open MPI needs in a container, and on fewer cores than ranks.
MPIRUN = shlex.split(
    "mpirun --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 "
    "--mca btl self,vader --mca oob_tcp_if_include lo --mca plm isolated"
)

needs_mpi = pytest.mark.skipif(
    not shutil.which("mpirun") or not any(BUILD.rglob("team-driver")), reason="there is no MPI"
)


def command_for(*commands):
    """mpirun's line for a command on each rank."""
    words = [word for command in commands for word in (":", "-n", 1, *command)]
    return [*MPIRUN, *map(str, words[1:])]


def launch(*commands, env=None):
    # Open MPI itself leaks.
    env = environment({"LSAN_OPTIONS": "detect_leaks=0", **(env or {})})
    pipe, nothing = subprocess.PIPE, subprocess.DEVNULL
    return subprocess.Popen(
        command_for(*commands), env=env, stdin=nothing, stdout=pipe, stderr=pipe, text=True
    )


def finish(job):
    try:
        stdout, stderr = job.communicate(timeout=PATIENCE)
    finally:
        job.terminate()
    return subprocess.CompletedProcess(job.args, job.returncode, stdout, stderr)


def telling_status(command):
    """mpirun takes seconds to end a job in which a rank fails, so this hides the failure from it.
    Every rank then has to end by itself."""
    return ["sh", "-c", '"$@"; echo "exit status $?" >&2', "sh", *command]


def children_of(process):
    lists = Path(f"/proc/{process.pid}/task").glob("*/children")
    return [int(pid) for path in lists for pid in path.read_text().split()]


def pid_of_rank(job, rank):
    for pid in children_of(job):
        if f"PMIX_RANK={rank}" in Path(f"/proc/{pid}/environ").read_text().split("\0"):
            return pid
    raise AssertionError(f"there is no rank {rank}")


def link_sockets(daemons, folder):
    """The environment in which each rank finds its daemon."""
    for rank, daemon in enumerate(daemons):
        (folder / f"{rank}.sock").unlink(missing_ok=True)
        (folder / f"{rank}.sock").symlink_to(daemon.socket)
    return {"CLMATH_SOCKET": folder / "{local_rank}.sock"}


def bind_parts(clients, case, sizes, **arguments):
    """Binds runs of the case's rows as the models called "part"."""
    edges = np.cumsum([0, *sizes])
    assert edges[-1] == case.rows
    for client, first, end in zip(clients, edges[:-1], edges[1:], strict=True):
        rows = {name: value[first:end] for name, value in case.data.items()}
        rows["x"] = client.upload("x", rows["x"], replace=True)
        case.bind(client, **rows, name="part", replace=True, **arguments)
