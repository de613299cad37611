"""Thousands of columns take few gradients to prepare, and get the default priors of a few."""

import numpy as np
import pytest
from scipy import special

from support.fits import assert_easy

pytestmark = [pytest.mark.long, pytest.mark.on_host, pytest.mark.slow]


@pytest.fixture
def gradients_of(client, draws_of):
    """Those of a run that is nearly all preparation."""

    def count(arguments):
        before = client.stat("glm_gradients")
        draws_of(*arguments, "--chains", 1, "--max-depth", 1, warmup=0, draws=4)
        return client.stat("glm_gradients") - before

    return count


def test_sparse_columns_that_separate_their_rows(gradients_of, model_of, rng):
    columns = {name: rng.normal(size=10_000) for name in "abc"}
    columns |= {name: rng.integers(0, 1000, 10_000) for name in "fgh"}
    formula = "y ~ a:factor(f) + b:factor(g) + c:factor(h)"
    y = rng.integers(0, 2, 10_000)
    assert gradients_of(model_of("bernoulli_logit", formula, y=y, **columns)) < 6000


@pytest.mark.parametrize(("outer", "most"), [(100, 4000), (1200, 5000)])
def test_nested_factors(gradients_of, model_of, rng, outer, most):
    h = np.arange(30 * outer) // 10
    y = rng.normal(size=3 * outer)[h] + rng.normal(size=len(h))
    model = model_of("normal_id", "y ~ factor(g) + factor(h)", y=y, g=h // 3, h=h)
    assert gradients_of(model) < most


def test_a_hundred_aliased_directions_are_all_undone(draws_of, model_of, rng):
    h = np.arange(3000) // 10
    model = model_of(
        "normal_id", "y ~ factor(g) + factor(h)", y=rng.normal(size=3000), g=h // 3, h=h
    )
    assert_easy(draws_of(*model, "--chains", 1, warmup=150, draws=50), leapfrogs=40)


def test_an_interaction_beside_too_many_columns_to_measure_gets_room(draws_of, model_of, rng):
    g, year, arm = (
        np.arange(42_000) % 2100,
        rng.integers(1990, 2021, 42_000),
        rng.integers(0, 2, 42_000),
    )
    y = rng.random(42_000) < special.expit((year - 2005) * arm / 10)
    model = model_of(
        "bernoulli_logit", "y ~ a + b + c + factor(g)", y=y, a=year, b=arm, c=year * arm, g=g
    )
    draws = draws_of(*model, "--chains", 1, warmup=50, draws=50)
    assert draws["beta.3"].mean() == pytest.approx(0.105, abs=0.01)
