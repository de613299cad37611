"""Shapes of data that the kernels were not tuned on."""

import functools
from collections.abc import Callable

import numpy as np
import scipy.sparse
from clmath import Factor, Group
from numpy.random import Generator

from problems import Array, Block, Problem, measure
from rig import Rig, megabytes, row, table

BATCHES = (1, 4, 8)

# The blocks of x, of which the first is a matrix, and the group terms.
Terms = tuple[list[Block], list[Group]]


def uneven(rng: Generator, levels: int, rows: int) -> Array:
    """Codes from 0, of which a few are far commoner than the rest."""
    ranks = (levels * rng.random(rows) ** 3).astype(int)
    return np.asarray(rng.permutation(levels), np.int32).take(ranks)


def mixed(rng: Generator) -> Terms:
    """1,000,000 x 100 doubles, of which 20 need a double, 20 a float, 20 two bytes and 40 one."""
    rows = 1_000_000
    kinds: list[Callable[[], Array]] = [
        lambda: rng.random(rows),
        lambda: rng.random(rows, np.float32),
        lambda: rng.integers(-2000, 2000, rows, np.int16),
        lambda: rng.integers(0, 100, rows, np.uint8),
        lambda: rng.integers(0, 2, rows, np.uint8),
    ]
    x = np.empty((rows, 100), order="F")
    for column, kind in enumerate(rng.permutation(100) % len(kinds)):
        x[:, column] = kinds[kind]()
    return [x], []


def factors(rng: Generator) -> Terms:
    """2,000,000 rows: 2 doubles, and 40 factors of 2 to 12 levels."""
    rows = 2_000_000
    counts = rng.integers(2, 13, 40).tolist()
    return [rng.normal(size=(rows, 2)), *(Factor(uneven(rng, n, rows), n - 1) for n in counts)], []


def valued(rng: Generator) -> Terms:
    """1,000,000 x 5,000 with 15 doubles a row, and besides 3 full columns and 5 full rows."""
    rows, columns = 1_000_000, 5000
    indices = uneven(rng, columns, 18 * rows).reshape(rows, 18)
    indices[:, :3] = rng.choice(columns, 3, replace=False)
    entries = (rng.uniform(-1, 1, indices.size), indices.ravel(), np.arange(rows + 1) * 18)
    x = scipy.sparse.csr_matrix(entries, (rows, columns))
    x.sum_duplicates()
    places = np.repeat(rng.choice(rows, 5, replace=False), columns), np.tile(np.arange(columns), 5)
    full_rows = scipy.sparse.csr_matrix((rng.uniform(-0.1, 0.1, 5 * columns), places), x.shape)
    return [x + full_rows], []


def nested(rng: Generator) -> Terms:
    """4,000,000 sorted rows: 3 doubles, and 100,000 classes in 2,000 schools in 50 regions."""
    rows = 4_000_000
    codes = np.sort(uneven(rng, 100_000, rows))
    groups = [Group(codes // (100_000 // levels) + 1, levels) for levels in (50, 2000, 100_000)]
    return [rng.normal(size=(rows, 3))], groups


def slopes(rng: Generator) -> Terms:
    """3,000,000 rows, as `a*f + b + (1 + a + b || g) + (1 | h)`: 30, 5,000 and 300 levels."""
    rows = 3_000_000
    x = rng.normal(size=(rows, 2))
    f, g, h = (uneven(rng, levels, rows) for levels in (30, 5000, 300))
    groups = [*(Group(g + 1, 5000, z) for z in (None, *x.T)), Group(h + 1, 300)]
    return [x, Factor(f, 29), Factor(f, 29, x[:, 0])], groups


def many_levels(rng: Generator) -> Terms:
    """200,000 rows: 2 doubles, and a factor of 9,000 levels."""
    rows = 200_000
    return [rng.normal(size=(rows, 2)), Factor(uneven(rng, 9000, rows), 8999)], []


def genotypes(rng: Generator) -> Terms:
    """50,000 x 10,000 bytes."""
    x = np.frombuffer(rng.bytes(50_000 * 10_000), np.uint8) // 86
    return [x.reshape(50_000, 10_000)], []


def crossed(rng: Generator) -> Terms:
    """1,000,000 x 100 doubles, and crossed groups of 20,000 and 500 levels."""
    rows = 1_000_000
    groups = [Group(uneven(rng, levels, rows) + 1, levels) for levels in (20_000, 500)]
    return [rng.uniform(-1, 1, (rows, 100))], groups


def as_problem(make: Callable[[Generator], Terms]) -> Problem:
    rng = np.random.default_rng(3)
    blocks, groups = make(rng)
    return Problem(rng.integers(0, 2, blocks[0].shape[0], np.int32), blocks, groups)


SHAPES = {
    make.__name__: functools.partial(as_problem, make)
    for make in (mixed, factors, valued, nested, slopes, many_levels, genotypes, crossed)
}


def shapes(rig: Rig) -> None:
    times = [f"{chains} (over the floor)" for chains in ("One chain", "Four", "Eight")]
    table("Shape", "Data, MB", "Floor", *times, "Memory, MB", "Bind, s")
    for name, solution, timing, seconds in measure(rig, SHAPES, BATCHES):
        floor = 1e6 * solution.bytes / rig.bandwidth
        cells = [f"{us:,.0f} ({us / floor:.1f} x)" for us in timing.us.values()]
        sizes = megabytes(solution.bytes), megabytes(timing.memory)
        row(name, sizes[0], f"{floor:,.1f}", *cells, sizes[1], f"{seconds:.2f}")
