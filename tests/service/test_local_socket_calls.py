"""The calls that a shared buffer's connection takes, declines, or ends for."""

import socket

import grpc
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from linalgd.v1.local_pb2 import GetLocalTicketRequest, LocalComputeRequest, LocalComputeResponse
from support import holds, raw
from support.processes import freeze
from support.server import wait_until
from support.sharing import Buffer, LocalServer, ticket

pytestmark = pytest.mark.alone

MIB = 2**20
LARGEST_PACKET = 16 << 10
A, INVERSE = np.diag([2.0, 4.0]), np.diag([0.5, 0.25])
REPLY_AT = 256
DECLINED = LocalComputeResponse(declined=True)


class Line(Buffer):
    """A buffer, and the calls on its connection."""

    def __init__(self, server, size=4096):
        self._caller = raw.Caller(server.address)
        super().__init__(server, self._caller, size)
        self.enter_context(self._caller)

    def packet(self, call=None, **fields):
        """By default it inverts A."""
        call = call or self.request("inv", REPLY_AT, a=self.put(0, A))
        return LocalComputeRequest(**{"ticket": ticket(self._caller), "call": call, **fields})

    def send(self, packet):
        self.connection.send(packet.SerializeToString())

    def answer(self):
        """None if the server hangs up instead."""
        answer = self.connection.recv(64 << 10)
        return LocalComputeResponse.FromString(answer) if answer else None

    def ask(self, packet):
        self.send(packet)
        return self.answer()

    def assert_inverted(self, answer):
        assert answer.reply.outputs["inverse"].shared == self.place(REPLY_AT), answer
        assert_array_equal(self.view(REPLY_AT, A), INVERSE)

    def assert_works(self):
        self.view(REPLY_AT, A)[...] = 0
        self.assert_inverted(self.ask(self.packet()))


@pytest.fixture(scope="module")
def server():
    with LocalServer("--host-memory=8MiB", holds.PATIENT, devices="cpu") as server:
        yield server
        assert server.metric("linalgd_worker_restarts_total") == 0


@pytest.fixture
def line(server):
    with Line(server) as line:
        yield line
    holds.wait_until_idle(server)
    holds.wait_until_unshared(server)


def assert_declined(server, line, packet):
    """gRPC will count the call, so the socket must not."""
    before, content = server.requests(), line.bytes.copy()
    assert line.ask(packet) == DECLINED
    assert server.requests() == before
    assert_array_equal(line.bytes, content)


def test_the_server_says_that_it_takes_calls(server):
    with raw.Caller(server.address) as caller:
        assert caller.stub.GetLocalTicket(GetLocalTicketRequest(), raw.HANG_SECONDS).takes_calls


def test_each_call_is_answered_and_counted_once(server, line):
    before = server.requests(), server.requests(op="inv", code="OK")
    for _ in range(3):
        line.assert_works()
    assert (server.requests() - 3, server.requests(op="inv", code="OK") - 3) == before


def test_operands_may_be_elsewhere_and_matrices_may_fail(server, line):
    with Line(server) as other:
        a = other.put(0, np.stack([A, 0 * A]))
        reply = line.ask(line.packet(line.request("solve", 0, a=a, b=np.full(2, 2.0)))).reply
    assert_array_equal(line.view(0, A), [[1, 0.5], [np.nan, np.nan]])
    assert_array_equal(raw.to_array(reply.info), [0, 1])


def test_a_ticket_that_is_not_this_server_s_is_declined(server, line, shared_server):
    right = line.packet().ticket
    with raw.Caller(shared_server.address) as other:
        for wrong in (b"", right[:-1], right + b"0", ticket(other)):
            assert_declined(server, line, line.packet(ticket=wrong))
    line.assert_works()


SPOILERS = {
    "not square": lambda packet: packet.call.inv.a.shape.append(1),
    "beyond the buffer": lambda packet: setattr(packet.call.reply_to, "offset", 4096),
    "unknown buffer": lambda packet: setattr(packet.call.inv.a.shared, "buffer", b"absent"),
    "no operation": lambda packet: packet.call.ClearField("inv"),
    "unknown field": lambda packet: packet.MergeFromString(raw.UNKNOWN_FIELD),
    "unknown inner field": lambda packet: packet.call.inv.MergeFromString(raw.UNKNOWN_FIELD),
}


@pytest.mark.parametrize("flaw", SPOILERS)
def test_a_flawed_call_is_declined(server, line, flaw):
    packet = line.packet()
    SPOILERS[flaw](packet)
    assert_declined(server, line, packet)
    line.assert_works()


def test_a_call_that_would_wait_for_memory_is_declined(server):
    with Line(server, 2 * MIB) as line:
        a = line.put(0, np.ones((MIB // 8, 1, 1)))
        packet = line.packet(line.request("inv", MIB, a=a))
        with holds.held_memory(server, 6 * MIB - 4096):
            assert_declined(server, line, packet)
        holds.wait_until_idle(server)
        assert line.ask(packet).HasField("reply")


def test_an_info_too_long_for_a_packet_is_declined(server):
    with Line(server, MIB) as line:
        a = line.put(0, np.zeros((20_000, 1, 1)))
        before = server.requests()
        assert line.ask(line.packet(line.request("inv", MIB // 2, a=a))) == DECLINED
        assert server.requests() == before
        line.assert_works()


def of_size(line, size):
    """A valid call that a wrong ticket fills up."""
    packet = line.packet(ticket=bytes(1000))
    packet.ticket += bytes(size - packet.ByteSize())
    assert packet.ByteSize() == size
    return packet


def test_the_largest_packet_is_answered(server, line):
    assert_declined(server, line, of_size(line, LARGEST_PACKET))


OFFENCES = {
    "garbage": lambda line: line.connection.send(b"\xff\xff\xff"),
    "no call": lambda line: line.send(LocalComputeRequest(ticket=line.packet().ticket)),
    "too long": lambda line: line.send(of_size(line, LARGEST_PACKET + 1)),
    "with a file": lambda line: socket.send_fds(
        line.connection, [line.packet().SerializeToString()], [line.file]
    ),
}


@pytest.mark.parametrize("offence", OFFENCES)
def test_any_other_packet_ends_only_its_own_connection(server, line, offence):
    with Line(server) as offender:
        with holds.paused_workers(server):
            line.send(line.packet())
            OFFENCES[offence](offender)
            assert offender.answer() is None
        line.assert_inverted(line.answer())
        wait_until(lambda: holds.shared_memory(server) == 4096, "its buffer to be dropped")


def test_a_second_call_in_flight_ends_the_connection_and_the_first(server, line):
    with Line(server) as offender:
        with holds.paused_workers(server):
            line.send(line.packet())
            offender.send(offender.packet())
            holds.wait_for_calls(server, 2)
            offender.send(offender.packet())
            holds.wait_for_calls(server, 1)
            answer = offender.answer()
            assert answer is None or (answer.error.reason, offender.answer()) == ("CANCELLED", None)
        line.assert_inverted(line.answer())


def test_closing_cancels(server, line):
    before = server.requests(code="CANCELLED")
    with holds.paused_workers(server):
        line.send(line.packet())
        holds.wait_for_calls(server, 1)
        line.connection.close()
        holds.wait_for_calls(server, 0)
    wait_until(lambda: server.requests(code="CANCELLED") == before + 1, "the call to be counted")


@pytest.mark.parametrize("seconds", [0, -1])
def test_a_deadline_that_has_passed_gives_an_error(server, line, seconds):
    with holds.paused_workers(server):
        error = line.ask(line.packet(timeout_seconds=seconds)).error
    assert (error.code, error.reason) == (
        grpc.StatusCode.DEADLINE_EXCEEDED.value[0],
        "DEADLINE_EXCEEDED",
    )
    assert not error.HasField("retry_pushback_ms")


def test_a_deadline_ends_a_call_that_a_worker_holds(server, line):
    with holds.paused_workers(server):
        line.send(line.packet(timeout_seconds=0.2))
        assert line.answer().error.reason == "DEADLINE_EXCEEDED"


@pytest.mark.parametrize("seconds", [raw.HANG_SECONDS, 1e300, np.inf])
def test_a_distant_deadline(line, seconds):
    line.assert_inverted(line.ask(line.packet(timeout_seconds=seconds)))


def test_a_drain_finishes_a_call_and_declines_new_ones():
    with (
        LocalServer("--drain-timeout=10m", holds.PATIENT, devices="cpu") as server,
        Line(server) as line,
        Line(server) as late,
    ):
        # A call that comes before the server has seen the signal ends at its deadline.
        probe = late.packet(timeout_seconds=0)
        with holds.paused_workers(server):
            line.send(line.packet())
            holds.wait_for_calls(server, 1)
            server.process.terminate()
            wait_until(lambda: late.ask(probe) == DECLINED, "new calls to be declined")
        line.assert_inverted(line.answer())
        assert server.process.wait(raw.HANG_SECONDS) == 0
    assert "giving up" not in server.log()


@pytest.mark.parametrize("count", [1, 20_000], ids=["few matrices", "many"])
def test_a_call_that_outlasts_the_drain_can_be_retried_elsewhere(count):
    with (
        LocalServer("--drain-timeout=100ms", holds.PATIENT, devices="cpu") as server,
        Line(server, MIB) as line,
    ):
        freeze(server.status()["workers"][0]["pid"])  # It ends with its server.
        a = line.put(0, np.ones((count, 1, 1)))
        line.send(line.packet(line.request("inv", MIB // 2, a=a)))
        holds.wait_for_calls(server, 1)
        server.process.terminate()
        error = line.answer().error
        assert (error.code, error.reason) == (grpc.StatusCode.UNAVAILABLE.value[0], "SHUTTING_DOWN")
        assert server.process.wait(raw.HANG_SECONDS) == 0
