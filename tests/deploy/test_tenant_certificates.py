"""Client certificates name tenants, and a token decides before them."""

import pytest
from grpc import StatusCode

from deploy.harness.rpc import Caller, method_path
from deploy.harness.secured import ADMIN_TOKEN, TENANT_TOKEN, TOKEN, SecuredServer, bearer
from support.server import wait_until
from support.tenants import REFUSED, file_text

COMPUTE = method_path("Compute")
TENANTS = {
    "by-common-name": {"certificates": ["billing"]},
    "by-dns": {"certificates": ["unused.example.com", "research.example.com"]},
    "by-uri": {"certificates": ["spiffe://example.com/web"]},
    "by-token": {"tokens": [TENANT_TOKEN]},
}


def load(server, tenants):
    server.volume.update({"tenants.yaml": file_text(tenants)})

    def names():
        return {sample.labels["tenant"] for sample in server.samples("linalgd_tenant_weight")}

    wait_until(lambda: names() >= set(tenants), "the tenants to be loaded")


def tenant_of(server, caller, channel=None):
    """Makes a call, which must be served, and returns the tenant that it counted for."""

    def counts():
        return {(s.labels["tenant"], s.value) for s in server.samples("linalgd_tenant_calls_total")}

    before = counts()
    outcome = caller.call_on(channel, COMPUTE) if channel else caller.call(server.address, COMPUTE)
    assert outcome.code is StatusCode.OK
    wait_until(lambda: counts() - before, "the call to be counted")
    ((tenant, _),) = counts() - before
    return tenant


@pytest.fixture(scope="module")
def server(tmp_path_factory, authority):
    with SecuredServer(tmp_path_factory.mktemp("secrets"), authority, "mtls+admin+tenants") as it:
        load(it, TENANTS)
        yield it


@pytest.fixture(scope="module")
def billing(authority):
    return authority.issue_client("billing")


@pytest.mark.parametrize(
    ("common_name", "other_names", "tenant"),
    [
        ("billing", None, "by-common-name"),
        ("pod-1", "DNS:other.example.com,DNS:research.example.com", "by-dns"),
        ("pod-2", "URI:spiffe://example.com/web", "by-uri"),
        ("billing-2", "DNS:a.research.example.com,DNS:research.example.com.org", "unnamed"),
        ("pod-3", "DNS:*.example.com", "unnamed"),
        ("by-token", None, "unnamed"),
    ],
)
def test_a_certificate_names_its_tenant(server, authority, common_name, other_names, tenant):
    identity = authority.issue_client(common_name, other_names)
    assert tenant_of(server, Caller(authority.cert, identity)) == tenant


def test_a_tenants_token_decides_before_the_certificate(server, authority, billing):
    assert tenant_of(server, Caller(authority.cert, billing, bearer(TENANT_TOKEN))) == "by-token"


def test_an_unknown_token_is_refused_whatever_the_certificate(server, authority, billing):
    outcome = Caller(authority.cert, billing, bearer("unknown")).call(server.address, COMPUTE)
    assert (outcome.code, outcome.reason) == (StatusCode.UNAUTHENTICATED, "UNAUTHENTICATED")


def test_a_token_does_not_stand_in_for_the_certificate(server, authority):
    assert not Caller(authority.cert, None, bearer(TENANT_TOKEN)).is_served(server.address)


def test_the_name_from_another_authority_is_nobody(server, authority, other_authority):
    identity = other_authority.issue_client("billing")
    assert not Caller(authority.cert, identity).is_served(server.address)


def test_with_a_token_file_a_named_certificate_needs_a_token_too(tmp_path, authority, billing):
    with SecuredServer(tmp_path, authority, "mtls+tokens+admin+tenants") as server:
        load(server, TENANTS)
        outcome = Caller(authority.cert, billing).call(server.address, COMPUTE)
        assert outcome.code is StatusCode.UNAUTHENTICATED
        for secret in (TOKEN, ADMIN_TOKEN):
            caller = Caller(authority.cert, billing, bearer(secret))
            assert tenant_of(server, caller) == "by-common-name"


def test_a_reload_renames_an_open_connection(tmp_path, authority, billing):
    caller = Caller(authority.cert, billing)
    with (
        SecuredServer(tmp_path, authority, "mtls+tenants") as server,
        caller.channel(server.address) as channel,
    ):
        assert tenant_of(server, caller, channel) == "unnamed"
        load(server, {"first": {"certificates": ["billing"]}})
        assert tenant_of(server, caller, channel) == "first"
        load(server, {"second": {"certificates": ["someone-else"]}})
        assert tenant_of(server, caller, channel) == "unnamed"

        twice = {name: {"certificates": ["billing"]} for name in ("third", "fourth")}
        server.volume.update({"tenants.yaml": file_text(twice)})
        wait_until(lambda: REFUSED in server.log(), "the warning")
        assert "tenants.yaml:3: " in server.log()
        assert tenant_of(server, caller, channel) == "unnamed"
