"""Seeded comparisons with NumPy, at the sizes where tiles, kernels and buffers change."""

import numpy as np
import pytest

from support.cases import simulate, solve, upload_data
from support.families import FAMILIES

every_family = pytest.mark.parametrize("family", FAMILIES.values(), ids=str)

# Sweeps of the skeletons use one family, since every width compiles a kernel. This one has a
# parameter of its own, and so the most sums.
NORMAL = FAMILIES["normal_id"]

EDGE_ROWS = sorted({2**power + step for power in range(13) for step in (-1, 0, 1)})
EDGE_COLUMNS = [1, 2, 4, 7, 8, 9, 16, 17, 32, 33, 64, 65, 128, 129, 256, 257, 512, 1024, 1025, 4099]

# Enough for every work-group of a large GPU to take several tiles.
MANY_ELEMENTS = 5_000_000


def check(client, case):
    operands = {name: client.upload(name, value, replace=True) for name, value in case.data.items()}
    model = case.check_model(client, **operands)
    case.check_eval(client, **operands)
    client.call("glm.unbind", model=model)


def with_a_value_for_each_row(case, rng):
    names = [name for name in case.parameter_names if name != "beta"]
    varied = {name: case.inputs[name] * rng.uniform(0.5, 1.5, case.rows) for name in names}
    return solve(case.family, case.inputs | varied)


@every_family
@pytest.mark.parametrize("columns", [0, 3, 100])
def test_every_number_of_rows_around_a_tile_edge_is_right(glm, rng, family, columns):
    for rows in EDGE_ROWS:
        check(glm, simulate(family, rng, rows, columns))


@pytest.mark.parametrize("columns", EDGE_COLUMNS)
def test_every_width_around_a_kernel_edge_is_right(glm, rng, columns):
    for rows in (1, 9, 65, 523):
        check(glm, simulate(NORMAL, rng, rows, columns))


@every_family
@pytest.mark.parametrize("columns", [0, 10, 50, 100, 1000, 4099])
def test_data_that_keep_every_work_group_busy_are_right(glm, rng, family, columns):
    check(glm, simulate(family, rng, MANY_ELEMENTS // max(columns, 10) + 3, columns))


@every_family
@pytest.mark.parametrize("rows", [0, 1, 43])
def test_a_hundred_thousand_columns_are_right(glm, rng, family, rows):
    check(glm, simulate(family, rng, rows, 100_000))


@pytest.mark.oclgrind
@pytest.mark.parametrize(
    ("rows", "columns"), [(1, 1), (1301, 3), (263, 10), (131, 50), (67, 100), (19, 1000), (9, 4099)]
)
def test_ragged_last_tiles_are_right(glm, rng, rows, columns):
    check(glm, simulate(NORMAL, rng, rows, columns))


@every_family
@pytest.mark.parametrize(("rows", "columns"), [(70_001, 3), (1031, 100), (67, 4099)])
def test_parameters_with_a_value_for_each_row_are_right(glm, rng, family, rows, columns):
    with_a_value_for_each_row(simulate(family, rng, rows, columns), rng).check_eval(glm)


@every_family
@pytest.mark.parametrize(("rows", "columns"), [(70_001, 3), (1031, 100), (67, 4099)])
def test_one_row_of_x_is_repeated_for_any_number_of_rows(glm, rng, family, rows, columns):
    drawn = simulate(family, rng, rows, columns)
    row = drawn.inputs["x"][0]
    case = solve(family, drawn.inputs | {"x": np.tile(row, (rows, 1))})
    for results in (case.expected, case.atol):
        results["d_x"] = results["d_x"].sum(axis=0)
    case.check_eval(glm, x=row)
    case.check_model(glm, x=row)


@every_family
def test_one_y_is_repeated_for_any_number_of_rows(glm, rng, family):
    drawn = simulate(family, rng, 70_001, 3)
    case = solve(family, drawn.inputs | {"y": drawn.inputs["y"][0]})
    case.check_eval(glm)
    case.check_model(glm)


@every_family
@pytest.mark.parametrize("columns", [0, 3, 100])
def test_a_model_without_an_intercept_is_right(glm, rng, family, columns):
    inputs = simulate(family, rng, 203, columns).inputs
    check(glm, solve(family, {name: inputs[name] for name in inputs if name != "alpha"}))


@every_family
@pytest.mark.parametrize("what", ["pointwise", "eta"])
@pytest.mark.parametrize("columns", [3, 4099])
def test_any_range_of_rows_is_right(glm, rng, family, what, columns):
    case = simulate(family, rng, 531, columns)
    request = {"model": case.bind(glm)["model"], "theta": case.theta, "what": what}
    whole = glm.call("glm.rows", **request, first=0, count=531)["value"]
    case.assert_close(what, whole)
    for first, count in [(0, 0), (0, 1), (7, 2), (8, 8), (13, 300), (530, 1), (531, 0)]:
        piece = glm.call("glm.rows", **request, first=first, count=count)["value"]
        assert np.array_equal(piece, whole[first : first + count])


@every_family
@pytest.mark.parametrize(("rows", "columns"), [(100_003, 10), (9001, 100), (203, 4099)])
def test_an_x_that_spans_several_buffers_is_right(
    shared_daemon, skeleton_flags, rng, family, rows, columns
):
    client = shared_daemon(*skeleton_flags, "--max-buffer", "2M").connect()
    case = simulate(family, rng, rows, columns)
    assert case.inputs["x"].nbytes > 3 * 2**21
    operands = upload_data(client, case)

    request = {"model": case.check_model(client, **operands), "theta": case.theta}
    eta = client.call("glm.rows", **request, what="eta", first=5, count=rows - 5)["value"]
    assert eta == pytest.approx(case.expected["eta"][5:], rel=0, abs=case.atol["eta"])
    case.check_eval(client, **operands)
    with_a_value_for_each_row(case, rng).check_eval(client)


@every_family
def test_a_y_that_spans_several_buffers_is_right(shared_daemon, skeleton_flags, rng, family):
    client = shared_daemon(*skeleton_flags, "--max-buffer", "2M").connect()
    case = simulate(family, rng, 700_001, 3)
    assert case.inputs["y"].nbytes > 2**21
    check(client, case)
