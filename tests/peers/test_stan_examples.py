"""The programs in examples/stan, built and sampled through CmdStanPy."""

import json
import re
import shutil

import numpy as np
import pytest

from support import gp, manual
from support.cmdstan import quick_threaded_settings
from support.posteriors import POSTERIORS, effective_size, read_draws
from support.programs import ROOT, run
from support.text import output_of

cmdstanpy = pytest.importorskip("cmdstanpy")

EXAMPLES = ROOT / "examples" / "stan"


def build(cmdstan, folder, name):
    source = shutil.copy(EXAMPLES / name, folder)
    flags = json.loads(output_of(run("clmath-ctl", "stan-flags", "--json")))
    flags["cpp_options"] |= quick_threaded_settings(cmdstan, folder)
    return cmdstanpy.CmdStanModel(stan_file=source, **flags)


@pytest.fixture(scope="module")
def example(cmdstan, tmp_path_factory):
    return build(cmdstan, tmp_path_factory.mktemp("stan"), "visits.stan")


@pytest.fixture
def sample_example(example, daemon, ctl, tmp_path, monkeypatch):
    """Samples as docs/stan.md does, and checks that the chains shared passes."""
    arguments = POSTERIORS["randhie_hierarchical"].arguments()[:6]
    output_of(ctl("model", "visits", *arguments, "--stan-data", tmp_path / "visits.json"))
    monkeypatch.setenv("CLMATH_SOCKET", str(daemon.socket))
    client = daemon.connect()

    def sample(name, processes, **options):
        before = client.call("stats")
        options |= {"force_one_process_per_chain": processes, "output_dir": tmp_path / name}
        data = str(tmp_path / "visits.json")
        example.sample(data, parallel_chains=4, seed=1, show_progress=False, **options)
        after = client.call("stats")
        passes, gradients = (after[key] - before[key] for key in ("glm_passes", "glm_gradients"))
        assert 0 < passes < gradients
        return read_draws(tmp_path / name)

    return sample


@pytest.mark.on_host
def test_the_hierarchical_example_reaches_its_posterior(sample_example):
    # Most of a default warm-up goes on deep trees, before the scales are known.
    quick_start = {"inits": 0.1, "max_treedepth": 5, "iter_warmup": 300}
    draws = sample_example("draws", processes=True, iter_sampling=1000, **quick_start)
    names = {"sd.1": "tau"} | {f"u.1.{j + 1}": f"u.{j + 1}" for j in range(28)}
    POSTERIORS["randhie_hierarchical"].check(draws | {n: draws[ours] for n, ours in names.items()})


def test_threads_and_processes_share_passes_and_give_the_same_draws(sample_example):
    short = {"iter_warmup": 20, "iter_sampling": 10, "max_treedepth": 5}
    threads = sample_example("threads", processes=False, **short)
    processes = sample_example("processes", processes=True, **short)
    assert threads["alpha"].shape == (4, 10)
    assert all(np.array_equal(threads[name], processes[name]) for name in threads)


@pytest.mark.on_host
def test_the_readmes_commands_sample_the_example(example, daemon, tmp_path):
    script = manual.example("README.md", "--stan-data")
    assert script == manual.example("docs/stan.md", "--stan-data")
    bind, _, sample = re.split(r"^(make .*)$", script, flags=re.MULTILINE)
    (tmp_path / "examples/stan").mkdir(parents=True)
    (tmp_path / "examples/stan/visits").symlink_to(example.exe_file)
    briefly = sample.replace(" sample ", " sample num_warmup=1 num_samples=1 ")
    manual.Terminal(tmp_path, daemon).run(bind + briefly)
    assert "lp__," in (tmp_path / "output.csv").read_text()


def gp_posterior(data):
    """The mean and sd of each hyperparameter's log, by quadrature, under the priors of gp.stan."""
    axis = np.linspace(-4, 3, 71)
    logs = np.array(np.meshgrid(axis, axis, axis, indexing="ij"))
    sigma, noise = np.exp(axis)[:, None], np.exp(axis)
    likelihoods = [gp.log_likelihood(**data, sigma=sigma, rho=r, noise=noise) for r in np.exp(axis)]
    density = np.stack(likelihoods, axis=1) - (logs[0] ** 2 + logs[1] ** 2 + (logs[2] + 1) ** 2) / 2
    weights = np.exp(density - density.max())
    means = [np.average(values, weights=weights) for values in logs]
    squares = [np.average(values**2, weights=weights) for values in logs]
    return zip(means, np.sqrt(squares - np.square(means)), strict=True)


def test_the_gp_example_reaches_its_posterior(
    cmdstan, daemon, ctl, tmp_path, tmp_path_factory, rng, monkeypatch
):
    program = build(cmdstan, tmp_path_factory.mktemp("stan"), "gp.stan")
    data, client = gp.simulate(rng, 40), daemon.connect()
    for name, value in data.items():
        client.put(name, value)
    stan_data = str(tmp_path / "gp.json")
    output_of(ctl("program", "gp", "--file", EXAMPLES / "gp.txt", "--stan-data", stan_data))
    monkeypatch.setenv("CLMATH_SOCKET", str(daemon.socket))
    short = {"chains": 2, "iter_warmup": 150, "iter_sampling": 300, "inits": 0.5, "seed": 1}
    program.sample(stan_data, output_dir=tmp_path, show_progress=False, **short)

    draws = read_draws(tmp_path)
    for name, (mean, sd) in zip(gp.NAMES, gp_posterior(data), strict=True):
        values = np.log(draws[name])
        size, of_squares = effective_size(values), effective_size((values - mean) ** 2)
        assert min(size, of_squares) > 100, name
        assert abs(values.mean() - mean) < 4.5 * sd / np.sqrt(size), name
        assert abs(values.std() - sd) < 4.5 * sd / np.sqrt(2 * of_squares), name
