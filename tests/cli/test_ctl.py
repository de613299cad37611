"""clmath-ctl's commands, against a real daemon. test_ctl_files.py is about the file formats."""

import contextlib
import fcntl
import json
import os
import pty
import resource
import signal
import struct
import subprocess
import termios

import numpy as np
import pytest

from support.daemon import wait_until
from support.programs import PATIENCE, built, run
from support.text import assert_fails, assert_mentions, output_of

COMMANDS = ["upload", "download", "families", "model", "list", "evict", "status", "stan-flags"]


def bind(client):
    client.put("x", np.ones((2, 1)))
    return client.call("glm.bind", family="bernoulli_logit", x="x", y=[0, 1])["model"]


def test_help_and_version_need_no_daemon():
    assert_mentions(output_of(run("clmath-ctl", "--help")), *COMMANDS, "--socket")
    assert output_of(run("clmath-ctl", "--version")).startswith("clmath-ctl ")


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_help_that_fits_a_terminal(command):
    lines = output_of(run("clmath-ctl", command, "-h")).splitlines()
    assert lines[0].startswith(f"Usage: clmath-ctl {command} ")
    assert max(map(len, lines)) <= 80


@pytest.mark.parametrize(
    ("arguments", "fact"),
    [
        ([], "command"),
        (["uplaod", "x", "f"], "upload"),
        (["upload", "x"], "FILE"),
        (["upload", "x", "f", "g"], "'g'"),
        (["upload", "x", "f", "--colums", "a"], "--columns"),
        (["upload", "x", "f", "--columns"], "needs a value"),
        (["upload", "x", "f", "--columns", "a,,b"], "empty"),
        (["upload", "x", "f", "--columns", "a", "--columns", "b"], "twice"),
        (["upload", "x", "f", "--replace=no"], "no value"),
        (["upload", "x", "f", "--header", "0"], "--header"),
        (["upload", "x", "f", "--separator", "ab"], "--separator"),
        (["upload", "x", "f", "--decimal", ";"], "--decimal"),
        (["upload", "x", "f", "--decimal", ",", "--thousands", ","], "--thousands"),
        (["list", "--force"], "--force"),
        (["list", "-x"], "'-x'"),
        (["evict"], "NAME..."),
        (["two\nlines"], "command"),
    ],
)
def test_wrong_usage_is_status_2_and_one_line(arguments, fact):
    assert_fails(run("clmath-ctl", *arguments), 2, fact, "--help")


def test_without_a_daemon_it_says_how_to_start_one(socket_folder):
    socket = socket_folder / "absent.sock"
    assert_fails(run("clmath-ctl", "list", "--socket", socket), 1, socket, "clmathd")


def test_the_socket_may_come_before_or_after_the_command_or_from_the_environment(daemon):
    for finished in [
        run("clmath-ctl", "--socket", daemon.socket, "list", "--json"),
        run("clmath-ctl", "list", "--json", f"--socket={daemon.socket}"),
        run("clmath-ctl", "--json", "list", env={"CLMATH_SOCKET": daemon.socket}),
    ]:
        assert output_of(finished) == "[]\n"


def test_upload_says_what_it_stored(ctl, client):
    printed = output_of(ctl("upload", "x", "-", "--share", input="a,b\n1,2\n3,4\n5,6\n"))
    assert_mentions(printed, "'x'", "3 by 2")
    assert client.get("x").tolist() == [[1, 2], [3, 4], [5, 6]]
    assert client.call("matrix.list")["matrices"][0]["shared"]


def test_a_name_in_use_is_refused_before_the_file_is_read(ctl, client):
    client.put("x", [1.0])
    assert_fails(ctl("upload", "x", "absent.csv"), 1, "'x'", "--replace")
    output_of(ctl("upload", "x", "-", "--replace", input="[2]"))
    assert client.get("x").tolist() == [2]


def test_a_bad_value_in_the_last_block_leaves_the_old_matrix_and_no_trace(ctl, client, tmp_path):
    client.put("x", [1.0])
    used = client.stat("memory_used")
    values = np.zeros((300_000, 3))
    values[-1, 1] = np.nan
    np.save(tmp_path / "x.npy", values)
    assert_fails(ctl("upload", "x", tmp_path / "x.npy", "--replace"), 1, "row 300000", "column 2")
    assert client.get("x").tolist() == [1]
    wait_until(lambda: client.stat("memory_used") == used, "the upload's memory is free")


def test_a_matrix_above_the_memory_limit_is_refused(start_daemon, tmp_path):
    small = start_daemon("--memory-limit", "1M")
    np.save(tmp_path / "x.npy", np.full(1 << 19, 0.1))
    refused = run("clmath-ctl", "upload", "x", tmp_path / "x.npy", "--socket", small.socket)
    assert_fails(refused, 1, "MiB")
    assert small.connect().names() == []


@pytest.mark.parametrize(
    ("file", "fact"), [("absent.csv", "No such file"), (".", "directory"), ("a\nb", "a\\x0ab")]
)
def test_a_file_that_cannot_be_read_is_named(ctl, tmp_path, file, fact):
    assert_fails(ctl("upload", "x", file, cwd=tmp_path), 1, fact)


def test_the_spool_goes_to_tmpdir_and_leaves_nothing_there(ctl, tmp_path):
    output_of(ctl("upload", "x", "-", input="1\n", env={"TMPDIR": tmp_path}))
    assert list(tmp_path.iterdir()) == []
    refused = ctl("upload", "y", "-", input="1\n", env={"TMPDIR": tmp_path / "absent"})
    assert_fails(refused, 1, tmp_path / "absent", "TMPDIR")


def limit_file_size():
    resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))


def test_a_full_spool_stores_nothing(ctl, client):
    refused = ctl("upload", "x", "-", input="1\n" * 1000, preexec_fn=limit_file_size)
    assert_fails(refused, 1, "ulimit -f")
    assert client.names() == []


def test_list_shows_what_the_wire_does(ctl, client):
    bind(client)
    client.put('say "hi" \\ 界', np.zeros(3, complex), share=True)
    client.put("007", 1.5, temporary=True)
    assert json.loads(output_of(ctl("list", "--json"))) == client.call("matrix.list")["matrices"]
    header, number, quoted, matrix = output_of(ctl("list")).split("\n\n")[0].splitlines()
    assert_mentions(number, "007", "number", "temporary")
    assert_mentions(quoted, 'say "hi" \\ 界', "c128", "shared")
    assert matrix.index("2 x 1") == header.index("SHAPE")
    assert matrix.endswith(" 1")


def test_evict_goes_on_after_a_failure(ctl, client):
    for name in ["a", "-b", "c"]:
        client.put(name, 1.0)
    assert_fails(ctl("evict", "--", "a", "absent", "-b"), 1, "absent")
    assert client.names() == ["c"]
    assert len(ctl("evict", "one", "two").stderr.splitlines()) == 2


def test_a_matrix_in_use_takes_force(ctl, client):
    bind(client)
    assert_fails(ctl("evict", "x"), 1, "'x'", "--force")
    assert output_of(ctl("evict", "x", "--force")) == ""
    assert client.names() == []


def test_a_failed_download_leaves_an_existing_file_as_it_was(ctl, client, tmp_path):
    client.put("long", np.arange(10_000.0))
    client.put("complex", np.ones(1, complex))
    file = tmp_path / "kept.csv"
    file.write_text("precious")
    assert_fails(ctl("download", "absent", file), 1, "absent")
    assert_fails(ctl("download", "complex", file), 1, ".npy")
    assert_fails(ctl("download", "long", file, preexec_fn=limit_file_size), 1, file)
    assert list(tmp_path.iterdir()) == [file]
    assert file.read_text() == "precious"


def test_a_download_to_standard_output_tells_that_it_is_cut_short(ctl, client, tmp_path):
    client.put("x", np.arange(10_000.0))
    with (tmp_path / "x.csv").open("w") as file:
        streams = {"capture_output": False, "stdout": file, "stderr": subprocess.PIPE}
        refused = ctl("download", "x", preexec_fn=limit_file_size, **streams)
    assert_fails(refused, 1, "standard output", "File too large")


def test_a_download_that_a_signal_ends_leaves_no_draft(daemon, client, tmp_path):
    client.put("x", np.arange(1e6) / 7)
    command = [built("clmath-ctl"), "--socket", daemon.socket, "download", "x", tmp_path / "x.csv"]
    with subprocess.Popen(command) as process:
        wait_until(lambda: any(path.stat().st_size for path in tmp_path.iterdir()), "it writes")
        process.terminate()
    assert process.returncode == -signal.SIGTERM
    assert list(tmp_path.iterdir()) == []


def test_a_download_follows_a_link_and_keeps_the_mode(ctl, client, tmp_path):
    client.put("x", [1.0])
    file, link = tmp_path / "file", tmp_path / "link"
    file.touch(mode=0o600)
    link.symlink_to(file)
    output_of(ctl("download", "x", link))
    assert link.is_symlink()
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("1\n", 0o600)


def test_a_download_to_dev_stdout_appends_as_the_shell_asked(ctl, client, tmp_path):
    client.put("x", [1.0])
    log = tmp_path / "log"
    log.write_text("before\n")
    with log.open("a") as stdout:
        ctl("download", "x", "/dev/stdout", capture_output=False, stdout=stdout)
    assert log.read_text() == "before\n1\n"


@pytest.mark.parametrize("arguments", [["download", "x"], ["list"], ["status", "--json"]])
def test_output_that_cannot_be_written_is_a_failure(ctl, client, arguments):
    client.put("x", [1.0])
    with open("/dev/full", "w") as full:
        failed = ctl(*arguments, capture_output=False, stdout=full, stderr=subprocess.PIPE)
    assert_fails(failed, 1, "No space left")


def test_a_matrix_that_is_replaced_during_a_download_is_not_mixed(daemon, client):
    client.upload("x", np.zeros(1 << 20))
    command = [built("clmath-ctl"), "download", "x", "--socket", daemon.socket]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.peek()
        client.upload("x", np.ones(1 << 20), replace=True)
        printed, complaint = process.communicate(timeout=PATIENCE)
    assert process.returncode == 1
    assert b"1" not in printed
    assert b"replaced" in complaint


def shown_on_a_terminal(ctl, *arguments, columns):
    leader, follower = pty.openpty()
    fcntl.ioctl(follower, termios.TIOCSWINSZ, struct.pack("4H", 24, columns, 0, 0))
    options = {"stdout": follower, "stderr": follower, "env": {"TERM": "xterm"}}
    ctl(*arguments, capture_output=False, **options)
    os.close(follower)
    shown = b""
    with contextlib.suppress(OSError), open(leader, "rb", buffering=0) as terminal:
        while received := terminal.read(4096):
            shown += received
    return shown.decode()


@pytest.mark.parametrize(("contents", "last"), [("1\n", "Stored"), ("1\nNA\n", "clmath-ctl:")])
def test_a_terminal_shows_a_bar_that_fits_and_is_erased(ctl, tmp_path, contents, last):
    (tmp_path / "x.csv").write_text(contents)
    shown = shown_on_a_terminal(ctl, "upload", "x", tmp_path / "x.csv", columns=36)
    *frames, rest = shown.split("\033[K")
    assert "100%" in frames[0]
    assert all(len(frame.lstrip("\r")) < 36 for frame in frames)
    assert frames[-1] == "\r"
    assert rest.startswith(last)
