"""Drivers that fail, die or hang."""

import contextlib
import itertools
import select
import signal
import socket
import time

import numpy as np
import pytest

from support.cases import simulate_with_terms
from support.daemon import wait_until
from support.dense import Program, assert_close, positive_definite, uniform
from support.driver import Driver
from support.programs import PATIENCE
from support.sweeps import NORMAL, exhaustive
from support.wire import RemoteError

pytestmark = pytest.mark.pocl


@pytest.fixture
def driver(tmp_path):
    return Driver(tmp_path)


class Work:
    """Requests of every kind that needs the device. Each checks its own result."""

    KINDS = ("transfer", "bind", "grad", "rows", "moments", "evaluate", "run", "program", "stack")

    def __init__(self, client, rng):
        self.client = client
        self.case = simulate_with_terms(NORMAL, rng, 77, 3)
        self.other_case = simulate_with_terms(NORMAL, rng, 50, 3)
        self.model = self.case.bind(client)["model"]
        self.a = positive_definite(rng, 9)
        self.dense = Program({"a": self.a, "b": uniform(rng, 9, 2)})
        solved = self.dense.mdivide_left_tri_low(self.dense.cholesky_decompose("a"), "b")
        self.result = self.dense.add(solved, self.dense.multiply("a", "b"))

    def transfer(self):
        self.client.upload("m", self.a, chunk_rows=8, replace=True, temporary=True)
        assert np.array_equal(self.client.get("m"), self.a)

    def bind(self):
        self.client.call("glm.unbind", model=self.other_case.bind(self.client)["model"])

    def grad(self):
        self.case.check_grad(self.client, self.model)

    def rows(self):
        reply = self.client.call("glm.rows", model=self.model, theta=self.case.theta, what="eta")
        self.case.assert_close("eta", reply["value"])

    def moments(self):
        mean = np.average(self.case.inputs["x"], 0, self.case.inputs["weights"])
        assert_close(self.client.call("glm.moments", model=self.model)["x_mean"], mean, "x_mean")

    def evaluate(self):
        self.case.check_results(self.client, ["pointwise"], False)

    def run(self):
        reply = self.dense.run(self.client, [self.result], profile=True)
        assert_close(reply[self.result], self.dense[self.result], "the result")

    def program(self):
        script = {"let": self.dense.let, "steps": self.dense.steps[:1], "return": ["s1"]}
        number = self.client.call("program.bind", parameters=[], **script)["program"]
        try:
            assert_close(
                self.client.call("program.call", program=number)["s1"], self.dense["s1"], "L"
            )
        finally:
            self.client.call("program.evict", program=number)

    def stack(self):
        product = self.client.call("stack.multiply", a=self.a[None], b=self.a)["c"]
        assert_close(product, self.a[None] @ self.a, "the product")

    def everything(self):
        for kind in self.KINDS:
            getattr(self, kind)()


def assert_is_clear(error):
    assert error.code in ("device", "no_memory"), error
    assert "CL_" in error.message, error
    assert len(error.message.splitlines()) == 1, error


def assert_stops_for_the_loss(daemon, driver):
    assert daemon.process.wait(PATIENCE) == 1, daemon.log
    assert "the device is lost" in daemon.log.splitlines()[-1]
    assert not daemon.socket.exists()
    assert driver.live == {}


@pytest.mark.parametrize("kind", Work.KINDS)
def test_any_call_may_fail_once(start_daemon, driver, rng, kind):
    daemon = start_daemon(env=driver.env)
    work = Work(daemon.connect(), rng)
    request = getattr(work, kind)
    request()
    refused = 0
    for nth in itertools.count(1):
        driver.fail(nth)
        try:
            request()
        except RemoteError as error:
            assert_is_clear(error)
            refused += 1
        driver.mend()
        if not driver.panel.failures:
            break
        request()
    assert refused > 0

    work.client.close()
    client = daemon.connect()
    wait_until(lambda: client.stat("memory_used") == 0, "all memory is back")
    daemon.stop()
    assert driver.live == {}


@pytest.mark.parametrize(
    "call",
    [
        "clCreateProgramWithSource",
        "clBuildProgram",
        "clCreateKernelsInProgram",
        "clGetKernelInfo",
        "clEnqueueNDRangeKernel",
        "clCreateCommandQueue",
        "clEnqueueMapBuffer",
    ],
)
def test_a_failure_at_first_use_is_not_remembered(start_daemon, driver, rng, call):
    daemon = start_daemon(env=driver.env)
    client = daemon.connect()
    case, dense = simulate_with_terms(NORMAL, rng, 77, 3), Program({"a": uniform(rng, 3)})
    result = dense.exp("a")
    requests = [lambda: dense.check_values(client, result), lambda: case.check_model(client)]
    for request in requests[:1] if call == "clCreateCommandQueue" else requests:
        driver.fail(call=call)
        with pytest.raises(RemoteError, match=call) as refusal:
            request()
        assert_is_clear(refusal.value)
        request()
    assert ("the mock's compiler" in daemon.log) == (call == "clBuildProgram")
    daemon.stop()
    assert driver.live == {}


@pytest.mark.parametrize("nth", [1, 9, 30, 70, *exhaustive(*range(2, 200, 11))])
def test_all_calls_may_fail_from_any_on(start_daemon, driver, rng, nth):
    daemon = start_daemon(env=driver.env)
    work = Work(daemon.connect(), rng)
    driver.fail(nth, from_then_on=True)
    with pytest.raises(RemoteError) as refusal:
        work.everything()
    assert_is_clear(refusal.value)
    daemon.process.terminate()
    assert daemon.process.wait(PATIENCE) == int("the device is lost" in daemon.log), daemon.log
    assert driver.live == {}


def test_a_driver_that_refuses_even_memory_is_lost(start_daemon, driver, rng):
    daemon = start_daemon(env=driver.env)
    work = Work(daemon.connect(), rng)
    work.grad()
    driver.fail(from_then_on=True)
    work.client.refusal("device", "glm.grad", model=work.model, theta=work.case.theta)
    assert_stops_for_the_loss(daemon, driver)


@pytest.mark.parametrize("devices", ["C", *exhaustive("G")])
def test_any_call_may_fail_at_the_start(start_daemon, tmp_path, devices):
    for nth in itertools.count(1):
        driver = Driver(tmp_path, devices)
        driver.fail(nth)
        try:
            daemon = start_daemon(env=driver.env)
        except AssertionError as failure:
            status, *log = str(failure).splitlines()
            assert status == "clmathd exited with 1:"
            assert any("CL_" in line or "no OpenCL driver" in line for line in log), log
        else:
            driver.mend()
            assert daemon.hello["device"] == "Mock-A"
            daemon.stop()
        assert driver.live == {}
        if not driver.panel.failures:
            break


def test_a_driver_that_fails_does_not_hide_another(start_daemon, tmp_path):
    driver = Driver(tmp_path, "G/C")
    driver.fail(call="clGetDeviceInfo")
    daemon = start_daemon(env=driver.env)
    assert daemon.hello["device"] == "Mock-B"
    assert "left out" in daemon.log


def test_a_device_that_has_less_memory_than_it_says_refuses_and_goes_on(start_daemon, driver):
    client = start_daemon(env=driver.env).connect()
    driver.panel.memory = 1 << 20
    value = np.full(1 << 18, 0.1)
    assert "2.0 MiB" in client.refusal("no_memory", "matrix.put", name="a", value=value)
    assert list(client.get(client.put("a", [1.5]))) == [1.5]


def test_a_lost_device_fails_what_is_pending_and_ends_the_daemon(start_daemon, driver, rng):
    daemon = start_daemon(env=driver.env)
    work = Work(daemon.connect(), rng)
    grad = ("glm.grad", {"model": work.model, "theta": work.case.theta})
    requests = [
        grad,
        grad,
        ("glm.bind", work.other_case.definition()),
        ("matrix.put", {"name": "a", "value": work.a}),
        ("run", {"let": work.dense.let, "steps": work.dense.steps, "return": [work.result]}),
        ("stack.multiply", {"a": work.a, "b": work.a}),
    ]
    clients = [daemon.connect() for _ in requests]
    for client in clients:
        client.call("glm.bind", model=work.model)

    with driver.lost():
        with daemon.paused():
            for client, (method, arguments) in zip(clients * 2, requests * 2, strict=True):
                client.send(method, **arguments)
        assert [client.receive().error["code"] for client in clients * 2] == ["device"] * 12
        assert [client.receive() for client in clients] == [None] * 6
        assert_stops_for_the_loss(daemon, driver)


def test_a_daemon_that_stops_does_not_wait_for_ever_for_a_hung_driver(start_daemon, driver):
    daemon = start_daemon(env=driver.env)
    with driver.hung():
        daemon.connect().send("matrix.put", name="a", value=[1.0])
        wait_until(lambda: driver.panel.hung_calls > 0, "the upload hangs")
        daemon.process.terminate()
        wait_until(lambda: not daemon.socket.exists(), "it is stopping")
        daemon.process.send_signal(signal.SIGALRM)  # as its own alarm would after a minute
        assert daemon.process.wait(PATIENCE) == 1
    assert "does not answer" in daemon.log


class Supervisor:
    """Listens as systemd does."""

    ALLOWED_SECONDS = 0.2

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self.socket.bind(str(path))
        self.env = {"NOTIFY_SOCKET": path, "WATCHDOG_USEC": int(self.ALLOWED_SECONDS * 1e6)}

    def hears_life(self, seconds=PATIENCE):
        self.socket.settimeout(seconds)
        with contextlib.suppress(TimeoutError):
            while self.socket.recv(4096) != b"WATCHDOG=1":
                pass
            return True
        return False

    def falls_silent(self):
        """For longer than systemd allows."""
        deadline = time.monotonic() + 20
        while self.hears_life(2 * self.ALLOWED_SECONDS):
            if time.monotonic() > deadline:
                return False
        return True


@pytest.fixture
def supervisor(socket_folder):
    supervisor = Supervisor(socket_folder / "notify")
    yield supervisor
    supervisor.socket.close()


def test_the_watchdog_falls_silent_on_an_idle_device_that_hangs(start_daemon, driver, supervisor):
    daemon = start_daemon(env=driver.env | supervisor.env)
    assert supervisor.hears_life()
    with driver.hung():
        assert supervisor.falls_silent()
        wait_until(lambda: "has not answered" in daemon.log, "the log says why")
        assert daemon.connect().stat("matrices") == 0
    assert supervisor.hears_life()
    supervisor.socket.close()


def test_the_watchdog_falls_silent_on_a_busy_device_that_hangs(
    start_daemon, driver, supervisor, rng
):
    daemon = start_daemon(env=driver.env | supervisor.env)
    client, case = daemon.connect(), simulate_with_terms(NORMAL, rng, 77, 3)
    client.send("glm.bind", **case.definition())
    while not select.select([client.socket], [], [], 0)[0]:
        assert supervisor.hears_life()
    model = client.receive().unwrap()["model"]

    with driver.hung():
        client.send("glm.grad", model=model, theta=case.theta)
        assert supervisor.falls_silent()
        wait_until(lambda: driver.panel.hung_calls == 2, "the gradient and the watchdog both wait")
    case.check_gradient(**client.receive().unwrap())
    assert supervisor.hears_life()
    supervisor.socket.close()


def test_the_watchdog_finds_an_idle_device_lost(start_daemon, driver, supervisor):
    daemon = start_daemon(env=driver.env | supervisor.env)
    assert supervisor.hears_life()
    supervisor.socket.close()
    with driver.lost():
        assert_stops_for_the_loss(daemon, driver)
