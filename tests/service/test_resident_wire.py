"""Handles and pipelines through generated stubs alone."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from linalgd.v1 import admin_pb2, compute_pb2
from support import holds, raw
from support.raw import (
    download,
    invalid,
    keeping,
    pipeline,
    refused,
    release,
    request,
    to_array,
    upload,
)
from support.server import Server

pytestmark = pytest.mark.alone

A, INVERSE = np.diag([2.0, 4.0]), np.diag([0.5, 0.25])
KEY = "0123456789abcdef"


@pytest.fixture(scope="module")
def server():
    with Server("--handle-ttl=7m", "--resident-memory=64MiB", holds.PATIENT) as server:
        yield server


@pytest.fixture(scope="module")
def caller(server):
    with raw.Caller(server.address) as caller:
        yield caller


def limits(caller):
    return caller.stub.GetServerInfo(admin_pb2.GetServerInfoRequest(), raw.HANG_SECONDS).limits


def count(caller):
    return caller.stub.GetStatus(admin_pb2.GetStatusRequest(), raw.HANG_SECONDS).resident_tensors


def test_the_flags_are_among_the_limits(caller):
    told = limits(caller)
    assert (told.resident_memory_bytes, told.default_ttl_seconds) == (64 << 20, 420)


def test_a_kept_output_is_described_and_has_no_elements(caller):
    reply = caller.compute(keeping(request("lu_factor", a=A), outputs=["lu"]))
    lu, pivots = reply.outputs["lu"], reply.outputs["pivots"]
    assert (lu.dtype, list(lu.shape), lu.data) == (raw.tensor(A).dtype, [2, 2], b"")
    assert (pivots.handle, to_array(pivots).tolist()) == ("", [1, 2])
    assert_array_equal(download(caller, lu.handle), A)


def test_a_shape_reshapes_and_nothing_is_converted_unasked(caller):
    handle = upload(caller, A)
    assert_array_equal(download(caller, handle, shape=[4]), A.ravel(), strict=True)
    with invalid("`a`"):
        download(caller, handle, shape=[5])
    with invalid("`a`", "float32"):
        download(caller, handle, dtype="DTYPE_FLOAT32", shape=[2, 2])
    with invalid("`a`"):
        download(caller, handle, data=A.tobytes(), dtype="DTYPE_FLOAT64", shape=[2, 2])
    with invalid("`b`", "float32"):
        caller.compute(request("solve", a={"handle": handle}, b=A.astype(np.float32)))


def test_release_is_idempotent_and_leaves_a_reason(caller):
    handle, before = upload(caller, A), count(caller)
    release(caller, handle, handle)
    release(caller, handle, keys=["a key that was never used"])
    assert count(caller) == before - 1
    with refused("NOT_FOUND", "HANDLE_RELEASED", "`a`"):
        download(caller, handle)


def test_a_handle_that_never_existed(caller):
    handle = upload(caller, A)
    for wrong in ("nonsense", handle[:-1] + ("0" if handle[-1] != "0" else "1"), handle[:-1]):
        with refused("NOT_FOUND", "UNKNOWN_HANDLE"):
            download(caller, wrong)


def test_another_replica_s_handle(caller, shared_server):
    with raw.Caller(shared_server.address) as other:
        foreign, own = upload(other, A), upload(caller, A)
        with refused("NOT_FOUND", "WRONG_REPLICA"):
            download(caller, foreign)
        with refused("NOT_FOUND", "WRONG_REPLICA"):
            release(caller, foreign, own)
        with refused("NOT_FOUND", "HANDLE_RELEASED"):
            download(caller, own)
        assert_array_equal(download(other, foreign), A)
        release(other, foreign)


def test_a_repeated_key_replaces_what_it_kept(caller):
    before, message = count(caller), keeping(request("qr", a=A), key=KEY + "repeated")
    first, second = caller.compute(message), caller.compute(message)
    assert count(caller) == before + 2
    with refused("NOT_FOUND", "HANDLE_RELEASED"):
        download(caller, first.outputs["r"].handle)
    assert_array_equal(abs(download(caller, second.outputs["r"].handle)), A)
    release(caller, keys=[message.keep.key])
    assert count(caller) == before


@pytest.mark.parametrize("was_used", [False, True])
def test_a_call_that_comes_after_the_release_of_its_key_keeps_nothing(caller, was_used):
    before, key = count(caller), f"{KEY}late{was_used}"
    single = keeping(request("inv", a=A), key=key)
    if was_used:
        caller.compute(single)
    release(caller, keys=[key])
    for message in (single, keeping(pipeline(inverting()), outputs=["0.inverse"], key=key)):
        with refused("CANCELLED", "CANCELLED"):
            caller.compute(message)
        with refused("CANCELLED", "CANCELLED"):
            caller.stream(compute_pb2.ComputeStreamRequest(header=message))
    assert count(caller) == before


def test_a_key_is_forgotten_after_65536_others(caller):
    def release_others(start, stop):
        for first in range(start, stop, 200):
            release(caller, keys=[f"{KEY}{i}" for i in range(first, min(first + 200, stop))])

    message = keeping(request("inv", a=A), key=KEY + "forgotten")
    release(caller, keys=[message.keep.key])
    release_others(0, 65_535)
    with refused("CANCELLED", "CANCELLED"):
        caller.compute(message)
    release_others(65_535, 65_536)
    assert_array_equal(download(caller, caller.compute(message).outputs["inverse"].handle), INVERSE)


def test_a_running_call_keeps_nothing_once_its_key_is_released(server, caller):
    before = count(caller)
    with holds.paused_workers(server):
        call = caller.start(keeping(request("inv", a=A), key=KEY + "running"))
        holds.wait_for_calls(server, 1)
        release(caller, keys=[KEY + "running"])
    call.exception()  # Waits for its end.
    assert count(caller) == before


def test_a_running_call_outlasts_the_release_of_its_operand(server, caller, rng):
    a = rng.standard_normal((300, 300))
    handle = upload(caller, a)
    with holds.paused_workers(server):
        call = caller.start(request("add", a={"handle": handle}, b={"handle": handle}))
        holds.wait_for_calls(server, 1)
        release(caller, handle)
        upload(caller, 0 * a)
    assert_array_equal(to_array(call.result().outputs["sum"]), 2 * a)


def test_too_many_handles():
    with Server("--max-handles=3", devices="cpu") as server, raw.Caller(server.address) as caller:
        first, _ = upload(caller, A), upload(caller, np.empty(0))
        with refused("RESOURCE_EXHAUSTED", "TOO_MANY_HANDLES", "--max-handles", pushback="-1"):
            caller.compute(keeping(request("qr", a=A)))
        assert count(caller) == 2
        release(caller, first)
        caller.compute(keeping(request("qr", a=A)))
        assert count(caller) == 3


def inverting(**tensor):
    return request("inv", a=tensor or A)


def test_a_pipeline_returns_its_last_step_unless_it_is_told_otherwise(caller):
    steps = inverting(), request("slogdet", a={"earlier": "0.inverse"})
    reply = caller.compute(pipeline(*steps))
    assert [sorted(step.outputs) for step in reply.steps] == [[], ["logabsdet", "sign"]]

    reply = caller.compute(keeping(pipeline(*steps, fetch=["1.sign"]), outputs=["0.inverse"]))
    assert [sorted(step.outputs) for step in reply.steps] == [["inverse"], ["sign"]]
    kept = reply.steps[0].outputs["inverse"]
    assert kept.data == b""
    assert_array_equal(download(caller, kept.handle), INVERSE)


def test_a_streamed_pipeline_names_chunks_by_step(caller):
    a = np.stack([A, 0 * A])
    steps = request("upload", with_data=False, a=a), inverting(earlier="0.a")
    start = compute_pb2.ComputeStreamRequest(header=pipeline(*steps))
    first, *rest = caller.stream(start, raw.chunk("0.a", a.tobytes()))
    assert [step.failure_count for step in first.header.steps] == [0, 1]
    assert first.header.failure_count == 1
    chunks = {reply.chunk.name: reply.chunk.data for reply in rest}
    assert chunks.keys() == {"1.inverse", "1.info"}
    assert_array_equal(np.frombuffer(chunks["1.inverse"])[:4], INVERSE.ravel())
    assert_array_equal(np.frombuffer(chunks["1.info"], np.int32), [0, 1])


BAD_REQUESTS = {
    "a later step": (pipeline(inverting(earlier="1.inverse"), inverting()), "step 0", "1.inverse"),
    "its own step": (pipeline(inverting(), inverting(earlier="1.inverse")), "step 1", "1.inverse"),
    "a missing step": (pipeline(inverting(), inverting(earlier="7.inverse")), "7.inverse"),
    "a negative step": (pipeline(inverting(), inverting(earlier="-1.inverse")), "-1.inverse"),
    "a missing output": (pipeline(inverting(), inverting(earlier="0.x")), "step 1", "0.x"),
    "no step number": (pipeline(inverting(), inverting(earlier="inverse")), "step 1", "inverse"),
    "a wrong reshape": (pipeline(inverting(), inverting(earlier="0.inverse", shape=[3, 3])), "`a`"),
    "a bad step": (pipeline(inverting(), request("inv", a=np.ones((2, 3)))), "step 1", "square"),
    "earlier, alone": (inverting(earlier="0.inverse"), "pipeline"),
    "a missing fetch": (pipeline(inverting(), fetch=["1.inverse"]), "1.inverse"),
    "a missing keep": (keeping(pipeline(inverting()), outputs=["0.x"]), "0.x"),
    "an unnamed keep": (keeping(pipeline(inverting())), "keep"),
    "no steps": (pipeline(), "step"),
    "a step with no operation": (pipeline(compute_pb2.ComputeRequest()), "step 0"),
    "a nested pipeline": (pipeline(pipeline(inverting())), "step 0"),
    "a step that keeps": (pipeline(keeping(inverting())), "step 0"),
    "an unknown output": (keeping(inverting(), outputs=["x"]), "inverse"),
    "a short key": (keeping(inverting(), key="short"), "key"),
    "no time": (keeping(inverting(), ttl_seconds=0), "ttl_seconds"),
    "NaN for a time": (keeping(inverting(), ttl_seconds=np.nan), "ttl_seconds"),
    "too long a time": (keeping(inverting(), ttl_seconds=1e12), "ttl_seconds"),
    "downloading elements": (request("download", a=A), "handle"),
}


@pytest.mark.parametrize("name", BAD_REQUESTS)
def test_a_bad_request_is_explained_and_keeps_nothing(caller, name):
    (message, *words), before = BAD_REQUESTS[name], count(caller)
    with invalid(*words):
        caller.compute(message)
    assert count(caller) == before


def test_the_longest_pipeline(caller):
    most = limits(caller).max_pipeline_steps
    steps = [inverting(), *(inverting(earlier=f"{step}.inverse") for step in range(most))]
    reply = caller.compute(pipeline(*steps[:most]))
    assert_array_equal(to_array(reply.steps[-1].outputs["inverse"]), INVERSE if most % 2 else A)
    with invalid(str(most)):
        caller.compute(pipeline(*steps))
