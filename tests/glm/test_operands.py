"""The forms that operands may take, and the refusal of all others."""

import numpy as np
import pytest

from support.cases import bits, simulate, solve
from support.families import FAMILIES
from support.sweeps import BERNOULLI, NORMAL, every_family, one_family
from support.text import assert_mentions

BINOMIAL = FAMILIES["binomial_logit"]
NON_FINITE = [np.nan, np.inf, -np.inf]


@pytest.fixture
def case(rng):
    return simulate(NORMAL, rng, 37, 3)


def without(arguments, name):
    return {key: value for key, value in arguments.items() if key != name}


@every_family
def test_a_column_will_do_for_a_vector(glm, rng, family):
    case = simulate(family, rng, 37, 3)
    y, beta = case.inputs["y"][:, None], case.inputs["beta"].reshape(3, -1)
    case.check_model(glm, y=glm.put("y", y))
    reply = case.evaluate(glm, y=y, beta=beta)
    case.assert_close("lp", reply["lp"])
    assert reply["d_beta"].shape == beta.shape
    case.assert_close("d_beta", reply["d_beta"].squeeze())


@pytest.mark.parametrize("name", ["x", "y", "alpha", "beta", "sigma"])
def test_integers_will_do_for_reals(glm, rng, name):
    shapes = {"x": (37, 3), "y": 37, "alpha": 37, "beta": 3, "sigma": 37}
    integers = {key: rng.integers(1, 4, shape, np.int32) for key, shape in shapes.items()}
    case = solve(NORMAL, {key: value.astype(float) for key, value in integers.items()})
    case.check_eval(glm, **{name: integers[name]})
    case.check_eval(glm, **{name: glm.put(name, integers[name])})


def test_theta_may_be_a_list_or_resident(glm, case):
    model = case.bind(glm)["model"]
    forms = [case.theta, case.theta.tolist(), glm.put("theta", case.theta)]
    replies = [bits(glm.call("glm.grad", model=model, theta=theta)) for theta in forms]
    assert replies == [replies[0]] * len(forms)


def test_one_matrix_may_serve_as_several_operands(glm, rng):
    v = rng.uniform(1, 2, 37)
    case = solve(NORMAL, {"x": v[:, None], "y": v, "alpha": v, "beta": np.ones(1), "sigma": v})
    glm.put("v", v)
    case.check_eval(glm, y="v", alpha="v", sigma="v")


def test_nil_stands_for_an_absent_argument(client, case):
    assert bits(case.evaluate(client, want=None, propto=None)) == bits(case.evaluate(client))


@one_family
@pytest.mark.parametrize(("row", "column"), [(1, 3), (777, 2), (70_001, 3)])
def test_a_non_finite_x_is_refused_with_its_row_and_column(glm, rng, family, row, column):
    case = simulate(family, rng, 70_001, 3)
    # A zero coefficient must not hide the value.
    case = case.spoilt("beta", column - 1, 0)
    for value in NON_FINITE:
        bad = case.spoilt("x", (row - 1, column - 1), value)
        for x in (bad.inputs["x"], glm.upload("x", bad.inputs["x"], 9001, replace=True)):
            for message in (bad.refusal(glm, "data", x=x), bad.bind_refusal(glm, "data", x=x)):
                assert_mentions(message, "x", f"row {row}", f"column {column}")


def check_bad_response(client, case, row):
    family = case.family
    for name in ["y", "trials"] if family.has_trials else ["y"]:
        beyond = [case.classes + 1] if family.has_classes else []
        for value in NON_FINITE + family.outside.get(name, []) + beyond:
            bad = case.spoilt(name, row - 1, value)
            for form in (bad.inputs[name], client.put("bad", bad.inputs[name], replace=True)):
                for refusal in (bad.refusal, bad.bind_refusal):
                    assert_mentions(refusal(client, "data", **{name: form}), name, f"row {row}")


@every_family
@pytest.mark.parametrize("row", [1, 777])
def test_a_bad_response_is_refused_with_its_row(client, rng, family, row):
    check_bad_response(client, simulate(family, rng, 777, 3), row)


def test_a_bad_response_is_found_in_the_last_of_many_rows(client, rng):
    check_bad_response(client, simulate(BINOMIAL, rng, 70_001, 3), 70_001)


def test_a_count_may_reach_its_own_trials_and_no_more(client, rng):
    case = simulate(BINOMIAL, rng, 37, 3)
    trials = case.inputs["trials"]
    case.solved(y=trials).check_model(client)
    for row in (0, 36):
        bad = case.spoilt("y", row, trials[row] + 1)
        assert_mentions(bad.bind_refusal(client, "data"), "y", f"row {row + 1}", trials[row])
    message = (
        case.spoilt("trials", ..., 5).spoilt("trials", 20, 2).bind_refusal(client, "data", y=3)
    )
    assert_mentions(message, "y", "row 21")


def test_trials_are_needed_by_the_binomial_and_refused_by_others(client, rng, case):
    binomial = simulate(BINOMIAL, rng, 37, 3).without("trials")
    for bad in (binomial, case.with_inputs(trials=5)):
        assert_mentions(bad.refusal(client, "invalid"), "trials")
        assert_mentions(bad.bind_refusal(client, "invalid"), "trials")


@every_family
def test_a_bad_value_is_refused_in_an_operand_that_is_repeated(client, rng, family):
    case = simulate(family, rng, 37, 3)
    for value in NON_FINITE + family.outside.get("y", []):
        assert_mentions(case.refusal(client, "data", y=value), "y")
    for value in NON_FINITE:
        assert_mentions(case.refusal(client, "data", x=[1, value, 1]), "x", 2)


@pytest.mark.parametrize("order", "FC")
def test_of_several_bad_values_the_first_row_is_named(shared_daemon, rng, order):
    client = shared_daemon("--max-buffer", "2M").connect()
    case = simulate(NORMAL, rng, 100_003, 10)
    for at in [(60_000, 9), (60_001, 0), (99_000, 0)]:
        case = case.spoilt("x", at, np.nan)
    x = client.upload("x", np.asarray(case.inputs["x"], order=order))
    assert_mentions(case.refusal(client, "data", x=x), "row 60001", "column 10")


@every_family
def test_a_bad_parameter_is_refused_with_its_name_and_place(client, rng, family):
    case = simulate(family, rng, 777, 3, groups=[100])
    model = case.bind(client)["model"]
    for name in case.parameter_names:
        shape = (777,) if name in case.row_parameter_names else np.shape(case.inputs[name])
        ordinary = case.with_inputs(**{name: np.broadcast_to(case.inputs[name], shape)})
        for value in NON_FINITE + family.outside.get(name, []):
            bad = ordinary.spoilt(name, (-1,) * len(shape), value)
            assert_mentions(bad.refusal(client, "domain"), name, *shape)
            resident = client.put("bad", bad.inputs[name], replace=True)
            assert_mentions(bad.refusal(client, "domain", **{name: resident}), name, *shape)

            theta = case.spoilt(name, ..., value).theta
            assert_mentions(client.refusal("domain", "glm.grad", model=model, theta=theta), name)


@pytest.mark.parametrize(("name", "right"), [("y", 37), ("alpha", 37), ("sigma", 37), ("beta", 3)])
@pytest.mark.parametrize("wrong", [0, 1, 41])
def test_a_vector_of_the_wrong_length_is_refused_with_both_lengths(
    client, case, name, right, wrong
):
    assert_mentions(case.refusal(client, "shape", **{name: np.ones(wrong)}), name, right, wrong)


def test_bind_refuses_a_y_of_the_wrong_length_with_both_lengths(client, case):
    data = {**case.data, "y": np.ones(41)}
    assert_mentions(client.refusal("shape", "glm.bind", family="normal_id", **data), "y", 37, 41)


@pytest.mark.parametrize("shape", [(4,), (6,), (0,), (7, 2)])
def test_a_theta_of_the_wrong_length_is_refused_with_both_lengths(client, case, shape):
    request = {"model": case.bind(client)["model"], "theta": np.ones(shape)}
    assert_mentions(client.refusal("shape", "glm.grad", **request), "theta", 5, shape[0])
    client.refusal("shape", "glm.rows", **request, what="eta", first=0, count=1)


@pytest.mark.parametrize(
    ("name", "shape"),
    [("x", ()), ("x", (37, 3, 1)), ("y", (37, 2)), ("y", (1, 37)), ("beta", (1, 3)), ("beta", ())],
)
def test_an_operand_of_the_wrong_rank_is_refused(client, case, name, shape):
    assert_mentions(case.refusal(client, "shape", **{name: np.ones(shape)}), name)


@pytest.mark.parametrize("name", ["x", "y", "alpha", "beta", "sigma"])
def test_an_operand_of_the_wrong_kind_is_refused_by_name(client, case, name):
    complex_values = np.asarray(case.inputs[name], complex)
    for wrong in (True, b"\0" * 8, {}, ["one"], complex_values, client.put("z", complex_values)):
        assert_mentions(case.refusal(client, "invalid", **{name: wrong}), name)


@pytest.mark.parametrize("name", ["x", "y", "alpha", "beta", "sigma"])
def test_an_unknown_matrix_is_refused_by_name(client, case, name):
    assert_mentions(case.refusal(client, "not_found", **{name: "nowhere"}), "nowhere")


@pytest.mark.parametrize("name", ["family", "x", "y", "beta", "sigma"])
def test_a_missing_argument_is_refused_by_name(client, case, name):
    arguments = without({"family": "normal_id", **case.inputs}, name)
    assert_mentions(client.refusal("invalid", "glm.eval", **arguments), name)


def test_an_unknown_family_is_refused_with_the_likely_ones(client, case):
    assert_mentions(case.refusal(client, "invalid", family="poison_log"), "poisson_log")
    assert_mentions(case.refusal(client, "invalid", family="logit"), "logit", "bernoulli_logit")
    assert_mentions(client.refusal("invalid", "glm.bind", family="logit", **case.data), "logit")


def test_what_belongs_to_another_family_is_refused(client, rng):
    case = simulate(BERNOULLI, rng, 37, 3)
    assert_mentions(case.refusal(client, "invalid", sigma=1), "sigma")
    assert_mentions(case.refusal(client, "invalid", want=["d_y"]), "d_y")


def test_bind_refuses_parameters(client, case):
    arguments = {"family": "normal_id", **case.data, "beta": case.inputs["beta"]}
    assert_mentions(client.refusal("invalid", "glm.bind", **arguments), "beta")


def test_an_unknown_result_is_refused_by_name(client, case):
    assert_mentions(case.refusal(client, "invalid", want=["hessian"]), "hessian")
    request = {"model": case.bind(client)["model"], "theta": case.theta, "first": 0, "count": 1}
    assert_mentions(client.refusal("invalid", "glm.rows", **request, what="hessian"), "hessian")


@pytest.mark.parametrize(("first", "count"), [(0, 38), (37, 1), (38, 0), (2**52, 2**52)])
def test_rows_beyond_the_data_are_refused_with_their_number(client, case, first, count):
    request = {"model": case.bind(client)["model"], "theta": case.theta, "what": "eta"}
    assert_mentions(client.refusal("shape", "glm.rows", **request, first=first, count=count), 37)


def test_a_result_too_large_for_a_message_is_refused(client, rng):
    case = simulate(NORMAL, rng, 90_000, 100)
    x = client.upload("x", case.inputs["x"])
    assert case.inputs["x"].nbytes > client.call("hello")["limits"]["message_bytes"]
    case.refusal(client, "limit", x=x, want=["d_x"])
    case.assert_close("lp", case.evaluate(client, x=x)["lp"])


@pytest.mark.parametrize("count", [3.0000000000000004, 2**53 + 1])
def test_a_count_that_is_nearly_right_is_quoted_exactly(client, count):
    message = client.refusal("data", "glm.bind", family="poisson_log", y=[count], x=[[1]])
    assert float(message.split()[2]) == float(count)


def test_a_slope_can_count_the_rows_of_a_repeated_x(client):
    groups = [{"level": 1, "levels": 1, "z": [1, 2, 3]}]
    assert client.call("glm.bind", family="poisson_log", y=1, x=[1], groups=groups)["rows"] == 3


@pytest.mark.parametrize("parameter", ["alpha", "sigma"])
@pytest.mark.parametrize(
    ("name", "bad"),
    [
        ("weights", {"weights": [1, -1]}),
        ("offset", {"offset": [0, np.inf]}),
        ("level", {"groups": [{"level": [1, 3], "levels": 2, "u": [0, 0]}]}),
    ],
)
def test_bad_data_are_not_hidden_by_a_bad_parameter(client, name, bad, parameter):
    """A sampler takes a domain error for a rejection, and would go on."""
    request = {"family": "normal_id", "x": [[1], [2]], "y": [0, 1], "beta": [1], "sigma": 1}
    request |= bad | {parameter: [1, np.nan]}
    assert client.refusal("data", "glm.eval", **request).startswith(name)


@pytest.mark.parametrize(
    ("code", "bad", "mention"),
    [("not_found", lambda name: name, "'{}'"), ("shape", lambda name: [1, 1, 1], "{} ")],
)
def test_of_several_bad_operands_the_first_is_named(client, code, bad, mention):
    names = ["y", "trials", "weights", "offset", "level"]
    for first, name in enumerate(names):
        given = dict.fromkeys(names, 1) | {later: bad(later) for later in names[first:]}
        groups = [{"level": given.pop("level"), "levels": 1}]
        message = client.refusal(
            code, "glm.bind", family="binomial_logit", x=[[1], [2]], groups=groups, **given
        )
        assert (message if code == "shape" else message.split()[-1]).startswith(
            mention.format(name)
        )
