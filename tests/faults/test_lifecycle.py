"""Quarantine, draining, and the end of the server."""

import functools
import os
import signal
import subprocess

import pytest

from faults.programs import UUIDS, failing
from faults.rig import Rig, refusal
from support import processes
from support.holds import PATIENT
from support.load import Load
from support.server import wait_until

pytestmark = pytest.mark.alone

NO_DEVICE = ("UNAVAILABLE", "NO_DEVICE")


def wait_for_quarantine(rig):
    wait_until(lambda: rig.workers()[0].state == "quarantined", "the quarantine")
    wait_until(lambda: not rig.health(), "NOT_SERVING")
    assert rig.metric("linalgd_worker_state", state="quarantined") == 1
    assert rig.metric("linalgd_worker_state") == 1


def assert_serves_again(rig):
    wait_until(rig.health, "SERVING", timeout=90)
    assert rig.solve().attempts == 1
    assert rig.settle()[0].next_retry_seconds is None


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: folder.write("cpu", failing("out of luck", 3)), "out of luck"),
        (lambda folder: folder.program("cpu").unlink(), "--worker-dir"),
    ],
    ids=["exits", "missing"],
)
def test_a_worker_that_cannot_start_is_quarantined_until_it_can(folder, spoil, cause):
    spoil(folder)
    with Rig(folder.flag, devices="cpu", wait=False) as rig:
        wait_for_quarantine(rig)
        assert refusal(rig.solve)[:2] == NO_DEVICE
        assert rig.health("liveness")
        (worker,) = rig.workers()
        assert worker.last_error.startswith("start_failed: ")
        assert cause in worker.last_error
        assert worker.restarts == 0
        assert set(rig.faults()) == {"start_failed"}

        folder.write("cpu")
        assert_serves_again(rig)


def test_a_call_that_waits_for_a_worker_is_refused_when_none_can_start(folder, background):
    with Rig(folder.flag, PATIENT, "--no-standby", devices="cpu") as rig:
        (worker,) = rig.settle()
        processes.freeze(worker.pid)
        call = background(refusal, rig.solve)
        rig.wait_for_held_call()
        folder.write("cpu", failing("out of luck"))
        os.kill(worker.pid, signal.SIGKILL)
        assert call.result()[:2] == NO_DEVICE
        wait_for_quarantine(rig)

        folder.write("cpu")
        assert_serves_again(rig)


def test_a_standby_that_cannot_start_does_not_stop_the_service(folder):
    with Rig(folder.flag, devices="cpu") as rig:
        (before,) = rig.settle()
        folder.write("cpu", failing("out of luck"))
        os.kill(before.standby_pid, signal.SIGKILL)
        wait_until(lambda: rig.faults()["start_failed"], "a standby to fail")
        assert rig.health()
        assert rig.solve().attempts == 1

        folder.write("cpu")
        (after,) = rig.settle()
        assert (after.pid, after.restarts) == (before.pid, 0)


def test_without_a_standby_there_is_one_process_and_it_is_replaced():
    with Rig("--no-standby", devices="cpu") as rig:
        assert rig.inject("crash", once=True).attempts == 2
        (worker,) = rig.settle()
        assert (worker.standby_pid, worker.restarts) == (0, 1)
        assert processes.children(rig.pid) == {worker.pid}


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM])
def test_workers_die_with_the_server(ending):
    with Rig(PATIENT, devices="cpu,cpu") as rig:
        processes.freeze(rig.settle()[0].pid)  # It cannot notice that its socket closes.
        workers = processes.children(rig.pid)
        assert len(workers) == 4
        rig.process.send_signal(ending)
        try:
            wait_until(lambda: not any(map(processes.is_alive, workers)), "the workers to die")
        finally:
            for pid in filter(processes.is_alive, workers):
                os.kill(pid, signal.SIGKILL)


def test_ctrl_c_lets_the_workers_finish_admitted_calls(monkeypatch, background):
    with monkeypatch.context() as patch:
        # As a shell would, give the server a process group of its own.
        in_own_group = functools.partial(subprocess.Popen, start_new_session=True)
        patch.setattr(subprocess, "Popen", in_own_group)
        rig = Rig(PATIENT, devices="cpu")
    with rig:
        (worker,) = rig.settle()
        processes.freeze(worker.pid)
        call = background(rig.solve)
        rig.wait_for_held_call()

        assert os.getpgid(rig.pid) == rig.pid
        os.killpg(rig.pid, signal.SIGINT)
        wait_until(lambda: not rig.health(), "NOT_SERVING")
        processes.thaw(worker.pid)
        assert call.result().attempts == 1
        assert rig.process.wait(60) == 0
    assert "worker fault" not in rig.log()


def test_a_drained_device_finishes_its_work_and_then_has_no_process(background):
    with Rig(PATIENT, devices="cpu") as rig:
        (worker,) = rig.settle()
        processes.freeze(worker.pid)
        call = background(rig.solve)
        rig.wait_for_held_call()

        rig.ctl("drain", "cpu", check=True)
        assert [(w.state, w.pid) for w in rig.workers()] == [("draining", worker.pid)]
        wait_until(lambda: not rig.health(), "NOT_SERVING")
        assert refusal(rig.solve)[:2] == NO_DEVICE
        processes.thaw(worker.pid)
        assert call.result().attempts == 1
        wait_until(lambda: not processes.children(rig.pid), "the processes to end")

        rig.ctl("resume", "cpu", check=True)
        assert_serves_again(rig)
        assert rig.workers()[0].restarts == 0
        assert not rig.faults()


def test_one_gpu_is_drained_and_resumed_under_load(folder):
    folder.add_gpus()
    with Rig(folder.flag, devices="cuda") as rig:
        with Load(rig.address) as load:
            load.wait_for_answers()
            rig.ctl("drain", UUIDS[0], check=True)
            wait_until(lambda: rig.workers()[0].pid == 0, "the drained worker to end")
            assert {rig.solve().devices for _ in range(10)} == {("cuda:1",)}
            assert rig.health()

            rig.ctl("resume", "cuda:0", check=True)
            wait_until(lambda: rig.solve().devices == ("cuda:0",), "cuda:0 to answer")
        load.assert_all_right()
        assert {answer.attempts for answer in load.answers} == {1}


@pytest.mark.parametrize("command", ["drain", "resume"])
def test_an_unknown_device_is_named(command):
    with Rig(devices="cpu") as rig:
        result = rig.ctl(command, "cuda:7")
        assert result.returncode != 0
        assert "cuda:7" in result.stderr
        assert rig.workers()[0].state == "ready"
