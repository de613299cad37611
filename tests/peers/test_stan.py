"""Stan programs, built by a real CmdStan: the examples, and one that calls every function."""

import json
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pytest

from support import gp
from support.cases import simulate
from support.cmdstan import make, own_settings
from support.daemon import wait_until
from support.dense import step
from support.families import FAMILIES
from support.posteriors import POSTERIORS, effective_size, read_draws
from support.programs import PATIENCE, ROOT, environment, run
from support.text import assert_fails, assert_mentions, output_of

cmdstanpy = pytest.importorskip("cmdstanpy")

EXAMPLES = ROOT / "examples" / "stan"
NORMAL, LOGISTIC = FAMILIES["normal_id"], FAMILIES["bernoulli_logit"]
CATEGORICAL = FAMILIES["categorical_logit"]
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
    return PROGRAM.format(model="\n".join(model), generated="\n".join(generated))


def settings_in(cmdstan, folder):
    return {"O": "0", "STAN_THREADS": "true", **own_settings(cmdstan, folder, "main_threads.o")}


def build_with_make(cmdstan, folder):
    source = folder / "every_function.stan"
    source.write_text(every_function_source())
    flags = output_of(run("clmath-ctl", "stan-flags")).split()
    return make(cmdstan, source, settings_in(cmdstan, folder), flags)


def build_with_cmdstanpy(cmdstan, folder, name):
    source = shutil.copy(EXAMPLES / name, folder)
    flags = json.loads(output_of(run("clmath-ctl", "stan-flags", "--json")))
    flags["cpp_options"] |= settings_in(cmdstan, folder)
    return cmdstanpy.CmdStanModel(stan_file=source, **flags)


@pytest.fixture(scope="module")
def builds(cmdstan, tmp_path_factory):
    """The compiler takes most of this suite's time, so it works on while the first tests run."""
    with ThreadPoolExecutor(2) as pool:

        def start(build, *arguments):
            return pool.submit(build, cmdstan, tmp_path_factory.mktemp("stan"), *arguments)

        yield {
            "every function": start(build_with_make),
            "visits": start(build_with_cmdstanpy, "visits.stan"),
            "gp": start(build_with_cmdstanpy, "gp.stan"),
        }


@pytest.fixture
def example(builds):
    return builds["visits"].result()


class Call:
    """One of the program's calls, on a simulated case that is bound. Tests may change its data."""

    def __init__(self, program, daemon, folder, rng, form, rows=ROWS, columns=COLUMNS):
        family, intercept, terms = form
        extras = {"weights": True, "offset": True, "groups": LEVELS[:1], "slopes": LEVELS[1:]}
        case = simulate(family, rng, rows, columns, **(extras if terms else {}))
        self.case = case if intercept else case.without("alpha").solved()
        self.client, self.socket = daemon.connect(), daemon.socket
        self.program, self.folder = program, folder
        self.number = self.case.bind(self.client)["model"]
        self.data = {"number": self.number, "call": FORMS.index(form), "tilde": 0, "priors": 0}
        self.data |= {"K": columns, "J": sum(LEVELS), "C": CLASSES, "first": 9, "count": rows - 10}

    def use(self, special):
        self.data["call"] = len(FORMS) + list(SPECIALS).index(special)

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

    def start(self, *words):
        point = self.as_parameters(self.case.inputs)
        cmdstanpy.write_stan_json(str(self.folder / "point.json"), point)
        cmdstanpy.write_stan_json(str(self.folder / "data.json"), self.data)
        files = ["data", "file=data.json", "output", "sig_figs=18", "random", "seed=1"]
        return subprocess.Popen(
            [self.program, *words, *files],
            cwd=self.folder,
            env=environment({"CLMATH_SOCKET": self.socket}),
            stdout=subprocess.DEVNULL,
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


def flat(parameters):
    return np.concatenate([np.ravel(value, "F") for value in parameters.values()])


def vector(draws, name):
    return np.array([value.item() for key, value in draws.items() if key.startswith(f"{name}.")])


@pytest.fixture
def program(builds):
    return builds["every function"].result()


@pytest.fixture
def call_of(program, daemon, tmp_path, rng):
    def call_of(family, intercept=True, terms=False, **sizes):
        return Call(program, daemon, tmp_path, rng, (family, intercept, terms), **sizes)

    return call_of


QUICK_SAMPLER = ["sample", "num_warmup=50", "algorithm=hmc", "engine=nuts", "max_depth=4"]
SEVERAL_THREADS = [*QUICK_SAMPLER, "num_chains=4", "num_samples=100000000", "num_threads=4"]


def test_each_declared_density_is_among_the_forms():
    declarations = (ROOT / "include" / "clmath" / "clmath.stan").read_text()
    declared = re.findall(r"clmath_(\w+)_lpmf\(", declarations)
    families = [name for name in declared if name != "program"]
    assert sorted(families) == sorted(family.name for family, _, _ in FORMS)


@pytest.mark.parametrize(("family", "intercept", "terms"), FORMS, ids=str)
def test_each_function_gives_the_daemons_bits(call_of, family, intercept, terms):
    call = call_of(family, intercept, terms)
    for tilde in (1, 0):
        call.data["tilde"] = tilde
        lp, gradient = call.log_prob()
        expected_lp, expected = call.ask_daemon(propto=bool(tilde))
        assert lp == expected_lp
        assert np.array_equal(gradient, flat(expected))

    output_of(call.generate())
    draws = read_draws(call.folder)
    assert draws["lp"].item() == lp
    call.case.assert_close("pointwise", vector(draws, "each"))
    assert np.array_equal(vector(draws, "some"), vector(draws, "each")[8:-2])


def test_pointwise_values_come_in_pieces(call_of):
    call = call_of(LOGISTIC, rows=10_000)
    output_of(call.generate())
    call.case.assert_close("pointwise", vector(read_draws(call.folder), "each"))


def test_a_model_may_have_no_columns(call_of):
    call = call_of(NORMAL, terms=True, columns=0)
    lp, gradient = call.log_prob()
    expected_lp, expected = call.ask_daemon()
    assert (lp, list(gradient)) == (expected_lp, list(flat(expected)))


def test_data_and_parameters_mix(call_of):
    call = call_of(NORMAL, terms=True)
    call.use("some data")
    lp, gradient = call.log_prob()
    expected_lp, expected = call.ask_daemon(beta=np.ones(COLUMNS), sigma=2.0)
    expected["beta"][:] = expected["own"][:] = 0
    assert (lp, list(gradient)) == (3 * expected_lp, list(3 * flat(expected)))


@pytest.mark.parametrize("special", ["all data", "all data, ~"])
def test_with_data_alone_a_tilde_adds_nothing(call_of, special):
    call = call_of(NORMAL)
    call.use(special)
    lp, gradient = call.log_prob()
    whole, _ = call.ask_daemon(alpha=1.0, beta=np.ones(COLUMNS), sigma=2.0)
    assert lp == (0 if "~" in special else whole)
    assert not gradient.any()


def test_arguments_may_be_expressions(call_of):
    call = call_of(NORMAL, terms=True)
    call.use("expressions")
    lp, gradient = call.log_prob()
    at, factors = call.case.inputs, np.array([1, 1, 2, 2, 2, 2, 2])
    terms = {"u.1": factors[:5] * at["u.1"], "u.2": factors[5:] * at["u.2"]}
    sigma = np.exp(at["sigma"])
    expected_lp, d = call.ask_daemon(alpha=-at["alpha"], beta=at["beta"] ** 2, sigma=sigma, **terms)
    chain_rule = {"alpha": -1, "beta": 2 * at["beta"], "u": factors, "own": sigma}
    d |= {name: factor * d[name] for name, factor in chain_rule.items()}
    np.testing.assert_allclose([lp, *gradient], [expected_lp, *flat(d)], rtol=1e-12)


def test_arguments_may_be_transposed(call_of):
    call = call_of(CATEGORICAL)
    call.use("transposed")
    lp, gradient = call.log_prob()
    beta = call.case.inputs["beta"]
    expected_lp, d = call.ask_daemon(alpha=beta[0], beta=2 * beta)
    d["betas"] *= 2
    d["betas"][0] += d["alphas"]
    d["alphas"][:] = 0
    np.testing.assert_allclose([lp, *gradient], [expected_lp, *flat(d)], rtol=1e-12)


def use_program(call, special, shapes, **changes):
    """Binds the log of a weighted sum of squares. Each of its values has a weight of its own."""
    steps, total, weights = [], 0, []
    for name, shape in shapes.items():
        weights.append(1.0 + len(steps) + np.arange(np.prod(shape, dtype=int)).reshape(shape))
        steps += [
            step(f"{name} squared", "square", name),
            step(f"{name} weighted", "elt_multiply", f"{name} squared", weights[-1]),
            step(f"{name} summed", "sum", f"{name} weighted"),
            step(f"{name} added", "add", f"{name} summed", total),
        ]
        total = f"{name} added"
    steps.append(step("lp", "log", total))
    arguments = gp.definition(parameters=gp.declare(**shapes), steps=steps, **changes)
    call.data["number"] = call.client.call("program.bind", **arguments)["program"]
    call.use(special)
    return weights


@pytest.mark.parametrize(
    ("special", "family", "arguments"),
    [
        ("reals", NORMAL, ["alpha", 2]),
        ("scales", NORMAL, ["alpha", "beta", "sigma"]),
        ("packed", CATEGORICAL, ["beta", "alpha"]),
        ("declared", CATEGORICAL, ["beta", "alpha"]),
        ("program of data", NORMAL, [3, 2]),
    ],
    ids=str,
)
def test_a_stored_program_takes_each_form_of_arguments(call_of, special, family, arguments):
    call = call_of(family)
    at = call.case.inputs
    values = [at.get(argument, argument) for argument in arguments]
    weights = use_program(call, special, {f"p{i}": np.shape(v) for i, v in enumerate(values)})
    total = sum(np.sum(w * np.square(v)) for w, v in zip(weights, values, strict=True))
    slopes = {name: np.zeros_like(value) for name, value in call.case.inputs.items()}
    slopes |= {a: 2 * w * v / total for a, w, v in zip(arguments, weights, values, strict=True)}
    lp, gradient = call.log_prob()
    expected = [np.log(total), *flat(call.as_parameters(slopes))]
    np.testing.assert_allclose([lp, *gradient], expected, rtol=1e-12)


def test_with_data_alone_a_stored_program_after_a_tilde_adds_nothing(call_of):
    call = call_of(NORMAL)
    use_program(call, "program of data, ~", {"a": (), "b": ()})
    assert call.log_prob()[0] == 0


@pytest.mark.parametrize(
    ("special", "shapes", "changes", "facts"),
    [
        ("reals", {"a": (), "b": (2,)}, {}, ["takes (real a, vector b), not (real, real)"]),
        ("scales", {"a": (), "b": (2,), "c": ()}, {}, ["b has size 3", "needs 2"]),
        ("packed", {"a": (2, 2)}, {}, ["theta has size 16", "needs 4"]),
        ("reals", {"a": (), "b": ()}, {"grad": None}, ["no log density"]),
    ],
    ids=str,
)
def test_a_stored_program_that_does_not_fit_ends_the_run(call_of, special, shapes, changes, facts):
    call = call_of(NORMAL)
    use_program(call, special, shapes, **changes)
    assert_fails(call.run(*SEVERAL_THREADS), 1, "clmath_program", call.data["number"], *facts)


def test_a_models_number_is_no_programs(call_of):
    call = call_of(NORMAL)
    call.use("reals")
    assert_fails(call.run("sample"), 1, f"no program {call.number}", "clmath-ctl program")


def test_a_stored_programs_domain_error_rejects_the_proposal(call_of):
    call = call_of(NORMAL)
    call.case = call.case.with_inputs(alpha=0.5)
    arguments = gp.definition(parameters=gp.declare(a=[], b=[]), steps=[step("lp", "log", "a")])
    call.data |= {"number": call.client.call("program.bind", **arguments)["program"], "priors": 1}
    call.use("reals")
    finished = call.run(*QUICK_SAMPLER, "num_samples=20", "init=point.json")
    assert finished.returncode == 0
    assert_mentions(finished.stderr, "rejected", "clmath_program", "step 1")
    assert read_draws(call.folder)["alpha"].min() > 0


def test_a_value_outside_the_domain_rejects_the_proposal(call_of):
    call = call_of(NORMAL)
    call.data["priors"] = 1
    finished = call.run(*QUICK_SAMPLER, "num_samples=100", "init=point.json")
    assert finished.returncode == 0
    assert_mentions(finished.stderr, "rejected", "clmath_normal_id", "sigma")
    sigma = read_draws(call.folder)["own.1"]
    assert sigma.min() > 0
    assert len(np.unique(sigma)) > 50


@pytest.mark.parametrize(
    ("family", "data", "facts"),
    [
        (LOGISTIC, {"number": 12345}, ["no model 12345", "clmath-ctl model"]),
        (LOGISTIC, {"number": -1}, ["no model -1"]),
        (LOGISTIC, {"K": 5}, ["beta has size 5", "needs 3"]),
        (LOGISTIC, {"J": 5}, ["u has size 5", "needs 7"]),
        (CATEGORICAL, {"C": 3}, ["alpha has size 3", "needs 4"]),
        (CATEGORICAL, {"J": 2}, ["u has size 2 x 4", "needs 7 x 4"]),
        (LOGISTIC, {"call": FORMS.index((NORMAL, True, True))}, ["clmath_normal_id", LOGISTIC]),
        (
            LOGISTIC,
            {"call": FORMS.index((LOGISTIC, False, True))},
            ["takes (real alpha, vector beta, vector u), not (vector, vector)"],
        ),
    ],
    ids=str,
)
def test_a_call_that_does_not_fit_ends_all_chains_with_one_line(call_of, family, data, facts):
    call = call_of(family, terms=True)
    call.data |= data
    assert_fails(call.run(*SEVERAL_THREADS), 1, *facts)


@pytest.mark.parametrize(("first", "count"), [(0, 1), (ROWS, 2)])
def test_rows_that_the_model_lacks_end_the_run(call_of, first, count):
    call = call_of(LOGISTIC)
    call.data |= {"first": first, "count": count}
    assert_fails(call.generate(), 1, f"{ROWS} rows", f"row {first}")


@pytest.mark.parametrize("method", ["sample", "optimize", "pathfinder", "variational"])
def test_without_a_daemon_every_method_ends_with_one_line(call_of, socket_folder, method):
    call = call_of(LOGISTIC)
    call.socket = socket_folder / "nobody.sock"
    assert_fails(call.run(method), 1, call.socket, "clmathd")


def rows_of(path):
    return [line for line in path.read_text().splitlines(True) if not line.startswith("#")]


@pytest.mark.parametrize("loss", ["daemon", "model"])
def test_a_loss_while_sampling_ends_the_run_and_leaves_whole_draws(
    program, start_daemon, tmp_path, rng, loss
):
    daemon = start_daemon()
    call = Call(program, daemon, tmp_path, rng, (LOGISTIC, True, False))
    call.data["priors"] = 1
    process = call.start(*SEVERAL_THREADS)
    try:
        wait_until(lambda: any(len(rows_of(p)) > 20 for p in tmp_path.glob("*.csv")), "draws come")
        if loss == "daemon":
            daemon.kill()
        else:
            call.client.call("glm.evict", model=call.number)
    finally:
        finished = finish(process)
    assert_fails(finished, 1, "clmathd" if loss == "daemon" else call.number)
    for rows in map(rows_of, tmp_path.glob("*.csv")):
        assert all(row.endswith("\n") and row.count(",") == rows[0].count(",") for row in rows)
        assert not any("nan" in row for row in rows)


def test_the_settings_serve_in_a_makefile_as_on_the_command_line(cmdstan, program, tmp_path):
    (tmp_path / "other.stan").touch()
    flags = output_of(run("clmath-ctl", "stan-flags"))
    (tmp_path / "local").write_text(flags)

    def commands(*words):
        command = ["make", "--dry-run", "-C", cmdstan, "STAN_THREADS=true", *words]
        return subprocess.check_output([*command, tmp_path / "other"], text=True).split()

    assert commands("-f", tmp_path / "local", "-f", "makefile") == commands(*flags.split())


@pytest.fixture
def sample_example(example, daemon, ctl, tmp_path, monkeypatch):
    """Samples as docs/stan.md does, and checks that the chains shared passes."""
    arguments = POSTERIORS["randhie_hierarchical"].arguments()[:6]
    output_of(ctl("model", "visits", *arguments, "--stan-data", tmp_path / "visits.json"))
    monkeypatch.setenv("CLMATH_SOCKET", str(daemon.socket))
    client = daemon.connect()

    def sample(name, processes, **options):
        before = client.call("stats")
        options |= {"force_one_process_per_chain": processes, "output_dir": tmp_path / name}
        data = str(tmp_path / "visits.json")
        example.sample(data, parallel_chains=4, seed=1, show_progress=False, **options)
        after = client.call("stats")
        passes, gradients = (after[key] - before[key] for key in ("glm_passes", "glm_gradients"))
        assert 0 < passes < gradients
        return read_draws(tmp_path / name)

    return sample


def test_the_hierarchical_example_reaches_its_posterior(sample_example):
    # Most of a default warm-up goes on deep trees, before the scales are known.
    quick_start = {"inits": 0.1, "max_treedepth": 5, "iter_warmup": 300}
    draws = sample_example("draws", processes=True, iter_sampling=1000, **quick_start)
    names = {"sd.1": "tau"} | {f"u.1.{j + 1}": f"u.{j + 1}" for j in range(28)}
    POSTERIORS["randhie_hierarchical"].check(draws | {n: draws[ours] for n, ours in names.items()})


def test_threads_and_processes_share_passes_and_give_the_same_draws(sample_example):
    short = {"iter_warmup": 20, "iter_sampling": 10, "max_treedepth": 5}
    threads = sample_example("threads", processes=False, **short)
    processes = sample_example("processes", processes=True, **short)
    assert threads["alpha"].shape == (4, 10)
    assert all(np.array_equal(threads[name], processes[name]) for name in threads)


def gp_posterior(data):
    """The mean and sd of each hyperparameter's log, by quadrature, under the priors of gp.stan."""
    axis = np.linspace(-4, 3, 71)
    logs = np.array(np.meshgrid(axis, axis, axis, indexing="ij"))
    sigma, noise = np.exp(axis)[:, None], np.exp(axis)
    likelihoods = [gp.log_likelihood(**data, sigma=sigma, rho=r, noise=noise) for r in np.exp(axis)]
    density = np.stack(likelihoods, axis=1) - (logs[0] ** 2 + logs[1] ** 2 + (logs[2] + 1) ** 2) / 2
    weights = np.exp(density - density.max())
    means = [np.average(values, weights=weights) for values in logs]
    squares = [np.average(values**2, weights=weights) for values in logs]
    return zip(means, np.sqrt(squares - np.square(means)), strict=True)


def test_the_gp_example_reaches_its_posterior(builds, daemon, ctl, tmp_path, rng, monkeypatch):
    data, client = gp.simulate(rng, 40), daemon.connect()
    for name, value in data.items():
        client.put(name, value)
    stan_data = str(tmp_path / "gp.json")
    output_of(ctl("program", "gp", "--file", EXAMPLES / "gp.txt", "--stan-data", stan_data))
    monkeypatch.setenv("CLMATH_SOCKET", str(daemon.socket))
    short = {"chains": 2, "iter_warmup": 150, "iter_sampling": 300, "inits": 0.5, "seed": 1}
    builds["gp"].result().sample(stan_data, output_dir=tmp_path, show_progress=False, **short)

    draws = read_draws(tmp_path)
    for name, (mean, sd) in zip(gp.NAMES, gp_posterior(data), strict=True):
        values = np.log(draws[name])
        size, of_squares = effective_size(values), effective_size((values - mean) ** 2)
        assert min(size, of_squares) > 100, name
        assert abs(values.mean() - mean) < 4.5 * sd / np.sqrt(size), name
        assert abs(values.std() - sd) < 4.5 * sd / np.sqrt(2 * of_squares), name
