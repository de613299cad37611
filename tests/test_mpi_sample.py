"""clmath-sample under mpirun."""

import itertools
import json
import os
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from support.daemon import wait_until
from support.posteriors import POSTERIORS, read_draws
from support.programs import ROOT, built, environment, run
from support.ranks import MPIRUN, finish, launch, needs_mpi
from support.text import assert_mentions

pytestmark = needs_mpi

BRIEF = ["--warmup", 100, "--draws", 50, "--chains", 2, "--seed", 1]
LONG = ["--warmup", 100, "--draws", 1_000_000, "--chains", 2]


@pytest.fixture
def daemons(shared_daemon):
    return [shared_daemon("--placement", "host", env={"RANK": rank}) for rank in range(3)]


@pytest.fixture
def output(tmp_path):
    counter = itertools.count()
    return lambda: tmp_path / f"fit{next(counter)}"


def start(daemons, *arguments, own=None):
    """`own` has further arguments for some of the ranks."""
    program = built("clmath-sample")
    return launch(
        *(
            [program, "--socket", daemon.socket, *arguments, *(own or {}).get(rank, [])]
            for rank, daemon in enumerate(daemons)
        )
    )


def fit(daemons, *arguments, **options):
    finished = finish(start(daemons, *arguments, **options))
    assert finished.returncode == 0, finished.stderr
    return finished.stdout


def complaint(finished, status=1):
    """Our one line among those of mpirun."""
    assert finished.returncode != 0 if status is None else finished.returncode == status
    (line,) = [line for line in finished.stderr.splitlines() if line.startswith("clmath-sample:")]
    return line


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
def test_a_reference_posterior_is_reached(daemons, output, name, ranks):
    folder, reference = output(), POSTERIORS[name]
    settings = ["--warmup", 300, "--draws", 1000, "--seed", 1, "--output", folder]
    fit(daemons[:ranks], *reference.arguments(), *settings)
    reference.check(read_draws(folder))
    assert_freed(daemons)


@pytest.mark.parametrize(
    "model",
    [
        [
            "normal_id",
            "y ~ a * region + offset(o) + (1 | region:shop) + (0 + a | shop)",
            "--weights",
            "w",
        ],
        ["categorical_logit", "class ~ a + (1 | shop)"],
    ],
    ids=lambda model: model[0],
)
def test_ranks_agree_on_levels_scales_and_priors_as_one_file_would(daemons, files, output, model):
    family, formula, *more = model
    arguments = ["--family", family, "--formula", formula, *more, *BRIEF]
    whole, parts = files
    folders = [output() for _ in range(4)]
    alone = run(
        "clmath-sample",
        "--socket",
        daemons[0].socket,
        "--data",
        whole,
        *arguments,
        "--output",
        folders[0],
    )
    for folder, data in zip(folders[1:], [whole, parts, parts], strict=True):
        stdout = fit(daemons, "--data", data, *arguments, "--output", folder)
        assert description(stdout) == description(alone.stdout)
        assert stdout.count("Saved in") == 1

    one, shared, split, again = map(read_draws, folders)
    names = [json.loads(next(folder.glob("names*.json")).read_text()) for folder in folders]
    assert all(each == names[0] for each in names)
    for name in (name for name in one if not np.isnan(one[name]).all()):  # u's padding
        assert np.array_equal(split[name], again[name]), "the same seed gives the same draws"
        if name.startswith(("alpha", "beta", "u.")):
            for draws in (shared, split):
                assert abs(draws[name].mean() - one[name].mean()) <= 1.5 * one[name].std(), name


def test_resident_parts_need_not_have_every_class(daemons, rng):
    for daemon, classes in zip(daemons, [2, 0, 3], strict=True):
        client = daemon.connect()
        client.put("x", rng.standard_normal((30 * classes, 2)))
        client.put("y", 1 + np.arange(30 * classes) % max(classes, 1))
    model = ["--family", "ordered_logistic", "--x", "x", "--y", "y", *BRIEF]
    assert_mentions(fit(daemons, *model), 150, "cuts.2")
    assert_mentions(complaint(finish(start([daemons[0]] * 2, *model))), "rank 1", "same rows")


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
    assert_mentions(fit(daemons[1:], "--model", "m", *BRIEF), 300)
    name_parts("y ~ a + (1 | region)")
    assert_mentions(
        complaint(finish(start(daemons[1:], "--model", "m"))), "rank 1", "rank 0", "west"
    )


def test_a_model_too_large_for_one_daemon_runs_on_three(start_daemon, tmp_path, rng):
    x = rng.standard_normal((60_000, 3)).round(2)
    y = (x @ [1, 2, 3] + rng.standard_normal(len(x))).round(2)
    data = write(tmp_path / "large.csv", "yabc", np.column_stack([y, x]))
    daemons = [start_daemon("--memory-limit", "1200K") for _ in range(3)]
    model = ["--family", "normal_id", "--data", data, "--formula", "y ~ .", *BRIEF]
    assert_mentions(complaint(finish(start(daemons[:1], *model))), "memory")
    fit(daemons, *model, "--output", tmp_path / "fit")
    draws = read_draws(tmp_path / "fit")
    np.testing.assert_allclose([draws[f"beta.{k}"].mean() for k in (1, 2, 3)], [1, 2, 3], atol=0.02)


@pytest.mark.parametrize(
    ("rows", "more", "facts"),
    [
        (["y,a", "1,2", "3,NA"], [], ["rank 1", "part1.csv", "line 3", "NA"]),
        (["y,a", "1,2", "-3,4"], [], ["rank 1", "part1.csv", "line 3", "-3"]),
        (["y,a", "1,two"], [], ["rank 1", "line 2", "two", "rank 0"]),
        (["y,b", "1,2"], [], ["rank 1", "b", "a", "rank 0"]),
        (None, [], ["rank 1", "part1.csv", "No such file"]),
        (["y,a"], ["--prior", "beta=flat"], ["rank 1", "beta=flat"]),
        (["y,a"], ["--socket", "/nonexistent/clmath.sock"], ["rank 1", "/nonexistent/clmath.sock"]),
    ],
    ids=["missing", "out of range", "text", "other columns", "no file", "other prior", "no daemon"],
)
def test_a_fault_on_one_rank_ends_all_with_its_name(daemons, tmp_path, rows, more, facts):
    for rank, lines in enumerate([["y,a", "0,1", "2,3"], rows, ["y,a", "4,5"]]):
        if lines:
            (tmp_path / f"part{rank}.csv").write_text("\n".join(lines))
    model = ["--family", "poisson_log", "--data", tmp_path / "part{rank}.csv", "--formula", "y ~ ."]
    sockets = {rank: ["--socket", daemon.socket] for rank, daemon in enumerate(daemons)}
    own = sockets | {1: more if "--socket" in more else sockets[1] + more}
    finished = finish(launch(*([built("clmath-sample"), *model, *own[rank]] for rank in range(3))))
    line = complaint(finished)
    assert_mentions(line, *facts)
    assert "part0" not in line
    assert_freed(daemons)


def test_a_class_that_is_not_listed_is_shown_where_it_is(daemons, files):
    model = ["--family", "ordered_logistic", "--formula", "class ~ a", "--levels", "b,c"]
    line = complaint(finish(start(daemons, "--data", files[1], *model)))
    assert_mentions(line, "rank 2", "part2.csv", "line 162")


def test_usage_and_help_are_printed_once(daemons):
    assert_mentions(
        complaint(finish(start(daemons, "--model", "m", own={2: ["--colour"]})), 2), "--colour"
    )
    assert fit(daemons, "--version").count("\n") == 1


def pid_of_rank(job, rank):
    children = Path(f"/proc/{job.pid}/task").glob("*/children")
    for pid in " ".join(path.read_text() for path in children).split():
        if f"PMIX_RANK={rank}" in Path(f"/proc/{pid}/environ").read_text().split("\0"):
            return int(pid)
    raise AssertionError(f"there is no rank {rank}")


@pytest.mark.parametrize("victim", ["daemon", "rank", "first rank"])
def test_a_death_ends_the_job_and_leaves_the_draws_so_far(
    daemons, start_daemon, files, output, victim
):
    daemons[2], folder = start_daemon("--placement", "host"), output()
    model = ["--family", "normal_id", "--data", files[0], "--formula", "y ~ a"]
    job = start(daemons, *model, *LONG, "--output", folder)
    try:
        wait_until(
            lambda: sum(p.stat().st_size > 9000 for p in folder.glob("*.csv")) == 2,
            "there are draws",
        )
        if victim == "daemon":
            daemons[2].kill()
        else:
            os.kill(pid_of_rank(job, 2 if victim == "rank" else 0), signal.SIGKILL)
    finally:
        finished = finish(job)

    assert_freed(daemons)
    if victim == "first rank":
        assert finished.returncode != 0
        assert re.search(r"rank 0\b", finished.stderr)
        for path in folder.glob("*.csv"):
            assert (
                len({line.count(",") for line in path.read_text().splitlines() if line[:1] != "#"})
                == 1
            )
    else:
        assert_mentions(complaint(finished, 1 if victim == "daemon" else None), "rank 2")
        assert np.isfinite(read_draws(folder)["beta.1"]).all()


def test_without_a_launcher_no_mpi_runtime_starts(daemons, files):
    """MPI_Init would fail with this setting."""
    model = ["--family", "normal_id", "--data", files[0], "--formula", "y ~ a", *BRIEF]
    env = {"OMPI_MCA_pml": "none-such"}
    assert run("clmath-sample", "--socket", daemons[0].socket, *model, env=env).returncode == 0
    assert run("clmath-sample", "--version", env=env | {"PMI_RANK": 0}).returncode != 0


def test_the_slurm_script_runs_where_srun_starts_two_tasks(files, tmp_path):
    (tmp_path / "srun").write_text(f'#!/bin/sh\nshift 2\nexec {" ".join(MPIRUN)} -n 2 "$@"\n')
    (tmp_path / "srun").chmod(0o755)
    folders = [tmp_path, *(built(n).parent for n in ("clmathd", "clmath-ctl", "clmath-sample"))]
    env = {
        "PATH": ":".join([*map(str, folders), os.environ["PATH"]]),
        "LSAN_OPTIONS": "detect_leaks=0",
    }
    model = [
        "--family",
        "normal_id",
        "--data",
        files[0],
        "--formula",
        "y ~ a",
        "--placement",
        "host",
    ]
    command = [ROOT / "examples" / "slurm.sh", *map(str, model + BRIEF)]
    finished = subprocess.run(
        command, env=environment(env), capture_output=True, text=True, timeout=120
    )
    assert finished.returncode == 0, finished.stderr
    assert re.search(r"Ranks\s+2", finished.stdout)
