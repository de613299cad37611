"""Measures clmathd through its socket, and prints the tables of docs/performance.md."""

import argparse
import math
import sys
from collections.abc import Callable

from algebra import beside_products, gaussian_process, operations, overlap
from baseline import baseline
from field import FIELD, field
from files import files
from likelihoods import likelihoods
from mpi import rank_memory, ranks
from placement import placement
from python_client import python
from rig import WORKLOADS, Rig, beside, row, table, time_jax, time_stan
from sampling import against_numpyro, efficiency, levels
from shapes import SHAPES, shapes
from stacks import stacks
from support.families import FAMILIES
from widths import widths


def gradients(rig: Rig) -> None:
    peers = ["Stan OpenCL", "Stan CPU", "JAX per call", "JAX in `jit`"]
    table("Workload", "clmath", "Floor", "Over the floor", *peers, "Memory over data")
    for workload in rig.chosen(WORKLOADS):
        case = rig.upload(workload)
        us = rig.time(case, rig.bind(case, y="y"))["us"]
        floor = rig.floor_us(*WORKLOADS[workload])
        held = rig.client.stat("memory_used") / sum(value.nbytes for value in case.data.values())
        stan, in_jax = time_stan(rig, workload), time_jax(rig, workload, 1)
        theirs = [*map(stan.get, ["opencl_us", "cpu_us"]), *map(in_jax.get, ["call_us", "loop_us"])]
        ours = [f"{us:,.0f}", f"{floor:,.1f}", f"{us / floor:.2f}" if floor > 100 else ""]
        row(workload, *ours, *(beside(peer, us) for peer in theirs), f"{held:.3f}")


def families(rig: Rig) -> None:
    table("Model on large", "Microseconds", "Over `bernoulli_logit`")
    plain = rig.upload("large")
    plain_model = rig.bind(plain, y="y")
    variants: list[tuple[str, str, dict[str, object]]] = [
        (f"`{name}`" + (", 8 classes" if family.by_class or family.has_cuts else ""), name, {})
        for name, family in FAMILIES.items()
        if family is not plain.family
    ]
    terms = {"weights": True, "offset": True, "groups": [50, 5000]}
    variants.append(("Weights, offset, groups of 50 and 5,000", plain.family.name, terms))
    for label, name, options in variants:
        case = rig.simulate_like(plain, name, classes=8, **options)
        model = rig.bind(case)
        # Both are timed together, since a shared machine drifts.
        us, plain_us = rig.time(case, model)["us"], rig.time(plain, plain_model)["us"]
        row(label, f"{us:,.0f}", f"{us / plain_us:.2f}")
        rig.client.call("glm.unbind", model=model)


def chains(rig: Rig) -> None:
    peers = ["JAX per call", "JAX in `jit`"]
    table("On large", "Microseconds", "Gradients a second", "Over one", "Chains a pass", *peers)
    case = rig.upload("large")
    model = rig.bind(case, y="y")
    alone = 0.0
    for label, batch, processes in [
        ("1 process", 1, 1),
        ("4 processes", 1, 4),
        ("8 processes", 1, 8),
        ("A batch of 8", 8, 1),
        ("A batch of 64", 64, 1),
    ]:
        rig.check_batch(case, model, batch)
        before = rig.client.call("stats")
        timed = rig.time(case, model, batch, processes)
        after = rig.client.call("stats")
        answered, passes = (after[name] - before[name] for name in ("glm_gradients", "glm_passes"))
        us, rate = timed["us"], timed["per_second"]
        alone = alone or rate
        in_jax = time_jax(rig, "large", batch) if processes == 1 else {}
        ours = [f"{us:,.0f}", f"{rate:,.0f}", f"{rate / alone:.1f}", f"{answered / passes:.1f}"]
        row(label, *ours, *(beside(in_jax.get(name), us) for name in ("call_us", "loop_us")))


def upload(rig: Rig) -> None:
    table("Upload of large", "GB/s")
    for order, step, name in [
        ("C", 1 / math.pi, "row-major"),
        ("F", 1 / math.pi, "column-major"),
        ("C", 1, "whole numbers that keep outgrowing their type"),
    ]:
        speed = rig.run_client("upload", *WORKLOADS["large"], order, step)["bytes_per_second"]
        row(name, f"{speed / 1e9:.2f}")
    before = rig.daemon.memory()
    rig.client.call("matrix.begin", name="held", dtype="f64", shape=WORKLOADS["large"])
    rows, columns = WORKLOADS["large"]
    for _chunk in range(rows // 2048):
        rig.client.call("matrix.append", name="held", value=rig.rng.random((2048, columns)))
    rig.client.call("matrix.commit", name="held")
    grown = rig.daemon.memory() - before
    print(f"\nHolding it adds {grown / 1e6:.0f} MB to the daemon's own memory.")


def endurance(rig: Rig) -> None:
    table("Gradients of small", "Microseconds", "Daemon's memory, kB", "Descriptors")
    case = rig.upload("small")
    model = rig.bind(case, y="y")
    for tenth in range(1, 11):
        us = rig.time(case, model, calls=100_000)["us"]
        rig.client.call("hello")
        if tenth in (1, 5, 10):
            used = f"{rig.daemon.memory() // 1024:,}"
            row(f"{tenth * 100_000:,}", us, used, rig.daemon.descriptors())


PARTS: dict[str, Callable[[Rig], None]] = {
    part.__name__: part
    for part in (
        *(gradients, field, shapes, widths, families, likelihoods, chains, upload, files),
        *(endurance, baseline, placement, ranks, rank_memory),
        *(python, against_numpyro, efficiency, levels),
        *(operations, gaussian_process, overlap, beside_products, stacks),
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS, help="a part; repeatable")
    parser.add_argument(
        "--workload",
        action="append",
        default=[],
        choices=[*WORKLOADS, *FIELD, *SHAPES],
        help="a row of gradients, field, shapes or baseline; repeatable",
    )
    parser.add_argument(
        "--no-peers", action="store_true", help="leave them out of gradients, field and chains"
    )
    parser.add_argument("--platform", help="as for clmathd")
    parser.add_argument("--device", help="as for clmathd")
    arguments = vars(parser.parse_args())

    flags = [f"--{n}={arguments[n]}" for n in ("platform", "device") if arguments[n]]
    rig = Rig(flags, arguments["workload"], not arguments["no_peers"])
    try:
        print(f"{rig.daemon.hello['device']}, reading {rig.bandwidth / 1e9:,.1f} GB/s")
        for part in arguments["only"] or PARTS:
            PARTS[part](rig)
            while rig.remarks:
                print(f"\n{rig.remarks.pop(0)}")
    finally:
        for failure in rig.failures:
            print(f"Failed: {failure}", file=sys.stderr)
        rig.daemon.close()
    sys.exit(1 if rig.failures else 0)


if __name__ == "__main__":
    main()
