"""The one worker that compiles, and the users who wait for it."""

import os
import select

import pytest

from support.cases import simulate
from support.daemon import wait_until
from support.driver import Driver
from support.families import FAMILIES
from support.sweeps import USUAL_COLUMNS

pytestmark = [
    pytest.mark.pocl,
    pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as other users"),
]

GREEDY, MODEST = 54321, 54322


def test_users_take_turns_and_abandoned_binds_compile_nothing(start_daemon, tmp_path, rng):
    driver = Driver(tmp_path)
    panel = driver.panel
    daemon = start_daemon("--socket-mode", "0666", "--placement", "device", env=driver.env)

    def case_of(family):
        return simulate(FAMILIES[family], rng, 37, USUAL_COLUMNS)

    def start_bind(uid, family):
        client = daemon.connect(uid)
        client.send("glm.bind", **case_of(family).definition())
        # This bind takes the same steps but the compiler's, so the first has got there before it.
        case_of(family).bind(daemon.connect(uid), placement="host")
        return client

    def answered(clients):
        return [bool(select.select([it.socket], [], [], 0)[0]) for it in clients]

    case_of("student_t_id").bind(daemon.connect())  # each later family needs one more program
    first = panel.held_program = panel.source_programs + 1
    greedy = [start_bind(GREEDY, name) for name in ("normal_id", "poisson_log", "gamma_log")]
    modest = start_bind(MODEST, "bernoulli_logit")
    wait_until(lambda: panel.source_programs == first, "the first compilation")
    assert not any(answered([*greedy, modest]))

    greedy.append(start_bind(GREEDY, "beta_logit"))
    panel.held_program = first + 2
    assert "model" in modest.receive().unwrap()
    assert "model" in greedy[0].receive().unwrap()
    wait_until(lambda: panel.source_programs == first + 2, "the greedy user's next turn")
    assert not any(answered(greedy))

    clients = modest.stat("clients")
    for client in greedy[2:]:
        client.close()
    modest.stat("clients")  # the daemon sees the two hang up before it answers this
    panel.held_program = 0
    wait_until(lambda: modest.stat("clients") == clients - 2, "the end of their binds")
    assert "model" in greedy[1].receive().unwrap()
    assert panel.source_programs == first + 2
