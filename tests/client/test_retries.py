"""What the client does when a call fails as a whole."""

import pickle
import re
import socket
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from grpc import StatusCode
from numpy.testing import assert_array_equal

import linalgd
from linalgd._rpc.retry import Backoff, RetrySeconds
from support import holds, raw
from support.clients import failing
from support.relay import abort, relayed
from support.server import Server, wait_until

pytestmark = pytest.mark.alone

MIB = 2**20
A = np.diag([2.0, 4.0])


@pytest.fixture(scope="module")
def server():
    flags = ("--host-memory=64MiB", "--admission-wait=0s", holds.PATIENT)
    with Server(*flags, devices="cpu") as server:
        yield server


@pytest.fixture
def client(server):
    with linalgd.Client(server.address, timeout=raw.HANG_SECONDS) as client:
        yield client
    holds.wait_until_idle(server)


@pytest.fixture
def relay(server):
    with relayed(server) as relay:
        yield relay


@pytest.mark.parametrize(
    "shape", [(4, 2), (12, MIB // 8), (1, 9 * MIB // 8)], ids=["small", "parts", "stream"]
)
def test_unavailable_is_retried_at_any_size(relay, rng, shape):
    a = rng.integers(99, size=(shape[0], 1, shape[1])).astype(float)
    relay.mishaps = [abort(StatusCode.UNAVAILABLE, "WORKERS_LOST")] * 2
    assert_array_equal(relay.client.sum(a, 1), a[:, 0])
    assert relay.client.last_call.retries == 2


@pytest.mark.parametrize(
    "shape", [(12, 1, MIB // 8), (2, 1, 6 * MIB // 8)], ids=["unary", "stream"]
)
def test_the_parts_of_a_call_and_their_retries_are_one_group(relay, shape):
    tokens = set()
    for _ in range(2):
        relay.groups.clear()
        relay.mishaps = [abort(StatusCode.UNAVAILABLE, "WORKERS_LOST")]
        relay.client.sum(np.ones(shape), 1)
        assert len(relay.groups) == relay.client.last_call.parts + 1 > 2
        (token,) = set(relay.groups)
        assert re.fullmatch("[0-9a-f]{32}", token)
        tokens.add(token)
    assert len(tokens) == 2
    relay.client.inv(A)
    assert relay.groups[-1] is None


@pytest.mark.parametrize(
    ("code", "reason"),
    [
        (StatusCode.INTERNAL, "CALL_FAULTS_WORKERS"),
        (StatusCode.UNAUTHENTICATED, "UNAUTHENTICATED"),
        (StatusCode.INVALID_ARGUMENT, "UNKNOWN_FIELD"),
        (StatusCode.RESOURCE_EXHAUSTED, "DEVICE_OUT_OF_MEMORY"),
    ],
)
def test_a_final_error_is_not_retried(relay, code, reason):
    relay.mishaps = [abort(code, reason)]
    with failing(code) as caught:
        relay.client.inv(A)
    for error in (caught.value, pickle.loads(pickle.dumps(caught.value))):
        assert (error.code, error.reason, error.details) == (code, reason, "staged")
        assert isinstance(error, ValueError) == (code is StatusCode.INVALID_ARGUMENT)


def test_a_final_error_in_one_part_fails_the_call(relay):
    relay.mishaps = [abort(StatusCode.INTERNAL, "INTERNAL")]
    with failing(StatusCode.INTERNAL, "staged"):
        relay.client.sum(np.ones((12, MIB // 8)), 1)


@pytest.mark.parametrize(
    "spoil",
    [
        lambda reply: reply.outputs.clear(),
        lambda reply: reply.outputs["inverse"].ClearField("data"),
        lambda reply: reply.outputs["inverse"].shape.append(1),
        lambda reply: setattr(reply, "failure_count", 1),
    ],
    ids=["no output", "no data", "wrong shape", "no info"],
)
def test_a_malformed_reply_is_never_returned(relay, spoil):
    relay.mishaps = [lambda reply, context: spoil(reply)]
    with failing(StatusCode.INTERNAL, "malformed reply"):
        relay.client.inv(A)


def test_a_busy_server_is_retried_until_it_has_room(server, client):
    def refusals():
        return server.metric("linalgd_refusals_total", reason="host_memory_busy")

    def add_up():
        return client.sum(np.ones(MIB // 4), 0), client.last_call.retries

    before = refusals()
    with ThreadPoolExecutor(1) as pool:
        with holds.held_memory(server, 63 * MIB):
            call = pool.submit(add_up)
            wait_until(lambda: refusals() >= before + 2, "two refusals")
        total, retries = call.result()
    assert (total, retries) == (MIB // 4, refusals() - before)


def test_retries_with_a_busy_server_end(server):
    with (
        linalgd.Client(server.address, busy_seconds=0.3) as client,
        holds.held_memory(server, 63 * MIB),
        failing(StatusCode.RESOURCE_EXHAUSTED, "HOST_MEMORY_BUSY"),
    ):
        client.sum(np.ones(MIB // 4), 0)


@pytest.mark.parametrize("shape", [(2, 2), (12, MIB // 8), (1, 9 * MIB // 8)], ids=str)
def test_timeout(server, client, shape):
    with holds.paused_workers(server), failing(StatusCode.DEADLINE_EXCEEDED):
        client.sum(np.ones(shape), 1, timeout=0.3)
    assert client.det(A) == 8


def test_the_client_s_timeout_is_the_default_for_its_calls(server):
    with linalgd.Client(server.address, timeout=0.3) as client:
        with holds.paused_workers(server), failing(StatusCode.DEADLINE_EXCEEDED):
            client.det(A)
        assert client.det(A, timeout=np.inf) == 8


def test_closing_cancels_the_calls_of_other_threads(server, client):
    with ThreadPoolExecutor(1) as pool, holds.paused_workers(server):
        call = pool.submit(client.det, A)
        holds.wait_for_calls(server, 1)
        client.close()
        with failing(StatusCode.CANCELLED):
            call.result()
    with pytest.raises(ValueError, match="closed"):
        client.det(A)


def test_an_address_where_nothing_listens_gets_one_plain_message(capfd):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{reserved.getsockname()[1]}"
        with linalgd.Client(address) as client, failing(StatusCode.UNAVAILABLE) as caught:
            client.det(A)
    assert caught.value.details.startswith(f"cannot reach a linalgd server at {address}: ")
    assert "Connection refused" in caught.value.details
    assert caught.value.details.count(address) == 1
    assert caught.value.__context__ is None
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("lower", ["--host-memory=1MiB", "--max-message-size=64KiB"])
def test_a_call_outlasts_a_restart_with_lower_limits(tmp_path, rng, lower):
    address = f"unix:{tmp_path}/s"
    a = rng.integers(99, size=(600, 1000)).astype(float)
    with linalgd.Client(address, retry_seconds=60) as client, ThreadPoolExecutor(1) as pool:
        with Server("--listen", address, devices="cpu"):
            assert client.det(A) == 8
        call = pool.submit(client.sum, a, 1)
        with Server("--listen", address, lower, devices="cpu"):
            assert_array_equal(call.result(), a.sum(1))


def test_a_server_without_a_device_says_so():
    with (
        Server(devices="cpu") as server,
        linalgd.Client(server.address, retry_seconds=1) as client,
    ):
        server.ctl("drain", "cpu", check=True)
        wait_until(lambda: not server.health(), "the server to be unhealthy")
        with failing(StatusCode.UNAVAILABLE, "NO_DEVICE.*cpu is draining"):
            client.det(A)
        status = client.status()
        assert (status.serving, status.workers[0].state) == (False, "draining")

        server.ctl("resume", "cpu", check=True)
        server.wait_ready()
        assert client.det(A) == 8


def test_calls_are_spread_over_replicas(server):
    with Server(devices="cpu") as other:
        replicas = (server, other)
        with linalgd.Client(f"ipv4:{server.address},{other.address}") as client:

            def each_has_answered():
                assert client.slogdet(A).sign == 1
                return all(one.metric("linalgd_requests_total", op="slogdet") for one in replicas)

            wait_until(each_has_answered, "each replica to answer")


def delays(error, deadline=None, has_answered=True):
    """Every wait of a call that always meets `error`, on a clock that only the waits advance."""
    backoff, waits = Backoff(RetrySeconds(unavailable=10, busy=50), deadline), []
    while (wait := backoff.delay(error, sum(waits), has_answered)) is not None:
        waits.append(wait)
    return waits


def test_waits_grow_and_keep_to_pushback_patience_and_deadline():
    gone = linalgd.RpcError(StatusCode.UNAVAILABLE, "")
    busy = linalgd.RpcError(StatusCode.RESOURCE_EXHAUSTED, "", "HOST_MEMORY_BUSY", 0.1)
    waits = delays(gone)
    assert waits[0] <= 0.02 < 0.5 <= waits[-1] <= 1
    assert 9 < sum(waits) <= 10
    assert 2 < sum(delays(gone, deadline=3)) < 3
    assert 0 < sum(delays(gone, has_answered=False)) <= 1
    assert min(delays(busy)) > 0.1
    assert 48 < sum(delays(busy)) <= 50
