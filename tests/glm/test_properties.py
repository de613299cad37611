"""Laws that every family obeys. They compare the daemon with itself, and so need no formulas."""

import numpy as np
import pytest

from support.cases import simulate, simulate_with_terms
from support.chains import EXACT_BATCH, chain_of, check_batches, grad
from support.families import ALL_FAMILIES
from support.sweeps import every_family, every_family_but_kinds_on_gpu

with_and_without_terms = pytest.mark.parametrize("make", [simulate, simulate_with_terms])


def to_rounding(value):
    return pytest.approx(value, rel=1e-11, abs=1e-11)


def test_the_suites_know_every_family_of_the_daemon(client):
    assert {it["name"] for it in client.call("glm.families")["families"]} == set(ALL_FAMILIES)


@every_family
@with_and_without_terms
def test_gradients_agree_with_finite_differences(glm, rng, family, make):
    case, step = make(family, rng, 41, 3), 1e-4
    model = case.bind(glm)["model"]
    steps = step * np.eye(len(case.theta))

    def change(multiple):
        ahead, behind = (case.theta[:, None] + sign * multiple * steps for sign in (1, -1))
        return grad(glm, model, ahead)["lp"] - grad(glm, model, behind)["lp"]

    slopes = (8 * change(1) - change(2)) / (12 * step)
    assert grad(glm, model, case.theta)["grad"] == pytest.approx(slopes, rel=1e-7, abs=1e-7)


@every_family
def test_gradients_by_the_data_agree_with_finite_differences(glm, rng, family):
    case = simulate_with_terms(family, rng, 41, 3)
    for name in ["x", "y"] if family.real_y else ["x"]:
        value = case.inputs[name]
        step = 1e-6 * value * rng.uniform(-1, 1, value.shape)
        ahead, behind = (case.evaluate(glm, **{name: value + s})["lp"] for s in (step, -step))
        gradient = case.evaluate(glm, want=[f"d_{name}"])[f"d_{name}"]
        scale = np.sum(abs(gradient * step))
        assert np.sum(gradient * step) == pytest.approx((ahead - behind) / 2, abs=1e-6 * scale)


@every_family
@with_and_without_terms
def test_pointwise_values_add_up_to_lp(glm, rng, family, make):
    case = make(family, rng, 523, 3)
    reply = case.evaluate(glm, want=["pointwise"])
    assert reply["pointwise"].sum() == to_rounding(reply["lp"])
    request = {"model": case.bind(glm)["model"], "theta": case.theta}
    pointwise = glm.call("glm.rows", **request, what="pointwise")["value"]
    assert pointwise.sum() == to_rounding(glm.call("glm.grad", **request)["lp"])


@every_family
@pytest.mark.parametrize("propto", [False, True])
def test_a_whole_weight_equals_as_many_copies_of_its_row(glm, rng, family, propto):
    case = simulate_with_terms(family, rng, 203, 3).without("weights")
    weights = rng.integers(0, 3, case.rows)
    copies = {name: np.repeat(value, weights, axis=0) for name, value in case.data.items()}
    weighted = case.evaluate(glm, weights=weights, propto=propto)
    for result, value in case.evaluate(glm, **copies, propto=propto).items():
        assert weighted[result] == to_rounding(value), result


@every_family_but_kinds_on_gpu
def test_a_group_term_equals_its_dummy_columns(glm, rng, family):
    case = simulate(family, rng, 203, 3, groups=[2], slopes=[2])
    given = case.inputs
    intercepts, slopes = (np.eye(2)[given[f"level.{t}"] - 1] for t in (1, 2))
    dummies = case.without("level.1", "u.1", "level.2", "z.2", "u.2").with_inputs(
        x=np.column_stack([given["x"], intercepts, slopes * given["z.2"][:, None]]),
        beta=np.concatenate([given["beta"], given["u.1"], given["u.2"]]),
    )
    grouped = case.evaluate(glm, want=["pointwise"])
    grouped["d_beta"] = np.concatenate([grouped[f"d_{name}"] for name in ("beta", "u.1", "u.2")])
    for result, value in dummies.evaluate(glm, want=["pointwise"]).items():
        assert grouped[result] == to_rounding(value), result


@every_family
@with_and_without_terms
def test_a_batch_equals_its_chains_one_by_one(glm, rng, family, make):
    check_batches(glm, rng, make(family, rng, 1031, 3), [1, 3, EXACT_BATCH, 11])


@every_family
def test_propto_changes_lp_by_a_constant_and_nothing_else(glm, rng, family):
    case = simulate_with_terms(family, rng, 203, 3)
    request = {"model": case.bind(glm)["model"], "theta": np.outer(case.theta, [1, 0.7])}
    full, propto = (glm.call("glm.grad", **request, propto=flag) for flag in (False, True))
    first, second = full["lp"] - propto["lp"]
    assert first == to_rounding(second)
    assert np.array_equal(full["grad"], propto["grad"])
    case.check_gradient(**chain_of(propto, 0), propto=True)
