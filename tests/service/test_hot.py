"""Windows for gradients, and requests that are posted there. tests/client has the C library."""

import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from support.cases import nearby, simulate
from support.daemon import wait_until
from support.hot import AWAITED, CLOSED, POSTED, POSTED_ID, Hot
from support.sweeps import NORMAL
from support.wire import REQUEST, pack

pytestmark = pytest.mark.concurrent


@pytest.fixture
def case(rng):
    return simulate(NORMAL, rng, 37, 3)


@pytest.fixture
def spinning(shared_daemon):
    return shared_daemon("--spin", "yes")


@pytest.fixture
def hot(spinning, case):
    return Hot(spinning, case, placement="host")


def test_a_daemon_that_does_not_spin_serves_a_window_by_the_socket(shared_daemon, case):
    hot = Hot(shared_daemon("--spin", "no"), case)
    assert hot.client.call("glm.window_grad", **hot.request) == {}
    assert (hot.state.value, hot.results.tobytes()) == (CLOSED, hot.by_socket(case.theta))
    hot.theta[0] = np.nan
    (status,) = hot.client.call("glm.window_grad", **hot.request)["status"]
    assert (status["code"], hot.results[0]) == ("domain", -np.inf)


def test_a_window_has_limits(client, case):
    model = case.bind(client)
    request = {"model": model["model"], "dim": model["dim"], "chains": 1}
    assert "glm.window" in client.refusal("not_found", "glm.window_grad", **request)
    for size in (0, 63, (24 << 20) + 1):
        assert "24.0 MiB" in client.refusal("limit", "glm.window", bytes=size)


def test_idle_windows_leave_room_for_messages(shared_daemon):
    daemon = shared_daemon("--message-memory", "16M")
    daemon.connect().call("glm.window", bytes=5 << 20)
    assert "512.0 KiB" in daemon.connect().refusal("limit", "glm.window", bytes=1 << 20)


@pytest.mark.tools
@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"model": 0}, "not_found"),
        ({"model": 2**32 - 1}, "not_found"),
        ({"dim": 4}, "shape"),
        ({"dim": 2**32 - 1, "chains": 2**32 - 1}, "shape"),
        ({"chains": 46}, "shape"),
        ({"chains": 2**32 - 1}, "limit"),
    ],
)
def test_a_bad_request_is_refused_alike_either_way(hot, change, code):
    message = hot.client.refusal(code, "glm.window_grad", **hot.request | change)
    hot.post(AWAITED, **change)
    assert hot.client.receive() == (POSTED_ID, {"code": code, "message": message}, None)
    assert hot.memory[4] == 1


@pytest.mark.tools
def test_a_posted_request_comes_before_later_messages(hot, case):
    expected = hot.by_socket(case.theta)
    for _ in range(20):
        hot.post(POSTED)
        hot.client.socket.sendall(pack([REQUEST, 7, "glm.window", [{"bytes": 0}]]))
        assert hot.client.receive() == (POSTED_ID, None, {})
        assert hot.client.receive().id == 7
        assert (hot.state.value, hot.results.tobytes()) == (CLOSED, expected)


@pytest.mark.tools
@pytest.mark.parametrize("placement", ["device", "host"])
def test_hot_connections_at_once_get_their_own_bits(spinning, case, rng, placement):
    def sample(hot, thetas):
        expected = [hot.by_socket(theta) for theta in thetas]
        for theta, bits in zip(thetas, expected, strict=True):
            hot.theta[:] = theta
            hot.post(AWAITED)
            assert hot.finish() == bits

    chains = [Hot(spinning, case, placement=placement) for _ in range(3)]
    thetas = [[nearby(case, rng).theta for _ in range(30)] for _ in chains]
    with ThreadPoolExecutor(len(chains)) as pool:
        list(pool.map(sample, chains, thetas))


def test_a_client_that_scribbles_in_its_window_harms_nobody_else(spinning, hot, case, rng):
    other = Hot(spinning, case, placement="host")
    expected = other.by_socket(case.theta)
    for _ in range(100):
        request_id = hot.client.send("glm.window_grad", **hot.request)
        while hot.client.receive().id != request_id:
            continue
        hot.memory[:] = rng.bytes(len(hot.memory))
        assert other.by_socket(case.theta) == expected


@pytest.mark.tools
def test_a_client_may_go_with_a_request_posted(spinning, case):
    other = spinning.connect()
    for state in (POSTED, AWAITED):
        hot = Hot(spinning, case)
        hot.post(state)
        hot.client.close()
    wait_until(lambda: other.stat("models") == 0, "their model has gone")


def test_the_daemon_closes_the_head_and_sleeps(spinning, hot):
    hot.client.call("glm.window_grad", **hot.request)
    wait_until(lambda: hot.state.value == CLOSED, "the head is closed")

    def is_idle():
        before = spinning.cpu_seconds()
        time.sleep(0.2)
        return spinning.cpu_seconds() == before

    wait_until(is_idle, "the daemon uses no CPU")
