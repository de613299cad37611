"""The client: the daemon's methods, by their names."""

import functools
import numbers
import os
from collections.abc import Mapping, Sequence
from contextlib import closing
from typing import Any, TypeAlias

from numpy.typing import ArrayLike

from . import _run, _sparse, _stack, _transfer, _values, _wire
from ._blocks import Design
from ._definition import Definition, Family, Group, Predictor, family_argument
from ._errors import InvalidError
from ._expression import Expression, Matrix, Operand, Term, handle, name_of, node_of
from ._model import Model
from ._pool import Pool, await_daemon, await_finding
from ._program import Program, program_request
from ._transfer import Staging
from ._wire import Array, Fields

# A float, an array, a sparse matrix, or a tuple of those.
Value: TypeAlias = Any

# Sockets count their timeouts in milliseconds, in 31 bits.
LONGEST_TIMEOUT = 2e6


def connect(
    socket: str | os.PathLike[str] | None = None,
    *,
    timeout: float | None = None,
    spin: bool = True,
    wait_for_restart: float | None = None,
    wait_for_start: float | None = None,
) -> "Client":
    """Connects to the daemon at `socket`, else at $CLMATH_SOCKET, the user's or the system's.

    `timeout` is the longest wait, in seconds, for the daemon to take a message or to answer one.
    While a model's gradients come within 1.5 ms, and the process may run on more than two CPUs, the
    client spins for up to that long before it sleeps, unless `spin` is false.

    Once the daemon has gone, a call on a model or a program waits up to `wait_for_restart` seconds
    for a new one that has the same data. What this client bound, it binds again.

    `wait_for_start` is for a program that may begin during a restart. Connecting waits that many
    seconds for a daemon, and finding a model or a program until that daemon is as old.
    """
    if timeout is not None:
        if not (isinstance(timeout, numbers.Real) and timeout > 0):
            raise InvalidError(f"timeout is {timeout!r}, and must be positive or None")
        timeout = float(timeout) if timeout <= LONGEST_TIMEOUT else None
    for_restart = _seconds(wait_for_restart, "wait_for_restart")
    for_start = _seconds(wait_for_start, "wait_for_start")
    connection = await_daemon(None if socket is None else os.fsdecode(socket), timeout, for_start)
    pool = Pool(connection.path, timeout, spin, for_restart, for_start)
    pool.give_back(pool.adopt(connection))
    return Client(pool)


def _seconds(wait: float | None, argument: str) -> float:
    if wait is None:
        return 0
    if not (isinstance(wait, numbers.Real) and wait >= 0) or isinstance(wait, bool):
        raise InvalidError(f"{argument} is {wait!r}, and must be a number of seconds or None")
    return float(wait)


class Client:
    """A daemon, from `connect`. Threads may share it, and it stays usable after a fork."""

    def __init__(self, pool: Pool) -> None:
        self._pool = pool

    def __repr__(self) -> str:
        return f"<clmath.Client at {self.socket}>"

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def socket(self) -> str:
        """The path of the socket that answered."""
        return self._pool.path

    def close(self) -> None:
        """Ends its temporary matrices, its hold on models and programs, and its handles."""
        self._pool.close()

    def hello(self) -> dict[str, Any]:
        """What the daemon is: `protocol`, `version`, `device` and `limits`."""
        return self._pool.call("hello")

    def stats(self) -> dict[str, Any]:
        """Its counters: `memory_used`, `memory_limit`, `glm_gradients`, `glm_passes` and others."""
        return self._pool.call("stats")

    def users(self) -> list[dict[str, Any]]:
        """Lists those who are connected or hold anything: `name`, `memory_used` and more."""
        return list(self._pool.call("user.list")["users"])

    def put(
        self,
        name: str,
        value: Term,
        *,
        replace: bool = False,
        share: bool = False,
        temporary: bool = False,
    ) -> Matrix:
        """Stores an array, a list, a frame, a series or a sparse matrix, whole or not at all.

        `replace` takes over a name in use, `share` lets other users read the matrix, and a
        `temporary` one ends with this client. An expression is computed and kept on the device.
        """
        flags = {"replace": replace, "share": share, "temporary": temporary}
        if isinstance(value, Expression) and not isinstance(value, Matrix):
            return self.keep({name: value}, at=None, **flags)[name]
        if _sparse.is_sparse(value):
            compressed = _sparse.read(value, "value")
            with self._pool.storing([name], temporary) as connection:
                _sparse.upload(self._pool, connection, name, compressed, **flags)
            return self.matrix(name)
        values = _values.read(value, "value")
        _values.check_rank(values.shape, "value")
        with self._pool.storing([name], temporary) as connection:
            _transfer.upload(connection, name, values, **flags)
        return handle(self._pool, name, values.shape, _wire.resident_dtype(values.dtype))

    def get(self, matrix: Matrix | str) -> Value:
        """Fetches a matrix of any size: an array or, if it is sparse, SciPy's `csr_array`."""
        name = name_of(matrix, self._pool)
        if _transfer.describe(self._pool, name).entries is None:
            return _transfer.download(self._pool, name)
        return _sparse.as_scipy(_sparse.download(self._pool, name))

    def matrix(self, name: str) -> Matrix:
        """A handle to a matrix that is resident already."""
        description = _transfer.describe(self._pool, name)
        return handle(self._pool, name, description.shape, description.dtype)

    def matrices(self) -> list[dict[str, Any]]:
        """Lists your matrices and the shared ones: `name`, `dtype`, `shape`, `bytes` and more."""
        return list(_wire.decode(self._pool.call("matrix.list"))["matrices"])

    def evict(self, matrix: Matrix | str, *, force: bool = False) -> None:
        """Removes a matrix. It is a BusyError while models use it, unless `force` ends those."""
        name = name_of(matrix, self._pool)
        self._pool.call("matrix.evict", name=name, force=force)
        self._pool.temporaries.pop(name, None)

    def families(self) -> list[dict[str, Any]]:
        """Lists the families: `name`, `response`, `further_data`, `parameters` and more."""
        return list(self._pool.call("glm.families")["families"])

    def family(self, family: Family) -> dict[str, Any]:
        """The same for one, by its name or as {"definition": text}, which is checked."""
        return dict(self._pool.call("glm.families", family=family_argument(family))["families"][0])

    def eval(
        self,
        family: Family,
        *,
        x: Design,
        y: Operand,
        trials: Operand | None = None,
        weights: Operand | None = None,
        offset: Operand | None = None,
        groups: Sequence[Group] = (),
        predictors: Mapping[str, Predictor | Design] | None = None,
        propto: bool = False,
        want: Sequence[str] = (),
        **parameters: Operand,
    ) -> dict[str, Any]:
        """One evaluation, with no model to keep, at `beta`, `alpha` and the family's parameters.

        The data are as in `bind`. A parameter with a predictor is `NAME_beta` and `NAME_alpha`.
        The result has `lp`; `d_beta` and so on; the list `d_u`, if there are groups; and those of
        `d_x`, `d_y` and `pointwise` that are in `want`.
        """
        wanted = [want] if isinstance(want, str) else list(want)
        operands = {"trials": trials, "weights": weights, "offset": offset, **parameters}
        with closing(Definition(self._pool)) as definition:
            arguments = definition.arguments(family, x, y, groups, predictors, operands)
            reply = self._pool.call("glm.eval", **arguments, propto=propto, want=wanted)
        return _wire.decode(reply)

    def bind(
        self,
        family: Family,
        *,
        x: Design,
        y: Operand,
        trials: Operand | None = None,
        weights: Operand | None = None,
        offset: Operand | None = None,
        groups: Sequence[Group | Operand] = (),
        predictors: Mapping[str, Predictor | Design] | None = None,
        classes: int | None = None,
        intercept: bool = True,
        with_sigma: bool = False,
        name: str | None = None,
        replace: bool = False,
        note: str | None = None,
        share: bool = False,
        placement: str = "auto",
        **data: Operand | None,
    ) -> Model:
        """Checks the data and compiles the kernels. Equal binds give the same model.

        `family` is a name, or {"definition": text}. `data` has a definition's columns by their
        names; or `censored`, the bounds of truncation `lower` and `upper`, and known standard
        errors `se`, which are the whole scale unless `with_sigma` is true.

        `x` is a matrix, dense or sparse; a frame, whose categorical columns get treatment coding;
        a Factor; or a list of such blocks, which stand side by side. `predictors` has a Predictor,
        or just its x, for each parameter of the family that depends on the row.

        An item of `groups` is a Group, or just its `level`. `classes` defaults to the number of y's
        categories, or else to its largest value. A model with a `name` lasts until it is evicted,
        `replace` moves the name here from another, and `note` is text to keep with the name.
        `share` lets other users find it, as "user/name". `placement` is "auto", "device" or "host".
        """
        operands = {"trials": trials, "weights": weights, "offset": offset, **data}

        def bind_with(**options: object) -> Model:
            with closing(Definition(self._pool)) as definition:
                arguments = definition.arguments(
                    family, x, y, groups, predictors, operands, classes, True
                )
                definition.check_x_has_rows(x, y)
                arguments |= {"intercept": intercept, "with_sigma": with_sigma or None, **options}
                return Model._hold(self._pool, arguments, column_names=definition.column_names)

        model = bind_with(name=name, replace=replace, note=note, share=share, placement=placement)
        return model._restored_by(functools.partial(bind_with, placement=model.placement))

    def find(self, model: str | int, *, placement: str = "auto") -> Model:
        """Takes hold of a model that is bound already, by its name, "user/name" or its number.

        With "auto", it keeps the placement that the model has.
        """
        arguments = {**Model._key(model), "placement": placement}
        return await_finding(self._pool, lambda: Model._hold(self._pool, arguments))

    def models(self) -> list[dict[str, Any]]:
        """Lists your models and the shared ones: `model` (the number), `names` and more."""
        return list(_wire.decode(self._pool.call("glm.list"))["models"])

    def evict_model(self, model: Model | str | int, *, force: bool = False) -> None:
        """Removes a name; for a number or a handle, all the model's names, and that handle's hold.

        Your other handles and processes go on, and the model ends with the last of them. `force`
        ends it at once, whoever holds it.
        """
        Model._evict(self._pool, model, force)

    def stack_multiply(
        self,
        a: ArrayLike,
        b: ArrayLike,
        *,
        trans_a: str = "N",
        trans_b: str = "N",
        out: Array | None = None,
        threads: int | None = None,
    ) -> Array:
        """a @ b for real or complex stacks (count, rows, columns) of any size and layout.

        Each side enters as it is ("N"), transposed ("T") or conjugated and transposed ("C"). One
        matrix serves every product. The result goes to `out`, if that is given. `threads` copy the
        values; by default, as many as help.
        """
        return _stack.multiply(self._pool, a, b, trans_a, trans_b, out, threads)

    def evaluate(self, *expressions: Term, at: Mapping[str, ArrayLike] | None = None) -> Value:
        """An array or a float for one expression, and a tuple of those for several, in one request.

        `at` has the values of their parameters, by name.
        """
        values = _run.evaluate(self._pool, [node_of(each) for each in expressions], at)
        return values[0] if len(values) == 1 else tuple(values)

    def keep(
        self,
        expressions: Mapping[str, Term],
        *,
        at: Mapping[str, ArrayLike] | None = None,
        replace: bool = False,
        share: bool = False,
        temporary: bool = False,
    ) -> dict[str, Matrix]:
        """Computes expressions in one request, and stores all under their names, or none."""
        if not isinstance(expressions, Mapping):
            raise InvalidError("keep takes a dict of expressions by name")
        nodes = {name: node_of(each, name) for name, each in expressions.items()}
        flags = {"replace": replace, "share": share, "temporary": temporary}
        with self._pool.storing(nodes, temporary) as connection:
            _run.keep(self._pool, connection, nodes, at, **flags)
        return {name: self.matrix(name) for name in nodes}

    def grad(
        self,
        of: Expression,
        wrt: Expression | Sequence[Expression],
        *,
        adjoint: "Term | None" = None,
        at: Mapping[str, ArrayLike] | None = None,
    ) -> tuple[Value, Value]:
        """The value of an expression, and its gradient by `wrt`, or a tuple of them for a list.

        `of` has one element, or else `adjoint` has its shape and weights its elements.
        """
        is_list = isinstance(wrt, list | tuple)
        nodes = [node_of(each) for each in (wrt if isinstance(wrt, list | tuple) else [wrt])]
        weights = None if adjoint is None else node_of(adjoint, "adjoint")
        value, *gradients = _run.differentiate(self._pool, node_of(of), nodes, weights, at)
        return value, tuple(gradients) if is_list else gradients[0]

    def run(
        self,
        steps: Sequence[Mapping[str, Any]],
        *,
        let: Mapping[str, Operand] | None = None,
        returns: Sequence[str] | None = None,
        keep: Sequence[str] | None = None,
        grad: Mapping[str, Any] | None = None,
        replace: bool = False,
        share: bool = False,
        temporary: bool = False,
        profile: bool = False,
    ) -> dict[str, Any]:
        """The protocol's `run`, with `returns` for `return`. A step is {"op", "args", "as"}."""
        for number, step in enumerate(steps, 1):
            if not isinstance(step, Mapping) or not isinstance(step.get("args"), list | tuple):
                raise InvalidError(f"step {number} must be a dict with op, as and a list of args")
        request: Fields = {"let": let or {}, "steps": steps, "return": returns, "grad": grad}
        flags = {"replace": replace, "share": share, "temporary": temporary, "profile": profile}
        with closing(Definition(self._pool)) as definition:
            request = _run.map_operands(request, definition.plain) | flags | {"keep": keep}
            if not keep:
                return _run.send(self._pool, request)
            with self._pool.storing(keep, temporary) as connection:
                results = _run.send(self._pool, request, connection)
        for name in keep:
            if name in self._pool.handles:
                self.matrix(name)  # its handle learns the new shape
        return results

    def bind_program(
        self,
        outputs: Expression | Mapping[str, Expression],
        parameters: Sequence[Expression] = (),
        *,
        name: str | None = None,
        replace: bool = False,
        share: bool = False,
    ) -> Program:
        """Stores expressions, to be called with values for `parameters`, in theta's order.

        A lone expression is the output "value", and if it is a number it has a gradient. `name`,
        `replace` and `share` are as in `bind`.
        """

        def bind_with(**options: object) -> Program:
            with closing(Staging(self._pool)) as staging:
                request = program_request(self._pool, outputs, parameters) | options
                return Program._hold(self._pool, _run.map_operands(request, staging.place))

        return bind_with(name=name, replace=replace, share=share)._restored_by(bind_with)

    def find_program(self, program: str | int) -> Program:
        """Takes hold of a program that is bound already, by its name, "user/name" or its number."""
        return await_finding(self._pool, lambda: Program._hold(self._pool, Program._key(program)))

    def programs(self) -> list[dict[str, Any]]:
        """Lists your programs and the shared ones: `program` (the number), `names` and more."""
        return list(_wire.decode(self._pool.call("program.list"))["programs"])

    def evict_program(self, program: Program | str | int, *, force: bool = False) -> None:
        """As `evict_model`, for a program."""
        Program._evict(self._pool, program, force)
