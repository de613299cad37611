"""Kinds of input that have gone wrong in other GLM and OpenCL software."""

import numpy as np
import pytest

from support.cases import nearby, simulate, solve, upload_data
from support.families import FAMILIES
from support.text import assert_mentions

BERNOULLI, NORMAL = FAMILIES["bernoulli_logit"], FAMILIES["normal_id"]


def exactly(value):
    return pytest.approx(value, rel=1e-12, abs=0)


@pytest.mark.parametrize(("y", "sign"), [(1, 1), (0, -1)])
def test_the_gradient_keeps_its_sign_in_a_tail(glm, y, sign):
    lp, d_alpha = -1.3887943864867583e-11, sign * 1.3887943864771146e-11
    data = {"family": "bernoulli_logit", "y": [y], "x": [[1]]}

    reply = glm.call("glm.eval", **data, alpha=0, beta=[25 * sign])
    assert (reply["lp"], reply["d_alpha"]) == (exactly(lp), exactly(d_alpha))

    reply = glm.call("glm.grad", model=glm.call("glm.bind", **data)["model"], theta=[0, 25 * sign])
    assert (reply["lp"], reply["grad"][0]) == (exactly(lp), exactly(d_alpha))


@pytest.mark.parametrize("y", [0, 1])
def test_both_tails_keep_their_relative_accuracy_throughout(glm, y):
    eta = np.linspace(-700, 700, 5601)
    terms = BERNOULLI.terms(y, eta)
    operands = {"y": y, "x": np.zeros((len(eta), 0)), "alpha": eta, "beta": []}
    reply = glm.call("glm.eval", family="bernoulli_logit", **operands, want=["pointwise"])
    assert reply["pointwise"] == exactly(terms["lp"])
    assert reply["d_alpha"] == exactly(terms["d_eta"])


def test_a_log_density_that_overflows_to_minus_infinity_is_a_success(glm):
    reply = glm.call("glm.eval", family="bernoulli_logit", y=[0, 0], x=[[1], [1]], beta=[1.5e308])
    assert reply["lp"] == -np.inf
    assert list(reply["d_beta"]) == [-2]


@pytest.mark.parametrize("family", FAMILIES.values(), ids=str)
def test_finite_operands_never_give_nan(glm, rng, family):
    # The products overflow with opposite signs. Any answer will do but a success that holds NaN.
    case = simulate(family, rng, 3, 64)
    x = np.tile([1e200, -1e200], (3, 32))
    case = case.with_inputs(x=x, beta=np.full(64, 1e200))
    glm.send("glm.grad", model=case.bind(glm)["model"], theta=case.theta)
    glm.send("glm.eval", family=family.name, **case.inputs)
    for reply in (glm.receive(), glm.receive()):
        if reply.error:
            assert reply.error["code"] == "domain"
        else:
            assert not any(np.isnan(value).any() for value in reply.result.values())


@pytest.mark.parametrize("propto", [False, True])
@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (0, 3), (3, 0), (20_011, 100)])
def test_a_negative_sigma_is_refused_on_the_fast_path_too(glm, rng, rows, columns, propto):
    case = simulate(NORMAL, rng, rows, columns)
    bad, model = case.with_inputs(sigma=-1), case.bind(glm)["model"]
    case.check_grad(glm, model)
    message = glm.refusal("domain", "glm.grad", model=model, theta=bad.theta, propto=propto)
    assert_mentions(message, "sigma", -1)
    assert_mentions(bad.refusal(glm, "domain", propto=propto), "sigma", -1)
    case.check_grad(glm, model)


@pytest.mark.parametrize("family", FAMILIES.values(), ids=str)
def test_padding_rows_add_nothing_where_a_real_row_would_be_extreme(glm, rng, family):
    # Every real eta is near 0, but a row of zeros would have eta = 2^600, whose square overflows.
    inputs = simulate(family, rng, 13, 1).inputs
    extreme = {"x": np.ones((13, 1)), "alpha": 2.0**600, "beta": np.array([-(2.0**600)])}
    solve(family, inputs | extreme).check_model(glm)


def test_pointwise_values_of_a_million_rows_come_in_pieces_that_add_up(glm, rng):
    rows, piece = 1_000_000, 65_537
    case = simulate(BERNOULLI, rng, rows, 3)
    model = case.bind(glm, **upload_data(glm, case))["model"]
    for draw in (nearby(case, rng) for _ in range(3)):
        request = {"model": model, "theta": draw.theta}
        ranges = [{"first": at, "count": min(piece, rows - at)} for at in range(0, rows, piece)]
        pieces = [glm.call("glm.rows", **request, what="pointwise", **r)["value"] for r in ranges]
        draw.assert_close("pointwise", np.concatenate(pieces))
        assert sum(map(np.sum, pieces)) == exactly(glm.call("glm.grad", **request)["lp"])


@pytest.mark.pocl
@pytest.mark.parametrize("limit", [1, 8, 64])
@pytest.mark.parametrize("family", FAMILIES.values(), ids=str)
def test_edge_tiles_are_right_in_small_work_groups(
    shared_daemon, skeleton_flags, rng, family, limit
):
    client = shared_daemon(*skeleton_flags, env={"POCL_MAX_WORK_GROUP_SIZE": limit}).connect()
    for rows in (1, 63, 65):
        case = simulate(family, rng, rows, 100 if family is NORMAL else 3)
        case.check_eval(client)
        case.check_model(client)


def test_a_count_beyond_32_bits_is_not_cut_to_fit(client):
    # Cut to 32 bits, these would be the valid responses 1 and 0.
    for count in (2**32 + 1, 2**32, 3_000_000_000):
        operands = {"family": "bernoulli_logit", "y": [0, count], "x": [[1], [1]]}
        assert_mentions(client.refusal("data", "glm.eval", **operands, beta=[1]), "y", 2)
        assert_mentions(client.refusal("data", "glm.bind", **operands), "y", 2)
