"""Handles and pipelines when their worker is lost. On a GPU this costs 3 kills and 2 faults."""

import os
import signal

import pytest
from numpy.testing import assert_array_equal

from faults.rig import Rig, refusal
from linalgd.v1 import admin_pb2, compute_pb2, resident_pb2
from support import environment, raw
from support.arrays import whole_numbers
from support.holds import PATIENT
from support.processes import freeze
from support.raw import HANG_SECONDS
from support.residents import kept, wait_until_kept

pytestmark = pytest.mark.alone


@pytest.fixture(scope="module")
def module_rig():
    with Rig("--cpu-threads=2", PATIENT) as rig:
        yield rig


@pytest.fixture
def rig(module_rig):
    module_rig.settle()
    yield module_rig
    wait_until_kept(module_rig, 0)


def test_handles_outlive_their_worker(rig, rng):
    client, w = rig.client, whole_numbers(rng, (16, 16))
    arrays = [whole_numbers(rng, (count, 16, 16)) for count in (1, 100, 20_000)]
    uploaded = [client.upload(a) for a in arrays]
    products = [client.matmul(h, w, keep=True) for h in uploaded]
    with client.pipeline() as p:
        sums = [p.add(a, b, keep=True) for a, b in zip(uploaded, products, strict=True)]

    (before,) = rig.workers()
    os.kill(before.pid, signal.SIGKILL)
    for a, h, product, total in zip(arrays, uploaded, products, sums, strict=True):
        assert_array_equal(client.add(total.handle, product, alpha=-1), a)
        assert client.last_call.devices == (environment.device(),)
        assert_array_equal(client.download(h), a)
        assert_array_equal(client.download(product), a @ w)
    assert rig.workers()[0].restarts == before.restarts + 1


@pytest.mark.parametrize("count", [3, 20_000])
def test_a_pipeline_runs_again_after_a_kill(rig, rng, background, count):
    a, w = whole_numbers(rng, (count, 16, 16)), whole_numbers(rng, (16, 16))
    h = rig.client.upload(a)

    def run():
        with rig.client.pipeline() as p:
            total = p.add(p.matmul(h, w), h, keep=True)
            rows = p.fetch(p.sum(total, -1))
        return total.handle, rows.array, rig.client.last_call

    (worker,) = rig.workers()
    freeze(worker.pid)
    running = background(run)
    rig.wait_for_held_call(whole=False)
    os.kill(worker.pid, signal.SIGKILL)
    total, rows, report = running.result(HANG_SECONDS)
    assert (report.attempts, report.devices, kept(rig)) == (2, (worker.device,), 2)
    assert_array_equal(rig.client.download(total), a @ w + a)
    assert_array_equal(rows, (a @ w + a).sum(-1))
    rig.client.release(total)
    rig.client.release(h)


def faulting_pipeline(kind, handle, *, once):
    steps = [
        raw.request("matmul", a={"handle": handle.id}, b={"handle": handle.id}),
        raw.request("sum", a={"earlier": "0.product"}, axis=0),
    ]
    call = compute_pb2.ComputeRequest(
        pipeline={"steps": steps, "fetch": ["1.sum"]}, keep={"outputs": ["0.product"]}
    )
    return admin_pb2.InjectFaultRequest(kind=f"FAULT_KIND_{kind}", once=once, call=call)


@pytest.mark.parametrize("kind", ["CRASH", pytest.param("ILLEGAL_ADDRESS", marks=pytest.mark.gpu)])
def test_a_pipeline_runs_again_after_a_fault(rig, rng, kind):
    a = whole_numbers(rng, (200, 16, 16))
    with rig.client.upload(a) as h:
        reply = rig.stub.InjectFault(faulting_pipeline(kind, h, once=True), HANG_SECONDS).reply
    assert (reply.execution.attempts, reply.execution.devices) == (2, [environment.device()])
    assert_array_equal(raw.to_array(reply.steps[1].outputs["sum"]), (a @ a).sum(0))

    product = reply.steps[0].outputs["product"].handle
    downloaded = rig.stub.Compute(raw.request("download", a={"handle": product}), HANG_SECONDS)
    assert_array_equal(raw.to_array(downloaded.outputs["a"]), a @ a)
    rig.stub.Release(resident_pb2.ReleaseRequest(handles=[product]), HANG_SECONDS)


def test_a_pipeline_that_brings_every_worker_down_keeps_nothing(rng):
    a = whole_numbers(rng, (3, 4, 4))
    with Rig(devices="cpu") as rig, rig.client.upload(a) as h:
        request = faulting_pipeline("CRASH", h, once=False)
        assert refusal(rig.stub.InjectFault, request, HANG_SECONDS).reason == "CALL_FAULTS_WORKERS"
        assert kept(rig) == 1
        rig.settle()
        assert_array_equal(rig.client.matmul(h, h), a @ a)
