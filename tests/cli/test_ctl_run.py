"""clmath-ctl's commands for linear algebra: run and program."""

import io
import json

import numpy as np
import pytest

from support.text import assert_fails, assert_mentions, output_of

A = np.array([[4.0, 1], [2, 3], [0, -1]])
K = A.T @ A
V = np.array([1.0, -2])


@pytest.fixture(autouse=True)
def resident(client):
    for name, value in {"A": A, "K": K, "v": V, "my v": 3 * V, "real": np.array([1, 2])}.items():
        client.put(name, value)


def values_in(text):
    return np.loadtxt(io.StringIO(text), delimiter=",")


def new_names(client):
    return set(client.names()) - {"A", "K", "v", "my v", "real"}


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("A", A),
        ("real * 2", [2, 4]),
        ("1 / 3", 1 / 3),
        ("A' * A - K / 4", 0.75 * K),
        ("(-v' * K * v)", -V @ K @ V),
        ("v * v''' .* K", np.outer(V, V) * K),
        ("1 - v - -2.*v + .5e+1 * `my v`", 1 + 16 * V),
        ("(1 - (v - 2)) .* v", (3 - V) * V),
        ("[[1, 2, 3], [4, -5, 6e-1],] * A", [[1, 2, 3], [4, -5, 0.6]] @ A),
        ("A * [1, -1]", A @ [1, -1]),
        ("sum([])", 0),
        ("n = 2; rep_vector(-1.5, n)", [-1.5, -1.5]),
        ("add(v, # why\n 1) + // more\n\n v;;", 2 * V + 1),
        ("multi_normal_cholesky_lpdf([0] | 0, [[1]])", -0.5 * np.log(2 * np.pi)),
    ],
)
def test_a_bare_expression_is_printed_as_csv(ctl, text, wanted):
    finished = ctl("run", text)
    assert finished.returncode == 0, finished.stderr
    np.testing.assert_allclose(values_in(finished.stdout), wanted, rtol=1e-14)


def test_named_results_are_stored_and_replaced_only_when_asked(ctl, client):
    lines = "L = cholesky_decompose(add_diag(K, 0.1))", "M = L; c = [1, 2]"
    assert_mentions(output_of(ctl("run", *lines)), "L", "M", "2 by 2", "vector of 2")
    assert new_names(client) == {"L", "M", "c"}
    np.testing.assert_allclose(client.get("M"), np.linalg.cholesky(K + 0.1 * np.eye(2)))
    assert_fails(ctl("run", "w = v; A = A + 1"), 1, "A", "--replace")
    assert "w" not in client.names()
    output_of(ctl("run", "A = A + 1; w = A * v", "--replace"))
    np.testing.assert_array_equal(client.get("w"), (A + 1) @ V)


def test_options_choose_what_is_stored_and_printed(ctl, client):
    lines = "s = 2; w = s * v; total = w' * w"
    assert output_of(ctl("run", lines, "--print", "w")) == "2\n-4\n"
    assert output_of(ctl("run", lines, "w'", "--print", "total")) == "total = 20\nw' =\n2,-4\n"
    assert output_of(ctl("run", lines, "--grad", "s,v")) == "total = 20\nd_s = 20\nd_v =\n8\n-16\n"
    assert_fails(ctl("run", lines, "w", "--grad", "s"), 1, "--grad", "vector of 2")
    assert new_names(client) == set()
    finished = ctl("run", lines, "--grad", "v", "--keep", "w,d_v")
    assert (finished.stdout, new_names(client)) == ("20\n", {"w", "d_v"})
    assert_mentions(finished.stderr, "w", "d_v")


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_lines_come_from_a_file_or_standard_input(ctl, tmp_path, ending):
    text = ending.join(["\ufeff# café", "", "sum(", "\tv) ", "sum(K) // the end"])
    path = tmp_path / "lines.txt"
    path.write_bytes(text.encode())
    for finished in ctl("run", "--file", path), ctl("run", input=text, encoding="utf-8"):
        assert output_of(finished) == "sum( v) = -1\nsum(K) = 51\n"
    path.write_bytes((text + ending + "sum(v]").encode())
    assert_fails(ctl("run", "--file", path), 1, path, "line 6", "character 6")
    assert_fails(ctl("run", path), 2, "--file")
    path.write_bytes(text.encode("utf-16"))
    assert_fails(ctl("run", "--file", path), 1, "UTF-8")


@pytest.mark.parametrize(
    ("text", "facts"),
    [
        ("", ["no line"]),
        ("B = A +", ["line 1", "end"]),
        ("B = add(A,, 1)", ["character 11", ", 1)"]),
        ("`é` = A A", ["character 9", "operator"]),
        ("B = (A\nC = A", ["line 2", "')'"]),
        ("B = A\n  - A", ["line 2", "continue"]),
        ("B = A\N{RIGHT SINGLE QUOTATION MARK}", ["character 6", "ASCII"]),
        ("B = `A", ["backquote"]),
        ("`#1` = A", ["#"]),
        ("x" * 256, [255]),
        ("A^2", ["square"]),
        ("ann/x", ["backquotes"]),
        ("A / 0", ["finite"]),
        ("2x", ["not a number"]),
        ("1e999", ["large"]),
        ("[1, v]", ["character 5", "number"]),
        ("[[1, 2], [3]]", ["character 10", "length 1", 2]),
        ("A * [1, 2]'", ["column"]),
        ("B = A; B = K", ["character 8", "already"]),
        ("B = v; v = 1", ["character 8", "before"]),
        ("real s = 1", ["type"]),
        ("real<lower=0> s", ["bounds"]),
        ("data real s", ["resident"]),
        ("int n", ["a real"]),
        ("B = A < 1", ["character 7", "definition", "'<'"]),
        ("B = A ? 1 : 2", ["character 7", "definition", "'?:'"]),
        ("f(a) = a", ["define a function"]),
        ("f()", ["arguments"]),
        ("vector[1.5] s", ["whole"]),
        ("f(1,1,1,1,1,1,1,1,1)", ["arguments"]),
        ("(-" * 30_000, [64]),
        ("A" + "'" * 5000, [4096]),
    ],
    ids=lambda text: ascii(text[:12]),
)
def test_a_mistake_in_the_lines_is_pointed_at(ctl, text, facts):
    assert_fails(ctl("run", text), 2, *facts)


def test_too_long_a_text_is_refused(ctl):
    assert_fails(ctl("run", input=" " * (4 << 20) + "A"), 1, "4.0 MiB")


@pytest.mark.parametrize(
    ("line", "facts"),
    [
        ("C = 1 + A * A", ["line 3", "multiply", "3 by 2"]),
        ("C = cholesky(K)", ["line 3", "cholesky_decompose"]),
        ("C = exp(\nlog(nothing))", ["line 4", "log", "nothing"]),
        ("C = cholesky_decompose(-K)", ["line 3", "positive definite"]),
        ("real s; s * A", ["s", "program"]),
    ],
)
def test_the_daemons_complaint_names_the_line(ctl, client, line, facts):
    message = assert_fails(ctl("run", "B = 2 * A + 1", "# nothing yet", line), 1, *facts)
    assert "step" not in message and "#" not in message
    assert new_names(client) == set()


LINES = "real s, t; vector[2] b", "matrix[2, 2] M", "r = A * M * b - t", "lp = s * r' * r"


def test_a_program_is_stored_with_its_parameters_and_gradient(ctl, client, tmp_path):
    text = output_of(ctl("program", "fit", *LINES, "--return", "r", "--stan-data", tmp_path / "d"))
    number = client.call("program.bind", name="fit")["program"]
    assert json.loads((tmp_path / "d").read_text()) == {"fit": number, "D": 8}
    assert_mentions(text, number, "b: a vector of 2", "d_M: a 2 by 2 matrix")
    assert output_of(ctl("program", "fit")) == text
    got = client.call("program.call", program=number, parameters={"s": 2, "t": 1, "b": V, "M": K})
    r = A @ K @ V - 1
    assert (got["lp"], got["d_s"], got["d_t"], *got["r"]) == (2 * r @ r, r @ r, -4 * r.sum(), *r)

    other = {"input": "real s\ns * v"}
    assert_fails(ctl("program", "fit", "--file", "-", **other), 1, "fit", "--replace")
    output_of(ctl("program", "fit", "--file", "-", "--replace", **other))
    assert client.call("program.bind", name="fit")["outputs"] == [{"name": "value", "shape": [2]}]


def test_a_bad_program_is_refused(ctl, client):
    assert_fails(ctl("program", "p", "vector[3] b", "sum(A * b)"), 1, "line 2", "vector of 3")
    assert_fails(ctl("program", "p"), 1, "p", "lines")
    assert_fails(ctl("program", "D", "sum(v)", "--stan-data", "-"), 2, "D")
    assert_fails(ctl("program", "p", "sum(v)", "--file", "-"), 2, "--file")
    assert client.call("program.list")["programs"] == []


def test_programs_are_listed_and_evicted_as_models_are(ctl, client):
    for name in "fit", "K":
        output_of(ctl("program", name, *LINES))
    listed = client.call("program.list")["programs"]
    assert json.loads(output_of(ctl("list", "--programs", "--json"))) == listed
    assert_mentions(output_of(ctl("list")), "my v", "fit", listed[0]["program"], "s, t, b, M")
    assert_fails(ctl("list", "--programs", "--models"), 2, "--models")
    assert_fails(ctl("evict", "A"), 1, "program", "--force")
    for arguments, left in (["fit"], [["K"]]), (["K", "--programs"], []):
        output_of(ctl("evict", *arguments))
        assert [it["names"] for it in client.call("program.list")["programs"]] == left
    assert "K" in client.names()
