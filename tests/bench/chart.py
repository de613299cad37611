"""Draws the first table of gradients in the benchmark's output. Usage: chart.py <TEXT >SVG"""

import itertools
import sys
from collections.abc import Iterator

from rig import WORKLOADS

SHOWN = ("medium", "large", "tall", "wide")
RIVALS = {
    "clmath": "clmath, from C",
    "JAX in `jit`": "JAX, inside jit",
    "JAX per call": "JAX, per call",
    "Stan OpenCL": "Stan's OpenCL",
}
MARGIN, PANEL_WIDTH, PANEL_HEIGHT, LABEL_WIDTH, LONGEST_BAR, LINE = 16, 380, 124, 124, 190, 22
WIDTH, HEIGHT = 2 * (MARGIN + PANEL_WIDTH), 2 * (MARGIN + PANEL_HEIGHT) + LINE


def microseconds(text: str) -> dict[str, dict[str, float]]:
    """By workload and rival."""
    lines = itertools.dropwhile(lambda line: not line.startswith("| Workload"), text.splitlines())
    headings, _rule, *rows = (line.split("|")[1:-1] for line in itertools.takewhile(bool, lines))
    return {
        cells[0].strip(): {
            heading.strip(): float(cell.split()[0].replace(",", ""))
            for heading, cell in zip(headings, cells, strict=True)
            if heading.strip() in RIVALS
        }
        for cells in rows
    }


def panel(workload: str, times: dict[str, float]) -> Iterator[str]:
    rows, columns = WORKLOADS[workload]
    yield f'<text font-weight="bold">{rows:,} rows of {columns:,} columns</text>'
    for line, (rival, label) in enumerate(RIVALS.items(), 1):
        y, length = line * LINE, LONGEST_BAR * min(times.values()) / times[rival]
        colour = "#0b62a4" if rival == "clmath" else "#a9b1ba"
        yield f'<text y="{y}">{label}</text>'
        size = f'width="{length:.1f}" height="15"'
        yield f'<rect x="{LABEL_WIDTH}" y="{y - 12}" {size} fill="{colour}"/>'
        yield f'<text x="{LABEL_WIDTH + length + 6:.1f}" y="{y}">{1e6 / times[rival]:,.0f}</text>'


def chart(text: str) -> Iterator[str]:
    times = microseconds(text)
    size = f'width="{WIDTH}" height="{HEIGHT}"'
    yield f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">'
    yield f'<rect {size} fill="white"/>'
    title = "Gradients a second of a logistic regression: one chain, double precision"
    yield f'<text x="{MARGIN}" y="{MARGIN + 10}" font-size="16">{title}</text>'
    for i, workload in enumerate(SHOWN):
        x, y = MARGIN + i % 2 * PANEL_WIDTH, MARGIN + 2 * LINE + i // 2 * PANEL_HEIGHT
        yield f'<g transform="translate({x} {y})">'
        yield from panel(workload, times[workload])
        yield "</g>"
    yield "</svg>"


if __name__ == "__main__":
    print(*chart(sys.stdin.read()), sep="\n")
