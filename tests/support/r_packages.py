"""Models of data sets in R's packages. Those are copyleft, and so are read from the packages."""

import json
import zlib
from dataclasses import dataclass

from .fits import priors
from .posteriors import Posterior
from .programs import REFERENCE


def read_data_set(library, package, name):
    """A package keeps its data sets one after another, each as its length and a zlib stream."""
    import rdata

    folder = library / package / "data"
    offset, length = rdata.read_rds(folder / "Rdata.rdx")["variables"][name]
    piece = (folder / "Rdata.rdb").read_bytes()[offset + 4 : offset + length]
    parsed = rdata.parser.parse_data(zlib.decompress(piece), extension=".rds")
    return rdata.conversion.convert(parsed, default_encoding="ascii")


@dataclass(frozen=True)
class Model:
    """The Stan program of its name is the same model, with the same priors."""

    name: str
    package: str
    data_set: str
    family: str
    formulas: list
    priors: list

    @property
    def program(self):
        return REFERENCE / "posteriors" / "r_packages" / f"{self.name}.stan"

    @property
    def posterior(self):
        return Posterior(json.loads(self.program.with_suffix(".json").read_text()))

    def table(self, library):
        return read_data_set(library, self.package, self.data_set)

    def arguments(self, path):
        formulas = [word for formula in self.formulas for word in ("--formula", formula)]
        return ["--family", self.family, "--data", path, *formulas, *priors(*self.priors)]


MODELS = [
    Model(
        "zero_inflated_poisson",
        "glmmTMB",
        "Salamanders",
        "zero_inflated_poisson_log",
        ["count ~ spp + mined + (1 | site)", "zi ~ mined"],
        [
            *["alpha=normal(0,5)", "beta=normal(0,2.5)", "sd=exponential(1)"],
            *["zi_alpha=logistic(0,1)", "zi_beta=normal(0,2.5)"],
        ],
    ),
    Model(
        "censored_lognormal",
        "brms",
        "kidney",
        "lognormal_id",
        ["time | cens(censored) ~ age + sex + disease + (1 | patient)"],
        ["alpha=normal(0,10)", "beta=normal(0,2.5)", "sigma=lognormal(0,1)", "sd=exponential(1)"],
    ),
    Model(
        "distributional_normal",
        "lme4",
        "sleepstudy",
        "normal_id",
        [
            "Reaction ~ Days + (1 | Subject) + (0 + Days | Subject)",
            "sigma ~ Days + (1 | Subject)",
        ],
        [
            *["alpha=normal(250,100)", "beta=normal(0,50)", "sd=exponential(0.02)"],
            *["sigma_alpha=normal(3,2)", "sigma_beta=normal(0,1)", "sd.3=exponential(1)"],
        ],
    ),
]
