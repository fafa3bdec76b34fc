"""Calls that share one stream are answered, limited and ended as others are."""

import contextlib

import grpc
import numpy as np
import pytest

from linalgd.v1 import many_pb2
from support import holds, many, raw
from support.raw import request, to_array
from support.server import Server, wait_until

MIB = 2**20


def det(value):
    return request("det", a=np.diag([value, 1.0]))


def det_in(answer):
    assert answer.HasField("reply"), answer
    return to_array(answer.reply.outputs["det"])


@contextlib.contextmanager
def streaming(*flags, metadata=(), options=()):
    with (
        Server(holds.PATIENT, *flags, devices="cpu") as server,
        raw.Caller(server.address, options) as caller,
        many.Stream(caller, metadata) as stream,
    ):
        yield server, stream


def test_each_call_gets_its_own_answer_and_a_bad_one_spoils_no_other(caller):
    with many.Stream(caller) as stream:
        for first in range(1, 300, 100):
            stream.send(
                *(many.call(k, det(k), request_id=f"r{k}") for k in range(first, first + 100))
            )
        bad_step = raw.pipeline(det(1), request("inv", a=np.ones((2, 3))))
        stream.send(many.call(1000, bad_step), many_pb2.ManyCall(id=1001, data=b"\xff"))
        stream.close()
        for k in range(1, 301):
            answer = stream.answer(k)
            assert det_in(answer) == pytest.approx(k, rel=1e-14)
            assert answer.reply.execution.request_id == f"r{k}"
        error = stream.answer(1000).error
        assert (error.reason, error.step) == ("INVALID_ARGUMENT", 1)
        assert "not a valid" in stream.answer(1001).error.message
        assert stream.rpc.code() is grpc.StatusCode.OK


def test_a_large_request_or_reply_is_sent_to_compute(caller):
    with many.Stream(caller) as stream:
        assert stream.ask(request("det", a=np.eye(200))).error.reason == "CALL_TOO_LARGE"
        outer = request("matmul", a=np.ones((200, 1)), b=np.ones((1, 200)))
        assert stream.ask(outer).error.reason == "REPLY_TOO_LARGE"
        assert (
            to_array(stream.ask(request("inv", a=np.eye(150))).reply.outputs["inverse"])
            == np.eye(150)
        ).all()


@pytest.mark.parametrize("count", [129, 5000])
def test_a_message_of_too_many_calls_ends_the_stream(caller, count):
    with many.Stream(caller) as stream, raw.invalid("128"):
        stream.send(*(many.call(k, det(1)) for k in range(count)))
        stream.read()


def test_a_repeated_id_ends_the_stream_once_its_calls_are_answered():
    with streaming() as (server, stream):
        with holds.paused_workers(server):
            stream.send(many.call(7, det(2)), many.call(7, det(3)))
            holds.wait_for_calls(server, 1)
        assert det_in(stream.answer(7)) == 2
        with raw.invalid("id 7"):
            stream.read()


def test_a_call_has_its_own_deadline_and_cancellation():
    with streaming() as (server, stream):
        with holds.paused_workers(server):
            stream.send(
                many.call(1, det(1), timeout_seconds=0.2),
                many.call(2, det(2)),
                many.call(3, det(3)),
            )
            assert stream.answer(1).error.reason == "DEADLINE_EXCEEDED"
            stream.send(cancel=[2, 99])
            assert stream.answer(2).error.reason == "CANCELLED"
        assert det_in(stream.answer(3)) == pytest.approx(3)


def test_cancelling_the_stream_cancels_its_calls():
    with streaming() as (server, stream), holds.paused_workers(server):
        stream.send(*(many.call(k, det(1)) for k in range(20)))
        holds.wait_for_calls(server, 20)
        stream.rpc.cancel()
        holds.wait_for_calls(server, 0)
        assert server.requests(code="CANCELLED") == 20


def test_calls_take_seats_and_wait_for_memory():
    flags = ("--max-calls=2", "--host-memory=1MiB", "--admission-wait=10m")
    with streaming(*flags) as (server, stream):
        with holds.held_memory(server, MIB - 4096):
            stream.send(many.call(1, request("det", a=np.eye(40))), many.call(2, det(2)))
            error = stream.answer(2).error
            assert (error.reason, error.retry_pushback_ms) == ("TOO_MANY_CALLS", 20)
            assert server.metric("linalgd_admission_queue_depth") == 1
        assert det_in(stream.answer(1)) == 1
        assert server.metric("linalgd_refusals_total", reason="too_many_calls") == 1


def test_a_withdrawn_token_ends_the_stream(tmp_path):
    tokens = tmp_path / "tokens"
    tokens.write_text("old\n")
    bearer = [("authorization", "Bearer old")]
    with streaming(f"--auth-token-file={tokens}", metadata=bearer) as (server, stream):
        assert det_in(stream.ask(det(2))) == 2
        tokens.write_text("new\nnewer\n")
        wait_until(lambda: "count=2" in server.log(), "the tokens to be read")
        with raw.refused("UNAUTHENTICATED", "UNAUTHENTICATED"):
            stream.ask(det(2))


def test_a_stream_is_closed_well_within_its_connections_age():
    with streaming("--max-connection-age=5s") as (server, stream):
        with holds.paused_workers(server):
            stream.send(many.call(1, det(2)))
            stream.read()
            assert stream.is_closing
        assert det_in(stream.answer(1)) == 2
        assert stream.rpc.code() is grpc.StatusCode.OK


def test_a_drain_answers_a_streams_calls_and_then_ends_it():
    with streaming() as (server, stream):
        with holds.paused_workers(server):
            stream.send(many.call(1, det(2)))
            holds.wait_for_calls(server, 1)
            server.process.terminate()
            stream.read()
            assert stream.is_closing
        assert det_in(stream.answer(1)) == 2
        assert stream.rpc.code() is grpc.StatusCode.OK
        assert server.process.wait(raw.HANG_SECONDS) == 0


def test_answers_that_nobody_reads_cost_the_stream():
    outer = request("matmul", a=np.ones((150, 1)), b=np.ones((1, 150)))
    options = [("grpc.http2.bdp_probe", 0)]
    with streaming("--transfer-timeout=500ms", options=options) as (server, stream):
        stream.send(*(many.call(k, outer) for k in range(100)))
        wait_until(
            lambda: server.metric("linalgd_refusals_total", reason="transfer_stalled") == 1,
            "the stall to be counted",
        )
        holds.wait_until_idle(server)
