"""GLM cases with known answers, from the reference files or simulated, and checks against them."""

import json
from dataclasses import dataclass, field, replace

import numpy as np

from .families import FAMILIES, Family
from .programs import ROOT

DATA_OPERANDS = ("x", "y", "trials")
OPTIONAL_RESULTS = ("d_x", "d_y", "pointwise")
RTOL = 1e-10
# A simulated result may be off by this share of the magnitudes that were summed for it.
SUMMATION_ERROR = 1e-12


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
        return {name: value for name, value in self.inputs.items() if name in DATA_OPERANDS}

    @property
    def parameter_names(self):
        return [name for name in ("alpha", "beta", *self.family.parameters) if name in self.inputs]

    @property
    def theta(self):
        return np.concatenate([np.ravel(self.inputs[name], "F") for name in self.parameter_names])

    @property
    def rows(self):
        x, y = self.inputs["x"], self.inputs["y"]
        return len(x) if np.ndim(x) == 2 else np.size(y)

    @property
    def fits_a_model(self):
        """Whether theta can hold the parameters: it has no room for one value a row."""
        per_row = [name for name in self.parameter_names if name != "beta"]
        return all(np.size(self.inputs[name]) == 1 for name in per_row)

    def with_inputs(self, **changes):
        return replace(self, inputs={**self.inputs, **changes})

    def spoilt(self, operand, index, value):
        """This case, with one entry of an operand replaced."""
        values = np.array(self.inputs[operand], float)
        values[index] = value
        return self.with_inputs(**{operand: values})

    def bind(self, client, **arguments):
        """The reply to glm.bind. Arguments take the place of the case's own."""
        defaults = {"family": self.family.name, **self.data}
        if "alpha" not in self.inputs:
            defaults["intercept"] = False
        return client.call("glm.bind", **{**defaults, **arguments})

    def evaluate(self, client, **arguments):
        return client.call("glm.eval", **{"family": self.family.name, **self.inputs, **arguments})

    def refusal(self, client, code, **arguments):
        arguments = {"family": self.family.name, **self.inputs, **arguments}
        return client.refusal(code, "glm.eval", **arguments)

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

    def check_eval(self, client, **operands):
        """Checks glm.eval, with nothing wanted and with everything."""
        gradients = [f"d_{name}" for name in self.parameter_names]
        want = [name for name in OPTIONAL_RESULTS if name in self.expected]

        reply = self.evaluate(client, **operands, want=want)
        assert set(reply) == {"lp", *gradients, *want}
        for result, got in reply.items():
            self.assert_close(result, got)

        reply = self.evaluate(client, **operands, propto=True)
        assert set(reply) == {"lp", *gradients}
        self.assert_close("lp_propto", reply["lp"])
        for result in gradients:
            self.assert_close(result, reply[result])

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


def upload_data(client, case):
    """Makes the case's data resident, and returns them as operands."""
    return {name: client.upload(name, value) for name, value in case.data.items()}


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
    """The gradient of an operand that is a number is summed over the rows."""
    return per_row if np.ndim(like) else per_row.sum()


def solve(family, inputs):
    """The case with these inputs, where x is a matrix, and NumPy's answers."""
    x, y, beta = inputs["x"], inputs["y"], inputs["beta"]
    eta = inputs.get("alpha", 0) + x @ beta
    terms = family.terms(y, eta, **{name: inputs[name] for name in family.parameters})
    terms["d_alpha"] = terms["d_eta"]

    def results(terms, x, beta):
        sums = {
            f"d_{n}": _gather(terms[f"d_{n}"], v) for n, v in inputs.items() if f"d_{n}" in terms
        }
        return sums | {
            "lp": terms["lp"].sum(),
            "lp_propto": terms["lp_propto"].sum(),
            "pointwise": terms["lp"],
            "d_beta": terms["d_eta"] @ x,
            "d_x": np.outer(terms["d_eta"], beta),
        }

    # The 1 stands for the rounding of eta, which a term near zero inherits in full.
    errors = {name: SUMMATION_ERROR * (abs(term) + 1) for name, term in terms.items()}
    expected = results(terms, x, beta) | {"eta": eta}
    atol = results(errors, abs(x), abs(beta)) | {"eta": SUMMATION_ERROR}
    return Case("n{}_k{}".format(*x.shape), family, inputs, expected, atol)


def simulate(family, rng, rows, columns):
    """A case with data drawn from the model, and linear predictors of about unit size."""
    x = rng.standard_normal((rows, columns))
    beta = rng.standard_normal(columns) / np.sqrt(max(columns, 1))
    alpha = rng.normal(0, 0.5)
    y = family.draw(rng, alpha + x @ beta, **family.parameters)
    return solve(family, {"x": x, "y": y, "alpha": alpha, "beta": beta, **family.parameters})


def nearby(case, rng):
    """The same data with other parameters, as another chain would have."""
    moved = {
        name: case.inputs[name] * rng.uniform(0.5, 1.5, np.shape(case.inputs[name]))
        for name in case.parameter_names
    }
    return solve(case.family, case.inputs | moved)


def bits(reply):
    """A reply in a form that is equal only when every bit is."""
    return {name: np.asarray(value).tobytes() for name, value in reply.items()}
