"""The tenants' file changes under a running server."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from support import holds, raw
from support.server import wait_until
from support.tenants import (
    LOADED,
    REFUSED,
    TenantServer,
    assert_served,
    file_text,
    token,
    unauthenticated,
)

MIB = 2**20
A = np.diag([2.0, 4.0])
TENANTS = {"red": {"max_handles": 2}, "blue": {}}


@pytest.fixture
def server():
    with TenantServer(TENANTS, holds.PATIENT) as server:
        yield server


def too_many_handles():
    return raw.refused("RESOURCE_EXHAUSTED", "TOO_MANY_HANDLES", pushback="-1")


def test_an_added_tenant_is_let_in(server):
    green = server.caller("green")
    with unauthenticated():
        assert_served(green)
    server.reload({**TENANTS, "green": {"weight": 2}})
    assert (server.of("green", "calls_total"), server.of("green", "weight")) == (0, 2)
    assert_served(green)


def test_a_tenant_keeps_its_handles_and_counts_when_its_token_changes(server):
    old, new = server.caller("red"), server.caller("red-next")
    handle = raw.upload(old, A)
    server.reload({"blue": {}, "red": {"tokens": [token("red-next")], "weight": 5}})
    with unauthenticated():
        raw.download(old, handle)
    assert (server.of("red", "calls_total"), server.of("red", "weight")) == (1, 5)
    assert not server.samples("linalgd_tenant_limit")
    assert_array_equal(raw.download(new, handle), A)


def test_handles_stay_with_the_name_when_tokens_change_hands(server):
    handle = raw.upload(server.caller("red"), A)
    server.reload({"red": {"tokens": [token("blue")]}, "blue": {"tokens": [token("red")]}})
    with raw.refused("NOT_FOUND", "UNKNOWN_HANDLE"):
        raw.download(server.caller("red"), handle)
    assert_array_equal(raw.download(server.caller("blue"), handle), A)


def test_a_changed_limit_counts_what_the_tenant_has_and_takes_nothing_away(server):
    red = server.caller("red")
    handles = [raw.upload(red, A) for _ in range(2)]
    server.reload({"red": {"max_handles": 3}})
    handles.append(raw.upload(red, A))
    with too_many_handles():
        raw.upload(red, A)

    server.reload({"red": {"max_handles": 1}})
    assert server.client("red").server_info().limits.max_handles == 1
    for handle in handles:
        with too_many_handles():
            raw.upload(red, A)
        assert_array_equal(raw.download(red, handle), A)
        raw.release(red, handle)
    assert_array_equal(raw.download(red, raw.upload(red, A)), A)


def test_a_new_limit_on_memory_counts_the_calls_under_way(server):
    with server.holding("blue", 6 * MIB) as held:
        server.reload({"blue": {"host_memory": "4MiB"}})
        with raw.refused("RESOURCE_EXHAUSTED", "HOST_MEMORY_BUSY", "blue", pushback="100"):
            assert_served(server.caller("blue"))
        assert not held.done()
    assert_served(server.caller("blue"))


def test_a_removed_tenant_finishes_its_call_and_is_then_shut_out(server):
    red = server.caller("red")
    with holds.paused_workers(server):
        call = red.start(raw.request("det", a=A))
        holds.wait_for_calls(server, 1)
        server.reload({"blue": {}})
        with unauthenticated():
            assert_served(red)
    assert raw.to_array(call.result().outputs["det"]) == 8
    assert_served(server.caller("blue"))
    holds.wait_until_idle(server)


def test_a_removed_tenants_handles_pass_to_nobody_and_wait_for_its_return(server):
    handle = raw.upload(server.caller("red"), A)
    server.reload({"green": {"tokens": [token("red")]}, "blue": {}})
    for holder in ("red", "blue", "stranger"):
        with raw.refused("NOT_FOUND", "UNKNOWN_HANDLE"):
            raw.download(server.caller(holder), handle)
    server.reload(TENANTS)
    assert server.memory("red", "resident") > 0
    assert_array_equal(raw.download(server.caller("red"), handle), A)


def test_a_file_may_name_no_tenant(server):
    server.rewrite("tenants: {}\n", until=LOADED)
    with unauthenticated():
        assert_served(server.caller("red"))
    assert_served(server.caller("stranger"))


@pytest.mark.parametrize(
    ("damage", "line"),
    [("    wieght: 2\n", 4), (f"  green: {{tokens: [{token('blue')}]}}\n", 4)],
    ids=["an unknown setting", "a token twice"],
)
def test_a_bad_file_leaves_the_last_good_one_until_it_is_mended(server, damage, line):
    red, next_ = server.caller("red"), server.caller("next")
    handle = raw.upload(red, A)
    changed = {"next": {}, "blue": {}}
    loads = server.log().count(LOADED)

    server.rewrite(file_text(changed) + damage, until=REFUSED)
    (warning,) = [each for each in server.log().splitlines() if REFUSED in each]
    assert f'why="{server.file}:{line}: ' in warning
    assert token("") not in server.log()
    wait_until(lambda: server.metric("linalgd_tenants_file_ok") == 0, "the gauge to fall")
    assert_array_equal(raw.download(red, handle), A)
    with unauthenticated():
        assert_served(next_)

    server.reload(changed)
    wait_until(lambda: server.metric("linalgd_tenants_file_ok") == 1, "the gauge to rise")
    assert_served(next_)
    assert server.log().count(LOADED) == loads + 1


@pytest.mark.parametrize("mishap", ["missing", "empty", "a folder"])
def test_a_file_that_is_lost_shuts_nobody_out_and_lets_nobody_in(server, mishap):
    server.file.unlink()
    if mishap == "empty":
        server.file.touch()
    elif mishap == "a folder":
        server.file.mkdir()
    wait_until(lambda: server.metric("linalgd_tenants_file_ok") == 0, "the gauge to fall")
    assert_served(server.caller("red"))
    with raw.Caller(server.address) as nobody, unauthenticated():
        assert_served(nobody)

    if mishap == "a folder":
        server.file.rmdir()
    server.file.write_text(file_text(TENANTS))
    wait_until(lambda: server.metric("linalgd_tenants_file_ok") == 1, "the gauge to rise")
    assert REFUSED in server.log()


def test_the_series_of_a_removed_tenant_go_once_it_holds_nothing():
    with TenantServer({"red": {}, "blue": {}}) as server:
        assert_served(server.caller("red"))
        server.reload({"blue": {}})
        wait_until(lambda: 'tenant="red"' not in server.metrics_text(), "its series to go")
