"""A bound model, and the hot path."""

import functools
import math
import operator
import os
import threading
import time
import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _layout, _wire
from ._errors import DomainError, InvalidError, NotFoundError, ShapeError, from_wire
from ._layout import Block
from ._link import Link, release
from ._pool import Pool
from ._values import read_doubles
from ._wire import F64, Doubles, Fields

# Waking a sleeping process takes over 10 µs, which matters only beside a reply this quick.
QUICK_SECONDS = 500e-6
# One slow reply stops the spinning until this many have been quick.
QUICK_REPLIES_TO_SPIN = 4
# A bound on what a chain adds to a reply beside its gradient, and on a reply without chains.
CHAIN_BYTES = 600


@functools.lru_cache(maxsize=256)
def _grad_head(number: int, shape: tuple[int, ...], propto: bool) -> bytes:
    """Chains first and row-major, theta has the bytes of the wire's columns."""
    like = np.broadcast_to(0.0, shape[::-1])
    return _wire.request_head("glm.grad", {"model": number, "propto": propto}, "theta", like, "F")


class Model:
    """A family bound to its data, from `Client.bind` or `Client.find`.

    Threads may share it, and it can be pickled or inherited by other processes. One without a name
    lasts while some process has it open; a copy takes hold when it is first used.
    """

    def __init__(self, pool: Pool, description: Fields, anchor: Link | None = None) -> None:
        self.number: int = description["model"]
        self.digest: str = description["digest"]
        self.family: str = description["family"]
        self.rows: int = description["rows"]
        self.columns: int = description["columns"]
        self.dim: int = description["dim"]
        self.note: str | None = description.get("note")
        self.layout: Mapping[str, Block] = {
            block["name"]: Block(block["name"], block["offset"], tuple(block["shape"]))
            for block in description["layout"]
        }
        self._pool = pool
        self._description = description
        self._anchor = anchor
        self._is_closed = False
        self._checked_links: weakref.WeakSet[Link] = weakref.WeakSet()
        self._may_spin = pool.spin and len(os.sched_getaffinity(0)) > 2
        self._quick_replies = 0
        self._last_thread = 0

    def __repr__(self) -> str:
        sizes = f"{self.rows} rows, {self.columns} columns, dim {self.dim}"
        return f"<clmath.Model {self.number}: {self.family}, {sizes}>"

    def __reduce__(self) -> tuple[object, ...]:
        return Model, (self._pool, self._description)

    def __deepcopy__(self, memo: object) -> "Model":
        return self  # a copy would have no hold until it was used

    def __enter__(self) -> "Model":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Gives up this handle's hold on the model, as dropping the handle does."""
        self._is_closed = True
        self._checked_links.clear()
        anchor, self._anchor = self._anchor, None
        release([anchor] if anchor else [])

    def pack(self, values: Mapping[str, ArrayLike] | None = None, /, **more: ArrayLike) -> Doubles:
        """Theta from every parameter by name. A number fills its block; further axes are chains."""
        return _layout.pack(self.layout, {**(values or {}), **more})

    def unpack(self, theta: ArrayLike) -> dict[str, Doubles]:
        """The parts of a theta or a gradient by name. Axes before the last are kept."""
        return _layout.unpack(self.layout, self._read_theta(theta))

    def grad(self, theta: ArrayLike, *, propto: bool = False) -> tuple[Any, Doubles]:
        """The log density and its gradient. `propto` leaves out the constant terms.

        For a vector of `dim`, these are a float and a vector, and a bad value is a DomainError.
        Axes before the last make a batch, and both results have them. A chain of a batch with a bad
        value raises nothing: it has a log density of -inf and a zero gradient.
        """
        theta = self._read_theta(theta)
        if theta.ndim > 1:
            return self._grad_batch(theta, propto)
        result = self._ask_grad(theta, propto)
        return result["lp"], np.frombuffer(bytearray(result["grad"]["data"]))

    def pointwise(self, theta: ArrayLike, first: int = 0, count: int | None = None) -> Doubles:
        """The weighted log density of each of `count` rows, from row `first` (counted from 0)."""
        return self._by_row("pointwise", (), theta, first, count)

    def eta(self, theta: ArrayLike, first: int = 0, count: int | None = None) -> Doubles:
        """The predictor of those rows; for the categorical, with a column for each class."""
        return self._by_row("eta", self.layout["beta"].shape[1:], theta, first, count)

    def moments(self) -> dict[str, Any]:
        """The scales of the data, such as `x_mean`, `x_sd` and `y_sd`."""
        return _wire.decode(self._call("glm.moments"))

    def _read_theta(self, value: ArrayLike) -> Doubles:
        theta = read_doubles(value, "theta")
        if theta.shape[-1:] != (self.dim,):
            raise ShapeError(
                f"theta has the shape {theta.shape}, and must have ({self.dim},) or, for a batch,"
                f" (chains, {self.dim})"
            )
        return theta

    def _find(self, link: Link) -> None:
        if link.call("glm.bind", model=self.number)["digest"] != self.digest:
            raise NotFoundError(f"model {self.number} at {link.path} now has other data")

    def _check(self, link: Link) -> None:
        """A link that is new to the model may be in another process, or reach another daemon."""
        if self._is_closed:
            raise InvalidError(f"this handle to model {self.number} is closed")
        if not self._anchor or self._anchor.has_ended():
            with self._pool.anchor() as anchor:
                self._find(anchor)
            self._anchor = anchor
        # The link must not go back to the pool while it holds the model.
        link.unanswered += 1
        self._find(link)
        link.call("glm.unbind", model=self.number)
        link.unanswered -= 1
        self._checked_links.add(link)

    def _exchange(self, request: bytes) -> Fields:
        link = self._pool.take()
        try:
            if link not in self._checked_links:
                self._check(link)
            link.send(request)
            return self._receive_eagerly(link) if self._may_spin else link.receive()
        finally:
            self._pool.give_back(link)

    def _receive_eagerly(self, link: Link) -> Fields:
        # Threads that spun together would fight for the GIL.
        thread = threading.get_ident()
        streak = self._quick_replies if thread == self._last_thread else 0
        self._last_thread, self._quick_replies = thread, 0
        quick_until = time.perf_counter() + QUICK_SECONDS
        if streak >= QUICK_REPLIES_TO_SPIN:
            link.spin(quick_until)
        result = link.receive()
        if time.perf_counter() < quick_until and thread == self._last_thread:
            self._quick_replies = streak + 1
        return result

    def _call(self, method: str, **arguments: object) -> Fields:
        return self._exchange(_wire.request(method, {"model": self.number, **arguments}))

    def _ask_grad(self, theta: Doubles, propto: bool) -> Fields:
        return self._exchange(_grad_head(self.number, theta.shape, bool(propto)) + theta.tobytes())

    def _grad_batch(self, theta: Doubles, propto: bool) -> tuple[Doubles, Doubles]:
        chains = theta.reshape(math.prod(theta.shape[:-1]), self.dim)
        lp, grad = np.empty(len(chains)), np.empty(chains.shape)
        fitting = (_wire.MESSAGE_BYTES - CHAIN_BYTES) // (self.dim * F64.itemsize + CHAIN_BYTES)
        step = min(fitting, _wire.BATCH_CHAINS)
        for first in range(0, len(chains), step):
            piece = slice(first, first + step)
            result = self._ask_grad(chains[piece], propto)
            for status in result["status"]:
                if status and status["code"] != DomainError.code:
                    raise from_wire(status["code"], status["message"])
            lp[piece], grad[piece] = _wire.view(result["lp"]), _wire.view(result["grad"]).T
        return lp.reshape(theta.shape[:-1]), grad.reshape(theta.shape)

    def _by_row(
        self, what: str, row_shape: tuple[int, ...], theta: ArrayLike, first: int, count: int | None
    ) -> Doubles:
        theta = self._read_theta(theta)
        first = operator.index(first)
        stop = self.rows if count is None else first + operator.index(count)
        if not 0 <= first <= stop <= self.rows:
            raise ShapeError(f"rows {first}:{stop} are not among the model's {self.rows}")
        values = np.empty((*theta.shape[:-1], stop - first, *row_shape))
        for chain in np.ndindex(theta.shape[:-1]):
            for piece in _wire.pieces(0, stop - first, math.prod(row_shape) * F64.itemsize):
                rows = {"first": first + piece.start, "count": piece.stop - piece.start}
                reply = self._call("glm.rows", theta=theta[chain], what=what, **rows)
                target = values[chain][piece]
                target[...] = _wire.view(reply["value"]).reshape(target.shape)
        return values
