"""Checks for the suites of the Python package."""

import gc
import multiprocessing
import re
import signal

import numpy as np
import pytest
from scipy import stats

from .cases import simulate
from .programs import PATIENCE
from .sweeps import NORMAL


def refuses(kind, message):
    return pytest.raises(kind, match=re.escape(message))


def dummies(level, levels, z=1):
    return (np.asarray(level)[:, None] == np.arange(1, levels + 1)) * np.reshape(z, (-1, 1))


def check_columns(py, x, written_out, family=NORMAL):
    """Binds x, and checks it against NumPy's answers for the matrix that it stands for."""
    written_out = np.asarray(written_out, float)
    case = simulate(family, np.random.default_rng(1), *written_out.shape, x=written_out)
    before = py.matrices()
    model = py.bind(family.name, x=x, y=case.inputs["y"], classes=case.classes)
    assert [it["name"] for it in py.matrices()] == [it["name"] for it in before]
    assert (model.rows, model.columns) == written_out.shape
    case.check_gradient(*model.grad(case.theta))
    case.assert_close("eta", model.eta(case.theta))
    return model


def check_scale_model(py, x, of_sigma, written_out, sigmas_written_out):
    """As check_columns, for a normal whose sigma has a predictor."""
    rng = np.random.default_rng(1)
    first, second = (np.asarray(it, float) for it in (written_out, sigmas_written_out))
    y = rng.normal(size=len(first))
    beta, gamma = (rng.uniform(-0.2, 0.2, it.shape[1]) for it in (first, second))
    model = py.bind("normal_id", x=x, y=y, predictors={"sigma": of_sigma})
    lp, grad = model.grad(model.pack(alpha=0.3, beta=beta, sigma_alpha=-0.1, sigma_beta=gamma))

    mean, sigma = 0.3 + first @ beta, np.exp(second @ gamma - 0.1)
    d_mean, d_log = (y - mean) / sigma**2, ((y - mean) / sigma) ** 2 - 1
    expected = [d_mean.sum(), *d_mean @ first, d_log.sum(), *d_log @ second]
    assert lp == pytest.approx(stats.norm.logpdf(y, mean, sigma).sum(), rel=1e-12)
    np.testing.assert_allclose(grad, expected, rtol=1e-10, atol=1e-10)
    return model


def in_a_child(work):
    """There it runs on the main thread, which takes the signals, whatever runs the tests."""
    child = multiprocessing.get_context("fork").Process(target=work, daemon=True)
    child.start()
    child.join(PATIENCE)
    assert child.exitcode == 0


def interrupt(kind, seconds, work):
    def handler(number, frame):
        raise kind

    gc.disable()  # a finalizer would swallow the exception
    signal.signal(signal.SIGALRM, handler)
    with pytest.raises(kind) as caught:
        signal.setitimer(signal.ITIMER_REAL, seconds)
        while True:
            work()
    assert caught.type is kind
