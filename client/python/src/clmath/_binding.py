"""What models and programs have in common: a layout of theta, and a hold on the daemon's copy."""

import contextlib
import dataclasses
import math
import os
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, TypeAlias, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from ._connection import Connection, release
from ._errors import (
    BusyError,
    ConnectionError,
    DeviceError,
    InvalidError,
    NotFoundError,
    ShapeError,
)
from ._pool import LAST_WORDS, Pool, is_by_force, take_from, wait_for_restart
from ._values import read_doubles
from ._wire import Doubles, Fields, decode


@dataclasses.dataclass(frozen=True)
class Block:
    """One parameter's place in theta, where it lies column-major from `offset`.

    A model's blocks also have a `role` and open bounds. `predictor` and `term` count from 0, and
    `by_class` says that the last axis runs over the classes.
    """

    name: str
    offset: int
    shape: tuple[int, ...]
    role: str | None = dataclasses.field(default=None, compare=False)
    lower: float = dataclasses.field(default=-math.inf, compare=False)
    upper: float = dataclasses.field(default=math.inf, compare=False)
    predictor: int | None = dataclasses.field(default=None, compare=False)
    term: int | None = dataclasses.field(default=None, compare=False)
    by_class: bool = dataclasses.field(default=False, compare=False)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def _read_layout(blocks: list[Fields]) -> dict[str, Block]:
    """From the reply to a bind."""
    keys = {field.name for field in dataclasses.fields(Block)}
    return {
        it["name"]: Block(**{key: it[key] for key in keys & it.keys()})
        for it in map(decode, blocks)
    }


def _transposed(values: Doubles, block: Block) -> Doubles:
    """Between NumPy's order and theta's, whatever axes come first."""
    return values.swapaxes(-1, -2) if len(block.shape) == 2 else values


def _flattened(value: object, block: Block) -> Doubles:
    values = read_doubles(value, block.name)
    if values.ndim == 0:
        return np.full(block.size, values)
    chains = values.shape[: values.ndim - len(block.shape)]
    if values.shape != chains + block.shape:
        raise ShapeError(f"{block.name} has the shape {values.shape}, and must have {block.shape}")
    return _transposed(values, block).reshape(*chains, block.size)


def _with_u_spread(layout: Mapping[str, Block], parameters: Mapping[str, Any]) -> dict[str, Any]:
    """`u` stands for `u.1`, or as a list for `u.1`, `u.2` and so on."""
    spread = dict(parameters)
    terms = [it.name for it in layout.values() if it.role == "group"]
    if "u" not in spread or "u" in layout or not terms:
        return spread
    u = spread.pop("u")
    arrays = u if isinstance(u, list | tuple) else [u]
    if len(arrays) != len(terms):
        raise ShapeError(
            f"u must list an array for each group term: the model has {len(terms)}, and u has"
            f" {len(arrays)}"
        )
    if twice := [term for term in terms if term in spread]:
        raise InvalidError(f"{twice[0]} is given twice, also in u")
    return spread | dict(zip(terms, arrays, strict=True))


def by_block(layout: Mapping[str, Block], given: Mapping[str, Any], kind: str) -> dict[str, Any]:
    """The values under their blocks' names. Only a block without elements may lack one."""
    values = _with_u_spread(layout, given)
    known = f"its parameters are {', '.join(layout)}"
    if unknown := [name for name in values if name not in layout]:
        raise InvalidError(f"the {kind} has no parameter {unknown[0]!r}; {known}")
    if absent := [name for name in layout if values.get(name) is None and layout[name].size]:
        raise InvalidError(f"the {kind} needs a value for {absent[0]}; {known}")
    return values


def _part(theta: Doubles, block: Block) -> Doubles:
    flat = theta[..., block.offset : block.offset + block.size]
    return _transposed(flat.reshape(theta.shape[:-1] + block.shape[::-1]), block).copy()[()]


Self = TypeVar("Self", bound="Binding")
# A message, or what has to be done while a connection is borrowed.
Request: TypeAlias = bytes | Callable[[Connection], Fields]


class Binding:
    _kind: ClassVar[str]  # also the argument that has its number
    _methods: ClassVar[str]  # what their names start with

    def __init__(self, pool: Pool, description: Fields) -> None:
        self.number: int = description[self._kind]
        self.digest: str = description["digest"]
        self.owner: str = description["owner"]
        self.dim: int = description["dim"]
        self.layout: Mapping[str, Block] = _read_layout(description["layout"])
        self._pool = pool
        self._description = description
        self._anchor: Connection | None = None
        self._is_closed = self._is_evicted = False
        self._shelf = pool.new_shelf()
        self._bind_again: Callable[[], Binding] | None = None
        self._binders: dict[int, object] = {}

    @classmethod
    def _hold(cls: type[Self], pool: Pool, arguments: Fields, **known: object) -> Self:
        """`known` is what the client adds to the daemon's description."""
        with pool.anchor() as anchor:
            held = cls(pool, anchor.call(f"{cls._methods}.bind", **arguments) | known)
        held._anchor = anchor
        return held

    @classmethod
    def _key(cls, which: "Binding | str | int") -> Fields:
        if isinstance(which, str):
            return {"name": which}
        return {cls._kind: which.number if isinstance(which, Binding) else which}

    @classmethod
    def _evict(cls, pool: Pool, which: "Binding | str | int", force: bool) -> None:
        """A handle also gives up its holds on all its connections."""
        if force or not isinstance(which, Binding):
            pool.call(f"{cls._methods}.evict", **cls._key(which), force=force or None)
            return
        with contextlib.suppress(BusyError):  # it has no name
            which._evict(which._pool, which.number, False)
        which._is_evicted = True
        which.close()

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
        anchor, self._anchor, self._bind_again = self._anchor, None, None
        release([*([anchor] if anchor else []), *iter(lambda: take_from(self._shelf), None)])

    def _restored_by(self: Self, bind_again: Callable[[], "Binding"]) -> Self:
        """Keeps the way to bind it, and so its data, if the client waits for restarts."""
        self._bind_again = bind_again if self._pool.wait_for_restart else None
        return self

    def pack(self, values: Mapping[str, ArrayLike] | None = None, /, **more: ArrayLike) -> Doubles:
        """Theta from every parameter by name. A number fills its block; further axes are chains."""
        given = by_block(self.layout, {**(values or {}), **more}, self._kind)
        parts = {name: _flattened(given.get(name, 0), it) for name, it in self.layout.items()}
        try:
            chains = np.broadcast_shapes(*(part.shape[:-1] for part in parts.values()))
        except ValueError:
            counts = ", ".join(f"{name} has {part.shape[:-1]}" for name, part in parts.items())
            raise ShapeError(f"the parameters differ in their chains: {counts}") from None
        whole = [np.broadcast_to(part, chains + part.shape[-1:]) for part in parts.values()]
        return np.concatenate(whole, axis=-1)

    def unpack(self, theta: ArrayLike) -> dict[str, Doubles]:
        """The parts of a theta or a gradient by name. Axes before the last are kept."""
        values = self._read_theta(theta)
        return {name: _part(values, block) for name, block in self.layout.items()}

    def _read_theta(self, value: ArrayLike) -> Doubles:
        theta = read_doubles(value, "theta")
        if theta.shape[-1:] != (self.dim,):
            raise ShapeError(
                f"theta has the shape {theta.shape}, and must have ({self.dim},) or, for a batch,"
                f" (chains, {self.dim})"
            )
        return theta

    def _find(self, connection: Connection) -> None:
        key = {self._kind: self.number, "placement": self._description.get("placement")}
        if connection.call(f"{self._methods}.bind", **key)["digest"] != self.digest:
            raise NotFoundError(
                f"{self._kind} {self.number} at {connection.path} now has other data"
            )

    def _is_anchored(self) -> bool:
        return self._anchor is not None and not self._anchor.has_ended()

    def _new_connection(self) -> Connection:
        """One that is new to the handle may be in another process, or reach another daemon."""
        if self._is_evicted:
            self._pool.check_open()
            raise NotFoundError(f"{self._kind} {self.number} was evicted through this handle")
        if self._is_closed:
            raise InvalidError(f"this handle to {self._kind} {self.number} is closed")
        if self._is_anchored():
            connection = self._pool.take()
        else:
            with self._pool.anchor() as anchor:
                self._find(anchor)
            self._anchor = anchor
            connection = self._pool.open()
        try:
            self._find(connection)
        except BaseException:
            connection.is_suspect = True
            self._pool.give_back(connection)
            raise
        return connection

    def _receive(self, connection: Connection) -> Fields:
        return connection.receive()

    def _attempt(self, request: Request) -> Fields:
        connection = take_from(self._shelf) or self._new_connection()
        try:
            if callable(request):
                return request(connection)
            connection.send(request)
            return self._receive(connection)
        except LAST_WORDS as failure:
            if self._pool.wait_for_restart and connection.daemon_is_going():
                raise ConnectionError(str(failure)) from None
            raise
        finally:
            if self._is_closed:
                connection.close()
            else:
                self._pool.give_back(connection, self._shelf)

    def _restore_and_attempt(self, request: Request) -> Fields:
        try:
            return self._attempt(request)
        except NotFoundError as failure:
            if not self._bind_again or self._is_anchored() or is_by_force(failure):
                raise
            # One thread of a process sends the data, while the others go on waiting.
            process, token = os.getpid(), object()
            try:
                if self._binders.setdefault(process, token) is not token:
                    raise
                with self._bind_again():
                    return self._attempt(request)
            finally:
                if self._binders.get(process) is token:
                    del self._binders[process]

    def _exchange(self, request: Request) -> Fields:
        anchor = self._anchor
        try:
            return self._attempt(request)
        except (ConnectionError, NotFoundError, DeviceError) as failure:
            is_lost = isinstance(failure, ConnectionError) or not self._is_anchored()
            # Another thread may have restored it since the daemon said that it was missing.
            is_lost |= isinstance(failure, NotFoundError) and self._anchor is not anchor
            is_final = self._is_evicted or is_by_force(failure)
            if is_final or not (is_lost and self._pool.wait_for_restart):
                raise
            return wait_for_restart(self._pool, lambda: self._restore_and_attempt(request), failure)
