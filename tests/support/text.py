"""Checks on messages, which leave their wording free."""

import re


def assert_mentions(message, *facts):
    """Each fact has to stand in the message as a whole word or number."""
    for fact in facts:
        whole = rf"(?<!\w)(?<!\d\.){re.escape(str(fact))}(?!\w|\.\d)"
        assert re.search(whole, message), f"{message!r} does not mention {fact}"


def assert_fails(finished, status, *facts):
    """A program has to end with this status and one line on standard error, which is returned."""
    assert finished.returncode == status, finished.stderr
    assert len(finished.stderr.splitlines()) == 1, finished.stderr
    assert_mentions(finished.stderr, *facts)
    return finished.stderr


def output_of(finished):
    assert (finished.returncode, finished.stderr) == (0, "")
    return finished.stdout
