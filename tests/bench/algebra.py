"""The parts of the benchmark that time `run`. Every answer is checked first."""

import os
import shutil
import statistics
import sys
import threading
import time
import timeit
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

from gp_problem import gp_problem
from rig import Figures, Rig, beside, figures_from, row, table
from support import gp
from support.dense import GP_PREDICTION, step

Array = NDArray[np.float64]
EDGES = ("start", "end")


def median_us(call: Callable[[], object], repeats: int = 9) -> float:
    return 1e6 * statistics.median(timeit.repeat(call, number=1, repeat=repeats + 2)[2:])


def order_for(rig: Rig) -> int:
    return 4096 if rig.on_gpu else 2048


def peer(name: str, *arguments: object) -> list[Figures]:
    """What a peer prints, if it is on the PATH."""
    path = shutil.which(name, os.R_OK)
    interpreter = [sys.executable] if name.endswith(".py") else []
    return figures_from([*interpreter, path, *arguments]) if path else []


def assert_near(got: object, expected: object) -> None:
    scale = np.max(np.abs(np.asarray(expected)))
    np.testing.assert_allclose(np.asarray(got), np.asarray(expected), rtol=0, atol=1e-9 * scale)


def time_kept(rig: Rig, name: str, op: str, *args: str) -> float:
    """The result is a new resident matrix each time, as the peers' is."""
    steps = [step(name, op, *args)]
    return median_us(lambda: rig.client.call("run", steps=steps, keep=[name], replace=True))


def times(rig: Rig, name: str, vector: Array) -> Array:
    steps = [step("product", "multiply", name, vector)]
    product: Array = rig.client.call("run", steps=steps, **{"return": ["product"]})["product"]
    return product


def time_operations(rig: Rig, n: int) -> dict[str, float]:
    rig.evict_all()
    a, v = rig.rng.standard_normal((n, n)), rig.rng.standard_normal(n)
    rig.client.upload("A", a)
    steps = [step("gram", "tcrossprod", "A"), step("S", "add_diag", "gram", n)]
    rig.client.call("run", steps=steps, keep=["S"])
    ours = {
        "multiply": time_kept(rig, "C", "multiply", "A", "S"),
        "cholesky": time_kept(rig, "L", "cholesky_decompose", "S"),
        "solve": time_kept(rig, "X", "mdivide_left_tri_low", "L", "A"),
    }
    rig.client.call("run", steps=[step("U", "transpose", "L")], keep=["U"])
    s_v = a @ (a.T @ v) + n * v
    assert_near(times(rig, "C", v), a @ s_v)
    assert_near(times(rig, "L", times(rig, "U", v)), s_v)
    assert_near(times(rig, "L", times(rig, "X", v)), a @ v)
    return ours


def time_host(n: int) -> Figures:
    a = np.asfortranarray(np.random.default_rng(0).standard_normal((n, n)))
    s = np.asfortranarray(a @ a.T + n * np.eye(n))
    lower = linalg.cholesky(s, lower=True)
    return {
        "multiply_us": median_us(lambda: a @ s, 3),
        "cholesky_us": median_us(lambda: linalg.cholesky(s, True, check_finite=False), 3),
        "solve_us": median_us(
            lambda: linalg.solve_triangular(lower, a, lower=True, check_finite=False), 3
        ),
    }


def operations(rig: Rig) -> None:
    n = order_for(rig)
    if rig.on_gpu:
        in_torch = {line["n"]: line for line in peer("jax_peer.py", "dense")}
        others = {"CLBlast": peer("clblast_peer", n), "Stan OpenCL": peer("stan_peer", "dense", n)}
    else:
        in_torch, others = {n: time_host(n)}, {}
    table("Operation", "clmath", "cuBLAS, cuSOLVER" if rig.on_gpu else "NumPy's BLAS", *others)
    for size in (512, 2048, 4096, 8192) if rig.on_gpu else (n,):
        theirs = [in_torch.get(size, {})]
        theirs += [lines[0] if lines and size == n else {} for lines in others.values()]
        for name, us in time_operations(rig, size).items():
            cells = (beside(figures.get(f"{name}_us"), us) for figures in theirs)
            row(f"{name}, n = {size:,}", f"{us:,.0f}", *cells)


def gaussian_process(rig: Rig) -> None:
    table("Marginal likelihood and its gradient", "clmath", "JAX")
    for n in (256, order_for(rig)):
        rig.evict_all()
        problem = gp_problem(n)
        rig.client.put("x", problem.x)
        rig.client.put("y", problem.y)
        let = dict(zip(gp.NAMES, (problem.alpha, problem.rho, problem.sigma), strict=True))
        request: dict[str, Any] = {"let": let, "steps": gp.STEPS, "return": ["lp"]}
        request["grad"] = {"of": "lp", "wrt": list(let)}
        reply = rig.client.call("run", **request)
        us = median_us(lambda: rig.client.call("run", **request))  # noqa: B023
        script = Path(__file__).with_name("gp_peer.py")
        theirs = figures_from([sys.executable, script, n])[0] if rig.on_gpu else {}
        if theirs:
            assert_near(reply["lp"], theirs["lp"])
            assert_near([reply[f"d_{name}"] for name in let], theirs["grad"])
        row(f"n = {n:,}", f"{us:,.0f}", beside(theirs.get("call_us"), us))
    predict(rig, order_for(rig))


def predict(rig: Rig, n: int) -> None:
    """A request holds all its memory from start to end, so any look in between sees the peak."""
    problem = gp_problem(n)
    let = {"x1": "x", "y1": "y", "x2": problem.x + 0.1, "delta": 1e-8}
    let |= {"alpha": problem.alpha, "rho": problem.rho, "sigma": problem.sigma}
    request = {"let": let, "steps": GP_PREDICTION, "keep": ["mean", "cov"], "temporary": True}
    with rig.daemon.connect() as client:
        worker = threading.Thread(target=lambda: client.call("run", **request))
        worker.start()
        peak = 0
        while worker.is_alive():
            peak = max(peak, rig.client.stat("memory_used"))
        us = median_us(lambda: client.call("run", **request, replace=True), 3)
    print(f"\nPrediction at {n:,} points from {n:,} takes {us:,.0f} microseconds,", end=" ")
    print(f"and at most the memory of {peak / (8 * n * n):.2f} matrices of n by n.")


def overlap(rig: Rig) -> None:
    table("C = A B, D = A + B, E = C + D, F = exp(G)", "Queue", "Start, microseconds", "End")
    rig.evict_all()
    n = order_for(rig)
    for name in "AB":
        rig.client.upload(name, rig.rng.standard_normal((n, n)))
    steps = [step("C", "multiply", "A", "B"), step("D", "add", "A", "B")]
    steps += [step("E", "add", "C", "D"), step("F", "exp", rig.rng.random((512, 512)))]
    for _ in range(3):
        reply = rig.client.call("run", steps=steps, profile=True, **{"return": ["F"]})
    for event in reply["profile"]:
        name = steps[event["step"] - 1]["as"] + ": " if event["step"] else ""
        row(name + event["what"], event["queue"], *(f"{1e6 * event[t]:,.0f}" for t in EDGES))


def beside_products(rig: Rig) -> None:
    n = 2 * order_for(rig)
    table("A gradient on medium", "Median, microseconds", "99th percentile", "Longest")
    case = rig.upload("medium")
    model = rig.bind(case, y="y")
    rig.client.upload("A", rig.rng.standard_normal((n, n)))
    product = {"steps": [step("C", "multiply", "A", "A")], "keep": ["C"], "replace": True}
    rig.client.call("run", **product)

    def report(label: str, goes_on: Callable[[int], bool]) -> None:
        us: list[float] = []
        while goes_on(len(us)):
            started = time.perf_counter()
            rig.client.call("glm.grad", model=model, theta=case.theta)
            us.append(1e6 * (time.perf_counter() - started))
        row(label, *(f"{value:,.0f}" for value in np.percentile(us, [50, 99, 100])))

    report("Alone", lambda count: count < 1000)
    with rig.daemon.connect() as other:
        count = 100 if rig.on_gpu else 1
        for _ in range(count):
            other.send("run", **product)
        worker = threading.Thread(target=lambda: [other.receive().unwrap() for _ in range(count)])
        started = time.perf_counter()
        worker.start()
        report(f"Beside products at n = {n:,}", lambda _: worker.is_alive())
        print(f"\nMeanwhile a product took {1e6 * (time.perf_counter() - started) / count:,.0f}.")
