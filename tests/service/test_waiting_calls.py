"""Calls that wait for memory or find no seat, and how their refusals are recorded."""

import contextlib
import os
import queue
import time

import numpy as np
import pytest

from support import holds, raw
from support.forwarder import forwarded
from support.raw import header, request, to_array
from support.server import Server, wait_until

MIB = 2**20


def total(size):
    return request("sum", a=np.ones(size // 8), axis=0)


@pytest.fixture
def crowded():
    """A server with 12 of its 16 MiB taken, where a call may wait longer than any test."""
    with (
        Server(
            "--host-memory=16MiB", "--admission-wait=20m", "--transfer-timeout=1h", devices="cpu"
        ) as server,
        holds.held_memory(server, 12 * MIB),
        raw.Caller(server.address) as caller,
    ):
        yield server, caller


def test_a_tiny_call_passes_a_large_one_that_waits(crowded):
    server, caller = crowded
    large = caller.start(total(8 * MIB), 600)
    holds.wait_for_calls(server, 2)
    assert to_array(caller.compute(total(64)).outputs["sum"]) == 8
    assert not large.done()
    assert server.metric("linalgd_admission_queue_depth") == 1


def test_a_cancelled_call_leaves_the_line_at_once(crowded):
    server, caller = crowded
    large = caller.start(total(5 * MIB), 600)
    holds.wait_for_calls(server, 2)
    behind = caller.start(total(2 * MIB))
    holds.wait_for_calls(server, 3)
    large.cancel()
    assert to_array(behind.result().outputs["sum"]) == 2 * MIB // 8
    assert server.metric("linalgd_requests_total", code="CANCELLED") == 1
    assert holds.used_memory(server) >= 12 * MIB


def test_calls_wait_without_a_thread_each(crowded):
    server, caller = crowded
    before = len(os.listdir(f"/proc/{server.pid}/task"))
    outer = request("matmul", a=np.ones((900, 1)), b=np.ones((1, 900)))
    calls = [caller.start(outer, 600) for _ in range(200)]
    holds.wait_for_calls(server, 1 + len(calls))
    assert len(os.listdir(f"/proc/{server.pid}/task")) < before + len(calls) / 4


def test_one_address_cannot_take_the_last_seat_from_another():
    start = header("inv", a=np.eye(2))
    with (
        Server("--max-calls=16", devices="cpu") as server,
        raw.Caller(server.address) as greedy,
        forwarded(server, source="127.0.0.2") as address,
        raw.Caller(address) as modest,
        contextlib.ExitStack() as streams,
    ):
        for _ in range(16):
            streams.enter_context(greedy.open_stream(start))
        holds.wait_for_calls(server, 16)
        assert to_array(modest.compute(total(64)).outputs["sum"]) == 8
        with raw.refused("RESOURCE_EXHAUSTED", "TOO_MANY_CALLS", pushback="20"):
            greedy.compute(total(64))
        for _ in range(2):
            streams.enter_context(modest.open_stream(start))
        holds.wait_for_calls(server, 18)
        with raw.refused("RESOURCE_EXHAUSTED", "TOO_MANY_CALLS", pushback="20"):
            modest.compute(total(64))


def test_a_request_that_ends_before_its_message_is_no_refusal():
    silence = queue.SimpleQueue()
    with Server(devices="cpu") as server:
        with raw.Caller(server.address) as caller:
            method = caller.channel.stream_unary(f"/{raw.SERVICE}/GetServerInfo")
            assert method.future(iter(silence.get, None), 0.2).code().name == "DEADLINE_EXCEEDED"
            silence.put(None)
        server.stop()
        assert "call refused" not in server.log()


def test_every_refusal_is_counted_and_one_a_second_is_logged():
    with (
        Server("--max-matrices=1", devices="cpu") as server,
        raw.Caller(server.address) as caller,
    ):
        started = time.monotonic()
        for _ in range(300):
            with raw.refused("RESOURCE_EXHAUSTED", "TOO_MANY_MATRICES", pushback="-1"):
                caller.compute(request("det", a=np.ones((2, 1, 1))))
        seconds = time.monotonic() - started
        assert server.metric("linalgd_refusals_total", reason="too_many_matrices") == 300
        line = "call refused reason=too_many_matrices tenant=unnamed"
        wait_until(lambda: line in server.log(), "the log's line")
        assert server.log().count(line) <= 1 + seconds
