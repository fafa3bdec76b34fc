"""The words of gRPC's own errors, as the installed gRPC really gives them."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest

from linalgd._rpc import channel_settings, grpc_errors
from support import raw
from support.server import Server, wait_until

SIGNS = ("is_too_large", "is_unhealthy", "is_watch_lost", "is_turned_away")


def error_at(address, request=b""):
    replicas = channel_settings.Replicas.HEALTHY
    options = channel_settings.options(
        replicas, connect_timeout=raw.HANG_SECONDS, server_name=None, authority=None
    )
    with grpc.insecure_channel(address, options) as channel, pytest.raises(grpc.RpcError) as caught:
        channel.unary_unary(f"/{raw.SERVICE}/Compute")(request, raw.HANG_SECONDS)
    return grpc_errors.from_rpc(caught.value)


def signs_of(error):
    return [sign for sign in SIGNS if getattr(grpc_errors, sign)(error)]


def test_a_port_where_nothing_listens():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        error = error_at(f"127.0.0.1:{reserved.getsockname()[1]}")
    assert signs_of(error) == []
    assert "Connection refused" in grpc_errors.cause_of(error)
    assert "127.0.0.1" not in grpc_errors.cause_of(error)


def test_a_listener_that_hangs_up():
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def hang_up():
            with listener.accept()[0] as connection:
                connection.recv(4096)

        threading.Thread(target=hang_up, daemon=True).start()
        assert signs_of(error_at(f"127.0.0.1:{listener.getsockname()[1]}")) == ["is_turned_away"]


def test_a_large_message_and_a_server_that_is_not_ready():
    with Server("--max-message-size=64KiB", devices="cpu") as server:
        assert signs_of(error_at(server.address, bytes(100_000))) == ["is_too_large"]
        server.ctl("drain", "cpu", check=True)
        wait_until(lambda: not server.health(), "the server to be unhealthy")
        assert signs_of(error_at(server.address)) == ["is_unhealthy"]


def test_a_watch_on_health_that_the_server_ends():
    def watch(request, context):
        context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "staged")

    methods = {"Watch": grpc.unary_stream_rpc_method_handler(watch)}
    with ThreadPoolExecutor(2) as pool:
        handler = grpc.method_handlers_generic_handler("grpc.health.v1.Health", methods)
        server = grpc.server(pool, [handler])
        port = server.add_insecure_port("127.0.0.1:0")
        server.start()
        try:
            assert signs_of(error_at(f"127.0.0.1:{port}")) == ["is_watch_lost"]
        finally:
            server.stop(None).wait()
