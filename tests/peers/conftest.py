"""Fixtures for the suites that need other people's software."""

import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def cmdstan():
    """CmdStan's folder, which holds its makefile and bin/stansummary."""
    if not os.environ.get("CMDSTAN"):
        pytest.skip("CMDSTAN does not name a CmdStan folder")
    return Path(os.environ["CMDSTAN"])
