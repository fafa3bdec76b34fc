"""What SIGTERM and --max-connection-age do to one replica's calls."""

import pytest
from grpc import StatusCode

from deploy.harness.rpc import NOT_SERVING, SERVING, WATCH, Caller, HeldCall, method_path
from linalgd.v1 import admin_pb2, service_pb2_grpc
from support.raw import HANG_SECONDS
from support.server import Server, wait_until

pytestmark = pytest.mark.alone

COMPUTE = method_path("Compute")
anyone = Caller()


def start(*flags):
    return Server("--transfer-timeout=10m", *flags, devices="cpu")


def hold_a_call(server, channel):
    held = HeldCall(channel)
    wait_until(lambda: server.metric("linalgd_host_memory_bytes", kind="used"), "its admission")
    return held


def test_sigterm_reports_not_serving_finishes_admitted_calls_and_exits_with_0():
    with start("--drain-timeout=10m") as server, anyone.channel(server.address) as channel:
        health = anyone.start(channel, WATCH)
        assert next(health) == SERVING
        held = hold_a_call(server, channel)

        server.process.terminate()
        assert next(health) == NOT_SERVING
        wait_until(lambda: not anyone.is_served(server.address), "new calls to be refused")
        refused = anyone.call(server.address, COMPUTE)
        assert (refused.code, refused.reason) == (StatusCode.UNAVAILABLE, "SHUTTING_DOWN")
        assert anyone.health(server.address, "liveness") == SERVING

        assert held.finish()
        # The watch is still open, and must not keep the server up.
        assert server.process.wait(HANG_SECONDS) == 0
    assert "giving up" not in server.log()


def test_calls_are_still_taken_during_the_delay_and_a_second_signal_ends_it():
    with start("--drain-delay=10m") as server:
        server.process.terminate()
        wait_until(lambda: anyone.health(server.address) == NOT_SERVING, "NOT_SERVING")
        assert anyone.is_served(server.address)
        server.process.terminate()
        assert server.process.wait(HANG_SECONDS) == 0


def test_a_call_that_outlasts_the_drain_timeout_can_be_retried_elsewhere():
    with start("--drain-timeout=100ms") as server, anyone.channel(server.address) as channel:
        held = hold_a_call(server, channel)
        server.process.terminate()
        assert server.process.wait(HANG_SECONDS) == 0
        assert held.call.code() is StatusCode.UNAVAILABLE
    assert "giving up on unfinished calls calls=1" in server.log()


@pytest.mark.parametrize("age", ["1s", "1h"])
def test_only_an_aged_connection_moves_to_a_new_replica_and_its_calls_go_on(age):
    """gRPC's default policy stays with the first address that it reached, until told to leave."""
    with start("--listen=127.0.0.2:0") as placeholder:
        new_address = placeholder.address
    with (
        start(f"--max-connection-age={age}") as old,
        anyone.channel(f"ipv4:{new_address},{old.address}") as channel,
    ):
        stub = service_pb2_grpc.LinearAlgebraServiceStub(channel)

        def replica():
            request = admin_pb2.GetServerInfoRequest()
            return stub.GetServerInfo(request, timeout=HANG_SECONDS).advertise_address

        held = hold_a_call(old, channel)
        with start(f"--listen={new_address}"):
            if age == "1s":
                wait_until(lambda: replica() == new_address, "the move", HANG_SECONDS)
            else:
                assert {replica() for _ in range(200)} == {old.address}
            assert held.finish()
