"""Memory: limits, very large matrices, and no growth in long runs."""

import os
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from support.cases import simulate, solve, upload_data
from support.daemon import wait_until
from support.families import FAMILIES
from support.text import assert_mentions

BERNOULLI = FAMILIES["bernoulli_logit"]
MIB = 1 << 20


@pytest.fixture
def small(shared_daemon):
    return shared_daemon("--memory-limit", "64M").connect()


def upload_refusal(client, size, **options):
    """Of doubles that would fit as bytes, so that it comes with their first row."""
    client.call("matrix.begin", name="big", dtype="f64", shape=[size // 64, 8], **options)
    return client.refusal("no_memory", "matrix.append", name="big", value=tenths((1, 8)))


def tenths(shape):
    """Values that no narrower type holds."""
    return np.full(shape, 0.1)


def check_streamed_model(client, rng, blocks):
    """Checks a model with 8 MB of x for each block. The test holds one block at a time."""
    case = simulate(BERNOULLI, rng, 10_001, 100)
    for name, value in case.data.items():
        client.begin(name, np.broadcast_to(value[0], (blocks * case.rows, *value.shape[1:])))
    sums = ("lp", "d_alpha", "d_beta")
    expected, atol = dict.fromkeys(sums, 0), dict.fromkeys(sums, 0)
    for _ in range(blocks):
        case = solve(BERNOULLI, case.inputs | {"x": rng.uniform(-2, 2, (case.rows, 100))})
        for name, value in case.data.items():
            client.call("matrix.append", name=name, value=value)
        for name in sums:
            expected[name] += case.expected[name]
            atol[name] += case.atol[name]
    for name in case.data:
        client.call("matrix.commit", name=name)

    whole = replace(case, expected=expected, atol=atol)
    model = whole.bind(client, x="x", y="y")["model"]
    whole.check_grad(client, model)
    last = {"first": (blocks - 1) * case.rows, "count": case.rows}
    assert np.array_equal(client.get("x", **last), case.inputs["x"])
    rows = client.call("glm.rows", model=model, theta=case.theta, what="pointwise", **last)
    case.assert_close("pointwise", rows["value"])
    return whole, model


def test_an_upload_past_the_limit_is_refused_with_the_sizes_and_evicts_nothing(small, rng):
    assert small.stat("memory_limit") == 64 * MIB
    case = simulate(BERNOULLI, rng, 50_003, 100)
    model = case.bind(small, **upload_data(small, case))["model"]

    assert_mentions(upload_refusal(small, 48 * MIB), "48.0 MiB", "64.0 MiB")
    message = small.refusal("no_memory", "matrix.put", name="big", value=tenths(40 * MIB // 8))
    assert_mentions(message, "40.0 MiB", "64.0 MiB")
    message = small.refusal("no_memory", "matrix.begin", name="big", dtype="f64", shape=[32 * MIB])
    assert_mentions(message, "256.0 MiB", "64.0 MiB")
    assert small.names() == ["x", "y"]
    case.check_grad(small, model)


def test_operands_sent_with_a_request_count_against_the_limit(small, rng):
    small.put("filler", tenths(40 * MIB // 8))
    case = simulate(BERNOULLI, rng, 50_003, 100)
    case.refusal(small, "no_memory")
    small.refusal("no_memory", "glm.bind", family="bernoulli_logit", **case.data)
    small.call("matrix.evict", name="filler")
    case.check_model(small)


def test_a_replacement_that_does_not_fit_beside_the_old_matrix_leaves_it(small):
    value = np.arange(40.0 * MIB // 8) + 0.1
    small.put("big", value)
    upload_refusal(small, 40 * MIB, replace=True)
    assert np.array_equal(small.get("big"), value)


def test_an_upload_reserves_its_memory_from_the_beginning(small):
    value = tenths(40 * MIB // 8)
    small.begin("first", value)
    upload_refusal(small, 40 * MIB)
    small.call("matrix.abort", name="first")
    small.upload("big", value)


def test_a_model_still_answers_when_the_memory_is_full(small, rng):
    case = simulate(BERNOULLI, rng, 1031, 100)
    model = case.bind(small)["model"]
    for power in range(25, 9, -1):
        small.send("matrix.begin", name=f"m{power}", dtype="f64", shape=[2**power // 8])
        small.receive()
    assert 64 * MIB - 4096 < small.stat("memory_used") <= 64 * MIB
    case.check_grad(small, model)


@pytest.mark.pocl
def test_a_matrix_above_the_largest_buffer_works_and_one_above_the_memory_is_refused(
    start_daemon, rng
):
    # PoCL then offers 1 GiB, in buffers of at most 256 MiB.
    client = start_daemon(env={"POCL_MEMORY_LIMIT": 1}).connect()
    case, model = check_streamed_model(client, rng, blocks=36)
    assert client.stat("memory_used") > 256 * MIB
    assert client.stat("memory_limit") <= 1024 * MIB
    assert_mentions(upload_refusal(client, 900 * MIB), "900.0 MiB")
    case.check_grad(client, model)


@pytest.mark.pocl
def test_the_default_limit_on_a_cpu_is_within_the_machine_and_the_cgroup(start_daemon):
    limit = start_daemon(env={"POCL_MEMORY_LIMIT": 4096}).connect().stat("memory_limit")
    assert 0 < limit < os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for group in re.findall(r"^0::/(.*)", Path("/proc/self/cgroup").read_text(), re.MULTILINE):
        for folder in (Path(group), *Path(group).parents):
            setting = Path("/sys/fs/cgroup", folder, "memory.max")
            if setting.exists() and setting.read_text().strip() != "max":
                assert limit < int(setting.read_text())


@pytest.mark.parametrize(("rows", "columns"), [(51_200, 100), (512_000, 10), (5120, 1000)])
def test_a_model_takes_at_most_a_tenth_more_than_its_data(client, rng, rows, columns):
    case = simulate(BERNOULLI, rng, rows, columns)
    before = client.stat("memory_used")
    case.check_grad(client, case.bind(client, **upload_data(client, case))["model"])
    data_bytes = case.data["x"].nbytes + rows  # a byte for each y
    assert data_bytes <= client.stat("memory_used") - before <= 1.1 * data_bytes


@pytest.mark.footprint
def test_a_pipelined_upload_needs_little_host_memory_beyond_the_matrix(start_daemon):
    daemon = start_daemon()
    client, chunk, chunks = daemon.connect(), tenths((4096, 100)), 120
    client.upload("warm_up", chunk)
    before = daemon.memory()
    client.call("matrix.begin", name="m", dtype="f64", shape=[4096 * chunks, 100])
    for _ in range(chunks):
        client.send("matrix.append", name="m", value=chunk)
    assert all(client.receive().error is None for _ in range(chunks))
    client.call("matrix.commit", name="m")
    # A CPU device keeps the matrix itself in the daemon's memory.
    assert daemon.memory("VmHWM") - before < chunks * chunk.nbytes + 64 * MIB


def assert_no_growth(daemon, work, warm_up, rounds):
    for _ in range(warm_up):
        work()
    memory, descriptors = daemon.memory(), daemon.descriptors()
    for _ in range(rounds):
        work()
    assert daemon.descriptors() == descriptors
    assert daemon.memory() - memory < MIB // 2


@pytest.mark.footprint
@pytest.mark.parametrize("gradients", [40_000, pytest.param(1_000_000, marks=pytest.mark.huge)])
@pytest.mark.slow
def test_many_gradients_grow_neither_memory_nor_descriptors(start_daemon, rng, gradients):
    daemon, case = start_daemon(), simulate(BERNOULLI, rng, 37, 3)
    client = daemon.connect()
    request = {"model": case.bind(client)["model"], "theta": case.theta.tolist()}

    def a_hundred_gradients():
        for _ in range(100):
            client.send("glm.grad", **request)
        case.check_gradient(**[client.receive().unwrap() for _ in range(100)][-1])

    assert_no_growth(daemon, a_hundred_gradients, 50, gradients // 100)


@pytest.mark.footprint
@pytest.mark.slow
def test_many_short_connections_grow_neither_memory_nor_descriptors(start_daemon, rng):
    daemon, case = start_daemon(), simulate(BERNOULLI, rng, 37, 3)
    watcher = daemon.connect()

    def visit():
        with daemon.connect() as client:
            x = client.put("x", case.inputs["x"], temporary=True)
            client.call("glm.grad", model=case.bind(client, x=x)["model"], theta=case.theta)
            case.evaluate(client, want=["d_x"])
            case.refusal(client, "data", y=2)
            client.begin("unfinished", case.inputs["x"])
        while watcher.stat("clients") > 1:
            pass

    assert_no_growth(daemon, visit, 200, 1000)
    wait_until(lambda: watcher.stat("memory_used") == 0, "the memory is free")


@pytest.mark.huge
def test_a_model_above_four_gibibytes_is_right(start_daemon, rng):
    client = start_daemon().connect()
    check_streamed_model(client, rng, blocks=550)
    assert client.stat("memory_used") > 2**32


@pytest.mark.huge
@pytest.mark.parametrize("shape", [(2**31 + 1003,), (21_500_003, 100)], ids=str)
def test_a_matrix_of_more_than_two_to_the_31_elements_comes_back(start_daemon, shape):
    client = start_daemon().connect()
    width = int(np.prod(shape[1:]))
    step = 1_000_003 // width
    ranges = [(first, min(step, shape[0] - first)) for first in range(0, shape[0], step)]

    def rows(first, count):
        # An odd period, so that an index that wraps at a power of two finds another value.
        indices = np.arange(first * width, (first + count) * width) % 2_000_000_011
        return indices.astype(np.int32).reshape(count, *shape[1:])

    client.call("matrix.begin", name="m", dtype="i32", shape=shape)
    for first, count in ranges:
        client.call("matrix.append", name="m", value=rows(first, count))
    client.call("matrix.commit", name="m")
    for first, count in ranges:
        assert np.array_equal(client.get("m", first=first, count=count), rows(first, count))
