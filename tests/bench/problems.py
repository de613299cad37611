"""Logistic regressions on blocks of any kind: SciPy's answers, and the daemon's times."""

import concurrent.futures
import dataclasses
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, TypeAlias

import clmath
import numpy as np
import scipy.sparse
import scipy.special
from numpy.typing import NDArray

from rig import Rig
from support.cases import RTOL, SUMMATION_ERROR
from support.daemon import wait_until

Array = NDArray[Any]
# An array, a sparse matrix, a Factor or a Group.
Block: TypeAlias = Any

PIECE_VALUES = 500_000
SAMPLE_ROWS = 2000
SECONDS_OF_TIMING = 0.25


def narrowest_bytes(values: Array) -> int:
    """Of columns that are each in the narrowest exact type, to judge by their first rows."""
    sample = np.column_stack([values[:SAMPLE_ROWS]])
    sizes = np.full(sample.shape[1], 8)
    for dtype in map(np.dtype, ("f4", "i4", "u2", "i2", "u1", "i1")):
        sizes[(sample.astype(dtype) == sample).all(axis=0)] = dtype.itemsize
    return int(sizes.sum()) * len(values)


def bytes_of(block: Block) -> int:
    """The information in a block or a group term."""
    if isinstance(block, np.ndarray):
        return narrowest_bytes(block)
    if scipy.sparse.issparse(block):
        values = 0 if (block.data == 1).all() else narrowest_bytes(block.data)
        index = np.min_scalar_type(block.shape[1]).itemsize
        return int(values + index * block.nnz + 4 * block.shape[0])
    slopes = 0 if block.z is None else narrowest_bytes(block.z)
    return slopes + np.min_scalar_type(block.levels).itemsize * len(block.level)


def as_matrix(block: Block) -> Block:
    """Codes become sparse dummies."""
    if not isinstance(block, clmath.Factor | clmath.Group):
        return block
    level = np.asarray(block.level)
    values = (level > 0) * (1.0 if block.z is None else np.asarray(block.z, float))
    entries = (values, np.maximum(level, 1) - 1, np.arange(len(level) + 1))
    return scipy.sparse.csr_matrix(entries, (len(level), block.levels))


def pieces_of(matrix: Block) -> Iterator[tuple[slice, Block]]:
    """Ranges of rows, as doubles."""
    if scipy.sparse.issparse(matrix):
        yield slice(None), matrix
        return
    step = max(1, PIECE_VALUES // matrix.shape[1])
    for first in range(0, len(matrix), step):
        yield slice(first, first + step), matrix[first : first + step].astype(float, copy=False)


@dataclasses.dataclass
class Problem:
    """Its factors and groups say how many levels they have."""

    y: Array
    blocks: Sequence[Block]
    groups: Sequence[clmath.Group] = ()

    def bind(self, client: clmath.Client, placement: str = "auto") -> clmath.Model:
        x = self.blocks[0] if len(self.blocks) == 1 else self.blocks
        return client.bind(
            "bernoulli_logit", x=x, y=self.y, groups=self.groups, placement=placement
        )


class Solution:
    """A theta for each chain, and the answers for those."""

    def __init__(self, problem: Problem, chains: int) -> None:
        self.problem = problem
        rng, y, terms = np.random.default_rng(2), problem.y, [*problem.blocks, *problem.groups]
        self.bytes = sum(map(bytes_of, [y, *terms]))
        matrices = [np.ones((len(y), 1)), *map(as_matrix, terms)]

        betas, eta = [], np.zeros((len(y), chains))
        for matrix in matrices:
            beta = rng.normal(0, 0.2, (matrix.shape[1], chains))
            if isinstance(matrix, np.ndarray):
                beta /= np.linalg.norm(matrix[:SAMPLE_ROWS], axis=0)[:, None]
                beta *= np.sqrt(SAMPLE_ROWS / len(beta))
            for rows, piece in pieces_of(matrix):
                eta[rows] += piece @ beta
            betas.append(beta)
        self.thetas = np.vstack(betas).T.copy()
        self._lp = np.array([np.sum(y * chain - np.logaddexp(0, chain)) for chain in eta.T])

        residuals = y[:, None] - scipy.special.expit(eta)
        grads, magnitudes = [], []
        for matrix in matrices:
            sums = [(it.T @ residuals[rows], abs(it).sum(axis=0)) for rows, it in pieces_of(matrix)]
            grads.append(sum(grad for grad, _ in sums))
            magnitudes.append(np.ravel(sum(magnitude for _, magnitude in sums)))
        self._grad = np.vstack(grads).T
        self._allowed = RTOL * abs(self._grad) + SUMMATION_ERROR * np.concatenate(magnitudes)

    def check(self, model: clmath.Model, chains: int) -> None:
        """With the request that is timed: a lone chain is no batch."""
        chosen = 0 if chains == 1 else slice(chains)
        lp, grad = model.grad(self.thetas[chosen], propto=True)
        if not np.allclose(lp, self._lp[chosen], rtol=RTOL, atol=0):
            raise AssertionError(f"lp is {lp}, not {self._lp[chosen]}")
        if wrong := np.sum(~(abs(grad - self._grad[chosen]) <= self._allowed[chosen])):
            raise AssertionError(
                f"for {chains} chains, {wrong} of {grad.size} derivatives are wrong"
            )


@dataclasses.dataclass
class Timing:
    us: dict[int, float]  # by the number of chains
    memory: int  # all that the daemon then holds on the device
    placement: str


def time_model(rig: Rig, solution: Solution, model: clmath.Model, batches: Sequence[int]) -> Timing:
    us = {}
    for chains in batches:
        solution.check(model, chains)
        thetas = solution.thetas[:chains]
        us[chains] = rig.time_thetas(thetas, model.number, seconds=SECONDS_OF_TIMING)["us"]
    return Timing(us, rig.client.stat("memory_used"), model.placement)


def measure(
    rig: Rig, makers: Mapping[str, Callable[[], Problem]], batches: Sequence[int]
) -> Iterator[tuple[str, Solution, Timing, float]]:
    """Each chosen problem, and the seconds of its second bind. One that fails spares the others."""
    rig.evict_all()
    with clmath.connect(rig.daemon.socket) as client:

        def prepare(make: Callable[[], Problem]) -> Solution:
            solution = Solution(make(), max(batches))
            with solution.problem.bind(client, "device") as model:
                for chains in batches:
                    solution.check(model, chains)  # which also compiles its kernels
            return solution

        # Nothing is timed until all are ready.
        with concurrent.futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as threads:
            ready = {name: threads.submit(prepare, makers[name]) for name in rig.chosen(makers)}
        for name, future in ready.items():
            try:
                solution = future.result()
                wait_until(lambda: not client.models(), "the last model has ended")
                start = time.perf_counter()
                with solution.problem.bind(client) as model:
                    seconds = time.perf_counter() - start
                    timing = time_model(rig, solution, model, batches)
            except (ModuleNotFoundError, FileNotFoundError) as missing:
                rig.remarks.append(f"{name} is skipped: {missing}")
            except (clmath.Error, AssertionError) as failure:
                rig.failures.append(f"{name}: {failure}")
            else:
                if timing.placement != "device":
                    rig.remarks.append(f"{name} was placed on the {timing.placement}.")
                yield name, solution, timing, seconds
