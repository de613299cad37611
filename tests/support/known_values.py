"""The checks of clmathd --self-test, with NumPy's answers. To write their table anew:

cd tests && python3 -m support.known_values > ../daemon/selftest/checks.c
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import erf, loggamma

from .cases import solve
from .dense import COVARIANCES, OPERATIONS, Program, step
from .families import ALL_FAMILIES, FAMILIES

ROWS, CLASSES = 1031, 4
N, M = 139, 21  # more than one block or tile of most kernels, and no multiple of any

HEADER = """\
/* Written by tests/support/known_values.py, from NumPy's and SciPy's results. */
#include "daemon/selftest/check.h"

/* clang-format off */
#define ITEMS(...) (const struct item[]){ __VA_ARGS__, { 0 } }
#define KNOWN(...) (const struct known[]){ __VA_ARGS__, { 0 } }
#define TEXT(key, value) { ITEM_TEXT, key, .text = (value) }
#define NUMBER(key, value) { ITEM_NUMBER, key, value }
#define MAP(key, ...) { ITEM_MAP, key, .items = ITEMS(__VA_ARGS__) }
#define LIST(key, ...) { ITEM_LIST, key, .items = ITEMS(__VA_ARGS__) }

#define BIND(...) "glm.bind", ITEMS({ ITEM_PLACEMENT, "placement" }, __VA_ARGS__)
#define GRAD(...) "glm.grad", ITEMS({ ITEM_MODEL, "model" }, __VA_ARGS__)
#define RUN(...) "run", ITEMS(__VA_ARGS__, LIST("return", TEXT(NULL, "r")))

const struct check checks[] = {"""

# The macros for the usual requests, and the argument that each supplies.
USUAL = {"glm.bind": ("BIND", "placement"), "glm.grad": ("GRAD", "model"), "run": ("RUN", "return")}


def scatter(seed, index):
    """As in daemon/selftest/check.h."""
    bits = (np.uint64((seed << 32) + 1) + index.astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ bits >> np.uint64(31)) * np.uint64(0xBF58476D1CE4E5B9)
    return (bits >> np.uint64(32)) / 2**32


@dataclass
class Blank:
    kind: str


class MadeUp:
    """An array that daemon/selftest/selftest.c makes up from the key that it stands under."""

    def __init__(self, kind, low, high, *shape):
        self.kind, self.low, self.high, self.shape = kind, low, high, shape

    def under(self, key):
        seed = sum(ord(letter) * 31**i for i, letter in enumerate(reversed(key))) % 2**32
        shape = (*self.shape, 2) if self.kind == "COMPLEX" else self.shape
        index = np.arange(np.prod(shape)).reshape(shape)
        share = scatter(seed, np.maximum(index, index.T) if self.kind == "DEFINITE" else index)
        if self.kind == "RISING":
            share = ((np.arange(shape[0]) + share.T) / shape[0]).T
        values = self.low + (self.high - self.low) * share
        if self.kind == "DEFINITE":
            return values + shape[0] * np.eye(shape[0])
        if self.kind == "COMPLEX":
            return values.view(complex)[..., 0]
        return np.floor(values).astype(int) if self.kind == "WHOLES" else values


def reals(*shape):
    return MadeUp("REALS", -1, 1, *shape)


def positives(*shape):
    return MadeUp("REALS", 0.5, 2, *shape)


def wholes(least, most):
    return MadeUp("WHOLES", least, most + 1, ROWS)


def values_of(fields):
    return {key: it.under(key) if isinstance(it, MadeUp) else it for key, it in fields.items()}


def response(family):
    if family.real_y:
        return MadeUp("REALS", 0.05, 0.95, ROWS)
    if family.has_classes:
        return wholes(1, CLASSES)
    return wholes(0, 1 if 2 in family.outside["y"] else 9)


def thetas(*shape):
    """A rising theta has its cut points in order, and ends with positive parameters."""
    return MadeUp("RISING", -0.5, 1.5, *shape)


def gradient_exchanges(bind, answers, size, chains=3):
    one, several, model = thetas(size), thetas(size, chains), {"model": Blank("MODEL")}
    alone, batch = answers(one.under("theta")), [answers(it) for it in several.under("theta").T]
    return [
        ("glm.bind", bind, {}),
        ("glm.grad", model | {"theta": one}, {key: alone[key] for key in ("lp", "grad")}),
        (
            "glm.grad",
            model | {"theta": several},
            {key: np.transpose([it[key] for it in batch]) for key in ("lp", "grad")},
        ),
    ]


def glm_check(name, family, columns=3, levels=0, chains=3, x=None, factor=0):
    has_terms = levels > 0
    reach = round(1.7 / columns**0.5, 2)
    data = {"x": x or MadeUp("REALS", -reach, reach, ROWS, columns), "y": response(family)}
    each = (CLASSES,) if family.by_class else ()
    shapes = {} if family.has_cuts else {"alpha": each}
    shapes["beta"] = (columns + factor, *each)
    others = {"classes": CLASSES} if family.has_classes else {}
    if family.has_trials:
        data["trials"] = wholes(9, 20)
    if has_terms:
        data |= {"weights": positives(ROWS), "offset": reals(ROWS, *each)}
    inputs = values_of(data)
    if factor:
        others["factors"] = [{"level": wholes(0, factor), "levels": factor}]
        dummies = wholes(0, factor).under("level")[:, None] == np.arange(1, factor + 1)
        inputs["x"] = np.hstack([inputs["x"], dummies])
    if has_terms:
        term = {"level": wholes(1, levels), "z": reals(ROWS)}
        others["groups"] = [term | {"levels": levels}]
        inputs |= {f"{key}.1": value for key, value in values_of(term).items()}
        shapes["u.1"] = (levels, *each)
    shapes |= dict.fromkeys(family.parameters, ())
    if family.has_cuts:
        shapes["cuts"] = (CLASSES - 1,)
    sizes = [int(np.prod(shape)) for shape in shapes.values()]

    def answers(theta):
        blocks = zip(shapes.items(), np.split(theta, np.cumsum(sizes)[:-1]), strict=True)
        parameters = {key: block.reshape(shape, order="F") for (key, shape), block in blocks}
        found = solve(family, inputs | parameters).expected
        return found | {"grad": np.concatenate([np.ravel(found[f"d_{k}"], "F") for k in shapes])}

    model = {"model": Blank("MODEL")}
    bind = {"family": family.name, "placement": Blank("PLACEMENT"), **data, **others}
    exchanges = gradient_exchanges(bind, answers, sum(sizes), chains)
    if has_terms:
        mean = np.average(inputs["x"], 0, inputs["weights"])
        one = thetas(sum(sizes))
        rows = model | {"theta": one, "what": "pointwise"}
        exchanges.append(("glm.rows", rows, {"value": answers(one.under("theta"))["pointwise"]}))
        exchanges.append(("glm.moments", model, {"x_mean": mean}))
    return name, exchanges


def written_check(bind, size, pointwise):
    """pointwise(data, theta) has to take a complex theta, whose steps give exact derivatives."""
    bind = {"x": MadeUp("REALS", -0.98, 0.98, ROWS, 3), "placement": Blank("PLACEMENT"), **bind}
    data = values_of(bind)

    def answers(theta):
        lps = np.array([pointwise(data, theta + 1e-30j * step).sum() for step in np.eye(size)])
        return {"lp": lps[0].real, "grad": lps.imag * 1e30}

    return gradient_exchanges(bind, answers, size)


def predictor(data, block):
    return block[0] + data["x"] @ block[1:]


def two_predictors_check():
    def pointwise(data, theta):
        y, phi, mean = data["y"], theta[8], np.exp(predictor(data, theta[:4]))
        odds = np.exp(predictor(data, theta[4:8]))
        ways = np.prod([np.where(i < y, (phi + i) / (1 + i), 1) for i in range(y.max())], axis=0)
        own = ways * mean**y * phi**phi / (mean + phi) ** (y + phi)
        return np.log((odds * (y == 0) + own) / (1 + odds))

    name = "zero_inflated_neg_binomial_2_log"
    bind = {"family": name, "y": wholes(0, 9), "predictors": [{"name": "zi"}]}
    return written_check(bind, 9, pointwise)


def bounds_check():
    def pointwise(data, theta):
        y, censored, shape = data["y"], data["censored"], theta[4]
        scale = np.exp(predictor(data, theta[:4]) - loggamma(1 + 1 / shape))
        low, at, high = (np.exp(-((data[it] / scale) ** shape)) for it in ("lower", "y", "upper"))
        density = shape / y * (y / scale) ** shape * at
        return np.log(np.choose(censored + 1, [low - at, density, at - high]) / (low - high))

    bind = {"family": "weibull_log", "y": positives(ROWS), "censored": wholes(-1, 1)}
    bind |= {"lower": MadeUp("REALS", 0.1, 0.4, ROWS), "upper": MadeUp("REALS", 2.5, 9, ROWS)}
    return written_check(bind, 5, pointwise)


def definition_check():
    """With some of OpenCL's own functions, which no family calls."""

    def pointwise(data, theta):
        r = np.sin(data["y"] - predictor(data, theta[:4])) / np.sqrt(theta[4])
        return np.where(r.real < 0, data["w"] * np.arctan(r), -erf(r))

    text = (
        "real<lower=0> s; data real w; r = sin(y - eta) / sqrt(s); "
        "lp = r < 0 ? w * atan(r) : -erf(r)"
    )
    bind = {"family": {"definition": text}, "y": reals(ROWS), "w": positives(ROWS)}
    return written_check(bind, 5, pointwise)


DEFINITE = MadeUp("DEFINITE", -1, 1, N, N)
# Whole numbers are sizes.
OPERANDS = {
    **dict.fromkeys(["add", "subtract", "elt_multiply"], (reals(N, M), reals(N, M))),
    "multiply": (reals(N, M), reals(M, N)),
    **dict.fromkeys(["transpose", "crossprod", "tcrossprod", "diagonal"], (reals(N, M),)),
    "diag_matrix": (reals(M),),
    "add_diag": (reals(N, M), reals(M)),
    "rep_vector": (0.75, N),
    "rep_matrix": (reals(N), M),
    **dict.fromkeys(["sum", "square", "exp", "log"], (positives(N, M),)),
    "cholesky_decompose": (DEFINITE,),
    "mdivide_left_tri_low": (DEFINITE, reals(N, M)),
    "mdivide_right_tri_low": (reals(M, N), DEFINITE),
    **dict.fromkeys(COVARIANCES, (reals(N, 2), reals(M, 2), 1.25, positives(2))),
}


def operation_check(op):
    if op == "multi_normal_cholesky_lpdf":  # which takes nothing but a triangle
        let = {"a": reals(N), "b": reals(N), "c": DEFINITE}
        steps = [step("factor", "cholesky_decompose", "c"), step("r", op, "a", "b", "factor")]
    else:
        named = dict(zip("abcd", OPERANDS[op], strict=False))
        let = {key: it for key, it in named.items() if not isinstance(it, int)}
        steps = [step("r", op, *(key if key in let else it for key, it in named.items()))]
    return run_check(op, let, steps)


def queues_check():
    """Two branches that are large enough for a queue each, and have small values to share."""
    let = {key: MadeUp("DEFINITE", -1, 1, 259, 259) for key in "ab"} | {"v": reals(259)}
    steps = []
    for key in "ab":
        steps += [
            step(f"factor_{key}", "cholesky_decompose", key),
            step(f"solved_{key}", "mdivide_left_tri_low", f"factor_{key}", "v"),
            step(f"exp_{key}", "exp", f"solved_{key}"),
        ]
    return run_check("several queues", let, [*steps, step("r", "elt_multiply", "exp_a", "exp_b")])


def run_check(name, let, steps):
    program = Program(values_of(let), steps)
    shape = program["r"].shape
    seed = {"adjoint": positives(*shape) if shape else 1.5}
    gradients = program.gradients("r", values_of(seed)["adjoint"])
    grad = {"of": "r", **seed, "wrt": list(let)}
    known = {"r": program["r"]} | {f"d_{key}": gradients[key] for key in let}
    return name, [("run", {"let": let, "steps": steps, "return": ["r"], "grad": grad}, known)]


def stack_check(name, kind):
    sides = {"a": MadeUp(kind, -1, 1, 3, M, 37), "b": MadeUp(kind, -1, 1, 3, M, 11)}
    a, b = values_of(sides).values()
    request = sides | {"transpose_a": True, "conjugate_a": True}
    known = {"c": a.conj().swapaxes(1, 2) @ b}
    return name, [("stack.multiply", request, known)]


def transfer_check():
    matrix = {"value": reals(ROWS, 5)}
    put = ("matrix.put", {"name": "m", "temporary": True} | matrix, {})
    return "upload and download", [put, ("matrix.get", {"name": "m"}, values_of(matrix))]


# The daemon writes their kernels, so they have no place on the host.
WRITTEN = {
    "zero inflation, two predictors": two_predictors_check,
    "censoring and truncation": bounds_check,
    "a definition": definition_check,
}


def checks():
    normal = FAMILIES["normal_id"]
    yield transfer_check()
    yield from (glm_check(name, it) for name, it in ALL_FAMILIES.items() if not it.is_defined)
    yield from ((name, check()) for name, check in WRITTEN.items())
    yield glm_check("weights, offset and groups", normal, levels=37)
    yield glm_check("20,000 levels", normal, levels=20_000)  # too many for the mailbox
    yield glm_check("100 columns", normal, 100, chains=19)  # tensor cores have a kernel for that
    yield glm_check("100 columns of bytes", normal, 100, x=MadeUp("WHOLES", -3, 4, ROWS, 100))
    yield glm_check("20 columns and a factor", normal, 20, factor=9)
    yield glm_check("1,100 columns", normal, 1100)
    yield glm_check("2,100 columns", normal, 2100)  # more than any device's tile
    # Tensor cores take two passes only for more than two predictors.
    yield glm_check("2,100 columns and 4 classes", FAMILIES["categorical_logit"], 2100)
    yield from map(operation_check, OPERATIONS)
    yield queues_check()
    yield stack_check("a real stack", "REALS")
    yield stack_check("a complex stack", "COMPLEX")


def item_text(key, value):
    key = f'"{key}"' if key else "NULL"
    if isinstance(value, MadeUp):
        shape = ", ".join(map(str, value.shape))
        return f"{{ ITEM_{value.kind}, {key}, {value.low}, {value.high}, {{ {shape} }} }}"
    if isinstance(value, Blank) or value is True:
        return f"{{ ITEM_{'TRUE' if value is True else value.kind}, {key} }}"
    if isinstance(value, dict):
        return f"MAP({key}, {', '.join(item_text(*field) for field in value.items())})"
    if isinstance(value, list):
        return f"LIST({key}, {', '.join(item_text(None, it) for it in value)})"
    return f'TEXT({key}, "{value}")' if isinstance(value, str) else f"NUMBER({key}, {value})"


def known_text(name, value):
    values = np.array(value, order="C").ravel().view(float)
    weighted = (1 + scatter(0, np.arange(values.size))) * values
    return f'{{ "{name}", {values.size}, {weighted.sum():.16e}, {abs(weighted).sum():.16e} }}'


def table():
    def listed(opening, texts):
        return opening + f",\n{' ' * len(opening)}".join(texts) + "),"

    lines = [HEADER]
    for name, exchanges in checks():
        is_placed = "true" if exchanges[0][0] == "glm.bind" and name not in WRITTEN else "false"
        lines.append(f'    {{ "{name}", {is_placed}, {{')
        for method, arguments, results in exchanges:
            macro, supplied = USUAL.get(method, (f'"{method}", ITEMS', None))
            items = (item_text(key, it) for key, it in arguments.items() if key != supplied)
            lines.append(listed(f"        {{ {macro}(", items))
            if results:
                known = (known_text(*it) for it in results.items())
                lines.append(listed("          KNOWN(", known))
            lines[-1] = lines[-1].removesuffix(",") + " },"
        lines.append("    } },")
    return "\n".join([*lines, "    { 0 },", "};", ""])


if __name__ == "__main__":
    print(table(), end="")
