"""Data as people have them: narrow columns, factors, sparse indicators and crossed groups."""

import contextlib
import functools
import importlib
import os
import shutil
import sys
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import clmath
import numpy as np
import scipy.sparse

from problems import PIECE_VALUES, Problem, Solution, Timing, as_matrix, measure, time_model
from rig import Rig, beside, figures_from, megabytes, row, table

FIELD = ("singles", "answers", "policies", "records", "ratings", "lectures", "flights")
BATCHES = (1, 4)


def as_problem(make: Callable[[str], Any], name: str) -> Problem:
    """The workloads' codes count from 0."""
    data = make(name)
    factors = [clmath.Factor(codes, int(codes.max())) for codes in data.factors]
    groups = [clmath.Group(codes + 1, int(codes.max()) + 1) for codes in data.groups]
    return Problem(
        data.y, [data.x, *([] if data.sparse is None else [data.sparse]), *factors], groups
    )


@functools.cache
def times_of_peer(script: str, part: str) -> dict[tuple[str, int], float]:
    """Of its forms of a workload, the fastest."""
    return {
        (line["workload"], line["chains"]): min(line[key] for key in line if key.endswith("_us"))
        for line in figures_from([sys.executable, script, part])
    }


def time_scipy(x: scipy.sparse.csr_matrix, chains: int) -> float:
    """The two products alone, with the transpose stored if that is faster."""
    beta = np.ones((x.shape[1], chains)).squeeze()
    loops = [
        timeit.Timer(functools.partial(lambda t: t @ (x @ beta), t)) for t in (x.T, x.T.tocsr())
    ]
    return 1e6 * min(float(np.median(loop.repeat(5, 1))) for loop in loops)


def time_peer(rig: Rig, script: str, name: str, problem: Problem, chains: int) -> float | None:
    if not rig.has_peers:
        return None
    sparse = next(filter(scipy.sparse.issparse, problem.blocks), None)
    if rig.on_gpu:
        return times_of_peer(script, "gradients" if sparse is None else "sparse")[name, chains]
    return None if sparse is None else time_scipy(sparse, chains)


def time_baseline(other: Rig, solution: Solution) -> Timing | None:
    """With x written out as doubles, which is all that the first release takes, if those fit."""
    problem = solution.problem
    matrices = [as_matrix(block) for block in problem.blocks]
    shape = len(problem.y), sum(matrix.shape[1] for matrix in matrices)
    room = other.client.stat("memory_limit")
    if not other.on_gpu:  # such a device grants more than there is
        room = min(room, os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2)
    if 8 * shape[0] * shape[1] > room:
        return None

    other.evict_all()
    other.client.call("matrix.begin", name="x", dtype="f64", shape=shape)
    step = PIECE_VALUES // shape[1]
    for first in range(0, shape[0], step):
        parts = [matrix[first : first + step] for matrix in matrices]
        dense = [it.toarray() if scipy.sparse.issparse(it) else it for it in parts]
        other.client.call("matrix.append", name="x", value=np.hstack(dense).astype(float))
    other.client.call("matrix.commit", name="x")
    groups = [
        {"level": other.client.upload(f"level{term}", group.level), "levels": group.levels}
        for term, group in enumerate(problem.groups)
    ]
    operands = {"x": "x", "y": other.client.upload("y", problem.y), "groups": groups}
    number = other.client.call("glm.bind", family="bernoulli_logit", **operands)["model"]
    with clmath.connect(other.daemon.socket) as client:
        return time_model(other, solution, client.find(number), BATCHES)


def field(rig: Rig) -> None:
    script = shutil.which("field_peer.py", os.R_OK)
    if (
        not script
        or not (source := Path(script).resolve().with_name("field_workloads.py")).exists()
    ):
        print("\nfield is skipped: it needs field_peer.py on the PATH, beside field_workloads.py.")
        return
    sys.path.append(str(source.parent))
    make = importlib.import_module(source.stem).make
    makers = {name: functools.partial(as_problem, make, name) for name in FIELD}

    with contextlib.ExitStack() as stack:
        other = rig.baseline(stack)
        ours = ["One chain", "Peer", "Four chains", "Peer", "Data, MB", "Memory, MB", "Bind, s"]
        table("Workload", *ours, *(["Baseline, one", "Four", "Its memory, MB"] if other else []))
        for name, solution, timing, seconds in measure(rig, makers, BATCHES):
            cells = []
            for chains, us in timing.us.items():
                peer = time_peer(rig, script, name, solution.problem, chains)
                cells += [f"{us:,.0f}", beside(peer, us)]
            cells += [megabytes(solution.bytes), megabytes(timing.memory), f"{seconds:.2f}"]
            if other and (theirs := time_baseline(other, solution)):
                cells += [beside(theirs.us[chains], us) for chains, us in timing.us.items()]
                cells.append(megabytes(theirs.memory))
            elif other:
                cells += ["", "", "too much"]
            row(name, *cells)
