"""Fixtures that fit simulated columns with clmath-sample."""

import itertools

import numpy as np
import pytest
from scipy import optimize

from .posteriors import read_draws
from .programs import run


def priors(*choices):
    return [word for choice in choices for word in ("--prior", choice)]


class Draws(dict):
    """Each column as chains by draws, with what the run printed."""

    printed = warnings = ""


@pytest.fixture
def draws_of(daemon, tmp_path):
    counter = itertools.count()

    def sample(*arguments, warmup=300, draws=1000):
        output = tmp_path / f"draws{next(counter)}"
        settings = ["--warmup", warmup, "--draws", draws, "--seed", 1, "--output", output]
        finished = run("clmath-sample", "--socket", daemon.socket, *settings, *arguments)
        assert finished.returncode == 0, finished.stderr
        result = Draws(read_draws(output))
        result.printed, result.warnings = finished.stdout, finished.stderr
        return result

    return sample


@pytest.fixture
def model_of(tmp_path):
    """The column w is the weights, and n the trials."""

    def arguments(family, formula, **columns):
        path, table = tmp_path / "data.csv", np.column_stack(list(columns.values()))
        np.savetxt(path, table, "%.17g", ",", header=",".join(columns), comments="")
        weights = ["--weights", "w"] if "w" in columns else []
        trials = ["--trials", "n"] if "n" in columns else []
        return ["--family", family, "--data", path, "--formula", formula, *weights, *trials]

    return arguments


def assert_easy(draws, leapfrogs=16):
    assert not draws["divergent__"].any()
    assert draws["n_leapfrog__"].mean() < leapfrogs


def assert_near_maximum(draws, log_densities, names):
    """The draws have the place and the shape that the likelihood alone has at its maximum."""
    values = np.array([draws[name].ravel() for name in names])
    mean, sd = values.mean(axis=1), values.std(axis=1)
    root = sd[:, None] * np.linalg.cholesky(np.corrcoef(values))

    def fall(z):
        return -log_densities(mean + root @ z).sum()

    best = optimize.minimize(fall, np.zeros(len(names)), options={"eps": 1e-5})
    assert np.all(abs(root @ best.x) < 0.35 * sd), root @ best.x / sd
    for step in np.eye(len(names)):
        curvature = fall(best.x + step) + fall(best.x - step) - 2 * best.fun
        assert curvature == pytest.approx(1, abs=0.3)
