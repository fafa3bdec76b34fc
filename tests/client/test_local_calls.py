"""When a client with `local_socket` makes its calls on that socket, and when through gRPC."""

import asyncio
import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from grpc import StatusCode
from numpy.testing import assert_array_equal

import linalgd
from linalgd._carriers.local import owner, packets
from linalgd._carriers.local.connection import Lease
from linalgd._rpc.transport import Transport
from linalgd.v1.local_pb2 import GetLocalTicketResponse, LocalComputeRequest, LocalComputeResponse
from support import holds, raw
from support.clients import connect, failing
from support.processes import freeze, thaw
from support.server import wait_until
from support.sharing import LocalServer

pytestmark = pytest.mark.alone

MIB = 2**20
A = np.arange(30_000.0).reshape(100, 300)


@pytest.fixture(scope="module")
def server():
    with LocalServer("--host-memory=64MiB", holds.PATIENT, devices="cpu") as server:
        yield server


@pytest.fixture
def client(server):
    with connect(server) as client:
        yield client
    holds.wait_until_idle(server)
    holds.wait_until_unshared(server)


@pytest.fixture
def ways(monkeypatch):
    """The way of each part that has been sent, in order."""
    taken = []

    def record(kind, name, way):
        method = getattr(kind, name)

        def recorded(*arguments):
            taken.append(way)
            return method(*arguments)

        monkeypatch.setattr(kind, name, recorded)

    record(Lease, "call", "socket")
    record(Transport, "compute", "grpc")
    return taken


def check(client):
    assert_array_equal(client.add(A, 1), A + 1)


def idle_buffers(client):
    return list(client._link.sharing.pool._idle)


def answer_once(monkeypatch, **outcome):
    """The next call on a lease is not sent, and gets this answer."""
    answers, call = [LocalComputeResponse(**outcome).SerializeToString()], Lease.call
    monkeypatch.setattr(Lease, "call", lambda *args: answers.pop() if answers else call(*args))


def test_every_part_takes_the_socket(client, ways):
    a = np.tile(A, (40, 1))
    assert_array_equal(client.add(a, 1), a + 1)
    assert client.last_call.parts > 1
    assert ways == ["socket"] * client.last_call.parts


def test_a_repeated_call_on_empty_arrays_needs_no_rpc_and_no_look_at_a_lease(client, monkeypatch):
    monkeypatch.setattr(owner, "_TICKET_SECONDS", np.inf)
    a, b = client.empty((4096, 8, 8)), client.empty((4096, 8, 8))
    a[...], b[...] = 2 * np.eye(8), 1
    client.solve(a, b)
    for kind, name in [(Transport, "ask"), (Transport, "compute"), (Lease, "is_open")]:
        monkeypatch.delattr(kind, name)
    x = client.solve(a, b)
    assert (x == 0.5).all()
    assert not x.flags.owndata


def test_a_socket_that_knows_no_call_groups_takes_every_part(client, ways, monkeypatch):
    class OlderResponse:
        @staticmethod
        def FromString(message):
            ticket = GetLocalTicketResponse.FromString(message).ticket
            return GetLocalTicketResponse(ticket=ticket, takes_calls=True)

    groups, call = [], Lease.call

    def noting(lease, packet, *others):
        groups.append(LocalComputeRequest.FromString(packet).call_group)
        return call(lease, packet, *others)

    monkeypatch.setattr(owner, "GetLocalTicketResponse", OlderResponse)
    monkeypatch.setattr(Lease, "call", noting)
    test_every_part_takes_the_socket(client, ways)
    assert groups == [""] * client.last_call.parts


def test_an_older_server_gets_no_packet(client, ways, monkeypatch):
    class OlderResponse:
        @staticmethod
        def FromString(message):
            return GetLocalTicketResponse(ticket=GetLocalTicketResponse.FromString(message).ticket)

    monkeypatch.setattr(owner, "GetLocalTicketResponse", OlderResponse)
    check(client)
    assert ways == ["grpc"]


def test_a_request_too_long_for_a_packet(client, ways, monkeypatch):
    monkeypatch.setattr(packets, "LARGEST_REQUEST_BYTES", 16)
    check(client)
    assert ways == ["grpc"]


def test_a_stale_ticket_is_declined_and_then_renewed(client, ways):
    check(client)
    buffers, holder = idle_buffers(client), client._link.sharing.owner
    holder._ticket, holder._ticket_expiry = b"stale", np.inf
    check(client)
    assert ways == ["socket", "socket", "grpc"]
    assert (client.last_call.retries, idle_buffers(client)) == (0, buffers)

    ways.clear()
    holder._ticket_expiry = 0
    check(client)
    assert ways == ["socket"]


def test_a_withdrawn_token_renews_no_ticket(tmp_path, monkeypatch, ways):
    monkeypatch.setattr(owner, "_TICKET_SECONDS", 0)
    tokens = tmp_path / "tokens"
    tokens.write_text("caller-1\n")
    with (
        LocalServer(f"--auth-token-file={tokens}", devices="cpu") as server,
        connect(server, token="caller-1") as client,
    ):
        check(client)
        tokens.write_text("caller-2\n")
        with failing(StatusCode.UNAUTHENTICATED):
            wait_until(lambda: check(client), "the token to lapse")
    assert set(ways) == {"socket"}


def test_the_socket_comes_back_after_the_buffers_were_dropped(server, client, ways):
    a = client.empty(A.shape)
    a[...] = A
    client.add(a, 1)
    with linalgd.Client(server.address, timeout=raw.HANG_SECONDS) as greedy:
        greedy.sum(np.ones((64 * MIB - 512) // 8), 0)
    leases = list(client._link.sharing.owner._leases.values())
    wait_until(lambda: not any(lease.is_open() for lease in leases), "the leases to end")

    ways.clear()
    for _ in range(2):
        assert_array_equal(client.add(a, 1), A + 1)
        assert client.last_call.retries == 0
    assert ways == ["socket", "grpc", "socket"]


def test_after_a_broken_connection_grpc_takes_over_with_another_buffer(server, client, ways):
    check(client)
    (old,) = idle_buffers(client)
    with ThreadPoolExecutor(1) as threads:
        with holds.paused_workers(server):
            call = threads.submit(check, client)
            holds.wait_for_calls(server, 1)
            client._link.sharing.owner._leases[old]._socket.shutdown(socket.SHUT_RDWR)
            wait_until(lambda: "grpc" in ways, "the other way")
        call.result()
    (new,) = idle_buffers(client)
    assert new is not old
    check(client)
    assert ways == ["socket", "socket", "grpc", "socket"]


@pytest.mark.parametrize(
    ("code", "reason", "pushback", "kind"),
    [
        ("INVALID_ARGUMENT", "INVALID_ARGUMENT", None, linalgd.InvalidArgumentError),
        ("RESOURCE_EXHAUSTED", "DEVICE_OUT_OF_MEMORY", -1, linalgd.RpcError),
        ("INTERNAL", "INTERNAL", -1, linalgd.RpcError),
    ],
)
def test_a_lasting_error_is_raised(client, ways, monkeypatch, code, reason, pushback, kind):
    code = StatusCode[code]
    error = {"code": code.value[0], "reason": reason, "retry_pushback_ms": pushback}
    answer_once(monkeypatch, error={**error, "message": "why"})
    with failing(code) as caught:
        check(client)
    assert type(caught.value) is kind
    assert caught.value.args == (code, "why", reason, pushback and pushback / 1000)
    assert (ways, idle_buffers(client)) == ([], [])


@pytest.mark.parametrize(
    ("code", "reason", "pushback", "keeps_buffer"),
    [
        ("UNAVAILABLE", "WORKERS_LOST", None, False),
        ("RESOURCE_EXHAUSTED", "HOST_MEMORY_BUSY", 100, True),
    ],
)
def test_a_passing_error_is_retried(
    client, ways, monkeypatch, code, reason, pushback, keeps_buffer
):
    check(client)
    buffers = idle_buffers(client)
    error = {"code": StatusCode[code].value[0], "reason": reason, "retry_pushback_ms": pushback}
    answer_once(monkeypatch, error=error)
    check(client)
    assert (client.last_call.retries, ways) == (1, ["socket", "socket"])
    assert (idle_buffers(client) == buffers) is keeps_buffer


def test_a_deadline_ends_the_call_on_the_server_too(server, client, ways):
    check(client)
    with holds.paused_workers(server):
        with failing(StatusCode.DEADLINE_EXCEEDED):
            client.add(A, 1, timeout=0.5)
        holds.wait_for_calls(server, 0)
    assert (ways, idle_buffers(client)) == (["socket", "socket"], [])


def test_a_deadline_holds_when_the_server_is_silent(server, client, ways):
    check(client)
    freeze(server.pid)
    try:
        with failing(StatusCode.DEADLINE_EXCEEDED):
            client.add(A, 1, timeout=0.5)
    finally:
        thaw(server.pid)
    assert (ways, idle_buffers(client)) == (["socket", "socket"], [])


def test_cancelling_a_task_frees_the_server(server, ways):
    async def cancel():
        async with connect(server, kind=linalgd.AsyncClient) as client:
            with holds.paused_workers(server):
                task = asyncio.ensure_future(client.add(A, 1))
                await asyncio.to_thread(holds.wait_for_calls, server, 1)
                task.cancel()
                await asyncio.to_thread(holds.wait_for_calls, server, 0)
            holds.wait_until_unshared(server)
            assert task.cancelled()
            assert_array_equal(await client.add(A, 2), A + 2)

    asyncio.run(cancel())
    assert ways == ["socket", "socket"]


def test_closing_cancels_and_tries_no_other_way(server, client, ways):
    with ThreadPoolExecutor(1) as threads, holds.paused_workers(server):
        call = threads.submit(check, client)
        holds.wait_for_calls(server, 1)
        client.close()
        with failing(StatusCode.CANCELLED, "closed in mid-call"):
            call.result(raw.HANG_SECONDS)
        holds.wait_for_calls(server, 0)
    assert ways == ["socket"]


@pytest.mark.parametrize(
    ("count", "expected"),
    [(10_000, ["socket"]), (40_000, ["socket", "grpc"])],
    ids=["short info", "info too long for a packet"],
)
def test_failed_matrices(client, ways, count, expected):
    a = client.empty((count, 2, 2))
    a[...] = 2 * np.eye(2)
    a[7], a[-1] = 0, np.nan
    with pytest.raises(linalgd.LinAlgError) as caught:
        client.inv(a)
    error = caught.value
    assert [failure.position for failure in error.failures] == [(7,), (count - 1,)]
    assert np.flatnonzero(error.info).tolist() == [7, count - 1]
    assert (error.result[error.info == 0] == np.eye(2) / 2).all()
    assert ways == expected


def test_a_worker_that_is_killed_in_mid_call(ways):
    with (
        LocalServer(holds.PATIENT, devices="cpu") as server,
        connect(server) as client,
        ThreadPoolExecutor(1) as threads,
    ):
        pid = server.status()["workers"][0]["pid"]
        freeze(pid)
        call = threads.submit(client.add, A, 1)
        holds.wait_for_calls(server, 1)
        os.kill(pid, signal.SIGKILL)
        assert_array_equal(call.result(), A + 1)
        assert server.metric("linalgd_worker_restarts_total") == 1
    assert ways == ["socket"]
