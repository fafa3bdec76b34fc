"""CUDA arrays as operands and results. Without a GPU, a pretend CuPy meets the emulated server."""

import asyncio
import functools
import itertools
import os
import threading
from collections.abc import Callable
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import linalgd
from faults.rig import Rig
from linalgd import array_api as xp
from linalgd._carriers.local.way import Way
from linalgd._cuda import driver
from linalgd._cuda.driver import Copy
from linalgd._cuda.operand import CudaOperand
from linalgd.v1 import admin_pb2, compute_pb2
from support import environment, fake_cuda
from support.arrays import conditioned, each_dtype, positive_definite, whole_numbers
from support.clients import connect, outputs_of
from support.device_tensors import gpu_settings, large, slab_bytes
from support.raw import HANG_SECONDS
from support.server import wait_until
from support.sharing import LocalServer


class Kit(NamedTuple):
    """One library's arrays."""

    module: Any
    kind: type
    put: Callable[[np.ndarray], Any]
    fetch: Callable[[Any], np.ndarray]

    def get(self, array):
        assert isinstance(array, self.kind)
        assert array.__dlpack_device__()[0] == 2
        return self.fetch(array)


def real_kit(name):
    # JAX also sets variables of its own as it starts.
    with mock.patch.dict(os.environ, XLA_PYTHON_CLIENT_PREALLOCATE="false"):
        module = pytest.importorskip(name)
        if name == "torch":
            put = lambda a: module.as_tensor(a).cuda()  # noqa: E731
            return Kit(module, module.Tensor, put, lambda x: x.cpu().numpy())
        if name == "cupy":
            return Kit(module, module.ndarray, module.asarray, lambda x: x.get())
        module.config.update("jax_enable_x64", True)
        module.devices()
        return Kit(module.numpy, module.Array, module.numpy.asarray, np.asarray)


@pytest.fixture(params=["torch", "cupy", "jax"] if environment.on_gpu() else ["pretend"])
def kit(request, monkeypatch):
    if request.param != "pretend":
        yield real_kit(request.param)
        return
    with fake_cuda.installed(monkeypatch) as (_, cupy):
        yield Kit(cupy, cupy.ndarray, cupy.asarray, lambda x: x.get())


@pytest.fixture
def mutable(kit):
    if kit.kind.__module__.startswith("jax"):
        pytest.skip("an array of JAX cannot be written")
    return kit


@pytest.fixture(scope="module")
def server():
    with LocalServer("--device-memory=1GiB", "--no-standby", **gpu_settings()) as server:
        yield server
        assert server.metric("linalgd_worker_restarts_total") == 0


@pytest.fixture(params=["shared GPU", "through the host"])
def client(request, server, kit):
    """The first fails a test whose elements do not stay on the GPU."""
    with connect(server, **({} if request.param == "shared GPU" else {"local_socket": None})) as c:
        yield c
        assert (slab_bytes(server, "shared") > 0) == (request.param == "shared GPU")
    wait_until(lambda: slab_bytes(server, "shared") == 0, "the buffers to be dropped")


@each_dtype
def test_results_come_back_as_the_librarys_arrays(client, kit, rng, dtype):
    a, b = conditioned(rng, (5, 6, 6), dtype), conditioned(rng, (5, 6, 2), dtype)
    tolerance = 100 * np.finfo(dtype).eps
    x = kit.get(client.solve(kit.put(a), kit.put(b)))
    assert x.dtype == dtype
    assert_allclose(a @ x, b, rtol=0, atol=tolerance)
    assert client.last_call.devices == ("cuda:0",)
    u, s, vh = map(kit.get, client.svd(kit.put(a)))
    assert_allclose((u * s[:, None, :]) @ vh, a, rtol=0, atol=tolerance)
    assert kit.get(client.det(kit.put(a[0]))).shape == ()
    assert kit.get(client.inv(kit.put(a[:0]))).shape == (0, 6, 6)


def test_operands_may_have_any_strides_and_types_and_places(client, kit, rng):
    a, b = whole_numbers(rng, (6, 8, 8)), whole_numbers(rng, (4, 3))
    view = kit.put(a)[1::2, ::2, 3:7].swapaxes(1, 2)
    expected = a[1::2, ::2, 3:7].swapaxes(1, 2) @ b
    with client.upload(b) as handle:
        others = [kit.put(b.astype(t)) for t in ("float32", "float16", "int64", "int8")]
        for other in (b, handle, *others):
            assert_array_equal(kit.get(client.matmul(view, other)), expected, strict=True)


def test_pivots_and_failures_are_as_on_the_host(client, kit, rng):
    a, b = conditioned(rng, (3, 4, 4)), conditioned(rng, (3, 4, 1))
    lu, pivots = client.lu_factor(kit.put(a))
    for given in (pivots, kit.put(kit.get(pivots).astype(np.int64))):
        assert_allclose(a @ kit.get(client.lu_solve(lu, given, b)), b, rtol=0, atol=1e-14)
    a[1] = 0
    with pytest.raises(linalgd.LinAlgError, match=r"matrix \[1\] is singular") as caught:
        client.inv(kit.put(a))
    assert np.isnan(kit.get(caught.value.result)).all((1, 2)).tolist() == [False, True, False]


def test_map_gives_each_result_on_the_gpu(client, kit, rng):
    matrices = [conditioned(rng, (n, n)) for n in (3, 5, 3)]
    results = client.map("qr", [kit.put(a) for a in matrices])
    for a, (q, r) in zip(matrices, results, strict=True):
        assert_allclose(kit.get(q) @ kit.get(r), a, rtol=0, atol=1e-14)


def test_they_are_kept_and_pass_through_pipelines(client, kit, rng):
    a, b = large(rng), large(rng)
    for on_device in (True, False):
        with client.upload(kit.put(a), on_device=on_device) as handle:
            assert client.status().device_tensors == on_device
            with client.pipeline(on_device=on_device) as p:
                total = p.fetch(p.add(handle, kit.put(b), keep=True))
                rows = p.fetch(p.sum(total, -1).reshape(-1))
            assert_array_equal(kit.get(total.array), a + b)
            assert_array_equal(kit.get(rows.array), (a + b).sum(-1).ravel())
            with total.handle:
                assert_array_equal(client.download(total.handle), a + b)
    assert_array_equal(np.asarray(xp.asarray(kit.put(a), device=client) + 1), a + 1)


def test_the_array_api_takes_large_ones_on_the_gpu_as_they_are_now(server, kit, rng, monkeypatch):
    a = large(rng)
    monkeypatch.setattr(CudaOperand, "to_host", lambda _: pytest.fail("it went through the host"))
    with connect(server) as client:
        x = kit.put(a)
        kept = xp.asarray(x, device=client)
        whole = xp.asarray(kit.put(a.astype(np.int64)).swapaxes(0, 1), device=client)
        halved = xp.asarray(x, dtype=xp.float32, device=client)
        assert client.status().device_tensors == 3
        total = linalgd.compile(lambda y: y + kept)(x)
        if not kit.kind.__module__.startswith("jax"):
            x[...] = 0
        assert_array_equal(np.asarray(total), 2 * a, strict=True)
        assert_array_equal(np.asarray(whole), a.astype(np.int64).swapaxes(0, 1), strict=True)
        assert_array_equal(np.asarray(halved), a.astype(np.float32), strict=True)


def test_a_result_stays_as_it_is_while_later_calls_run(client, kit, rng):
    a = large(rng)
    x = kit.put(a)
    results = [client.add(x, x, alpha=k) for k in range(40)]
    for k in range(5):
        client.add(x, x, alpha=-k)
    client.add(results[0], results[1])
    for k, result in enumerate(results):
        assert_array_equal(kit.get(result), a + k * a)


def test_a_call_waits_for_the_callers_work_and_a_pipeline_copies_at_once(mutable, client):
    x = mutable.put(np.zeros((64, 4)))
    x[...] = 1
    assert_array_equal(mutable.get(client.sum(x, 1)), np.full(64, 4))
    with client.pipeline() as p:
        total = p.fetch(p.sum(x, 1))
        x[...] = 2
    assert_array_equal(mutable.get(total.array), np.full(64, 4))


def test_an_array_from_empty_is_read_where_it_lies(server, mutable):
    with connect(server) as client:
        array = client.empty((4, 1 << 18), np.float64, device="cuda")
        x = mutable.module.from_dlpack(array)
        x[...] = 3
        assert_array_equal(mutable.get(client.sum(x[1:], 1)), np.full(3, 3 << 18))
        # Its own and that of the results, and none for a copy.
        assert slab_bytes(server, "shared") == 10 << 20
        x[...] = 5
        total = client.sum(array, 1)
        assert isinstance(total, linalgd.DeviceArray)
        assert_array_equal(mutable.get(mutable.module.from_dlpack(total)), np.full(4, 5 << 18))


@pytest.mark.parametrize(("op", "n"), [("lu_solve", 8), ("lu_factor", 70), ("eigh", 24)])
def test_buffers_that_are_rewritten_in_mid_call_cost_no_worker(server, kit, rng, background, op, n):
    count, done = (400 if environment.on_gpu() else 2), threading.Event()
    a = positive_definite(rng, (count, n, n))
    others = [np.tile(np.arange(1, n + 1, dtype=np.int32), (count, 1)), a] * (op == "lu_solve")
    with connect(server) as client:
        operands = [client.empty(x.shape, x.dtype, device="cuda") for x in (a, *others)]
        call = functools.partial(getattr(client, op), *operands, check=False)
        sound = [
            Copy(there._address, x.ctypes.data, x.nbytes)
            for there, x in zip(operands, (a, *others), strict=True)
        ]
        gpu = driver.gpu(0)
        gpu.copy(sound)
        # The results' buffer is used again by every call.
        results = outputs_of(call())[0]._owner.memory
        # As numbers these are huge or NaN, and as pivots out of range.
        rubbish = [np.full(a.nbytes, byte, np.uint8) for byte in (0x7F, 0xFF)]
        targets = [*sound, Copy(results.address, 0, a.nbytes)]

        def rewrite():
            for each in itertools.takewhile(lambda _: not done.is_set(), itertools.cycle(rubbish)):
                gpu.copy([copy._replace(source=each.ctypes.data) for copy in targets])
                gpu.copy(sound)

        rewriting = background(rewrite)
        try:
            for _ in range(10):
                call()
                assert client.last_call.attempts == 1
        finally:
            done.set()
        rewriting.result()


def test_the_client_for_asyncio_takes_them_too(server, kit, rng):
    a = whole_numbers(rng, (3, 4, 4))

    async def main():
        async with connect(server, kind=linalgd.AsyncClient) as client:
            calls = (client.add(kit.put(a), kit.put(k * a)) for k in range(8))
            return [kit.get(total) for total in await asyncio.gather(*calls)]

    assert_array_equal(asyncio.run(main()), [a + k * a for k in range(8)])


@pytest.mark.gpu
def test_pytorchs_side_stream_and_lazy_flags_are_respected(server, rng):
    torch = real_kit("torch").module
    with connect(server) as client, torch.cuda.stream(torch.cuda.Stream()):
        x = torch.zeros(64, 4, dtype=torch.complex64, device="cuda")
        client.sum(x, 1)
        torch.cuda._sleep(100_000_000)
        x += 1j
        total = client.sum(x.requires_grad_().conj(), 1)
        assert_array_equal(total.cpu(), np.full(64, -4j))
        halves = torch.ones(2, 3, dtype=torch.bfloat16, device="cuda").expand(5, 2, 3)
        assert_array_equal(client.sum(halves, 2).cpu(), np.full((5, 2), 3))


class LocalRig(Rig, LocalServer):
    pass


@pytest.mark.alone
def test_a_call_that_always_faults_the_gpu_is_answered_and_harms_no_array(kit, rng, monkeypatch):
    """Each fault first tries to overwrite the operand, which is an earlier result."""

    def send_with_fault(way, message, lease, meanwhile):
        call = compute_pb2.ComputeRequest.FromString(message)
        fault = admin_pb2.InjectFaultRequest(kind="FAULT_KIND_ILLEGAL_ADDRESS", call=call)
        return rig.stub.InjectFault(fault, HANG_SECONDS).reply

    a = large(rng) + 0.1
    with LocalRig("--device-memory=1GiB", **gpu_settings()) as rig, connect(rig) as client:
        doubled = client.add(kit.put(a), kit.put(a))
        with monkeypatch.context() as patch:
            patch.setattr(Way, "send", send_with_fault)
            total = client.add(doubled, doubled)
        assert (client.last_call.attempts, client.last_call.devices) == (3, ("cpu",))
        assert_array_equal(kit.get(total), 4 * a)
        assert_array_equal(kit.get(doubled), 2 * a)
        assert_array_equal(kit.get(client.add(total, kit.put(-a))), 4 * a - a)
