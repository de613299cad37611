"""Waiting for a daemon that has gone to come back, by the rules of client/lib/restart.c."""

import contextlib
import time
from collections.abc import Callable
from typing import TypeVar

from ._errors import (
    BusyError,
    ConnectionError,
    DeviceError,
    Error,
    NoMemoryError,
    NotFoundError,
    ProtocolError,
    TimeoutError,
)
from ._link import Link
from ._pool import Pool

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.005, 0.25
# What a daemon gets to say hello, however near the deadline is.
LEAST_PATIENCE_SECONDS = 1.0
# Besides a lost device, these are what a stopping daemon says of what it cuts short.
LAST_WORDS = (DeviceError, BusyError, ProtocolError)

Result = TypeVar("Result")


def _greet(pool: Pool, deadline: float) -> None:
    """The socket that systemd keeps takes connections while no daemon is there to answer."""
    patience = min(max(deadline - time.monotonic(), LEAST_PATIENCE_SECONDS), pool.timeout or 60)
    try:
        with contextlib.closing(Link(pool.path, patience)) as link:
            link.call("hello")
    except (TimeoutError, DeviceError) as failure:
        raise ConnectionError(str(failure)) from None


def wait_for_restart(pool: Pool, attempt: Callable[[], Result], failure: Error) -> Result:
    """Repeats an attempt that has failed, while the daemon or what it needs there is missing."""
    kind, cause = type(failure), str(failure)
    deadline, pause = time.monotonic() + pool.wait_for_restart, FIRST_PAUSE_SECONDS
    while (left := deadline - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        pause = min(2 * pause, LONGEST_PAUSE_SECONDS)
        pool.check_open()
        try:
            _greet(pool, deadline)
            return attempt()
        except (ConnectionError, NotFoundError, DeviceError, NoMemoryError) as latest:
            # Memory may be short only while several processes send the same data.
            kind, cause = type(latest), str(latest)
    raise kind(f"waited {pool.wait_for_restart:g} seconds for a restart: {cause}") from None
