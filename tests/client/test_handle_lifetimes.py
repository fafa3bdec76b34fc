"""When handles end, and that nothing stays on the server by mistake."""

import asyncio
import gc
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from grpc import StatusCode
from numpy.testing import assert_array_equal

import linalgd
from support import holds, raw
from support.clients import failing, start_script
from support.processes import freeze, thaw
from support.relay import abort, relayed
from support.residents import kept, not_found, wait_until_kept
from support.server import Server, wait_until
from support.sharing import LocalServer

pytestmark = pytest.mark.alone

MIB = 2**20
A = np.diag([2.0, 4.0])


@pytest.fixture(scope="module")
def own_server():
    flags = ("--host-memory=128MiB", "--resident-memory=16MiB", holds.PATIENT)
    with LocalServer(*flags) as server:
        yield server


@pytest.fixture
def server(own_server):
    """Every test leaves it empty."""
    yield own_server
    wait_until_kept(own_server, 0)
    assert own_server.metric("linalgd_resident_bytes") == 0


@pytest.fixture
def client(server):
    with linalgd.Client(server.address, timeout=raw.HANG_SECONDS) as client:
        yield client


def test_release_ends_every_view_and_may_be_repeated(server, client):
    h = client.upload(np.ones(MIB // 8))
    view = h.reshape(2, -1)
    status = client.status()
    assert (status.resident_tensors, status.resident_bytes) == (1, MIB)
    client.release(view)
    assert kept(server) == 0
    client.release(view)
    client.release(h)
    for use in (lambda: client.download(h), lambda: client.sum(view, 0)):
        with not_found("HANDLE_RELEASED"):
            use()


def test_a_block_releases(server, client):
    with client.upload(A) as h:
        assert client.det(h) == 8
    assert kept(server) == 0
    with not_found("HANDLE_RELEASED"):
        client.det(h)


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.usefixtures("no_collector")
def test_a_tensor_lives_until_its_last_view_is_dropped(server, client):
    view = client.upload(A).reshape(4)
    client.inv(view.reshape(2, 2), keep=True)
    wait_until_kept(server, 1)
    assert_array_equal(client.download(view), A.ravel())
    del view
    wait_until_kept(server, 0)


@pytest.mark.usefixtures("no_collector")
def test_a_pipeline_holds_on_to_nothing(server, client):
    with client.pipeline() as p:
        wanted = p.inv(p.inv(client.upload(A), keep=True), keep=True)
    wait_until_kept(server, 1)
    assert_array_equal(client.download(wanted.handle), A)
    del wanted
    wait_until_kept(server, 0)


def test_threads_and_the_collector_drop_handles(server, client):
    def work(seed):
        for _ in range(25):
            cycle = [client.upload([seed])]
            cycle.append(cycle)
            assert client.download(cycle[0]) == [seed]
            gc.collect(0)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    gc.collect()
    wait_until_kept(server, 0)


def test_dropping_waits_for_nothing_and_is_batched(server):
    with relayed(server) as relay:
        handles = [relay.client.upload(A) for _ in range(450)]
        freeze(server.pid)
        try:
            handles.pop()
            wait_until(lambda: relay.releases, "the first release")
            handles.clear()
        finally:
            thaw(server.pid)
        wait_until_kept(server, 0)
    assert [len(request.handles) for request in relay.releases] == [1, 200, 200, 49]


def test_closing_releases(server, client):
    with linalgd.Client(server.address) as other:
        h, pair = other.upload(A), other.qr(A, keep=True)
        assert kept(server) == 1 + len(pair)
    assert kept(server) == 0
    with not_found("HANDLE_RELEASED"):
        client.det(h)
    with pytest.raises(ValueError, match="closed"):
        other.upload(A)


def test_a_handle_outlives_a_client_that_is_only_dropped(server, client):
    before = set(threading.enumerate())
    h = linalgd.Client(server.address).upload(A)
    (releaser,) = (t for t in set(threading.enumerate()) - before if t.name == "linalgd-release")
    gc.collect()
    assert client.det(h) == 8
    del h
    wait_until_kept(server, 0)
    wait_until(lambda: not releaser.is_alive(), "its thread to end")


FORGETFUL = """
import sys, linalgd
handle = linalgd.Client(sys.argv[1]).upload([1])
print(flush=True)
sys.stdin.read()
"""


def test_the_end_of_a_process_releases(server):
    with start_script(FORGETFUL, server) as process:
        process.stdout.readline()
        assert kept(server) == 1
    assert (process.returncode, kept(server)) == (0, 0)


def test_a_silent_server_does_not_keep_a_process_from_ending():
    with LocalServer(holds.PATIENT, devices="cpu") as server:
        process = start_script(FORGETFUL, server)
        process.stdout.readline()
        freeze(server.pid)
        try:
            process.communicate(timeout=raw.HANG_SECONDS)
        finally:
            thaw(server.pid)
    assert process.returncode == 0


def test_an_unused_handle_expires_and_use_renews_one(server, client):
    used, idle = client.upload(A, ttl=3), client.inv(A, keep=True, ttl=3)
    with client.pipeline(ttl=3) as p:
        step = p.inv(A, keep=True)
    start = time.monotonic()
    wait_until(lambda: client.det(used) == 8 and kept(server) == 1, "the others to expire")
    while time.monotonic() < start + 3.5:
        assert client.det(used) == 8
        time.sleep(0.05)
    for h in (idle, step.handle):
        with not_found("HANDLE_EXPIRED"):
            client.download(h)
        client.release(h)


def test_a_restart_has_its_own_reason(tmp_path):
    address = f"unix:{tmp_path}/s"
    with linalgd.Client(address, retry_seconds=60) as client:
        with Server("--listen", address, devices="cpu"):
            old = client.upload(A)
        with Server("--listen", address, devices="cpu"):
            with not_found("SERVER_RESTARTED"):
                client.det(old)
            client.release(old)
            with client.upload(A) as new:
                assert client.det(new) == 8


def test_a_full_server_refuses_to_keep_evicts_nothing_and_still_computes(server, client, rng):
    def refusals():
        return server.metric("linalgd_refusals_total", reason="resident_memory_full")

    arrays = rng.standard_normal((4, 4 * MIB // 8))
    handles, before = [client.upload(a) for a in arrays], refusals()
    assert server.metric("linalgd_resident_bytes") == server.metric("linalgd_resident_budget_bytes")
    for keep in (
        lambda: client.upload(A),
        lambda: client.upload(np.ones(12 * MIB // 8)),
        lambda: client.add(handles[0], 1, keep=True),
    ):
        with failing(StatusCode.RESOURCE_EXHAUSTED, "--resident-memory") as caught:
            keep()
        assert caught.value.reason == "RESIDENT_MEMORY_FULL"
    assert refusals() == before + 3

    assert_array_equal(client.add(np.ones(4 * MIB), 1), np.full(4 * MIB, 2))
    with client.pipeline() as p:
        total = p.fetch(p.add(p.add(handles[0], handles[1]), handles[2]))
    assert_array_equal(total.array, arrays[0] + arrays[1] + arrays[2])
    assert_array_equal([client.download(h) for h in handles], arrays)


def test_the_room_of_a_dropped_handle_is_there_for_the_next_call(client):
    for value in range(20):
        assert client.sum(client.upload(np.full(9 * MIB // 8, value)), 0) == value * 9 * MIB // 8


@pytest.mark.parametrize("size", [4, 11 * MIB // 8], ids=["one message", "stream"])
def test_a_retry_has_the_same_key_and_leaks_nothing(server, size):
    with relayed(server) as relay:
        relay.mishaps = [abort(StatusCode.UNAVAILABLE, "WORKERS_LOST")] * 2
        h = relay.client.add(np.ones(size), 1, keep=True)
        assert (relay.client.last_call.retries, kept(server)) == (2, 1)
        assert (len(relay.keys), len(set(relay.keys))) == (3, 1)
        assert relay.client.sum(h, 0) == 2 * size
        relay.client.upload(A)
        assert relay.keys[-1] not in ("", relay.keys[0])


@pytest.mark.parametrize(
    "mishap",
    [abort(StatusCode.INTERNAL, "INTERNAL"), lambda reply, context: reply.outputs.clear()],
    ids=["error", "malformed reply"],
)
def test_a_call_that_fails_releases_by_key(server, mishap):
    with relayed(server) as relay:
        relay.mishaps = [mishap]
        with failing(StatusCode.INTERNAL):
            relay.client.inv(A, keep=True)
        wait_until_kept(server, 0)
        assert [list(request.keys) for request in relay.releases] == [relay.keys]


def test_a_call_that_times_out_or_is_cancelled_releases_by_key(server):
    async def cancel(address):
        async with linalgd.AsyncClient(address) as client:
            task = asyncio.create_task(client.inv(A, keep=True))
            await asyncio.to_thread(wait_until_kept, server, 1)
            task.cancel()
            await asyncio.to_thread(wait_until_kept, server, 0)

    ended = threading.Event()
    with relayed(server) as relay:
        relay.mishaps = [lambda reply, context: ended.wait(raw.HANG_SECONDS)] * 2
        try:
            asyncio.run(cancel(relay.address))
            with failing(StatusCode.DEADLINE_EXCEEDED):
                relay.client.inv(A, keep=True, timeout=2)
            wait_until(lambda: len(relay.releases) == 2, "the second release")
            wait_until_kept(server, 0)
        finally:
            ended.set()
    assert [key for request in relay.releases for key in request.keys] == relay.keys


def test_a_pipeline_that_times_out_keeps_nothing(server, client):
    with (
        holds.paused_workers(server),
        failing(StatusCode.DEADLINE_EXCEEDED),
        client.pipeline(timeout=0.3) as p,
    ):
        p.inv(A, keep=True)
    assert client.det(A) == 8
    assert kept(server) == 0


def test_the_client_for_asyncio(server):
    async def scenario():
        async with linalgd.AsyncClient(server.address, timeout=raw.HANG_SECONDS) as client:
            async with await client.upload(A) as h:
                lu, pivots = await client.lu_factor(h, keep=True, ttl=60)
                assert_array_equal(await client.download(h), A)
            assert kept(server) == 2
            solved = await asyncio.gather(*(client.lu_solve(lu, pivots, [i, 0]) for i in (2, 4)))
            assert_array_equal(solved, [[1, 0], [2, 0]])
            await client.release(lu)
            assert kept(server) == 1
            with not_found("HANDLE_RELEASED"):
                await client.det(lu)
        assert kept(server) == 0

    asyncio.run(scenario())
