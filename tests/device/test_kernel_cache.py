"""Compiled kernels from one daemon to the next: PoCL's own files, and other drivers' binaries."""

import os
import resource
import shutil

import pytest

from support.daemon import Daemon
from support.driver import Driver
from support.programs import run
from support.text import output_of
from support.wire import RemoteError

pytestmark = [pytest.mark.pocl, pytest.mark.cold, pytest.mark.slow]

UNSET = {"POCL_CACHE_DIR": None}
WARNING = "will not outlast a restart"


def compute(daemon):
    """Needs one program, the smallest that a client can ask for."""
    client = daemon.connect()
    bound = client.call("glm.bind", family="normal_id", x=[[1], [4]], y=[0, 1], placement="host")
    assert list(client.call("glm.moments", model=bound["model"])["x_mean"]) == [2.5]


def serve_once(cache, env, *flags):
    """Returns the daemon's log."""
    daemon = Daemon("--cache-dir", cache, *flags, env=env)
    try:
        compute(daemon)
        daemon.stop()
        return daemon.log
    finally:
        daemon.close()


def files(folder, pattern="*"):
    return sorted(path for path in folder.rglob(pattern) if path.is_file())


def compiled(folder):
    """PoCL's programs and machine code. A file that is made anew has another time."""
    found = files(folder, "*.bc") + files(folder, "*.so")
    return {path: path.stat().st_mtime_ns for path in found}


def halve(path):
    os.truncate(path, path.stat().st_size // 2)


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


def add_old_ballast(folder):
    """More than the bound, in files that take no room. The first was used longest ago."""
    ballast = [folder / f"{i:032}" for i in range(3)]
    for i, path in enumerate(ballast):
        path.touch()
        os.truncate(path, 50 << 20)
        os.utime(path, (1000 + i, 1000 + i))
    return ballast


@pytest.fixture(scope="module")
def filled_once(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filled")
    assert WARNING not in serve_once(folder, UNSET)
    assert {path.suffix for path in compiled(folder / "pocl")} == {".bc", ".so"}
    return folder


@pytest.fixture
def filled(filled_once, tmp_path):
    return shutil.copytree(filled_once, tmp_path / "cache")


def test_a_later_daemon_makes_pocl_compile_nothing(filled):
    before = compiled(filled)
    serve_once(filled, UNSET)
    assert compiled(filled) == before


def test_damage_to_all_of_pocls_files_is_mended(filled):
    before = compiled(filled)
    for path in files(filled):
        halve(path)
    serve_once(filled, UNSET)
    assert compiled(filled).keys() == before.keys()


def test_only_a_damaged_file_of_pocls_is_made_anew(filled):
    before, damaged = compiled(filled), files(filled, "*.so")[0]
    flip_a_bit(damaged)
    serve_once(filled, UNSET)
    assert [path for path, time in compiled(filled).items() if time != before[path]] == [damaged]


def test_a_file_without_a_checksum_is_trusted_only_while_another_daemon_runs(filled, start_daemon):
    first = start_daemon("--cache-dir", filled, env=UNSET)
    unsealed = files(filled, "*.bc")[0].with_name("new.so")
    unsealed.write_text("in the making")
    second = start_daemon("--cache-dir", filled, env=UNSET)
    assert unsealed.exists()
    first.kill()
    second.kill()
    start_daemon("--cache-dir", filled, env=UNSET)
    assert not unsealed.exists()


def test_the_cache_may_be_removed_under_a_daemon(filled, start_daemon):
    daemon = start_daemon("--cache-dir", filled, env=UNSET)
    shutil.rmtree(filled)
    compute(daemon)
    shutil.rmtree(filled)
    compute(daemon)  # with the program that is loaded now


def test_pocls_folder_is_bounded_while_the_daemon_runs(filled, start_daemon):
    before = compiled(filled)
    daemon = start_daemon("--cache-dir", filled, env=UNSET)
    ballast = add_old_ballast(filled / "pocl")
    compute(daemon)
    assert [path.exists() for path in ballast] == [False, True, True]
    assert compiled(filled) == before


def test_a_program_goes_whole_unless_it_may_be_in_the_making(filled, start_daemon):
    daemon = start_daemon("--cache-dir", filled, env=UNSET)
    old, new = (filled / "pocl" / "ZZ" / name for name in ("old", "new"))
    for program in old, new:
        (program / "kernel").mkdir(parents=True)
        add_old_ballast(program / "kernel")
        for folder in program / "kernel", program:
            os.utime(folder, (1000, 1000))
    (new / "last_accessed").touch()
    compute(daemon)
    assert not old.exists()
    assert len(files(new, "*[012]")) == 3


def test_a_temporary_folder_is_bounded_too(tmp_path, start_daemon):
    (tmp_path / "file").touch()
    daemon = start_daemon("--cache-dir", tmp_path / "file", env=UNSET | {"TMPDIR": tmp_path})
    ballast = add_old_ballast(next(tmp_path.glob("clmathd-*")))
    compute(daemon)
    assert [path.exists() for path in ballast] == [False, True, True]


def test_pocl_does_without_a_folder_that_it_can_write(tmp_path):
    (tmp_path / "file").touch()
    temporary, hopeless = tmp_path / "tmp", tmp_path / "file" / "cache"
    temporary.mkdir()
    env = UNSET | {"TMPDIR": temporary}
    assert WARNING in serve_once(hopeless, env)
    for changes in [
        {"XDG_CACHE_HOME": hopeless},
        {"XDG_CACHE_HOME": None, "HOME": None},
        {"POCL_CACHE_DIR": hopeless},
        {"POCL_CACHE_DIR": tmp_path / "file"},
    ]:
        assert "Portable" in output_of(run("clmathd", "--list-devices", env=env | changes))
    assert list(temporary.iterdir()) == []


def test_a_folder_that_the_user_chose_for_pocl_is_left_alone(tmp_path, start_daemon):
    (tmp_path / "mine").write_text("not a kernel")
    start_daemon("--cache-dir", tmp_path / "cache", env={"POCL_CACHE_DIR": tmp_path}).stop()
    assert (tmp_path / "mine").exists()
    assert not (tmp_path / "cache").exists()


class OtherVendor:
    """A driver that is not called PoCL, so that the daemon keeps its binaries."""

    def __init__(self, folder):
        self.folder, self.cache = folder, folder / "cache"

    def serve(self, *flags, fail=None, **pose):
        """Returns the programs that were made from sources, and from binaries."""
        driver = Driver(self.folder, **{"platform_name": "Other"} | pose)
        if fail:
            driver.fail(call=fail)
        self.log = serve_once(self.cache, driver.env, *flags)
        assert driver.live == {}
        return driver.panel.source_programs, driver.panel.binary_programs


@pytest.fixture
def vendor(tmp_path):
    vendor = OtherVendor(tmp_path)
    # The program for moments, and the trial of work-groups.
    assert vendor.serve() == (2, 0)
    return vendor


def test_a_later_daemon_loads_binaries_of_the_same_device_driver_and_program(vendor):
    assert vendor.serve() == (0, 2)
    assert vendor.serve(driver_version="1.1") == (2, 0)
    assert vendor.serve("--device", 1, devices="CC") == (2, 0)
    assert vendor.serve(threads=8) == (1, 1)
    assert vendor.serve() == (0, 2)


def test_damaged_binaries_never_reach_the_driver(vendor):
    first, second = files(vendor.cache)
    for damage in (halve, flip_a_bit, lambda path: shutil.copy(second, path)):
        damage(first)
        assert vendor.serve() == (1, 1)
    assert vendor.serve() == (0, 2)


def test_a_binary_that_the_driver_refuses_is_compiled_anew(vendor):
    assert vendor.serve(fail="clCreateProgramWithBinary") == (1, 1)
    assert vendor.serve(fail="clBuildProgram") == (1, 2)
    assert len(vendor.log.splitlines()) == 1


def test_binaries_that_cannot_be_had_or_written_cost_one_warning_at_most(vendor):
    shutil.rmtree(vendor.cache)
    assert vendor.serve(fail="clGetProgramInfo") == (2, 0)
    assert len(files(vendor.cache)) == 1
    shutil.rmtree(vendor.cache)
    vendor.cache.touch()
    assert vendor.serve() == (2, 0)
    assert vendor.log.count(WARNING) == 1


def test_the_binaries_are_bounded(vendor):
    files(vendor.cache)[0].unlink()
    ballast = add_old_ballast(vendor.cache / "kernels")
    assert vendor.serve() == (1, 1)
    assert [path.exists() for path in ballast] == [False, True, True]
    assert vendor.serve() == (0, 2)


def test_a_limit_on_the_size_of_files_costs_an_error_but_not_the_daemon(start_daemon, tmp_path):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (65536, 65536))

    daemon = start_daemon("--cache-dir", tmp_path, env=UNSET, preexec_fn=limit)
    with pytest.raises(RemoteError, match="ulimit -f"):
        compute(daemon)
    with pytest.raises(RemoteError, match="File too large"):
        daemon.connect().call("stack.window", bytes=2**20)
    assert daemon.connect().stat("clients") > 0
