"""What connections hold: next to nothing while they are idle, and a bounded amount at any time."""

import contextlib
import resource
import socket
from pathlib import Path

import grpc
import numpy as np
import pytest

from deploy.harness.http2 import Http2
from deploy.harness.rpc import SERVING, Caller, method_path
from deploy.harness.secured import SecuredServer
from linalgd.v1.compute_pb2 import ComputeResponse
from support import raw
from support.footprint import footprint
from support.server import Server, wait_until

MIB = 2**20
# With it the backstop is 224 MiB.
SMALL_MESSAGES = "--max-message-size=32MiB"


def refusals(server):
    return server.metric("linalgd_refusals_total")


def sockets(server):
    names = set()
    for link in Path(f"/proc/{server.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            names.add(str(link.readlink()))
    return {name for name in names if name.startswith("socket:")}


@pytest.fixture
def many_descriptors():
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limits[1], limits[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, limits)


@pytest.mark.alone
@pytest.mark.usefixtures("many_descriptors")
@pytest.mark.parametrize("locks", ["admin", "tls"], ids=["plain", "tls"])
def test_a_thousand_that_have_carried_large_calls_stay_open(tmp_path, authority, locks):
    count = 1000
    a = np.ones(MIB // 4)
    request = raw.request("sum", a=a, axis=0).SerializeToString()
    with (
        SecuredServer(tmp_path, authority, locks, SMALL_MESSAGES) as server,
        contextlib.ExitStack() as stack,
    ):
        sockets_before = sockets(server)
        for opened in range(count):
            # By now the heaps of all threads have grown to hold a call.
            if opened == count // 2:
                halfway = footprint([server.pid])
            channel = stack.enter_context(server.caller.channel(server.address))
            reply = channel.unary_unary(method_path("Compute"))(request, raw.HANG_SECONDS)
            assert raw.to_array(ComputeResponse.FromString(reply).outputs["sum"]) == a.size

        assert server.caller.is_served(server.address)
        assert server.caller.health(server.address) == SERVING
        assert len(sockets(server) - sockets_before) >= count
        assert refusals(server) == 0
        each = (footprint([server.pid]) - halfway) / (count // 2)
        print(f"{each / 1024:.0f} KiB for each")
        assert each < 256 << 10


def test_the_one_that_fills_the_backstop_is_closed_and_counted():
    with Server(SMALL_MESSAGES, devices="cpu") as server, Caller().channel(server.address) as other:
        assert Caller().call_on(other, method_path("Compute")).code is grpc.StatusCode.OK
        with Http2(server.address) as greedy:
            # No admission sees a request for the status.
            for _ in range(7):
                greedy.begin_message(method_path("GetStatus"), 31 * MIB)
            assert refusals(server) == 0
            with pytest.raises(ConnectionError):
                greedy.begin_message(method_path("GetStatus"), 31 * MIB)
        wait_until(lambda: "reason=transport_memory_full" in server.log(), "the warning")
        assert server.metric("linalgd_refusals_total", reason="transport_memory_full") == 1
        assert Caller().call_on(other, method_path("Compute")).code is grpc.StatusCode.OK
        assert Caller().is_served(server.address)


@pytest.mark.parametrize("host", ["localhost", "[::1]"])
def test_other_forms_of_address(host):
    try:
        socket.create_server(
            (host.strip("[]"), 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        ).close()
    except OSError:
        pytest.skip(f"this machine has no {host}")
    with Server(f"--listen={host}:0", devices="cpu") as server:
        assert server.address.startswith(f"{host}:")
        assert Caller().is_served(server.address)
