"""libclmath-client as another project meets it: installed, and found with pkg-config."""

import re
import subprocess

import pytest

from support.programs import BUILD, PATIENCE, ROOT, built, environment

pytestmark = pytest.mark.tools

STRICT = ["-pedantic", "-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-Werror"]
HEADERS = sorted((ROOT / "include" / "clmath").glob("*.h"))

CPP_PROGRAM = """
#include <clmath/client.h>
#include <cstdio>
#include <memory>

int main() {
    const double x[] = { 1, 1 }, beta[] = { 0 };
    const clmath_named_operand parameter = { "beta", clmath_inline(clmath_vector(beta, 1)) };
    auto glm = clmath_opts<clmath_glm>();
    glm.family = "bernoulli_logit";
    glm.x = clmath_inline(clmath_matrix(x, 2, 1, CLMATH_ROW_MAJOR));
    glm.y = clmath_number(1);
    auto args = clmath_opts<clmath_eval_args>();
    args.parameters = &parameter;
    args.parameter_count = 1;

    clmath_client *client;
    clmath_result *result;
    if (clmath_connect(nullptr, &client, nullptr) != CLMATH_OK)
        return 1;
    const std::unique_ptr<clmath_client, decltype(&clmath_close)> owner(client, clmath_close);
    if (clmath_glm_eval(client, &glm, &args, &result, nullptr) != CLMATH_OK)
        return 1;
    std::printf("%.6f", clmath_result_number(result, "lp"));
    clmath_result_free(result);
}
"""


def tool(*command, env=None):
    options = {"capture_output": True, "text": True, "timeout": PATIENCE}
    finished = subprocess.run(command, env=environment(env), check=False, **options)
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout


class Installation:
    """What `meson install` leaves, under a scratch root."""

    def __init__(self, root):
        tool("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", root)
        [description] = root.rglob("clmath-client.pc")
        self._env = {"PKG_CONFIG_PATH": description.parent}
        prefix = self._pkg_config("--variable=prefix")[0]
        self._moved = f"--define-variable=prefix={root}{prefix}"
        [self.shared] = root.rglob("libclmath-client.so")
        [self.static] = root.rglob("libclmath-client.a")

    def _pkg_config(self, *options):
        return tool("pkg-config", *options, "clmath-client", env=self._env).split()

    def flags(self, *options):
        return self._pkg_config(self._moved, "--cflags", "--libs", *options)

    def run(self, program, daemon):
        env = {"LD_LIBRARY_PATH": self.shared.parent, "CLMATH_SOCKET": daemon.socket}
        return tool(program, env=env)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("root"))


def dynamic_entries(path, kind):
    return set(re.findall(rf"^\s*{kind}\s+(\S+)", tool("objdump", "-p", path), re.MULTILINE))


def libraries_needed(path):
    return {name.partition(".so")[0] for name in dynamic_entries(path, "NEEDED")}


def symbols(path, *options):
    lines = tool("nm", "--defined-only", "--extern-only", *options, path).splitlines()
    return {fields[2] for fields in map(str.split, lines) if len(fields) == 3}


def test_the_shared_library_has_a_soname(installed):
    assert dynamic_entries(installed.shared, "SONAME") == {"libclmath-client.so.0"}
    assert installed.shared.with_name("libclmath-client.so.0").exists()


def test_the_shared_library_exports_what_the_headers_declare_and_no_more(installed):
    declaration = re.compile(r"^(?!static|template)\w[\w *]*\b(clmath_\w+)\(", re.MULTILINE)
    declared = declaration.findall("".join(header.read_text() for header in HEADERS))
    assert "clmath_glm_grad" in declared
    assert symbols(installed.shared, "--dynamic") == set(declared)


def test_every_symbol_of_the_static_library_has_the_prefix(installed):
    defined = symbols(installed.static)
    assert "clmath_glm_grad" in defined
    assert [name for name in defined if not name.startswith("clmath_")] == []


def test_the_library_needs_neither_opencl_nor_libuv(installed):
    needed = " ".join([*libraries_needed(installed.shared), *installed.flags("--static")])
    assert "msgpack" in needed
    assert not re.search(r"(lib|-l)(OpenCL|uv)", needed)


def test_the_example_links_only_the_client_library():
    assert libraries_needed(built("hmc")) == {"libclmath-client", "libm", "libc"}


@pytest.mark.parametrize(
    "compiler", ["cc -xc -std=c11", "c++ -xc++ -std=c++11", "c++ -xc++ -std=c++20"]
)
def test_each_header_stands_alone_in_strict_c_and_cpp(compiler):
    assert tool(*compiler.split(), *STRICT, "-fsyntax-only", f"-I{ROOT}/include", *HEADERS) == ""


@pytest.mark.parametrize("static", [False, True], ids=["shared", "static"])
def test_the_manuals_program_builds_with_pkg_config_and_runs(installed, daemon, tmp_path, static):
    manual = (ROOT / "docs" / "c-client.md").read_text()
    source, output = re.search(r"```c\n(.*?)```.*?```text\n(.*?)```", manual, re.DOTALL).groups()
    (tmp_path / "first.c").write_text(source)
    flags = ["-static", *installed.flags("--static")] if static else installed.flags()
    tool("cc", "-std=c11", *STRICT, tmp_path / "first.c", "-o", tmp_path / "first", *flags)
    assert ("libclmath-client" in libraries_needed(tmp_path / "first")) != static
    assert installed.run(tmp_path / "first", daemon) == output


def test_a_cpp_program_builds_with_pkg_config_and_runs(installed, daemon, tmp_path):
    source, program = tmp_path / "main.cpp", tmp_path / "main"
    source.write_text(CPP_PROGRAM)
    tool("c++", "-std=c++11", *STRICT, source, "-o", program, *installed.flags())
    assert installed.run(program, daemon) == "-1.386294"
