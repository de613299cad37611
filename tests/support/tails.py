"""Single rows from all over a family's range, and their comparison with mpmath.

A row is a map of y, eta and the other operands. A `predicted` parameter is on its link's scale.
"""

import math
import os

import numpy as np
from scipy.special import logit

from reference.exact import BOUNDS, CHANCES, row_terms

from .families import ALL_FAMILIES, FAMILIES
from .wire import RemoteError

ROWS = int(os.environ.get("CLMATH_TAIL_ROWS", "150"))
RTOL = 1e-12
# A result may also be off by as much as this many roundings of a predictor would move it.
ETA_ERROR = 16 * np.finfo(float).eps
UNDERFLOW = 1e-300


def one_of(rng, *choices):
    return choices[rng.integers(len(choices))]


def size(rng, most=300):
    """A positive number: mostly ordinary, often extreme, and sometimes at an edge of doubles."""
    reach = one_of(rng, *[1] * 6, *[3] * 5, *[9] * 4, 20, 20, 20, 60, most)
    return one_of(rng, *[10 ** rng.uniform(-reach, reach)] * 12, 1.0, 2.0)


def signed(rng, value):
    return one_of(rng, -value, value)


def count(rng):
    return float(one_of(rng, 0, 1, 2, *np.floor(2 ** rng.uniform(0, [4, 4, 7, 12, 30, 53]))))


def chance(rng):
    odds = size(rng)
    return min(odds / (1 + odds), math.nextafter(1, 0))


def predictor(rng, best=0.0):
    """Anywhere, or at any distance from the best fit."""
    anywhere = one_of(rng, *rng.uniform(0, [1, 3, 8, 45]), rng.uniform(690, 760), size(rng), 0.0)
    near = signed(rng, 10 ** one_of(rng, rng.uniform(-9, 0), rng.uniform(-1, 0.5)))
    return one_of(rng, signed(rng, anywhere), signed(rng, anywhere), best + near)


def on_link_scale(row, names):
    return row | {name: (logit if name in CHANCES else math.log)(row[name]) for name in names}


def terms_and_errors(family, row, predicted, of_mass=False):
    def rounded(**changes):
        found = row_terms(family, row | changes, predicted, of_mass)
        return {name: np.array(value, float) for name, value in found.items()}

    exact = rounded()
    errors = {name: RTOL * abs(value) + UNDERFLOW for name, value in exact.items()}
    for operand in ("eta", *predicted):
        eta = np.array(row[operand], float)
        nudge = ETA_ERROR * np.maximum(abs(eta), 1)
        # A shift that all classes share changes nothing.
        nudge *= np.arange(eta.size) == row["y"] - 1 if eta.ndim else 1
        with np.errstate(invalid="ignore"):
            for name, moved in rounded(**{operand: (eta + nudge).tolist()}).items():
                errors[name] = errors[name] + abs(moved - exact[name])
    return exact, errors


def solve_row(family, row, predicted=()):
    """The row, its exact results, and the errors that are allowed in them."""
    exact, allowed = terms_and_errors(family, row, predicted)
    if row.keys() & {"lower", "upper"}:
        # Truncation subtracts a term, and with it come its errors. Far in a tail that term has to
        # cancel on paper, so they count only as for a mass of exp(-10).
        mass, errors = terms_and_errors(family, row, predicted, of_mass=True)
        share = 10 / max(10, -mass["lp"])
        allowed = {name: it + share * errors.get(name, 0) for name, it in allowed.items()}
    return row, exact, allowed


def request_for(family, row, predicted=()):
    """What glm.eval takes. Each predictor is the coefficient of a column of ones."""
    blocks = {"eta": "beta"} | {name: f"{name}_beta" for name in predicted}
    request = {"family": family, "x": [[1.0]]}
    request |= {name: value for name, value in row.items() if name not in blocks}
    request |= {block: [row[name]] for name, block in blocks.items()}
    if predicted:
        request["predictors"] = [{"name": name} for name in predicted]
    if not ALL_FAMILIES[family].has_cuts:
        request["alpha"] = np.zeros(np.shape(row["eta"])).tolist()
    return request


def evaluate(client, family, row, predicted=()):
    request, want = request_for(family, row, predicted), ["d_y"] * ALL_FAMILIES[family].real_y
    reply = client.call("glm.eval", **request, want=want)
    # Without d_y it takes another kernel, which other tests compile only for the plain families.
    is_plain = family in FAMILIES and not predicted and not row.keys() & {*BOUNDS, "se"}
    propto = client.call("glm.eval", **request, propto=True, want=[] if is_plain else want)["lp"]
    by_predictor = {f"d_{name}": reply[f"d_{name}_beta"][0] for name in predicted}
    return reply | by_predictor | {"lp_propto": propto, "d_eta": reply["d_beta"][0]}


def assert_accurate(solved_rows, answer, without=()):
    wrong = []
    for row, exact, allowed in solved_rows:
        try:
            got = answer(row)
        except RemoteError as error:
            wrong.append(f"{error}, for {row}")
            continue
        # Where the density is 0 the gradient means nothing.
        for name in exact.keys() - set(without) if np.isfinite(exact["lp"]) else ["lp"]:
            with np.errstate(invalid="ignore"):
                error = abs(got[name] - exact[name])
            is_close = np.isfinite(allowed[name]) & (error <= allowed[name])
            if not np.all(is_close | (got[name] == exact[name])):
                wrong.append(f"{name} is {got[name]}, not {exact[name]}, for {row}")
    assert not wrong, "\n".join([f"{len(wrong)} results are wrong:", *wrong[:20]])
