"""A step has its operands as they were when it was added, like an ordinary call."""

import asyncio

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import linalgd
from support.cases import LAYOUTS
from support.clients import StrictClient
from support.residents import kept, not_found, wait_until_kept
from support.server import Server

A = np.diag([2.0, 4.0])


@pytest.fixture(scope="module")
def server():
    with Server() as server:
        yield server


@pytest.fixture
def client(server):
    with StrictClient(server.address) as client:
        yield client


@pytest.mark.parametrize("rows", [2, 700_000], ids=["one message", "stream"])
def test_an_array_may_be_refilled_and_travels_again_only_then(server, client, rows):
    x, sums, before = np.empty((rows, 2)), [], server.received_bytes()
    with client.pipeline() as p:
        for k in (1, 2, 2, 3):
            x[:] = 1
            x[-1] = k
            sums.append(p.fetch(p.sum(x, 0)))
        x[:] = 0
    assert [total.array[0] - rows for total in sums] == [0, 1, 1, 2]
    assert server.received_bytes() - before == 3 * x.nbytes


@pytest.mark.parametrize("layout", sorted(LAYOUTS.keys() - {"list", "unaligned and read-only"}))
@pytest.mark.parametrize("dtype", ["float32", "int64"])
def test_any_layout_is_read_at_once(client, layout, dtype):
    a = np.arange(24).reshape(2, 3, 4).astype(dtype)
    x = LAYOUTS[layout](a.copy())
    with client.pipeline() as p:
        first = p.fetch(p.add(x, x))
        x[...] = 7
    assert_array_equal(first.array, client.add(a, a), strict=True)


def test_pivots_and_broadcast_views_are_read_at_once(client):
    lu, pivots = client.lu_factor(A[::-1])
    b = np.array([[4.0], [2.0]])
    with client.pipeline() as p:
        x = p.fetch(p.lu_solve(lu, pivots, np.broadcast_to(b, (3, 2, 1))))
        lu[:], pivots[:], b[:] = 0, 0, 0
    assert_array_equal(x.array, np.ones((3, 2, 1)), strict=True)


def test_bytes_are_compared_and_not_values(server, client):
    zero, nan, before = np.zeros((1, 1)), np.full(4, np.nan), server.received_bytes()
    with client.pipeline() as p:
        positive = p.fetch(p.lu_factor(zero, check=False).lu)
        zero *= -1
        negative = p.fetch(p.lu_factor(zero, check=False).lu)
        p.add(nan, nan)
    assert np.signbit([positive.array, negative.array]).ravel().tolist() == [False, True]
    assert server.received_bytes() - before == 2 * zero.nbytes + nan.nbytes


@pytest.mark.parametrize("spare", [0, 1])
def test_sharing_takes_only_the_steps_that_are_left(server, client, spare):
    count = client.server_info().limits.max_pipeline_steps - spare
    small = [np.full(1, float(i)) for i in range(count - 1)]
    large, before = np.ones(1000), server.received_bytes()
    with client.pipeline() as p:
        sums = [p.fetch(p.add(a, a)) for a in (*small, large)]
    assert [total.array[0] for total in sums] == [*range(0, 2 * len(small), 2), 2]
    assert server.received_bytes() - before == 2 * 8 * len(small) + (2 - spare) * large.nbytes


def test_a_long_pipeline_keeps_the_output_of_every_step(client):
    with client.pipeline() as p:
        factors = [p.svd(k * A, keep=True) for k in range(1000)]
    assert_array_equal(client.download(factors[-1].S.handle), np.linalg.svdvals(999 * A))
    for factor in factors:
        for output in factor:
            client.release(output.handle)


@pytest.mark.parametrize("is_local", [False, True], ids=["tcp", "local socket"])
@pytest.mark.parametrize("shape", [(300, 40), (1, 3, 2000, 20, 20)], ids=["whole", "cut"])
def test_an_array_that_is_two_operands_of_a_call_travels_once(shared_server, rng, is_local, shape):
    a, before = rng.integers(9, size=shape).astype(float), shared_server.received_bytes()
    socket = shared_server.socket if is_local else None
    with StrictClient(shared_server.address, local_socket=socket) as client:
        assert_array_equal(client.matmul(a, a[...], trans_a="T"), a.swapaxes(-1, -2) @ a)
        assert (client.last_call.parts > 1) == (len(shape) > 2)
    assert shared_server.received_bytes() - before <= a.nbytes


def test_such_a_call_keeps_and_fails_as_any_other(client):
    a = np.tile(A, (5000, 1, 1))
    with client.solve(a, a, keep=True) as x:
        assert (client.download(x) == np.eye(2)).all()
    with pytest.raises(linalgd.InvalidArgumentError, match="`rcond`") as refused:
        client.lstsq(a, a, -1)
    a[7] = 0
    with pytest.raises(linalgd.LinAlgError, match=r"^solve: 1 of 5000 .* \[7\]") as failed:
        client.solve(a, a)
    assert refused.value.step is failed.value.step is None


def test_one_step_too_many_is_refused(client):
    most = client.server_info().limits.max_pipeline_steps
    with pytest.raises(ValueError, match=f"more than {most}"), client.pipeline() as p:
        p.fetch(tuple(p.det(A) for _ in range(most + 1)))


def test_a_handle_that_is_released_after_its_step_lasts_until_the_pipeline_has_run(server, client):
    with client.pipeline() as p:
        with client.upload(A) as first:
            one = p.fetch(p.det(first))
        second = client.upload(2 * A)
        two = p.fetch(p.det(second.reshape(1, 2, 2)))
        client.release(second)
        assert kept(server) == 2
        for h in (first, second):
            for on in (client, p):
                with not_found("HANDLE_RELEASED"):
                    on.det(h)
    assert (one.array, two.array) == (8, [32])
    wait_until_kept(server, 0)


def test_the_last_of_two_pipelines_releases(server, client):
    with client.pipeline() as outer:
        with client.pipeline() as inner, client.upload(A) as h:
            dets = [p.fetch(p.det(h)) for p in (outer, inner)]
        with client.upload(A):  # Its end waits for all earlier releases.
            pass
        assert kept(server) == 1
    assert [det.array for det in dets] == [8, 8]
    wait_until_kept(server, 0)


def test_a_block_that_fails_releases_too(server, client):
    with pytest.raises(KeyError), client.pipeline() as p, client.upload(A) as h:  # noqa: PT012
        p.det(h)
        raise KeyError
    wait_until_kept(server, 0)
    with not_found("HANDLE_RELEASED"):
        client.det(h)


def test_the_client_for_asyncio(server):
    async def scenario():
        async with linalgd.AsyncClient(server.address) as client:
            b = np.array([2.0, 8.0])
            async with client.pipeline() as p, await client.upload(A) as h:
                x = p.fetch(p.solve(h, b))
                b[:] = 0
            assert_array_equal(x.array, [1, 2])
            await asyncio.to_thread(wait_until_kept, server, 0)

    asyncio.run(scenario())
