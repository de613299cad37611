"""libclmath-mpi: gradients of a model whose rows lie on several daemons."""

import re
import signal

import numpy as np
import pytest
from scipy import stats

from support.cases import nearby, simulate, simulate_with_terms
from support.programs import built
from support.ranks import bind_parts, finish, launch, link_sockets, needs_mpi
from support.sweeps import BERNOULLI, NORMAL, every_family
from support.text import assert_mentions

pytestmark = needs_mpi


@pytest.fixture
def daemons(shared_daemon):
    return [shared_daemon("--placement", "host", env={"RANK": rank}) for rank in range(3)]


@pytest.fixture
def clients(daemons):
    return [daemon.connect() for daemon in daemons]


@pytest.fixture
def ask(daemons, socket_folder, tmp_path):
    def gradients(*thetas_by_rank, last_has=()):
        """Each rank's lp, gradients and errors; or the lines that tell of a failure."""
        for rank, thetas in enumerate(thetas_by_rank):
            np.array(thetas).tofile(tmp_path / f"theta{rank}")
        command = [built("team-driver"), tmp_path / "theta{rank}", tmp_path / "result{rank}"]
        env = link_sockets([daemons[r % 3] for r in range(len(thetas_by_rank))], socket_folder)
        finished = finish(
            launch(*[command] * (len(thetas_by_rank) - 1), [*command, *last_has], env=env)
        )
        assert finished.returncode == 0, finished.stderr
        if finished.stdout:
            return finished.stdout.splitlines()
        results = {(tmp_path / f"result{r}").read_bytes() for r in range(len(thetas_by_rank))}
        assert len(results) == 1, "the ranks have different bits"
        (result,), (chains, dim) = results, np.shape(thetas_by_rank[0])
        values = np.frombuffer(result, count=chains * (dim + 1))
        errors = result[values.nbytes :].decode().splitlines()
        return values[:chains], values[chains:].reshape(chains, dim), errors

    return gradients


def check(ask, chains, ranks):
    lp, grad, errors = ask(*[[chain.theta for chain in chains]] * ranks)
    assert errors == [""] * len(chains)
    for i, chain in enumerate(chains):
        chain.check_gradient(lp[i], grad[i])
    return lp.tobytes() + grad.tobytes()


@every_family
def test_three_uneven_parts_add_up_to_the_whole(ask, clients, rng, family):
    case = simulate_with_terms(family, rng, 1031, 3)
    bind_parts(clients, case, rng.permutation([1000, 0, 31]))
    check(ask, [case, nearby(case, rng)], 3)


@pytest.mark.parametrize("sizes", [[1031], [1, 1030], [500, 400, 131]], ids=str)
def test_a_chain_has_the_same_bits_alone_and_in_a_batch(ask, clients, rng, sizes):
    case = simulate(BERNOULLI, rng, 1031, 3, groups=[5000])
    bind_parts(clients[: len(sizes)], case, sizes)
    alone = np.frombuffer(check(ask, [case], len(sizes)))
    batch = np.frombuffer(check(ask, [case, *(nearby(case, rng) for _ in range(7))], len(sizes)))
    assert batch[0] == alone[0]
    assert np.array_equal(batch[8 : 7 + len(alone)], alone[1:])


@pytest.mark.long
@pytest.mark.parametrize(
    "family",
    ["normal_id", {"definition": "real<lower=0> sigma\nlp = normal_id_lpdf(y | eta, sigma)"}],
    ids=["named", "defined"],
)
def test_two_parts_with_two_predictors_add_up_to_the_whole(ask, clients, rng, family):
    x, y, theta = rng.standard_normal((131, 2)), rng.standard_normal(131), rng.normal(0, 0.3, 5)
    model = {"family": family, "predictors": [{"name": "sigma", "order": [2]}]}
    for client, rows in zip(clients, [slice(100), slice(100, None)], strict=False):
        client.call("glm.bind", **model, x=x[rows], y=y[rows], name="part")
    (lp,), (grad,), _ = ask([theta], [theta])
    columns = np.column_stack([np.ones(131), x])
    eta, sigma = columns @ theta[:3], np.exp(columns[:, ::2] @ theta[3:])
    z = (y - eta) / sigma
    assert lp == pytest.approx(stats.norm.logpdf(y, eta, sigma).sum(), rel=1e-12)
    np.testing.assert_allclose(grad, [*z / sigma @ columns, *(z**2 - 1) @ columns[:, ::2]], 1e-10)


def test_a_deeper_tree_counts_every_rank_once(ask, clients, rng):
    """Six ranks on three daemons hold every row twice."""
    case = simulate(NORMAL, rng, 60, 3)
    bind_parts(clients, case, [10, 20, 30])
    lp, grad, _ = ask(*[[case.theta]] * 6)
    case.check_gradient(lp[0] / 2, grad[0] / 2)


def test_a_rejection_on_one_rank_is_the_same_rejection_on_all(ask, clients, rng):
    case = simulate(NORMAL, rng, 30, 3)
    case = case.solved(x=np.vstack([case.inputs["x"][:-1], [1e150, 0, 0]]))
    bind_parts(clients, case, [10, 10, 10])
    overflows, refused = case.theta.copy(), -abs(case.theta)
    overflows[1] = 1e20
    lp, grad, errors = ask(*[[overflows, case.theta, refused]] * 3)
    assert lp[0] == lp[2] == -np.inf
    assert not grad[[0, 2]].any()
    assert_mentions(errors[0], "rank 2", "overflows")
    assert_mentions(errors[2], "rank 0", "sigma")
    assert (errors[1], np.isfinite(lp[1])) == ("", True)


def test_ranks_that_disagree_all_get_one_error(ask, clients, rng):
    case = simulate(NORMAL, rng, 30, 3)
    bind_parts(clients, case, [10, 10, 10])

    def error_of(*thetas_by_rank, **options):
        lines = ask(*thetas_by_rank, **options)
        assert lines == lines[:1] * 3
        return lines[0]

    same = [case.theta]
    assert_mentions(error_of(same, same, [case.theta + 1]), "invalid", "rank 2")
    assert_mentions(error_of(same, same * 2, same), "invalid", "rank 1")
    assert_mentions(error_of(same, same, same, last_has=[0, "second"]), "invalid", "rank 2")
    assert_mentions(error_of(same, same, same, last_has=[-1]), "invalid", "rank 2", "timeout")
    simulate(NORMAL, rng, 5, 4).bind(clients[1], name="part", replace=True)
    assert_mentions(error_of(same, same, same), "shape", "rank 1", "beta[4]", "beta[3]")
    clients[2].call("glm.evict", name="part")
    assert_mentions(error_of(same, same, same), "not_found", "rank 2", "part")


def test_a_rank_whose_daemon_hangs_is_named_after_the_timeout(daemons, clients, socket_folder, rng):
    bind_parts(clients, simulate(NORMAL, rng, 30, 3), [10, 10, 10])
    daemons[1].process.send_signal(signal.SIGSTOP)
    try:
        command = [built("team-driver"), "/dev/null", "/dev/null", 1]
        finished = finish(launch(*[command] * 3, env=link_sockets(daemons, socket_folder)))
    finally:
        daemons[1].process.send_signal(signal.SIGCONT)
    assert finished.returncode == 1
    assert "timeout: rank 1 has not answered" in finished.stdout


def test_the_example_finds_its_coefficients(daemons, socket_folder):
    env = link_sockets(daemons, socket_folder)
    finished = finish(launch(*[[built("mpi_gradient")]] * 3, env=env))
    assert finished.returncode == 0, finished.stderr
    found = map(float, re.fullmatch(r"alpha = (.*), beta = (.*)\n", finished.stdout).groups())
    np.testing.assert_allclose(list(found), [-0.5, 1], atol=0.04)


def test_parts_with_as_many_parameters_in_other_classes_are_refused(ask, clients):
    for client, (columns, classes) in zip(clients, [(2, 3), (3, 2)], strict=False):
        data = {"x": np.ones((2, columns)), "y": np.array([1, 2], np.int32), "classes": classes}
        client.call("glm.bind", family="categorical_logit", intercept=False, name="part", **data)
    for line in ask([np.zeros(6)], [np.zeros(6)]):
        assert_mentions(line, "shape", "beta[6] for 2 classes", "beta[6] for 3 classes")
