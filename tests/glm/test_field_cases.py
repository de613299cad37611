"""Kinds of input that have gone wrong in other GLM and OpenCL software."""

import numpy as np
import pytest

from reference.exact import MASSES
from support.cases import Case, nearby, simulate, simulate_with_terms, upload_data
from support.chains import check_bad_chain, grad
from support.families import ALL_FAMILIES, FAMILIES
from support.sweeps import BERNOULLI, CATEGORICAL, NORMAL, every_family, one_family, these_families
from support.tails import evaluate, request_for
from support.text import assert_mentions

BINOMIAL, POISSON = FAMILIES["binomial_logit"], FAMILIES["poisson_log"]
NEG_BINOMIAL = FAMILIES["neg_binomial_2_log"]


def exactly(value):
    return pytest.approx(value, rel=1e-12, abs=0)


def both_answers(client, family, **inputs):
    """lp and the gradient in theta's order, from glm.eval and from glm.grad."""
    case = Case("", family, {name: np.asarray(value, float) for name, value in inputs.items()})
    reply = case.evaluate(client)
    yield reply["lp"], np.concatenate([np.ravel(reply[f"d_{n}"]) for n in case.parameter_names])
    reply = grad(client, case.bind(client)["model"], case.theta)
    yield reply["lp"], reply["grad"]


def check_one_row(client, family, eta, lp, d_alpha, **inputs):
    inputs |= {"x": [[1, 0, 0]], "alpha": 0, "beta": [eta, 0, 0]}
    for got, gradient in both_answers(client, family, **inputs):
        assert (got, gradient[0]) == (exactly(lp), exactly(d_alpha))


def by_row(client, family, eta, **operands):
    """Each row's lp and its derivative, where eta is all that differs."""
    operands |= {"x": np.zeros((len(eta), 3)), "alpha": eta, "beta": np.zeros(3)}
    reply = client.call("glm.eval", family=family.name, **operands, want=["pointwise"])
    return reply["pointwise"], reply["d_alpha"]


@pytest.mark.parametrize(("y", "sign"), [(1, 1), (0, -1)])
def test_the_gradient_keeps_its_sign_in_a_tail(glm, y, sign):
    lp, d_alpha = -1.3887943864867583e-11, sign * 1.3887943864771146e-11
    check_one_row(glm, BERNOULLI, 25 * sign, lp, d_alpha, y=[y])


@pytest.mark.parametrize(
    ("family", "operands", "reach"),
    [
        *[(BERNOULLI, {"y": y}, 700) for y in (0, 1)],
        *[(BINOMIAL, {"y": y, "trials": 7}, 700) for y in (0, 7)],
        (POISSON, {"y": 0}, 700),
        (NEG_BINOMIAL, {"y": 0, "phi": 2.0}, 700),
        *[(FAMILIES["bernoulli_probit"], {"y": y}, 30) for y in (0, 1)],
        (FAMILIES["bernoulli_cloglog"], {"y": 0}, 700),
    ],
    ids=str,
)
def test_both_tails_keep_their_relative_accuracy_throughout(glm, family, operands, reach):
    eta = np.linspace(-reach, reach, 5601)
    terms = family.terms(eta=eta, **operands)
    lp, d_eta = by_row(glm, family, eta, **operands)
    assert lp == exactly(terms["lp"])
    assert d_eta == exactly(terms["d_eta"])


@pytest.mark.parametrize("eta", [25, 40, 300, 700])
@pytest.mark.parametrize("sign", [1, -1])
def test_two_classes_have_the_tails_of_the_bernoulli(glm, eta, sign):
    for y in (1, 2):
        terms = BERNOULLI.terms(y - 1, float(sign * eta))
        lp, d_eta, data = terms["lp"], terms["d_eta"], {"y": [y], "x": [[1, 0, 0]]}
        beta = np.array([sign * eta, 0, 0])
        ordered = {"beta": beta, "cuts": [0]}
        for got, gradient in both_answers(glm, FAMILIES["ordered_logistic"], **data, **ordered):
            assert [got, gradient[0], gradient[3]] == exactly([lp, d_eta, -d_eta])
        categorical = {"alpha": [0, 0], "beta": np.outer(beta, [0, 1])}
        for got, gradient in both_answers(glm, CATEGORICAL, **data, **categorical):
            assert [got, *gradient[:2]] == exactly([lp, -d_eta, d_eta])


@pytest.mark.parametrize("phi", [6e16, 1e20, 1e100, 1e300])
def test_large_terms_that_cancel_leave_the_poisson(glm, phi):
    check_one_row(glm, NEG_BINOMIAL, 4, -5.2299102937876965, -15.598150033144225, y=[39], phi=phi)


@pytest.mark.parametrize("nu", [6e16, 1e100, 1e300])
def test_large_terms_that_cancel_leave_the_normal(glm, nu):
    terms, student = NORMAL.terms(1.0, 4.0, sigma=2.0), FAMILIES["student_t_id"]
    check_one_row(glm, student, 4, terms["lp"], terms["d_eta"], y=[1], sigma=2, nu=nu)


@pytest.mark.parametrize("eta", [710, 1000, 1e10, 1e300])
def test_an_overflow_on_the_way_does_not_reach_the_result(glm, eta):
    lp = -1417.2274112777602 - 2 * (eta - 710)
    check_one_row(glm, NEG_BINOMIAL, eta, lp, -2, y=[3], phi=2)


@pytest.mark.parametrize("eta", [820.362, 1e5, 1e300])
@pytest.mark.parametrize(("y", "sign"), [(0, 1), (1, -1)])
def test_the_log_of_a_saturated_probability_is_finite(glm, y, sign, eta):
    check_one_row(glm, BINOMIAL, sign * eta, -eta, -sign, y=[y], trials=[1])
    check_one_row(glm, BERNOULLI, sign * eta, -eta, -sign, y=[y])


def test_a_binomial_without_columns_keeps_its_intercept(glm):
    for lp, gradient in both_answers(glm, BINOMIAL, y=[3], trials=[10], x=[[]], alpha=0, beta=[]):
        assert [lp, *gradient] == exactly([-2.1439800628174071, -2])


@pytest.mark.exhaustive("gpu")
@every_family
@pytest.mark.binds
def test_no_columns_are_not_taken_for_no_data(glm, rng, family):
    simulate(family, rng, 37, 0).check_resident(glm)


def test_a_group_term_is_summed_by_level_and_its_range_is_checked(glm):
    inputs = {"y": [1, 3, 0], "x": np.zeros((3, 0)), "beta": []}
    inputs |= {"level.1": [1, 2, 1], "u.1": [0, np.log(2), 5]}
    for lp, gradient in both_answers(glm, POISSON, **inputs):
        assert [lp, *gradient] == exactly([-3.7123179275482191, -1, 1, 0])
    for level in (0, 4):
        bad = Case("", POISSON, inputs).spoilt("level.1", 1, level)
        for message in (bad.refusal(glm, "data"), bad.bind_refusal(glm, "data")):
            assert_mentions(message, "level", level, "row 2")


def test_weights_multiply_the_rows(glm):
    inputs = {"y": [1, 0], "x": [[1, 0, 0]] * 2, "alpha": 0, "beta": [0.5, 0, 0]}
    for lp, gradient in both_answers(glm, BERNOULLI, **inputs, weights=[2, 0.5]):
        assert [lp, gradient[0]] == exactly([-1.4351924604502667, 0.44385167199536359])


@these_families(CATEGORICAL, FAMILIES["ordered_logistic"])
@pytest.mark.parametrize("classes", [1, 3, 1000])
def test_the_range_of_classes_is_not_off_by_one(client, rng, family, classes):
    case = simulate(family, rng, 5, 3, classes=classes).solved(y=np.resize([1, classes], 5))
    case.check_model(client)
    for y in (0, classes + 1):
        bad = case.spoilt("y", 4, y)
        for message in (bad.refusal(client, "data"), bad.bind_refusal(client, "data")):
            assert_mentions(message, "y", y, "row 5")


def test_a_log_density_that_overflows_to_minus_infinity_is_a_success(glm):
    reply = glm.call("glm.eval", family="bernoulli_logit", y=[0, 0], x=[[1], [1]], beta=[1.5e308])
    assert reply["lp"] == -np.inf
    assert list(reply["d_beta"]) == [-2]


@every_family
@pytest.mark.parametrize(
    "row", [[1e200, -1e200, 0], [1e200, 1, 1], [-1e200, 1, 1], [1, 0, 0], [-1, 0, 0]], ids=str
)
@pytest.mark.binds
def test_finite_operands_never_give_nan(glm, rng, family, row):
    # Products or the mean overflow. Any answer will do but a success that holds NaN.
    case = simulate(family, rng, 3, 3)
    beta = np.full_like(case.inputs["beta"], 1e200)
    case = case.with_inputs(x=np.tile(np.array(row, float), (3, 1)), beta=beta)
    glm.send("glm.grad", model=case.bind(glm)["model"], theta=case.theta)
    glm.send("glm.eval", **case.arguments())
    for reply in (glm.receive(), glm.receive()):
        if reply.error:
            assert reply.error["code"] == "domain"
        else:
            assert not any(np.isnan(value).any() for value in reply.result.values())


@pytest.mark.binds
def test_a_product_that_overflows_part_way_is_not_believed(glm):
    inputs = {"x": np.array([[1.0, 1, -1, -1, -1]]), "y": [1], "beta": np.full(5, 1e308)}
    case = Case("", BERNOULLI, inputs)
    glm.send("glm.grad", model=case.bind(glm)["model"], theta=case.theta)
    glm.send("glm.eval", **case.arguments())
    for reply in (glm.receive(), glm.receive()):
        # A GPU that deals the columns to several threads may meet no overflow.
        assert reply.error["code"] == "domain" if reply.error else reply.result["lp"] == -1e308


def overflowing(case, through, row, sign):
    """The case in which one predictor of one row overflows, and no other is large."""
    last = (-1,) if case.family.by_class else ()
    if through == "z":
        case = case.spoilt("z.3", ..., 0).spoilt("z.3", row, 1e308)
        return case.spoilt("u.3", ..., 0).spoilt("u.3", (..., *last), sign * 2)
    case = case.spoilt("x", (..., 0), 0).spoilt("x", (row, 0), 1e308).spoilt("beta", 0, 0)
    if through == "x":
        return case.spoilt("beta", (0, *last), sign * 2)
    return case.spoilt("beta", (0, *last), sign).spoilt("offset", (row, *last), sign * 1e308)


def check_overflow(client, case, through, row, sign):
    bad = overflowing(case, through, row, sign)
    request = {"model": bad.bind(client)["model"], "theta": bad.theta}
    for propto in (False, True):
        assert_mentions(client.refusal("domain", "glm.grad", **request, propto=propto), "predictor")
    assert_mentions(bad.refusal(client, "domain"), "predictor")
    for what in ("pointwise", "eta"):
        assert_mentions(client.refusal("domain", "glm.rows", **request, what=what), "predictor")
        assert client.call("glm.rows", **request, what=what, count=row)
    dropped = bad.spoilt("weights", row, 0)
    assert np.isfinite(grad(client, dropped.bind(client)["model"], bad.theta)["lp"])


@every_family
@pytest.mark.parametrize("through", ["x", "offset", "z"])
@pytest.mark.binds
def test_a_predictor_that_overflows_is_refused(glm, rng, family, through):
    case = simulate_with_terms(family, rng, 43, 3)
    # With the least and the greatest y, one sign or the other would look like a certain outcome.
    for row in (np.argmin(case.inputs["y"]), np.argmax(case.inputs["y"])):
        for sign in (-1, 1):
            check_overflow(glm, case, through, int(row), sign)


@these_families(BERNOULLI, CATEGORICAL)
@pytest.mark.parametrize("columns", [3, 100, 2100])
@pytest.mark.binds
def test_a_chain_whose_predictor_overflows_fails_alone(glm, rng, family, columns):
    case = simulate(family, rng, 43, columns)
    case = case.spoilt("x", (..., 0), 0).spoilt("x", (41, 0), 8).spoilt("y", 41, 1)
    bad = case.spoilt("beta", (0, -1) if family.by_class else 0, (-1) ** family.by_class * 1e308)
    assert_mentions(check_bad_chain(glm, rng, case, bad.theta), "predictor")
    thetas = np.column_stack([(bad if chain == 11 else case).theta for chain in range(19)])
    statuses = grad(glm, case.bind(glm)["model"], thetas)["status"]
    assert [chain for chain, status in enumerate(statuses) if status] == [11]


def test_an_intercept_and_an_offset_that_overflow_together_are_refused(glm):
    for alpha in (1e308, [1e308]):
        operands = {"x": np.zeros((1, 3)), "beta": np.zeros(3), "alpha": alpha, "offset": [1e308]}
        glm.refusal("domain", "glm.eval", family="bernoulli_logit", y=[1], **operands)


@these_families(*[family for family in FAMILIES.values() if family.parameters])
@pytest.mark.parametrize("rows", [0, 1, 203])
def test_no_scale_escapes_its_check(client, rng, family, rows):
    case = simulate(family, rng, rows, 3)
    model = case.bind(client)["model"]
    for name in family.parameters:
        bad = case.with_inputs(**{name: -1})
        for method, more in [("glm.grad", {"propto": True}), ("glm.rows", {"what": "eta"})]:
            message = client.refusal("domain", method, model=model, theta=bad.theta, **more)
            assert_mentions(message, name, -1)
        assert_mentions(bad.refusal(client, "domain", weights=0), name, -1)


@pytest.mark.parametrize("propto", [False, True])
@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (0, 3), (3, 0), (20_011, 100)])
@pytest.mark.binds
def test_a_negative_sigma_is_refused_on_the_fast_path_too(glm, rng, rows, columns, propto):
    case = simulate(NORMAL, rng, rows, columns)
    bad, model = case.with_inputs(sigma=-1), case.bind(glm)["model"]
    case.check_grad(glm, model)
    message = glm.refusal("domain", "glm.grad", model=model, theta=bad.theta, propto=propto)
    assert_mentions(message, "sigma", -1)
    assert_mentions(bad.refusal(glm, "domain", propto=propto), "sigma", -1)
    case.check_grad(glm, model)


@every_family
@pytest.mark.binds
def test_padding_rows_add_nothing_where_a_real_row_would_be_extreme(glm, rng, family):
    # Every real eta is near 0, but a row of zeros would have eta = 2^600, whose square overflows.
    case = simulate(family, rng, 13, 3)
    if family.has_cuts:
        extreme = {"offset": 2.0**600}
    else:
        extreme = {"alpha": np.full_like(case.inputs["alpha"], 2.0**600)}
    case = case.with_inputs(x=np.tile([1.0, 0, 0], (13, 1))).spoilt("beta", 0, -(2.0**600))
    case.solved(**extreme).check_model(glm)


@pytest.mark.binds
@pytest.mark.slow
def test_pointwise_values_of_a_million_rows_come_in_pieces_that_add_up(glm, rng):
    rows, piece = 1_000_000, 65_537
    case = simulate(BERNOULLI, rng, rows, 3, weights=True, groups=[50])
    model = case.bind(glm, **upload_data(glm, case))["model"]
    for draw in (nearby(case, rng) for _ in range(2)):
        request = {"model": model, "theta": draw.theta}
        ranges = [{"first": at, "count": min(piece, rows - at)} for at in range(0, rows, piece)]
        pieces = [glm.call("glm.rows", **request, what="pointwise", **r)["value"] for r in ranges]
        draw.assert_close("pointwise", np.concatenate(pieces))
        assert sum(map(np.sum, pieces)) == exactly(glm.call("glm.grad", **request)["lp"])


@pytest.mark.pocl
@pytest.mark.parametrize("limit", [1, 8, 64])
@one_family
@pytest.mark.slow
def test_edge_tiles_are_right_in_small_work_groups(
    shared_daemon, skeleton_flags, rng, family, limit
):
    client = shared_daemon(*skeleton_flags, env={"POCL_MAX_WORK_GROUP_SIZE": limit}).connect()
    for rows in (1, 63, 65):
        case = simulate(family, rng, rows, 100)
        case.check_eval(client)
        case.check_model(client)


def test_a_count_beyond_32_bits_is_not_cut_to_fit(client):
    # Cut to 32 bits, these would be the valid responses 1 and 0.
    for count in (2**32 + 1, 2**32, 3_000_000_000):
        operands = {"family": "bernoulli_logit", "y": [0, count], "x": [[1], [1]]}
        assert_mentions(client.refusal("data", "glm.eval", **operands, beta=[1]), "y", 2)
        assert_mentions(client.refusal("data", "glm.bind", **operands), "y", 2)


@pytest.mark.parametrize("count", [3_000_000_000, 2**32 + 1])
def test_a_count_beyond_32_bits_is_exact(glm, count):
    for _, gradient in both_answers(glm, POISSON, y=[count], x=[[1, 0, 0]], alpha=0, beta=[0] * 3):
        assert gradient[0] == exactly(count - 1)
    check_one_row(glm, BINOMIAL, 0, -count * np.log(2), -count / 2, y=[0], trials=[count])


UNBOUNDED = {"censored": 0, "lower": -np.inf, "upper": np.inf}
STANDARD = {"eta": 0, "sigma": 1, **UNBOUNDED}


@pytest.mark.parametrize(
    ("family", "row", "expected"),
    [
        (
            "normal_id",
            STANDARD | {"y": 40, "censored": 1},
            {"lp": -804.608442013754, "d_alpha": 40.0249688472073},
        ),
        ("normal_id", STANDARD | {"y": 40.5, "lower": 40, "upper": 41}, {"lp": -16.4354965194509}),
        (
            "zero_inflated_neg_binomial_2_log",
            {"y": 0, "eta": np.log(3), "phi": 1e12, "zi": 0.25},
            {"lp": -1.24708804689985},
        ),
        (
            "hurdle_poisson_log",
            {"y": 2, "eta": -40, "hu": 0.5},
            {"lp": -40.6931471805599 + np.log(0.5), "d_alpha": 1},
        ),
    ],
    ids=["censored", "truncated", "inflated at a large phi", "a hurdle at a tiny mean"],
)
def test_a_likelihood_is_exact_far_in_a_tail(glm, family, row, expected):
    reply = evaluate(glm, family, row)
    assert {name: reply[name] for name in expected} == exactly(expected)


@pytest.mark.parametrize("family", MASSES)
def test_an_infinite_bound_is_as_good_as_none(glm, family):
    row = {"y": 0.7, "eta": 0.2, **ALL_FAMILIES[family].parameters}
    reply, plain = evaluate(glm, family, row | UNBOUNDED), evaluate(glm, family, row)
    for name in plain.keys() - {"lp_propto"}:
        assert reply[name] == exactly(plain[name])


def test_the_counts_beyond_a_hurdle_have_the_mean_of_a_truncated_count(glm):
    y = np.arange(1, 60)
    request = request_for("hurdle_neg_binomial_2_log", {"eta": np.log(0.5), "phi": 2, "hu": 0.25})
    request |= {"x": np.ones((len(y), 1)), "y": y.astype(float), "want": ["pointwise"]}
    assert np.exp(glm.call("glm.eval", **request)["pointwise"]) @ y / 0.75 == exactly(25 / 18)
