"""What --local-socket takes and refuses, and what a shared buffer costs."""

import contextlib
import os
from pathlib import Path

import grpc
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from linalgd._carriers.local.memory import SEAL_GROW, SEAL_SHRINK
from linalgd.v1 import admin_pb2, compute_pb2
from support import holds, raw
from support.server import Server, wait_until
from support.sharing import Buffer, LocalServer, connected, memfd, offer, ticket

pytestmark = pytest.mark.alone

MIB = 2**20
BUDGET = 8 * MIB
SHAREABLE = BUDGET * 7 // 8
SEAL_WRITE, SEAL_FUTURE_WRITE = 8, 16
A = np.diag([2.0, 4.0])


@pytest.fixture(scope="module")
def server():
    with LocalServer(f"--host-memory={BUDGET}", "--admission-wait=0s", devices="cpu") as server:
        yield server
        assert server.metric("linalgd_worker_restarts_total") == 0


@pytest.fixture
def caller(server):
    with raw.Caller(server.address) as caller:
        yield caller
    holds.wait_until_idle(server)
    holds.wait_until_unshared(server)


@pytest.fixture
def buffer(server, caller):
    with Buffer(server, caller, 4096) as buffer:
        yield buffer


def assert_refused(server, packet, file, code, reason, word):
    with connected(server) as connection:
        answer = offer(connection, packet, *([] if file is None else [file]))
        assert (answer.buffer, answer.reason) == (b"", reason)
        assert answer.code == grpc.StatusCode[code].value[0]
        assert word in answer.message
        assert connection.recv(1) == b""


def assert_invalid(server, caller, file, word):
    assert_refused(server, ticket(caller), file, "INVALID_ARGUMENT", "INVALID_ARGUMENT", word)


def assert_exhausted(server, caller, size, reason):
    with memfd(size) as file:
        assert_refused(server, ticket(caller), file, "RESOURCE_EXHAUSTED", reason, "--host-memory")


@pytest.mark.parametrize("form", ["unary", "stream"])
def test_outputs_lie_where_the_reply_says(caller, buffer, form):
    buffer.bytes[:] = 0xFF
    message = buffer.request("slogdet", 1024, a=buffer.put(8, np.stack([-A[::-1], A * np.nan])))
    before = buffer.bytes.copy()
    if form == "unary":
        reply = caller.compute(message)
    else:
        reply = raw.gather(caller.stream(compute_pb2.ComputeStreamRequest(header=message)))

    for name, offset, value in [("sign", 1024, -1), ("logabsdet", 1024 + 256, np.log(8))]:
        assert (reply.outputs[name].shared, reply.outputs[name].data) == (buffer.place(offset), b"")
        np.testing.assert_allclose(buffer.view(offset, np.empty(2)), [value, np.nan], rtol=1e-15)
        buffer.bytes[offset : offset + 16] = 0xFF
    assert_array_equal(raw.to_array(reply.info), [0, -1])
    assert_array_equal(buffer.bytes, before)


def test_shared_and_inline_tensors_mix(caller, buffer):
    reply = caller.compute(raw.request("solve", a=buffer.put(0, A), b=np.array([2.0, 2.0])))
    assert_array_equal(raw.to_array(reply.outputs["x"]), [1, 0.5])


def test_a_server_without_the_flag_has_no_tickets():
    with (
        Server(devices="cpu") as server,
        raw.Caller(server.address) as caller,
        raw.refused("FAILED_PRECONDITION", "NO_LOCAL_SOCKET", "--local-socket"),
    ):
        ticket(caller)


def test_the_server_tells_how_many_buffers_it_takes(caller):
    info = caller.stub.GetServerInfo(admin_pb2.GetServerInfoRequest(), raw.HANG_SECONDS)
    assert info.limits.max_shared_buffers == 1024


@pytest.mark.parametrize("packet", [b"", bytes(4096)], ids=["empty", "too long"])
def test_a_packet_that_is_no_ticket_shares_nothing(server, caller, packet):
    with memfd(4096) as file, connected(server) as connection:
        answer = offer(connection, packet, file)
        assert answer is None or answer.reason == "UNAUTHENTICATED"
        assert holds.shared_memory(server) == 0


def test_a_wrong_ticket(server, caller, shared_server):
    right = ticket(caller)
    with raw.Caller(shared_server.address) as other, memfd(4096) as file:
        for wrong in (right[:-1], right + b"0", right[:-1] + bytes([right[-1] ^ 1]), ticket(other)):
            assert_refused(server, wrong, file, "UNAUTHENTICATED", "UNAUTHENTICATED", "ticket")


def test_a_ticket_without_a_buffer(server, caller):
    assert_invalid(server, caller, None, "no memfd")


@pytest.mark.parametrize(
    ("size", "seals", "word"),
    [
        (4096, 0, "F_SEAL_SHRINK"),
        (4096, SEAL_GROW, "F_SEAL_SHRINK"),
        (4096, SEAL_SHRINK | SEAL_WRITE, "writing"),
        (4096, SEAL_SHRINK | SEAL_FUTURE_WRITE, "writing"),
        (0, SEAL_SHRINK, "empty"),
    ],
)
def test_an_unfit_memfd(server, caller, size, seals, word):
    with contextlib.ExitStack() as stack:
        try:
            file = stack.enter_context(memfd(size, seals))
        except OSError:
            pytest.skip("this kernel lacks the seal")
        assert_invalid(server, caller, file, word)


def test_what_is_not_a_memfd(server, caller, tmp_path):
    (tmp_path / "plain").write_bytes(bytes(4096))
    with open(tmp_path / "plain", "r+b") as plain:
        assert_invalid(server, caller, plain.fileno(), "the buffer must be")
    with connected(server) as a_socket:
        assert_invalid(server, caller, a_socket.fileno(), "must be a memfd")


def test_a_buffer_that_can_never_fit(server, caller):
    assert_exhausted(server, caller, SHAREABLE + 1, "CALL_TOO_LARGE")
    assert_exhausted(server, caller, 2**45, "CALL_TOO_LARGE")


@pytest.mark.parametrize(
    ("operand_at", "reply_at", "word"),
    [
        (4, 256, "multiple of 8"),
        (-8, 256, "offset -8"),
        (2**63 - 8, 256, "offset"),
        (4096 - 24, 256, "ends at byte 4104"),
        (0, 264, "multiple of 16"),
        (0, -16, "offset -16"),
        (0, 2**63 - 16, "offset"),
        (0, 4096 - 16, "ends at byte 4112"),
        (0, 16, "overlaps `a`"),
        (280, 256, "overlaps `a`"),
    ],
)
def test_a_bad_offset(caller, buffer, operand_at, reply_at, word):
    a = raw.tensor(A, with_data=False, shared=buffer.place(operand_at))
    with raw.invalid(word):
        caller.compute(buffer.request("inv", reply_at, a=a))
    assert not buffer.bytes.any()


def test_tensors_may_end_with_their_buffer(caller, buffer):
    caller.compute(buffer.request("inv", 4096 - 32, a=buffer.put(0, A)))
    caller.compute(buffer.request("inv", 256, a=buffer.put(4096 - 32, A)))
    assert_array_equal(buffer.view(256, A), np.diag([0.5, 0.25]))


def test_a_buffer_that_grows_is_no_larger_to_the_server(caller, buffer):
    os.ftruncate(buffer.file, MIB)
    with raw.invalid("which has 4096"):
        caller.compute(buffer.request("inv", 8192, a=buffer.put(0, A)))


def test_forms_that_exclude_each_other(caller, buffer):
    with raw.invalid("neither `data` nor `values`"):
        caller.compute(raw.request("inv", a=raw.tensor(A, shared=buffer.place(0))))
    with raw.invalid("`reply_to`", "`values`"):
        caller.compute(buffer.request("inv", 256, a={"shape": [1, 1], "values": [2]}))


def test_a_buffer_ends_with_its_connection(server, caller, buffer):
    message = raw.request("inv", a=buffer.put(0, A))
    caller.compute(message)
    buffer.connection.close()
    holds.wait_until_unshared(server)
    with raw.refused("NOT_FOUND", "UNKNOWN_BUFFER", "`a`", "share it again"):
        caller.compute(message)


def test_a_buffer_counts_in_full_although_it_is_untouched(server, caller):
    with Buffer(server, caller, SHAREABLE) as buffer:
        assert holds.shared_memory(server) == SHAREABLE
        assert SHAREABLE <= server.metric("linalgd_host_memory_bytes", kind="mapped") <= BUDGET

        # A call that is admitted keeps the buffer from being dropped as idle.
        start = raw.header("solve", a=buffer.put(0, A), b=np.ones(2))
        with caller.open_stream(start):
            wait_until(lambda: holds.used_memory(server) > 0, "the call's admission")
            assert_exhausted(server, caller, 4096, "HOST_MEMORY_BUSY")
            with raw.refused("RESOURCE_EXHAUSTED", "HOST_MEMORY_BUSY", pushback="100"):
                caller.compute(raw.request("sum", a=np.ones(MIB // 8), axis=0))
    holds.wait_until_unshared(server)
    caller.compute(raw.request("sum", a=np.ones(3 * MIB // 8), axis=0))


def test_an_idle_buffer_gives_way(server, caller):
    def is_answered():
        with contextlib.suppress(grpc.RpcError):
            return caller.compute(raw.request("sum", a=np.ones(3 * MIB // 8), axis=0))

    with Buffer(server, caller, SHAREABLE) as buffer:
        wait_until(is_answered, "the buffer's memory")
        assert buffer.connection.recv(1) == b""


def test_no_memory_has_a_name(server, caller, buffer):
    caller.compute(buffer.request("inv", 256, a=buffer.put(0, A)))
    for pid in (server.pid, server.status()["workers"][0]["pid"]):
        lines = Path(f"/proc/{pid}/maps").read_text().splitlines()
        assert not [line for line in lines if "/dev/shm" in line or "/SYSV" in line]
        writable = [line for line in lines if line.split()[1] == "rw-s"]
        assert any("memfd:linalgd-client" in line for line in writable)
        assert all("memfd:" in line for line in writable)


def test_the_socket_is_not_taken_from_a_running_server(server, caller):
    with pytest.raises(AssertionError, match=r"cannot listen on .*--local-socket"):
        LocalServer(socket=server.socket, devices="cpu")
    with Buffer(server, caller, 4096):
        assert holds.shared_memory(server) == 4096
