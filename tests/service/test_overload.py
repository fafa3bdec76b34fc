"""Ten times the budget, offered at once, is answered or refused within bounded memory."""

import contextlib
import functools
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import linalgd
from linalgd.v1.compute_pb2 import ComputeResponse, ComputeStreamResponse
from support import footprint, holds, raw
from support.server import wait_until
from support.sharing import LocalServer

pytestmark = pytest.mark.alone

MIB = 2**20
BUDGET = 256 * MIB
OFFERED = 10 * BUDGET
CONNECTIONS = 16
SERVING = b"\x08\x01"
HANG_SECONDS = 240
CALL_SECONDS = 90
FILLING_SECONDS = 4


@pytest.fixture
def server():
    """Checks the memory of the whole test, and that the server is none the worse for it."""
    flags = (
        f"--host-memory={BUDGET}",
        "--cpu-threads=2",
        holds.PATIENT,
    )
    with LocalServer(*flags, devices="cpu") as server:
        with footprint.sampled(server) as samples:
            yield server
            holds.wait_until_idle(server)
        print(f"{samples[0] / MIB:.0f} MiB at rest, {max(samples) / MIB:.0f} MiB at the peak")
        assert BUDGET / 2 < max(samples) < BUDGET + footprint.OVERHEAD
        assert server.metric("linalgd_worker_restarts_total") == 0


def batches(size):
    """Some different batches of whole numbers, whose sums are exact."""
    rng = np.random.default_rng(size)
    return [rng.integers(0, 1000, (size // 8192, 1024)).astype(float) for _ in range(3)]


def overload(server, calls, held_until):
    """Starts all calls while the workers stand still. Returns their results, or their errors."""
    with ThreadPoolExecutor(len(calls)) as threads:
        with holds.paused_workers(server):
            futures = [threads.submit(call) for call in calls]
            wait_until(lambda: held_until(futures), "the refusals", HANG_SECONDS)
        return [future.exception() or future.result() for future in futures]


def unary(a):
    message = raw.request("sum", a=a, axis=1).SerializeToString()

    def send(channel):
        method = channel.unary_unary(f"/{raw.SERVICE}/Compute", None, ComputeResponse.FromString)
        return method(message, CALL_SECONDS)

    return send


def stream(a):
    data = a.tobytes()
    chunks = (raw.chunk("a", data[i : i + MIB]) for i in range(0, len(data), MIB))
    return streaming(raw.header("sum", a=a, axis=1), *chunks)


def large_header(a):
    return streaming(raw.header("sum", a=raw.tensor(a), axis=1))


def streaming(*parts):
    messages = [each.SerializeToString() for each in parts]

    def send(channel):
        path = f"/{raw.SERVICE}/ComputeStream"
        method = channel.stream_stream(path, None, ComputeStreamResponse.FromString)
        return raw.gather(list(method(iter(messages), CALL_SECONDS)))

    return send


def offer(server, senders, count):
    with contextlib.ExitStack() as stack:
        apart = [("grpc.use_local_subchannel_pool", 1)]
        channels = [
            stack.enter_context(raw.Caller(server.address, apart)).channel
            for _ in range(CONNECTIONS)
        ]
        for channel in channels:
            grpc.channel_ready_future(channel).result(HANG_SECONDS)
        calls = [
            functools.partial(senders[i % len(senders)], channels[i % CONNECTIONS])
            for i in range(count)
        ]
        return overload(server, calls, lambda each: sum(f.done() for f in each) > count // 2)


@pytest.mark.parametrize(
    ("form", "size"),
    [(unary, 8 * MIB), (unary, 40 * MIB), (stream, 16 * MIB), (large_header, 16 * MIB)],
    ids=["unary", "large unary", "streams", "operands in headers"],
)
def test_each_call_is_right_or_refused(server, form, size):
    inputs = batches(size)
    count = OFFERED // size
    outcomes = offer(server, [form(a) for a in inputs], count)

    with raw.Caller(server.address) as newcomer:
        check = newcomer.channel.unary_unary("/grpc.health.v1.Health/Check")
        assert check(b"", HANG_SECONDS) == SERVING
    errors = [outcome for outcome in outcomes if isinstance(outcome, Exception)]
    assert {error.code() for error in errors} == {grpc.StatusCode.RESOURCE_EXHAUSTED}, errors
    # The refusals are the server's own, with a reason and a hint, and not gRPC's last resort.
    for error in errors:
        trailers = dict(error.trailing_metadata())
        assert trailers["linalgd-reason"] == "HOST_MEMORY_BUSY"
        assert int(trailers["grpc-retry-pushback-ms"]) > 0
    print(f"{count - len(errors)} of {count} calls were answered")
    assert len(errors) < count
    sums = [a.sum(axis=1) for a in inputs]
    for i, outcome in enumerate(outcomes):
        if not isinstance(outcome, Exception):
            assert_array_equal(raw.to_array(outcome.outputs["sum"]), sums[i % len(sums)])


@pytest.mark.parametrize("is_local", [False, True], ids=["tcp", "shared memory"])
def test_our_clients_back_off_until_all_are_answered(server, is_local):
    size = 80 * MIB
    inputs = batches(size)

    def call(client, a):
        return client.sum(a, 1), client.last_call.retries

    def is_full(futures):
        if is_local:
            return holds.shared_memory(server) > 0.8 * BUDGET
        # Beside so many sending threads a scrape can take longer than a job may stand still.
        return time.monotonic() > started + FILLING_SECONDS

    count = OFFERED // size
    settings = {"local_socket": server.socket if is_local else None, "timeout": HANG_SECONDS}
    with contextlib.ExitStack() as stack:
        calls = []
        for i in range(count):
            client = stack.enter_context(linalgd.Client(server.address, **settings))
            client.det([[1]])  # Connects.
            calls.append(functools.partial(call, client, inputs[i % 3]))
        started = time.monotonic()
        outcomes = overload(server, calls, is_full)
    assert is_local or server.metric("linalgd_refusals_total", reason="host_memory_busy") > 0
    assert [outcome for outcome in outcomes if isinstance(outcome, Exception)] == []
    sums = [a.sum(axis=1) for a in inputs]
    for i, (result, _) in enumerate(outcomes):
        assert_array_equal(result, sums[i % 3])
    assert sum(retries for _, retries in outcomes) > 0
    assert server.health()
