"""Writes the reference files of the families that Stan has no GLM function for.

Usage: python3 -m reference.make_cases, in tests/
"""

import json
import math
import random
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from mpmath import mp

from .exact import Nested, Real, Terms, row_terms

Inputs = dict[str, Any]
ROUNDING = 32 * sys.float_info.epsilon


@dataclass(frozen=True)
class Family:
    name: str
    usual_y: list[float]
    bad_y: list[float]
    parameters: dict[str, float] = field(default_factory=dict)
    extreme_y: list[float] = field(default_factory=list)
    # The eta that fits a real y best. A binary y has none.
    link: Callable[[float], float] | None = None


FAMILIES = [
    Family("bernoulli_probit", [1, 0, 0, 1, 1], bad_y=[-1, 2]),
    Family("bernoulli_cloglog", [1, 0, 0, 1, 1], bad_y=[-1, 2]),
    Family(
        "student_t_id",
        [0.3, -1.7, 2.4, 0.9, -6.5],
        bad_y=[math.nan, math.inf],
        parameters={"sigma": 1.3, "nu": 4.5},
        extreme_y=[-1e300, 1e-300, 1e160],
        link=float,
    ),
    Family(
        "gamma_log",
        [0.3, 1.7, 2.4, 0.02, 6.5],
        bad_y=[0, -1, math.nan, math.inf],
        parameters={"shape": 2.7},
        extreme_y=[1e-300, 1e-20, 1e200],
        link=math.log,
    ),
    Family(
        "beta_logit",
        [0.3, 0.85, 0.5, 0.02, 0.64],
        bad_y=[0, 1, -0.5, math.nan],
        parameters={"phi": 6.5},
        extreme_y=[1e-300, 1e-20, 1 - 2**-53],
        link=lambda y: math.log(y / (1 - y)),
    ),
]


def shape_of(value: Nested) -> list[int]:
    return [len(value), *(shape_of(value[0]) if value else [])] if isinstance(value, list) else []


def for_json(value: Nested) -> Nested:
    if isinstance(value, dict):
        return {name: for_json(each) for name, each in value.items()}
    if isinstance(value, list):
        return [for_json(each) for each in value]
    number = float(value)
    if not math.isfinite(number):
        return {"nan": "NaN", "inf": "Inf", "-inf": "-Inf"}[str(number)]
    return int(number) if number.is_integer() and abs(number) < 2**53 else number


def entry(name: str, inputs: Inputs, **details: Nested) -> dict[str, Any]:
    shapes = {operand: shape_of(value) for operand, value in inputs.items()}
    shapes["x"] = shapes["x"] if inputs["x"] else [0, len(inputs["beta"])]
    return {"name": name, "shapes": shapes, "inputs": for_json(inputs), **details}


def rows_of(inputs: Inputs) -> list[Inputs]:
    """The operands of each row, with those that all rows share repeated."""
    shares_x = len(shape_of(inputs["x"])) == 1 and inputs["x"]
    return [
        {
            name: value[n] if isinstance(value, list) else value
            for name, value in inputs.items()
            if name not in ("x", "beta")
        }
        | {"x": x}
        for n, x in enumerate([inputs["x"]] * len(inputs["y"]) if shares_x else inputs["x"])
    ]


def terms_and_errors(family: Family, row: Inputs, beta: list[float]) -> tuple[Terms, Terms]:
    """A row's terms, and how far rounding in them and in eta may move each."""
    parts = [mp.mpf(row["alpha"]), *(mp.mpf(x) * b for x, b in zip(row["x"], beta, strict=True))]
    operands = {name: row[name] for name in ("y", *family.parameters)}
    eta, nudge = mp.fsum(parts), ROUNDING * mp.fsum(parts, absolute=True)
    exact = row_terms(family.name, operands | {"eta": eta})
    moved = row_terms(family.name, operands | {"eta": eta + nudge})
    return exact, {name: ROUNDING * abs(v) + abs(moved[name] - v) for name, v in exact.items()}


def results(
    inputs: Inputs, rows: list[Terms], names: list[str], factor: Callable[[Real], Real]
) -> Terms:
    """Sums the rows' terms. Each operand that multiplies them goes through `factor`."""

    def column(name: str) -> list[Real]:
        return [row[name] for row in rows]

    found: Terms = {name: mp.fsum(column(name)) for name in ("lp", "lp_propto")}
    found["pointwise"] = column("lp")
    for name in names:
        by_row = column("d_eta" if name == "alpha" else f"d_{name}")
        found[f"d_{name}"] = by_row if shape_of(inputs[name]) else mp.fsum(by_row)
    d_eta, x = column("d_eta"), [row["x"] for row in rows_of(inputs)]
    beta = [factor(b) for b in inputs["beta"]]
    found["d_beta"] = [mp.fdot(d_eta, [factor(row[k]) for row in x]) for k in range(len(beta))]
    shares_x = x and x != inputs["x"]
    found["d_x"] = (
        [mp.fsum(d_eta) * b for b in beta] if shares_x else [[d * b for b in beta] for d in d_eta]
    )
    return found


def largest(value: Nested) -> float:
    if isinstance(value, list):
        return max(map(largest, value), default=0)
    return float(value) if math.isfinite(value) else 0


def case(family: Family, name: str, tag: str, inputs: Inputs) -> dict[str, Any]:
    solved = [terms_and_errors(family, row, inputs["beta"]) for row in rows_of(inputs)]
    names = ["alpha", *family.parameters, *(["y"] if family.link else [])]
    expected = results(inputs, [exact for exact, _ in solved], names, float)
    errors = results(inputs, [error for _, error in solved], names, abs)
    atol = {result: float(f"{max(largest(e), 1e-300):.1e}") for result, e in errors.items()}
    sizes = {"N": len(solved), "K": len(inputs["beta"])}
    return entry(name, inputs, tags=[tag], **sizes, expected=for_json(expected), atol=atol)


def usual_inputs(family: Family) -> Inputs:
    rng = random.Random(family.name)
    x = [[round(4 * rng.random() - 2, 3) for _ in range(2)] for _ in family.usual_y]
    return {"y": family.usual_y, "x": x, "alpha": 0.25, "beta": [0.6, -0.4], **family.parameters}


def inputs_at(family: Family, y: list[float], eta: list[float]) -> Inputs:
    alpha = [each - 1 for each in eta]
    return {"y": y, "x": [[0.5]] * len(y), "alpha": alpha, "beta": [2], **family.parameters}


def cases(family: Family) -> Iterator[dict[str, Any]]:
    usual, y = usual_inputs(family), family.usual_y
    per_row = {
        name: [usual[name] * 2.0 ** (n - 2) for n in range(len(y))]
        for name in ("alpha", *family.parameters)
    }
    yield case(family, "matrix_x", "shape", usual)
    yield case(family, "scalar_y", "shape", usual | {"y": y[0]})
    yield case(family, "row_x", "shape", usual | {"x": usual["x"][0]})
    yield case(family, "parameters_per_row", "shape", usual | per_row)
    yield case(family, "no_rows", "empty", usual | {"y": [], "x": []})
    yield case(family, "no_columns", "empty", usual | {"x": [[]] * len(y), "beta": []})
    for eta in (6, -6, 21, -21, 40, -40, 700, -700, 800, -800):
        yield case(family, f"eta_{eta}", "tail", inputs_at(family, y[:2], [eta, eta]))
    if not family.link:
        return

    yield case(family, "extreme_y", "extreme", inputs_at(family, family.extreme_y, [0.5, -1, 2]))
    close = inputs_at(family, y[:2], [family.link(y[0]) + 1e-4, family.link(y[1]) - 3e-6])
    for name in family.parameters:
        for value in (1e-100, 1e-3, 1e4, 1e12, 1e100):
            yield case(family, f"{name}_{value:g}", "cancellation", close | {name: value})


def errors(family: Family) -> Iterator[dict[str, Any]]:
    usual = inputs_at(family, family.usual_y[:2], [0.5, -1]) | {"alpha": 0.25}

    def bad_value(operand: str, value: float, cause: str) -> dict[str, Any]:
        spoilt = {"x": [[0.5], [value]], "y": [family.usual_y[0], value], "beta": [value]}
        inputs = usual | {operand: spoilt.get(operand, [1, value])}
        return entry(
            f"{operand}_is_{value}", inputs, cause=f"{operand} {cause}", exception="domain_error"
        )

    for operand in ("x", "alpha", "beta"):
        yield from (bad_value(operand, value, "is not finite") for value in (math.nan, -math.inf))
    yield from (bad_value("y", value, "is outside the support") for value in family.bad_y)
    for operand in family.parameters:
        for value in (0, -1, math.nan, math.inf):
            yield bad_value(operand, value, "is not positive and finite")
    for operand in ("y", "alpha", "beta", *family.parameters):
        yield entry(
            f"{operand}_too_long",
            usual | {operand: [family.usual_y[0]] * 3},
            cause=f"{operand} has the wrong length",
            exception="invalid_argument",
        )


def one_a_line(entries: Iterator[dict[str, Any]]) -> str:
    return "[\n" + ",\n".join(json.dumps(each, separators=(",", ":")) for each in entries) + "\n]"


def main() -> None:
    mp.dps = 200
    for family in FAMILIES:
        Path(__file__).with_name(f"{family.name}_glm.json").write_text(
            f'{{"function":"{family.name}_glm",\n"cases":{one_a_line(cases(family))},\n'
            f'"errors":{one_a_line(errors(family))},\n"not_rejected":[]}}\n'
        )


if __name__ == "__main__":
    main()
