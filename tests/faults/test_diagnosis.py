"""What --check, start-up and `status` say about GPUs. Shell scripts play the GPUs."""

import pytest

from faults.programs import MODEL, UUIDS, failing, run_linalgd
from faults.rig import Rig
from support import environment, processes
from support.load import Load
from support.server import wait_until

pytestmark = pytest.mark.alone

NO_KERNELS = "no kernel image for this card. Build for it"
OLD_DRIVER = "the driver is too old. Upgrade it"
NO_LIBRARY = "worker: error while loading shared libraries: libcusolver.so.12: cannot open it"


@pytest.fixture(
    params=[
        (None, ["no CUDA support", "LINALGD_CUDA=on"]),
        (failing(OLD_DRIVER), [OLD_DRIVER]),
        (failing(NO_LIBRARY, 127), ["libcusolver.so.12", "LD_LIBRARY_PATH"]),
        ("exit 0", ["lists no GPU", "nvidia-smi"]),
    ],
    ids=["no CUDA build", "old driver", "missing library", "no card"],
)
def cause_and_cure(request, folder):
    """Leaves `folder` without a GPU, and gives the words that must explain it."""
    program, words = request.param
    if program:
        folder.write("cuda", program)
    return words


def assert_one_line_has(text, words):
    lines = [line for line in text.splitlines() if all(word in line for word in words)]
    assert len(lines) == 1, text


def test_check_lists_versions_devices_and_self_tests(folder):
    folder.add_gpus()
    result = run_linalgd("--check", folder.flag)
    assert result.returncode == 0, result.stdout
    for line in ("driver: CUDA 13.1", "runtime: CUDA 13.0", "cuBLAS 1.2.3, cuSOLVER 4.5.6"):
        assert line in result.stdout
    for index, uuid in enumerate(UUIDS):
        assert_one_line_has(result.stdout, [f"cuda:{index}: ", uuid])
    assert result.stdout.count("self-test passed") == 2


def test_check_names_a_broken_gpu_and_tests_the_other(folder):
    folder.add_gpus(broken={UUIDS[0]: NO_KERNELS})
    result = run_linalgd("--check", folder.flag)
    assert result.returncode == 1
    first, second = result.stdout.split("cuda:0: ")[1].split("cuda:1: ")
    assert_one_line_has(first, [MODEL, UUIDS[0]])
    assert_one_line_has(first, ["FAILED", NO_KERNELS])
    assert "self-test passed" in second


@pytest.mark.parametrize("mode", [["--check"], []], ids=["check", "start"])
def test_asking_for_a_gpu_fails_with_cause_and_cure(folder, cause_and_cure, mode):
    result = run_linalgd(*mode, folder.flag, "--devices=cuda")
    assert result.returncode == 1
    assert_one_line_has(result.stdout, cause_and_cure)


def test_auto_falls_back_to_the_cpu_and_says_why(folder, cause_and_cure):
    result = run_linalgd("--check", folder.flag)
    assert result.returncode == 0, result.stdout
    assert_one_line_has(result.stdout, cause_and_cure)
    assert result.stdout.count("self-test passed") == 1

    with Rig(folder.flag, devices="auto") as rig:
        assert rig.solve().devices == ("cpu",)
        assert_one_line_has(rig.log(), ["no GPU, so the CPU serves", *cause_and_cure])


def test_the_real_cuda_worker_explains_why_it_sees_no_gpu(monkeypatch):
    if not (environment.bin_dir() / "linalgd-cuda-worker").exists():
        pytest.skip("this build has no CUDA support")
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    result = run_linalgd("--check", "--devices=cuda")
    assert result.returncode == 1
    causes = ("no NVIDIA driver", "No GPU is visible", "a library is missing", "toolkit's stub")
    assert any(cause in result.stdout for cause in causes), result.stdout


def test_a_gpu_that_is_not_there_is_refused_with_those_that_are(folder):
    folder.add_gpus()
    result = run_linalgd(folder.flag, "--devices=cuda:2")
    assert result.returncode == 1
    assert_one_line_has(result.stdout, ["cuda:2", *UUIDS])


def test_status_describes_each_worker(folder):
    folder.add_gpus()
    with Rig(folder.flag, devices=f"{UUIDS[1]},cuda:0,cpu") as rig:
        rig.settle()
        workers = rig.status()["workers"]
        assert [(w["worker"], w["device"], w["uuid"]) for w in workers] == [
            (0, "cuda:1", UUIDS[1]),
            (1, "cuda:0", UUIDS[0]),
            (2, "cpu", ""),
        ]
        for w in workers:
            assert (w["state"], w["restarts"]) == ("ready", 0)
            assert (w["last_error"], w["next_retry_seconds"]) == ("", None)
        pids = {w[field] for w in workers for field in ("pid", "standby_pid")}
        assert len(pids) == 6
        assert pids == processes.children(rig.pid)
        assert_one_line_has(rig.ctl("status").stdout, ["cuda:1", "ready", UUIDS[1]])


def test_a_broken_gpu_does_not_stop_the_other_and_joins_it_when_mended(folder):
    folder.add_gpus(broken={UUIDS[0]: NO_KERNELS})
    with Rig(folder.flag, devices="auto", wait=False) as rig:
        with Load(rig.address) as load:
            wait_until(lambda: rig.workers()[0].state == "quarantined", "the quarantine")
            load.wait_for_answers()
        load.assert_all_right()
        assert {(a.attempts, a.devices) for a in load.answers} == {(1, ("cuda:1",))}
        wait_until(rig.health, "SERVING")

        broken, sound = rig.status()["workers"]
        assert (broken["state"], broken["uuid"]) == ("quarantined", UUIDS[0])
        assert NO_KERNELS in broken["last_error"]
        assert (sound["state"], sound["last_error"]) == ("ready", "")
        # There is no next retry during a retry.
        wait_until(lambda: rig.status()["workers"][0]["next_retry_seconds"], "a retry's time")
        wait_until(lambda: "worker 0: next retry in" in rig.ctl("status").stdout, "it in words")
        assert_one_line_has(rig.ctl("status").stdout, ["worker 0: last error", NO_KERNELS])
        assert_one_line_has(rig.log(), ["device quarantined", UUIDS[0], NO_KERNELS])

        folder.add_gpus()
        rig.settle()
        wait_until(lambda: rig.solve().devices == ("cuda:0",), "cuda:0 to answer")
