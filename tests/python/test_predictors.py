"""The Python package: several predictors, definitions and further data."""

import pickle

import clmath
import numpy as np
import pytest
from clmath import Factor, Group, Predictor
from scipy import sparse, stats

from support.package import check_scale_model, dummies, refuses
from support.programs import PATIENCE
from support.restarts import Succession

pytestmark = pytest.mark.on_host

ROWS = 301
RNG = np.random.default_rng(3)
X, OTHER, Y = RNG.normal(size=(ROWS, 3)), RNG.normal(size=ROWS), RNG.normal(size=ROWS)
COUNTS = RNG.poisson(0.4, (ROWS, 4))
CODES = RNG.integers(0, 4, ROWS)
MIXED = [Factor(CODES), X, sparse.csr_array(COUNTS)]
MIXED_WRITTEN_OUT = np.column_stack([dummies(CODES, 3), X, COUNTS])

QUANTILE = {
    "definition": """
        real<lower=0> sigma
        data real<lower=0, upper=1> tau
        r = (y - eta) / sigma
        lp = log(tau * (1 - tau) / sigma) - r * (r < 0 ? tau - 1 : tau)
    """
}
TAU = RNG.uniform(0.1, 0.9, ROWS)


def quantile_density(eta, sigma):
    kappa = np.sqrt(TAU / (1 - TAU))
    return stats.laplace_asymmetric.logpdf(Y, kappa, eta, sigma / np.sqrt(TAU * (1 - TAU)))


def slopes(function, theta):
    steps = 1e-6 * np.eye(len(theta))
    return [(function(theta + step) - function(theta - step)) / 2e-6 for step in steps]


@pytest.mark.parametrize(
    ("columns", "places"),
    [
        ([2, 0], [2, 0]),
        (-1, [2]),
        (slice(1, None), [1, 2]),
        (np.array([True, False, True]), [0, 2]),
        ([], []),
        (None, []),
    ],
    ids=str,
)
def test_columns_select_as_an_index_does(py, columns, places):
    check_scale_model(py, X, Predictor(columns=columns), X, X[:, places])


def test_columns_count_through_blocks_of_every_kind(py):
    chosen = [7, 1, 4]
    written_out = MIXED_WRITTEN_OUT, MIXED_WRITTEN_OUT[:, chosen]
    check_scale_model(py, MIXED, Predictor(columns=chosen), *written_out)


def test_an_x_of_its_own_may_have_new_and_shared_columns_of_every_kind(py):
    dense = np.column_stack([OTHER, X[:, 1], 2 * OTHER, X[:, 1]])
    counts = np.column_stack([COUNTS[:, 3], COUNTS[:, 0] + 1])
    own = [sparse.coo_array(counts), dense, Factor(CODES.copy()), Factor(CODES, z=OTHER)]
    written_out = np.column_stack([counts, dense, dummies(CODES, 3), dummies(CODES, 3, OTHER)])
    check_scale_model(py, MIXED, own, MIXED_WRITTEN_OUT, written_out)


@pytest.mark.parametrize(
    ("own", "columns"),
    [
        (MIXED, slice(None)),
        (X[:, ::-1].copy(), [5, 4, 3]),
        (X[:, 1], [4]),
        (sparse.csc_array(COUNTS[:, [3, 1]].astype("f4")), [9, 7]),
        (Factor(CODES.astype(float)), [0, 1, 2]),
    ],
    ids=["all", "dense", "vector", "sparse", "factor"],
)
def test_shared_columns_are_sent_and_stored_once(py, traffic, own, columns):
    def bind(predictor):
        traffic()
        return py.bind("normal_id", x=MIXED, y=Y, predictors={"sigma": predictor}), traffic()

    (selected, least), (model, sent) = bind(Predictor(columns=columns)), bind(own)
    assert model.digest == selected.digest
    assert sent <= least


def test_three_predictors_share_some_of_their_columns(py):
    pool = np.column_stack([X, COUNTS]) / 4
    chosen = [[0, 1], [2, 0, 3, 4, 1, 5], [6, 4, 2]]
    x, sigma, nu = (pool[:, it] for it in chosen)
    model = py.bind("student_t_id", x=x, y=Y, predictors={"sigma": sigma, "nu": nu})
    etas = model.eta(np.ones(model.dim))
    assert etas == pytest.approx(1 + np.column_stack([it.sum(axis=1) for it in (x, sigma, nu)]))


def test_a_resident_matrix_is_shared_by_its_name(py, traffic):
    py.put("x", X)
    traffic()
    check_scale_model(py, py.matrix("x"), "x", X, X)
    assert traffic() < X.nbytes


def test_offsets_and_terms_belong_to_their_predictors(py, small_pieces):
    def arguments(u=None, v=None, **more):
        terms = [Group(CODES + 1, z=OTHER, u=v)]
        sigma = Predictor(columns=[1], offset=OTHER / 5, groups=terms, **more)
        groups = [Group(CODES % 2 + 1, u=u)]
        return {"x": X, "y": Y, "groups": groups, "predictors": {"sigma": sigma}}

    def predictors(theta):
        alpha, beta, gamma, u, v = np.split(theta, [1, 4, 5, 7])
        return alpha + X @ beta + u[CODES % 2], gamma * X[:, 1] + OTHER / 5 + OTHER * v[CODES]

    def pointwise(theta):
        mean, log_sigma = predictors(theta)
        return stats.norm.logpdf(Y, mean, np.exp(log_sigma))

    model = py.bind("normal_id", **arguments(intercept=False))
    assert list(model.layout) == ["alpha", "beta", "sigma_beta", "u.1", "u.2"]
    assert model.predictors == {"eta": "identity", "sigma": "log"}
    assert model.labels == {"beta": (None,) * 3, "sigma_beta": (None,)}
    theta = np.linspace(-0.3, 0.4, model.dim)
    at = model.unpack(theta)
    u = [at.pop("u.1"), at.pop("u.2")]
    assert np.array_equal(model.pack(at, u=u), theta)
    np.testing.assert_allclose(model.eta(theta), np.transpose(predictors(theta)), atol=1e-14)
    np.testing.assert_allclose(model.pointwise(theta), pointwise(theta), rtol=1e-12)
    np.testing.assert_allclose(model.moments()["offset_means"], [0, OTHER.mean() / 5])

    lp, grad = pickle.loads(pickle.dumps(model)).grad(theta)
    np.testing.assert_allclose(grad, slopes(lambda it: pointwise(it).sum(), theta), atol=1e-5)
    once = py.eval("normal_id", **arguments(*u), **at)
    found = [once["lp"], once["d_alpha"], *once["d_beta"], *once["d_sigma_beta"]]
    np.testing.assert_allclose([*found, *np.concatenate(once["d_u"])], [lp, *grad], rtol=1e-10)


def test_censoring_and_bounds_of_any_size_go_by_name(py, small_pieces):
    censored, upper = CODES == 0, np.where(CODES == 1, Y + 1, np.inf)
    model = py.bind("normal_id", x=X, y=Y, censored=censored, lower=-9, upper=upper)
    normal = stats.norm(0.2 + X.sum(axis=1) / 10, 1.5)
    mass = normal.cdf(upper) - normal.cdf(-9)
    expected = np.where(censored, normal.logsf(Y), normal.logpdf(Y)) - np.log(mass)
    lp, _ = model.grad(model.pack(alpha=0.2, beta=0.1, sigma=1.5))
    assert lp == pytest.approx(expected.sum(), rel=1e-12)


@pytest.mark.parametrize("own", [{}, {"sigma": 0.5}], ids=str)
def test_known_errors_are_the_whole_scale_unless_sigma_is_asked_for(py, own):
    model = py.bind("normal_id", x=X, y=Y, se=TAU, with_sigma=bool(own))
    expected = stats.norm.logpdf(Y, 0.2, np.hypot(TAU, own.get("sigma", 0))).sum()
    assert model.grad(model.pack(own, alpha=0.2, beta=0))[0] == pytest.approx(expected, rel=1e-12)


def test_a_definition_takes_its_data_and_parameters_by_name(py):
    described = py.family(QUANTILE)
    assert described["further_data"] == ["tau"]
    assert [(it["name"], it["lower"]) for it in described["parameters"]] == [("sigma", 0)]
    assert py.family("normal_id") in py.families()

    once = py.eval(QUANTILE, x=X, y=Y, tau=TAU, beta=[1, 0, 0], sigma=2, want=["pointwise"])
    np.testing.assert_allclose(once["pointwise"], quantile_density(X[:, 0], 2), rtol=1e-12)
    [expected] = slopes(lambda sigma: quantile_density(X[:, 0], sigma).sum(), np.array([2.0]))
    assert once["d_sigma"] == pytest.approx(expected, rel=1e-6)


def test_a_definition_with_a_predictor_outlasts_a_restart(start_daemon, socket_folder):
    daemons = Succession(start_daemon, socket_folder)
    with clmath.connect(daemons.socket, timeout=PATIENCE, wait_for_restart=PATIENCE) as py:
        model = py.bind(QUANTILE, x=X, y=Y, tau=TAU, predictors={"sigma": OTHER})
        theta = model.pack(alpha=0, beta=[1, 0, 0], sigma_alpha=0, sigma_beta=0.3)
        daemons.restart()
        expected = quantile_density(X[:, 0], np.exp(0.3 * OTHER)).sum()
        assert model.grad(theta)[0] == pytest.approx(expected, rel=1e-12)
        assert (model.family, model.placement) == ("definition", "device")


@pytest.mark.parametrize(
    ("sigma", "kind", "message"),
    [
        (X[1:], clmath.ShapeError, "x of sigma has 300 rows, and x has 301"),
        ([X, np.full((ROWS, 1), np.nan)], clmath.DataError, "block 2 of x of sigma has nan in row"),
        (["age"], clmath.NotFoundError, "clmath.Predictor(columns="),
        ({"x": X}, clmath.InvalidError, "must be a clmath.Predictor"),
        (Predictor(X, columns=[0]), clmath.InvalidError, "both x and columns"),
        (Predictor(columns=[3]), clmath.InvalidError, "columns of sigma must select"),
        (Predictor(columns=[0.5]), clmath.InvalidError, "columns of sigma must select"),
        (Predictor(columns=[2, -1]), clmath.InvalidError, "column 2 (counting from 0) twice"),
        (Predictor(columns="age"), clmath.InvalidError, "'age', and x has no column of that name"),
        (Predictor(offset=Y[1:]), clmath.ShapeError, "offset of sigma has 300 rows"),
        (Predictor(groups=CODES), clmath.InvalidError, "groups must be a list"),
    ],
)
def test_a_bad_predictor_is_refused_by_its_name(py, sigma, kind, message):
    with refuses(kind, message):
        py.bind("normal_id", x=X, y=Y, predictors={"sigma": sigma})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"predictors": {"phi": X}}, "phi"),
        ({"predictors": [X]}, "must be a dict"),
        ({"censord": CODES}, "censord"),
        ({"predictors": {"sigma": OTHER}, "order": 1}, "order follows from x"),
    ],
)
def test_an_argument_that_does_not_apply_is_refused(py, arguments, message):
    with refuses(clmath.InvalidError, message):
        py.bind("normal_id", x=X, y=Y, **arguments)
