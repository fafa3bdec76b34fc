"""Each limit refuses with its reason, names its flag, and says whether a retry can help."""

import contextlib

import grpc
import numpy as np
import pytest

from linalgd.v1 import admin_pb2, compute_pb2
from support import holds, raw
from support.raw import chunk, header, request, to_array
from support.server import Server, wait_until

pytestmark = pytest.mark.alone

MIB = 2**20
SMALL = request("det", a=np.diag([2.0, 4.0]))


@pytest.fixture(scope="module")
def server():
    flags = (
        "--host-memory=4MiB",
        "--max-message-size=1MiB",
        "--max-calls=3",
        "--max-matrices=1000",
        "--max-flops=1e8",
        "--admission-wait=10ms",
    )
    with Server(*flags, devices="cpu") as server:
        yield server


@pytest.fixture
def caller(server):
    """Checks afterwards that nothing is left over, and that the server still answers."""
    with raw.Caller(server.address) as caller:
        yield caller
        holds.wait_until_idle(server)
        assert to_array(caller.compute(SMALL).outputs["det"]) == 8


@contextlib.contextmanager
def exhausted(server, reason, *words, pushback="-1"):
    before = server.metric("linalgd_refusals_total", reason=reason.lower())
    with raw.refused("RESOURCE_EXHAUSTED", reason, *words, pushback=pushback):
        yield
    assert server.metric("linalgd_refusals_total", reason=reason.lower()) == before + 1


def stream_sum(caller, size):
    data = np.ones(size // 8).tobytes()
    chunks = (chunk("a", data[i : i + MIB // 2]) for i in range(0, size, MIB // 2))
    replies = caller.stream(header("sum", a=np.empty(size // 8), axis=0), *chunks)
    assert to_array(raw.gather(replies).outputs["sum"]) == size // 8


def test_the_server_tells_its_limits(caller):
    info = caller.stub.GetServerInfo(admin_pb2.GetServerInfoRequest(), raw.HANG_SECONDS)
    assert info.limits == admin_pb2.Limits(
        host_memory_bytes=4 * MIB,
        max_message_bytes=MIB,
        max_calls=3,
        max_matrices=1000,
        max_flops=1e8,
        max_rank=16,
        admission_wait_seconds=0.01,
        transfer_timeout_seconds=30,
        job_timeout_seconds=600,
        max_connections=1024,
        max_streams_per_connection=256,
        transport_memory_bytes=128 * MIB,
        max_shared_buffers=0,
        resident_memory_bytes=2 * MIB,
        max_handles=65536,
        default_ttl_seconds=600,
        max_ttl_seconds=7 * 24 * 3600,
        max_pipeline_steps=16384,
        max_many_call_bytes=MIB // 4,
        program_cache_bytes=80 * MIB,
        max_mixed_items=65536,
    )
    operations = compute_pb2.ComputeRequest.DESCRIPTOR.oneofs_by_name["operation"].fields
    computing = {field.name for field in operations} - {"upload", "download", "pipeline", "rerun"}
    assert sorted([*info.operations, *info.array_steps]) == sorted(computing)


def test_host_memory_to_the_byte(server, caller):
    most = 4 * MIB - 2 * 256  # The sum and `info` are each rounded up to 256 bytes.
    stream_sum(caller, most)
    with exhausted(server, "CALL_TOO_LARGE", "`a`", "--host-memory is 4 MiB"):
        stream_sum(caller, most + 8)


def test_max_matrices(server, caller):
    caller.compute(request("det", a=np.ones((1000, 1, 1))))
    with exhausted(server, "TOO_MANY_MATRICES", "1001", "--max-matrices is 1000"):
        caller.compute(request("solve", a=np.ones((7, 1, 1, 1)), b=np.ones((143, 1, 1))))


def test_max_flops(server, caller):
    with exhausted(server, "TOO_MUCH_WORK", "eig", "--max-flops"):
        caller.compute(request("eig", a=np.eye(300)))


def test_a_request_past_the_message_size_is_refused_by_grpc(caller):
    with raw.refused("RESOURCE_EXHAUSTED", None, "larger than max"):
        caller.compute(request("sum", a=np.ones(MIB // 8), axis=0))


def test_a_reply_past_the_message_size_needs_a_stream(server, caller):
    message = request("matmul", a=np.ones((400, 1)), b=np.ones((1, 400)))
    with exhausted(server, "REPLY_TOO_LARGE", "--max-message-size", "ComputeStream"):
        caller.compute(message)
    start = compute_pb2.ComputeStreamRequest(header=message)
    assert to_array(raw.gather(caller.stream(start)).outputs["product"]).sum() == 400 * 400

    start.header.reply_encoding = compute_pb2.ENCODING_VALUES
    with exhausted(server, "REPLY_TOO_LARGE", "ENCODING_DATA"):
        caller.stream(start)


def test_memory_that_others_hold(server, caller):
    with (
        holds.held_memory(server, 3 * MIB),
        exhausted(server, "HOST_MEMORY_BUSY", "--host-memory", pushback="100"),
    ):
        stream_sum(caller, 2 * MIB)
    holds.wait_until_idle(server)
    stream_sum(caller, 2 * MIB)


def test_a_call_waits_for_memory():
    flags = ("--host-memory=1MiB", "--admission-wait=1m")
    with Server(*flags, devices="cpu") as server, raw.Caller(server.address) as caller:
        with holds.held_memory(server, 3 * MIB // 4):
            call = caller.start(request("sum", a=np.ones(MIB // 16), axis=0))
            holds.wait_for_calls(server, 2)
            assert not call.done()
        assert to_array(call.result().outputs["sum"]) == MIB // 16


def test_what_waiting_streams_may_send_ahead_is_bounded():
    flags = ("--host-memory=4MiB", "--max-message-size=1MiB", "--admission-wait=1m")
    start = header("sum", a=np.empty(2 * MIB // 8), axis=0)
    with (
        Server(*flags, devices="cpu") as server,
        raw.Caller(server.address) as caller,
        holds.held_memory(server, 3 * MIB),
        contextlib.ExitStack() as streams,
    ):
        # So many windows of 1088 KiB fit half of the 128 MiB for messages.
        calls = [streams.enter_context(caller.open_stream(start)) for _ in range(60)]
        holds.wait_for_calls(server, 61)
        with exhausted(server, "HOST_MEMORY_BUSY", "--max-message-size", pushback="100"):
            caller.stream(start)
        assert not any(call.done() for call in calls)


def test_max_calls(server, caller):
    with contextlib.ExitStack() as streams:
        for _ in range(3):
            streams.enter_context(caller.open_stream(header("inv", a=np.eye(2))))
        holds.wait_for_calls(server, 3)
        with exhausted(server, "TOO_MANY_CALLS", "--max-calls", pushback="20"):
            caller.compute(SMALL)
        assert server.health()


def test_fault_injection_is_off_by_default(caller):
    message = admin_pb2.InjectFaultRequest(kind="FAULT_KIND_CRASH", call=SMALL)
    with raw.refused("FAILED_PRECONDITION", "FAULT_INJECTION_DISABLED", "--allow-fault-injection"):
        caller.stub.InjectFault(message, raw.HANG_SECONDS)


@pytest.fixture(scope="module")
def impatient():
    with Server("--transfer-timeout=200ms", devices="cpu") as server:
        yield server


@contextlib.contextmanager
def stalling(server):
    """A caller whose transfer the server must end, with all memory given back."""

    def stalls():
        return server.metric("linalgd_refusals_total", reason="transfer_stalled")

    def wait_for_the_end():
        wait_until(lambda: stalls() == before + 1, "the stall to be counted")
        holds.wait_until_idle(server)

    before = stalls()
    # Without the probe, gRPC takes no more than a small window of what nobody reads.
    with raw.Caller(server.address, [("grpc.http2.bdp_probe", 0)]) as caller:
        yield caller, wait_for_the_end


@pytest.mark.parametrize("count", [0, 1, 2], ids=["no header", "no chunk", "half the chunks"])
def test_a_stalled_upload_is_ended(impatient, count):
    messages = [header("inv", a=np.eye(4)), chunk("a", bytes(64))][:count]
    with stalling(impatient) as (caller, wait_for_the_end), caller.open_stream(*messages) as call:
        wait_for_the_end()
        assert call.code() is grpc.StatusCode.DEADLINE_EXCEEDED
        assert "--transfer-timeout" in call.details()


def test_a_reply_that_nobody_reads_is_dropped(impatient):
    message = request("matmul", a=np.ones((1200, 1)), b=np.ones((1, 1200)))
    with stalling(impatient) as (caller, wait_for_the_end):
        start = compute_pb2.ComputeStreamRequest(header=message)
        call = caller.stub.ComputeStream(iter([start]), raw.HANG_SECONDS)
        wait_for_the_end()
        with pytest.raises(grpc.RpcError) as caught:
            list(call)
        assert "--transfer-timeout" in caught.value.details()
