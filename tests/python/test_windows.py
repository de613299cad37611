"""Gradients of a long theta, which go through memory that the daemon shares."""

import concurrent.futures
import contextlib
import errno
import mmap
import os
import select
import signal
import socket
from pathlib import Path
from unittest.mock import Mock

import clmath
import numpy as np
import pytest
from clmath._connection import WISHES_TO_OPEN

from support.package import in_a_child, interrupt
from support.programs import PATIENCE
from support.restarts import Succession

pytestmark = [pytest.mark.on_host, pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")]

LEVELS = 2002
DIM = LEVELS + 1


def bind(client, levels=LEVELS):
    """A row for each level, so that the gradient by beta is -beta."""
    level = np.arange(1, levels + 1)
    return client.bind("normal_id", x=clmath.Factor(level), y=np.zeros(levels), intercept=False)


def theta_of(seed, *chains):
    theta = np.random.default_rng(seed).normal(size=(*chains, DIM))
    theta[..., -1] = 1
    return theta


def check(model, seed, *chains):
    theta = theta_of(seed, *chains)
    lp, grad = model.grad(theta, propto=True)
    np.testing.assert_allclose(lp, -(theta[..., :-1] ** 2).sum(axis=-1) / 2, rtol=1e-12)
    np.testing.assert_array_equal(grad[..., :-1], -theta[..., :-1])


def warm(model, *chains):
    for seed in range(WISHES_TO_OPEN + 2):
        check(model, seed, *chains)


def windows():
    """The inodes of those that this process has mapped."""
    maps = Path("/proc/self/maps").read_text().splitlines()
    return {line.split()[4] for line in maps if "clmath-window" in line}


@pytest.fixture
def model(py):
    return bind(py)


@pytest.fixture
def uses_window(traffic):
    def uses_window(model, *chains):
        traffic()
        check(model, 99, *chains)
        return traffic() < 100

    return uses_window


@pytest.mark.parametrize("chains", [(), (1,), (3,), (2, 8)])
@pytest.mark.parametrize("propto", [False, True])
def test_a_window_gives_the_sockets_bits_in_arrays_of_ones_own(model, uses_window, chains, propto):
    theta = np.asfortranarray(theta_of(1, *chains).repeat(2, axis=-1))[..., ::2]
    by_socket = model.grad(theta, propto=propto)
    assert not uses_window(model, *chains)
    warm(model, *chains)
    lp, grad = model.grad(theta, propto=propto)
    assert uses_window(model, *chains)
    assert (type(lp), grad.flags.writeable) == (type(by_socket[0]), True)
    assert np.array_equal(lp, by_socket[0]) and np.array_equal(grad, by_socket[1])


def test_a_short_theta_opens_no_window(py):
    model, before = bind(py, 10), windows()
    for _ in range(2 * WISHES_TO_OPEN):
        model.grad(np.ones(11))
        model.grad(np.ones((4, 11)))
    assert windows() <= before


def test_a_window_grows_serves_less_and_goes_with_the_model(model, uses_window):
    before = windows()
    warm(model)
    assert not uses_window(model, 5)
    warm(model, 5)
    assert uses_window(model, 5) and uses_window(model, 2) and uses_window(model)
    assert len(windows() - before) == 1
    model.close()
    assert windows() <= before


@pytest.mark.parametrize(("place", "value"), [(-1, -1), (7, np.nan)])
def test_bad_values_fail_as_on_the_socket(model, uses_window, place, value):
    theta = theta_of(1, 3)
    theta[1, place] = value

    def outcome():
        with pytest.raises(clmath.DomainError) as caught:
            model.grad(theta[1])
        return str(caught.value), *(it.tolist() for it in model.grad(theta))

    by_socket = outcome()
    warm(model, 3)
    _, lp, grad = in_window = outcome()
    assert in_window == by_socket and uses_window(model, 3)
    assert (np.isfinite(lp).tolist(), any(grad[1])) == ([True, False, True], False)


def test_an_evicted_model_says_so(py, model):
    warm(model)
    py.evict_model(model.number, force=True)
    with pytest.raises(clmath.NotFoundError, match="evicted by force"):
        check(model, 1)


@pytest.mark.concurrent
def test_threads_get_their_own_results(model):
    before = windows()
    with concurrent.futures.ThreadPoolExecutor(4) as threads:
        list(threads.map(lambda seed: check(model, seed, *[2] * (seed % 2)), range(400)))
    assert windows() - before


def test_a_child_leaves_the_window_to_its_parent(model, uses_window):
    def work():
        assert windows() <= before
        warm(model)
        assert uses_window(model)

    before = windows()
    warm(model)
    in_a_child(work)
    assert uses_window(model)


def test_a_restart_brings_a_new_window(start_daemon, socket_folder, uses_window):
    line = Succession(start_daemon, socket_folder)
    model = bind(clmath.connect(line.socket, wait_for_restart=PATIENCE))
    for _ in range(WISHES_TO_OPEN - 1):
        check(model, 1)
    for _moment in ("as it is opened", "when it is in use"):
        line.restart()
        warm(model)
        assert uses_window(model)


@pytest.mark.parametrize("earlier", [WISHES_TO_OPEN - 1, WISHES_TO_OPEN])
def test_a_request_that_timed_out_writes_in_no_later_window(daemon, model, uses_window, earlier):
    for _ in range(earlier):
        check(model, 1)
    model._shelf[-1]._socket.settimeout(0.05)
    with daemon.paused(), pytest.raises(clmath.TimeoutError):
        check(model, 2)
    assert not uses_window(model)
    warm(model)
    assert uses_window(model)


def test_an_interrupt_at_any_moment_leaves_no_stale_result(daemon, model, rng):
    def work():
        theta = theta_of(0)
        for seed, seconds in enumerate(rng.uniform(1e-5, 3e-3, 100), 1):
            interrupt(KeyboardInterrupt, seconds, lambda: model.grad(theta))
            check(model, seed)
        warm(model)
        os.kill(daemon.process.pid, signal.SIGSTOP)
        try:
            interrupt(KeyboardInterrupt, 0.05, lambda: model.grad(theta))
        finally:
            os.kill(daemon.process.pid, signal.SIGCONT)
        warm(model)

    in_a_child(work)


def test_a_refused_window_is_not_asked_for_again(shared_daemon, uses_window, monkeypatch):
    daemon = shared_daemon("--placement", "host", "--message-memory", "16M")
    daemon.connect().call("glm.window", bytes=5 << 20)  # which leaves the others 512 KiB each
    with clmath.connect(daemon.socket) as client:
        model = bind(client)
        warm(model)
        (connection,) = model._shelf
        monkeypatch.setattr(connection, "open_window", Mock(wraps=connection.open_window))
        for _ in range(3):
            warm(model, 20)
        assert (connection.open_window.call_count, list(model._shelf)) == (1, [connection])
        warm(model)
        assert uses_window(model) and not uses_window(model, 20)


def test_a_window_that_cannot_be_mapped_is_done_without(model, uses_window, monkeypatch):
    warm(model)
    monkeypatch.setattr(mmap, "mmap", Mock(side_effect=OSError(errno.ENOMEM, "no memory")))
    warm(model, 2)
    assert not uses_window(model)  # the daemon has given up the first


@contextlib.contextmanager
def forwarded(target, path):
    """Passes on bytes and no descriptors, as ssh does."""

    def relay(near):
        with near, socket.socket(socket.AF_UNIX) as far:
            far.connect(str(target))
            while data := (source := select.select([near, far], [], [])[0][0]).recv(1 << 16):
                (far if source is near else near).sendall(data)

    def serve():
        while True:
            threads.submit(relay, listener.accept()[0])

    with (
        socket.create_server(str(path), family=socket.AF_UNIX) as listener,
        concurrent.futures.ThreadPoolExecutor(8) as threads,
    ):
        threads.submit(serve)
        try:
            yield path
        finally:
            listener.shutdown(socket.SHUT_RDWR)


def test_a_forwarded_socket_carries_theta_itself(daemon, socket_folder, uses_window):
    with forwarded(daemon.socket, socket_folder / "near") as path, clmath.connect(path) as client:
        model = bind(client)
        warm(model)
        warm(model, 2)
        assert not uses_window(model)
