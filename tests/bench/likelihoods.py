"""Families that the daemon writes: those with two predictors, and users' definitions."""

import concurrent.futures
import os
import shutil
import time

import numpy as np
import scipy.special
import scipy.stats

from field import BATCHES, times_of_peer
from problems import Array
from rig import Rig, beside, row, table
from support.cases import Case

PHI = 2.7
LOGISTICS = (
    "y * eta - log1p_exp(eta)",
    "y ? log_inv_logit(eta) : log1m_inv_logit(eta)",
    "bernoulli_logit(y | eta)",
)


def normal(y: Array, eta: Array, log_sigma: Array) -> Array:
    return np.asarray(scipy.stats.norm.logpdf(y, eta, np.exp(log_sigma)))


def zero_inflated(y: Array, eta: Array, odds: Array) -> Array:
    count = scipy.stats.nbinom.logpmf(y, PHI, scipy.special.expit(np.log(PHI) - eta))
    return np.asarray(np.where(y == 0, np.logaddexp(odds, count), count) - np.logaddexp(0, odds))


# By the peer's name: the family, its second predictor, its constants, and its log density.
TWO_PREDICTORS = {
    "normal_with_modelled_sigma": ("normal_id", "sigma", [], normal),
    "zero_inflated_negative_binomial": (
        "zero_inflated_neg_binomial_2_log",
        "zi",
        [PHI],
        zero_inflated,
    ),
}


def two_predictors(rig: Rig, case: Case) -> None:
    table("Two predictors on large", "One chain", "JAX in `jit`", "Four chains", "JAX in `jit`")
    script = shutil.which("field_peer.py", os.R_OK) if rig.has_peers and rig.on_gpu else None
    x, step = case.inputs["x"], 1e-5
    y = rig.rng.poisson(2, len(x)) * rig.rng.integers(0, 2, len(x))
    rig.client.upload("counts", y)
    for name, (family, second, constants, density) in TWO_PREDICTORS.items():
        betas = rig.rng.normal(0, 0.03, (2, x.shape[1]))
        etas, theta = betas @ x.T, np.concatenate([*betas, constants])
        slopes = [
            (density(y, *(etas + it[:, None])) - density(y, *(etas - it[:, None]))) / (2 * step)
            for it in step * np.eye(2)
        ]
        arguments = {"intercept": False, "predictors": [{"name": second, "intercept": False}]}
        model = rig.client.call("glm.bind", family=family, x="x", y="counts", **arguments)["model"]
        reply = rig.client.call("glm.grad", model=model, theta=theta)
        np.testing.assert_allclose(reply["lp"], density(y, *etas).sum(), rtol=1e-10)
        np.testing.assert_allclose(reply["grad"][: betas.size], np.ravel(slopes @ x), 1e-6, 1e-4)

        peer = times_of_peer(script, "two_predictors") if script else {}
        cells = []
        for chains in BATCHES:
            us = rig.time_thetas(np.tile(theta, (chains, 1)), model)["us"]
            cells += [f"{us:,.0f}", beside(peer.get((name, chains)), us)]
        row(f"`{family}`, with `{second}`", *cells)
        rig.client.call("glm.unbind", model=model)


def logistics(rig: Rig, case: Case, built_in: int) -> None:
    table("The logistic on large, as `lp =`", "One chain, over the built-in", "Four chains")
    for text in LOGISTICS:
        model = rig.bind(case, y="y", family={"definition": f"lp = {text}"})
        ratios = []
        for chains in BATCHES:
            # In turns, since a shared machine drifts.
            turns = [[rig.time(case, it, chains)["us"] for it in (model, built_in)] for _ in "abc"]
            ratios.append(np.median([ours / theirs for ours, theirs in turns]))
        row("`" + text.replace("|", r"\|") + "`", *(f"{it:.2f}" for it in ratios))
        rig.client.call("glm.unbind", model=model)


def first_binds(rig: Rig, case: Case, built_in: int) -> None:
    """A number that no cache has seen makes each definition new."""
    table("First bind on large", "Seconds", "Others' longest gradient meanwhile, ms")
    texts = {
        "A quantile regression": "real<lower=0> sigma\nr = (y - eta) / sigma\n"
        "lp = log({0} * (1 - {0}) / sigma) - r * (r < 0 ? {0} - 1 : {0})",
        "A zero-inflated negative binomial": "real<lower=0> phi\n"
        "lp = zero_inflated_neg_binomial_2_log(y | eta, phi, {0})",
    }
    with rig.daemon.connect() as other, concurrent.futures.ThreadPoolExecutor(1) as thread:
        for name, text in texts.items():
            family = {"definition": text.format(np.random.default_rng().uniform(0.1, 0.9))}
            stamps = [time.perf_counter()]
            bind = thread.submit(other.call, "glm.bind", family=family, x="x", y="y")
            while not bind.done():
                rig.client.call("glm.grad", model=built_in, theta=case.theta)
                stamps.append(time.perf_counter())
            bind.result()
            row(name, f"{stamps[-1] - stamps[0]:.1f}", f"{1e3 * np.diff(stamps).max():.1f}")


def likelihoods(rig: Rig) -> None:
    case = rig.upload("large")
    built_in = rig.bind(case, y="y")
    two_predictors(rig, case)
    logistics(rig, case, built_in)
    first_binds(rig, case, built_in)
