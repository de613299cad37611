"""clmathd --self-test. test_limits.py runs it on awkward devices."""

import re

import pytest

from support import known_values
from support.dense import request, step
from support.driver import Driver
from support.families import ALL_FAMILIES
from support.programs import ROOT, run
from support.text import assert_fails, assert_mentions, output_of


def self_test(*flags, env=None):
    return run("clmathd", "--config", "/dev/null", "--self-test", *flags, env=env)


def verdicts(report):
    found = re.findall(r"^(\S.*?) +(device|host) +(ok|FAILED)", report, re.MULTILINE)
    return {(name, where): verdict for name, where, verdict in found}


def test_it_passes_and_covers_every_kernel_file_and_operation(daemon, client):
    report = output_of(self_test())
    assert_mentions(report, daemon.hello["device"], daemon.hello["version"], "Linux", "skeleton")
    assert report.endswith("PASSED\n")
    assert "stale" not in report
    passed = verdicts(report)
    assert set(passed.values()) == {"ok"}

    families = [name for name, it in ALL_FAMILIES.items() if not it.is_defined]
    operations = client.refusal("invalid", "run", **request([step("r", "none", 1)], ["r"]))
    operations = operations.rpartition(" are ")[2].split(", ")
    assert {
        (name, "device") for name in [*families, *known_values.WRITTEN, *operations]
    } <= passed.keys()
    assert {(name, "host") for name in families} <= passed.keys()


@pytest.mark.tools
def test_its_table_is_what_numpy_gives():
    number = re.compile(r"-?\d\.\d{16}e[+-]\d+")
    saved, fresh = (ROOT / "daemon/selftest/checks.c").read_text(), known_values.table()
    assert number.sub("", saved) == number.sub("", fresh)
    saved, fresh = ([float(it) for it in number.findall(text)] for text in (saved, fresh))
    for i in range(0, len(fresh), 2):
        assert saved[i : i + 2] == pytest.approx(fresh[i : i + 2], rel=0, abs=1e-13 * fresh[i + 1])


@pytest.mark.pocl
@pytest.mark.slow
def test_results_that_are_slightly_wrong_fail_every_check_on_the_device(tmp_path):
    driver = Driver(tmp_path)
    driver.panel.corrupts_reads = True
    finished = self_test(env=driver.env)
    assert_fails(finished, 1, "checks failed")
    on_device = [it for (_, where), it in verdicts(finished.stdout).items() if where == "device"]
    assert on_device == ["FAILED"] * len(list(known_values.checks()))
    assert "glm.grad gave a wrong lp" in finished.stdout


@pytest.mark.pocl
@pytest.mark.slow
def test_it_reaches_the_mailbox_and_several_queues(tmp_path):
    driver = Driver(tmp_path, platform_name="NVIDIA CUDA")
    report = output_of(self_test(env=driver.env))
    gradients = [it for _, check in known_values.checks() for it in check if it[0] == "glm.grad"]
    mailed = int(re.search(r"(\d+) results came through the mailbox", report)[1])
    assert len(gradients) / 2 < mailed < len(gradients)
    assert driver.panel.crossings > 0


@pytest.mark.pocl
def test_the_report_has_the_compilers_words_and_goes_on_to_the_host(tmp_path):
    driver = Driver(tmp_path)
    driver.fail(call="clBuildProgram", from_then_on=True)
    finished = self_test(env=driver.env)
    assert_fails(finished, 1, "checks failed")
    assert_mentions(finished.stdout, "families/gamma_log.cl", "the mock's compiler")
    assert verdicts(finished.stdout)["gamma_log", "host"] == "ok"
    assert driver.live == {}


@pytest.mark.pocl
def test_a_lost_device_ends_it(tmp_path):
    driver = Driver(tmp_path)
    with driver.lost():
        finished = self_test(env=driver.env)
    assert_fails(finished, 1, "the device is lost")
    assert list(verdicts(finished.stdout).values()) == ["FAILED"]


def test_a_device_that_will_not_do_is_reported_too(tmp_path):
    finished = self_test(env=Driver(tmp_path, "g").env)
    assert assert_fails(finished, 1, "double").removeprefix("clmathd: ") in finished.stdout
    assert_mentions(finished.stdout, "release", "system", "FAILED")
