"""clmath-sample as a command: its options, messages and signals. Other suites check the draws."""

import functools
import json
import os
import pty
import re
import select
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support.daemon import wait_until
from support.programs import PATIENCE, ROOT, built, environment, finish, launched, run
from support.text import assert_fails, assert_mentions, output_of

ROWS = 120
BRIEF = ["--warmup", 100, "--draws", 50]
ENDLESS = ["--warmup", 20, "--draws", 1_000_000, "--chains", 2, "--seed", 1]
UNREAD = ["--family", "normal_id", "--data", "unread.csv", "--formula", "y ~ a"]
VOTES = ["--family", "bernoulli_logit", "--data", "survey.csv", "--formula", "vote ~ age + sex"]


def model(formula, family="bernoulli_logit"):
    return ["--family", family, "--data", "survey.csv", "--formula", formula]


@pytest.fixture(autouse=True)
def survey(rng, tmp_path, monkeypatch):
    """The columns of survey.csv, which lies in the working folder."""
    columns = {
        "vote": rng.choice(["no", "yes"], ROWS),
        "age": rng.integers(18, 90, ROWS),
        "sex": rng.choice(["f", "m"], ROWS),
        "town": rng.choice(["Ayr", "Bath", "Cork"], ROWS),
        "mood": rng.choice(["low", "medium", "high"], ROWS),
        "visits": rng.integers(0, 5, ROWS),
        "asked": np.full(ROWS, 4),
        "weight": np.full(ROWS, 2),
        "nought": np.zeros(ROWS),
        "income": ["NA" if row == 5 else row for row in range(ROWS)],
    }
    lines = [columns, *zip(*columns.values(), strict=True)]
    (tmp_path / "survey.csv").write_text("".join(",".join(map(str, n)) + "\n" for n in lines))
    monkeypatch.chdir(tmp_path)
    return columns


@pytest.fixture
def sample(daemon):
    return functools.partial(run, "clmath-sample", "--socket", daemon.socket)


def running(daemon, *arguments, **options):
    return launched("clmath-sample", "--socket", daemon.socket, *arguments, **options)


def await_gradients(client, count=5000):
    """By default, far more than the mode and the warm-up of ENDLESS take."""
    enough = client.stat("glm_gradients") + count
    wait_until(lambda: client.stat("glm_gradients") > enough, "it samples", PATIENCE)


def await_sleep(process):
    stat = Path(f"/proc/{process.pid}/stat")
    wait_until(lambda: ") S " in stat.read_text(), "it waits for the daemon")


def succeeds(finished):
    """The standard output. So few draws may well earn a warning."""
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def facts(output, heading):
    return re.findall(rf"^{heading}  *(.*)$", output.partition("\n\n")[0], re.MULTILINE)


def summary(output):
    return output.split("\n\n")[1]


def rows_of(path):
    """A chain's draws, each of which has to be whole."""
    text = path.read_text()
    assert text.endswith("\n")
    header, *rows = (line.split(",") for line in text.splitlines() if line[0] != "#")
    return np.array(rows, float).reshape(len(rows), len(header))


def chains_in(folder):
    """The draws of each chain, whose file has to be complete."""
    chains = {path: rows_of(path) for path in sorted(folder.glob("*.csv"))}
    for path, rows in chains.items():
        assert_mentions(path.read_text(), f"num_samples = {len(rows)}")
    return list(chains.values())


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_help_and_version_need_no_daemon():
    assert output_of(run("clmath-sample", "--version")).startswith("clmath-sample ")
    usage = output_of(run("clmath-sample", "--help"))
    assert max(map(len, usage.splitlines())) <= 80
    options = re.findall(r"^  (--[\w-]+)", usage, re.MULTILINE)
    assert len(options) > 20
    assert_mentions((ROOT / "docs" / "clmath-sample.md").read_text(), *options)


@pytest.mark.parametrize(
    ("arguments", "fact"),
    [
        ([], "--formula"),
        (UNREAD[2:], "--family"),
        ([*UNREAD, "--family-file", "unread"], "either"),
        (["--family-file=-", "--data=-", *UNREAD[4:]], "standard input"),
        ([*UNREAD, "--formula", "sigma ~ a +"], "sigma ~ a +"),
        (UNREAD[:2], "--data"),
        (UNREAD[:4], "--formula"),
        (["--family", "normal_id", "--x", "x"], "--y"),
        (["--family", "normal_id", "--x", "x", "--y", "y", "--header", "2"], "--header"),
        ([*UNREAD, "--x", "x"], "--x"),
        ([*UNREAD, "--model", "m"], "--model"),
        ([*UNREAD, "+", "b"], "quotes"),
        ([*UNREAD, "--chians", "2"], "--chains"),
        ([*UNREAD, "--se", "2"], "--seed"),
        ([*UNREAD, "--chains", "0"], "--chains"),
        ([*UNREAD, "--draws", "1e3"], "'1e3'"),
        ([*UNREAD, "--draws", ""], "--draws"),
        ([*UNREAD, "--warmup", "-1"], "--warmup"),
        ([*UNREAD, "--seed", 2**32], 2**32 - 1),
        ([*UNREAD, "--seed", 2**64 + 1], "--seed"),
        ([*UNREAD, "--seed", "1", "--seed", "2"], "twice"),
        ([*UNREAD, "--adapt-delta", "1"], "--adapt-delta"),
        ([*UNREAD, "--adapt-delta", "nan"], "--adapt-delta"),
        ([*UNREAD, "--max-depth", "0"], "--max-depth"),
        ([*UNREAD, "--levels", "a,,b"], "empty"),
        ([*UNREAD, "--output", ""], "empty"),
        ([*UNREAD, "--replace"], "--output"),
        (["--model", "m", "--placement", "gpu"], "'gpu'"),
        ([*UNREAD, "--wait-for-restart", "-1"], "seconds"),
        ([*UNREAD, "--wait-for-restart", "5m"], "'5m'"),
        ([*UNREAD, "--prior", "beta=norml(0,1)"], "normal"),
        ([*UNREAD, "--prior", "beta=normal(0,-1)", "--prior", "alpha=flat"], "normal"),
        (model("vote ~ age + + sex"), "+ sex"),
        (model("vote ~ (1 + age | town)"), "(0 + age | town)"),
    ],
)
def test_wrong_usage_is_status_2_and_needs_neither_daemon_nor_file(arguments, fact):
    assert_fails(run("clmath-sample", *arguments), 2, fact, "--help")


@pytest.mark.parametrize(
    ("arguments", "fact"),
    [
        (model("visits ~ age", "binomial_logit"), "--trials"),
        (model("factor(visits) ~ age", "poisson_log"), "factor()"),
        ([*UNREAD, "--levels", "a,b"], "--levels"),
    ],
)
def test_options_that_do_not_suit_the_family_are_wrong_usage(sample, arguments, fact):
    assert_fails(sample(*arguments), 2, fact, "--help")


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (UNREAD, ["unread.csv"]),
        (["--family", "logistic", *UNREAD[2:]], ["logistic", "bernoulli_logit"]),
        ([*UNREAD, "--trials", "asked"], ["normal_id", "trials"]),
        (model("vote ~ aeg"), ["aeg", "age"]),
        (model("vote ~ income"), ["line 7", "income"]),
        (model("visits ~ age"), ["visits"]),
        (model("mood ~ age", "ordered_logistic"), ["--levels"]),
        ([*model("mood ~ age", "ordered_logistic"), "--levels", "low,high"], ["medium"]),
        ([*VOTES, "--weights", "wieght"], ["weight"]),
        ([*VOTES, "--weights", "nought"], ["weight of 0"]),
        ([*VOTES, "--prior", "sigma=exponential(1)"], ["sigma"]),
        (["--model", "absent"], ["absent"]),
        (["--family", "normal_id", "--x", "absent", "--y", "absent"], ["absent"]),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(sample, client, tmp_path, arguments, expected):
    finished = sample(*arguments, "--output", "fit")
    assert_fails(finished, 1, *expected)
    assert finished.stdout == ""
    assert not (tmp_path / "fit").exists()
    assert client.names() == []


def test_without_a_daemon_it_says_how_to_start_one(socket_folder):
    socket = socket_folder / "absent.sock"
    assert_fails(run("clmath-sample", *VOTES, "--socket", socket), 1, socket, "clmathd")


def test_it_describes_the_model(sample):
    formula = "vote ~ age + sex + (1 | town) + (0 + age | mood)"
    priors = ["--prior", "beta=normal(0,3)", "--prior", "alpha=cauchy(0,7)"]
    output = succeeds(sample(*model(formula), *BRIEF, *priors, "--seed", 7))
    assert facts(output, "Family") == ["bernoulli_logit"]
    assert facts(output, "Formula") == [formula]
    assert facts(output, "Data") == [f"{ROWS} rows, 2 columns of predictors"]
    assert facts(output, "Classes") == ["0 = no, 1 = yes"]
    assert facts(output, "Reference") == ["sex = f"]
    assert facts(output, "Group term") == [
        "u.1 = (1 | town), 3 levels",
        "u.2 = (0 + age | mood), 3 levels",
    ]
    assert_mentions(" ".join(facts(output, "Prior")), "normal(0,3)", "cauchy(0,7)", "sd.2")
    assert facts(output, "Seed") == ["7"]
    assert len(facts(output, "Time")) == 2


def test_the_default_priors_are_those_of_the_manual(sample, survey):
    output = succeeds(sample(*model("visits ~ age + (1 | town)", "normal_id"), *BRIEF))
    y, x = survey["visits"], survey["age"]
    expected = {
        "alpha=normal": [y.mean(), 2.5 * y.std() * np.hypot(1, x.mean() / x.std())],
        "beta=normal": [0, 2.5 * y.std() / x.std()],
        "sigma=exponential": [1 / y.std()],
        "sd=exponential": [1 / y.std()],
    }
    printed = dict(prior.rstrip(")").split("(") for prior in facts(output, "Prior"))
    assert printed.keys() == expected.keys()
    for name, arguments in expected.items():
        two_digits = pytest.approx(arguments, abs=0.05 * arguments[-1])
        assert list(map(float, printed[name].split(","))) == two_digits


def test_levels_number_the_classes(sample):
    arguments = [*model("mood ~ age + sex", "ordered_logistic"), "--levels", "low,medium,high"]
    output = succeeds(sample(*arguments, *BRIEF))
    assert facts(output, "Classes") == ["1 = low, 2 = medium, 3 = high"]


def test_a_seed_is_picked_and_printed_and_gives_the_same_run_again(sample):
    first, second = (succeeds(sample(*VOTES, *BRIEF)) for _ in range(2))
    again = succeeds(sample(*VOTES, *BRIEF, "--seed", *facts(first, "Seed")))
    assert summary(again) == summary(first) != summary(second)


def test_a_seed_gives_the_same_draws_among_other_chains(sample, daemon, client, tmp_path):
    def draws(chains):
        options = ["--seed", 3, "--chains", chains, "--output", "fit", "--replace"]
        succeeds(sample(*VOTES, *BRIEF, *options))
        return chains_in(tmp_path / "fit")

    alone = draws(4)
    assert not np.array_equal(alone[0], alone[1])
    np.testing.assert_array_equal(draws(1), alone[:1])
    many = draws(11)
    assert all(any(np.array_equal(chain, other) for other in many) for chain in alone)
    with running(daemon, *VOTES, *ENDLESS) as rival:
        await_gradients(client, 100)
        np.testing.assert_array_equal(draws(4), alone)
        assert rival.poll() is None


def test_a_named_model_keeps_its_labels_and_its_draws(sample, ctl):
    output_of(ctl("model", "votes", *VOTES))
    named = succeeds(sample("--model", "votes", *BRIEF, "--seed", 1))
    assert facts(named, "Reference") == ["sex = f"]
    assert summary(named) == summary(succeeds(sample(*VOTES, *BRIEF, "--seed", 1)))


def test_a_named_model_keeps_the_labels_of_all_its_formulas(sample, ctl, tmp_path):
    formulas = ["age | trunc(lb = 17) ~ sex", "sigma ~ mood + (1 | town)"]
    arguments = [*model(formulas[0], "normal_id"), "--formula", formulas[1]]
    assert_mentions(output_of(ctl("model", "ages", *arguments)), *formulas)
    named = succeeds(sample("--model", "ages", *BRIEF, "--seed", 1, "--output", "fit"))
    assert facts(named, "Formula") == formulas
    succeeds(sample(*arguments, *BRIEF, "--seed", 1, "--output", "direct"))
    np.testing.assert_array_equal(chains_in(tmp_path / "fit"), chains_in(tmp_path / "direct"))
    names = json.loads((tmp_path / "fit" / "names.json").read_text())
    assert names["parameter_formulas"] == formulas[1:]
    assert_mentions(names["parameters"]["sigma_beta.2"], "mood[medium]")


def test_resident_matrices_give_the_draws_of_the_same_file(sample, client, survey, tmp_path):
    client.put("x", np.column_stack([survey["age"], survey["sex"] == "m"]).astype(float))
    for name in ["visits", "asked", "weight"]:
        client.put(name, survey[name].astype(float))
    common = [*BRIEF, "--seed", 1, "--trials", "asked", "--weights", "weight", "--output"]
    succeeds(sample("--family", "binomial_logit", "--x", "x", "--y", "visits", *common, "resident"))
    succeeds(sample(*model("visits ~ age + sex", "binomial_logit"), *common, "file"))
    assert len(chains_in(tmp_path / "file")) == 4
    np.testing.assert_array_equal(chains_in(tmp_path / "resident"), chains_in(tmp_path / "file"))


def test_the_data_may_come_through_a_pipe_in_another_dialect(sample, tmp_path):
    piped = (tmp_path / "survey.csv").read_text().replace(",", "|")
    arguments = [word.replace("survey.csv", "-") for word in VOTES]
    output = succeeds(sample(*arguments, "--separator", "|", *BRIEF, "--seed", 1, input=piped))
    assert summary(output) == summary(succeeds(sample(*VOTES, *BRIEF, "--seed", 1)))


def test_the_samplers_options_reach_it(sample, tmp_path):
    def first_chain(*options):
        succeeds(sample(*VOTES, *BRIEF, "--seed", 1, "--output", "fit", "--replace", *options))
        return chains_in(tmp_path / "fit")[0]

    step_size, depth = 2, 3
    usual = first_chain()
    assert len(usual) == 50
    assert first_chain("--adapt-delta", 0.99)[0, step_size] < usual[0, step_size]
    assert first_chain("--max-depth", 1)[:, depth].max() == 1 < usual[:, depth].max()


def test_earlier_output_is_replaced_only_when_asked(sample, tmp_path):
    succeeds(sample(*VOTES, *BRIEF, "--output", "fit"))
    before = contents(tmp_path / "fit")
    assert_fails(run("clmath-sample", *UNREAD, "--output", "fit"), 1, "fit", "--replace")
    assert_fails(sample(*UNREAD, "--output", "fit", "--replace"), 1, "unread.csv")
    assert contents(tmp_path / "fit") == before
    succeeds(sample(*VOTES, *BRIEF, "--output", "fit", "--replace", "--chains", 2))
    assert len(chains_in(tmp_path / "fit")) == 2


@pytest.mark.parametrize("folder", ["survey.csv", "survey.csv/fit"])
def test_a_folder_that_cannot_be_made_is_found_before_any_work(folder):
    assert_fails(run("clmath-sample", *UNREAD, "--output", folder), 1, "survey.csv")


def assert_keeps_the_draws(finished, folder, cause):
    chains = chains_in(folder)
    assert len(chains) == 2
    assert all(len(chain) > 0 and np.isfinite(chain).all() for chain in chains)
    assert_fails(finished, 1, cause, "draws")
    assert_mentions(summary(finished.stdout), "alpha", "age")
    assert (folder / "summary.svg").exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_keeps_the_draws_so_far(daemon, client, tmp_path, number):
    with running(daemon, *VOTES, *ENDLESS, "--output", "fit") as process:
        await_gradients(client)
        process.send_signal(number)
        assert_keeps_the_draws(finish(process), tmp_path / "fit", "interrupted")


def test_a_signal_that_arrives_twice_at_once_counts_once(daemon, client, tmp_path):
    with running(daemon, *VOTES, *ENDLESS, "--output", "fit") as process:
        await_gradients(client)
        for number in [signal.SIGSTOP, signal.SIGINT, signal.SIGTERM, signal.SIGCONT]:
            process.send_signal(number)
        assert_keeps_the_draws(finish(process), tmp_path / "fit", "interrupted")


def test_a_lost_daemon_is_one_message_and_keeps_the_draws(start_daemon, tmp_path):
    daemon = start_daemon()
    with running(daemon, *VOTES, *ENDLESS, "--output", "fit") as process:
        await_gradients(daemon.connect())
        daemon.kill()
        assert_keeps_the_draws(finish(process), tmp_path / "fit", daemon.socket)


def test_under_nohup_a_hangup_changes_nothing(daemon, client):
    with running(daemon, *VOTES, *ENDLESS, ignoring=signal.SIGHUP) as process:
        await_gradients(client, 100)
        process.send_signal(signal.SIGHUP)
        await_gradients(client, 1000)
        assert process.poll() is None


def test_ctrl_c_in_the_warm_up_leaves_earlier_output(sample, daemon, client, tmp_path):
    succeeds(sample(*VOTES, *BRIEF, "--output", "fit"))
    before = contents(tmp_path / "fit")
    with running(daemon, *VOTES, "--warmup", 10**8, "--output", "fit", "--replace") as process:
        await_gradients(client, 1000)
        process.send_signal(signal.SIGINT)
        assert_fails(finish(process), 1, "interrupted", "before the first draw")
    assert contents(tmp_path / "fit") == before


def test_a_second_ctrl_c_does_not_wait_for_the_daemon(daemon, client, tmp_path):
    with running(daemon, *VOTES, *ENDLESS, "--output", "fit") as process:
        await_gradients(client)
        with daemon.paused():
            await_sleep(process)
            wait_until(lambda: process.send_signal(signal.SIGINT) or process.poll(), "it ends")
        assert process.returncode == -signal.SIGINT
    for path in [tmp_path / "fit" / f"chain_{chain}.csv" for chain in [1, 2]]:
        assert rows_of(path).size > 0


def test_ctrl_c_while_reading_leaves_nothing(daemon, client, tmp_path):
    arguments = [word.replace("survey.csv", "-") for word in VOTES]
    with running(daemon, *arguments, "--output", "fit") as process:
        process.stdin.write("vote,age,sex\n" + "no,40,f\nyes,50,m\n" * 100_000)
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == -signal.SIGINT
    assert not (tmp_path / "fit").exists()
    wait_until(lambda: client.stat("memory_used") == 0, "the daemon holds nothing")


@pytest.fixture
def closed_pipe():
    reading, writing = os.pipe()
    os.close(reading)
    yield {"capture_output": False, "stdout": writing, "stderr": subprocess.PIPE}
    os.close(writing)


def test_a_closed_pipe_does_not_lose_the_files(sample, closed_pipe, tmp_path):
    finished = sample(*VOTES, *BRIEF, "--output", "fit", **closed_pipe)
    assert finished.returncode == 1
    assert_mentions(finished.stderr.splitlines()[-1], "standard output", "Broken pipe")
    assert [len(chain) for chain in chains_in(tmp_path / "fit")] == [50] * 4


@pytest.mark.parametrize("descriptor", [1, 2])
def test_what_is_printed_to_a_closed_stream_goes_nowhere_else(sample, tmp_path, descriptor):
    finished = sample(*VOTES, *BRIEF, "--output", "fit", preexec_fn=lambda: os.close(descriptor))
    assert finished.returncode == (descriptor == 1)
    assert [len(chain) for chain in chains_in(tmp_path / "fit")] == [50] * 4


def test_with_a_closed_pipe_and_no_files_it_does_not_sample(sample, closed_pipe):
    assert_fails(sample(*VOTES, "--warmup", 10**9, **closed_pipe), 1, "standard output")


def test_a_terminal_shows_the_stages_and_the_time_left(daemon, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    leader, follower = pty.openpty()
    shown = ""

    def watch_for(pattern):
        nonlocal shown
        while not re.search(pattern, shown):
            assert select.select([terminal], [], [], PATIENCE)[0], shown
            shown += terminal.read(4096).decode()

    with open(leader, "rb", 0) as terminal, running(daemon, *VOTES, *ENDLESS, stderr=follower) as p:
        os.close(follower)
        watch_for(r"Sampling[^\r]* left")
        p.terminate()
        watch_for("interrupted")
    frames = re.findall(r"\r([^\r\n]*)\033\[K", shown)
    assert frames[0].startswith("Reading")
    assert any(frame.startswith("Finding the mode") for frame in frames)
    assert re.fullmatch(r"Sampling \[[# ]+\] +\d+%  \d+/1000020  [\d.]+ \w+ left", frames[-2])
    assert frames[-1] == ""


@pytest.mark.tools
def test_it_needs_neither_opencl_nor_libuv():
    loaded = subprocess.check_output(["ldd", built("clmath-sample")], text=True)
    assert "libmsgpack" in loaded
    assert not re.search("libOpenCL|libuv", loaded)


@pytest.mark.tools
def test_the_manuals_example_prints_what_the_manual_shows(daemon, tmp_path):
    manual = (ROOT / "docs" / "clmath-sample.md").read_text()
    script, shown = re.search(r"```sh\n(.*?)```.*?```text\n(.*?)```", manual, re.DOTALL).groups()
    (tmp_path / "data").symlink_to(ROOT / "data")
    path = f"{built('clmath-sample').parent}:{os.environ['PATH']}"
    env = environment({"PATH": path, "CLMATH_SOCKET": daemon.socket})
    options = {"capture_output": True, "text": True, "timeout": PATIENCE}
    output = succeeds(subprocess.run(["sh", "-ec", script], env=env, check=False, **options))

    for heading in ["Family", "Formula", "Data", "Placement", "Prior", "Chains", "Seed"]:
        assert facts(output, heading) == facts(shown, heading) != []
    rows, rows_shown = (map(str.split, summary(text).splitlines()[1:]) for text in [output, shown])
    for row, row_shown in zip(rows, rows_shown, strict=True):
        mean, sd = map(float, row[-8:-6])
        assert row[:-8] == row_shown[:-8] != []
        assert mean == pytest.approx(float(row_shown[-8]), abs=0.2 * sd)
    assert len(chains_in(tmp_path / "fit")) == 4
