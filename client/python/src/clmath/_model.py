"""A bound model, and the hot path."""

import functools
import itertools
import math
import operator
import os
import threading
import time
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _wire
from ._binding import Binding
from ._connection import Connection
from ._errors import DomainError, ShapeError, from_wire
from ._pool import Pool
from ._wire import F64, Doubles, Fields

# Waking a sleeping process takes up to 50 µs, which matters only beside a reply this quick.
QUICK_SECONDS = 1.5e-3
# One slow reply stops the spinning until this many have been quick.
QUICK_REPLIES_TO_SPIN = 4
# A bound on what a chain adds to a reply beside its gradient, and on a reply without chains.
CHAIN_BYTES = 600
# A shorter theta gains nothing from a window.
LONG_THETA_VALUES = 1000
# Each part of a window starts a line of so many values, and its head takes one.
LINE = 8


@functools.lru_cache(maxsize=256)
def _grad_head(number: int, shape: tuple[int, ...], propto: bool) -> bytes:
    """Chains first and row-major, theta has the bytes of the wire's columns."""
    like = np.broadcast_to(0.0, shape[::-1])
    return _wire.request_head("glm.grad", {"model": number, "propto": propto}, "theta", like, "F")


@functools.lru_cache(maxsize=256)
def _window_request(number: int, dim: int, chains: int, propto: bool) -> bytes:
    arguments = {"model": number, "dim": dim, "chains": chains, "propto": propto}
    return _wire.request("glm.window_grad", arguments)


class Model(Binding):
    """A family bound to its data, from `Client.bind` or `Client.find`.

    Threads may share it, and it can be pickled or inherited by other processes. One without a name
    lasts while some process has it open; a copy takes hold when it is first used.
    """

    _kind, _methods = "model", "glm"

    def __init__(self, pool: Pool, description: Fields) -> None:
        super().__init__(pool, description)
        self.family: str = description["family"]
        self.response: str | None = description.get("response")
        self.classes: int = description.get("classes", 0)
        self.predictors: Mapping[str, str] = {
            it["name"]: it["link"] for it in description.get("predictors", ())
        }
        self.placement: str = description["placement"]
        self.rows: int = description["rows"]
        self.columns: int = description["columns"]
        self.column_names: tuple[str | None, ...] | None = description.get("column_names")
        self.note: str | None = description.get("note")
        self._may_spin = pool.spin and len(os.sched_getaffinity(0)) > 2
        self._quick_replies = 0
        self._last_thread = 0

    def __repr__(self) -> str:
        sizes = f"{self.rows} rows, {self.columns} columns, dim {self.dim}"
        return f"<clmath.Model {self.number}: {self.family}, {sizes}>"

    @property
    def labels(self) -> dict[str, tuple[str | None, ...]]:
        """The names of the columns, for each block of coefficients."""
        names = iter(self.column_names or [None] * self.columns)
        blocks = (it for it in self.layout.values() if it.role == "coefficients")
        return {it.name: tuple(itertools.islice(names, it.shape[0])) for it in blocks}

    def grad(self, theta: ArrayLike, *, propto: bool = False) -> tuple[Any, Doubles]:
        """The log density and its gradient. `propto` leaves out the constant terms.

        For a vector of `dim`, these are a float and a vector, and a bad value is a DomainError.
        Axes before the last make a batch, and both results have them. A chain of a batch with a bad
        value raises nothing: it has a log density of -inf and a zero gradient.
        """
        theta = self._read_theta(theta)
        if theta.ndim > 1:
            return self._grad_batch(theta, propto)
        if self.dim >= LONG_THETA_VALUES:
            lp, grad = np.empty(1), np.empty(self.dim)
            if result := self._ask_in_window(theta, propto, lp, grad):
                for status in result["status"]:
                    raise from_wire(status["code"], status["message"])
                return lp.item(), grad
        result = self._ask_grad(theta, propto)
        return result["lp"], np.frombuffer(bytearray(result["grad"]["data"]))

    def pointwise(self, theta: ArrayLike, first: int = 0, count: int | None = None) -> Doubles:
        """The weighted log density of each of `count` rows, from row `first` (counted from 0)."""
        return self._by_row("pointwise", (), theta, first, count)

    def eta(self, theta: ArrayLike, first: int = 0, count: int | None = None) -> Doubles:
        """The predictor of those rows, on its link's scale. There is a column for each of several
        predictors, or for each class of the categorical."""
        width = (len(self.predictors),) if len(self.predictors) > 1 else ()
        by_class = any(block.by_class for block in self.layout.values())
        return self._by_row("eta", (self.classes,) if by_class else width, theta, first, count)

    def moments(self) -> dict[str, Any]:
        """The scales of the data, such as `x_mean`, `x_sd` and `y_sd`."""
        return _wire.decode(self._call("glm.moments"))

    def _receive(self, connection: Connection) -> Fields:
        if not self._may_spin:
            return connection.receive()
        # Threads that spun together would fight for the GIL.
        thread = threading.get_ident()
        streak = self._quick_replies if thread == self._last_thread else 0
        self._last_thread, self._quick_replies = thread, 0
        quick_until = time.perf_counter() + QUICK_SECONDS
        if streak >= QUICK_REPLIES_TO_SPIN:
            connection.spin(quick_until)
        result = connection.receive()
        if time.perf_counter() < quick_until and thread == self._last_thread:
            self._quick_replies = streak + 1
        return result

    def _call(self, method: str, **arguments: object) -> Fields:
        return self._exchange(_wire.request(method, {"model": self.number, **arguments}))

    def _ask_grad(self, theta: Doubles, propto: bool) -> Fields:
        return self._exchange(_grad_head(self.number, theta.shape, bool(propto)) + theta.tobytes())

    def _ask_in_window(self, theta: Doubles, propto: bool, lp: Doubles, grad: Doubles) -> Fields:
        """Fills lp and grad, and gives a `status` that is empty unless a chain has failed. Without
        a window, it gives nothing. docs/protocol.md has the layout."""
        lp_at = LINE + theta.size + -theta.size % LINE
        grad_at = lp_at + lp.size

        def ask(connection: Connection) -> Fields:
            window = connection.gradient_window((grad_at + grad.size) * F64.itemsize)
            if window is None:
                return {}
            values = np.frombuffer(window)
            values[LINE : LINE + theta.size].reshape(theta.shape)[...] = theta
            connection.send(_window_request(self.number, self.dim, lp.size, bool(propto)))
            result = self._receive(connection)
            lp[:], grad.ravel()[:] = values[lp_at:grad_at], values[grad_at : grad_at + grad.size]
            return {"status": (), **result}

        return self._exchange(ask)

    def _grad_batch(self, theta: Doubles, propto: bool) -> tuple[Doubles, Doubles]:
        chains = theta.reshape(math.prod(theta.shape[:-1]), self.dim)
        lp, grad = np.empty(len(chains)), np.empty(chains.shape)
        fitting = (_wire.MESSAGE_BYTES - CHAIN_BYTES) // (self.dim * F64.itemsize + CHAIN_BYTES)
        step = min(fitting, _wire.BATCH_CHAINS)
        for first in range(0, len(chains), step):
            piece = slice(first, first + step)
            part, result = chains[piece], {}
            if part.size >= LONG_THETA_VALUES:
                result = self._ask_in_window(part, propto, lp[piece], grad[piece])
            if not result:
                result = self._ask_grad(part, propto)
                lp[piece], grad[piece] = _wire.view(result["lp"]), _wire.view(result["grad"]).T
            for status in result["status"]:
                if status and status["code"] != DomainError.code:
                    raise from_wire(status["code"], status["message"])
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
            for piece in _wire.pieces(values[chain].shape, F64):
                rows = {"first": first + piece.start, "count": piece.stop - piece.start}
                reply = self._call("glm.rows", theta=theta[chain], what=what, **rows)
                target = values[chain][piece]
                target[...] = _wire.view(reply["value"]).reshape(target.shape)
        return values
