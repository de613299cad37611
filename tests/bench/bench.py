"""Measures clmathd through its socket, and prints the tables of docs/performance.md."""

import argparse
from collections.abc import Callable

from rig import WORKLOADS, Figures, Rig, time_jax, time_stan

Peers = dict[tuple[str, int], Figures]


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def table(*headings: str) -> None:
    print()
    row(*headings)
    print("|" + "---|" * len(headings))


def beside(peer_us: float | None, our_us: float) -> str:
    return f"{peer_us:,.0f} ({peer_us / our_us:.1f} x)" if peer_us else ""


def gradients(rig: Rig, jax: Peers) -> None:
    peers = ["Stan OpenCL", "Stan CPU", "JAX per call", "JAX in `jit`"]
    table("Workload", "clmath", "Floor", "Over the floor", *peers, "Memory over data")
    for workload in WORKLOADS:
        case = rig.upload(workload)
        us = rig.time(case, rig.bind(case, y="y"))["us"]
        floor = rig.floor_us(workload)
        held = rig.client.stat("memory_used") / sum(value.nbytes for value in case.data.values())
        stan, in_jax = time_stan(workload, rig.on_gpu), jax.get((workload, 1), {})
        theirs = [*map(stan.get, ["opencl_us", "cpu_us"]), *map(in_jax.get, ["call_us", "loop_us"])]
        ours = [f"{us:,.0f}", f"{floor:,.0f}", f"{us / floor:.2f}"]
        row(workload, *ours, *(beside(peer, us) for peer in theirs), f"{held:.3f}")


def upload(rig: Rig, _: Peers) -> None:
    table("Upload of large", "GB/s")
    for order, name in [("C", "row-major"), ("F", "column-major")]:
        speed = rig.run_client("upload", *WORKLOADS["large"], order)["bytes_per_second"]
        row(name, f"{speed / 1e9:.2f}")
    before = rig.daemon.memory()
    rig.client.call("matrix.begin", name="held", dtype="f64", shape=WORKLOADS["large"])
    rows, columns = WORKLOADS["large"]
    for _chunk in range(rows // 2048):
        rig.client.call("matrix.append", name="held", value=rig.rng.random((2048, columns)))
    rig.client.call("matrix.commit", name="held")
    print(f"\nHolding it adds {(rig.daemon.memory() - before) / 1e6:.0f} MB to the daemon's own memory.")


def endurance(rig: Rig, _: Peers) -> None:
    table("Gradients of small", "Microseconds", "Daemon's memory, kB", "Descriptors")
    case = rig.upload("small")
    model = rig.bind(case, y="y")
    for tenth in range(1, 11):
        us = rig.time(case, model, calls=100_000)["us"]
        rig.client.call("hello")
        if tenth in (1, 5, 10):
            used = f"{rig.daemon.memory() // 1024:,}"
            row(f"{tenth * 100_000:,}", us, used, rig.daemon.descriptors())


PARTS: dict[str, Callable[[Rig, Peers], None]] = {
    part.__name__: part for part in (gradients, upload, endurance)
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS, help="a part; repeatable")
    parser.add_argument("--platform", help="as for clmathd")
    parser.add_argument("--device", help="as for clmathd")
    arguments = vars(parser.parse_args())

    rig = Rig([f"--{n}={arguments[n]}" for n in ("platform", "device") if arguments[n]])
    try:
        print(f"{rig.daemon.hello['device']}, reading {rig.bandwidth / 1e9:,.1f} GB/s")
        jax = time_jax() if rig.on_gpu else {}
        for part in arguments["only"] or PARTS:
            PARTS[part](rig, jax)
    finally:
        rig.daemon.close()


if __name__ == "__main__":
    main()
