"""Gradients that kernels write straight to the host's memory, as NVIDIA's driver lets them."""

import numpy as np
import pytest

from support.cases import bits, nearby, simulate, simulate_with_terms
from support.chains import check_batches, grad
from support.driver import NAN, Driver
from support.hot import Hot
from support.sweeps import NORMAL, ORDERED, every_kind_of_family

pytestmark = pytest.mark.pocl


@pytest.fixture
def driver(tmp_path):
    return Driver(tmp_path, platform_name="NVIDIA CUDA", poison=NAN)


@every_kind_of_family
@pytest.mark.parametrize("make", [simulate, simulate_with_terms])
@pytest.mark.slow
def test_a_gradient_needs_no_read(driver, start_daemon, rng, family, make):
    daemon = start_daemon(env=driver.env)
    client, case = daemon.connect(), make(family, rng, 3, 3)  # some levels and classes are empty
    model = case.bind(client)["model"]
    driver.fail(call="clEnqueueReadBuffer", from_then_on=True)
    case.check_grad(client, model)
    assert grad(client, model, np.column_stack([case.theta] * 3))["status"] == [None] * 3
    assert driver.panel.failures == 0
    daemon.stop()
    assert driver.live == {}


# A value and its seal are two words. A chain has 8 values, 45 for its levels and 13 for its cuts.
STALE = {
    "all": (0, 1 << 40),
    "lp": (0, 1),
    "the seal of lp": (1, 1),
    "a coefficient with its seal": (2 * 5, 2),
    "a level": (2 * 9, 1),
    "the last cut point": (2 * 62, 2),
    "the last chain": (2 * 2 * 66, 1 << 40),
}


@pytest.mark.parametrize("part", STALE)
def test_a_stale_result_is_not_believed(driver, start_daemon, rng, part):
    daemon = start_daemon(env=driver.env)
    client, case = daemon.connect(), simulate_with_terms(ORDERED, rng, 77, 3)
    model = case.bind(client)["model"]
    first, second = (np.column_stack([nearby(case, rng).theta for _ in range(3)]) for _ in "ab")
    fresh = [bits(grad(client, model, theta)) for theta in (first, second)]
    assert "stale" not in daemon.log

    driver.go_stale(*STALE[part])
    for _ in range(2):
        for theta, expected in zip((first, second), fresh, strict=True):
            reply = grad(client, model, theta)
            assert bits(reply)["lp"] == expected["lp"]
            assert bits(reply)["grad"] == expected["grad"]
    assert daemon.log.count("stale") == 1
    daemon.stop()
    assert driver.live == {}


def test_memory_that_never_shows_a_result_is_not_believed(driver, start_daemon, rng):
    driver.go_stale()
    simulate(NORMAL, rng, 77, 3).check_model(start_daemon(env=driver.env).connect())


def test_no_model_sees_what_another_has_left(driver, start_daemon, rng):
    client = start_daemon("--max-buffer", "64K", env=driver.env).connect()
    first = simulate(NORMAL, rng, 77, 30)
    for case in [
        simulate(NORMAL, rng, 77, 2),
        simulate(NORMAL, rng, 0, 3),
        simulate(NORMAL, rng, 5003, 3),  # in several spans
        simulate_with_terms(NORMAL, rng, 77, 3),
    ]:
        model = case.bind(client)["model"]
        check_batches(client, rng, first, [8])
        case.check_grad(client, model)


@pytest.mark.parametrize("call", ["clEnqueueNDRangeKernel", "clFinish"])
def test_a_failed_pass_is_not_answered_from_the_last(driver, start_daemon, rng, call):
    client, case = start_daemon(env=driver.env).connect(), simulate(NORMAL, rng, 77, 3)
    model = case.bind(client)["model"]
    case.check_grad(client, model)
    driver.fail(call=call)
    assert call in client.refusal("device", "glm.grad", model=model, theta=case.theta)
    case.check_grad(client, model)


@pytest.fixture
def long_tail(driver, start_daemon, rng, request):
    """A model with many levels, of which the first has no rows, and a window for three chains."""
    level = rng.integers(2, 3001, 4001)
    case = simulate(NORMAL, rng, 4001, 3, groups=[5], slopes=[(3000, level)])
    daemon = start_daemon("--skeleton", getattr(request, "param", "gpu"), env=driver.env)
    hot = Hot(daemon, case, size=1 << 20, chains=3)
    hot.theta[:] = np.ravel([nearby(case, rng).theta for _ in range(3)])
    return daemon, hot


def check_window(hot):
    """Returns each chain's status."""
    reply = hot.client.call("glm.window_grad", **hot.request)
    expected = grad(hot.client, hot.request["model"], hot.theta.reshape(3, -1).T)
    assert hot.results.tobytes() == np.r_[expected["lp"], expected["grad"].ravel("F")].tobytes()
    assert reply.get("status", [None] * 3) == expected["status"]
    return [status and status["code"] for status in expected["status"]]


@pytest.mark.cold
@pytest.mark.slow
def test_a_long_tail_goes_straight_between_window_and_device(driver, long_tail):
    daemon, hot = long_tail
    grad(hot.client, hot.request["model"], hot.theta.reshape(3, -1).T)
    before = driver.live["buffers"]
    assert check_window(hot) == [None] * 3
    assert driver.live["buffers"] == before + 1  # the pin
    driver.go_stale()
    hot.theta[:] *= 0.5
    assert check_window(hot) == [None] * 3
    assert daemon.log.count("stale") == 1
    daemon.stop()
    assert driver.live == {}


@pytest.mark.parametrize(
    ("index", "value"),
    [(1, np.nan), (9, np.inf), (10, np.nan), (-2, 1e300), (-1, -1)],
    ids=["beta", "a level without rows", "a level", "an overflow", "sigma"],
)
@pytest.mark.parametrize("long_tail", ["gpu", "cpu"], indirect=True)
@pytest.mark.cold
@pytest.mark.slow
def test_a_bad_chain_with_a_long_tail_fails_alone(long_tail, index, value):
    _, hot = long_tail
    hot.theta.reshape(3, -1)[1, index] = value
    assert check_window(hot) == [None, "domain", None]


def test_a_driver_that_refuses_such_memory_still_serves(driver, start_daemon, rng):
    driver.fail(call="clCreateBufferNV", from_then_on=True)
    simulate(NORMAL, rng, 77, 3).check_model(start_daemon(env=driver.env).connect())
    assert driver.panel.failures > 0
