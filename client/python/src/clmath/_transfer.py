"""Moves matrices of any size to and from the daemon, a piece at a time."""

import math
from typing import Any

import numpy as np

from . import _wire
from ._errors import NotFoundError, ShapeError
from ._link import Link
from ._pool import Pool
from ._values import Values
from ._wire import Array

PIECES_IN_FLIGHT = 8


def check_rank(values: Values, argument: str) -> None:
    if len(values.shape) > 2:
        raise ShapeError(f"{argument} has the shape {values.shape}, and may have at most 2 axes")


def upload(link: Link, name: str, values: Values, **flags: bool) -> None:
    """After a failure, close the link: that aborts the upload."""
    if values.nbytes <= _wire.PIECE_BYTES:
        link.call("matrix.put", name=name, value=values.whole(), **flags)
        return
    link.call("matrix.begin", name=name, **_wire.array_type(values.dtype, values.shape), **flags)
    for piece in _wire.pieces(0, values.shape[0], values.row_bytes):
        rows = values.rows(piece)
        order = _wire.order_of(rows)
        head = _wire.request_head("matrix.append", {"name": name}, "value", rows, order)
        link.send(head, rows.ravel(order).view(np.uint8).data)
        if link.unanswered == PIECES_IN_FLIGHT:
            link.receive()
    while link.unanswered:
        link.receive()
    link.call("matrix.commit", name=name)


def describe(pool: Pool, name: str) -> tuple[tuple[int, ...], np.dtype[Any], int]:
    """The shape, dtype and serial."""
    reply = pool.call("matrix.get", name=name, count=0)
    return tuple(reply["shape"]), _wire.DTYPES[reply["value"]["dtype"]], reply["serial"]


def download(pool: Pool, name: str) -> Array:
    shape, dtype, serial = describe(pool, name)

    def fetch(**rows: int) -> Array:
        reply = pool.call("matrix.get", name=name, **rows)
        if reply["serial"] != serial:
            raise NotFoundError(f"the matrix {name!r} was replaced while it was being read")
        value = reply["value"]
        return _wire.view(value) if isinstance(value, dict) else np.array(value)

    if not shape:
        return np.array(fetch(), dtype)
    matrix = np.empty(shape, dtype, order="F")
    for piece in _wire.pieces(0, shape[0], math.prod(shape[1:]) * dtype.itemsize):
        matrix[piece] = fetch(first=piece.start, count=piece.stop - piece.start)
    return matrix
