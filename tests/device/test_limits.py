"""Devices with narrow limits. The driver refuses whatever is beyond them."""

import numpy as np
import pytest

from support.cases import simulate, simulate_with_terms
from support.dense import Program, positive_definite, request, step, uniform
from support.driver import NAN, Driver
from support.programs import run
from support.sweeps import CATEGORICAL, NORMAL, ORDERED
from support.text import assert_mentions

pytestmark = pytest.mark.pocl


def poses(*usual):
    """Most poses have kernels of their own, so only some are usual."""
    known = {
        "cpu": ("C", {}),
        "flat_items": ("G", {"item_sizes": (1024, 1, 1)}),
        "short_items": ("G", {"item_sizes": (8, 8, 8)}),
        **{f"{n}_threads": ("G", {"threads": n}) for n in (1, 3, 4, 8, 24, 64, 192)},
        "cpu_of_1_thread": ("C", {"threads": 1}),
        "kernels_of_8": ("G", {"kernel_threads": 8}),
        "kernels_of_1": ("G", {"kernel_threads": 1}),
        **{f"{n}_local_bytes": ("G", {"local_memory": n}) for n in (512, 1024, 4096, 16384)},
        # The self-test needs 535 KiB in one piece, and its widest x takes several of these.
        "small_buffers": ("C", {"max_buffer": 640 << 10}),
        "gpu_with_small_buffers": ("G", {"max_buffer": 640 << 10}),
    }
    assert set(usual) <= known.keys()
    return pytest.mark.parametrize(
        ("devices", "pose"),
        [
            pytest.param(*it, id=name, marks=() if name in usual else pytest.mark.exhaustive)
            for name, it in known.items()
        ],
    )


@poses("cpu_of_1_thread", "small_buffers", "flat_items")
@pytest.mark.slow
def test_the_self_test_passes(tmp_path, devices, pose):
    driver = Driver(tmp_path, devices, poison=NAN, **pose)
    finished = run("clmathd", "--config", "/dev/null", "--self-test", env=driver.env, timeout=900)
    assert (finished.returncode, finished.stderr) == (0, ""), finished.stdout
    assert (driver.panel.refusals, driver.live) == (0, {})


@poses("3_threads", "8_threads", "24_threads", "kernels_of_8", "1024_local_bytes")
@pytest.mark.slow
def test_a_model_with_all_terms_is_right(tmp_path, start_daemon, rng, devices, pose):
    driver = Driver(tmp_path, devices, poison=NAN, **pose)
    client = start_daemon(env=driver.env).connect()
    case = simulate_with_terms(NORMAL, rng, 1031, 3)
    case.check_results(client, ["pointwise"], False)
    assert driver.panel.refusals == 0


@poses("4096_local_bytes")
@pytest.mark.slow
def test_many_classes_and_columns_are_right(tmp_path, start_daemon, rng, devices, pose):
    driver = Driver(tmp_path, devices, poison=NAN, **pose)
    client = start_daemon(env=driver.env).connect()
    simulate(CATEGORICAL, rng, 203, 30, classes=40).check_results(client, [], False)
    simulate(NORMAL, rng, 203, 600).check_results(client, [], False)
    assert driver.panel.refusals == 0


@poses("64_threads", "512_local_bytes")
@pytest.mark.slow
def test_linear_algebra_is_right(tmp_path, start_daemon, rng, devices, pose):
    driver = Driver(tmp_path, devices, poison=NAN, **pose)
    program = Program({"a": positive_definite(rng, 70), "b": uniform(rng, 70, 9)})
    result = program.mdivide_left_tri_low(program.cholesky_decompose("a"), "b")
    program.check_gradients(start_daemon(env=driver.env).connect(), rng, result)
    assert driver.panel.refusals == 0


@pytest.mark.slow
def test_a_kernel_with_a_limit_of_its_own_is_refused_with_a_way_out(tmp_path, start_daemon, rng):
    driver = Driver(tmp_path, "G", kernel_threads=32, limited_kernel="glm_pass")
    case = simulate(NORMAL, rng, 77, 3)
    message = case.bind_refusal(start_daemon(env=driver.env).connect(), "device")
    assert_mentions(message, "glm_pass", 128, 32, "--skeleton cpu")
    case.check_results(start_daemon("--skeleton", "cpu", env=driver.env).connect(), [], False)
    assert driver.panel.refusals == 0


@pytest.fixture
def cramped(tmp_path, start_daemon):
    """A client of a device whose largest buffer is 64 KiB."""
    driver = Driver(tmp_path, max_buffer=64 << 10, poison=NAN)
    yield start_daemon(env=driver.env).connect()
    assert driver.panel.refusals == 0


@pytest.mark.parametrize("family", [NORMAL, ORDERED, CATEGORICAL], ids=str)
def test_a_model_may_span_many_buffers(cramped, rng, family):
    simulate_with_terms(family, rng, 50_021, 3).check_resident(cramped)


def test_a_matrix_in_several_buffers_is_stored_but_not_computed_with(cramped, rng):
    a = uniform(rng, 512, 512)
    assert np.array_equal(cramped.get(cramped.put("a", a)), a)
    total, ones = [step("r", "sum", "a")], [step("r", "rep_matrix", 1.0, 512, 512)]
    for arguments in [
        request(total, ["r"]),
        request(total, ["r"], let={"a": a}),
        request(ones, ["r"]),
        request(ones, keep=["r"]),
    ]:
        assert_mentions(cramped.refusal("no_memory", "run", **arguments), "2.0 MiB", "64.0 KiB")


def test_rows_too_wide_for_a_buffer_are_refused_with_the_sizes(cramped):
    message = cramped.refusal("no_memory", "matrix.put", name="a", value=np.full((8, 2048), 0.1))
    assert_mentions(message, "128.0 KiB", "64.0 KiB")


def test_a_stack_is_planned_in_pieces_that_fit_a_buffer(cramped, rng):
    piece = cramped.call("stack.plan", count=100, rows=300, terms=300, columns=300)
    a = uniform(rng, piece["count"], piece["rows"], piece["terms"])
    b = uniform(rng, piece["count"], piece["terms"], piece["columns"])
    np.testing.assert_allclose(cramped.call("stack.multiply", a=a, b=b)["c"], a @ b, atol=1e-12)
