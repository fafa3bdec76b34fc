"""Device tensors when their worker or their GPU is lost. On a GPU this costs 7 faults."""

import os
import signal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from faults.rig import Rig, refusal
from linalgd.v1 import admin_pb2
from support import raw
from support.arrays import conditioned
from support.device_tensors import device_files, gpu_settings, large, wait_until_empty
from support.holds import PATIENT
from support.processes import freeze
from support.raw import HANG_SECONDS
from support.residents import not_found
from support.server import wait_until

pytestmark = pytest.mark.alone

# The host has no room for any of these tensors.
FLAGS = "--device-memory=64MiB", "--resident-memory=512KiB", PATIENT


@pytest.fixture(scope="module")
def module_rig():
    with Rig(*FLAGS, **gpu_settings()) as rig:
        yield rig


@pytest.fixture
def rig(module_rig):
    module_rig.settle()
    return module_rig


def faulting(kind, call, *, once):
    raw.keeping(call, on_device=True)
    return admin_pb2.InjectFaultRequest(kind=f"FAULT_KIND_{kind}", once=once, call=call)


def doubling(handle):
    return raw.request("add", a={"handle": handle.id}, b={"handle": handle.id})


def take(rig, reply, name):
    """The elements of a kept output, which is then released."""
    with raw.Caller(rig.address) as caller:
        elements = raw.download(caller, reply.outputs[name].handle)
        raw.release(caller, reply.outputs[name].handle)
    return elements


def test_they_outlive_a_kill_and_so_does_the_call_that_makes_one(rig, rng, background):
    client, a = rig.client, large(rng)
    h = client.upload(a, on_device=True)
    (worker,) = rig.workers()
    freeze(worker.pid)
    running = background(client.add, h, a, keep=True, on_device=True)
    rig.wait_for_held_call(whole=False)
    os.kill(worker.pid, signal.SIGKILL)
    assert_array_equal(client.download(running.result(HANG_SECONDS)), 2 * a)
    assert_array_equal(client.download(h), a)
    assert rig.workers()[0].restarts == worker.restarts + 1


@pytest.mark.parametrize(
    "kind",
    [
        "ILLEGAL_ADDRESS",  # It first tries to overwrite the operand.
        "CRASH",
        pytest.param("ILLEGAL_INSTRUCTION", marks=pytest.mark.gpu),
        pytest.param("ASSERT", marks=pytest.mark.gpu),
    ],
)
def test_a_fault_spoils_none(rig, rng, kind):
    a = large(rng) + 0.1
    with rig.client.upload(a, on_device=True) as h:
        reply = rig.stub.InjectFault(faulting(kind, doubling(h), once=True), HANG_SECONDS).reply
        assert (reply.execution.attempts, reply.execution.devices) == (2, [rig.workers()[0].device])
        assert_array_equal(take(rig, reply, "sum"), 2 * a)
        assert_array_equal(rig.client.download(h), a)
    assert rig.metric("linalgd_device_tensors_lost_total") == 0


def test_a_call_that_always_faults_the_gpu_is_computed_on_its_workers_cpu(rig, rng):
    a = large(rng) + 0.1
    with rig.client.upload(a, on_device=True) as h:
        request = faulting("ILLEGAL_ADDRESS", doubling(h), once=False)
        reply = rig.stub.InjectFault(request, HANG_SECONDS).reply
        assert (reply.execution.attempts, reply.execution.devices) == (3, ["cpu"])
        assert_array_equal(take(rig, reply, "sum"), 2 * a)
        assert_array_equal(rig.client.download(h), a)


def test_a_call_that_brings_every_worker_down_keeps_nothing_and_loses_nothing(rig, rng):
    a = large(rng)
    with rig.client.upload(a, on_device=True) as h:
        request = faulting("CRASH", doubling(h), once=False)
        assert refusal(rig.stub.InjectFault, request, HANG_SECONDS).reason == "CALL_FAULTS_WORKERS"
        assert rig.client.status().device_tensors == 1
        assert_array_equal(rig.client.download(h), a)


def test_a_wrong_answer_is_mended_on_the_device_and_a_bad_gpu_loses_its_tensors(rng):
    a = conditioned(rng, (2048, 8, 8))
    with Rig(*FLAGS, "--verify=all", **gpu_settings()) as rig:
        h = rig.client.upload(a, on_device=True)
        small = rig.client.upload(a[0], on_device=True)
        inverse = raw.request("inv", a={"handle": h.id})
        reply = rig.stub.InjectFault(faulting("CORRUPT", inverse, once=True), HANG_SECONDS).reply
        assert rig.verification_failures() == {("inv", "device"): 1}
        assert_allclose(take(rig, reply, "inverse"), np.linalg.inv(a), rtol=0, atol=1e-13)

        lasting = faulting("CORRUPT", inverse, once=False)
        assert refusal(rig.stub.InjectFault, lasting, HANG_SECONDS).reason in (
            "NO_DEVICE",
            "TENSOR_LOST",
        )
        wait_until(lambda: rig.metric("linalgd_device_tensors_lost_total") == 1, "the loss")
        wait_until_empty(rig)
        assert device_files(rig.pid) == 0
        rig.settle()
        with not_found("TENSOR_LOST"):
            rig.client.download(h)
        assert_array_equal(rig.client.download(small), a[0])
        rig.client.release(h)
