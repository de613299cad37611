"""Times clmath-ctl on CSV files of a usual size and of ten times that, with its peak memory."""

import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from rig import WORKLOADS, Rig, row, table
from support.daemon import memory_of
from support.programs import built

TRIALS = 3
BLOCKS = 10  # in a file of the usual size; they are all alike

Values = NDArray[np.float64]


def plain(cells: list[str]) -> str:
    return ",".join(cells) + "\n"


def from_a_spreadsheet(cells: list[str]) -> str:
    return ";".join(f'"{cell}"' for cell in cells).replace(".", ",") + "\r\n"


FORMS: dict[str, tuple[int, Callable[[list[str]], str]]] = {
    "6 digits": (6, plain),
    "17 digits": (17, plain),
    "6 digits, quoted, decimal commas": (6, from_a_spreadsheet),
}


def write(path: Path, form: str, values: Values, blocks: int) -> Values:
    """Repeats the rows, and returns them as the file has them."""
    digits, line = FORMS[form]
    cells = [[f"{value:.{digits}g}" for value in numbers] for numbers in values.tolist()]
    block = "".join(map(line, cells)).encode()
    with path.open("wb") as file:
        file.write(line(["y", *(f"x{k}" for k in range(1, values.shape[1]))]).encode())
        file.writelines([block] * blocks)
    return np.array(cells, float)


def run_ctl(rig: Rig, *arguments: str | Path) -> tuple[float, int]:
    """Seconds, and the peak memory in bytes. getrusage would count this process's memory too."""
    command = [built("clmath-ctl"), "--socket", rig.daemon.socket, *arguments]
    start, peak = time.perf_counter(), 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                peak = max(peak, memory_of(process.pid, "VmHWM"))
            time.sleep(0.002)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return time.perf_counter() - start, peak


def upload(rig: Rig, path: Path, block: Values, rows: int) -> tuple[float, int]:
    figures = run_ctl(rig, "upload", "table", path)
    np.testing.assert_array_equal(rig.client.get("table", first=rows - len(block)), block)
    rig.client.call("matrix.evict", name="table")
    return figures


def formula(rig: Rig, path: Path, block: Values, rows: int) -> tuple[float, int]:
    model = ["--family", "bernoulli_logit", "--formula", "y ~ ."]
    figures = run_ctl(rig, "model", "table", *model, "--data", path)
    bound = rig.client.call("glm.bind", name="table")
    means = rig.client.call("glm.moments", model=bound["model"])["x_mean"]
    np.testing.assert_equal(bound["rows"], rows)
    np.testing.assert_allclose(means, block[:, 1:].mean(axis=0), rtol=0, atol=1e-12)
    rig.client.call("glm.evict", name="table")
    return figures


def files(rig: Rig, shape: tuple[int, int] = WORKLOADS["medium"]) -> None:
    """Each time is from the command's start to its end, with the file in the page cache."""
    rig.evict_all()
    values = rig.rng.normal(size=(shape[0] // BLOCKS, 1 + shape[1]))
    values[:, 0] = values[:, 0] > 0
    table("CSV", "Rows", "MB", "Command", "Seconds", "MB/s", "Peak memory, MB")
    with tempfile.TemporaryDirectory(dir=os.environ.get("TMPDIR") or "/var/tmp") as folder:
        path = Path(folder) / "table.csv"
        for form in FORMS:
            for blocks in (BLOCKS, 10 * BLOCKS):
                block, rows = write(path, form, values, blocks), blocks * len(values)
                size = path.stat().st_size / 1e6
                for label, command in {"`upload`": upload, "`model`": formula}.items():
                    trials = [command(rig, path, block, rows) for _trial in range(TRIALS)]
                    seconds = statistics.median(seconds for seconds, _peak in trials)
                    peak = max(peak for _seconds, peak in trials) / 1e6
                    figures = [f"{seconds:.2f}", f"{size / seconds:.0f}", f"{peak:.1f}"]
                    row(form, f"{rows:,}", f"{size:,.0f}", label, *figures)
