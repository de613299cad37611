"""Options, markers and daemons for all suites. docs/testing.md describes them."""

import contextlib
import functools
import os
import shutil

import clmath
import numpy as np
import pytest

pytest.register_assert_rewrite("support")

from support.daemon import Daemon, private_folder  # noqa: E402
from support.fits import draws_of, model_of  # noqa: E402, F401
from support.programs import BUILD, PATIENCE, run  # noqa: E402

MARKERS = {
    "pocl": "needs PoCL to be the device that clmathd chooses",
    "tools": "needs the source tree and build tools",
    "footprint": "measures the daemon's memory, which a sanitizer distorts",
    "cold": "compiles kernels anew on every run, during which PoCL leaks",
    "binds": "asks a bound model for gradients, and so also runs with models on the host",
    "concurrent": "has several clients at work at once, and so runs under ThreadSanitizer",
    "on_host": "tries a client and no kernel, so its daemon places models on the host",
    "oclgrind": "small enough for a simulated device; selected by --oclgrind",
    "exhaustive(*skeletons)": "runs (on those) only with --exhaustive or --skeleton=auto",
    "slow": "is left to .ci/run: --quick leaves it out",
    "long": "takes seconds to test statistics or accuracy, which adds nothing under a sanitizer",
    "huge": "needs about 10 GB of device memory; runs only with --huge",
}


def pytest_addoption(parser):
    parser.addoption(
        "--skeleton",
        action="append",
        choices=["auto", "cpu", "gpu", "host"],
        help="a skeleton for the numerical tests; repeatable (default: cpu, gpu and host)",
    )
    parser.addoption("--quick", action="store_true", help="leave the slow tests out")
    parser.addoption("--all", action="store_false", dest="quick", default=False, help="undo it")
    parser.addoption("--exhaustive", action="store_true", help="run every family at every width")
    parser.addoption("--no-skips", action="store_true", help="fail if any test is skipped")
    parser.addoption("--huge", action="store_true", help="also run the tests marked huge")
    parser.addoption(
        "--oclgrind", action="store_true", help="run the tests marked oclgrind, under Oclgrind"
    )


def pytest_configure(config):
    for name, meaning in MARKERS.items():
        config.addinivalue_line("markers", f"{name}: {meaning}")
    # ArviZ's first import of the day fails if another process shares its cache folder.
    cache = BUILD / "cache" / os.environ.get("PYTEST_XDIST_WORKER", "gw0")
    os.environ.update(XDG_CACHE_HOME=str(cache), XDG_STATE_HOME=str(BUILD / "state"))
    os.environ.setdefault("POCL_CACHE_DIR", str(BUILD / "pocl-cache"))
    if not os.path.isdir("/sys/devices/system/cpu"):
        # mpirun's hwloc loads PoCL, which aborts unless it learns of some memory.
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        cores = len(os.sched_getaffinity(0))
        os.environ.setdefault("HWLOC_SYNTHETIC", f"numa:1(memory={memory}) core:{cores} pu:1")


def pytest_generate_tests(metafunc):
    if "skeleton" in metafunc.fixturenames:
        skeletons = metafunc.config.getoption("skeleton") or ["cpu", "gpu", "host"]
        binds = metafunc.definition.get_closest_marker("binds")
        metafunc.parametrize("skeleton", [it for it in skeletons if binds or it != "host"])


def pytest_collection_modifyitems(config, items):
    is_exhaustive = config.getoption("exhaustive") or config.getoption("skeleton") == ["auto"]

    def is_extra(item):
        return any(
            not marker.args or item.callspec.params["skeleton"] in marker.args
            for marker in item.iter_markers("exhaustive")
        )

    def is_slow(item):
        # The GPU skeleton is compiled anew for each family and width.
        on_gpu = hasattr(item, "callspec") and item.callspec.params.get("skeleton") == "gpu"
        return item.get_closest_marker("slow") or (
            on_gpu and not item.get_closest_marker("oclgrind")
        )

    def is_wanted(item):
        if config.getoption("quick") and is_slow(item):
            return False
        if is_extra(item) and not is_exhaustive:
            return False
        if config.getoption("oclgrind"):
            return item.get_closest_marker("oclgrind")
        return config.getoption("huge") or not item.get_closest_marker("huge")

    config.hook.pytest_deselected(items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("no_skips") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


def pytest_terminal_summary(terminalreporter):
    suites = {report.nodeid.split("::")[0] for report in terminalreporter.stats.get("skipped", ())}
    if suites:
        terminalreporter.section("suites with skipped tests; `.ci/run peers` installs their peers")
        terminalreporter.line("\n".join(sorted(suites)))


@pytest.fixture(scope="session", autouse=True)
def no_default_daemon():
    """Keeps a test that names no socket away from the user's own daemon."""
    folder = private_folder()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("CLMATH_SOCKET", str(folder / "nobody.sock"))
        yield
    shutil.rmtree(folder)


@pytest.fixture
def socket_folder():
    folder = private_folder()
    yield folder
    shutil.rmtree(folder)


@pytest.fixture
def start_daemon(pytestconfig):
    """start_daemon(*flags, env={...}) gives a daemon for this test alone."""
    with contextlib.ExitStack() as stack:

        def start(*flags, **options):
            started = Daemon(*flags, oclgrind=pytestconfig.getoption("oclgrind"), **options)
            stack.callback(started.close)
            return started

        yield start


@pytest.fixture(scope="session")
def daemon_pool():
    pool = {}
    yield pool
    with contextlib.ExitStack() as stack:
        for pooled in pool.values():
            stack.callback(pooled.close)


@pytest.fixture
def shared_daemon(daemon_pool, pytestconfig):
    """As start_daemon, but tests with the same settings take turns, to share compiled kernels."""

    def give_back(key):
        try:
            daemon_pool[key].wipe()
        except BaseException:
            daemon_pool.pop(key).discard()
            raise

    with contextlib.ExitStack() as stack:

        def borrow(*flags, env=None):
            key = (flags, frozenset((env or {}).items()))
            if key not in daemon_pool:
                oclgrind = pytestconfig.getoption("oclgrind")
                daemon_pool[key] = Daemon(*flags, env=env, oclgrind=oclgrind)
            stack.callback(give_back, key)
            return daemon_pool[key]

        yield borrow


@pytest.fixture
def daemon(shared_daemon, request):
    """An empty daemon, which places models on the device unless the test is marked on_host."""
    on_host = request.node.get_closest_marker("on_host")
    return shared_daemon("--placement", "host") if on_host else shared_daemon()


@pytest.fixture
def client(daemon):
    return daemon.connect()


@pytest.fixture
def py(daemon):
    with clmath.connect(daemon.socket, timeout=PATIENCE) as connected:
        yield connected


@pytest.fixture
def small_pieces(monkeypatch):
    """The Python package uploads even small matrices in pieces."""
    monkeypatch.setattr(clmath._wire, "PIECE_BYTES", 1000)


@pytest.fixture
def traffic(monkeypatch):
    """traffic() is the bytes that the Python package has sent since it was last asked."""
    sizes, send = [], clmath._connection.Connection.send

    def counting_send(connection, *parts):
        sizes.extend(map(len, parts))
        send(connection, *parts)

    monkeypatch.setattr(clmath._connection.Connection, "send", counting_send)
    return lambda: sum(sizes.pop() for _ in range(len(sizes)))


@pytest.fixture
def ctl(daemon):
    return functools.partial(run, "clmath-ctl", "--socket", daemon.socket)


@pytest.fixture
def skeleton_flags(skeleton):
    special = {"auto": (), "host": ("--placement", "host")}
    return special.get(skeleton, ("--skeleton", skeleton))


@pytest.fixture
def glm_daemon(shared_daemon, skeleton_flags):
    """An empty daemon. A test that asks for it runs once for each skeleton."""
    return shared_daemon(*skeleton_flags)


@pytest.fixture
def glm(glm_daemon):
    return glm_daemon.connect()


@pytest.fixture
def optimised(shared_daemon, skeleton_flags):
    """As glm, for long row functions, which PoCL compiles far sooner if it may optimise them."""
    return shared_daemon(*skeleton_flags, env={"POCL_EXTRA_BUILD_FLAGS": None}).connect()


@pytest.fixture
def rng():
    return np.random.default_rng(20261)
