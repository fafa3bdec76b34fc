"""The `with` block of a pipeline: what it sends, what it gives back, and what it refuses."""

import asyncio
import inspect
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import linalgd
from support.arrays import normal, positive_definite
from support.clients import StrictClient
from support.environment import ROOT
from support.server import Server

A = np.diag([2.0, 4.0])
INVERSE = np.diag([0.5, 0.25])
ONE_SINGULAR = np.stack([A, 0 * A, A])


def test_it_has_the_operations_of_the_client():
    for name in ("solve", "qr", "matmul"):
        step, call = getattr(linalgd.Pipeline, name), getattr(linalgd.Client, name)
        assert inspect.signature(step) == inspect.signature(call)


def test_it_is_one_call_and_matches_the_steps_made_one_by_one(shared_server, client, rng):
    def regress(on, x, y, prior):
        factor = on.cholesky(on.matmul(x, x, trans_a="T", c=prior))
        weights = on.cholesky_solve(factor, on.matmul(x, y, trans_a="T"))
        error = on.matmul(x, weights, c=y, beta=-1)
        return weights, on.sum(error.reshape(5, -1), 1), on.slogdet(factor).logabsdet

    x, y, prior = normal(rng, (50, 9, 4)), normal(rng, (50, 9, 2)), positive_definite(rng, (4, 4))
    before = shared_server.requests(op="pipeline", code="OK")
    with client.pipeline() as p:
        results = p.fetch(regress(p, x, y, client.upload(prior)))
    assert shared_server.requests(op="pipeline", code="OK") == before + 1
    assert (client.last_call.parts, client.last_call.info, p.errors) == (1, None, ())
    for result, expected in zip(results, regress(client, x, y, prior), strict=True):
        assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
        assert_array_equal(result.array, expected, strict=True)
        assert_array_equal(np.asarray(result), expected, strict=True)


@pytest.mark.parametrize("rows", [30, 50_000], ids=["one message", "stream"])
def test_an_array_travels_once_and_only_what_is_fetched_comes_back(
    shared_server, client, rng, rows
):
    def moved():
        name = "linalgd_transferred_bytes_total"
        return np.array([shared_server.metric(name, direction=way) for way in ("in", "out")])

    a, before = rng.integers(9, size=(rows, 32)), moved()
    with client.pipeline() as p:
        gram = p.fetch(p.matmul(a, p.add(a, a), trans_a="T"))
        total = p.fetch(p.sum(a.reshape(-1), 0))
    assert_array_equal(moved() - before, [a.nbytes, gram.nbytes + total.nbytes])
    assert_array_equal(gram.array, 2 * a.T @ a)
    assert (type(total.array), total.array) == (np.float64, a.sum())


def test_views_and_types_of_one_array_are_told_apart(client):
    a = np.array([[1, 2], [3, 4]], np.float32)
    with client.pipeline() as p:
        sums = p.fetch(tuple(p.add(view, 0) for view in (a, a.T, a[0], a[:, 0], a.view(np.int32))))
        double = p.fetch(p.add(a, np.float64(0.1)))
    for ours, view in zip(sums, (a, a.T, a[0], a[:, 0], a.view(np.int32)), strict=True):
        assert_array_equal(ours.array, view)
    assert_array_equal(double.array, a.astype(float) + 0.1, strict=True)


def test_a_reshaped_output_is_fetched_and_kept_in_its_shape(client):
    with client.pipeline() as p:
        q, r = p.qr(A, keep=["r"])
        row = p.fetch(r.reshape(1, -1))
    assert_array_equal(abs(row.array), [[2, 0, 0, 4]], strict=False)
    assert (row.handle.shape, r.handle.shape, r.array.shape) == ((1, 4), (2, 2), (2, 2))
    assert_array_equal(client.download(row.handle), row.array)
    with pytest.raises(ValueError, match=r"`q` of step 0 \(qr\) was not fetched"):
        _ = q.array
    with pytest.raises(ValueError, match=r"`q` of step 0 \(qr\) was not kept"):
        _ = q.handle


def test_failures_are_reported_by_step(client):
    def record(p):
        p.add(ONE_SINGULAR, ONE_SINGULAR)
        inverse = p.inv(ONE_SINGULAR, keep=True)
        return inverse, p.fetch(p.det(inverse)), p.fetch(p.inv(A))

    with pytest.raises(linalgd.LinAlgError) as caught, client.pipeline() as p:
        inverse, det, healthy = record(p)
    assert str(caught.value).splitlines() == [
        "step 1, inv: 1 of 3 matrices failed: matrix [1] is singular (info 1)",
        "step 2, det: 1 of 3 matrices failed: matrix [1] holds NaN or Inf (info -1)",
    ]
    error = caught.value
    assert (error.step, error.info.tolist(), error.result) == (1, [0, 1, 0], inverse)
    assert error.failures == (linalgd.Failure((1,), "singular", 1),)
    assert_array_equal(client.download(inverse.handle), [INVERSE, np.full((2, 2), np.nan), INVERSE])
    assert_array_equal(det.array, [0.125, np.nan, 0.125])
    assert_array_equal(healthy.array, INVERSE)

    with client.pipeline(check=False) as p:
        _, det, _ = record(p)
    assert_array_equal(det.array, [0.125, np.nan, 0.125])
    assert [(e.step, e.info.tolist()) for e in p.errors] == [(1, [0, 1, 0]), (2, [0, -1, 0])]
    assert client.last_call.info.tolist() == [0, 1, 0]


def test_a_step_has_its_own_check(client):
    with client.pipeline() as p:
        p.fetch(p.inv(ONE_SINGULAR, check=False))
    assert [error.step for error in p.errors] == [0]
    with (  # noqa: PT012
        pytest.raises(linalgd.LinAlgError, match=r"^step 1, cholesky: the matrix is not positive"),
        client.pipeline(check=False) as p,
    ):
        p.fetch(p.inv(ONE_SINGULAR))
        p.cholesky(-A, check=True)


def test_the_failures_of_a_stream(client):
    a = np.ones((1_500_000, 1, 1))
    a[-2] = 0
    with client.pipeline(check=False) as p:
        inverse = p.fetch(p.inv(p.add(a, 0)))
    assert np.flatnonzero(np.isnan(inverse.array)).tolist() == [len(a) - 2]
    assert [(e.step, np.flatnonzero(e.info).tolist()) for e in p.errors] == [(1, [len(a) - 2])]


def test_an_exception_or_an_empty_block_sends_nothing(shared_server, client):
    before = shared_server.requests(op="pipeline")
    with pytest.raises(KeyError), client.pipeline() as p:  # noqa: PT012
        x = p.fetch(p.inv(A))
        raise KeyError
    with client.pipeline():
        pass
    assert shared_server.requests(op="pipeline") == before
    with pytest.raises(ValueError, match="ended with an error"):
        _ = x.array


REFUSED = {
    "read too early": (lambda c, p, old: p.fetch(p.inv(A)).array, "until its pipeline's block"),
    "NumPy too early": (lambda c, p, old: np.sum(p.inv(A)), "until its pipeline's block"),
    "handle too early": (lambda c, p, old: p.inv(A, keep=True).handle, "until its pipeline's"),
    "a foreign operand": (lambda c, p, old: p.inv(old), "inv: `a` .* of another pipeline"),
    "a foreign fetch": (lambda c, p, old: p.fetch(old), "of another pipeline"),
    "fetching an array": (lambda c, p, old: p.fetch(A), "expected a step's output"),
    "the client's method": (lambda c, p, old: c.inv(p.inv(A)), r"pipeline's own inv\(\)"),
    "nothing asked for": (lambda c, p, old: p.inv(A), r"fetch\(\) or keep"),
    "a shape": (lambda c, p, old: p.inv(p.det(A)), r"`a` has shape \(\)"),
    "a type": (lambda c, p, old: p.add(p.inv(A), ["1"]), "`b` has dtype"),
    "entered twice": (lambda c, p, old: p.__enter__(), "runs once"),
    "found by the server": (
        lambda c, p, old: p.fetch(p.pinv(p.add(A, A), -1)),
        r"step 1\b.*`rcond`",
    ),
}


@pytest.mark.parametrize("name", REFUSED)
def test_a_misuse_is_a_value_error(client, name):
    with client.pipeline() as first:
        old = first.fetch(first.inv(A))
    misuse, message = REFUSED[name]
    with pytest.raises(ValueError, match=message), client.pipeline() as p:
        misuse(client, p, old)


def test_steps_belong_in_the_block_and_the_timeout_to_the_pipeline(client):
    with client.pipeline() as p, pytest.raises(TypeError, match=r"pipeline\(\) takes `timeout`"):
        p.inv(A, timeout=1)
    for outside in (p, client.pipeline()):
        with pytest.raises(ValueError, match="within its `with` block"):
            outside.inv(A)


def test_a_server_with_small_messages():
    a = np.arange(20_000.0)
    with Server("--max-message-size=64KiB") as server, StrictClient(server.address) as client:
        with client.upload(a) as h, client.pipeline() as p:
            doubled = p.fetch(p.add(h, h))
        assert_array_equal(doubled.array, 2 * a)


def test_the_client_for_asyncio(shared_server):
    async def scenario():
        async with linalgd.AsyncClient(shared_server.address) as client:
            async with client.pipeline() as p:
                inverse = p.inv(await client.upload(A), keep=True)
                x = p.fetch(p.matmul(inverse, [2, 8]))
            assert client.last_call.attempts == 1
            assert_array_equal(x.array, [1, 2])
            assert_array_equal(await client.download(inverse.handle), INVERSE)
            with pytest.raises(linalgd.LinAlgError, match="step 0, inv"):
                async with client.pipeline() as p:
                    p.fetch(p.inv(ONE_SINGULAR))

    asyncio.run(scenario())


def test_the_kalman_filter_matches_numpy(shared_server):
    done = subprocess.run(
        [sys.executable, ROOT / "client/examples/python/kalman.py", shared_server.address],
        capture_output=True,
        text=True,
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
    )
    assert done.stdout == "10 steps of 100000 tracks match NumPy\n", done.stderr
