"""Which carrier a call takes, and that programs give the same answers through each."""

import asyncio
import os
import signal
import tracemalloc
import types

import grpc
import numpy as np
import pytest
from grpc import StatusCode
from numpy.testing import assert_array_equal

import linalgd
from linalgd._carriers import many
from linalgd._carriers.local.shared import SharedCarrier
from linalgd._carriers.local.small import PacketCarrier
from linalgd._carriers.messages import RpcCarrier
from support import holds, raw
from support.clients import SharingClient, StrictClient, connect, failing, start_script
from support.processes import freeze, thaw
from support.relay import relayed
from support.sharing import LocalServer

pytestmark = pytest.mark.alone

MIB = 2**20
A = np.diag([2.0, 4.0])
CARRIERS = {
    "packet": PacketCarrier,
    "shared": SharedCarrier,
    "many": many.ManyCarrier,
    "rpc": RpcCarrier,
}
each_way = pytest.mark.parametrize("is_local", [False, True], ids=["tcp", "local socket"])


@pytest.fixture(scope="module")
def server():
    with LocalServer("--host-memory=32MiB", holds.PATIENT, devices="cpu") as server:
        yield server


@pytest.fixture
def client(server, is_local):
    with StrictClient(server.address, local_socket=server.socket if is_local else None) as client:
        yield client


@pytest.fixture
def carried(monkeypatch):
    """For each request that was answered: its carrier, and how it used the cache of programs."""
    answered = []
    for name, kind in CARRIERS.items():

        def carry(self, request, *others, name=name, original=kind.carry):
            reply = original(self, request, *others)
            use = " rerun" if request.digest else " remember" if request.remember else ""
            answered.append(name + use)
            return reply

        monkeypatch.setattr(kind, "carry", carry)
    return answered


@each_way
def test_small_calls_of_every_kind(client, is_local, carried):
    assert client.det(A) == 8
    h = client.inv(client.upload(A), keep=True)
    with client.pipeline() as p:
        product = p.fetch(p.matmul(h, A))
    assert_array_equal(product.array, np.eye(2))
    assert carried == ["packet" if is_local else "many"] * 4


def test_calls_share_a_stream_until_it_is_old(server, monkeypatch):
    opened, duplex = [], many.Duplex
    monkeypatch.setattr(many, "Duplex", lambda *given: opened.append(1) or duplex(*given))
    for seconds, streams in ((raw.HANG_SECONDS, 1), (0, 3)):
        monkeypatch.setattr(many, "STREAM_SECONDS", seconds)
        opened.clear()
        with linalgd.Client(server.address) as client:
            assert [client.det([[k]]) for k in (1, 2, 3)] == [1, 2, 3]
        assert len(opened) == streams


def test_a_proxy_without_compute_many(server, carried):
    with relayed(server) as relay:
        assert [relay.client.det(A) for _ in range(2)] == [8, 8]
        assert (relay.client.last_call.retries, carried) == (0, ["rpc", "rpc"])


@pytest.mark.parametrize("missing", ["PropagationConstants", "SendMessageOperation"])
def test_a_grpcio_whose_private_layer_has_changed(server, carried, monkeypatch, missing):
    """Only the client's view of it changes, as grpcio's own modules have imported theirs."""
    core = {name: value for name, value in vars(grpc._cython.cygrpc).items() if name != missing}
    monkeypatch.setattr(grpc._cython, "cygrpc", types.SimpleNamespace(**core))
    with StrictClient(server.address) as client:
        assert [client.det(A) for _ in range(2)] == [8, 8]
        assert (client.last_call.retries, carried) == (0, ["rpc", "rpc"])


@each_way
def test_a_small_call_s_deadline_holds_when_the_server_is_silent(server, client):
    client.det(A)
    freeze(server.pid)
    try:
        with failing(StatusCode.DEADLINE_EXCEEDED):
            client.det(A, timeout=0.3)
    finally:
        thaw(server.pid)
    assert client.det(A) == 8


INTERRUPTED_CALLER = """
import signal, sys, linalgd
signal.signal(signal.SIGINT, signal.default_int_handler)
is_local = sys.stdin.readline() == "True\\n"
client = linalgd.Client(sys.argv[1], local_socket=sys.argv[2] if is_local else None)
try:
    client.det([[1]])
except KeyboardInterrupt:
    sys.stdin.readline()
    print(client.det([[2]]))
"""


@each_way
def test_ctrl_c_cancels_a_small_call(server, is_local):
    with start_script(INTERRUPTED_CALLER, server) as caller:
        with holds.paused_workers(server):
            os.write(caller.stdin.fileno(), f"{is_local}\n".encode())
            holds.wait_for_calls(server, 1)
            caller.send_signal(signal.SIGINT)
            holds.wait_for_calls(server, 0)
        assert caller.communicate(b"\n", raw.HANG_SECONDS)[0] == b"2.0\n"
    assert caller.returncode == 0


def doubled_twice(client, a, **options):
    with client.pipeline(**options) as p:
        twice = p.add(a, a)
        result = p.fetch(p.add(twice, twice))
    return result.array


@each_way
@pytest.mark.parametrize("size", [4, 20_000, 150_000])
def test_a_repeated_pipeline_is_rerun_on_new_elements(client, carried, size):
    for k in range(4):
        assert_array_equal(doubled_twice(client, np.full((1, size), k)), np.full((1, size), 4 * k))
    assert [way.partition(" ")[2] for way in carried] == ["", "remember", "rerun", "rerun"]


@each_way
def test_a_rerun_tells_handles_apart_by_their_own_tensors(client, carried):
    for k, flat in enumerate([False] * 3 + [True] * 3, start=1):
        h = client.upload(k * A.ravel().astype("f4") if flat else k * A)
        with client.pipeline() as p:
            total = p.add(h.reshape(2, 2), A, keep=True)
        assert_array_equal(client.download(total.handle), (k + 1) * A)
    assert sum(way.endswith("rerun") for way in carried) == 2


@each_way
def test_a_program_that_the_server_lacks_is_sent_again(client, carried):
    for _ in range(2):
        doubled_twice(client, A)
    (entry,) = client._link._cache._entries.values()
    entry.digest = bytes(len(entry.digest))
    for _ in range(2):
        assert_array_equal(doubled_twice(client, A), 4 * A)
        assert client.last_call.retries == 0
    assert [way.partition(" ")[2] for way in carried[2:]] == ["remember", "rerun"]


@each_way
@pytest.mark.parametrize("count", [1, 4000])
@pytest.mark.parametrize("is_shared", [False, True], ids=["no upload", "after an upload"])
def test_an_error_has_the_caller_s_step(client, count, is_shared):
    a = np.tile(A, (count, 1, 1))
    with pytest.raises(linalgd.InvalidArgumentError) as caught, client.pipeline() as p:
        p.fetch(p.pinv(p.add(a, a if is_shared else 1), -1))
    assert caught.value.step == 1
    with pytest.raises(linalgd.InvalidArgumentError) as caught:
        client.pinv(a, -1)
    assert caught.value.step is None


def test_handles_and_pipelines_use_shared_memory(server):
    a = np.tile(A, (20_000, 1, 1))
    with SharingClient(server) as client:
        inverse = client.inv(client.upload(a), keep=False)
        lu, pivots = client.lu_factor(a, keep=["lu"])
        with client.pipeline() as p:
            x = p.fetch(p.lu_solve(lu, pivots, p.add(a, a), keep=True))
        assert_array_equal(client.download(x.handle), x.array)
    assert (x.array == 2 * np.eye(2)).all()
    assert (inverse @ a == np.eye(2)).all()


@each_way
def test_a_pipeline_may_be_larger_than_the_server_and_copy_nothing(server, client, rng):
    a, before = rng.integers(9, size=(6, 1000, 1000)).astype(float), server.received_bytes()
    a = a.reshape(6000, 1000)
    tracemalloc.start()
    try:
        result = doubled_twice(client, a, copy=False)
        assert tracemalloc.get_traced_memory()[1] < result.nbytes + a.nbytes * 3 / 4
    finally:
        tracemalloc.stop()
    assert client.last_call.parts > 1
    assert server.received_bytes() - before <= a.nbytes
    assert_array_equal(result, 4 * a)


@each_way
def test_the_failures_of_a_cut_pipeline_keep_their_places(client):
    a = np.tile(A, (100_000, 2, 1, 1))
    a[3, 1] = a[-1, 0] = 0
    with client.pipeline(check=False) as p:
        p.fetch(p.det(p.inv(p.matmul(a, a))))
    assert client.last_call.parts > 1
    assert [error.step for error in p.errors] == [1, 2]
    for error in p.errors:
        assert [failure.position for failure in error.failures] == [(3, 1), (99_999, 0)]
        assert np.argwhere(error.info).tolist() == [[3, 1], [99_999, 0]]


def test_without_a_copy_an_array_is_read_when_the_block_ends(server):
    async def scenario():
        async with connect(server, kind=linalgd.AsyncClient) as client:
            a = A.copy()
            async with client.pipeline(copy=False) as p:
                det = p.fetch(p.det(a))
                a *= 2
            with pytest.raises(ValueError, match="`copy`"):
                client.pipeline(copy="no")
        return det.array

    assert asyncio.run(scenario()) == 32
