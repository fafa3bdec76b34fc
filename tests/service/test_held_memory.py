"""Ways in which a call could hold memory that the budget does not see, or hold it for too long."""

import time
from pathlib import Path

import grpc
import numpy as np
import pytest

import linalgd
from linalgd.v1 import compute_pb2
from support import holds, raw, sharing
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


def test_a_call_that_cannot_fit_beside_its_own_buffer_is_refused_for_good():
    with (
        sharing.LocalServer("--host-memory=16MiB", devices="cpu") as server,
        raw.Caller(server.address) as caller,
        sharing.Buffer(server, caller, 12 * MIB) as buffer,
        raw.refused("RESOURCE_EXHAUSTED", "CALL_TOO_LARGE", "--host-memory", pushback="-1"),
    ):
        caller.compute(raw.request("inv", a=buffer.put(0, np.ones((MIB * 5 // 8, 1, 1)))))


def test_broadcast_reflectors_are_not_copied_for_each_matrix():
    rng = np.random.default_rng(0)
    h, c = rng.standard_normal((60000, 32)) / 300, rng.standard_normal((60000, 1))
    tau = rng.random((64, 32))
    with Server(devices="cpu") as server, linalgd.Client(server.address) as client:
        product = client.ormqr(h, tau, c)
        np.testing.assert_allclose(product[-1], client.ormqr(h, tau[-1], c), atol=1e-12)
        status = Path(f"/proc/{server.status()['workers'][0]['pid']}/status").read_text()
    if "VmHWM" not in status:
        pytest.skip("this kernel does not tell a process's peak memory")
    # The copies would take 900 MiB.
    assert int(status.split("VmHWM:")[1].split()[0]) < 400 * 1024
