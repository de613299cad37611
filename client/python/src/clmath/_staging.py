"""Keeps a request small, by passing large values through temporary matrices."""

import uuid
from typing import TypeVar

from . import _transfer, _wire
from ._link import Link, release
from ._pool import Pool
from ._values import Values

# What the operands in one request may take together.
INLINE_BYTES = 16 << 20

Self = TypeVar("Self", bound="Staging")


def temporary_name() -> str:
    return f"operand-{uuid.uuid4().hex}"


class Staging:
    """The operands of one request. Large ones are temporary matrices until the block ends."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool
        self._room = INLINE_BYTES
        self._link: Link | None = None

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._link:
            release([self._link])

    @property
    def link(self) -> Link:
        """It ends with the block, and takes its temporary matrices along."""
        self._link = self._link or self._pool.open()
        return self._link

    def place(self, values: Values, argument: str) -> object:
        """The operand to send: a number, an array or a name."""
        _transfer.check_rank(values, argument)
        if not values.shape and values.dtype.kind != "c":
            return values.whole().item()
        if values.nbytes <= min(self._room, _wire.PIECE_BYTES):
            self._room -= values.nbytes
            return values.whole()
        name = temporary_name()
        _transfer.upload(self.link, name, values, temporary=True)
        return name
