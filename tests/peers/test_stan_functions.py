"""The functions of clmath.stan, under a real CmdStan. The tests share one program."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from support import gp
from support.cmdstan import make, quick_threaded_settings
from support.daemon import wait_until
from support.dense import step
from support.families import FAMILIES
from support.posteriors import read_draws
from support.programs import ROOT, run
from support.restarts import Succession
from support.stan_calls import (
    CLASSES,
    COLUMNS,
    FORMS,
    LEVELS,
    ROWS,
    Call,
    every_function_source,
    finish,
)
from support.text import assert_fails, assert_mentions, output_of

NORMAL, LOGISTIC = FAMILIES["normal_id"], FAMILIES["bernoulli_logit"]
CATEGORICAL = FAMILIES["categorical_logit"]


def flat(parameters):
    return np.concatenate([np.ravel(value, "F") for value in parameters.values()])


def vector(draws, name):
    return np.array([value.item() for key, value in draws.items() if key.startswith(f"{name}.")])


@pytest.fixture(scope="module")
def program(cmdstan, tmp_path_factory):
    source = tmp_path_factory.mktemp("stan") / "every_function.stan"
    source.write_text(every_function_source())
    flags = output_of(run("clmath-ctl", "stan-flags")).split()
    return make(cmdstan, source, quick_threaded_settings(cmdstan, source.parent), flags)


@pytest.fixture
def call_of(program, daemon, tmp_path, rng):
    def call_of(family, intercept=True, terms=False, **sizes):
        return Call(program, daemon, tmp_path, rng, (family, intercept, terms), **sizes)

    return call_of


QUICK_SAMPLER = ["sample", "num_warmup=50", "algorithm=hmc", "engine=nuts", "max_depth=4"]
SEVERAL_THREADS = [*QUICK_SAMPLER, "num_chains=4", "num_samples=100000000", "num_threads=4"]


def test_each_family_is_declared_with_its_parameters_and_defined(client):
    folder = ROOT / "include" / "clmath"
    declarations = " ".join((folder / "clmath.stan").read_text().split())
    defined = re.findall(r"^CLMATH_FAMILY\((\w+)\)", (folder / "stan.hpp").read_text(), re.M)
    families = client.call("glm.families")["families"]
    assert sorted(defined) == sorted(family["name"] for family in families)
    for family in families:
        forms = re.findall(rf"clmath_{family['name']}_lpmf\((.*?)\)", declarations)
        own = [it["name"] for it in family["parameters"]]
        is_ordered = family["response"] == "ordered"
        expected = [
            ["number", *alpha, "beta", *u, *["cuts"] * is_ordered, *own]
            for alpha in [["alpha"], []][is_ordered:]
            for u in [[], ["u"]]
        ]
        assert [re.findall(r"(\w+)(?:,|$)", form) for form in forms] == expected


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


def use_model(call, special, **arguments):
    """Binds a model of the case's x in place of its own, with a point for all that may be used."""
    at = call.case.inputs
    call.data["number"] = call.client.call("glm.bind", x=at["x"], **arguments)["model"]
    call.use(special)
    call.changes = {"own": np.array([0.8, 0.3]), "cuts": np.array([0.2, -0.1, 0.3])}
    return at["alpha"] + at["x"] @ at["beta"]


@pytest.mark.parametrize("special", ["zeros", "theta"])
def test_a_hurdle_takes_its_parameters_one_by_one_or_in_a_vector(call_of, rng, special):
    call, y = call_of(NORMAL), rng.exponential(size=ROWS) * (np.arange(ROWS) % 4 > 0)
    eta = use_model(call, special, family="hurdle_lognormal_id", y=y)
    each = np.where(y, np.log(0.7) + stats.lognorm.logpdf(y, 0.8, scale=np.exp(eta)), np.log(0.3))
    lp, gradient = call.log_prob()
    assert lp == pytest.approx(each.sum(), rel=1e-12)
    assert gradient[-CLASSES] == pytest.approx(np.where(y, -1 / 0.7, 1 / 0.3).sum())
    if special == "theta":
        output_of(call.generate())
        np.testing.assert_allclose(vector(read_draws(call.folder), "each"), each, rtol=1e-12)


def test_a_declared_form_takes_two_predictors_and_all_their_terms_in_u(call_of, rng):
    call = call_of(NORMAL, terms=True)
    at, (first, second) = call.case.inputs, (rng.integers(size, size=ROWS) for size in LEVELS)
    groups = [
        {"level": first + 1.0, "levels": LEVELS[0]},
        {"level": second + 1.0, "levels": LEVELS[1], "predictor": "sigma"},
    ]
    model = {"family": "normal_id", "y": at["y"], "predictors": [{"name": "sigma"}]}
    mean = use_model(call, "two predictors", **model, groups=groups) + at["u.1"][first]
    sigma = np.exp(0.8 + at["x"] @ call.changes["cuts"] + at["u.2"][second])
    lp, gradient = call.log_prob()
    assert lp == pytest.approx(stats.norm.logpdf(at["y"], mean, sigma).sum(), rel=1e-12)
    slopes = ((at["y"] - mean) / sigma) ** 2 - 1
    np.testing.assert_allclose(gradient[-COLUMNS:], slopes @ at["x"])
    np.testing.assert_allclose(gradient[1 + COLUMNS + LEVELS[0] :][:2], np.bincount(second, slopes))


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
        (
            LOGISTIC,
            {"call": FORMS.index((NORMAL, True, True))},
            ["clmath_normal_id", LOGISTIC.name],
        ),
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


@pytest.mark.parametrize("chains", [1, 4])
@pytest.mark.parametrize("loss", ["daemon", "model"])
def test_a_loss_while_sampling_ends_the_run_and_keeps_every_draw(
    program, start_daemon, tmp_path, rng, loss, chains
):
    daemon = start_daemon()
    call = Call(program, daemon, tmp_path, rng, (LOGISTIC, True, False), rows=11)
    call.data |= {"priors": 1, "J": 0, "C": 2}  # a row of 1 KiB would bypass the file's buffer
    words = [f"num_chains={chains}", "num_samples=100000000", f"num_threads={chains}"]
    with (tmp_path / "progress").open("w") as progress:
        process = call.start(*QUICK_SAMPLER, *words, stdout=progress)
    try:
        wait_until(lambda: any(len(rows_of(p)) > 20 for p in tmp_path.glob("*.csv")), "draws come")
        if loss == "daemon":
            daemon.kill()
        else:
            call.client.call("glm.evict", model=call.number, force=True)
    finally:
        finished = finish(process)
    assert_fails(finished, 1, "clmathd" if loss == "daemon" else call.number)
    files = [rows_of(path) for path in tmp_path.glob("*.csv")]
    for rows in files:
        assert all(row.endswith("\n") and row.count(",") == rows[0].count(",") for row in rows)
        assert not any("nan" in row for row in rows)
    # CmdStan announces each iteration before it starts, so a chain's last one has no row.
    begun = re.findall(r"(?:Chain \[(\d)\] )?Iteration.*?Sampling", Path(progress.name).read_text())
    assert sum(len(rows[1:]) for rows in files) == len(begun) - len(set(begun))


def test_chains_wait_for_a_restart_and_make_the_same_draws(
    program, start_daemon, socket_folder, tmp_path, rng
):
    line = Succession(start_daemon, socket_folder)
    call = Call(program, line.daemon, tmp_path, rng, (LOGISTIC, True, False))
    call.data["priors"] = 1
    words = [*QUICK_SAMPLER, "num_chains=2", "num_samples=1000", "num_threads=2"]

    def draws():
        return [rows_of(path) for path in sorted(tmp_path.glob("*.csv"))]

    process = call.start(*words, env={"CLMATH_WAIT_FOR_RESTART": 60})
    try:
        wait_until(lambda: sum(len(rows) > 20 for rows in draws()) == 2, "draws come")
        call.client = line.restart().connect()
        call.case.bind(call.client)
    finally:
        finished = finish(process)
    assert finished.returncode == 0, finished.stderr
    assert call.client.stat("glm_gradients") > 0
    disturbed = draws()
    assert call.run(*words).returncode == 0
    assert draws() == disturbed
    refused = finish(call.start(*words, env={"CLMATH_WAIT_FOR_RESTART": "soon"}))
    assert_fails(refused, 1, "CLMATH_WAIT_FOR_RESTART")


def test_without_the_header_the_first_unknown_name_says_so(cmdstan, tmp_path):
    """So it is when CmdStanR compiles its model methods."""
    options = ["--allow-undefined", f"--include-paths={ROOT}/include/clmath"]
    source, translated = ROOT / "examples/stan/visits.stan", tmp_path / "visits.hpp"
    subprocess.run([cmdstan / "bin/stanc", *options, f"--o={translated}", source], check=True)
    calls = re.findall(r"^ +(?:.*\W)?(clmath_\w+)[<(]", translated.read_text(), re.MULTILINE)
    assert calls[0] == "clmath_header_is_missing_see_Building_in_docs_stan_md"
    assert calls[0] in (ROOT / "docs/stan.md").read_text()


def test_the_settings_serve_in_a_makefile_as_on_the_command_line(cmdstan, program, tmp_path):
    (tmp_path / "other.stan").touch()
    flags = output_of(run("clmath-ctl", "stan-flags"))
    (tmp_path / "local").write_text(flags)

    def commands(*words):
        command = ["make", "--dry-run", "-C", cmdstan, "STAN_THREADS=true", *words]
        return subprocess.check_output([*command, tmp_path / "other"], text=True).split()

    assert commands("-f", tmp_path / "local", "-f", "makefile") == commands(*flags.split())
