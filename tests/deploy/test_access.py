"""Who is refused: on every RPC but health, whoever lacks a token or a certificate."""

import json
from dataclasses import replace

import pytest
from grpc import StatusCode

from deploy.harness.rpc import (
    CHECK,
    METHODS,
    REFLECTION,
    SERVING,
    WATCH,
    Caller,
    Outcome,
    method_path,
)
from deploy.harness.secured import ADMIN_TOKEN, SECOND_TOKEN, TOKEN, SecuredServer, bearer
from deploy.harness.tools import run, tool
from support.server import Server, wait_until

pytestmark = pytest.mark.alone

GUARDED = METHODS + REFLECTION
# In an order that leaves the device in service.
OPERATORS_ONLY = [method_path(name) for name in ("InjectFault", "DrainDevice", "ResumeDevice")]
FOR_CALLERS = [method for method in GUARDED if method not in OPERATORS_ONLY]

WITH_TOKENS = ["tokens+admin", "tls+tokens+admin", "mtls+tokens+admin"]
WITH_CERTIFICATES = ["mtls+admin", "mtls+tokens+admin"]
ALL = sorted({*WITH_TOKENS, *WITH_CERTIFICATES})

BAD_AUTHORIZATIONS = {
    "missing": None,
    "wrong": bearer("caller-000000"),
    "empty": "Bearer",
    "cut short": bearer(TOKEN[:-1]),
    "repeated": bearer(TOKEN * 2),
    "in capitals": bearer(TOKEN.upper()),
    "a comment of the file": bearer("# Callers"),
    "without a scheme": TOKEN,
    "of another scheme": f"Basic {TOKEN}",
}


@pytest.fixture(scope="module")
def server(request, tmp_path_factory, authority):
    folder = tmp_path_factory.mktemp("secrets")
    flags = ("--allow-fault-injection", "--log-level=debug")
    with SecuredServer(folder, authority, request.param, *flags) as server:
        yield server


def on(locks):
    return pytest.mark.parametrize("server", locks, indirect=True)


def outcomes(server, caller, methods):
    """Also asserts that no worker was touched, whatever the server answered."""

    def workers():
        restarts = server.metric("linalgd_worker_restarts_total")
        return restarts, server.metric("linalgd_worker_state", state="ready")

    before = workers()
    with caller.channel(server.address) as channel:
        found = {method: caller.call_on(channel, method) for method in methods}
    assert workers() == before
    return found


def unauthenticated():
    """An interceptor closes reflection, so its refusal has no reason."""
    return {
        method: Outcome(
            StatusCode.UNAUTHENTICATED, None if method in REFLECTION else "UNAUTHENTICATED", []
        )
        for method in GUARDED
    }


@on(["tokens+admin"])
def test_these_tests_know_every_method_that_is_served(server):
    def listed(*service):
        flags = ("-plaintext", "-H", f"authorization: {bearer(TOKEN)}")
        return run(tool("grpcurl"), *flags, server.address, "list", *service).stdout.split()

    known = [*GUARDED, CHECK, WATCH]
    assert set(listed()) == {method.split("/")[1] for method in known}
    served = {method for service in listed() for method in listed(service)}
    assert served == {method[1:].replace("/", ".") for method in known}


@on(WITH_TOKENS)
@pytest.mark.parametrize("kind", BAD_AUTHORIZATIONS)
def test_a_bad_token_is_refused_on_every_rpc(server, kind):
    caller = replace(server.caller, authorization=BAD_AUTHORIZATIONS[kind])
    counted = server.metric("linalgd_refusals_total", reason="unauthenticated")
    assert outcomes(server, caller, GUARDED) == unauthenticated()
    now = server.metric("linalgd_refusals_total", reason="unauthenticated")
    assert now - counted == len(METHODS) + len(REFLECTION)


@on(WITH_CERTIFICATES)
def test_no_token_makes_up_for_a_missing_certificate(server):
    caller = replace(server.caller, identity=None, authorization=bearer(ADMIN_TOKEN))
    assert outcomes(server, caller, GUARDED) == unauthenticated()


@on(WITH_CERTIFICATES)
@pytest.mark.parametrize("kind", ["of another authority", "not for clients"])
def test_a_wrong_certificate_is_refused_on_every_rpc(server, authority, other_authority, kind):
    identity = other_authority.client if kind == "of another authority" else authority.server
    caller = replace(server.caller, identity=identity, authorization=bearer(ADMIN_TOKEN))
    refused = Outcome(StatusCode.UNAVAILABLE, None, [])  # The handshake fails.
    assert outcomes(server, caller, GUARDED) == dict.fromkeys(GUARDED, refused)


@on(["tls+tokens+admin"])
def test_a_tls_port_takes_no_plaintext(server):
    caller = Caller(authorization=bearer(ADMIN_TOKEN))
    refused = Outcome(StatusCode.UNAVAILABLE, None, [])
    assert outcomes(server, caller, GUARDED) == dict.fromkeys(GUARDED, refused)


@on(ALL)
def test_health_is_open_to_all(server):
    stranger = Caller(ca=server.caller.ca)
    assert stranger.health(server.address) == SERVING
    assert stranger.health(server.address, "liveness") == SERVING
    with stranger.channel(server.address) as channel:
        assert next(stranger.start(channel, WATCH)) == SERVING


@on(ALL)
def test_a_caller_is_served_but_is_no_operator(server):
    for method, outcome in outcomes(server, server.caller, FOR_CALLERS).items():
        assert outcome.code is StatusCode.OK, method
        assert outcome.replies, method
    denied = Outcome(StatusCode.PERMISSION_DENIED, "NOT_AN_OPERATOR", [])
    assert outcomes(server, server.caller, OPERATORS_ONLY) == dict.fromkeys(OPERATORS_ONLY, denied)


@on(ALL)
def test_an_operator_is_served_on_every_rpc(server):
    operator = replace(server.caller, authorization=bearer(ADMIN_TOKEN))
    restarts = server.metric("linalgd_worker_restarts_total")
    for method in FOR_CALLERS + OPERATORS_ONLY:
        assert operator.call(server.address, method).code is StatusCode.OK, method
    server.wait_ready()
    assert server.metric("linalgd_worker_restarts_total") == restarts + 1


@on(["tokens+admin"])
def test_any_line_of_the_file_is_a_token_and_the_scheme_has_no_case(server):
    assert Caller(authorization=f"bEARER {SECOND_TOKEN}").is_served(server.address)


@on(["tokens+admin"])
def test_no_token_reaches_the_log_or_the_metrics(server):
    offered = "mistyped-3c9e07"
    assert not Caller(authorization=bearer(offered)).is_served(server.address)
    assert server.caller.is_served(server.address)
    wait_until(lambda: "reason=UNAUTHENTICATED" in server.log(), "the refusal's line")
    published = server.log() + server.metrics_text()
    assert not [token for token in (offered, TOKEN, ADMIN_TOKEN) if token in published]


@pytest.mark.parametrize("locks", ["tokens", "mtls", "admin"])
def test_operators_rpcs_are_shut_once_anything_is_checked(tmp_path, authority, locks):
    with SecuredServer(tmp_path, authority, locks, "--allow-fault-injection") as server:
        assert server.caller.is_served(server.address)
        found = outcomes(server, server.caller, OPERATORS_ONLY)
    assert {outcome.reason for outcome in found.values()} == {"NOT_AN_OPERATOR"}


def test_the_health_port_serves_nothing_else(tmp_path, authority):
    with SecuredServer(tmp_path, authority, "mtls+admin", "--health-listen=127.0.0.1:0") as server:
        operator = Caller(authorization=bearer(ADMIN_TOKEN))
        assert operator.health(server.health_address) == SERVING
        for method in GUARDED:
            assert operator.call(server.health_address, method).code is StatusCode.UNIMPLEMENTED


@pytest.mark.parametrize(
    ("host", "locks", "warns"),
    [
        ("127.0.0.1", "admin", False),
        ("0.0.0.0", "admin", True),
        ("0.0.0.0", "tokens", False),
        ("0.0.0.0", "tls", False),
        ("0.0.0.0", None, True),
    ],
)
def test_an_open_port_beyond_loopback_is_warned_of(tmp_path, authority, host, locks, warns):
    flags = (f"--listen={host}:0", "--log-format=json")
    if locks:
        server = SecuredServer(tmp_path, authority, locks, *flags, wait=False)
    else:
        server = Server(*flags, devices="cpu", wait=False)
    server.stop()
    lines = [json.loads(line) for line in server.log().splitlines()]
    levels = [line["level"] for line in lines if "beyond loopback" in line["message"]]
    assert levels == ["warning"] * warns
