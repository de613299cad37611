"""Models from formulas, through clmath-ctl, against design matrices that are written out in NumPy.
The spellings of formulas and cells, and most refusals, are in tests/fit/formula."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

from support.text import assert_fails, output_of

ROWS = 61
MOODS = ["low", "medium", "high"]


@pytest.fixture
def data(rng):
    return {
        "y": rng.integers(0, 5, ROWS),
        "a": rng.normal(size=ROWS),
        "f": rng.choice(["p", "q", "r"], ROWS),
        "Sepal.Length": rng.normal(size=ROWS),
        "g": rng.choice([10, 9, -2], ROWS),
        "vote": rng.choice(["yes", "no"], ROWS),
        "mood": rng.choice(MOODS, ROWS),
        "flag": rng.choice([True, False], ROWS),
        "n": rng.integers(5, 9, ROWS),
        "w": rng.uniform(size=ROWS),
    }


@pytest.fixture
def model(ctl, tmp_path):
    """Writes the columns to a file, and binds the model `m` to it."""

    def model(data, formula, *more, family="normal_id", name="m"):
        path = tmp_path / "data.csv"
        with path.open("w", newline="") as file:
            rows = zip(*(column.tolist() for column in data.values()), strict=True)
            csv.writer(file).writerows([data, *rows])
        option = "--family-file" if isinstance(family, Path) else "--family"
        return ctl("model", name, option, family, "--data", path, "--formula", formula, *more)

    return model


class Bound:
    """The model `m`, and parameters that are valid in every family."""

    def __init__(self, client, finished):
        output_of(finished)
        self.client = client
        self.found = client.call("glm.bind", name="m")
        self.labels = json.loads(self.found.get("note") or "null")
        self.theta = np.sqrt(np.arange(2, self.found["dim"] + 2)) / 4

    def __getitem__(self, name):
        (block,) = (block for block in self.found["layout"] if block["name"] == name)
        values = self.theta[block["offset"] :][: int(np.prod(block["shape"]))]
        return values.reshape(block["shape"], order="F")

    def check(self, what, expected):
        place = {"model": self.found["model"], "first": 0, "count": len(expected)}
        value = self.client.call("glm.rows", theta=self.theta, what=what, **place)["value"]
        np.testing.assert_allclose(value, expected, rtol=1e-12, atol=1e-12)


def column_called(name, data):
    """The values of a column such as 'a:f[q]'."""
    product = np.ones(len(data["y"]))
    for part in name.split(":"):
        variable, _, level = part.removesuffix("]").partition("[")
        product *= (
            np.char.upper(data[variable].astype(str)) == level.upper() if level else data[variable]
        )
    return product


def design_of(names, data):
    return np.array([column_called(name, data) for name in names]).reshape(-1, ROWS).T


def ranks(values):
    return np.unique(values, return_inverse=True)[1]


@pytest.mark.parametrize(
    ("formula", "columns"),
    [
        ("y ~ 1", ""),
        ("y ~ Sepal.Length + flag + a", "Sepal.Length flag[TRUE] a"),
        ("y ~ 0 + flag + a:flag", "flag[FALSE] flag[TRUE] flag[FALSE]:a flag[TRUE]:a"),
        ("y ~ 0 + factor(g)", "g[-2] g[9] g[10]"),
        ("y ~ a:f", "a:f[p] a:f[q] a:f[r]"),
        ("y ~ vote*a", "vote[yes] a vote[yes]:a"),
        (
            "y ~ f + f:mood + a:w:vote",
            "f[q] f[r] f[p]:mood[low] f[q]:mood[low] f[r]:mood[low] f[p]:mood[medium] "
            "f[q]:mood[medium] f[r]:mood[medium] a:w:vote[no] a:w:vote[yes]",
        ),
    ],
)
def test_x_has_the_columns_that_the_labels_name(model, client, data, formula, columns):
    m = Bound(client, model(data, formula))
    assert m.labels["columns"] == columns.split()
    x = design_of(columns.split(), data)
    m.check("eta", x @ m["beta"] + (0 if "0 +" in formula else m["alpha"]))


def random_formula(rng):
    """Its factors have 2 to 7 levels, so some terms are written out and others are not."""
    variables = ["a", "w", "flag", "f", "factor(n)", "factor(y7)", "h"]
    terms = [
        rng.choice([":", "*"]).join(rng.choice(variables, rng.integers(1, 5), replace=False))
        for _ in range(rng.integers(1, 4))
    ]
    return "y ~ " + " + ".join([rng.choice(["0", "1"]), *terms])


@pytest.mark.parametrize("seed", range(12))
def test_codes_give_the_model_of_their_dummies(model, client, data, seed):
    rng = np.random.default_rng(seed)
    data |= {"y7": rng.integers(0, 7, ROWS), "h": rng.choice(list("uvwxyz"), ROWS)}
    formula, family = random_formula(rng), ["poisson_log", "categorical_logit"][seed % 2]
    flags = ["--weights=Sepal.Length", "--placement=host"]
    data["Sepal.Length"] = abs(data["Sepal.Length"])
    m = Bound(client, model(data, formula, *flags, family=family))
    dense = client.call(
        "glm.bind",
        family=family,
        y=data["y"] + seed % 2,
        x=np.column_stack([column_called(name, data) for name in m.labels["columns"]]),
        weights=data["Sepal.Length"],
        intercept="~ 1" in formula,
        placement="host",
        **({"classes": 5} if seed % 2 else {}),
    )
    assert m.found["layout"] == dense["layout"], formula
    theta = rng.normal(0, 0.2, dense["dim"])
    for method, more in [("glm.grad", {"theta": theta}), ("glm.moments", {})]:
        ours, theirs = (client.call(method, model=it["model"], **more) for it in (m.found, dense))
        for key in ("lp", "grad") if more else ("x_mean", "x_sd"):
            np.testing.assert_allclose(ours[key], theirs[key], 1e-11, 1e-11, err_msg=formula)


@pytest.mark.parametrize("levels", [256, 257, 9000, 65_536, 65_537])
def test_many_levels_cost_a_few_bytes_a_row(model, client, rng, levels):
    rows = 200_000 if levels == 9000 else levels
    g = rng.permutation(rows) % levels
    data = {"y": rng.normal(size=rows), "g": g, "a": rng.normal(size=rows)}
    m = Bound(client, model(data, "y ~ factor(g) + a"))
    assert m.labels["columns"][-2:] == [f"g[{levels - 1}]", "a"]
    assert client.stat("memory_used") + client.stat("host_memory_used") < 40 << 20
    m.check("eta", m["alpha"] + np.r_[0, m["beta"][:-1]][g] + data["a"] * m["beta"][-1])


def test_a_formula_may_have_more_factors_than_there_may_be_uploads(model, client, rng):
    codes = np.array([rng.permutation(12) % 6 for _ in range(1100)])
    data = {"y": np.ones(12), "a": rng.normal(size=12)}
    data |= {f"f{j}": np.array(list("uvwxyz"))[code] for j, code in enumerate(codes)}
    m = Bound(client, model(data, "y ~ .", "--placement=host"))
    effects = np.c_[np.zeros(len(codes)), m["beta"][1:].reshape(-1, 5)]
    sums = np.take_along_axis(effects, codes, 1).sum(0)
    m.check("eta", m["alpha"] + data["a"] * m["beta"][0] + sums)
    assert client.names() == []


def test_a_product_that_overflows_is_refused_with_its_dummy(model, data):
    data["h"] = np.arange(ROWS) % 7
    data["a"][9] = data["w"][9] = 1e200
    assert_fails(model(data, "y ~ f + a:w:factor(h)"), 1, "line 11", "a:w:h[2] is inf")


def test_groups_an_offset_trials_and_weights_reach_their_rows(model, client, data):
    formula = "y ~ a + f + offset(Sepal.Length) + (1 | g) + (0 + a | mood) + (1 | vote:g)"
    m = Bound(client, model(data, formula, "--trials=n", "--weights=w", family="binomial_logit"))
    pairs = [f"{vote}:{g}" for vote in ("no", "yes") for g in (-2, 9, 10)]
    assert m.labels == {
        "formula": formula,
        "columns": ["a", "f[q]", "f[r]"],
        "classes": [],
        "references": {"f": "p"},
        "groups": [
            {"group": "g", "slope": None, "levels": ["-2", "9", "10"]},
            {"group": "mood", "slope": "a", "levels": sorted(MOODS)},
            {"group": "vote:g", "slope": None, "levels": pairs},
        ],
    }
    x = np.column_stack([data["a"], data["f"] == "q", data["f"] == "r"])
    eta = m["alpha"] + x @ m["beta"] + data["Sepal.Length"] + m["u.1"][ranks(data["g"])]
    eta += data["a"] * m["u.2"][ranks(data["mood"])]
    eta += m["u.3"][3 * ranks(data["vote"]) + ranks(data["g"])]
    m.check("pointwise", data["w"] * stats.binom.logpmf(data["y"], data["n"], special.expit(eta)))


@pytest.mark.parametrize(
    ("response", "flags", "success"),
    [("vote", [], "yes"), ("vote", ["--levels=yes,no"], "no"), ("flag", [], True)],
)
def test_the_second_of_two_words_is_a_success(model, client, data, response, flags, success):
    m = Bound(client, model(data, f"{response} ~ a", *flags, family="bernoulli_logit"))
    chance = special.expit(m["alpha"] + data["a"] * m["beta"])
    m.check("pointwise", stats.bernoulli.logpmf(data[response] == success, chance))


def test_classes_are_sorted_as_numbers(model, client, data):
    m = Bound(client, model(data, "g ~ a", family="categorical_logit"))
    assert m.labels["classes"] == ["-2", "9", "10"]
    eta = m["alpha"] + data["a"][:, None] * m["beta"]
    m.check("pointwise", special.log_softmax(eta, axis=1)[range(ROWS), ranks(data["g"])])


def test_ordered_classes_follow_their_levels_and_one_may_be_empty(model, client, data):
    levels = ["low", "unused", "medium", "high"]
    flags = ["--levels", ",".join(levels)]
    m = Bound(client, model(data, "mood ~ 0 + vote", *flags, family="ordered_logistic"))
    y = np.array([levels.index(mood) for mood in data["mood"]])
    cuts, eta = np.r_[-np.inf, m["cuts"], np.inf], (data["vote"] == "yes") * m["beta"]
    m.check("pointwise", np.log(special.expit(eta - cuts[y]) - special.expit(eta - cuts[y + 1])))


@pytest.mark.parametrize("dtype", [float, int])
def test_a_resident_y_has_as_many_classes_as_its_largest_value(ctl, client, dtype):
    y = np.ones(140_000, dtype)
    y[-1] = 4
    client.put("y", y)
    client.put("x", np.ones((len(y), 1)))
    m = Bound(client, ctl("model", "m", "--family=ordered_logistic", "--x=x", "--y=y"))
    assert m["cuts"].shape == (3,)


def test_resident_trials_and_weights_are_used(ctl, client, data):
    for name in ("y", "n", "w"):
        client.put(name, data[name])
    client.put("x", data["a"][:, None])
    flags = ["--family=binomial_logit", "--x=x", "--y=y", "--trials=n", "--weights=w"]
    m = Bound(client, ctl("model", "m", *flags))
    chance = special.expit(m["alpha"] + data["a"] * m["beta"])
    m.check("pointwise", data["w"] * stats.binom.logpmf(data["y"], data["n"], chance))


def test_matrices_without_rows_are_refused(ctl, client):
    client.put("y", np.ones(0))
    client.put("x", np.ones((0, 1)))
    assert_fails(ctl("model", "m", "--family=normal_id", "--x=x", "--y=y"), 1, "no rows")


@pytest.mark.parametrize(
    ("column", "value", "facts"),
    [
        ("y", 99, ["column 1", "99", "trials"]),
        ("y", -1, ["column 1", "-1"]),
        ("n", -3, ["column 9", "-3"]),
        ("w", -0.5, ["column 10", "-0.5", "negative"]),
        ("a", 1e308, ["a:n", "finite"]),
    ],
)
def test_a_value_that_the_daemon_refuses_has_its_line(model, client, data, column, value, facts):
    before = client.stat("memory_used")
    data["mood"][0] = "a\nb\nc"
    data[column][40] = value
    finished = model(data, "y ~ a:n", "--trials=n", "--weights=w", family="binomial_logit")
    assert_fails(finished, 1, "data.csv", "line 44", *facts)
    assert (client.names(), client.stat("memory_used")) == ([], before)


def test_the_family_is_judged_before_the_file_is_read(ctl):
    flags = ["--data=absent.csv", "--formula=y ~ a"]
    assert_fails(ctl("model", "m", "--family=bernouli", *flags), 1, "bernoulli_logit")


def test_a_formula_that_does_not_parse_is_wrong_usage(model, data):
    assert_fails(model(data, "y ~ a +\n* f"), 2, "character 9")


def test_a_pipe_of_many_blocks_gives_every_row(ctl, client, rng):
    a, f = rng.integers(-99, 99, 150_000), rng.integers(0, 8, 150_000)
    f[-1] = -1  # the reference level is known only at the very end
    text = "y,a,f\n" + "".join(f"0,{row[0]},{row[1]}\n" for row in zip(a, f, strict=True))
    flags = ["--family=normal_id", "--data=-", "--formula=y ~ a + factor(f)"]
    m = Bound(client, ctl("model", "m", *flags, input=text))
    m.check("eta", m["alpha"] + a * m["beta"][0] + np.r_[0, m["beta"][1:]][f + 1])


def test_the_model_alone_holds_its_data_and_holds_them_once(model, ctl, client, rng):
    data = {"y": rng.normal(size=5000), "f": rng.choice(list("abcdefghijk"), 5000)}
    data["g"] = rng.integers(0, 9, 5000)
    before = client.stat("memory_used")
    output_of(model(data, "y ~ f + (1 | g)"))
    with_model = client.stat("memory_used")
    assert with_model - before >= 5000 * (8 + 1 + 1)
    output_of(model(data, "y ~ f + (1 | g)", name="twin"))
    assert (client.names(), client.stat("memory_used")) == ([], with_model)
    output_of(ctl("evict", "m", "twin"))
    assert client.stat("memory_used") == before


@pytest.mark.parametrize(
    ("given", "meant"),
    [
        ("bernouli_logit", "bernoulli_logit"),
        ("Poisson", "poisson_log"),
        ("probit", "bernoulli_probit"),
        ("binomial", "binomial_logit"),
        ("negative_binomial", "neg_binomial_2_log"),
        ("normal_id_glm", "normal_id"),
        ("gaussian", "normal_id"),
        ("logistic", "bernoulli_logit"),
        ("cumulative", "ordered_logistic"),
        ("zero_inflated_negbinomial", "zero_inflated_neg_binomial_2_log"),
    ],
)
def test_an_unknown_family_is_refused_with_the_nearest(model, ctl, client, data, given, meant):
    client.put("y", data["y"])
    of_matrices = ctl("model", "m", "--family", given, "--x=y", "--y=y")
    for finished in (model(data, "y ~ a", family=given), of_matrices):
        assert_fails(finished, 1, f"'{given}'; the nearest is {meant} ", "beta_logit", "and more)")


# ---- Formulas for parameters


def test_each_parameter_has_its_own_columns_offset_and_groups(model, client, data):
    later = ["nu ~ 0 + f + (0 + a | mood)", "sigma ~ f:a + offset(w) + (1 | g)"]
    flags = [f"--formula={formula}" for formula in later]
    m = Bound(client, model(data, "y ~ a*f + (1 | g)", *flags, family="student_t_id"))
    columns = "a f[q] f[r] a:f[q] a:f[r] f[p] f[q] f[r] f[p]:a f[q]:a f[r]:a"
    assert (m.labels["columns"], m.labels["parameter_formulas"]) == (columns.split(), later)
    assert [term["group"] for term in m.labels["groups"]] == ["g", "mood", "g"]
    a, g = data["a"], ranks(data["g"])
    p, q, r = (data["f"] == level for level in "pqr")
    mu = m["alpha"] + np.c_[a, q, r, a * q, a * r] @ m["beta"] + m["u.1"][g]
    nu = np.c_[p, q, r] @ m["nu_beta"] + a * m["u.2"][ranks(data["mood"])]
    sigma = m["sigma_alpha"] + np.c_[p * a, q * a, r * a] @ m["sigma_beta"] + m["u.3"][g]
    m.check("pointwise", stats.t.logpdf(data["y"], np.exp(nu), mu, np.exp(sigma + data["w"])))


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("1", "0 + h"),
        ("h + h:factor(n) + a:h", "factor(n) + factor(n):h + h*a"),
        ("f + flag:f", "flag + f:flag + a:w:h"),
    ],
)
def test_shared_terms_give_each_predictor_its_own_levels(model, client, data, rng, first, second):
    data["h"] = rng.choice(list("uvwxyz"), ROWS)
    m = Bound(client, model(data, f"y ~ {first}", f"--formula=sigma ~ {second}"))
    x, split = design_of(m.labels["columns"], data), len(m["beta"])
    mu = m["alpha"] + x[:, :split] @ m["beta"]
    sigma = x[:, split:] @ m["sigma_beta"] + (0 if "0 +" in second else m["sigma_alpha"])
    m.check("eta", np.c_[mu, sigma])


def test_columns_that_predictors_share_are_stored_once(model, ctl, client, rng):
    rows, before, used = 20_000, client.stat("memory_used"), []
    data = {name: rng.normal(size=rows) for name in "yabcd"} | {"f": rng.integers(0, 300, rows)}
    for formula in ("sigma ~ 1", "sigma ~ 0 + factor(f) + d + c + b + a"):
        output_of(model(data, "y ~ . + factor(f)", "--formula", formula))
        used.append(client.stat("memory_used") - before)
        output_of(ctl("evict", "m"))
    assert used[0] > 5 * 8 * rows
    assert used[1] - used[0] < 8 * rows


# ---- After the response


def test_trials_and_weights_in_the_formula_are_those_of_the_options(model, client, data):
    data["nine"] = np.full(ROWS, 9)
    for formula, flags in [
        ("y | trials(nine) + weights(w) ~ a", []),
        ("y | trials(9) ~ a", ["--weights=w"]),
    ]:
        m = Bound(client, model(data, formula, *flags, "--replace", family="binomial_logit"))
        chance = special.expit(m["alpha"] + data["a"] * m["beta"])
        m.check("pointwise", data["w"] * stats.binom.logpmf(data["y"], 9, chance))


@pytest.mark.parametrize("spelling", [[-1, 0, 1], ["left", "none", "Right"], [False, False, True]])
def test_censoring_and_bounds_reach_their_rows(model, client, data, rng, spelling):
    code = rng.integers(-1 if spelling[0] else 0, 2, ROWS)
    upper = np.where(np.arange(ROWS) % 3, data["y"] + 1 + data["w"], np.inf)
    data |= {"c": np.array(spelling)[code + 1], "u": upper}
    m = Bound(client, model(data, "y | cens(c) + trunc(lb = -0.5, ub = u) ~ a"))
    mu, sigma = m["alpha"] + data["a"] * m["beta"], m["sigma"]
    law = stats.truncnorm((-0.5 - mu) / sigma, (upper - mu) / sigma, mu, sigma)
    y = data["y"]
    m.check("pointwise", np.choose(code + 1, [law.logcdf(y), law.logpdf(y), law.logsf(y)]))


@pytest.mark.parametrize("with_sigma", [False, True])
def test_known_standard_errors_replace_sigma_or_join_it(model, client, data, with_sigma):
    data["s"] = 0.5 + data["w"]
    m = Bound(client, model(data, f"y | se(s{', sigma = TRUE' * with_sigma}) ~ a"))
    assert m.found["dim"] == 2 + with_sigma
    scale = np.hypot(data["s"], m["sigma"] if with_sigma else 0)
    m.check("pointwise", stats.norm.logpdf(data["y"], m["alpha"] + data["a"] * m["beta"], scale))


@pytest.mark.parametrize(
    ("family", "formula", "facts"),
    [
        ("normal_id", "y | trunc(ub = 50) ~ a", ["column 1 (y)", "99"]),
        ("normal_id", "y | trunc(ub = n) ~ a", ["99"]),
        ("normal_id", "y | se(w) ~ a", ["column 10 (w)", "-1"]),
        ("hurdle_gamma_log", "w ~ a", ["column 10 (w)", "hurdle_gamma_log", "-1"]),
        ("zero_inflated_beta_logit", "w ~ a", ["column 10 (w)", "-1"]),
    ],
)
def test_a_value_outside_its_range_has_its_line(model, data, family, formula, facts):
    data["y"][40], data["w"][40] = 99, -1
    assert_fails(model(data, formula, family=family), 1, "data.csv: line 42", *facts)


@pytest.mark.parametrize(
    ("family", "formulas", "facts"),
    [
        ("poisson_log", ["y | cens(c) ~ a"], ["cens()", "poisson_log"]),
        ("student_t_id", ["y | trunc(0) ~ a"], ["trunc()", "student_t_id", "se()"]),
        ("weibull_log", ["y | se(s) ~ a"], ["se()", "weibull_log", "cens(), trunc()"]),
        ("hurdle_gamma_log", ["y ~ a", "zi ~ a"], ["'zi'", "shape, hu"]),
        ("ordered_logistic", ["y ~ a", "cuts ~ a"], ["'cuts'", "no other"]),
        ("normal_id", ["sigma ~ a", "y ~ a"], ["'y'", "the first", "sigma"]),
    ],
)
def test_what_a_family_lacks_is_refused_before_the_file_is_read(ctl, family, formulas, facts):
    flags = [f"--formula={formula}" for formula in formulas]
    assert_fails(ctl("model", "m", "--family", family, "--data=absent.csv", *flags), 2, *facts)


# ---- A family from a file

QUANTILE = """real<lower=0> sigma
data real<lower=0, upper=1> tau
r = (y - eta) / sigma
lp = log(tau * (1 - tau) / sigma) - r * (r < 0 ? tau - 1 : tau)
"""


@pytest.fixture
def quantile(tmp_path):
    path = tmp_path / "quantile.family"
    path.write_text(QUANTILE)
    return path


def check_quantile(m, data, tau):
    law = stats.laplace_asymmetric(
        kappa=np.sqrt(tau / (1 - tau)),
        loc=m["alpha"] + data["a"] * m["beta"],
        scale=m["sigma"] / np.sqrt(tau * (1 - tau)),
    )
    m.check("pointwise", law.logpdf(data["y"]))


@pytest.mark.parametrize(
    ("formula", "source"), [("y ~ . - w", "tau"), ("y | tau(w) ~ a", "w"), ("y | tau(.9) ~ a", "")]
)
def test_a_definition_has_its_data_from_the_file(model, client, data, quantile, formula, source):
    data = {name: data[name] for name in "yaw"} | {"tau": data["w"] / 2}
    m = Bound(client, model(data, formula, family=quantile))
    assert (m.labels["definition"], m.labels["columns"]) == (QUANTILE, ["a"])
    check_quantile(m, data, data.get(source, 0.9))


def test_a_definition_has_its_data_from_resident_vectors(ctl, client, data):
    for name, values in {"y": data["y"], "x": data["a"][:, None], "tau": data["w"]}.items():
        client.put(name, values)
    text = "\ufeff" + QUANTILE.replace("\n", "\r\n")
    m = Bound(client, ctl("model", "m", "--family-file=-", "--x=x", "--y=y", input=text))
    check_quantile(m, data, data["w"])


@pytest.mark.parametrize(
    ("formula", "status", "facts"),
    [
        ("y ~ a", 1, ["no column 'tau'", "y | tau(VALUE)"]),
        ("y | tau(n) ~ a", 1, ["line 2, column 9 (n)", "definition"]),
        ("y | tua(0.5) ~ a", 2, ["tua()", "tau()"]),
    ],
)
def test_data_that_do_not_suit_a_definition_are_named(
    model, data, quantile, formula, status, facts
):
    assert_fails(model(data, formula, family=quantile), status, *facts)


@pytest.mark.parametrize(
    ("contents", "facts"),
    [
        (None, ["No such file"]),
        (b"", ["empty"]),
        (QUANTILE.replace("(y - eta)", "(y - * eta)").encode(), ["line 3", "*"]),
        (QUANTILE.replace("log(", "lgo(").encode(), ["line 4", "lgo"]),
        (QUANTILE.encode("utf-16"), ["UTF-8"]),
        (b"# caf\xe9\n" + QUANTILE.encode(), ["UTF-8"]),
        (b"#" * ((16 << 10) + 1), ["limit of 16.0 KiB"]),
    ],
    ids=["absent", "empty", "syntax", "name", "utf-16", "latin-1", "long"],
)
def test_a_fault_in_a_family_file_names_that_file(ctl, tmp_path, contents, facts):
    path = tmp_path / "own.family"
    if contents is not None:
        path.write_bytes(contents)
    finished = ctl("model", "m", "--family-file", path, "--data=absent.csv", "--formula=y ~ a")
    assert_fails(finished, 1, "own.family", *facts)
