"""Seeded random expressions, against differences in mpmath.

They share parts, have only the brackets that precedence needs, and are often undefined in a branch
that is not taken. The parameters are constants, so their work is done once a chain.
"""

import functools
import operator
import os
from typing import NamedTuple

import numpy as np
import pytest
from mpmath import mp

from reference.exact import log_logistic, logistic
from reference.functions import differences, log_beta, log_gamma, log_normal_chance, log_sum
from support.definitions import Menu

pytestmark = [pytest.mark.slow, pytest.mark.exhaustive("gpu")]

SEED = int(os.environ.get("CLMATH_EXPRESSION_SEED", "0"))
EXPRESSIONS, POINTS, DEPTH = 40, 6, 5
CHOICE, EITHER, BOTH, COMPARISON, SUM, PRODUCT, UNARY, POWER, ATOM = range(9)
LARGEST = 1e3  # of a part, so that rounding errors stay small


class Unsuitable(Exception):
    """The expression is undefined at this point, or too large."""


class Expression(NamedTuple):
    text: str
    level: int
    value: object  # of y, a, b and c

    def within(self, level):
        return self.text if self.level >= level else f"({self.text})"


def of_positives(function):
    return lambda *x: function(*x) if min(x) > 0 else mp.nan


SIGNS = {
    "+": (SUM, operator.add),
    "-": (SUM, operator.sub),
    "*": (PRODUCT, operator.mul),
    "/": (PRODUCT, lambda a, b: a / b if b else mp.nan),
}
CALLS = {
    "exp({})": mp.exp,
    "expm1({})": mp.expm1,
    "log({})": of_positives(mp.log),
    "log1m({})": lambda x: of_positives(mp.log)(1 - x),
    "sqrt({})": of_positives(mp.sqrt),
    "square({})": lambda x: x * x,
    "fabs({})": abs,
    "tanh({})": mp.tanh,
    "inv_logit({})": logistic,
    "log1p_exp({})": lambda x: -log_logistic(-x),
    "lgamma({})": of_positives(log_gamma),
    "std_normal_lcdf({})": log_normal_chance,
    "log_sum_exp({}, {})": log_sum,
    "hypot({}, {})": mp.hypot,
    "fmax({}, {})": max,
    "pow({}, {})": of_positives(mp.power),
    "lbeta({}, 2)": of_positives(lambda x: log_beta(x, 2)),
    # The daemon rewrites these.
    "log(exp({}))": lambda x: x,
    "log(inv_logit({}))": log_logistic,
    "log(1 - inv_logit({}))": lambda x: log_logistic(-x),
    "log1m(inv_logit({}))": lambda x: log_logistic(-x),
    "log(1 + exp({}))": lambda x: -log_logistic(-x),
    "(1 / (1 + exp(-({}))))": logistic,
    "log(Phi({}))": log_normal_chance,
}


def applied(text, level, function, *parts):
    def value(*point):
        result = function(*(part.value(*point) for part in parts))
        if not abs(result) < LARGEST:
            raise Unsuitable
        return result

    return Expression(text, level, value)


def infix(left, sign, right, level, function):
    text = f"{left.within(level)} {sign} {right.within(level + 1)}"
    return applied(text, level, function, left, right)


def choice(condition, first, second):
    text = f"{condition.within(EITHER)} ? {first.text} : {second.text}"
    return Expression(
        text, CHOICE, lambda *at: (first if condition.value(*at) else second).value(*at)
    )


def number(value):
    return Expression(str(value), ATOM, lambda *point: mp.mpf(value))


class Writer:
    def __init__(self, rng):
        self.rng = rng
        self.lines = []
        self.names = [
            Expression(name, ATOM, lambda *point, i=i: point[i]) for i, name in enumerate("yabc")
        ]

    def pick(self, choices):
        return list(choices)[self.rng.integers(len(choices))]

    def any(self, depth):
        if depth == 0:
            return self.pick([*self.names[:4] * 2, *self.names[4:][-3:], self.number()])
        kinds = [self.sign] * 5 + [self.call] * 4 + [self.choice, self.guarded, self.power]
        return self.pick([*kinds, self.negation, self.named])(depth - 1)

    def number(self):
        return number(self.pick([0, 1, 2, 0.5, 1.7]))

    def part(self, depth):
        return self.any(self.rng.integers(depth // 2, depth + 1))

    def sign(self, depth):
        sign = self.pick(SIGNS)
        return infix(self.part(depth), sign, self.part(depth), *SIGNS[sign])

    def call(self, depth):
        form = self.pick(CALLS)
        parts = [self.part(depth) for _ in range(form.count("{}"))]
        return applied(form.format(*(part.text for part in parts)), ATOM, CALLS[form], *parts)

    def negation(self, depth):
        part = self.part(depth)
        return applied(f"-{part.within(UNARY)}", UNARY, operator.neg, part)

    def power(self, depth):
        part, n = self.part(depth), self.pick([2, 3, 5])
        return applied(f"{part.within(ATOM)} ^ {n}", POWER, lambda x: x**n, part)

    def named(self, depth):
        part = self.part(depth)
        self.lines.append(f"n{len(self.names)} = {part.text}")
        self.names.append(Expression(f"n{len(self.names)}", ATOM, part.value))
        return self.names[-1]

    def comparison(self, depth):
        sign, function = self.pick({"<": operator.lt, ">=": operator.ge}.items())
        return infix(self.part(depth), sign, number(0.3), COMPARISON, function)

    def choice(self, depth):
        first, second = self.comparison(depth // 2), self.comparison(0)
        both = infix(first, "&&", second, BOTH, operator.and_)
        either = infix(first, "||", second, EITHER, operator.or_)
        return choice(self.pick([first, both, either]), self.part(depth), self.part(depth))

    def guarded(self, depth):
        part, form = self.part(depth), self.pick(["log({})", "sqrt({})"])
        is_positive = infix(part, ">", number(0.1), COMPARISON, operator.gt)
        call = applied(form.format(part.text), ATOM, CALLS[form], part)
        return choice(is_positive, call, self.part(depth))


@functools.cache
def solved():
    """The menu, and for each of its expressions some points with the value and slopes there."""
    rng = np.random.default_rng(SEED)
    writer, cases = Writer(rng), {}
    while len(cases) < EXPRESSIONS:
        expression, found = writer.any(DEPTH), []
        for *point, y in rng.uniform(-2, 2, (POINTS, 4)):
            try:
                exact = differences(functools.partial(expression.value, mp.mpf(y)), point, 60)
                found.append((point, y, exact))
            except Unsuitable:
                continue
        if any(any(exact[1:]) for _, _, exact in found):
            cases[expression.text] = found
    return Menu(cases, before="\n".join(writer.lines)), cases


def test_random_expressions_have_the_right_values_and_slopes(optimised):
    menu, cases = solved()
    for text, found in cases.items():
        for (a, b, c), y, exact in found:
            got = np.hstack(menu.call(optimised, text, [a], b, c, y=[y]))
            np.testing.assert_allclose(
                got, exact, rtol=1e-10, atol=1e-12, err_msg=f"{text} at {a, b, c, y}"
            )
