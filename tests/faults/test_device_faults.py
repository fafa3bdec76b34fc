"""Faults under load, on the CPU and on a GPU. The GPU's half costs 9 faults and kills."""

import contextlib
import os
import signal

import numpy as np
import pytest

import linalgd
from faults.programs import run_linalgd
from faults.rig import DEVICE_FAULTS, HOST_FAULTS, Rig, error_label
from support import environment, raw
from support.load import Load, Systems
from support.raw import HANG_SECONDS, to_array
from support.server import wait_until

pytestmark = pytest.mark.alone

MIB = 1 << 20


def on_gpu(*values):
    return pytest.param("gpu", *values, marks=pytest.mark.gpu)


@pytest.fixture(scope="module")
def cpu_rig():
    with Rig("--cpu-threads=2", devices="cpu") as rig:
        yield rig


@pytest.fixture(scope="module")
def gpu_rig():
    with Rig() as rig:
        yield rig


@pytest.fixture
def rig(request, where):
    """The module's server on that processor. A test that fails shows what it logged meanwhile."""
    rig = request.getfixturevalue(f"{where}_rig")
    rig.settle()
    start = len(rig.log())
    yield rig
    print(rig.log()[start:])


@contextlib.contextmanager
def under_load(rig, **options):
    """Calls run before, in and after the block, and the device itself must answer each."""
    with Load(rig.address, **options) as load:
        load.wait_for_answers()
        yield load
        load.wait_for_answers()
    load.assert_all_right()
    assert {answer.devices for answer in load.answers} == {(rig.workers()[0].device,)}


@pytest.mark.parametrize(
    ("where", "kind"),
    [*(("cpu", kind) for kind in HOST_FAULTS), *map(on_gpu, DEVICE_FAULTS + HOST_FAULTS)],
)
def test_a_one_off_fault_loses_no_call(rig, kind):
    (before,), faults = rig.workers(), rig.faults()
    with under_load(rig):
        answer = rig.inject(kind, once=True)

    assert (answer.attempts, answer.devices) == (2, (before.device,))
    assert rig.faults() - faults == {error_label(kind): 1}
    (after,) = rig.settle()
    assert (after.pid, after.restarts) == (before.standby_pid, before.restarts + 1)
    assert after.last_error.startswith(error_label(kind))


@pytest.mark.parametrize("where", ["cpu", on_gpu()])
def test_a_kill_in_mid_kernel_loses_no_call(rig):
    # Much work on few bytes, so that the device is computing and not waiting for them.
    a = np.random.default_rng(0).standard_normal((8, 384, 384))
    expected = np.linalg.svd(a, compute_uv=False)
    request = raw.request("svdvals", a=a)
    rig.stub.Compute(request, timeout=HANG_SECONDS)  # The libraries load their kernels.
    (before,), faults = rig.workers(), rig.faults()
    calls = []

    def worker_is_full():
        # Enough for every lane, for the queue, and for those that are still on their way.
        while sum(not call.done() for call in calls) < 12:
            calls.append(rig.stub.Compute.future(request, timeout=HANG_SECONDS))
        # With two other callers, at least two of these are long calls.
        return rig.client.status().queued_calls >= 4

    with under_load(rig, callers=2):
        wait_until(worker_is_full, "long calls to queue", timeout=10)
        os.kill(before.pid, signal.SIGKILL)
        replies = [call.result() for call in calls]

    for reply in replies:
        error = abs(to_array(reply.outputs["s"]) - expected).max()
        assert error <= 30 * 384 * np.finfo(float).eps * expected.max()
        assert list(reply.execution.devices) == [before.device]
    assert max(reply.execution.attempts for reply in replies) == 2
    assert rig.faults() - faults == {"killed": 1}


@pytest.mark.parametrize(("where", "kind"), [("cpu", "crash"), on_gpu("illegal-address")])
def test_a_one_off_fault_leaves_the_other_worker_alone(where, kind):
    device = environment.device() if where == "gpu" else "cpu"
    with Rig(devices=f"{device},{device}") as rig:
        before = rig.settle()
        with under_load(rig):
            answer = rig.inject(kind, once=True)

        assert (answer.attempts, answer.devices) == (2, (device,))
        assert rig.faults() == {error_label(kind): 1}
        spared, struck = sorted(rig.settle(), key=lambda worker: worker.restarts)
        assert spared == before[spared.worker]
        assert struck.restarts == 1


@pytest.mark.parametrize("where", [on_gpu()])
def test_a_call_that_always_faults_the_gpu_is_answered_by_the_cpu(rig):
    faults = rig.faults()
    rescues = rig.metric("linalgd_cpu_rescues_total", cause="culprit")
    with under_load(rig):
        answer = rig.inject("illegal-address", once=False)

    assert (answer.attempts, answer.devices) == (3, ("cpu",))
    assert rig.faults() - faults == {"illegal_address": 2}
    assert rig.metric("linalgd_cpu_rescues_total", cause="culprit") == rescues + 1
    assert "device quarantined" not in rig.log()


@contextlib.contextmanager
def device_memory_taken(leave):
    torch = pytest.importorskip("torch", reason="PyTorch takes the device's memory")
    device = torch.device(environment.device())
    blocks = []
    try:
        for size in (1024 * MIB, 32 * MIB):
            with contextlib.suppress(torch.cuda.OutOfMemoryError):
                while torch.cuda.mem_get_info(device)[0] >= leave + size:
                    blocks.append(torch.empty(size, dtype=torch.uint8, device=device))
        yield
    finally:
        blocks.clear()
        torch.cuda.empty_cache()


@pytest.mark.parametrize("where", [on_gpu()])
def test_a_full_device_answers_or_refuses_and_nothing_restarts(rig):
    def outcome(systems):
        try:
            x = rig.client.solve(systems.a, systems.b)
        except linalgd.RpcError as error:
            return error.reason or str(error)
        report = rig.client.last_call
        assert (report.attempts, report.devices) == (1, (environment.device(),))
        return "right" if systems.solved_by(x) else "wrong"

    rng = np.random.default_rng(0)
    sizes = [(1, 4), (8192, 32), (1024, 64), (32, 512), (1, 2048)]
    batches = [Systems.random(rng, *size) for size in sizes]
    too_large = Systems.random(rng, 1, 8192)
    before, faults = rig.workers(), rig.faults()

    with device_memory_taken(leave=96 * MIB):
        outcomes = dict(zip(sizes, map(outcome, batches), strict=True))
        print(outcomes)
        assert outcome(too_large) == "DEVICE_OUT_OF_MEMORY"
    assert set(outcomes.values()) <= {"right", "DEVICE_OUT_OF_MEMORY"}
    assert outcomes[1, 4] == "right"
    assert outcome(too_large) == "right"
    assert (rig.workers(), rig.faults()) == (before, faults)


@pytest.mark.gpu
def test_check_passes_on_the_gpu():
    result = run_linalgd("--check", "--devices", environment.device())
    assert result.returncode == 0, result.stdout
    for part in ("driver: CUDA 1", "runtime: CUDA 13", "cuBLAS 1", "cuSOLVER 1", ", GPU-"):
        assert part in result.stdout
    assert f"\n{environment.device()}: " in result.stdout
    assert result.stdout.endswith("self-test passed\n")
