"""One connection to the daemon, for one thread at a time.

An exception can strike between a system call and the noting of its result, so a link that was
interrupted cannot be repaired. It stays `unanswered`, and its owner closes it.
"""

import builtins
import contextlib
import errno
import os
import select
import socket
import time
import weakref
from collections.abc import Iterable
from typing import TypeVar

import msgpack

from . import _wire
from ._dial import dial
from ._errors import ConnectionError, DeviceError, ProtocolError, TimeoutError, from_wire
from ._wire import Fields

INPUT_BYTES = 64 << 10
# The longest wait for the daemon to confirm that it has let go of what links held.
FAREWELL_SECONDS = 1.0

Item = TypeVar("Item")

_links: "weakref.WeakValueDictionary[int, Link]" = weakref.WeakValueDictionary()


class Link:
    def __init__(self, path: str | None, timeout: float | None) -> None:
        self._socket, self.path = dial(path, timeout)
        _links[id(self)] = self
        self.unanswered = 0
        self.is_closed = False
        self.is_suspect = False
        self._input = memoryview(bytearray(INPUT_BYTES))
        self._unpacker = msgpack.Unpacker(max_buffer_size=_wire.MESSAGE_BYTES + INPUT_BYTES)
        self._watch = select.poll()
        self._watch.register(self._socket, select.POLLIN)

    def close(self) -> None:
        self.is_closed = True
        self._socket.close()

    def shut_down(self, how: int = socket.SHUT_RDWR) -> None:
        """Unlike close, it is safe while another thread waits on the link, and wakes that."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(how)

    def has_ended(self, within: float = 0) -> bool:
        """For a link that awaits no reply."""
        watch = select.poll()  # threads cannot share one
        with contextlib.suppress(ValueError):  # it is closed
            watch.register(self._socket, select.POLLIN)
            return bool(watch.poll(1000 * within))
        return True

    def daemon_is_going(self) -> bool:
        """After a failure, asks whether the daemon has survived it."""
        if self.unanswered:
            return False
        try:
            self.call("hello")
        except (ConnectionError, DeviceError):
            self.unanswered += 1
            return True
        return False

    def call(self, method: str, /, **arguments: object) -> Fields:
        self.send(_wire.request(method, arguments))
        return self.receive()

    def call_for_descriptor(self, method: str, /, **arguments: object) -> int:
        """The descriptor that comes with the reply. The caller closes it."""
        self.send(_wire.request(method, arguments))
        try:
            start, descriptors, _, _ = socket.recv_fds(self._socket, 1, 1, socket.MSG_CMSG_CLOEXEC)
        except OSError as cause:
            raise self._explain(cause) from None
        with contextlib.ExitStack() as on_failure:
            for descriptor in descriptors:
                on_failure.callback(os.close, descriptor)
            self._unpacker.feed(start)
            self.receive()
            on_failure.pop_all()
        if not descriptors:
            raise ConnectionError(
                f"the descriptor of {method} did not arrive: this process has too many open files,"
                " or the socket is forwarded"
            )
        return descriptors[0]

    def send(self, *parts: bytes | memoryview) -> None:
        """Sends one request."""
        self.unanswered += 1
        try:
            for part in parts:
                self._socket.sendall(part, socket.MSG_NOSIGNAL)
        except (BrokenPipeError, ConnectionResetError) as cause:
            self._raise_refusal()
            raise self._explain(cause) from None
        except OSError as cause:
            raise self._explain(cause) from None

    def _raise_refusal(self) -> None:
        """A daemon that has hung up may have said why. The link stays unanswered."""
        self.unanswered += 1
        with contextlib.suppress(ConnectionError):
            while self.unanswered > 1 and self.has_ended():
                self.receive()

    def spin(self, until: float) -> None:
        """Stays awake for the reply. Each poll releases the GIL."""
        while not self._watch.poll(0) and time.perf_counter() < until:
            os.sched_yield()  # the daemon may have been woken on this very CPU

    def _next_message(self) -> object:
        """None for bytes that are no message."""
        while True:
            try:
                for message in self._unpacker:
                    return message
            except (ValueError, msgpack.UnpackException):
                return None
            try:
                if not (size := self._socket.recv_into(self._input)):
                    raise BrokenPipeError(errno.EPIPE, None)
                self._unpacker.feed(self._input[:size])
            except OSError as cause:
                raise self._explain(cause) from None
            except msgpack.BufferFull:
                return None

    def receive(self) -> Fields:
        """The result of the oldest request."""
        match self._next_message():
            case [_wire.REPLY, 0, None, dict() as result]:
                self.unanswered -= 1
                return result
            case [_wire.REPLY, 0, {"code": str(code), "message": str(message)}, None]:
                self.unanswered -= 1
                # These may be about the connection, which the daemon then ends.
                self.is_suspect |= code in ("limit", "protocol")
                raise from_wire(code, message)
        raise ProtocolError(f"the program at {self.path} does not answer as clmathd does")

    def _explain(self, cause: OSError) -> OSError:
        if cause.errno is not None:
            why = "it was closed" if isinstance(cause, BrokenPipeError) else cause.strerror
            return ConnectionError(f"lost the connection to clmathd at {self.path}: {why}")
        if isinstance(cause, builtins.TimeoutError) and (limit := self._socket.gettimeout()):
            return TimeoutError(f"clmathd at {self.path} did not answer within {limit:g} seconds")
        return cause  # from one of the program's signal handlers


def release(links: Iterable[Link]) -> None:
    """Closes links, and sees that what they held is gone before the next request."""
    links = list(links)
    deadline = time.monotonic() + FAREWELL_SECONDS
    for link in links:
        link.shut_down(socket.SHUT_WR)
    for link in links:
        if not link.unanswered:
            link.has_ended(within=max(0, deadline - time.monotonic()))
        link.close()


def living(items: "weakref.WeakValueDictionary[int, Item]") -> list[Item]:
    """A snapshot, which other threads cannot disturb."""
    return [item for reference in items.valuerefs() if (item := reference()) is not None]


def _leave_links_to_parent() -> None:
    for link in living(_links):
        link.close()


os.register_at_fork(after_in_child=_leave_links_to_parent)
