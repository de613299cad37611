"""The parts of the benchmark that run clmath-sample."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rig import WORKLOADS, Rig, figures_from, row, table
from support.daemon import Daemon, memory_of
from support.posteriors import POSTERIORS, effective_size, read_draws
from support.programs import built

Array = NDArray[np.float64]
SHORT = ("--warmup=500", "--draws=500")


@dataclass(frozen=True)
class Run:
    seconds: float
    reading_seconds: float
    peak_megabytes: float
    draws: dict[str, Array]
    summary: str

    @property
    def least_ess(self) -> float:
        """As the program's table gives it: the bulk's, of the rank-normalised draws."""
        lines = self.summary.split("\n\n")[1].splitlines()[1:]
        return min(float(line.split()[-2].replace(",", "")) for line in lines)

    @property
    def least_plain_ess(self) -> float:
        """Of the means, as NumPyro reckons it, and of all parameters."""
        varying = [v for name, v in self.draws.items() if not name.endswith("__") and v.any()]
        return float(min(map(effective_size, varying)))


def sample(daemon: Daemon, *arguments: object) -> Run:
    with tempfile.TemporaryDirectory() as folder:
        command = [built("clmath-sample"), "--socket", daemon.socket, "--output", folder]
        started, peak = time.monotonic(), 0
        words = list(map(str, [*command, "--seed=1", *arguments]))
        with tempfile.TemporaryFile("w+") as output:
            # The peak that wait4 gives would include this process's, from before the exec.
            process = subprocess.Popen(words, stdout=output)
            while process.poll() is None:
                peak = max(peak, memory_of(process.pid, "VmHWM"))
                time.sleep(0.005)
            seconds = time.monotonic() - started
            if process.returncode:
                sys.exit(f"clmath-sample ended with the status {process.returncode}")
            output.seek(0)
            summary = output.read()
        reading = sum(map(float, re.findall(r"(\S+) s to read", summary)))
        return Run(seconds, reading, peak / 2**20, read_draws(folder), summary)


def write_csv(path: Path, columns: dict[str, Array], copies: int = 1) -> None:
    np.savetxt(path, np.column_stack(list(columns.values())), "%.6g", ",")
    rows = path.read_bytes()
    with path.open("wb") as file:
        file.writelines([",".join(columns).encode() + b"\n", *[rows] * copies])


def against_numpyro(rig: Rig) -> None:
    """On data drawn as the peer's are, with a daemon that has compiled nothing."""
    rows, columns = WORKLOADS["large"]
    x = rig.rng.uniform(-1, 1, (rows, columns))
    y = 1.0 * (rig.rng.logistic(x @ rig.rng.normal(0, 0.2, columns)) > 0)
    model = ["--family=bernoulli_logit", "--prior=beta=normal(0,2.5)"]
    with tempfile.TemporaryDirectory() as folder:
        daemon = Daemon(
            *rig.flags,
            env={"CUDA_CACHE_DISABLE": 1, "POCL_CACHE_DIR": folder, "XDG_CACHE_HOME": folder},
        )
        try:
            client, started = daemon.connect(), time.monotonic()
            client.upload("x", x)
            client.upload("y", y)
            uploading = time.monotonic() - started
            ours = sample(daemon, *model, "--x=x", "--y=y", *SHORT)

            path, part = Path(folder) / "large.csv", slice(rows // 16)
            write_csv(path, {"y": y[part]} | {f"x{k}": x[part, k] for k in range(columns)}, 16)
            reading = sample(daemon, *model, "--data", path, "--formula=y ~ .", *SHORT)
            megabytes = path.stat().st_size / 1e6
        finally:
            daemon.close()

    table("On large, 4 chains of 500 + 500", "Seconds", "Smallest ESS", "ESS a second")
    results = {"clmath-sample": (ours.seconds, ours.least_plain_ess)}
    if peer := shutil.which("jax_peer.py", os.R_OK):
        theirs = figures_from([sys.executable, peer, "nuts"])[-1]
        results["NumPyro"] = (theirs["seconds"], theirs["min_ess"])
    for name, (seconds, ess) in results.items():
        row(name, f"{seconds:.1f}", f"{ess:,.0f}", f"{ess / seconds:,.0f}")
    print(f"\nUploading from NumPy took {uploading:.2f} s. Reading and uploading", end=" ")
    print(f"{megabytes:,.0f} MB of CSV took {reading.reading_seconds:.1f} s.")


def efficiency(rig: Rig) -> None:
    table("Smallest bulk ESS per 1,000 gradients", "clmath-sample", "CmdStan", "Ratio")
    ratios = []
    for name, reference in POSTERIORS.items():
        if "leapfrog_steps" not in reference["posterior"]:
            continue
        run = sample(rig.daemon, *reference.arguments(), "--warmup=1000", "--draws=2500")
        reference.check(run.draws)
        ours = 1000 * run.least_ess / run.draws["n_leapfrog__"].sum()
        least = min(entry["ess_bulk"] for entry in reference.parameters.values())
        theirs = 1000 * least / reference["posterior"]["leapfrog_steps"]
        ratios.append(ours / theirs)
        row(f"`{name}`", f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.1f}")
    row("Geometric mean", "", "", f"{np.exp(np.mean(np.log(ratios))):.1f}")


def levels(rig: Rig) -> None:
    headings = ["Seconds", "Gradients a draw", "Smallest ESS", "Divergences", "Peak memory, MB"]
    table("`y ~ a + (1 | g)`, 4 chains of 500 + 500", *headings)
    for rows, count in [(50_000, 50), (5_000_000, 50), (15_000, 5_000)]:
        a, g = rig.rng.standard_normal(rows), rig.rng.integers(count, size=rows)
        y = 1.0 * (rig.rng.logistic(a + rig.rng.standard_normal(count)[g]) > 0)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "levels.csv"
            write_csv(path, {"y": y, "a": a, "g": 1.0 * g})
            model = ["--family=bernoulli_logit", "--data", path, "--formula=y ~ a + (1 | g)"]
            run = sample(rig.daemon, *model, *SHORT)
        row(
            f"{rows:,} rows in {count:,} levels",
            f"{run.seconds:.1f}",
            f"{run.draws['n_leapfrog__'].mean():.1f}",
            f"{run.least_plain_ess:,.0f}",
            f"{run.draws['divergent__'].sum():.0f}",
            f"{run.peak_megabytes:.1f}",
        )
