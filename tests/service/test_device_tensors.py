"""Tensors that live on a GPU alone: where they go, how they are counted, and when they move."""

import numpy as np
import pytest
from grpc import StatusCode
from numpy.testing import assert_array_equal

import linalgd
from linalgd import array_api as xp
from support import emulator, raw
from support.arrays import whole_numbers
from support.clients import connect, failing
from support.device_tensors import (
    MIB,
    SLAB,
    device_files,
    gpu_settings,
    large,
    slab_bytes,
    wait_until_empty,
)
from support.server import wait_until
from support.sharing import LocalServer
from support.tenants import TenantServer


def places(client):
    """How many of the server's tensors are on a GPU, and how many on the host."""
    status = client.status()
    return status.device_tensors, status.resident_tensors - status.device_tensors


@pytest.fixture(scope="module")
def module_server():
    # No tensor of 1 MiB can be kept on the host.
    flags = "--device-memory=64MiB", "--resident-memory=512KiB", "--no-standby"
    with LocalServer(*flags, **gpu_settings()) as server:
        yield server
        assert server.metric("linalgd_worker_restarts_total") == 0


@pytest.fixture(params=["gRPC", "local socket"])
def client(request, module_server):
    socket = module_server.socket if request.param == "local socket" else None
    with connect(module_server, local_socket=socket) as client:
        yield client
    wait_until(lambda: slab_bytes(module_server, "used") == 0, "the slabs to be idle")


def test_they_outgrow_the_resident_memory_and_serve_as_any_operand(module_server, client, rng):
    a, b = large(rng), large(rng)
    h = client.upload(a, on_device=True)
    total = client.add(h, b, keep=True, on_device=True)
    assert places(client) == (2, 0)
    assert client.status().device_tensor_bytes == 2 * MIB
    assert module_server.metric("linalgd_device_tensor_bytes") == 2 * MIB
    assert module_server.metric("linalgd_resident_bytes") == 0
    assert slab_bytes(module_server, "used") == client.status().workers[0].device_tensor_bytes
    assert slab_bytes(module_server, "used") == 2 * SLAB
    assert_array_equal(client.download(h), a)
    assert_array_equal(client.download(total.reshape(-1, 8)), (a + b).reshape(-1, 8))
    assert_array_equal(client.add(total, h, alpha=-1), b)
    assert_array_equal(client.add(h, b.astype(np.complex128)), a + b)


def test_a_pipeline_keeps_fetches_and_reads_one_tensor(client, rng):
    a, b = large(rng), large(rng)
    with client.pipeline(on_device=True) as p:
        total = p.fetch(p.add(a, b, keep=True))
        rows = p.fetch(p.sum(p.add(total, a), -1, keep=True))
    assert places(client) == (1, 1)
    assert_array_equal(total.array, a + b)
    assert_array_equal(rows.array, (2 * a + b).sum(-1))
    assert_array_equal(client.download(total.handle), a + b)


def test_arrays_live_there_by_default(client, rng):
    a = large(rng)
    x = xp.asarray(a, device=client)
    y = x + 1
    xp.compute(x, y)
    assert places(client) == (2, 0)
    assert_array_equal(np.asarray(y - x), np.ones_like(a))


def test_a_plain_keep_and_a_small_tensor_stay_on_the_host(client, rng):
    with failing(StatusCode.RESOURCE_EXHAUSTED, "--resident-memory"):
        client.upload(large(rng))
    with client.upload(whole_numbers(rng, (16, 16)), on_device=True):
        assert places(client) == (0, 1)
    with pytest.raises(ValueError, match=r"`on_device` .* needs `keep`"):
        client.inv(np.eye(2), on_device=True)


def test_a_stream_may_send_a_kept_operand_last(module_server, rng):
    a, b = large(rng), large(rng)
    steps = [raw.request("sum", False, a=a, axis=0), raw.request("upload", False, a=b)]
    header = raw.keeping(raw.pipeline(*steps, fetch=["0.sum"]), outputs=["1.a"], on_device=True)
    start = raw.header("sum")
    start.header.CopyFrom(header)
    chunks = [raw.chunk("0.a", a.tobytes()), *(raw.chunk("1.a", x.tobytes()) for x in b)]
    with raw.Caller(module_server.address) as caller:
        handle = caller.stream(start, *chunks)[0].header.steps[1].outputs["a"].handle
        assert_array_equal(raw.download(caller, handle), b)
        raw.release(caller, handle)


def test_memory_and_descriptors_are_level_after_many_calls(module_server, client, rng):
    worker, a = client.status().workers[0].pid, large(rng)

    client.release(client.upload(a, on_device=True))
    wait_until_empty(module_server)
    before = device_files(worker)
    for _ in range(200):
        client.release(client.upload(a, on_device=True))
    assert slab_bytes(module_server, "held") <= 4 * SLAB
    with client.upload(a, on_device=True):
        assert device_files(module_server.pid) > 0
    wait_until_empty(module_server)
    assert device_files(module_server.pid) == 0
    wait_until(lambda: device_files(worker) <= before, "the worker to let go of its slabs")


def test_the_least_recently_used_moves_to_the_host_under_pressure(rng):
    arrays = [large(rng) for _ in range(4)]
    with LocalServer("--device-memory=4MiB", **gpu_settings()) as server, connect(server) as client:
        first, second = (client.upload(a, on_device=True) for a in arrays[:2])
        client.sum(first, 0)
        third = client.upload(arrays[2], on_device=True)
        wait_until(lambda: places(client) == (1, 2), "a tensor to move")
        wait_until(lambda: slab_bytes(server, "used") == SLAB, "its slab to be free")
        fourth = client.upload(arrays[3], on_device=True)
        assert places(client) == (2, 2)
        assert server.metric("linalgd_device_tensors_moved_total") == 1
        for handle, a in zip((first, second, third, fourth), arrays, strict=True):
            assert_array_equal(client.download(handle), a)
        client.release(second)
        assert places(client) == (2, 1)


def test_when_both_memories_are_full_the_error_names_both(rng):
    flags = "--device-memory=2MiB", "--resident-memory=512KiB"
    with LocalServer(*flags, **gpu_settings()) as server, connect(server) as client:
        a = large(rng)
        h = client.upload(a, on_device=True)
        with failing(StatusCode.RESOURCE_EXHAUSTED, "--resident-memory.*--device-memory") as caught:
            client.upload(a, on_device=True)
        assert caught.value.reason == "RESIDENT_MEMORY_FULL"
        assert_array_equal(client.download(h), a)


def test_a_drain_moves_what_fits_and_reports_the_rest(rng):
    flags = "--device-memory=64MiB", "--resident-memory=2560KiB"
    settings = gpu_settings() | {"devices": "cuda:0,cpu"}
    with LocalServer(*flags, **settings) as server, connect(server, retry_seconds=0) as client:
        arrays = [large(rng) for _ in range(3)]
        handles = [client.upload(a, on_device=True) for a in arrays]
        assert f"{SLAB} bytes (2 MiB) of device tensors" in server.ctl("drain", "cuda:0").stdout
        assert client.status().workers[0].state == "draining"
        wait_until(lambda: client.status().workers[0].pid == 0, "the worker to end")
        assert places(client) == (1, 2)
        assert server.status()["workers"][0]["device_tensor_bytes"] == SLAB
        assert_array_equal(client.add(handles[0], handles[1]), arrays[0] + arrays[1])
        assert client.last_call.devices == ("cpu",)
        with failing(StatusCode.UNAVAILABLE, "tensors on cuda:0, which is draining"):
            client.download(handles[2])

        server.ctl("resume", "cuda:0", check=True)
        assert_array_equal(client.download(handles[2]), arrays[2])
        client.release(handles[0])
        assert "It is free once" in server.ctl("drain", "cuda:0").stdout
        assert places(client) == (0, 2)
        assert slab_bytes(server, "held") == 0
        assert_array_equal(client.download(handles[2]), arrays[2])


@pytest.mark.parametrize(
    ("devices", "largest"),
    [("cpu", ""), ("cuda:0", "0"), ("cuda:0", str(MIB))],
    ids=["a CPU", "a GPU without such memory", "a GPU that others have filled"],
)
def test_elsewhere_they_are_ordinary_resident_tensors(rng, devices, largest):
    settings = emulator.settings() | {"devices": devices}
    env = {"LINALGD_EMULATED_SLAB_BYTES": largest}
    with LocalServer("--device-memory=64MiB", env=env, **settings) as server:
        with connect(server) as client:
            a = large(rng)
            h = client.upload(a, on_device=True)
            assert places(client) == (0, 1)
            assert_array_equal(client.download(h), a)
        assert server.metric("linalgd_worker_restarts_total") == 0


def test_work_follows_its_operands_over_two_gpus(rng):
    settings = emulator.settings() | {"devices": "cuda:0,cuda:1,cpu"}
    flags = "--device-memory=4MiB", "--no-standby"
    with LocalServer(*flags, **settings) as server, connect(server) as client:
        arrays = [large(rng) for _ in range(3)]
        first, second, third = (client.upload(a, on_device=True) for a in arrays)
        held = [worker.device_tensor_bytes for worker in client.status().workers]
        assert held == [2 * SLAB, SLAB, 0]
        for handle, a, device in (first, arrays[0], "cuda:0"), (third, arrays[2], "cuda:1"):
            for _ in range(3):
                assert_array_equal(client.sum(handle, 0), a.sum(0))
                assert client.last_call.devices == (device,)
        kept = client.add(third, third, keep=True, on_device=True)
        assert slab_bytes(server, "used", device="cuda:1") == 2 * SLAB
        with client.pipeline() as p:
            total = p.fetch(p.add(p.add(first, second), kept))
        assert_array_equal(total.array, arrays[0] + arrays[1] + 2 * arrays[2])
        assert client.last_call.devices == ("cuda:0", "cuda:1")
        assert places(client) == (4, 0)


def test_a_tenant_has_a_limit_of_its_own(rng):
    tenants = {"small": {"device_memory": "2MiB"}, "large": {}}
    with TenantServer(tenants, "--device-memory=64MiB", **gpu_settings()) as server:
        small, other, a = server.client("small"), server.client("large"), large(rng)
        assert small.server_info().limits.device_memory_bytes == SLAB
        assert other.server_info().limits.device_memory_bytes == 64 * MIB
        handles = [client.upload(a, on_device=True) for client in (small, small, other, other)]
        assert places(small) == (3, 1)
        assert server.of("small", "device_memory_bytes") == SLAB
        assert server.of("small", "limit", limit="device_memory") == SLAB
        assert server.of("large", "device_memory_bytes") == 2 * SLAB
        assert_array_equal(small.add(handles[0], handles[1]), 2 * a)
        with pytest.raises(linalgd.RpcError, match="another tenant's"):
            small.download(handles[2])


def test_a_budget_under_one_slab_keeps_everything_on_the_host(rng):
    flags = "--device-memory=1MiB", "--no-standby"
    with LocalServer(*flags, **gpu_settings()) as server, connect(server) as client:
        a = large(rng)
        h = client.upload(a, on_device=True)
        total = client.add(h, a, keep=True, on_device=True)
        assert places(client) == (0, 2)
        assert_array_equal(client.download(total), 2 * a)
