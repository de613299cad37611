"""clmath-sample goes on after a restart of its daemon, with the same draws."""

import contextlib
import itertools
import signal
import subprocess
from pathlib import Path

import pytest

from support.daemon import wait_until
from support.driver import Driver
from support.programs import DATA, PATIENCE, finish, launched, run
from support.restarts import Succession
from support.text import assert_fails, assert_mentions, output_of

FILE = DATA / "randhie.csv"
FAMILY = ["--family", "poisson_log"]
FORMULA = [*FAMILY, "--formula", "mdvis ~ lncoins + idp + physlm"]
RUN = ["--warmup", 50, "--draws", 250, "--chains", 2, "--seed", 1]
WAIT = ["--wait-for-restart", PATIENCE]


@pytest.fixture
def line(start_daemon, socket_folder):
    return Succession(start_daemon, socket_folder)


def ctl(line, *arguments):
    return output_of(run("clmath-ctl", "--socket", line.socket, *arguments))


def draws_in(folder):
    texts = [path.read_text() for path in sorted(folder.glob("*.csv"))]
    return [[row for row in text.splitlines() if row[0] != "#"] for text in texts]


def started(line, *arguments, stdin=subprocess.DEVNULL):
    return launched("clmath-sample", "--socket", line.socket, *arguments, stdin=stdin)


@contextlib.contextmanager
def stopped_midway(line, process, gradients=500):
    """It runs only in short turns, and so cannot finish while the test is held up."""
    client = line.daemon.connect()
    enough = client.stat("glm_gradients") + gradients

    def has_come_far():
        process.send_signal(signal.SIGSTOP)
        if client.stat("glm_gradients") >= enough:
            return True
        process.send_signal(signal.SIGCONT)
        return False

    wait_until(has_come_far, "it samples", PATIENCE)
    yield
    process.send_signal(signal.SIGCONT)


def assert_same_as_undisturbed(line, process, folder, *arguments, verdict="not affected"):
    finished = finish(process)
    assert finished.returncode == 0, finished.stderr
    assert_mentions(finished.stdout, "Restart", verdict)
    assert "came back" not in finished.stderr
    calm = run("clmath-sample", "--socket", line.socket, *arguments, "--output", folder / "calm")
    assert calm.returncode == 0, calm.stderr
    assert draws_in(folder / "fit") == draws_in(folder / "calm") != []


@pytest.mark.parametrize("wait", [[], WAIT], ids=["plain", "waiting"])
def test_a_run_outlasts_the_eviction_of_a_name_and_reports_force(line, wait):
    for name in ("production", "scratch"):
        ctl(line, "model", name, *FORMULA, "--data", FILE)
    with started(line, *FORMULA, "--data", FILE, *RUN, *wait) as process:
        with stopped_midway(line, process, 50):
            ctl(line, "evict", "scratch")
        with stopped_midway(line, process, 50):
            ctl(line, "evict", "production", "--force")
        finished = finish(process)
    assert_fails(finished, 1, "evicted by force")
    assert "restart" not in finished.stderr


def test_data_from_a_pipe_are_bound_again_where_they_were(line, tmp_path):
    arguments = [*FORMULA, "--data", "-", *RUN, *WAIT, "--output", tmp_path / "fit"]
    with (
        subprocess.Popen(["cat", FILE], stdout=subprocess.PIPE) as cat,
        started(line, *arguments, stdin=cat.stdout) as process,
    ):
        with stopped_midway(line, process):
            line.daemon.stop()
            line.start("--placement", "device")
        with stopped_midway(line, process):
            line.restart("--placement", "device")
        calm = [*FORMULA, "--data", FILE, *RUN, "--placement", "host"]
        assert_same_as_undisturbed(line, process, tmp_path, *calm)


@pytest.mark.slow
def test_a_definition_and_its_predictors_are_bound_again_without_their_file(line, tmp_path):
    text = "real<lower=0> sigma\nlp = -log(sigma) - ((y - eta) / sigma)^2 / 2\n"
    paths = [tmp_path / name for name in ("first", "again")]
    for path in paths:
        path.write_text(text)
    model = ["--data", FILE, "--formula", "mdvis ~ idp", "--formula", "sigma ~ physlm", *RUN]
    output = ["--output", tmp_path / "fit"]
    with started(line, "--family-file", paths[0], *model, *WAIT, *output) as process:
        with stopped_midway(line, process):
            paths[0].unlink()
            line.restart()
        assert_same_as_undisturbed(line, process, tmp_path, "--family-file", paths[1], *model)


@pytest.mark.pocl
@pytest.mark.parametrize("returns", [False, True])
@pytest.mark.slow
@pytest.mark.cold
def test_a_daemon_that_comes_back_with_other_bits_is_told_of(line, tmp_path, returns):
    arguments = [*FORMULA, "--data", FILE, *RUN, "--placement", "device"]
    with started(line, *arguments, *WAIT, "--output", tmp_path / "fit") as process:
        with stopped_midway(line, process):
            line.restart("--skeleton", "gpu")
        if returns:
            with stopped_midway(line, process, 100):
                line.restart()
        finished = finish(process)
    assert finished.returncode == 0, finished.stderr
    assert "not affected" not in finished.stdout
    assert finished.stderr.count("other bits") == 1
    assert (tmp_path / "fit/clmath-warnings.txt").read_text() == finished.stderr


@pytest.mark.pocl
@pytest.mark.slow
def test_another_device_is_named(start_daemon, line, tmp_path):
    arguments = [*FORMULA, "--data", FILE, *RUN, "--placement", "device"]
    devices = [line.daemon.connect().call("hello")["device"]]
    with started(line, *arguments, *WAIT) as process:
        with stopped_midway(line, process):
            line.daemon.kill()
            env = {"POCL_DEVICES": "basic"}
            other = start_daemon("--socket", line.socket, socket=line.socket, env=env)
            devices.append(other.connect().call("hello")["device"])
        finished = finish(process)
    assert "not affected" not in finished.stdout
    assert_mentions(finished.stderr, *devices)


def test_a_factors_codes_are_bound_again(line, tmp_path):
    arguments = [*FAMILY, "--formula", "mdvis ~ 0 + factor(lncoins) + disea", "--data", FILE, *RUN]
    with started(line, *arguments, *WAIT, "--output", tmp_path / "fit") as process:
        with stopped_midway(line, process):
            line.restart()
        assert_same_as_undisturbed(line, process, tmp_path, *arguments)


def test_a_restart_before_the_upload_loses_no_piped_data(line, tmp_path):
    arguments = [*FORMULA, "--data", "-", *RUN, *WAIT, "--output", tmp_path / "fit"]
    with started(line, *arguments, stdin=subprocess.PIPE) as process:
        # More than a pipe holds, so it has begun to read.
        process.stdin.write(FILE.read_text() + "\n" * 2**17)
        process.stdin.flush()
        line.restart()
        calm = [*FORMULA, "--data", FILE, *RUN]
        assert_same_as_undisturbed(line, process, tmp_path, *calm, verdict="before the sampler")


@pytest.mark.parametrize("source", ["model", "matrices"])
def test_it_waits_for_others_to_bring_back_the_same_data(line, tmp_path, source):
    def bring(response):
        ctl(line, "upload", "x", FILE, "--columns", "lncoins,idp,physlm", "--replace")
        ctl(line, "upload", "y", FILE, "--columns", response, "--replace")
        if source == "model":
            ctl(line, "model", "m", *FAMILY, "--x", "x", "--y", "y", "--replace")

    bring("mdvis")
    model = ["--model", "m"] if source == "model" else [*FAMILY, "--x", "x", "--y", "y"]
    with started(line, *model, *RUN, *WAIT, "--output", tmp_path / "fit") as process:
        with stopped_midway(line, process):
            client = line.restart().connect()
            bring("idp")
            before = client.stat("requests")
        asked = itertools.count()
        wait_until(lambda: client.stat("requests") - next(asked) > before + 12, "it has looked")
        assert client.stat("glm_gradients") == 0
        bring("mdvis")
        assert_same_as_undisturbed(line, process, tmp_path, *model, *RUN)


def test_a_run_that_begins_during_a_restart_waits_for_the_daemon_and_its_model(line):
    line.daemon.kill()
    with started(line, "--model", "m", *RUN, *WAIT) as process:
        client = line.start().connect()
        asked = itertools.count()
        wait_until(lambda: client.stat("requests") - next(asked) > 8, "it has looked")
        ctl(line, "model", "m", *FORMULA, "--data", FILE)
        finished = finish(process)
    assert finished.returncode == 0, finished.stderr


def test_a_model_is_not_waited_for_in_a_daemon_older_than_the_wait(line):
    client = line.daemon.connect()
    wait_until(lambda: client.stat("uptime_seconds") > 0.2, "it is old enough")
    before = client.stat("requests")
    with started(line, "--model", "m", "--wait-for-restart", 0.2) as process:
        assert_fails(finish(process), 1, "'m'")
    assert client.stat("requests") - before <= 4


@pytest.mark.pocl
@pytest.mark.cold
def test_a_lost_device_is_a_restart_but_a_passing_failure_is_none(
    start_daemon, socket_folder, tmp_path
):
    driver = Driver(tmp_path)
    line = Succession(start_daemon, socket_folder, "--placement", "device", env=driver.env)
    arguments = [*FORMULA, "--data", FILE, *RUN]
    with started(line, *arguments, *WAIT, "--output", tmp_path / "fit") as process:
        with contextlib.ExitStack() as loss:
            with stopped_midway(line, process):
                loss.enter_context(driver.lost())
            assert line.await_exit() == 1
        line.start()
        assert_same_as_undisturbed(line, process, tmp_path, *arguments)
    with started(line, *arguments, *WAIT) as process:
        with stopped_midway(line, process):
            driver.fail(call="clEnqueueNDRangeKernel")
        assert "restart" not in assert_fails(finish(process), 1, "clEnqueueNDRangeKernel")


@pytest.mark.parametrize(("seconds", "fact"), [(0.1, "waited 0.1 seconds"), ("inf", "stopped")])
def test_a_wait_that_times_out_or_is_interrupted_keeps_the_draws(line, tmp_path, seconds, fact):
    arguments = [*FORMULA, "--data", FILE, "--warmup", 20, "--draws", 10**6, "--chains", 1]
    with started(line, *arguments, "--wait-for-restart", seconds, "--output", tmp_path) as process:
        with stopped_midway(line, process, 2000):
            line.daemon.kill()
        if seconds == "inf":
            stat = Path(f"/proc/{process.pid}/stat")
            wait_until(lambda: ") S " in stat.read_text(), "it waits")
            process.send_signal(signal.SIGINT)
        message = assert_fails(finish(process), 1, fact)
    (rows,) = draws_in(tmp_path)
    assert_mentions(message, f"after {len(rows) - 1}")
