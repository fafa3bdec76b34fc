"""A named tenant's handles and keys are its own. Those of unnamed callers serve anyone."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support import holds, raw
from support.tenants import TenantServer, token

A = np.diag([2.0, 4.0])
TENANTS = {"red": {"tokens": [token("red"), token("red-next")]}, "blue": {}}
APART = pytest.mark.parametrize(
    ("owner", "other"), [("red", "blue"), ("red", "stranger"), ("red", "operator")]
)
TOGETHER = pytest.mark.parametrize(
    ("owner", "other"), [("red", "red-next"), ("stranger", "passer-by")]
)


@pytest.fixture(scope="module")
def server():
    with TenantServer(TENANTS, holds.PATIENT) as server:
        yield server


@pytest.fixture
def key(request):
    return request.node.name[-60:]


def gone(reason):
    return raw.refused("NOT_FOUND", reason)


def keep(caller, key):
    return caller.compute(raw.keeping(raw.request("upload", a=A), key=key)).outputs["a"].handle


@APART
def test_anothers_handle_is_unknown(server, owner, other):
    owner, other = server.caller(owner), server.caller(other)
    handle = raw.upload(owner, A)
    use = raw.request("inv", a={"handle": handle})
    for attempt in (
        lambda: raw.download(other, handle),
        lambda: other.compute(use),
        lambda: other.stream(raw.header("inv", a={"handle": handle})),
        lambda: other.compute(raw.pipeline(use)),
    ):
        with gone("UNKNOWN_HANDLE"):
            attempt()
    assert_array_equal(raw.to_array(owner.compute(use).outputs["inverse"]), np.linalg.inv(A))


@APART
def test_another_cannot_release_a_handle(server, owner, other):
    handle = raw.upload(server.caller(owner), A)
    raw.release(server.caller(other), handle)
    assert_array_equal(raw.download(server.caller(owner), handle), A)


def test_another_is_not_told_how_a_handle_ended(server):
    handle = raw.upload(server.caller("red"), np.eye(2))
    raw.release(server.caller("red"), handle)
    for name, reason in (("red", "HANDLE_RELEASED"), ("blue", "UNKNOWN_HANDLE")):
        with raw.refused("NOT_FOUND", reason):
            raw.download(server.caller(name), handle)


def test_an_unnamed_callers_handle_still_serves_once_it_has_a_name(server):
    handle = raw.upload(server.caller("stranger"), A)
    assert_array_equal(raw.download(server.caller("red"), handle), A)


@APART
def test_the_same_key_of_another_is_another_key(server, owner, other, key):
    owner, other = server.caller(owner), server.caller(other)
    ours, theirs = keep(owner, key), keep(other, key)
    assert_array_equal(raw.download(owner, ours), A)
    raw.release(other, keys=[key])
    with gone("HANDLE_RELEASED"):
        raw.download(other, theirs)
    assert_array_equal(raw.download(owner, ours), A)
    assert_array_equal(raw.download(owner, keep(owner, key)), A)


def test_anothers_release_of_a_key_does_not_end_a_running_call(server, key):
    red = server.caller("red")
    with holds.paused_workers(server):
        call = red.start(raw.keeping(raw.request("inv", a=A), outputs=["inverse"], key=key))
        holds.wait_for_calls(server, 1)
        raw.release(server.caller("blue"), keys=[key])
    handle = call.result().outputs["inverse"].handle
    assert_array_equal(raw.download(red, handle), np.linalg.inv(A))


@TOGETHER
def test_the_callers_of_one_tenant_share_handles_and_keys(server, owner, other, key):
    owner, other = server.caller(owner), server.caller(other)
    handles = raw.upload(owner, A), keep(owner, key)
    assert_array_equal(raw.download(other, handles[0]), A)
    raw.release(other, handles[0], keys=[key])
    for handle in handles:
        with gone("HANDLE_RELEASED"):
            raw.download(owner, handle)


def test_what_the_clients_calls_and_pipelines_keep_is_its_tenants(server):
    red, blue = server.client("red"), server.caller("blue")
    with red.pipeline() as p:
        step = p.inv(A, keep=True)
    for handle in (red.inv(A, keep=True), step.handle):
        with gone("UNKNOWN_HANDLE"):
            raw.download(blue, handle.id)
        assert_array_equal(red.download(handle), np.linalg.inv(A))
