"""Moves matrices of any size, a piece at a time, and so keeps requests small."""

import uuid
from typing import Any, NamedTuple

import numpy as np

from . import _wire
from ._connection import Connection, release
from ._errors import NotFoundError
from ._pool import Pool
from ._values import Values, check_rank
from ._wire import Array

PIECES_IN_FLIGHT = 8


def upload(connection: Connection, name: str, values: Values, **flags: bool) -> None:
    """After a failure, close the connection: that aborts the upload."""
    if values.nbytes <= _wire.PIECE_BYTES:
        connection.call("matrix.put", name=name, value=values.whole(), **flags)
        return
    connection.call(
        "matrix.begin", name=name, **_wire.array_type(values.dtype, values.shape), **flags
    )
    for piece in _wire.pieces(values.shape, values.dtype):
        rows = values.rows(piece)
        order = _wire.order_of(rows)
        head = _wire.request_head("matrix.append", {"name": name}, "value", rows, order)
        connection.send(head, rows.ravel(order).view(np.uint8).data)
        if connection.unanswered == PIECES_IN_FLIGHT:
            connection.receive()
    while connection.unanswered:
        connection.receive()
    connection.call("matrix.commit", name=name)


class Description(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    serial: int
    entries: int | None  # of a sparse matrix


def describe(pool: Pool, name: str) -> Description:
    reply = pool.call("matrix.get", name=name, count=0)
    dtype = _wire.DTYPES[reply["value"]["dtype"]]
    return Description(tuple(reply["shape"]), dtype, reply["serial"], reply.get("entries"))


def fetch(pool: Pool, name: str, serial: int, into: Array, part: str | None = None) -> Array:
    """Fills and returns `into`."""

    def ask(**rows: int) -> Array:
        reply = pool.call("matrix.get", name=name, part=part, **rows)
        if reply["serial"] != serial:
            raise NotFoundError(f"the matrix {name!r} was replaced while it was being read")
        value = reply["value"]
        return _wire.view(value) if isinstance(value, dict) else np.array(value)

    if not into.shape:
        into[()] = ask()
        return into
    for piece in _wire.pieces(into.shape, into.dtype):
        into[piece] = ask(first=piece.start, count=piece.stop - piece.start)
    return into


def download(pool: Pool, name: str) -> Array:
    known = describe(pool, name)
    return fetch(pool, name, known.serial, np.empty(known.shape, known.dtype, order="F"))


# What the operands in one request may take together.
INLINE_BYTES = 16 << 20


def temporary_name() -> str:
    return f"operand-{uuid.uuid4().hex}"


class Staging:
    """The operands of one request. Large ones are temporary matrices until it is closed."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self._room = INLINE_BYTES
        self._connection: Connection | None = None

    def close(self) -> None:
        if self._connection:
            release([self._connection])

    @property
    def connection(self) -> Connection:
        """It takes its temporary matrices along when it ends."""
        self._connection = self._connection or self.pool.open()
        return self._connection

    def place(self, values: object, argument: str) -> object:
        """The operand to send: a number, an array or a name. Only Values are not yet one."""
        if not isinstance(values, Values):
            return values
        check_rank(values.shape, argument)
        if not values.shape and values.dtype.kind != "c":
            return values.whole().item()
        if values.nbytes <= min(self._room, _wire.PIECE_BYTES):
            self._room -= values.nbytes
            return values.whole()
        name = temporary_name()
        upload(self.connection, name, values, temporary=True)
        return name
