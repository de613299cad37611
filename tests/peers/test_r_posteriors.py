"""On the data of R's packages, clmath-sample reaches CmdStan's posteriors."""

import os
from pathlib import Path

import pytest

from support.r_packages import MODELS

pytest.importorskip("rdata")


@pytest.fixture
def library():
    if not os.environ.get("R_LIBS"):
        pytest.skip("R_LIBS does not name a folder with R's packages")
    return Path(os.environ["R_LIBS"])


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
def test_a_posterior_of_cmdstans_is_reached(draws_of, library, tmp_path, model):
    model.table(library).to_csv(tmp_path / "data.csv", index=False)
    draws = draws_of(*model.arguments(tmp_path / "data.csv"), "--adapt-delta", 0.9, draws=1500)
    model.posterior.check(draws)
    assert not draws["divergent__"].any()
