"""The priors and posteriors of libclmath-fit, whose manual is clmath/fit.h."""

import ctypes
import functools
import math
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from ctypes import POINTER, byref, c_bool, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from typing import Any, NamedTuple

import numpy as np

from ._adapter import grad_or_reject
from ._errors import CODES, DomainError, ShapeError, from_wire
from ._model import Model
from ._wire import Doubles

LIBRARY = "libclmath-fit.so.0"
MESSAGE_BYTES = 508


def _struct(**fields: type) -> type[ctypes.Structure]:
    return type("Struct", (ctypes.Structure,), {"_fields_": list(fields.items())})


_Gradients = ctypes.CFUNCTYPE(c_int, c_void_p, c_size_t, c_void_p, c_void_p, c_void_p, c_void_p)
_LogPrior = ctypes.CFUNCTYPE(c_double, c_void_p, c_size_t, c_void_p, c_void_p)
_Line = ctypes.CFUNCTYPE(None, c_void_p, c_char_p, c_char_p)

# Those that start with their size end here with the last field that we use.
_Error = _struct(code=c_int, message=ctypes.c_char * MESSAGE_BYTES)
_ConnectOpts = _struct(size=c_size_t, socket_path=c_char_p, no_spin=c_bool, timeout=c_double)
_PriorFunction = _struct(name=c_char_p, bounds=c_double * 2, call=_LogPrior, context=c_void_p)
_PosteriorOpts = _struct(
    size=c_size_t,
    model=c_void_p,
    labels=c_void_p,
    priors=POINTER(c_char_p),
    prior_count=c_size_t,
    functions=POINTER(_PriorFunction),
    function_count=c_size_t,
    description=c_void_p,
    moments=c_void_p,
    gradients=_Gradients,
)
_Variable = _struct(
    name=c_char_p, label=c_char_p, value=c_size_t, role=c_int, is_fixed=c_bool, place=c_int64 * 3
)
_PosteriorInfo = _struct(
    size=c_size_t,
    model=c_void_p,
    rows=c_int64,
    dim=c_size_t,
    value_count=c_size_t,
    term_count=c_size_t,
    variables=POINTER(_Variable),
)


@functools.cache
def _library() -> ctypes.CDLL:
    """It also gives the functions of libclmath-client, which it loads."""
    try:
        library = ctypes.CDLL(LIBRARY)
    except OSError as cause:
        raise ImportError(
            "clmath.nutpie needs the library that comes with clmathd: install the clmath package,"
            f" or add the folder of {LIBRARY} to LD_LIBRARY_PATH ({cause})"
        ) from None
    library.clmath_posterior_describe.restype = POINTER(_PosteriorInfo)
    return library


def _call(function: str, *arguments: object, failures: Sequence[BaseException] = ()) -> None:
    """`failures` are those of its callbacks."""
    error = _Error()
    given = (c_void_p(it.ctypes.data) if isinstance(it, np.ndarray) else it for it in arguments)
    status = getattr(_library(), f"clmath_{function}")(*given, byref(error))
    if failures:
        raise failures[0]
    if status:
        message = error.message.decode(errors="replace").replace("--prior", "the prior")
        raise from_wire(CODES[status - 1], message)


def _doubles_at(address: int, count: int) -> Doubles:
    return np.frombuffer(memoryview((c_double * count).from_address(address)))


def log_prior(name: str, arguments: Sequence[Doubles], values: Doubles) -> tuple[Doubles, Doubles]:
    """Of each value under the library's distribution of this name, and its derivative."""
    shape = np.broadcast(values, *arguments).shape
    table, lp, slopes = np.zeros((*shape, 3)), np.empty(shape), np.empty(shape)
    for place, argument in enumerate(arguments):
        table[..., place] = argument
    values = np.full(shape, values, float)
    _call("prior_evaluate", name.encode(), c_size_t(lp.size), table, values, lp, slopes)
    return lp, slopes


def misfit(name: str, shape: tuple[int, ...], cause: str) -> ShapeError:
    return ShapeError(f"the prior of {name} must fit the shape {shape}: {cause}")


class PriorFunction(NamedTuple):
    name: str
    shape: tuple[int, ...]
    support: tuple[float, float]
    log_density: Callable[[Doubles], tuple[Any, Any]]


class Posterior:
    """A model with priors, as a density over unconstrained points. Threads may share it.

    The library reads the model's description and moments through a brief connection of its own.
    Gradients come from `model`, so chains share passes, and wait for restarts as its client says.
    """

    def __init__(
        self, model: Model, texts: Sequence[str] = (), functions: Sequence[PriorFunction] = ()
    ) -> None:
        self._model, self._handle = c_void_p(), c_void_p()
        self._library = _library()
        # An exception cannot pass through C, so it waits here.
        self._failures: list[BaseException] = []
        entries = [_entry(function, self._failures) for function in functions]
        self._opts = _PosteriorOpts(  # it keeps the callbacks alive
            size=ctypes.sizeof(_PosteriorOpts),
            priors=(c_char_p * len(texts))(*map(str.encode, texts)),
            prior_count=len(texts),
            functions=(_PriorFunction * len(entries))(*entries),
            function_count=len(entries),
            gradients=_gradients(model, self._failures),
        )
        grad_or_reject(model, np.zeros(model.dim))  # now its number means it, even after a restart
        client, socket, timeout = c_void_p(), os.fsencode(model._pool.path), model._pool.timeout
        where = _ConnectOpts(ctypes.sizeof(_ConnectOpts), socket, timeout=timeout or 0)
        try:
            _call("connect", byref(where), byref(client))
            _call("glm_find_number", client, model.number, byref(self._model))
            self._opts.model = self._model
            _call("posterior_new", byref(self._opts), byref(self._handle))
        finally:
            self._library.clmath_close(client)  # the handle keeps its description, but no hold
        info = self._library.clmath_posterior_describe(self._handle).contents
        self.dim: int = info.dim
        # The names of the values that follow theta.
        variables = info.variables[: info.value_count]
        self.further: list[str] = [it.name.decode() for it in variables if it.value >= model.dim]
        self._value_count = info.value_count

    def __del__(self) -> None:
        if self._model:
            self._library.clmath_posterior_free(self._handle)
            self._library.clmath_glm_unbind(self._model)

    def _call(self, function: str, *arguments: object) -> None:
        _call(f"posterior_{function}", self._handle, *arguments, failures=self._failures)

    def prepare(self) -> None:
        """This thread only waits, since ctypes would swallow an interrupt in a callback."""
        with ThreadPoolExecutor(1) as thread:
            try:
                thread.submit(self._call, "prepare").result()
            except KeyboardInterrupt as interrupt:
                self._failures.append(interrupt)
                raise

    def priors(self) -> list[str]:
        """As `clmath-sample --prior` takes them."""
        lines = []
        note = _Line(lambda _context, prior, _label: lines.append(prior.decode()))
        self._library.clmath_posterior_priors(self._handle, c_size_t(-1), note, None)
        return lines

    def start(self, seed: int) -> Doubles:
        point = np.empty(self.dim)
        self._call("start", *map(ctypes.c_uint32, divmod(seed, 2**32)), point)
        return point

    def log_density(self, point: Doubles) -> tuple[float, Doubles]:
        """With its gradient. Where either is not finite, -inf and zeros."""
        lp, grad = c_double(), np.empty(self.dim)
        self._call("evaluate", c_size_t(1), np.ascontiguousarray(point), byref(lp), grad)
        return lp.value, grad

    def values(self, point: Doubles) -> Doubles:
        """Theta, and then the further ones."""
        values = np.empty(self._value_count)
        _call("posterior_values", self._handle, np.ascontiguousarray(point), values)
        return values


def _grad_or_explain(model: Model, theta: Doubles, err: int) -> tuple[Any, Doubles]:
    """The library gives the cause of a refusal if it finds no start."""
    try:
        return model.grad(theta)
    except DomainError as refusal:
        error = _Error.from_address(err)
        error.code = CODES.index(refusal.code) + 1
        error.message = str(refusal).encode()[: MESSAGE_BYTES - 1]
        return -math.inf, np.zeros(model.dim)


def _gradients(model: Model, failures: list[BaseException]) -> object:
    def gradients(_context: None, count: int, theta: int, lp: int, grad: int, err: int) -> int:
        if not failures:
            try:
                thetas = _doubles_at(theta, count * model.dim)
                batch = thetas.reshape(count, -1) if count > 1 else thetas
                lps, grads = _grad_or_explain(model, batch, err)
                _doubles_at(lp, count)[:], _doubles_at(grad, grads.size)[:] = lps, grads.ravel()
                return 0
            except BaseException as failure:
                failures.append(failure)
        return CODES.index("invalid") + 1  # the library would try again after "domain"

    return _Gradients(gradients)


def _entry(function: PriorFunction, failures: list[BaseException]) -> ctypes.Structure:
    name, shape, support, prior = function

    def log_density(_context: None, count: int, values: int, grad: int) -> float:
        try:
            with np.errstate(all="ignore"):
                lp, slopes = prior(_doubles_at(values, count).copy().reshape(shape, order="F"))
                if np.shape(slopes) != shape:
                    raise misfit(name, shape, f"its gradient has the shape {np.shape(slopes)}")
                _doubles_at(grad, count)[:] += np.ravel(slopes, order="F")
                return float(np.add.reduce(lp, axis=None))
        except BaseException as failure:
            failures.append(failure)
            return math.nan

    return _PriorFunction(name.encode(), support, _LogPrior(log_density))
