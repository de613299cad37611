"""Samples a bound model with nutpie. The priors and transforms are those of libclmath-fit."""

import functools
import math
import reprlib
import warnings
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import numpy as np
import nutpie
from numpy.typing import ArrayLike
from nutpie.compiled_pyfunc import PyFuncModel, from_pyfunc

from ._adapter import Trace, Watch
from ._binding import Block
from ._errors import DomainError, InvalidError
from ._fit import Posterior, PriorFunction, log_prior, misfit
from ._model import Model
from ._values import read_doubles
from ._wire import Doubles

__all__ = [
    "beta",
    "cauchy",
    "exponential",
    "flat",
    "gamma",
    "inv_gamma",
    "logistic",
    "lognormal",
    "normal",
    "sample",
    "student_t",
    "uniform",
]

# From a parameter's values to their log density, whole or for each, and its gradient. One that
# is zero outside (lower, upper) has that pair as its attribute `support`.
Prior: TypeAlias = Callable[[Doubles], tuple[Any, Any]]

REAL, POSITIVE = (-math.inf, math.inf), (0, math.inf)


class _Distribution:
    def __init__(
        self, name: str, support: tuple[float, float] = REAL, **arguments: ArrayLike
    ) -> None:
        self.name, self.support = name, support
        self.arguments = [read_doubles(value, key) for key, value in arguments.items()]
        for key, values in zip(arguments, self.arguments, strict=True):
            if not np.isfinite(values).all():
                raise InvalidError(f"{key} is {reprlib.repr(values.tolist())}, and must be finite")
        self(np.ones(()))  # the library checks their signs

    def __call__(self, values: Doubles) -> tuple[Doubles, Doubles]:
        return log_prior(self.name, self.arguments, values)

    def texts(self, name: str) -> list[str]:
        """One for the whole parameter or, where the arguments differ, one for each value."""
        rows = np.broadcast(*self.arguments)
        texts = [f"{self.name}({','.join(map(repr, map(float, row)))})" for row in rows]
        if len(texts) <= 1:
            return [f"{name}={texts[0] if texts else self.name}"]
        return [f"{name}.{row}={text}" for row, text in enumerate(texts, 1)]


def normal(mean: ArrayLike, sd: ArrayLike) -> Prior:
    """It is truncated to its parameter's bounds, as all priors are."""
    return _Distribution("normal", mean=mean, sd=sd)


def student_t(nu: ArrayLike, location: ArrayLike, scale: ArrayLike) -> Prior:
    """With `nu` degrees of freedom."""
    return _Distribution("student_t", nu=nu, location=location, scale=scale)


def cauchy(location: ArrayLike, scale: ArrayLike) -> Prior:
    """Student's t with one degree of freedom."""
    return _Distribution("cauchy", location=location, scale=scale)


def logistic(location: ArrayLike, scale: ArrayLike) -> Prior:
    """With 0 and 1, on a logit, it makes the probability uniform."""
    return _Distribution("logistic", location=location, scale=scale)


def gamma(shape: ArrayLike, rate: ArrayLike) -> Prior:
    """With the mean shape / rate. It keeps any parameter positive, as do the next three."""
    return _Distribution("gamma", POSITIVE, shape=shape, rate=rate)


def exponential(rate: ArrayLike) -> Prior:
    """With the mean 1 / rate."""
    return _Distribution("exponential", POSITIVE, rate=rate)


def inv_gamma(shape: ArrayLike, scale: ArrayLike) -> Prior:
    """The reciprocal is gamma(shape, scale)."""
    return _Distribution("inv_gamma", POSITIVE, shape=shape, scale=scale)


def lognormal(mean: ArrayLike, sd: ArrayLike) -> Prior:
    """The log is normal(mean, sd)."""
    return _Distribution("lognormal", POSITIVE, mean=mean, sd=sd)


def beta(a: ArrayLike, b: ArrayLike) -> Prior:
    """With the mean a / (a + b). It keeps any parameter between 0 and 1."""
    return _Distribution("beta", (0, 1), a=a, b=b)


def uniform(lower: float, upper: float) -> Prior:
    """It keeps any parameter between these two numbers."""
    if np.ndim(lower) or np.ndim(upper):
        raise InvalidError("the bounds of uniform must be numbers, and not arrays")
    return _Distribution("uniform", (lower, upper), lower=lower, upper=upper)


def flat() -> Prior:
    """Improper, and uniform over the parameter's domain."""
    return _Distribution("flat")


def sample(
    model: Model,
    priors: Mapping[str, Prior],
    *,
    centred: bool = False,
    chains: int = 4,
    **options: object,
) -> Trace:
    """Draws from the posterior, by the parameters' names. `options` go to `nutpie.sample`.

    A prior is one of this module's, or any function from the values to their log density and its
    gradient. Its attribute `support` gives its bounds, if any. A parameter without one gets the
    default of clmath-sample. Group term `u.1` is normal(0, `sd.1`), and `sd` gives the prior of all
    such. Each level is centred as far as its data call for, whatever `centred` is. The categorical
    fixes class 1 at zero.
    """
    posterior, is_bounded = _prepared(model, priors)
    # Threads mostly wait for the daemon, and only chains that run together share its passes.
    options = {"chains": chains, "cores": chains, **options}
    if is_bounded:
        # Against a bound, the transformed density has a steep side, where longer steps diverge.
        options.setdefault("target_accept", 0.9)
    watch = Watch({model})
    watch.sampler = nutpie.sample(_compile(model, posterior, watch), blocking=False, **options)
    trace = watch.finish()
    if hasattr(trace, "posterior"):
        trace.posterior.attrs["priors"] = " ".join(posterior.priors())
    return trace


def _chosen(model: Model, priors: Mapping[str, Prior]) -> list[tuple[Block, Prior]]:
    """A numbered value, such as a term's sd, takes the prior of its stem if it has none."""
    blocks = [block for block in model.layout.values() if block.term is None]
    blocks += [Block(name, 0, (), lower=0) for name in Posterior(model).further]
    keys = {block: (block.name.partition(".")[0], block.name) for block in blocks}
    names = dict.fromkeys(name for pair in keys.values() for name in pair)
    for name, prior in priors.items():
        if name not in names:
            raise InvalidError(f"priors are for {', '.join(names)}, and not for {name!r}")
        if not callable(prior):
            raise InvalidError(f"{name} needs a prior, such as clmath.nutpie.normal(0, 1)")
    found = {block: priors.get(name, priors.get(stem)) for block, (stem, name) in keys.items()}
    return [(block, prior) for block, prior in found.items() if prior is not None and block.size]


def _prepared(model: Model, priors: Mapping[str, Prior]) -> tuple[Posterior, bool]:
    """And whether a prior narrows the domain of its parameter."""
    texts, functions, is_bounded = [], [], False
    for block, prior in _chosen(model, priors):
        shape = (*block.shape[:-1], block.shape[-1] - 1) if block.by_class else block.shape
        lower, upper = getattr(prior, "support", REAL)
        narrows = lower > block.lower or upper < block.upper
        is_bounded |= narrows
        if isinstance(prior, _Distribution):
            try:
                for argument in prior.arguments:
                    np.broadcast_to(argument, shape)
            except ValueError:
                raise misfit(block.name, shape, f"an argument has {argument.shape}") from None
            # A text has no bounds, and serves all classes alike. It spares a call into Python.
            if not (narrows or (block.by_class and any(it.size > 1 for it in prior.arguments))):
                texts += prior.texts(block.name)
                continue
        functions.append(PriorFunction(block.name, shape, (lower, upper), prior))

    posterior = Posterior(model, texts, functions)
    try:
        posterior.prepare()
    except DomainError as failure:
        # A function may have edges or spikes, and so leave a proper posterior without a mode.
        if not functions or posterior.log_density(np.zeros(posterior.dim))[0] == -math.inf:
            raise
        warnings.warn(f"sampling without a mode: {failure}", RuntimeWarning, stacklevel=3)
    return posterior, is_bounded


def _compile(model: Model, posterior: Posterior, watch: Watch) -> PyFuncModel:
    shapes = {name: block.shape for name, block in model.layout.items() if block.size}
    shapes |= dict.fromkeys(posterior.further, ())
    zeros = np.zeros(posterior.dim)

    def watched(function: Callable[[Any], object], rejection: object, argument: object) -> object:
        try:
            with watch.evaluation():
                return function(argument)
        except Exception:
            return rejection  # nutpie would panic. It gets these until the waiting thread has seen

    def expand(point: Doubles) -> dict[str, Doubles]:
        values = posterior.values(point)
        named = model.unpack(values[: model.dim])
        named.update(zip(posterior.further, values[model.dim :], strict=True))
        return {name: np.asarray(named[name], order="C") for name in shapes}

    return from_pyfunc(
        posterior.dim,
        make_logp_fn=lambda: functools.partial(watched, posterior.log_density, (-np.inf, zeros)),
        make_expand_fn=lambda *seeds_and_chain: expand,
        expanded_dtypes=[np.dtype(np.float64)] * len(shapes),
        expanded_shapes=list(shapes.values()),
        expanded_names=list(shapes),
        make_initial_point_fn=functools.partial(watched, posterior.start, zeros),
    )
