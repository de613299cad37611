"""A Stan program that has every call of clmath.stan, and runs of it that make one of them."""

import json
import subprocess
from itertools import product

import numpy as np

from support.cases import simulate
from support.families import FAMILIES
from support.posteriors import read_draws
from support.programs import PATIENCE, environment
from support.text import output_of

ROWS, COLUMNS, CLASSES, LEVELS = 41, 3, 4, (5, 2)

FORMS = [
    (family, intercept, terms)
    for family, intercept, terms in product(FAMILIES.values(), [True, False], [True, False])
    if not (intercept and family.has_cuts)
]

# Statements of the model block that are not one of the forms.
SPECIALS = {
    "some data": "target += 3 * clmath_normal_id_lpmf(number | alpha, ones_vector(K), u, 2);",
    "expressions": """target += clmath_normal_id_lpmf(number | -alpha, diag_matrix(beta) * beta,
                        append_row(u[1:2], 2 * u[3:]), exp(own[1]));""",
    "transposed": "target += clmath_categorical_logit_lpmf(number | betas[1]', (2 * betas')');",
    "all data": "target += clmath_normal_id_lpmf(number | 1, ones_vector(K), 2);",
    "all data, ~": "number ~ clmath_normal_id(1, ones_vector(K), 2);",
    "zeros": "target += clmath_hurdle_lognormal_id_lpmf(number | alpha, beta, own[1], own[2]);",
    "two predictors": "target += clmath_model_lpmf(number | alpha, beta, own[1], cuts, u);",
    "theta": "target += clmath_model_lpmf(number | append_row(alpha, append_row(beta, own)));",
    "reals": "target += clmath_program_lpmf(number | alpha, 2);",
    "scales": "number ~ clmath_program(alpha, beta, own[1]);",
    "packed": "target += clmath_program_lpmf(number | append_row(to_vector(betas), alphas));",
    "declared": "target += clmath_program_lpmf(number | betas, alphas);",
    "program of data": "target += clmath_program_lpmf(number | 3, 2);",
    "program of data, ~": "number ~ clmath_program(3, 2);",
}

PROGRAM = """
functions {{
  #include clmath.stan
  real clmath_program_lpmf(int number, matrix a, vector b);
  real clmath_model_lpmf(int number, real alpha, vector beta, real a, vector b, vector u);
}}
data {{
  int number, call, K, J, C, first, count;
  int tilde, priors;
}}
parameters {{
  real alpha;
  vector[K] beta;
  vector[J] u;
  vector[C] alphas;
  matrix[K, C] betas;
  matrix[J, C] us;
  vector[2] own;
  vector[C - 1] cuts;
}}
model {{
  if (priors) {{
    target += -square(alpha) - dot_self(beta) - dot_self(u) - dot_self(alphas) - dot_self(own);
    target += -dot_self(to_vector(betas)) - dot_self(to_vector(us)) - dot_self(cuts);
  }}
  {model}
}}
generated quantities {{
  real lp;
  vector[count] some;
  vector[first + count + 1] each;
  {generated}
}}
"""


def arguments_of(family, intercept, terms):
    plural = "s" if family.by_class else ""
    names = ["alpha"] * intercept + ["beta"] + ["u"] * terms
    own = [f"own[{i + 1}]" for i in range(len(family.parameters))] + ["cuts"] * family.has_cuts
    return ", ".join([name + plural for name in names] + own)


def number_of(special):
    return len(FORMS) + list(SPECIALS).index(special)


def every_function_source():
    model, generated = [], []
    for call, form in enumerate(FORMS):
        function, arguments = f"clmath_{form[0]}", arguments_of(*form)
        density = f"{function}_lpmf(number | {arguments})"
        model.append(
            f"""if (call == {call}) {{
                  if (tilde) number ~ {function}({arguments}); else target += {density};
                }}"""
        )
        generated.append(
            f"""if (call == {call}) {{
                  lp = {density};
                  some = clmath_pointwise_segment(number, first, count, {arguments});
                  each = clmath_pointwise(number, {arguments});
                }}"""
        )
    for call, statement in enumerate(SPECIALS.values(), len(FORMS)):
        model.append(f"if (call == {call}) {statement}")
    packed = "each = clmath_pointwise(number, append_row(alpha, append_row(beta, own)));"
    generated.append(f"if (call == {number_of('theta')}) {packed}")
    return PROGRAM.format(model="\n".join(model), generated="\n".join(generated))


class Call:
    """One of the program's calls, on a simulated case that is bound. Tests may change its data."""

    def __init__(self, program, daemon, folder, rng, form, rows=ROWS, columns=COLUMNS):
        family, intercept, terms = form
        extras = {"weights": True, "offset": True, "groups": LEVELS[:1], "slopes": LEVELS[1:]}
        case = simulate(family, rng, rows, columns, **(extras if terms else {}))
        self.case = case if intercept else case.without("alpha").solved()
        self.client, self.socket = daemon.connect(), daemon.socket
        self.program, self.folder = program, folder
        self.changes = {}  # to the values of the program's parameters
        self.number = self.case.bind(self.client)["model"]
        self.data = {"number": self.number, "call": FORMS.index(form), "tilde": 0, "priors": 0}
        self.data |= {"K": columns, "J": sum(LEVELS), "C": CLASSES, "first": 9, "count": rows - 10}

    def use(self, special):
        self.data["call"] = number_of(special)

    def as_parameters(self, blocks):
        """Values by theta's blocks, as the program's parameters. The others are zero."""
        k, j, c = (self.data[size] for size in "KJC")
        shapes = {"alpha": (), "beta": k, "u": j, "alphas": c, "betas": (k, c), "us": (j, c)}
        values = {name: np.zeros(shape) for name, shape in shapes.items()}
        values |= {"own": np.zeros(2), "cuts": blocks.get("cuts", np.zeros(c - 1))}
        if "u.1" in blocks:
            blocks = blocks | {"u": np.concatenate([blocks["u.1"], blocks["u.2"]])}
        for name in blocks.keys() & {"alpha", "beta", "u"}:
            values[name + "s" * self.case.family.by_class] = np.array(blocks[name])
        for i, name in enumerate(self.case.family.parameters):
            values["own"][i] = blocks[name]
        return values

    def start(self, *words, env=None, stdout=subprocess.DEVNULL):
        point = self.as_parameters(self.case.inputs) | self.changes
        for name, values in {"point.json": point, "data.json": self.data}.items():
            (self.folder / name).write_text(json.dumps(values, default=lambda it: it.tolist()))
        files = ["data", "file=data.json", "output", "sig_figs=18", "refresh=1", "random", "seed=1"]
        return subprocess.Popen(
            [self.program, *words, *files],
            cwd=self.folder,
            env=environment({"CLMATH_SOCKET": self.socket, **(env or {})}),
            stdout=stdout,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *words):
        return finish(self.start(*words))

    def log_prob(self):
        """The log density, and its gradient as one vector."""
        output_of(self.run("log_prob", "constrained_params=point.json"))
        lp, *gradient = (column.item() for column in read_draws(self.folder).values())
        return lp, np.array(gradient)

    def generate(self):
        return self.run("sample", "num_samples=1", "algorithm=fixed_param", "init=point.json")

    def ask_daemon(self, propto=False, **changes):
        """The log density, and its gradient in the program's parameters."""
        case = self.case.with_inputs(**changes)
        reply = self.client.call("glm.grad", model=self.number, theta=case.theta, propto=propto)
        blocks, rest = {}, reply["grad"]
        for name in case.parameter_names:
            block, rest = np.split(rest, [np.size(case.inputs[name])])
            blocks[name] = block.reshape(np.shape(case.inputs[name]), order="F")
        return reply["lp"], self.as_parameters(blocks)


def finish(process):
    try:
        _, errors = process.communicate(timeout=PATIENCE)
    finally:
        process.kill()
    return subprocess.CompletedProcess(process.args, process.returncode, "", errors)
