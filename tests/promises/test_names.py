"""Each file in names/ has a line for each public name of one kind. Lines are only ever added."""

import ast
import functools
import itertools
import json
import re
from pathlib import Path

import pytest

from support.installed import tool
from support.programs import ROOT, built, run
from support.ranks import needs_mpi

pytestmark = pytest.mark.tools

RECORDS = Path(__file__).parent / "names"
INCLUDE = ROOT / "include" / "clmath"
PACKAGE = ROOT / "client" / "python" / "src" / "clmath"
# In the JSON outputs, their keys are the user's names or the build's settings.
OPEN_MAPS = (".references", ".parameters", ".cpp_options", ".stanc_options")


def check(kind, lines):
    path = RECORDS / f"{kind}.txt"
    recorded, lines = path.read_text().splitlines(), dict.fromkeys(lines)
    gone = [line for line in recorded if line not in lines]
    assert not gone, "\n".join(["users count on these, which have gone or changed:", *gone])
    new = [line for line in lines if line not in recorded]
    assert not new, "\n".join([f"if these are to stay for ever, add them to {path}:", *new])


def without_comments(path):
    return re.sub(r"/\*.*?\*/|//[^\n]*", "", path.read_text(), flags=re.DOTALL)


def items(text, separator):
    return [" ".join(item.split()) for item in text.split(separator) if item.strip()]


@pytest.mark.parametrize("name", ["client", "fit", pytest.param("mpi", marks=needs_mpi)])
def test_the_libraries_keep_their_symbols(name):
    library = built(f"libclmath-{name}.so.0")
    check(f"libclmath-{name}", tool("nm", "--dynamic", "--defined-only", "-j", library).split())


def struct_lines(name, fields):
    yield from (f"{name} field {place}: {field}" for place, field in enumerate(fields, 1))
    if fields[0] not in ("size_t size", f"struct {name} *next"):
        yield f"{name} cannot grow, and ends with {fields[-1]}"


def header_lines(text):
    for kind, body, name in re.findall(r"typedef (struct|enum)[ \w]*\{([^}]*)\} (\w+);", text):
        if kind == "struct":
            yield from struct_lines(name, items(body, ";"))
        else:
            yield from (f"{name} value {value}" for value in items(body, ","))
    functions = re.findall(r"^\w[\w *]*\bclmath_\w+\([^)]*\)", text, re.MULTILINE)
    yield from (" ".join(function.split()) for function in functions)
    yield from re.findall(r"^#define CLMATH_\w+(?: \S+|\(.*?\))", text, re.MULTILINE)


def test_c_keeps_its_declarations():
    check("c", header_lines("".join(map(without_comments, sorted(INCLUDE.glob("*.h"))))))


@pytest.mark.parametrize(
    ("header", "compiler"),
    [
        ("client.h", "cc"),
        ("dense.h", "cc"),
        ("fit.h", "cc"),
        pytest.param("mpi.h", "mpicc", marks=needs_mpi),
    ],
)
def test_no_struct_that_may_grow_ends_in_padding(header, compiler):
    """A new field could hide there, and leave `size` as it was."""
    text = without_comments(INCLUDE / header)
    ends = re.findall(r"\{\s*size_t size;[^}]*\b(\w+);\s*\} (\w+);", text)
    assert len(ends) == text.count("size_t size;")
    claims = [
        f"_Static_assert(offsetof({name}, {last}) + sizeof(({name} *)0)->{last} == sizeof({name}),"
        f' "{name}");'
        for last, name in ends
    ]
    source = "\n".join([f"#include <clmath/{header}>", *claims])
    tool(compiler, "-fsyntax-only", "-I", INCLUDE.parent, "-xc", "-", input=source)


def test_stan_keeps_its_signatures():
    """Users declare further forms of clmath_program_lpmf, and stanc refuses one that is twice."""
    for_users = without_comments(INCLUDE / "clmath.stan").partition("void clmath_header_")[0]
    signatures = items(for_users, ";")
    check("stan", signatures)
    assert sum("clmath_program_lpmf" in signature for signature in signatures) == 6


def function_lines(name, function):
    yield name
    arguments = function.args
    positional = [it.arg for it in arguments.posonlyargs + arguments.args if it.arg != "self"]
    defaults = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    labels = [f"argument {place}: {it}" for place, it in enumerate(positional, 1)]
    labels += [f"keyword {it.arg}" for it in arguments.kwonlyargs]
    for label, default in zip(labels, defaults + arguments.kw_defaults, strict=True):
        yield f"{name} {label}" + (f" = {ast.unparse(default)}" if default else "")
    yield from [f"{name} *"] * bool(arguments.vararg) + [f"{name} **"] * bool(arguments.kwarg)


def class_lines(name, definition, private):
    yield name
    for base in map(ast.unparse, definition.bases):
        yield from class_lines(name, private[base], {}) if base in private else [f"{name}: {base}"]
    for node in definition.body:
        if isinstance(node, ast.FunctionDef) and not re.match("_[a-z]|__init__", node.name):
            path = f"{name}.{node.name}"
            yield from [path] if node.name.startswith("__") else function_lines(path, node)
    attribute = r"(?:^    |self\.|(?<=__, ))([a-z]\w*|__\w+)(?=: | = |, __)"
    for found in re.findall(attribute, ast.unparse(definition), re.MULTILINE):
        yield f"{name}.{found}"


def python_lines():
    """From the source, since an adapter can be imported only where its peer is installed."""
    texts = {path.stem: path.read_text() for path in sorted(PACKAGE.glob("*.py"))}
    defined = {
        module: {node.name: node for node in ast.parse(text).body if hasattr(node, "name")}
        for module, text in texts.items()
    }
    for module, text in texts.items():
        public = re.findall(r'"(\w+)"', text.partition("__all__ = [")[2].partition("]")[0])
        known = {}
        for source in [*re.findall(r"^from \.(\w+) import", text, re.MULTILINE), module]:
            known |= defined[source]
        for name in public:
            path, node = f"{module}.{name}".removeprefix("__init__."), known.get(name)
            if isinstance(node, ast.ClassDef):
                yield from class_lines(path, node, defined["_binding"])
            else:
                yield from function_lines(path, node) if node else [path]


def test_python_keeps_its_names_and_parameters():
    check("python", python_lines())


def help_lines(*command):
    text = run(*command, "--help").stdout
    for option, value in re.findall(r"^  (--[a-z-]+)( \S+)?", text, re.MULTILINE):
        yield " ".join([*command, option, *["VALUE"] * bool(value)])
    for listing in re.findall(r"^Commands:\n((?:  .*\n)+)", text, re.MULTILINE):
        for name in re.findall(r"^  (\S+)", listing, re.MULTILINE):
            yield from help_lines(*command, name)


@pytest.mark.parametrize("program", ["clmathd", "clmath-ctl", "clmath-sample"])
def test_the_programs_keep_their_commands_and_options(program):
    check(program, help_lines(program))


def test_the_configuration_keeps_its_keys():
    text = (ROOT / "config" / "clmathd.conf").read_text()
    settings, _, _ = text.partition("#[quotas]")
    keys = re.findall(r"^#([a-z-]+) =", settings, re.MULTILINE)
    check("config", keys + re.findall(r"^#(\[\w+\])", text, re.MULTILINE))


def test_the_metrics_keep_their_names(ctl):
    text = ctl("status", "--prometheus").stdout
    check("metrics", re.findall(r"^# TYPE (.*)", text, re.MULTILINE))


def key_lines(path, value):
    if isinstance(value, list):
        for item in value:
            yield from key_lines(f"{path}[]", item)
    elif isinstance(value, dict) and not path.endswith(OPEN_MAPS):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from key_lines(f"{path}.{key}", item)


def test_the_json_outputs_keep_their_keys(start_daemon, tmp_path):
    daemon = start_daemon("--placement", "host", "--quota", "1G")
    data, fit = tmp_path / "data.csv", tmp_path / "fit"
    data.write_text("y,a,g\n1,p,r\n2,q,r\n3,p,s\n2,q,s\n")

    def call(program, *arguments):
        return tool(built(program), "--socket", daemon.socket, *arguments)

    ctl = functools.partial(call, "clmath-ctl")
    model = ["--family", "ordered_logistic", "--data", data, "--formula", "y ~ a + (1 | g)"]
    ctl("upload", "y", data, "--columns", "y")
    daemon.connect().call(
        "matrix.compress", name="s", shape=[0, 0], by="rows", starts=[0], indices=[]
    )
    outputs = {
        "model --stan-data": ctl("model", "NAME", *model, "--stan-data", "-"),
        "program --stan-data": ctl("program", "NAME", "real a; a * a", "--stan-data", "-"),
        "model --json": ctl("model", "NAME", "--json"),
        "note": daemon.connect().call("glm.bind", name="NAME")["note"],
    }
    for command in ["list", "list --models", "list --programs", "status", "stan-flags"]:
        outputs[f"{command} --json"] = ctl(*command.split(), "--json")
    call("clmath-sample", "--model", "NAME", "--warmup", 0, "--draws", 4, "--output", fit)
    outputs["names.json"] = (fit / "names.json").read_text()
    lines = (key_lines(f"{name}: ", json.loads(text)) for name, text in outputs.items())
    check("json", itertools.chain(*lines))


def method_lines():
    """The page is printed from the daemon's table, and another test keeps it so."""
    for section in (ROOT / "docs" / "methods.md").read_text().split("\n## `")[1:]:
        method = section.partition("`")[0]
        yield method
        for name, need in re.findall(r"^\| `(\w+)` \|[^|]*\| (yes|no) \|", section, re.MULTILINE):
            yield f"{method} {'needs' if need == 'yes' else 'takes'} {name}"


def test_the_wire_keeps_its_methods_and_arguments():
    """An argument that was needed may become optional."""
    lines, recorded = list(method_lines()), (RECORDS / "wire.txt").read_text().splitlines()
    relaxed = [
        it for it in recorded if " needs " in it and it.replace(" needs ", " takes ") in lines
    ]
    check("wire", lines + relaxed)
