"""Batches go in parts, and large matrices by stream, whatever the server's limits."""

from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import linalgd
from support import holds, ratios
from support.arrays import conditioned, hermitian, normal, whole_numbers
from support.cases import LAYOUTS, Case
from support.clients import StrictClient
from support.server import Server

BUDGET, MESSAGE, MATRICES = 2 << 20, 64 << 10, 500


@pytest.fixture(scope="module")
def server():
    flags = (f"--host-memory={BUDGET}", f"--max-message-size={MESSAGE}")
    with Server(*flags, f"--max-matrices={MATRICES}", "--max-calls=8", "--cpu-threads=1") as server:
        yield server


@pytest.fixture
def client(server):
    with StrictClient(server.address) as client:
        yield client
    holds.wait_until_idle(server)


def test_a_batch_may_be_larger_than_the_server_s_memory(client, rng):
    a, b = normal(rng, (7, 1001, 8, 8)), normal(rng, (7, 1001, 8, 2))
    assert a.nbytes > BUDGET
    ratios.check_solve(a, client.solve(a, b), b)
    report = client.last_call
    assert report.parts == len(set(report.request_ids)) > a.nbytes / BUDGET


def test_each_output_is_put_together(client, rng):
    a = hermitian(rng, (3, 401, 6, 6), "complex64")
    ratios.check_eigh(a, *client.eigh(a))
    ratios.check_svd(a[..., :4], *client.svd(a[..., :4]))
    ratios.check_lu(a, *client.lu_factor(a))
    assert client.last_call.parts > 1


def test_random_broadcasts_are_cut_and_joined_exactly(client, rng):
    parts = []
    for _ in range(25):
        case = Case(rng, "float64")
        case.batch = tuple(case.pick(2, 7, 19) for _ in range(3))
        m, p, n = (case.pick(1, 3, 8) for _ in range(3))
        a, b, c = (whole_numbers(rng, case.shape(*matrix)) for matrix in ((m, p), (p, n), (m, n)))
        assert_array_equal(case.call(client.matmul, a, b, c=c), a @ b + c, strict=True)
        parts.append(client.last_call.parts)
    assert sum(count > 1 for count in parts) >= 5


def test_add_and_sum_are_cut(client, rng):
    a, b = whole_numbers(rng, (30, 1, 70)), whole_numbers(rng, (9, 1))
    assert_array_equal(client.add(a, b, 2), a + 2 * b, strict=True)
    assert client.last_call.parts > 1
    a = whole_numbers(rng, (90, 70, 50))
    for axis in (1, 2):
        assert_array_equal(client.sum(a, axis), a.sum(axis), strict=True)
        assert client.last_call.parts > 1


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_matrix_larger_than_a_message_goes_by_stream(client, rng, layout):
    """So does a single row of the wide one."""
    for shape in ((200, 150), (2, 10000)):
        a = whole_numbers(rng, shape)
        assert a.nbytes > MESSAGE
        product = client.matmul(LAYOUTS[layout](a), np.eye(shape[0], dtype=np.int8), "T")
        assert_array_equal(product, a.T, strict=True)
        assert client.last_call.parts == 1


def test_a_shared_matrix_that_fills_most_of_the_memory_goes_with_many_vectors(client, rng):
    a, b = conditioned(rng, (450, 450)), normal(rng, (400, 450))
    ratios.check_solve(a, client.solve(a, b, vector=True).T, b.T)
    assert 1 < client.last_call.parts <= 20


def test_failures_keep_their_places_in_the_whole_batch(client, rng):
    a = conditioned(rng, (5, 700, 3, 3))
    places = [(0, 699), (1, 0), (1, 350), (2, 351), (3, 1), (4, 5), (4, 699)]
    info = np.zeros((5, 700), np.int32)
    for place in places:
        a[place][:, 0], info[place] = 0, 1
    with pytest.raises(linalgd.LinAlgError, match=r"7 of 3500 .* and 2 more") as caught:
        client.inv(a)
    error = caught.value
    assert client.last_call.parts >= 7
    assert [failure.position for failure in error.failures] == places[:5]
    assert_array_equal(error.info, info)
    assert np.isnan(error.result[info == 1]).all()
    ratios.check_inverse(a[info == 0], error.result[info == 0])


@pytest.mark.parametrize("count", [1, 3])
def test_one_matrix_past_the_budget_is_refused(client, count):
    with pytest.raises(linalgd.RpcError, match="--host-memory") as caught:
        client.inv(np.ones((count, 400, 400)))
    error = caught.value
    assert (error.code, error.reason) == (grpc.StatusCode.RESOURCE_EXHAUSTED, "CALL_TOO_LARGE")
    assert error.retry_after < 0
    assert client.last_call is None


def test_threads_that_overfill_the_server_share_one_client(client, rng):
    def solve(rng):
        count = rng.integers(1500, 2500)
        a, b = normal(rng, (count, 8, 8)), normal(rng, (count, 8, 1))
        ratios.check_solve(a, client.solve(a, b), b)
        return client.last_call.request_ids

    with ThreadPoolExecutor(6) as pool:
        ids = [name for names in pool.map(solve, rng.spawn(6)) for name in names]
    assert len(ids) == len(set(ids))
