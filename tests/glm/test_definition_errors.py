"""Definitions that are refused. Nothing here is compiled."""

import pytest

from support.text import assert_mentions


def refusal(client, code, text):
    """Every way in says the same."""
    family = {"definition": text}
    message = client.refusal(code, "glm.families", family=family)
    assert client.refusal(code, "glm.bind", family=family, x=[[1]], y=[1]) == message
    assert client.refusal(code, "glm.eval", family=family, x=[[1]], y=[1], beta=[1]) == message
    assert "definition" in message
    return message


def describe(client, text):
    return client.call("glm.families", family={"definition": text})["families"][0]


def cases(names, *rows):
    return pytest.mark.parametrize(names, rows, ids=[ascii(row[0][:24]) for row in rows])


@cases(
    ("text", "facts"),
    ("lp = eta +", ["line 1", "end", "a name"]),
    ("r = y - eta\r\nlp = (r * r\r\nz = 1", ["line 3, character 1", "')'"]),
    ("\ufeff# é\n`é` = y eta", ["line 2, character 9", "operator"]),
    ("lp = y > 0 ? eta", ["end", "':'"]),
    ("lp = eta\n  - y", ["line 2, character 3", "continue"]),
    ("lp = eta \N{MINUS SIGN} 1", ["character 10", "ASCII"]),
    ("lp = 2eta", ["character 6", "not a number"]),
    ("lp = eta ** 2", ["character 11", "^"]),
    ("lp = eta ./ y", ["character 10", "divide"]),
    ("lp = eta /* why */", ["character 11", "comment"]),
    ("lp = eta\nlp += y", ["line 2", "once"]),
    ("y ~ normal(eta, 1)", ["character 3", "lp ="]),
    ("target += eta", ["lp ="]),
    ("if (y) lp = eta", ["character 8", "? a : b"]),
    ("return eta", ["NAME ="]),
    ("real f(real x) {", ["character 7", "without types"]),
    ("int half = 7 / 2", ["floor"]),
    ("lp <- eta", ["character 1", "NAME ="]),
    ("lp = 0 < y < 1 ? eta : 0", ["character 12", "&&"]),
    ("lp = [1, 2] * eta", ["character 6", "no vectors"]),
    ("lp = eta'", ["character 9", "no vectors"]),
    ("f(a, a) = a\nlp = f(y, eta)", ["character 6", "two arguments"]),
    ("lp = eta\0", ["NUL", "byte 9"]),
)
def test_what_does_not_parse_is_pointed_at(client, text, facts):
    assert_mentions(refusal(client, "invalid", text), *facts)


@cases(
    ("text", "facts"),
    ("real sigma\nlp = eta / sigam", ["line 2, character 12", "nearest is sigma"]),
    ("f(width) = widht\nlp = f(eta)", ["line 1, character 12", "nearest is width"]),
    ("lp = eta * s\nreal s", ["character 12", "above"]),
    ("lp = lgama(eta)", ["character 6", "nearest is lgamma"]),
    ("lp = log1pexp(eta)", ["nearest is log1p_exp"]),
    ("lp = poison_log(y | eta)", ["nearest is poisson_log"]),
    ("kink(a) = a\nlp = knik(eta)", ["nearest is kink"]),
    ("f(a) = f(a)\nlp = f(eta)", ["line 1, character 8", "above"]),
    ("lp = pi * eta", ["pi(...)"]),
    ("lp = y(1 - eta)", ["character 6", "needs *"]),
    ("lp = log(eta, 2)", ["log takes 1 argument", "has 2"]),
    ("lp = normal_id(y | eta)", ["normal_id takes 3 arguments"]),
    ("lp = categorical_logit(y | eta)", ["classes"]),
    ("lp = poisson_log(eta | y)", ["poisson_log", "data"]),
    ("lp = eta; lp = y", ["character 11", "already"]),
    ("", ["no lp"]),
    ("logp = -square(y - eta)", ["no lp"]),
    ("lp(a) = a", ["no lp"]),
    ("real a, b\nlp = eta * a", ["character 9", "does not depend"]),
    ("real a\nz = a\nlp = 1 ? eta : z", ["character 6", "does not depend"]),
)
def test_what_has_no_meaning_is_named(client, text, facts):
    assert_mentions(refusal(client, "invalid", text), *facts)


@cases(
    ("line", "facts"),
    ("int k", ["real"]),
    ("data tau", ["character 6", "data real"]),
    ("vector[2] v", ["no vectors"]),
    ("vector[2] v = 1", ["no vectors"]),
    ("real<lower=1, upper=1> a", ["no value"]),
    ("data int<lower=0.2, upper=0.8> a", ["no value"]),
    ("real<lower=y> a", ["character 12", "a bound is a number"]),
    ("real<lower=0/0> a", ["a bound is a number"]),
    ("real<lower=0> a = 1", ["not computed"]),
    ("real a, a", ["character 9", "already"]),
    ("real y", ["as data"]),
    ("data real y, y", ["once"]),
    ("y = 1", ["gives y"]),
    ("eta = 1", ["gives y and eta"]),
    ("real eta", ["gives y and eta"]),
    *[
        (f"real {name}", ["choose another"])
        for name in ("lp", "x", "beta", "sd", "a_beta", "a__", "draw")
    ],
    ("data real weights", ["choose another"]),
    *[(f"real {name}", ["letters"]) for name in ("`a b`", "`é`", "`1a`", "_a", "a" * 33)],
    ("`#a` = 1", ["#"]),
)
def test_a_bad_declaration_is_refused(client, line, facts):
    assert_mentions(refusal(client, "invalid", f"{line}\nlp = eta"), "line 1", *facts)


def test_a_definition_in_the_place_of_a_name_is_shown_its_own(client):
    message = client.refusal("invalid", "glm.families", family="real a\nlp = a * eta")
    assert '{"definition": TEXT}' in message


def test_data_may_not_have_the_name_of_a_predictors_block(client):
    family = {"definition": "real a; data real a_beta; lp = a * a_beta * eta"}
    request = {"family": family, "x": [1], "y": 1, "a_beta": 1, "predictors": [{"name": "a"}]}
    assert_mentions(client.refusal("invalid", "glm.bind", **request), "a_beta", "choose another")


def test_words_of_opencl_and_of_the_language_serve_as_names(client):
    names = ["kernel", "double", "v2", "row", "INLINE", "exp", "lower", "data", "a" * 32]
    text = f"real {', '.join(names)}\n`*/ }}; #include <x>` = eta\n"
    family = describe(client, f"{text}lp = exp(`*/ }}; #include <x>`) + {' * '.join(names)}")
    assert [parameter["name"] for parameter in family["parameters"]] == names


def lines(pattern, count):
    return "".join(pattern.format(i=i + 1, before=i) + "\n" for i in range(count))


def total(pattern, count):
    return "lp = eta" + "".join("+" + pattern.format(i=i + 2) for i in range(count))


def tower(first, pattern):
    return lambda n: f"f0(a) = {first}\n{lines(pattern, n)}lp = f{n}(eta)"


def with_arguments(n):
    return f"f({', '.join(f'a{i}' for i in range(n))}) = 1\nlp = eta"


# How to make one of some size; a size that is taken; one that is not; and the limit that it meets.
LIMITS = {
    "bytes": (lambda n: "lp = eta".ljust(n), 16384, 16385, 16384),
    "brackets": (lambda n: f"lp = {'(' * n}eta{')' * n}", 63, 64, 64),
    "names": (lambda n: lines("a{i} = 1", n) + "lp = eta", 497, 498, 500),
    "arguments": (with_arguments, 32, 33, 32),
    "columns": (lambda n: lines("data real a{i}", n) + "lp = eta", 31, 32, 32),
    "nodes": (lambda n: total("{i}", n), 1900, 2100, 4000),
    "cost": (lambda n: total("lgamma(eta+{i})", n), 10, 200, "instructions"),
    "calls": (tower("a", "f{i}(a) = f{before}(a)"), 31, 32, 32),
    "doubling calls": (tower("a", "f{i}(a) = f{before}(a) + f{before}(a)"), 8, 31, "steps"),
    "doubling nodes": (tower("a * a + 1", "f{i}(a) = f{before}(f{before}(a))"), 5, 31, "nodes"),
}


@pytest.mark.parametrize(("make", "within", "beyond", "limit"), LIMITS.values(), ids=LIMITS)
def test_each_limit_is_named(client, make, within, beyond, limit):
    assert describe(client, make(within))["name"] == "definition"
    assert_mentions(refusal(client, "limit", make(beyond)), limit)
