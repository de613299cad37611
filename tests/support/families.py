"""The families, in NumPy. A row in FAMILIES puts a family through every numerical suite."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np


@dataclass(frozen=True)
class Family:
    name: str
    # (rng, eta, **parameters) -> y
    draw: Callable
    # (y, eta, **parameters) -> for each row: lp, its propto form, and the derivatives of lp
    terms: Callable
    # The family's own parameters, in theta's order, each with an ordinary value.
    parameters: dict = field(default_factory=dict)
    # Finite values that are refused, by operand.
    outside: dict = field(default_factory=dict)
    real_y: bool = False

    def __str__(self):
        return self.name


def logistic(eta):
    return np.exp(-np.logaddexp(0, -eta))


def draw_bernoulli_logit(rng, eta):
    return (rng.random(len(eta)) < logistic(eta)).astype(np.int32)


def bernoulli_logit(y, eta):
    sign = 2.0 * y - 1
    lp = -np.logaddexp(0, -sign * eta)
    return {"lp": lp, "lp_propto": lp, "d_eta": sign * logistic(-sign * eta)}


def draw_normal_id(rng, eta, sigma):
    return rng.normal(eta, sigma)


def normal_id(y, eta, sigma):
    z = (y - eta) / sigma
    propto = -z * z / 2 - np.log(sigma)
    return {
        "lp": propto - np.log(2 * np.pi) / 2,
        "lp_propto": propto,
        "d_eta": z / sigma,
        "d_sigma": (z * z - 1) / sigma,
        "d_y": -z / sigma,
    }


FAMILIES = {
    family.name: family
    for family in [
        Family(
            "bernoulli_logit", draw_bernoulli_logit, bernoulli_logit, outside={"y": [-1, 2, 0.5]}
        ),
        Family(
            "normal_id",
            draw_normal_id,
            normal_id,
            parameters={"sigma": 1.3},
            outside={"sigma": [0.0, -1.0]},
            real_y=True,
        ),
    ]
}
