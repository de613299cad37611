"""The operations of `run` in NumPy, and programs that are computed both there and by a daemon.

An operation takes arrays, and returns its value and a function from the value's adjoint to those of
the arguments. One that reads a triangle ignores the rest, so differences may take any direction.
"""

import functools

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from .cases import RTOL

DIFFERENCE_STEP = 1e-6
DIFFERENCE_RTOL = 1e-6


class Row(np.ndarray):
    """A transposed vector: 1 by n. Operations that do not ask for one see a plain matrix."""


def _matrix(a):
    return a[:, None] if a.ndim == 1 else np.asarray(a)


def _solve(a, b, trans="N"):
    return solve_triangular(a, b, lower=True, trans=trans) if b.size else b


def _add(a, b):
    return a + b, lambda g: (g, g)


def _subtract(a, b):
    return a - b, lambda g: (g, -g)


def _elt_multiply(a, b):
    return a * b, lambda g: (g * b, g * a)


def _multiply(a, b):
    if a.ndim == 0 or b.ndim == 0:
        return _elt_multiply(a, b)
    left, right = _matrix(a), _matrix(b)
    product = left @ right

    def back(g):
        return g.reshape(product.shape) @ right.T, left.T @ g.reshape(product.shape)

    if b.ndim == 1:
        return product[0, 0] if isinstance(a, Row) else product[:, 0], back
    return product, back


def _transpose(a):
    if a.ndim == 1:
        return a[None].view(Row), lambda g: (g,)
    return np.asarray(a)[0] if isinstance(a, Row) else a.T, lambda g: (g.T,)


def _crossprod(a):
    return np.asarray(a.T @ a), lambda g: (a @ (g + g.T),)


def _tcrossprod(a):
    return np.asarray(a @ a.T), lambda g: ((g + g.T) @ a,)


def _with_diagonal(shape, diagonal):
    matrix = np.zeros(shape)
    matrix[np.diag_indices(min(shape))] = diagonal.ravel()
    return matrix


def _diag_matrix(v):
    return np.diag(v.ravel()), lambda g: (g.diagonal(),)


def _diagonal(a):
    return a.diagonal(), lambda g: (_with_diagonal(a.shape, g),)


def _add_diag(a, d):
    return a + _with_diagonal(a.shape, d), lambda g: (g, g.diagonal())


def _rep_vector(x, n):
    return np.full(int(n), x), lambda g: (g,)


def _rep_matrix(x, *sizes):
    if x.ndim == 0:
        return np.full([int(size) for size in sizes], x), lambda g: (g,)
    axis = 0 if isinstance(x, Row) else 1
    return np.repeat(_matrix(x), int(sizes[0]), axis), lambda g: (g.sum(axis),)


def _sum(a):
    return np.asarray(a).sum(), lambda g: (np.full(a.shape, g),)


def _square(a):
    return a * a, lambda g: (2 * a * g,)


def _exp(a):
    return np.exp(a), lambda g: (np.exp(a) * g,)


def _log(a):
    return np.log(a), lambda g: (g / a,)


def _cholesky_decompose(a):
    factor = cholesky(a, lower=True) if a.size else a

    def halved(m):
        return np.tril(m) - np.diag(m.diagonal()) / 2

    def back(g):
        s = _solve(factor, _solve(factor, halved(factor.T @ np.tril(g)), "T").T, "T")
        return (halved(s + s.T),)

    return factor, back


def _mdivide_left_tri_low(a, b=None):
    x = _solve(a, np.eye(len(a)) if b is None else b)

    def back(g):
        d_b = _solve(a, g, "T")
        return -np.tril(_matrix(d_b) @ _matrix(x).T), d_b

    return x, back


def _mdivide_right_tri_low(b, a):
    x = _solve(a, b.T, "T").T

    def back(g):
        d_b = _solve(a, g.T).T
        return d_b, -np.tril(x.T @ d_b)

    return x, back


def _multi_normal_cholesky_lpdf(y, mu, factor):
    z = _solve(factor, y.ravel() - mu.ravel())
    lp = -z @ z / 2 - np.log(factor.diagonal()).sum() - len(z) * np.log(2 * np.pi) / 2

    def back(g):
        w = _solve(factor, z, "T")
        return -g * w, g * w, g * (np.tril(np.outer(w, z)) - np.diag(1 / factor.diagonal()))

    return lp, back


def _covariance(correlation, decay):
    """`decay` is minus the correlation's derivative by the scaled distance r, over r."""

    def operation(*arguments):
        *points, sigma, length = arguments
        scaled = (_matrix(points[0])[:, None] - _matrix(points[-1])[None]) / length.ravel()
        r = np.sqrt((scaled**2).sum(2))
        value = sigma**2 * correlation(r)

        def back(g):
            # Equal points contribute nothing, even where the correlation has a kink.
            pull = (
                (g * sigma**2 * decay(np.where(r > 0, r, 1)))[..., None] * scaled / length.ravel()
            )
            d_first, d_second = -pull.sum(1), pull.sum(0)
            d_points = [d_first, d_second] if len(points) == 2 else [d_first + d_second]
            return *d_points, 2 * (g * value) / sigma, (pull * scaled).sum((0, 1))

        return value, back

    return operation


ROOT3, ROOT5 = np.sqrt(3), np.sqrt(5)
COVARIANCES = {
    "gp_exp_quad_cov": _covariance(lambda r: np.exp(-r * r / 2), lambda r: np.exp(-r * r / 2)),
    "gp_matern32_cov": _covariance(
        lambda r: (1 + ROOT3 * r) * np.exp(-ROOT3 * r), lambda r: 3 * np.exp(-ROOT3 * r)
    ),
    "gp_matern52_cov": _covariance(
        lambda r: (1 + ROOT5 * r + 5 * r * r / 3) * np.exp(-ROOT5 * r),
        lambda r: 5 / 3 * (1 + ROOT5 * r) * np.exp(-ROOT5 * r),
    ),
    "gp_exponential_cov": _covariance(lambda r: np.exp(-r), lambda r: np.exp(-r) / r),
}
OPERATIONS = {
    "add": _add,
    "subtract": _subtract,
    "multiply": _multiply,
    "elt_multiply": _elt_multiply,
    "transpose": _transpose,
    "crossprod": _crossprod,
    "tcrossprod": _tcrossprod,
    "diag_matrix": _diag_matrix,
    "diagonal": _diagonal,
    "add_diag": _add_diag,
    "rep_vector": _rep_vector,
    "rep_matrix": _rep_matrix,
    "sum": _sum,
    "square": _square,
    "exp": _exp,
    "log": _log,
    "cholesky_decompose": _cholesky_decompose,
    "mdivide_left_tri_low": _mdivide_left_tri_low,
    "mdivide_right_tri_low": _mdivide_right_tri_low,
    "multi_normal_cholesky_lpdf": _multi_normal_cholesky_lpdf,
    **COVARIANCES,
}


def step(name, op, *args):
    return {"op": op, "args": list(args), "as": name}


def request(steps, returned=(), **arguments):
    """The arguments of `run`, of which `return` cannot be a keyword."""
    return {"steps": steps, "return": list(returned), **arguments}


GP_PREDICTION = [
    step("K", "gp_exp_quad_cov", "x1", "alpha", "rho"),
    step("noise", "square", "sigma"),
    step("S", "add_diag", "K", "noise"),
    step("L", "cholesky_decompose", "S"),
    step("K12", "gp_exp_quad_cov", "x1", "x2", "alpha", "rho"),
    step("V", "mdivide_left_tri_low", "L", "K12"),
    step("z", "mdivide_left_tri_low", "L", "y1"),
    step("Vt", "transpose", "V"),
    step("mean", "multiply", "Vt", "z"),
    step("K22", "gp_exp_quad_cov", "x2", "alpha", "rho"),
    step("explained", "crossprod", "V"),
    step("rest", "subtract", "K22", "explained"),
    step("cov", "add_diag", "rest", "delta"),
]


def assert_within(got, expected, allowed, what):
    assert np.shape(got) == np.shape(expected), f"the shape of {what}"
    assert isinstance(got, float) == (np.ndim(expected) == 0), f"the type of {what}"
    got, expected = np.asarray(got), np.asarray(expected)
    wrong = np.argwhere(~(np.atleast_1d(abs(got - expected) <= allowed)))
    if len(wrong):
        at = tuple(wrong[0][: got.ndim])
        raise AssertionError(
            f"{what} is wrong in {len(wrong)} of {got.size} entries, between {wrong.min(0)} and "
            f"{wrong.max(0)}; at {at} it is {got[at]!r}, not {expected[at]!r}"
        )


def assert_close(got, expected, what):
    """For well-conditioned work on inputs of about 1."""
    assert_within(got, expected, RTOL * (1 + np.abs(np.asarray(expected)).max(initial=0)), what)


class Program:
    """Steps with their values on the host. `p.add(a, b)` appends one, and returns its name."""

    def __init__(self, let=None, steps=()):
        self.let, self.steps, self.values, self._backs = {}, [], {}, {}
        for name, value in (let or {}).items():
            self.input(value, name)
        for each in steps:
            self.apply(each["op"], *each["args"], name=each["as"])

    def __getattr__(self, op):
        if op not in OPERATIONS:
            raise AttributeError(op)
        return functools.partial(self.apply, op)

    def __getitem__(self, operand):
        return self.values[operand] if isinstance(operand, str) else np.asarray(operand, float)

    def __str__(self):
        inputs = [f"{name}{list(self[name].shape)}" for name in self.let]
        steps = [f"{s['as']} = {s['op']}({', '.join(map(str, s['args']))})" for s in self.steps]
        return "; ".join(inputs + steps)

    def input(self, value, name=None):
        name = name or f"x{len(self.let) + 1}"
        self.values[name] = np.asarray(value, float)
        self.let[name] = value if np.ndim(value) else float(value)
        return name

    def apply(self, op, *args, name=None):
        name = name or f"s{len(self.steps) + 1}"
        value, self._backs[name] = OPERATIONS[op](*(self[arg] for arg in args))
        self.values[name] = np.asanyarray(value)
        self.steps.append(step(name, op, *args))
        return name

    def gradients(self, of, adjoint):
        """The gradient of sum(adjoint * of) by every name."""
        sums = {name: np.zeros(value.shape) for name, value in self.values.items()}
        sums[of] += adjoint
        for each in reversed(self.steps):
            # Sizes have no adjoints, and an absent argument needs none.
            for arg, part in zip(
                each["args"], self._backs[each["as"]](sums[each["as"]]), strict=False
            ):
                if isinstance(arg, str):
                    part, shape = np.asarray(part), sums[arg].shape
                    sums[arg] += part.reshape(shape) if shape else part.sum()
        return sums

    def check_difference(self, rng, of, adjoint, name, gradient):
        """Holds a gradient to a central difference of the host's values, in a random direction."""
        direction = rng.uniform(-1, 1, self[name].shape)
        above, below = (
            Program(self.let | {name: self[name] + h * direction}, self.steps)[of]
            for h in (DIFFERENCE_STEP, -DIFFERENCE_STEP)
        )
        slope = np.sum(adjoint * np.asarray(above - below)) / (2 * DIFFERENCE_STEP)
        scale = 1 + np.linalg.norm(gradient) + np.linalg.norm(adjoint * self[of]) / 100
        error = abs(np.sum(gradient * direction) - slope)
        assert error <= DIFFERENCE_RTOL * scale, f"d_{name} is not the slope of {self}"

    def run(self, client, results, resident=False, **arguments):
        """With `resident`, inputs are stored and results kept, and the inputs must not change."""
        if not resident:
            returned = [name for name in results if name in self.values]
            return client.call("run", **request(self.steps, returned, let=self.let, **arguments))
        for name, value in self.let.items():
            client.put(name, value)
        assert client.call("run", steps=self.steps, keep=results, **arguments) == {}
        for name in self.let:
            assert np.array_equal(client.get(name), self[name]), f"{name} has changed in {self}"
        kept = {name: client.get(name) for name in results}
        for name in [*self.let, *results]:
            client.call("matrix.evict", name=name)
        return {name: value if np.ndim(value) else float(value) for name, value in kept.items()}

    def check_values(self, client, *names, resident=False):
        reply = self.run(client, names, resident)
        assert reply.keys() == set(names)
        for name in names:
            assert_close(reply[name], self[name], f"{name} of {self}")
        return reply

    def check_gradients(self, client, rng, of, wrt=None, resident=False):
        """Checks the value, and its gradients entry by entry and against differences."""
        wrt = list(wrt or self.let)
        adjoint = rng.choice([-1, 1], self[of].shape) * positive(rng, *self[of].shape)
        gradients = self.gradients(of, adjoint)
        expected = {of: self[of]} | {f"d_{name}": gradients[name] for name in wrt}
        grad = {"of": of, "adjoint": adjoint, "wrt": wrt}
        reply = self.run(client, list(expected), resident, grad=grad)
        assert reply.keys() == expected.keys()
        for name, value in expected.items():
            assert_close(reply[name], value, f"{name} of {self}")
        for name in wrt:
            if name in self.let:
                self.check_difference(rng, of, adjoint, name, reply[f"d_{name}"])
        return reply


def uniform(rng, *shape):
    return rng.uniform(-1, 1, shape)


def positive(rng, *shape):
    return rng.uniform(0.5, 2, shape)


def triangle(rng, n):
    """Lower triangular and well conditioned, with a positive diagonal."""
    return np.tril(uniform(rng, n, n), -1) / np.sqrt(max(n, 1)) + np.diag(rng.uniform(1, 2, n))


def positive_definite(rng, n):
    factor = triangle(rng, n)
    return factor @ factor.T
