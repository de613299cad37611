#!/usr/bin/env python3
"""Prints a program's man page: all of its --help, then the sections of a file in roff.

A help text is a usage line, a summary, and paragraphs. A paragraph whose first line is a heading
with a colon holds examples or a list. A list's entries are indented by two spaces, and two more
part a term from its meaning. Each entry under "Commands" has a help text of its own.
"""

import argparse
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

Roff = Iterator[str]


class Help(NamedTuple):
    usage: str
    summary: str
    paragraphs: list[list[str]]


def ask(*command: str) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def read_help(*command: str) -> Help:
    (usage, *summary), *rest = (part.splitlines() for part in ask(*command, "--help").split("\n\n"))
    return Help(usage.removeprefix("Usage: "), " ".join(summary), rest)


def escape(text: str) -> str:
    """Keeps the characters that a reader may paste into a shell from becoming typography."""
    glyphs = {"\\": "\\e", "-": "\\-", "'": "\\(aq", "`": "\\(ga", "~": "\\(ti", "^": "\\(ha"}
    return re.sub(r"^\.", r"\\&.", text.translate(str.maketrans(glyphs)))


def term(text: str) -> str:
    name, space, operands = text.partition(" ")
    return f"\\fB{escape(name)}\\fR{space}\\fI{escape(operands)}\\fR"


def entries(lines: list[str]) -> Iterator[tuple[str, str]]:
    for entry in re.split(r"\n(?=  \S)", "\n".join(lines)):
        # After a term that fills its column, there is only one space.
        found = re.fullmatch(r"  (\S+(?: [A-Z\[]\S*)*)\s+(.*)", entry, re.DOTALL)
        if not found:
            raise SystemExit(f"this is no term with a meaning: {entry}")
        yield found[1], " ".join(found[2].split())


def heading_of(paragraph: list[str]) -> str | None:
    first, *rest = paragraph
    is_heading = first.endswith(":") and rest and all(line.startswith("  ") for line in rest)
    return first[:-1] if is_heading else None


def body(paragraph: list[str]) -> Roff:
    heading = heading_of(paragraph)
    if heading is None:
        yield ".PP"
        for line in paragraph:
            if line.startswith(" "):
                yield from (".EX", escape(line), ".EE")
            else:
                yield escape(line)
    elif heading.startswith("Example"):
        yield from (".PP", ".EX", *map(escape, paragraph[1:]), ".EE")
    else:
        for name, meaning in entries(paragraph[1:]):
            yield from (".TP", term(name), escape(meaning))


def command_section(program: str, name: str, overview: Help) -> Roff:
    """A command's help, less the options that all commands have."""
    usage, summary, paragraphs = read_help(program, name)
    common = {line for paragraph in overview.paragraphs for line in paragraph[1:]}
    yield from (f'.SS "{escape(usage)}"', escape(summary))
    for paragraph in paragraphs:
        own = [line for line in paragraph if line not in common]
        if own != ["Options:"]:
            yield from body(own)


def page(program: str) -> Roff:
    name = Path(program).name
    overview = read_help(program)
    release = ask(program, "--version").split()[-1]
    yield f'.TH {escape(name.upper())} 1 "" "clmath {release}" "clmath"'
    yield from (".nr HY 0", ".nh", ".ad l")
    purpose = overview.summary[0].lower() + overview.summary[1:].removesuffix(".")
    yield from (".SH NAME", f"{escape(name)} \\- {escape(purpose)}")
    yield from (".SH SYNOPSIS", term(overview.usage))
    yield from (".SH DESCRIPTION", escape(overview.summary))
    for paragraph in sorted(overview.paragraphs, key=lambda it: heading_of(it) is not None):
        heading = heading_of(paragraph)
        if heading:
            yield f'.SH "{escape(heading.upper())}"'
        if heading == "Commands":
            for command, _ in entries(paragraph[1:]):
                yield from command_section(program, command.split()[0], overview)
        else:
            yield from body(paragraph)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ending", type=Path, help="roff, in which @config@ and @doc@ are folders")
    parser.add_argument("config")
    parser.add_argument("doc")
    parser.add_argument("program")
    given = parser.parse_args()
    ending = given.ending.read_text()
    ending = ending.replace("@config@", escape(given.config)).replace("@doc@", escape(given.doc))
    print(*page(given.program), ending, sep="\n", end="")


if __name__ == "__main__":
    main()
