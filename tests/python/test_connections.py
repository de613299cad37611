"""The Python package among sockets, threads, processes, signals and daemons that go away."""

import concurrent.futures
import contextlib
import multiprocessing
import os
import pickle
import signal
import socket
import threading

import clmath
import msgpack
import numpy as np
import pytest
from clmath import _connection, _model, _pool

from support.daemon import wait_until
from support.package import in_a_child, interrupt
from support.programs import PATIENCE

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")

X = np.random.default_rng(1).normal(size=(5000, 3))
Y = X.sum(axis=1)


def bind(client, **options):
    return client.bind("normal_id", x=X, y=Y, **options)


def check(model, alpha):
    """Each alpha has an answer of its own, so a reply to another request shows."""
    lp, grad = model.grad([alpha, 1, 1, 1, 1], propto=True)
    np.testing.assert_allclose([lp, grad[0]], [-len(Y) * alpha**2 / 2, -len(Y) * alpha], rtol=1e-9)


def descriptors():
    return len(os.listdir("/proc/self/fd"))


@pytest.fixture
def py(daemon):
    with clmath.connect(daemon.socket) as connected:
        yield connected


@pytest.fixture
def model(py):
    return bind(py)


# ---- Finding the daemon ----


@pytest.fixture
def places(socket_folder, monkeypatch):
    """Moves every default socket into a private folder."""
    monkeypatch.delenv("CLMATH_SOCKET")
    monkeypatch.delenv("XDG_RUNTIME_DIR", raising=False)
    monkeypatch.setattr(_connection, "SYSTEM_SOCKET", f"{socket_folder}/system/clmath.sock")
    monkeypatch.setattr(_connection, "LOGIN_FOLDER", f"{socket_folder}/login")
    monkeypatch.setattr(_connection, "SPARE_FOLDER", f"{socket_folder}/spare")
    return socket_folder


def test_sockets_are_tried_in_the_order_of_the_c_client(places, daemon, monkeypatch):
    def offer(name):
        (places / name).mkdir(0o700)
        (places / name / "clmath.sock").symlink_to(daemon.socket)
        return f"{places}/{name}/clmath.sock"

    with pytest.raises(ConnectionError, match=r"no daemon is listening at .*spare.* or .*system"):
        clmath.connect()
    for name in ("system", "spare", "login"):
        assert offer(name) == clmath.connect().socket
    monkeypatch.setenv("XDG_RUNTIME_DIR", str(places / "runtime"))
    assert offer("runtime") == clmath.connect().socket
    monkeypatch.setenv("CLMATH_SOCKET", str(places / "chosen/clmath.sock"))
    with pytest.raises(clmath.ConnectionError, match="start one with: clmathd --socket"):
        clmath.connect()
    assert offer("chosen") == clmath.connect().socket
    monkeypatch.chdir(places)
    assert offer("relative") == clmath.connect("relative/clmath.sock").socket


def test_a_spare_folder_that_is_not_private_is_refused(places):
    (places / "spare").symlink_to(places)
    with pytest.raises(clmath.DeniedError, match="is not your private folder"):
        clmath.connect()
    (places / "spare").unlink()
    (places / "spare").mkdir()
    (places / "spare").chmod(0o770)
    with pytest.raises(PermissionError, match="is not your private folder"):
        clmath.connect()


def test_bad_options_are_refused(daemon):
    for path, cause in [("", "empty"), (f"{daemon.socket}{'x' * 108}", "too long")]:
        with pytest.raises(clmath.InvalidError, match=cause):
            clmath.connect(path)
    for timeout in (0, -1, float("nan"), "1"):
        with pytest.raises(clmath.InvalidError, match="must be positive"):
            clmath.connect(daemon.socket, timeout=timeout)
    assert clmath.connect(daemon.socket, timeout=float("inf")).hello() == daemon.hello


@pytest.mark.parametrize(
    ("answer", "kind", "code"),
    [
        (b"220 ready\r\n", clmath.ProtocolError, "protocol"),
        (b"\xc1", clmath.ProtocolError, "protocol"),
        (msgpack.packb([1, 7, None, {}]), clmath.ProtocolError, "protocol"),
        (msgpack.packb([1, 0, None, {"a": 1}])[:-1], clmath.ConnectionError, "connection"),
        (msgpack.packb([1, 0, {"code": "new", "message": "m"}, None]), clmath.Error, "new"),
    ],
)
def test_an_answer_that_clmathd_would_not_give_is_an_error(socket_folder, answer, kind, code):
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(socket_folder / "other.sock"))
        listener.listen()
        client = clmath.connect(socket_folder / "other.sock", timeout=PATIENCE)
        with listener.accept()[0] as other, pytest.raises(kind) as caught:
            other.sendall(answer)
            other.shutdown(socket.SHUT_WR)
            client.hello()
    assert caught.value.code == code


def test_a_matrix_of_another_daemon_is_no_operand(py, daemon, socket_folder):
    (socket_folder / "other.sock").symlink_to(daemon.socket)
    with pytest.raises(clmath.InvalidError, match="the matrix 'm' is at"):
        clmath.connect(socket_folder / "other.sock").get(py.put("m", [1]))


# ---- Threads ----


@pytest.mark.concurrent
def test_threads_that_share_a_model_share_passes(py, model, daemon, monkeypatch):
    # The first round gives each thread a connection that knows the model.
    sent, send = threading.Barrier(9, timeout=PATIENCE), _connection.Connection.send

    def send_and_meet(connection, *parts):
        send(connection, *parts)
        if b"glm.grad" in parts[0]:
            sent.wait()

    monkeypatch.setattr(_connection.Connection, "send", send_and_meet)
    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        for pause in (contextlib.nullcontext, daemon.paused):
            before = py.stats()
            with pause():
                checks = threads.map(check, [model] * 8, range(1, 9))
                sent.wait()
            list(checks)
    after = py.stats()
    assert after["glm_gradients"] - before["glm_gradients"] == 8
    assert after["glm_passes"] - before["glm_passes"] <= 2


@pytest.mark.parametrize("spins", [False, True])
@pytest.mark.concurrent
def test_threads_get_their_own_replies_and_leave_no_descriptors(daemon, monkeypatch, spins):
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(4))
    monkeypatch.setattr(_model, "QUICK_SECONDS", 0.05)
    before = descriptors()
    client = clmath.connect(daemon.socket, spin=spins)
    model = bind(client)

    def work(number):
        assert client.get(client.put(str(number), [number])) == [number]
        for step in range(10):
            check(model, number + step)

    for wave in range(4):
        with concurrent.futures.ThreadPoolExecutor(4) as threads:
            list(threads.map(work, range(1 + 8 * wave, 9 + 8 * wave)))
    work(99)
    assert descriptors() <= before + 1 + 2 * 4  # the anchor; the model's own, and the client's
    client.close()
    assert descriptors() <= before


def test_a_crowd_of_threads_leaves_few_idle_connections(py):
    before = descriptors()
    connections = [py._pool.take() for _ in range(2 * _pool.MOST_IDLE_CONNECTIONS)]
    while connections:
        py._pool.give_back(connections.pop())
    assert descriptors() < before + _pool.MOST_IDLE_CONNECTIONS


def test_closing_the_client_wakes_a_thread_that_waits(py, daemon):
    with daemon.paused(), concurrent.futures.ThreadPoolExecutor(1) as threads:
        waiting = threads.submit(py.hello)
        wait_until(lambda: not py._pool._idle, "the thread has a connection")
        py.close()
        assert isinstance(waiting.exception(PATIENCE), clmath.ConnectionError)


# ---- Interruptions ----


def test_a_timeout_leaves_no_stale_reply_and_ends_no_model(daemon, model):
    hasty = clmath.connect(daemon.socket, timeout=0.1)
    with daemon.paused(), pytest.raises(TimeoutError, match=r"did not answer within 0\.1 seconds"):
        hasty.matrices()
    hasty._pool.timeout = None
    assert hasty.hello() == daemon.hello
    check(model, 2)


@pytest.mark.parametrize("kind", [KeyboardInterrupt, TimeoutError])
def test_an_interrupt_loses_only_the_request_under_way(py, daemon, kind):
    def work():
        model, kept = bind(py), py.put("kept", [1], temporary=True)
        check(model, 1)
        os.kill(daemon.process.pid, signal.SIGSTOP)
        try:
            interrupt(kind, 0.05, lambda: check(model, 2))
            interrupt(kind, 0.05, lambda: py.put("lost", np.zeros(10**6)))
        finally:
            os.kill(daemon.process.pid, signal.SIGCONT)
        check(model, 3)
        assert [matrix["name"] for matrix in py.matrices()] == [kept.name]

    in_a_child(work)


def test_an_interrupt_at_any_moment_leaves_no_stale_reply(model, rng):
    def work():
        check(model, 1)
        for alpha, seconds in enumerate(rng.uniform(1e-5, 1e-3, 200), 2):
            interrupt(KeyboardInterrupt, seconds, lambda: model.grad(np.ones(5)))
            check(model, alpha)

    in_a_child(work)


# ---- Processes ----


def test_parent_and_children_go_on_using_a_model(py, model):
    def work(first):
        for alpha in range(first, first + 100):
            check(model, alpha)

    def work_and_close(first):
        work(first)
        py.close()

    work(1)
    fork = multiprocessing.get_context("fork")
    children = [fork.Process(target=work_and_close, args=[first]) for first in (200, 400)]
    for child in children:
        child.start()
    work(600)
    for child in children:
        child.join(PATIENCE)
        assert child.exitcode == 0
    work(800)


def test_a_model_pickles_into_a_spawned_worker_without_its_data(model):
    assert len(pickle.dumps(model)) < 1000
    spawn = multiprocessing.get_context("spawn")
    with concurrent.futures.ProcessPoolExecutor(1, spawn) as workers:
        good, bad = (workers.submit(model.grad, sign * np.ones(5)) for sign in (1, -1))
        assert good.result(PATIENCE)[0] == model.grad(np.ones(5))[0]
        assert isinstance(bad.exception(PATIENCE), clmath.DomainError)


def test_a_copy_takes_hold_when_it_is_first_used(model):
    used, unused = (pickle.loads(pickle.dumps(model)) for _ in range(2))
    check(used, 1)
    model.close()
    check(used, 2)
    used.close()
    with pytest.raises(clmath.NotFoundError):
        check(unused, 3)


def test_a_model_of_the_same_number_and_other_data_is_refused(model):
    other = pickle.loads(pickle.dumps(model).replace(model.digest.encode(), b"0" * 32))
    with pytest.raises(clmath.NotFoundError, match="now has other data"):
        check(other, 1)


def test_a_client_outlives_its_daemon(start_daemon, socket_folder):
    path = socket_folder / "clmath.sock"
    first = start_daemon("--socket", path, socket=path)
    client = clmath.connect(path)
    model = bind(client)
    check(model, 1)
    first.kill()
    with pytest.raises(clmath.ConnectionError, match="lost the connection to clmathd"):
        check(model, 2)
    with pytest.raises(clmath.ConnectionError, match="no daemon is listening"):
        check(model, 2)

    start_daemon("--socket", path, socket=path)
    with pytest.raises(clmath.NotFoundError):
        check(model, 3)
    with bind(client):
        check(model, 4)
    check(model, 5)
