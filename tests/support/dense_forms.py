"""The forms of arguments that each operation of `run` takes."""

import numpy as np

from .dense import COVARIANCES, Program, positive, positive_definite, triangle, uniform


class Transposed:
    """An argument that is a step of its own: the transpose of this input."""

    def __init__(self, value):
        self.value = value


# Each of these yields the lists of arguments that an operation takes, with sizes n and m.
# Python's integers stand for sizes; all else becomes an input.


def pair_forms(rng, n, m):
    yield uniform(rng, n, m), uniform(rng, n, m)
    yield uniform(rng, n, m), Transposed(uniform(rng, m, n))
    yield uniform(rng, n), uniform(rng, n)
    yield from number_forms(rng, n, m)


def number_forms(rng, n, m):
    for shape in [(n, m), (n,), ()]:
        yield uniform(rng), uniform(rng, *shape)
        yield uniform(rng, *shape), uniform(rng)


def product_forms(rng, n, m):
    yield uniform(rng, n, m), uniform(rng, m, n)
    yield uniform(rng, n, m), uniform(rng, m)
    yield uniform(rng, n, m), uniform(rng, m, 1)
    yield Transposed(uniform(rng, m, n)), uniform(rng, m)
    yield Transposed(uniform(rng, n)), uniform(rng, n, m)
    yield Transposed(uniform(rng, n)), uniform(rng, n)
    yield uniform(rng, n), Transposed(uniform(rng, m))
    yield from number_forms(rng, n, m)


def matrix_forms(rng, n, m):
    yield (positive(rng, n, m),)
    yield (Transposed(positive(rng, n, m)),)


def transpose_forms(rng, n, m):
    yield from matrix_forms(rng, n, m)
    yield (positive(rng, n),)
    yield (Transposed(positive(rng, n)),)


def any_rank_forms(rng, n, m):
    yield from transpose_forms(rng, n, m)
    yield (positive(rng),)


def vector_forms(rng, n, _):
    yield (uniform(rng, n),)
    yield (uniform(rng, n, 1),)


def add_diag_forms(rng, n, m):
    for shape in [(n, n), (n, m), (m, n)]:
        yield uniform(rng, *shape), uniform(rng)
        yield uniform(rng, *shape), uniform(rng, min(shape))
    yield Transposed(uniform(rng, n, n)), uniform(rng, n, 1)


def rep_vector_forms(rng, n, _):
    yield uniform(rng), n


def rep_matrix_forms(rng, n, m):
    yield uniform(rng), n, m
    yield uniform(rng, n), m
    yield Transposed(uniform(rng, n)), m


def cholesky_forms(rng, n, _):
    yield (positive_definite(rng, n),)
    yield (Transposed(positive_definite(rng, n)),)


def untidy_triangle(rng, n):
    """A solve ignores the upper triangle, and takes a diagonal of either sign."""
    return triangle(rng, n) * rng.choice([-1, 1], n) + np.triu(uniform(rng, n, n), 1)


def left_solve_forms(rng, n, m):
    yield untidy_triangle(rng, n), uniform(rng, n, m)
    yield (untidy_triangle(rng, n),)
    yield untidy_triangle(rng, n), uniform(rng, n)
    yield Transposed(untidy_triangle(rng, n).T), Transposed(uniform(rng, m, n))


def right_solve_forms(rng, n, m):
    yield uniform(rng, m, n), untidy_triangle(rng, n)
    yield Transposed(uniform(rng, n)), untidy_triangle(rng, n)
    yield Transposed(uniform(rng, n, m)), Transposed(untidy_triangle(rng, n).T)


def normal_forms(rng, n, _):
    yield uniform(rng, n), uniform(rng, n), triangle(rng, n)
    yield uniform(rng, n), uniform(rng), triangle(rng, n)
    yield uniform(rng, n, 1), uniform(rng, n), Transposed(triangle(rng, n).T)


def covariance_forms(rng, n, m):
    def line(count, shift):
        # No two are so near that a difference would straddle the exponential's kink.
        return (rng.permutation(count) + shift) / 64

    yield uniform(rng, n, 2), positive(rng), positive(rng)
    yield uniform(rng, n, 3), uniform(rng, m, 3), positive(rng), positive(rng, 3)
    yield uniform(rng, n, 9), positive(rng), positive(rng, 9)
    yield Transposed(uniform(rng, 17, n)), uniform(rng, m, 17), positive(rng), 2 + positive(rng)
    yield line(n, 0), positive(rng), positive(rng)
    yield line(n, 0), line(m, 0.5), positive(rng), positive(rng, 1)


FORMS = {
    **dict.fromkeys(["add", "subtract", "elt_multiply"], pair_forms),
    "multiply": product_forms,
    "transpose": transpose_forms,
    **dict.fromkeys(["crossprod", "tcrossprod", "diagonal"], matrix_forms),
    "diag_matrix": vector_forms,
    "add_diag": add_diag_forms,
    "rep_vector": rep_vector_forms,
    "rep_matrix": rep_matrix_forms,
    **dict.fromkeys(["sum", "square", "exp", "log"], any_rank_forms),
    "cholesky_decompose": cholesky_forms,
    "mdivide_left_tri_low": left_solve_forms,
    "mdivide_right_tri_low": right_solve_forms,
    "multi_normal_cholesky_lpdf": normal_forms,
    **dict.fromkeys(COVARIANCES, covariance_forms),
}


def one_step(op, arguments):
    program = Program()

    def operand(argument):
        if isinstance(argument, Transposed):
            return program.transpose(program.input(argument.value))
        return argument if isinstance(argument, int) else program.input(argument)

    return program, program.apply(op, *map(operand, arguments))
