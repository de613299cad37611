"""GLM cases with known answers, from the reference files or simulated, and checks against them.

A case keeps its operands in one flat map. Those of group term t are level.t, z.t and u.t.
"""

import json
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.special import logit

from .families import FAMILIES, Family
from .programs import ROOT

DATA_OPERANDS = ("x", "y", "trials", "weights", "offset", "level", "z")
OPTIONAL_RESULTS = ("d_x", "d_y", "pointwise")
RTOL = 1e-10
# A simulated result may be off by this share of the magnitudes that were summed for it.
SUMMATION_ERROR = 1e-12


def is_data(operand):
    return operand.partition(".")[0] in DATA_OPERANDS


def term_numbers(inputs):
    return range(1, 1 + sum(name.startswith("u.") for name in inputs))


def flattened(reply):
    """A reply of glm.eval with d_u.1, d_u.2 and so on in place of the list d_u."""
    terms = {f"d_u.{t}": d_u for t, d_u in enumerate(reply.get("d_u", []), 1)}
    return {name: value for name, value in reply.items() if name != "d_u"} | terms


@dataclass(frozen=True)
class Case:
    name: str
    family: Family
    inputs: dict
    expected: dict = field(default_factory=dict)
    atol: dict = field(default_factory=dict)
    # For an input that is refused:
    cause: str = ""
    exception: str = ""

    def __str__(self):
        return f"{self.family}-{self.name}"

    @property
    def data(self):
        return {name: value for name, value in self.inputs.items() if is_data(name)}

    @property
    def parameter_names(self):
        terms = [f"u.{t}" for t in term_numbers(self.inputs)]
        in_order = ["alpha", "beta", *terms, *self.family.parameters, "cuts"]
        return [name for name in in_order if name in self.inputs]

    @property
    def row_parameter_names(self):
        """The parameters for which glm.eval also takes one value a row."""
        names = [] if self.family.has_classes else ["alpha", *self.family.parameters]
        return [name for name in names if name in self.inputs]

    @property
    def theta(self):
        return np.concatenate([np.ravel(self.inputs[name], "F") for name in self.parameter_names])

    @property
    def rows(self):
        if np.ndim(self.inputs["x"]) == 2:
            return len(self.inputs["x"])
        counted = ["y", "trials", *self.row_parameter_names]
        return max(np.size(self.inputs[name]) for name in counted if name in self.inputs)

    @property
    def classes(self):
        if self.family.by_class:
            return np.shape(self.inputs["beta"])[1]
        return len(self.inputs["cuts"]) + 1 if self.family.has_cuts else None

    @property
    def fits_a_model(self):
        """Whether theta can hold the parameters: it has no room for one value a row."""
        return all(np.size(self.inputs[name]) == 1 for name in self.row_parameter_names)

    @property
    def optional_results(self):
        return [name for name in OPTIONAL_RESULTS if name in self.expected]

    def with_inputs(self, **changes):
        return replace(self, inputs={**self.inputs, **changes})

    def spoilt(self, operand, index, value):
        """This case, with one entry of an operand replaced."""
        values = np.array(self.inputs[operand], float)
        values[index] = value
        return self.with_inputs(**{operand: values})

    def without(self, *operands):
        return replace(self, inputs={n: v for n, v in self.inputs.items() if n not in operands})

    def solved(self, **changes):
        """This case with some inputs changed, and NumPy's answers for it."""
        return solve(self.family, self.inputs | changes)

    def _for_the_wire(self, operands):
        groups = [{"levels": len(self.inputs[f"u.{t}"])} for t in term_numbers(self.inputs)]
        arguments = {"family": self.family.name} | ({"groups": groups} if groups else {})
        for name, value in operands.items():
            key, _, term = name.partition(".")
            (groups[int(term) - 1] if term else arguments)[key] = value
        return arguments

    def definition(self, **arguments):
        """What glm.bind takes. Here and below, arguments take the place of the case's own."""
        defaults = self.data
        if self.family.has_classes:
            defaults["classes"] = self.classes
        if "alpha" not in self.inputs and not self.family.has_cuts:
            defaults["intercept"] = False
        return self._for_the_wire(defaults | arguments)

    def arguments(self, **arguments):
        """What glm.eval takes."""
        return self._for_the_wire(self.inputs | arguments)

    def bind(self, client, **arguments):
        return client.call("glm.bind", **self.definition(**arguments))

    def evaluate(self, client, **arguments):
        return flattened(client.call("glm.eval", **self.arguments(**arguments)))

    def refusal(self, client, code, **arguments):
        return client.refusal(code, "glm.eval", **self.arguments(**arguments))

    def bind_refusal(self, client, code, **arguments):
        return client.refusal(code, "glm.bind", **self.definition(**arguments))

    def assert_close(self, result, got):
        expected = self.expected[result]
        assert np.shape(got) == np.shape(expected), f"the shape of {result}"
        allowed = RTOL * np.abs(expected) + self.atol[result]
        with np.errstate(invalid="ignore"):
            right = np.where(np.isinf(expected), got == expected, abs(got - expected) <= allowed)
        if not right.all():
            at = np.unravel_index(np.argmin(right), right.shape)
            raise AssertionError(
                f"{self}: {result} is wrong in {np.sum(~right)} of {right.size} entries; "
                f"at {at} it is {np.asarray(got)[at]!r}, not {np.asarray(expected)[at]!r}"
            )

    def check_results(self, client, want, propto, **operands):
        reply = self.evaluate(client, **operands, want=want, propto=propto)
        assert set(reply) == {"lp", *(f"d_{name}" for name in self.parameter_names), *want}
        self.assert_close("lp_propto" if propto else "lp", reply.pop("lp"))
        for result, got in reply.items():
            self.assert_close(result, got)

    def check_eval(self, client, **operands):
        """Checks glm.eval, with everything wanted and with nothing."""
        self.check_results(client, self.optional_results, False, **operands)
        self.check_results(client, [], True, **operands)

    def check_gradient(self, lp, grad, propto=False):
        self.assert_close("lp_propto" if propto else "lp", lp)
        assert grad.shape == self.theta.shape
        for name in self.parameter_names:
            block, grad = np.split(grad, [np.size(self.inputs[name])])
            self.assert_close(f"d_{name}", block.reshape(np.shape(self.inputs[name]), order="F"))

    def check_grad(self, client, model):
        self.check_gradient(**client.call("glm.grad", model=model, theta=self.theta))

    def check_model(self, client, **operands):
        """Checks glm.bind, glm.grad and glm.rows, and returns the model's number."""
        request = {"model": self.bind(client, **operands)["model"], "theta": self.theta}
        for propto in (False, True):
            self.check_gradient(**client.call("glm.grad", **request, propto=propto), propto=propto)
        rows = client.call("glm.rows", **request, what="pointwise", first=0, count=self.rows)
        self.assert_close("pointwise", rows["value"])
        return request["model"]

    def check_resident(self, client):
        """Checks every method, with the data resident."""
        operands = upload_data(client, self)
        model = self.check_model(client, **operands)
        self.check_eval(client, **operands)
        client.call("glm.unbind", model=model)

    def check_rows(self, client, what):
        """Checks glm.rows on all rows, and that a range of them has the same bits."""
        request = {"model": self.bind(client)["model"], "theta": self.theta, "what": what}
        whole, rows = client.call("glm.rows", **request)["value"], self.rows
        self.assert_close(what, whole)
        ranges = [(0, 0), (0, 1), (7, 2), (8, 8), (13, rows // 2), (rows - 1, 1), (rows, 0)]
        for first, count in ranges:
            piece = client.call("glm.rows", **request, first=first, count=count)["value"]
            assert np.array_equal(piece, whole[first : first + count])

    def check_with_first_row_of_x(self, client):
        """Checks an x of rank 1, which serves as every row."""
        row = self.inputs["x"][0]
        case = self.solved(x=np.tile(row, (self.rows, 1)))
        for results in (case.expected, case.atol):
            results["d_x"] = results["d_x"].sum(axis=0)
        case.check_eval(client, x=row)
        case.check_model(client, x=row)


def upload_data(client, case):
    """Makes the case's data resident, and returns them as operands."""
    return {name: client.upload(name, value, replace=True) for name, value in case.data.items()}


def _array(value, shape):
    # NumPy reads the files' "NaN", "Inf" and "-Inf".
    return np.array(value, float).reshape(shape)


def _reference_case(family, entry):
    shapes = entry["shapes"]
    result_shapes = {f"d_{name}": shape for name, shape in shapes.items()}
    result_shapes.update(lp=[], lp_propto=[], pointwise=[entry.get("N")])
    return Case(
        entry["name"],
        family,
        {name: _array(value, shapes[name]) for name, value in entry["inputs"].items()},
        {name: _array(v, result_shapes[name]) for name, v in entry.get("expected", {}).items()},
        entry.get("atol", {}),
        entry.get("cause", ""),
        entry.get("exception", "domain_error"),
    )


def reference_cases(section):
    """The `cases`, `errors` or `not_rejected` of every reference file."""
    return [
        _reference_case(FAMILIES[path.name.removesuffix("_glm.json")], entry)
        for path in sorted((ROOT / "tests" / "reference").glob("*_glm.json"))
        for entry in json.loads(path.read_text())[section]
    ]


def _gather(per_row, like):
    """The gradient of an operand that every row shares is summed over the rows."""
    return per_row if np.ndim(like) == per_row.ndim else per_row.sum(axis=0)


def _times(factor, per_row):
    """Multiplies each row by its factor. A factor of 0 gives 0, whatever the row holds."""
    return (factor * np.where(factor == 0, 0, per_row.T)).T


def _sum_by_index(per_row, index, length):
    index = np.broadcast_to(index, len(per_row)).astype(int)
    if per_row.ndim == 2:
        return np.column_stack([_sum_by_index(column, index, length) for column in per_row.T])
    return np.bincount(index, per_row, length)


def _predictor(inputs):
    eta = inputs.get("offset", 0) + inputs.get("alpha", 0) + inputs["x"] @ inputs["beta"]
    for t in term_numbers(inputs):
        level = np.broadcast_to(inputs[f"level.{t}"], len(eta)).astype(int)
        eta += _times(inputs.get(f"z.{t}", 1), inputs[f"u.{t}"][level - 1])
    return eta


def _others(family, inputs):
    return {name: inputs[name] for name in ("trials", "cuts", *family.parameters) if name in inputs}


def _results(terms, inputs, factor):
    """Sums the rows' terms. Each operand that multiplies them goes through `factor`."""
    if "weights" in inputs:
        terms = {name: _times(inputs["weights"], term) for name, term in terms.items()}
    d_eta, beta = terms["d_eta"], factor(inputs["beta"])
    terms = terms | {"d_alpha": d_eta}
    results = {
        f"d_{n}": _gather(terms[f"d_{n}"], v) for n, v in inputs.items() if f"d_{n}" in terms
    }
    for t in term_numbers(inputs):
        sloped = _times(factor(inputs.get(f"z.{t}", 1)), d_eta)
        results[f"d_u.{t}"] = _sum_by_index(sloped, inputs[f"level.{t}"] - 1, len(inputs[f"u.{t}"]))
    if "cuts" in inputs:
        y, edges = inputs["y"], len(inputs["cuts"]) + 2
        below = _sum_by_index(terms["d_below"], y - 1, edges)
        results["d_cuts"] = (below + _sum_by_index(terms["d_above"], y, edges))[1:-1]
    return results | {
        "lp": terms["lp"].sum(),
        "lp_propto": terms["lp_propto"].sum(),
        "pointwise": terms["lp"],
        "d_beta": (d_eta.T @ factor(inputs["x"])).T,
        "d_x": d_eta @ beta.T if beta.ndim == 2 else np.outer(d_eta, beta),
    }


def solve(family, inputs):
    """The case with these inputs, where x is a matrix, and NumPy's answers."""
    eta = _predictor(inputs)
    with np.errstate(all="ignore"):
        terms = family.terms(inputs["y"], eta, **_others(family, inputs))

    # The 1 stands for the rounding of eta, which a term near zero inherits in full.
    errors = {name: SUMMATION_ERROR * (abs(term) + 1) for name, term in terms.items()}
    expected = _results(terms, inputs, np.asarray) | {"eta": eta}
    atol = _results(errors, inputs, np.abs) | {"eta": SUMMATION_ERROR}
    return Case("n{}_k{}".format(*inputs["x"].shape), family, inputs, expected, atol)


def simulate(
    family, rng, rows, columns, x=None, classes=4, weights=False, offset=False, groups=(), slopes=()
):
    """A case with data drawn from the model, and linear predictors of about unit size.

    `groups` are varying intercepts, and `slopes` are varying slopes that follow them. Each is a
    number of levels, which rows take at random, or a pair of that number and the rows' levels.
    """
    each = (classes,) if family.by_class else ()
    inputs = {
        "x": rng.standard_normal((rows, columns)) if x is None else x,
        "beta": rng.standard_normal((columns, *each)) / np.sqrt(max(columns, 1)),
        **family.parameters,
    }
    if family.has_cuts:
        inputs["cuts"] = logit((np.arange(1, classes) + rng.uniform(-0.3, 0.3)) / classes)
    else:
        inputs["alpha"] = rng.normal(0, 0.5, each or None)
    if family.has_trials:
        inputs["trials"] = rng.integers(0, 20, rows, np.int32)
    if weights:
        inputs["weights"] = rng.uniform(0.2, 2, rows)
    if offset:
        inputs["offset"] = rng.normal(0, 0.3, (rows, *each))
    for t, term in enumerate([*groups, *slopes], 1):
        is_pair = isinstance(term, tuple)
        levels, level = term if is_pair else (term, rng.integers(1, term + 1, rows))
        inputs[f"level.{t}"] = np.asarray(level, np.int32)
        inputs[f"u.{t}"] = rng.normal(0, 0.5 / np.sqrt(len(groups) + len(slopes)), (levels, *each))
        if t > len(groups):
            inputs[f"z.{t}"] = rng.uniform(-1.5, 1.5, rows)
    y = family.draw(rng, _predictor(inputs), **_others(family, inputs))
    return solve(family, inputs | {"y": y if family.real_y else y.astype(np.int32)})


def simulate_with_terms(family, rng, rows, columns, **options):
    """A case with weights, an offset, two crossed varying intercepts and a varying slope."""
    terms = {"weights": True, "offset": True, "groups": [5, 37], "slopes": [3]}
    return simulate(family, rng, rows, columns, **terms, **options)


def nearby(case, rng):
    """The same data with other parameters, as another chain would have."""

    def moved(name):
        # One factor for all the cut points keeps them in order.
        shape = () if name == "cuts" else np.shape(case.inputs[name])
        return case.inputs[name] * rng.uniform(0.5, 1.5, shape)

    return case.solved(**{name: moved(name) for name in case.parameter_names})


def bits(reply):
    """A reply in a form that is equal only when every bit is."""
    return {name: np.asarray(value).tobytes() for name, value in reply.items()}
