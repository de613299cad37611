"""clmath-ctl's commands for models and for Stan. The suites in tests/peers build programs."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest

from support.programs import BUILD, ROOT, built, run
from support.text import assert_fails, assert_mentions, output_of

SURVEY = """\
vote,mood,age,region,state,wave
yes,low,1.5,north,a,1
no,high,0.5,south,b,2
yes,medium,-1,south,c,1
no,low,2,east,a,2
"""


@pytest.fixture
def survey(tmp_path):
    (tmp_path / "survey.csv").write_text(SURVEY)
    return tmp_path / "survey.csv"


@pytest.fixture
def model(ctl, survey):
    def model(*more, name="votes", family="bernoulli_logit", formula="vote ~ age"):
        return ctl("model", name, "--family", family, "--data", survey, "--formula", formula, *more)

    return model


def number_of(client, name):
    return client.call("glm.bind", name=name)["model"]


def as_json(value):
    return json.loads(json.dumps(value), parse_constant=lambda infinity: None)


def names_of_models(client):
    return sorted(name for model in client.call("glm.list")["models"] for name in model["names"])


def test_a_model_outlasts_the_command_which_says_what_it_is(model, ctl, client):
    formula = "mood ~ age + region + (1 | state) + (0 + age | wave)"
    text = output_of(model("--levels=low,medium,high", family="ordered_logistic", formula=formula))
    assert_mentions(text, number_of(client, "votes"), "N = 4", "K = 3", "C = 3", "2: medium")
    assert_mentions(text, "region: east", "J_1 = 3 levels of state", "J_2 = 2 levels of wave")
    assert output_of(ctl("model", "votes")) == text


def test_only_json_lists_all_of_many_columns(model, ctl, client, survey):
    rows = (f"{('no', 'yes')[n % 2]},s{n // 4:03}\n" for n in range(4 * 131))
    survey.write_text("vote,state\n" + "".join(rows))
    text = output_of(model(formula="vote ~ state"))
    assert_mentions(text, "K = 130", "  100: state[s100]\n  and 30 more", "1: yes")
    assert json.loads(output_of(ctl("model", "votes", "--json"))) == {
        "model": number_of(client, "votes"),
        "column_names": [f"state[s{n:03}]" for n in range(1, 131)],
        "class_names": ["no", "yes"],
    }
    assert_fails(ctl("model", "votes", "--json", "--stan-data", "-"), 2, "either --json")


def test_two_words_of_a_response_are_shown_as_0_and_1(model):
    assert_mentions(output_of(model()), "0: no", "1: yes")


@pytest.mark.parametrize(
    ("family", "formula", "sizes"),
    [
        ("bernoulli_logit", "vote ~ age", {"K": 1}),
        ("categorical_logit", "mood ~ (1 | wave)", {"K": 0, "C": 3, "J_1": 2, "J": 2}),
        ("ordered_logistic", "wave ~ age", {"K": 1, "C": 2}),
        ("normal_id", "age ~ vote + (1|state) + (1|wave)", {"K": 1, "J_1": 3, "J_2": 2, "J": 5}),
    ],
)
def test_stan_data_has_the_number_and_the_sizes(model, client, tmp_path, family, formula, sizes):
    output_of(model("--stan-data", tmp_path / "d.json", family=family, formula=formula))
    expected = {"votes": number_of(client, "votes"), "N": 4, **sizes}
    assert json.loads((tmp_path / "d.json").read_text()) == expected


def test_each_predictor_is_shown_with_its_columns_and_terms(model, ctl, client):
    more = ["--formula", "sigma ~ region + (1 | wave)"]
    text = output_of(model(*more, family="normal_id", formula="age ~ vote"))
    assert_mentions(text, "K = 1\n  1: vote[yes]", "K_sigma = 2\n  1: region[north]")
    declaration = "real alpha, vector beta, real sigma_alpha, vector sigma_beta, vector u);"
    assert_mentions(
        text, "2 levels of wave, for sigma", f"clmath_model_lpmf(int number, {declaration}"
    )
    sizes = {"N": 4, "K": 1, "K_sigma": 2, "J_1": 2, "J": 2}
    data = json.loads(output_of(ctl("model", "votes", "--stan-data=-")))
    assert data == {"votes": number_of(client, "votes"), **sizes}
    listed = json.loads(output_of(ctl("list", "--models", "--json")))
    assert listed == as_json(client.call("glm.list")["models"])

    clash = model(*more, "--stan-data=-", name="K_sigma", family="normal_id", formula="age ~ vote")
    assert_fails(clash, 1, "'K_sigma'", "rename the model")


def test_families_are_listed_with_what_they_take(ctl, client):
    families = client.call("glm.families")["families"]
    assert json.loads(output_of(ctl("families", "--json"))) == as_json(families)
    rows = [" ".join(line.split()) for line in output_of(ctl("families")).splitlines()[1:]]
    assert len(rows) == len(families)
    assert "poisson_log count" in rows
    assert "zero_inflated_binomial_logit successes zi; data trials" in rows
    assert_mentions(output_of(ctl("families", "--family=weibull_log")), "shape; data [censored]")


def test_a_definition_is_checked_and_bound_from_its_file(ctl, client, tmp_path):
    path = tmp_path / "mine.txt"
    path.write_text("real<lower=0> sigma\ndata real tau\nlp = -tau * square((y - eta) / sigmaa)\n")
    assert_fails(ctl("families", "--family-file", path), 1, path, "line 3", "sigmaa")
    path.write_text(path.read_text().replace("sigmaa", "sigma"))
    assert_mentions(output_of(ctl("families", "--family-file", path)), "real      sigma; data tau")

    for name, values in {"x": [[1.0], [2.0]], "y": [3.0, 1.0], "tau": [1.0, 3.0]}.items():
        client.put(name, np.array(values))
    text = output_of(ctl("model", "m", "--family-file", path, "--x=x", "--y=y"))
    assert_mentions(text, "definition", "real alpha, vector beta, real sigma);")
    assert client.call("glm.grad", model=number_of(client, "m"), theta=[0, 1, 2])["lp"] == -1.75


def test_a_definition_without_eta_takes_an_empty_formula(ctl, client, tmp_path):
    (tmp_path / "curve").write_text("real rate; data real t; lp = -square(y - exp(rate * t))")
    (tmp_path / "rows.csv").write_text("y,t\n3,1\n5,2\n")
    model = "model", "m", "--family-file", tmp_path / "curve", "--data", tmp_path / "rows.csv"
    assert_fails(ctl(*model, "--formula=y ~ 1"), 1, "eta", "y ~ 0")
    output_of(ctl(*model, "--formula=y ~ 0"))
    assert client.call("glm.grad", model=number_of(client, "m"), theta=[0])["lp"] == -20


def test_a_model_of_resident_matrices_gives_its_data_later_and_alone(ctl, client):
    client.put("x", np.ones((2, 3)))
    client.put("y", np.array([0.0, 1.0]))
    output_of(ctl("model", "m", "--family=poisson_log", "--x=x", "--y=y"))
    data = json.loads(output_of(ctl("model", "m", "--stan-data", "-")))
    assert data == {"m": number_of(client, "m"), "N": 2, "K": 3}


def test_the_same_command_is_harmless_also_on_another_daemon(model, start_daemon, survey, tmp_path):
    first = model("--stan-data", tmp_path / "d.json")
    assert output_of(model("--stan-data", tmp_path / "d.json")) == output_of(first)
    again = run("clmath-ctl", *first.args[3:], "--socket", start_daemon().socket)
    assert output_of(again) == first.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["d.json", survey.name]


def test_a_file_that_holds_something_else_needs_replace(model, ctl, tmp_path):
    path = tmp_path / "d.json"
    path.write_text('{"mine": 1}')
    assert_fails(model("--stan-data", path), 1, path, "--replace")
    assert path.read_text() == '{"mine": 1}'
    output_of(ctl("model", "votes", "--stan-data", path, "--replace"))
    assert json.loads(path.read_text())["N"] == 4


def test_a_name_that_another_model_has_needs_replace(model, client):
    output_of(model())
    first = number_of(client, "votes")
    assert_fails(model(formula="vote ~ wave"), 1, "'votes'", "--replace")
    assert number_of(client, "votes") == first
    output_of(model("--replace", formula="vote ~ wave"))
    assert number_of(client, "votes") != first


@pytest.mark.parametrize(
    "name", ["", "my-model", "2x", "_x", "é", "a\nb", "x__", "model", "row_vector", "N", "J_12"]
)
def test_a_name_that_stan_cannot_declare_is_refused_first(model, client, tmp_path, name):
    assert_fails(model("--stan-data", tmp_path / "d.json", name=name), 2, "Stan variable")
    assert names_of_models(client) == []


@pytest.mark.parametrize("name", ["models", "in_", "J_x", "n"])
def test_a_name_near_a_reserved_one_will_do(model, name):
    assert name in json.loads(output_of(model("--stan-data=-", name=name)))


def test_a_file_that_cannot_be_written_fails_before_anything_is_bound(model, client, tmp_path):
    assert_fails(model("--stan-data", tmp_path / "absent" / "d.json"), 1, "absent")
    assert names_of_models(client) == []


def test_a_failure_leaves_no_file(model, ctl, survey, tmp_path):
    assert_fails(model("--stan-data", tmp_path / "d.json", formula="vote ~ agee"), 1, "agee")
    assert_fails(ctl("model", "absent", "--stan-data", tmp_path / "d.json"), 1, "'absent'")
    assert list(tmp_path.iterdir()) == [survey]


@pytest.mark.parametrize(
    ("arguments", "fact"), [([], "NAME"), (["m", "--family=normal_id"], "--data")]
)
def test_half_a_model_is_wrong_usage(arguments, fact):
    assert_fails(run("clmath-ctl", "model", *arguments), 2, fact)


def test_list_shows_models_by_each_name(model, ctl, client):
    assert json.loads(output_of(ctl("list", "--models", "--json"))) == []
    output_of(model())
    output_of(model(name="the same"))
    unnamed = client.call("glm.bind", family="poisson_log", x=[[1.0]], y=[3])["model"]
    models = json.loads(output_of(ctl("list", "--models", "--json")))
    assert models == as_json(client.call("glm.list")["models"])
    assert json.loads(output_of(ctl("list", "--json"))) == []

    table = output_of(ctl("list"))
    tail = f"{number_of(client, 'votes')} bernoulli_logit 4 1 2 device"
    expected = [f"- {unnamed} poisson_log 1 1 2 device", f"the same {tail}", f"votes {tail}"]
    rows, sizes = re.subn(r" [\d.]+ KiB ", " ", table)
    assert sorted(" ".join(line.split()) for line in rows.splitlines()[1:]) == expected
    assert sizes == len(expected)
    client.put("x", np.ones(1))
    assert output_of(ctl("list")).endswith("\n\n" + table)
    assert output_of(ctl("list", "--models")) == table


def test_evict_ends_a_model(model, ctl, client):
    output_of(model())
    assert_fails(ctl("evict", "absent", "votes"), 1, "'absent'", "matrix", "model")
    assert client.call("glm.list")["models"] == []


@pytest.mark.parametrize(
    ("options", "matrices", "models"), [([], [], ["votes"]), (["--models"], ["votes"], [])]
)
def test_a_name_of_both_kinds_is_evicted_as_one(model, ctl, client, options, matrices, models):
    output_of(model())
    client.put("votes", np.ones(1))
    output_of(ctl("evict", "votes", *options))
    assert (client.names(), names_of_models(client)) == (matrices, models)


def stan_flags(program, *options):
    return subprocess.run([program, "stan-flags", *options], capture_output=True, text=True)


def check_stan_flags(program, include, library):
    header, shared = include / "clmath" / "stan.hpp", library / "libclmath-client.so"
    compiler, linker = f"-idirafter{include}", [str(shared), f"-Wl,-rpath,{library}"]
    assert json.loads(output_of(stan_flags(program, "--json"))) == {
        "user_header": str(header),
        "stanc_options": {"include-paths": str(header.parent)},
        "cpp_options": {"CPPFLAGS_LANG": compiler, "LDLIBS_LANG": " ".join(linker)},
    }
    assert_mentions(output_of(stan_flags(program)), f"USER_HEADER={header}", compiler, *linker)


def files_under(folder):
    return {path.relative_to(folder) for path in folder.rglob("*.*") if path.name != "meson.build"}


@pytest.mark.tools
def test_stan_flags_name_the_sources_and_the_build_folder():
    check_stan_flags(built("clmath-ctl"), ROOT / "include", built("libclmath-client.so").parent)


@pytest.mark.tools
def test_stan_flags_follow_an_installation_wherever_it_lies(tmp_path):
    root = tmp_path / "root"
    install = ["meson", "install", "-C", BUILD, "--no-rebuild", "--quiet", "--destdir", root]
    subprocess.run(install, check=True)
    [program], [header] = root.rglob("bin/clmath-ctl"), root.rglob("stan.hpp")
    [library] = root.rglob("libclmath-client.so")
    assert files_under(header.parent) == files_under(ROOT / "include" / "clmath")
    (tmp_path / "link").symlink_to(program)
    check_stan_flags(tmp_path / "link", header.parents[1], library.parent)

    moved = root.rename(tmp_path / "with space")
    assert_fails(stan_flags(moved / program.relative_to(root)), 1, "with space")


def test_stan_flags_of_a_lone_copy_say_what_is_missing(tmp_path):
    assert_fails(stan_flags(shutil.copy(built("clmath-ctl"), tmp_path)), 1, "stan.hpp")
