"""Times a stack of complex products conj(A)^T B, from the client's memory and back."""

import os
import shutil
import statistics
import sys
import time

import clmath
import numpy as np

from rig import Figures, Rig, figures_from, row, table
from support.programs import built

TRIALS = 3


def seconds_from_c(rig: Rig, count: int, size: int, trials: int) -> list[float]:
    environment = {**os.environ, "CLMATH_SOCKET": str(rig.daemon.socket)}
    lines = figures_from([built("bench-stack"), count, size, trials], env=environment)
    return [line["seconds"] for line in lines]


def seconds_from_python(rig: Rig, count: int, size: int, trials: int) -> list[float]:
    a, b = (rig.rng.uniform(-1, 1, (count, size, 2 * size)).view(complex) for _side in range(2))
    seconds = []
    with clmath.connect(rig.daemon.socket) as client:
        for _trial in range(trials):
            start = time.perf_counter()
            c = client.stack_multiply(a, b, trans_a="C")
            seconds.append(time.perf_counter() - start)
            for at in (0, count // 2, count - 1):
                np.testing.assert_allclose(c[at], a[at].conj().T @ b[at], rtol=0, atol=1e-14 * size)
            del c
    return seconds


def time_torch(rig: Rig) -> Figures:
    """PyTorch's times for the full size on a GPU, if jax_peer.py is on the PATH."""
    peer = shutil.which("jax_peer.py", os.R_OK)
    return figures_from([sys.executable, peer, "stack"])[0] if peer and rig.on_gpu else {}


def stacks(rig: Rig, count: int = 512, size: int = 512) -> None:
    """Each time includes the allocation of the result, as PyTorch's do."""
    seconds_from_c(rig, 1, size, 1)  # compiles the kernels
    ours = {
        "From C": seconds_from_c(rig, count, size, TRIALS),
        "From Python": seconds_from_python(rig, count, size, TRIALS),
    }
    torch = time_torch(rig) if (count, size) == (512, 512) else {}
    theirs = [torch.get(name, 0) / 1e6 for name in ("host_to_host_us", "cpu_us")]
    peers = ["PyTorch, host to host", "The host's BLAS"]
    table(f"{count} products of {size} x {size}, seconds", "Best", "Median", "GB/s", *peers)
    for label, seconds in ours.items():
        median = statistics.median(seconds)
        speed = 3 * 16 * count * size**2 / median / 1e9
        beside = [f"{peer:.2f} ({peer / median:.1f} x)" if peer else "" for peer in theirs]
        row(label, f"{min(seconds):.3f}", f"{median:.3f}", f"{speed:.1f}", *beside)
