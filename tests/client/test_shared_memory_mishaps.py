"""What a client with `local_socket` does when things go wrong."""

import os
import signal
import socket
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from grpc import StatusCode
from numpy.testing import assert_array_equal

import linalgd
from support import holds, raw
from support.clients import connect, failing, start_script
from support.processes import freeze
from support.server import Server, wait_until
from support.sharing import LocalServer

pytestmark = pytest.mark.alone

MIB = 2**20
FLAGS = ("--host-memory=16MiB", "--admission-wait=0s", holds.PATIENT)
A = np.arange(30_000.0).reshape(100, 300)


@pytest.fixture(scope="module")
def server():
    with LocalServer(*FLAGS, devices="cpu") as server:
        yield server


@pytest.fixture
def client(server):
    with connect(server) as client:
        yield client
    holds.wait_until_idle(server)
    holds.wait_until_unshared(server)


def check(client):
    """Makes a call with one operand in place and one that is copied."""
    a = client.empty(A.shape)
    a[...] = A
    assert_array_equal(client.add(a, A), 2 * A)
    return a


def pool_files(client):
    return {os.fstat(memory.file).st_ino for memory in client._link.sharing.pool._idle}


def test_dropped_buffers_are_shared_again(server, client):
    a = check(client)
    with linalgd.Client(server.address, timeout=raw.HANG_SECONDS) as greedy:
        greedy.sum(np.ones((16 * MIB - 512) // 8), 0)
    assert holds.shared_memory(server) == 0
    assert_array_equal(client.add(a, A, 2), 3 * A)
    assert holds.shared_memory(server) > a.nbytes


@pytest.mark.parametrize("in_mid_call", [False, True], ids=["idle", "in mid-call"])
def test_a_restart_goes_unnoticed(in_mid_call):
    with (
        LocalServer(*FLAGS, devices="cpu") as first,
        connect(first, retry_seconds=raw.HANG_SECONDS) as client,
        ThreadPoolExecutor(1) as threads,
    ):
        a = check(client)
        if in_mid_call:
            freeze(first.status()["workers"][0]["pid"])  # It ends with its server.
            call = threads.submit(client.add, a, A)
            holds.wait_for_calls(first, 1)
        first.process.kill()
        first.process.wait()
        with LocalServer(
            f"--listen={first.address}", *FLAGS, socket=first.socket, devices="cpu"
        ) as second:
            if in_mid_call:
                assert_array_equal(call.result(), 2 * A)
            assert_array_equal(client.add(a, A, 2), 3 * A)
            assert holds.shared_memory(second) > a.nbytes


def test_a_busy_server_is_waited_for(server, client):
    with ThreadPoolExecutor(1) as threads:
        with holds.held_memory(server, 16 * MIB - 4096):
            with failing(StatusCode.RESOURCE_EXHAUSTED, "HOST_MEMORY_BUSY"):
                client.add(A, 1, timeout=1)
            call = threads.submit(client.add, A, 1)
        assert_array_equal(call.result(), A + 1)


def test_the_buffer_of_a_timed_out_call_is_not_used_again(server, client):
    client.add(A, 1)
    old = pool_files(client)
    assert len(old) == 1
    with ThreadPoolExecutor(1) as threads:
        with holds.paused_workers(server):
            with failing(StatusCode.DEADLINE_EXCEEDED):
                client.add(A, 2, timeout=0.5)
            holds.wait_for_calls(server, 0)
            assert holds.shared_memory(server) > 0, "the worker may still write there"
            call = threads.submit(client.add, A, 3)
            holds.wait_for_calls(server, 1)
        assert_array_equal(call.result(), A + 3)
    (new,) = pool_files(client)
    assert new not in old


def test_closing_cancels_a_call_and_frees_its_buffers(server, client):
    with ThreadPoolExecutor(1) as threads, holds.paused_workers(server):
        call = threads.submit(client.add, np.tile(A, (20, 1)), 1)
        wait_until(lambda: server.metric("linalgd_calls_in_flight") > 1, "several parts")
        client.close()
        assert isinstance(call.exception(raw.HANG_SECONDS), linalgd.RpcError | ValueError)
        holds.wait_for_calls(server, 0)
    with pytest.raises(ValueError, match="closed"):
        client.add(A, 1)


def test_calls_go_to_the_replica_that_owns_the_socket(server):
    with Server(devices="cpu") as plain, LocalServer(devices="cpu") as other:
        address = "ipv4:" + ",".join(each.address for each in (plain, other, server))
        for _ in range(6):
            with connect(server, address) as client:
                check(client)
                check(client)
                assert client.last_call.retries == 0
        for each in (plain, other):
            assert each.requests() == 0


def assert_wrong(address, path, words):
    with (
        linalgd.Client(address, local_socket=path, timeout=raw.HANG_SECONDS) as client,
        failing(StatusCode.FAILED_PRECONDITION, f"`local_socket` {path}: .*{words}"),
    ):
        client.det(np.eye(2))


def test_a_wrong_socket_is_explained(server):
    assert_wrong(server.address, server.socket.with_name("absent"), "No such file")
    with LocalServer(devices="cpu") as other:
        assert_wrong(server.address, other.socket, "belongs to another server")
    with Server(devices="cpu") as plain:
        assert_wrong(plain.address, server.socket, "without --local-socket")


def test_a_socket_that_speaks_something_else(server):
    path = server.socket.with_name("foreign")
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(path))
        listener.listen()

        def answer():
            with listener.accept()[0] as connection:
                connection.recv(256)
                connection.send(b"\xff\xff")

        threading.Thread(target=answer, daemon=True).start()
        assert_wrong(server.address, path, "not that of a linalgd server")


def assert_guarded(server, right, *wrongs):
    for wrong in wrongs:
        with connect(server, **wrong) as client, failing(StatusCode.UNAUTHENTICATED):
            check(client)
        assert holds.shared_memory(server) == 0
    with connect(server, **right) as client:
        check(client)
        assert holds.shared_memory(server) > 0


def test_the_socket_follows_tokens(tmp_path):
    (tmp_path / "tokens").write_text("caller-1\n")
    with LocalServer(f"--auth-token-file={tmp_path / 'tokens'}", devices="cpu") as server:
        assert_guarded(server, {"token": "caller-1"}, {}, {"token": "caller-2"})


def test_the_socket_follows_mutual_tls(tmp_path):
    pki = pytest.importorskip("deploy.harness.pki", reason="needs the source tree")
    ca = pki.Authority(tmp_path, "trusted")
    flags = ("--tls-cert", ca.server.cert, "--tls-key", ca.server.key, "--tls-client-ca", ca.cert)
    with LocalServer(*flags, devices="cpu") as server:
        right = {"tls_ca": ca.cert, "tls_cert": ca.client.cert, "tls_key": ca.client.key}
        assert_guarded(server, right, {"tls_ca": ca.cert})


INTERRUPTED_CALLER = """
import signal, sys, linalgd, numpy as np
signal.signal(signal.SIGINT, signal.default_int_handler)
is_local = sys.stdin.readline() == "True\\n"
client = linalgd.Client(sys.argv[1], local_socket=sys.argv[2] if is_local else None)
a = np.ones((1000, 500))
try:
    client.add(a, 1)
except KeyboardInterrupt:
    sys.stdin.readline()
    assert (client.add(a, 2) == 3).all()
    print("right")
"""


@pytest.mark.parametrize("is_local", [False, True], ids=["tcp", "shared memory"])
def test_ctrl_c_cancels_every_part(server, is_local):
    with start_script(INTERRUPTED_CALLER, server) as caller:
        with holds.paused_workers(server):
            os.write(caller.stdin.fileno(), f"{is_local}\n".encode())
            wait_until(lambda: server.metric("linalgd_calls_in_flight") > 1, "several parts")
            caller.send_signal(signal.SIGINT)
            holds.wait_for_calls(server, 0)
        assert caller.communicate(b"\n", raw.HANG_SECONDS)[0] == b"right\n"


FORKING_CALLER = """
import os, sys, linalgd, numpy as np
client = linalgd.Client(sys.argv[1], local_socket=sys.argv[2], timeout=60)
a = client.empty((500, 300))
a[...] = 1
result = client.add(a, 1)
assert not result.flags.owndata
(done, tell_done), (go, tell_go) = os.pipe(), os.pipe()
if os.fork() == 0:
    assert (a == 1).all()
    a[...] = 7
    client.close()
    os.write(tell_done, b"!")
    os.close(tell_go)
    os.read(go, 1)
    print("kept" if (result == 2).all() else "changed", flush=True)
    sys.stdin.read()
    os._exit(0)
os.close(tell_done)
assert os.read(done, 1)
del result
assert (a == 1).all() and (client.add(a, 2) == 3).all()
os._exit(0)
"""


def test_a_forked_child_neither_changes_nor_holds_its_parent_s_buffers(server):
    with start_script(FORKING_CALLER, server) as parent:
        assert parent.wait(raw.HANG_SECONDS) == 0
        assert parent.stdout.readline() == b"kept\n"
        holds.wait_until_unshared(server)  # The child lives until this block ends.
