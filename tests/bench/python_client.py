"""Times a gradient from Python beside one from C, on the same daemon and model."""

import itertools
import statistics
import time

import clmath

from rig import Rig, row, table
from support.cases import Case


def median_us(model: clmath.Model, case: Case, calls: int) -> float:
    theta = case.theta
    stamps = []
    for _call in range(calls + 1):
        model.grad(theta, propto=True)
        stamps.append(time.perf_counter())
    return 1e6 * statistics.median(end - start for start, end in itertools.pairwise(stamps))


def compare(rig: Rig, workload: str, rounds: int, calls: int) -> None:
    case = rig.upload(workload)
    number = rig.bind(case, y="y")
    with clmath.connect(rig.daemon.socket) as client:
        model = client.find(number)
        case.check_gradient(*model.grad(case.theta))
        # The two take turns, since a shared machine drifts.
        pairs = [
            (rig.time(case, number, calls=calls)["us"], median_us(model, case, calls))
            for _round in range(rounds)
        ]
    in_c, in_python = map(statistics.median, zip(*pairs, strict=True))
    extra = statistics.median(python - c for c, python in pairs)
    row(workload, f"{in_c:,.1f}", f"{in_python:,.1f}", f"{extra:,.1f}")


def python(rig: Rig) -> None:
    table("Microseconds a gradient", "From C", "From Python", "Python's extra")
    for workload in ("small", "medium"):
        compare(rig, workload, rounds=7, calls=1000)
