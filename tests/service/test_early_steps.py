"""A streamed pipeline runs each step once its operands have come, while later ones travel."""

import contextlib
import os
import queue
import signal

import numpy as np
import pytest

from linalgd.v1.compute_pb2 import ComputeStreamRequest
from support import holds, raw
from support.raw import chunk, request
from support.residents import kept
from support.server import Server, wait_until

pytestmark = pytest.mark.alone

A, B = np.array([[2.0, 0.0], [1.0, 4.0]]), np.array([[4.0], [14.0]])
ALL_OF_A, ALL_OF_B = chunk("0.a", A.tobytes()), chunk("1.b", B.tobytes())
HALVES_OF_B = [chunk("1.b", row.tobytes()) for row in B]


@pytest.fixture(scope="module")
def server():
    with Server() as server:
        yield server


def jobs(server):
    return server.metric("linalgd_merged_calls_count")


@contextlib.contextmanager
def begun(server):
    """A stream whose first step has run. Yields the call, and a function that ends the upload."""
    steps = (
        request("inv", with_data=False, a=A),
        request("matmul", with_data=False, a={"earlier": "0.inverse"}, b=B),
    )
    header = raw.keeping(raw.pipeline(*steps, fetch=["1.product"]), outputs=["0.inverse"])
    outbox, jobs_before, kept_before = queue.SimpleQueue(), jobs(server), kept(server)

    def finish(*messages):
        for message in (*messages, None):
            outbox.put(message)
        return list(call)

    for message in (ComputeStreamRequest(header=header), ALL_OF_A, HALVES_OF_B[0]):
        outbox.put(message)
    with raw.Caller(server.address) as caller:
        call = caller.stub.ComputeStream(iter(outbox.get, None), raw.HANG_SECONDS)
        try:
            wait_until(lambda: jobs(server) > jobs_before, "the first step")
            yield call, finish
        finally:
            call.cancel()
            outbox.put(None)
        holds.wait_for_calls(server, 0)
        assert kept(server) - kept_before == (call.code().name == "OK")


def answer(replies):
    return np.frombuffer(replies[1].chunk.data).tolist(), replies[0].header.execution.attempts


def test_a_step_waits_for_its_own_operands_only_and_holds_up_nobody(server):
    with begun(server) as (_, finish), raw.Caller(server.address) as other:
        assert raw.to_array(other.compute(request("det", a=A)).outputs["det"]) == 8
        assert server.metric("linalgd_queue_depth") == 0
        assert answer(finish(HALVES_OF_B[1])) == ([2, 3], 1)


@pytest.mark.parametrize(
    ("rest", "words"),
    [([], "had 8 bytes"), ([ALL_OF_B], "has got 24 bytes"), (HALVES_OF_B[1:] * 2, "has got 24")],
    ids=["too few bytes", "too many", "too many after the last step has begun"],
)
def test_a_stream_that_breaks_later_is_refused_and_keeps_nothing(server, rest, words):
    with begun(server) as (_, finish), raw.invalid("`1.b`", words):
        finish(*rest)


def test_a_stream_that_is_cancelled_gives_its_memory_back():
    with Server() as server:
        with begun(server) as (call, _):
            assert holds.used_memory(server) > 0
            call.cancel()
        holds.wait_until_idle(server)
        assert server.requests(op="pipeline", code="CANCELLED") == 1


def test_it_starts_over_if_its_worker_dies_meanwhile():
    with Server() as server, begun(server) as (_, finish):
        os.kill(server.status()["workers"][0]["pid"], signal.SIGKILL)
        wait_until(lambda: server.metric("linalgd_worker_restarts_total") == 1, "the restart")
        assert answer(finish(HALVES_OF_B[1])) == ([2, 3], 2)
