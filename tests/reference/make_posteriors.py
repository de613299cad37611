"""Writes the summaries in posteriors/r_packages: python3 -m reference.make_posteriors, in tests/.

CMDSTAN names CmdStan's folder, and R_LIBS one with R's packages.
"""

import json
import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cmdstanpy
import numpy as np
from numpy.typing import ArrayLike, NDArray

from support.cmdstan import make, own_settings
from support.r_packages import MODELS, Model

SETTINGS = {
    "chains": 4,
    "iter_warmup": 1000,
    "iter_sampling": 5000,
    "adapt_delta": 0.95,
    "seed": 20261,
}


def codes(column: ArrayLike) -> NDArray[np.int64]:
    """From 1, in the order that clmath gives the levels of a file."""
    return np.array(np.unique(np.asarray(column), return_inverse=True)[1] + 1)


def dummies(column: ArrayLike) -> NDArray[np.float64]:
    return np.eye(codes(column).max())[codes(column) - 1, 1:]


def groups(*columns: ArrayLike) -> dict[str, Any]:
    level = np.array([codes(column) for column in columns])
    return {"T": len(level), "levels": level.max(axis=1), "level": level}


def design(suffix: str, *columns: ArrayLike) -> dict[str, Any]:
    x = np.column_stack(columns)
    return {"N": len(x), f"K{suffix}": x.shape[1], f"x{suffix}": x}


def stan_data(name: str, table: Mapping[str, Any]) -> dict[str, Any]:
    if name == "Salamanders":
        return {
            "y": table["count"].to_numpy(int),
            **design("", dummies(table["spp"]), dummies(table["mined"])),
            **design("_zi", dummies(table["mined"])),
            **groups(table["site"]),
        }
    if name == "kidney":
        return {
            "y": table["time"].to_numpy(float),
            "censored": table["censored"].to_numpy(int),
            **design("", table["age"], dummies(table["sex"]), dummies(table["disease"])),
            **groups(table["patient"]),
        }
    return {
        "y": table["Reaction"].to_numpy(float),
        **design("", table["Days"]),
        **design("_sigma", table["Days"]),
        **groups(*[table["Subject"]] * 3),
    }


def summarise(model: Model, cmdstan: Path, folder: Path) -> dict[str, Any]:
    source = Path(shutil.copy(model.program, folder))
    program = make(cmdstan, source, {"O": "1", **own_settings(cmdstan, folder)})
    data = stan_data(model.data_set, model.table(Path(os.environ["R_LIBS"])))
    fit = cmdstanpy.CmdStanModel(exe_file=program).sample(data, **SETTINGS, show_progress=False)
    keys = {"mean": "Mean", "sd": "StdDev", "mcse_mean": "MCSE", "r_hat": "R_hat"}
    parameters = [
        {"name": re.sub(r"^u_(\d+)\[", r"u[\1,", name), **{k: row[v] for k, v in keys.items()}}
        for name, row in fit.summary().iterrows()
        if not re.match(r"lp__|z(_\d+)?\[", name)
    ]
    version = ".".join(map(str, cmdstanpy.cmdstan_version()))
    return {
        "source": f"CmdStan {version} NUTS",
        **SETTINGS,
        "divergences": int(fit.divergences.sum()),
        "parameters": parameters,
    }


def main() -> None:
    for model in MODELS:
        with tempfile.TemporaryDirectory() as folder:
            posterior = summarise(model, Path(os.environ["CMDSTAN"]), Path(folder))
        entries = {"data": f"{model.package}::{model.data_set}", "posterior": posterior}
        model.program.with_suffix(".json").write_text(json.dumps(entries, indent=1) + "\n")


if __name__ == "__main__":
    main()
