"""Every function that a definition may call, against mpmath and at the edges of its domain."""

import functools
import os
import re
from math import inf, log, nan, pi

import numpy as np
import pytest

from reference.functions import FUNCTIONS, INNER_FUNCTIONS, value_and_slopes
from support.definitions import Menu
from support.programs import ROOT

pytestmark = [pytest.mark.slow, pytest.mark.long]

ROWS = int(os.environ.get("CLMATH_TAIL_ROWS", "60"))
RTOL, UNDERFLOW, OVERFLOW = 1e-12, 1e-300, 1e300
EVERY_FUNCTION = FUNCTIONS | INNER_FUNCTIONS

# Where a formula might fail, and chance would seldom lead. Values and slopes are checked.
CORNERS = {
    "a ^ b": [(1e-310, 0.5), (1, 1e15)],
    "a ^ 2": [(-3,), (0,)],
    "a ^ -3": [(-2,)],
    "hypot(a, b)": [(3e299, 4e299)],
    "log(a)": [(1,)],
    "logit(a)": [(0.5,), (0.5 + 2**-53,), (0.50499,), (0.50501,)],
    "log_sum_exp(a, b)": [(1e15, 1e15), (0, -700), (-1e300, 2)],
    "log_diff_exp(a, b)": [(0, -600)],
    "std_normal_lcdf(a)": [(-1e5,), (0,), (30,)],
    "inv_Phi(a)": [(0.5,), (1e-300,), (1 - 2**-53,)],
    "lgamma(a)": [(x,) for x in (1, 2, 0.75, 1.25, 1.75, 2.25, 1e-299, -1e15 - 0.5)],
    "lbeta(a, b)": [(1e15, 1e15), (1e15, 0.5), (1e299, 1e299), (1e-299, 1e-299)],
    "log_rising_factorial(a, b)": [(1e15, 1), (1e278, 1e-210), (0.5, 0), (5, -4.5)],
    "lchoose(a, b)": [(1e15, 1), (1e15, 5e14 + 1), (7, 0), (7, 7), (3, -0.5), (3, 3.5)],
}

# Arguments, then the value, as in C or Stan.
EDGES = {
    "a ^ b": [
        *[(0, 2, 0), (0, 0.5, 0), (0, 0, 1), (0, -1, inf), (nan, 0, 1), (1, nan, 1), (-1, inf, 1)],
        *[(-2, 3, -8), (-2, 5, -32), (-2, -2, 0.25), (-1, 1e15 + 1, -1), (-2, 0.5, nan)],
        *[(-inf, 5, -inf), (-inf, 0.5, inf), (inf, -1, 0), (0.5, inf, 0), (-2, inf, inf)],
        *[(nan, 2.5, nan), (2, nan, nan)],
    ],
    "a ^ b - c": [(10, 5, 1e5, 0), (-3, 27, -(3**27), 0), (2, 43, 2**43, 0)],
    "is_certain(a)": [(0, 1), (1, 1), (0.5, 0)],
    "binomial_lpmf(0 | y - 3, a)": [(0, nan)],
    "exponential_log(a | b)": [(-1, 0, nan), (0, 0, 0)],
    "hurdle_lognormal_id(0 | a, b, c)": [
        *[(0, 1, 1, 0), (0, 1, 0, -inf), (0, 1, 1.5, nan), (0, 1, -0.5, nan), (0, -1, 0.5, nan)]
    ],
    "fmin(a, b)": [(nan, 1, 1), (1, nan, 1), (-inf, 1, -inf)],
    "fmax(a, b)": [(nan, 1, 1), (1, nan, 1), (inf, 1, inf)],
    "fdim(a, b)": [(nan, 1, nan), (inf, inf, 0)],
    "round(a)": [(2.5, 3), (-0.5, -1), (0.49999999999999994, 0)],
    "is_whole(a)": [
        *[(0, 1), (-3, 1), (1e-300, 0), (1 - 2**-53, 0), (2**52 - 0.5, 0), (2**52 + 1, 1)],
        *[(1e300, 1), (nan, 0)],
    ],
    "step(a)": [(0, 1), (-1e-300, 0)],
    "is_inf(a) + 2 * is_nan(a)": [(1, 0), (inf, 1), (-inf, 1), (nan, 2)],
    "(a < b) + 2 * (a <= b) + 4 * (a > b) + 8 * (a >= b) + 16 * (a == b) + 32 * (a != b)": [
        *[(1, 2, 35), (2, 2, 26), (3, 2, 44), (nan, 2, 32)]
    ],
    "(a && b) + 2 * (a || b) + 4 * !a": [(0, 0, 4), (0, 0.5, 6), (-3, 0, 2), (0.5, -2, 3)],
    "sqrt(a)": [(-1, nan), (inf, inf)],
    "hypot(a, b)": [(0, 0, 0), (inf, nan, inf), (1, nan, nan), (3e-310, -4e-310, 5e-310)],
    "exp(a)": [(-inf, 0), (-746, 0), (-745, 5e-324), (710, inf), (inf, inf), (nan, nan)],
    "expm1(a)": [(-inf, -1), (0, 0), (inf, inf), (nan, nan)],
    "log(a)": [(0, -inf), (-1, nan), (inf, inf), (-inf, nan), (nan, nan)],
    "log1p(a)": [(-1, -inf), (-2, nan), (0, 0), (inf, inf), (nan, nan)],
    "lmultiply(a, b)": [(0, 0, 0), (1, 0, -inf), (0, -1, nan)],
    "log1p_exp(a)": [(-inf, 0), (1e300, 1e300), (inf, inf), (nan, nan)],
    "log1m_exp(a)": [(-inf, 0), (0, -inf), (1e-300, nan), (inf, nan), (nan, nan)],
    "log_sum_exp(a, b)": [
        *[(-inf, -inf, -inf), (-inf, 2, 2), (2, -inf, 2), (inf, inf, inf), (inf, -inf, inf)],
        *[(nan, 1, nan), (1, nan, nan)],
    ],
    "log_diff_exp(a, b)": [
        *[(1, 1, -inf), (-inf, -inf, -inf), (1, -inf, 1), (inf, 1, inf), (inf, inf, nan)],
        *[(1, 2, nan), (-inf, 2, nan)],
    ],
    "log_mix(a, b, c)": [(0, -1, -2, -2), (1, -1, -2, -1), (1.5, -1, -2, nan)],
    "logit(a)": [(0, -inf), (0.5, 0), (1, inf), (1.5, nan), (-1, nan)],
    "inv_logit(a)": [(-inf, 0), (0, 0.5), (inf, 1), (nan, nan)],
    "log_inv_logit(a)": [(-inf, -inf), (inf, 0), (nan, nan)],
    "log_inv_logit_diff(a, b)": [(inf, -inf, 0), (0, -inf, -log(2)), (1, 1, -inf), (0, 1, nan)],
    "inv_cloglog(a)": [(-inf, 0), (800, 1), (inf, 1)],
    "tanh(a)": [(-inf, -1), (0, 0), (inf, 1), (nan, nan)],
    "atan2(a, b)": [(0, -1, pi)],
    "Phi(a)": [(-inf, 0), (inf, 1), (nan, nan)],
    "inv_Phi(a)": [(0, -inf), (1, inf), (-0.1, nan), (1.1, nan), (nan, nan)],
    "std_normal_lcdf(a)": [(-inf, -inf), (-1e200, -inf), (1e200, 0), (inf, 0), (nan, nan)],
    "normal_lcdf(a | b, c)": [(inf, 0, 1, 0), (1, 0, 0, nan), (1, 0, -1, nan)],
    "lgamma(a)": [(0, inf), (-3, inf), (-1e20, inf), (inf, inf), (-inf, inf), (nan, nan)],
    "digamma(a)": [(0, nan), (-3, nan), (inf, inf), (-inf, nan), (nan, nan)],
    "stirling_rest(a)": [(0, inf), (-1, nan)],
    "lbeta(a, b)": [(0, 2, inf), (2, inf, -inf), (inf, inf, -inf), (-1, 2, nan), (2, nan, nan)],
    "log_rising_factorial(a, b)": [(2, -2, inf), (0, 1, -inf), (-1, 3, nan), (2, -3, nan)],
    "lchoose(a, b)": [(0, 0, 0), (3, 4, -inf), (3, -1, -inf), (3, 5, nan), (-2, 0, nan)],
}

# Arguments, then the value and the slopes.
EDGES_WITH_SLOPES = {
    "a ^ b": [(0, 2, 0, 0, 0), (0, 1, 0, 1, 0), (0, 2.5, 0, 0, 0)],
    "fabs(a)": [(0, 0, 0)],
    "hypot(a, b)": [(0, 0, 0, 0, 0)],
    "lmultiply(a, b)": [(0, 0, 0, 0, 0)],
    "log_sum_exp(a, b)": [(2, -inf, 2, 1, 0)],
    "log_sum_exp(log_sum_exp(log(a), log(a)), b)": [(0, 2, 2, 0, 1)],
    "log_diff_exp(a, b)": [(2, -inf, 2, 1, 0)],
    "inv_cloglog(a)": [(800, 1, 0)],
    "log_mix(a, b, c)": [(0, -1, 0, 0, np.expm1(-1), 0, 1), (1, -1, 0, -1, -np.expm1(1), 1, 0)],
    "log_mix(1 - exp(-a), -1, 0)": [(40, -1, -np.expm1(1) * np.exp(-40))],
    "zero_inflated_poisson_log(0 | 0, a)": [(0, -1, np.expm1(1)), (1, 0, -np.expm1(-1))],
    "log_mix(fmin(a, 1), b, 0)": [(2, -1, -1, 0, 1)],
    "log_mix(inv_logit(a), b, 0)": [(800, -900, -800, -1, np.exp(-100))],
    "binomial_lpmf(0 | 3, a) + binomial_lpmf(3 | 3, b)": [(0, 1, 0, -3, 3)],
    # As they are written, these would overflow or round to log(0).
    "log(1 + exp(a)) + log1p(exp(b))": [(800, 900, 1700, 1, 1)],
    "log(1 - 1 / (1 + exp(-a)))": [(800, -800, -1)],
    "log(exp(a) / (exp(a) + 1))": [(800, 0, 0), (-800, -800, 1)],
    "log(Phi(a)) + log1m(Phi(b))": [
        (-40, 40, 2 * -804.608442013754, 40.0249688472073, -40.0249688472073)
    ],
    # A branch that is not taken leaves no trace.
    "a > 0 ? sqrt(a) * log(a) : b * a": [(-1, 3, -3, 3, -1), (0, 3, 0, 3, 0)],
    "b * (a == 0 ? 1 : expm1(a) / a)": [(0, 3, 3, 0, 1)],
    "a < 700 ? log(2 + exp(a)) * b : a * b": [(800, 2, 1600, 2, 800)],
    "fmin(exp(exp(a)), b) + (sqrt(-a) > 0)": [(10, 2, 2, 0, 1)],
}

MENU = Menu([*EVERY_FUNCTION, *EDGES, *EDGES_WITH_SLOPES])


@functools.cache
def solved(expression):
    function = EVERY_FUNCTION[expression]
    rng = np.random.default_rng(list(expression.encode()))
    points = np.array([*CORNERS.get(expression, []), *(function.draw(rng) for _ in range(ROWS))])
    exact = np.array([value_and_slopes(function.exact, point) for point in points])
    is_in_range = np.all(abs(exact) <= OVERFLOW, axis=1)
    assert is_in_range.mean() > 0.7
    return points[is_in_range], exact[is_in_range]


def mistakes(expression, points, got, exact, atol=0):
    is_right = np.isclose(got, exact, rtol=RTOL, atol=atol, equal_nan=True).all(axis=1)
    return [
        f"{expression} at {points[i].tolist()} is {got[i].tolist()}, not {exact[i].tolist()}"
        for i in np.flatnonzero(~is_right)
    ]


def test_values_and_slopes_keep_their_relative_accuracy(optimised):
    wrong = []
    for expression in EVERY_FUNCTION:
        points, exact = solved(expression)
        wrong += mistakes(
            expression, points, MENU.at(optimised, expression, points), exact, UNDERFLOW
        )
    assert not wrong, "\n".join(wrong[:20])


def test_the_edges_of_each_domain_give_stans_values(optimised):
    wrong = []
    for expression, rows in EDGES.items():
        points, exact = np.hsplit(np.array(rows, float), [-1])
        got = MENU.at(optimised, expression, points, is_fixed=True)[:, :1]
        wrong += mistakes(expression, points, got, exact)
    assert not wrong, "\n".join(wrong)


def test_functions_of_data_alone_are_as_right(client):
    menu, wrong = Menu([*EVERY_FUNCTION, *EDGES], of_data=True), []
    cases = [(it, solved(it)[0], solved(it)[1][:, :1], UNDERFLOW) for it in EVERY_FUNCTION]
    cases += [(it, *np.hsplit(np.array(rows, float), [-1]), 0) for it, rows in EDGES.items()]
    for expression, points, exact, atol in cases:
        got = menu.at(client, expression, points)[:, :1]
        wrong += mistakes(expression, points, got, exact, atol)
    assert not wrong, "\n".join(wrong[:20])


def test_what_does_not_reach_a_value_does_not_spoil_its_slopes(optimised):
    wrong = []
    for expression, rows in EDGES_WITH_SLOPES.items():
        points, exact = np.hsplit(np.array(rows, float), [len(rows[0]) // 2])
        wrong += mistakes(expression, points, MENU.at(optimised, expression, points), exact)
    assert not wrong, "\n".join(wrong)


@pytest.mark.tools
def test_no_function_of_the_daemons_table_is_left_out():
    """Those that serve only in slopes are checked through those."""
    table = (ROOT / "daemon/family/functions.inc").read_text()
    rows = re.findall(r'^FUNCTION\("(\w+)",(.*)', table, re.MULTILINE)
    names = {name for name, rest in rows if "ONLY_IN_SLOPES" not in rest}
    assert "lgamma" in names
    assert names - set(re.findall(r"(\w+)\(", MENU.definition)) == set()
