"""Batches of small Cholesky systems that ended in an illegal address in PyTorch (its #48996)."""

import numpy as np
import pytest

from support import environment, ratios
from support.arrays import DTYPES, adjoint, normal, positive_definite
from support.clients import StrictClient, UncutClient
from support.server import Server

each_triangle = pytest.mark.parametrize("upper", [False, True], ids=["lower", "upper"])


@pytest.fixture(scope="module")
def two_workers():
    with Server(devices=",".join([environment.device()] * 2)) as server:
        yield server
        assert server.metric("linalgd_worker_restarts_total") == 0, server.log()


@pytest.fixture(scope="module")
def clients(shared_server, two_workers):
    """With one worker and with two, in parts and uncut."""
    made = [
        kind(server.address)
        for server in (shared_server, two_workers)
        for kind in (StrictClient, UncutClient)
    ]
    yield made
    for client in made:
        client.close()


@pytest.fixture(scope="module", params=DTYPES)
def many_right_hand_sides(request):
    return normal(np.random.default_rng(48996), (512, 512, 5, 10), request.param)


def check_solutions(a, solutions, b):
    """Judging costs more than solving, so a repeat of a judged solution is only compared."""
    judged = None
    for x in solutions:
        assert x.shape == np.broadcast_shapes(a.shape[:-2], b.shape[:-2]) + b.shape[-2:]
        assert x.dtype == b.dtype
        if judged is None or not np.array_equal(x, judged):
            ratios.check_solve(a, x, b)
            judged = x


@each_triangle
@pytest.mark.parametrize("dtype", DTYPES)
def test_many_factors_with_one_right_hand_side(clients, rng, dtype, upper):
    a = positive_definite(rng, (256, 256, 5, 5), dtype)
    b = normal(rng, (5, 10), dtype)

    def solve(client):
        factor = client.cholesky(a, upper=upper)
        ratios.check_cholesky(a, factor, upper)
        return client.cholesky_solve(factor, b, upper=upper)

    check_solutions(a, map(solve, clients), b)


@each_triangle
def test_one_factor_with_many_right_hand_sides(clients, rng, many_right_hand_sides, upper):
    b = many_right_hand_sides
    a = positive_definite(rng, (5, 5), b.dtype)
    factor = clients[0].cholesky(a, upper=upper)
    check_solutions(a, (client.cholesky_solve(factor, b, upper=upper) for client in clients), b)


def test_one_uncut_batch_is_spread_over_both_workers(two_workers, rng):
    def jobs():
        return np.array([two_workers.metric("linalgd_jobs_total", worker=i) for i in (0, 1)])

    a = positive_definite(rng, (256, 256, 5, 5), "complex128")
    b = normal(rng, (5, 10), "complex128")
    factor = adjoint(np.linalg.cholesky(a))
    before = jobs()
    with UncutClient(two_workers.address) as client:
        ratios.check_solve(a, client.cholesky_solve(factor, b, upper=True), b)
    assert np.all(jobs() > before)
