"""The adapters for JAX, PyMC and nutpie, against the real libraries."""

import contextlib
import itertools
import signal
import threading

import clmath
import numpy as np
import pytest
from clmath import _fit
from scipy import sparse, stats

from support.daemon import wait_until
from support.package import dummies
from support.programs import run

jax = pytest.importorskip("jax")
pandas = pytest.importorskip("pandas")
pm = pytest.importorskip("pymc")
blackjax, numpyro, nutpie = map(pytest.importorskip, ["blackjax", "numpyro", "nutpie"])
pytensor = pytest.importorskip("pytensor")
for_jax, for_pymc, for_nutpie = (
    pytest.importorskip(f"clmath.{name}") for name in ["jax", "pymc", "nutpie"]
)
jax.config.update("jax_enable_x64", True)

ROWS = 60

pytestmark = [pytest.mark.on_host, pytest.mark.filterwarnings("error::FutureWarning:pytensor")]


def bind(daemon, family="ordered_logistic", terms=0, **changes):
    rng = np.random.default_rng(1)
    groups = [np.arange(ROWS) % (3 + term) + 1 for term in range(terms)]
    data = {"x": rng.normal(size=(ROWS, 2)), "y": rng.integers(1, 5, ROWS), "groups": groups}
    return clmath.connect(daemon.socket).bind(family, **data | changes)


@pytest.fixture(autouse=True)
def without_a_compiler():
    """Its example, and the tests of nutpie, use the default backend of PyMC."""
    with pytensor.config.change_flags(cxx="", linker="vm"):
        yield


@pytest.fixture
def connections(monkeypatch):
    """Closes the test's clients, even where a library's cache keeps them."""
    connect = clmath.connect
    with contextlib.ExitStack() as stack:
        monkeypatch.setattr(clmath, "connect", lambda socket: stack.enter_context(connect(socket)))
        yield


@pytest.fixture
def make_model(daemon, connections):
    return lambda *arguments, **changes: bind(daemon, *arguments, **changes)


@pytest.fixture
def ordered(make_model):
    return make_model()


def some_parameters(model, rng):
    values = model.unpack(rng.uniform(0.2, 1, model.dim))
    return values | ({"cuts": values["cuts"].cumsum()} if "cuts" in values else {})


def count_requests(client, work):
    """Of the second time, when all is connected and compiled."""
    jax.block_until_ready(work())
    before = client.stat("requests")
    jax.block_until_ready(work())
    return client.stat("requests") - before - 1


def through_jax(model, values):
    return jax.value_and_grad(lambda it: 3 * for_jax.log_likelihood(model)(**it))(values)


def through_pymc(model, values):
    inputs = {name: pytensor.tensor.tensor(shape=[None] * np.ndim(values[name])) for name in values}
    lp = 3 * for_pymc.log_likelihood(model)(**inputs)
    tensors = list(inputs.values())
    lp, *grads = pytensor.function(tensors, [lp, *pytensor.grad(lp, tensors)])(*values.values())
    return lp, dict(zip(inputs, grads, strict=True))


either_adapter = pytest.mark.parametrize("through", [through_jax, through_pymc])
every_layout = pytest.mark.parametrize(
    ("family", "terms"), [("ordered_logistic", 0), ("categorical_logit", 2), ("student_t_id", 1)]
)


@either_adapter
@every_layout
def test_parameters_and_gradients_have_their_own_shapes(make_model, rng, through, family, terms):
    model = make_model(family, terms)
    values = some_parameters(model, rng)
    lp, grad = model.grad(model.pack(values))
    found_lp, found = through(model, values)
    assert found_lp == 3 * lp
    np.testing.assert_equal(jax.tree.map(np.asarray, found), model.unpack(3 * grad))


@either_adapter
def test_a_second_predictor_has_blocks_like_the_first(make_model, rng, through):
    x, y, level = rng.normal(size=(ROWS, 2)), rng.normal(size=ROWS), np.arange(ROWS) % 3
    sigma = clmath.Predictor(columns=[1], groups=[level + 1])
    model = make_model("normal_id", x=x, y=y, predictors={"sigma": sigma})
    at = some_parameters(model, rng)
    lp, grad = through(model, at)
    mean = at["alpha"] + x @ at["beta"]
    sigma = np.exp(at["sigma_alpha"] + x[:, 1:] @ at["sigma_beta"] + at["u.1"][level])
    assert lp == pytest.approx(3 * stats.norm.logpdf(y, mean, sigma).sum())
    np.testing.assert_allclose(grad["sigma_beta"], 3 * (((y - mean) / sigma) ** 2 - 1) @ x[:, 1:])


def test_categories_and_sparse_columns_serve_every_adapter(make_model, rng):
    codes, counts = np.arange(ROWS) % 3, rng.poisson(0.5, (ROWS, 2))
    x = [pandas.Categorical(codes), sparse.csr_array(counts)]
    model = make_model("normal_id", x=x)
    written_out = make_model("normal_id", x=np.column_stack([dummies(codes, 2), counts]))
    values = some_parameters(model, rng)
    expected = written_out.unpack(3 * written_out.grad(model.pack(values))[1])["beta"]
    for through in (through_jax, through_pymc):
        np.testing.assert_allclose(through(model, values)[1]["beta"], expected, rtol=1e-10)
    ours, theirs = (
        for_nutpie.sample(it, {}, chains=1, seed=1, progress_bar=False).posterior["beta"][0]
        for it in (model, written_out)
    )
    assert (abs(ours.mean("draw") - theirs.mean("draw")) < 0.3 * theirs.std("draw")).all()


@either_adapter
@pytest.mark.parametrize("cuts", [[3.0, 2, 1], [1, 2, np.nan]])
def test_a_value_outside_the_domain_is_minus_infinity(ordered, through, cuts):
    lp, grad = through(ordered, {"beta": np.zeros(2), "cuts": np.array(cuts)})
    assert lp == -np.inf
    assert not np.any(grad["beta"]) and not np.any(grad["cuts"])


@either_adapter
@pytest.mark.parametrize(
    ("values", "kind", "words"),
    [
        ({"beta": [0.0] * 3, "cuts": [1.0, 2]}, clmath.ShapeError, r"beta .*\(3,\).*\(2,\)"),
        ({"beta": 0.0, "cuts": [1.0, 2, 3]}, clmath.ShapeError, r"beta .*\(\).*\(2,\)"),
        ({"beta": [0.0] * 2}, clmath.InvalidError, "needs a value for cuts"),
        ({"beta": [0.0] * 2, "alpha": 1.0}, clmath.InvalidError, "'alpha'.* beta, cuts"),
    ],
)
def test_a_wrong_name_or_shape_is_named(ordered, through, values, kind, words):
    with pytest.raises(kind, match=words):
        through(ordered, {name: np.array(value) for name, value in values.items()})


@either_adapter
def test_a_parameter_without_values_may_be_left_out(make_model, through):
    model = make_model(x=np.empty((ROWS, 0)))
    assert through(model, {"cuts": np.arange(3.0)})[0] == 3 * model.grad([0, 1, 2])[0]


def test_u_stands_for_the_group_terms(make_model, rng):
    one, two = make_model("student_t_id", 1), make_model("student_t_id", 2)
    values = some_parameters(two, rng)
    u, f = [values.pop("u.1"), values.pop("u.2")], for_jax.log_likelihood(two)
    assert f(**values, u=u) == f(**values, **{"u.1": u[0], "u.2": u[1]})
    lp = one.grad(one.pack(values | {"u.1": u[0]}))[0]
    assert for_jax.log_likelihood(one)(**values, u=u[0]) == lp
    with pytest.raises(clmath.ShapeError, match="the model has 2, and u has 1"):
        f(**values, u=u[0])
    with pytest.raises(clmath.InvalidError, match=r"u\.2 is given twice"):
        f(**values, u=u, **{"u.2": u[1]})


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit], ids=["eager", "jit"])
def test_nested_vmaps_of_value_and_gradient_are_one_request(ordered, client, rng, wrap):
    f = for_jax.log_likelihood(ordered)
    beta, cuts = rng.normal(size=(4, 2)), np.array([[1.0, 2, 3], [3, 2, 1]])
    both = jax.value_and_grad(lambda beta, cuts: f(beta=beta, cuts=cuts))
    batched = wrap(jax.vmap(jax.vmap(both, (0, None)), (None, 0)))
    assert count_requests(client, lambda: batched(beta, cuts)) == 1
    lp, grad = ordered.grad(ordered.pack(beta=beta, cuts=cuts[:, np.newaxis]))
    assert np.isfinite(lp[0]).all() and (lp[1] == -np.inf).all()
    np.testing.assert_equal(jax.tree.map(np.asarray, batched(beta, cuts)), (lp, grad[..., :2]))


def test_the_gradient_of_a_scan_of_a_vmap_is_one_request_a_step(ordered, client, rng):
    f, beta = for_jax.log_likelihood(ordered), rng.normal(size=(5, 4, 2))
    each = jax.vmap(lambda beta: f(beta=beta, cuts=[1, 2, 3]))
    total = jax.grad(lambda beta: jax.lax.scan(lambda s, b: (s + each(b).sum(), ()), 0.0, beta)[0])
    assert count_requests(client, lambda: total(beta)) == 5
    expected = ordered.grad(ordered.pack(beta=beta, cuts=[1, 2, 3]))[1]
    np.testing.assert_array_equal(total(beta), expected[..., :2])


def test_there_are_forward_derivatives_but_no_second_ones(ordered):
    def lp(beta, adapter=for_jax):
        return adapter.log_likelihood(ordered)(beta=beta, cuts=[1, 2, 3])

    np.testing.assert_array_equal(jax.jacfwd(lp)(np.ones(2)), jax.grad(lp)(np.ones(2)))
    with pytest.raises(NotImplementedError, match="no second derivatives"):
        jax.hessian(lp)(np.ones(2))
    beta = pytensor.tensor.dvector()
    with pytest.raises(pytensor.gradient.NullTypeGradError, match="no second derivatives"):
        pytensor.gradient.hessian(lp(beta, for_pymc), beta)


def test_float32_mode_is_refused_with_the_remedy(ordered):
    with jax.enable_x64(False), pytest.raises(clmath.InvalidError, match="jax_enable_x64"):
        for_jax.log_likelihood(ordered)(beta=[0, 0], cuts=[1, 2, 3])


def in_pymc(model):
    """Nothing keeps the cuts in order, so some proposals leave the domain."""
    with pm.Model() as whole:
        beta, cuts = pm.Normal("beta", shape=2), pm.Normal("cuts", [-2.5, 0, 2.5])
        for_pymc.observe("y", model, beta=beta, cuts=cuts)
    return whole


def test_pymc_takes_one_request_for_logp_and_gradient(ordered, client):
    function = in_pymc(ordered).logp_dlogp_function(ravel_inputs=True)
    function.set_extra_values({})
    theta = np.array([0.0, 0, -2.5, 0, 2.5])
    assert count_requests(client, lambda: function(theta)) == 1
    np.testing.assert_array_equal(function(theta)[1], ordered.grad(theta)[1])


def test_pymc_has_a_jax_form_with_either_librarys_gradient(ordered, client):
    beta, cuts = np.array([0.5, -1]), [1, 2, 3]
    lp, grad = ordered.grad(ordered.pack(beta=beta, cuts=cuts))
    given = pytensor.tensor.dvector()
    tensor = for_pymc.log_likelihood(ordered)(beta=given, cuts=cuts)
    graph = pytensor.function([given], [tensor, pytensor.grad(tensor, given)], mode="JAX")
    by_jax = jax.jit(jax.value_and_grad(lambda beta: graph.vm.jit_fn(beta)[0]))
    for both in graph, by_jax:
        np.testing.assert_equal([*map(np.asarray, both(beta))], [lp, grad[:2]])
    assert count_requests(client, lambda: by_jax(beta)) == 1


@pytest.fixture
def doomed(start_daemon, connections):
    """A model, and a function that kills its daemon when it is called for the 20th time."""
    daemon, calls = start_daemon(), iter(range(10**9))
    return bind(daemon), lambda *_, **__: daemon.kill() if next(calls) == 20 else None


def test_a_lost_daemon_ends_pymc_in_its_new_processes(doomed, monkeypatch):
    model, tick = doomed
    monkeypatch.setenv("PYTENSOR_FLAGS", "cxx=,linker=vm")
    options = {"chains": 2, "cores": 2, "mp_ctx": "spawn", "progressbar": False, "random_seed": 1}
    with in_pymc(model), pytest.raises(Exception) as caught:
        pm.sample(callback=tick, **options)
    assert isinstance(caught.value.__cause__, clmath.ConnectionError)


def before_each_gradient(model, action):
    grad = model.grad
    model.grad = lambda theta: (action(), grad(theta))[1]


def test_a_lost_daemon_ends_pymcs_default_sampler_which_is_nutpie(doomed, caplog):
    model, tick = doomed
    caplog.set_level("INFO", "pymc")
    before_each_gradient(model, tick)
    with (
        in_pymc(model),
        pytensor.config.change_flags(linker="auto"),
        pytest.raises(clmath.ConnectionError),
    ):
        pm.sample(progressbar=False)
    assert "NUTS[nutpie]" in caplog.text


def test_a_failure_ends_only_the_runs_of_its_model_in_the_background(ordered, make_model):
    compiled, other = nutpie.compile_pymc_model(in_pymc(ordered)), make_model(terms=1)
    other.close()
    sampler = nutpie.sample(compiled, tune=20, draws=5, blocking=False, progress_bar=False)
    values = some_parameters(other, np.random.default_rng(1))
    with pytest.raises(clmath.InvalidError, match="closed"):
        for_pymc.log_likelihood(other)(**values).eval()
    assert sampler.wait().posterior["beta"].shape[1:] == (5, 2)

    sampler = nutpie.sample(compiled, draws=10**5, blocking=False, progress_bar=False)
    with pytest.raises(TimeoutError):
        sampler.wait(timeout=0.15)
    ordered.close()
    for result in "wait", "inspect", "abort":
        with pytest.raises(clmath.InvalidError, match="closed"):
            getattr(sampler, result)()


def in_numpyro(model):
    def regression():
        beta = numpyro.sample("beta", numpyro.distributions.Normal().expand([2]))
        numpyro.factor("y", for_jax.log_likelihood(model)(beta=beta, cuts=[1, 2, 3]))

    sizes = {"num_warmup": 100, "num_samples": 100, "num_chains": 2}
    nuts = numpyro.infer.NUTS(regression)
    mcmc = numpyro.infer.MCMC(nuts, chain_method="vectorized", progress_bar=False, **sizes)
    mcmc.run(jax.random.key(1))
    return mcmc.get_samples()


def in_blackjax(model):
    f = for_jax.log_likelihood(model)
    warmup = blackjax.window_adaptation(blackjax.nuts, lambda beta: f(beta=beta, cuts=[1, 2, 3]))
    return warmup.run(jax.random.key(1), np.zeros(2), num_steps=100)[0].state


def in_pymcs_nutpie(model):
    with in_pymc(model):
        return pm.sample(chains=2, progressbar=False, nuts_sampler="nutpie", backend="jax")


def in_pymcs_numpyro(model):
    options = {"nuts_sampler": "numpyro", "nuts": {"chain_method": "vectorized"}}
    with in_pymc(model):
        return pm.sample(chains=2, progressbar=False, **options)


@pytest.mark.parametrize(
    "sample",
    [
        in_blackjax,
        in_pymcs_nutpie,
        # They compile for long, and then fail in a compiled loop as BlackJAX does.
        *(pytest.param(it, marks=pytest.mark.exhaustive) for it in [in_numpyro, in_pymcs_numpyro]),
    ],
)
def test_a_lost_daemon_ends_the_samplers_in_jax(doomed, sample):
    model, tick = doomed
    before_each_gradient(model, tick)
    with pytest.raises(Exception, match=r"ConnectionError: .*clmathd"):
        jax.block_until_ready(sample(model))


@pytest.fixture(params=["preparing", "sampling"])
def has_begun(request, monkeypatch):
    """Whether the one or the other has."""
    events = [True] if request.param == "preparing" else []
    prepare = _fit.Posterior.prepare
    monkeypatch.setattr(_fit.Posterior, "prepare", lambda it: (prepare(it), events.append(True)))
    return lambda: bool(events)


def test_nutpie_waits_for_a_restart_only_once(start_daemon, has_begun):
    daemon, calls, waits = start_daemon(), itertools.count(), []
    with clmath.connect(daemon.socket, wait_for_restart=0.3) as client:
        model = client.bind("normal_id", x=[[1.0], [2], [4]], y=[1.0, 3, 2])

        def tick():
            if not has_begun():
                return
            if (call := next(calls)) == 20:
                daemon.kill()
            if call >= 20:
                waits.append(call)

        before_each_gradient(model, tick)
        with pytest.raises(clmath.ConnectionError, match="waited"):
            for_nutpie.sample(model, priors_for(model), chains=1, progress_bar=False)
    assert waits == [20]


@pytest.mark.parametrize("chains", [1, 4])
def test_a_lost_daemon_ends_nutpie(doomed, chains, has_begun):
    model, tick = doomed

    def prior(values):
        if has_begun():
            tick()
        return for_nutpie.normal(0, 1)(values)

    with pytest.raises(clmath.ConnectionError):
        for_nutpie.sample(model, {"beta": prior, "cuts": prior}, chains=chains, progress_bar=False)


def test_a_failure_at_the_first_point_is_raised(ordered, has_begun):
    def prior(values):
        return 0 / (not has_begun()) - values @ values / 2, -values

    with pytest.raises(ZeroDivisionError):
        for_nutpie.sample(ordered, priors_for(ordered) | {"beta": prior}, progress_bar=False)


def test_an_interrupt_ends_the_search_for_the_mode(ordered):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts without
    calls, main = itertools.count(), threading.get_ident()

    def prior(values):
        if next(calls) == 3:
            signal.pthread_kill(main, signal.SIGINT)
        return -values @ values / 2, -values

    with pytest.raises(KeyboardInterrupt):
        for_nutpie.sample(ordered, {"beta": prior}, progress_bar=False)


def test_a_missing_library_is_named_with_the_remedy(monkeypatch):
    monkeypatch.setattr(_fit, "LIBRARY", "libclmath-absent.so.0")
    _fit._library.cache_clear()
    with pytest.raises(ImportError, match=r"install the clmath package.*LD_LIBRARY_PATH"):
        for_nutpie.normal(0, 1)


def student_t_within(*support, scale=2):
    prior = for_nutpie.student_t(4, 0.3, scale)
    if support:
        prior.support = support
    return prior


def priors_for(model, *support):
    names = {"sd" if name.startswith("u.") else name for name in model.layout}
    return dict.fromkeys(names, student_t_within(*support))


@every_layout
@pytest.mark.parametrize("has_arrays", [False, True])
@pytest.mark.parametrize("support", [(), (-1, np.inf), (-np.inf, 2), (-1, 2)])
def test_the_posterior_has_its_priors_and_jacobians(
    make_model, rng, family, terms, has_arrays, support
):
    model = make_model(family, terms)
    shape = (2, 3) if family == "categorical_logit" else (2,)
    scales = {"beta": rng.uniform(0.5, 2, shape), "sd.1": 0.7} if has_arrays else {}
    priors = priors_for(model, *support)
    for name in scales.keys() - ({"sd.1"} if not terms else set()):
        priors[name] = student_t_within(*support, scale=scales[name])
    posterior, _ = for_nutpie._prepared(model, priors)
    steps = 1e-5 * np.eye(posterior.dim)

    def slopes(function, point):
        return np.array([function(point + step) - function(point - step) for step in steps]) / 2e-5

    def parameters(point):
        theta, sds = np.split(posterior.values(point), [model.dim])
        return model.unpack(theta) | {f"sd.{term}": sd for term, sd in enumerate(sds, 1)}

    def free(point):
        values = parameters(point)
        if family == "categorical_logit":
            assert not any(values[name][..., 0].any() for name in model.layout)
            values |= {name: values[name][..., 1:] for name in model.layout}
        return values

    def expected(point):
        values = parameters(point)
        lp = model.grad(model.pack({name: values[name] for name in model.layout}))[0]
        for name, value in free(point).items():
            sd = values[name.replace("u.", "sd.")]
            own = stats.t(4, 0.3, scales.get(name, 2))
            prior = stats.norm(0, sd) if name.startswith("u.") else own
            lp += prior.logpdf(value).sum()
            if support and not name.startswith("u."):
                assert np.all((support[0] < value) & (value < support[1]))
        jacobian = slopes(lambda at: np.concatenate(list(free(at).values()), axis=None), point)
        return lp + np.linalg.slogdet(jacobian)[1]

    a, b = rng.uniform(-1, 1, (2, posterior.dim))
    lp, grad = posterior.log_density(a)
    assert lp - posterior.log_density(b)[0] == pytest.approx(expected(a) - expected(b), abs=1e-7)
    np.testing.assert_allclose(grad, slopes(lambda at: posterior.log_density(at)[0], a), atol=1e-6)
    assert posterior.log_density(1e200 + a)[0] == -np.inf


def test_a_positive_prior_on_a_coefficient_gives_its_posterior(make_model, rng):
    """The data put beta near 0, so the bound cuts the likelihood in half."""
    x, y, scale = rng.normal(size=ROWS), rng.poisson(1, ROWS), 1e4
    model = make_model("poisson_log", x=scale * x[:, None], y=y, intercept=False)
    options = {"chains": 2, "tune": 300, "draws": 1000, "seed": 1, "progress_bar": False}
    trace = for_nutpie.sample(model, {"beta": for_nutpie.exponential(scale)}, **options)
    assert trace.sample_stats["diverging"].sum() <= 2
    grid = np.arange(0.0005, 2, 0.001)
    density = np.exp(stats.poisson.logpmf(y, np.exp(np.outer(grid, x))).sum(axis=1) - grid)
    mean = np.average(grid, weights=density)
    assert scale * trace.posterior["beta"].values.mean() == pytest.approx(mean, rel=0.12)


def test_nutpie_keeps_a_definitions_parameters_within_their_bounds(make_model):
    """The posteriors are those of conjugate priors, moved to where the bounds are."""
    text = """
        real<lower=0, upper=1> p
        real<lower=-3, upper=-1> q
        real<upper=2> r
        lp = y * log(p) + (1 - y) * log1m(p) + (log(q + 3) + r - square(eta) / 2) / 4
    """
    model = make_model({"definition": text}, x=np.empty((4, 0)), y=[1, 0, 0, 0])
    priors = {"p": for_nutpie.beta(2, 3), "q": for_nutpie.flat(), "r": for_nutpie.flat()}
    draws = for_nutpie.sample(model, priors, **QUICKLY).posterior
    exact = {"p": stats.beta(3, 6), "q": stats.beta(2, 1, -3, 2), "r": stats.weibull_max(1, 2)}
    for name, distribution in exact.items():
        assert stats.kstest(draws[name].values.ravel(), distribution.cdf).statistic < 0.1


def test_nutpie_names_the_row_where_a_definition_is_never_a_number(make_model):
    model = make_model(
        {"definition": "lp = log(y) - square(eta)"}, x=np.empty((3, 0)), y=[1, -1, 1]
    )
    with pytest.raises(clmath.DomainError, match="row 2"):
        for_nutpie.sample(model, {})


def test_a_support_outside_the_domain_is_refused(make_model):
    model = make_model("normal_id")
    with pytest.raises(clmath.InvalidError, match="sigma cannot lie between -2 and -1"):
        for_nutpie.sample(model, priors_for(model, -2, -1))


@pytest.mark.parametrize(
    ("name", "arguments", "exact"),
    [
        ("normal", (1, [2, 3]), stats.norm(1, [2, 3])),
        ("student_t", (5, 1, 2), stats.t(5, 1, 2)),
        ("cauchy", (1, 2), stats.cauchy(1, 2)),
        ("gamma", (3, 2), stats.gamma(3, scale=0.5)),
        ("exponential", (2,), stats.expon(scale=0.5)),
        ("logistic", (1, 2), stats.logistic(1, 2)),
        ("inv_gamma", (3, 2), stats.invgamma(3, scale=2)),
        ("lognormal", (1, 2), stats.lognorm(2, scale=np.e)),
        ("beta", (3, 2), stats.beta(3, 2)),
        ("uniform", (-1, 2), stats.uniform(-1, 3)),
        ("flat", (), stats.uniform(0, 9)),
    ],
)
def test_a_prior_is_scipys_but_for_a_constant(name, arguments, exact):
    prior, at = getattr(for_nutpie, name)(*arguments), np.array([0.25, 0.4])
    np.testing.assert_allclose(
        prior(at)[0] - prior(2 * at)[0], exact.logpdf(at) - exact.logpdf(2 * at)
    )
    slope = (exact.logpdf(at + 1e-6) - exact.logpdf(at - 1e-6)) / 2e-6
    np.testing.assert_allclose(prior(at)[1], slope, atol=1e-8)


@every_layout
def test_nutpie_gives_draws_by_name_that_a_seed_repeats(make_model, family, terms):
    model = make_model(family, terms)
    options = {"chains": 2, "tune": 20, "draws": 5, "maxdepth": 3, "seed": 1, "progress_bar": False}
    trace, again = (for_nutpie.sample(model, priors_for(model), **options) for _ in range(2))
    assert trace.posterior.equals(again.posterior)
    shapes = {name: block.shape for name, block in model.layout.items()}
    shapes |= {f"sd.{term + 1}": () for term in range(terms)}
    assert {name: draws.shape[2:] for name, draws in trace.posterior.items()} == shapes
    if family == "categorical_logit":
        assert ((trace.posterior["beta"].values == 0) == [True, False, False, False]).all()


@pytest.mark.parametrize(
    ("priors", "kind", "words"),
    [
        ({"cuts": None}, clmath.InvalidError, "cuts needs a prior"),
        ({"sigma": for_nutpie.flat()}, clmath.InvalidError, "beta, cuts, and not for 'sigma'"),
        ({"beta": for_nutpie.normal(0, [1, 2, 3])}, clmath.ShapeError, r"beta must fit .*\(2,\)"),
        ({"beta": lambda beta: (0, 0)}, clmath.ShapeError, r"gradient has the shape \(\)"),
    ],
)
def test_a_wrong_prior_is_named(ordered, priors, kind, words):
    with pytest.raises(kind, match=words):
        for_nutpie.sample(ordered, priors_for(ordered) | priors)


def test_a_scale_has_to_be_positive_and_finite():
    with pytest.raises(clmath.InvalidError, match=r"2 of normal\(mean, sd\) must be positive"):
        for_nutpie.normal(0, [1, -1])
    with pytest.raises(clmath.InvalidError, match="sd is inf, and must be finite"):
        for_nutpie.normal(0, np.inf)


QUICKLY = {"chains": 2, "tune": 200, "draws": 500, "seed": 1, "progress_bar": False}


def test_the_defaults_are_clmath_samples_and_keep_an_interaction(daemon, make_model, rng, tmp_path):
    year, arm = rng.integers(2015, 2025, 400), rng.integers(0, 2, 400)
    x, y = np.c_[year, arm, year * arm], 0.5 * (year - 2020) * (1 - 2 * arm) + rng.normal(size=400)
    trace = for_nutpie.sample(make_model("normal_id", x=x, y=y), {}, **QUICKLY)
    exact, draws = np.linalg.lstsq(np.c_[x, np.ones(400)], y)[0][2], trace.posterior["beta"].values
    assert exact == pytest.approx(-1, abs=0.15)
    assert draws[..., 2].mean() == pytest.approx(exact, abs=0.01)
    assert not trace.sample_stats["diverging"].any()

    table = tmp_path / "table.csv"
    np.savetxt(table, np.c_[y, year, arm], "%.17g", ",", header="y,year,arm", comments="")
    model = ["--data", table, "--family", "normal_id", "--formula", "y ~ year*arm"]
    printed = run("clmath-sample", "--socket", daemon.socket, *model, "--draws", 10)
    priors = trace.posterior.attrs["priors"].split()
    assert len(priors) == 5
    assert all(prior in printed.stdout + printed.stderr for prior in priors), printed


def test_a_function_with_a_kink_gives_its_posterior(make_model, rng):
    x, y = rng.normal(size=ROWS), rng.poisson(1, ROWS)
    model = make_model("poisson_log", x=x[:, None], y=y, intercept=False)
    laplace = {"beta": lambda beta: (-30 * abs(beta), -30 * np.sign(beta))}
    draws = for_nutpie.sample(model, laplace, **QUICKLY).posterior["beta"].values
    grid = np.arange(-1, 1, 0.001)
    density = np.exp(stats.poisson.logpmf(y, np.exp(np.outer(grid, x))).sum(1) - 30 * abs(grid))
    assert abs(draws).mean() == pytest.approx(np.average(abs(grid), weights=density), rel=0.2)


def test_a_posterior_without_a_mode_is_refused_unless_a_function_may_be_why(make_model):
    model = make_model("normal_id", x=np.ones((ROWS, 2)))
    with pytest.raises(clmath.DomainError, match="flat in some direction"):
        for_nutpie.sample(model, {"beta": for_nutpie.flat()})
    with pytest.raises(clmath.DomainError, match="zero where the data suggest starting"):
        for_nutpie.sample(make_model("normal_id"), {"beta": lambda beta: (-np.inf, 0 * beta)})
    own = {"beta": lambda beta: (0, 0 * beta)}
    with pytest.warns(RuntimeWarning, match="sampling without a mode"):
        trace = for_nutpie.sample(model, own, **QUICKLY | {"tune": 20, "draws": 20, "maxdepth": 4})
    assert trace.posterior["beta"].shape == (2, 20, 2)


def test_the_library_has_no_hold_on_the_model(start_daemon):
    with clmath.connect(start_daemon().socket) as client:
        with client.bind("poisson_log", x=[[1.0], [2]], y=[1, 3]) as model:
            posterior = _fit.Posterior(model)
        wait_until(lambda: not client.models(), "the model has ended")
    assert posterior.values(np.zeros(2)).shape == (2,)
