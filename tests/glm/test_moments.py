"""glm.moments, against NumPy in extended precision."""

import numpy as np
import pytest

from support.cases import simulate
from support.sweeps import every_family
from support.text import assert_mentions


def mean_and_sd(values, weights):
    values, weights = np.asarray(values, np.longdouble), np.asarray(weights, np.longdouble)
    origin = values[np.argmax(weights)]
    drift = weights @ (values - origin) / weights.sum()
    return origin + drift, np.sqrt(weights @ (values - origin - drift) ** 2 / weights.sum())


def assert_moments(moments, x, y, weights=1.0, offset=0.0, groups=(), **_):
    rows = len(x) if np.ndim(x) == 2 else len(y)
    weights = np.broadcast_to(weights, rows)

    def check(found, values, figure):
        values = np.broadcast_to(values, (rows, *np.shape(found)))
        mean, sd = mean_and_sd(values[weights > 0], weights[weights > 0])
        expected, slack = {
            "mean": (mean, 1e-15 * abs(mean) + 1e-13 * sd),
            "sd": (sd, 1e-13 * sd),
            "rms": (np.hypot(mean, sd), 1e-13 * np.hypot(mean, sd)),
        }[figure]
        assert np.all(abs(found - expected) <= slack), (figure, found, expected)

    assert moments["weight"] == pytest.approx(weights.sum(), rel=1e-13)
    assert moments["x_mean"].shape == moments["x_sd"].shape == np.shape(x)[-1:]
    assert moments["z_rms"].shape == (len(groups),)
    for figure in "mean", "sd":
        check(moments[f"x_{figure}"], x, figure)
        check(moments[f"y_{figure}"], y, figure)
    check(moments["offset_mean"], offset.mean(1) if np.ndim(offset) == 2 else offset, "mean")
    for rms, group in zip(moments["z_rms"], groups, strict=True):
        check(rms, group.get("z", 1), "rms")


def measure(client, family="normal_id", **data):
    model = client.call("glm.bind", family=family, **data)["model"]
    return client.call("glm.moments", model=model)


def check(client, **data):
    moments = measure(client, **data)
    assert_moments(moments, **data)
    return moments


def with_all_terms(rng, rows, columns):
    level = rng.integers(1, 4, rows)
    return {
        "x": rng.normal(np.arange(columns), 2, (rows, columns)),
        "y": rng.normal(5, 3, rows),
        "weights": rng.exponential(size=rows) * (np.arange(rows) % 5 != 1),
        "offset": rng.normal(-2, 1, rows),
        "groups": [
            {"level": level, "levels": 3},
            {"level": level, "levels": 3, "z": rng.normal(1, 4, rows)},
            {"level": level, "levels": 3, "z": rng.integers(-3, 9, rows)},
        ],
    }


@pytest.mark.oclgrind
@pytest.mark.parametrize("rows", [1, 7, 8, 513, 1031])
def test_moments_are_weighted(client, rng, rows):
    assert check(client, **with_all_terms(rng, rows, 3))["z_rms"][0] == 1


@every_family
def test_y_is_measured_as_it_was_given(client, rng, family):
    case = simulate(family, rng, 1031, 3)
    moments = client.call("glm.moments", model=case.bind(client)["model"])
    assert_moments(moments, case.inputs["x"], case.inputs["y"])
    assert (moments["weight"], moments["offset_mean"]) == (1031, 0)


@pytest.mark.parametrize("is_number", [False, True])
def test_the_offset_is_averaged_over_all_classes(client, rng, is_number):
    data = with_all_terms(rng, 1031, 3) | {"y": rng.integers(1, 5, 1031)}
    data["offset"] = 2.5 if is_number else rng.normal([1, 2, 4, 8], 1, (1031, 4))
    check(client, family="categorical_logit", classes=4, **data)


@pytest.mark.parametrize(("rows", "columns"), [(100, 0), (2_200_003, 1), (45_001, 100), (21, 8200)])
def test_any_number_of_rows_and_columns_is_measured(client, rng, rows, columns):
    check(client, x=rng.normal(np.arange(columns), 2, (rows, columns)), y=rng.normal(size=rows))


@pytest.mark.parametrize(
    "x", [np.array([1.5, -2, 0]), np.arange(3093).reshape(1031, 3)], ids=["one_row", "integers"]
)
@pytest.mark.parametrize("is_resident", [False, True])
def test_x_may_have_any_form(client, rng, x, is_resident):
    data = with_all_terms(rng, 1031, 3) | {"x": x}
    operands = data | {"x": client.put("x", x)} if is_resident else data
    assert_moments(measure(client, **operands), **data)


def test_numbers_stand_for_every_row(client, rng):
    groups = [{"level": 1, "levels": 1, "z": -3}]
    check(client, x=rng.normal(size=(37, 3)), y=2, weights=0.5, offset=7, groups=groups)


@pytest.mark.parametrize("columns", [1, 13])
def test_data_may_span_several_buffers(shared_daemon, rng, columns):
    check(shared_daemon("--max-buffer", "2M").connect(), **with_all_terms(rng, 150_001, columns))


@pytest.mark.pocl
def test_a_work_group_may_have_one_thread(shared_daemon, client, rng):
    data = with_all_terms(rng, 1031, 3)
    alone = shared_daemon("--skeleton", "cpu", env={"POCL_MAX_WORK_GROUP_SIZE": "1"}).connect()
    np.testing.assert_equal(check(alone, **data), measure(client, **data))


def test_wild_scales_cost_no_digits(client, rng):
    data = with_all_terms(rng, 50_001, 0)
    noise = rng.uniform(-1, 1, (4, 50_001))
    columns = [1.7e9 + noise[0], 0 * noise[1] + 0.1, 1e150 * noise[2], 1e-140 * noise[3]]
    moments = check(client, **data | {"x": np.column_stack(columns), "y": 1e150 * noise[1]})
    assert (moments["x_mean"][1], moments["x_sd"][1]) == (0.1, 0)


@pytest.mark.parametrize(("weight", "outlier"), [(0, -1.7e308), (1e-300, 1e100)])
def test_an_outlier_without_weight_does_not_count(client, rng, weight, outlier):
    x, weights = rng.normal(size=(1031, 3)), np.ones(1031)
    x[:9], weights[:9] = outlier, weight
    check(client, x=x, y=x[:, 0], weights=weights)


@pytest.mark.parametrize("rows", [0, 9])
def test_without_weight_all_moments_are_zero(client, rng, rows):
    moments = measure(client, **with_all_terms(rng, rows, 3) | {"weights": np.zeros(rows)})
    vectors = {key: [0, 0, 0] for key in ["x_mean", "x_sd", "z_rms"]}
    numbers = dict.fromkeys(["weight", "y_mean", "y_sd", "offset_mean"], 0)
    np.testing.assert_equal(moments, vectors | numbers | {"offset_means": [0]})


def test_moments_repeat_their_bits_and_leave_no_trace(daemon, client, rng):
    model = client.call("glm.bind", family="normal_id", **with_all_terms(rng, 150_001, 3))["model"]
    counters = ["memory_used", "glm_gradients", "glm_passes"]
    before = [client.stat(name) for name in counters]
    first = client.call("glm.moments", model=model)
    others = [daemon.connect() for _ in range(3)]
    with daemon.paused():
        for other in others:
            other.send("glm.moments", model=model)
    for other in others:
        np.testing.assert_equal(other.receive().unwrap(), first)
    assert [client.stat(name) for name in counters] == before


def test_an_unknown_model_is_not_found(client):
    assert_mentions(client.refusal("not_found", "glm.moments", model=12345), 12345)
