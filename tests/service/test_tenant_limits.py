"""Each limit of a tenant refuses that tenant, and holds up no other."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support import holds, raw
from support.server import wait_until
from support.tenants import TenantServer, assert_served

KIB, MIB = 2**10, 2**20
TENANTS = {
    "two-calls": {"max_calls": 2},
    "small": {"host_memory": "8MiB"},
    "keeper": {"host_memory": "8MiB", "resident_memory": "6MiB"},
    "two-handles": {"max_handles": 2},
    "greedy": {"max_calls": 10**6, "host_memory": "1024GiB", "max_handles": 10**6},
    "free": {},
}
FLAGS = ("--host-memory=256MiB", holds.PATIENT)


@pytest.fixture
def server():
    with TenantServer(TENANTS, "--admission-wait=50ms", *FLAGS) as server:
        yield server


@pytest.fixture
def patient_server():
    """A call that waits for memory here does so until it gets it."""
    with TenantServer(TENANTS, "--admission-wait=10m", *FLAGS) as server:
        yield server


def ones(size):
    return np.ones(size // 8)


def summing(size):
    return raw.request("sum", a=ones(size), axis=0)


def assert_sum(reply, size):
    assert raw.to_array(reply.outputs["sum"]) == size // 8


def exhausted(reason, tenant, pushback="-1"):
    return raw.refused("RESOURCE_EXHAUSTED", reason, tenant, pushback=pushback)


def wait_for_waiters(server, count):
    depth = "linalgd_admission_queue_depth"
    wait_until(lambda: server.metric(depth) == count, f"{count} calls to wait for memory")


def test_max_calls(server):
    caller = server.caller("two-calls")
    with server.holding("two-calls", KIB):
        assert_served(caller)
        wait_until(lambda: server.of("two-calls", "calls_in_flight") == 1, "that call to end")
        with server.holding("two-calls", KIB):
            with exhausted("TOO_MANY_CALLS", "two-calls", pushback="20"):
                assert_served(caller)
            assert_served(server.caller("free"))
            assert_served(server.caller("stranger"))
        assert_served(caller)
    assert server.of("two-calls", "refusals_total", reason="too_many_calls") == 1
    assert server.metric("linalgd_refusals_total", reason="too_many_calls") == 1


def test_a_call_larger_than_the_tenants_memory(server):
    caller = server.caller("small")
    with exhausted("CALL_TOO_LARGE", "small"):
        caller.compute(summing(8 * MIB))
    with exhausted("CALL_TOO_LARGE", "small"):
        caller.stream(raw.header("sum", a=ones(8 * MIB), axis=0))
    assert_sum(caller.compute(summing(8 * MIB - 64 * KIB)), 8 * MIB - 64 * KIB)
    assert_sum(server.caller("free").compute(summing(8 * MIB)), 8 * MIB)


def test_calls_that_together_pass_the_tenants_memory(server):
    caller = server.caller("small")
    with server.holding("small", 6 * MIB):
        with exhausted("HOST_MEMORY_BUSY", "small", pushback="100"):
            caller.compute(summing(3 * MIB))
        assert_sum(caller.compute(summing(MIB)), MIB)
        assert_sum(server.caller("keeper").compute(summing(3 * MIB)), 3 * MIB)
    assert_sum(caller.compute(summing(3 * MIB)), 3 * MIB)
    assert server.of("small", "refusals_total", reason="host_memory_busy") == 1


def test_a_call_that_waits_for_its_tenants_memory_holds_up_no_other(patient_server):
    server = patient_server
    with server.holding("small", 6 * MIB):
        waiting = server.caller("small").start(summing(3 * MIB))
        wait_for_waiters(server, 1)
        for other in ("keeper", "free", "stranger"):
            assert_sum(server.caller(other).compute(summing(7 * MIB)), 7 * MIB)
        assert not waiting.done()
    assert_sum(waiting.result(), 3 * MIB)
    wait_for_waiters(server, 0)


def test_a_raised_limit_admits_a_call_that_waits(patient_server):
    server = patient_server
    with server.holding("small", 6 * MIB):
        waiting = server.caller("small").start(summing(3 * MIB))
        wait_for_waiters(server, 1)
        server.reload({"small": {"host_memory": "16MiB"}})
        assert_sum(waiting.result(), 3 * MIB)


def test_a_cancelled_call_gives_back_its_place_among_the_tenants(patient_server):
    server = patient_server
    server.reload({"small": {"host_memory": "8MiB", "max_calls": 2}})
    caller = server.caller("small")
    with server.holding("small", 6 * MIB):
        waiting = caller.start(summing(3 * MIB))
        wait_for_waiters(server, 1)
        with exhausted("TOO_MANY_CALLS", "small", pushback="20"):
            assert_served(caller)
        waiting.cancel()
        wait_for_waiters(server, 0)
        assert server.client("small").det(np.eye(2)) == 1


@pytest.mark.parametrize(("tenant", "fitting"), [("small", 2), ("keeper", 3)])
def test_resident_memory_which_is_half_by_default(server, tenant, fitting):
    caller, a = server.caller(tenant), ones(1700 * KIB)
    handles = [raw.upload(caller, a) for _ in range(fitting)]
    with exhausted("RESIDENT_MEMORY_FULL", tenant):
        raw.upload(caller, a)
    raw.upload(server.caller("free"), a)
    raw.release(caller, handles.pop())
    assert_array_equal(raw.download(caller, raw.upload(caller, a)), a)


def test_resident_tensors_count_against_the_tenants_memory(server):
    caller = server.caller("keeper")
    handle = raw.upload(caller, ones(5 * MIB))
    with exhausted("RESIDENT_MEMORY_FULL", "keeper"):
        caller.compute(summing(4 * MIB))
    assert_sum(caller.compute(summing(MIB)), MIB)
    raw.release(caller, handle)
    assert_sum(caller.compute(summing(4 * MIB)), 4 * MIB)


def test_max_handles(server):
    caller, a = server.caller("two-handles"), np.eye(2)
    raw.upload(caller, a)
    with exhausted("TOO_MANY_HANDLES", "two-handles"):
        caller.compute(raw.keeping(raw.request("lu_factor", a=a), outputs=["lu", "pivots"]))
    second = raw.upload(caller, a)
    with exhausted("TOO_MANY_HANDLES", "two-handles"):
        raw.upload(caller, a)
    for _ in range(3):
        raw.upload(server.caller("free"), a)
    raw.release(caller, second)
    assert_array_equal(raw.download(caller, raw.upload(caller, a)), a)


def test_an_expired_handle_no_longer_counts(server):
    caller = server.caller("two-handles")
    for _ in range(2):
        caller.compute(raw.keeping(raw.request("upload", a=np.eye(2)), ttl_seconds=0.05))
    wait_until(lambda: server.memory("two-handles") == 0, "the handles to expire")
    assert raw.upload(caller, np.eye(2)) != raw.upload(caller, np.eye(2))


def test_the_servers_limits_hold_for_a_tenant_with_higher_ones(server):
    with raw.refused("RESOURCE_EXHAUSTED", "CALL_TOO_LARGE", "--host-memory", pushback="-1"):
        server.caller("greedy").stream(raw.header("sum", a=np.empty(256 * MIB // 8), axis=0))


def test_each_caller_is_told_its_own_limits(server):
    def limits(name):
        told = server.client(name).server_info().limits
        return told.max_calls, told.host_memory_bytes, told.resident_memory_bytes, told.max_handles

    calls, host, resident, handles = limits("stranger")
    assert (host, resident) == (256 * MIB, 128 * MIB)
    assert limits("free") == limits("greedy") == (calls, host, resident, handles)
    assert limits("two-calls") == (2, host, resident, handles)
    assert limits("small") == (calls, 8 * MIB, 4 * MIB, handles)
    assert limits("keeper") == (calls, 8 * MIB, 6 * MIB, handles)
    assert limits("two-handles") == (calls, host, resident, 2)


@pytest.mark.parametrize("route", ["gRPC", "shared memory"])
@pytest.mark.parametrize("limit", [{"host_memory": "1MiB"}, {"max_calls": 1}], ids=str)
def test_the_client_cuts_a_large_batch_to_fit_its_tenant(server, rng, limit, route):
    server.reload({"tight": limit})
    settings = {"local_socket": server.socket} if route == "shared memory" else {}
    client = server.client("tight", **settings)
    a = rng.integers(0, 1000, (3000, 1024)).astype(float)
    assert_array_equal(client.sum(a, 1), a.sum(1))
    assert server.of("tight", "refusals_total", reason="call_too_large") == 0
    if "host_memory" in limit:
        assert client.last_call.parts > a.nbytes / MIB
