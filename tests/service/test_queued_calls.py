"""Calls that wait for a worker: they merge, expire and are cancelled."""

import grpc
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support import environment, holds, ratios, raw
from support.arrays import conditioned, normal, triangle
from support.raw import request, to_array
from support.server import Server, wait_until

pytestmark = pytest.mark.alone


@pytest.fixture(scope="module")
def server():
    with Server("--max-message-size=512MiB", holds.PATIENT) as server:
        yield server
        assert server.metric("linalgd_worker_restarts_total") == 0, server.log()


@pytest.fixture
def caller(server):
    with raw.Caller(server.address) as caller:
        yield caller
    holds.wait_until_idle(server)


def answer_together(server, caller, messages):
    """The replies to calls that were all waiting at once, and how many jobs they took."""
    before = server.metric("linalgd_jobs_total")
    with holds.paused_workers(server):
        calls = [caller.start(message) for message in messages]
        holds.wait_for_calls(server, len(calls))
    replies = [call.result() for call in calls]
    for reply in replies:
        assert (reply.execution.devices, reply.execution.attempts) == ([environment.device()], 1)
    return replies, server.metric("linalgd_jobs_total") - before


@pytest.mark.parametrize("n", [3, 33])
def test_small_calls_merge_and_keep_their_own_answers_and_failures(server, caller, rng, n):
    systems = [
        (conditioned(rng, (1 + i % 3, n, n)), normal(rng, (1 + i % 3, n, 2))) for i in range(90)
    ]
    for a, _ in systems[::7]:
        a[-1, :, 1] = 0
    messages = [request("solve", a=a, b=b) for a, b in systems]
    replies, jobs = answer_together(server, caller, messages)
    assert jobs <= len(messages) / 2
    for i, ((a, b), reply) in enumerate(zip(systems, replies, strict=True)):
        x, good = to_array(reply.outputs["x"]), len(a) - (i % 7 == 0)
        ratios.check_solve(a[:good], x[:good], b[:good])
        assert np.isnan(x[good:]).all()
        expected = [([good], 2)] if good < len(a) else []
        assert [(failure.index, failure.info) for failure in reply.failures] == expected


def test_calls_that_differ_are_not_confused(server, caller, rng):
    kinds = [
        (dtype, n, batch, upper)
        for dtype in ("float64", "complex64")  # Elements of one size.
        for n in (2, 3)
        for batch in ((), (2,))  # A matrix without a batch is broadcast.
        for upper in (False, True)
    ] * 6
    systems = [
        (normal(rng, (*batch, n, n), dtype), normal(rng, (2, n, 1), dtype), upper)
        for dtype, n, batch, upper in kinds
    ]
    messages = [request("solve_triangular", a=a, b=b, upper=upper) for a, b, upper in systems]
    replies, jobs = answer_together(server, caller, messages)
    assert jobs < len(messages)
    for (a, b, upper), reply in zip(systems, replies, strict=True):
        ratios.check_solve(triangle(a, upper), to_array(reply.outputs["x"]), b)


def test_calls_with_other_scalars_are_not_confused(server, caller):
    a = np.arange(4.0)
    messages = [request("add", a=a, b=a, alpha=i % 5) for i in range(40)]
    for i, reply in enumerate(answer_together(server, caller, messages)[0]):
        assert_array_equal(to_array(reply.outputs["sum"]), a * (1 + i % 5))


@pytest.mark.parametrize("code", ["CANCELLED", "DEADLINE_EXCEEDED"])
def test_an_abandoned_call_is_dropped_between_its_pieces(server, caller, code):
    """Its result is many more pieces than a worker takes at once."""
    a, b = np.ones((400, 1, 16, 1), np.float32), np.ones((1000, 1, 16), np.float32)
    before = server.metric("linalgd_jobs_total")
    with holds.paused_workers(server):
        call = caller.start(request("matmul", a=a, b=b), 60 if code == "CANCELLED" else 2)
        wait_until(lambda: server.metric("linalgd_queue_depth") or call.done(), "the queue")
        if code == "CANCELLED":
            call.cancel()
        assert call.code().name == code
        holds.wait_for_calls(server, 0)
        assert server.metric("linalgd_queue_depth") == 0
    holds.wait_until_idle(server)
    assert server.metric("linalgd_jobs_total") - before <= 8
    assert to_array(caller.compute(request("det", a=np.diag([2.0, 4.0]))).outputs["det"]) == 8


def test_memory_that_a_worker_may_still_write_is_not_given_back(server, caller):
    with holds.paused_workers(server):
        call = caller.start(request("inv", a=np.eye(8)))
        wait_until(lambda: holds.used_memory(server) > 0, "the call's admission")
        call.cancel()
        holds.wait_for_calls(server, 0)
        assert holds.used_memory(server) > 0


def test_a_deadline_ends_an_upload(server, caller):
    with holds.held_memory(server, 2**20, timeout=0.5) as call:
        assert call.code() is grpc.StatusCode.DEADLINE_EXCEEDED
        holds.wait_until_idle(server)


def test_a_closed_connection_ends_an_upload(server, caller):
    with caller.open_stream(raw.header("inv", a=np.eye(100))):
        wait_until(lambda: holds.used_memory(server) > 0, "the call's admission")
        caller.channel.close()
        holds.wait_until_idle(server)
