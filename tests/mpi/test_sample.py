"""clmath-sample under mpirun."""

import contextlib
import itertools
import os
import re
import signal
import subprocess
from types import SimpleNamespace

import numpy as np
import pytest

from support.daemon import wait_until
from support.posteriors import POSTERIORS, flat_regression, read_draws
from support.programs import PATIENCE, ROOT, built, environment, run
from support.ranks import (
    MPIRUN,
    children_of,
    finish,
    launch,
    needs_mpi,
    pid_of_rank,
    telling_status,
)
from support.text import assert_fails, assert_mentions

pytestmark = needs_mpi

# Too short for rounding to drive the draws of one seed apart.
GLIMPSE = ["--warmup", 0, "--draws", 3, "--chains", 2, "--max-depth", 2, "--seed", 1]
LONG = ["--warmup", 100, "--draws", 1_000_000, "--chains", 2]


@pytest.fixture
def daemons(shared_daemon):
    return [shared_daemon("--placement", "host", env={"RANK": rank}) for rank in range(3)]


@pytest.fixture
def output(tmp_path):
    counter = itertools.count()
    return lambda: tmp_path / f"fit{next(counter)}"


def commands(daemons, *arguments, own=None):
    """`own` has further arguments for some of the ranks."""
    return [
        [built("clmath-sample"), "--socket", daemon.socket, *arguments, *(own or {}).get(rank, [])]
        for rank, daemon in enumerate(daemons)
    ]


def fit(daemons, *arguments, **options):
    finished = finish(launch(*commands(daemons, *arguments, **options)))
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def complaint(finished):
    """Our one line among those of mpirun."""
    (line,) = [line for line in finished.stderr.splitlines() if line.startswith("clmath-sample:")]
    return line


def refusal(daemons, *arguments, status=1, **options):
    finished = finish(launch(*map(telling_status, commands(daemons, *arguments, **options))))
    assert finished.stderr.count(f"exit status {status}\n") == len(daemons), finished.stderr
    return complaint(finished)


def assert_freed(daemons):
    for client in (daemon.connect() for daemon in daemons if daemon.running):
        for name in ("models", "matrices", "memory_used", "host_memory_used"):
            wait_until(lambda: client.stat(name) == 0, f"{name} is 0")  # noqa: B023


def write(path, header, rows):
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in [header, *rows]))
    return path


@pytest.fixture
def table(rng):
    """Sorted, so that runs of rows lack levels and classes."""
    n = 300
    region, shop = np.sort(rng.choice(["east", "north", "west"], n))[::-1], rng.integers(1, 12, n)
    a = rng.normal(np.linspace(5, 50, n), 3).round(3)
    return {
        "y": (0.1 * a + rng.normal(0, 1, 12)[shop] + rng.standard_normal(n)).round(3),
        "class": ["c", "b"] * 100 + ["a", "b"] * 50,
        "a": a,
        "region": region,
        "shop": shop,
        "w": rng.uniform(0.5, 2, n).round(2),
        "n": shop + rng.integers(0, 9, n),
        "o": rng.normal(0, 0.1, n).round(2),
    }


@pytest.fixture
def files(table, tmp_path):
    rows = list(zip(*table.values(), strict=True))
    for rank, part in enumerate([[], rows[:40], rows[40:]]):
        write(tmp_path / f"part{rank}.csv", table, part)
    return write(tmp_path / "all.csv", table, rows), tmp_path / "part{rank}.csv"


def description(stdout):
    """What is printed before sampling, but for what has to differ."""
    lines = stdout.partition("\nTime")[0].splitlines()
    return [line for line in lines if not line.startswith("Ranks")]


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "ranks"),
    [("randhie_hierarchical", 3), ("wells_bernoulli", 1), ("anes96_ordered", 2)]
    + [pytest.param(name, 3, marks=pytest.mark.exhaustive) for name in POSTERIORS],
)
@pytest.mark.slow
def test_a_reference_posterior_is_reached(daemons, output, name, ranks):
    folder, reference = output(), POSTERIORS[name]
    # A full batch gives the most draws for each exchange.
    settings = ["--chains", 8, "--warmup", 150, "--draws", 500, "--seed", 1, "--output", folder]
    fit(daemons[:ranks], *reference.arguments(), *settings)
    reference.check(read_draws(folder))
    assert_freed(daemons)


def assert_same_fit(daemons, output, whole, others, *arguments):
    """Returns the draws of the ranks, for each of the other ways to give the data."""
    folder, arguments = output(), [*arguments, *GLIMPSE, "--output"]
    alone = run("clmath-sample", "--socket", daemons[0].socket, "--data", whole, *arguments, folder)
    assert alone.returncode == 0, alone.stderr
    expected, names = read_draws(folder), next(folder.glob("names*.json")).read_text()
    found = []
    for data in others:
        folder = output()
        stdout = fit(daemons, "--data", data, *arguments, folder)
        assert description(stdout) == description(alone.stdout)
        assert stdout.count("Saved in") == 1
        assert next(folder.glob("names*.json")).read_text() == names
        found.append(read_draws(folder))
        for name, values in expected.items():  # the search for the mode magnifies rounding
            np.testing.assert_allclose(found[-1][name], values, rtol=0, atol=1e-4, err_msg=name)
    return found


def test_one_file_or_a_file_for_each_rank_gives_the_fit_of_one_process(daemons, files, output):
    formula = "y ~ a * region + offset(o) + (0 + a | region:shop)"
    model = ["--family", "normal_id", "--formula", formula, "--weights", "w"]
    whole, parts = files
    _, split, again = assert_same_fit(daemons, output, whole, [whole, parts, parts], *model)
    np.testing.assert_equal(split, again, "the same seed gives the same draws")


def test_ranks_that_lack_some_of_a_factors_levels_code_it_alike(daemons, table, tmp_path, output):
    rows = sorted(zip(table["shop"], table["y"], table["o"], table["a"], strict=True))
    for name, part in {"all": rows, 0: rows[200:], 1: [], 2: rows[:200]}.items():
        write(tmp_path / f"{name}.csv", ["shop", "y", "o", "a"], part)
    model = ["--family", "normal_id", "--formula", "y ~ factor(shop) * o + a"]
    assert_same_fit(daemons, output, tmp_path / "all.csv", [tmp_path / "{rank}.csv"], *model)


@pytest.mark.parametrize(
    "model",
    [
        ["categorical_logit", "class ~ a + (1 | shop)"],
        ["ordered_logistic", "class ~ region", "--levels", "c,b,a"],
        ["binomial_logit", "shop ~ a + (1 | region)", "--trials", "n"],
        [
            "normal_id",
            "y | trunc(ub = 99) ~ a + region",
            "--formula",
            "sigma ~ 0 + region + (1 | shop)",
        ],
    ],
    ids=lambda model: model[0],
)
def test_ranks_agree_on_classes_trials_and_predictors(daemons, files, output, model):
    family, formula, *more = model
    arguments = ["--family", family, "--formula", formula, *more]
    assert_same_fit(daemons, output, files[0], [files[1]], *arguments)


def test_ranks_need_the_same_definition_and_formulas(daemons, files, output, tmp_path):
    texts = {"same": "lp = -w * (y - eta)^2", "other": "lp = -w * (y - eta)^4"}
    for name, text in texts.items():
        (tmp_path / name).write_text(f"data real w\n{text}\n")
    same, other = (["--family-file", tmp_path / name] for name in texts)
    assert_same_fit(daemons, output, files[0], [files[1]], *same, "--formula", "y ~ a")
    model = ["--data", files[0], "--formula", "y ~ a"]
    line = refusal(daemons[:2], *model, own={0: same, 1: other})
    assert_mentions(line, "rank 1", "--family-file", "^4")
    own = {0: ["--formula=sigma ~ a"], 1: ["--formula=sigma ~ w"]}
    assert_mentions(refusal(daemons[:2], "--family=normal_id", *model, own=own), "sigma ~ w")


@pytest.mark.parametrize("name", ["whole.csv", "part{rank}.csv"])
def test_dropped_rows_count_once_and_take_their_levels_along(daemons, tmp_path, name):
    parts = [["1,TRUE,u", "NA,TRUE,x", "4,TRUE,v"], [",,y"], ["2,FALSE,v", "7,NA,z", "3,TRUE,u"]]
    for rank, rows in enumerate(parts):
        (tmp_path / f"part{rank}.csv").write_text("\n".join(["y,a,g", *rows]))
    rows = [row for part in parts for row in part]
    (tmp_path / "whole.csv").write_text("\n".join(["y,a,g", *rows]))
    model = ["--family", "normal_id", "--data", tmp_path / name, "--formula", "y ~ a + (1 | g)"]
    finished = finish(launch(*commands(daemons, *model, "--drop-incomplete", *GLIMPSE)))
    assert finished.returncode == 0, finished.stderr
    assert finished.stderr.count("Dropped 3 of 7 rows for missing values: 2 in 'y', 2 in 'a'.") == 1
    assert_mentions(finished.stdout, "4 rows", "2 levels", "a = FALSE")


def test_a_part_without_decimals_has_no_say_in_the_decimal_mark(daemons, output, tmp_path):
    parts = [["1;2", "4;10"], ["2;0.5", "3;2.0", "5;10"]]
    for name, rows in {"all": parts[0] + parts[1], **dict(enumerate(parts))}.items():
        (tmp_path / f"{name}.csv").write_text("\n".join(["y;dose", *rows]))
    model = ["--family", "poisson_log", "--formula", "y ~ factor(dose)"]
    assert_same_fit(daemons[:2], output, tmp_path / "all.csv", [tmp_path / "{rank}.csv"], *model)


@pytest.mark.parametrize("word", ["{rank}", "{local_rank}"])
def test_a_file_that_no_rank_reads_is_pointed_out(daemons, files, word):
    data = str(files[1]).replace("{rank}", word)
    model = ["--family", "normal_id", "--data", data, "--formula", "y ~ a", *GLIMPSE]
    assert_mentions(finish(launch(*commands(daemons[:2], *model))).stderr, "part2.csv")


def test_ranks_that_share_a_file_must_read_the_same_rows(daemons, tmp_path):
    data = write(tmp_path / "numbers.csv", [1, 2], [(3, 4), (5, 6), (7, 8)])
    model = ["--family", "poisson_log", "--data", data, "--formula", "`1` ~ 1"]
    line = refusal(daemons[:2], *model, own={0: ["--header", "none"], 1: ["--header", 1]})
    assert_mentions(line, "rank 1", "rank 0")


def test_resident_parts_need_not_have_every_class(daemons, rng):
    for daemon, classes in zip(daemons, [2, 0, 3], strict=True):
        client = daemon.connect()
        client.put("x", rng.standard_normal((30 * classes, 2)))
        client.put("y", 1 + np.arange(30 * classes) % max(classes, 1))
    model = ["--family", "ordered_logistic", "--x", "x", "--y", "y", *GLIMPSE]
    assert_mentions(fit(daemons, *model), 150, "cuts.2")
    assert_mentions(refusal([daemons[0]] * 2, *model), "rank 1", "same rows")


def test_named_parts_must_have_the_same_levels(daemons, files, tmp_path):
    def name_parts(formula):
        for rank in (1, 2):
            model = [
                "--family",
                "normal_id",
                "--data",
                tmp_path / f"part{rank}.csv",
                "--formula",
                formula,
            ]
            named = run(
                "clmath-ctl", "--socket", daemons[rank].socket, "model", "m", "--replace", *model
            )
            assert named.returncode == 0, named.stderr

    name_parts("y ~ a")
    assert_mentions(fit(daemons[1:], "--model", "m", *GLIMPSE), 300)
    name_parts("y ~ a + (1 | region)")
    assert_mentions(refusal(daemons[1:], "--model", "m"), "rank 1", "rank 0", "west")


def test_a_model_too_large_for_one_daemon_runs_on_three(start_daemon, tmp_path, rng):
    x = rng.standard_normal((60_000, 3)).round(2)
    y = (x @ [1, 2, 3] + rng.standard_normal(len(x))).round(2)
    data = write(tmp_path / "large.csv", "yabc", np.column_stack([y, x]))
    daemons = [start_daemon("--memory-limit", "1200K") for _ in range(3)]
    model = ["--family", "normal_id", "--data", data, "--formula", "y ~ .", *GLIMPSE]
    assert_mentions(refusal(daemons[:1], *model), "memory")
    fit(daemons, *model, "--output", tmp_path / "fit")
    draws = read_draws(tmp_path / "fit")
    np.testing.assert_allclose([draws[f"beta.{k}"].mean() for k in (1, 2, 3)], [1, 2, 3], atol=0.02)


FAULTS = {
    "missing": (["y,a", "1,2", "3,NA"], [], ["part1.csv", "line 3", "NA"]),
    "out of range": (["y,a", "1,2", "-3,4"], [], ["part1.csv", "line 3", "-3"]),
    "text": (["y,a", "1,two"], [], ["line 2", "two", "rank 0"]),
    "other columns": (["y,b", "1,2"], [], ["b", "a", "rank 0"]),
    "other mark": (["y;a", "1;2,500"], [], ["part1.csv", "decimal", "rank 0"]),
    "copy": (["y,a", "0,1.5", "2,3"], [], ["part1.csv", "twice", "rank 0"]),
    "no file": (None, [], ["part1.csv", "No such file"]),
    "other prior": (["y,a"], ["--prior", "beta=flat"], ["beta=flat"]),
    "only help": (["y,a"], ["--help"], ["--help"]),
}


@pytest.mark.parametrize(("rows", "more", "facts"), FAULTS.values(), ids=FAULTS)
def test_a_fault_on_one_rank_ends_all_with_its_name(daemons, tmp_path, rows, more, facts):
    for rank, lines in enumerate([["y,a", "0,1.5", "2,3"], rows, ["y,a", "4,5"]]):
        if lines:
            (tmp_path / f"part{rank}.csv").write_text("\n".join(lines))
    model = ["--family", "poisson_log", "--data", tmp_path / "part{rank}.csv", "--formula", "y ~ ."]
    line = refusal(daemons, *model, own={1: more})
    assert_mentions(line, "rank 1", *facts)
    assert "part0" not in line
    assert_freed(daemons)


def test_a_missing_daemon_ends_all_with_its_rank(daemons, files, socket_folder):
    daemons[1] = SimpleNamespace(socket=socket_folder / "none.sock", running=False)
    line = refusal(daemons, "--family", "normal_id", "--data", files[0], "--formula", "y ~ a")
    assert_mentions(line, "rank 1", "none.sock")
    assert_freed(daemons)


def test_a_class_that_is_not_listed_is_shown_where_it_is(daemons, files):
    model = ["--family", "ordered_logistic", "--formula", "class ~ a", "--levels", "b,c"]
    line = refusal(daemons, "--data", files[1], *model)
    assert_mentions(line, "rank 2", "part2.csv", "line 162")


def test_usage_and_help_are_printed_once(daemons):
    assert_mentions(refusal(daemons, "--model", "m", own={2: ["--colour"]}, status=2), "--colour")
    assert fit(daemons, "--version").count("\n") == 1


@contextlib.contextmanager
def sampling(daemons, data, folder, *more):
    """A job that has some draws. It has to have been ended when the block is left."""
    model = ["--family", "normal_id", "--data", data, "--formula", "y ~ a", *more]
    job = launch(*commands(daemons, *model, *LONG, "--output", folder))
    try:
        wait_for_draws(folder, 9000)
        yield job
    except BaseException:
        job.terminate()
        raise
    finally:
        job.finished = finish(job)
    assert job.returncode != 0
    assert_freed(daemons)


def wait_for_draws(folder, size):
    def have_grown():
        return sum(path.stat().st_size > size for path in folder.glob("*.csv")) == 2

    wait_until(have_grown, "there are draws")


def assert_saved(folder):
    assert np.isfinite(read_draws(folder)["beta.1"]).all()


def test_a_dead_daemon_ends_the_job_and_leaves_the_draws(daemons, start_daemon, files, output):
    daemons[2], folder = start_daemon("--placement", "host"), output()
    with sampling(daemons, files[0], folder) as job:
        daemons[2].kill()
    assert job.returncode == 1
    assert_mentions(complaint(job.finished), "rank 2")
    assert_saved(folder)


def test_a_killed_rank_ends_the_job_and_leaves_the_draws(daemons, files, output):
    folder = output()
    with sampling(daemons, files[0], folder) as job:
        os.kill(pid_of_rank(job, 2), signal.SIGKILL)
    assert_mentions(complaint(job.finished), "rank 2")
    assert_saved(folder)


def test_killing_the_first_rank_leaves_whole_rows(daemons, files, output):
    folder = output()
    with sampling(daemons, files[0], folder) as job:
        os.kill(pid_of_rank(job, 0), signal.SIGKILL)
    assert re.search(r"rank 0\b", job.finished.stderr)
    for path in folder.glob("*.csv"):
        rows = [line for line in path.read_text().splitlines() if line[:1] != "#"]
        assert len({row.count(",") for row in rows}) == 1


def test_a_job_outlasts_a_restart_and_keeps_its_draws_at_ctrl_c(
    daemons, start_daemon, files, output, socket_folder
):
    socket, folder = socket_folder / "restarts.sock", output()
    flags = ["--placement", "host", "--socket", socket]
    daemons[1:] = [start_daemon(*flags, socket=socket)]
    with sampling(daemons, files[0], folder, "--wait-for-restart", 60) as job:
        daemons[1].kill()
        size = max(path.stat().st_size for path in folder.glob("*.csv"))
        daemons[1] = start_daemon(*flags, socket=socket)
        wait_for_draws(folder, size + 20_000)
        job.send_signal(signal.SIGINT)
    assert_mentions(complaint(job.finished), "interrupted")
    assert_saved(folder)


@pytest.mark.pocl
@pytest.mark.cold
def test_other_bits_on_any_rank_are_told_of(daemons, start_daemon, files, output, socket_folder):
    socket, folder = socket_folder / "restarts.sock", output()
    daemons[1:] = [start_daemon("--socket", socket, socket=socket)]
    with sampling(daemons, files[0], folder, "--wait-for-restart", 60) as job:
        daemons[1].kill()
        daemons[1] = start_daemon("--socket", socket, "--skeleton", "gpu", socket=socket)
        saved = folder / "clmath-warnings.txt"
        wait_until(lambda: saved.exists() and "other bits" in saved.read_text(), "it is saved", 60)
        job.send_signal(signal.SIGINT)
    assert job.finished.stderr.count("clmathd of rank 1 was lost") == 1


def test_slurms_tasks_fit_only_if_mpi_joins_them(daemons, files):
    model = ["--family", "normal_id", "--data", files[0], "--formula", "y ~ a", *GLIMPSE]
    env = {"SLURM_STEP_NUM_TASKS": 2}
    assert finish(launch(*commands(daemons[:2], *model), env=env)).returncode == 0
    alone = finish(launch(*map(telling_status, commands(daemons[:1], *model)), env=env))
    assert_mentions(complaint(alone), "Slurm", "--mpi=pmix")


def test_without_a_launcher_no_mpi_runtime_starts(daemons, files):
    """MPI_Init would fail with this setting."""
    model = ["--family", "normal_id", "--data", files[0], "--formula", "y ~ a", *GLIMPSE]
    env = {"OMPI_MCA_pml": "none-such"}
    assert run("clmath-sample", "--socket", daemons[0].socket, *model, env=env).returncode == 0
    assert run("clmath-sample", "--version", env=env | {"PMI_RANK": 0}).returncode != 0


def test_the_launcher_of_another_mpi_is_refused():
    settings = {
        f"OMPI_MCA_{MPIRUN[i + 1]}": MPIRUN[i + 2]
        for i, word in enumerate(MPIRUN)
        if word == "--mca"
    }
    env = settings | {"PMI_RANK": 0, "PMI_SIZE": 2, "LSAN_OPTIONS": "detect_leaks=0"}
    assert_fails(run("clmath-sample", "--version", env=env), 1, "launcher")


@pytest.fixture
def sbatch(files, tmp_path, socket_folder):
    def start(srun, *settings):
        (tmp_path / "srun").write_text(f'#!/bin/sh\nshift 2\nexec {srun} "$@"\n')
        (tmp_path / "srun").chmod(0o755)
        folders = [built(name).parent for name in ("clmathd", "clmath-ctl", "clmath-sample")]
        path = ":".join(map(str, [tmp_path, *folders, os.environ["PATH"]]))
        env = environment({"PATH": path, "TMPDIR": socket_folder, "LSAN_OPTIONS": "detect_leaks=0"})
        model = ["--family", "normal_id", "--data", files[0], "--formula", "y ~ a"]
        command = [ROOT / "examples" / "slurm.sh", *model, "--placement", "host", *settings]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(list(map(str, command)), env=env, **pipes)

    yield start
    assert not any(socket_folder.glob("tmp.*")), "the tasks remove their folders"


def test_the_slurm_script_runs_where_srun_starts_two_tasks(sbatch):
    finished = finish(sbatch(" ".join([*MPIRUN, "-n 2"]), *GLIMPSE))
    assert finished.returncode == 0, finished.stderr
    assert re.search(r"Ranks\s+2", finished.stdout)


def test_a_cancelled_slurm_task_lasts_until_the_draws_are_saved(sbatch, output):
    folder = output()
    task = sbatch("", *LONG, "--output", folder)
    try:
        wait_for_draws(folder, 9000)
    finally:
        for pid in [task.pid, *children_of(task)]:
            with contextlib.suppress(ProcessLookupError):  # an earlier signal has ended it
                os.kill(pid, signal.SIGTERM)
    task.wait(PATIENCE)
    assert (folder / "summary.svg").exists()
    finish(task)


def test_default_priors_know_the_columns_of_all_ranks_together(daemons, output, tmp_path, rng):
    """Each rank has one arm, so its own columns are aliased. All ranks' together are not."""
    year, arm = np.tile(np.arange(2010, 2025), 4), np.repeat([0, 1], 30)
    y = (year - 2017) * (1 - 2 * arm) + rng.standard_normal(60)
    rows = list(zip(y, year, arm, 2 * arm, strict=True))
    for rank in range(2):
        write(tmp_path / f"part{rank}.csv", ["y", "year", "arm", "twice"], rows[30 * rank :][:30])
    model = ["--family", "normal_id", "--data", tmp_path / "part{rank}.csv", "--formula"]
    folder = output()
    settings = ["--chains", 8, "--warmup", 100, "--draws", 300, "--seed", 1, "--output", folder]
    assert "aliased" not in fit(daemons[:2], *model, "y ~ year*arm", *settings)
    flat_regression(y, np.column_stack([year, arm, year * arm])).check(read_draws(folder))
    assert fit(daemons[:2], *model, "y ~ year + arm + twice", *GLIMPSE).count("(aliased)") == 2
