"""Calls through shared memory give what calls in messages give."""

import contextlib
import gc
import math
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import linalgd
from linalgd._carriers.local import copying, cores
from linalgd._carriers.local.pool import MOST_LOANS
from linalgd._link import TINY_BYTES
from linalgd._rpc.threads import Threads
from support import holds, ratios
from support.arrays import conditioned, each_dtype, normal, positive_definite
from support.cases import LAYOUTS
from support.clients import SharingClient, outputs_of
from support.server import wait_until
from support.sharing import LocalServer

pytestmark = pytest.mark.alone

MIB = 2**20
BUDGET = 16 * MIB

# Each operation's operands, by their names in operands(), and its options.
CALLS = {
    **dict.fromkeys(["inv", "det", "slogdet", "eig", "eigvals", "expm"], ("square", {})),
    **dict.fromkeys(["lu_factor", "qr", "geqrf", "svd", "svdvals", "pinv", "polar"], ("tall", {})),
    **dict.fromkeys(["cholesky", "cholesky_inverse", "eigvalsh", "eigh"], ("definite", {})),
    **dict.fromkeys(["solve", "matmul"], ("square b", {})),
    "cholesky_solve": ("definite b", {"upper": True}),
    "solve_triangular": ("definite b", {"upper": False, "trans": "C"}),
    "lu_solve": ("definite pivots b", {}),
    **dict.fromkeys(["logh", "ldl_factor"], ("definite", {})),
    "powh": ("definite", {"p": 0.5}),
    "ldl_solve": ("definite pivots b", {}),
    "orgqr": ("tall tau", {}),
    "ormqr": ("tall tau b", {"adjoint": True}),
    "lstsq": ("tall b", {}),
    "add": ("square definite", {"alpha": 3}),
    "sum": ("tall", {"axis": 1}),
}


def operands(rng, dtype):
    m, n = 31, 29
    count = math.ceil(TINY_BYTES / (m * n * np.dtype(dtype).itemsize))
    return {
        "square": conditioned(rng, (count, m, m), dtype),
        "tall": conditioned(rng, (count, m, n), dtype),
        "definite": positive_definite(rng, (count, m, m), dtype),
        "b": normal(rng, (count, m, 3), dtype),
        "tau": normal(rng, (count, n), dtype),
        "pivots": rng.integers(np.arange(1, m + 1), m + 1, (count, m), np.int32),
    }


def shared_copy(client, array):
    copy = client.empty(array.shape, array.dtype)
    copy[...] = array
    return copy


@pytest.fixture(scope="module")
def local(shared_server):
    with SharingClient(shared_server) as client:
        yield client


@pytest.fixture(scope="module")
def small_server():
    with LocalServer(f"--host-memory={BUDGET}", holds.PATIENT) as server:
        yield server
        assert server.metric("linalgd_worker_restarts_total") == 0


@pytest.fixture
def small(small_server):
    with SharingClient(small_server) as client:
        yield client
    holds.wait_until_unshared(small_server)


def test_no_operation_is_left_out(local):
    assert sorted(CALLS) == sorted(local.server_info().operations)


@each_dtype
@pytest.mark.parametrize("op", CALLS)
def test_every_operation(client, local, rng, op, dtype):
    names, options = CALLS[op]
    plain = list(map(operands(rng, dtype).get, names.split()))
    expected = getattr(client, op)(*plain, **options)
    for arguments in (plain, [shared_copy(local, array) for array in plain]):
        result = getattr(local, op)(*arguments, **options)
        assert type(result) is type(expected)
        for ours, reference in zip(outputs_of(result), outputs_of(expected), strict=True):
            assert_array_equal(ours, reference, strict=True)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_and_type(local, rng, layout):
    a, b = normal(rng, (40, 30, 20)), rng.integers(-9, 9, (30, 1), np.int16)
    assert_array_equal(local.add(LAYOUTS[layout](a), b), a + b, strict=True)


@pytest.mark.parametrize(
    "view",
    [
        lambda a: a[3:],
        lambda a: a[::-1],
        lambda a: a[:, 1:],
        lambda a: a.T,
        lambda a: a.view(">i4"),
        lambda a: a.view(np.float32)[..., 1:],
        lambda a: np.broadcast_to(a[5], a.shape),
        lambda a: a.reshape(-1).view(np.uint8)[4:-4].view(np.float64),
    ],
    ids=["tail", "reversed", "gaps", "T", "integers", "float32", "broadcast", "misaligned"],
)
def test_views_of_an_empty_array(local, rng, view):
    # Small whole numbers in single precision are finite however their bytes are read.
    a = view(shared_copy(local, rng.integers(1, 99, (30, 40, 40)).astype("f4").view("f8")))
    assert_array_equal(local.add(a, a), a.astype(float) * 2)


def test_failed_matrices_keep_their_places(small, rng):
    a = normal(rng, (3, 2000, 8, 8))
    a[0, 7], a[2, 1999] = 0, np.nan
    with pytest.raises(linalgd.LinAlgError) as caught:
        small.inv(a)
    error = caught.value
    assert small.last_call.parts > 1
    assert [failure.position for failure in error.failures] == [(0, 7), (2, 1999)]
    assert np.isnan(error.result[error.info != 0]).all()
    ratios.check_inverse(a[error.info == 0], error.result[error.info == 0])


@pytest.mark.parametrize("count", [2000, 6000, 20_000], ids=["fits", "just fits", "too large"])
@pytest.mark.parametrize("is_plain", [True, False], ids=["plain", "empty"])
def test_a_batch_of_any_size_beside_the_budget(small, rng, is_plain, count):
    a, b = normal(rng, (count, 16, 16)), normal(rng, (16, 8))
    ratios.check_solve(a, small.solve(a if is_plain else shared_copy(small, a), b), b)


def test_a_matrix_that_no_buffer_may_hold_goes_by_stream(small_server):
    a = np.ones(BUDGET * 15 // 16 // 8)
    with linalgd.Client(small_server.address, local_socket=small_server.socket) as client:
        assert client.sum(a, 0) == a.size
        with pytest.raises(linalgd.RpcError, match="--host-memory"):
            client.sum(np.ones(BUDGET // 8), 0)


def test_batches_that_broadcast_against_each_other(small, rng):
    a, b = normal(rng, (200, 1, 8, 8)), normal(rng, (90, 8, 8))
    ratios.check_matmul(a, b, small.matmul(shared_copy(small, a), shared_copy(small, b)))
    assert small.last_call.parts > 1


@pytest.mark.parametrize(("is_plain", "seen"), [(True, 1), (False, 2)], ids=["plain", "empty"])
def test_only_plain_arrays_are_copied(small, small_server, is_plain, seen):
    whole = (np.empty if is_plain else small.empty)((300, 100))
    a = whole[50:].reshape(500, 50)
    a[...] = 1
    with ThreadPoolExecutor(1) as threads:
        with holds.paused_workers(small_server):
            call = threads.submit(small.sum, a, 1)
            wait_until(lambda: holds.used_memory(small_server) > 0, "the call's admission")
            a[...] = 2
        assert_array_equal(call.result(), np.full(500, 50 * seen))


def test_buffers_are_used_again_and_results_are_not_in_them(small, small_server, rng):
    batches = [normal(rng, (100, 300)) for _ in range(5)]
    results = [small.add(batches[0], 1)]
    shared = holds.shared_memory(small_server)
    results += [small.add(a, 1) for a in batches[1:]]
    assert holds.shared_memory(small_server) == shared > 0
    for a, result in zip(batches, results, strict=True):
        assert result.flags.owndata
        assert_array_equal(result, a + 1)


def test_results_that_are_kept_never_change(local):
    a = local.empty((300, 1000))
    kept = []
    for i in range(2 * MOST_LOANS):
        a[...] = i
        kept.append(local.add(a, 1)[100:])
        local.add(np.zeros(a.shape), -1)
    assert [view.base.flags.owndata for view in kept] == [False] * MOST_LOANS + [True] * MOST_LOANS
    for i, view in enumerate(kept):
        assert (view == i + 1).all()


def test_a_result_s_buffer_is_used_again_when_it_is_dropped(small_server, small):
    a = shared_copy(small, np.ones((200, 1000)))
    addresses = set()
    for i in range(8):
        result = small.add(a, i)
        assert (result == i + 1).all()
        assert (small.last_call.parts, result.flags.carray) == (1, True)
        addresses.add(result.ctypes.data)
    assert len(addresses) == 2

    small.close()
    holds.wait_until_unshared(small_server)
    result += 1
    assert (result == 9).all()


def test_lent_results_with_several_outputs_and_a_failure(local, rng):
    a = shared_copy(local, normal(rng, (1000, 16, 16)))
    a[7] = np.nan
    lu, pivots = local.lu_factor(a, check=False)
    assert not lu.flags.owndata
    assert np.flatnonzero(local.last_call.info) == [7]
    ratios.check_lu(a[8:], lu[8:], pivots[8:])


def test_an_uncut_call_is_copied_by_threads_and_lent_its_result(local, rng, monkeypatch):
    monkeypatch.setattr(cores, "count", lambda: 8)
    a = rng.integers(-9, 9, (3, 100, 1100), np.int64).swapaxes(1, 2)
    with local.upload(np.ones(a.shape)) as ones:
        total = local.add(a, ones)
    assert (local.last_call.parts, total.flags.owndata) == (1, False)
    assert_array_equal(total, a + 1)


def test_the_client_can_be_imported_on_a_system_that_cannot_count_its_cores():
    program = "import os; del os.sched_getaffinity; import linalgd; linalgd.Client"
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


@pytest.mark.filterwarnings("error")
def test_an_error_on_any_copying_thread_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(cores, "count", lambda: 8)
    source = np.ones(MIB)
    source[-1] = 1e300
    with contextlib.closing(Threads()) as threads, pytest.raises(RuntimeWarning, match="overflow"):
        copying.copy([(np.empty(MIB, np.float32), source)], threads)


def test_threads_share_a_bounded_pool(small, small_server, rng):
    batches = [normal(rng, (size, 100)) for size in rng.integers(100, 9000, 24)]

    def call(a):
        assert_array_equal(small.add(a, 1), a + 1)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(call, batches))
    wait_until(lambda: holds.shared_memory(small_server) <= BUDGET / 2, "the pool's bound")


def test_an_empty_array_is_unshared_with_its_last_view(small, small_server):
    view = shared_copy(small, np.ones((4096, 128)))[:1024]
    assert_array_equal(small.sum(view, 1), np.full(1024, 128))
    gc.collect()
    assert holds.shared_memory(small_server) > 4 * MIB
    del view
    wait_until(lambda: holds.shared_memory(small_server) < MIB, "the array to be dropped")


def test_an_empty_array_outlives_its_client(small_server, local, client, rng):
    values = normal(rng, (100, 300))
    with SharingClient(small_server) as first:
        a = shared_copy(first, values)
        first.add(a, 1)
    del first
    gc.collect()
    holds.wait_until_unshared(small_server)
    a += 1
    for other in (local, client):
        assert_array_equal(other.add(a, a), 2 * (values + 1))


@pytest.mark.parametrize("shape", [(), 5, (0, 3), [2, 3]])
def test_empty_is_like_numpy_s(client, local, shape):
    for a in (client.empty(shape, "complex64"), local.empty(shape, "complex64")):
        assert (type(a), a.shape, a.dtype) == (np.ndarray, np.empty(shape).shape, np.complex64)
        assert a.flags.carray


@pytest.mark.parametrize(("shape", "dtype"), [((-1, 2), float), (3, object), ((2**40,) * 2, float)])
def test_empty_refuses(local, shape, dtype):
    with pytest.raises(ValueError, match=r"negative|numbers|too (big|large)"):
        local.empty(shape, dtype)
