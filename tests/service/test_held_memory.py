"""Ways in which a call could hold memory that the budget does not see, or hold it for too long."""

import contextlib
import time
from pathlib import Path

import grpc
import numpy as np
import pytest

import linalgd
from linalgd.v1 import compute_pb2
from support import footprint, holds, raw, sharing
from support.forwarder import forwarded
from support.server import Server, wait_until

pytestmark = pytest.mark.alone

MIB = 2**20
COMPUTE = f"/{raw.SERVICE}/Compute"


def outer_product(n, encoding):
    message = raw.request("matmul", a=np.ones((n, 1)), b=np.ones((1, n)))
    message.reply_encoding = encoding
    return message.SerializeToString()


def test_calls_cancelled_around_their_reply_keep_nothing():
    message = outer_product(200, compute_pb2.ENCODING_DATA)
    rng = np.random.default_rng(0)
    with Server("--transfer-timeout=1h", devices="cpu") as server:
        with raw.Caller(server.address) as caller:
            method = caller.channel.unary_unary(COMPUTE)
            for _ in range(100):
                calls = [method.future(message) for _ in range(8)]
                time.sleep(rng.random() * 0.004)
                for call in calls:
                    call.cancel()
        holds.wait_until_idle(server)
        assert server.metric("linalgd_refusals_total", reason="transfer_stalled") == 0


def test_an_unread_reply_in_values_counts_against_the_budget():
    message = outer_product(1000, compute_pb2.ENCODING_VALUES)
    flags = ("--host-memory=32MiB", "--transfer-timeout=1h", "--admission-wait=0s")
    with Server(*flags, devices="cpu") as server:
        with raw.Caller(server.address, [("grpc.http2.bdp_probe", 0)]) as caller:
            unread = caller.channel.unary_stream(COMPUTE)(message)
            served = {"op": "matmul", "code": "OK"}
            wait_until(lambda: server.metric("linalgd_requests_total", **served) == 1, "the reply")
            assert holds.used_memory(server) > 3 * 8e6
            with pytest.raises(grpc.RpcError) as caught:
                caller.channel.unary_unary(COMPUTE)(message, raw.HANG_SECONDS)
            assert caught.value.code() is grpc.StatusCode.RESOURCE_EXHAUSTED
            unread.cancel()
        holds.wait_until_idle(server)


@pytest.mark.parametrize("scheme", ["tcp", "unix"])
def test_a_large_unary_reply_that_nobody_reads_earns_no_time(scheme, tmp_path):
    listen = "127.0.0.1:0" if scheme == "tcp" else f"unix:{tmp_path}/socket"
    with (
        Server("--transfer-timeout=1s", f"--listen={listen}", devices="cpu") as server,
        raw.Caller(server.address, [("grpc.http2.bdp_probe", 0)]) as caller,
    ):
        # At the slowest rate, its 56 MiB would take 223 s.
        message = outer_product(2700, compute_pb2.ENCODING_DATA)
        unread = caller.channel.unary_stream(COMPUTE)(message)
        wait_until(
            lambda: server.metric("linalgd_refusals_total", reason="transfer_stalled") == 1,
            "the stall to be counted",
        )
        holds.wait_until_idle(server)
        unread.cancel()


def test_a_unary_request_that_never_comes_earns_no_time():
    with (
        Server("--transfer-timeout=1s", devices="cpu") as server,
        raw.Caller(server.address) as caller,
    ):
        caller.stub.ComputeStream = caller.channel.stream_stream(COMPUTE)
        with caller.open_stream() as call:
            assert "--transfer-timeout" in call.details()


@pytest.mark.parametrize("scheme", ["tcp", "unix"])
def test_a_slow_unary_call_earns_time_as_its_bytes_move(scheme, tmp_path):
    a = np.arange(4 * MIB // 8, dtype=float)
    listen = "127.0.0.1:0" if scheme == "tcp" else f"unix:{tmp_path}/socket"
    with (
        Server("--transfer-timeout=1s", f"--listen={listen}", devices="cpu") as server,
        forwarded(server, bytes_per_second=2 * MIB) as address,
        raw.Caller(address, [("grpc.max_receive_message_length", -1)]) as caller,
    ):
        reply = caller.compute(raw.request("add", a=a, b=np.ones(1)))
    np.testing.assert_array_equal(raw.to_array(reply.outputs["sum"]), a + 1)


def long_pipeline(first):
    later = (raw.request("inv", a={"earlier": f"{k}.inverse"}) for k in range(1023))
    return raw.pipeline(raw.request("inv", a=first), *later).SerializeToString()


def test_a_small_reply_that_nobody_reads_holds_no_plans_for_ever():
    options = [("grpc.http2.bdp_probe", 0), ("grpc.http2.lookahead_bytes", 1)]
    with (
        Server("--transfer-timeout=500ms", devices="cpu") as server,
        raw.Caller(server.address, options) as caller,
    ):
        unread = caller.channel.unary_stream(COMPUTE)(long_pipeline(np.eye(2)))
        wait_until(
            lambda: server.metric("linalgd_refusals_total", reason="transfer_stalled") == 1,
            "the stall to be counted",
        )
        unread.cancel()


def test_plans_count_beside_a_large_shared_buffer():
    with (
        sharing.LocalServer(
            "--host-memory=64MiB", "--admission-wait=0s", holds.PATIENT, devices="cpu"
        ) as server,
        raw.Caller(server.address) as caller,
        sharing.Buffer(server, caller, 40 * MIB) as buffer,
        holds.paused_workers(server),
    ):
        message = long_pipeline(buffer.put(0, np.eye(2)))
        calls = [caller.channel.unary_unary(COMPUTE).future(message) for _ in range(20)]
        wait_until(lambda: sum(call.done() for call in calls) >= 12, "the refusals")


def test_the_plans_of_long_pipelines_count_against_the_budget():
    # Each plan has such shapes. The operand never comes, so each call stays.
    operand = raw.tensor(np.eye(2).reshape(*[1] * 14, 2, 2), with_data=False)
    start = compute_pb2.ComputeStreamRequest()
    start.header.ParseFromString(long_pipeline(operand))
    with (
        Server("--host-memory=64MiB", "--transfer-timeout=1h", devices="cpu") as server,
        raw.Caller(server.address) as first,
        raw.Caller(server.address, [("grpc.use_local_subchannel_pool", 1)]) as second,
        contextlib.ExitStack() as streams,
        footprint.sampled(server) as samples,
    ):
        calls = []

        def all_have_come():
            return server.requests() + server.metric("linalgd_calls_in_flight") >= len(calls)

        # A few at a time, since many unfinished messages would be turned away for themselves.
        while len(calls) < 500:
            for caller in (first, second):
                calls.append(streams.enter_context(caller.open_stream(start, timeout=280)))
            wait_until(all_have_come, "the calls to be taken or refused")
        print(f"{max(samples) / MIB:.0f} MiB at the peak")
        assert max(samples) < 64 * MIB + footprint.OVERHEAD
        wait_until(lambda: server.metric("linalgd_admission_queue_depth") == 0, "the refusals")
        assert 0 < server.metric("linalgd_calls_in_flight") < 50


def test_a_call_that_cannot_fit_beside_its_own_buffer_is_refused_for_good():
    with (
        sharing.LocalServer("--host-memory=16MiB", devices="cpu") as server,
        raw.Caller(server.address) as caller,
        sharing.Buffer(server, caller, 12 * MIB) as buffer,
        raw.refused("RESOURCE_EXHAUSTED", "CALL_TOO_LARGE", "--host-memory", pushback="-1"),
    ):
        caller.compute(raw.request("inv", a=buffer.put(0, np.ones((MIB * 5 // 8, 1, 1)))))


def peak_of_worker(server):
    status = Path(f"/proc/{server.status()['workers'][0]['pid']}/status").read_text()
    if "VmHWM" not in status:
        pytest.skip("this kernel does not tell a process's peak memory")
    return 1024 * int(status.split("VmHWM:")[1].split()[0])


def test_broadcast_reflectors_are_not_copied_for_each_matrix():
    rng = np.random.default_rng(0)
    h, c = rng.standard_normal((60000, 32)) / 300, rng.standard_normal((60000, 1))
    tau = rng.random((64, 32))
    with Server(devices="cpu") as server, linalgd.Client(server.address) as client:
        product = client.ormqr(h, tau, c)
        np.testing.assert_allclose(product[-1], client.ormqr(h, tau[-1], c), atol=1e-12)
        peak = peak_of_worker(server)
    # The copies would take 900 MiB.
    assert peak < 400 * MIB


@pytest.mark.parametrize(("batch", "columns"), [((12000,), 0), ((40, 1), 1)])
def test_a_broadcast_right_hand_side_is_copied_for_few_matrices_at_once(batch, columns):
    a, b = np.ones((*batch, 20000, columns)), np.ones((*[40] * columns, 20000, 1))
    with (
        Server("--host-memory=64MiB", "--cpu-threads=2", devices="cpu") as server,
        raw.Caller(server.address) as caller,
    ):
        reply = caller.compute(raw.request("lstsq", a=a, b=b))
        peak = peak_of_worker(server)
    residuals = raw.to_array(reply.outputs["residuals"])
    np.testing.assert_allclose(residuals, 0 if columns else 20000, atol=1e-9)
    # The copies would take 1830 and 240 MiB.
    assert peak < 160 * MIB
