"""The examples of the Python adapters reach their reference posteriors."""

import subprocess
import sys

import numpy as np
import pytest

from support.posteriors import POSTERIORS
from support.programs import PATIENCE, ROOT, environment

KEEP_DRAWS = """
import numpy, runpy, sys
numpy.savez(sys.argv[2], **runpy.run_path(sys.argv[1], run_name="__main__")["draws"])
"""


def by_column(draws):
    return {
        ".".join([name, *(str(i + 1) for i in index)]): values[(..., *index)]
        for name, values in draws.items()
        for index in np.ndindex(values.shape[2:])
    }


@pytest.mark.parametrize(
    ("library", "posterior", "chains_in_a_request"),
    [
        ("nutpie", "randhie_hierarchical", 1),
        ("pymc", "anes96_ordered", 1),
        ("numpyro", "anes96_ordered", 8),
        ("blackjax", "anes96_ordered", 8),
    ],
)
def test_an_example_reaches_its_posterior(
    daemon, client, tmp_path, library, posterior, chains_in_a_request
):
    pytest.importorskip(library)
    example, saved = ROOT / f"examples/python/with_{library}.py", tmp_path / "draws.npz"
    env = environment({"CLMATH_SOCKET": daemon.socket, "PYTHONPATH": ROOT / "client/python/src"})
    before = client.call("stats")
    command = [sys.executable, "-c", KEEP_DRAWS, example, saved]
    subprocess.run(command, env=env, timeout=PATIENCE, check=True)
    POSTERIORS[posterior].check(by_column(np.load(saved)))

    requests, gradients, passes = (
        client.stat(name) - before[name] for name in ["requests", "glm_gradients", "glm_passes"]
    )
    assert round(gradients / requests) == chains_in_a_request
    assert passes < gradients
