"""The examples in the README and the manual, taken from the pages so that they cannot drift."""

import os
import re

from .installed import tool
from .programs import ROOT, built

CODE_BLOCK = re.compile(r"^```\w*\n(.*?)^```$", re.DOTALL | re.MULTILINE)


def example(page, phrase):
    """The first block of code on the page that has the phrase."""
    blocks = [it for it in CODE_BLOCK.findall((ROOT / page).read_text()) if phrase in it]
    assert blocks, f"{page} has no example with {phrase!r}"
    return blocks[0]


def is_excerpt(shown, whole):
    """Whether `shown` is `whole` with parts left out at its ends and at lines of "..."."""
    parts = re.split(r"^ *\.\.\.\n", shown, flags=re.MULTILINE)
    return bool(re.search(".*".join(map(re.escape, parts)), whole, re.DOTALL))


class Terminal:
    """A shell in a folder that looks like the checkout, with the programs and a daemon at hand."""

    def __init__(self, folder, daemon):
        self.folder = folder
        (folder / "data").symlink_to(ROOT / "data")
        folders = [str(built(name).parent) for name in ("clmath-ctl", "clmath-sample")]
        self.env = {
            "PATH": os.pathsep.join([*folders, os.environ["PATH"]]),
            "CLMATH_SOCKET": daemon.socket,
        }

    def run(self, script):
        return tool("sh", "-ec", script, cwd=self.folder, env=self.env)
