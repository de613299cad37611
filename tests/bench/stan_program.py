"""Samples one logistic regression in Stan, through clmath and through Stan's own OpenCL.

`build` needs CmdStan, and clmath-ctl on the PATH. `run` needs only clmathd, clmath-ctl and the two
built programs on the PATH. Both need tests/ on the PYTHONPATH.
"""

import argparse
import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from support.cmdstan import make, own_settings
from support.daemon import wait_until
from support.posteriors import effective_size, read_draws

COLUMNS, CHAINS = 20, 4
PARAMETERS = ["alpha", *(f"beta.{k + 1}" for k in range(COLUMNS))]
# In standard errors. Chance takes one of the 42 comparisons further about once in 3,500 runs.
LARGEST_DIFFERENCE = 4.5


def build_program(cmdstan: Path, name: str, folder: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(shutil.copy(Path(__file__).with_name(f"stan_program_{name}.stan"), scratch))
        if name == "opencl":
            settings = own_settings(cmdstan, source.parent, "main_opencl.o")
            flags = ["STAN_OPENCL=true"]
        else:
            settings = own_settings(cmdstan, source.parent)
            flags = subprocess.check_output(["clmath-ctl", "stan-flags"], text=True).split()
        program = make(cmdstan, source, settings, ["--jobs=2", "O=3", *flags])
        subprocess.run(["strip", program, "-o", folder / program.name], check=True)
    print(f"Built {folder / program.name}", flush=True)


def build(options: argparse.Namespace) -> None:
    options.folder.mkdir(parents=True, exist_ok=True)
    for name in ("clmath", "opencl"):
        build_program(options.cmdstan, name, options.folder)


def write_data(rows: int, folder: Path) -> None:
    """The same numbers as text twice: data.json for Stan, and data.csv for clmath-ctl."""
    rng = np.random.default_rng(1)
    x = rng.standard_normal((rows, COLUMNS)).round(6)
    y = (rng.logistic(0.5 + x @ rng.normal(0, COLUMNS**-0.5, COLUMNS)) > 0).astype(int)
    data = {"N": rows, "K": COLUMNS, "x": x.tolist(), "y": y.tolist()}
    (folder / "data.json").write_text(json.dumps(data))
    header = ",".join(["y", *(f"x{k + 1}" for k in range(COLUMNS))])
    formats = ["%d"] + ["%.6f"] * COLUMNS
    table = np.column_stack([y, x])
    np.savetxt(folder / "data.csv", table, formats, ",", header=header, comments="")


@dataclass(frozen=True)
class Fit:
    """Times are in seconds. The first two are Stan's own, of the slowest chain."""

    sampling: float
    warmup_and_sampling: float
    whole: float
    draws: dict[str, NDArray[np.float64]]


def slowest(output: Path, phase: str) -> float:
    text = "".join(path.read_text() for path in output.glob("*.csv"))
    return max(map(float, re.findall(rf"(\S+) seconds \({phase}\)", text)))


def sample(name: str, data: Path, started: float, options: argparse.Namespace, *more: str) -> Fit:
    """Runs the chains as processes. The first one shows its progress."""
    output = data.parent / name
    output.mkdir()
    command = [f"stan_program_{name}", "sample", f"num_warmup={options.warmup}"]
    command += [f"num_samples={options.draws}", "data", f"file={data}", "random", "seed=1", *more]
    chains = [
        subprocess.Popen(
            [*command, f"id={chain}", "output", f"file={output}/{chain}.csv"],
            stdout=subprocess.PIPE if chain == 1 else subprocess.DEVNULL,
            text=True,
        )
        for chain in range(1, CHAINS + 1)
    ]
    for line in chains[0].stdout or ():
        if line.startswith(("Iteration", "opencl_")):
            print(f"{name}, {time.monotonic() - started:.1f} s: {line}", end="", flush=True)
    statuses = [chain.wait() for chain in chains]
    whole = time.monotonic() - started
    if any(statuses):
        sys.exit(f"the chains of {command[0]} ended with the statuses {statuses}")
    return Fit(slowest(output, "Sampling"), slowest(output, "Total"), whole, read_draws(output))


@contextlib.contextmanager
def daemon(folder: Path, options: argparse.Namespace) -> Iterator[None]:
    socket = folder / "clmath.sock"
    os.environ["CLMATH_SOCKET"] = str(socket)
    place = [f"--platform={options.platform}", f"--device={options.device}"]
    with subprocess.Popen(["clmathd", *place]) as process:
        try:
            wait_until(lambda: socket.exists() or process.poll() is not None, "clmathd listens")
            yield
        finally:
            process.terminate()


def through_clmath(folder: Path, options: argparse.Namespace) -> Fit:
    started, data = time.monotonic(), folder / "outcome.json"
    with daemon(folder, options):
        model = ["--family=bernoulli_logit", f"--data={folder}/data.csv", "--formula=y ~ ."]
        subprocess.check_output(["clmath-ctl", "model", "outcome", *model, f"--stan-data={data}"])
        print(f"clmath, {time.monotonic() - started:.1f} s: the model is bound", flush=True)
        fit = sample("clmath", data, started, options)
        status = json.loads(subprocess.check_output(["clmath-ctl", "status", "--json"]))
    print(f"clmath: {status['chains_per_pass']:.2f} chains a pass on {status['device']}")
    print(f"clmath: {fit.warmup_and_sampling:.2f} s in Stan, {fit.whole:.2f} s in all", flush=True)
    return fit


def through_opencl(folder: Path, options: argparse.Namespace) -> Fit:
    place = [f"platform={options.platform}", f"device={options.device}"]
    return sample("opencl", folder / "data.json", time.monotonic(), options, "opencl", *place)


def difference(ours: NDArray[np.float64], theirs: NDArray[np.float64]) -> float:
    """Between two means of chains by draws, in standard errors."""
    variance = sum(values.var(ddof=1) / effective_size(values) for values in (ours, theirs))
    return float(abs(ours.mean() - theirs.mean()) / np.sqrt(variance))


def largest_difference(ours: Fit, theirs: Fit) -> float:
    """Among the parameters' means and variances."""
    pairs = [(ours.draws[name], theirs.draws[name]) for name in PARAMETERS]
    pairs += [((a - a.mean()) ** 2, (b - b.mean()) ** 2) for a, b in pairs]
    return float(np.max([difference(a, b) for a, b in pairs]))


def figures(fit: Fit) -> dict[str, float]:
    return {
        "Sampling, seconds": fit.sampling,
        "Warm-up and sampling, seconds": fit.warmup_and_sampling,
        "The whole run, with reading the data, seconds": fit.whole,
        "Gradients for each draw": float(fit.draws["n_leapfrog__"].mean()),
        "Smallest ESS": min(effective_size(fit.draws[name]) for name in PARAMETERS),
    }


def run(options: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_data(options.rows, folder)
        ours, theirs = through_clmath(folder, options), through_opencl(folder, options)
    print(f"\n{options.rows:,} x {COLUMNS}, {CHAINS} chains of {options.warmup} + {options.draws}")
    print("\n| | clmath | Stan's OpenCL | Ratio |\n|---|---|---|---|")
    for (label, our), their in zip(figures(ours).items(), figures(theirs).values(), strict=True):
        print(f"| {label} | {our:,.2f} | {their:,.2f} | {their / our:.1f} |")
    largest = largest_difference(ours, theirs)
    print(f"\nThe means and variances differ by at most {largest:.1f} standard errors.")
    if not largest <= LARGEST_DIFFERENCE:
        sys.exit("the two posteriors do not agree")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    steps = parser.add_subparsers(required=True, dest="step")
    builder = steps.add_parser("build", help="compile the two programs")
    builder.add_argument("cmdstan", type=Path, help="CmdStan's folder")
    builder.add_argument("folder", type=Path, help="where the programs go")
    runner = steps.add_parser("run", help="time them, and compare their posteriors")
    defaults = {"rows": 250_000, "warmup": 500, "draws": 500, "platform": 0, "device": 0}
    for name, default in defaults.items():
        runner.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    options = parser.parse_args()
    (build if options.step == "build" else run)(options)


if __name__ == "__main__":
    main()
