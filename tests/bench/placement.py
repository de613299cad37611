"""Times models of all sizes on the host, on the device, and where `auto` puts them."""

import statistics

from rig import Rig, row, table
from support.cases import simulate
from support.families import FAMILIES

SHAPES = [(10, 10), (100, 10), (1000, 10), (3000, 10), (10_000, 10), (3000, 100), (30_000, 10)]
SHAPES += [(100_000, 10), (30_000, 100), (100_000, 100)]
ROUNDS, SECONDS = 5, 0.04


def placement(rig: Rig) -> None:
    """The three take turns, since a shared machine drifts."""
    table("Rows x columns", "Host", "Device", "`auto`", "Its choice", "Over the better")
    for rows, columns in SHAPES:
        rig.evict_all()
        case = simulate(FAMILIES["bernoulli_logit"], rig.rng, rows, columns)
        rig.client.upload("x", case.data["x"])
        times: dict[str, list[float]] = {"host": [], "device": [], "auto": []}
        for _round in range(ROUNDS):
            for where, so_far in times.items():
                bound = case.bind(rig.client, x="x", placement=where)
                case.check_grad(rig.client, bound["model"])
                calls = max(11, int(1e6 * SECONDS / so_far[-1])) if so_far else 11
                so_far.append(rig.time(case, bound["model"], calls=calls)["us"])
        host, device, auto = map(statistics.median, times.values())
        figures = (f"{us:,.0f}" for us in (host, device, auto))
        row(
            f"{rows:,} x {columns}", *figures, bound["placement"], f"{auto / min(host, device):.2f}"
        )
