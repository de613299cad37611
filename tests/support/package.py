"""Checks for the suites of the Python package."""

import re

import numpy as np
import pytest

from .cases import simulate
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
