"""Real data at the maximum-likelihood fits of statsmodels."""

import json

import numpy as np
import pytest

from support.cases import Case, solve
from support.chains import grad
from support.families import FAMILIES
from support.programs import DATA, ROOT

FITS = json.loads((ROOT / "tests" / "support" / "fits.json").read_text())
POSTERIORDB_FITS = [
    "earnings_normal_posteriordb",
    "kidiq_normal",
    "peregrine_binomial",
    "peregrine_poisson",
    "wells_bernoulli",
]


def read_table(path):
    return np.genfromtxt(path, delimiter=",", names=True)


def case_of(fit, table):
    data = {name: table[fit[name]] for name in ("y", "trials") if name in fit}
    data["x"] = np.column_stack([table[name] for name in fit["x"]])
    parameters = {name: np.array(value) for name, value in fit["mle"].items()}
    del parameters["source"], parameters["log_likelihood"]
    return Case(fit["data"], FAMILIES[fit["family"].removesuffix("_glm")], data | parameters)


def check_fit(client, fit, folder):
    case = case_of(fit, read_table(folder / fit["data"]))
    reply = grad(client, case.bind(client)["model"], case.theta)
    assert reply["lp"] == pytest.approx(fit["mle"]["log_likelihood"], rel=1e-10, abs=0)
    case.solved().check_gradient(**reply)


@pytest.mark.parametrize("name", FITS)
def test_lp_at_the_fit_is_its_log_likelihood(glm, name):
    check_fit(glm, FITS[name], ROOT)


@pytest.mark.parametrize("name", POSTERIORDB_FITS)
def test_lp_at_a_posteriordb_fit_is_its_log_likelihood(glm, shared_reference, name):
    fit = json.loads((shared_reference / "posteriors" / f"{name}.json").read_text())
    check_fit(glm, fit, shared_reference)


def test_a_real_predictor_gives_the_same_fit_as_a_group_term(glm):
    fit, table = FITS["randhie_neg_binomial"], read_table(DATA / "randhie.csv")
    plain, column = case_of(fit, table), fit["x"].index("disea")
    values, level = np.unique(table["disea"], return_inverse=True)
    term = {"level.1": level + 1, "u.1": values * plain.inputs["beta"][column]}
    case = solve(plain.family, plain.spoilt("beta", column, 0).inputs | term)
    reply = grad(glm, case.bind(glm)["model"], case.theta)
    assert reply["lp"] == pytest.approx(fit["mle"]["log_likelihood"], rel=1e-10, abs=0)
    case.check_gradient(**reply)
