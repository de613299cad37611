"""The example of GP prediction gives NumPy's numbers, and a picture."""

import runpy
import sys

import clmath
import numpy as np
import pytest

from support.programs import ROOT

matplotlib = pytest.importorskip("matplotlib")


def test_the_example_predicts_as_numpy_does_in_one_request(daemon, client, tmp_path, monkeypatch):
    picture, methods, request = tmp_path / "prediction.png", [], clmath._wire.request
    matplotlib.use("agg")
    monkeypatch.setenv("CLMATH_SOCKET", str(daemon.socket))
    monkeypatch.setattr(sys, "argv", ["gp_prediction.py", str(picture)])
    monkeypatch.setattr(clmath._wire, "request", lambda *a: methods.append(a[0]) or request(*a))
    got = runpy.run_path(str(ROOT / "examples/python/gp_prediction.py"))

    def kernel(a, b):
        return got["SIGMA"] ** 2 * np.exp(-0.5 * ((a[:, None] - b) / got["LENGTH_SCALE"]) ** 2)

    x, grid = got["x"], got["grid"]
    weights = np.linalg.solve(kernel(x, x) + got["NOISE"] ** 2 * np.eye(len(x)), kernel(x, grid))
    covariance = kernel(grid, grid) - weights.T @ kernel(x, grid)
    np.testing.assert_allclose(got["mean"], weights.T @ got["y"], rtol=0, atol=1e-11)
    np.testing.assert_allclose(got["covariance"], covariance, rtol=0, atol=1e-11)
    assert methods == ["matrix.put", "run"]
    assert client.names() == []
    assert got["plt"].imread(picture).shape[:2] == (480, 960)
