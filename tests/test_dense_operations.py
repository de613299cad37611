"""Every operation of `run`, alone and in random graphs, against NumPy and finite differences."""

import itertools
import re

import numpy as np
import pytest

from support.cases import bits, simulate
from support.dense import (
    COVARIANCES,
    OPERATIONS,
    Program,
    assert_close,
    positive,
    positive_definite,
    request,
    step,
    triangle,
    uniform,
)
from support.sweeps import BERNOULLI, exhaustive, exhaustive_on_gpu

SMALL = (0, 1, 7, 8, 9, 31, 32, 33)
MEDIUM = (63, 64, 65)
LARGE = (95, 96, 97, 127, 128, 129, 191, 192, 193, 257)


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
TRIANGULAR = ["cholesky_decompose", "mdivide_left_tri_low", "mdivide_right_tri_low"]
BLOCKED = ["multiply", "crossprod", "tcrossprod", *TRIANGULAR, "multi_normal_cholesky_lpdf"]
every_operation = pytest.mark.parametrize("op", OPERATIONS)


def one_step(op, arguments):
    program = Program()

    def operand(argument):
        if isinstance(argument, Transposed):
            return program.transpose(program.input(argument.value))
        return argument if isinstance(argument, int) else program.input(argument)

    return program, program.apply(op, *map(operand, arguments))


def check_operation(client, rng, op, n, m, forms=None, resident=False):
    for arguments in itertools.islice(FORMS[op](rng, n, m), forms):
        program, result = one_step(op, arguments)
        program.check_gradients(client, rng, result, resident=resident)


def test_the_daemon_has_no_operation_that_is_not_tested_here(client):
    message = client.refusal("invalid", "run", steps=[step("y", "nothing", 1)])
    listed = re.search(r"\w+(, \w+){4,}( (and|or) \w+)?", message)
    assert listed, message
    assert set(re.split(", | and | or ", listed[0])) == set(OPERATIONS) == set(FORMS)


@every_operation
def test_every_form_is_right_at_the_edges_of_panels(glm, rng, op):
    for n, m in [*zip(SMALL, SMALL[3:] + SMALL[:3], strict=True), (0, 0), (1, 1)]:
        check_operation(glm, rng, op, n, m)


@every_operation
def test_the_main_forms_are_right_at_the_edges_of_blocks(glm, rng, op):
    for n, m in zip(MEDIUM, (65, 7, 64), strict=True):
        check_operation(glm, rng, op, n, m, forms=2)


@pytest.mark.exhaustive("gpu")
@pytest.mark.parametrize(
    "op", [*BLOCKED, *exhaustive(*(o for o in OPERATIONS if o not in BLOCKED))]
)
def test_the_main_forms_are_right_at_the_edges_of_tiles(glm, rng, op):
    for n, m in zip(LARGE, LARGE[4:] + LARGE[:4], strict=True):
        check_operation(glm, rng, op, n, m, forms=2)


@pytest.mark.exhaustive("gpu")
@every_operation
def test_every_operation_is_right_on_several_queues(glm, rng, op):
    check_operation(glm, rng, op, 257, 259, forms=1)


@pytest.mark.exhaustive
@pytest.mark.parametrize("op", [*BLOCKED, *COVARIANCES, "transpose", "add", "sum"])
@pytest.mark.parametrize(("n", "m"), [(1000, 1537), (2100, 1025)])
def test_large_operations_are_right(glm, rng, op, n, m):
    check_operation(glm, rng, op, n, m, forms=2, resident=True)


@every_operation
def test_results_can_be_kept_and_no_operation_changes_its_arguments(glm, rng, op):
    check_operation(glm, rng, op, 9, 13, resident=True)
    for arguments in FORMS[op](rng, 9, 13):
        program, result = one_step(op, arguments)
        reply = program.check_values(glm, result, *program.let)
        assert all(np.array_equal(reply[name], program[name]) for name in program.let)


@every_operation
def test_each_gradient_can_be_asked_for_alone(glm, rng, op):
    for arguments in itertools.islice(FORMS[op](rng, 9, 13), 2):
        program, result = one_step(op, arguments)
        for name in program.let:
            program.check_gradients(glm, rng, result, [name])


@pytest.mark.oclgrind
@every_operation
def test_tiny_operations_are_right(glm, rng, op):
    check_operation(glm, rng, op, 9, 3, forms=3)


@pytest.mark.oclgrind
def test_a_second_block_and_a_second_slice_are_right(glm, rng):
    for op in TRIANGULAR:
        program, result = one_step(op, next(FORMS[op](rng, 65, 2)))
        program.check_values(glm, result)
    program, result = one_step("multiply", [uniform(rng, 2, 513), uniform(rng, 513, 2)])
    program.check_values(glm, result)


@pytest.mark.pocl
@pytest.mark.parametrize("limit", [1, 8, 64])
def test_operations_are_right_in_small_work_groups(shared_daemon, skeleton_flags, rng, limit):
    client = shared_daemon(*skeleton_flags, env={"POCL_MAX_WORK_GROUP_SIZE": limit}).connect()
    for op in OPERATIONS:
        check_operation(client, rng, op, 65, 9, forms=1)


@pytest.mark.parametrize(
    "sizes",
    [
        (9, 33, 7),
        (65, 17, 66),
        (4, 3000, 5),
        (1, 513, 1),
        *exhaustive_on_gpu((97, 129, 193), (193, 127, 95), (129, 511, 63), (33, 1025, 65)),
        *exhaustive((1031, 2050, 1153), (130, 20_001, 70), (20_001, 3, 130)),
    ],
    ids=str,
)
def test_products_are_right_with_either_side_transposed(glm, rng, sizes):
    m, k, n = sizes
    for a in (uniform(rng, m, k), Transposed(uniform(rng, k, m))):
        for b in (uniform(rng, k, n), Transposed(uniform(rng, n, k))):
            program, result = one_step("multiply", [a, b])
            program.check_gradients(glm, rng, result)


def structured(program, rng, kind, n):
    """A matrix whose zeros or symmetry the daemon can know from the step that made it."""
    if kind == "full":
        return program.input(untidy_triangle(rng, n))
    if kind == "diagonal":
        return program.diag_matrix(program.input(positive(rng, n)))
    if kind == "symmetric":
        return program.crossprod(program.input(triangle(rng, n)))
    lower = program.cholesky_decompose(program.input(positive_definite(rng, n)))
    return program.transpose(lower) if kind == "upper" else lower


KINDS = ["full", "diagonal", "symmetric", "lower", "upper"]


@pytest.mark.parametrize("n", [9, *exhaustive_on_gpu(65, 193), *exhaustive(1031)])
@pytest.mark.parametrize("left", KINDS)
def test_products_of_triangles_and_diagonals_are_right(glm, rng, left, n):
    for right in KINDS:
        p = Program()
        product = p.multiply(structured(p, rng, left, n), structured(p, rng, right, n))
        p.check_gradients(glm, rng, product)


@pytest.mark.parametrize("n", [9, *exhaustive_on_gpu(97)])
@pytest.mark.parametrize("kind", KINDS[1:])
def test_structure_is_assumed_only_where_it_lasts(glm, rng, kind, n):
    uses = [
        lambda p, a, _: p.exp(a),
        lambda p, a, _: p.square(a),
        lambda p, a, _: p.add(a, 0.5),
        lambda p, a, _: p.subtract(0.5, a),
        lambda p, a, _: p.multiply(a, 0.5),
        lambda p, a, _: p.add(a, p.transpose(a)),
        lambda p, a, _: p.add_diag(a, 0.5),
        lambda p, a, _: p.crossprod(a),
        lambda p, a, _: p.tcrossprod(a),
        lambda p, a, _: p.mdivide_left_tri_low(a),
        lambda p, a, b: p.subtract(a, b),
        lambda p, a, b: p.elt_multiply(b, a),
        lambda p, a, b: p.mdivide_left_tri_low(a, b),
        lambda p, a, b: p.mdivide_left_tri_low(b, a),
        lambda p, a, b: p.mdivide_right_tri_low(a, b),
        lambda p, a, b: p.mdivide_right_tri_low(b, a),
    ]
    for use in uses:
        p = Program()
        a, b = structured(p, rng, kind, n), structured(p, rng, "full", n)
        p.check_gradients(glm, rng, p.multiply(use(p, a, b), b))


@pytest.mark.parametrize("kind", KINDS[1:])
def test_the_gradient_by_a_result_is_that_by_an_input_of_the_same_values(glm, rng, kind):
    p = Program()
    a = structured(p, rng, kind, 9)
    p.check_gradients(glm, rng, p.multiply(a, p.input(uniform(rng, 9, 5))), [a, *p.let])


@pytest.mark.parametrize("n", [9, 65])
def test_triangular_results_have_exact_zeros_above_the_diagonal(glm, rng, n):
    for op, position in zip([*TRIANGULAR, "multi_normal_cholesky_lpdf"], [1, 1, 2, 3], strict=True):
        program, result = one_step(op, next(FORMS[op](rng, n, 3)))
        reply = program.check_gradients(glm, rng, result)
        assert not np.triu(reply[f"d_x{position}"], 1).any()
        if op == "cholesky_decompose":
            assert not np.triu(reply[result], 1).any()


def test_one_value_may_be_several_arguments(glm, rng):
    for op in ["add", "subtract", "elt_multiply", "multiply", *TRIANGULAR[1:]]:
        p = Program({"a": untidy_triangle(rng, 33)})
        p.check_gradients(glm, rng, p.apply(op, "a", "a"))
    for op in COVARIANCES:
        p = Program({"x": uniform(rng, 9, 2), "scale": 1.3})
        p.check_gradients(glm, rng, p.apply(op, "x", "x", "scale", "scale"))


def test_views_of_views_are_right(glm, rng):
    views = [
        lambda p: p.transpose(p.transpose("a")),
        lambda p: p.diagonal(p.transpose("a")),
        lambda p: p.transpose(p.diagonal("a")),
        lambda p: p.rep_matrix(p.diagonal("a"), 11),
        lambda p: p.rep_matrix(p.transpose(p.diagonal("a")), 11),
        lambda p: p.transpose(p.rep_matrix("v", 11)),
        lambda p: p.diagonal(p.rep_matrix("v", 11)),
        lambda p: p.diagonal(p.rep_matrix(p.transpose("v"), 11)),
        lambda p: p.diagonal(p.rep_matrix("c", 9, 11)),
        lambda p: p.diagonal(p.diag_matrix("v")),
        lambda p: p.diag_matrix(p.rep_vector("c", 9)),
        lambda p: p.rep_matrix(p.rep_vector(p.sum("v"), 9), 11),
    ]
    for view in views:
        p = Program({"a": uniform(rng, 17, 9), "v": uniform(rng, 13), "c": 0.7})
        value = view(p)
        p.check_gradients(glm, rng, value)
        p.check_gradients(glm, rng, p.multiply(p.transpose(value), value))


@pytest.mark.parametrize("dimension", [0, 256, 257, 600])
def test_points_may_have_any_dimension(glm, rng, dimension):
    points = [uniform(rng, 9, dimension), Transposed(uniform(rng, dimension, 5))]
    program, result = one_step("gp_exp_quad_cov", [*points, 1.3, 15 + positive(rng, dimension)])
    program.check_gradients(glm, rng, result)


@pytest.mark.parametrize("op", COVARIANCES)
def test_equal_and_distant_points_have_finite_gradients(glm, rng, op):
    p = Program({"x": np.array([[0, 1], [0, 1], [1, 1], [1e6, 0.0]]), "sigma": 1.3, "length": 0.7})
    covariance = p.apply(op, "x", "sigma", "length")
    adjoint = uniform(rng, 4, 4)
    reply = p.run(glm, [covariance], grad={"of": covariance, "adjoint": adjoint, "wrt": [*p.let]})
    assert_close(reply[covariance], p[covariance], op)
    for name in p.let:
        assert_close(reply[f"d_{name}"], p.gradients(covariance, adjoint)[name], f"d_{name}")


@pytest.mark.parametrize("n", [33, 65, *exhaustive_on_gpu(129, 257), *exhaustive(1000, 2100)])
def test_a_covariance_with_a_jitter_of_1e_10_is_factored_as_lapack_does(glm, rng, n):
    for points, length in [
        (np.linspace(0, 1, n), 1),
        (uniform(rng, n, 2), 2),
        (uniform(rng, n), 0.1),
    ]:
        p = Program({"x": points})
        jittered = p.add_diag(p.gp_exp_quad_cov("x", 1, length), 1e-10)
        name = p.cholesky_decompose(jittered)
        factor = p.run(glm, [name])[name]
        # The factor is ill-conditioned, but a stable method reproduces the matrix.
        assert abs(factor @ factor.T - p[jittered]).max() <= 4 * n * np.finfo(float).eps


@pytest.mark.parametrize("n", [33, *exhaustive_on_gpu(257), *exhaustive(1100)])
@pytest.mark.parametrize("op", COVARIANCES)
def test_a_marginal_likelihood_has_the_right_gradient(glm, rng, op, n):
    data = {"x": 3 * uniform(rng, n, 2), "y": uniform(rng, n)}
    p = Program(data | {"alpha": 1.2, "rho": 0.8, "sigma": 0.5})
    covariance = p.add_diag(p.apply(op, "x", "alpha", "rho"), p.square("sigma"))
    lp = p.multi_normal_cholesky_lpdf("y", 0, p.cholesky_decompose(covariance))
    p.check_gradients(glm, rng, lp, ["alpha", "rho", "sigma"])
    p.check_gradients(glm, rng, lp, ["x", "y", "rho"])


def random_graph(rng, sizes, count):
    """A program in which values are used many times, and a number that depends on all of them."""
    p = Program()
    shapes = [(), *((n,) for n in sizes), *itertools.product(sizes, sizes)]
    pool = [p.input(uniform(rng, *shape)) for shape in shapes]

    def choose(options):
        return options[rng.integers(len(options))]

    def pick(*shape):
        return choose([name for name in pool if p[name].shape == shape][-3:])

    def factor(n):
        gram = p.tcrossprod(pick(n, choose(sizes)))
        return p.cholesky_decompose(p.add_diag(gram, 1 + float(p[gram].trace())))

    def grow(m, k, n):
        a = pick(*choose([(m, n), (m, n), (m,)]))
        pairwise, smooth = choose(["add", "subtract", "elt_multiply"]), choose([*COVARIANCES][:3])
        ways = [
            lambda: p.apply(pairwise, a, pick(*p[a].shape)),
            lambda: p.apply(pairwise, a, a),
            lambda: p.apply(pairwise, pick(), a),
            lambda: p.multiply(pick(m, k), pick(k, n)),
            lambda: p.multiply(p.transpose(pick(k, m)), pick(k)),
            lambda: p.multiply(p.transpose(pick(k)), pick(k)),
            lambda: p.apply(choose(["crossprod", "tcrossprod", "diagonal"]), pick(m, n)),
            lambda: p.transpose(pick(m, n)),
            lambda: p.diag_matrix(pick(m)),
            lambda: p.add_diag(pick(m, n), choose([pick(), pick(min(m, n))])),
            lambda: p.rep_vector(pick(), m),
            lambda: p.rep_matrix(choose([pick(m), p.transpose(pick(m))]), n),
            lambda: p.apply(choose(["sum", "square", "exp"]), a),
            lambda: p.log(p.add(p.square(a), 1)),
            lambda: factor(m),
            lambda: p.mdivide_left_tri_low(factor(m), a),
            lambda: p.mdivide_right_tri_low(pick(m, n), factor(n)),
            lambda: p.multi_normal_cholesky_lpdf(pick(m), pick(), factor(m)),
            lambda: p.apply(smooth, pick(m), pick(n), p.exp(pick()), 1.5),
        ]
        name = choose(ways)()
        largest = float(abs(p[name]).max())
        return p.multiply(name, 1 / largest) if largest > 2 else name

    for _ in range(count):
        pool.append(grow(choose(sizes), choose(sizes), choose(sizes)))
    used = {arg for each in p.steps for arg in each["args"]}
    total = pool[0]
    for name in pool:
        if name not in used:
            weights = p.input(uniform(rng, *p[name].shape))
            total = p.add(total, p.sum(p.elt_multiply(name, weights)))
    return p, pool[: len(shapes)], pool[len(shapes) :], total


def check_random_graph(client, seed, sizes, count):
    rng = np.random.default_rng(seed)
    p, inputs, results, total = random_graph(rng, sizes, count)
    p.check_values(client, *results)
    p.check_values(client, total)
    p.check_gradients(client, rng, total, inputs)
    grad = {"of": total, "wrt": inputs}
    first, *others = (bits(p.run(client, [total, results[-1]], grad=grad)) for _ in range(3))
    assert all(other == first for other in others), f"the bits of {p} vary"


@pytest.mark.parametrize("seed", [*range(12), *exhaustive(*range(12, 100))])
def test_random_graphs_are_right_and_repeat_their_bits(glm, seed):
    check_random_graph(glm, seed, (5, 11), 25)


@pytest.mark.exhaustive("gpu")
@pytest.mark.parametrize("seed", [*range(4), *exhaustive(*range(4, 30))])
def test_random_graphs_on_several_queues_are_right_and_repeat_their_bits(glm, seed):
    check_random_graph(glm, seed, (256, 259) if seed % 2 else (33, 257), 14)


def soil_memory(client, rows):
    """Leaves NaNs in memory that has just been freed, both stored and temporary."""
    client.call("matrix.evict", name=client.put("soil", np.full((rows + 8, 3), np.nan)))
    steps = [step("nan", "log", -np.ones((rows + 8, 3))), step("more", "exp", "nan")]
    client.refusal("domain", "run", steps=steps, keep=["nan", "more"])


@pytest.mark.parametrize("rows", [3, 8, 61, *exhaustive_on_gpu(21_851)])
def test_a_kept_result_is_as_good_an_x_as_an_upload(glm, rng, rows):
    makers = [
        lambda _: "a",
        lambda p: p.exp("a"),
        lambda p: p.log("a"),
        lambda p: p.subtract(1, "a"),
        lambda p: p.add_diag("a", 1),
        lambda p: p.multiply("a", "L"),
        lambda p: p.mdivide_right_tri_low("a", "L"),
        lambda p: p.transpose("wide"),
        lambda p: p.transpose(p.mdivide_left_tri_low("L", "wide")),
        lambda p: p.rep_matrix(0.5, rows, 3),
        lambda p: p.rep_matrix(p.transpose(p.diagonal("L")), rows),
        lambda p: p.gp_matern32_cov("a", "L", 1, 1),
    ]
    case = simulate(BERNOULLI, rng, rows, 3)
    let = {"a": positive(rng, rows, 3), "wide": uniform(rng, 3, rows), "L": triangle(rng, 3)}
    for make in makers:
        p = Program(let)
        kept = make(p)
        soil_memory(glm, rows)
        glm.call("run", **request(p.steps, let=let, keep=[kept]))
        values = glm.get(kept)
        assert_close(values, p[kept], str(p))

        case = case.solved(x=values)
        of_kept = case.bind(glm, x=kept)
        case.check_grad(glm, of_kept["model"])
        glm.call("matrix.evict", name=kept, force=True)
        assert case.bind(glm, x=glm.put("upload", values))["digest"] == of_kept["digest"], str(p)
        glm.call("matrix.evict", name="upload", force=True)
