"""No client of the metrics port keeps a scrape out."""

import contextlib
import socket

import pytest

from support import raw
from support.server import Server


@pytest.fixture(scope="module")
def server():
    with Server(devices="cpu") as server:
        yield server


def connect(server, request):
    host, port = server.metrics_address.split(":")
    connection = socket.create_connection((host, port), raw.HANG_SECONDS)
    connection.sendall(request)
    return connection


def answer(connection):
    with connection, connection.makefile("rb") as reply, contextlib.suppress(ConnectionResetError):
        return reply.read()
    return b""


@pytest.mark.parametrize("start", [b"", b"GET /metr"], ids=["silent", "half a request"])
def test_a_scrape_passes_those_that_wait(server, start):
    with contextlib.ExitStack() as stack:
        waiting = [stack.enter_context(connect(server, start)) for _ in range(16)]
        assert server.metric("linalgd_build_info") == 1
        # Each is still served, so the scrape did not wait for any to be given up.
        for connection in waiting:
            connection.sendall(b"GET /metrics HTTP/1.1\r\n\r\n".removeprefix(start))
            assert b"linalgd_build_info" in answer(connection)


def test_the_oldest_make_room(server):
    with contextlib.ExitStack() as stack:
        waiting = [stack.enter_context(connect(server, b"")) for _ in range(200)]
        assert server.metric("linalgd_build_info") == 1
        assert answer(waiting[0]) == b""


@pytest.mark.parametrize(
    ("request_line", "status"),
    [
        (b"GET /metrics?x=1 HTTP/1.0", b"200"),
        (b"HEAD /metrics HTTP/1.1", b"200"),
        (b"GET / HTTP/1.1", b"404"),
        (b"PUT /metrics HTTP/1.1", b"501"),
        (b"nonsense", b"400"),
    ],
)
def test_other_requests(server, request_line, status):
    head, _, body = answer(connect(server, request_line + b"\r\n\r\n")).partition(b"\r\n\r\n")
    assert head.split()[1] == status
    assert bool(body) == request_line.startswith(b"GET /metrics")


def test_an_endless_request_is_cut_off(server):
    assert answer(connect(server, b"GET /" + b"x" * 20_000)) == b""
