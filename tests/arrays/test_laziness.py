"""What is sent and when, and what then stays on the server."""

import gc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import linalgd
import linalgd.array_api as xp
from arrays.comparing import assert_close, assert_same
from arrays.conftest import CountingClient
from linalgd.array_api import _running, _steps
from support.clients import SharingClient
from support.server import Server, wait_until

A = np.arange(600.0).reshape(20, 30)


def ops(program):
    return [step.op for step in program.steps if step.op != "upload"]


def assert_holds(client, count):
    wait_until(lambda: client.status().resident_tensors == count, f"{count} tensors to be left")


@pytest.fixture
def alone(quiet_server):
    """The only client of its server. No array may need the garbage collector to be freed."""
    gc.disable()
    with CountingClient(quiet_server.address) as client:
        assert_holds(client, 0)
        yield client
    gc.enable()


def test_work_waits_for_a_value_and_goes_as_one_request(counted):
    x = xp.asarray(A, device=counted)
    gram = xp.sum(xp.sort(x @ x.T, axis=0)[::2] + 1, axis=1)
    unrelated = xp.exp(x)
    assert counted.programs == []
    assert_same(gram, (np.sort(A @ A.T, axis=0)[::2] + 1).sum(1))
    assert [ops(program) for program in counted.programs] == [["matmul", "sort", "map", "reduce"]]
    assert unrelated.shape == A.shape


def test_compute_fetches_nothing_and_nothing_is_sent_twice(counted):
    x = xp.asarray(A, device=counted)
    y, z = x + x, x * x
    xp.compute(x, y, z)
    xp.compute(x, y, z)
    (program,) = counted.programs
    assert (program.sent_bytes, program.fetched_bytes) == (A.nbytes, 0)
    for actual, expected in zip(
        xp.to_numpy(y - z, x, y[3], x), (2 * A - A * A, A, 2 * A[3], A), strict=True
    ):
        assert_close(actual, expected)
    assert [program.sent_bytes for program in counted.programs] == [A.nbytes, 0]


def test_fetched_arrays_share_no_memory(put):
    x = put(A) + 1
    first, second = xp.to_numpy(x, x)
    first[:] = 0
    assert_close(second, A + 1)


def test_each_number_is_sent_once(counted):
    x = xp.asarray(A, device=counted)
    assert_same((x * 2 + 3) * 2 + 3, (A * 2 + 3) * 2 + 3)
    assert counted.programs[0].sent_bytes == A.nbytes + 2 * 8


@pytest.mark.parametrize(
    "operand",
    [
        lambda xp, z: z.mT,
        lambda xp, z: xp.conj(z).mT,
        lambda xp, z: xp.conj(z.mT),
        lambda xp, z: xp.broadcast_to(z.mT, (5, *z.shape)),
    ],
)
def test_matmul_needs_no_copy(counted, operand):
    a = np.arange(18).reshape(2, 3, 3) * (1 + 2j) + 1j
    z = xp.asarray(a, device=counted)
    xp.compute(z)
    product = operand(xp, z) @ operand(xp, z)
    assert_same(product + product, 2 * operand(np, a) @ operand(np, a))
    assert ops(counted.programs[1]) == ["matmul", "map"]


def test_only_what_is_held_stays_and_arrays_free_themselves(alone):
    y = xp.asarray(A, device=alone) + 1
    z = xp.sqrt(y * y)
    assert float(xp.sum(z - y)) == 0
    assert_holds(alone, 2)
    row = z[0]
    del y, z
    assert_holds(alone, 1)
    assert_same(row, A[0] + 1)
    del row
    assert_holds(alone, 0)


def test_what_waiting_work_reads_is_not_computed_again(alone):
    values, vectors = xp.linalg.eigh(xp.asarray(np.diag([1.0, 2.0]), device=alone))
    later = abs(vectors)
    del vectors
    assert_same(values, np.array([1.0, 2.0]))
    assert_same(later, np.eye(2))
    assert [ops(program) for program in alone.programs] == [["eigh"], ["map"]]
    del values, later
    assert_holds(alone, 0)


def test_a_failed_array_frees_itself(alone):
    inverse = xp.linalg.inv(xp.zeros((3, 3), device=alone))
    try:
        xp.compute(inverse)
    except linalgd.LinAlgError:
        assert_holds(alone, 1)
        del inverse
    assert_holds(alone, 0)


def test_a_long_chain_goes_in_bounded_pieces(alone):
    x = xp.zeros(4, device=alone)
    for _ in range(5500):
        x += 1
    assert_same(x, np.full(4, 5500.0))
    assert [len(program.steps) for program in alone.programs] == [1000] * 5 + [500]
    assert_holds(alone, 1)


def test_wide_work_goes_in_bounded_pieces(alone, monkeypatch):
    monkeypatch.setattr(_running, "PIECE_STEPS", 50)
    x = xp.asarray(A, device=alone)
    first, total = x * 2, xp.sum(xp.stack([x + number for number in range(100)]), axis=0)
    for actual, expected in zip(xp.to_numpy(first, total), (A * 2, A * 100 + 4950), strict=True):
        assert_close(actual, expected)
    assert len(alone.programs) > 2
    assert max(len(ops(program)) for program in alone.programs) == 50
    assert_holds(alone, 3)


@pytest.mark.parametrize("through", [lambda x: x, lambda x: abs(x.T).T], ids=["as is", "a step"])
def test_a_chain_does_not_hoard_operands(counted, monkeypatch, through):
    monkeypatch.setattr(_steps, "LARGEST_BACKLOG_BYTES", 10 * A.nbytes)
    total = xp.zeros(A.shape, device=counted)
    for _ in range(100):
        total += through(xp.asarray(A, device=counted))
    assert_same(total, 100 * through(A))
    assert max(program.sent_bytes for program in counted.programs) < 13 * A.nbytes


def test_work_that_is_too_large_for_one_call_is_halved():
    with Server("--host-memory=64MiB") as server, CountingClient(server.address) as client:
        x = xp.zeros(500_000, device=client)
        for _ in range(40):
            x = x[1000:] + 1  # No two have one size, so the server cannot reuse their room.
        assert float(xp.sum(x)) == 40 * 460_000


def test_threads_share_waiting_work(put):
    for _ in range(10):
        x = put(A) + 1
        with ThreadPoolExecutor(4) as pool:
            totals = list(pool.map(lambda n, x=x: float(xp.sum(x * n)), range(8)))
        assert totals == [(A + 1).sum() * n for n in range(8)]


def test_large_arrays_travel_in_streams_and_in_shared_memory(shared_server, client, rng):
    a = rng.integers(-100, 100, (3000, 1000)).astype(np.float32)
    with SharingClient(shared_server) as sharing:
        for device in (client, sharing):
            x = xp.asarray(a, device=device)
            assert_same(x.T * 2, a.T * 2)
            assert_same(x, a)


def test_a_reshaped_batch_may_be_cut(client, rng):
    a = rng.integers(-9, 9, (80_000, 4, 4)).astype(float)

    def square(x):
        x = xp.reshape(x, (2, 40_000, 4, 4))
        return x @ x

    actual = linalgd.compile(square, device=client, fetch=True)(a)
    assert_close(actual, (a @ a).reshape(2, -1, 4, 4), signed_zeros=False)
