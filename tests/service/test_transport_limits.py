"""Bounds on what arrives before a call is admitted."""

import contextlib

import grpc
import numpy as np
import pytest

import linalgd
from linalgd.v1 import compute_pb2
from support import holds, raw
from support.clients import failing
from support.server import Server, wait_until

pytestmark = pytest.mark.alone

MIB = 2**20
SMALL = raw.request("det", a=np.diag([2.0, 4.0]))
APART = [("grpc.use_local_subchannel_pool", 1), ("grpc.max_reconnect_backoff_ms", 200)]


@pytest.fixture(scope="module")
def server():
    with Server(devices="cpu") as server:
        yield server


@pytest.fixture
def caller(server):
    with raw.Caller(server.address) as caller:
        yield caller
        holds.wait_until_idle(server)
        assert is_answered(caller)


def is_answered(caller):
    try:
        return raw.to_array(caller.compute(SMALL).outputs["det"]) == 8
    except grpc.RpcError as error:
        if error.code() is not grpc.StatusCode.UNAVAILABLE:
            raise
        return False


def field(number, content):
    """A length-delimited field of protobuf."""
    encoded = bytearray()
    for value in (number << 3 | 2, len(content)):
        while value > 127:
            value, low = divmod(value, 128)
            encoded.append(128 + low)
        encoded.append(value)
    return bytes(encoded) + content


def inv(tensor):
    return field(compute_pb2.ComputeRequest.INV_FIELD_NUMBER, field(1, tensor))


def send(caller, form, request):
    if form == "unary":
        return caller.compute_bytes(request)
    method = caller.channel.stream_stream(f"/{raw.SERVICE}/ComputeStream")
    return list(method(iter([field(1, request)]), raw.HANG_SECONDS))


each_form = pytest.mark.parametrize("form", ["unary", "stream"])


def test_max_connections():
    with Server("--max-connections=2", devices="cpu") as server, contextlib.ExitStack() as stack:
        first, second, third = (
            stack.enter_context(raw.Caller(server.address, APART)) for _ in range(3)
        )
        wait_until(lambda: is_answered(first) and is_answered(second), "two connections")
        assert not is_answered(third)
        assert server.metric("linalgd_refusals_total", reason="too_many_connections") > 0
        assert "reason=too_many_connections" in server.log()
        assert is_answered(first)
        second.channel.close()
        wait_until(lambda: is_answered(third), "the free place")


def test_our_client_makes_do_with_the_connection_that_it_has(rng):
    a = rng.integers(0, 1000, (2000, 1000))
    with (
        Server("--max-connections=1", devices="cpu") as server,
        linalgd.Client(server.address, timeout=raw.HANG_SECONDS) as client,
    ):
        assert (client.sum(a, 1) == a.sum(axis=1)).all()
        assert client.last_call.parts > 1
        with (
            linalgd.Client(server.address, retry_seconds=0.2) as second,
            failing(grpc.StatusCode.UNAVAILABLE, "--max-connections"),
        ):
            second.sum(a, 1)


def test_calls_past_a_connection_s_streams_wait_in_the_client(server, caller):
    with contextlib.ExitStack() as streams:
        for _ in range(256):
            last = streams.enter_context(caller.open_stream(raw.header("inv", a=np.eye(2))))
        holds.wait_for_calls(server, 256)
        waiting = caller.start(SMALL)
        assert caller.start(SMALL, timeout=0.3).code() is grpc.StatusCode.DEADLINE_EXCEEDED
        last.cancel()
        assert raw.to_array(waiting.result().outputs["det"]) == 8


@pytest.mark.parametrize("compression", [grpc.Compression.Gzip, grpc.Compression.Deflate])
def test_a_compressed_request_is_refused(caller, compression):
    message = raw.request("sum", a=np.zeros(MIB), axis=0)
    with raw.refused("UNIMPLEMENTED", None, "ompression"):
        caller.compute(message, compression=compression)


LONG = 16 * MIB


@each_form
@pytest.mark.parametrize(
    ("make", "reason", "word"),
    [
        (lambda: inv(field(2, bytes(LONG))), "INVALID_ARGUMENT", "`shape` is too long"),
        (lambda: inv(b"\x10\x01" * (LONG // 2)), "INVALID_ARGUMENT", "`shape` is too long"),
        (lambda: inv(b"") * (LONG // 5), "INVALID_ARGUMENT", "is too long"),
        (lambda: inv(field(5, field(1, bytes(LONG)))), "INVALID_ARGUMENT", "`buffer` is too long"),
        (lambda: inv(raw.UNKNOWN_FIELD * (LONG // 3)), "UNKNOWN_FIELD", "number 99"),
    ],
    ids=["packed axes", "single axes", "operations", "a buffer's name", "unknown fields"],
)
def test_a_long_list_is_refused_before_it_is_parsed(caller, form, make, reason, word):
    with raw.refused("INVALID_ARGUMENT", reason, word):
        send(caller, form, make())


def test_long_lists_of_values_are_taken(caller):
    count = 100_000
    axis = raw.request("sum", a={"shape": [count]}, axis=0).SerializeToString()
    one = np.float64(1).tobytes()
    for values in (field(4, one * count), (b"\x21" + one) * count):
        request = axis + field(compute_pb2.ComputeRequest.SUM_FIELD_NUMBER, field(1, values))
        reply = compute_pb2.ComputeResponse.FromString(caller.compute_bytes(request))
        assert reply.outputs["sum"].values == [count]


@each_form
@pytest.mark.parametrize("size", [2, 100], ids=["short", "long"])
@pytest.mark.parametrize(
    "spoil",
    [
        lambda good: good[:-1],
        lambda good: good + b"\x00",
        lambda good: good + b"\x0f",
        lambda good: good + b"\x08" + b"\xff" * 11,
        lambda good: good + b"\x12\xff\xff\xff\xff\x0f",
        lambda good: good + b"\x0b" * 5000,
    ],
    ids=["cut", "tag 0", "wire type 7", "endless number", "huge length", "nested groups"],
)
def test_malformed_bytes(caller, form, size, spoil):
    good = raw.request("inv", a=np.eye(size)).SerializeToString()
    with raw.invalid("not a valid"):
        send(caller, form, spoil(good))


@pytest.mark.parametrize("method", ["GetServerInfo", "GetLocalTicket", "GetStatus", "DrainDevice"])
def test_malformed_bytes_to_the_other_methods(caller, method):
    with raw.invalid("not a valid"):
        caller.compute_bytes(b"\x0f", method)
