"""On the local socket, a ticket stands for the tenant that got it."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from linalgd.v1.local_pb2 import LocalComputeRequest, LocalComputeResponse
from support import holds, raw
from support.server import wait_until
from support.sharing import Buffer, connected, memfd, offer, ticket
from support.tenants import TenantServer

MIB = 2**20
A, INVERSE = np.diag([2.0, 4.0]), np.diag([0.5, 0.25])
REPLY_AT = 256
TENANTS = {"red": {"host_memory": "8MiB", "max_calls": 1}, "blue": {}}


@pytest.fixture
def server():
    with TenantServer(TENANTS, "--host-memory=256MiB", holds.PATIENT) as server:
        yield server


def ask(buffer, its_ticket, a=None):
    """Inverts A, or `a`, by a call on the buffer's connection."""
    call = buffer.request("inv", REPLY_AT, a=a or buffer.put(0, A))
    buffer.connection.send(LocalComputeRequest(ticket=its_ticket, call=call).SerializeToString())
    return LocalComputeResponse.FromString(buffer.connection.recv(64 << 10))


def refusal(server, its_ticket, size):
    """The answer to a buffer that the server must not take."""
    with memfd(size) as file, connected(server) as connection:
        answer = offer(connection, its_ticket, file)
    assert not answer.buffer
    return answer


def test_a_call_counts_for_the_tenant_of_its_ticket(server):
    red = server.caller("red")
    with Buffer(server, red, 4096) as buffer:
        assert ask(buffer, ticket(red)).HasField("reply")
        assert_array_equal(buffer.view(REPLY_AT, A), INVERSE)
    wait_until(lambda: server.of("red", "calls_total") == 1, "the call to be counted")
    assert server.metric("linalgd_tenant_calls_total") == 1
    assert server.metric("linalgd_tenant_device_seconds_total") == (
        server.of("red", "device_seconds_total")
    )


def test_the_tenants_limit_on_calls_holds_on_the_socket(server):
    red = server.caller("red")
    with Buffer(server, red, 4096) as buffer:
        with server.holding("red", 1024):
            answer = ask(buffer, ticket(red))
            assert answer.declined or answer.error.reason == "TOO_MANY_CALLS", answer
        assert not buffer.view(REPLY_AT, A).any()
        assert ask(buffer, ticket(red)).HasField("reply")


def test_a_shared_buffer_counts_against_its_tenants_memory(server):
    red = server.caller("red")
    with Buffer(server, red, 5 * MIB):
        assert (server.memory("red"), server.memory("blue")) == (5 * MIB, 0)
        with Buffer(server, server.caller("blue"), 20 * MIB):
            assert (server.memory("red"), server.memory("blue")) == (5 * MIB, 20 * MIB)
    wait_until(lambda: server.memory("red") == server.memory("blue") == 0, "the buffers to go")


def test_a_buffer_that_does_not_fit_its_tenant_is_refused(server):
    red = server.caller("red")
    answer = refusal(server, ticket(red), 9 * MIB)
    assert (answer.reason, "tenant" in answer.message) == ("CALL_TOO_LARGE", True), answer
    with server.holding("red", 5 * MIB):
        answer = refusal(server, ticket(red), 5 * MIB)
    assert (answer.reason, "tenant" in answer.message) == ("HOST_MEMORY_BUSY", True), answer


def test_a_tenants_idle_buffer_gives_way_to_its_own_call():
    with TenantServer(TENANTS, "--host-memory=256MiB", "--admission-wait=10m") as server:
        red, a = server.caller("red"), np.ones(5 * MIB // 8)
        with Buffer(server, red, 5 * MIB):
            reply = red.compute(raw.request("sum", a=a, axis=0))
            assert raw.to_array(reply.outputs["sum"]) == len(a)
            assert holds.shared_memory(server) == 0


def test_a_ticket_does_not_reach_anothers_handle(server):
    red, blue = server.caller("red"), server.caller("blue")
    resident = {"handle": raw.upload(blue, A)}
    with Buffer(server, red, 4096) as buffer:
        answer = ask(buffer, ticket(red), resident)
        assert answer.declined or answer.error.reason == "UNKNOWN_HANDLE", answer
        assert not buffer.bytes.any()


def test_the_ticket_of_a_removed_tenant_stops_working(server):
    red, blue = server.caller("red"), server.caller("blue")
    with Buffer(server, red, 4096) as removed, Buffer(server, blue, 4096) as staying:
        tickets = ticket(red), ticket(blue)
        assert ask(removed, tickets[0]).HasField("reply")
        server.reload({"blue": {"weight": 2}})
        assert ask(removed, tickets[0]).declined
        assert refusal(server, tickets[0], 4096).reason == "UNAUTHENTICATED"
        assert ask(staying, tickets[1]).HasField("reply")
