"""A long call holds up no other, whether it is wanted, abandoned or run again."""

import contextlib
import os
import signal

import grpc
import numpy as np
import pytest

import linalgd
from support import holds, processes, ratios, raw
from support.arrays import conditioned
from support.raw import request, to_array
from support.server import Server, wait_until

pytestmark = pytest.mark.alone

LANES = 2


def eigenproblem(order):
    return np.random.default_rng(order).standard_normal((order, order), np.float32)


@pytest.fixture(scope="module")
def endless():
    """Far longer than any of these tests, on any CPU."""
    return request("eig", a=eigenproblem(3900))


@contextlib.contextmanager
def serving(*flags):
    flags += ("--max-message-size=256MiB",)
    with (
        Server(f"--cpu-threads={LANES}", holds.PATIENT, *flags, devices="cpu") as server,
        raw.Caller(server.address) as caller,
    ):
        yield server, caller


def start_running(server, caller, message):
    worker = server.status()["workers"][0]["pid"]
    loaded = processes.private_bytes(worker) + message.ByteSize() // 2
    call = caller.start(message, 600)
    wait_until(lambda: processes.private_bytes(worker) > loaded, "the worker to load the matrix")
    return call


def abandon(server, caller, message):
    """Leaves a job on each lane for which nobody waits."""
    for _ in range(LANES):
        call = caller.start(message, 2)
        assert call.code() is grpc.StatusCode.DEADLINE_EXCEEDED
    holds.wait_for_calls(server, 0)


def solve_at_first_attempt(caller, rng, shape):
    a, b = conditioned(rng, shape), rng.standard_normal((*shape[:-1], 1))
    reply = caller.compute(request("solve", a=a, b=b))
    ratios.check_solve(a, to_array(reply.outputs["x"]), b)
    assert reply.execution.attempts == 1


def check_eigenvalues(a, reply):
    assert to_array(reply.outputs["eigenvalues"]).sum() == pytest.approx(np.trace(a), abs=0.5)
    assert reply.execution.attempts == 1


def jobs_that_ended(server):
    return server.metric("linalgd_jobs_total")


@pytest.mark.parametrize("flags", [(), ("--no-standby",)], ids=["standby", "no standby"])
def test_a_replay_after_a_kill_holds_up_no_small_call(endless, rng, flags):
    with serving(*flags) as (server, caller):
        large = start_running(server, caller, endless)
        os.kill(server.status()["workers"][0]["pid"], signal.SIGKILL)
        wait_until(lambda: server.metric("linalgd_replayed_requests_total") == 1, "the loss")
        wait_until(lambda: server.metric("linalgd_queue_depth") == 0, "the replay")
        solve_at_first_attempt(caller, rng, (2, 2))
        solve_at_first_attempt(caller, rng, (200, 200))
        assert not large.done()


def test_a_replay_after_an_overrun_holds_up_no_small_call(endless, rng):
    with serving("--job-timeout=4s") as (server, caller):
        large = start_running(server, caller, endless)
        wait_until(lambda: server.metric("linalgd_replayed_requests_total") == 1, "the overrun")
        wait_until(lambda: server.metric("linalgd_queue_depth") == 0, "the replay")
        solve_at_first_attempt(caller, rng, (2, 2))
        assert server.metric("linalgd_worker_restarts_total") == 1
        assert not large.done()


def test_long_calls_leave_a_lane_for_a_batch(endless, rng):
    with serving() as (server, caller):
        running = [start_running(server, caller, endless) for _ in range(LANES)]
        running.append(caller.start(endless))
        holds.wait_for_calls(server, LANES + 1)
        solve_at_first_attempt(caller, rng, (400, 32, 32))
        assert not any(call.done() for call in running)


def test_abandoned_jobs_cost_their_worker_only_once_they_block_a_call(endless, rng):
    with serving() as (server, caller):
        abandon(server, caller, endless)
        solve_at_first_attempt(caller, rng, (200, 200))
        assert jobs_that_ended(server) == 1
        assert server.metric("linalgd_worker_replacements_total") == 0

        a = eigenproblem(500)
        check_eigenvalues(a, caller.compute(request("eigvals", a=a)))
        assert server.metric("linalgd_worker_replacements_total") == 1
        assert server.metric("linalgd_device_faults_total") == 0
        assert server.metric("linalgd_worker_restarts_total") == 0
        holds.wait_until_idle(server)
        assert "abandoned jobs block a call" in server.log()


def test_an_abandoned_job_gives_up_memory_that_a_call_lacks(endless):
    a = np.ones(2**23)
    with serving("--host-memory=220MiB") as (server, caller):
        start_running(server, caller, endless).cancel()
        with linalgd.Client(server.address, timeout=raw.HANG_SECONDS) as client:
            assert client.sum(a, 0) == len(a)
        assert server.metric("linalgd_worker_replacements_total") == 1


def test_a_long_call_ends_at_its_first_attempt_beside_calls_that_keep_timing_out(endless):
    a = eigenproblem(1500)
    with serving() as (server, caller):
        wanted = start_running(server, caller, request("eigvals", a=a))
        for _ in range(100):
            assert caller.start(endless, 2).code() is grpc.StatusCode.DEADLINE_EXCEEDED
            if server.metric("linalgd_worker_replacements_total") > 0:
                break
        assert server.metric("linalgd_worker_replacements_total") == 1
        check_eigenvalues(a, wanted.result())
