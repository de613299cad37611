"""Several users of one daemon, with real user ids."""

import os
import pwd

import numpy as np
import pytest

from support.cases import simulate, upload_data
from support.daemon import wait_until
from support.dense import step
from support.sweeps import NORMAL
from support.text import assert_mentions

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users")

NOBODY, NAMELESS = pwd.getpwnam("nobody").pw_uid, 54321
OPEN = ("--socket-mode", "0666", "--placement", "host")
SQUARE = {
    "parameters": [{"name": "a", "shape": []}],
    "steps": [step("b", "square", "a")],
    "return": ["b"],
}


@pytest.fixture
def daemon(start_daemon):
    return start_daemon(*OPEN)


@pytest.fixture(params=[(0, NOBODY), (NOBODY, 0), (NAMELESS, NOBODY)], ids=str)
def users(request, daemon):
    """The owner's connection and name, and another user's connection. Root is nobody special."""
    owner, other = map(daemon.connect, request.param)
    name = {0: "root", NOBODY: "nobody", NAMELESS: str(NAMELESS)}[request.param[0]]
    assert owner.call("hello")["user"] == name
    return owner, name, other


@pytest.fixture
def case(rng):
    return simulate(NORMAL, rng, 37, 3)


def usage(client):
    return {user.pop("uid"): user for user in client.call("user.list")["users"]}


def test_by_default_no_other_user_can_connect(start_daemon):
    with pytest.raises(PermissionError):
        start_daemon().connect(NOBODY)


def test_what_is_not_shared_does_not_exist_for_others(users, case):
    owner, name, other = users
    model = case.bind(owner, **upload_data(owner, case), name="m")["model"]
    program = owner.call("program.bind", **SQUARE, name="p")["program"]
    assert other.names() == other.call("glm.list")["models"] == []
    assert other.call("program.list")["programs"] == []
    for prefix in ("", f"{name}/"):
        for method in ("matrix.get", "matrix.evict"):
            other.refusal("not_found", method, name=prefix + "x")
        case.bind_refusal(other, "not_found", x=prefix + "x")
        other.refusal("not_found", "run", steps=[step("s", "sum", prefix + "x")])
        for method in ("bind", "evict"):
            other.refusal("not_found", f"glm.{method}", name=prefix + "m")
            other.refusal("not_found", f"program.{method}", name=prefix + "p")
    for method in ("bind", "evict", "unbind", "moments"):
        other.refusal("not_found", f"glm.{method}", model=model)
    other.refusal("not_found", "glm.grad", model=model, theta=case.theta)
    other.refusal("not_found", "glm.rows", model=model, theta=case.theta, what="eta")
    for method in ("bind", "evict", "call"):
        other.refusal("not_found", f"program.{method}", program=program)

    # The same names and the same number are the other's own.
    other.put("x", [1.0], replace=True)
    assert case.bind(other, name="m", replace=True)["model"] == model
    other.call("glm.evict", model=model)
    assert np.array_equal(owner.get("x"), case.data["x"])
    case.check_grad(owner, model)


def test_what_is_shared_can_be_read_and_no_more(users, case):
    owner, name, other = users
    x = f"{name}/" + owner.put("x", case.data["x"], share=True)
    model = case.bind(owner, x="x", name="m", share=True, note="labels")["model"]
    case.bind(owner, x="x", name="private", note="secret")
    program = owner.call("program.bind", **SQUARE, name="p", share=True)["program"]

    assert other.names() == [x]
    assert np.array_equal(other.get(x), case.data["x"])
    (listed,) = other.call("glm.list")["models"]
    assert (listed["names"], listed["owner"], listed["shared"]) == ([f"{name}/m"], name, True)
    case.check_grad(other, model)
    found = other.call("glm.bind", name=f"{name}/m")
    assert (found["model"], found["note"]) == (model, "labels")
    assert other.call("program.bind", name=f"{name}/p")["program"] == program
    other.refusal("not_found", "glm.bind", name=f"{name}/private")
    assert x in other.refusal("not_found", "matrix.get", name="x")
    assert f"{name}/m" in other.refusal("not_found", "glm.bind", name="m")
    assert name not in other.refusal("not_found", "glm.bind", name="private")

    assert_mentions(other.refusal("denied", "matrix.evict", name=x, force=True), name)
    other.refusal("invalid", "matrix.put", name=x, value=[1], replace=True)
    case.bind_refusal(other, "invalid", name=f"{name}/m", replace=True)
    other.refusal("denied", "glm.evict", model=model)
    other.refusal("denied", "glm.evict", name=f"{name}/m")
    other.refusal("denied", "program.evict", program=program)
    other.refusal("denied", "glm.bind", model=model, placement="device")

    owner.call("glm.evict", name="m")
    other.refusal("not_found", "glm.grad", model=model, theta=case.theta)
    case.check_grad(other, case.bind(other, x=x)["model"])


def test_only_what_has_a_name_can_be_shared(client, case):
    case.bind_refusal(client, "invalid", share=True)


def test_a_quota_binds_its_user_alone_and_counts_everything(start_daemon, tmp_path, rng):
    (tmp_path / "conf").write_text(f"quota = 1M\n[quotas]\nroot = none\n{NAMELESS} = 3M\n")
    daemon = start_daemon(*OPEN, "--config", tmp_path / "conf")
    root, nobody, nameless = map(daemon.connect, (0, NOBODY, NAMELESS))
    big = np.full(2**18, 0.1)
    message = nobody.refusal("no_memory", "matrix.put", name="m", value=big)
    assert_mentions(message, "quota", big.nbytes, 2**20)
    daemon.connect(NOBODY).refusal(
        "no_memory", "matrix.begin", name="m", dtype="f64", shape=[2**21]
    )
    nobody.refusal("no_memory", "run", steps=[step("m", "rep_vector", 1, 2**18)], keep=["m"])
    nameless.put("m", big)
    root.put("m", np.full(2**19, 0.1))

    case = simulate(NORMAL, rng, 20_000, 3)
    operands = upload_data(nobody, case)
    assert_mentions(case.bind_refusal(nobody, "no_memory", **operands, placement="host"), "quota")
    tiny = simulate(NORMAL, rng, 3, 3)
    assert_mentions(tiny.bind_refusal(nobody, "no_memory", name="n", note="n" * 2**20), "note")

    used = usage(nobody)
    assert [used[uid].get("quota") for uid in (0, NOBODY, NAMELESS)] == [None, 2**20, 3 << 20]
    assert used[NOBODY]["memory_used"] == sum(value.nbytes for value in case.data.values())
    assert (used[NOBODY]["host_memory_used"], used[NOBODY]["clients"]) == (0, 2)
    assert sum(user["memory_used"] for user in used.values()) == root.stat("memory_used")

    nameless.call("matrix.evict", name="m")
    nameless.close()
    wait_until(lambda: NAMELESS not in usage(root), "a user who holds nothing is not listed")


def test_a_stack_is_cut_to_fit_a_quota(start_daemon, rng):
    client = start_daemon("--quota", "1M").connect()
    plan = client.call("stack.plan", count=100, rows=512, terms=512, columns=512)
    a = rng.standard_normal((plan["count"], plan["rows"], plan["terms"]))
    b = rng.standard_normal((plan["count"], plan["terms"], plan["columns"]))
    np.testing.assert_allclose(client.call("stack.multiply", a=a, b=b)["c"], a @ b, atol=1e-12)


def test_memory_that_is_reused_shows_nothing_of_its_last_user(daemon):
    first, second = daemon.connect(0), daemon.connect(NOBODY)
    n = 37
    secret = np.full((n, n), 12345.678)
    steps = [step("D", "diag_matrix", np.ones(n)), step("L", "cholesky_decompose", "D")]
    for round_number in range(3):
        first.put("s", secret)
        first.call("run", steps=[step("t", "add", "s", "s")], keep=["t"])
        for name in "st":
            first.call("matrix.evict", name=name)
        second.call("run", steps=steps, keep=["D", "L"], replace=True)
        assert np.array_equal(second.get("D"), np.eye(n))
        assert np.array_equal(second.get("L"), np.eye(n))

        second.begin(f"hole{round_number}", secret)
        second.call("matrix.append", name=f"hole{round_number}", value=np.zeros((1, n)))
        second.refusal("not_found", "matrix.get", name=f"hole{round_number}")
        second.refusal("shape", "matrix.commit", name=f"hole{round_number}")


def test_the_connections_of_one_user_do_not_crowd_out_another(start_daemon):
    daemon = start_daemon(*OPEN, "--max-connections", 3)
    crowd = [daemon.connect(NOBODY) for _ in range(4)]
    crowd[-1].refusal("limit", "hello")
    assert daemon.connect(NAMELESS).names() == []
