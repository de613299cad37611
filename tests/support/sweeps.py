"""Parameters for tests that run over the family table.

Each family at each width is a program to compile. So every family runs at a few widths, and a few
families run at every width. The rest of that product is marked `exhaustive`.
"""

import pytest

from .families import FAMILIES

NORMAL, BERNOULLI = FAMILIES["normal_id"], FAMILIES["bernoulli_logit"]
CATEGORICAL, ORDERED = FAMILIES["categorical_logit"], FAMILIES["ordered_logistic"]
# The skeletons treat these three differently, and any other as they do the first.
KINDS = (NORMAL, CATEGORICAL, ORDERED)
USUAL_COLUMNS = 3


def exhaustive(*values, on=()):
    return [pytest.param(value, marks=pytest.mark.exhaustive(*on)) for value in values]


def exhaustive_on_gpu(*values):
    """For widths, since only the GPU skeleton is compiled anew for each."""
    return exhaustive(*values, on=["gpu"])


def every_family_but_usually(*usual, among=None):
    others = [family for family in among or FAMILIES.values() if family not in usual]
    return these_families(*usual, *exhaustive(*others))


def every_family_but_on_gpu(*names, among=FAMILIES):
    others = [family for name, family in among.items() if name not in names]
    return these_families(*(among[name] for name in names), *exhaustive_on_gpu(*others))


def these_families(*families):
    return pytest.mark.parametrize("family", families, ids=str)


every_family = these_families(*FAMILIES.values())
every_kind_of_family = every_family_but_usually(*KINDS)
every_family_but_kinds_on_gpu = every_family_but_on_gpu(*map(str, KINDS))
one_family = every_family_but_usually(NORMAL)
families_with_classes = these_families(CATEGORICAL, ORDERED)
