"""Products of stacks of matrices.

A stack that is more than one piece streams through several lanes. Each is a thread with a
connection and a window of memory that it shares with the daemon: it fills the window, calls, and
drains it. NumPy copies without the GIL, so the lanes overlap.
"""

import contextlib
import dataclasses
import itertools
import math
import mmap
import numbers
import os
import threading
import traceback
from collections.abc import Iterator
from concurrent import futures
from typing import Any

import numpy as np

from . import _values, _wire
from ._connection import Connection
from ._errors import InvalidError, ShapeError
from ._pool import Pool
from ._wire import C128, F64, Array, Fields

MOST_LANES = 64

TILE = "count", "rows", "columns"  # the sizes that it cuts
Tile = tuple[slice, ...]


@dataclasses.dataclass(frozen=True)
class Stack:
    """The matrices as they are multiplied: a view of the user's memory, in three dimensions."""

    name: str
    values: Array
    is_conjugated: bool = False

    @property
    def is_transposed(self) -> bool:
        """Whether the transposes travel, because those are cheaper to copy."""
        _, down, across = self.values.strides
        return abs(down) < abs(across)

    def part(self, matrices: slice, rows: slice, columns: slice) -> Array:
        part = self.values[matrices if len(self.values) > 1 else slice(None), rows, columns]
        return part.swapaxes(1, 2) if self.is_transposed else part


def _read(value: object, name: str, trans: str) -> tuple[Stack, int]:
    """A stack, and the dimensions that it was given in."""
    if trans not in ("N", "T", "C"):
        raise InvalidError(f"trans_{name} is {trans!r}, and must be 'N', 'T' or 'C'")
    checked = _values.read(value, name)
    array = checked.whole() if isinstance(checked.source, list) else checked.source
    if array.ndim not in (2, 3):
        raise ShapeError(
            f"{name} has the shape {array.shape}, and must be a matrix or a stack of them:"
            " (count, rows, columns)"
        )
    values = array if array.ndim == 3 else array[np.newaxis]
    return Stack(name, values if trans == "N" else values.swapaxes(1, 2), trans == "C"), array.ndim


def _product_shape(a: Stack, b: Stack) -> tuple[int, int, int]:
    (a_count, rows, a_terms), (b_count, b_terms, columns) = a.values.shape, b.values.shape
    if a_count != b_count and 1 not in (a_count, b_count):
        raise ShapeError(f"a has {a_count} matrices, but b has {b_count}")
    if a_terms != b_terms:
        raise ShapeError(
            f"as they are multiplied, the matrices of a are {rows} by {a_terms}, and do not fit"
            f" those of b, which are {b_terms} by {columns}"
        )
    return b_count if a_count == 1 else a_count, rows, columns


def _check_out(out: object, shape: tuple[int, ...], dtype: np.dtype[Any], *operands: Stack) -> None:
    if not isinstance(out, np.ndarray) or out.dtype != dtype or not out.flags.writeable:
        raise InvalidError(f"out must be a writeable NumPy array of {dtype}")
    if out.shape != shape:
        raise ShapeError(f"out has the shape {out.shape}, but the result has {shape}")
    for operand in operands:
        if np.shares_memory(out, operand.values):
            raise InvalidError(f"out overlaps {operand.name}")


class Products:
    def __init__(self, pool: Pool, a: Stack, b: Stack, c: Stack) -> None:
        self._pool, self._a, self._b, self._c = pool, a, b, c
        count, rows, columns = c.values.shape
        self._whole = {"count": count, "rows": rows, "terms": a.values.shape[2], "columns": columns}
        self._piece = pool.call("stack.plan", **self._whole, complex=c.values.dtype == C128)
        self._flags = {f"transpose_{stack.name}": stack.is_transposed for stack in (a, b, c)}
        self._flags |= {f"conjugate_{stack.name}": stack.is_conjugated for stack in (a, b)}
        self._failures: list[BaseException] = []
        self._connections: list[Connection] = []
        self._turn = threading.Lock()

    def _along(self, size: str) -> Iterator[slice]:
        step = self._piece[size]
        return (slice(start, start + step) for start in range(0, max(self._whole[size], 1), step))

    def multiply(self, threads: int | None) -> None:
        if all(self._piece[size] >= whole for size, whole in self._whole.items()):
            self._multiply_inline()
            return
        tiles = math.prod(-(-self._whole[size] // self._piece[size]) for size in TILE)
        useful = min(self._piece["lanes"], max(len(os.sched_getaffinity(0)), 2))
        self._stream(min(threads or useful, MOST_LANES, tiles))

    def _multiply_inline(self) -> None:
        """For one piece, the socket is faster than the fresh pages of a window."""
        everything = (slice(None),) * 3
        operands = {}
        for stack in (self._a, self._b):
            part = stack.part(*everything)
            operands[stack.name] = part.astype(_travelling_type(part), copy=False)
        reply = self._pool.call("stack.multiply", **operands, **self._flags)
        np.copyto(self._c.part(*everything), _wire.view(reply["c"]))

    def _stream(self, count: int) -> None:
        """This thread only waits, so that an interrupt finds it ready."""
        tiles = itertools.product(*map(self._along, TILE))
        with futures.ThreadPoolExecutor(count, "clmath-stack") as lanes:
            try:
                futures.wait([lanes.submit(self._run_lane, tiles) for _lane in range(count)])
            except BaseException as failure:
                self._fail(failure)
                raise
        if self._failures:
            raise self._failures[0]

    def _fail(self, failure: BaseException) -> None:
        self._failures.append(failure)
        for connection in self._connections:
            connection.shut_down()

    def _run_lane(self, tiles: Iterator[Tile]) -> None:
        try:
            self._take_tiles(tiles)
        except Exception as failure:
            traceback.clear_frames(failure.__traceback__)  # they would keep the window mapped
            self._fail(failure)

    def _take_tiles(self, tiles: Iterator[Tile]) -> None:
        with contextlib.closing(self._pool.open()) as connection:
            self._connections.append(connection)
            window = connection.open_window("stack.window", self._piece["bytes"])
            while not self._failures and (tile := self._next_tile(tiles)):
                self._multiply_tile(connection, window, tile)

    def _next_tile(self, tiles: Iterator[Tile]) -> Tile | None:
        with self._turn:
            return next(tiles, None)

    def _multiply_tile(self, connection: Connection, window: mmap.mmap, tile: Tile) -> None:
        """The result lies at the start of the window, where the daemon adds up its sums' pieces."""
        matrices, rows, columns = tile
        c = self._c.part(*tile)
        for terms in self._along("terms"):
            a, b = self._a.part(matrices, rows, terms), self._b.part(matrices, terms, columns)
            a_place, end = _put(window, c.nbytes, a)
            b_place, end = _put(window, end, b)
            adds = terms.start > 0
            connection.call("stack.multiply", a=a_place, b=b_place, into=0, add=adds, **self._flags)
        np.copyto(c, np.ndarray(c.shape, c.dtype, window))


def _travelling_type(array: Array) -> np.dtype[Any]:
    return C128 if array.dtype.kind == "c" else F64


def _put(window: mmap.mmap, offset: int, part: Array) -> tuple[Fields, int]:
    """Copies an operand into the window. Gives its description, and where it ends."""
    placed: Array = np.ndarray(part.shape, _travelling_type(part), window, offset)
    np.copyto(placed, part)
    place = _wire.array_type(placed.dtype, placed.shape) | {"offset": offset}
    return place, offset + placed.nbytes


def multiply(
    pool: Pool,
    a: object,
    b: object,
    trans_a: str,
    trans_b: str,
    out: Array | None,
    threads: int | None,
) -> Array:
    if threads is not None and not (isinstance(threads, numbers.Integral) and threads > 0):
        raise InvalidError(f"threads is {threads!r}, and must be a whole number from 1, or None")
    (left, left_rank), (right, right_rank) = _read(a, "a", trans_a), _read(b, "b", trans_b)
    shape = _product_shape(left, right)[-max(left_rank, right_rank) :]
    dtype = np.result_type(_travelling_type(left.values), _travelling_type(right.values))
    if out is None:
        out = np.empty(shape, dtype)
    else:
        _check_out(out, shape, dtype, left, right)
    if out.size:
        values = np.asarray(out)
        result = Stack("c", values if out.ndim == 3 else values[np.newaxis])
        Products(pool, left, right, result).multiply(threads)
    return out
