"""Files through clmath-ctl and back, with NumPy and Python's own parsers as the reference.
The many spellings of CSV and JSON are in tests/table."""

import csv
import gzip
import io
import json
import subprocess

import numpy as np
import pytest

from support.programs import DATA, PATIENCE, REFERENCE, built
from support.text import assert_fails, output_of

TYPES = ["?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8", "c8", "c16"]
EDGES = [0.0, -0.0, 0.1, 5e-324, 2.2250738585072014e-308, 1.7976931348623157e308, 2.0**53 + 2, 3e9]


@pytest.fixture
def uploaded(ctl, client):
    """Uploads a file, or bytes through a pipe, and gives what the daemon then holds."""

    def upload(source, *flags):
        file, piped = ("-", source) if isinstance(source, bytes) else (source, b"")
        finished = ctl("upload", "m", file, "--replace", *flags, input=piped, text=False)
        assert (finished.returncode, finished.stderr) == (0, b"")
        return client.get("m")

    return upload


def assert_same_bits(actual, expected):
    expected = np.asarray(expected, complex if np.iscomplexobj(expected) else float)
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    assert actual.tobytes() == expected.tobytes()


def npy(values, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, values, version)
    return file.getvalue()


def read_csv(path):
    lines = [line for line in path.read_text().splitlines() if not line.startswith("#")]
    names, *rows = csv.reader(lines)
    return names, np.array([[float(cell) for cell in row] for row in rows])


@pytest.mark.parametrize("name", ["anes96.csv", "randhie.csv"])
def test_a_real_file_gives_its_columns_in_the_order_asked_for(uploaded, name):
    names, values = read_csv(DATA / name)
    assert_same_bits(uploaded(DATA / name), values)
    picked = uploaded(DATA / name, "--columns", f"{names[3].upper()}, {names[0]}")
    assert_same_bits(picked, values[:, [3, 0]])


def test_the_reference_files_and_cmdstans_output_are_read(uploaded):
    for path in (REFERENCE / "data").glob("*.csv"):
        assert_same_bits(uploaded(path), read_csv(path)[1])
    path = REFERENCE / "data" / "wells.data.json"
    for key, value in json.loads(path.read_text()).items():
        assert_same_bits(uploaded(path, "--key", key), value)


def test_a_name_with_a_comma_goes_in_quotes(uploaded):
    picked = uploaded(b'id,"size, cm"\n1,2\n', "--columns", '"size, cm",id')
    assert picked.tolist() == [[2, 1]]


def test_options_settle_an_ambiguous_file(ctl, uploaded):
    text = "0\t1\n1,234\t2,345\n"
    assert_fails(ctl("upload", "m", "-", input=text), 1, "line 1", "--header")
    assert_fails(ctl("upload", "m", "-", "--header", "1", input=text), 1, "line 2", "--decimal")
    values = uploaded(text.encode(), "--header", "none", "--decimal", ",", "--separator", "tab")
    assert values.tolist() == [[0, 1], [1.234, 2.345]]


def test_gzip_is_unpacked_whatever_it_holds(uploaded, rng, tmp_path):
    values = rng.normal(size=(20_000, 2))
    text = "".join(f"{a!r},{b!r}\n" for a, b in values.tolist())
    members = b"".join(gzip.compress(part.encode(), 1) for part in (text[:99], "", text[99:]))
    (tmp_path / "m.csv.gz").write_bytes(members)
    assert_same_bits(uploaded(tmp_path / "m.csv.gz"), values)
    for contents in (members, gzip.compress(npy(values), 1)):
        assert_same_bits(uploaded(contents), values)
    assert_same_bits(uploaded(gzip.compress(text.encode("utf-16"), 1), "--encoding=utf-16"), values)
    assert uploaded(gzip.compress(b'{"y": [1, 2]}')).tolist() == [1, 2]


def test_damaged_gzip_is_refused_and_loses_no_rows(ctl, client, tmp_path):
    whole = gzip.compress(b"a,b\n" + b"1,2\n" * 100_000)
    wrong_sum = whole[:-8] + bytes(4) + whole[-4:]
    for contents in (whole[:5], whole[:99], whole[:-1], wrong_sum, whole + whole[1:]):
        (tmp_path / "m.gz").write_bytes(contents)
        assert_fails(ctl("upload", "m", tmp_path / "m.gz"), 1, "m.gz", "gzip file is damaged")
    assert client.names() == []


def test_a_zip_archive_is_refused_with_what_to_save_instead(ctl, tmp_path):
    np.savez(tmp_path / "m.npz", a=np.eye(2))
    for flags in ([], ["--encoding=utf-16"]):
        refusal = ctl("upload", "m", tmp_path / "m.npz", *flags)
        assert_fails(refusal, 1, "m.npz", "zip archive", "scipy.io.mmwrite", "numpy.save")


def test_the_ending_decides_the_format_where_there_is_one(ctl, uploaded, tmp_path):
    for name in ["x.CSV", "x.json", "x.npy"]:
        (tmp_path / name).write_text("[mm],b\n1,2\n")
    assert uploaded(tmp_path / "x.CSV").tolist() == [[1, 2]]
    assert_fails(ctl("upload", "x", tmp_path / "x.json"), 1, "x.json", "line 1", "JSON")
    assert_fails(ctl("upload", "x", tmp_path / "x.npy"), 1, "numpy.save")


def test_a_long_path_does_not_crowd_out_the_cause(ctl, tmp_path):
    folder = tmp_path.joinpath(*["folder" * 10] * 25)
    folder.mkdir(parents=True)
    (folder / "x.csv").write_text("a\nNA\n")
    assert_fails(ctl("upload", "x", folder / "x.csv"), 1, "x.csv", "line 2", "missing")


@pytest.mark.parametrize("code", TYPES)
def test_npy_of_each_type_order_and_byte_order_is_read_exactly(uploaded, rng, tmp_path, code):
    dtype = np.dtype(code)
    values = np.frombuffer(rng.bytes(600 * dtype.itemsize), dtype).reshape(200, 3)
    if dtype.kind == "b":
        values = values.view("u1") > 127
    elif dtype.kind in "iu":
        values = values >> max(0, 8 * dtype.itemsize - 53)
    else:
        values = np.where(np.isfinite(values), values, dtype.type(1))
    for byte_order in "<>":
        for order in "CF":
            np.save(tmp_path / "m.npy", values.astype(dtype.newbyteorder(byte_order), order=order))
            assert_same_bits(uploaded(tmp_path / "m.npy"), values)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (0,), (5,), (5, 1), (0, 3), (2, 0)])
def test_npy_keeps_its_shape(uploaded, rng, shape, version):
    values = np.asarray(rng.normal(size=shape))
    assert_same_bits(uploaded(npy(values, version)), values)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("shape", [(100_003, 7), (70, 70_001)])
def test_npy_of_many_blocks_is_read_whole_or_by_columns(uploaded, rng, tmp_path, shape, order):
    values = np.asarray(rng.normal(size=shape), order=order)
    np.save(tmp_path / "m.npy", values)
    assert_same_bits(uploaded(tmp_path / "m.npy"), values)
    values[:, 1] = np.nan
    assert_same_bits(uploaded(npy(values), "--columns", "7,1"), values[:, [6, 0]])


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize(
    ("code", "value", "fact"),
    [
        ("f2", np.inf, "finite"),
        ("f8", np.nan, "finite"),
        ("c16", complex(0, np.inf), "finite"),
        ("i8", 2**53 + 1, "exactly"),
        ("i8", 2**63 - 1, "exactly"),
        ("u8", 2**64 - 1, "exactly"),
    ],
)
def test_a_bad_npy_value_is_refused_with_its_place(ctl, client, tmp_path, code, value, fact, order):
    values = np.zeros((5, 3), code, order)
    values[3, 1] = value
    np.save(tmp_path / "m.npy", values)
    assert_fails(ctl("upload", "m", tmp_path / "m.npy"), 1, "row 4", "column 2", fact)
    assert client.names() == []


def test_whole_numbers_in_json_are_not_cut_to_32_bits(ctl, uploaded):
    assert uploaded(b'{"X": [[3000000000, 1], [2, 4]]}').tolist() == [[3e9, 1], [2, 4]]
    assert output_of(ctl("download", "m")) == "3000000000,1\n2,4\n"


def test_an_empty_json_list_is_no_rows_and_gives_a_log_density_of_zero(uploaded, client):
    assert uploaded(b'{"y": []}').shape == (0,)
    model = {"family": "bernoulli_logit", "y": "m", "alpha": 0.5}
    assert client.call("glm.eval", x=np.zeros((0, 2)), beta=[1, 2], **model)["lp"] == 0
    assert client.call("glm.eval", x="m", beta="m", **model)["lp"] == 0


def test_json_rows_without_columns_are_kept(uploaded):
    assert uploaded(b'{"X": [[], []]}').shape == (2, 0)


@pytest.mark.parametrize("rows", ['[[1], ["NaN"]]', "[[1], [NaN]]", "[[1], [2, 3]]"])
def test_json_with_nan_or_ragged_rows_is_refused_with_the_position(ctl, client, rows):
    assert_fails(ctl("upload", "m", "-", input=f'{{"X": {rows}}}'), 1, "'X'", "row 2")
    assert client.names() == []


READERS = {
    "m.csv": lambda path: np.loadtxt(path, delimiter=","),
    "m.tsv": lambda path: np.loadtxt(path, delimiter="\t"),
    "m.JSON": lambda path: np.array(json.loads(path.read_text())["x"], float),
    "m.npy": np.load,
}


@pytest.mark.parametrize("file", READERS)
def test_a_download_holds_the_same_doubles(ctl, client, uploaded, rng, tmp_path, file):
    values = np.frombuffer(rng.bytes(8 * 8 * 500)).reshape(-1, 8)
    values = np.vstack([EDGES, np.where(np.isfinite(values), values, 1)])
    assert output_of(ctl("download", client.put("x", values), tmp_path / file)) == ""
    assert_same_bits(READERS[file](tmp_path / file), values)
    assert_same_bits(uploaded(tmp_path / file), values)


@pytest.mark.parametrize(
    "values",
    [
        [[0.0, 1.0], [0.5, 1.5]],
        [[2023.0, 2024.0], [1.0, 2.0]],
        [[1.234, 5.678]],
        [[1.5], [2.5]],
        [[0.0], [0.5], [0.7]],
        [[1.0, 5.0]] * 10,
    ],
)
def test_printed_csv_is_never_ambiguous(ctl, client, uploaded, values):
    printed = output_of(ctl("download", client.put("x", np.array(values))))
    assert_same_bits(uploaded(printed.encode()), values)


@pytest.mark.parametrize("file", ["m.npy", "m.json"])
@pytest.mark.parametrize("shape", [(), (0,), (3,), (1, 3), (2, 0), (100_001, 3)])
def test_npy_and_json_downloads_keep_the_rank(ctl, client, uploaded, tmp_path, shape, file):
    values = np.arange(np.prod(shape), dtype=float).reshape(shape)
    output_of(ctl("download", client.put("x", values), tmp_path / file))
    assert_same_bits(uploaded(tmp_path / file), values)


@pytest.mark.parametrize("values", [np.array([[1, -2]], "i4"), np.array([[1 + 2j], [3 - 4j]])])
def test_an_npy_download_keeps_the_type(ctl, client, tmp_path, values):
    output_of(ctl("download", client.put("x", values), tmp_path / "m.npy"))
    saved = np.load(tmp_path / "m.npy")
    assert (saved.dtype, saved.tolist()) == (values.dtype, values.tolist())


def test_a_json_download_is_spelt_as_stan_reads_it(ctl, client, tmp_path):
    name = client.put('a "b"', np.array([1, 3e9, np.nan, -np.inf]))
    output_of(ctl("download", name, tmp_path / "m.json"))
    values = json.loads((tmp_path / "m.json").read_text())[name]
    assert list(map(repr, values)) == ["1", "3000000000.0", "'NaN'", "'-Inf'"]


def peak_memory(daemon, pieces):
    """Of a clmath-ctl that has read all the pieces from a pipe, and waits for its end."""
    command = [built("clmath-ctl"), "upload", "m", "-", "--replace", "--socket", daemon.socket]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL) as process:
        *body, ending = pieces
        process.stdin.writelines(body)
        process.stdin.flush()
        with open(f"/proc/{process.pid}/status") as status:
            kibibytes = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
        process.communicate(ending, timeout=PATIENCE)
    assert process.returncode == 0
    return kibibytes * 1024


@pytest.mark.parametrize(
    ("start", "row", "ending"), [(b"a,b\n", b"1.5,2.5\n", b""), (b"[", b"[1.5,2],", b"[1,2]]")]
)
def test_memory_does_not_grow_with_the_rows(daemon, start, row, ending):
    megabyte = row * (1 << 17)
    small, large = (peak_memory(daemon, [start, *[megabyte] * size, ending]) for size in (2, 20))
    assert large - small < 2 << 20


@pytest.mark.huge
def test_a_file_above_4_gib_is_read_to_its_end(ctl, client, tmp_path):
    rows = (1 << 26) + 3
    values = np.lib.format.open_memmap(tmp_path / "m.npy", "w+", float, (rows, 8), True)
    values[-1] = np.arange(8)
    values.flush()
    output_of(ctl("upload", "m", tmp_path / "m.npy"))
    assert client.get("m", first=rows - 1, count=1).tolist() == [list(range(8))]
