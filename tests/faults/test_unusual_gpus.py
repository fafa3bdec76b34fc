"""MIG slices, GPUs that allow one process, and GPUs that vanish. Shell scripts play them."""

import os
import signal
import subprocess

import pytest

from faults.programs import UUIDS, failing, run_linalgd
from faults.rig import Rig
from support import processes
from support.server import wait_until

pytestmark = pytest.mark.alone

SLICE = "MIG-22222222-cccc"


@pytest.mark.parametrize("name", [SLICE, SLICE.replace("MIG", "GPU")])
def test_a_mig_slice_is_chosen_drained_and_resumed_by_its_uuid(folder, name):
    folder.add_gpus(uuids=(UUIDS[0], SLICE))
    with Rig(folder.flag, devices=name) as rig:
        assert [(w.device, w.uuid) for w in rig.workers()] == [("cuda:1", SLICE)]
        rig.ctl("drain", name, check=True)
        assert rig.workers()[0].state == "draining"
        rig.ctl("resume", name, check=True)
        rig.settle()
        assert rig.solve().devices == ("cuda:1",)


def test_a_slice_that_cuda_does_not_show_is_refused_with_the_cure(folder):
    folder.add_gpus(uuids=(SLICE,))
    result = run_linalgd(folder.flag, "--devices=MIG-33333333-dddd")
    assert result.returncode == 1
    assert SLICE in result.stdout
    assert "CUDA_VISIBLE_DEVICES" in result.stdout


def test_a_gpu_that_allows_one_process_gets_no_standby_and_no_alert(folder):
    folder.add_gpus(exclusive=UUIDS[0])
    assert run_linalgd("--check", folder.flag).stdout.count("gets no standby") == 1
    with Rig(folder.flag, devices="auto") as rig:
        wait_until(lambda: rig.workers()[1].standby_pid, "the other GPU's standby")
        assert len(processes.children(rig.pid)) == 3
        assert [s.labels["device"] for s in rig.samples("linalgd_standby_ready")] == ["cuda:1"]


def test_a_server_whose_gpu_has_vanished_exits_so_that_it_is_restarted(folder):
    folder.add_gpus()
    with Rig(folder.flag, "--exit-after-outage=3s", devices="cuda:0") as rig:
        (worker,) = rig.settle()
        folder.write("cuda", failing("the GPU is not visible any more"))
        # The processes that have the GPU open keep it.
        os.kill(worker.pid, signal.SIGKILL)
        wait_until(lambda: "not visible" in rig.workers()[0].last_error, "a start to fail")
        assert rig.solve().devices == ("cuda:0",)

        os.kill(worker.standby_pid, signal.SIGKILL)
        assert rig.process.wait(30) == 1
        assert "no device has been ready for --exit-after-outage" in rig.log()


def test_a_drained_server_is_no_outage(folder):
    folder.add_gpus()
    with Rig(folder.flag, "--exit-after-outage=3s", devices="cuda:0") as rig:
        rig.ctl("drain", "cuda:0", check=True)
        with pytest.raises(subprocess.TimeoutExpired):
            rig.process.wait(4)
        assert rig.stop() == 0
