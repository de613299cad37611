"""The man pages and bash's completion, against the programs' --help."""

import os
import re
import subprocess

import pytest

from support.installed import tool
from support.programs import ROOT, built, run
from support.units import PROGRAMS

pytestmark = pytest.mark.tools

every_program = pytest.mark.parametrize("program", PROGRAMS)

# Calls the completion as bash does, and prints what it offers or leaves to bash.
COMPLETE = """
source "$0"
compopt() { echo "<$2>"; }
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
word=${COMP_WORDS[-1]} previous=${COMP_WORDS[-2]}
[[ $word == = ]] && word=
_clmath "$1" "$word" "$previous"
echo "${COMPREPLY[@]}"
"""


def help_of(program, *command):
    return run(program, *command, "--help").stdout


def commands_of(program):
    listing = re.search(r"^Commands:\n((?:  .*\n)+)", help_of(program), re.MULTILINE)
    return re.findall(r"^  (\S+)", listing[1], re.MULTILINE) if listing else []


def offers(line):
    """What Tab offers at the end of the line."""
    program, *words = re.sub("=", " = ", line).removesuffix(" " * line.endswith("=")).split(" ")
    script = ROOT / "packaging" / "completion.bash"
    said = tool("bash", "-c", COMPLETE, script, built(program), *words, stderr=subprocess.STDOUT)
    return said.split()


@every_program
def test_the_man_page_has_every_line_of_every_help_text(program):
    page = built(f"{program}.1")
    assert tool("groff", "-man", "-ww", "-z", page, stderr=subprocess.STDOUT) == ""
    shown = " ".join(tool("groff", "-man", "-Tutf8", "-P-cbou", "-rLL=999n", page).split())
    for command in [[], *([it] for it in commands_of(program))]:
        text = re.sub(r"^Commands:\n(  .*\n)+", "", help_of(program, *command), flags=re.MULTILINE)
        for line in text.removeprefix("Usage: ").splitlines():
            if not re.fullmatch(r"\w[\w ]*:", line):
                assert " ".join(line.split()) in shown


@every_program
def test_completion_offers_the_options_of_each_command(program):
    for command in [[], *([it] for it in commands_of(program))]:
        options = re.findall(r"^  (--[a-z-]+)", help_of(program, *command), re.MULTILINE)
        assert "--help" in options
        assert offers(" ".join([program, *command, "--"])) == options


def test_completion_offers_the_commands():
    assert "stan-flags" in commands_of("clmath-ctl")
    assert offers("clmath-ctl ") == commands_of("clmath-ctl")


@pytest.mark.parametrize("option", ["--placement", "--skeleton"])
def test_completion_offers_the_choices_that_the_daemon_takes(option):
    choices = re.split(
        ", | or ", re.search("takes (.*), not", run("clmathd", option, "?").stderr)[1]
    )
    assert offers(f"clmathd {option} ") == choices


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("clmathd --li", "--list-devices"),
        ("clmathd --config ", "<default>"),
        ("clmathd --cache-dir ", "<dirnames>"),
        ("clmathd --placement h", "host"),
        ("clmathd --placement=h", "host"),
        ("clmathd --skeleton=", "gpu cpu"),
        ("clmathd --quota ", ""),
        ("clmath-ctl --socket list up", "upload"),
        ("clmath-ctl upload x ", "<default>"),
        ("clmath-ctl upload --replace ", "<default>"),
        ("clmath-ctl multiply --trans-a ", "N T C"),
        ("clmath-sample --data ", "<default>"),
        ("clmath-sample --chains ", ""),
        ("clmath-sample --formula $(false) --ou", "--output"),
    ],
)
def test_completion_knows_what_fits(line, expected):
    assert offers(line) == expected.split()


def test_completion_offers_the_daemons_families(daemon, client, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(built("clmath-ctl").parent), prepend=os.pathsep)
    monkeypatch.setenv("CLMATH_SOCKET", str(daemon.socket))
    names = [family["name"] for family in client.call("glm.families")["families"]]
    assert offers("clmath-sample --family ") == names
    monkeypatch.setenv("CLMATH_SOCKET", str(tmp_path / "none"))
    assert offers("clmath-sample --family ") == []
    for option in ("--socket ", "--socket="):
        line = f"clmath-ctl {option}{daemon.socket} model m --family neg"
        assert offers(line) == ["neg_binomial_2_log"]
