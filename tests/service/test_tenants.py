"""Tokens name tenants: who is let in, and what the metrics say of each.

tests/deploy/test_tenant_certificates.py has the same for certificates.
"""

import numpy as np
import pytest

from linalgd.v1 import admin_pb2
from support import holds, raw
from support.residents import kept
from support.server import Server, wait_until
from support.tenants import (
    Bearer,
    TenantServer,
    assert_served,
    file_text,
    token,
    unauthenticated,
)

MIB = 2**20
TENANTS = {
    "research": {"tokens": [token("research"), token("research-next")], "weight": 3},
    "web": {"max_calls": 7, "host_memory": "8MiB", "resident_memory": "3MiB", "max_handles": 5},
    "idle": {"weight": 0.25},
}
METHODS = ("Compute", "Release", "GetServerInfo", "GetStatus", "GetLocalTicket")


@pytest.fixture(scope="module")
def server():
    with TenantServer(TENANTS, holds.PATIENT) as server:
        yield server


def by_tenant(server, name):
    return {s.labels["tenant"]: s.value for s in server.samples(f"linalgd_tenant_{name}")}


def growth(server, name, before):
    now = by_tenant(server, name)
    return {tenant: now[tenant] - before[tenant] for tenant in now if now[tenant] != before[tenant]}


@pytest.mark.parametrize(
    ("holder", "tenant"),
    [
        ("research", "research"),
        ("research-next", "research"),
        ("web", "web"),
        ("stranger", "unnamed"),
        ("operator", "unnamed"),
    ],
)
def test_a_call_counts_for_the_tenant_of_its_token(server, holder, tenant):
    counts = ("calls_total", "wait_seconds_count")
    before = {name: by_tenant(server, name) for name in (*counts, "device_seconds_total")}
    caller = server.caller(holder)
    assert_served(caller)
    caller.stream(raw.header("inv", a=raw.tensor(np.eye(2))))
    for name in counts:
        wait_until(lambda name=name: growth(server, name, before[name]) == {tenant: 2}, name)
    assert set(growth(server, "device_seconds_total", before["device_seconds_total"])) == {tenant}


def test_one_connection_may_carry_the_calls_of_several_tenants(server):
    before = by_tenant(server, "calls_total")
    with raw.Caller(server.address) as caller:
        for name in ("web", "research", "web"):
            metadata = [("authorization", f"Bearer {token(name)}")]
            caller.compute(raw.request("inv", a=np.eye(2)), metadata=metadata)
        expected = {"web": 2, "research": 1}
        wait_until(lambda: growth(server, "calls_total", before) == expected, "the counts")
        with unauthenticated():
            assert_served(caller)


@pytest.mark.parametrize("secret", ["unknown", "web", token("web")[:-1], token("web") + "x"])
def test_an_unknown_token_is_refused(server, secret):
    with Bearer(server.address, secret) as caller:
        for method in METHODS:
            with unauthenticated():
                caller.compute_bytes(b"", method)
        with unauthenticated():
            caller.stream(raw.header("inv", a=raw.tensor(np.eye(2))))


def test_the_file_alone_shuts_out_callers_without_a_token(tmp_path):
    file = tmp_path / "tenants.yaml"
    file.write_text(file_text({"web": {}}))
    with (
        Server(devices="cpu", env={"LINALGD_TENANTS_FILE": str(file)}) as server,
        raw.Caller(server.address) as nobody,
        Bearer(server.address, token("web")) as web,
    ):
        for method in METHODS:
            with unauthenticated():
                nobody.compute_bytes(b"", method)
        assert server.health()
        assert_served(web)
        with raw.refused("PERMISSION_DENIED", "NOT_AN_OPERATOR"):
            web.stub.DrainDevice(admin_pb2.DrainDeviceRequest(device="cpu"), raw.HANG_SECONDS)


def test_a_tenant_is_no_operator(server):
    resume = admin_pb2.ResumeDeviceRequest(device="cpu")
    with raw.refused("PERMISSION_DENIED", "NOT_AN_OPERATOR"):
        server.caller("research").stub.ResumeDevice(resume, raw.HANG_SECONDS)
    server.caller("operator").stub.ResumeDevice(resume, raw.HANG_SECONDS)


def test_a_tenant_that_has_never_called_has_its_series_at_0(server):
    names = "calls_total device_seconds_total refusals_total wait_seconds_count calls_in_flight"
    assert [server.of("idle", name) for name in names.split()] == [0] * 5
    assert server.memory("idle") == server.memory("idle", "resident") == 0


def test_the_metrics_have_the_weights_and_the_limits_that_are_set(server):
    assert by_tenant(server, "weight").items() >= {"research": 3, "web": 1, "idle": 0.25}.items()
    limits = server.samples("linalgd_tenant_limit")
    assert {(s.labels["tenant"], s.labels["limit"]): s.value for s in limits} == {
        ("web", "max_calls"): 7,
        ("web", "host_memory"): 8 * MIB,
        ("web", "resident_memory"): 3 * MIB,
        ("web", "max_handles"): 5,
    }
    assert server.metric("linalgd_tenants_file_ok") == 1


def test_the_gauges_follow_a_tenants_calls_and_tensors(server):
    caller = server.caller("research")
    handle = raw.upload(caller, np.ones(MIB // 8))
    resident = server.memory("research", "resident")
    assert resident >= MIB
    wait_until(lambda: server.memory("research") == resident, "the upload to end")
    with server.holding("research", 2 * MIB):
        in_flight = by_tenant(server, "calls_in_flight")
        assert {tenant: calls for tenant, calls in in_flight.items() if calls} == {"research": 1}
        assert 2 * MIB <= server.memory("research") - resident < 3 * MIB
        assert server.memory("web") == server.memory("unnamed") == 0
    raw.release(caller, handle)
    wait_until(lambda: server.memory("research") == 0, "the tenant's memory to be given back")
    assert server.memory("research", "resident") == 0


def test_a_refusal_counts_for_its_tenant(server):
    def counts():
        names = ("web", "research", "unnamed")
        return np.array([server.of(n, "refusals_total", reason="invalid_argument") for n in names])

    before = counts()
    for holder in ("web", "web", "stranger"):
        with raw.invalid("square"):
            server.caller(holder).compute(raw.request("inv", a=np.ones((2, 3))))
    wait_until(lambda: list(counts() - before) == [2, 0, 1], "the refusals to be counted")


def test_the_tenants_device_time_adds_up_to_the_workers(server):
    message = raw.request("inv", a=np.tile(np.eye(64), (20, 1, 1)))
    with holds.paused_workers(server):
        calls = [server.caller(name).start(message) for name in ("research", "web", "stranger") * 2]
        holds.wait_for_calls(server, len(calls))
    for call in calls:
        call.result()
    holds.wait_until_idle(server)
    busy = server.metric("linalgd_device_busy_seconds_total")
    assert server.metric("linalgd_tenant_device_seconds_total") == pytest.approx(busy, rel=0.01)


def test_no_token_is_in_the_log_or_the_metrics(server):
    assert_served(server.caller("web"))
    with unauthenticated():
        assert_served(server.caller("nobody"))
    assert token("") not in server.log() + server.metrics_text()


def test_without_the_file_tokens_admit_and_name_nobody(tmp_path):
    (tmp_path / "tokens").write_text("first\nsecond\n")
    a, key = np.arange(4.0), "a-key-of-16-or-more"
    with (
        Server(f"--auth-token-file={tmp_path / 'tokens'}", devices="cpu") as server,
        Bearer(server.address, "first") as first,
        Bearer(server.address, "second") as second,
        Bearer(server.address, "third") as third,
    ):
        handle = raw.upload(first, a)
        first.compute(raw.keeping(raw.request("upload", a=a), key=key))
        assert list(raw.download(second, handle)) == list(a)
        with unauthenticated():
            raw.download(third, handle)
        assert kept(server) == 2
        raw.release(second, handle, keys=[key])
        assert kept(server) == 0
        assert set(by_tenant(server, "calls_total")) == {"unnamed"}
        assert not server.samples("linalgd_tenants_file_ok")
