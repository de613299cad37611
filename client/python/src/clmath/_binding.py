"""What models and programs have in common: a number, a digest, and a hold on the daemon's copy."""

import weakref
from collections.abc import Mapping, Sequence
from typing import ClassVar, TypeVar

from numpy.typing import ArrayLike

from . import _layout
from ._errors import InvalidError, NotFoundError, ShapeError
from ._layout import Block
from ._link import Link, release
from ._pool import Pool
from ._values import read_doubles
from ._wire import Doubles, Fields

Self = TypeVar("Self", bound="Binding")


class Binding:
    _kind: ClassVar[str]  # also the argument that has its number
    _methods: ClassVar[str]  # what their names start with

    def __init__(
        self, pool: Pool, description: Fields, anchor: Link | None, blocks: Sequence[Fields]
    ) -> None:
        self.number: int = description[self._kind]
        self.digest: str = description["digest"]
        self.dim: int = description["dim"]
        self.layout: Mapping[str, Block] = {
            block["name"]: Block(block["name"], block["offset"], tuple(block["shape"]))
            for block in blocks
        }
        self._pool = pool
        self._description = description
        self._anchor = anchor
        self._is_closed = False
        self._checked_links: weakref.WeakSet[Link] = weakref.WeakSet()

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._pool, self._description)

    def __deepcopy__(self: Self, memo: object) -> Self:
        return self  # a copy would have no hold until it was used

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Gives up this handle's hold, as dropping the handle does."""
        self._is_closed = True
        self._checked_links.clear()
        anchor, self._anchor = self._anchor, None
        release([anchor] if anchor else [])

    def pack(self, values: Mapping[str, ArrayLike] | None = None, /, **more: ArrayLike) -> Doubles:
        """Theta from every parameter by name. A number fills its block; further axes are chains."""
        return _layout.pack(self.layout, {**(values or {}), **more}, self._kind)

    def unpack(self, theta: ArrayLike) -> dict[str, Doubles]:
        """The parts of a theta or a gradient by name. Axes before the last are kept."""
        return _layout.unpack(self.layout, self._read_theta(theta))

    def _read_theta(self, value: ArrayLike) -> Doubles:
        theta = read_doubles(value, "theta")
        if theta.shape[-1:] != (self.dim,):
            raise ShapeError(
                f"theta has the shape {theta.shape}, and must have ({self.dim},) or, for a batch,"
                f" (chains, {self.dim})"
            )
        return theta

    def _find(self, link: Link) -> None:
        if link.call(f"{self._methods}.bind", **{self._kind: self.number})["digest"] != self.digest:
            raise NotFoundError(f"{self._kind} {self.number} at {link.path} now has other data")

    def _check(self, link: Link) -> None:
        """A link that is new to the handle may be in another process, or reach another daemon."""
        if self._is_closed:
            raise InvalidError(f"this handle to {self._kind} {self.number} is closed")
        if not self._anchor or self._anchor.has_ended():
            with self._pool.anchor() as anchor:
                self._find(anchor)
            self._anchor = anchor
        # The link must not go back to the pool while it has a hold.
        link.unanswered += 1
        self._find(link)
        link.call(f"{self._methods}.unbind", **{self._kind: self.number})
        link.unanswered -= 1
        self._checked_links.add(link)

    def _receive(self, link: Link) -> Fields:
        return link.receive()

    def _exchange(self, request: bytes) -> Fields:
        link = self._pool.take()
        try:
            if link not in self._checked_links:
                self._check(link)
            link.send(request)
            return self._receive(link)
        finally:
            self._pool.give_back(link)
