"""The buffers on a GPU through which CUDA arrays pass, with a pretend driver and the emulator."""

import contextlib
import ctypes
import mmap
import os
import threading

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import linalgd
from linalgd.v1 import local_pb2, tensor_pb2
from support import emulator, fake_cuda, raw, sharing
from support.arrays import whole_numbers
from support.clients import connect, start_script
from support.device_tensors import SLAB, device_files, large, slab_bytes, wait_until_empty
from support.server import wait_until
from support.sharing import LocalServer
from support.tenants import TenantServer


@pytest.fixture
def fakes(monkeypatch):
    with fake_cuda.installed(monkeypatch) as installed:
        yield installed


@pytest.fixture(scope="module")
def module_server():
    with LocalServer("--device-memory=16MiB", "--no-standby", **emulator.settings()) as server:
        yield server
        assert server.metric("linalgd_worker_restarts_total") == 0


@pytest.fixture
def server(module_server):
    yield module_server
    wait_until_empty(module_server)


def test_memory_and_descriptors_are_level_after_10_000_calls(server, fakes):
    driver, cupy = fakes
    x = cupy.asarray(np.ones((1, 2)))
    with connect(server) as client:
        pids = os.getpid(), server.pid, client.status().workers[0].pid

        def held():
            return driver.held_bytes, slab_bytes(server, "held"), *map(device_files, pids)

        client.sum(x, 1)
        before = held()
        for _ in range(10_000):
            total = client.sum(x, 1)
        assert (held(), total.get()) == (before, 2)
    assert driver.held_bytes == 0


_KILLED_CALLER = """
import sys, numpy as np, pytest, linalgd
from support import fake_cuda
with fake_cuda.installed(pytest.MonkeyPatch()) as (_, cupy):
    client = linalgd.Client(sys.argv[1], local_socket=sys.argv[2])
    x = cupy.asarray(np.ones((512, 16, 16)))
    while True:
        total = client.add(x, x)
        print(flush=True)
"""


def test_a_killed_caller_leaves_nothing_behind(server):
    with start_script(_KILLED_CALLER, server) as caller:
        try:
            assert caller.stdout.readline()
            assert slab_bytes(server, "shared") > 0
        finally:
            caller.kill()
    wait_until_empty(server)
    assert device_files(server.pid) == 0
    worker = server.status()["workers"][0]["pid"]
    wait_until(lambda: device_files(worker) == 0, "the worker to let go of the buffers")


_FORKING_CALLER = """
import os, sys, pytest, linalgd
from support import fake_cuda
with fake_cuda.installed(pytest.MonkeyPatch()):
    array = linalgd.Client(sys.argv[1]).empty(3, device="cuda")
    link = f"/proc/self/fd/{array._owner.file}"
    if os.fork() == 0:
        os._exit(os.path.exists(link))
    print(os.wait()[1], os.path.exists(link), flush=True)
    del array
"""


def test_a_forked_child_keeps_no_buffer_alive(server):
    with start_script(_FORKING_CALLER, server) as caller:
        assert caller.stdout.readline().split() == [b"0", b"True"]


def test_a_buffer_is_not_used_again_while_a_kernel_reads_its_dead_result(server, fakes, rng):
    _, cupy = fakes
    a = large(rng)
    with connect(server) as client:
        x = cupy.from_dlpack(client.empty(a.shape, device="cuda"))
        x[...] = a
        result = client.add(x, x)
        address, seen = result.stored.ctypes.data, []
        view = np.ctypeslib.as_array((ctypes.c_double * a.size).from_address(address))
        # As a kernel on a stream of which the next call knows nothing.
        x.driver.queued.append(lambda: seen.append(view.copy()))
        x.__dlpack__ = lambda stream: type(x).__dlpack__(x)
        del result
        assert client.add(x, x, alpha=5).stored.ctypes.data == address
    assert_array_equal(seen, [2 * a.ravel()])


@pytest.mark.parametrize("why", ["another GPU", "no such memory", "a sandbox", "too large", "out"])
def test_the_elements_go_through_the_host_if_they_must(server, fakes, rng, why):
    driver, cupy = fakes
    driver.can_share, driver.may_export = why != "no such memory", why != "a sandbox"
    a = whole_numbers(rng, (17 << 17 if why == "too large" else 3, 1))
    x, out = (
        cupy.asarray(a, ordinal=int(why == "another GPU")),
        np.empty(1) if why == "out" else None,
    )
    with connect(server) as client:
        for _ in range(2):
            total = client.sum(x, 0, out=out)
            assert slab_bytes(server, "shared") == 0
            assert total is out if why == "out" else total.ordinal == x.ordinal
            assert_array_equal(total if why == "out" else total.get(), a.sum(0))


def test_threads_that_meet_a_gpu_at_once_agree_on_it(server, fakes, background):
    driver, cupy = fakes
    both = threading.Barrier(2, timeout=raw.HANG_SECONDS)

    def initialize(flags):
        both.wait()

    driver._Init = initialize
    x = cupy.asarray(np.ones(2))
    with connect(server) as client:
        for total in [background(client.add, x, x) for _ in range(2)]:
            assert_array_equal(total.result(raw.HANG_SECONDS).get(), [2, 2])


def test_a_drained_gpus_arrays_go_through_the_host(fakes):
    x = fakes[1].asarray(np.ones((3, 2)))
    settings = emulator.settings() | {"devices": "cuda:0,cpu"}
    with LocalServer("--device-memory=16MiB", **settings) as server, connect(server) as client:
        client.sum(x, 1)
        assert client.last_call.devices == ("cuda:0",)
        server.ctl("drain", "cuda:0", check=True)
        assert slab_bytes(server, "held") == 0
        assert_array_equal(client.sum(x, 1).get(), [2, 2, 2])
        assert client.last_call.devices == ("cpu",)


def test_an_array_that_only_speaks_dlpack_may_have_any_strides(server, fakes, rng):
    driver, cupy = fakes
    a = whole_numbers(rng, (4, 5, 6))[::-1, 1:, ::2]
    with connect(server) as client:
        total = client.sum(fake_cuda.OnlyDLPack(driver, a), 1)
        assert isinstance(total, linalgd.DeviceArray)
        assert_array_equal(cupy.from_dlpack(total).get(), a.sum(1))


def test_bad_arguments_and_a_full_gpu_are_named(server, fakes):
    driver, cupy = fakes
    with connect(server) as client:
        with pytest.raises(ValueError, match=r"`b` is on cuda:1, but .* cuda:0"):
            client.add(cupy.asarray(np.ones(2)), cupy.asarray(np.ones(2), ordinal=1))
        with pytest.raises(ValueError, match="`device` is 'gpu'"):
            client.empty(3, device="gpu")
        with pytest.raises(ValueError, match="`dtype` is >f8"):
            client.empty(3, ">f8", device="cuda")
        with pytest.raises(TypeError, match="from_dlpack"):
            np.asarray(client.empty(3, device="cuda:1"))
        driver.room = 0
        with pytest.raises(MemoryError, match="cuMemCreate failed with CUDA_ERROR_OUT_OF_MEMORY"):
            client.sum(cupy.asarray(np.ones(2)), 0)


@contextlib.contextmanager
def offered(server, ticket, file, gpu=0, size=SLAB):
    request = local_pb2.ShareDeviceBufferRequest(
        ticket=ticket, gpu=fake_cuda.uuid_of(gpu), bytes=size
    )
    with sharing.connected(server) as connection:
        try:
            yield sharing.offer(connection, request.SerializeToString(), file)
        finally:
            os.close(file)


def test_the_socket_refuses_a_bad_offer_and_a_worker_a_bad_buffer(server):
    with raw.Caller(server.address) as caller:
        ticket = sharing.ticket(caller)
        for reason, changes in (
            ("UNAUTHENTICATED", {"ticket": b"forged"}),
            ("UNKNOWN_DEVICE", {"gpu": 1}),
            ("INVALID_ARGUMENT", {"size": 4096}),
            ("INVALID_ARGUMENT", {"size": -SLAB}),
            ("CALL_TOO_LARGE", {"size": 1 << 62}),
        ):
            given = {"ticket": ticket, "file": fake_cuda.slab_file(0, SLAB)} | changes
            with offered(server, **given) as answer:
                assert (answer.buffer, answer.reason) == (b"", reason)

        for gpu, size in (1, SLAB), (0, 4096):
            with offered(server, ticket, fake_cuda.slab_file(gpu, size)) as answer:
                place = tensor_pb2.SharedPlace(buffer=answer.buffer)
                a = raw.tensor(np.empty(1024), with_data=False, shared=place)
                with raw.refused("NOT_FOUND", "UNKNOWN_DEVICE", "cuMemCreate"):
                    caller.compute(raw.request("sum", a=a, axis=0))


@pytest.mark.parametrize("reply", ["message", "host", "gpu"])
@pytest.mark.parametrize("source", ["message", "host", "gpu"])
@pytest.mark.parametrize("on_device", [True, False])
def test_a_value_may_be_kept_and_fetched_between_any_places(server, rng, source, reply, on_device):
    a = large(rng)
    with raw.Caller(server.address) as caller, contextlib.ExitStack() as stack:

        def share(where):
            if where == "host":
                buffer = stack.enter_context(sharing.Buffer(server, caller, SLAB))
                name, memory = buffer.name, buffer.bytes
            else:
                file = fake_cuda.slab_file(0, SLAB)
                name = stack.enter_context(offered(server, sharing.ticket(caller), file)).buffer
                memory = mmap.mmap(file, SLAB)
            return tensor_pb2.SharedPlace(buffer=name), np.frombuffer(memory).reshape(2, *a.shape)

        operand = a
        if source != "message":
            place, there = share(source)
            there[0], operand = a, raw.tensor(a, with_data=False, shared=place)
        doubling = raw.request("add", a={"earlier": "0.a"}, b={"earlier": "0.a"})
        call = raw.pipeline(raw.request("upload", a=operand), doubling, fetch=["0.a", "1.sum"])
        raw.keeping(call, outputs=["0.a", "1.sum"], on_device=on_device)
        if reply != "message":
            place, fetched = share(reply)
            call.reply_to.CopyFrom(place)
        steps = caller.compute(call).steps
        outputs = steps[0].outputs["a"], steps[1].outputs["sum"]
        if reply == "message":
            fetched = [raw.to_array(output) for output in outputs]
        assert_array_equal(fetched, [a, 2 * a])
        assert slab_bytes(server, "used") == 2 * SLAB * on_device
        assert_array_equal([raw.download(caller, each.handle) for each in outputs], [a, 2 * a])
        raw.release(caller, *(each.handle for each in outputs))


def test_buffers_count_against_their_tenant():
    tenants = {"small": {"device_memory": "2MiB"}}
    with TenantServer(tenants, "--device-memory=16MiB", **emulator.settings()) as server:
        ticket = sharing.ticket(server.caller("small"))
        with offered(server, ticket, fake_cuda.slab_file(0, SLAB)) as first:
            assert first.buffer
            assert server.of("small", "device_memory_bytes") == SLAB
            with offered(server, ticket, fake_cuda.slab_file(0, 2 * SLAB), size=2 * SLAB) as second:
                assert second.reason == "CALL_TOO_LARGE"
                assert "the device_memory of the tenant small" in second.message
        wait_until(lambda: server.of("small", "device_memory_bytes") == 0, "the buffer's end")
