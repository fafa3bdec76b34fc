"""Calls that bring workers down."""

import json

import numpy as np
import pytest

import linalgd
from faults.rig import DEVICE_FAULTS, HOST_FAULTS, Rig, error_label, refusal
from support import processes
from support.clients import connect
from support.holds import PATIENT, wait_for_calls
from support.load import Load
from support.server import wait_until
from support.sharing import LocalServer

pytestmark = pytest.mark.alone

CONVICTED = ("INTERNAL", "CALL_FAULTS_WORKERS")


@pytest.mark.parametrize("kind", HOST_FAULTS)
def test_linalgctl_reports_the_answer_after_a_one_off_fault(kind):
    with Rig(devices="cpu") as rig:
        result = rig.ctl("fault", kind, "--once", check=True)
        assert "The right answer came from cpu on attempt 2" in result.stdout
        assert rig.faults() == {error_label(kind): 1}


@pytest.mark.parametrize("kind", HOST_FAULTS)
def test_a_call_that_faults_everywhere_costs_two_workers_and_the_rescuer(kind):
    with Rig(devices="cpu") as rig:
        result = rig.ctl("fault", kind)
        assert result.returncode != 0
        assert "Do not retry" in result.stderr
        assert rig.faults() == {error_label(kind): 3}
        labels = {"error": error_label(kind), "worker": "rescue"}
        assert rig.metric("linalgd_device_faults_total", **labels) == 1
        assert rig.settle()[0].restarts == 2
        assert rig.solve().attempts == 1


def test_a_device_fault_does_nothing_to_a_cpu():
    with Rig(devices="cpu") as rig:
        for kind in DEVICE_FAULTS:
            assert f"Nothing faulted: {kind} needs a GPU" in rig.ctl("fault", kind).stdout
        assert not rig.faults()


def test_injection_is_refused_without_its_flag():
    with Rig(devices="cpu", inject=False) as rig:
        before = rig.settle()
        for kind in DEVICE_FAULTS + HOST_FAULTS:
            refused = refusal(rig.inject, kind, once=True)
            assert refused[:2] == ("FAILED_PRECONDITION", "FAULT_INJECTION_DISABLED")
        result = rig.ctl("fault", "crash")
        assert result.returncode != 0
        assert "--allow-fault-injection" in result.stderr
        assert rig.workers() == before


@pytest.mark.parametrize("devices", ["cpu", "cuda"])
def test_a_stream_of_culprits_fails_no_good_call_and_quarantines_nothing(
    devices, folder, background
):
    def send_culprits():
        return [refusal(rig.inject, "crash", once=False)[:2] for _ in range(8)]

    folder.add_gpus()
    with Rig(folder.flag, "--cpu-threads=2", devices=devices) as rig:
        with Load(rig.address, callers=8) as load:
            load.wait_for_answers()
            for stream in [background(send_culprits) for _ in range(3)]:
                assert stream.result() == [CONVICTED] * 8
            load.wait_for_answers()
        load.assert_all_right()

        assert sum(worker.restarts for worker in rig.settle()) <= 2 * 24
        assert "device quarantined" not in rig.log()
        assert rig.metric("linalgd_cpu_rescues_total", cause="culprit") == 24
        # These calls are of the culprits' kind, and an injected fault starts no cool-down.
        rig.solve()
        assert rig.metric("linalgd_cpu_rescues_total", cause="cool_down") == 0


def crash_two_workers_under_a_call(rig, background):
    (worker,) = rig.settle()
    processes.freeze(worker.pid)
    processes.freeze(worker.standby_pid)
    call = background(rig.solve)
    for pid in (worker.pid, worker.standby_pid):
        rig.wait_for_held_call()
        crashes = rig.faults()["crash"]
        processes.crash(pid)
        wait_until(lambda n=crashes: rig.faults()["crash"] > n, "the crash to be noticed")
    return call.result()


def test_culprits_are_answered_by_the_cpu_and_then_their_kind_cools_down(folder, background):
    folder.add_gpus()
    with Rig(folder.flag, PATIENT, devices="cuda:0") as rig:
        assert rig.client.status().rescue_pid == 0
        for _ in range(3):
            answer = crash_two_workers_under_a_call(rig, background)
            assert (answer.attempts, answer.devices) == (3, ("cpu",))
        assert rig.client.status().rescue_pid in processes.children(rig.pid)

        answer = rig.solve()
        assert (answer.attempts, answer.devices) == (1, ("cpu",))
        assert rig.metric("linalgd_cpu_rescues_total", cause="cool_down") == 1
        assert rig.client.det(2 * np.eye(3)) == pytest.approx(8)
        assert rig.client.last_call.devices == ("cuda:0",)
        assert rig.settle()[0].restarts == 6


def test_job_timeout_ends_a_worker_that_holds_a_call():
    with Rig(PATIENT, "--job-timeout=1s", devices="cpu") as rig:
        (worker,) = rig.settle()
        processes.freeze(worker.pid)
        assert rig.solve().attempts == 2
        assert rig.faults() == {"overrun": 1}
        assert "--job-timeout" in rig.workers()[0].last_error


def test_a_call_that_cannot_meet_job_timeout_is_given_up():
    seconds_of_work = np.random.default_rng(0).standard_normal((1500, 1500))
    with Rig("--job-timeout=100ms", "--log-format=json", devices="cpu") as rig:
        with pytest.raises(linalgd.RpcError, match="--job-timeout") as caught:
            rig.client.eigvals(seconds_of_work)
        assert (caught.value.code.name, caught.value.reason) == CONVICTED
        assert rig.faults() == {"overrun": 3}
        records = map(json.loads, rig.log().splitlines())
        (name,) = {r["request_id"] for r in records if r["message"] == "worker fault"}
        assert name in caught.value.details


@pytest.mark.parametrize("route", ["messages", "shared memory"])
def test_a_call_that_is_cut_costs_two_workers_however_many_parts_it_has(route):
    seconds_of_work = np.random.default_rng(0).standard_normal((8, 1100, 1100))
    with LocalServer("--job-timeout=100ms", "--cpu-threads=1", devices="cpu") as server:
        socket = server.socket if route == "shared memory" else None
        with connect(server, local_socket=socket) as client:
            with pytest.raises(linalgd.RpcError) as caught:
                client.eigvals(seconds_of_work)
            assert (caught.value.code.name, caught.value.reason) == CONVICTED
            wait_for_calls(server, 0)
            assert server.requests(op="eigvals") > 2
            assert sum(worker.restarts for worker in client.status().workers) <= 2
