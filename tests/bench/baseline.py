"""Gradients beside those of another build of the daemon, to show what a change has cost."""

import contextlib
import statistics

from rig import WORKLOADS, Rig, row, table
from support.cases import Case

ROUNDS = 5

# A workload, and changes to its logistic regression.
MODELS: list[tuple[str, str, dict[str, object]]] = [
    *((workload, "bernoulli_logit", {}) for workload in WORKLOADS),
    ("small", "normal_id", {}),
    ("small", "ordered_logistic", {"classes": 8}),
    ("small", "categorical_logit", {"classes": 8}),
    ("medium", "bernoulli_logit", {"groups": [1100, 3000]}),
    ("large", "bernoulli_logit", {"weights": True, "offset": True, "groups": [50, 5000]}),
    ("large", "neg_binomial_2_log", {}),
    ("large", "student_t_id", {}),
    ("large", "ordered_logistic", {"classes": 8}),
    ("large", "categorical_logit", {"classes": 8}),
]


def compare(rigs: list[Rig], label: str, case: Case, placement: str, batches: list[int]) -> None:
    models = [rig.bind(case, placement=placement) for rig in rigs]
    for chains in batches:
        calls = max(5, int(1e5 / rigs[0].time(case, models[0], chains, calls=5)["us"]))
        times: list[list[float]] = [[], []]
        for i in [0, 1] * ROUNDS:  # in turns, since a shared machine drifts
            times[i].append(rigs[i].time(case, models[i], chains, calls=calls)["us"])
        ours, theirs = map(statistics.median, times)
        row(label, placement, chains, f"{ours:,.1f}", f"{theirs:,.1f}", f"{ours / theirs:.3f}")


def compare_all(rigs: list[Rig], workload: str) -> None:
    plain = rigs[0].upload(workload)
    rigs[1].evict_all()
    rigs[1].client.upload("x", plain.inputs["x"])
    for family, options in (model[1:] for model in MODELS if model[0] == workload):
        case = rigs[0].simulate_like(plain, family, **options)
        label = f"{workload}, `{family}`" + ", terms" * ("groups" in options)
        has_batches = rigs[0].on_gpu and workload == "large" and not options
        compare(rigs, label, case, "device", [1, 4, 64] if has_batches else [1, 4])
        if workload in ("small", "medium"):
            compare(rigs, label, case, "host", [1, 4])


def baseline(rig: Rig) -> None:
    """Does nothing unless a program called clmathd-baseline is on the PATH."""
    with contextlib.ExitStack() as stack:
        if other := rig.baseline(stack):
            times = ["Microseconds", "The baseline's", "Over the baseline"]
            table("Model", "Placement", "Chains", *times)
            for workload in rig.chosen(WORKLOADS):
                compare_all([rig, other], workload)
