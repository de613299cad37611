"""Whole models of the families that the other suites leave out."""

import numpy as np
import pytest
from scipy import special, stats

from support.cases import nearby, simulate
from support.chains import grad
from support.families import FURTHER_FAMILIES, logistic
from support.sweeps import every_family_but_on_gpu, these_families
from support.text import assert_mentions

every_further_family = these_families(*FURTHER_FAMILIES.values())
ETA, MEAN, CHANCE = 0.4, np.exp(0.4), logistic(0.4)


@every_family_but_on_gpu("ordered_probit", "zero_inflated_poisson_log", among=FURTHER_FAMILIES)
def test_a_model_of_many_rows_agrees_with_numpy(glm, rng, family):
    case = simulate(family, rng, 1031, 1, weights=True, offset=True)
    case.check_eval(glm)
    model = case.check_model(glm)
    chains = [nearby(case, rng) for _ in range(3)]
    batch = grad(glm, model, np.column_stack([chain.theta for chain in chains]))
    for chain, lp, gradient in zip(chains, batch["lp"], batch["grad"].T, strict=True):
        chain.check_gradient(lp, gradient)


def inflated(own):
    return lambda y: 0.3 * (y == 0) + 0.7 * own(y)


def hurdled(own):
    return lambda y: np.where(y == 0, 0.3, 0.7 * own(y) / (1 - own(0)))


# At each family's ordinary parameters, by SciPy's names for what brms means.
POISSON, NEG_BINOMIAL = stats.poisson(MEAN).pmf, stats.nbinom(2.7, 2.7 / (2.7 + MEAN)).pmf
LOGNORMAL = stats.lognorm(0.7, scale=MEAN).pdf
DENSITIES = {
    "ordered_probit": lambda y: np.diff(stats.norm(ETA).cdf([-np.inf, -1, 0, 2, np.inf]))[y - 1],
    "beta_binomial_logit": stats.betabinom(9, 6.5 * CHANCE, 6.5 * (1 - CHANCE)).pmf,
    "lognormal_id": LOGNORMAL,
    "exponential_log": stats.expon(scale=MEAN).pdf,
    "weibull_log": stats.weibull_min(1.7, scale=MEAN / special.gamma(1 + 1 / 1.7)).pdf,
    "zero_inflated_poisson_log": inflated(POISSON),
    "zero_inflated_neg_binomial_2_log": inflated(NEG_BINOMIAL),
    "zero_inflated_binomial_logit": inflated(stats.binom(9, CHANCE).pmf),
    "zero_inflated_beta_logit": inflated(stats.beta(6.5 * CHANCE, 6.5 * (1 - CHANCE)).pdf),
    "hurdle_poisson_log": hurdled(POISSON),
    "hurdle_neg_binomial_2_log": hurdled(NEG_BINOMIAL),
    "hurdle_gamma_log": hurdled(stats.gamma(2.7, scale=MEAN / 2.7).pdf),
    "hurdle_lognormal_id": hurdled(LOGNORMAL),
}


@every_further_family
def test_it_is_the_distribution_that_the_manual_says(glm, family):
    y = np.arange(5) / 5 if family.real_y else np.arange(5)
    y = y[y > 0] if 0 in family.outside["y"] else y
    given = {"x": np.ones((len(y), 1)), "y": y.astype(float), "beta": [ETA], **family.parameters}
    given |= {"cuts": [-1, 0, 2]} if family.has_cuts else {"alpha": 0}
    given |= {"trials": 9} if family.has_trials else {}
    reply = glm.call("glm.eval", family=family.name, **given, want=["pointwise"])
    assert np.exp(reply["pointwise"]) == pytest.approx(DENSITIES[family.name](y), rel=1e-12)


@every_further_family
def test_a_value_outside_its_domain_is_refused_with_its_place(client, rng, family):
    case = simulate(family, rng, 37, 1, weights=True, offset=True)
    for value in [np.nan, np.inf, *family.outside["y"]]:
        bad = case.spoilt("y", 20, value)
        assert_mentions(bad.refusal(client, "data"), "y", 21)
        assert_mentions(bad.bind_refusal(client, "data"), "y", 21)
    model = case.bind(client)["model"]
    for name in family.parameters:
        assert_mentions(case.without(name).refusal(client, "invalid"), name)
        for value in [np.nan, np.inf, *family.outside[name]]:
            bad = case.spoilt(name, ..., value)
            assert_mentions(bad.refusal(client, "domain"), name)
            assert_mentions(
                client.refusal("domain", "glm.grad", model=model, theta=bad.theta), name
            )
