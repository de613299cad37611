"""One connection to the daemon, for one thread at a time.

The socket is found by the rules of proto/address.c and client/lib/connection.c.

An exception can strike between a system call and the noting of its result, so a connection that was
interrupted cannot be repaired. It stays `unanswered`, and its owner closes it. Its
window goes with it, since the request may still be writing there.
"""

import builtins
import contextlib
import errno
import math
import mmap
import os
import select
import socket
import stat
import struct
import time
import weakref
from collections.abc import Iterable
from typing import TypeVar

import msgpack

from . import _wire
from ._errors import (
    ConnectionError,
    DeniedError,
    DeviceError,
    Error,
    InvalidError,
    NoMemoryError,
    ProtocolError,
    TimeoutError,
    from_wire,
)
from ._wire import Fields

SYSTEM_SOCKET = "/run/clmath/clmath.sock"
LOGIN_FOLDER = "/run/user/{uid}"
SPARE_FOLDER = "/tmp/clmath-{uid}"
PATH_BYTES = 107
# Room for an upload to run ahead of the daemon. The kernel grants up to net.core.wmem_max.
SEND_BUFFER_BYTES = 4 << 20


class _Socket(socket.socket):
    def __del__(self) -> None:
        self.close()  # dropping a handle is a proper way to end it, and deserves no warning


def _is_private_folder(path: str) -> bool:
    try:
        status = os.lstat(path)
    except OSError:
        return False
    is_writable_by_others = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    is_ours = status.st_uid == os.geteuid()
    return stat.S_ISDIR(status.st_mode) and is_ours and not is_writable_by_others


def _user_folder() -> str:
    if folder := os.environ.get("XDG_RUNTIME_DIR"):
        return folder
    # Cron and batch jobs lack the variable, yet should find the daemon of a login.
    if _is_private_folder(folder := LOGIN_FOLDER.format(uid=os.geteuid())):
        return folder
    # Anyone can make this folder first, and collect the data that are sent there.
    folder = SPARE_FOLDER.format(uid=os.geteuid())
    if os.path.exists(folder) and not _is_private_folder(folder):
        raise DeniedError(
            f"{folder} is not your private folder; choose a socket with CLMATH_SOCKET"
        )
    return folder


def _check_path(path: str) -> None:
    if not path:
        raise InvalidError("the socket path is empty")
    if "\0" in path:
        raise InvalidError(f"the socket path has a null character: {path!r}")
    if (length := len(os.fsencode(path))) > PATH_BYTES:
        raise InvalidError(
            f"the socket path is too long: {length} bytes, and the limit is {PATH_BYTES}: {path}"
        )


def _explain(cause: OSError, path: str) -> Exception:
    if cause.errno is None:
        return cause  # from one of the program's signal handlers
    code = errno.ETIMEDOUT if cause.errno == errno.EAGAIN else cause.errno
    kind = {errno.EACCES: DeniedError, errno.ETIMEDOUT: TimeoutError}.get(code, ConnectionError)
    return kind(f"cannot connect to clmathd at {path}: {os.strerror(code)}")


def _open(path: str, timeout: float | None) -> socket.socket | None:
    """None if no daemon is listening there."""
    _check_path(path)
    # A connect waits while the daemon's queue is full, and only the send timeout bounds that.
    limit = struct.pack("ll", *divmod(math.ceil(1e6 * (timeout or 0)), 1_000_000))
    try:
        with contextlib.ExitStack() as on_failure:
            stream = on_failure.enter_context(_Socket(socket.AF_UNIX))
            stream.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, SEND_BUFFER_BYTES)
            stream.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, limit)
            stream.settimeout(None)
            stream.connect(path)
            stream.settimeout(timeout)
            on_failure.pop_all()
    except (FileNotFoundError, ConnectionRefusedError):
        return None
    except OSError as cause:
        raise _explain(cause, path) from None
    return stream


def _absolute(path: str) -> str:
    """Later connections have to reach the same socket from any folder."""
    whole = path if os.path.isabs(path) else os.path.join(os.getcwd(), path)
    return whole if len(os.fsencode(whole)) <= PATH_BYTES else path


def dial(path: str | None, timeout: float | None) -> tuple[socket.socket, str]:
    """A connection, and the path that answered."""
    if path is None:
        path = os.environ.get("CLMATH_SOCKET") or None
    paths = [f"{_user_folder()}/clmath.sock", SYSTEM_SOCKET] if path is None else [path]
    for candidate in paths:
        if stream := _open(candidate, timeout):
            return stream, _absolute(candidate)
    command = "clmathd" if path is None else f"clmathd --socket {path}"
    raise ConnectionError(
        f"no daemon is listening at {' or '.join(paths)}; start one with: {command}"
    )


INPUT_BYTES = 64 << 10
# The longest wait for the daemon to confirm that it has let go of what connections held.
FAREWELL_SECONDS = 1.0
# Opening a window costs what about so many gradients gain from it.
WISHES_TO_OPEN = 16

Item = TypeVar("Item")

_connections: "weakref.WeakValueDictionary[int, Connection]" = weakref.WeakValueDictionary()


class Connection:
    def __init__(self, path: str | None, timeout: float | None) -> None:
        self._socket, self.path = dial(path, timeout)
        _connections[id(self)] = self
        self.unanswered = 0
        self.is_closed = False
        self.is_suspect = False
        self._input = memoryview(bytearray(INPUT_BYTES))
        self._unpacker = msgpack.Unpacker(max_buffer_size=_wire.MESSAGE_BYTES + INPUT_BYTES)
        self._watch = select.poll()
        self._watch.register(self._socket, select.POLLIN)
        self._window: mmap.mmap | None = None
        self._wishes = 0
        self._refused_bytes = math.inf

    def close(self) -> None:
        self.is_closed = True
        self._window = None
        self._socket.close()

    def shut_down(self, how: int = socket.SHUT_RDWR) -> None:
        """Unlike close, it is safe while another thread waits on the connection, and wakes that."""
        with contextlib.suppress(OSError):
            self._socket.shutdown(how)

    def has_ended(self, within: float = 0) -> bool:
        """For a connection that awaits no reply."""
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

    def gradient_window(self, size: int) -> mmap.mmap | None:
        """One of at least this size, once that has been wished for often, and if it can be had."""
        if self._window is not None and size <= len(self._window):
            return self._window
        self._wishes += 1
        if self._wishes < WISHES_TO_OPEN or size >= self._refused_bytes:
            return None
        self._window, self._wishes = None, 0  # the daemon may give up the old one, and then fail
        try:
            self._window = self.open_window("glm.window", size)
        except Error:
            if self.unanswered:
                raise
            self._refused_bytes = size
            self.is_suspect = False  # the limit was on the window
        return self._window

    def open_window(self, method: str, size: int) -> mmap.mmap:
        """Memory that is shared with the daemon."""
        descriptor = self._call_for_descriptor(method, bytes=size)
        try:
            return mmap.mmap(descriptor, size, mmap.MAP_SHARED | mmap.MAP_POPULATE)
        except OSError as cause:
            if cause.errno is None:
                raise  # from one of the program's signal handlers
            raise NoMemoryError(f"cannot map a window of {size} bytes: {cause.strerror}") from None
        finally:
            os.close(descriptor)

    def _call_for_descriptor(self, method: str, /, **arguments: object) -> int:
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
        except OSError as cause:
            if isinstance(cause, BrokenPipeError | ConnectionResetError):
                self._raise_refusal()
            raise self._explain(cause) from None

    def _raise_refusal(self) -> None:
        """A daemon that has hung up may have said why. The connection stays unanswered."""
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


def release(connections: Iterable[Connection]) -> None:
    """Closes connections, and sees that what they held is gone before the next request."""
    connections = list(connections)
    deadline = time.monotonic() + FAREWELL_SECONDS
    for connection in connections:
        connection.shut_down(socket.SHUT_WR)
    for connection in connections:
        if not connection.unanswered:
            connection.has_ended(within=max(0, deadline - time.monotonic()))
        connection.close()


def living(items: "weakref.WeakValueDictionary[int, Item]") -> list[Item]:
    """A snapshot, which other threads cannot disturb."""
    return [item for reference in items.valuerefs() if (item := reference()) is not None]


def _leave_connections_to_parent() -> None:
    for connection in living(_connections):
        connection.close()


os.register_at_fork(after_in_child=_leave_connections_to_parent)
