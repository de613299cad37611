"""The posterior of a normal linear mixed model, by quadrature over its standard deviations."""

import itertools

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from .posteriors import Posterior


def exact_posterior(y, x, terms, weight=1.0):
    """For flat priors on alpha and beta, and exponential(1) on sigma and each sd.

    `terms` are pairs of the rows' levels, from 0, and their slope variable or 1.
    """
    blocks = [np.eye(level.max() + 1)[level] * np.reshape(z, (-1, 1)) for level, z in terms]
    design = np.column_stack([np.ones(len(y)), x, *blocks])
    sizes = [1 + x.shape[1], *(block.shape[1] for block in blocks)]
    gram, overlap = weight * design.T @ design, weight * design.T @ y

    def given(logs):
        sigma, *sds = scales = np.exp(logs)
        precision = np.repeat([0, *np.power(sds, -2.0)], sizes)
        factor = cho_factor(gram / sigma**2 + np.diag(precision))
        mean = cho_solve(factor, overlap / sigma**2)
        misfit = weight * np.sum((y - design @ mean) ** 2) / sigma**2 + precision @ mean**2
        lp = -misfit / 2 - np.log(np.diag(factor[0])).sum() + np.sum(logs - scales)
        return lp - np.dot([weight * len(y), *sizes[1:]], logs), mean, factor

    # One axis at a time, close in on where the density is within exp(-12) of its peak.
    centre = np.zeros(len(sizes))
    axes = [np.linspace(-10, 4, 25) for _ in sizes]
    for _, (i, axis) in itertools.product(range(7), enumerate(axes)):
        lp = np.array([given(np.r_[centre[:i], at, centre[i + 1 :]])[0] for at in axis])
        inside, step = axis[lp > lp.max() - 12], axis[1] - axis[0]
        centre[i], axis[:] = axis[lp.argmax()], np.linspace(inside[0] - step, inside[-1] + step, 25)

    lps, means, variances = [], [], []
    for logs in itertools.product(*(axis[:: len(terms)] for axis in axes)):
        lp, mean, factor = given(np.array(logs))
        lps.append(lp)
        means.append(np.r_[np.exp(logs), mean])
        variances.append(np.r_[0 * centre, np.diag(cho_solve(factor, np.eye(len(gram))))])
    shares = np.exp(lps - np.max(lps))
    mean = np.average(means, axis=0, weights=shares)
    variance = np.average(variances + (means - mean) ** 2, axis=0, weights=shares)

    names = ["sigma", *(f"sd.{t}" for t in range(1, len(sizes))), "alpha"]
    names += [f"beta.{k}" for k in range(1, sizes[0])]
    names += [f"u.{t}.{j + 1}" for t in range(1, len(sizes)) for j in range(sizes[t])]
    return Posterior.exact(names, mean, np.sqrt(variance))
